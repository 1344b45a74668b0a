//! Takes large blocks from the system, and leaves the small ones to snmalloc.
//!
//! snmalloc rounds a large block up to a power of two and keeps it resident once it is freed, so
//! the buffers of a long load would hold several times the live heap. A map grows without a copy,
//! and returns to the system. Some freed ones are kept, to spare the next their page faults, but
//! never so many that they raise the peak.
#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout};
use std::ptr::null_mut;
use std::sync::Mutex;

use rustix::mm::{
    Advice, MapFlags, MremapFlags, ProtFlags, madvise, mmap_anonymous, mremap, munmap,
};
use snmalloc_rs::SnMalloc;

/// Blocks of this size are maps. At 1 MiB, the benchmark `churn` held half as much again.
const MAP_BYTES: usize = 256 << 10;
/// Every system's pages are aligned to this.
const PAGE_BYTES: usize = 4096;

/// Takes small blocks from snmalloc, and maps large ones.
pub struct Allocator {
    maps: Mutex<Maps>,
    spare_bytes: usize,
}

struct Maps {
    /// Freed maps. An empty place has no length.
    spares: [Map; 128],
    /// The bytes of those in use, now and at the most.
    live_bytes: usize,
    peak_bytes: usize,
}

impl Maps {
    fn spare_bytes(&self) -> usize {
        self.spares.iter().map(|spare| spare.len).sum()
    }
}

/// Anonymous memory that nothing else refers to.
#[derive(Clone, Copy)]
struct Map {
    start: *mut u8,
    len: usize,
}

// SAFETY: A map is plain memory, which belongs to no thread.
unsafe impl Send for Map {}

impl Map {
    const NONE: Self = Self { start: null_mut(), len: 0 };

    /// Zeroed memory, or null.
    fn create(len: usize) -> *mut u8 {
        let access = ProtFlags::READ | ProtFlags::WRITE;
        // SAFETY: The system chooses the address, so nothing is replaced.
        let created = unsafe { mmap_anonymous(null_mut(), len, access, MapFlags::PRIVATE) };
        let Ok(start) = created else { return null_mut() };
        // SAFETY: The advice changes no byte. If it is refused, there are only more page faults.
        let _ = unsafe { madvise(start, len, Advice::LinuxHugepage) };
        start.cast()
    }

    /// The new start, or null, and then the map is as it was.
    fn resize(self, len: usize) -> *mut u8 {
        // SAFETY: Nothing else refers to the map.
        unsafe { mremap(self.start.cast(), self.len, len, MremapFlags::MAYMOVE) }
            .map_or(null_mut(), <*mut _>::cast)
    }

    fn release(self) {
        if self.len > 0 {
            // SAFETY: Nothing else refers to the map.
            let _ = unsafe { munmap(self.start.cast(), self.len) };
        }
    }
}

fn is_mapped(layout: Layout) -> bool {
    layout.size() >= MAP_BYTES && layout.align() <= PAGE_BYTES
}

impl Allocator {
    /// An allocator that keeps up to `spare_bytes` of freed maps.
    pub(crate) const fn keeping(spare_bytes: usize) -> Self {
        let maps = Maps { spares: [Map::NONE; _], live_bytes: 0, peak_bytes: 0 };
        Self { maps: Mutex::new(maps), spare_bytes }
    }

    /// Notes that a block of `old` bytes now has `new`, unless that failed and its `start` is null.
    fn note(&self, start: *mut u8, old: usize, new: usize) -> *mut u8 {
        let Some(mut maps) = self.maps.lock().ok().filter(|_| !start.is_null()) else {
            return start;
        };
        maps.live_bytes = maps.live_bytes + new - old;
        maps.peak_bytes = maps.peak_bytes.max(maps.live_bytes);
        let mut excess = (maps.live_bytes + maps.spare_bytes()).saturating_sub(maps.peak_bytes);
        for spare in &mut maps.spares {
            if excess > 0 {
                excess = excess.saturating_sub(spare.len);
                std::mem::replace(spare, Map::NONE).release();
            }
        }
        start
    }

    /// The spare that is nearest in size, resized.
    fn reuse(&self, len: usize) -> Option<*mut u8> {
        let mut maps = self.maps.lock().ok()?;
        let nearest = maps.spares.iter_mut().filter(|map| map.len > 0);
        let map = std::mem::replace(nearest.min_by_key(|map| map.len.abs_diff(len))?, Map::NONE);
        drop(maps);
        Some(map.resize(len)).filter(|start| !start.is_null()).or_else(|| {
            map.release();
            None
        })
    }

