//! The memory that kernels read and write. No offset, however wrong, leaves it.
#![allow(unsafe_code)]

use std::ops::{Index, IndexMut};

use super::{DocSet, Kind};
use crate::segment::{CHUNK_DOCS, Chunk};

/// How many bytes may be loaded from any offset of a [`Padded`].
pub(crate) const PADDING: usize = 256;

/// Bytes that are followed by readable padding, so that a vector can be loaded at any of them.
///
/// An offset past the end reads the padding. That takes one `min`, where a bounds check would take
/// a branch and an error path.
#[derive(Clone, Copy)]
pub(crate) struct Padded<'a>(&'a [u8]);

impl<'a> Padded<'a> {
    /// `bytes` includes the padding.
    #[inline(always)]
    pub fn new(bytes: &'a [u8]) -> Self {
        assert!(bytes.len() >= PADDING);
        Self(bytes)
    }

    #[inline(always)]
    pub fn len(self) -> usize {
        self.0.len() - PADDING
    }

    #[inline(always)]
    pub fn bytes(self) -> &'a [u8] {
        &self.0[..self.len()]
    }

    /// Splits off the first `len` bytes.
    #[inline(always)]
    pub fn take(&mut self, len: usize) -> Option<Self> {
        let head = Self(self.0.get(..len.checked_add(PADDING)?)?);
        self.0 = &self.0[len..];
        Some(head)
    }

    /// The bytes from `at` on.
    #[inline(always)]
    pub fn from(self, at: usize) -> Self {
        // SAFETY: The start is at most `len()`, which leaves `PADDING` bytes.
        Self(unsafe { self.0.get_unchecked(at.min(self.len())..) })
    }

    #[inline(always)]
    pub fn load<const N: usize>(self, at: usize) -> &'a [u8; N] {
        const { assert!(N <= PADDING) };
        // SAFETY: Every `Padded` has `PADDING` bytes or more, and byte arrays need no alignment.
        unsafe { &*self.from(at).0.as_ptr().cast() }
    }

    #[inline(always)]
    pub fn u8(self, at: usize) -> u8 {
        self.load::<1>(at)[0]
    }

    #[inline(always)]
    pub fn u16(self, at: usize) -> u16 {
        u16::from_le_bytes(*self.load(at))
    }

    #[inline(always)]
    pub fn u32(self, at: usize) -> u32 {
        u32::from_le_bytes(*self.load(at))
    }

    #[inline(always)]
    pub fn u64(self, at: usize) -> u64 {
        u64::from_le_bytes(*self.load(at))
    }

    #[inline(always)]
    pub fn as_ptr(self) -> *const u8 {
        self.0.as_ptr()
    }

    /// Starts loading `len` bytes from `at` into the processor's cache.
    #[inline(always)]
    pub fn prefetch(self, at: usize, len: usize) {
        for line in 0..len.div_ceil(64) {
            prefetch(self.as_ptr().wrapping_add(at + 64 * line));
        }
    }
}

/// Starts loading a cache line. It never faults.
#[inline(always)]
pub(crate) fn prefetch<T>(address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: A prefetch is a hint that takes any address, and every x86-64 processor has it.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(address.cast());
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = address;
}

/// `N` values, a power of two, and room to store 64 at any index. Indexes wrap at `N`.
#[repr(C, align(64))]
pub(crate) struct Lanes<const N: usize = 2048> {
    values: [u32; N],
    overflow: [u32; 64],
}

impl<const N: usize> Default for Lanes<N> {
    fn default() -> Self {
        Self { values: [0; N], overflow: [0; 64] }
    }
}

impl<const N: usize> Lanes<N> {
    #[inline(always)]
    pub fn at<const LEN: usize>(&self, index: usize) -> &[u32; LEN] {
        const { assert!(LEN <= 64) };
        // SAFETY: `Self` is `N + 64` consecutive values, and the start is below `N`.
        unsafe { &*std::ptr::from_ref(self).cast::<u32>().add(index % N).cast() }
    }

