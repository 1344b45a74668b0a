//! The allocator of the Nostos programs: snmalloc, and on Linux the system's maps for large blocks.

#[cfg(target_os = "linux")]
mod maps;

#[cfg(target_os = "linux")]
pub use maps::Allocator;
#[cfg(not(target_os = "linux"))]
pub use snmalloc_rs::SnMalloc as Allocator;

/// For a daemon, whose memory should fall when its work does.
pub const fn frugal() -> Allocator {
    keeping(4 << 20)
}

/// For a program that builds an index, and fills the same buffers again for each segment.
pub const fn reusing() -> Allocator {
    keeping(160 << 20)
}

#[cfg(target_os = "linux")]
const fn keeping(spare_bytes: usize) -> Allocator {
    Allocator::keeping(spare_bytes)
}

#[cfg(not(target_os = "linux"))]
const fn keeping(_spare_bytes: usize) -> Allocator {
    Allocator::new()
}
