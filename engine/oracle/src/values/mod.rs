//! Filters and orders by brute force, on each document's list of values.

mod aggregate;
pub mod random;

use std::cmp::Ordering;
use std::collections::HashMap;
use std::ops::RangeBounds;

use nostos_engine::{
    Document, FieldKind, Filter, InstructionSet, Mapping, Missing, Number, Query, SearchOptions,
    Selection, Snapshot, Sort, SortBy, SortMode, Total, Value,
};

use crate::Oracle;

/// One document's keywords and numbers by field, ascending.
pub(crate) type Values = HashMap<String, Vec<Value>>;

/// A hit's id, score and sort values.
type Sorted<'a> = (&'a str, f32, Vec<Option<Value>>);

pub(crate) fn of_document(mapping: &Mapping, document: &Document) -> Values {
    let mut all = Values::new();
    for (name, _, text) in
        mapping.values(document).filter(|value| value.1.kind == FieldKind::Keyword)
    {
        let (values, value) =
            (all.entry(name.to_owned()).or_default(), Value::Text(text.to_owned()));
        values.extend((!values.contains(&value)).then_some(value));
    }
    for (name, number) in mapping.numbers(document) {
        all.entry(name.to_owned()).or_default().push(Value::Number(number));
    }
    all.values_mut().for_each(|values| values.sort());
    all
}

fn number(value: &Value) -> Number {
    let Value::Number(number) = value else { panic!("{value:?} is no number") };
    *number
}

impl Oracle {
    fn values(&self, doc: usize, field: &str) -> &[Value] {
        self.values[doc].get(field).map_or(&[], Vec::as_slice)
    }

    /// The documents of a filter, those that are gone included. One may come several times.
    pub(crate) fn members(&self, filter: &Filter) -> Vec<u32> {
        let with_term = |field: &str, test: &dyn Fn(&String) -> bool| -> Vec<u32> {
            let Some(field) = self.fields.get(field) else { return Vec::new() };
            let terms = field.numbers.iter().filter(|(term, _)| test(term));
            terms
                .flat_map(|(_, &term)| &field.holders[term as usize])
                .map(|&(doc, _)| doc)
                .collect()
        };
        let passing = |test: &dyn Fn(usize) -> bool| {
            (0..self.ids.len() as u32).filter(|&doc| test(doc as usize)).collect()
        };
        match filter {
            Filter::Numbers { field, ranges } => passing(&|doc| {
                let mut values = self.values(doc, field).iter();
                values.any(|value| ranges.iter().any(|range| range.contains(&number(value))))
            }),
            Filter::Terms { field, terms } => with_term(field, &|term| terms.contains(term)),
            Filter::TermRange { field, range } => with_term(field, &|term| range.contains(term)),
            Filter::Exists(fields) => {
                let mut docs: Vec<u32> =
                    passing(&|doc| fields.iter().any(|field| !self.values(doc, field).is_empty()));
                docs.extend(fields.iter().flat_map(|field| with_term(field, &|_| true)));
                for weights in fields.iter().filter_map(|field| self.weights.get(field)) {
                    docs.extend(passing(&|doc| weights.largest.get(doc) > Some(&0.0)));
                }
                docs
            }
            Filter::Ids(ids) => {
                ids.iter().filter_map(|id| Some(*self.live.get(id)? as u32)).collect()
            }
            other => panic!("the oracle does not know {other:?}"),
        }
    }

    fn sort_value(&self, sort: &Sort, id: &str, score: f32) -> Option<Value> {
        let field = match &sort.by {
            SortBy::Score => return Number::from_f64(score.into()).map(Value::Number),
            SortBy::Id => return Some(Value::Text(id.to_owned())),
            SortBy::Field(field) => field,
        };
        let values = self.values(self.live[id], field);
        let (values, divisor) = match (sort.mode, sort.descending, &sort.missing) {
            (.., Missing::As(value)) if values.is_empty() => return Some(value.clone()),
            _ if values.is_empty() => return None,
            (Some(SortMode::Min), ..) | (None, false, _) => return values.first().cloned(),
            (Some(SortMode::Max), ..) | (None, true, _) => return values.last().cloned(),
            (Some(SortMode::Sum), ..) => (values, 1),
            (Some(SortMode::Avg), ..) => (values, values.len()),
            _ => (&values[(values.len() - 1) / 2..=values.len() / 2], 2 - values.len() % 2),
        };
        let mean = values.iter().map(|value| number(value).as_f64()).sum::<f64>() / divisor as f64;
        let kind = self.mapping.field(field)?.kind;
        let has_fractions =
            matches!(kind, FieldKind::Double | FieldKind::Float | FieldKind::Number);
        Number::from_f64(if has_fractions { mean } else { (mean + 0.5).floor() }).map(Value::Number)
    }

    /// The matches in the order of `selection`, and their number before any is skipped.
    pub fn select(&self, query: &Query, selection: &Selection) -> (Vec<Sorted<'_>>, u64) {
        let matches =
            self.search(query).into_iter().filter(|hit| Some(hit.1) >= selection.min_score);
        let values = |id, score| {
            selection.sort.iter().map(|sort| self.sort_value(sort, id, score)).collect()
        };
        let mut hits: Vec<Sorted> =
            matches.map(|(id, score)| (id, score, values(id, score))).collect();
        let count = hits.len() as u64;
        let order = |a: &[Option<Value>], b: &[Option<Value>]| {
            let each = selection.sort.iter().zip(a).zip(b).map(|((sort, a), b)| match (a, b) {
                (Some(a), Some(b)) if sort.descending => b.cmp(a),
                (Some(a), Some(b)) => a.cmp(b),
                _ if sort.missing == Missing::First => a.is_some().cmp(&b.is_some()),
                _ => b.is_some().cmp(&a.is_some()),
            });
            each.fold(Ordering::Equal, Ordering::then)
        };
        hits.retain(|hit| {
            selection.after.as_ref().is_none_or(|after| order(&hit.2, after).is_gt())
        });
        hits.sort_by(|a, b| order(&a.2, &b.2).then(a.0.cmp(b.0)));
        (hits, count)
    }

    /// Asserts that `snapshot` selects as this does, for each of `limits` and with all kernels.
    pub fn check_selection(
        &self,
        snapshot: &Snapshot,
        query: &Query,
        selection: &Selection,
        limits: &[usize],
    ) {
        let (expected, count) = self.select(query, selection);
        for (&limit, instruction_set) in
            limits.iter().zip(InstructionSet::available().collect::<Vec<_>>().into_iter().cycle())
        {
            let mut options = SearchOptions::top(limit).counted();
            (options.instruction_set, options.exhaustive) = (instruction_set, limit % 10 == 7);
            let found = snapshot.select(query, selection, &options).expect("the search succeeds");
            let context = || format!("{query:?} in {selection:?} with {options:?}");
            let counts = (found.answer.total, found.values.len());
            assert_eq!(
                counts,
                (Some(Total::Exactly(count)), limit.min(expected.len())),
                "{}",
                context()
            );
            for ((hit, values), expected) in
                found.answer.hits.iter().zip(found.values).zip(&expected)
            {
                let id = snapshot.id(hit.doc).expect("a hit has an id");
                let score = if selection.is_scored() { hit.score } else { expected.1 };
                assert_eq!(&(id.as_str(), score, values), expected, "{}", context());
            }
        }
    }
}