    fn keep(&self, mut map: Map) {
        if let Ok(mut maps) = self.maps.lock() {
            maps.live_bytes -= map.len;
            if maps.spare_bytes() + map.len <= self.spare_bytes
                && let Some(place) = maps.spares.iter_mut().find(|spare| spare.len == 0)
            {
                std::mem::swap(place, &mut map);
            }
        }
        map.release();
    }
}

// SAFETY: A block's layout alone decides which of the two owns it. Maps are aligned to pages, and
// each is handed out once before it is freed.
unsafe impl GlobalAlloc for Allocator {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        if is_mapped(layout) {
            let start = self.reuse(layout.size()).unwrap_or_else(|| Map::create(layout.size()));
            return self.note(start, 0, layout.size());
        }
        // SAFETY: The caller keeps the same contract.
        unsafe { SnMalloc.alloc(layout) }
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        if is_mapped(layout) {
            return self.note(Map::create(layout.size()), 0, layout.size());
        }
        // SAFETY: The caller keeps the same contract.
        unsafe { SnMalloc.alloc_zeroed(layout) }
    }

    #[inline]
    unsafe fn dealloc(&self, start: *mut u8, layout: Layout) {
        if is_mapped(layout) {
            return self.keep(Map { start, len: layout.size() });
        }
        // SAFETY: With this layout, the block came from there.
        unsafe { SnMalloc.dealloc(start, layout) }
    }

    #[inline]
    unsafe fn realloc(&self, start: *mut u8, old: Layout, size: usize) -> *mut u8 {
        // SAFETY: The caller promises a valid size, and a block of the layout `old`. A new block
        // does not overlap it, and both hold the bytes that are copied.
        unsafe {
            let new = Layout::from_size_align_unchecked(size, old.align());
            match (is_mapped(old), is_mapped(new)) {
                (true, true) => {
                    self.note(Map { start, len: old.size() }.resize(size), old.size(), size)
                }
                (false, false) => SnMalloc.realloc(start, old, size),
                _ => {
                    let moved = self.alloc(new);
                    if !moved.is_null() {
                        moved.copy_from_nonoverlapping(start, size.min(old.size()));
                        self.dealloc(start, old);
                    }
                    moved
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn blocks_keep_their_bytes_as_they_grow_and_shrink_and_few_are_kept() {
        let (allocator, mut rng) = (Allocator::keeping(8 << 20), fastrand::Rng::with_seed(1));
        let mut layout =
            || Layout::from_size_align(rng.usize(1..1024) << rng.u32(..13), 8).unwrap();
        let holds = |start: *mut u8, len, byte| {
            // SAFETY: The callers below name initialised bytes of a live block.
            unsafe { std::slice::from_raw_parts(start, len) }.iter().all(|&own| own == byte)
        };
        let mut blocks = Vec::new();
        for byte in 1..=200 {
            let (old, new) = (layout(), layout());
            // SAFETY: Each block is used within its layout, and freed once.
            unsafe {
                let is_zeroed = byte % 2 == 0;
                let start =
                    if is_zeroed { allocator.alloc_zeroed(old) } else { allocator.alloc(old) };
                assert!(!is_zeroed || holds(start, old.size(), 0));
                start.write_bytes(byte, old.size());
                let start = allocator.realloc(start, old, new.size());
                assert!(holds(start, old.size().min(new.size()), byte));
                start.write_bytes(byte, new.size());
                blocks.push((start, new, byte));
                for (start, layout, byte) in blocks.drain(..if byte % 50 == 0 { 50 } else { 0 }) {
                    assert!(holds(start, layout.size(), byte));
                    allocator.dealloc(start, layout);
                }
            }
        }
        let kept = || allocator.maps.lock().unwrap().spare_bytes();
        assert!((1..=8 << 20).contains(&kept()));
        let larger_than_all = Layout::from_size_align(1 << 28, 8).unwrap();
        // SAFETY: The block is freed once, with its layout.
        unsafe { allocator.dealloc(allocator.alloc_zeroed(larger_than_all), larger_than_all) };
        assert_eq!(kept(), 0);
    }
}
