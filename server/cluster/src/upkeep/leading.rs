//! What a group's leader does besides serving: it moves the members to where they are wanted, one
//! safe step at a time, and splits a column that has grown.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use nostos_engine::{Grid, IndexStats};
use openraft::{ChangeMembers, EmptyNode};
use serde::{Deserialize, Serialize};

use super::keeper::{Keeper, Next};
use crate::calls::{Call, Context, PATIENCE};
use crate::failure::{Answer, Failure};
use crate::group::{Command, Group, Members, State, position, write_failure};
use crate::meta::Amendment;
use crate::{Column, GroupId, IndexMeta, Meta, NodeId, ReplicaId};

/// Fewer documents are not split, however large they are.
const MIN_SPLIT_DOCUMENTS: u64 = 16;
/// Requests wait while a split does.
const SPLIT_POLL: Duration = Duration::from_millis(10);

/// Asks the leader whether a replica is a member and, if it `is_willing`, to make it one.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Enlist {
    pub replica: ReplicaId,
    pub is_willing: bool,
}

/// Asks a founder of a column's halves whether it has founded them, or will not.
#[derive(Serialize, Deserialize)]
pub(crate) struct Inquire([GroupId; 2]);

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) enum Founding {
    Done(ReplicaId),
    Pending(ReplicaId),
    Never,
}

impl Call for Enlist {
    type Reply = bool;

    async fn answer(self, context: Context) -> Answer<bool> {
        let (group, Self { replica, is_willing }) = (context.group()?, self);
        let state = group.confirm().await?.state;
        let members: Vec<_> = state.members.all().chain(group.members().all()).collect();
        let meta = context.cluster.meta();
        let is_wanted = match state.place().column(&meta) {
            Some((_, column)) => column.wanted.contains(&replica.node),
            None => group.id == GroupId::META && meta.nodes.contains_key(&replica.node),
        };
        let is_newest = members.iter().all(|old| old.node != replica.node || *old < replica);
        if is_willing && is_wanted && is_newest {
            change(&group, ChangeMembers::AddNodes([(replica, EmptyNode {})].into())).await?;
            return Ok(true);
        }
        Ok(members.contains(&replica))
    }
}

impl Call for Inquire {
    type Reply = Founding;

    fn patience(&self) -> Duration {
        Duration::from_secs(1)
    }

    async fn answer(self, context: Context) -> Answer<Founding> {
        let is_troubled = |id| context.cluster.keepers.problems.lock().contains_key(&id);
        Ok(match (self.0.map(|half| context.cluster.group(half)), context.group()) {
            ([Some(a), Some(b)], _) if a.replica == b.replica => Founding::Done(a.replica),
            (_, Ok(parent)) if !self.0.into_iter().any(is_troubled) => {
                Founding::Pending(parent.replica)
            }
            _ => Founding::Never,
        })
    }
}

async fn change(group: &Group, change: ChangeMembers<ReplicaId, EmptyNode>) -> Answer<()> {
    let changed = tokio::time::timeout(PATIENCE, group.raft.change_membership(change, true)).await;
    changed.map_err(Failure::unavailable)?.map(drop).map_err(write_failure)
}

impl Keeper {
    pub async fn lead(&mut self, group: &Arc<Group>, meta: Option<&Meta>) -> Answer<Next> {
        let (applied, running) = (group.machine.applied(), self.running.as_mut());
        let running = running.ok_or(Failure::Moved)?;
        let mark = std::mem::replace(&mut running.mark, applied.position.index);
        if self.id == GroupId::META {
            self.cluster.review_nodes(group).await?;
            let meta = self.cluster.meta();
            let followers = meta.nodes.keys().copied().collect();
            return self.move_members(group, (&meta.voters, &followers), None, mark).await;
        }
        let Some((meta, (index, column))) = meta.zip(meta.and_then(|it| self.place.column(it)))
        else {
            return Ok(Next::Tick);
        };
        if applied.state.split.is_some() {
            return self.finish_split(group, &applied.state).await;
        }
        let is_steady = applied.state.members.voters.len() == 1
            && applied.state.members.voter_nodes() == column.settled;
        if is_steady && is_overgrown(&running.stats, index, column) && meta.has_room_for(1) {
            group.propose(Command::Split).await?;
            tracing::info!(index = index.name, group = %self.id, "splitting a shard");
            return Ok(Next::After(Duration::ZERO));
        }
        self.move_members(group, (&column.wanted, &column.wanted), Some(column), mark).await
    }

