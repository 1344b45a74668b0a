//! The threads that all indexes of a process share. They start with the first task, and sleep until
//! one is due.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Once;
use std::time::Instant;

use parking_lot::{Condvar, Mutex, MutexGuard};

/// Each kind of work has its own threads, so that slow work never delays the more urgent.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Lane {
    Refresh,
    Flush,
    Merge,
}

/// At this niceness a merge gets a tenth of a core that a query wants too.
#[cfg(target_os = "linux")]
const MERGE_NICENESS: i32 = 10;

type Job = Box<dyn FnOnce() + Send>;
/// By when they are due, and then by arrival.
type Timetable = BTreeMap<(Instant, u64), Job>;

struct Jobs {
    /// With the number of arrivals so far.
    waiting: Mutex<(Timetable, u64)>,
    added: Condvar,
}

static LANES: [Jobs; 3] =
    [const { Jobs { waiting: Mutex::new((BTreeMap::new(), 0)), added: Condvar::new() } }; 3];

pub(super) fn run_at(lane: Lane, due: Instant, job: impl FnOnce() + Send + 'static) {
    // Threads inherit a niceness, so all are started at once, by a thread that is none of them.
    static STARTED: Once = Once::new();
    STARTED.call_once(start);
    let jobs = &LANES[lane as usize];
    let (waiting, arrivals) = &mut *jobs.waiting.lock();
    *arrivals += 1;
    waiting.insert((due, *arrivals), Box::new(job));
    jobs.added.notify_all();
}

fn start() {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    for (lane, name) in [(Lane::Refresh, "refresh"), (Lane::Flush, "flush"), (Lane::Merge, "merge")]
    {
        for _ in 0..(cores / 2).clamp(2, 8) {
            let thread = std::thread::Builder::new().name(format!("nostos-{name}"));
            thread.spawn(move || work(lane)).expect("the system starts a thread");
        }
    }
}

fn work(lane: Lane) {
    // Elsewhere the call would slow the whole process. If it fails, merges only yield less.
    #[cfg(target_os = "linux")]
    if lane == Lane::Merge {
        let _ = rustix::process::nice(MERGE_NICENESS);
    }
    let Jobs { waiting, added } = &LANES[lane as usize];
    let mut waiting = waiting.lock();
    loop {
        match waiting.0.first_entry() {
            None => added.wait(&mut waiting),
            Some(first) if first.key().0 <= Instant::now() => {
                let job = first.remove();
                // A bug in one index's work must not take a thread from all the others.
                let _ = MutexGuard::unlocked(&mut waiting, || catch_unwind(AssertUnwindSafe(job)));
            }
            Some(first) => {
                let due = first.key().0;
                added.wait_until(&mut waiting, due);
            }
        }
    }
}
