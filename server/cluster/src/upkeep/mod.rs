//! Makes what is on this node follow what the meta state wants.
//!
//! Each group that the node has, or should have, has one task, its `keeper`. That alone makes,
//! opens, repairs and removes the replica, and does the duties of `leading` when it leads. Every
//! step looks at how things are and does what is missing, so a crash anywhere loses nothing.

mod folders;
mod keeper;
mod leading;
mod repair;
mod trimming;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::sync::watch;
use tokio::task::JoinHandle;
use tokio::time::{MissedTickBehavior, interval};

pub(crate) use leading::{Enlist, Inquire};

use crate::{Cluster, Column, GroupId, IndexMeta, Meta, Span};

const TICK: Duration = Duration::from_millis(250);
/// A node sends the heartbeats of all its groups together, so that they share system calls. These
/// two set what idle groups cost, in the benchmark `idle`.
const TICKS_PER_HEARTBEAT: u64 = 2;
const TICKS_PER_SLOW_TICK: u64 = 4;

/// Which documents a group has.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Place {
    /// The index's id, or 0 for the meta group.
    pub index: u64,
    pub span: Span,
}

impl Place {
    pub fn group(self) -> GroupId {
        if self.index == 0 { GroupId::META } else { GroupId::of(self.index, self.span) }
    }

    /// Its column, if `meta` names it.
    pub fn column(self, meta: &Meta) -> Option<(&Arc<IndexMeta>, &Column)> {
        let index = meta.indexes.values().find(|index| index.id == self.index)?;
        let column = &index.columns[index.column_of(self.span.first)];
        (column.span == self.span).then_some((index, column))
    }

    /// Whether its index is deleted, or its halves have replaced it. A group that `meta` does not
    /// name may also be a half that is yet to replace its parent.
    fn is_obsolete(self, meta: &Meta) -> bool {
        let index = meta.indexes.values().find(|index| index.id == self.index);
        self.index != 0
            && index.is_none_or(|index| {
                index.columns[index.column_of(self.span.first)].span.last < self.span.last
            })
    }
}

#[derive(Default)]
pub(crate) struct Keepers {
    /// `None` once the node stops.
    tasks: Mutex<Option<BTreeMap<GroupId, JoinHandle<()>>>>,
    /// The folders that the start has found no keeper for.
    unplaced: Mutex<Vec<folders::Listed>>,
    /// Wakes the keepers of the replicas that have changed lately.
    tick: watch::Sender<()>,
    /// Wakes the others, less often.
    slow_tick: watch::Sender<()>,
    /// What keeps a replica from working well.
    pub problems: Mutex<BTreeMap<GroupId, String>>,
}

impl Keepers {
    pub async fn stop(&self) {
        let tasks = self.tasks.lock().take().unwrap_or_default();
        tasks.values().for_each(JoinHandle::abort);
        futures_util::future::join_all(tasks.into_values()).await;
    }
}

impl Cluster {
    /// Starts the keeper of a group, unless it runs. `generation` is that of its folder, if any.
    fn keep(self: &Arc<Self>, place: Place, generation: Option<u64>) {
        let mut tasks = self.keepers.tasks.lock();
        let Some(tasks) = tasks.as_mut() else { return };
        if tasks.get(&place.group()).is_none_or(JoinHandle::is_finished) {
            let keeper = keeper::Keeper::new(self.clone(), place, generation);
            tasks.insert(place.group(), tokio::spawn(keeper.run()));
        }
    }

    /// Starts the keepers of the replicas on the disk, and of the meta group.
    pub(crate) async fn keep_folders(self: &Arc<Self>) -> nostos_engine::Result<()> {
        let found = self.list_replicas(None).await?;
        *self.keepers.tasks.lock() = Some(BTreeMap::new());
        for listed in found {
            match listed.place {
                Some(place) => self.keep(place, Some(listed.generation)),
                None => self.keepers.unplaced.lock().push(listed),
            }
        }
        self.keep(Place::default(), None);
        Ok(())
    }

    pub(crate) async fn run_upkeep(self: Arc<Self>) {
        let heartbeats = async {
            let mut ticks = interval(TICK);
            ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
            for count in 0u64.. {
                ticks.tick().await;
                if count.is_multiple_of(TICKS_PER_HEARTBEAT) {
                    let groups: Vec<_> = self.groups.read().values().cloned().collect();
                    groups.iter().for_each(|group| group.beat());
                }
                if count.is_multiple_of(TICKS_PER_SLOW_TICK) {
                    self.keepers.slow_tick.send_replace(());
                }
                self.keepers.tick.send_replace(());
            }
        };
        let housework = async {
            let (mut meta, mut tick) = (self.meta.subscribe(), self.keepers.tick.subscribe());
            let mut lease = self.lease.subscribe();
            loop {
                tokio::select! {
                    biased;
                    _ = meta.changed() => {
                        self.keepers.tick.send_replace(());
                        self.keepers.slow_tick.send_replace(());
                    }
                    _ = lease.changed(), if self.leased_meta().is_none() => {}
                    _ = tick.changed() => self.tidy().await,
                }
                self.keep_wanted();
            }
        };
        tokio::join!(heartbeats, housework);
    }

    fn keep_wanted(self: &Arc<Self>) {
        let Some(meta) = self.leased_meta() else { return };
        for (index, column) in meta.columns() {
            if column.wanted.contains(&self.node()) || self.is_to_found(index, column.span) {
                self.keep(Place { index: index.id, span: column.span }, None);
            }
        }
    }

    /// Lets go of what has expired, and notes the addresses in the meta state.
    async fn tidy(&self) {
        let expired = (self.pins.sweep(), self.offers.sweep());
        if !expired.0.is_empty() || !expired.1.is_empty() {
            // Unmapping a removed file waits for the disk.
            self.host.workers.block(Box::new(move || drop(expired)));
        }
        self.remove_unplaced().await;
        let meta = self.meta();
        let groups = meta.columns().map(|(_, column)| column.group);
        self.routes.age(&groups.chain([GroupId::META]).collect());
        self.keepers.tasks.lock().iter_mut().for_each(|all| all.retain(|_, it| !it.is_finished()));
        {
            let mut identity = self.identity.write();
            meta.nodes.iter().for_each(|(&node, member)| identity.learn(node, &member.contact));
            identity.book.retain(|node, _| *node == self.node() || !meta.removed.contains(node));
        }
        // The addresses are learned again after a restart, and the next tick tries again.
        let _ = self.save_identity().await;
    }
}
