//! How much memory this process uses besides files.

use std::fs::File;
use std::os::unix::fs::FileExt;

use super::PAGE_BYTES;

/// Linux's account of it.
pub(super) struct ProcessMemory(File);

impl ProcessMemory {
    pub fn open() -> Option<Self> {
        File::open("/proc/self/statm").ok().map(Self)
    }

    /// The resident bytes that no file backs: the heap, stacks, and the cache's own pages.
    pub fn anonymous_bytes(&self) -> Option<u64> {
        let mut line = [0; 160];
        let len = self.0.read_at(&mut line, 0).ok()?;
        let mut pages = str::from_utf8(&line[..len]).ok()?.split(' ').skip(1);
        let mut next = || pages.next()?.parse::<u64>().ok();
        Some(next()?.saturating_sub(next()?) * PAGE_BYTES as u64)
    }
}
