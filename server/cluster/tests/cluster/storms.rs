//! Seeded runs of clients and faults.

use nostos_oracle::disk::Fault;
use serde_json::json;

use crate::faults::{DESTRUCTIVE, HARMLESS, Mishap, Moment};
use crate::seeds::{self, tally};
use crate::workload::INDEX;
use crate::world::{MS, World};

const ROUNDS: u64 = 3;

fn storm(seed: u64) {
    let mut world = World::new(seed);
    let size = [1, 2, 3, 3, 3, 3, 3, 4, 4, 5][world.rng.usize(..10)];
    // Any column with enough documents is too large.
    let settings = json!({
        "number_of_shards": ([1, 2, 2][world.rng.usize(..3)]),
        "number_of_replicas": ([0, 1, 1, 1, 1, 1, 1, 1, 3][world.rng.usize(..9)]),
        "split_size": "100b",
    });
    world = world.with_cluster(size, settings);
    world.workload.is_running = true;
    world.wait(500 * MS);
    (0..ROUNDS).for_each(|_| round(&mut world));
    let documents = world.judge();
    let history = world.workload.client.0.borrow();
    let events: usize = history.events.values().map(Vec::len).sum();
    tally("events of documents", events);
    tally("searches", history.searches.len());
    tally("simulated seconds", world.sim.elapsed().as_secs());
    let steps: Vec<_> = world.nodes.iter().map(|node| node.disk.steps()).collect();
    println!("{:?} {steps:?} {documents:?}", history.now);
}

fn round(world: &mut World) {
    let moment = [Moment::Any, Moment::Split, Moment::Transfer][world.rng.usize(..3)];
    let mut mishap = world.rng.choice(HARMLESS).unwrap();
    if world.rng.u32(..4) == 0 {
        world.settle();
        let copies = world.meta().index(INDEX).unwrap().mapping.grid().copies;
        if world.serving().len().min(copies) >= 3 {
            mishap = world.rng.choice(DESTRUCTIVE).unwrap();
        }
    }
    let centre = world.provoke(moment);
    let moment = if centre.is_some() { moment } else { Moment::Any };
    let victim = centre.filter(|_| world.rng.bool());
    strike(world, mishap, victim, moment);
    for _ in 0..[0, 0, 0, 1, 1, 4][world.rng.usize(..6)] {
        let (pause, second) = (world.rng.u32(..1200), world.rng.choice(HARMLESS).unwrap());
        world.wait(pause * MS);
        if world.rng.u32(..3) == 0 {
            world.heal();
        }
        strike(world, second, None, Moment::Any);
    }
    let longest = [300, 2000, 2000, 6500][world.rng.usize(..4)];
    let times = [world.rng.u32(longest / 2..longest), world.rng.u32(..1500)];
    world.wait(times[0] * MS);
    world.heal();
    world.wait(times[1] * MS);
}

fn strike(world: &mut World, mishap: Mishap, victim: Option<usize>, moment: Moment) {
    let victim = victim.or_else(|| world.pick(world.those(|node| node.process.is_some())));
    if victim.is_some_and(|victim| world.strike(mishap, victim)) {
        tally(format_args!("{mishap:?} at {moment:?}"), 1);
    }
}

#[test]
fn clusters_keep_their_promises_through_faults() {
    let seeds = seeds::chosen(0..60);
    let tallies = seeds::pass(seeds.clone(), storm);
    // A short run has to hit both moments, and a long one has to with every mishap.
    for moment in [Moment::Split, Moment::Transfer] {
        let was_hit = |mishap| tallies.contains_key(&format!("{mishap:?} at {moment:?}"));
        let missed: Vec<_> =
            HARMLESS.iter().chain(&DESTRUCTIVE).filter(|it| !was_hit(*it)).collect();
        let most = match seeds.end - seeds.start {
            ..20 => usize::MAX,
            20..1000 => HARMLESS.len() + DESTRUCTIVE.len() - 1,
            _ => 0,
        };
        assert!(missed.len() <= most, "{missed:?} never struck at a {moment:?}");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_seed_repeats_exactly() {
    for seed in 0..2 {
        assert_eq!(seeds::run(seed, storm), seeds::run(seed, storm));
    }
}

/// Cuts the power of all nodes, whose disks only pretend to sync the log if the seed is odd.
fn power_cuts(seed: u64) {
    let mut world = World::new(seed / 2).with_cluster(3, json!({}));
    if seed % 2 == 1 {
        world.nodes.iter().for_each(|node| node.disk.skip_syncs("log.next"));
    }
    world.workload.is_running = true;
    world.wait(1900 * MS);
    (0..3).for_each(|number| world.crash(number, Fault::PowerLoss));
    world.heal();
    world.judge();
}

#[test]
fn a_planted_fault_is_caught_and_its_failure_repeats() {
    let run = |seed| seeds::run(seed, power_cuts);
    let mut failures = (0..40).filter_map(|n| Some((n, run(2 * n + 1).err()?)));
    let (n, failure) = failures.find(|(_, it)| it.contains("history:")).expect("a write is lost");
    run(2 * n).expect("the same run passes on honest disks");
    assert!(!cfg!(target_os = "linux") || run(2 * n + 1) == Err(failure));
}
