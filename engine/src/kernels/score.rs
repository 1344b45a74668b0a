//! BM25 scores and their upper bounds, in fixed point.
//!
//! Weights come scaled so that a query's sum to less than 2^30. A leaf's score is one `f32`
//! expression, split into a whole part and [`FRACTION_BITS`] of fraction. Integer sums of those do
//! not depend on their order. Bounds and thresholds are compared with the whole parts alone.

use super::vector::Vector;
use super::{Candidates, CellMask, Lanes, LengthBytes, Padded, filled};
use crate::bm25::{EXACT_LENGTHS, Saturation};
use crate::segment::CHUNK_CELLS;

pub(crate) const FRACTION_BITS: u32 = 18;
const _: () = assert!((crate::Query::MAX_TERMS as u64) << FRACTION_BITS <= 1 << 31);

/// An upper bound on what one clause adds to the documents of a chunk.
#[derive(Clone, Copy)]
pub(crate) struct Bound<'a> {
    /// The bound for the whole chunk.
    pub max: i32,
    /// A byte per cell, which stands for `byte * slope + base`, or for an empty cell if it is 0.
    pub cells: Option<Padded<'a>>,
    pub slope: i32,
    pub base: i32,
    /// Whether a document has to match the clause.
    pub required: bool,
}

impl Bound<'_> {
    pub const NONE: Self = Self { max: 0, cells: None, slope: 0, base: 0, required: false };

    #[inline(always)]
    fn of_bytes<V: Vector>(&self, bytes: V) -> V {
        let bound = bytes * V::splat(self.slope as u32) + V::splat(self.base as u32);
        bytes.if_less(V::splat(1), V::splat(0), bound)
    }

    #[inline(always)]
    fn of_entries<V: Vector>(&self, entries: V) -> V {
        match self.cells {
            Some(cells) => self.of_bytes((entries.places() >> 8).look_up(cells)),
            None => V::splat(self.max as u32),
        }
    }
}

/// The sum of some bounds for each cell of a chunk.
#[derive(Default)]
pub(crate) struct CellSums {
    sums: Lanes<CHUNK_CELLS>,
    cells: usize,
}

#[inline(always)]
pub(super) fn sum_cells<V: Vector>(bounds: &[Bound], cells: u16, out: &mut CellSums) {
    out.cells = cells.into();
    let constant =
        bounds.iter().filter(|bound| bound.cells.is_none()).map(|bound| bound.max).sum::<i32>();
    for cell in (0..out.cells).step_by(16) {
        V::splat(constant as u32).store(out.sums.at_mut(cell));
    }
    for bound in bounds {
        let Some(bytes) = bound.cells else { continue };
        let needed = V::splat(bound.required.into());
        for cell in (0..out.cells).step_by(16) {
            let (sums, bytes) = (V::load(out.sums.at(cell)), V::from_u8s(bytes.load(cell)));
            // The sign bit stays set, because the bounds sum to less than 2^31.
            let empty = bytes.if_less(needed, V::splat(1 << 31), V::splat(0));
            ((sums + bound.of_bytes(bytes)) | empty).store(out.sums.at_mut(cell));
        }
    }
}

/// The cells whose sums reach `threshold` without the help of one bound.
#[inline(always)]
pub(super) fn cells_reaching<V: Vector>(
    sums: &CellSums,
    without: &Bound,
    threshold: i32,
) -> CellMask {
    let mut mask = [0; _];
    for cell in (0..sums.cells.min(CHUNK_CELLS)).step_by(16) {
        let help = match without.cells {
            Some(bytes) => without.of_bytes(V::from_u8s(bytes.load(cell))),
            None => V::splat(without.max as u32),
        };
        let reaching = V::load(sums.sums.at(cell)).at_least(V::splat(threshold as u32) + help);
        mask[cell / 64] |= u64::from(reaching) << (cell % 64);
    }
    mask
}

/// Starts each candidate at the sum of `bounds`.
#[inline(always)]
pub(super) fn begin<V: Vector>(candidates: &mut Candidates, bounds: &[Bound]) {
    for index in (0..candidates.batch.len).step_by(16) {
        let (entries, mut sum) = (V::load(candidates.batch.entries.at(index)), V::splat(0));
        for bound in bounds {
            sum = sum + bound.of_entries(entries);
        }
        sum.store(candidates.whole.at_mut(index));
        V::splat(0).store(candidates.fraction.at_mut(index));
    }
}

/// What scores a term or a phrase in one chunk.
#[derive(Clone, Copy)]
pub(crate) struct Leaf<'a> {
    pub weight: f32,
    /// How many times the query has this leaf.
    pub times: u32,
    pub saturation: Saturation,
    pub lengths: LengthBytes<'a>,
}

/// What [`score`] does with a leaf's score.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Effect {
    /// Adds it in place of the bound.
    Add,
    /// Does the same, and drops the candidates whose tf is 0.
    Require,
    /// Only drops the candidates that adding it would drop.
    Try,
}

/// What turns the values of sixteen documents into their scores.
pub(super) trait Formula: Copy {
    /// How many times the query has this leaf.
    fn times(&self) -> u32;

    /// It is 0 where the value is. `present` has the other lanes.
    fn scores<V: Vector>(&self, places: V, values: V, present: u16) -> V;
}

/// Scores one leaf, given each candidate's tf, and keeps those that can still reach `threshold`.
#[inline(always)]
pub(super) fn score<V: Vector>(
    candidates: &mut Candidates,
    tfs: &Lanes,
    leaf: &Leaf,
    bound: &Bound,
    effect: Effect,
    threshold: i32,
) {
    score_by::<V>(candidates, tfs, leaf, bound, effect, threshold);
}

