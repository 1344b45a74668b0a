//! The memory that a cached file's pages are read into.
//!
//! Slices of a region are handed out while other pages of it are filled and freed. That is sound
//! for the bytes that anyone uses: a page is filled before it is *ready*, it is only used by a
//! reader that holds it and then saw it ready, and it is freed only when it is neither ready nor held.
#![allow(unsafe_code)]

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::AcqRel;
use std::sync::atomic::{AtomicU16, AtomicU64};

use memmap2::{MmapOptions, MmapRaw, UncheckedAdvice};

use super::pool::Pool;
use super::{PAGE_BYTES, Pages, device};
use crate::kernels::ones;
use crate::{Error, Result};

/// In a page's count of holders: the pool would have freed it.
const OVERDUE: u16 = 1 << 15;

pub(super) struct Region {
    memory: MmapRaw,
    /// One bit per page: it is in memory and verified.
    pub ready: Box<[AtomicU64]>,
    /// For each page, how many threads hold it.
    holders: Box<[AtomicU16]>,
}

impl Region {
    /// Where a page is read to.
    pub fn page(&self, page: usize) -> *mut u8 {
        self.memory.as_mut_ptr().wrapping_add(page * PAGE_BYTES)
    }

    pub fn hold(&self, (word, mask): Pages) {
        ones(mask).for_each(|bit| _ = self.holders[64 * word + bit].fetch_add(1, AcqRel));
    }

    /// Returns the pages that are overdue, and that no one holds any more.
    pub fn let_go(&self, (word, mask): Pages) -> u64 {
        let was_last =
            |&bit: &usize| self.holders[64 * word + bit].fetch_sub(1, AcqRel) == OVERDUE | 1;
        ones(mask).filter(was_last).fold(0, |overdue, bit| overdue | 1 << bit)
    }

    /// Whether a page that is not ready may be freed. If not, it is overdue from now on.
    ///
    /// This and [`hold`](Self::hold) change the same word, so either this sees the holder, or the
    /// holder sees that the page is not ready.
    pub fn may_free(&self, page: usize) -> bool {
        let is_unheld = self.holders[page].fetch_or(OVERDUE, AcqRel) & !OVERDUE == 0;
        if is_unheld {
            self.reprieve(page);
        }
        is_unheld
    }

    pub fn reprieve(&self, page: usize) {
        self.holders[page].fetch_and(!OVERDUE, AcqRel);
    }

    /// Gives pages back to the system. No reader may be using them.
    pub fn free(&self, pages: Range<usize>) {
        // SAFETY: See above. Failure only leaves the memory in use.
        let _ = unsafe {
            self.memory.unchecked_advise_range(
                UncheckedAdvice::DontNeed,
                pages.start * PAGE_BYTES,
                pages.len() * PAGE_BYTES,
            )
        };
    }
}

/// A sealed file that is read through the cache.
pub(crate) struct CachedFile {
    pub(super) path: PathBuf,
    /// It is read through the page cache.
    pub(super) file: File,
    /// What searches read with io_uring, if they do.
    pub(super) ring_file: Option<File>,
    pub(super) len: usize,
    tail: OnceLock<Vec<u8>>,
    pub(super) region: Arc<Region>,
    pub(super) pool: Arc<Pool>,
    /// The pool's number for it.
    pub(super) id: u32,
}

impl CachedFile {
    pub(super) fn new(
        path: &Path,
        open: impl Fn() -> io::Result<File>,
        len: usize,
        uses_ring: bool,
        pool: &Arc<Pool>,
    ) -> io::Result<Self> {
        let pages = len.div_ceil(PAGE_BYTES);
        let memory: MmapRaw =
            MmapOptions::new().len(pages * PAGE_BYTES).no_reserve_swap().map_anon()?.into();
        // A huge page would make one read cost 512 pages of memory. Without them the call fails.
        #[cfg(target_os = "linux")]
        let _ = memory.advise(memmap2::Advice::NoHugePage);
        let ready = (0..pages.div_ceil(64)).map(|_| AtomicU64::new(0)).collect();
        let holders = (0..pages).map(|_| AtomicU16::new(0)).collect();
        let (path, file) = (path.to_owned(), device::prepare(open()?, false)?);
        let ring_file = uses_ring.then(|| device::prepare(open()?, true)).transpose()?;
        let (region, tail) = (Arc::new(Region { memory, ready, holders }), OnceLock::new());
        let id = pool.register(region.clone(), len as u64);
        Ok(Self { path, file, ring_file, len, tail, region, pool: pool.clone(), id })
    }

    /// The file from `start` on, which is always the same. It is read once, and kept apart.
    pub fn tail(&self, start: usize) -> Result<&[u8]> {
        if let Some(tail) = self.tail.get() {
            return Ok(tail);
        }
        let mut tail = vec![0; self.len - start];
        self.file.read_exact_at(&mut tail, start as u64).map_err(Error::io(&self.path))?;
        Ok(self.tail.get_or_init(|| tail))
    }

    /// The whole file. Only pages that this thread holds, and saw ready or loaded, have its bytes.
    #[inline]
    pub fn bytes(&self) -> &[u8] {
        // SAFETY: The memory is mapped for as long as `self` lives. See above for its changes.
        unsafe { std::slice::from_raw_parts(self.region.memory.as_ptr(), self.len) }
    }

    #[inline]
    pub fn ready(&self) -> &[AtomicU64] {
        &self.region.ready
    }

    /// Marks loaded pages as verified.
    pub fn mark_ready(&self, pages: &[usize]) {
        self.pool.mark_ready(self, pages);
    }
}

impl Drop for CachedFile {
    fn drop(&mut self) {
        self.pool.unregister(self.id, self.len as u64);
    }
}