    /// Takes the next step towards having `wanted` vote, and no replica outside `allowed`.
    async fn move_members(
        &self,
        group: &Group,
        (wanted, allowed): (&BTreeSet<NodeId>, &BTreeSet<NodeId>),
        column: Option<&Column>,
        mark: u64,
    ) -> Answer<Next> {
        let (members, again) = (group.members(), Ok(Next::After(Duration::ZERO)));
        let (Some(voters), true) =
            (members.voters.last(), members == group.machine.applied().state.members)
        else {
            return Ok(Next::Tick);
        };
        if members.voters.len() > 1 {
            return change(group, ChangeMembers::ReplaceAllVoters(voters.clone())).await.and(again);
        }
        if !voters.contains(&group.replica) {
            group.resign().await;
            return Ok(Next::Tick);
        }
        let live = group.live_replicas();
        let has_mark = |id| group.metrics(|it| Some(position(*it.replication.as_ref()?.get(&id)?)));
        let is_ready = |id| live.contains(&id) && has_mark(id).is_some_and(|at| at.index >= mark);
        let next = next_voters(&members, wanted, is_ready, &live);
        let nodes = voters.union(&next).map(|replica| replica.node).collect();
        // The meta state learns of a voter before it votes, or it might remove that node.
        if column.is_some_and(|column| column.settled != nodes) {
            let term = group.confirm().await?.position.term;
            self.cluster.amend(Amendment::Settle { group: self.id, term, nodes }).await?;
        }
        if next != *voters {
            if !group.is_answered_by(&Members::of(next.clone())).await {
                return Ok(Next::Tick);
            }
            return change(group, ChangeMembers::ReplaceAllVoters(next)).await.and(again);
        }
        let is_outdone = |id: &ReplicaId| members.all().any(|it| it.node == id.node && it > *id);
        let learners = members.learners.iter().copied();
        let idle: BTreeSet<_> =
            learners.filter(|id| !allowed.contains(&id.node) || is_outdone(id)).collect();
        if !idle.is_empty() {
            change(group, ChangeMembers::RemoveNodes(idle)).await?;
        }
        Ok(Next::Tick)
    }

    /// Puts the halves in the column's place, once all founders that can have made them, and at
    /// least a majority. The others lose their replica of the column then, and are sent copies.
    async fn finish_split(&self, group: &Group, state: &State) -> Answer<Next> {
        let halves: Vec<_> = state.halves().map(|half| half.group()).collect();
        let (Some((_, founders)), &[first, second]) = (&state.split, &halves[..]) else {
            return Ok(Next::Tick);
        };
        let nodes = founders.voter_nodes();
        let ask = |&node: &NodeId| self.cluster.call(node, self.id, Inquire([first, second]));
        let answers: Vec<_> = join_all(nodes.iter().map(ask)).await.into_iter().flatten().collect();
        let is_awaited = |id| founders.votes(id) && answers.contains(&Founding::Pending(id));
        let (is_done, meta) = (|id| answers.contains(&Founding::Done(id)), self.cluster.meta());
        // A recovery gives up the founders that are lost.
        let mut left =
            founders.all().filter(|id| founders.votes(*id) && !meta.removed.contains(&id.node));
        let are_enough =
            founders.has_majority(is_done) || (is_done(group.replica) && left.all(is_done));
        if !are_enough || group.live_replicas().into_iter().any(is_awaited) {
            return Ok(Next::After(SPLIT_POLL));
        }
        self.cluster.amend(Amendment::Split(self.id)).await?;
        Ok(Next::After(Duration::ZERO))
    }
}

/// The newest replica that is ready on each wanted node. While some such node has none, old voters
/// stay to keep the number up. No change is made that the `live` could not commit.
fn next_voters(
    members: &Members,
    wanted: &BTreeSet<NodeId>,
    is_ready: impl Fn(ReplicaId) -> bool,
    live: &BTreeSet<ReplicaId>,
) -> BTreeSet<ReplicaId> {
    let old: BTreeSet<_> = members.all().filter(|&id| members.votes(id)).collect();
    let ready_on = |node| {
        members.all().filter(|&id| id.node == node && (old.contains(&id) || is_ready(id))).max()
    };
    let mut next: BTreeSet<_> = wanted.iter().copied().filter_map(ready_on).collect();
    if next.len() < wanted.len() {
        let mut leaving: Vec<_> = old.iter().filter(|id| !wanted.contains(&id.node)).collect();
        leaving.sort_by_key(|id| !live.contains(id));
        next.extend(leaving.into_iter().take(old.len().saturating_sub(next.len())));
    }
    if Members::of(next.clone()).has_majority(|id| live.contains(&id)) { next } else { old }
}

fn is_overgrown(stats: &IndexStats, index: &IndexMeta, column: &Column) -> bool {
    let live_share = stats.documents as f64 / (stats.documents + stats.deleted).max(1) as f64;
    stats.segment_bytes as f64 * live_share > index.mapping.grid().split_bytes as f64
        && stats.documents >= MIN_SPLIT_DOCUMENTS
        && index.columns.len() < Grid::MAX_COLUMNS as usize
        && column.span.first < column.span.last
}
