//! The memory that a cached file's pages are read into.
//!
//! Slices of a region are handed out while other pages of it are filled and freed. That is sound
//! for the bytes that anyone uses: a page is filled before it is *ready*, it is only used by a
//! reader that saw it ready, and it is freed after all such readers have left their scopes.
#![allow(unsafe_code)]

use std::fs::File;
use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use memmap2::{MmapOptions, MmapRaw, UncheckedAdvice};

use super::pool::Pool;
use super::{PAGE_BYTES, device};

pub(super) struct Region {
    memory: MmapRaw,
    /// One bit per page: it is in memory and verified.
    pub ready: Box<[AtomicU64]>,
}

impl Region {
    /// Where a page is read to.
    pub fn page(&self, page: usize) -> *mut u8 {
        self.memory.as_mut_ptr().wrapping_add(page * PAGE_BYTES)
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
    pub(super) file: File,
    pub(super) len: usize,
    pub(super) uses_ring: bool,
    pub(super) region: Arc<Region>,
    pub(super) pool: Arc<Pool>,
    /// The pool's number for it.
    pub(super) id: u32,
}

impl CachedFile {
    pub(super) fn new(
        path: &Path,
        file: File,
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
        let (file, region) =
            (device::prepare(file, uses_ring)?, Arc::new(Region { memory, ready }));
        let id = pool.register(region.clone());
        Ok(Self { path: path.to_owned(), file, len, uses_ring, region, pool: pool.clone(), id })
    }

    /// The whole file. Only pages that this scope saw ready, or loaded, hold its bytes.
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
        self.pool.unregister(self.id);
    }
}
