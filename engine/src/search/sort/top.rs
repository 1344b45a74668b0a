//! The first matches of one segment.

use std::collections::BinaryHeap;
use std::sync::Arc;

use parking_lot::Mutex;
use smallvec::SmallVec;

use super::key::{Key, Keys};
use super::{Entry, Selection, SortBy, Value};
use crate::executor::{Progress, Tasks, Turns};
use crate::search::matching::Evaluator;
use crate::search::plan::Plan;
use crate::search::scratch::Scratch;
use crate::segment::Values;
use crate::snapshot::Part;
use crate::{DocRef, Hit, Result, SearchOptions, Workload, cache};

/// The documents whose first keys are read together.
const PIECE: usize = 2048;
/// Walking the ids costs about this much more per document than reading keys does.
const WALK_COST: u64 = 4;
/// A chunk's keys are compared in vectors first if more than one document in this many may match.
const DENSE_MATCHES: u64 = 32;

/// A document's keys, and then `rank << 32 | address in the snapshot`.
type Row = SmallVec<[Key; 3]>;

/// Each worker has its own.
pub(super) struct Top<'a> {
    part: &'a Part,
    selection: &'a Selection,
    options: &'a SearchOptions,
    keys: Arc<[Keys<'a>]>,
    after: Option<Row>,
    /// No hit has a later first key.
    last: Key,
    rows: BinaryHeap<Row>,
    /// About how many of the snapshot's documents match.
    matches: u64,
    constant_score: Option<f32>,
    values: Values,
    places: Vec<u16>,
}

impl<'a> Top<'a> {
    /// `last` is the first value of the last hit, if the segments before this had enough.
    pub fn new(
        plan: &Plan,
        part: &'a Part,
        selection: &'a Selection,
        options: &'a SearchOptions,
        last: Option<&Option<Value>>,
    ) -> Result<Self> {
        let keys = selection.sort.iter().map(|sort| Keys::new(plan.snapshot, &part.segment, sort));
        let keys = keys.collect::<Result<Arc<[_]>>>()?;
        let row = |values: &Vec<Option<Value>>| {
            keys.iter().zip(values).map(|(keys, value)| keys.of_value(value.as_ref())).collect()
        };
        Ok(Self {
            part,
            selection,
            options,
            after: selection.after.as_ref().map(row).transpose()?,
            last: last.map_or(Ok(Key::MAX), |value| keys[0].of_value(value.as_ref()))?,
            keys,
            rows: BinaryHeap::new(),
            matches: plan.root.cost().clamp(1, plan.snapshot.len().max(1)),
            constant_score: plan.constant_score(),
            values: Values::default(),
            places: Vec::new(),
        })
    }

    /// The same search, with no hits yet.
    fn fork(&self) -> Self {
        let (rows, values, places) = Default::default();
        Self { keys: self.keys.clone(), after: self.after.clone(), rows, values, places, ..*self }
    }

    /// If the order is that of the ids and matches are common, tries the documents in that order.
    /// Tells whether that found the hits.
    pub fn walk_ids(&mut self, evaluator: &mut Evaluator) -> Result<bool> {
        let (segment, limit) = (&self.part.segment, self.options.limit as u64);
        let Some((mut ranks, descending)) = self.ranks_to_walk() else { return Ok(false) };
        let spread = evaluator.plan.snapshot.len().div_ceil(self.matches).max(1);
        let mut budget = u64::from(segment.len()) / spread / WALK_COST;
        let (mut steps, mut addresses, mut places) =
            (limit.saturating_mul(spread), Vec::new(), Vec::new());
        let mark = cache::Mark::default();
        while self.rows.len() < self.options.limit && !ranks.is_empty() {
            let Some(left) = budget.checked_sub(steps.min(ranks.len() as u64)) else {
                self.rows.clear();
                return Ok(false);
            };
            addresses.clear();
            for _ in 0..steps {
                let Some(rank) = (if descending { ranks.next_back() } else { ranks.next() }) else {
                    break;
                };
                addresses.push(segment.directory.layout.address(segment.ordinal(rank)?));
            }
            addresses.sort_unstable();
            addresses.dedup();
            for addresses in addresses.chunk_by(|a, b| a >> 16 == b >> 16) {
                mark.shed();
                let number = addresses[0] as usize >> 16;
                places.clear();
                places.extend(addresses.iter().map(|&address| address as u16));
                evaluator.keep_matches(self.part.first_chunk + number, &mut places)?;
                self.offer(evaluator, number, &places)?;
            }
            (budget, steps) = (left, steps.saturating_mul(2));
        }
        Ok(true)
    }

