//! The aggregations whose buckets come from the values: terms, histograms and cardinality.

use std::cmp::Ordering;

use foldhash::HashSet;
use foldhash::fast::RandomState;
use indexmap::IndexSet;

use super::choice::{Buckets, Candidate, docs_of};
use super::input::Reader;
use super::keys::Keys;
use super::partial::{Offer, Piece};
use super::slots::Slots;
use super::{
    Aggregated, AggregationKind, Children, Collector, Figure, Histogram, Input, Rows, Terms,
};
use crate::search::matching::Evaluator;
use crate::search::plan::Plan;
use crate::search::scratch::Scratch;
use crate::search::sets::Sets;
use crate::segment::Values;
use crate::{Number, Query, Result, Snapshot, Value};

pub(super) struct Grouping<'a> {
    kind: &'a AggregationKind,
    reader: Reader<'a>,
    keys: Keys<'a>,
    slots: Slots,
    children: Children<'a>,
    /// Once sealed: the keys that terms may have and may not have, and those that get a bucket
    /// even if it is empty.
    included: Option<HashSet<u32>>,
    excluded: HashSet<u32>,
    live: Vec<u32>,
}

impl<'a> Grouping<'a> {
    pub fn new(
        snapshot: &'a Snapshot,
        input: &'a Input,
        kind: &'a AggregationKind,
        children: Children<'a>,
    ) -> Result<Self> {
        let scale = if let AggregationKind::Histogram(_, histogram) = kind {
            Some(&histogram.scale)
        } else {
            None
        };
        let reader = Reader::new(snapshot, input, scale.is_some())?;
        let (slots, included, excluded, live) = Default::default();
        Ok(Self {
            kind,
            keys: Keys::new(&reader, scale)?,
            reader,
            slots,
            children,
            included,
            excluded,
            live,
        })
    }

    /// The keys of some rows, each once for a row.
    fn read(&mut self, rows: Rows, scratch: &Scratch) -> Result<Values> {
        if self.reader.leaves(rows.chunk) {
            self.reader.enter(rows.chunk);
            self.keys.enter(&self.reader);
        }
        self.reader.read(rows, scratch.sets.kernels)?;
        let mut values = std::mem::take(&mut self.reader.values);
        self.keys.translate(&self.reader, &mut values.codes)?;
        if matches!(self.keys, Keys::Numbers(_)) {
            values.drop_repeats();
        }
        Ok(values)
    }

    /// The keys of all live documents.
    fn live_keys(&mut self, scratch: &mut Scratch) -> Result<Vec<u32>> {
        let (snapshot, sets) = (self.reader.snapshot, Sets::default());
        let Some(plan) = Plan::new(snapshot, &Query::All, &mut scratch.sets, &sets)? else {
            return Ok(Vec::new());
        };
        let (mut places, mut is_live) = (Vec::new(), Vec::new());
        let mark = crate::cache::Mark::default();
        for chunk in 0..snapshot.chunks.len() {
            mark.shed();
            Evaluator { plan: &plan, scratch }.list(chunk, None, &mut places)?;
            let values = self.read(Rows { chunk, places: &places, owners: None }, scratch)?;
            is_live.resize(self.keys.limit(), false);
            values.codes.iter().for_each(|&key| is_live[key as usize] = true);
            self.reader.values = values;
        }
        Ok((0..is_live.len() as u32).filter(|&key| is_live[key as usize]).collect())
    }

    fn is_allowed(&self, key: u32) -> bool {
        self.included.as_ref().is_none_or(|keys| keys.contains(&key))
            && !self.excluded.contains(&key)
    }

    /// The buckets of an owner that have documents, and that the request allows.
    fn candidates(&self, owner: u32) -> Vec<Candidate> {
        let candidate = |&bucket: &u32| Candidate {
            key: self.slots.names[bucket as usize].1,
            docs: self.slots.docs[bucket as usize].into(),
            bucket,
        };
        let mut all: Vec<_> = self.slots.of_owner(owner).iter().map(candidate).collect();
        all.retain(|candidate| self.is_allowed(candidate.key));
        all
    }