    #[inline(always)]
    pub fn at_mut<const LEN: usize>(&mut self, index: usize) -> &mut [u32; LEN] {
        const { assert!(LEN <= 64) };
        // SAFETY: As in `at`.
        unsafe { &mut *std::ptr::from_mut(self).cast::<u32>().add(index % N).cast() }
    }

    #[inline(always)]
    pub fn first(&self, len: usize) -> &[u32] {
        &self.values[..len]
    }

    #[inline(always)]
    pub fn first_mut(&mut self, len: usize) -> &mut [u32] {
        &mut self.values[..len]
    }
}

impl<const N: usize> Index<usize> for Lanes<N> {
    type Output = u32;

    #[inline(always)]
    fn index(&self, index: usize) -> &u32 {
        &self.values[index % N]
    }
}

impl<const N: usize> IndexMut<usize> for Lanes<N> {
    #[inline(always)]
    fn index_mut(&mut self, index: usize) -> &mut u32 {
        &mut self.values[index % N]
    }
}

/// Documents of one chunk, ascending. An entry is `tag << 16 | place in the chunk`; the tag is the
/// document's rank in a container, or its index in another batch, and filters keep it.
#[derive(Default)]
pub(crate) struct Batch {
    pub entries: Lanes,
    pub len: usize,
}

impl Batch {
    /// The most that a caller may ask for. A kernel may overshoot by one cell.
    pub const LIMIT: usize = 1024;

    #[inline(always)]
    pub fn entries(&self) -> &[u32] {
        self.entries.first(self.len)
    }
}

/// A batch with a running score for each document, in fixed point.
#[derive(Default)]
pub(crate) struct Candidates {
    pub batch: Batch,
    /// The whole parts of the scores added so far, plus the bounds of those still to come.
    pub whole: Lanes,
    /// The fractions of the scores added so far.
    pub fraction: Lanes,
}

impl Candidates {
    #[inline(always)]
    pub fn add(&mut self, index: usize, whole: u32, fraction: u32) {
        self.whole[index] = self.whole[index].wrapping_add(whole);
        self.fraction[index] = self.fraction[index].wrapping_add(fraction);
    }
}

/// One bit for each document of a chunk.
#[derive(Clone)]
#[repr(align(64))]
pub(crate) struct Bitmap(pub [u8; CHUNK_DOCS as usize / 8 + PADDING]);

impl Default for Bitmap {
    fn default() -> Self {
        Self([0; _])
    }
}

impl Bitmap {
    #[inline(always)]
    pub fn contains(&self, place: u16) -> bool {
        self.0[usize::from(place >> 3)] >> (place & 7) & 1 == 1
    }

    #[inline(always)]
    pub fn insert(&mut self, place: u16) {
        self.0[usize::from(place >> 3)] |= 1 << (place & 7);
    }

    /// Inserts the places of a batch's entries. Neighbours often share a byte, and would wait for
    /// one another, so they are taken from four parts of the batch in turn.
    #[inline]
    pub fn insert_all(&mut self, entries: &[u32]) {
        let part = entries.len() / 4;
        let parts: [_; 4] = std::array::from_fn(|number| &entries[number * part..][..part]);
        for index in 0..part {
            parts.iter().for_each(|entries| self.insert(entries[index] as u16));
        }
        entries[4 * part..].iter().for_each(|&entry| self.insert(entry as u16));
    }

    /// Makes this the set of all documents of a chunk.
    pub fn fill(&mut self, chunk: Chunk) -> DocSet<'_> {
        let whole = chunk.docs as usize / 8;
        self.0[..whole].fill(!0);
        self.0[whole..32 * usize::from(chunk.cells())].fill(0);
        self.0[whole] = (1 << (chunk.docs % 8)) - 1;
        self.as_set(chunk.cells(), chunk.docs)
    }

    /// A view of the first `cells` cells, which hold `len` documents. It has no ranks.
    #[inline(always)]
    pub fn as_set(&self, cells: u16, len: u32) -> DocSet<'_> {
        DocSet { body: Padded::new(&self.0), docs_at: 0, len, cells, kind: Kind::Bitmap }
    }
}
