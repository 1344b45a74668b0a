//! Adds up the columns' parts in aggregations, to the result of one snapshot of all documents.
//!
//! As in the collectors, figures are kept by owner: the number of the parent's bucket.

use std::cell::Cell;
use std::cmp::Ordering;

use foldhash::fast::RandomState;
use foldhash::{HashMap, HashSet};
use indexmap::IndexSet;

use super::choice::{Buckets, Candidate, docs_of, take_room};
use super::partial::{Offer, Partial, Piece};
use super::stats::Total;
use super::{
    Aggregated, Aggregation, AggregationKind, Bucket, Figure, MAX_GATHERED, NOBODY, Terms,
};
use crate::{Error, Result, Value};

const MISMATCHED: Error = Error::Mismatched("aggregations");

/// The sum of some columns' [`Partial`]s.
pub struct Merger<'a>(Vec<Node<'a>>);

struct Node<'a> {
    kind: &'a AggregationKind,
    children: Vec<Node<'a>>,
    /// The values or steps, and those of them that get a bucket even if it is empty.
    keys: IndexSet<Value, RandomState>,
    live: HashSet<u32>,
    /// The buckets by owner and key. For ranges and filters, the key is the index.
    numbers: HashMap<(u32, u32), u32>,
    tallies: Vec<Tally>,
    owners: Vec<Owner>,
    /// Of a metric, by owner: its figures, and their rounded form.
    totals: Vec<Total>,
    stats: Vec<super::Stats>,
    /// Whether a result that was made may depend on buckets that were withheld.
    is_doubtful: Cell<bool>,
}

struct Tally {
    key: u32,
    docs: u64,
    /// The part of the owner's doubt that comes from columns which did offer this bucket.
    settled: u64,
}

#[derive(Default)]
struct Owner {
    buckets: Vec<u32>,
    withheld: u64,
    /// The most documents that any one term can have in buckets that were withheld.
    doubt: u64,
}

impl<'a> Merger<'a> {
    /// The sum of no columns.
    pub fn new(aggregations: &'a [Aggregation]) -> Self {
        Self(aggregations.iter().map(Node::new).collect())
    }

    /// Adds a column's part in the same aggregations.
    pub fn add(&mut self, Partial(pieces): Partial) -> Result<()> {
        let mut pieces = pieces.into_iter();
        self.0.iter_mut().try_for_each(|node| node.add(&[0], &mut pieces))?;
        if pieces.len() == 0 { Ok(()) } else { Err(MISMATCHED) }
    }

    /// The results, or `None` if a column has guessed wrongly, and all have to be asked again.
    pub fn finish(mut self) -> Result<Option<Vec<Aggregated>>> {
        self.0.iter_mut().for_each(Node::seal);
        let mut room = Aggregation::MAX_BUCKETS;
        let results: Result<_> = self.0.iter().map(|node| node.result(0, &mut room)).collect();
        if self.0.iter().any(Node::has_doubts) { Ok(None) } else { results.map(Some) }
    }
}

impl<'a> Node<'a> {
    fn new(Aggregation { kind, children }: &'a Aggregation) -> Self {
        let (keys, live, numbers, tallies, owners, totals, stats, is_doubtful) = Default::default();
        let children = children.iter().map(Self::new).collect();
        Self { kind, children, keys, live, numbers, tallies, owners, totals, stats, is_doubtful }
    }

    /// The number of its buckets, if the request names them.
    fn width(&self) -> Option<usize> {
        match self.kind {
            AggregationKind::Ranges(_, ranges) => Some(ranges.len()),
            AggregationKind::Filters(queries) => Some(queries.len()),
            _ => None,
        }
    }

    fn is_metric(&self) -> bool {
        matches!(self.kind, AggregationKind::Stats(_) | AggregationKind::Count(_))
    }

