//! Reads packed integers: those that lie in a range, and those at some places.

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

/// Appends for each of `places` the code that is stored there, or `absent` for a 0. Whatever is
/// stored, a code is within `range`.
#[inline(always)]
pub(super) fn gather_codes<V: Vector>(
    values: &Packed,
    places: &[u16],
    range: [u32; 2],
    absent: u32,
    out: &mut Vec<u32>,
) {
    let (width, start) = (u32::from(values.width), out.len());
    let (zero, one, span) = (V::splat(0), V::splat(1), V::splat(range[1] - range[0]));
    let (whole, rest) = places.as_chunks::<16>();
    let mut last = [0; 16];
    last[..rest.len()].copy_from_slice(rest);
    out.resize(start + 16 * (whole.len() + 1), 0);
    for (places, out) in whole.iter().chain([&last]).zip(out[start..].as_chunks_mut().0) {
        let bits = V::load(&std::array::from_fn(|lane| places[lane].into())) * V::splat(width);
        let (bytes, shifts) = (bits >> 3, bits & V::splat(7));
        let mut stored = V::gather(values.bytes, bytes).shift_each(shifts);
        if width > 25 {
            let next = V::gather(values.bytes, bytes + one).shift_each(shifts);
            stored = stored | next << 8;
        }
        let excess = (stored & V::splat((1 << width) - 1)) - one;
        let codes = excess.if_less(span, excess, span) + V::splat(range[0]);
        excess.if_less(zero, V::splat(absent), codes).store(out);
    }
    out.truncate(start + places.len());
}
