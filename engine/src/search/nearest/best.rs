//! The best rows that one worker has found for one query.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use crate::search::best::order_ties;
use crate::{DocRef, Hit, Result, Snapshot};

/// How many hits beyond twice `k` are kept before ties are settled.
const SPARE: usize = 256;

pub(super) struct Best {
    k: usize,
    /// The least score that a hit can have.
    pub floor: f32,
    /// The bits of the `k` highest scores.
    scores: BinaryHeap<Reverse<u32>>,
    /// Each with its part and its address there. Some are since below the floor.
    unranked: Vec<(f32, usize, u32)>,
    hits: Vec<Hit>,
}

impl Best {
    pub fn new(k: usize, floor: f32) -> Self {
        Self { k, floor, scores: BinaryHeap::new(), unranked: Vec::new(), hits: Vec::new() }
    }

    /// Takes a document whose score is at least the floor.
    pub fn add(
        &mut self,
        snapshot: &Snapshot,
        score: f32,
        part: usize,
        address: u32,
    ) -> Result<()> {
        self.scores.push(Reverse(score.to_bits()));
        if self.scores.len() > self.k {
            self.scores.pop();
        }
        if let Some(&Reverse(last)) = self.scores.peek().filter(|_| self.scores.len() == self.k) {
            self.floor = self.floor.max(f32::from_bits(last));
        }
        self.unranked.push((score, part, address));
        if self.unranked.len() > 2 * self.k + SPARE { self.settle(snapshot) } else { Ok(()) }
    }

    /// Leaves the best `k` in `hits`, in their order.
    fn settle(&mut self, snapshot: &Snapshot) -> Result<()> {
        self.unranked.retain(|&(score, ..)| score >= self.floor);
        let located = |&(score, part, address): &(f32, usize, u32)| {
            let part = &snapshot.parts[part];
            (score, part, part.segment.directory.layout.ordinal(address))
        };
        let unranked = self.unranked.iter().map(located);
        unranked.clone().for_each(|(_, part, ordinal)| part.segment.prefetch_rank(ordinal));
        for (score, part, ordinal) in unranked {
            self.hits
                .push(Hit { doc: DocRef(part.first_doc + part.segment.rank(ordinal)?), score });
        }
        self.unranked.clear();
        self.hits.sort_unstable_by_key(|hit| (!hit.score.to_bits(), hit.doc.0));
        order_ties(snapshot, &mut self.hits, self.k)?;
        self.hits.truncate(self.k);
        Ok(())
    }

    pub fn finish(mut self, snapshot: &Snapshot) -> Result<Vec<Hit>> {
        self.settle(snapshot).map(|()| self.hits)
    }
}