    /// The ranks that may be hits, and whether they descend, if nothing before the id decides.
    fn ranks_to_walk(&self) -> Option<(std::ops::Range<u32>, bool)> {
        let score = self.constant_score.map(f32::to_bits);
        let is_idle = |keys: &&Keys| keys.sort.by == SortBy::Score && score.is_some();
        let (idle, len) = (self.keys.iter().take_while(is_idle).count(), self.part.segment.len());
        let keys = match self.keys.get(idle) {
            _ if self.options.exhaustive => return None,
            Some(keys) if keys.sort.by == SortBy::Id => keys,
            Some(_) => return None,
            None => return Some((0..len, false)),
        };
        let ties = |after: &&Row| {
            (0..idle).all(|at| score.map(|bits| self.keys[at].at(bits)) == Some(after[at]))
        };
        let start = self
            .after
            .as_ref()
            .filter(ties)
            .map(|after| keys.position(after[idle]).min(len.into()) as u32);
        Some(match keys.sort.descending {
            true => (0..start.map_or(len, |start| len.min(start + 1)), true),
            false => (start.unwrap_or(0)..len, false),
        })
    }

    /// Tries the matches of each chunk, the most promising chunk first. Workers share the last
    /// first key that a hit can have.
    pub fn scan(&mut self, evaluator: &mut Evaluator) -> Result<()> {
        let (plan, segment, options) = (evaluator.plan, &self.part.segment, self.options);
        let mut numbers: Vec<usize> = (0..segment.chunks().len()).collect();
        numbers.sort_by_key(|&number| self.keys.first().map(|keys| keys.best_in(number)));
        let (blank, last) = (self.fork(), Mutex::new(self.last));
        let workload = || {
            let whole = plan.workload(options.limit, !options.exhaustive);
            let share = |docs: u64| docs * u64::from(segment.len()) / plan.snapshot.len().max(1);
            let (matches, rarest) = (share(whole.matches), share(whole.rarest));
            Workload { matches, rarest, values: blank.keys.len().max(1) as u64, ..whole }
        };
        let (per_round, may_wait) = (numbers.len(), segment.file.is_cached());
        let tasks = Tasks { rounds: 1, per_round, may_wait, threads: options.threads, workload };
        let help = |turns: &mut Turns| {
            Scratch::with(options.instruction_set, |scratch| {
                let (mut top, mut evaluator) = (blank.fork(), Evaluator { plan, scratch });
                turns.take(|task| top.task(&mut evaluator, numbers[task], &last))?;
                Ok(top.rows.into_vec())
            })
        };
        let others = tasks.run(|task| self.task(evaluator, numbers[task], &last), help)?;
        others.into_iter().flatten().for_each(|mut row| self.keep(&mut row));
        Ok(())
    }

    fn task(
        &mut self,
        evaluator: &mut Evaluator,
        number: usize,
        last: &Mutex<Key>,
    ) -> Result<Progress> {
        let mut last = last.lock();
        *last = self.window()[1].min(*last);
        self.last = *last;
        drop(last);
        let mut places = std::mem::take(&mut self.places);
        let outcome = self.visit(evaluator, number, &mut places);
        self.places = places;
        if outcome.is_err() {
            // The task may begin again, and then finds them again.
            let chunk = (self.part.first_chunk + number) as u32;
            self.rows.retain(|row| row[row.len() - 1] as u32 >> 16 != chunk);
        }
        outcome.map(Progress::Went)
    }

