//! Makes the codes of some rows: trains on a sample, and then encodes all rows in one pass.
//!
//! Records are written as they are made. Heads and sketches wait in memory until the lists are known.

mod basis;
mod centroids;
mod check;
mod encoder;
mod points;
mod trial;

use std::ops::Range;

use fastrand::Rng;

use super::codes::{Codes, Lists, MAX_STAGES, Section, Shape, width};
use super::space;
use super::{PAUSE_BYTES, Rows, align};
use crate::kernels::Kernels;
use crate::kernels::dense::{GROUP, MAX_LISTS, PANEL};
use crate::segment::PageWriter;
use crate::{InstructionSet, Result};
use encoder::Encoder;
use points::Points;
use trial::Trial;

/// Rows that share their codes take up to this much memory for heads and sketches.
const MAX_HELD_BYTES: usize = 320 << 20;
/// The rows that go through the kernels together.
const BATCH: usize = 24;
const SAMPLE_PER_LIST: usize = 32;
const MAX_SAMPLE_BYTES: usize = 160 << 20;
const MEAN_SAMPLE: usize = 1024;
const MAX_TRIAL_QUERIES: usize = 1024;

/// Takes the bytes of the first sections, in their order.
type Sink<'a> = &'a mut dyn FnMut(Section, &[u8]) -> Result<()>;

/// Writes the codes of all rows, in as few sets as the memory allows.
pub(super) fn write_codes(file: &mut PageWriter, rows: &mut Rows) -> Result<Vec<Codes>> {
    let stages = (rows.dims / (2 * PANEL)).min(MAX_STAGES);
    let largest = Shape { dims: rows.dims, lists: 0, blocks: 0, stages };
    let len = rows.addresses.len();
    let sets =
        (4 * (largest.sketch_words() + largest.head_words() + 2) * len).div_ceil(MAX_HELD_BYTES);
    (0..sets).map(|set| write_set(file, rows, set * len / sets..(set + 1) * len / sets)).collect()
}

/// Reads rows into the space of the codes.
struct Placer {
    kernels: &'static Kernels,
    mean: Vec<f32>,
    read_bytes: usize,
}

impl Placer {
    fn new(kernels: &'static Kernels, mean: Vec<f32>) -> Self {
        Self { kernels, mean, read_bytes: 0 }
    }

    /// Returns the row's lift.
    fn normalized(&mut self, rows: &mut Rows, row: usize, out: &mut [f32]) -> Result<f64> {
        self.read_bytes += 4 * rows.dims;
        if self.read_bytes > PAUSE_BYTES {
            self.read_bytes = 0;
            (rows.pause)()?;
        }
        let stored = &(rows.read)(row)?.as_chunks().0[..rows.dims];
        out.iter_mut().zip(stored).for_each(|(out, &bytes)| *out = f32::from_le_bytes(bytes));
        out[rows.dims..].fill(0.0);
        space::normalize(rows.similarity, out);
        Ok(space::lift(rows.similarity, out))
    }

    fn placed(&mut self, rows: &mut Rows, row: usize, out: &mut [f32]) -> Result<f64> {
        let lift = self.normalized(rows, row, out)?;
        out.iter_mut().zip(&self.mean).for_each(|(value, mean)| *value -= mean);
        self.kernels.rotate(out);
        Ok(lift)
    }

    /// Learns the mean, and returns `len` rows in random order.
    fn sample(
        &mut self,
        rows: &mut Rows,
        range: Range<usize>,
        len: usize,
        rng: &mut Rng,
    ) -> Result<Points> {
        let mut chosen: Vec<_> = rng.choose_multiple(range, len);
        rng.shuffle(&mut chosen);
        let mut chosen: Vec<_> = chosen.into_iter().zip(0..).collect();
        chosen.sort_unstable();
        let (mut vector, mut sample) =
            (vec![0.0; width(rows.dims)], Points::zeros(width(rows.dims), len));
        for &(row, _) in chosen.iter().filter(|&&(_, place)| place < MEAN_SAMPLE) {
            self.normalized(rows, row, &mut vector)?;
            self.mean
                .iter_mut()
                .zip(&vector)
                .for_each(|(mean, value)| *mean += value / MEAN_SAMPLE as f32);
        }
        for (row, place) in chosen {
            self.placed(rows, row, &mut vector)?;
            sample.set(self.kernels, place, &vector);
        }
        Ok(sample)
    }
}

