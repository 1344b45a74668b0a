//! The lengths of one field in one chunk: a byte each for scoring, and exact for the statistics.
//!
//! ```text
//! dense    u8 shared[cells] | u8 length_byte[documents of the chunk]
//! sparse   u16 document[n]  | u8 length_byte[n]
//! ```
//!
//! `shared` is the length byte that a whole cell has in common, or 0. Documents are ordered by
//! length, so scoring seldom reads more than that. The sparse form keeps rare fields small.

use super::layout::{CELL_DOCS, Chunk};
use super::packed::Column;
use super::pages::{Extent, PageWriter, PagedFile};
use crate::Result;
use crate::bm25::length_byte;
use crate::encoding::{Put, Reader};
use crate::kernels::LengthBytes;

/// A field is sparse in a chunk if fewer than one document in this many has it.
const SPARSE_BELOW: usize = 16;

/// The length of a field in one document.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Length {
    pub address: u32,
    pub tokens: u32,
}

#[derive(Clone, Debug)]
pub(crate) struct ChunkLengths {
    pub chunk: u32,
    /// The smallest and largest length byte among the documents that have the field.
    pub range: [u8; 2],
    /// The number of entries, which is the chunk's number of documents in the dense form.
    entries: u32,
    /// The bytes before the length bytes.
    head: u32,
    sparse: bool,
    start: u64,
    exact: Column,
}

/// The byte that a field of this many tokens is scored with. A field without norms scores as if it
/// had one token.
pub(crate) fn scored_byte(tokens: u32, norms: bool) -> u8 {
    if norms { length_byte(tokens) } else { tokens.min(1) as u8 }
}

impl ChunkLengths {
    /// Writes the `lengths` of one chunk: at least one, none of them 0, in the order of addresses.
    pub fn write(
        file: &mut PageWriter,
        chunk: Chunk,
        lengths: &[Length],
        norms: bool,
    ) -> Result<Self> {
        let sparse = lengths.len() * SPARSE_BELOW < chunk.docs as usize;
        let mut exact = vec![0; if sparse { lengths.len() } else { chunk.docs as usize }];
        let mut range = [u8::MAX, 0];
        for (index, length) in lengths.iter().enumerate() {
            exact[if sparse { index } else { length.address as usize & 0xffff }] = length.tokens;
            let byte = scored_byte(length.tokens, norms);
            range = [range[0].min(byte), range[1].max(byte)];
        }
        let bytes: Vec<u8> = exact.iter().map(|&tokens| scored_byte(tokens, norms)).collect();
        let head = match sparse {
            true => {
                lengths.iter().flat_map(|length| (length.address as u16).to_le_bytes()).collect()
            }
            false => shared_bytes(&bytes, chunk),
        };
        let start = file.append(&head)?.start;
        file.append(&bytes)?;
        Ok(Self {
            chunk: lengths[0].address >> 16,
            range,
            entries: exact.len() as u32,
            head: head.len() as u32,
            sparse,
            start,
            exact: Column::write(file, exact.len(), |index| Ok(exact[index].into()))?,
        })
    }

    pub fn encode(&self, out: &mut Vec<u8>) {
        out.put_varint(self.chunk.into());
        out.extend(self.range);
        out.put_varint(if self.sparse { self.entries.into() } else { 0 });
        out.put_varint(self.start);
        self.exact.encode(out);
    }

    pub fn decode(reader: &mut Reader, chunks: &[Chunk]) -> Option<Self> {
        let number: u32 = reader.number()?;
        let (chunk, range) = (chunks.get(number as usize)?, reader.array()?);
        let (sparse, entries, head) = match reader.number::<u16>()?.into() {
            0 => (false, chunk.docs, chunk.cells().into()),
            entries => (true, entries, 2 * entries),
        };
        let (start, exact) = (reader.varint()?, Column::decode(reader, entries)?);
        Some(Self { chunk: number, range, entries, head, sparse, start, exact })
    }

    pub fn bytes(&self) -> u64 {
        u64::from(self.head + self.entries) + self.exact.bytes()
    }

    #[inline]
    pub fn length_bytes<'a>(&self, file: &'a PagedFile) -> Result<LengthBytes<'a>> {
        let body = file.padded(Extent::new(self.start, (self.head + self.entries).into()))?;
        Ok(LengthBytes { body, head: self.head, sparse: self.sparse })
    }

    /// The exact length of the document at this place in the chunk, or 0 if it lacks the field.
    pub fn tokens(&self, file: &PagedFile, place: u16) -> Result<u32> {
        let entry = self.length_bytes(file)?.entry(place);
        entry.map_or(Ok(0), |entry| self.exact.get_below(file, entry as u32, u32::MAX))
    }

    /// Visits the documents that have the field, each with its length byte.
    pub fn for_each(
        &self,
        file: &PagedFile,
        chunk: Chunk,
        mut visit: impl FnMut(Length, u8),
    ) -> Result<()> {
        let body = self.length_bytes(file)?.body;
        let mut next = 0;
        for entry in 0..self.entries {
            let place = if self.sparse { body.u16(2 * entry as usize).into() } else { entry };
            if !(next..chunk.docs).contains(&place) {
                return Err(file.malformed("a list of lengths", self.start));
            }
            next = place + 1;
            let tokens = self.exact.get_below(file, entry, u32::MAX)?;
            if tokens > 0 {
                let length = Length { address: self.chunk << 16 | place, tokens };
                visit(length, body.u8((self.head + entry) as usize));
            }
        }
        Ok(())
    }
}

/// For each cell, the byte of all its documents that have the field, or 0 if they differ.
fn shared_bytes(bytes: &[u8], chunk: Chunk) -> Vec<u8> {
    let shared = bytes.chunks(CELL_DOCS as usize).map(|cell| {
        let largest = cell.iter().copied().max().unwrap_or(0);
        if cell.iter().all(|&byte| byte == largest || byte == 0) { largest } else { 0 }
    });
    shared.chain([0]).take(chunk.cells().into()).collect()
}
