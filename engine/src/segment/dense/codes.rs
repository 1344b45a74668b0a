//! Where the codes of some rows are. `format-spec/vectors.md` has the bytes.
//!
//! Codes are of vectors that are centred on their mean and then rotated. A search maximises the
//! *gain* `q·x + bias(x)` there, which differs from the measure by a constant. Each row has three:
//!
//! - a *record*: a byte for each dimension, which bounds its gain within about 1.5% of `|q||x|`;
//! - a *head*: a byte for each leading principal component, which bounds it more loosely at each
//!   of several stages. Rows whose variance is spread evenly have none;
//! - a *sketch*: a bit for each dimension of its offset from its list's centroid, which estimates it.
//!
//! Records are in the order of the rows, and heads and sketches in that of the lists.

use std::ops::Range;

use super::efforts::EFFORT_BYTES;
use crate::Result;
use crate::encoding::{Put, Reader};
use crate::kernels::dense::{GROUP, MAX_LISTS, PANEL, RECORD_TAIL, TILE_BLOCKS};
use crate::segment::{Extent, PagedFile};

pub(super) const MAX_STAGES: usize = 8;

/// The parts of the codes, in the order in which they are stored. Each starts on a cache line.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Section {
    Records,
    Sketches,
    Heads,
    Centroids,
    Lists,
    Mean,
    Basis,
    Steps,
    Efforts,
}

const SECTIONS: usize = Section::Efforts as usize + 1;

/// The dimensions of a rotated vector.
pub(super) fn width(dims: usize) -> usize {
    dims.next_multiple_of(64)
}

/// The sizes of some codes.
#[derive(Clone, Copy)]
pub(crate) struct Shape {
    pub dims: usize,
    pub lists: usize,
    /// Of all lists, each of which is whole blocks.
    pub blocks: usize,
    pub stages: usize,
}

impl Shape {
    pub fn record_bytes(self) -> usize {
        width(self.dims) + RECORD_TAIL
    }

    pub(super) fn sketch_words(self) -> usize {
        3 + width(self.dims) / 32
    }

    pub(super) fn head_words(self) -> usize {
        if self.stages == 0 { 0 } else { 3 + 9 * self.stages }
    }
}

pub(crate) struct Codes {
    pub rows: Range<u32>,
    pub shape: Shape,
    sections: [Extent; SECTIONS],
}

/// One list of rows that have the same nearest centroid `c`.
#[derive(Clone, Copy)]
pub(crate) struct List {
    pub first_block: u32,
    pub len: u32,
    /// `|c|²/2`.
    pub half_square: f32,
}

/// The table of the lists.
#[derive(Clone, Copy)]
pub(crate) struct Lists<'a>(pub(super) &'a [[u8; 12]]);

impl Lists<'_> {
    #[inline]
    pub fn get(self, number: usize) -> List {
        let word = |at: usize| u32::from_le_bytes(self.0[number].as_chunks().0[at]);
        List { first_block: word(0), len: word(1), half_square: f32::from_bits(word(2)) }
    }
}

impl Codes {
    pub(super) fn new(rows: Range<u32>, shape: Shape, mut start: u64) -> Self {
        let width = width(shape.dims);
        let lens: [usize; SECTIONS] = [
            rows.len() * shape.record_bytes(),
            shape.blocks * 64 * shape.sketch_words(),
            shape.blocks * 64 * shape.head_words(),
            shape.lists * (width + 8),
            shape.lists * 12,
            4 * shape.dims,
            4 * width * PANEL * shape.stages,
            4 * shape.stages,
            EFFORT_BYTES,
        ];
        let sections = lens.map(|len| {
            let extent = Extent::new(start, len as u64);
            start += extent.len.next_multiple_of(64);
            extent
        });
        Self { rows, shape, sections }
    }

    pub(super) fn encode(&self, out: &mut Vec<u8>) {
        let Shape { lists, blocks, stages, .. } = self.shape;
        [self.rows.len(), lists, blocks, stages].into_iter().for_each(|n| out.put_varint(n as u64));
        out.put_varint(self.sections[0].start);
    }

    pub(super) fn decode(reader: &mut Reader, dims: usize, first: u32) -> Option<Self> {
        let rows = first..first.checked_add(reader.number()?)?;
        let shape = Shape {
            dims,
            lists: reader.number()?,
            blocks: reader.number()?,
            stages: reader.number()?,
        };
        let is_sound = (GROUP..=MAX_LISTS).contains(&shape.lists)
            && shape.lists.is_multiple_of(GROUP)
            && shape.blocks <= rows.len()
            && shape.stages <= MAX_STAGES;
        let start = reader.varint().filter(|start| is_sound && start >> 56 == 0)?;
        Some(Self::new(rows, shape, start))
    }

    pub fn bytes(&self) -> u64 {
        self.sections[SECTIONS - 1].end() - self.sections[0].start
    }

    #[inline]
    pub(super) fn read<'a>(&self, file: &'a PagedFile, section: Section) -> Result<&'a [u8]> {
        file.read(self.extent(section))
    }

    #[inline]
    pub(super) fn extent(&self, section: Section) -> Extent {
        self.sections[section as usize]
    }

    #[inline]
    fn items(&self, section: Section, bytes: usize, first: usize, count: usize) -> Extent {
        let start = self.sections[section as usize].start + (first * bytes) as u64;
        Extent::new(start, (count * bytes) as u64)
    }

    /// Where `count` records are, from that of the row `first` on.
    #[inline]
    pub fn records(&self, first: u32, count: u32) -> Extent {
        let first = (first - self.rows.start) as usize;
        self.items(Section::Records, self.shape.record_bytes(), first, count as usize)
    }

    #[inline]
    pub fn sketches(&self, List { first_block, len, .. }: List) -> Extent {
        let bytes = 64 * self.shape.sketch_words();
        self.items(Section::Sketches, bytes, first_block as usize, len.div_ceil(16) as usize)
    }

    /// The row of the sketch at `index` among a list's `sketches`.
    #[inline]
    pub fn sketched_row(&self, sketches: &[u8], index: usize) -> u32 {
        let word = (index / 16 * self.shape.sketch_words() + 2) * 16 + index % 16;
        u32::from_le_bytes(sketches.as_chunks().0[word])
    }

    /// The number of tiles of heads.
    pub fn tiles(&self) -> usize {
        if self.shape.stages == 0 { 0 } else { self.shape.blocks.div_ceil(TILE_BLOCKS) }
    }

    #[inline]
    pub fn tile(&self, number: usize) -> Extent {
        let first = number * TILE_BLOCKS;
        let count = TILE_BLOCKS.min(self.shape.blocks - first);
        self.items(Section::Heads, 64 * self.shape.head_words(), first, count)
    }

    pub fn lists<'a>(&self, file: &'a PagedFile) -> Result<Lists<'a>> {
        Ok(Lists(self.read(file, Section::Lists)?.as_chunks().0))
    }
}
