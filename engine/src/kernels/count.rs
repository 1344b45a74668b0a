//! Counts the documents of combined sets without listing them.

use super::emit::{IN_BITMAP, IN_CELLS, members};
use super::vector::Vector;
use super::{Bitmap, DocSet, Kind, filled};
use crate::segment::CELL_DOCS;

/// The documents of the bitmap `first` that are in `all` of some bitmaps and in `none` of others.
#[inline(always)]
pub(super) fn count_bitmaps<V: Vector>(first: &DocSet, all: &[DocSet], none: &[DocSet]) -> u32 {
    let mut counts = V::splat(0);
    for at in (0..32 * usize::from(first.cells)).step_by(64) {
        let mut bits = V::from_u32s(first.docs().load(at));
        for set in all {
            bits = bits & V::from_u32s(set.docs().load(at));
        }
        for set in none {
            bits = bits & (V::from_u32s(set.docs().load(at)) ^ V::splat(!0));
        }
        counts = counts + bits.count_ones();
    }
    counts.to_array().iter().sum()
}

/// The documents of `lead`, which is of the cells kind, that are in a set that it meets.
#[inline(always)]
pub(super) fn count_common<V: Vector>(lead: &DocSet, other: &DocSet) -> u32 {
    match other.kind {
        Kind::Bitmap => count_cells::<V, IN_BITMAP>(*lead, *other),
        _ => count_cells::<V, IN_CELLS>(*lead, *other),
    }
}

#[inline(always)]
fn count_cells<V: Vector, const TEST: u8>(lead: DocSet, other: DocSet) -> u32 {
    let mut count = 0;
    for cell in 0..lead.cells.into() {
        let (mut rank, mut left) = lead.cell_ranks(cell);
        loop {
            count += (members::<V, TEST>(&other, cell, lead.docs().load(rank)) & filled(left))
                .count_ones();
            if left <= 16 {
                break;
            }
            (rank, left) = (rank + 16, left.min(CELL_DOCS as usize) - 16);
        }
    }
    count
}

/// Sets the first `cells` of `out` to the union of `bitmaps`.
#[inline(always)]
pub(super) fn unite<V: Vector>(bitmaps: &[DocSet], cells: u16, out: &mut Bitmap) {
    let vectors = out.0.as_chunks_mut::<64>().0.iter_mut().take(usize::from(cells) / 2);
    for (index, out) in vectors.enumerate() {
        let mut bits = V::splat(0);
        for set in bitmaps {
            bits = bits | V::from_u32s(set.docs().load(64 * index));
        }
        for (bytes, word) in out.as_chunks_mut().0.iter_mut().zip(bits.to_array()) {
            *bytes = word.to_le_bytes();
        }
    }
}
