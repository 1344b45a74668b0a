//! The codes of one field in one chunk.
//!
//! ```text
//! packed[documents of the chunk]   each one's smallest code, or 0; absent if few have a value
//! u16 place[n] | packed[n]         all other values, by place and then by code
//! ```
//!
//! A code is stored as 1 plus its excess over the chunk's smallest.

use super::Coded;
use crate::Result;
use crate::encoding::{Put, Reader};
use crate::kernels::{Packed, Padded};
use crate::segment::packed::{pack, width_of};
use crate::segment::pages::Extent;
use crate::segment::{Chunk, PageWriter, PagedFile};

/// All values are listed if fewer than one document in this many has one.
const SPARSE_BELOW: usize = 8;

/// Where a chunk's codes are.
#[derive(Clone, Debug)]
pub(crate) struct ChunkValues {
    pub chunk: u32,
    /// The smallest and the largest code.
    pub range: [u32; 2],
    /// The documents that have a value, and all documents of the chunk.
    pub holders: u32,
    pub docs: u32,
    is_dense: bool,
    listed: u32,
    start: u64,
}

/// A chunk's codes, ready to be read.
#[derive(Clone, Copy)]
pub(crate) struct ChunkCodes<'a> {
    /// What is stored by place. It is empty if all values are listed.
    pub dense: Packed<'a>,
    /// The other values, and their places.
    pub listed: Packed<'a>,
    pub places: &'a [[u8; 2]],
    pub range: [u32; 2],
}

impl ChunkValues {
    /// Writes the `values` of one chunk: at least one, ascending.
    pub(super) fn write(file: &mut PageWriter, chunk: Chunk, values: &[Coded]) -> Result<Self> {
        let codes = values.iter().map(|&value| value as u32);
        let range = codes.fold([u32::MAX, 0], |[low, high], code| [low.min(code), high.max(code)]);
        let documents = values.chunk_by(|a, b| a >> 32 == b >> 32);
        let holders = documents.clone().count();
        let is_dense = holders * SPARSE_BELOW >= chunk.docs as usize;
        let stored = |&value: &Coded| u64::from(value as u32 - range[0] + 1);
        let (mut dense, mut listed) =
            (vec![0; usize::from(is_dense) * chunk.docs as usize], vec![]);
        for mut values in documents {
            if is_dense && let Some(first) = values.split_off_first() {
                dense[usize::from((first >> 32) as u16)] = stored(first);
            }
            listed.extend_from_slice(values);
        }
        let written = Self {
            chunk: (values[0] >> 48) as u32,
            range,
            holders: holders as u32,
            docs: chunk.docs,
            is_dense,
            listed: listed.len() as u32,
            start: file.position(),
        };
        let mut bytes = Vec::new();
        pack(&mut bytes, written.width(), dense.into_iter());
        bytes.extend(listed.iter().flat_map(|value| ((value >> 32) as u16).to_le_bytes()));
        pack(&mut bytes, written.width(), listed.iter().map(stored));
        file.append(&bytes).map(|_| written)
    }

    pub(super) fn encode(&self, out: &mut Vec<u8>) {
        for number in [self.chunk, self.range[0], self.range[1], self.holders, self.listed] {
            out.put_varint(number.into());
        }
        out.push(self.is_dense.into());
        out.put_varint(self.start);
    }

    pub(super) fn decode(reader: &mut Reader, chunks: &[Chunk], codes: u32) -> Option<Self> {
        let (chunk, range): (u32, _) = (reader.number()?, [reader.number()?, reader.number()?]);
        let (holders, listed) = (reader.number()?, reader.number()?);
        let (is_dense, start) = (reader.u8()? != 0, reader.varint()?);
        let docs = chunks.get(chunk as usize)?.docs;
        let plausible = range[0] <= range[1] && range[1] < codes && holders <= docs;
        plausible.then_some(Self { chunk, range, holders, docs, is_dense, listed, start })
    }

    fn width(&self) -> u8 {
        width_of(u64::from(self.range[1] - self.range[0]) + 1)
    }

