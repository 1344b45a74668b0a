//! One running replica: openraft over the engine's log and documents.

mod log;
mod machine;
mod network;
mod state;
#[cfg(test)]
mod suite;
mod transfer;
mod types;

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use futures_util::FutureExt;
use nostos_engine::log::Position;
use nostos_engine::replica::Replica;
use nostos_engine::{Error as EngineError, Snapshot};
use openraft::alias::SerdeInstantOf;
use openraft::async_runtime::WatchReceiver;
use openraft::errors::{ClientWriteError, LinearizableReadError, RaftError};
use openraft::{Config, LinearizerOption, RaftMetrics, SnapshotPolicy};
use serde::{Deserialize, Serialize};
use tokio::time::timeout;

pub(crate) use log::LogStore;
pub(crate) use machine::{Applied, Machine};
pub(crate) use network::{Append, HandOver, Vote};
pub(crate) use state::{Command, State};
pub(crate) use transfer::{Arrivals, Doubt, Fetch, Install, Piece, Resumable};
pub(crate) use types::{Members, Types, position};

use crate::calls::{Call, Context};
use crate::failure::{Answer, Failure};
use crate::ids::mix;
use crate::tickets::Outcomes;
use crate::{Cluster, GroupId, NodeId, ReplicaId};
use types::{Proposal, Raft, Runtime};

/// A replica that has missed two heartbeats is out of touch.
pub(crate) const NEGLECT: Duration = Duration::from_millis(1200);
/// A follower stands for election after the longer time, plus a random time between the two.
const ELECTION_MILLIS: [u64; 2] = [550, 900];
/// How long after a majority has answered a leader reads alone. No other is elected for 900 ms.
const LEASE: Duration = Duration::from_millis(700);
/// How long a request waits for one replica before it tries the others.
const BRIEFLY: Duration = Duration::from_millis(500);

static CONFIG: LazyLock<Arc<Config>> = LazyLock::new(|| {
    Arc::new(Config {
        // The upkeep sends the heartbeats, each 500 ms. Raft only takes its time-outs from this.
        heartbeat_interval: 250,
        election_timeout_min: ELECTION_MILLIS[0],
        election_timeout_max: ELECTION_MILLIS[1],
        enable_tick: false,
        enable_pre_vote: Some(true),
        enable_local_lease_read: Some(true),
        // A leader's own log may lack entries that it has sent, if it crashed before their sync.
        enable_leader_restore: Some(false),
        broadcast_submitted_on_append: Some(true),
        // A follower whose log was cut short by damage is sent the rest again.
        allow_log_reversion: Some(true),
        install_snapshot_timeout: crate::calls::LONG.as_millis() as u64,
        // The upkeep purges the log, by its age and size.
        snapshot_policy: SnapshotPolicy::Never,
        max_in_snapshot_log_to_keep: u64::MAX / 2,
        ..Config::default()
    })
});

pub(crate) struct Group {
    pub id: GroupId,
    pub replica: ReplicaId,
    pub raft: Raft,
    pub machine: Machine,
    pub arrivals: Arrivals,
    /// How long an applied entry stays in the log.
    pub keeps_log: Duration,
    /// Whether its files may be damaged, until they are verified.
    is_doubted: AtomicBool,
    /// So that the many requests that find the mapping behind bring it up to date once.
    remapping: tokio::sync::Mutex<()>,
    /// Keeps the log open for a forced entry, when the keeper finds that Raft has ended.
    forcing: tokio::sync::Mutex<()>,
}

/// Asks the leader what a search has to see: the index of an entry.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Barrier {
    pub mapping_version: u64,
}

impl Call for Barrier {
    type Reply = u64;

    async fn answer(self, context: Context) -> Answer<u64> {
        let group = context.group()?;
        group.serve(&context.cluster, self.mapping_version).await?;
        Ok(group.machine.due())
    }
}

impl Group {
    pub async fn start(
        cluster: &Arc<Cluster>,
        id: GroupId,
        replica: ReplicaId,
        machine: Machine,
    ) -> Answer<Self> {
        let link = network::Link { cluster: Arc::downgrade(cluster), group: id, target: replica };
        let raft = Raft::new(replica, CONFIG.clone(), link, machine.log().clone(), machine.clone());
        let raft = match Runtime::scope(cluster.random(), raft).await {
            Ok(raft) => raft,
            Err(error) => {
                return machine.close().await.map(|()| Err(Failure::unavailable(error)))?;
            }
        };
        let (is_doubted, remapping, forcing) = Default::default();
        let (arrivals, keeps_log) = (Arrivals::new(), cluster.settings.replace_after);
        Ok(Self { id, replica, raft, machine, arrivals, keeps_log, is_doubted, remapping, forcing })
    }

