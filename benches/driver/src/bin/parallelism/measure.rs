//! Runs searches on the real executor.

use std::sync::Arc;
use std::sync::mpsc::{Sender, channel};
use std::time::{Duration, Instant};

use nostos_engine::{Executor, Job, Phase, Profile, Snapshot};

use crate::{Degree, Result, Search};

/// A timer may wake an idle machine this late.
const OVERSLEEP: Duration = Duration::from_micros(500);

pub struct Bench {
    pub executor: Executor,
    pub snapshot: Arc<Snapshot>,
}

/// One run of a search.
pub struct Sample {
    /// From when it was due, and from when a worker began it, to its end.
    pub nanos: u64,
    pub own_nanos: u64,
    pub phases: Vec<Phase>,
}

impl Sample {
    pub fn waited_nanos(&self) -> u64 {
        self.nanos - self.own_nanos
    }
}

impl Bench {
    fn submit(
        &self,
        (search, degree, is_profiled): (&Arc<Search>, Degree, bool),
        due: Instant,
        done: &Sender<Sample>,
    ) -> Result<Job> {
        let (snapshot, search, done, mut options) =
            (self.snapshot.clone(), search.clone(), done.clone(), search.options);
        options.threads = if let Degree::Fixed(threads) = degree { Some(threads) } else { None };
        Ok(self.executor.submit(None, move || {
            let run =
                || drop(snapshot.search(&search.query, &options).expect("it succeeded before"));
            let (began, mut phases) = (Instant::now(), Vec::new());
            if is_profiled {
                phases = Profile::of(run).1.phases
            } else {
                run()
            }
            let ended = Instant::now();
            let [nanos, own_nanos] = [due, began].map(|start| (ended - start).as_nanos() as u64);
            let _ = done.send(Sample { nanos, own_nanos, phases });
        })?)
    }

    pub fn alone(&self, search: &Arc<Search>, degree: Degree, is_profiled: bool) -> Result<Sample> {
        let (done, samples) = channel();
        let _job = self.submit((search, degree, is_profiled), Instant::now(), &done)?;
        Ok(samples.recv()?)
    }

    /// An open loop: a search's time counts from when it was due, however late it was sent.
    pub fn respond(&self, degree: Degree, arrivals: &[(u64, Arc<Search>)]) -> Result<Vec<Sample>> {
        let ((done, results), began) = (channel(), Instant::now());
        let (mut jobs, mut samples) = (Vec::new(), Vec::new());
        for (nanos, search) in arrivals {
            let due = began + Duration::from_nanos(nanos - arrivals[0].0);
            let left = || due.saturating_duration_since(Instant::now());
            std::thread::sleep(left().saturating_sub(OVERSLEEP));
            samples.extend(results.try_iter());
            // Watching the clock is exact, and takes nothing from workers that are idle.
            while samples.len() == jobs.len() && !left().is_zero() {
                std::hint::spin_loop();
            }
            std::thread::sleep(left());
            // A full queue delays the sender, and that delay is counted.
            while self.executor.waiting() >= 500 {
                std::thread::sleep(Duration::from_millis(1));
            }
            jobs.push(self.submit((search, degree, false), due, &done)?);
        }
        drop(done);
        samples.extend(results);
        Ok(samples)
    }

    /// Each search's best response time of three on an idle executor, with one thread and adaptive.
    pub fn one_at_a_time(&self, searches: &[Arc<Search>]) -> Result<[(Degree, Vec<u64>); 2]> {
        let mut best = [Degree::Fixed(1), Degree::Adaptive]
            .map(|degree| (degree, vec![u64::MAX; searches.len()]));
        for _ in 0..3 {
            for (degree, best) in &mut best {
                for (search, best) in searches.iter().zip(best) {
                    *best = self.alone(search, *degree, false)?.nanos.min(*best);
                }
            }
        }
        Ok(best)
    }
}
