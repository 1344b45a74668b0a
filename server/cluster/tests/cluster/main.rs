//! Whole clusters in a deterministic simulation: the real `Cluster` on `turmoil`'s network and clock,
//! and on simulated disks. `seeds` tells how to run more of them, and how to watch one.

mod faults;
mod history;
mod node;
mod operating;
mod seeds;
mod storms;
mod verdict;
mod workload;
mod world;
