//! Synonyms, and phrases with slop or with alternatives for their words.

use std::collections::HashMap;

use super::lists::{List, Word};
use super::matching::Evaluator;
use super::plan::Plan;
use super::scoring::{Step, scatter};
use super::scratch::Scratch;
use super::tree::Scorer;
use crate::Result;
use crate::kernels::{Batch, Bound, Candidates, DocSet, Effect, FRACTION_BITS, Leaf};
use crate::query::Proximity;

/// With one slot, its frequency is the sum of the terms'.
#[derive(Clone)]
pub(super) struct Near<'a> {
    /// Each word's position in the phrase, and the lists of its terms, of which there is one at least.
    pub slots: Vec<(u32, Vec<List>)>,
    /// Each word's position again, and a number for each of its terms that equal terms share.
    pub shape: Vec<(u32, Vec<usize>)>,
    pub slop: u32,
    pub scorer: Scorer<'a>,
}

#[derive(Default)]
pub(super) struct NearBuffers {
    /// `index in the batch << 32 | position` for each slot in turn, and the positions alone.
    occurrences: Vec<u64>,
    positions: Vec<u32>,
    /// By entry of the batch.
    pub frequencies: Vec<f32>,
}

fn docs(lists: &[List]) -> u64 {
    lists.iter().map(|list| list.docs).sum()
}

impl<'a> Near<'a> {
    /// Takes the words of each slot from the front of `words`. `None` if a slot has none that exists
    /// in the whole index. In one column of it, a slot may still be left without a list.
    pub fn new<'t>(
        words: &mut &[Word<'a>],
        slots: impl Iterator<Item = (u32, &'t [String])>,
        slop: u32,
    ) -> Option<Self> {
        let slots =
            slots.map(|(at, terms)| (at, words.split_off(..terms.len()).unwrap_or_default()));
        let slots: Vec<_> = slots.collect();
        let field = slots.first()?.1.first()?.field?;
        let mut numbers = HashMap::new();
        let scorer = Scorer { field, weight: 0.0, times: 1 };
        let mut near = Self { slots: Vec::new(), shape: Vec::new(), slop, scorer };
        for (at, words) in slots {
            let existing = words.iter().filter(|word| word.holders() > 0);
            existing.clone().next()?;
            let number = |word: &Word<'a>| {
                let next = numbers.len();
                *numbers.entry(word.text).or_insert(next)
            };
            near.shape.push((at, existing.clone().map(number).collect()));
            let lists = existing.map(|word| word.list).filter(|list| list.docs > 0);
            near.slots.push((at, lists.collect()));
        }
        Some(near)
    }

    /// The lists of the word that the fewest documents have.
    fn rarest(&self) -> &[List] {
        self.slots
            .iter()
            .map(|slot| &slot.1[..])
            .min_by_key(|lists| docs(lists))
            .unwrap_or_default()
    }

    pub fn cost(&self) -> u64 {
        docs(self.rarest())
    }

    /// The lists of the words that have no alternative.
    pub fn needed(&self) -> impl Iterator<Item = List> {
        self.slots.iter().filter(|(_, lists)| lists.len() == 1).map(|(_, lists)| lists[0])
    }
}

impl<'a> Plan<'a> {
    pub fn cover_near(&self, near: &Near, chunk: usize, sets: &mut Vec<DocSet<'a>>) -> bool {
        sets.extend(
            near.rarest().iter().filter_map(|&list| Some(self.lists.get(list, chunk)?.set)),
        );
        true
    }

