//! Runs each seed in a process of its own, in which nothing else is random.
//!
//! `NOSTOS_SEEDS=0..2000` chooses the seeds. `NOSTOS_SEED=7` runs one seed of one test in the
//! foreground, and `NOSTOS_LOG=nostos_cluster=debug` then adds the nodes' logs.
//!
//! tokio wakes the waiters of a `watch` in a random order, and seeds that from a counter of the
//! process and from the keys of `HashMap`. A new process fixes the first, and [`getrandom`] the second.

use std::collections::BTreeMap;
use std::ops::Range;
use std::process::{Command, exit};
use std::time::Duration;
use std::{env, fmt, thread};

use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::format::Writer;
use tracing_subscriber::prelude::*;

/// A simulation that takes this long spins without letting its clock advance.
const PATIENCE: Duration = Duration::from_mins(2);
const TALLY: &str = "tally: ";

/// Takes the place of the C library's, as the standard library allows.
///
/// # Safety
///
/// `buffer` has room for `length` bytes.
#[cfg(target_os = "linux")]
#[expect(unsafe_code)]
#[unsafe(no_mangle)]
unsafe extern "C" fn getrandom(buffer: *mut u8, length: usize, _flags: u32) -> isize {
    // SAFETY: The caller vouches for the room.
    unsafe { buffer.write_bytes(0x5a, length) };
    length as isize
}

/// The seeds that the environment asks for, or else `sample`.
pub fn chosen(sample: Range<u64>) -> Range<u64> {
    let Ok(text) = env::var("NOSTOS_SEEDS") else { return sample };
    let (start, end) = text.split_once("..").expect("NOSTOS_SEEDS is a range, such as 0..100");
    start.parse().unwrap()..end.parse().unwrap()
}

/// What `simulate` prints with that seed, or why it panics. A test may use only one `simulate`.
pub fn run(seed: u64, simulate: fn(u64)) -> Result<String, String> {
    if let Ok(seed) = env::var("NOSTOS_SEED") {
        prepare();
        simulate(seed.parse().expect("NOSTOS_SEED is a number"));
        exit(0);
    }
    let output = Command::new(env::current_exe().unwrap())
        .args(["--exact", thread::current().name().unwrap(), "--nocapture"])
        .env("NOSTOS_SEED", seed.to_string())
        .output()
        .unwrap();
    match output.status.success() {
        true => Ok(String::from_utf8_lossy(&output.stdout).into()),
        false => Err(format!("NOSTOS_SEED={seed}: {}", String::from_utf8_lossy(&output.stderr))),
    }
}

/// Adds a figure to the report of [`pass`].
pub fn tally(name: impl fmt::Display, figure: impl fmt::Display) {
    println!("{TALLY}{name}={figure}");
}

/// Asserts that `simulate` passes with each seed. Prints and returns what it has tallied.
pub fn pass(seeds: Range<u64>, simulate: fn(u64)) -> BTreeMap<String, Vec<u64>> {
    let (mut tallies, mut failures) = (BTreeMap::<_, Vec<u64>>::new(), Vec::new());
    for seed in seeds.clone() {
        let output = run(seed, simulate).unwrap_or_else(|failure| {
            println!("{failure}");
            failures.push(seed);
            String::new()
        });
        for line in output.lines().filter_map(|line| line.strip_prefix(TALLY)) {
            let (name, figure) = line.split_once('=').unwrap();
            tallies.entry(name.to_owned()).or_default().push(figure.parse().unwrap());
        }
    }
    for (name, figures) in &mut tallies {
        figures.sort_unstable();
        let (sum, count) = (figures.iter().sum::<u64>(), figures.len());
        println!(
            "{name}: {sum} in all, median {}, most {}",
            figures[count / 2],
            figures[count - 1]
        );
    }
    assert!(failures.is_empty(), "of {seeds:?}, these fail: {failures:?}");
    tallies
}

fn prepare() {
    // tokio would catch the panic of a node's task.
    std::panic::set_hook(Box::new(|panic| {
        eprintln!("{panic}");
        exit(1);
    }));
    thread::spawn(|| {
        thread::sleep(PATIENCE);
        panic!("the simulation hangs");
    });
    if let Ok(targets) = env::var("NOSTOS_LOG") {
        let targets: Targets = format!("turmoil::sim=info,{targets}").parse().unwrap();
        let clock: fn(&mut Writer) -> fmt::Result =
            |out| write!(out, "{:.3?}", turmoil::sim_elapsed().unwrap_or_default());
        let lines = tracing_subscriber::fmt::layer().with_timer(clock);
        tracing_subscriber::registry().with(lines).with(targets).init();
    }
}
