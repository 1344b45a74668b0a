//! A file of checksummed pages.
//!
//! ```text
//! data | u32 checksum per page of data | trailer
//! ```
//!
//! The data is a heap of extents that ends in padding, and the trailer names the root extent. A
//! page is verified the first time that it is read, so opening takes the same time at any size.

mod read;
mod write;

pub(crate) use read::PagedFile;
pub(crate) use write::{PageWriter, Sealed};

use crate::cache::PAGE_BYTES;
use crate::encoding::{Put, Reader};

const MAGIC: [u8; 8] = *b"NOSTOSEG";
const TRAILER_BYTES: usize = 44;

/// A range of a file's data.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Extent {
    pub start: u64,
    pub len: u64,
}

impl Extent {
    pub fn new(start: u64, len: u64) -> Self {
        Self { start, len }
    }

    /// Saturates, so that an absurd extent is simply out of range.
    pub fn end(self) -> u64 {
        self.start.saturating_add(self.len)
    }

    /// Its first and last page.
    #[inline(always)]
    fn pages(self) -> (usize, usize) {
        let last_byte = self.start.saturating_add(self.len.saturating_sub(1));
        (self.start as usize / PAGE_BYTES, last_byte as usize / PAGE_BYTES)
    }

    pub fn encode(self, out: &mut Vec<u8>) {
        out.put_varint(self.start);
        out.put_varint(self.len);
    }

    pub fn decode(reader: &mut Reader) -> Option<Self> {
        Some(Self::new(reader.varint()?, reader.varint()?))
    }
}
