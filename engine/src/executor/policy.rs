//! How many workers a search deserves.
//!
//! The degree `p` minimises `T_p + K * T_p * p / N`: the search's own time on `p` workers, plus the
//! delay that it causes the `K` jobs that wait for `N` cores (Jeon and others, 2013). `T_p` comes
//! from two things that are learned from the searches that run: the time that a kind of workload
//! takes on one worker, and the share of a given time that more workers do not shorten.
//!
//! This knows no clock and no thread, so a simulation can run it as it is.

use std::hash::BuildHasher;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

/// Nanoseconds until a sleeping worker has begun, and those that waking one costs the leader.
const WAKE_NANOS: f32 = 25_000.0;
const INVITE_NANOS: f32 = 3_000.0;
/// What is assumed before anything is learned.
const NANOS_PER_POSTING: f32 = 2.0;
const SERIAL_SHARE: f32 = 0.03;
/// The share by which each further worker adds to the work, which no one search shows. A second
/// adds 3% on average and up to 20%, and the simulation in `parallelism` does best with this.
const WASTE_SHARE: f32 = 0.08;
/// How far one observation moves what was learned.
const RATE: f32 = 0.125;
const CLASSES: usize = 4096;

/// What is known of some work before it runs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Workload {
    /// How many hits it ranks. A count has 0.
    pub limit: u64,
    /// Whether it reads positions.
    pub has_phrase: bool,
    /// Whether it may skip by bounds.
    pub prunes: bool,
    /// Its terms.
    pub terms: u64,
    /// The most documents that it can match.
    pub matches: u64,
    /// The postings of its rarest clause.
    pub rarest: u64,
    /// The keys that it sorts by, or its aggregations.
    pub values: u64,
}

/// A prediction for one [`Workload`].
#[derive(Clone, Copy, Debug)]
pub struct Forecast {
    class: usize,
    nanos: f32,
}

/// A number that several threads refine without a lock. A lost update only slows the learning.
#[derive(Default)]
struct Average(AtomicU32);

impl Average {
    fn get(&self) -> Option<f32> {
        Some(f32::from_bits(self.0.load(Relaxed))).filter(|&value| value > 0.0)
    }

    fn move_towards(&self, value: f32, rate: f32) {
        let moved = self.get().map_or(value, |old| old + rate * (value - old));
        self.0.store(moved.max(f32::MIN_POSITIVE).to_bits(), Relaxed);
    }
}

/// Picks degrees of parallelism, and learns from what came of them.
pub struct Policy {
    cores: usize,
    /// The time on one worker, by class of workload.
    nanos: Box<[Average]>,
    /// The serial share of Amdahl's law, by the logarithm of the time.
    serial: [Average; 64],
}

impl Policy {
    /// A policy for this many workers, which has learned nothing yet.
    pub fn new(cores: usize) -> Self {
        let nanos = (0..CLASSES).map(|_| Average::default()).collect();
        Self {
            cores,
            nanos,
            serial: std::array::from_fn(|_| Average(SERIAL_SHARE.to_bits().into())),
        }
    }

    pub(super) fn cores(&self) -> usize {
        self.cores
    }

    /// Predicts from the workloads of about the same sizes.
    pub fn forecast(&self, workload: &Workload) -> Forecast {
        let [limit, terms, matches, rarest] =
            [workload.limit, workload.terms, workload.matches, workload.rarest]
                .map(|size| (2 * size + 1).ilog2().into());
        let class = Workload { limit, terms, matches, rarest, ..*workload };
        let class = foldhash::fast::FixedState::default().hash_one(class) as usize % CLASSES;
        let guess = NANOS_PER_POSTING * (workload.rarest * workload.terms) as f32;
        Forecast { class, nanos: self.nanos[class].get().unwrap_or(guess) }
    }

    /// The number of workers for work that has had `spent_nanos` of theirs, and has `tasks_left`,
    /// while `waiting` jobs have none.
    pub fn degree(
        &self,
        forecast: Forecast,
        spent_nanos: u64,
        tasks_left: usize,
        waiting: usize,
    ) -> usize {
        // Times are heavy-tailed: what has outlived its forecast tends to take as long again.
        let nanos = (forecast.nanos - spent_nanos as f32).max(spent_nanos as f32);
        if nanos < WAKE_NANOS {
            return 1;
        }
        let serial = self.serial(nanos).get().unwrap_or(SERIAL_SHARE);
        let cost = |degree: usize| {
            let (p, start) = (degree as f32, if degree > 1 { WAKE_NANOS } else { 0.0 });
            let shared = (1.0 - serial) * (1.0 + WASTE_SHARE * (p - 1.0)) / p;
            let time = nanos * (serial + shared) + start + INVITE_NANOS * (p - 1.0);
            time * (1.0 + waiting as f32 * p / self.cores as f32)
        };
        (1..=self.cores.min(tasks_left)).min_by(|&a, &b| cost(a).total_cmp(&cost(b))).unwrap_or(1)
    }

    /// Learns that work took `spent_nanos` of its workers' time in all.
    pub fn learn_time(&self, forecast: Forecast, spent_nanos: u64) {
        self.nanos[forecast.class].move_towards(spent_nanos as f32, RATE);
        // A bad share is slowly forgotten, or it would never be put to the test again.
        self.serial(spent_nanos as f32).move_towards(SERIAL_SHARE, RATE / 256.0);
    }

    /// Learns that `degree` workers, all idle before, did `spent_nanos` of work in `elapsed_nanos`.
    pub fn learn_speed_up(&self, degree: usize, spent_nanos: u64, elapsed_nanos: u64) {
        let (p, spent) = (degree as f32, spent_nanos.max(1) as f32);
        let time = elapsed_nanos as f32 - WAKE_NANOS - INVITE_NANOS * (p - 1.0);
        if degree > 1 {
            self.serial(spent)
                .move_towards(((p * time / spent - 1.0) / (p - 1.0)).clamp(0.0, 1.0), RATE);
        }
    }

    fn serial(&self, nanos: f32) -> &Average {
        &self.serial[(nanos as u64 | 1).ilog2() as usize]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn taught(policy: &Policy, rarest: u64, nanos: u64) -> Forecast {
        let workload = Workload { rarest, terms: 2, ..Workload::default() };
        policy.learn_time(policy.forecast(&workload), nanos);
        policy.forecast(&workload)
    }

    #[test]
    fn the_degree_falls_with_the_load_and_the_time() {
        let policy = Policy::new(12);
        let (heavy, light) = (taught(&policy, 1, 20_000_000), taught(&policy, 1_000_000, 20_000));
        let degrees = [0, 3, 20, 2000].map(|waiting| policy.degree(heavy, 0, 100, waiting));
        assert!(
            degrees.is_sorted_by(|a, b| a > b) && degrees[0] == 12 && degrees[3] == 1,
            "{degrees:?}"
        );
        assert_eq!(policy.degree(heavy, 0, 3, 0), 3);
        assert_eq!(policy.degree(light, 0, 100, 0), 1);
    }

    #[test]
    fn work_that_outlives_its_forecast_gains_workers() {
        let policy = Policy::new(4);
        assert_eq!(policy.degree(taught(&policy, 1, 10_000), 1_000_000, 100, 0), 4);
    }

    #[test]
    fn work_that_does_not_speed_up_stays_on_one_worker() {
        let policy = Policy::new(4);
        let forecast = taught(&policy, 1, 1_500_000);
        (0..50).for_each(|_| policy.learn_speed_up(4, 1_500_000, 1_600_000));
        assert_eq!(policy.degree(forecast, 0, 100, 0), 1);
    }
}
