//! A field's dense vectors in a segment.
//!
//! The vectors are *rows* of 32-bit floats, in the order of their documents' addresses. Where
//! they are many, they also have [`codes`], which spare a search from reading most of them.

mod build;
mod codes;
mod efforts;
mod merge;
mod probe;
mod source;
mod space;

pub(crate) use codes::Codes;
pub(crate) use efforts::{Budget, FREE_ROWS, effort};
pub(super) use merge::merge_dense;
pub(crate) use probe::{Probe, Route, Stop};
pub use source::Notation;
pub(crate) use source::{with_gaps, write_vector};

use super::layout::Layout;
use super::packed::Column;
use super::{Extent, PageWriter, PagedFile, Segment};
use crate::encoding::{Put, Reader};
use crate::{DenseVector, Result, Similarity};

/// A long read gives its pages back, and lets a merge pause, after about this many bytes.
const PAUSE_BYTES: usize = 4 << 20;

/// Fewer rows or dimensions than this are as quickly read themselves, and get no codes.
const MIN_CODED_ROWS: usize = 2048;
const MIN_CODED_DIMS: usize = 8;

/// The floats of a stored vector.
pub(crate) fn floats(stored: &[u8]) -> impl ExactSizeIterator<Item = f32> {
    stored.as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes))
}

/// The vectors that a column is written from.
pub(crate) struct Rows<'a, 'b> {
    pub dims: usize,
    pub similarity: Similarity,
    /// The address of each row's document, ascending.
    pub addresses: &'a [u32],
    /// Gives a row, which is good until the next is read.
    pub read: &'a dyn Fn(usize) -> Result<&'b [u8]>,
    /// Is called now and then, and may end the work with an error.
    pub pause: &'a mut dyn FnMut() -> Result<()>,
}

pub(crate) struct DenseColumn {
    pub name: String,
    pub dims: usize,
    pub similarity: Similarity,
    pub len: u32,
    start: u64,
    /// By row, its document's address; and by ordinal, 1 more than its row, or 0.
    addresses: Column,
    rows: Column,
    /// Of all rows in their order, or none.
    pub codes: Vec<Codes>,
}

impl DenseColumn {
    pub(super) fn write(
        file: &mut PageWriter,
        layout: &Layout,
        name: &str,
        mut rows: Rows,
    ) -> Result<Self> {
        let (dims, len) = (rows.dims, rows.addresses.len());
        let (start, mut largest) = (align(file)?, 0);
        for row in 0..len {
            let stored = (rows.read)(row)?;
            largest =
                floats(stored).map(|value| value.abs().to_bits() as i32).fold(largest, i32::max);
            file.append(stored)?;
            if (row + 1) % (PAUSE_BYTES / (4 * dims)) == 0 {
                (rows.pause)()?;
            }
        }
        let is_tame = rows.similarity == Similarity::Cosine
            || f32::from_bits(largest as u32) <= space::MAX_ELEMENT;
        let codes = match !file.is_temporary() && is_tame && deserves_codes(len, dims) {
            true => build::write_codes(file, &mut rows)?,
            false => Vec::new(),
        };
        let mut by_ordinal = vec![0_u32; layout.len() as usize];
        for (&address, row) in rows.addresses.iter().zip(1..) {
            by_ordinal[layout.ordinal(address) as usize] = row;
        }
        Ok(Self {
            name: name.to_owned(),
            dims,
            similarity: rows.similarity,
            len: len as u32,
            start,
            codes,
            addresses: Column::write(file, len, |row| Ok(rows.addresses[row].into()))?,
            rows: Column::write(file, by_ordinal.len(), |ordinal| Ok(by_ordinal[ordinal].into()))?,
        })
    }

    pub(super) fn encode(&self, out: &mut Vec<u8>) {
        out.put_string(self.name.as_bytes());
        out.put_varint(self.dims as u64);
        out.push(self.similarity as u8);
        out.put_varint(self.len.into());
        out.put_varint(self.start);
        self.addresses.encode(out);
        self.rows.encode(out);
        out.put_varint(self.codes.len() as u64);
        self.codes.iter().for_each(|codes| codes.encode(out));
    }

