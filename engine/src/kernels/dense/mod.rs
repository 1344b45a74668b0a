//! The inner loops of dense vectors.
//!
//! Codes are stored in *blocks* of sixteen vectors, one to a lane: a block's first 64 bytes hold
//! each vector's first 32-bit word, and so on. Centroids have 64 to a block. A word of codes is four dimensions. Stored codes are
//! unsigned, with 128 added, and a query's are signed, which is what `vpdpbusd` multiplies.

pub(super) mod floats;
pub(super) mod measure;
pub(super) mod products;
pub(super) mod sift;
#[cfg(test)]
mod tests;

pub(crate) use floats::{PANEL, Quantized, SignSums};
pub(crate) use measure::{Target, total};
pub(crate) use products::{GROUP, MAX_LISTS};
pub(crate) use sift::{
    Candidate, HeadQuery, RECORD_TAIL, RecordQuery, SketchQuery, Stage, TILE_BLOCKS,
};

use super::vector::Vector;

#[inline(always)]
fn load<V: Vector>(values: &[f32; 16]) -> V {
    V::load(bytemuck::cast_ref(values))
}

#[inline(always)]
fn store<V: Vector>(vector: V, out: &mut [f32; 16]) {
    vector.store(bytemuck::cast_mut(out));
}

/// Four signed codes, in every lane.
#[inline(always)]
fn splat_codes<V: Vector>(codes: [u8; 4]) -> V {
    V::splat(u32::from_le_bytes(codes))
}

#[inline(always)]
fn float_sum<V: Vector>(mut vector: V) -> f32 {
    for bit in [8, 4, 2, 1] {
        vector = vector.fadd(vector.swap_lanes(bit));
    }
    f32::from_bits(vector.to_array()[0])
}

#[inline(always)]
fn integer_sum<V: Vector>(mut vector: V) -> i32 {
    for bit in [8, 4, 2, 1] {
        vector = vector + vector.swap_lanes(bit);
    }
    vector.to_array()[0] as i32
}
