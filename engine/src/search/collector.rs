//! Keeps the best documents of a search.
//!
//! Candidates are appended to a buffer, which is cut now and then by bisecting on the score. Scores
//! are not negative, so their bits compare as they do. Ids are only consulted to order ties.

use super::Hit;
use crate::kernels::Kernels;
use crate::strings::Strings;
use crate::{DocRef, Result, Snapshot, cache};

/// Beyond this many candidates more than are wanted, ties are settled to make room.
const MAX_TIES: usize = 2048;

pub(super) struct Collector<'a> {
    snapshot: &'a Snapshot,
    kernels: &'static Kernels,
    pub limit: usize,
    /// No document with a lower score is a hit.
    floor: u32,
    scores: Vec<u32>,
    addresses: Vec<u32>,
    /// The length at which the buffer is cut next, and what the last cut left.
    next_cut: usize,
    last_cut: usize,
    /// The best of the candidates whose ties were settled, in order: `!score << 32 | DocRef`.
    settled: Vec<u64>,
}

impl<'a> Collector<'a> {
    pub fn new(snapshot: &'a Snapshot, kernels: &'static Kernels, limit: usize) -> Self {
        let capacity = 2 * limit.min(4096) + 512;
        let (scores, addresses) = (Vec::with_capacity(capacity), Vec::with_capacity(capacity));
        Self {
            snapshot,
            kernels,
            limit,
            floor: 0,
            scores,
            addresses,
            next_cut: limit,
            last_cut: 0,
            settled: Vec::new(),
        }
    }

    #[inline]
    pub fn raise_floor(&mut self, floor: u32) {
        self.floor = self.floor.max(floor);
    }

    /// The bits of the least score that a hit can have.
    pub fn floor(&self) -> u32 {
        self.floor
    }

    /// Takes candidates: the bits of a score, and an address in the snapshot.
    #[inline]
    pub fn extend(&mut self, candidates: impl Iterator<Item = (u32, u32)> + Clone) -> Result<()> {
        self.scores.extend(candidates.clone().map(|(score, _)| score));
        self.addresses.extend(candidates.map(|(_, address)| address));
        if self.scores.len() >= self.next_cut { self.cut() } else { Ok(()) }
    }

    /// Raises the floor to about the score of the last hit so far.
    pub fn cut(&mut self) -> Result<()> {
        if self.scores.len() < self.limit || self.scores.len() == self.last_cut {
            return Ok(());
        }
        self.floor =
            self.kernels.cut(&mut self.scores, &mut self.addresses, self.limit, self.floor);
        if self.scores.len() - self.limit.min(self.scores.len()) > self.limit + MAX_TIES {
            cache::patiently(|| self.settle())?;
        }
        self.last_cut = self.scores.len();
        self.next_cut = self.limit.max(self.last_cut + self.last_cut / 4 + 1);
        Ok(())
    }

    /// Moves the buffer into `settled`, and keeps the best there.
    fn settle(&mut self) -> Result<()> {
        self.read_ranks()?;
        self.order()
    }

    fn read_ranks(&mut self) -> Result<()> {
        let Snapshot { parts, chunks, .. } = self.snapshot;
        let place = |address: u32| {
            let view = &chunks[address as usize >> 16];
            let (part, place) = (&parts[view.part], address & 0xffff);
            (part, if place < view.chunk.docs { view.chunk.first + place } else { u32::MAX })
        };
        self.addresses
            .iter()
            .map(|&address| place(address))
            .for_each(|(part, ordinal)| part.segment.prefetch_rank(ordinal));
        self.settled.reserve(self.scores.len());
        for (score, address) in self.scores.drain(..).zip(self.addresses.drain(..)) {
            let (part, ordinal) = place(address);
            self.settled.push(
                u64::from(!score) << 32 | u64::from(part.first_doc + part.segment.rank(ordinal)?),
            );
        }
        Ok(())
    }

    /// Orders `settled`, and keeps the best.
    fn order(&mut self) -> Result<()> {
        let parts = &self.snapshot.parts;
        if parts.len() == 1 && self.settled.len() / 2 > self.limit {
            self.settled.select_nth_unstable(self.limit);
            self.settled.truncate(self.limit);
        }
        self.settled.sort_unstable();
        if parts.len() > 1 {
            let mut wanted = self.limit;
            for tie in self.settled.chunk_by_mut(|a, b| a >> 32 == b >> 32) {
                if wanted > 0 && tie.len() > 1 {
                    order_by_id(self.snapshot, tie, wanted)?;
                }
                wanted = wanted.saturating_sub(tie.len());
            }
        }
        self.settled.truncate(self.limit);
        if self.settled.len() == self.limit {
            self.floor = self.floor.max(!(self.settled[self.limit - 1] >> 32) as u32);
        }
        Ok(())
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.scores.is_empty() && self.settled.is_empty()
    }

    /// Takes over the candidates of `other`, of which it has none yet.
    pub fn absorb(&mut self, other: &mut Self) -> Result<()> {
        self.raise_floor(other.floor);
        self.settled.append(&mut other.settled);
        self.scores.append(&mut other.scores);
        self.addresses.append(&mut other.addresses);
        (other.next_cut, other.last_cut) = (other.limit, 0);
        if self.settled.len() / 2 > self.limit {
            cache::patiently(|| self.order())?;
        }
        if self.scores.len() >= self.next_cut { self.cut() } else { Ok(()) }
    }

    /// The hits among its candidates and `repeats`, which are other scores for some of those. A
    /// document counts with its highest.
    pub fn finish(mut self, repeats: Vec<(u32, u32)>) -> Result<Vec<Hit>> {
        self.cut()?;
        self.settle()?;
        if !repeats.is_empty() {
            (self.scores, self.addresses) = repeats.into_iter().unzip();
            self.read_ranks()?;
            self.settled.sort_unstable_by_key(|key| key.rotate_left(32));
            self.settled.dedup_by_key(|key| *key as u32);
            self.order()?;
        }
        let hit = |key: &u64| Hit {
            doc: DocRef(*key as u32),
            score: f32::from_bits(!(key >> 32) as u32),
        };
        Ok(self.settled.iter().map(hit).collect())
    }
}

/// Brings the `wanted` smallest ids of a tie to its front, in order. The tie is sorted by segment,
/// and by id within each.
fn order_by_id(snapshot: &Snapshot, tie: &mut [u64], wanted: usize) -> Result<()> {
    let locate = |key: u64| snapshot.locate(DocRef(key as u32));
    if std::ptr::eq(locate(tie[0]).0, locate(tie[tie.len() - 1]).0) {
        return Ok(());
    }
    let (mut ids, mut keys) = (Strings::default(), Vec::new());
    for run in tie.chunk_by(|&a, &b| std::ptr::eq(locate(a).0, locate(b).0)) {
        let (part, rank) = locate(run[0]);
        let mut cursor = part.segment.ids(rank)?;
        for &key in run.iter().take(wanted) {
            cursor.seek(key as u32 - part.first_doc)?;
            ids.push(cursor.key().unwrap_or_default());
            keys.push(key);
        }
    }
    tie.iter_mut().zip(ids.sorted()).for_each(|(slot, index)| *slot = keys[index as usize]);
    Ok(())
}
