//! How a segment's documents are ordered, and cut into chunks and cells.
//!
//! A document has three numbers in its segment. Its *ordinal* is its place in the segment's order.
//! Its *address* is `chunk << 16 | place in the chunk`, which leaves holes after short chunks. Its
//! *rank* is its place in the order of the ids.

use crate::bm25::byte_length;
use crate::encoding::{Put, Reader};

pub(crate) const CHUNK_DOCS: u32 = 1 << 16;
pub(crate) const CELL_DOCS: u32 = 256;
pub(crate) const CHUNK_CELLS: usize = (CHUNK_DOCS / CELL_DOCS) as usize;
/// The most chunks in a segment, and in an index.
pub(crate) const MAX_CHUNKS: usize = (1 << 15) - 1;

/// Documents longer than one of these start a new chunk. A container's positions all take the
/// width of its largest, so chunks of similar lengths are what keeps positions small.
const BANDS: [u32; 6] = [256, 512, 1024, 2048, 4096, 16384];
/// A chunk costs each query a fixed time, so a band starts one only after this many documents.
const MIN_BAND_DOCS: u32 = 2048;
/// Keeps the work of encoding one container small, however long the documents are.
const MAX_CHUNK_TOKENS: u64 = 1 << 25;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Chunk {
    /// The ordinal of its first document.
    pub first: u32,
    pub docs: u32,
}

impl Chunk {
    /// The number of cells, made even so that a bitmap is whole 64-byte vectors.
    #[inline]
    pub fn cells(self) -> u16 {
        2 * self.docs.div_ceil(2 * CELL_DOCS) as u16
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Layout {
    pub chunks: Vec<Chunk>,
}

impl Layout {
    /// Places the next document, and returns its address. Documents come in the order of their
    /// keys, which are theirs whatever segment they are in, so a merge keeps the order of each input.
    pub fn placer(&mut self) -> impl FnMut(OrderKey) -> u32 {
        let (mut band, mut tokens) = ((0, 0), 0);
        move |key| {
            let length = byte_length(key.length_byte);
            let old_band = std::mem::replace(
                &mut band,
                (key.tier, BANDS.partition_point(|&top| top < length)),
            );
            let fits = self.chunks.last().is_some_and(|chunk| {
                let enough = if band == old_band { CHUNK_DOCS } else { MIN_BAND_DOCS };
                chunk.docs < enough && tokens < MAX_CHUNK_TOKENS
            });
            if !fits {
                self.chunks.push(Chunk { first: self.len(), docs: 0 });
                tokens = 0;
            }
            tokens += u64::from(length);
            let number = self.chunks.len() - 1;
            self.chunks[number].docs += 1;
            (number as u32) << 16 | (self.chunks[number].docs - 1)
        }
    }

    /// The number of documents.
    pub fn len(&self) -> u32 {
        self.chunks.last().map_or(0, |chunk| chunk.first + chunk.docs)
    }

    /// One past the largest address.
    pub fn address_limit(&self) -> usize {
        self.chunks.last().map_or(0, |last| ((self.chunks.len() - 1) << 16) + last.docs as usize)
    }

    #[inline]
    pub fn ordinal(&self, address: u32) -> u32 {
        self.chunks[address as usize >> 16].first + (address & 0xffff)
    }

    pub fn address(&self, ordinal: u32) -> u32 {
        let number = self.chunks.partition_point(|chunk| chunk.first <= ordinal) - 1;
        (number as u32) << 16 | (ordinal - self.chunks[number].first)
    }

    pub fn encode(&self, out: &mut Vec<u8>) {
        out.put_varint(self.chunks.len() as u64);
        self.chunks.iter().for_each(|chunk| out.put_varint(chunk.docs.into()));
    }

    pub fn decode(reader: &mut Reader) -> Option<Self> {
        let mut next = 0_u32;
        let chunks = reader.list(|reader| {
            let docs = reader.number().filter(|docs| (1..=CHUNK_DOCS).contains(docs))?;
            let first = next;
            next = next.checked_add(docs)?;
            Some(Chunk { first, docs })
        })?;
        (chunks.len() <= MAX_CHUNKS).then_some(Self { chunks })
    }
}

/// What orders the documents of a segment: higher tiers of static rank first, then shorter ones.
#[derive(Clone, Copy, Default)]
pub(crate) struct OrderKey {
    pub tier: u8,
    /// That of its longest field.
    pub length_byte: u8,
}

impl OrderKey {
    pub fn place(self) -> usize {
        usize::from(!self.tier) << 8 | usize::from(self.length_byte)
    }

    /// The indexes of `keys` in their order. Equal ones keep theirs.
    pub fn sorted(keys: &[Self]) -> Vec<u32> {
        let first = keys.iter().map(|key| key.place()).min().unwrap_or(0);
        let mut next = vec![0; (1 << 16) + 1 - first];
        keys.iter().for_each(|key| next[key.place() - first + 1] += 1);
        (1..next.len()).for_each(|place| next[place] += next[place - 1]);
        let mut order = vec![0; keys.len()];
        for (key, index) in keys.iter().zip(0..) {
            order[next[key.place() - first]] = index;
            next[key.place() - first] += 1;
        }
        order
    }
}
