//! How near two dense vectors are, and the score that this gives.

use serde::{Deserialize, Serialize};

use crate::InstructionSet;

/// How far the squared length of a vector may be from 1 under [`Similarity::DotProduct`].
const UNIT_TOLERANCE: f64 = 1e-3;

/// What a field's vectors are compared by. The scores are Elasticsearch's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Similarity {
    /// `(1 + cosine) / 2`.
    #[default]
    Cosine,
    /// `(1 + product) / 2`, of vectors of length 1.
    DotProduct,
    /// `1 + product`, or `1 / (1 - product)` where that is negative.
    MaxInnerProduct,
    /// `1 / (1 + distance²)`.
    L2Norm,
}

impl Similarity {
    pub(crate) const ALL: [Self; 4] =
        [Self::Cosine, Self::DotProduct, Self::MaxInnerProduct, Self::L2Norm];

    /// The score of a *measure*: a cosine, a product, or minus half a squared distance. It never
    /// falls as the measure rises.
    pub(crate) fn score(self, measure: f64) -> f32 {
        (match self {
            Self::Cosine | Self::DotProduct => ((1.0 + measure) / 2.0).max(0.0),
            Self::MaxInnerProduct if measure < 0.0 => 1.0 / (1.0 - measure),
            Self::MaxInnerProduct => 1.0 + measure,
            Self::L2Norm => 1.0 / (1.0 - 2.0 * measure),
        }) as f32
    }

    /// A measure below all that have this score or a higher one.
    #[inline]
    pub(crate) fn measure_below(self, score: f32) -> f64 {
        let below = f64::from(score.next_down());
        match self {
            _ if below <= 0.0 => f64::NEG_INFINITY,
            Self::Cosine | Self::DotProduct => 2.0 * below - 1.0,
            Self::MaxInnerProduct if below < 1.0 => 1.0 - below.recip(),
            Self::MaxInnerProduct => below - 1.0,
            Self::L2Norm => (1.0 - below.recip()) / 2.0,
        }
    }

    /// The score at a `knn`'s limit, which is a cosine, a product or a distance.
    pub(crate) fn score_at_limit(self, limit: f32) -> f32 {
        let limit = f64::from(limit);
        self.score(if self == Self::L2Norm { -limit * limit / 2.0 } else { limit })
    }

    /// Why a vector cannot be compared in this way, if it cannot.
    pub(crate) fn objection(self, vector: &[f32]) -> Option<String> {
        let square = squared_length(vector);
        if !(square as f32).is_finite() {
            return Some(match vector.iter().position(|value| !value.is_finite()) {
                Some(at) => format!("its element {at} is not a finite 32-bit float"),
                None => "its squared length is too large for a 32-bit float".to_owned(),
            });
        }
        match self {
            Self::Cosine if square == 0.0 => Some("a zero vector has no cosine".to_owned()),
            Self::DotProduct if (square - 1.0).abs() > UNIT_TOLERANCE => Some(format!(
                "dot_product needs a length of 1, not {}; max_inner_product takes any",
                square.sqrt() as f32
            )),
            _ => None,
        }
    }
}

/// Summed in the order that scores are.
pub(crate) fn squared_length(vector: &[f32]) -> f64 {
    InstructionSet::selected().kernels().squared_length(vector)
}
