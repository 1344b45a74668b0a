//! The aggregations whose buckets come from the values: terms, histograms and cardinality.

use std::cmp::Ordering;

use foldhash::HashSet;

use super::input::Reader;
use super::keys::Keys;
use super::slots::Slots;
use super::{
    Aggregated, AggregationKind, BucketOrder, Children, Collector, Figure, Histogram, Input,
    NOBODY, Rows, Terms,
};
use crate::search::matching::Evaluator;
use crate::search::plan::Plan;
use crate::search::scratch::Scratch;
use crate::search::sets::Sets;
use crate::segment::Values;
use crate::{Error, Number, Query, Result, Snapshot, Value};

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

/// A bucket that may be returned.
#[derive(Clone, Copy)]
struct Candidate {
    key: u32,
    docs: u32,
    bucket: u32,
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
        for chunk in 0..snapshot.chunks.len() {
            Evaluator { plan: &plan, scratch }.list(chunk, None, &mut places)?;
            let values = self.read(Rows { chunk, places: &places, owners: None }, scratch)?;
            is_live.resize(self.keys.limit(), false);
            values.codes.iter().for_each(|&key| is_live[key as usize] = true);
            self.reader.values = values;
        }
        Ok((0..is_live.len() as u32).filter(|&key| is_live[key as usize]).collect())
    }

    fn candidates(&self, owner: u32) -> Vec<Candidate> {
        let candidate = |&bucket: &u32| Candidate {
            key: self.slots.names[bucket as usize].1,
            docs: self.slots.docs[bucket as usize],
            bucket,
        };
        self.slots.of_owner(owner).iter().map(candidate).collect()
    }

    fn terms(&self, terms: &Terms, owner: u32, room: &mut usize) -> Result<Aggregated> {
        let mut all = self.candidates(owner);
        if !self.live.is_empty() {
            let found: HashSet<u32> = all.iter().map(|candidate| candidate.key).collect();
            let empty = self.live.iter().filter(|key| !found.contains(key));
            all.extend(empty.map(|&key| Candidate { key, docs: 0, bucket: NOBODY }));
        }
        all.retain(|Candidate { key, .. }| {
            self.included.as_ref().is_none_or(|keys| keys.contains(key))
                && !self.excluded.contains(key)
        });
        let docs =
            |all: &[Candidate]| all.iter().map(|candidate| u64::from(candidate.docs)).sum::<u64>();
        let total = docs(&all);
        all.retain(|candidate| u64::from(candidate.docs) >= terms.min_docs);
        let order = |a: &Candidate, b: &Candidate| self.compare(terms, a, b);
        if all.len() > terms.size {
            all.select_nth_unstable_by(terms.size, order);
            all.truncate(terms.size);
        }
        all.sort_unstable_by(order);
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
            other_docs: total - docs(&all),
        })
    }

    fn compare(&self, terms: &Terms, a: &Candidate, b: &Candidate) -> Ordering {
        let by_key = || self.keys.order(a.key).cmp(&self.keys.order(b.key));
        let mut orders = terms.order.iter().map(|&(by, descending)| {
            let order = match by {
                BucketOrder::Docs => a.docs.cmp(&b.docs),
                BucketOrder::Key => by_key(),
                BucketOrder::Child(index, figure) => {
                    let child = self.children.collectors.get(index);
                    match [a, b].map(|one| child?.figure(one.bucket, figure)) {
                        [Some(a), Some(b)] => a.total_cmp(&b),
                        [a, b] => return a.is_none().cmp(&b.is_none()),
                    }
                }
            };
            if descending { order.reverse() } else { order }
        });
        orders.find(|order| order.is_ne()).unwrap_or_else(by_key)
    }

    fn histogram(&self, histogram: &Histogram, owner: u32, room: &mut usize) -> Result<Aggregated> {
        let (scale, mut buckets) = (&histogram.scale, Vec::new());
        let off_scale = || Error::InvalidQuery("a bucket is off the histogram's scale".into());
        let step =
            |one: Candidate| Some((Number::from_bits(self.keys.order(one.key)).as_i64()?, one));
        let mut found: Vec<_> = self.candidates(owner).into_iter().filter_map(step).collect();
        found.retain(|(_, one)| u64::from(one.docs) >= histogram.min_docs);
        found.sort_unstable_by_key(|&(step, _)| step);
        let mut add = |step, docs, bucket| {
            let key = Value::Number(scale.start_of(step).ok_or_else(off_scale)?);
            self.children.bucket(Some(key), docs, bucket, room).map(|bucket| buckets.push(bucket))
        };
        let fills = histogram.min_docs == 0;
        let [low, high] = histogram.extended_bounds.map(|bound| {
            bound
                .filter(|_| fills)
                .map(|bound| scale.step_of(bound).ok_or_else(off_scale))
                .transpose()
        });
        let (mut next, high) = (low?, high?);
        for (step, one) in found {
            while let Some(gap) = next.filter(|&gap| gap < step) {
                add(gap, 0, NOBODY)?;
                next = scale.next(gap);
            }
            add(step, one.docs, one.bucket)?;
            next = scale.next(step).filter(|_| fills);
        }
        while let Some(gap) = next.filter(|&gap| Some(gap) <= high) {
            add(gap, 0, NOBODY)?;
            next = scale.next(gap);
        }
        Ok(Aggregated::Buckets { buckets, other_docs: 0 })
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
}
