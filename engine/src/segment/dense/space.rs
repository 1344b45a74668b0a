//! The space that codes are in, and how far they can be trusted.
//!
//! For a query `q` and a row `x` whose codes stand for `q̂` and `x̂`,
//! `q·x - q̂·x̂ ≤ |q||x - x̂| + |q - q̂||x̂|`. That is at most the query's [`reach`] times the row's
//! [`slack`], so a row stores one number for both errors.

use crate::Similarity;
use crate::kernels::Kernels;
use crate::kernels::dense::{PANEL, Quantized};
use crate::similarity::squared_length;

/// About the share of a vector's length that eight bits lose. Any value gives a true bound.
const USUAL_ERROR: f32 = 1.0 / 128.0;
/// Covers all rounding in the rotation, and in sums of sixteen lanes, relative to the lengths.
pub(super) const ROUNDING: f32 = 1e-4;
/// No product of rows and queries overflows while their elements are within this.
pub(super) const MAX_ELEMENT: f32 = 1e7;

/// Covers the rounding of a projection as well: each of up to 256 components is a sum of `width`.
pub(super) fn projection_rounding(width: usize) -> f32 {
    ROUNDING + width as f32 / (1 << 19) as f32
}

/// Scales a vector to length 1, if only its direction counts.
pub(super) fn normalize(similarity: Similarity, vector: &mut [f32]) {
    if similarity == Similarity::Cosine {
        let scale = squared_length(vector).sqrt().recip();
        vector.iter_mut().for_each(|value| *value = (f64::from(*value) * scale) as f32);
    }
}

/// What lifts minus half the squared distance of two vectors to their measure, for each of them.
pub(super) fn lift(similarity: Similarity, vector: &[f32]) -> f64 {
    match similarity {
        Similarity::DotProduct => (squared_length(vector) - 1.0) / 2.0,
        _ => 0.0,
    }
}

/// A row's bias, rounded up, given its [`lift`] and its squared length once placed.
pub(super) fn bias(similarity: Similarity, lift: f64, square: f32) -> f32 {
    match similarity {
        Similarity::MaxInnerProduct => 0.0,
        _ => lift as f32 - (0.5 - ROUNDING) * square,
    }
}

/// `square` is of the whole vector, and `error_square` of the part that has codes.
pub(super) fn slack(square: f32, error_square: f32, rounding: f32) -> f32 {
    let (length, error) = (square.sqrt(), error_square.sqrt());
    (error + USUAL_ERROR * (length + error)) * (1.0 + ROUNDING) + rounding * length
}

pub(super) fn reach(square: f32, error_square: f32) -> f32 {
    square.sqrt().max(error_square.sqrt() / USUAL_ERROR) * (1.0 + ROUNDING)
}

/// One stage of a head.
pub(super) struct StageCodes {
    pub codes: [u8; PANEL],
    pub quantized: Quantized,
    /// At least the length of what no stage up to this one holds.
    pub rest: f32,
}

/// Quantizes the `components` of a vector of `width` dimensions, each stage with its own step.
pub(super) fn stages(
    kernels: &Kernels,
    components: &[f32],
    steps: impl Iterator<Item = Option<f32>>,
    square: f32,
    width: usize,
) -> impl Iterator<Item = StageCodes> {
    let mut left = square * (1.0 + projection_rounding(width));
    components.chunks(PANEL).zip(steps).map(move |(components, step)| {
        let mut codes = [0; PANEL];
        let quantized = kernels.quantize(components, step, &mut codes);
        left -= quantized.square;
        StageCodes { codes, quantized, rest: left.max(0.0).sqrt() }
    })
}