    /// The bytes of the dense codes, the places, and the listed codes.
    fn sizes(&self) -> [u64; 3] {
        let packed = |len: u32| (u64::from(len) * u64::from(self.width())).div_ceil(8);
        [
            packed(self.docs * u32::from(self.is_dense)),
            2 * u64::from(self.listed),
            packed(self.listed),
        ]
    }

    pub(super) fn bytes(&self) -> u64 {
        self.sizes().iter().sum()
    }

    /// Says that the codes will be read soon.
    pub fn want(&self, file: &PagedFile) {
        file.want(Extent::new(self.start, self.bytes()));
    }

    pub fn codes<'a>(&self, file: &'a PagedFile) -> Result<ChunkCodes<'a>> {
        let body = file.padded(Extent::new(self.start, self.bytes()))?;
        let ([dense, places, _], width) = (self.sizes().map(|size| size as usize), self.width());
        let packed = |bytes: Padded<'a>, len: u32| Packed { bytes, len: len as usize, width };
        Ok(ChunkCodes {
            dense: packed(body, self.docs * u32::from(self.is_dense)),
            listed: packed(body.from(dense + places), self.listed),
            places: body.bytes()[dense..dense + places].as_chunks().0,
            range: self.range,
        })
    }

    /// Whether the values are in order, and agree with what the directory says of them.
    pub(super) fn is_sound(&self, file: &PagedFile) -> Result<bool> {
        let codes = self.codes(file)?;
        let listed =
            (0..codes.listed.len).map(|index| (codes.place(index), codes.listed.get(index)));
        let follows_first = |(place, stored): (u16, u32)| {
            u32::from(place) < self.docs
                && stored > 0
                && (!self.is_dense || (1..=stored).contains(&codes.dense.get(place.into())))
        };
        let firsts = (0..codes.dense.len).map(|place| (place as u16, codes.dense.get(place)));
        let mut all: Vec<_> =
            firsts.filter(|&(_, stored)| stored > 0).chain(listed.clone()).collect();
        all.sort_unstable();
        let stored = all.iter().map(|&(_, stored)| stored);
        Ok(listed.clone().is_sorted()
            && listed.clone().all(follows_first)
            && all.chunk_by(|a, b| a.0 == b.0).count() == self.holders as usize
            && stored.clone().min() == Some(1)
            && stored.max() == Some(self.range[1] - self.range[0] + 1))
    }
}

impl ChunkCodes<'_> {
    /// The code of something stored. Whatever a file holds, it is in the chunk's range.
    #[inline(always)]
    pub(super) fn code(&self, stored: u32) -> u32 {
        self.range[0] + stored.wrapping_sub(1).min(self.range[1] - self.range[0])
    }

    /// The place of a listed value.
    #[inline(always)]
    pub fn place(&self, index: usize) -> u16 {
        u16::from_le_bytes(self.places[index])
    }

    /// The first listed value from `start` on whose place is at least `place`.
    #[inline]
    pub(super) fn seek(&self, start: usize, place: u16) -> usize {
        let (rest, is_before) = (&self.places[start..], |at: &_| u16::from_le_bytes(*at) < place);
        let mut span = 1;
        while rest.get(span - 1).is_some_and(is_before) {
            span *= 4;
        }
        start + span / 4 + rest[span / 4..rest.len().min(span - 1)].partition_point(is_before)
    }

    /// The codes of the document at `place`, ascending.
    #[inline]
    pub fn of(&self, place: u16) -> impl Iterator<Item = u32> {
        let first = (self.dense.len > 0).then(|| self.dense.get(place.into()));
        let listed = (self.seek(0, place)..self.listed.len)
            .take_while(move |&index| self.place(index) == place)
            .map(|index| self.listed.get(index));
        first.filter(|&stored| stored > 0).into_iter().chain(listed).map(|stored| self.code(stored))
    }

    /// Every value as a place and a code.
    pub fn iter(&self) -> impl Iterator<Item = (u16, u32)> {
        let firsts = (0..self.dense.len).map(|place| (place as u16, self.dense.get(place)));
        let listed = (0..self.listed.len).map(|index| (self.place(index), self.listed.get(index)));
        let values = firsts.filter(|&(_, stored)| stored > 0).chain(listed);
        values.map(|(place, stored)| (place, self.code(stored)))
    }
}
