//! Finds the packed integers that lie in a range.

use super::vector::Vector;
use super::{Packed, filled};

/// Sets the bit of `out` for each of `values` that is from `low` to `high`, both below 2^31.
#[inline(always)]
pub(super) fn mark_range<V: Vector>(values: &Packed, low: u32, high: u32, out: &mut [u8]) {
    let width = usize::from(values.width);
    let (offsets, mask) = (V::iota() * V::splat(width as u32), V::splat((1 << width) - 1));
    // Moved so that `low` is the smallest signed number, one comparison tests both ends.
    let shift = V::splat((1_u32 << 31).wrapping_sub(low));
    let top = V::splat(high) + shift;
    let groups = out.as_chunks_mut::<2>().0.iter_mut().take(values.len.div_ceil(16));
    for (group, bits) in groups.enumerate() {
        let lanes = offsets.bits_at(values.bytes.from(2 * width * group), width) & mask;
        let found = top.at_least(lanes + shift) & filled(values.len - 16 * group);
        *bits = (u16::from_le_bytes(*bits) | found).to_le_bytes();
    }
}
