//! Compares vectors with many points at once: with the centroids of lists, mostly.

use super::{Quantized, load, splat_codes, store};
use crate::kernels::vector::Vector;
use crate::kernels::{ones, sixteen_at};

/// Points come in blocks of this many, which is four vectors.
pub(crate) const GROUP: usize = 64;
/// The most points that can be put in order.
pub(crate) const MAX_LISTS: usize = 1 << 13;

/// One word of each point of a group.
type Line = [u8; 4 * GROUP];

/// For each vector `x` and then each point `c`, writes `x·c - |c|²/2`.
///
/// A point's words are its codes, its step and `|c|²/2`.
#[inline(always)]
pub(in crate::kernels) fn nearness<V: Vector>(
    codes: &[u8],
    vectors: &[Quantized],
    points: &[u8],
    out: &mut [f32],
) {
    const ROWS: usize = 6;
    let (dims, width) = (codes.len() / vectors.len(), out.len() / vectors.len());
    let mut sums = [[[0; 16]; 4]; ROWS];
    for (number, group) in points.as_chunks().0.chunks_exact(dims / 4 + 2).enumerate() {
        let ((stored, factors), mut row) = (group.as_chunks::<16>(), 0);
        let (steps, half_squares) =
            (factors[0].as_chunks::<64>().0, factors[1].as_chunks::<64>().0);
        while row < vectors.len() {
            let codes = codes[row * dims..].as_chunks().0;
            let done = match vectors.len() - row {
                ROWS.. => multiply::<V, ROWS>(codes, stored, &mut sums),
                _ => multiply::<V, 1>(codes, stored, &mut sums),
            };
            for sums in &sums[..done] {
                let Quantized { step, sum, .. } = vectors[row];
                let out = out[row * width + number * GROUP..][..GROUP].as_chunks_mut().0;
                for part in 0..4 {
                    let product = (V::load(&sums[part]) - V::splat((128 * sum) as u32)).to_float();
                    let product = product.fmul(V::from_u32s(&steps[part])).fmul(V::float(step));
                    store(product.fsub(V::from_u32s(&half_squares[part])), &mut out[part]);
                }
                row += 1;
            }
        }
    }
}

/// The products of the first `ROWS` vectors with a group, all in registers.
#[inline(always)]
fn multiply<V: Vector, const ROWS: usize>(
    codes: &[[u8; 64]],
    group: &[[Line; 16]],
    out: &mut [[[u32; 16]; 4]],
) -> usize {
    let (mut sums, out) = ([[V::splat(0); 4]; ROWS], &mut out[..ROWS]);
    for (piece, lines) in group.iter().enumerate() {
        let mut rows = [&codes[piece]; ROWS];
        for (row, own) in rows.iter_mut().enumerate() {
            *own = &codes[row * group.len() + piece];
        }
        for (word, line) in lines.iter().enumerate() {
            let line = line.as_chunks().0;
            let stored = [
                V::from_u32s(&line[0]),
                V::from_u32s(&line[1]),
                V::from_u32s(&line[2]),
                V::from_u32s(&line[3]),
            ];
            for row in 0..ROWS {
                let codes = splat_codes(rows[row].as_chunks().0[word]);
                for part in 0..4 {
                    sums[row][part] = sums[row][part].add_products(stored[part], codes);
                }
            }
        }
    }
    for row in 0..ROWS {
        for part in 0..4 {
            sums[row][part].store(&mut out[row][part]);
        }
    }
    ROWS
}

/// For each of `values`, the high bits of how far it is below `top`, above its index.
#[inline(always)]
pub(in crate::kernels) fn order_keys<V: Vector>(values: &[f32], top: f32, out: &mut [u32]) {
    let (zero, mut indexes) = (V::splat(0), V::iota());
    for (group, out) in values.as_chunks().0.iter().zip(out.as_chunks_mut().0) {
        let distance = V::float(top).fsub(load(group));
        (distance.if_less(zero, zero, distance) & V::splat(!(MAX_LISTS as u32 - 1)) | indexes)
            .store(out);
        indexes = indexes + V::splat(16);
    }
}

/// Adds the smallest of the `keys` from `least` on, in no order: some fifty, or all that are left.
#[inline(always)]
pub(in crate::kernels) fn next_keys<V: Vector>(keys: &[u32], least: u32, out: &mut Vec<u32>) {
    let (groups, least, none) =
        (keys.as_chunks::<16>().0, V::splat(least), V::splat(i32::MAX as u32));
    let mut minima = none;
    for group in groups {
        let key = V::load(group).if_less(least, none, V::load(group));
        minima = key.if_less(minima, key, minima);
    }
    let most = V::splat(minima.to_array().into_iter().fold(0, u32::max));
    let mut len = out.len();
    for some in groups.chunks(8) {
        out.resize(len + 16 * some.len(), 0);
        for group in some {
            let key = V::load(group);
            let mask = key.at_least(least) & most.at_least(key);
            key.compress(mask, sixteen_at(out, len));
            len += mask.count_ones() as usize;
        }
    }
    out.truncate(len);
}

/// The index of the largest of `values`, which are whole vectors.
#[inline(always)]
pub(in crate::kernels) fn largest<V: Vector>(values: &[f32]) -> usize {
    // Negative floats order as integers do once all but their sign is inverted.
    let (zero, mut best, mut groups) = (V::splat(0), V::splat(1 << 31), V::splat(0));
    for (group, number) in values.as_chunks::<16>().0.iter().zip(0..) {
        let x = load::<V>(group);
        let key = x ^ (zero - (x >> 31)) >> 1;
        (best, groups) =
            (best.if_less(key, key, best), best.if_less(key, V::splat(number), groups));
    }
    let (best, groups) = (best.to_array(), groups.to_array());
    let lane = (0..16).max_by_key(|&lane| best[lane] as i32).unwrap_or(0);
    16 * groups[lane] as usize + lane
}

/// Adds the indexes at which `values` plus `bias` are above their `floors`.
#[inline(always)]
pub(in crate::kernels) fn exceeding<V: Vector>(
    values: &[f32],
    bias: f32,
    floors: &[f32],
    out: &mut Vec<usize>,
) {
    let pairs = values.as_chunks().0.iter().zip(floors.as_chunks().0);
    for (number, (values, floors)) in pairs.enumerate() {
        let excess = load::<V>(values).fadd(V::float(bias)).fsub(load(floors));
        for lane in ones(excess.at_least(V::splat(1)).into()) {
            out.push(16 * number + lane);
        }
    }
}
