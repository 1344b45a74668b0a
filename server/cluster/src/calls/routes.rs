//! Which node to ask, and when to give up on it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::time::{Instant, sleep};

use super::{Call, Context};
use crate::failure::{Answer, Failure};
use crate::{Cluster, Column, GroupId, NodeId};

/// How long a request waits for a group to have a leader. It is several elections long.
pub(crate) const PATIENCE: Duration = Duration::from_secs(10);

/// A call that may take longer than this is given up if its node stops answering pings.
pub(super) const WATCHED_FROM: Duration = Duration::from_secs(1);
/// A node is pinged after this much silence.
const QUIET: Duration = Duration::from_millis(300);
const PING_PATIENCE: Duration = Duration::from_millis(700);

const FIRST_PAUSE: Duration = Duration::from_millis(4);
const LONGEST_PAUSE: Duration = Duration::from_millis(100);

/// What a node has learned of the others by calling them.
#[derive(Default)]
pub(crate) struct Routes {
    leaders: Mutex<BTreeMap<GroupId, NodeId>>,
    nodes: Mutex<BTreeMap<NodeId, Reach>>,
}

#[derive(Clone, Copy, Default)]
struct Reach {
    /// When the last call was answered, unless a later one was not.
    answered: Option<Instant>,
    has_failed: bool,
    /// A moving mean of its searches' times.
    latency: Duration,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Ping(Duration);

impl Call for Ping {
    type Reply = ();

    fn patience(&self) -> Duration {
        self.0
    }

    async fn answer(self, _: Context) -> Answer<()> {
        Ok(())
    }
}

impl Routes {
    pub(super) fn note_reach(&self, node: NodeId, has_answered: bool) {
        let mut nodes = self.nodes.lock();
        let reach = nodes.entry(node).or_default();
        (reach.answered, reach.has_failed) = (has_answered.then(Instant::now), !has_answered);
    }

    pub fn note_latency(&self, node: NodeId, taken: Duration) {
        let mut nodes = self.nodes.lock();
        let reach = nodes.entry(node).or_default();
        reach.latency = (7 * reach.latency + taken) / 8;
    }

    pub fn note_leader(&self, group: GroupId, node: NodeId) {
        self.leaders.lock().insert(group, node);
    }

    /// Lets a node that was slow be tried again in time, and forgets the groups that are gone.
    pub fn age(&self, groups: &BTreeSet<GroupId>) {
        self.nodes.lock().values_mut().for_each(|reach| reach.latency -= reach.latency / 16);
        self.leaders.lock().retain(|group, _| groups.contains(group));
    }

    /// Whether the last call to a node had no answer.
    pub fn has_failed(&self, node: NodeId) -> bool {
        self.reach(node).has_failed
    }

    fn reach(&self, node: NodeId) -> Reach {
        self.nodes.lock().get(&node).copied().unwrap_or_default()
    }
}

/// Paces the attempts at something that fails for a while.
pub(crate) struct Retry {
    deadline: Option<Instant>,
    pause: Duration,
}

impl Retry {
    pub fn new() -> Self {
        Self { deadline: None, pause: FIRST_PAUSE }
    }

    /// Waits for the next attempt, or returns `failure` if the first was too long ago.
    pub async fn after(&mut self, failure: Failure) -> Answer<()> {
        if *self.deadline.get_or_insert_with(|| Instant::now() + PATIENCE) < Instant::now() {
            return Err(failure);
        }
        sleep(self.pause).await;
        self.pause = LONGEST_PAUSE.min(2 * self.pause);
        Ok(())
    }
}

impl Cluster {
    /// Ends when `node` stops answering. One that has just failed is given less time.
    pub(super) async fn watch_over(&self, address: &str, node: NodeId) -> Failure {
        let mut is_suspect = self.routes.has_failed(node);
        loop {
            if !is_suspect {
                sleep(QUIET).await;
            }
            let ping = Ping(if std::mem::take(&mut is_suspect) { QUIET } else { PING_PATIENCE });
            if self.routes.reach(node).answered.is_none_or(|at| at.elapsed() >= QUIET)
                && let Err(failure) = self.send(address, node, GroupId::META, ping).await
            {
                return failure;
            }
        }
    }

    /// Whether `node` answers at `address`.
    pub(crate) async fn probe(&self, address: &str, node: NodeId) -> Answer<()> {
        self.send(address, node, GroupId::META, Ping(PING_PATIENCE)).await.map(drop)
    }

    /// Calls the leader of a group, through elections. The call may arrive more than once.
    pub(crate) async fn lead<C: Call + Clone>(
        self: &Arc<Self>,
        group: GroupId,
        call: C,
    ) -> Answer<C::Reply> {
        let mut retry = Retry::new();
        loop {
            match self.try_leader(group, &call).await {
                Err(failure) if failure.is_passing() => retry.after(failure).await?,
                answer => return answer,
            }
        }
    }

    /// Tries each node that may lead the group once, the likeliest first.
    pub(crate) async fn try_leader<C: Call + Clone>(
        self: &Arc<Self>,
        group: GroupId,
        call: &C,
    ) -> Answer<C::Reply> {
        let known = || self.routes.leaders.lock().get(&group).copied();
        let mut hint = self.group(group).and_then(|group| group.leader()).or_else(known);
        let (mut tried, mut last) = (Vec::new(), Failure::NotLeader(None));
        loop {
            let node = match hint.take().filter(|node| !tried.contains(node)) {
                Some(node) => node,
                None => {
                    let untried = self.holders(group)?.into_iter().filter(|n| !tried.contains(n));
                    let best = untried.min_by_key(|&node| self.routes.has_failed(node));
                    let Some(node) = best else { return Err(last) };
                    node
                }
            };
            match self.call(node, group, call.clone()).await {
                Err(Failure::NotLeader(leader)) => hint = leader,
                Err(failure) if failure.is_passing() => last = failure,
                answer => {
                    self.routes.note_leader(group, node);
                    return answer;
                }
            }
            tried.push(node);
        }
    }

    /// The nodes that may have a replica of the group.
    pub(crate) fn holders(&self, group: GroupId) -> Answer<Vec<NodeId>> {
        let meta = self.meta();
        if group == GroupId::META {
            let others = self.book().into_keys().filter(|node| !meta.voters.contains(node));
            return Ok(meta.voters.iter().copied().chain(others.take(8)).collect());
        }
        let (_, column) = meta.column(group).ok_or(Failure::Moved)?;
        Ok(column.settled.union(&column.wanted).copied().collect())
    }

    /// The nodes that can search a column, the quickest first. A follower has to ask the leader.
    pub(crate) fn readers(&self, column: &Column) -> Vec<NodeId> {
        let leader = self.routes.leaders.lock().get(&column.group).copied();
        let mut nodes: Vec<_> = column.settled.iter().copied().collect();
        nodes.sort_by_cached_key(|&node| {
            let (reach, hops) = (self.routes.reach(node), 1 + u32::from(leader != Some(node)));
            (node != self.node(), reach.has_failed, reach.latency * hops, hops)
        });
        nodes
    }
}
