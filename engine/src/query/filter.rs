//! Queries that pick documents by their values, and do not score them.

use std::ops::Bound::{self, Included};

use serde::{Deserialize, Serialize};

use super::{Bool, Query};
use crate::{DateFormat, Error, FieldKind, Mapping, Number, Result, Zone};

/// A lower and an upper bound.
pub type Bounds<T> = (Bound<T>, Bound<T>);

/// A set of documents.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Filter {
    /// Those with a number, date or boolean in one of some ranges.
    Numbers {
        /// The field's name.
        field: String,
        /// The ranges.
        ranges: Vec<Bounds<Number>>,
    },
    /// Those with one of some terms.
    Terms {
        /// The field's name.
        field: String,
        /// The terms.
        terms: Vec<String>,
    },
    /// Those with a term in a range, by byte order.
    TermRange {
        /// The field's name.
        field: String,
        /// The range.
        range: Bounds<String>,
    },
    /// Those with a term or a number in one of these fields or side columns.
    Exists(Vec<String>),
    /// Those with one of these ids.
    Ids(Vec<String>),
}

/// How the dates of a query are read.
#[derive(Clone, Debug)]
pub struct DateReading {
    /// A format in place of the field's.
    pub format: Option<DateFormat>,
    /// The zone of dates without an offset, and of rounding.
    pub zone: Zone,
    /// What `now` stands for, in milliseconds since 1970.
    pub now: i64,
}

/// The field's format, UTC and the present.
impl Default for DateReading {
    fn default() -> Self {
        Self { format: None, zone: Zone::default(), now: jiff::Timestamp::now().as_millisecond() }
    }
}

impl Mapping {
    /// What `text` stands for in a field of numbers, dates or booleans. A date that names a span of
    /// time stands for its start, or with `round_up` for its end.
    ///
    /// # Errors
    ///
    /// [`Error::InvalidQuery`] if it is no value of the field's type.
    pub fn number(
        &self,
        field: &str,
        text: &str,
        dates: &DateReading,
        round_up: bool,
    ) -> Result<Number> {
        let kind = self.field(field).and_then(|field| field.numbers).unwrap_or(FieldKind::Number);
        let format = dates.format.as_ref().unwrap_or_else(|| self.date_format(field));
        let number = match kind {
            FieldKind::Date => {
                format.evaluate(text, dates.now, &dates.zone, round_up).map(Number::from)
            }
            // A bound is as precise as a half, and exact beside scaled numbers.
            FieldKind::Float => kind.read(text).map(|number| self.rounded(field, number)),
            _ => kind.read(text),
        };
        number.ok_or_else(|| {
            let wanted = match kind {
                FieldKind::Date => format!("date in the format {}", format.as_str()),
                other => other.name().to_owned(),
            };
            Error::InvalidQuery(format!("[{text:.80}] is not a {wanted}, as field [{field}] needs"))
        })
    }
}

impl Query {
    /// Elasticsearch's `term`: the documents that hold `value`, which is not analyzed. As in
    /// OpenSearch 3, a word or a boolean is scored by BM25, and any other value scores 1.
    pub fn value(mapping: &Mapping, field: &str, value: &str) -> Result<Self> {
        Self::words_or_value(
            mapping,
            field,
            Self::term(field, mapping.normalized(field, value)),
            value,
        )
    }

    /// Elasticsearch's `terms`: the documents that hold one of `values`, each with the score 1.
    pub fn values(mapping: &Mapping, field: &str, values: &[impl AsRef<str>]) -> Result<Self> {
        let terms =
            values.iter().map(|value| mapping.normalized(field, value.as_ref()).into()).collect();
        let terms = Filter::Terms { field: field.to_owned(), terms }.into();
        Self::or_numbers(mapping, field, terms, equal_to(mapping, field, values))
            .map(Self::constant)
    }

