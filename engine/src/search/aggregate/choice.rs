//! Which buckets are returned, and in what order. They come from one snapshot or many columns.

use std::cmp::Ordering;

use super::{Aggregated, Aggregation, Bucket, BucketOrder, Figure, Histogram, NOBODY, Terms};
use crate::{Error, Result, Value};

/// A bucket that may be returned.
#[derive(Clone, Copy)]
pub(super) struct Candidate {
    pub key: u32,
    /// Its number, as an owner.
    pub bucket: u32,
    pub docs: u64,
}

impl Candidate {
    pub fn empty(key: u32) -> Self {
        Self { key, bucket: NOBODY, docs: 0 }
    }
}

pub(super) fn docs_of(all: &[Candidate]) -> u64 {
    all.iter().map(|candidate| candidate.docs).sum()
}

/// The buckets of one aggregation, and the results of its children.
pub(super) trait Buckets {
    /// How the values of two keys compare.
    fn compare_keys(&self, a: u32, b: u32) -> Ordering;
    /// A figure of one child, for one bucket.
    fn child_figure(&self, child: usize, bucket: u32, figure: Figure) -> Option<f64>;
    /// The results of all children, for one bucket.
    fn child_results(&self, bucket: u32, room: &mut usize) -> Result<Vec<Aggregated>>;

    /// Leaves those of `all` that are returned, in their order.
    fn choose_terms(&self, terms: &Terms, all: &mut Vec<Candidate>) {
        all.retain(|candidate| candidate.docs >= terms.min_docs);
        let order = |a: &Candidate, b: &Candidate| self.compare(terms, a, b);
        if all.len() > terms.size {
            all.select_nth_unstable_by(terms.size, order);
            all.truncate(terms.size);
        }
        all.sort_unstable_by(order);
    }

    fn compare(&self, terms: &Terms, a: &Candidate, b: &Candidate) -> Ordering {
        let by_key = || self.compare_keys(a.key, b.key);
        let mut orders = terms.order.iter().map(|&(by, descending)| {
            let order = match by {
                BucketOrder::Docs => a.docs.cmp(&b.docs),
                BucketOrder::Key => by_key(),
                BucketOrder::Child(child, figure) => {
                    match [a, b].map(|one| self.child_figure(child, one.bucket, figure)) {
                        [Some(a), Some(b)] => a.total_cmp(&b),
                        [a, b] => return a.is_none().cmp(&b.is_none()),
                    }
                }
            };
            if descending { order.reverse() } else { order }
        });
        orders.find(|order| order.is_ne()).unwrap_or_else(by_key)
    }

    /// The histogram of the buckets that were `found`, each after its step.
    fn fill_steps(
        &self,
        histogram: &Histogram,
        mut found: Vec<(i64, Candidate)>,
        room: &mut usize,
    ) -> Result<Aggregated> {
        let (scale, mut buckets) = (&histogram.scale, Vec::new());
        let off_scale = || Error::InvalidQuery("a bucket is off the histogram's scale".into());
        found.retain(|(_, one)| one.docs >= histogram.min_docs);
        found.sort_unstable_by_key(|&(step, _)| step);
        let mut add = |step, docs, bucket| {
            let key = Value::Number(scale.start_of(step).ok_or_else(off_scale)?);
            take_room(room)?;
            let children = self.child_results(bucket, room)?;
            buckets.push(Bucket { key: Some(key), docs, children });
            Ok::<_, Error>(())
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

/// Takes one bucket off those that a result may still have.
pub(super) fn take_room(room: &mut usize) -> Result<()> {
    *room = room.checked_sub(1).ok_or(Error::TooManyBuckets(Aggregation::MAX_BUCKETS))?;
    Ok(())
}
