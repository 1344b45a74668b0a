//! What goes wrong, and the moments at which it does.

use std::collections::BTreeSet;

use nostos_cluster::GroupId;
use nostos_engine::Mapping;
use nostos_engine::disk::Disk;
use nostos_oracle::disk::{Fault, SimulatedDisk};
use serde_json::json;

use crate::node::{Node, member_folder};
use crate::workload::index;
use crate::world::{MS, World};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mishap {
    Halves,
    /// Halves, with one node that reaches both.
    Bridge,
    OneWay,
    Pause,
    CrashOne,
    CrashMost,
    CrashAll,
    PowerLossOne,
    PowerLossAll,
    /// A crash, with the next start at once.
    Bounce,
    Stop,
    NewAddress,
    FullDisk,
    DiskError,
    Join,
    Removal,
    /// Another `number_of_replicas`.
    Copies,
    Wipe,
    DamagedSegment,
    DamagedLog,
    DamagedManifest,
    DamagedVote,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Moment {
    Any,
    /// A node has made a half that has yet to take its parent's place.
    Split,
    /// A node has begun to receive a column's files, and has yet to install them.
    Transfer,
}

use Mishap::*;

/// A cluster has to survive any number of these at once.
#[rustfmt::skip]
pub const HARMLESS: [Mishap; 17] = [
    Halves, Bridge, OneWay, Pause, CrashOne, CrashMost, CrashAll, PowerLossOne, PowerLossAll, Bounce,
    Stop, NewAddress, FullDisk, DiskError, Join, Removal, Copies,
];
/// Each loses data, so it may strike only a cluster whose groups all have three sound replicas.
pub const DESTRUCTIVE: [Mishap; 5] =
    [Wipe, DamagedSegment, DamagedLog, DamagedManifest, DamagedVote];

impl World {
    /// Brings about a moment, and returns the node at which it is, if it comes.
    pub fn provoke(&mut self, moment: Moment) -> Option<usize> {
        let (asked, folder) = (self.pick(self.serving())?, member_folder());
        let before: Vec<_> = self.nodes.iter().map(|node| node.list(&folder)).collect();
        match moment {
            Moment::Any => return None,
            Moment::Split => {
                let columns = groups(&self.nodes[asked]).len();
                let writes = self.workload.fresh(14 + 5 * columns.min(3), false);
                let client = self.workload.client.clone();
                self.nodes[asked].spawn(async |cluster| client.write(cluster, writes).await);
            }
            Moment::Transfer if self.serving().len() > 3 => self.remove_node(asked),
            Moment::Transfer => drop(self.add_node()),
        }
        let mut named = BTreeSet::from([GroupId::META.to_string()]);
        self.watch(2500 * MS, |world| {
            named.extend(world.nodes.iter().flat_map(groups));
            world.nodes.iter().zip(&before).position(|(node, before)| {
                let is_sign = |name: &String| match (moment, name.split_once(['-', '.'])) {
                    (Moment::Transfer, Some((group, "incoming"))) => group.contains(|c| c != '0'),
                    (Moment::Split, Some((group, _))) => {
                        group.len() == 16 && !named.contains(group)
                    }
                    _ => false,
                };
                node.process.is_some() && node.list(&folder).difference(before).any(is_sign)
            })
        })
    }

    /// Tells whether it could strike. The node `victim` runs.
    pub fn strike(&mut self, mishap: Mishap, victim: usize) -> bool {
        self.say(format_args!("{mishap:?} at n{victim}"));
        let mut all = self.those(|node| node.process.is_some());
        self.rng.shuffle(&mut all);
        all.sort_by_key(|&number| number != victim);
        match mishap {
            Halves | Bridge | OneWay => return self.partition(mishap, &all),
            Pause => self.pause(victim),
            CrashOne => self.crash_soon(&[victim], Fault::Kill),
            CrashMost => self.crash_soon(&all[..=all.len() / 2], Fault::Kill),
            CrashAll => self.crash_soon(&all, Fault::Kill),
            PowerLossOne => self.crash_soon(&[victim], Fault::PowerLoss),
            PowerLossAll => self.crash_soon(&all, Fault::PowerLoss),
            NewAddress if !self.can_move() => return false,
            Bounce | NewAddress => {
                self.crash(victim, Fault::Kill);
                if mishap == NewAddress {
                    // Nodes that move at the same time need `--join` to find each other.
                    if self.nodes.iter().any(|node| node.port > 1) {
                        self.nodes[victim].join = self.seeds(victim);
                    }
                    self.nodes[victim].port += 1;
                }
                self.start(victim);
            }
            Stop | Copies if self.nodes[victim].cluster().is_none() => return false,
            Stop => {
                self.ask(victim, async |cluster| cluster.stop().await);
                self.crash(victim, Fault::Kill);
            }
            FullDisk => {
                for &number in &all[..if self.rng.bool() { 1 } else { all.len() }] {
                    self.nodes[number].disk.fail_after(self.rng.u64(..10), Fault::Full);
                }
            }
            DiskError => {
                let fault = if self.rng.bool() { Fault::Eio } else { Fault::FailedSync };
                self.nodes[victim].disk.fail_after(self.rng.u64(..20), fault);
            }
            Join => return self.add_node().is_some(),
            Removal if self.serving().len() > 3 && self.serving().contains(&victim) => {
                self.remove_node(victim);
            }
            Removal => return false,
            Copies => {
                let settings = json!({"number_of_replicas": ([0, 1, 3][self.rng.usize(..3)])});
                let remapped = self.ask(victim, async move |cluster| {
                    let change = |old: &Mapping| Ok(Some(old.with_settings(&settings)?));
                    cluster.remap(&*index(&cluster).await?, change).await
                });
                return matches!(remapped, Some(Ok(_)));
            }
            Wipe => self.wipe(victim),
            DamagedSegment => return self.damage(victim, ".seg"),
            DamagedLog => return self.damage(victim, ".log"),
            DamagedManifest => return self.damage(victim, "manifest"),
            DamagedVote => return self.damage(victim, "vote"),
        }
        true
    }

    /// A node that has yet to join knows only the addresses that it was given.
    fn can_move(&self) -> bool {
        self.those(|node| node.is_employed && node.cluster().is_none()).is_empty()
    }

    fn partition(&mut self, mishap: Mishap, all: &[usize]) -> bool {
        let bridges = usize::from(mishap == Bridge);
        if all.len() < 2 + bridges {
            return false;
        }
        let sides = &all[..all.len() - bridges];
        let ((near, far), coin) =
            (sides.split_at(self.rng.usize(1..=sides.len() / 2)), self.rng.bool());
        for (a, b) in near.iter().flat_map(|a| far.iter().map(move |b| (*a, *b))) {
            let (a, b) = (&*self.nodes[a].name, &*self.nodes[b].name);
            match (mishap, coin) {
                (OneWay, true) => self.sim.partition_oneway(a, b),
                (OneWay, false) => self.sim.partition_oneway(b, a),
                (_, true) => self.sim.partition(a, b),
                // The messages come late, as TCP's do.
                (_, false) => self.sim.hold(a, b),
            }
        }
        true
    }

    /// `turmoil` cannot stop one host's tasks. So its clock leaps ahead, as a paused process finds
    /// it, and for as long its threads stand still and its messages are held in both directions.
    fn pause(&mut self, victim: usize) {
        let time = self.rng.u32(1100..2500) * MS;
        let threads = self.nodes[victim].process.as_ref().unwrap().threads.clone();
        self.others(victim).for_each(|(name, other)| self.sim.hold(name, other));
        self.nodes[victim].spawn(async move |_| {
            threads.stall(2 * time);
            tokio::time::advance(time).await;
        });
        self.wait(time);
    }

    /// Ends processes between two of their next calls to the disk, or after a moment.
    fn crash_soon(&mut self, victims: &[usize], how: Fault) {
        if self.rng.bool() {
            for &number in victims {
                self.nodes[number].disk.fail_after(self.rng.u64(..20), how);
            }
            self.wait(50 * MS);
        }
        for &number in victims {
            if self.nodes[number].process.is_some() {
                self.crash(number, how);
            }
        }
    }

    pub fn wipe(&mut self, victim: usize) {
        self.crash(victim, Fault::Kill);
        let join = self.seeds(victim);
        let node = &mut self.nodes[victim];
        (node.disk, node.is_leaving, node.join) =
            (SimulatedDisk::new(self.rng.u64(..)), false, join);
    }

    /// Changes a byte of a file whose name ends so. The node goes on, or starts again.
    fn damage(&mut self, victim: usize, suffix: &str) -> bool {
        let (node, mut files) = (&self.nodes[victim], Vec::new());
        for folder in node.replica_folders() {
            let names = node.list(&folder).into_iter().filter(|name| name.ends_with(suffix));
            files.extend(names.map(|name| folder.join(name)));
        }
        files.retain(|path| node.disk.read(path).is_ok_and(|bytes| !bytes.is_empty()));
        let Some(path) = self.rng.choice(files) else { return false };
        node.disk.damage(&path, |bytes| {
            let at = self.rng.usize(..bytes.len());
            bytes[at] ^= self.rng.u8(1..);
        });
        self.say(format_args!("{} is damaged", path.display()));
        self.has_damage = true;
        // Only an opening reads the vote, all of the log, and the meta group's manifest.
        let is_meta = path.to_string_lossy().contains(&GroupId::META.to_string());
        if is_meta || matches!(suffix, ".log" | "vote") || self.rng.bool() {
            self.crash(victim, Fault::Kill);
        }
        true
    }
}

/// The columns' groups in a node's meta state.
fn groups(node: &Node) -> Vec<String> {
    let meta = node.cluster().map(|cluster| cluster.meta()).unwrap_or_default();
    meta.indexes.values().flat_map(|index| &index.columns).map(|it| it.group.to_string()).collect()
}
