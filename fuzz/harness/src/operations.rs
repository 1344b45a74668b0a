//! Any sequence of writes, refreshes, flushes, merges, reopenings and faults of the disk.

use nostos_oracle::disk::{Fault, SimulatedDisk};
use nostos_oracle::simulation::{Scale, Simulation, Step};

const MAX_STEPS: usize = 60;

/// Each two bytes are a step and its seed, or a fault and how soon it strikes.
pub fn run(input: &[u8]) {
    let disk = SimulatedDisk::new(input.len() as u64);
    let mut simulation = Simulation::new(disk.clone(), Scale { ids: 10, batch: 4, queries: 1 });
    for &[kind, seed] in input.as_chunks().0.iter().take(MAX_STEPS) {
        if kind < 224 {
            simulation.step(Step::from_byte(kind), seed.into());
        } else {
            disk.fail_after(u64::from(seed % 32), Fault::ALL[usize::from(kind) % Fault::ALL.len()]);
        }
    }
    simulation.finish();
}

#[test]
fn any_sequence_follows_the_model() {
    for seed in 0..300 {
        let mut input = [0; 2 * MAX_STEPS];
        fastrand::Rng::with_seed(seed).fill(&mut input);
        run(&input);
    }
}
