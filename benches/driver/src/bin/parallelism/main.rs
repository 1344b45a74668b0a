//! Response times under Poisson arrivals, for fixed degrees of parallelism and the adaptive one:
//! measured on this machine's cores, and simulated for these and for more. Prints JSON Lines.

mod costs;
mod measure;
mod simulate;

use std::sync::Arc;

use costs::Search;
use measure::Bench;
use nostos_engine::{Executor, Snapshot};
use serde_json::json;

#[global_allocator]
static ALLOCATOR: nostos_allocator::Allocator = nostos_allocator::reusing();

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// A search is heavy from this time on one worker, and light below the other.
const HEAVY_NANOS: u64 = 1_000_000;
const LIGHT_NANOS: u64 = 20_000;
/// The work that arrives, as a share of what the cores can do on one worker each.
const LOADS: [f64; 5] = [0.1, 0.3, 0.5, 0.7, 0.9];
const SLICES: usize = 8;
const SIMULATED_CORES: [usize; 2] = [12, 64];

#[derive(Clone, Copy, PartialEq)]
enum Degree {
    Fixed(usize),
    /// An equal share of the cores for each search in the system, as if speed-up were linear.
    ByLoad,
    Adaptive,
}

impl Degree {
    fn name(self) -> String {
        match self {
            Self::Fixed(threads) => threads.to_string(),
            Self::ByLoad => "load alone".to_owned(),
            Self::Adaptive => "adaptive".to_owned(),
        }
    }
}

/// When each search arrives, in nanoseconds. All degrees get the same arrivals.
fn arrivals(
    searches: &[Arc<Search>],
    cores: usize,
    load: f64,
    count: usize,
) -> Vec<(u64, Arc<Search>)> {
    let mean =
        searches.iter().map(|search| search.nanos).sum::<u64>() as f64 / searches.len() as f64;
    let (mut rng, mut now) = (fastrand::Rng::with_seed(1), 0.0);
    let arrive = |_| {
        now -= mean / (cores as f64 * load) * (1.0 - rng.f64()).ln();
        (now as u64, searches[rng.usize(..searches.len())].clone())
    };
    (0..count).map(arrive).collect()
}

fn report(kind: &str, cores: usize, load: f64, degree: Degree, mut nanos: Vec<u64>) {
    nanos.sort_unstable();
    let [p95, p99] = [95, 99].map(|percent| nanos[nanos.len() * percent / 100] as f64 / 1e3);
    let mean = nanos.iter().sum::<u64>() as f64 / nanos.len() as f64 / 1e3;
    let (degree, searches) = (degree.name(), nanos.len());
    println!(
        "{}",
        json!({"kind": kind, "cores": cores, "load": load, "degree": degree, "searches": searches, "mean": mean, "p95": p95, "p99": p99})
    );
}

fn degrees(cores: usize) -> impl Iterator<Item = Degree> {
    let fixed = [1, 2, 4, 12, 64].into_iter().filter(move |&threads| threads <= cores);
    fixed.map(Degree::Fixed).chain([Degree::Adaptive])
}

/// How much longer `arrivals` took, on one worker each, than they do alone.
fn slowdown(samples: &[measure::Sample], arrivals: &[(u64, Arc<Search>)]) -> f64 {
    let taken: u64 = samples.iter().map(|sample| sample.own_nanos).sum();
    taken as f64 / arrivals.iter().map(|(_, search)| search.nanos).sum::<u64>() as f64
}

/// Measures each degree at one load, and simulates it on the same arrivals.
fn compare(bench: &Bench, searches: &[Arc<Search>], wake_nanos: u64, load: f64) -> Result<()> {
    let cores = bench.executor.threads();
    let arrivals = arrivals(searches, cores, load, (150.0 + 1000.0 * load) as usize * cores);
    let mut times: Vec<_> = degrees(cores).map(|degree| (degree, Vec::new(), Vec::new())).collect();
    // The degrees take turns, so that the machine's noise hits all alike.
    for slice in arrivals.chunks(arrivals.len().div_ceil(SLICES)) {
        let mut costed = Vec::new();
        for (degree, measured, simulated) in &mut times {
            let samples = bench.respond(*degree, slice)?;
            // The machine's speed drifts, so the simulation is told that of one worker just now.
            if *degree == Degree::Fixed(1) {
                let factor = slowdown(&samples, slice);
                costed.extend(slice.iter().map(|(at, one)| (*at, Arc::new(one.slowed(factor)))));
            }
            measured.extend(samples.iter().map(|sample| sample.nanos));
            simulated.extend(simulate::respond(cores, *degree, wake_nanos, &costed));
        }
    }
    for (degree, measured, simulated) in times {
        report("measured", cores, load, degree, measured);
        report("simulated", cores, load, degree, simulated);
    }
    Ok(())
}

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [folder, _, ..] = &arguments[..] else {
        return Err("usage: parallelism DIR QUERIES...".into());
    };
    let (snapshot, cores) =
        (Arc::new(Snapshot::open(folder)?), std::thread::available_parallelism()?.get());
    let (mut heavy, mut light) = (costs::survey(&snapshot, &arguments[1..])?, Vec::new());
    light.extend(heavy.iter().filter(|search| search.nanos < LIGHT_NANOS).cloned());
    heavy.retain(|search| search.nanos >= HEAVY_NANOS);
    if heavy.is_empty() || cores < 2 {
        return Err("this needs two cores, and a query that takes a millisecond".into());
    }
    let bench = Bench { executor: Executor::new(cores)?, snapshot };
    for (degree, nanos) in bench.one_at_a_time(&light)? {
        report("light", cores, 0.0, degree, nanos);
    }
    let (heavy, wake_nanos) = costs::calibrate(&bench, &heavy)?;
    report("heavy", 1, 0.0, Degree::Fixed(1), heavy.iter().map(|search| search.nanos).collect());
    let waste = heavy.iter().map(|search| search.waste).sum::<f64>() / heavy.len() as f64;
    eprintln!("a worker wakes in {wake_nanos} ns; a second one wastes {:.1}%", 100.0 * waste);
    // Searches take longer side by side. Loads go by what they take when all cores have one each.
    let flood = arrivals(&heavy, cores, 1000.0, 250 * cores);
    let factor = slowdown(&bench.respond(Degree::Fixed(1), &flood)?, &flood);
    let heavy: Vec<_> = heavy.iter().map(|search| Arc::new(search.slowed(factor))).collect();
    // Teaches the policy, as a server's earlier searches would have.
    bench.respond(Degree::Adaptive, &arrivals(&heavy, cores, 0.5, 300))?;
    LOADS.into_iter().try_for_each(|load| compare(&bench, &heavy, wake_nanos, load))?;
    for (cores, load) in
        SIMULATED_CORES.into_iter().flat_map(|cores| LOADS.map(|load| (cores, load)))
    {
        let arrivals = arrivals(&heavy, cores, load, 4000);
        for degree in degrees(cores).chain([Degree::ByLoad]) {
            let times = simulate::respond(cores, degree, wake_nanos, &arrivals);
            report("simulated", cores, load, degree, times);
        }
    }
    Ok(())
}
