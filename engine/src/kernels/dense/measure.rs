//! The one expression that every vector's score comes from.
//!
//! Element `i` goes to sum `i % 16`, in `f64` and without fused operations, and the sixteen sums
//! are added by halves. So every instruction set gives the same bits. The compiler vectorises these
//! loops for each set by itself.

use crate::Similarity;
use crate::kernels::vector::Vector;

/// A query's vector, ready to be compared.
pub(crate) struct Target {
    pub similarity: Similarity,
    values: Vec<f64>,
    square: f64,
}

impl Target {
    pub fn new(similarity: Similarity, vector: &[f32]) -> Self {
        let values = vector.iter().map(|&value| value.into()).collect();
        Self { similarity, values, square: crate::similarity::squared_length(vector) }
    }
}

#[inline(always)]
pub(crate) fn total(mut lanes: [f64; 16]) -> f64 {
    for half in [8, 4, 2, 1] {
        (0..half).for_each(|lane| lanes[lane] += lanes[lane + half]);
    }
    lanes[0]
}

/// The loop is hidden from [`total`], whose order would otherwise narrow its vectors.
#[inline(always)]
fn sum(target: &[f64], stored: &[u8], term: impl Fn(f64, f64) -> f64) -> f64 {
    let ((groups, rest), mut lanes) = (target.as_chunks::<16>(), [0.0; 16]);
    let (stored, stored_rest) = stored.as_chunks::<4>().0.as_chunks::<16>();
    for (group, stored) in groups.iter().zip(stored) {
        for lane in 0..16 {
            lanes[lane] += term(group[lane], f32::from_le_bytes(stored[lane]).into());
        }
    }
    let mut lanes = std::hint::black_box(lanes);
    for ((sum, &value), &stored) in lanes.iter_mut().zip(rest).zip(stored_rest) {
        *sum += term(value, f32::from_le_bytes(stored).into());
    }
    total(lanes)
}

/// Summed in the same order.
#[inline(always)]
pub(in crate::kernels) fn squared_length<V: Vector>(vector: &[f32]) -> f64 {
    let (mut lanes, (groups, rest)) = ([0.0; 16], vector.as_chunks::<16>());
    for group in groups {
        for lane in 0..16 {
            lanes[lane] += f64::from(group[lane]) * f64::from(group[lane]);
        }
    }
    let mut lanes = std::hint::black_box(lanes);
    lanes.iter_mut().zip(rest).for_each(|(sum, &x)| *sum += f64::from(x) * f64::from(x));
    total(lanes)
}

/// The cosine, the product, or minus half the squared distance, of a `stored` vector.
#[inline(always)]
pub(in crate::kernels) fn measure<V: Vector>(target: &Target, stored: &[u8]) -> f64 {
    let values = &target.values;
    match target.similarity {
        Similarity::Cosine => {
            let square = sum(values, stored, |_, x| x * x);
            sum(values, stored, |q, x| q * x) / (target.square * square).sqrt()
        }
        Similarity::DotProduct | Similarity::MaxInnerProduct => sum(values, stored, |q, x| q * x),
        Similarity::L2Norm => -0.5 * sum(values, stored, |q, x| (q - x) * (q - x)),
    }
}