    /// Elasticsearch's `range`: the documents that hold a value in `range`, each with the score 1.
    pub fn range(
        mapping: &Mapping,
        field: &str,
        range: Bounds<&str>,
        dates: &DateReading,
    ) -> Result<Self> {
        let read = |bound, is_upper| match bound {
            Included(text) => mapping.number(field, text, dates, is_upper).map(Included),
            Bound::Excluded(text) => {
                mapping.number(field, text, dates, !is_upper).map(Bound::Excluded)
            }
            Bound::Unbounded => Ok(Bound::Unbounded),
        };
        let numbers = read(range.0, false).and_then(|low| Ok((low, read(range.1, true)?)));
        let is_numeric =
            numbers.is_ok() && mapping.field(field).is_some_and(|f| f.numbers.is_some());
        // In a field of both words and numbers, "10" is not to sort before 9.
        let terms = match is_numeric {
            true => Self::Nothing,
            false => {
                let term = |text| mapping.normalized(field, text).into_owned();
                let range = (range.0.map(term), range.1.map(term));
                Filter::TermRange { field: field.to_owned(), range }.into()
            }
        };
        Self::or_numbers(mapping, field, terms, [numbers].into_iter())
    }

    /// Elasticsearch's `exists`: the documents with a value in a field, or in any field inside it.
    /// A `*` in `path` stands for anything.
    pub fn exists(mapping: &Mapping, path: &str) -> Self {
        let inside = format!("{path}.*");
        let fits = |name: &&str| {
            [path, &inside].iter().any(|pattern| crate::wildcard_matches(pattern, name))
        };
        let names = mapping.fields().map(|(name, _)| name).filter(fits);
        let columns = names.flat_map(|name| [name.to_owned(), Mapping::side_column(name)]);
        Filter::Exists(columns.collect()).into()
    }

    /// This query's matches, each with the score 1.
    #[must_use]
    pub fn constant(self) -> Self {
        match self {
            Self::All | Self::Nothing | Self::Filter(_) | Self::Constant(_) => self,
            other => Self::Constant(Box::new(other)),
        }
    }

    /// Whether it is plain from its form that all matches have the same score.
    pub fn is_constant(&self) -> bool {
        match self {
            Self::All | Self::Filter(_) | Self::Pattern { .. } | Self::Constant(_) => true,
            Self::Flag { .. } => true,
            Self::Boost { query, .. } => query.is_constant(),
            Self::Bool(Bool { must, should, .. }) => {
                should.is_empty() && must.iter().all(Self::is_constant)
            }
            _ => false,
        }
    }

    /// `words` if the field has terms, `ranges` if it has numbers, and either if it has both.
    pub(super) fn or_numbers(
        mapping: &Mapping,
        field: &str,
        words: Self,
        ranges: impl Iterator<Item = Result<Bounds<Number>>>,
    ) -> Result<Self> {
        let Some(mapped) = mapping.field(field).filter(|field| field.numbers.is_some()) else {
            return Ok(words);
        };
        let numbers = |ranges| Filter::Numbers { field: field.to_owned(), ranges }.into();
        if !mapped.kind.has_terms() {
            return ranges.collect::<Result<_>>().map(numbers);
        }
        let ranges: Vec<_> = ranges.flatten().collect();
        Ok(if ranges.is_empty() { words } else { Self::any_of(vec![words, numbers(ranges)]) })
    }
}

/// For each of `values`, the numbers that equal it.
pub(super) fn equal_to(
    mapping: &Mapping,
    field: &str,
    values: &[impl AsRef<str>],
) -> impl Iterator<Item = Result<Bounds<Number>>> {
    let dates = DateReading::default();
    values.iter().map(move |value| {
        let bound = |round_up| {
            let number = mapping.number(field, value.as_ref(), &dates, round_up);
            number.map(|number| Included(mapping.rounded(field, number)))
        };
        Ok((bound(false)?, bound(true)?))
    })
}

impl From<Filter> for Query {
    fn from(filter: Filter) -> Self {
        Self::Filter(Box::new(filter))
    }
}
