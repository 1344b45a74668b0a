//! Runs searches on the real executor.

use std::sync::Arc;
use std::sync::mpsc::{Sender, channel};
use std::time::{Duration, Instant};

use nostos_engine::{Executor, Job, Snapshot};

use crate::{Degree, Result, Search};

pub fn nanos(work: impl FnOnce()) -> u64 {
    let began = Instant::now();
    work();
    began.elapsed().as_nanos() as u64
}

/// Submits a search, which sends its response time, counted from `due`.
fn submit(
    executor: &Executor,
    snapshot: &Arc<Snapshot>,
    degree: Degree,
    search: &Arc<Search>,
    due: Instant,
    done: &Sender<u64>,
) -> Result<Job> {
    let (snapshot, search, done, mut options) =
        (snapshot.clone(), search.clone(), done.clone(), search.options);
    options.threads = if let Degree::Fixed(threads) = degree { Some(threads) } else { None };
    Ok(executor.submit(None, move || {
        snapshot.search(&search.query, &options).expect("the search succeeded before");
        let _ = done.send(due.elapsed().as_nanos() as u64);
    })?)
}

/// An open loop: a search's time counts from when it was due, however late it was sent.
pub fn respond(
    executor: &Executor,
    snapshot: &Arc<Snapshot>,
    degree: Degree,
    arrivals: &[(u64, Arc<Search>)],
) -> Result<Vec<u64>> {
    let ((done, times), began, mut jobs) = (channel(), Instant::now(), Vec::new());
    for (nanos, search) in arrivals {
        let due = began + Duration::from_nanos(nanos - arrivals[0].0);
        std::thread::sleep(due.saturating_duration_since(Instant::now()));
        // A full queue delays the sender, and that delay is counted.
        while executor.waiting() >= 500 {
            std::thread::sleep(Duration::from_millis(1));
        }
        jobs.push(submit(executor, snapshot, degree, search, due, &done)?);
    }
    drop(done);
    Ok(times.iter().collect())
}

/// Each search's best response time of three on an idle executor, with one thread and adaptive.
pub fn one_at_a_time(
    executor: &Executor,
    snapshot: &Arc<Snapshot>,
    searches: &[Arc<Search>],
) -> Result<[(Degree, Vec<u64>); 2]> {
    let (done, times) = channel();
    let mut best =
        [Degree::Fixed(1), Degree::Adaptive].map(|degree| (degree, vec![u64::MAX; searches.len()]));
    for _ in 0..3 {
        for (degree, best) in &mut best {
            for (search, best) in searches.iter().zip(best) {
                let _job = submit(executor, snapshot, *degree, search, Instant::now(), &done)?;
                *best = times.recv()?.min(*best);
            }
        }
    }
    Ok(best)
}
