//! The allocator of the Nostos programs: snmalloc, and on Linux the system's maps for large blocks.

#[cfg(target_os = "linux")]
mod maps;

#[cfg(target_os = "linux")]
pub use maps::Allocator;
#[cfg(not(target_os = "linux"))]
pub use snmalloc_rs::SnMalloc as Allocator;
