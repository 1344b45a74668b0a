//! Encodes rows that are in the space of the codes.

use super::super::codes::{Section, Shape, width};
use super::super::space::{self, ROUNDING};
use super::basis::Basis;
use super::points::{NO_ROW, Points, UNSIGNED, interleave};
use super::{BATCH, Sink};
use crate::kernels::Kernels;
use crate::kernels::dense::{PANEL, Quantized, SignSums, TILE_BLOCKS};
use crate::{Result, Similarity};

pub(super) struct Encoder {
    kernels: &'static Kernels,
    similarity: Similarity,
    shape: Shape,
    centroids: Points,
    pub centroid_blocks: Vec<u8>,
    pub basis: Basis,
    /// By row: its list, and the words of its sketch and then of its head.
    pub lists: Vec<u32>,
    words: Vec<u32>,
    /// Of the last batch.
    pub batch: Points,
    nearness: Vec<f32>,
    components: Vec<f32>,
    records: Vec<u8>,
    centroid: Vec<f32>,
}

impl Encoder {
    pub fn new(
        kernels: &'static Kernels,
        similarity: Similarity,
        shape: Shape,
        centroids: Points,
        basis: Basis,
        rows: usize,
    ) -> Self {
        Self {
            kernels,
            similarity,
            shape,
            centroid_blocks: centroids.blocks(),
            centroids,
            basis,
            lists: Vec::with_capacity(rows),
            words: Vec::with_capacity((rows + 1) * (shape.sketch_words() + shape.head_words())),
            batch: Points::zeros(width(shape.dims), BATCH),
            nearness: vec![0.0; BATCH * shape.lists],
            components: vec![0.0; BATCH * PANEL * shape.stages],
            records: Vec::new(),
            centroid: vec![0.0; width(shape.dims)],
        }
    }

    /// Takes a batch of rows from `first` on, each with its lift, and returns their records.
    pub fn encode(&mut self, first: u32, placed: &[f32], lifts: &[f64]) -> &[u8] {
        let (kernels, width, len, lists) =
            (self.kernels, self.batch.width, lifts.len(), self.shape.lists);
        placed
            .chunks(width)
            .enumerate()
            .for_each(|(index, row)| self.batch.set(kernels, index, row));
        let (codes, quantized) = (self.batch.codes(0..len), &self.batch.quantized[..len]);
        kernels.nearness(
            codes,
            quantized,
            &self.centroid_blocks,
            &mut self.nearness[..len * lists],
        );
        kernels.project(placed, width, &self.basis.matrix, &mut self.components);
        self.records.clear();
        for (index, (values, &lift)) in placed.chunks(width).zip(lifts).enumerate() {
            let Quantized { step, square, error_square, .. } = self.batch.quantized[index];
            let (row, bias) = (first + index as u32, space::bias(self.similarity, lift, square));
            self.records.extend(self.batch.codes(index..index + 1).iter().map(|code| code ^ 0x80));
            let tail = [step, bias, space::slack(square, error_square, ROUNDING)];
            self.records.extend(tail.map(f32::to_le_bytes).as_flattened());
            let list = kernels.largest(&self.nearness[index * lists..][..lists]);
            self.lists.push(list as u32);
            self.push_sketch(row, values, list, bias);
            if self.shape.stages > 0 {
                self.push_head(row, index, bias);
            }
        }
        &self.records
    }

    fn push_sketch(&mut self, row: u32, values: &[f32], list: usize, bias: f32) {
        self.centroid.fill(0.0);
        self.centroids.add_to(list, &mut self.centroid);
        let start = self.words.len();
        self.words.resize(start + self.shape.sketch_words(), 0);
        let (factors, signs) = self.words[start..].split_at_mut(3);
        let SignSums { rr, rs, cr, cs } = self.kernels.signs(values, &self.centroid, signs);
        let scale = rr / rs.max(f32::MIN_POSITIVE);
        // The centroid's product is known, so only the query's offset from it need be estimated.
        let known =
            if self.similarity == Similarity::MaxInnerProduct { 0.0 } else { cr - scale * cs };
        factors.copy_from_slice(&[scale.to_bits(), (bias + known).to_bits(), row]);
    }

    fn push_head(&mut self, row: u32, index: usize, bias: f32) {
        let (count, width) = (PANEL * self.shape.stages, self.batch.width);
        let (components, square) =
            (&self.components[index * count..][..count], self.batch.quantized[index].square);
        let (start, mut error_square) = (self.words.len(), 0.0);
        self.words.extend([bias.to_bits(), 0]);
        let steps = self.basis.steps.iter().copied().map(Some);
        for stage in space::stages(self.kernels, components, steps, square, width) {
            let codes = stage.codes.as_chunks().0.iter();
            self.words.extend(codes.map(|&codes| u32::from_le_bytes(codes) ^ UNSIGNED));
            self.words.push(stage.rest.to_bits());
            error_square += stage.quantized.error_square;
        }
        self.words[start + 1] =
            space::slack(square, error_square, space::projection_rounding(width)).to_bits();
        self.words.push(row);
    }

    /// Writes the sketches and the heads, and returns the table of the lists and their blocks.
    pub fn write_lists(&mut self, sink: Sink) -> Result<(Vec<[u8; 12]>, usize)> {
        let (sketch, head) = (self.shape.sketch_words(), self.shape.head_words());
        let (mut members, filler) = (vec![Vec::new(); self.shape.lists], self.lists.len() as u32);
        self.lists.iter().zip(0..).for_each(|(&list, index)| members[list as usize].push(index));
        let (mut order, mut table) = (Vec::new(), Vec::new());
        for (list, members) in members.into_iter().enumerate() {
            let entry = [
                order.len() as u32 / 16,
                members.len() as u32,
                self.centroids.half_square(list).to_bits(),
            ];
            table.push(bytemuck::cast(entry.map(u32::to_le_bytes)));
            order.extend(members);
            order.resize(order.len().next_multiple_of(16), filler);
        }
        // A lane that holds no row gains nothing.
        let (mut empty, never) = (vec![0; sketch + head], f32::NEG_INFINITY.to_bits());
        (empty[1], empty[2]) = (never, NO_ROW);
        if head > 0 {
            (empty[sketch], empty[sketch + head - 1]) = (never, NO_ROW);
        }
        self.words.extend(empty);

        let (blocks, mut out) = (order.as_chunks::<16>().0, Vec::new());
        let mut write = |section: Section, blocks: &[[u32; 16]], first: usize, len: usize| {
            out.clear();
            for block in blocks {
                let words =
                    |&index: &u32| &self.words[index as usize * (sketch + head) + first..][..len];
                interleave(block.iter().map(words), len, &mut out);
            }
            sink(section, &out)
        };
        blocks
            .chunks(TILE_BLOCKS)
            .try_for_each(|tile| write(Section::Sketches, tile, 0, sketch))?;
        for tile in blocks.chunks(TILE_BLOCKS).filter(|_| head > 0) {
            write(Section::Heads, tile, sketch, 2)?;
            (0..self.shape.stages)
                .try_for_each(|stage| write(Section::Heads, tile, sketch + 2 + 9 * stage, 9))?;
            write(Section::Heads, tile, sketch + head - 1, 1)?;
        }
        Ok((table, blocks.len()))
    }
}
