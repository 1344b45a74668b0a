//! No fault of the disk loses an acknowledged write, or lets a refused one in.
//!
//! `NOSTOS_CRASH_CASES` sets how many cases are run.

use std::panic::catch_unwind;

use nostos_engine::disk::Disk;
use nostos_oracle::disk::{Fault, SimulatedDisk};
use nostos_oracle::simulation::{FOLDER, Scale};

use crate::model;

const SCALE: Scale = Scale { ids: 12, batch: 4, queries: 1 };
const STEPS: usize = 30;

#[derive(Clone, Copy, Debug)]
struct Case {
    seed: u64,
    step: u64,
    fault: Fault,
}

/// In every other run, the index is made in a folder that exists.
fn new_disk(seed: u64, step: u64) -> SimulatedDisk {
    let disk = SimulatedDisk::new(seed << 32 | step);
    if seed % 2 == 1 {
        disk.create_folder(FOLDER.as_ref()).unwrap();
    }
    disk
}

/// For one run after another: at each of its file operations a power loss, and one other fault.
fn cases() -> impl Iterator<Item = Case> {
    (0..).flat_map(|seed| {
        let disk = new_disk(seed, 0);
        model::run(disk.clone(), seed, SCALE, STEPS);
        (0..disk.steps()).flat_map(move |step| {
            let other = Fault::ALL[1 + fastrand::Rng::with_seed(seed << 32 | step).usize(..4)];
            [Fault::PowerLoss, other].map(|fault| Case { seed, step, fault })
        })
    })
}

/// Returns the number of file operations, unless a check fails.
fn run(Case { seed, step, fault }: Case, skipped_syncs: Option<&'static str>) -> Option<u64> {
    let run = || {
        let disk = new_disk(seed, step);
        disk.fail_after(step, fault);
        skipped_syncs.into_iter().for_each(|suffix| disk.skip_syncs(suffix));
        model::run(disk.clone(), seed, SCALE, STEPS);
        disk.steps()
    };
    catch_unwind(run).ok()
}

#[test]
fn a_fault_at_any_file_operation_loses_nothing() {
    let count = std::env::var("NOSTOS_CRASH_CASES").map_or(800, |count| count.parse().unwrap());
    for case in cases().take(count) {
        assert!(run(case, None).is_some(), "{case:?}");
    }
}

#[test]
fn a_case_repeats_exactly() {
    for case in cases().step_by(17).take(10) {
        assert_eq!(run(case, None).unwrap(), run(case, None).unwrap());
    }
}

#[test]
fn the_checks_catch_any_kind_of_sync_being_skipped() {
    for suffix in ["log.next", "manifest.next", ".seg", ".del", "/index", "/data"] {
        let caught = cases().step_by(7).take(500).find(|&case| run(case, Some(suffix)).is_none());
        assert!(caught.is_some_and(|case| run(case, None).is_some()), "{suffix}");
    }
}
