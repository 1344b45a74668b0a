//! A term's postings: one container for each chunk that holds the term.
//!
//! ```text
//! postings    varint length of the headers | headers | bodies
//! header      varint chunks skipped | varint n - 1 | u8 flags | u8 largest bound
//!             | varint (occurrences - n) << 3 | shift, if some document repeats the term
//! body        array    u16 document[n]
//!             cells    u8 bound[cells] | u16 first_rank[cells + 1] | u8 low_byte[n]
//!             bitmap   u8 bound[cells] | u16 rank_per_128[2 cells] | u8 bits[32 cells]
//!             then, if some document repeats the term:
//!             sample[(n - 1) >> shift] | one bit per occurrence, set where a document starts
//! positions   per container, each occurrence's position in a fixed width
//! ```
//!
//! A body's size follows from its header, so the headers alone locate every container.

mod decode;
mod encode;

pub(crate) use decode::Decoder;
pub(crate) use encode::{Bounds, Shelf, Stripe, TermEncoder, encode_body};

use super::dictionary::Value;
use super::layout::Chunk;
use super::pages::{Extent, PagedFile};
use crate::Result;
use crate::encoding::{Put, Reader};
use crate::kernels::{Container, DocSet, Kind, Padded, Spans};

const HAS_REPEATS: u8 = 0x80;

/// One occurrence of a term: `address << 32 | position`, so that they sort as postings do.
pub(crate) type Occurrence = u64;

/// What the dictionary knows of a term.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct TermEntry {
    /// The number of documents, deleted ones included.
    pub docs: u32,
    pub postings: Extent,
    pub positions: Extent,
}

impl Value for TermEntry {
    fn encode(&self, previous: &Self, out: &mut Vec<u8>) {
        let moved = self.postings.start != previous.postings.end()
            || self.positions.start != previous.positions.end();
        out.put_varint(u64::from(self.docs) << 1 | u64::from(moved));
        if moved {
            out.put_varint(self.postings.start);
            out.put_varint(self.positions.start);
        }
        out.put_varint(self.postings.len);
        out.put_varint(self.positions.len);
    }

    #[inline(always)]
    fn decode(previous: &Self, reader: &mut Reader) -> Option<Self> {
        let head = reader.varint()?;
        let (postings, positions) = match head & 1 {
            0 => (previous.postings.end(), previous.positions.end()),
            _ => (reader.varint()?, reader.varint()?),
        };
        Some(Self {
            docs: (head >> 1).try_into().ok()?,
            postings: Extent::new(postings, reader.varint()?),
            positions: Extent::new(positions, reader.varint()?),
        })
    }
}

/// What a container's header says, and the sizes that follow from it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Shape {
    pub kind: Kind,
    pub cells: u16,
    pub docs: u32,
    pub occurrences: u32,
    /// The bits of a position.
    pub width: u8,
    /// There is a sample for every `1 << shift` documents.
    pub shift: u8,
}

impl Shape {
    /// Where the documents start in the body, and where they end.
    #[inline(always)]
    pub fn docs_range(&self) -> (u32, u32) {
        let cells = u32::from(self.cells);
        // Arithmetic on a table of constants, because the kinds follow one another unpredictably.
        const SIZES: [[u32; 4]; 3] = [[0, 0, 0, 2], [3, 2, 0, 1], [5, 0, 32, 0]];
        let [head_per_cell, head, per_cell, per_doc] = SIZES[self.kind as usize];
        let (start, len) = (head_per_cell * cells + head, per_cell * cells + per_doc * self.docs);
        (start, start + len)
    }

    #[inline(always)]
    pub fn has_repeats(&self) -> bool {
        self.occurrences > self.docs
    }

    #[inline(always)]
    pub fn sample_bytes(&self) -> u32 {
        if self.occurrences - self.docs > u16::MAX.into() { 4 } else { 2 }
    }

    /// Where the start bits begin in the body, and where the body ends.
    #[inline(always)]
    pub fn starts_range(&self) -> (u32, u32) {
        let (samples_at, repeats) = (self.docs_range().1, u32::from(self.has_repeats()));
        let start = samples_at + repeats * ((self.docs - 1) >> self.shift) * self.sample_bytes();
        (start, start + repeats * (self.occurrences / 8 + 1))
    }

    #[inline(always)]
    pub fn position_bytes(&self) -> u64 {
        (u64::from(self.occurrences) * u64::from(self.width)).div_ceil(8)
    }
}

/// Walks the containers of a term. Each one that it yields lies within the term's extents.
pub(crate) struct Containers<'a> {
    file: &'a PagedFile,
    chunks: &'a [Chunk],
    start: u64,
    headers: Reader<'a>,
    bodies: Padded<'a>,
    positions: Extent,
    next_chunk: usize,
}