    /// Adds the next pieces. `owners` has the number here of each of the column's owners.
    fn add(&mut self, owners: &[u32], pieces: &mut impl Iterator<Item = Piece>) -> Result<()> {
        let (limit, mut buckets) = (owners.iter().max().map_or(0, |&n| n as usize + 1), Vec::new());
        match (pieces.next().ok_or(MISMATCHED)?, self.width()) {
            (Piece::Figures(totals), _) if self.is_metric() && totals.len() == owners.len() => {
                self.totals.resize_with(limit.max(self.totals.len()), Total::default);
                for (&owner, total) in owners.iter().zip(totals) {
                    self.totals[owner as usize].add(total).ok_or(MISMATCHED)?;
                }
                return Ok(());
            }
            (Piece::Listed(docs), Some(width)) if docs.len() == owners.len() * width => {
                for (at, &docs) in docs.iter().enumerate().filter(|&(_, &docs)| docs > 0) {
                    buckets.push(self.count(owners[at / width], (at % width) as u32, docs, 0));
                }
            }
            (Piece::Keyed { keys, live, owners: offers }, None)
                if !self.is_metric() && offers.len() == owners.len() =>
            {
                let keys: Vec<_> =
                    keys.into_iter().map(|key| self.keys.insert_full(key).0 as u32).collect();
                self.live.extend(keys.get(..live as usize).ok_or(MISMATCHED)?);
                self.owners.resize_with(limit.max(self.owners.len()), Owner::default);
                for (&owner, offer) in owners.iter().zip(offers) {
                    self.accept(owner, offer, &keys, &mut buckets)?;
                }
            }
            _ => return Err(MISMATCHED),
        }
        if self.tallies.len() > MAX_GATHERED && owners.len() > 1 {
            return Err(Error::TooManyBuckets(MAX_GATHERED));
        }
        self.children.iter_mut().try_for_each(|child| child.add(&buckets, pieces))
    }

    fn accept(&mut self, owner: u32, offer: Offer, keys: &[u32], out: &mut Vec<u32>) -> Result<()> {
        for (key, docs) in offer.buckets {
            let (key, next) = (*keys.get(key as usize).ok_or(MISMATCHED)?, self.tallies.len());
            let bucket = self.count(owner, key, docs, offer.largest);
            self.owners[owner as usize].buckets.extend((bucket as usize == next).then_some(bucket));
            out.push(bucket);
        }
        let owner = &mut self.owners[owner as usize];
        owner.withheld = owner.withheld.saturating_add(offer.withheld);
        owner.doubt += u64::from(offer.largest);
        Ok(())
    }

    /// Adds documents to a bucket, and gives its number.
    fn count(&mut self, owner: u32, key: u32, docs: u32, settled: u32) -> u32 {
        let bucket = *self.numbers.entry((owner, key)).or_insert_with(|| {
            self.tallies.push(Tally { key, docs: 0, settled: 0 });
            self.tallies.len() as u32 - 1
        });
        let tally = &mut self.tallies[bucket as usize];
        tally.docs += u64::from(docs);
        tally.settled += u64::from(settled);
        bucket
    }

    fn seal(&mut self) {
        self.stats = self.totals.iter().map(Total::stats).collect();
        self.children.iter_mut().for_each(Self::seal);
    }

    fn has_doubts(&self) -> bool {
        self.is_doubtful.get() || self.children.iter().any(Self::has_doubts)
    }

    fn candidate(&self, bucket: u32) -> Candidate {
        let Tally { key, docs, .. } = self.tallies[bucket as usize];
        Candidate { key, bucket, docs }
    }

    /// An owner's bucket for a key, or for a range or filter.
    fn bucket_of(&self, owner: u32, key: u32) -> Candidate {
        self.numbers.get(&(owner, key)).map_or(Candidate::empty(key), |&own| self.candidate(own))
    }

    fn buckets(&self, owner: u32) -> &[u32] {
        self.owners.get(owner as usize).map_or(&[], |owner| &owner.buckets)
    }

