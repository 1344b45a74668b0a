//! Answers a query on a snapshot.
//!
//! The query becomes a [`plan::Plan`]: a flattened tree over posting lists, with weights from the
//! live statistics. [`rank`] finds its best documents and [`count`] counts its matches. Both go
//! chunk by chunk, and move batches of documents through the kernels.

pub(crate) mod aggregate;
mod best;
mod bound;
mod collector;
mod count;
mod expand;
mod explain;
mod gather;
mod guess;
mod lists;
mod matching;
mod near;
mod nearest;
mod phrase;
mod plan;
mod rank;
mod scan;
mod scoring;
mod scratch;
mod sets;
pub(crate) mod sort;
mod survey;
mod tree;

use serde::{Deserialize, Serialize};

use crate::{DocRef, InstructionSet, Query, Result, Snapshot};
pub use explain::Explanation;
use matching::Evaluator;
use plan::Plan;
use scratch::Scratch;
use sets::Sets;
pub use survey::{Inquiry, Report, Survey};

/// What a search is to find out.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SearchOptions {
    /// How many of the best documents to return.
    pub limit: usize,
    /// How far to count the matches. `None` does not count.
    pub count_up_to: Option<u64>,
    /// Scores every match, for checking. The answer is the same.
    pub exhaustive: bool,
    /// On an [`Executor`](crate::Executor), the number of workers, in place of its own choice. The
    /// answer is the same.
    pub threads: Option<usize>,
    /// The kernels to use. The answer is the same with all.
    #[serde(skip, default = "InstructionSet::selected")]
    pub instruction_set: InstructionSet,
}

impl SearchOptions {
    /// The best `limit` documents, without a count.
    pub fn top(limit: usize) -> Self {
        Self {
            limit,
            count_up_to: None,
            exhaustive: false,
            threads: None,
            instruction_set: InstructionSet::selected(),
        }
    }

    /// These options, with an exact count of the matches.
    #[must_use]
    pub fn counted(self) -> Self {
        Self { count_up_to: Some(u64::MAX), ..self }
    }
}

/// A matching document.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Hit {
    /// The document, for [`Snapshot::id`] and [`Snapshot::source`].
    pub doc: DocRef,
    /// Its score.
    pub score: f32,
}

impl Hit {
    /// A document, with a score that it was given earlier.
    pub fn new(doc: DocRef, score: f32) -> Self {
        Self { doc, score }
    }
}

/// The number of matches.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Total {
    /// There are this many.
    Exactly(u64),
    /// There are more than [`SearchOptions::count_up_to`], which is this.
    MoreThan(u64),
}

impl Total {
    /// What `count` says, if it is exact as far as `most`.
    pub fn of(count: u64, most: u64) -> Self {
        if count > most { Self::MoreThan(most) } else { Self::Exactly(count) }
    }

    /// The fewest matches that there can be.
    pub fn least(self) -> u64 {
        match self {
            Self::Exactly(count) => count,
            Self::MoreThan(count) => count.saturating_add(1),
        }
    }
}

/// The answer to a query.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Answer {
    /// The best documents, by falling score and then by id.
    pub hits: Vec<Hit>,
    /// The number of matches, if it was asked for.
    pub total: Option<Total>,
}

impl Snapshot {
    /// Finds the best documents for `query`, counts its matches, or does both.
    pub fn search(&self, query: &Query, options: &SearchOptions) -> Result<Answer> {
        let sets = Sets::default();
        let (hits, count) = Scratch::with(options.instruction_set, |scratch| {
            self.run(query, options, &sets, scratch)
        })?;
        sets.finish()?;
        let total = options.count_up_to.map(|most| Total::of(count, most));
        Ok(Answer { hits, total })
    }

    /// The hits, and a count that is exact as far as it was asked for.
    fn run(
        &self,
        query: &Query,
        options: &SearchOptions,
        sets: &Sets,
        scratch: &mut Scratch,
    ) -> Result<(Vec<Hit>, u64)> {
        let Some(mut plan) = Plan::new(self, query, &mut scratch.sets, sets)? else {
            return Ok((Vec::new(), 0));
        };
        let known = plan.known_count().or(options.count_up_to.is_none().then_some(u64::MAX));
        if let (0, Some(count)) = (options.limit, known) {
            return Ok((Vec::new(), count));
        }
        plan.lists.load_lazily()?;
        if plan.root.has_best() {
            return plan.run_alternatives(known, options, scratch);
        }
        let (mut evaluator, most) =
            (Evaluator { plan: &plan, scratch }, options.count_up_to.unwrap_or(0));
        let count = match known {
            Some(count) => count,
            None if options.limit > 0 && plan.counts_while_ranking() => {
                return evaluator.rank(options, Some(most));
            }
            None => evaluator.count(most, options)?,
        };
        if options.limit == 0 || count == 0 {
            return Ok((Vec::new(), count));
        }
        Ok((evaluator.rank(options, None)?.0, count))
    }
}
