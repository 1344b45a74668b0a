//! What a search cost.

use std::cell::{Cell, RefCell};

use super::Workload;
use crate::cache::{self, Traffic};

/// What some searches cost. Their answers do not depend on any of it.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Profile {
    /// The most workers that one of them had.
    pub threads: usize,
    /// The reads from disk into the cache. Faults on mapped segments are not seen.
    pub reads: u64,
    /// The batches that those were in. A worker waits once for each.
    pub batches: u64,
    /// Their bytes.
    pub bytes: u64,
    /// The postings whose frequencies were read for scoring.
    pub postings: u64,
    /// The counts and rankings that they consisted of.
    pub phases: Vec<Phase>,
}

/// One count, ranking or aggregation, or the sort of one segment.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Phase {
    /// What was known of it beforehand.
    pub workload: Workload,
    /// The time of each task that the first worker ran, in order. Beside other workers, short tasks
    /// are taken and timed a few at once.
    pub task_nanos: Vec<u32>,
}

thread_local! {
    static IS_PROFILING: Cell<bool> = const { Cell::new(false) };
    static PROFILE: RefCell<Profile> = RefCell::default();
}

impl Profile {
    /// Runs `work`, and tells what the searches and fetches in it cost.
    pub fn of<T>(work: impl FnOnce() -> T) -> (T, Self) {
        struct Stop;

        impl Drop for Stop {
            fn drop(&mut self) {
                IS_PROFILING.set(false);
            }
        }

        PROFILE.set(Self { threads: 1, ..Self::default() });
        IS_PROFILING.set(true);
        let (before, _stop) = (cache::traffic(), Stop);
        let (result, Traffic { batches, reads, bytes }, mut profile) =
            (work(), cache::traffic(), PROFILE.take());
        profile.batches += batches - before.batches;
        profile.reads += reads - before.reads;
        profile.bytes += bytes - before.bytes;
        (result, profile)
    }
}

#[inline]
pub(super) fn is_profiling() -> bool {
    IS_PROFILING.get()
}

#[inline]
pub(super) fn record(change: impl FnOnce(&mut Profile)) {
    if is_profiling() {
        PROFILE.with_borrow_mut(change);
    }
}

#[inline]
pub(crate) fn count_postings(postings: u64) {
    record(|profile| profile.postings += postings);
}
