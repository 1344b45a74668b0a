//! The life of this node's replica of one group.

use std::sync::Arc;
use std::time::Duration;

use nostos_engine::{Error as EngineError, IndexStats};
use openraft::ServerState;
use tokio::sync::watch;
use tokio::time::{Instant, sleep};

use super::trimming::Trimmer;
use super::{Enlist, Place};
use crate::failure::{Answer, Failure};
use crate::group::{Group, Machine, NEGLECT, age};
use crate::{Cluster, GroupId, Meta, ReplicaId};

/// How soon a step that failed is tried again.
const RETRY: Duration = Duration::from_secs(1);
/// For so long after its start, a replica looks at once whether its group has a leader.
const YOUTH: Duration = Duration::from_millis(500);
const SOON: Duration = Duration::from_millis(15);

pub(super) struct Keeper {
    pub cluster: Arc<Cluster>,
    pub place: Place,
    pub id: GroupId,
    /// That of its folder, if it has one.
    pub generation: Option<u64>,
    pub running: Option<Running>,
    /// When to try to mend the replica, if it is known to be damaged.
    pub mend_at: Option<Instant>,
    /// Whether the replica failed, and is to be verified once it runs again.
    has_failed: bool,
}

pub(super) struct Running {
    pub group: Arc<Group>,
    started: Instant,
    first_term: u64,
    trimmer: Trimmer,
    /// The engine's figures, as they were when they were last read.
    pub stats: IndexStats,
    /// What was applied at the last step. A learner that has it is ready to vote.
    pub mark: u64,
}

pub(super) enum Next {
    Tick,
    After(Duration),
    End,
}

impl Keeper {
    pub fn new(cluster: Arc<Cluster>, place: Place, generation: Option<u64>) -> Self {
        let id = place.group();
        Self { cluster, place, id, generation, running: None, mend_at: None, has_failed: false }
    }

    pub async fn run(mut self) {
        let mut tick = self.cluster.keepers.tick.subscribe();
        let mut slow_tick = self.cluster.keepers.slow_tick.subscribe();
        loop {
            match self.step().await {
                Ok(Next::Tick) if self.is_idle() => self.rest(&mut slow_tick).await,
                Ok(Next::Tick) => self.rest(&mut tick).await,
                Ok(Next::After(pause)) => sleep(pause).await,
                Ok(Next::End) => return self.report(None),
                Err(failure) => {
                    tracing::debug!(group = %self.id, "upkeep will try again: {failure}");
                    drop(tick.changed().await);
                }
            }
        }
    }

    fn is_idle(&self) -> bool {
        self.id != GroupId::META && self.running.as_ref().is_some_and(|it| it.trimmer.is_idle())
    }

    /// Waits for a tick, or until the column splits, since requests wait for its halves.
    async fn rest(&self, tick: &mut watch::Receiver<()>) {
        let applied = self.running.as_ref().map(|running| running.group.machine.watch());
        let whole = applied.filter(|applied| applied.borrow().state.split.is_none());
        let split = async { whole?.wait_for(|it| it.state.split.is_some()).await.map(drop).ok() };
        tokio::select! {
            biased;
            _ = tick.changed() => {}
            Some(()) = split => {}
        }
    }

    /// Notes what is wrong with the replica, and logs it if it is new.
    pub fn report(&self, problem: Option<String>) {
        let mut problems = self.cluster.keepers.problems.lock();
        match problem {
            Some(problem) if problems.get(&self.id) != Some(&problem) => {
                tracing::error!(group = %self.id, "{problem}");
                problems.insert(self.id, problem);
            }
            Some(_) => {}
            None => drop(problems.remove(&self.id)),
        }
    }

    pub fn replica(&self, generation: u64) -> ReplicaId {
        ReplicaId { node: self.cluster.node(), generation }
    }

    async fn step(&mut self) -> Answer<Next> {
        let Some(generation) = self.generation else {
            return Ok(match self.cluster.make_replica(self.place).await {
                Ok(None) => Next::End,
                Ok(generation) => {
                    self.generation = generation;
                    Next::After(Duration::ZERO)
                }
                Err(error) => self.failed(&error),
            });
        };
        let meta = self.cluster.leased_meta();
        if self.is_unneeded(meta.as_deref(), generation).await {
            self.discard().await?;
            return Ok(Next::End);
        }
        if self.mend_at.is_some_and(|at| at <= Instant::now()) {
            self.mend(generation).await;
            return Ok(Next::After(Duration::ZERO));
        }
        let Some(group) = self.running.as_ref().map(|running| running.group.clone()) else {
            return Ok(self.open(generation).await);
        };
        if let Err(cause) = group.metrics(|metrics| metrics.running_state.clone()) {
            self.close().await;
            self.has_failed = true;
            self.report(Some(format!("a replica has stopped, and is opened again: {cause}")));
            return Ok(Next::After(RETRY));
        }
        self.tend(&group, meta.as_deref()).await
    }