#[inline(always)]
pub(super) fn score_by<V: Vector>(
    candidates: &mut Candidates,
    tfs: &Lanes,
    leaf: &impl Formula,
    bound: &Bound,
    effect: Effect,
    threshold: i32,
) {
    let (leaf, bound, total, mut len) = (*leaf, *bound, candidates.batch.len, 0);
    let Candidates { batch, whole: wholes, fraction: fractions } = candidates;
    for index in (0..total).step_by(16) {
        let (entries, tf) = (V::load(batch.entries.at(index)), V::load(tfs.at(index)));
        let (whole, fraction) = (V::load(wholes.at(index)), V::load(fractions.at(index)));
        let (mut new_whole, mut new_fraction) = (whole - bound.of_entries(entries), fraction);
        let present = tf.at_least(V::splat(1)) & filled(total - index);
        if present != 0 {
            let score = leaf.scores(entries.places(), tf, present);
            let (whole, times) = (score.to_int(), V::splat(leaf.times()));
            let fraction = score.fsub(whole.to_float()).fmul(V::float((1 << FRACTION_BITS) as f32));
            new_whole = new_whole + whole * times;
            new_fraction = new_fraction + fraction.to_int() * times;
        }
        let allowed = if effect == Effect::Require { present } else { filled(total - index) };
        let kept = new_whole.at_least(V::splat(threshold as u32)) & allowed;
        let (whole, fraction) =
            if effect == Effect::Try { (whole, fraction) } else { (new_whole, new_fraction) };
        entries.compress(kept, batch.entries.at_mut(len));
        whole.compress(kept, wholes.at_mut(len));
        fraction.compress(kept, fractions.at_mut(len));
        len += kept.count_ones() as usize;
    }
    batch.len = len;
}

impl Formula for Leaf<'_> {
    #[inline(always)]
    fn times(&self) -> u32 {
        self.times
    }

    /// Lucene's expression, operation for operation.
    #[inline(always)]
    fn scores<V: Vector>(&self, places: V, tf: V, present: u16) -> V {
        let (one, weight) = (V::float(1.0), V::float(self.weight));
        let Saturation { k1, b, average_length } = self.saturation;
        let length = decode_lengths(length_bytes(&self.lengths, places, !present));
        let relative = V::float(b).fmul(length).fdiv(V::float(average_length));
        let inverse = one.fdiv(V::float(k1).fmul(V::float(1.0 - b).fadd(relative)));
        let score = weight.fsub(weight.fdiv(one.fadd(tf.to_float().fmul(inverse))));
        tf.if_less(V::splat(1), V::splat(0), score)
    }
}

/// The length bytes of `places`, and anything for the lanes in `absent`.
#[inline(always)]
fn length_bytes<V: Vector>(lengths: &LengthBytes, places: V, absent: u16) -> V {
    let bytes = lengths.body.from(lengths.head as usize);
    if lengths.sparse {
        return V::load(
            &places
                .to_array()
                .map(|place| lengths.entry(place as u16).map_or(0, |entry| bytes.u8(entry).into())),
        );
    }
    let shared = (places >> 8).look_up(lengths.body);
    if shared.equals(V::splat(0)) & !absent == 0 {
        return shared;
    }
    // The lanes that need nothing all read the first byte, which spares their cache lines.
    let own = V::gather(bytes, shared.if_less(V::splat(1), places, V::splat(0)));
    shared.if_less(V::splat(1), own & V::splat(0xff), shared)
}

/// `bm25::byte_length` as floats. The code of a long length is a float's exponent and first three
/// bits already, so it only has to be moved into place.
#[inline(always)]
fn decode_lengths<V: Vector>(bytes: V) -> V {
    let excess = (bytes + V::splat((129 << 3) - EXACT_LENGTHS)) << 20;
    bytes.if_less(
        V::splat(EXACT_LENGTHS + 8),
        bytes.to_float(),
        excess.fadd(V::float(EXACT_LENGTHS as f32)),
    )
}

/// Keeps the candidates that can still reach `threshold`.
#[inline(always)]
pub(super) fn prune<V: Vector>(candidates: &mut Candidates, threshold: i32) {
    let Candidates { batch, whole, fraction } = candidates;
    let mut len = 0;
    for index in (0..batch.len).step_by(16) {
        let kept = V::load(whole.at(index)).at_least(V::splat(threshold as u32))
            & filled(batch.len - index);
        for lanes in [&mut batch.entries, whole, fraction] {
            V::load(lanes.at(index)).compress(kept, lanes.at_mut(len));
        }
        len += kept.count_ones() as usize;
    }
    batch.len = len;
}

/// Replaces each whole part by the bits of the final score. `unit` is what a whole 1 is worth.
#[inline(always)]
pub(super) fn round<V: Vector>(candidates: &mut Candidates, unit: f64) {
    let fraction_unit = unit / f64::from(1 << FRACTION_BITS);
    for index in (0..candidates.batch.len).step_by(16) {
        let (whole, fraction) =
            (candidates.whole.at::<16>(index), candidates.fraction.at::<16>(index));
        let mut scores = [0; 16];
        for lane in 0..16 {
            let exact = f64::from(whole[lane] as i32) * unit
                + f64::from(fraction[lane] as i32) * fraction_unit;
            scores[lane] = (exact as f32).abs().to_bits();
        }
        V::load(&scores).store(candidates.whole.at_mut(index));
    }
}
