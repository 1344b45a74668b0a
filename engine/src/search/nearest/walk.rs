//! Approximate search: visits the nearest lists, and settles the rows whose sketches look good.
//!
//! It goes in rounds that each see a few times more rows than the last, so that the floor rises
//! early, and each round's reads can be asked for together.

use super::seeker::{Coded, Seeker, expect};
use crate::Result;
use crate::cache::Mark;
use crate::segment::{Budget, Codes, Extent, FREE_ROWS, Route, Stop, effort};

/// How many times more rows have been seen after a round than before it.
const GROWTH: f32 = 4.0;
/// Bounds the candidates and the pages that a round holds.
const MAX_ROUND_ROWS: f32 = 65_536.0;
/// How many rows of a list are tried, to estimate how many are allowed.
const TRIED_PER_LIST: usize = 8;
/// How many of the nearest rows tell whether a query is among the allowed ones.
const NEIGHBOURHOOD: usize = 500;

/// What a walk is for.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Purpose {
    /// The answer. Only allowed rows count towards the budget, and it goes on until it has `k`.
    Hits,
    /// A floor for an exact search.
    Floor,
}

impl Seeker<'_> {
    /// Whether the rows around the query are allowed far less often than their `share`. The query
    /// is then unlike the rows that it may find, and their calibration says nothing about it.
    pub fn is_foreign(&self, codes: &Codes, route: &mut Route, share: f32) -> Result<bool> {
        let (mut rows, mut allowed, mut place) = (0, 0, 0);
        while let Some(Stop { list, .. }) =
            route.stop(place).filter(|_| rows < NEIGHBOURHOOD && !self.allows_all())
        {
            let sketches = self.shelf.file().read(codes.sketches(list))?;
            for index in 0..(list.len as usize).min(NEIGHBOURHOOD) {
                allowed += usize::from(self.allows(codes.sketched_row(sketches, index))?);
                rows += 1;
            }
            // The very nearest list counts by itself too, as a small cluster may be all that is barred.
            if allowed == 0 && rows as f32 * share > 8.0 {
                return Ok(true);
            }
            place += 1;
        }
        Ok((allowed as f32) < 0.5 * share * rows as f32)
    }

    pub fn walk(
        &mut self,
        coded: Coded,
        route: &mut Route,
        budget: Budget,
        purpose: Purpose,
    ) -> Result<()> {
        let ((probe, codes), file, kernels) = (coded, self.shelf.file(), self.question.kernels);
        let (similarity, query_codes) = (self.question.target.similarity, probe.sketch_codes());
        let (mut stops, mut candidates) = (Vec::with_capacity(64), Vec::with_capacity(512));
        let (mut place, mut seen, mut passed) = (0, 0.0, 0.0);
        let mut round_end = FREE_ROWS.max(4.0 * self.question.knn.k as f32);
        let mark = Mark::default();
        loop {
            mark.shed();
            let last = self.best.last().map(|score| probe.distance_at(score));
            let is_due = |seen: f32, stop: &Stop| match (last, purpose) {
                (Some(last), _) => effort(similarity, seen, stop.distance, last) <= budget.effort,
                (None, Purpose::Floor) => seen <= budget.effort.max(FREE_ROWS),
                (None, Purpose::Hits) => true,
            };
            stops.clear();
            while let Some(stop) =
                route.stop(place).filter(|stop| passed < round_end && is_due(seen, stop))
            {
                let share =
                    if purpose == Purpose::Hits { self.allowed_share(codes, &stop)? } else { 1.0 };
                seen += budget.row_weight * share * stop.list.len as f32;
                (place, passed) = (place + 1, passed + stop.list.len as f32);
                file.want(codes.sketches(stop.list));
                stops.extend(Some(stop).filter(|stop| stop.list.len > 0));
            }
            let Some(first) = stops.first().map(|stop| codes.sketches(stop.list)) else {
                return Ok(());
            };
            expect(file, Extent::new(first.start, first.len.min(3072)));
            let floor = probe.gain_for(self.best.floor);
            for (index, stop) in stops.iter().enumerate() {
                let sketches = file.read(codes.sketches(stop.list))?;
                let next = stops.get(index + 1).map(|next| file.unread(codes.sketches(next.list)));
                let next = next.transpose()?.map_or(sketches, |next| next.bytes());
                let query = probe.sketches(&query_codes, stop, budget.deviations);
                kernels.sift_sketches(&query, sketches, next, floor, &mut candidates);
            }
            self.keep_allowed(&mut candidates)?;
            self.settle(coded, &mut candidates)?;
            round_end = (GROWTH * passed).min(passed + MAX_ROUND_ROWS);
            crate::checkpoint()?;
        }
    }

    fn allowed_share(&self, codes: &Codes, Stop { list, .. }: &Stop) -> Result<f32> {
        if self.allows_all() || list.len == 0 {
            return Ok(1.0);
        }
        let (sketches, mut allowed) = (self.shelf.file().read(codes.sketches(*list))?, 0);
        for tried in 0..TRIED_PER_LIST {
            let index = (2 * tried + 1) * list.len as usize / (2 * TRIED_PER_LIST);
            allowed += usize::from(self.allows(codes.sketched_row(sketches, index))?);
        }
        Ok(allowed as f32 / TRIED_PER_LIST as f32)
    }
}
