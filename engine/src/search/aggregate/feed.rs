//! Takes a query's matches to the collectors, chunk by chunk.

use super::{Aggregation, AggregationKind, BATCH_ROWS, Children, Rows};
use crate::executor::{Progress, Tasks, Turns};
use crate::search::matching::Evaluator;
use crate::{Result, Workload, cache};

impl Evaluator<'_, '_> {
    /// Gives `top`, the collectors of `aggregations`, the matches that reach `min_score`.
    pub(super) fn feed(
        &mut self,
        min_score: Option<f32>,
        aggregations: &[Aggregation],
        top: &mut Children,
    ) -> Result<()> {
        let (plan, mut places, mut scores) = (self.plan, Vec::new(), Vec::new());
        let (snapshot, mut fields) = (plan.snapshot, Vec::new());
        list_fields(aggregations, &mut fields);
        let tasks = Tasks {
            rounds: 1,
            per_round: snapshot.chunks.len(),
            may_wait: snapshot.is_cached(),
            threads: Some(1),
            workload: || Workload { values: aggregations.len() as u64, ..plan.workload(0, false) },
        };
        let task = |chunk| {
            self.list(chunk, None, &mut places)?;
            if let Some(least) = min_score {
                self.keep_scoring(chunk, least, &mut places, &mut scores)?;
            }
            if !places.is_empty() {
                snapshot
                    .segment_of(chunk)
                    .fetch_values(&fields, snapshot.number_in_segment(chunk))?;
            }
            // Collecting cannot be begun again, so it comes after all that may put the task off.
            let collect = || {
                places.chunks(BATCH_ROWS).try_for_each(|places| {
                    let rows = Rows { chunk, places, owners: None };
                    top.collectors.iter_mut().try_for_each(|one| one.collect(rows, self.scratch))
                })
            };
            cache::patiently(|| cache::scanning(collect))?;
            Ok(Progress::Went(places.len() as u32))
        };
        tasks.run(task, |_: &mut Turns| Ok(())).map(drop)
    }
}

fn list_fields<'a>(aggregations: &'a [Aggregation], fields: &mut Vec<&'a str>) {
    for Aggregation { kind, children } in aggregations {
        match kind {
            AggregationKind::Terms(input, _)
            | AggregationKind::Histogram(input, _)
            | AggregationKind::Ranges(input, _)
            | AggregationKind::Cardinality(input)
            | AggregationKind::Stats(input)
            | AggregationKind::Count(input) => fields.push(&input.field),
            AggregationKind::Filters(_) => {}
        }
        list_fields(children, fields);
    }
}
