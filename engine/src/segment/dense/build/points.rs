//! Vectors as signed codes in memory, and as blocks.

use std::ops::Range;

use crate::kernels::Kernels;
use crate::kernels::dense::{GROUP, Quantized};

/// The row in a lane of a block that holds none.
pub(super) const NO_ROW: u32 = u32::MAX;
/// Turns four signed codes into stored ones.
pub(super) const UNSIGNED: u32 = 0x8080_8080;

pub(super) struct Points {
    pub width: usize,
    pub codes: Vec<u8>,
    pub quantized: Vec<Quantized>,
}

impl Points {
    pub fn zeros(width: usize, len: usize) -> Self {
        Self { width, codes: vec![0; width * len], quantized: vec![Quantized::default(); len] }
    }

    pub fn len(&self) -> usize {
        self.quantized.len()
    }

    pub fn set(&mut self, kernels: &Kernels, index: usize, vector: &[f32]) {
        let codes = &mut self.codes[index * self.width..][..self.width];
        self.quantized[index] = kernels.quantize(vector, None, codes);
    }

    pub fn codes(&self, range: Range<usize>) -> &[u8] {
        &self.codes[range.start * self.width..range.end * self.width]
    }

    /// Adds what a point's codes stand for to `sum`.
    pub fn add_to(&self, index: usize, sum: &mut [f32]) {
        let (step, codes) =
            (self.quantized[index].step, &self.codes(index..index + 1)[..sum.len()]);
        for (sum, &code) in sum.iter_mut().zip(codes) {
            *sum += f32::from(code as i8) * step;
        }
    }

    /// Half the squared length of what a point's codes stand for.
    pub fn half_square(&self, index: usize) -> f32 {
        let squares = self.codes(index..index + 1).iter().map(|&code| i32::from(code as i8).pow(2));
        squares.sum::<i32>() as f32 * self.quantized[index].step.powi(2) / 2.0
    }

    pub fn split_off(&mut self, at: usize) -> Self {
        let (codes, quantized) =
            (self.codes.split_off(at * self.width), self.quantized.split_off(at));
        Self { width: self.width, codes, quantized }
    }

    /// All points, which are whole groups, as [`Kernels::nearness`] takes them.
    pub fn blocks(&self) -> Vec<u8> {
        let (mut words, mut blocks, stride) = (Vec::new(), Vec::new(), self.width / 4 + 2);
        for index in 0..self.len() {
            let codes = self.codes(index..index + 1).as_chunks().0;
            words.extend(codes.iter().map(|&codes| u32::from_le_bytes(codes) ^ UNSIGNED));
            words.extend([self.quantized[index].step, self.half_square(index)].map(f32::to_bits));
        }
        for group in words.chunks(GROUP * stride) {
            interleave(group.chunks(stride), stride, &mut blocks);
        }
        blocks
    }

    /// The inverse of [`blocks`](Self::blocks), as far as codes and steps go.
    pub fn from_blocks(width: usize, blocks: &[u8]) -> Self {
        let mut points = Self::zeros(width, blocks.len() / (width + 8));
        let (words, stride) = (blocks.as_chunks::<4>().0, width / 4 + 2);
        for (index, codes) in points.codes.chunks_mut(width).enumerate() {
            let word = |at: usize| words[(index / GROUP * stride + at) * GROUP + index % GROUP];
            for (at, codes) in codes.as_chunks_mut().0.iter_mut().enumerate() {
                *codes = (u32::from_le_bytes(word(at)) ^ UNSIGNED).to_le_bytes();
            }
            points.quantized[index].step = f32::from_le_bytes(word(width / 4));
        }
        points
    }
}

/// Appends the first word of each of `lanes`, then the second of each, and so on up to `len`.
pub(super) fn interleave<'a>(
    lanes: impl ExactSizeIterator<Item = &'a [u32]>,
    len: usize,
    out: &mut Vec<u8>,
) {
    let (start, count) = (out.len(), lanes.len());
    out.resize(start + 4 * count * len, 0);
    let out = out[start..].as_chunks_mut::<4>().0;
    for (lane, words) in lanes.enumerate() {
        for (at, word) in words.iter().enumerate() {
            out[at * count + lane] = word.to_le_bytes();
        }
    }
}