    /// Tries the matches of the segment's chunk `number`, and returns about how much work that was.
    fn visit(
        &mut self,
        evaluator: &mut Evaluator,
        number: usize,
        places: &mut Vec<u16>,
    ) -> Result<u32> {
        let (segment, kernels) = (&self.part.segment, evaluator.scratch.sets.kernels);
        let is_dense = self.matches * DENSE_MATCHES > evaluator.plan.snapshot.len();
        let ([low, high], chunk, mut bitmap) = (self.window(), segment.chunks()[number], None);
        if let Some(keys) = self.keys.first().filter(|_| !self.options.exhaustive)
            && let Some(codes) = keys.codes_between(number, low, high)
        {
            let ranges = std::slice::from_ref(&codes);
            let values = keys
                .chunk(number)
                .filter(|values| !codes.is_empty() && !values.overlap(ranges).is_empty());
            let Some(values) = values else { return Ok(1) };
            if is_dense && high < Key::MAX {
                let bitmap = bitmap.insert(evaluator.scratch.bitmaps.take());
                bitmap.0.fill(0);
                values.mark(&segment.file, ranges, kernels, bitmap)?;
            }
        }
        let within = bitmap.as_ref().map(|bitmap| {
            let set = bitmap.as_set(chunk.cells(), 0);
            bitmap.as_set(set.cells, kernels.count_bitmaps(&set, &[], &[]))
        });
        evaluator.list(self.part.first_chunk + number, within, places)?;
        bitmap.into_iter().for_each(|bitmap| evaluator.scratch.bitmaps.give(bitmap));
        places.chunks(PIECE).try_for_each(|piece| self.offer(evaluator, number, piece))?;
        Ok(chunk.docs / 16 + 4 * places.len() as u32)
    }

    /// The first keys between which a further hit lies.
    fn window(&self) -> [Key; 2] {
        let worst = self
            .rows
            .peek()
            .filter(|_| self.rows.len() == self.options.limit && !self.keys.is_empty());
        let low = self.after.as_ref().and_then(|after| after.first().copied());
        [low.unwrap_or(0), worst.map_or(self.last, |row| row[0].min(self.last))]
    }

    /// Considers matches of the segment's chunk `number`.
    fn offer(&mut self, evaluator: &mut Evaluator, number: usize, places: &[u16]) -> Result<()> {
        let (chunk, segment) = (self.part.first_chunk + number, &self.part.segment);
        let (mut places, mut scores, mut firsts) = (places.to_vec(), Vec::new(), Vec::new());
        let kernels = evaluator.scratch.sets.kernels;
        self.drop_late_ids(number, &mut places)?;
        let is_score = |keys: &Keys| keys.sort.by == SortBy::Score;
        if self.selection.min_score.is_some() || self.keys.first().is_some_and(is_score) {
            evaluator.keep_scoring(
                chunk,
                self.selection.min_score.unwrap_or(0.0),
                &mut places,
                &mut scores,
            )?;
        }
        if let Some(keys) = self.keys.first() {
            keys.read(kernels, number, &places, &scores, &mut self.values, &mut firsts)?;
            self.narrow(&mut places, &mut firsts);
        }
        if places.is_empty() {
            return Ok(());
        }
        let first = segment.chunks()[number].first;
        if segment.file.is_cached() {
            places.iter().for_each(|&place| segment.prefetch_rank(first + u32::from(place)));
            let values = self.keys.iter().skip(1).filter_map(|keys| keys.chunk(number));
            values.for_each(|values| values.want(&segment.file));
        }
        if self.keys.iter().skip(1).any(is_score) {
            evaluator.score_matches(chunk, &places, &mut scores)?;
        }
        let mut columns = vec![firsts; self.keys.len().min(1)];
        for keys in self.keys.iter().skip(1) {
            let mut column = Vec::new();
            keys.read(kernels, number, &places, &scores, &mut self.values, &mut column)?;
            columns.push(column);
        }
        let mut row = Row::new();
        for (index, &place) in places.iter().enumerate() {
            row.clear();
            row.extend(columns.iter().map(|column| column[index]));
            if self.after.as_ref().is_some_and(|after| row <= *after) {
                continue;
            }
            let rank = segment.rank(first + u32::from(place))?;
            row.push(Key::from(rank) << 32 | (chunk << 16) as Key | Key::from(place));
            self.keep(&mut row);
        }
        Ok(())
    }

