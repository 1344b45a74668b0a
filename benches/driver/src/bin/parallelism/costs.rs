//! What the searches and the executor cost on this machine. The simulation runs on these.

use std::sync::Arc;
use std::time::Duration;

use nostos_engine::{Document, Query, SearchOptions, Snapshot, Workload};

use crate::measure::{Bench, Sample};
use crate::{Degree, Result, simulate};

const ROUNDS: usize = 7;
/// Long enough for the workers to fall asleep.
const PAUSE: Duration = Duration::from_millis(2);

/// A query under one of the race's commands, and what it costs.
#[derive(Clone)]
pub struct Search {
    pub query: Query,
    pub options: SearchOptions,
    /// Its time on one worker, and the tasks of each of its phases there.
    pub nanos: u64,
    pub phases: Vec<(Workload, Vec<u64>)>,
    /// The share by which a second worker makes its tasks longer.
    pub waste: f64,
}

impl Search {
    pub fn slowed(&self, factor: f64) -> Self {
        let mut slowed = self.clone();
        let tasks = slowed.phases.iter_mut().flat_map(|(_, tasks)| tasks);
        tasks.chain([&mut slowed.nanos]).for_each(|nanos| *nanos = (*nanos as f64 * factor) as u64);
        slowed
    }
}

/// Times each query under each command: the best of three, after one run that verifies its pages.
pub fn survey(snapshot: &Snapshot, files: &[String]) -> Result<Vec<Arc<Search>>> {
    let commands = [10, 100, 1000]
        .map(SearchOptions::top)
        .into_iter()
        .chain([0, 10].map(|limit| SearchOptions::top(limit).counted()));
    let lines = files.iter().map(std::fs::read_to_string).collect::<std::io::Result<String>>()?;
    let mut searches = Vec::new();
    for line in lines.lines() {
        let line = Document::parse(line)?;
        let text = line.scalar("query")?.ok_or("a line has no query")?;
        let query = Query::search_box(snapshot.mapping(), text);
        for options in commands.clone() {
            snapshot.search(&query, &options)?;
            let time = |_| {
                let began = std::time::Instant::now();
                drop(snapshot.search(&query, &options));
                began.elapsed().as_nanos() as u64
            };
            let (query, nanos) = (query.clone(), (0..3).map(time).min().unwrap_or(0));
            searches.push(Arc::new(Search {
                query,
                options,
                nanos,
                phases: Vec::new(),
                waste: 0.0,
            }));
        }
    }
    Ok(searches)
}

fn median(values: impl Iterator<Item = u64>) -> u64 {
    let mut values = Vec::from_iter(values);
    values.sort_unstable();
    values[values.len() / 2]
}

/// Runs the searches in turn, on one worker and on two, so that each finds the processor's caches
/// as in a mix. Returns them with their costs, and the time that a worker takes to wake.
pub fn calibrate(bench: &Bench, searches: &[Arc<Search>]) -> Result<(Vec<Arc<Search>>, u64)> {
    let mut samples: Vec<[Vec<Sample>; 2]> = searches.iter().map(|_| Default::default()).collect();
    for helpers in (0..2 * ROUNDS).map(|round| round % 2) {
        for (search, samples) in searches.iter().zip(&mut samples) {
            std::thread::sleep(PAUSE);
            samples[helpers].push(bench.alone(search, Degree::Fixed(1 + helpers), true)?);
        }
    }
    let wake_nanos = median(samples.iter().flatten().flatten().map(Sample::waited_nanos));
    let calibrated = |(search, [one, two]): (&Arc<Search>, &[Vec<Sample>; 2])| {
        let phases = one[0].phases.iter().enumerate().map(|(number, phase)| {
            let task = |task: usize| {
                median(one.iter().map(|run| run.phases[number].task_nanos[task].into()))
            };
            (phase.workload, (0..phase.task_nanos.len()).map(task).collect())
        });
        let [nanos, shared] = [one, two].map(|runs| median(runs.iter().map(|run| run.own_nanos)));
        let search = Search { nanos, phases: phases.collect(), ..Search::clone(search) };
        let [ideal, doubled] = [0.0, 1.0].map(|waste| {
            let arrival = [(0, Arc::new(Search { waste, ..search.clone() }))];
            (simulate::respond(2, Degree::Fixed(2), wake_nanos, &arrival)[0] - wake_nanos) as f64
        });
        Arc::new(Search { waste: ((shared as f64 - ideal) / (doubled - ideal)).max(0.0), ..search })
    };
    Ok((searches.iter().zip(&samples).map(calibrated).collect(), wake_nanos))
}
