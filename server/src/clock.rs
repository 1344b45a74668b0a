//! The time of day, as replies and records hold it.

use std::time::UNIX_EPOCH;

/// Milliseconds since 1970.
pub(crate) fn now_millis() -> u64 {
    UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as u64
}
