//! Which fields an index has, and how each is analyzed and scored.
//!
//! A field is *declared* by the user or by a template, or *dynamic*: added for a value that a
//! document brought.

mod analyzers;
mod dense;
mod dynamic;
mod indexing;
mod joint;
mod kind;
mod merge;
mod options;
mod parse;
mod reduced;
mod render;
mod settings;
mod sparse;
mod template;
#[cfg(test)]
mod tests;

pub use settings::{Grid, parse_duration};

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Analyzer, DateFormat, Error, Number, Result};
pub use dense::DenseVector;
pub(crate) use dense::FoundVector;
use dynamic::Shapes;
pub(crate) use indexing::Indexed;
pub use kind::FieldKind;
use options::Options;
use settings::Settings;
pub use template::wildcard_matches;
use template::{Ruling, Template};

/// What follows a field's name in that of its side column. No field's name ends so.
const SIDE: char = '\0';

/// The fields and settings of an index.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(remote = "Self")]
pub struct Mapping {
    fields: BTreeMap<String, Mapped>,
    /// The paths that are declared to hold objects.
    objects: BTreeSet<String>,
    dynamic: Dynamic,
    /// The objects that have a rule of their own.
    object_rules: BTreeMap<String, Dynamic>,
    templates: Vec<Template>,
    ignores_dates: bool,
    drops_source: bool,
    meta: Option<Value>,
    settings: Settings,
}

/// How a field is analyzed and scored.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Field {
    /// The field's type.
    pub kind: FieldKind,
    /// The type of its numbers, dates or booleans. A dynamic field may have them beside text.
    pub numbers: Option<FieldKind>,
    /// The analyzer of documents.
    pub analyzer: Analyzer,
    /// The analyzer of queries.
    pub search_analyzer: Analyzer,
    /// BM25's saturation of term frequency.
    pub k1: f32,
    /// BM25's weight of length.
    pub b: f32,
    /// The options of a `dense_vector` field, or of the vectors of a reduced text field.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub dense: Option<Box<DenseVector>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Mapped {
    field: Field,
    origin: Origin,
    /// The name that `k1` and `b` came by, if the field gave one.
    similarity: Option<String>,
    /// The full names of the fields that index this one's values too.
    multi_fields: Vec<String>,
    options: Options,
    /// What a dynamic field has held.
    shapes: Shapes,
    /// What templates have ruled, unless they rule the same for every value.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    ruling: Option<Box<Ruling>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Origin {
    Declared,
    MultiField,
    Dynamic,
}

/// What becomes of a field that is not mapped.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Dynamic {
    #[default]
    Add,
    Ignore,
    Refuse,
    /// The object is not read at all.
    Disabled,
}

impl Mapped {
    fn new(field: Field, origin: Origin) -> Self {
        let (similarity, multi_fields, options, shapes, ruling) = Default::default();
        Self { field, origin, similarity, multi_fields, options, shapes, ruling }
    }
}

impl Mapping {
    /// The most fields that an index may have.
    pub const MAX_FIELDS: usize = 10_000;

    /// The field of that name.
    #[inline]
    pub fn field(&self, name: &str) -> Option<&Field> {
        self.fields.get(name).map(|mapped| &mapped.field)
    }

    /// The name of a field's second column. A text has the number 0 there for each value without
    /// words, so that it still exists. A dynamic field of keywords has its numbers there.
    pub fn side_column(name: &str) -> String {
        format!("{name}{SIDE}")
    }

    /// The name of the column that a field is compared, sorted and aggregated by.
    pub(crate) fn column_name<'a>(&'a self, name: &'a str) -> &'a str {
        let mapped = self.fields.get(name).filter(|mapped| mapped.field.numbers.is_some());
        mapped.and_then(|mapped| mapped.ruling.as_ref()?.numbers_column.as_deref()).unwrap_or(name)
    }

    /// The mapping's own copy of a field's name.
    pub fn field_name(&self, name: &str) -> Option<&str> {
        self.fields.get_key_value(name).map(|(name, _)| name.as_str())
    }

    /// All fields, multi-fields included, in the order of their names.
    pub fn fields(&self) -> impl Iterator<Item = (&str, &Field)> {
        self.fields.iter().map(|(name, mapped)| (name.as_str(), &mapped.field))
    }

    /// Whether the documents' sources are kept.
    pub fn stores_source(&self) -> bool {
        !self.drops_source
    }

    /// How soon a write becomes visible by itself, if ever.
    pub fn refresh_interval(&self) -> Option<Duration> {
        self.settings.refresh_interval
    }

    /// What is added to each document's scores, if anything.
    pub fn static_rank(&self) -> Option<&crate::StaticRank> {
        self.settings.static_rank.as_ref()
    }

    /// Declares `name` as a keyword field, unless it is mapped.
    pub fn declare_keyword(&mut self, name: &str) {
        if !self.fields.contains_key(name) && !self.objects.contains(name) {
            let parents = ancestors(name).filter(|parent| !self.fields.contains_key(*parent));
            self.objects.extend(parents.map(str::to_owned));
            let field = self.settings.default_field(FieldKind::Keyword);
            self.fields.insert(name.to_owned(), Mapped::new(field, Origin::Declared));
        }
    }

    /// The fields below `path`: an object's, or a field's multi-fields.
    pub fn fields_inside(&self, path: &str) -> impl Iterator<Item = (&str, &Field)> + use<'_> {
        let inside = self.fields.range(format!("{path}.")..format!("{path}/"));
        inside.map(|(name, mapped)| (name.as_str(), &mapped.field))
    }

    /// The type of what a field is sorted and aggregated by, or `None` if it is not mapped.
    ///
    /// # Errors
    ///
    /// [`Error::InvalidQuery`] for a field of text.
    pub fn column_kind(&self, name: &str) -> Result<Option<FieldKind>> {
        match self.field(name).map(|field| field.numbers.unwrap_or(field.kind)) {
            Some(FieldKind::Text) => {
                let mut inside = self.fields_inside(name);
                let keyword = inside.find(|(_, field)| field.kind == FieldKind::Keyword);
                let advice =
                    keyword.map_or("a keyword field".into(), |(name, _)| format!("[{name}]"));
                Err(Error::InvalidQuery(format!(
                    "field [{name}] is text, which cannot be sorted or aggregated; use {advice}"
                )))
            }
            Some(kind) if kind.is_vector() => Err(Error::InvalidQuery(format!(
                "field [{name}] holds vectors, which cannot be sorted or aggregated"
            ))),
            kind => Ok(kind),
        }
    }

    /// The number that a field would store for `number`, if it rounds.
    pub(crate) fn rounded(&self, name: &str, number: Number) -> Number {
        let rounding = self.fields.get(name).and_then(|mapped| mapped.options.rounding);
        rounding.and_then(|rounding| rounding.apply(number)).unwrap_or(number)
    }

    /// How the dates of a field are written.
    pub fn date_format(&self, name: &str) -> &DateFormat {
        self.fields.get(name).map_or(DateFormat::standard(), |mapped| mapped.options.date_format())
    }

    /// Whether what a document adds may depend on the documents before it.
    pub(crate) fn has_templates(&self) -> bool {
        !self.templates.is_empty()
    }
}

/// The paths that `path` lies in, outermost first.
fn ancestors(path: &str) -> impl Iterator<Item = &str> {
    path.match_indices('.').map(|(dot, _)| &path[..dot])
}

#[cold]
fn refuse<T>(path: &str, problem: &str) -> Result<T> {
    Err(Error::InvalidDocument(format!("field {path:?} {problem}")))
}
