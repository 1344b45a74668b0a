//! The parts of a segment as the kernels see them. `segment::postings` has the layouts.

use super::Padded;

/// How a container lists its documents, from the sparsest to the densest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Kind {
    Array = 0,
    Cells = 1,
    Bitmap = 2,
}

/// Some documents of one chunk.
#[derive(Clone, Copy)]
pub(crate) struct DocSet<'a> {
    pub body: Padded<'a>,
    pub docs_at: u32,
    pub len: u32,
    pub cells: u16,
    pub kind: Kind,
}

impl<'a> DocSet<'a> {
    #[inline(always)]
    pub fn docs(&self) -> Padded<'a> {
        self.body.from(self.docs_at as usize)
    }

    #[inline(always)]
    pub fn ranks(&self) -> Padded<'a> {
        self.body.from(self.cells.into())
    }

    /// In the cells kind, the rank of a cell's first document, and how many it has.
    #[inline(always)]
    pub fn cell_ranks(&self, cell: usize) -> (usize, usize) {
        let pair = self.ranks().u32(2 * cell);
        (pair as usize & 0xffff, usize::from(((pair >> 16) as u16).wrapping_sub(pair as u16)))
    }

    #[inline(always)]
    pub fn is(&self, other: &DocSet) -> bool {
        self.body.as_ptr() == other.body.as_ptr()
    }

    /// Whether a sweep of this set can meet `other` cell by cell.
    #[inline(always)]
    pub fn meets(&self, other: &DocSet) -> bool {
        self.kind != Kind::Array && other.kind >= self.kind
    }
}

/// The postings of one term in one chunk.
#[derive(Clone, Copy)]
pub(crate) struct Container<'a> {
    pub set: DocSet<'a>,
    pub occurrences: u32,
    pub samples_at: u32,
    pub starts_at: u32,
    /// Where the positions are in the file. They are verified only if a phrase reads them.
    pub positions_at: u64,
    pub width: u8,
    pub shift: u8,
    pub max_bound: u8,
}

/// Integers of one width below 32, packed without gaps.
#[derive(Clone, Copy)]
pub(crate) struct Packed<'a> {
    pub bytes: Padded<'a>,
    pub len: usize,
    pub width: u8,
}

impl Packed<'_> {
    #[inline(always)]
    pub fn get(&self, index: usize) -> u32 {
        let bit = index * usize::from(self.width);
        (self.bytes.u64(bit / 8) >> (bit % 8)) as u32 & ((1 << self.width) - 1)
    }
}

/// The length bytes of one field in one chunk. `segment::lengths` has the layout.
#[derive(Clone, Copy)]
pub(crate) struct LengthBytes<'a> {
    pub body: Padded<'a>,
    /// The bytes before the length bytes.
    pub head: u32,
    pub sparse: bool,
}

impl LengthBytes<'_> {
    /// The length byte of the document at `place`, which has the field.
    #[inline]
    pub fn byte(&self, place: u16) -> u8 {
        let own = || self.entry(place).map_or(0, |entry| self.body.u8(self.head as usize + entry));
        match self.body.u8(usize::from(place >> 8)) {
            shared @ 1.. if !self.sparse => shared,
            _ => own(),
        }
    }

    /// The index of the entry for the document at `place`.
    #[inline]
    pub fn entry(&self, place: u16) -> Option<usize> {
        if !self.sparse {
            return Some(place.into());
        }
        let places = self.body.bytes()[..self.head as usize].as_chunks().0;
        places.binary_search_by_key(&place, |&listed| u16::from_le_bytes(listed)).ok()
    }
}
