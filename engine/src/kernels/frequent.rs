//! Lists only the documents that hold its term often enough to reach the threshold.
//!
//! A document with tf `t` is a start bit followed by `t - 1` zeros, and a few shifts find those in
//! a whole word. That spares a common word the scoring of the many documents that have it once.

use std::ops::Range;

use super::frequency::Starts;
use super::vector::Vector;
use super::{Batch, Container, Leaf, Sweep, ones};

/// The longest run of zeros that is looked for.
const MAX_REPEATS: u32 = 32;

impl Leaf<'_> {
    /// A number of repeats that a document of this length needs at least to score `threshold`.
    #[inline]
    pub fn repeats_needed(&self, length_byte: u8, threshold: i32) -> u32 {
        let share = threshold as f32 / (self.weight * self.times as f32) - 1e-6;
        let tf = self.saturation.at(length_byte) * share / (1.0 - share).max(1e-6);
        ((tf * 0.999) as u32).min(MAX_REPEATS)
    }
}

/// Finds the documents that repeat a term some number of times.
#[derive(Clone, Copy)]
struct Finder<'a> {
    starts: Starts<'a>,
    shift: u8,
    repeats: u32,
    /// Each at most doubles the length of the runs of zeros that were found before it.
    steps: [u32; 5],
}

impl<'a> Finder<'a> {
    #[inline(always)]
    fn new(container: &Container<'a>, repeats: u32) -> Self {
        let steps = [1, 2, 4, 8, 16].map(|found| repeats.saturating_sub(found).min(found));
        Self { starts: Starts::new(container), shift: container.shift, repeats, steps }
    }

    /// Appends `rank << 16` for those among `ranks`, and at most as many as those.
    #[inline(always)]
    fn find(&self, ranks: Range<usize>, out: &mut Batch) {
        let (mut bit, mut rank) =
            (self.starts.sampled(ranks.start), ranks.start >> self.shift << self.shift);
        // A load holds 57 bits at least, and the last of those only show how a run goes on.
        let (decided, mut len) = (57 - self.repeats as usize, out.len);
        while rank < ranks.end && bit / 8 < self.starts.bits.len() {
            let bits = self.starts.bits.u64(bit / 8) >> (bit % 8);
            let runs = self.steps.iter().fold(!bits >> 1, |runs, &step| runs & runs >> step);
            let own = bits & ((1 << decided) - 1);
            for start in ones(own & (runs | u64::from(self.repeats == 0).wrapping_neg())) {
                let found = rank + (own & ((1 << start) - 1)).count_ones() as usize;
                out.entries[len] = (found << 16) as u32;
                len += usize::from(found.wrapping_sub(ranks.start) < ranks.len());
            }
            (bit, rank) = (bit + decided, rank + own.count_ones() as usize);
        }
        out.len = len;
    }
}

/// Fills `out` like `emit`, for a query whose only clause in this chunk is `leaf`. The container is
/// a bitmap, and no document of the chunk is shorter than `shortest`.
#[inline(always)]
pub(super) fn emit_frequent<V: Vector>(
    container: &Container,
    leaf: &Leaf,
    shortest: u8,
    threshold: i32,
    sweep: &mut Sweep,
    out: &mut Batch,
) {
    let (set, mut length_byte) = (container.set, shortest);
    let mut finder = Finder::new(container, leaf.repeats_needed(shortest, threshold));
    out.len = 0;
    for (group, cells) in sweep.cells.iter_mut().enumerate() {
        let first_rank = |cell: usize| usize::from(set.ranks().u16(4 * cell));
        for cell in ones(*cells).map(|bit| 64 * group + bit) {
            set.docs().prefetch(32 * cell, 1);
            finder.starts.bits.prefetch(finder.starts.sampled(first_rank(cell)) / 8, 128);
        }
        while *cells != 0 && out.len < Batch::LIMIT / 4 {
            let cell = 64 * group + cells.trailing_zeros() as usize;
            *cells &= *cells - 1;
            let byte = if leaf.lengths.sparse {
                shortest
            } else {
                leaf.lengths.body.u8(cell).max(shortest)
            };
            if std::mem::replace(&mut length_byte, byte) != byte {
                finder = Finder::new(container, leaf.repeats_needed(byte, threshold));
            }
            let words: [u64; 4] = std::array::from_fn(|word| set.docs().u64(32 * cell + 8 * word));
            let mut ranks = [first_rank(cell); 5];
            (0..4)
                .for_each(|word| ranks[word + 1] = ranks[word] + words[word].count_ones() as usize);
            let before = out.len;
            finder.find(ranks[0]..ranks[4], out);
            for entry in &mut out.entries.first_mut(out.len)[before..] {
                let rank = *entry as usize >> 16;
                let word = ranks[1..4].iter().filter(|&&first| first <= rank).count();
                let bit = V::two_ones(words[word], rank.wrapping_sub(ranks[word]) as u32 % 64)
                    .trailing_zeros();
                *entry |= (256 * cell + 64 * word) as u32 + bit % 64;
            }
        }
    }
    sweep.done = sweep.cells == [0; _];
}
