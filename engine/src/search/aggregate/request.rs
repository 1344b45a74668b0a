//! What an aggregation asks for, and what comes of it.

use serde::{Deserialize, Serialize};

use crate::{Interval, Number, Query, Value, Zone};

/// A summary of some documents.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(remote = "Self")]
pub struct Aggregation {
    /// What to compute.
    pub kind: AggregationKind,
    /// What to compute for each of its buckets.
    pub children: Vec<Aggregation>,
}

/// What an aggregation computes. A document counts once in a bucket, however many values it has.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum AggregationKind {
    /// A bucket for each value.
    Terms(Input, Terms),
    /// A bucket for each range: from its first number up to, and without, its second.
    Ranges(Input, Vec<[Option<Number>; 2]>),
    /// A bucket for each step of a scale.
    Histogram(Input, Histogram),
    /// A bucket for each query.
    Filters(Vec<Query>),
    /// The number of values, and their smallest, largest and sum.
    Stats(Input),
    /// The number of values.
    Count(Input),
    /// The number of distinct values.
    Cardinality(Input),
}

impl AggregationKind {
    /// The values that it reads, if it reads any.
    pub fn input(&self) -> Option<&Input> {
        match self {
            Self::Terms(input, _) | Self::Ranges(input, _) | Self::Histogram(input, _) => {
                Some(input)
            }
            Self::Stats(input) | Self::Count(input) | Self::Cardinality(input) => Some(input),
            Self::Filters(_) => None,
        }
    }
}

/// The values that are aggregated.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Input {
    /// The field's name.
    pub field: String,
    /// The value of the documents that have none.
    pub missing: Option<Value>,
}

/// Which values get a bucket.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Terms {
    /// The most buckets.
    pub size: usize,
    /// Their order: criteria, each with whether it descends. Ties go to the smaller value.
    pub order: Vec<(BucketOrder, bool)>,
    /// The fewest documents of a bucket. With 0, the values of all live documents get one.
    pub min_docs: u64,
    /// If there are some, the only values that get a bucket.
    pub include: Option<Vec<Value>>,
    /// Values that get none.
    pub exclude: Vec<Value>,
}

/// What buckets are compared by.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum BucketOrder {
    /// Their numbers of documents.
    Docs,
    /// Their values.
    Key,
    /// A figure of the child with this index. Buckets without one come last.
    Child(usize, Figure),
}

/// One figure of some values. Any aggregation but [`AggregationKind::Stats`] has only a count.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[allow(missing_docs)]
pub enum Figure {
    Count,
    Min,
    Max,
    Avg,
    Sum,
}

/// Buckets of equal steps, in ascending order.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Histogram {
    /// The steps.
    pub scale: Scale,
    /// The fewest documents of a bucket. With 0, the gaps are filled.
    pub min_docs: u64,
    /// Where the filling of gaps starts at the latest, and where it ends at the earliest.
    pub extended_bounds: [Option<Number>; 2],
}

/// The steps of a histogram.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Scale {
    /// Steps that start at `offset + n * interval`.
    Numbers {
        /// The length of a step, above 0.
        interval: f64,
        /// Where one starts.
        offset: f64,
    },
    /// Steps of time.
    Dates {
        /// The length of a step.
        interval: Interval,
        /// The zone whose calendar counts.
        zone: Zone,
        /// The milliseconds by which all steps start later.
        offset: i64,
    },
}

/// The result of an aggregation.
#[derive(Clone, Debug, PartialEq)]
pub enum Aggregated {
    /// Buckets. Those of ranges and of filters are in the order in which they were asked for.
    Buckets {
        /// The buckets.
        buckets: Vec<Bucket>,
        /// The sum of the documents of the buckets that were cut off.
        other_docs: u64,
    },
    /// Figures of values.
    Stats(Stats),
    /// A number of values.
    Count(u64),
}

/// Some documents.
#[derive(Clone, Debug, PartialEq)]
pub struct Bucket {
    /// Their value, or the start of their step. Ranges and filters have none.
    pub key: Option<Value>,
    /// Their number.
    pub docs: u64,
    /// The result of each child of the aggregation.
    pub children: Vec<Aggregated>,
}

/// Figures of some numbers.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Stats {
    /// How many there are.
    pub count: u64,
    /// The smallest and the largest, if there are any.
    pub range: Option<[Number; 2]>,
    /// The double that is nearest to their exact sum.
    pub sum: f64,
}

impl Stats {
    /// One of the figures. Of no numbers there is only a count and a sum.
    pub fn get(&self, figure: Figure) -> Option<f64> {
        match figure {
            Figure::Count => Some(self.count as f64),
            Figure::Min => self.range.map(|[min, _]| min.as_f64()),
            Figure::Max => self.range.map(|[_, max]| max.as_f64()),
            Figure::Avg => self.range.map(|_| self.sum / self.count as f64),
            Figure::Sum => Some(self.sum),
        }
    }
}

impl Scale {
    /// The step that holds a number: its count from the offset, or its first millisecond.
    pub(super) fn step_of(&self, number: Number) -> Option<i64> {
        match self {
            Self::Numbers { interval, offset } => {
                Number::from_f64(((number.as_f64() - offset) / interval).floor())?.as_i64()
            }
            Self::Dates { interval, zone, offset } => {
                interval.floor((number.as_f64().floor() as i64).checked_sub(*offset)?, zone)
            }
        }
    }

    pub(super) fn next(&self, step: i64) -> Option<i64> {
        match self {
            Self::Numbers { .. } => step.checked_add(1),
            Self::Dates { interval, zone, .. } => interval.next(step, zone),
        }
    }

    pub(super) fn start_of(&self, step: i64) -> Option<Number> {
        match self {
            Self::Numbers { interval, offset } => Number::from_f64(step as f64 * interval + offset),
            Self::Dates { offset, .. } => step.checked_add(*offset).map(Number::from),
        }
    }
}