fn write_set(file: &mut PageWriter, rows: &mut Rows, range: Range<usize>) -> Result<Codes> {
    let (kernels, rng) = (InstructionSet::selected().kernels(), &mut Rng::with_seed(0));
    let (dims, width, len) = (rows.dims, width(rows.dims), range.len());
    let lists = (4 * len.isqrt()).min(len / 48).next_multiple_of(GROUP).min(MAX_LISTS);
    let queries = (len / 4 / GROUP * GROUP).min(MAX_TRIAL_QUERIES);
    let trained = (SAMPLE_PER_LIST * lists).min(MAX_SAMPLE_BYTES / width).min(len - queries);

    let mut placer = Placer::new(kernels, vec![0.0; dims]);
    let mut sample = placer.sample(rows, range.clone(), trained + queries, rng)?;
    let queries = sample.split_off(trained);
    let basis = basis::train(kernels, &sample, &queries, dims);
    let centroids = centroids::train(kernels, &sample, lists, rng, rows.pause)?;
    drop(sample);
    let shape = Shape { dims, lists, blocks: 0, stages: basis.steps.len() };
    let mut encoder = Encoder::new(kernels, rows.similarity, shape, centroids, basis, len);
    let mut trial =
        Trial::new(kernels, rows.similarity, queries, &placer.mean, &encoder.centroid_blocks);

    let (start, mut current) = (align(file)?, Section::Records);
    let mut append = |section: Section, bytes: &[u8]| {
        if std::mem::replace(&mut current, section) != section {
            align(file)?;
        }
        file.append(bytes).map(drop)
    };
    let (table, blocks) =
        encode_rows(rows, range.clone(), &mut placer, &mut encoder, Some(&mut trial), &mut append)?;
    let efforts = trial.finish(&encoder.centroid_blocks, Lists(&table));
    let bytes =
        |floats: &[f32]| Vec::from_iter(floats.iter().flat_map(|float| float.to_le_bytes()));
    append(Section::Mean, &bytes(&placer.mean))?;
    append(Section::Basis, &encoder.basis.matrix)?;
    append(Section::Steps, &bytes(&encoder.basis.steps))?;
    append(Section::Efforts, &bytes(&efforts))?;
    Ok(Codes::new(range.start as u32..range.end as u32, Shape { blocks, ..shape }, start))
}

/// Gives `sink` the sections up to the table of the lists. Returns that, and the lists' blocks.
fn encode_rows(
    rows: &mut Rows,
    range: Range<usize>,
    placer: &mut Placer,
    encoder: &mut Encoder,
    mut trial: Option<&mut Trial>,
    sink: Sink,
) -> Result<(Vec<[u8; 12]>, usize)> {
    let width = width(rows.dims);
    let (mut placed, mut lifts) = (vec![0.0; BATCH * width], Vec::new());
    for first in range.clone().step_by(BATCH) {
        lifts.clear();
        for (row, out) in (first..range.end).zip(placed.chunks_mut(width)) {
            lifts.push(placer.placed(rows, row, out)?);
        }
        sink(
            Section::Records,
            encoder.encode(first as u32, &placed[..lifts.len() * width], &lifts),
        )?;
        if let Some(trial) = &mut trial {
            trial.meet(&placed, &encoder.batch, &encoder.lists[first - range.start..]);
        }
    }
    let (table, blocks) = encoder.write_lists(sink)?;
    sink(Section::Centroids, &encoder.centroid_blocks)?;
    sink(Section::Lists, table.as_flattened())?;
    Ok((table, blocks))
}
