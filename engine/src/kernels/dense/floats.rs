//! What turns a vector of floats into codes. Every length is a multiple of 32.

use super::{float_sum, integer_sum, load, store};
use crate::kernels::vector::Vector;

/// The columns of a matrix that are stored together, row after row.
pub(crate) const PANEL: usize = 32;
const SIGN: u32 = 1 << 31;
/// Adding this to a small float leaves the nearest integer in its low bits.
const ROUNDER: f32 = 12_582_912.0;

/// Applies a fixed rotation that spreads any direction over all dimensions: four times, signs are
/// flipped by a hash and a Hadamard transform is applied, in turn to the front and the back.
#[inline(always)]
pub(in crate::kernels) fn rotate<V: Vector>(values: &mut [f32]) {
    let all = values.as_chunks_mut::<16>().0;
    let len = 1 << all.len().ilog2();
    let scale = V::float((16.0 * len as f32).sqrt().recip());
    for round in 0..4 {
        let start = round % 2 * (all.len() - len);
        let groups = &mut all[start..start + len];
        for (number, group) in groups.iter_mut().enumerate() {
            let hash =
                (V::iota() + V::splat((round << 12 | number << 4) as u32)) * V::splat(0x9e37_79b1);
            let hash = (hash ^ hash >> 15) * V::splat(0x85eb_ca6b);
            let mut x = (load::<V>(group) ^ hash & V::splat(SIGN)).fmul(scale);
            for shift in 0..4 {
                x = x.swap_lanes(1 << shift).fadd(x ^ (V::iota() >> shift) << 31);
            }
            store(x, group);
        }
        for shift in 0..len.ilog2() {
            for pair in 0..len / 2 {
                let low = pair + (pair >> shift << shift);
                let high = low + (1 << shift);
                let (a, b) = (load::<V>(&groups[low]), load::<V>(&groups[high]));
                store(a.fadd(b), &mut groups[low]);
                store(a.fsub(b), &mut groups[high]);
            }
        }
    }
}

/// What is known of a vector beside its codes.
#[derive(Clone, Copy, Default)]
pub(crate) struct Quantized {
    /// What a code of 1 stands for.
    pub step: f32,
    /// The squared lengths of the vector, of what the codes stand for, and of their difference.
    pub square: f32,
    pub coded_square: f32,
    pub error_square: f32,
    /// The sum of the codes.
    pub sum: i32,
}

/// Writes signed codes from -127 to 127. Without a `step`, the largest value gets the largest code.
#[inline(always)]
pub(in crate::kernels) fn quantize<V: Vector>(
    values: &[f32],
    step: Option<f32>,
    out: &mut [u8],
) -> Quantized {
    let (groups, zero) = (values.as_chunks::<16>().0, V::splat(0));
    let mut largest = zero;
    for group in if step.is_none() { groups } else { &[] } {
        let size = load::<V>(group) & V::splat(!SIGN);
        largest = largest.if_less(size, size, largest);
    }
    for bit in [8, 4, 2, 1] {
        largest = largest.if_less(largest.swap_lanes(bit), largest.swap_lanes(bit), largest);
    }
    let step = step.unwrap_or(f32::from_bits(largest.to_array()[0]) / 127.0).max(1e-30);
    let (inverse, limit) = (V::float(step.recip()), V::float(127.0));
    let (mut squares, mut errors, mut coded, mut sums) = (zero, zero, zero, zero);
    for (group, out) in groups.iter().zip(out.as_chunks_mut::<16>().0) {
        let x = load::<V>(group);
        let size = x.fmul(inverse) & V::splat(!SIGN);
        let clamped = size.if_less(limit, size, limit) | x & V::splat(SIGN);
        let codes = clamped.fadd(V::float(ROUNDER)) - V::float(ROUNDER);
        let error = x.fsub(codes.to_float().fmul(V::float(step)));
        (squares, errors) = (squares.fadd(x.fmul(x)), errors.fadd(error.fmul(error)));
        (coded, sums) = (coded + codes * codes, sums + codes);
        let codes = codes.to_array();
        for lane in 0..16 {
            out[lane] = codes[lane] as u8;
        }
    }
    let (square, error_square) = (float_sum(squares), float_sum(errors));
    let coded_square = integer_sum(coded) as f32 * step.powi(2);
    Quantized { step, square, coded_square, error_square, sum: integer_sum(sums) }
}

