//! The weights of sparse vectors, as the posting store holds them.
//!
//! A weight is a posting's only position: the 31 bits of a positive `f32`. A container's largest
//! bound is a *code* on a logarithmic scale, and the bound of a cell is in 255ths of what that
//! stands for. So bounds are tight for every term, whatever the weights of the others.

/// The largest weight.
pub(crate) const MAX_WEIGHT: f32 = 1e18;
/// No ceiling is below two to this power, so that dividing by one never overflows.
const LEAST_EXPONENT: i64 = -60;

/// A code is the exponent and three more bits of an `f32`, less this. So 128 stands for 1.
const CODE_BASE: u32 = 888;
const CODE_SHIFT: u32 = 20;

/// The smallest code that stands for the weight with these bits, or more.
pub(crate) fn code_above(bits: u32) -> u8 {
    bits.div_ceil(1 << CODE_SHIFT).saturating_sub(CODE_BASE).clamp(1, 255) as u8
}

#[inline]
pub(crate) fn decode(code: u8) -> f32 {
    match code {
        255 => f32::INFINITY,
        _ => f32::from_bits((u32::from(code) + CODE_BASE) << CODE_SHIFT),
    }
}

/// The next 255th of `top` above the weight with these bits.
#[inline]
pub(crate) fn bound(bits: u32, top: f32) -> u8 {
    ((255.0 * f32::from_bits(bits) / top) as u8).saturating_add(1)
}

/// The exponent of a weight's *ceiling*: the first power of two that is no smaller.
pub(crate) fn exponent_above(weight: f32) -> i64 {
    (i64::from(weight.to_bits().div_ceil(1 << 23)) - 127).max(LEAST_EXPONENT)
}

/// Two to the power of an exponent that a file holds.
pub(crate) fn ceiling(exponent: i64) -> f32 {
    f32::from_bits(
        ((exponent.clamp(LEAST_EXPONENT, exponent_above(MAX_WEIGHT)) + 127) as u32) << 23,
    )
}
