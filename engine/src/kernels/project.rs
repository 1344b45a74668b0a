//! Multiplies a vector by a matrix.

use super::vector::Vector;

/// Adds to `sums` each weighted row of `matrix`, whose rows have as many `f32`s.
///
/// The rows are added in order and nothing is fused, so every instruction set gives the same bits.
#[inline(always)]
pub(super) fn add_rows<V: Vector>(matrix: &[u8], weights: &[(u32, f32)], sums: &mut [f32]) {
    let (values, dims) = (matrix.as_chunks::<4>().0, sums.len());
    for &(row, weight) in weights {
        let row = values.get(row as usize * dims..).unwrap_or_default();
        for (sum, &value) in sums.iter_mut().zip(row) {
            *sum += weight * f32::from_le_bytes(value);
        }
    }
}
