//! Aggregations over a query's matches, all exact.
//!
//! The matches go through a tree of [`Collector`]s in batches of [`Rows`]. A row is a document and
//! its *owner*: the bucket of the parent that it is in. A collector keeps its figures by owner, and
//! hands its children rows whose owners are its own buckets. All of that is done on codes; values
//! are read only for the buckets that are returned.

mod choice;
mod feed;
mod fixed;
mod grouping;
mod input;
mod keys;
mod merge;
mod partial;
mod request;
mod slots;
mod stats;
mod sum;

pub use merge::Merger;
pub use partial::Partial;
pub use request::{
    Aggregated, Aggregation, AggregationKind, Bucket, BucketOrder, Figure, Histogram, Input, Scale,
    Stats, Terms,
};

use partial::Piece;

use super::matching::Evaluator;
use super::plan::Plan;
use super::scratch::Scratch;
use super::sets::Sets;
use crate::{Error, InstructionSet, Query, Result, Snapshot};

/// The rows that go through the collectors together.
const BATCH_ROWS: usize = 2048;
/// The most buckets that one nested aggregation may gather, those that are cut off included.
const MAX_GATHERED: usize = 1 << 23;
/// The owner that has no rows.
const NOBODY: u32 = u32::MAX;

/// Documents of one chunk, in the order of their places. One may be in several buckets.
#[derive(Clone, Copy)]
struct Rows<'r> {
    chunk: usize,
    places: &'r [u16],
    /// `None` at the top, where all rows have the owner 0.
    owners: Option<&'r [u32]>,
}

impl Rows<'_> {
    #[inline(always)]
    fn owner(&self, row: u32) -> u32 {
        self.owners.map_or(0, |owners| owners[row as usize])
    }
}

trait Collector {
    /// Takes rows. A chunk's come together, and chunks mostly ascend.
    fn collect(&mut self, rows: Rows, scratch: &mut Scratch) -> Result<()>;
    /// Ends the collecting.
    fn seal(&mut self, scratch: &mut Scratch) -> Result<()>;
    /// One figure for an owner, if this has it.
    fn figure(&self, owner: u32, figure: Figure) -> Option<f64>;
    /// The result for an owner. Its buckets are taken off `room`.
    fn result(&self, owner: u32, room: &mut usize) -> Result<Aggregated>;
    /// Appends what a column tells of `owners`: this one's piece, and then those of its children.
    fn pieces(&self, owners: &[u32], may_guess: bool, out: &mut Vec<Piece>) -> Result<()>;
}

/// The collectors of some aggregations, and the rows that are gathered for them.
struct Children<'a> {
    collectors: Vec<Box<dyn Collector + 'a>>,
    places: Vec<u16>,
    owners: Vec<u32>,
}

/// What collectors are made from.
struct Setup<'a, 's> {
    snapshot: &'a Snapshot,
    /// One for each filter that is still to come.
    sets: std::slice::Iter<'a, Sets>,
    scratch: &'s mut Scratch,
}

impl<'a> Children<'a> {
    fn new(aggregations: &'a [Aggregation], setup: &mut Setup<'a, '_>) -> Result<Self> {
        let mut collectors: Vec<Box<dyn Collector + 'a>> = Vec::new();
        for Aggregation { kind, children } in aggregations {
            let (children, snapshot) = (Self::new(children, setup)?, setup.snapshot);
            collectors.push(match kind {
                AggregationKind::Terms(input, _)
                | AggregationKind::Histogram(input, _)
                | AggregationKind::Cardinality(input) => {
                    Box::new(grouping::Grouping::new(snapshot, input, kind, children)?)
                }
                AggregationKind::Ranges(input, ranges) => {
                    Box::new(fixed::Fixed::ranges(snapshot, input, ranges, children)?)
                }
                AggregationKind::Filters(queries) => {
                    Box::new(fixed::Fixed::filters(setup, queries, children)?)
                }
                AggregationKind::Stats(input) => {
                    Box::new(stats::Figures::new(snapshot, input, true)?)
                }
                AggregationKind::Count(input) => {
                    Box::new(stats::Figures::new(snapshot, input, false)?)
                }
            });
        }
        Ok(Self { collectors, places: Vec::new(), owners: Vec::new() })
    }

    /// Passes some of `rows` on, each to the bucket beside it in `buckets`.
    fn collect(
        &mut self,
        rows: Rows,
        picked: &[u32],
        buckets: impl Iterator<Item = u32>,
        scratch: &mut Scratch,
    ) -> Result<()> {
        if self.collectors.is_empty() || picked.is_empty() {
            return Ok(());
        }
        self.places.clear();
        self.places.extend(picked.iter().map(|&row| rows.places[row as usize]));
        self.owners.clear();
        self.owners.extend(buckets);
        for (places, owners) in self.places.chunks(BATCH_ROWS).zip(self.owners.chunks(BATCH_ROWS)) {
            let rows = Rows { chunk: rows.chunk, places, owners: Some(owners) };
            self.collectors.iter_mut().try_for_each(|child| child.collect(rows, scratch))?;
        }
        Ok(())
    }