    /// Takes a row if it is among the first, and may leave another in its place.
    #[inline]
    fn keep(&mut self, row: &mut Row) {
        if self.rows.len() < self.options.limit {
            self.rows.push(row.clone());
        } else if let Some(mut worst) = self.rows.peek_mut().filter(|worst| *row < **worst) {
            std::mem::swap(&mut *worst, row);
        }
    }

    /// If the ids decide, drops the documents that come after enough others.
    fn drop_late_ids(&self, number: usize, places: &mut Vec<u16>) -> Result<()> {
        let Some((_, descending)) = self.ranks_to_walk() else { return Ok(()) };
        let (segment, limit) = (&self.part.segment, self.options.limit);
        let flip = if descending { u64::MAX } else { 0 };
        let ranks = || segment.ranks_of(segment.chunks()[number], places);
        let are_all_hits = self.after.is_none() && self.selection.min_score.is_none();
        let (ranks, last) = match self.rows.peek().filter(|_| self.rows.len() == limit) {
            Some(worst) => (ranks()?, (worst[self.keys.len()] >> 32) as u64),
            None if are_all_hits && places.len() > limit => {
                let ranks = ranks()?;
                let last =
                    *ranks.clone().select_nth_unstable_by_key(limit - 1, |rank| rank ^ flip).1;
                (ranks, last)
            }
            None => return Ok(()),
        };
        let mut len = 0;
        for (index, rank) in ranks.into_iter().enumerate() {
            places[len] = places[index];
            len += usize::from(rank ^ flip <= last ^ flip);
        }
        places.truncate(len);
        Ok(())
    }

    /// Drops the documents that their first keys rule out.
    fn narrow(&self, places: &mut Vec<u16>, firsts: &mut Vec<Key>) {
        let mut keep = |firsts: &mut Vec<Key>, low, high| {
            let mut len = 0;
            for index in 0..firsts.len() {
                if (low..=high).contains(&firsts[index]) {
                    (places[len], firsts[len]) = (places[index], firsts[index]);
                    len += 1;
                }
            }
            places.truncate(len);
            firsts.truncate(len);
        };
        let ([low, high], limit) = (self.window(), self.options.limit);
        keep(firsts, low, high);
        let mut certain: Vec<Key> = firsts.iter().copied().filter(|&key| key > low).collect();
        if certain.len() / 2 > limit {
            keep(firsts, low, *certain.select_nth_unstable(limit - 1).1);
        }
    }

    /// The hits in their order, with their values.
    pub fn finish(self, evaluator: &mut Evaluator) -> Result<Vec<Entry>> {
        let (rows, count) = (self.rows.into_sorted_vec(), self.keys.len());
        let mut entries = cache::batched(rows.len(), |at| {
            let row = &rows[at];
            let (rank, values) = ((row[count] >> 32) as u32, self.keys.iter().zip(row));
            Ok(Entry {
                values: values.map(|(keys, &key)| keys.value(key)).collect::<Result<_>>()?,
                id: if evaluator.plan.snapshot.parts.len() > 1 {
                    self.part.segment.id(rank)?
                } else {
                    String::new()
                },
                hit: Hit { doc: DocRef(self.part.first_doc + rank), score: f32::NAN },
            })
        })?;
        if self.selection.is_scored() {
            let mut addresses: Vec<_> = rows.iter().map(|row| row[count] as u32).zip(0..).collect();
            addresses.sort_unstable();
            let mut scores = Vec::new();
            for hits in addresses.chunk_by(|a, b| a.0 >> 16 == b.0 >> 16) {
                let places: Vec<u16> = hits.iter().map(|&(address, _)| address as u16).collect();
                evaluator.score_matches(hits[0].0 as usize >> 16, &places, &mut scores)?;
                hits.iter()
                    .zip(&scores)
                    .for_each(|(&(_, at), &score): (&(_, usize), _)| entries[at].hit.score = score);
            }
        }
        Ok(entries)
    }
}