    /// A score is concave in the frequency, so that of a sum is at most the sum of the scores. An
    /// exact phrase occurs no more often than any word, and a sloppy one than all words together.
    pub fn near_bound(&self, near: &Near<'a>, chunk: usize) -> Option<Bound<'a>> {
        let (mut least, mut sum) = (i64::MAX, 0);
        for (_, lists) in &near.slots {
            let containers = lists.iter().filter_map(|&list| self.lists.get(list, chunk));
            let bounds = containers.map(|own| self.container_bound(own, &near.scorer, chunk).max);
            let slot = bounds.map(i64::from).reduce(|a, b| a + b)?;
            (least, sum) = (least.min(slot), sum + slot);
        }
        let weight = (near.scorer.weight * self.scale) as i64 + 1;
        Some(Bound {
            max: weight.min(if near.slop == 0 { least } else { sum }) as i32,
            ..Bound::NONE
        })
    }
}

impl<'a> Evaluator<'_, 'a> {
    pub fn retain_near(&mut self, near: &Near<'a>, chunk: usize, batch: &mut Batch) -> Result<()> {
        match &near.slots[..] {
            [(_, lists)] => self.retain_any(lists, chunk, batch),
            _ => self.near_frequencies(near, chunk, batch)?,
        }
        Ok(())
    }

    fn retain_any(&mut self, lists: &[List], chunk: usize, batch: &mut Batch) {
        let Scratch { sets, hits, counts, .. } = &mut *self.scratch;
        counts.first_mut(batch.len).fill(0);
        for container in lists.iter().filter_map(|&list| self.plan.lists.get(list, chunk)) {
            sets.probe(&container.set, batch, hits);
            hits.entries().iter().for_each(|&hit| counts[hit as usize & 0xffff] = 1);
        }
        let mut len = 0;
        for index in 0..batch.len {
            batch.entries[len] = batch.entries[index];
            len += counts[index] as usize;
        }
        batch.len = len;
    }

    /// Keeps the entries that match, and leaves their frequencies in the scratch.
    pub fn near_frequencies(
        &mut self,
        near: &Near<'a>,
        chunk: usize,
        batch: &mut Batch,
    ) -> Result<()> {
        for list in near.needed() {
            match self.plan.lists.get(list, chunk) {
                Some(container) => self.scratch.sets.filter(&container.set, true, batch),
                None => batch.len = 0,
            }
        }
        self.scratch.near.frequencies.clear();
        self.scratch.near.occurrences.clear();
        // The rarest alternatives go first, since most documents have none of them.
        if let (lists @ [_, _, ..], 1..) = (near.rarest(), batch.len) {
            self.retain_any(lists, chunk, batch);
        }
        if batch.len == 0 {
            return Ok(());
        }
        let mut slots = Vec::with_capacity(near.slots.len());
        for (_, lists) in &near.slots {
            let start = self.scratch.near.occurrences.len();
            lists.iter().try_for_each(|&list| self.add_occurrences(list, chunk, batch))?;
            let occurrences = &mut self.scratch.near.occurrences;
            if lists.len() > 1 {
                occurrences[start..].sort_unstable();
            }
            slots.push(start..occurrences.len());
        }
        let NearBuffers { occurrences, positions, frequencies } = &mut self.scratch.near;
        positions.clear();
        positions.extend(occurrences.iter().map(|&occurrence| occurrence as u32));
        let (mut proximity, mut own) = (Proximity::new(&near.shape, near.slop), slots.clone());
        for index in 0..batch.len {
            for (left, own) in slots.iter_mut().zip(&mut own) {
                let is_own = |&&occurrence: &&u64| occurrence >> 32 == index as u64;
                *own = left.start
                    ..left.start + occurrences[left.clone()].iter().take_while(is_own).count();
                left.start = own.end;
            }
            let mut frequency = 0.0;
            proximity.matches(positions, own.iter().cloned(), |starts| {
                frequency += 1.0 / (1.0 + (starts.end() - starts.start()) as f32);
            });
            if frequency > 0.0 {
                batch.entries[frequencies.len()] = batch.entries[index];
                frequencies.push(frequency);
            }
        }
        batch.len = frequencies.len();
        Ok(())
    }