    pub(super) fn decode(reader: &mut Reader, layout: &Layout) -> Option<Self> {
        let name = str::from_utf8(reader.string()?).ok()?.to_owned();
        let dims = reader.number().filter(|dims| (1..=DenseVector::MAX_DIMS).contains(dims))?;
        let similarity = *Similarity::ALL.get(usize::from(reader.u8()?))?;
        let (len, start) = (reader.number().filter(|&len| len <= layout.len())?, reader.varint()?);
        let (addresses, rows) =
            (Column::decode(reader, len)?, Column::decode(reader, layout.len())?);
        let mut coded = 0;
        let codes = reader.list(|reader| {
            Codes::decode(reader, dims, coded).inspect(|codes| coded = codes.rows.end)
        })?;
        (codes.is_empty() || coded == len).then_some(Self {
            name,
            dims,
            similarity,
            len,
            start,
            addresses,
            rows,
            codes,
        })
    }

    /// Where `count` rows are, from `first` on.
    #[inline]
    pub fn extent(&self, first: u32, count: u32) -> Extent {
        let bytes = 4 * self.dims as u64;
        Extent::new(self.start + u64::from(first) * bytes, u64::from(count) * bytes)
    }

    #[inline]
    pub fn vector<'a>(&self, file: &'a PagedFile, row: u32) -> Result<&'a [u8]> {
        file.read(self.extent(row, 1))
    }

    /// The row of the document with this ordinal, if it has one.
    #[inline]
    pub fn row(&self, file: &PagedFile, ordinal: u32) -> Result<Option<u32>> {
        Ok(self.rows.get_below(file, ordinal, self.len + 1)?.checked_sub(1))
    }

    #[inline]
    pub fn prefetch_address(&self, file: &PagedFile, row: u32) {
        self.addresses.prefetch(file, row);
    }

    /// The address of a row's document.
    #[inline]
    pub fn address(&self, segment: &Segment, row: u32) -> Result<u32> {
        let address = self.addresses.get_below(&segment.file, row, u32::MAX)?;
        match segment.chunks().get(address as usize >> 16) {
            Some(chunk) if address & 0xffff < chunk.docs => Ok(address),
            _ => Err(segment.file.damaged("it has a vector that belongs to no document")),
        }
    }

    /// The bytes of the vectors and of the columns that find them.
    pub fn bytes(&self) -> u64 {
        self.extent(0, self.len).len + self.addresses.bytes() + self.rows.bytes()
    }

    /// Whether rows and documents name one another, every vector is valid, and the codes are its.
    pub(super) fn is_sound(&self, segment: &Segment) -> Result<bool> {
        let (file, mut next, mut vector) = (&segment.file, 0, Vec::new());
        for ordinal in 0..segment.len() {
            let Some(row) = self.row(file, ordinal)? else { continue };
            vector.clear();
            vector.extend(floats(self.vector(file, row)?));
            let own = segment.directory.layout.ordinal(self.address(segment, row)?);
            if (row, own) != (next, ordinal) || self.similarity.objection(&vector).is_some() {
                return Ok(false);
            }
            next += 1;
            if (next as usize).is_multiple_of(PAUSE_BYTES / (4 * self.dims)) {
                file.release();
            }
        }
        let (dims, similarity, read) =
            (self.dims, self.similarity, &|row| self.vector(file, row as u32));
        let pause = &mut || {
            file.release();
            Ok(())
        };
        let mut rows = Rows { dims, similarity, addresses: &[], read, pause };
        let are_sound = |all, codes: &Codes| Ok(all && codes.are_sound(file, &mut rows)?);
        self.codes.iter().try_fold(next == self.len, are_sound)
    }
}

fn deserves_codes(rows: usize, dims: usize) -> bool {
    rows >= MIN_CODED_ROWS && dims >= MIN_CODED_DIMS
}

/// Pads the file to a whole cache line, and returns that place.
fn align(file: &mut PageWriter) -> Result<u64> {
    Ok(file.append(&[0; 64][..file.position().wrapping_neg() as usize % 64])?.end())
}

impl Segment {
    /// Whether a merge of it alone might give codes to vectors that have none.
    pub fn awaits_codes(&self) -> bool {
        let awaits = |column: &DenseColumn| {
            column.codes.is_empty() && deserves_codes(column.len as usize, column.dims)
        };
        self.directory.dense.iter().any(awaits)
    }

    /// A field's vectors, if some document has one.
    pub fn dense(&self, name: &str) -> Option<&DenseColumn> {
        let columns = &self.directory.dense;
        columns
            .binary_search_by(|column| column.name.as_str().cmp(name))
            .ok()
            .map(|at| &columns[at])
    }
}