impl<'a> Containers<'a> {
    #[inline]
    pub fn new(file: &'a PagedFile, chunks: &'a [Chunk], entry: &TermEntry) -> Result<Self> {
        Self::over(file, chunks, entry, file.padded(entry.postings)?)
    }

    /// Reads only the headers. Each body has to be read before it is used.
    pub fn without_bodies(
        file: &'a PagedFile,
        chunks: &'a [Chunk],
        entry: &TermEntry,
    ) -> Result<Self> {
        let head =
            |len: u64| file.read(Extent::new(entry.postings.start, entry.postings.len.min(len)));
        let headers_len = Reader(head(9)?).varint().unwrap_or(0);
        head(9 + headers_len)?;
        Self::over(file, chunks, entry, file.unread(entry.postings)?)
    }

    #[inline]
    fn over(
        file: &'a PagedFile,
        chunks: &'a [Chunk],
        entry: &TermEntry,
        mut bodies: Padded<'a>,
    ) -> Result<Self> {
        let (mut reader, start) = (Reader(bodies.bytes()), entry.postings.start);
        let headers = reader.string().ok_or_else(|| file.malformed("a posting list", start))?;
        bodies.take(bodies.len() - reader.0.len());
        let (headers, positions) = (Reader(headers), entry.positions);
        Ok(Self { file, chunks, start, headers, bodies, positions, next_chunk: 0 })
    }

    /// The next container, after the number of its chunk.
    #[inline(always)]
    pub fn next(&mut self) -> Result<Option<(usize, Container<'a>)>> {
        if self.headers.is_empty() {
            return Ok(None);
        }
        self.read().map(Some).ok_or_else(|| self.file.malformed("a posting list", self.start))
    }

    #[inline(always)]
    fn read(&mut self) -> Option<(usize, Container<'a>)> {
        let number = self.next_chunk + usize::from(self.headers.number::<u16>()?);
        self.next_chunk = number + 1;
        let chunk = self.chunks.get(number)?;
        let docs = u32::from(self.headers.number::<u16>()?) + 1;
        let [flags, max_bound] = self.headers.array()?;
        let repeats = self.headers.varint_if(flags & HAS_REPEATS != 0)?;
        let shape = Shape {
            kind: match flags >> 5 & 3 {
                0 => Kind::Array,
                1 => Kind::Cells,
                2 => Kind::Bitmap,
                _ => return None,
            },
            cells: chunk.cells(),
            docs,
            occurrences: i32::try_from(u64::from(docs) + (repeats >> 3)).ok()? as u32,
            width: flags & 31,
            shift: repeats as u8 & 7,
        };
        let ((docs_at, samples_at), (starts_at, end)) = (shape.docs_range(), shape.starts_range());
        let body = self.bodies.take(end as usize)?;
        let positions_at = self.positions.start;
        let rest = self.positions.len.checked_sub(shape.position_bytes())?;
        self.positions = Extent::new(positions_at.checked_add(shape.position_bytes())?, rest);
        let container = Container {
            set: DocSet { body, docs_at, len: docs, cells: shape.cells, kind: shape.kind },
            occurrences: shape.occurrences,
            samples_at,
            starts_at,
            positions_at,
            width: shape.width,
            shift: shape.shift,
            max_bound,
        };
        (docs <= chunk.docs && shape.shift <= 5).then_some((number, container))
    }
}

impl Container<'_> {
    #[inline(always)]
    pub(crate) fn shape(&self) -> Shape {
        let (DocSet { kind, cells, len: docs, .. }, occurrences) = (self.set, self.occurrences);
        Shape { kind, cells, docs, occurrences, width: self.width, shift: self.shift }
    }

    #[inline]
    pub(crate) fn positions<'f>(&self, file: &'f PagedFile) -> Result<Padded<'f>> {
        file.padded(Extent::new(self.positions_at, self.shape().position_bytes()))
    }

    /// The positions, of which only those of the first `len` spans may be used.
    #[inline]
    pub(crate) fn positions_of<'f>(
        &self,
        file: &'f PagedFile,
        spans: &Spans,
        len: usize,
    ) -> Result<Padded<'f>> {
        let bits = |positions: u32| u64::from(positions) * u64::from(self.width);
        let spans = spans.starts.first(len).iter().zip(spans.tfs.first(len));
        let parts = spans.map(|(&start, &tf)| Extent::new(bits(start) / 8, bits(tf) / 8 + 2));
        file.padded_parts(Extent::new(self.positions_at, self.shape().position_bytes()), parts)
    }
}