    fn stats(&self, owner: u32) -> super::Stats {
        self.stats.get(owner as usize).copied().unwrap_or_default()
    }

    fn result(&self, owner: u32, room: &mut usize) -> Result<Aggregated> {
        let found = self.buckets(owner).iter().map(|&bucket| self.candidate(bucket));
        let (chosen, other_docs) = match self.kind {
            AggregationKind::Stats(_) => return Ok(Aggregated::Stats(self.stats(owner))),
            AggregationKind::Count(_) => return Ok(Aggregated::Count(self.stats(owner).count)),
            AggregationKind::Cardinality(_) => return Ok(Aggregated::Count(found.len() as u64)),
            AggregationKind::Histogram(_, histogram) => {
                let step = |one: Candidate| match &self.keys[one.key as usize] {
                    Value::Number(step) => Some((step.as_i64()?, one)),
                    Value::Text(_) => None,
                };
                return self.fill_steps(histogram, found.filter_map(step).collect(), room);
            }
            AggregationKind::Terms(_, terms) => self.terms(terms, owner, found.collect()),
            AggregationKind::Ranges(..) | AggregationKind::Filters(_) => {
                let indexes = 0..self.width().unwrap_or(0) as u32;
                (indexes.map(|index| self.bucket_of(owner, index)).collect(), 0)
            }
        };
        let buckets = chosen.into_iter().map(|Candidate { key, bucket, docs }| {
            take_room(room)?;
            let key = self.keys.get_index(key as usize).cloned();
            Ok(Bucket { key, docs, children: self.child_results(bucket, room)? })
        });
        Ok(Aggregated::Buckets { buckets: buckets.collect::<Result<_>>()?, other_docs })
    }

    /// The buckets that are returned, and the documents of the others.
    fn terms(&self, terms: &Terms, owner: u32, mut all: Vec<Candidate>) -> (Vec<Candidate>, u64) {
        let empty = self.live.iter().map(|&key| self.bucket_of(owner, key));
        all.extend(empty.filter(|one| one.bucket == NOBODY));
        let total = docs_of(&all);
        self.choose_terms(terms, &mut all);
        let Some(owner) = self.owners.get(owner as usize) else { return (all, 0) };
        if owner.doubt > 0 {
            // No bucket that may lack documents can be allowed to reach the last one's.
            let last = all.last().filter(|_| all.len() == terms.size);
            let needed = last.map_or(terms.min_docs, |last| last.docs);
            let mut tallies = owner.buckets.iter().map(|&bucket| &self.tallies[bucket as usize]);
            let may_reach = |Tally { docs, settled, .. }: &Tally| {
                *settled < owner.doubt && docs + (owner.doubt - settled) >= needed
            };
            if owner.doubt >= needed || tallies.any(may_reach) {
                self.is_doubtful.set(true);
            }
        }
        let other_docs = (total - docs_of(&all)).saturating_add(owner.withheld);
        (all, other_docs)
    }
}

impl Buckets for Node<'_> {
    fn compare_keys(&self, a: u32, b: u32) -> Ordering {
        self.keys[a as usize].cmp(&self.keys[b as usize])
    }

    fn child_figure(&self, child: usize, bucket: u32, figure: Figure) -> Option<f64> {
        let child = self.children.get(child)?;
        match (child.kind, child.width()) {
            (AggregationKind::Stats(_), _) => child.stats(bucket).get(figure),
            (AggregationKind::Count(_), _) => child.stats(bucket).get(Figure::Count),
            (_, Some(_)) => Some(child.bucket_of(bucket, 0).docs as f64),
            (_, None) => Some(child.buckets(bucket).len() as f64),
        }
    }

    fn child_results(&self, bucket: u32, room: &mut usize) -> Result<Vec<Aggregated>> {
        self.children.iter().map(|child| child.result(bucket, room)).collect()
    }
}
