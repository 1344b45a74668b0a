//! Aggregations by brute force: each bucket is a list of documents.

use std::cmp::Ordering;
use std::collections::{BTreeMap, BTreeSet};

use nostos_engine::{
    Aggregated, Aggregation, AggregationKind, Bucket, BucketOrder, Figure, Histogram, Input,
    InstructionSet, Number, Query, Scale, Snapshot, Stats, Terms, Value,
};

use super::number;
use crate::Oracle;

impl Oracle {
    /// Asserts that `snapshot` aggregates as this does, bit for bit.
    pub fn check_aggregations(
        &self,
        snapshot: &Snapshot,
        query: &Query,
        min_score: Option<f32>,
        all: &[Aggregation],
    ) {
        let docs = self.docs(query, min_score);
        let found = snapshot.aggregate(query, min_score, all, InstructionSet::selected());
        for (found, one) in found.expect("the search succeeds").iter().zip(all) {
            assert_eq!(*found, self.aggregate(one, &docs), "{one:?} of {query:?}");
        }
    }

    fn docs(&self, query: &Query, min_score: Option<f32>) -> Vec<usize> {
        let matches = self.search(query).into_iter().filter(|hit| Some(hit.1) >= min_score);
        matches.map(|(id, _)| self.live[id]).collect()
    }

    fn input<'a>(&'a self, input: &'a Input, doc: usize) -> &'a [Value] {
        Some(self.values(doc, &input.field))
            .filter(|values| !values.is_empty())
            .unwrap_or(input.missing.as_slice())
    }

    /// The documents by the classes of their values.
    fn group<K: Ord>(
        &self,
        input: &Input,
        docs: &[usize],
        class: impl Fn(&Value) -> K,
    ) -> BTreeMap<K, Vec<usize>> {
        let mut groups = BTreeMap::<K, Vec<usize>>::new();
        for &doc in docs {
            for class in self.input(input, doc).iter().map(&class).collect::<BTreeSet<_>>() {
                groups.entry(class).or_default().push(doc);
            }
        }
        groups
    }

    fn aggregate(&self, aggregation: &Aggregation, docs: &[usize]) -> Aggregated {
        let bucket = |key, docs: &[usize]| Bucket {
            key,
            docs: docs.len() as u64,
            children: aggregation
                .children
                .iter()
                .map(|child| self.aggregate(child, docs))
                .collect(),
        };
        let passing = |test: &dyn Fn(usize) -> bool| {
            bucket(None, &Vec::from_iter(docs.iter().copied().filter(|&doc| test(doc))))
        };
        let values = |input| docs.iter().flat_map(move |&doc| self.input(input, doc));
        let buckets = match &aggregation.kind {
            AggregationKind::Terms(input, terms) => {
                let mut groups = self.group(input, docs, Value::clone);
                for &doc in self.live.values().filter(|_| terms.min_docs == 0) {
                    self.input(input, doc)
                        .iter()
                        .for_each(|value| _ = groups.entry(value.clone()).or_default());
                }
                groups.retain(|key, _| {
                    terms.include.as_ref().is_none_or(|keys| keys.contains(key))
                        && !terms.exclude.contains(key)
                });
                return best_terms(
                    terms,
                    groups.into_iter().map(|(key, docs)| bucket(Some(key), &docs)).collect(),
                );
            }
            AggregationKind::Histogram(input, histogram) => {
                let groups = self.steps(input, histogram, docs).into_iter();
                groups.map(|(key, docs)| bucket(Some(Value::Number(key)), &docs)).collect()
            }
            AggregationKind::Ranges(input, ranges) => {
                Vec::from_iter(ranges.iter().map(|&[from, to]| {
                    let is_in =
                        |value: Number| Some(value) >= from && to.is_none_or(|to| value < to);
                    passing(&|doc| self.input(input, doc).iter().map(number).any(is_in))
                }))
            }
            AggregationKind::Filters(queries) => Vec::from_iter(queries.iter().map(|query| {
                let matches = BTreeSet::from_iter(if docs.is_empty() {
                    vec![]
                } else {
                    self.docs(query, None)
                });
                passing(&|doc| matches.contains(&doc))
            })),
            AggregationKind::Stats(input) => {
                return Aggregated::Stats(stats(values(input).map(number).collect()));
            }
            AggregationKind::Count(input) => return Aggregated::Count(values(input).count() as u64),
            AggregationKind::Cardinality(input) => {
                return Aggregated::Count(BTreeSet::from_iter(values(input)).len() as u64);
            }
        };
        Aggregated::Buckets { buckets, other_docs: 0 }
    }