    fn seal(&mut self, scratch: &mut Scratch) -> Result<()> {
        self.collectors.iter_mut().try_for_each(|child| child.seal(scratch))
    }

    fn results(&self, owner: u32, room: &mut usize) -> Result<Vec<Aggregated>> {
        self.collectors.iter().map(|child| child.result(owner, room)).collect()
    }

    fn pieces(&self, owners: &[u32], may_guess: bool, out: &mut Vec<Piece>) -> Result<()> {
        self.collectors.iter().try_for_each(|child| child.pieces(owners, may_guess, out))
    }

    /// The bucket whose number, as an owner, is `owner`.
    fn bucket(
        &self,
        key: Option<crate::Value>,
        docs: u64,
        owner: u32,
        room: &mut usize,
    ) -> Result<Bucket> {
        choice::take_room(room)?;
        Ok(Bucket { key, docs, children: self.results(owner, room)? })
    }
}

impl Aggregation {
    /// The most buckets that the results of one request may have.
    pub const MAX_BUCKETS: usize = 65_536;
    /// The most aggregations and filters in one request.
    pub const MAX_PARTS: usize = 1024;
    /// The deepest that aggregations may nest.
    pub const MAX_DEPTH: usize = 16;

    /// The number of aggregations and filters, or more than any limit if they nest too deeply.
    fn parts(all: &[Self], depth: usize) -> usize {
        let parts = all.iter().map(|one| match &one.kind {
            _ if depth == Self::MAX_DEPTH => Self::MAX_PARTS + 1,
            AggregationKind::Filters(queries) => {
                queries.len() + Self::parts(&one.children, depth + 1)
            }
            _ => 1 + Self::parts(&one.children, depth + 1),
        });
        parts.sum()
    }
}

impl Snapshot {
    /// Computes `aggregations` over the matches of `query`, or those that reach `min_score`.
    pub fn aggregate(
        &self,
        query: &Query,
        min_score: Option<f32>,
        aggregations: &[Aggregation],
        instruction_set: InstructionSet,
    ) -> Result<Vec<Aggregated>> {
        let results = |top: &Children| top.results(0, &mut { Aggregation::MAX_BUCKETS });
        self.collect(query, min_score, aggregations, instruction_set, &results)
    }

    /// Like [`Self::aggregate`], for a snapshot that is one column of an index. If it `may_guess`,
    /// it withholds terms that will hardly be returned, and the [`Merger`] checks that they are not.
    pub fn aggregate_column(
        &self,
        query: &Query,
        min_score: Option<f32>,
        aggregations: &[Aggregation],
        may_guess: bool,
    ) -> Result<Partial> {
        let pieces = |top: &Children| {
            let mut pieces = Vec::new();
            top.pieces(&[0], may_guess, &mut pieces).map(|()| pieces)
        };
        self.collect(query, min_score, aggregations, InstructionSet::selected(), &pieces)
            .map(Partial)
    }

    /// Runs the collectors, and has `finish` read them.
    fn collect<T: 'static>(
        &self,
        query: &Query,
        min_score: Option<f32>,
        aggregations: &[Aggregation],
        instruction_set: InstructionSet,
        finish: &dyn Fn(&Children) -> Result<T>,
    ) -> Result<T> {
        let parts = Aggregation::parts(aggregations, 0);
        if parts > Aggregation::MAX_PARTS {
            let (most, deepest) = (Aggregation::MAX_PARTS, Aggregation::MAX_DEPTH);
            return Err(Error::InvalidQuery(format!(
                "there are more than {most} aggregations and filters, or more than {deepest} levels"
            )));
        }
        let sets = Sets::several(1 + parts);
        let results = Scratch::with(instruction_set, |scratch| {
            let mut setup = Setup { snapshot: self, sets: sets.iter(), scratch };
            let (plan, mut top) = (setup.plan(query)?, Children::new(aggregations, &mut setup)?);
            if let Some(plan) = &plan {
                Evaluator { plan, scratch }.feed(min_score, aggregations, &mut top)?;
            }
            crate::cache::scanning(|| top.seal(scratch))?;
            finish(&top)
        });
        sets.into_iter().try_for_each(Sets::finish).and(results)
    }
}

impl<'a> Setup<'a, '_> {
    /// The plan of a query, ready to run, or `None` if nothing matches it.
    fn plan(&mut self, query: &'a Query) -> Result<Option<Plan<'a>>> {
        let sets = self.sets.next().expect("there are sets for each query");
        let mut plan = Plan::new(self.snapshot, query, &mut self.scratch.sets, sets)?;
        plan.iter_mut().try_for_each(|plan| plan.lists.load())?;
        Ok(plan)
    }
}
