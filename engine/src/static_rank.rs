//! A number in each document that is added to all its scores, and that orders the documents.

use serde::{Deserialize, Serialize};

use crate::segment::Segment;
use crate::{Number, Result};

/// The setting `static_rank`: a score gains `weight` times the document's value in `field`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct StaticRank {
    /// A numeric field. Of several values the smallest counts, and a missing or negative one is 0.
    pub field: String,
    /// Not negative.
    pub weight: f32,
}

impl StaticRank {
    /// What a document with this value gains. It never falls as the value rises.
    pub fn gain(&self, value: Number) -> f32 {
        let gain = self.weight * value.as_f64() as f32;
        if gain > 0.0 { gain.min(1e30) } else { 0.0 }
    }

    /// The tier of a value. Higher tiers come first in a segment. One spans half a point of score
    /// at the bottom, and a quarter of an octave at the top, so chunks have tight bounds while the
    /// documents of a tier are still many enough to be ordered by length.
    pub(crate) fn tier(&self, value: Number) -> u8 {
        (((self.gain(value) + 2.0).to_bits() - 2_f32.to_bits()) >> 21).min(255) as u8
    }

    /// Visits the documents of a segment that have a value, each by its address and with its tier.
    /// One with several values comes once for each.
    pub(crate) fn for_each_tier(
        &self,
        segment: &Segment,
        mut visit: impl FnMut(u32, u8),
    ) -> Result<()> {
        let Some(column) = segment.column(&self.field) else { return Ok(()) };
        let Some(numbers) = column.numbers(&segment.file) else { return Ok(()) };
        column.for_each(&segment.file, |address, code| {
            numbers.get(code).map(|value| visit(address, self.tier(value)))
        })
    }
}
