//! Response times under Poisson arrivals, for fixed degrees of parallelism and the adaptive one:
//! measured on this machine's cores, and simulated for these and for more. Prints JSON Lines.

mod measure;
mod simulate;

use std::sync::Arc;

use nostos_engine::{Document, Executor, Phase, Profile, Query, SearchOptions, Snapshot};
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

/// A query under one of the race's commands, and what it costs on one worker.
struct Search {
    query: Query,
    options: SearchOptions,
    nanos: u64,
    phases: Vec<Phase>,
}

impl Search {
    fn slowed(&self, factor: f64) -> Self {
        let mut phases = self.phases.clone();
        phases
            .iter_mut()
            .flat_map(|phase| &mut phase.task_nanos)
            .for_each(|nanos| *nanos = (f64::from(*nanos) * factor) as u32);
        Self {
            query: self.query.clone(),
            options: self.options,
            nanos: (self.nanos as f64 * factor) as u64,
            phases,
        }
    }
}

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

/// Times each query under each command: the best of three, after one run that verifies its pages.
fn survey(snapshot: &Snapshot, files: &[String]) -> Result<Vec<Arc<Search>>> {
    let commands = [10, 100, 1000]
        .map(SearchOptions::top)
        .into_iter()
        .chain([0, 10].map(|limit| SearchOptions::top(limit).counted()));
    let mut searches = Vec::new();
    for line in
        files.iter().map(std::fs::read_to_string).collect::<std::io::Result<String>>()?.lines()
    {
        let query = Query::search_box(
            snapshot.mapping(),
            Document::parse(line)?.scalar("query")?.ok_or("a line has no query")?,
        );
        for options in commands.clone() {
            snapshot.search(&query, &options)?;
            let nanos = (0..3)
                .map(|_| measure::nanos(|| drop(snapshot.search(&query, &options))))
                .min()
                .unwrap_or(0);
            let phases = if nanos >= HEAVY_NANOS {
                Profile::of(|| snapshot.search(&query, &options)).1.phases
            } else {
                Vec::new()
            };
            searches.push(Arc::new(Search { query: query.clone(), options, nanos, phases }));
        }
    }
    Ok(searches)
}

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [folder, _, ..] = &arguments[..] else {
        return Err("usage: parallelism DIR QUERIES...".into());
    };
    let (snapshot, cores) =
        (Arc::new(Snapshot::open(folder)?), std::thread::available_parallelism()?.get());
    let (mut heavy, mut light) = (survey(&snapshot, &arguments[1..])?, Vec::new());
    light.extend(heavy.iter().filter(|search| search.nanos < LIGHT_NANOS).cloned());
    heavy.retain(|search| search.nanos >= HEAVY_NANOS);
    if heavy.is_empty() {
        return Err("no query takes a millisecond on this index".into());
    }
    report("heavy", 1, 0.0, Degree::Fixed(1), heavy.iter().map(|search| search.nanos).collect());

    let executor = Executor::new(cores)?;
    let degrees = |cores: usize| {
        [1, 2, 4, 12, 64]
            .into_iter()
            .filter(move |&threads| threads <= cores)
            .map(Degree::Fixed)
            .chain([Degree::Adaptive])
    };
    for (degree, nanos) in measure::one_at_a_time(&executor, &snapshot, &light)? {
        report("light", cores, 0.0, degree, nanos);
    }
    // Searches take longer in a mix, and side by side, than at their best. Loads and the
    // simulation go by what they take when all cores are kept busy with one each.
    let flood = arrivals(&heavy, cores, 1000.0, 250 * cores);
    let alone: u64 = flood.iter().map(|(_, search)| search.nanos).sum();
    let last = measure::respond(&executor, &snapshot, Degree::Fixed(1), &flood)?.into_iter().max();
    let slowdown = (last.unwrap_or(0) * cores as u64) as f64 / alone as f64;
    let heavy: Vec<_> = heavy.iter().map(|search| Arc::new(search.slowed(slowdown))).collect();
    // Teaches the policy, as a server's earlier searches would have.
    measure::respond(&executor, &snapshot, Degree::Adaptive, &arrivals(&heavy, cores, 0.5, 300))?;
    for load in LOADS {
        let arrivals = arrivals(&heavy, cores, load, (100.0 + 1000.0 * load) as usize * cores);
        let mut times: Vec<_> =
            degrees(cores).map(|degree| (degree, Vec::new(), Vec::new())).collect();
        // The degrees take turns, so that the machine's noise hits all alike.
        for slice in arrivals.chunks(arrivals.len().div_ceil(SLICES)) {
            for (degree, measured, simulated) in &mut times {
                measured.extend(measure::respond(&executor, &snapshot, *degree, slice)?);
                simulated.extend(simulate::respond(cores, *degree, slice));
            }
        }
        for (degree, measured, simulated) in times {
            report("measured", cores, load, degree, measured);
            report("simulated", cores, load, degree, simulated);
        }
    }
    for (cores, load) in
        SIMULATED_CORES.into_iter().flat_map(|cores| LOADS.map(|load| (cores, load)))
    {
        let arrivals = arrivals(&heavy, cores, load, 4000);
        for degree in degrees(cores).chain([Degree::ByLoad]) {
            report("simulated", cores, load, degree, simulate::respond(cores, degree, &arrivals));
        }
    }
    Ok(())
}
