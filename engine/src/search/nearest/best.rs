//! The best rows that one worker has found for one query.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::Question;
use crate::search::best::order_ties;
use crate::{DocRef, Hit, Result};

/// How many hits beyond twice `k` are kept before ties are settled.
const SPARE: usize = 256;

pub(super) struct Best {
    k: usize,
    /// The least score that a hit can have.
    pub floor: f32,
    /// The bits of the `k` highest scores.
    scores: BinaryHeap<Reverse<u32>>,
    /// Each with its part and its row there. Some are since below the floor.
    unranked: Vec<(f32, usize, u32)>,
    hits: Vec<Hit>,
}

impl Best {
    pub fn new(k: usize, floor: f32) -> Self {
        Self { k, floor, scores: BinaryHeap::new(), unranked: Vec::new(), hits: Vec::new() }
    }

    /// One with the same `k` and floor, and no hit.
    pub fn blank(&self) -> Self {
        Self::new(self.k, self.floor)
    }

    /// The `k`th score, once there are so many.
    #[inline]
    pub fn last(&self) -> Option<f32> {
        let last = self.scores.peek().filter(|_| self.scores.len() == self.k);
        last.map(|&Reverse(bits)| f32::from_bits(bits))
    }

    fn count(&mut self, bits: u32) {
        if self.scores.len() < self.k {
            self.scores.push(Reverse(bits));
        } else if let Some(mut last) = self.scores.peek_mut().filter(|last| last.0 < bits) {
            *last = Reverse(bits);
        }
        self.floor = self.floor.max(self.last().unwrap_or(0.0));
    }

    /// Adds what another found among other documents.
    pub fn absorb(&mut self, other: Self) {
        other.scores.into_iter().for_each(|Reverse(bits)| self.count(bits));
        self.unranked.extend(other.unranked);
        self.hits.extend(other.hits);
    }

    /// Takes a document whose score is at least the floor.
    pub fn add(&mut self, question: &Question, score: f32, part: usize, row: u32) -> Result<()> {
        self.count(score.to_bits());
        self.unranked.push((score, part, row));
        if self.unranked.len() > 2 * self.k + SPARE { self.settle(question) } else { Ok(()) }
    }

    /// Leaves the best `k` in `hits`, in their order.
    fn settle(&mut self, question: &Question) -> Result<()> {
        self.unranked.retain(|&(score, ..)| score >= self.floor);
        let snapshot = question.snapshot;
        for (_, part, row) in &mut self.unranked {
            let segment = &snapshot.parts[*part].segment;
            let column = segment.dense(&question.knn.field).expect("a row came from its column");
            *row = segment.directory.layout.ordinal(column.address(segment, *row)?);
            segment.prefetch_rank(*row);
        }
        for &(score, part, ordinal) in &self.unranked {
            let part = &snapshot.parts[part];
            self.hits
                .push(Hit { doc: DocRef(part.first_doc + part.segment.rank(ordinal)?), score });
        }
        self.unranked.clear();
        self.hits.sort_unstable_by_key(|hit| (!hit.score.to_bits(), hit.doc.0));
        order_ties(snapshot, &mut self.hits, self.k)?;
        self.hits.truncate(self.k);
        Ok(())
    }

    pub fn finish(mut self, question: &Question) -> Result<Vec<Hit>> {
        self.settle(question).map(|()| self.hits)
    }
}