    fn add_occurrences(&mut self, list: List, chunk: usize, batch: &Batch) -> Result<()> {
        let Some(container) = self.plan.lists.get(list, chunk) else { return Ok(()) };
        let Scratch { sets, hits, spans: [spans, _], near, .. } = &mut *self.scratch;
        sets.probe(&container.set, batch, hits);
        if hits.len == 0 {
            return Ok(());
        }
        sets.kernels.spans(container, hits, spans);
        let file = &self.plan.snapshot.segment_of(chunk).file;
        if spans.tfs.first(hits.len).iter().map(|&tf| u64::from(tf)).sum::<u64>()
            > container.occurrences.into()
        {
            return Err(file.malformed("the container with positions", container.positions_at));
        }
        let (positions, width) =
            (container.positions_of(file, spans, hits.len)?, usize::from(container.width));
        for &start in spans.starts.first(hits.len) {
            positions.prefetch(start as usize * width / 8, 1);
        }
        for (at, &hit) in hits.entries().iter().enumerate() {
            let (owner, start) = (u64::from(hit & 0xffff) << 32, spans.starts[at] as usize);
            near.occurrences.extend((start..start + spans.tfs[at] as usize).map(|index| {
                owner | positions.u64(index * width / 8) >> (index * width % 8) & ((1 << width) - 1)
            }));
        }
        Ok(())
    }

    /// Leaves in `scratch.tfs` how often each entry holds any of `lists`.
    pub fn sum_tfs(&mut self, lists: &[List], chunk: usize, batch: &Batch) {
        let Scratch { sets, hits, spans: [spans, _], tfs, .. } = &mut *self.scratch;
        tfs.first_mut(batch.len).fill(0);
        for container in lists.iter().filter_map(|&list| self.plan.lists.get(list, chunk)) {
            sets.probe(&container.set, batch, hits);
            if hits.len > 0 {
                sets.kernels.spans(container, hits, spans);
            }
            for (at, &hit) in hits.entries().iter().enumerate() {
                let sum = &mut tfs[hit as usize & 0xffff];
                *sum = sum.wrapping_add(spans.tfs[at]);
            }
        }
    }

    pub fn score_near(
        &mut self,
        near: &Near<'a>,
        step: Step,
        candidates: &mut Candidates,
    ) -> Result<()> {
        if self.plan.near_bound(near, step.chunk).is_none() {
            return Ok(());
        }
        let (kernels, leaf) = (self.scratch.sets.kernels, self.leaf(&near.scorer, step.chunk)?);
        let effect = if step.bound.required { Effect::Require } else { Effect::Add };
        if let [(_, lists)] = &near.slots[..] {
            self.sum_tfs(lists, step.chunk, &candidates.batch);
            kernels.score(candidates, &self.scratch.tfs, &leaf, step.bound, effect, step.threshold);
            return Ok(());
        }
        let mut matching = self.scratch.batches.take();
        kernels.number(&candidates.batch, &mut matching);
        self.near_frequencies(near, step.chunk, &mut matching)?;
        // Frequencies may have fractions, so the kernel only takes off the bound and prunes.
        let Scratch { near: buffers, counts, tfs, .. } = &mut *self.scratch;
        for (&entry, &frequency) in matching.entries().iter().zip(&buffers.frequencies) {
            let score = score(&leaf, entry as u16, frequency);
            let fraction = score.fract() * (1 << FRACTION_BITS) as f32;
            candidates.add(entry as usize >> 16, score as u32, fraction as u32);
        }
        counts.first_mut(matching.len).fill(1);
        scatter(
            matching.entries().iter().map(|entry| entry >> 16),
            counts,
            candidates.batch.len,
            tfs,
        );
        kernels.score(
            candidates,
            tfs,
            &Leaf { times: 0, ..leaf },
            step.bound,
            effect,
            step.threshold,
        );
        self.scratch.batches.give(matching);
        Ok(())
    }
}

/// The kernel's expression, for a frequency that need not be whole.
fn score(leaf: &Leaf, place: u16, frequency: f32) -> f32 {
    let inverse = 1.0 / leaf.saturation.at(leaf.lengths.byte(place));
    leaf.weight - leaf.weight / (1.0 + frequency * inverse)
}
