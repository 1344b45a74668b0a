//! Reads and scores the weights of sparse vectors.

use super::score::{Formula, score_by};
use super::vector::Vector;
use super::{Bound, Candidates, Effect, Lanes, Padded, Spans};

/// What scores a term of sparse vectors.
#[derive(Clone, Copy)]
pub(crate) struct Weighted {
    pub factor: f32,
    /// A weight counts as no more than this, so that a deleted one cannot overflow a sum.
    pub ceiling: f32,
    pub times: u32,
}

impl Formula for Weighted {
    #[inline(always)]
    fn times(&self) -> u32 {
        self.times
    }

    #[inline(always)]
    fn scores<V: Vector>(&self, _: V, weights: V, _: u16) -> V {
        let ceiling = V::float(self.ceiling);
        weights.if_less(ceiling, weights, ceiling).fmul(V::float(self.factor))
    }
}

/// Replaces the frequencies of the first `len` spans by their first positions, which are weights.
#[inline(always)]
pub(super) fn read_weights<V: Vector>(weights: Padded, width: u8, spans: &mut Spans, len: usize) {
    let mask = V::splat((1 << width) - 1);
    for index in (0..len).step_by(16) {
        let bits = V::load(spans.starts.at(index)) * V::splat(width.into());
        let (bytes, shifts) = (bits >> 3, bits & V::splat(7));
        let low = V::gather(weights, bytes).shift_each(shifts);
        let high = V::gather(weights, bytes + V::splat(1)).shift_each(shifts);
        ((low | high << 8) & mask).store(spans.tfs.at_mut(index));
    }
}

/// Scores one term, given each candidate's weight, and keeps those that can still reach `threshold`.
#[inline(always)]
pub(super) fn score_weights<V: Vector>(
    candidates: &mut Candidates,
    weights: &Lanes,
    leaf: &Weighted,
    bound: &Bound,
    threshold: i32,
) {
    score_by::<V>(candidates, weights, leaf, bound, Effect::Add, threshold);
}