    /// The documents by the starts of their steps.
    fn steps(
        &self,
        input: &Input,
        histogram: &Histogram,
        docs: &[usize],
    ) -> Vec<(Number, Vec<usize>)> {
        let step = |value: Number| match &histogram.scale {
            Scale::Numbers { interval, offset } => {
                ((value.as_f64() - offset) / interval).floor() as i64
            }
            Scale::Dates { interval, zone, offset } => {
                interval.floor(value.as_f64() as i64 - offset, zone).expect("a date")
            }
        };
        let mut groups = self.group(input, docs, |value| step(number(value)));
        groups.retain(|_, docs| docs.len() as u64 >= histogram.min_docs);
        let [low, high] = histogram.extended_bounds.map(|bound| bound.map(step));
        let (mut next, last) =
            (groups.keys().copied().chain(low).min(), groups.keys().copied().chain(high).max());
        while let Some(at) = next.filter(|&at| histogram.min_docs == 0 && Some(at) <= last) {
            groups.entry(at).or_default();
            next = match &histogram.scale {
                Scale::Numbers { .. } => Some(at + 1),
                Scale::Dates { interval, zone, .. } => interval.next(at, zone),
            };
        }
        let start = |step: i64| match histogram.scale {
            Scale::Numbers { interval, offset } => {
                Number::from_f64(step as f64 * interval + offset).expect("a finite key")
            }
            Scale::Dates { offset, .. } => (step + offset).into(),
        };
        groups.into_iter().map(|(step, docs)| (start(step), docs)).collect()
    }
}

/// `buckets` come in the order of their keys.
fn best_terms(terms: &Terms, mut buckets: Vec<Bucket>) -> Aggregated {
    let docs = |buckets: &[Bucket]| buckets.iter().map(|bucket| bucket.docs).sum::<u64>();
    let total = docs(&buckets);
    buckets.retain(|bucket| bucket.docs >= terms.min_docs);
    let figure = |bucket: &Bucket, child: usize, figure: Figure| match &bucket.children[child] {
        Aggregated::Stats(stats) => stats.get(figure),
        Aggregated::Count(count) => Some(*count as f64),
        Aggregated::Buckets { buckets, .. } => Some(buckets[0].docs as f64),
    };
    for &(by, descending) in terms.order.iter().rev() {
        let turn = |order: Ordering| if descending { order.reverse() } else { order };
        buckets.sort_by(|a, b| match by {
            BucketOrder::Docs => turn(a.docs.cmp(&b.docs)),
            BucketOrder::Key => turn(a.key.cmp(&b.key)),
            BucketOrder::Child(child, which) => {
                match (figure(a, child, which), figure(b, child, which)) {
                    (Some(a), Some(b)) => turn(a.total_cmp(&b)),
                    (a, b) => b.is_some().cmp(&a.is_some()),
                }
            }
        });
    }
    buckets.truncate(terms.size);
    Aggregated::Buckets { other_docs: total - docs(&buckets), buckets }
}

/// Sums in a fixed point of 56 bits, which has to hold every number exactly.
fn stats(numbers: Vec<Number>) -> Stats {
    const ONE: f64 = (1_u64 << 56) as f64;
    let fixed = |number: &Number| {
        let scaled = number.as_f64() * ONE;
        assert_eq!(scaled.fract(), 0.0, "{number} is too fine for the oracle");
        number.as_i64().map_or(scaled as i128, |integer| i128::from(integer) << 56)
    };
    let range = numbers.iter().min().zip(numbers.iter().max()).map(|(&min, &max)| [min, max]);
    Stats {
        count: numbers.len() as u64,
        range,
        sum: numbers.iter().map(fixed).sum::<i128>() as f64 / ONE,
    }
}