/// Sums over a residual `r`, its signs `s` and its centroid `c`.
pub(crate) struct SignSums {
    pub rr: f32,
    pub rs: f32,
    pub cr: f32,
    pub cs: f32,
}

/// Sets a bit of `words` for each dimension in which `values` is not below `centroid`.
#[inline(always)]
pub(in crate::kernels) fn signs<V: Vector>(
    values: &[f32],
    centroid: &[f32],
    words: &mut [u32],
) -> SignSums {
    let [mut rr, mut rs, mut cr, mut cs] = [V::splat(0); 4];
    words.fill(0);
    let pairs = values.as_chunks::<16>().0.iter().zip(centroid.as_chunks().0);
    for (number, (x, c)) in pairs.enumerate() {
        let c = load::<V>(c);
        let r = load::<V>(x).fsub(c);
        let sign = r & V::splat(SIGN);
        (rr, rs) = (rr.fadd(r.fmul(r)), rs.fadd(r ^ sign));
        (cr, cs) = (cr.fadd(c.fmul(r)), cs.fadd(c ^ sign));
        words[number / 2] |= u32::from(r.at_least(V::splat(0))) << (number % 2 * 16);
    }
    SignSums { rr: float_sum(rr), rs: float_sum(rs), cr: float_sum(cr), cs: float_sum(cs) }
}

/// Multiplies `rows` of `dims` values by a `matrix` of little-endian floats in [`PANEL`]s.
#[inline(always)]
pub(in crate::kernels) fn project<V: Vector>(
    rows: &[f32],
    dims: usize,
    matrix: &[u8],
    out: &mut [f32],
) {
    const ROWS: usize = 6;
    let (count, width) = (rows.len() / dims, matrix.len() / (4 * dims));
    for (number, panel) in matrix.as_chunks::<{ 4 * PANEL }>().0.chunks_exact(dims).enumerate() {
        let mut row = 0;
        while row < count {
            let (rows, out) = (&rows[row * dims..], &mut out[row * width + number * PANEL..]);
            row += match count - row {
                ROWS.. => project_panel::<V, ROWS>(rows, panel, width, out),
                _ => project_panel::<V, 1>(rows, panel, width, out),
            };
        }
    }
}

#[inline(always)]
fn project_panel<V: Vector, const ROWS: usize>(
    rows: &[f32],
    panel: &[[u8; 4 * PANEL]],
    width: usize,
    out: &mut [f32],
) -> usize {
    let (all, mut rows) = (rows, [rows; ROWS]);
    for (row, own) in rows.iter_mut().enumerate() {
        *own = &all[row * panel.len()..][..panel.len()];
    }
    let mut sums = [[V::splat(0); 2]; ROWS];
    for (dim, weights) in panel.iter().enumerate() {
        let weights = weights.as_chunks().0;
        let (low, high) = (V::from_u32s(&weights[0]), V::from_u32s(&weights[1]));
        for row in 0..ROWS {
            let x = V::float(rows[row][dim]);
            sums[row] = [sums[row][0].fadd(x.fmul(low)), sums[row][1].fadd(x.fmul(high))];
        }
    }
    let mut products = [[0.0; PANEL]; ROWS];
    for row in 0..ROWS {
        store(sums[row][0], &mut products[row].as_chunks_mut().0[0]);
        store(sums[row][1], &mut products[row].as_chunks_mut().0[1]);
    }
    for (row, products) in products.iter().enumerate() {
        out[row * width..][..PANEL].copy_from_slice(products);
    }
    ROWS
}