    fn terms(&self, terms: &Terms, owner: u32, room: &mut usize) -> Result<Aggregated> {
        let mut all = self.candidates(owner);
        if !self.live.is_empty() {
            let found: HashSet<u32> = all.iter().map(|candidate| candidate.key).collect();
            let empty = self.live.iter().filter(|key| !found.contains(key));
            all.extend(empty.map(|&key| Candidate::empty(key)));
        }
        let total = docs_of(&all);
        self.choose_terms(terms, &mut all);
        let buckets = all.iter().map(|one| {
            self.children.bucket(
                self.keys.value(&self.reader, one.key)?,
                one.docs,
                one.bucket,
                room,
            )
        });
        Ok(Aggregated::Buckets {
            buckets: buckets.collect::<Result<_>>()?,
            other_docs: total - docs_of(&all),
        })
    }

    fn histogram(&self, histogram: &Histogram, owner: u32, room: &mut usize) -> Result<Aggregated> {
        let step =
            |one: Candidate| Some((Number::from_bits(self.keys.order(one.key)).as_i64()?, one));
        self.fill_steps(
            histogram,
            self.candidates(owner).into_iter().filter_map(step).collect(),
            room,
        )
    }
}

impl Buckets for Grouping<'_> {
    fn compare_keys(&self, a: u32, b: u32) -> Ordering {
        self.keys.order(a).cmp(&self.keys.order(b))
    }

    fn child_figure(&self, child: usize, bucket: u32, figure: Figure) -> Option<f64> {
        self.children.collectors.get(child)?.figure(bucket, figure)
    }

    fn child_results(&self, bucket: u32, room: &mut usize) -> Result<Vec<Aggregated>> {
        self.children.results(bucket, room)
    }
}

impl Collector for Grouping<'_> {
    fn collect(&mut self, rows: Rows, scratch: &mut Scratch) -> Result<()> {
        let mut values = self.read(rows, scratch)?;
        if rows.owners.is_none() && self.children.collectors.is_empty() {
            self.slots.tally(&values.codes, self.keys.limit());
        } else {
            self.slots.count(rows, &values.rows, &mut values.codes, self.keys.limit())?;
            self.children.collect(rows, &values.rows, values.codes.iter().copied(), scratch)?;
        }
        self.reader.values = values;
        Ok(())
    }

    fn seal(&mut self, scratch: &mut Scratch) -> Result<()> {
        if let AggregationKind::Terms(_, terms) = self.kind {
            if terms.min_docs == 0 {
                self.live = self.live_keys(scratch)?;
            }
            let keys = |values: &Vec<Value>| {
                values
                    .iter()
                    .filter_map(|value| self.keys.find(&self.reader, value).transpose())
                    .collect::<Result<_>>()
            };
            (self.included, self.excluded) =
                (terms.include.as_ref().map(keys).transpose()?, keys(&terms.exclude)?);
            self.live = self.live.iter().copied().filter(|&key| self.is_allowed(key)).collect();
        }
        self.slots.seal();
        self.children.seal(scratch)
    }

    fn figure(&self, owner: u32, _: Figure) -> Option<f64> {
        Some(self.slots.of_owner(owner).len() as f64)
    }

    fn result(&self, owner: u32, room: &mut usize) -> Result<Aggregated> {
        match self.kind {
            AggregationKind::Terms(_, terms) => self.terms(terms, owner, room),
            AggregationKind::Histogram(_, histogram) => self.histogram(histogram, owner, room),
            _ => Ok(Aggregated::Count(self.slots.of_owner(owner).len() as u64)),
        }
    }

    fn pieces(&self, owners: &[u32], may_guess: bool, out: &mut Vec<Piece>) -> Result<()> {
        let mut keys: IndexSet<u32, RandomState> = self.live.iter().copied().collect();
        let mut buckets = Vec::new();
        let offers = owners.iter().map(|&owner| {
            let mut all = self.candidates(owner);
            let mut offer = match self.kind {
                AggregationKind::Terms(_, terms) => {
                    Offer::withhold(self, terms, &mut all, may_guess)
                }
                _ => Offer::default(),
            };
            for Candidate { key, bucket, docs } in all {
                offer.buckets.push((keys.insert_full(key).0 as u32, docs as u32));
                buckets.push(bucket);
            }
            offer
        });
        let owners = offers.collect();
        let keys = keys.iter().filter_map(|&key| self.keys.value(&self.reader, key).transpose());
        let (keys, live) = (keys.collect::<Result<_>>()?, self.live.len() as u32);
        out.push(Piece::Keyed { keys, live, owners });
        self.children.pieces(&buckets, may_guess, out)
    }
}
