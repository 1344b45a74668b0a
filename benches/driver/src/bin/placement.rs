//! Simulates the placement of shards on many nodes, with the cluster's own code, and prints a table.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Instant;

use nostos_cluster::placement::{Slot, place};
use nostos_cluster::{GroupId, NodeId, Standing};

const NODES: usize = 1000;
const COPIES: usize = 3;
const SHARDS_PER_INDEX: u64 = 64;

/// Places the shards, and returns how many copies have moved and how many seconds that took.
fn run(nodes: &BTreeMap<NodeId, Standing>, shards: &mut [BTreeSet<NodeId>]) -> (usize, f64) {
    let (before, started) = (shards.to_vec(), Instant::now());
    let slot = |(number, holders)| Slot {
        group: GroupId(number),
        index: number / SHARDS_PER_INDEX,
        copies: COPIES,
        holders,
    };
    place(nodes, &mut (0..).zip(shards.iter_mut()).map(slot).collect::<Vec<_>>());
    let seconds = started.elapsed().as_secs_f64();
    (shards.iter().zip(&before).map(|(new, old)| new.difference(old).count()).sum(), seconds)
}

/// How far the fullest or the emptiest node is from the mean, as a share of that.
fn unevenness(nodes: &BTreeMap<NodeId, Standing>, shards: &[BTreeSet<NodeId>]) -> f64 {
    let mut loads: BTreeMap<_, _> = nodes.keys().map(|node| (node, 0.0)).collect();
    shards.iter().flatten().for_each(|node| *loads.entry(node).or_default() += 1.0);
    let mean = (COPIES * shards.len()) as f64 / nodes.len() as f64;
    loads.values().map(|load: &f64| (load / mean - 1.0).abs()).fold(0.0, f64::max)
}

fn main() {
    println!("### Placement on {NODES} nodes, simulated\n");
    println!("| Shards | Furthest from even | A join moves, of its fair share | Time to place |");
    println!("|--:|--:|--:|--:|");
    let mut random = fastrand::Rng::with_seed(1);
    for count in [2_500, 10_100, 50_200] {
        let mut join = || (NodeId(random.u64(..)), Standing::Active);
        let mut nodes: BTreeMap<_, _> = (0..NODES).map(|_| join()).collect();
        let mut shards = vec![BTreeSet::new(); count];
        run(&nodes, &mut shards);
        let (mut worst, mut most, mut slowest) = (unevenness(&nodes, &shards), 0.0, 0.0);
        for _ in 0..10 {
            nodes.extend([join()]);
            let (moved, seconds) = run(&nodes, &mut shards);
            let fair = (COPIES * count) as f64 / nodes.len() as f64;
            worst = unevenness(&nodes, &shards).max(worst);
            (most, slowest) = (f64::max(most, moved as f64 / fair), f64::max(slowest, seconds));
        }
        println!("| {count} | {:.1}% | {most:.2}x | {:.0} ms |", 100.0 * worst, 1e3 * slowest);
    }
    println!();
}
