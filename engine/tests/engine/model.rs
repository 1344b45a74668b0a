//! Any run of writes, refreshes, flushes, merges and reopenings gives the oracle's answers.

use nostos_oracle::disk::SimulatedDisk;
use nostos_oracle::simulation::{Scale, Simulation, Step};

/// Takes random steps.
pub fn run(disk: SimulatedDisk, seed: u64, scale: Scale, steps: usize) {
    let (mut rng, mut simulation) = (fastrand::Rng::with_seed(seed), Simulation::new(disk, scale));
    (0..steps).for_each(|_| simulation.step(Step::from_byte(rng.u8(..)), rng.u64(..)));
    simulation.finish();
}

#[test]
fn small_indexes_follow_the_model() {
    for seed in 0..12 {
        let scale = Scale { ids: [3, 30, 300][seed as usize % 3], batch: 20, queries: 10 };
        run(SimulatedDisk::new(seed), seed, scale, 200);
    }
}

#[test]
fn indexes_of_several_segments_with_bitmaps_follow_the_model() {
    let scale = Scale { ids: 10_000, batch: 1500, queries: 40 };
    let mut simulation = Simulation::new(SimulatedDisk::new(1), scale);
    for round in 0..10 {
        simulation.step(Step::Write, 2 * round);
        simulation.step(Step::Write, 2 * round + 1);
        simulation.step(Step::Refresh, 0);
        // The same queries each round, whose terms' deleted documents are then counted on.
        simulation.step(Step::Search, 0);
    }
    let stats = simulation.index().stats();
    assert!(stats.segments >= 8 && stats.deleted >= 2000, "{stats:?}");
    run(SimulatedDisk::new(1), 1, scale, 70);
}

#[test]
fn deletions_in_a_segment_of_several_chunks_follow_the_model() {
    let scale = Scale { ids: 400_000, batch: 40_000, queries: 25 };
    let mut simulation = Simulation::new(SimulatedDisk::new(2), scale);
    let mut seeds = 0..;
    let mut take = |simulation: &mut Simulation, steps: &[Step]| {
        steps.iter().zip(&mut seeds).for_each(|(&step, seed)| simulation.step(step, seed));
    };
    while simulation.index().snapshot().len() < 70_000 {
        take(&mut simulation, &[Step::Write, Step::Write, Step::Refresh]);
    }
    simulation.index().compact(1, |_| true).unwrap();
    take(&mut simulation, &[Step::Write, Step::Flush, Step::Reopen, Step::Search]);
    assert!(simulation.index().stats().deleted > 0);
}
