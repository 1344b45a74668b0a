//! The inner loops of a search, each written once and compiled for every instruction set.
//!
//! A kernel is generic over a [`vector::Vector`] of sixteen lanes, and works on a batch of
//! documents from one chunk. The search calls it through a [`Kernels`] table that is chosen at run
//! time. Kernels are safe on any bytes: loads and stores clamp their offsets (see [`Padded`] and
//! [`Lanes`]), and every loop is bounded by a length that was checked against the file.

mod buffers;
mod count;
pub(crate) mod dense;
mod emit;
mod frequency;
mod frequent;
mod phrase;
mod probe;
mod project;
mod range;
mod score;
mod select;
mod sets;
mod table;
#[cfg(test)]
mod tests;
mod vector;
mod views;
mod weights;

pub(crate) use buffers::{Batch, Bitmap, Candidates, Lanes, PADDING, Padded, prefetch};
pub(crate) use emit::{CellMask, Partner, Sweep};
pub(crate) use frequency::Spans;
pub(crate) use phrase::Matches;
pub(crate) use probe::Windows;
pub(crate) use score::{Bound, CellSums, Effect, FRACTION_BITS, Leaf};
pub(crate) use sets::{Intersection, SetAlgebra};
pub use table::InstructionSet;
pub(crate) use table::Kernels;
pub(crate) use views::{Container, DocSet, Kind, LengthBytes, Packed};
pub(crate) use weights::Weighted;

/// The indexes of the set bits of `word`, ascending.
#[inline(always)]
pub(crate) fn ones(mut word: u64) -> impl ExactSizeIterator<Item = usize> {
    (0..word.count_ones()).map(move |_| {
        let index = word.trailing_zeros() as usize;
        word &= word - 1;
        index
    })
}

/// A mask of the lowest `len` bits, or of all 32.
#[inline(always)]
fn low_bits(len: usize) -> u32 {
    ((1_u64 << len.min(32)) - 1) as u32
}

/// The lanes of a vector that hold something, when `left` items are left.
#[inline(always)]
fn filled(left: usize) -> u16 {
    low_bits(left) as u16
}

#[inline(always)]
fn sixteen_at(values: &mut [u32], index: usize) -> &mut [u32; 16] {
    values[index..].first_chunk_mut().expect("the list has room for one more vector")
}