    /// Flushes, and releases the folder.
    pub async fn stop(&self) -> nostos_engine::Result<()> {
        let _turn = self.forcing.lock().await;
        // It fails only if Raft has ended already.
        let _ = self.raft.shutdown().await;
        self.arrivals.close().await;
        self.machine.close().await
    }

    pub fn metrics<T>(&self, read: impl FnOnce(&RaftMetrics<Types>) -> T) -> T {
        read(&self.raft.metrics().borrow_watched())
    }

    /// The node that this replica takes for the leader.
    pub fn leader(&self) -> Option<NodeId> {
        self.metrics(|metrics| metrics.current_leader).map(|leader| leader.node)
    }

    /// The members by the last entry that names some, committed or not.
    pub fn members(&self) -> Members {
        self.metrics(|metrics| metrics.membership_config.membership().into())
    }

    /// This replica and, if it leads, those that answer it and have some of its log.
    pub fn live_replicas(&self) -> BTreeSet<ReplicaId> {
        self.metrics(|metrics| {
            let has_log = |id| {
                metrics.replication.as_ref().is_some_and(|all| matches!(all.get(id), Some(Some(_))))
            };
            let heard = metrics.heartbeat.iter().flatten();
            let live =
                heard.filter(|(id, at)| at.is_some_and(|at| age(at) < NEGLECT) && has_log(*id));
            live.map(|(id, _)| *id).chain([self.replica]).collect()
        })
    }

    /// Whether a majority of `voters` answers a heartbeat that is sent now. Raft cannot take back a
    /// change to voters that have died.
    pub async fn is_answered_by(&self, voters: &Members) -> bool {
        let asked: openraft::TokioInstant = openraft::Instant::now();
        self.beat();
        let has_answered = |metrics: &RaftMetrics<Types>| {
            let heard = |id| *metrics.heartbeat.as_ref()?.get(&id)?;
            let is_fresh = |at: SerdeInstantOf<Types>| *at >= asked;
            voters.has_majority(|id| id == self.replica || heard(id).is_some_and(is_fresh))
        };
        self.raft.wait(Some(NEGLECT)).metrics(has_answered, "new voters").await.is_ok()
    }

    /// Whether this is the voter that stands first when the group starts. They differ by group.
    pub fn is_first_voter(&self) -> bool {
        let voters = self.members().voters.into_iter().flatten();
        voters.min_by_key(|id| mix(self.id.0, id.node.0)) == Some(self.replica)
    }

    /// Sends a heartbeat, if this replica leads and Raft is not too busy to be asked.
    pub fn beat(&self) {
        if self.raft.is_leader() {
            let _ = tokio::task::unconstrained(self.raft.trigger().heartbeat()).now_or_never();
        }
    }

    /// Hands the lead, if it has it, to another voter, and waits briefly for that one to take it.
    pub async fn resign(&self) {
        let members = self.members();
        let heirs = self.live_replicas().into_iter();
        let heirs = heirs.filter(|&id| id != self.replica && members.votes(id));
        let progress = |id: &ReplicaId| self.metrics(|it| *it.replication.as_ref()?.get(id)?);
        if let Some(heir) = heirs.max_by_key(progress)
            && self.raft.trigger().transfer_leader(heir).await.is_ok()
        {
            // If it fails, the others elect a leader a little later.
            let _ = self.raft.wait(Some(BRIEFLY)).current_leader(heir, "resigning").await;
        }
    }

    /// Stops Raft, and appends an entry that it has not agreed to. The keeper starts it again.
    pub async fn force(&self, command: Command<'_>) -> Answer<()> {
        let _turn = self.forcing.lock().await;
        let _ = self.raft.shutdown().await;
        self.machine.log().force(command.encode()).await.map_err(Failure::unavailable)
    }

    pub fn doubt(&self) {
        self.is_doubted.store(true, Relaxed);
    }

    pub fn take_doubt(&self) -> bool {
        self.is_doubted.swap(false, Relaxed)
    }

