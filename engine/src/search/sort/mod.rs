//! Finds the first matches in any order: by values, by score and by id, and from any point on.
//!
//! Each segment is searched in its own codes. Only its best documents get their values read, to be
//! merged with those of the segments before it, whose last one bounds the search of the next.

mod key;
mod top;

use std::cmp::Ordering;

use serde::{Deserialize, Serialize};

use super::matching::Evaluator;
use super::plan::Plan;
use super::scratch::Scratch;
use super::sets::Sets;
use crate::{Answer, Error, Hit, Number, Query, Result, SearchOptions, Snapshot, Total, cache};
use top::Top;

/// The most keys of one order.
const MAX_KEYS: usize = 32;

/// A field's value.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Value {
    /// A number, date or boolean. A score is one too.
    Number(Number),
    /// A keyword, or an id.
    Text(String),
}

/// One key of an order.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sort {
    /// What is compared.
    pub by: SortBy,
    /// Whether the largest comes first.
    pub descending: bool,
    /// Where the documents without a value go.
    pub missing: Missing,
    /// Which of several values counts. By default, the one that comes first.
    pub mode: Option<SortMode>,
}

/// What documents are compared by.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum SortBy {
    /// Their scores.
    Score,
    /// Their ids, in byte order.
    Id,
    /// The keywords, numbers, dates or booleans of a field.
    Field(String),
}

/// Where a document without a value goes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Missing {
    /// Before all others.
    First,
    /// After all others.
    #[default]
    Last,
    /// Where it would with this value.
    As(Value),
}

/// What stands for several values. Keywords have only the first two.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[allow(missing_docs)]
pub enum SortMode {
    Min,
    Max,
    Sum,
    Avg,
    Median,
}

impl Sort {
    /// Scores from the highest down, and anything else from the smallest up.
    pub fn new(by: SortBy) -> Self {
        Self { descending: by == SortBy::Score, by, missing: Missing::Last, mode: None }
    }

    /// Which of two values comes first.
    fn compare(&self, a: &Option<Value>, b: &Option<Value>) -> Ordering {
        let is_late = |value: &Option<Value>| value.is_none() != (self.missing == Missing::First);
        is_late(a).cmp(&is_late(b)).then_with(|| if self.descending { b.cmp(a) } else { a.cmp(b) })
    }
}

/// Which matches to return, and in what order.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Selection {
    /// The keys. Documents that they do not tell apart are in the order of their ids.
    pub sort: Vec<Sort>,
    /// A value or none for each key. Only documents that come after these are returned.
    pub after: Option<Vec<Option<Value>>>,
    /// Documents with a lower score do not match.
    pub min_score: Option<f32>,
    /// Whether the hits are scored, even if nothing else asks for it.
    pub track_scores: bool,
}

impl Selection {
    /// All matches in the order of these keys.
    pub fn sorted(sort: Vec<Sort>) -> Self {
        Self { sort, ..Self::default() }
    }

    /// Whether the hits get scores. If not, theirs are NaN.
    pub fn is_scored(&self) -> bool {
        self.track_scores || self.sort.iter().any(|sort| sort.by == SortBy::Score)
    }

    /// Which of two hits comes first, as far as their values tell.
    pub fn compare(&self, a: &[Option<Value>], b: &[Option<Value>]) -> Ordering {
        let mut orders = self.sort.iter().zip(a.iter().zip(b)).map(|(by, (a, b))| by.compare(a, b));
        orders.find(|order| order.is_ne()).unwrap_or(Ordering::Equal)
    }

    fn check(&self, snapshot: &Snapshot) -> Result<()> {
        let refuse = |reason| Err(Error::InvalidQuery(reason));
        if self.sort.len() > MAX_KEYS {
            return refuse(format!("the order has more than {MAX_KEYS} keys"));
        }
        if self.after.as_ref().is_some_and(|after| after.len() != self.sort.len()) {
            return refuse(format!(
                "[search_after] needs {} values, as [sort] has",
                self.sort.len()
            ));
        }
        for sort in &self.sort {
            if let SortBy::Field(name) = &sort.by
                && snapshot.column_kind(name)?.is_some_and(|kind| kind.has_terms())
                && !matches!(sort.mode, None | Some(SortMode::Min | SortMode::Max))
            {
                return refuse(format!("the keywords of [{name}] sort only by [min] or [max]"));
            }
        }
        Ok(())
    }
}

/// The answer to a [`Selection`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Selected {
    /// The hits in their order, and the number of all matches.
    pub answer: Answer,
    /// For each hit, its value or none for each key.
    pub values: Vec<Vec<Option<Value>>>,
}

/// A hit, in terms that compare across segments.
struct Entry {
    values: Vec<Option<Value>>,
    /// It is read only if there are several segments.
    id: String,
    hit: Hit,
}

impl Snapshot {
    /// Finds the first matches of `query` in the order of `selection`.
    pub fn select(
        &self,
        query: &Query,
        selection: &Selection,
        options: &SearchOptions,
    ) -> Result<Selected> {
        selection.check(self)?;
        let sets = Sets::default();
        let (entries, count) = Scratch::with(options.instruction_set, |scratch| {
            let Some(mut plan) = Plan::new(self, query, &mut scratch.sets, &sets)? else {
                return Ok((Vec::new(), 0));
            };
            plan.lists.load()?;
            Evaluator { plan: &plan, scratch }.select(selection, options)
        })?;
        sets.finish()?;
        let total = options.count_up_to.map(|most| Total::of(count, most));
        let (hits, values) = entries.into_iter().map(|entry| (entry.hit, entry.values)).unzip();
        Ok(Selected { answer: Answer { hits, total }, values })
    }
}

impl Evaluator<'_, '_> {
    /// The hits, and a count that is exact as far as it was asked for.
    fn select(
        &mut self,
        selection: &Selection,
        options: &SearchOptions,
    ) -> Result<(Vec<Entry>, u64)> {
        let (plan, mut entries) = (self.plan, Vec::<Entry>::new());
        for part in plan.snapshot.parts.iter().filter(|_| options.limit > 0) {
            let mark = cache::Mark::default();
            let last = entries.get(options.limit - 1).and_then(|entry| entry.values.first());
            let mut top = Top::new(plan, part, selection, options, last)?;
            if !cache::scanning(|| top.walk_ids(self))? {
                top.scan(self)?;
            }
            entries.append(&mut top.finish(self)?);
            mark.release();
            entries.sort_by(|a, b| {
                selection.compare(&a.values, &b.values).then_with(|| a.id.cmp(&b.id))
            });
            entries.truncate(options.limit);
        }
        let count = match (options.count_up_to, selection.min_score) {
            (None, _) => 0,
            (Some(most), None) => {
                plan.known_count().map_or_else(|| self.count(most, options), Ok)?
            }
            (Some(most), Some(least)) => self.count_scoring(least, most)?,
        };
        Ok((entries, count))
    }

    /// The number of matches that score at least `least`, or some number above `most`.
    fn count_scoring(&mut self, least: f32, most: u64) -> Result<u64> {
        let (mut places, mut scores, mut count) = (Vec::new(), Vec::new(), 0);
        let mark = cache::Mark::default();
        for chunk in 0..self.plan.snapshot.chunks.len() {
            mark.shed();
            self.list(chunk, None, &mut places)?;
            self.keep_scoring(chunk, least, &mut places, &mut scores)?;
            count += places.len() as u64;
            if count > most {
                break;
            }
        }
        Ok(count)
    }
}
