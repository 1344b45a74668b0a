//! Ids for documents that come without one.

use std::hash::{BuildHasher, RandomState};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// A new id: 64 random bits of this process's own, and a counter. Ids that are made together sort
/// together, so they compress well.
pub(super) fn generate() -> String {
    static PROCESS: LazyLock<String> =
        LazyLock::new(|| format!("{:016x}", RandomState::new().hash_one(0)));
    static COUNTER: AtomicU64 = AtomicU64::new(0);
    format!("{}{:08x}", *PROCESS, COUNTER.fetch_add(1, Relaxed))
}