    /// Does `work` with the documents, on a thread that may block.
    pub async fn with<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Replica) -> nostos_engine::Result<T> + Send + 'static,
    ) -> nostos_engine::Result<T> {
        let result = self.machine.with(work).await;
        if let Err(EngineError::Damaged { .. }) = result {
            self.doubt();
        }
        result
    }

    /// The last entry that is committed, or else this leader's first, if this replica leads.
    async fn read_position(&self) -> Answer<Position> {
        let option = LinearizerOption::new(Some(LEASE), true).with_wait_timeout(BRIEFLY);
        let read =
            self.raft.get_local_read_linearizer(option).await.map_err(|error| match error {
                RaftError::APIError(LinearizableReadError::ForwardToLeader(to)) => {
                    Failure::NotLeader(to.leader_id.map(|leader| leader.node))
                }
                RaftError::APIError(_) => Failure::NotLeader(None),
                RaftError::Fatal(cause) => Failure::unavailable(cause),
            })?;
        let read = read.read_log_id();
        Ok(Position { term: read.committed_leader_id().term, index: read.index() + 1 })
    }

    /// The state with every acknowledged entry, if this replica leads.
    pub async fn confirm(&self) -> Answer<Applied> {
        // An entry of this term is answered only once it is applied here, so the first is enough.
        let term = self.read_position().await?.term;
        self.await_applied(|applied| applied.position.term >= term).await
    }

    /// Waits until this leader has applied all that a follower may have, and may have shown.
    pub async fn catch_up(&self) -> Answer<()> {
        let index = self.read_position().await?.index;
        loop {
            match self.await_applied(|applied| applied.position.index >= index).await {
                Ok(_) => return Ok(()),
                Err(_) => self.read_position().await?,
            };
        }
    }

    /// Like [`Self::confirm`], for a column that still has its documents, and at least that
    /// version of the mapping.
    pub async fn serve(&self, cluster: &Cluster, mapping_version: u64) -> Answer<()> {
        let state = self.confirm().await?.state;
        if state.split.is_some() {
            return Err(Failure::Moved);
        }
        if state.mapping_version >= mapping_version {
            return Ok(());
        }
        let (_turn, meta) = (self.remapping.lock().await, cluster.meta());
        if self.machine.applied().state.mapping_version >= mapping_version {
            return Ok(());
        }
        let index = meta.indexes.values().find(|index| index.id == state.index);
        let index = index.filter(|index| index.mapping_version >= mapping_version);
        let index = index.ok_or_else(|| Failure::unavailable("the leader lacks the mapping"))?;
        let mapping = &serde_json::to_string(&index.mapping).expect("a mapping is JSON");
        self.propose(Command::Remap { version: index.mapping_version, mapping }).await.map(drop)
    }

    /// Commits and applies an entry. After an error it may yet be committed.
    pub async fn propose(&self, command: Command<'_>) -> Answer<Outcomes> {
        let written = self.raft.client_write(Proposal(command.encode()));
        // A leader that is cut off would hold the entry until it hears of its successor.
        let deposed = async {
            loop {
                tokio::time::sleep(BRIEFLY).await;
                if let Err(failure @ Failure::NotLeader(_)) = self.confirm().await {
                    return failure;
                }
            }
        };
        tokio::select! {
            biased;
            written = written => written.map_err(write_failure)?.data,
            failure = deposed => Err(failure),
        }
    }

    /// The documents as a search that starts now has to see them.
    pub async fn snapshot(&self, cluster: &Arc<Cluster>, version: u64) -> Answer<Arc<Snapshot>> {
        let leader = self.leader().ok_or(Failure::NotLeader(None))?;
        let due = cluster.call(leader, self.id, Barrier { mapping_version: version }).await?;
        let mut replica = self.machine.replica();
        if replica.visible() < due {
            self.await_applied(|applied| applied.position.index >= due).await?;
            self.with(move |replica| replica.show(due)).await?;
            replica = self.machine.replica();
        }
        Ok(replica.index().snapshot())
    }

    /// The size of the entries that wait to be applied.
    pub fn backlog(&self) -> usize {
        self.machine.log().bytes_after(self.machine.applied().position.index)
    }

    /// Holds a follower back while it logs faster than it applies.
    async fn await_room(&self) -> Answer<()> {
        const MAX_BACKLOG_BYTES: usize = 32 << 20;
        let committed = self.metrics(|metrics| position(metrics.local_committed).index);
        let has_room = |applied: &Applied| {
            let index = applied.position.index;
            index >= committed || self.machine.log().bytes_after(index) < MAX_BACKLOG_BYTES
        };
        self.machine.watch().wait_for(has_room).await.map(drop).map_err(Failure::unavailable)
    }

    async fn await_applied(&self, is_enough: impl Fn(&Applied) -> bool) -> Answer<Applied> {
        let applied = self.machine.applied();
        if is_enough(&applied) {
            return Ok(applied);
        }
        match timeout(BRIEFLY, self.machine.watch().wait_for(is_enough)).await {
            Ok(Ok(applied)) => Ok(applied.clone()),
            _ => Err(Failure::unavailable("a replica is still catching up")),
        }
    }
}

/// How long ago something happened, by Raft's metrics.
pub(crate) fn age(at: SerdeInstantOf<Types>) -> Duration {
    openraft::Instant::elapsed(&*at)
}

pub(crate) fn write_failure(error: RaftError<Types, ClientWriteError<Types>>) -> Failure {
    match error {
        RaftError::APIError(
            ClientWriteError::ForwardToLeader(to) | ClientWriteError::LogEntryDiscarded(to),
        ) => Failure::NotLeader(to.leader_id.map(|leader| leader.node)),
        error => Failure::unavailable(error),
    }
}