    fn failed(&mut self, error: &EngineError) -> Next {
        self.report(Some(error.to_string()));
        if let EngineError::Damaged { .. } | EngineError::NoIndex(_) = error {
            self.mend_at.get_or_insert_with(Instant::now);
        }
        Next::After(RETRY)
    }

    /// Whether the group is gone, or has let go of a replica that it no longer wants.
    async fn is_unneeded(&self, meta: Option<&Meta>, generation: u64) -> bool {
        let Some(meta) = meta.filter(|_| self.id != GroupId::META) else { return false };
        match self.place.column(meta) {
            None => self.place.is_obsolete(meta),
            Some((_, column)) if column.wanted.contains(&self.cluster.node()) => false,
            Some((_, column)) if column.settled.contains(&self.cluster.node()) => false,
            Some(_) => matches!(self.is_member(generation).await, Ok(false)),
        }
    }

    /// Asks the leader. Any answer shows that the group has a majority.
    pub async fn is_member(&self, generation: u64) -> Answer<bool> {
        let call = Enlist { replica: self.replica(generation), is_willing: false };
        self.cluster.try_leader(self.id, &call).await
    }

    async fn open(&mut self, generation: u64) -> Next {
        let (cluster, id) = (self.cluster.clone(), self.id);
        let (host, folder) = (cluster.host.clone(), cluster.replica_folder(id, generation));
        let echo = (id == GroupId::META).then(|| cluster.meta.clone());
        let opened = async {
            cluster.note_founded(self.place).await?;
            cluster.host.blocking(move || Machine::open(&host, &folder, echo)).await
        };
        let group = match opened.await {
            Ok(machine) => Group::start(&cluster, id, self.replica(generation), machine).await,
            Err(error) => return self.failed(&error),
        };
        let group = match group {
            Ok(group) => Arc::new(group),
            Err(failure) => {
                self.report(Some(failure.to_string()));
                return Next::After(RETRY);
            }
        };
        if std::mem::take(&mut self.has_failed) {
            group.doubt();
        }
        cluster.groups.write().insert(id, group.clone());
        self.running = Some(Running {
            started: Instant::now(),
            first_term: group.machine.log().term(),
            trimmer: Trimmer::new(),
            stats: IndexStats::default(),
            mark: u64::MAX,
            group,
        });
        Next::After(Duration::ZERO)
    }

    pub async fn close(&mut self) {
        let Some(Running { group, .. }) = self.running.take() else { return };
        self.cluster.groups.write().remove(&self.id);
        // The log has what cannot be flushed.
        let _ = group.stop().await;
    }

    pub async fn discard(&mut self) -> Answer<()> {
        self.close().await;
        if let Some(generation) = self.generation {
            self.cluster.remove_replica(self.id, generation).await?;
        }
        (self.generation, self.mend_at) = (None, None);
        Ok(())
    }

    /// Looks after a replica that runs.
    async fn tend(&mut self, group: &Arc<Group>, meta: Option<&Meta>) -> Answer<Next> {
        group.machine.applied().state.halves().for_each(|half| self.cluster.keep(half, None));
        let running = self.running.as_mut().ok_or(Failure::Moved)?;
        if let Some(stats) = running.trimmer.trim(group).await? {
            // Work in the background may have failed on damage.
            if stats.background_error.is_some() && running.stats.background_error.is_none() {
                group.doubt();
            }
            running.stats = stats;
        }
        let (is_young, first_term) = (running.started.elapsed() < YOUTH, running.first_term);
        let problem = running.stats.background_error.clone();
        if self.mend_at.is_none() {
            self.report(problem);
            if group.take_doubt()
                && let Err(error) = group.machine.with(|it| it.index().verify()).await
            {
                return Ok(self.failed(&error));
            }
        }
        let (role, term, leader, is_heard) = group.metrics(|it| {
            let is_heard = it.last_leader_contact.is_some_and(|at| age(at) < NEGLECT);
            (it.state, it.current_term, it.current_leader, is_heard)
        });
        let is_led = (is_heard || role == ServerState::Leader) && self.mend_at.is_none();
        group.arrivals.sweep(&self.cluster, self.id, is_led).await?;
        let next = if is_young { Next::After(SOON) } else { Next::Tick };
        let is_new = is_young && term <= first_term && leader.is_none();
        match role {
            ServerState::Leader => return self.lead(group, meta).await,
            ServerState::Follower if is_new && group.is_first_voter() => {
                group.raft.trigger().elect(true).await.map_err(Failure::unavailable)?;
            }
            ServerState::Follower if is_new => {}
            _ if !is_heard && self.is_wanted(meta) => {
                let call = Enlist { replica: group.replica, is_willing: true };
                self.cluster.try_leader(self.id, &call).await?;
                return Ok(Next::Tick);
            }
            _ => {}
        }
        Ok(next)
    }

    fn is_wanted(&self, meta: Option<&Meta>) -> bool {
        let column = meta.and_then(|meta| self.place.column(meta));
        self.id == GroupId::META
            || column.is_some_and(|(_, column)| column.wanted.contains(&self.cluster.node()))
    }
}
