//! How the cluster is doing, as its nodes tell it now.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use nostos_engine::IndexStats;
use nostos_engine::log::Position;
use serde::{Deserialize, Serialize};

use crate::calls::{Call, Context};
use crate::failure::Answer;
use crate::group::{Group, Members};
use crate::{Cluster, Column, GroupId, IndexMeta, Meta, NodeId, ReplicaId, Standing};

/// How well something is doing. The better is the less.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Health {
    /// Every copy is where it belongs, and works.
    #[default]
    Green,
    /// It serves, but a copy is missing, moving or in trouble.
    Yellow,
    /// It does not serve.
    Red,
}

/// What the nodes that answered have told.
#[non_exhaustive]
pub struct Status {
    /// The meta state of the node that asked.
    pub meta: Arc<Meta>,
    /// The nodes that answered, each with its release.
    pub nodes: BTreeMap<NodeId, String>,
    replicas: BTreeMap<GroupId, Vec<ReplicaStatus>>,
    problems: BTreeMap<GroupId, Vec<(NodeId, String)>>,
}

/// A replica that runs.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ReplicaStatus {
    /// Which it is.
    pub id: ReplicaId,
    /// Whether it leads, with a majority behind it.
    pub leads: bool,
    /// The last entry of its log.
    pub last: Position,
    /// The last entry that it has applied.
    pub applied: Position,
    /// The documents that its searches see.
    pub documents: u64,
    /// Its files.
    pub stats: IndexStats,
    pub(crate) members: Members,
    /// If it leads, the replicas that answer it and have its documents.
    followers: BTreeSet<ReplicaId>,
    is_splitting: bool,
}

/// A group.
#[derive(Debug)]
#[non_exhaustive]
pub struct ColumnStatus<'a> {
    /// How well it is doing.
    pub health: Health,
    /// The replica that leads it.
    pub leader: Option<&'a ReplicaStatus>,
    /// All that run.
    pub replicas: &'a [ReplicaStatus],
    /// The nodes whose replicas vote and keep up.
    pub active: BTreeSet<NodeId>,
    /// What is wrong, and where.
    pub problems: &'a [(NodeId, String)],
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Survey;

#[derive(Serialize, Deserialize)]
pub(crate) struct Surveyed {
    release: String,
    replicas: Vec<(GroupId, ReplicaStatus)>,
    problems: BTreeMap<GroupId, String>,
}

impl Call for Survey {
    type Reply = Surveyed;

    async fn answer(self, Context { cluster, .. }: Context) -> Answer<Surveyed> {
        let groups: Vec<_> = cluster.groups.read().values().cloned().collect();
        let read = move || Ok(groups.iter().map(|group| (group.id, describe(group))).collect());
        let replicas = cluster.host.blocking(read).await?;
        let problems = cluster.keepers.problems.lock().clone();
        Ok(Surveyed { release: env!("CARGO_PKG_VERSION").into(), replicas, problems })
    }
}

/// This blocks.
fn describe(group: &Group) -> ReplicaStatus {
    let (replica, applied) = (group.machine.replica(), group.machine.applied());
    let (members, followers) = (group.members(), group.live_replicas());
    ReplicaStatus {
        id: group.replica,
        leads: group.raft.is_leader() && members.has_majority(|id| followers.contains(&id)),
        last: group.machine.log().extent().0,
        applied: applied.position,
        documents: replica.index().snapshot().len(),
        stats: replica.index().stats(),
        members,
        followers,
        is_splitting: applied.state.split.is_some(),
    }
}

impl Cluster {
    /// Asks every node. This works without a majority too.
    pub async fn status(self: &Arc<Self>) -> Status {
        let meta = self.meta();
        let nodes: BTreeSet<_> = meta.nodes.keys().copied().chain([self.node()]).collect();
        let ask = |&node| {
            tokio::time::timeout(Duration::from_secs(5), self.call(node, GroupId::META, Survey))
        };
        let answers = join_all(nodes.iter().map(ask).collect::<Vec<_>>()).await;
        let (replicas, problems) = Default::default();
        let mut status = Status { meta, nodes: BTreeMap::new(), replicas, problems };
        for (node, answer) in nodes.into_iter().zip(answers) {
            let Ok(Ok(Surveyed { release, replicas, problems })) = answer else { continue };
            status.nodes.insert(node, release);
            for (group, replica) in replicas {
                status.replicas.entry(group).or_default().push(replica);
            }
            for (group, problem) in problems {
                status.problems.entry(group).or_default().push((node, problem));
            }
        }
        status
    }
}

impl Status {
    /// The state of one of an index's columns.
    pub fn column(&self, index: &IndexMeta, column: &Column) -> ColumnStatus<'_> {
        let mut status = self.group(column.group, &column.wanted, index.mapping.grid().copies);
        if column.settled != column.wanted {
            status.health = status.health.max(Health::Yellow);
        }
        status
    }

    /// The state of the group that holds the meta state.
    pub fn meta_group(&self) -> ColumnStatus<'_> {
        self.group(GroupId::META, &self.meta.voters, self.meta.copies())
    }

    /// The health of the meta group, and of all columns of `indexes`.
    pub fn health<'a>(&self, indexes: impl IntoIterator<Item = &'a Arc<IndexMeta>>) -> Health {
        let of_index = |index: &'a Arc<IndexMeta>| {
            index.columns.iter().map(|column| self.column(index, column).health)
        };
        indexes.into_iter().flat_map(of_index).fold(self.meta_group().health, Health::max)
    }

    /// The number of columns of which a node runs a replica.
    pub fn columns_on(&self, node: NodeId) -> usize {
        let columns = self.replicas.iter().filter(|(group, _)| **group != GroupId::META);
        columns.filter(|(_, replicas)| replicas.iter().any(|it| it.id.node == node)).count()
    }

    pub(crate) fn replicas(&self, group: GroupId) -> &[ReplicaStatus] {
        self.replicas.get(&group).map_or(&[], Vec::as_slice)
    }

    fn group(&self, id: GroupId, wanted: &BTreeSet<NodeId>, copies: usize) -> ColumnStatus<'_> {
        let (replicas, problems) = (self.replicas(id), self.problems.get(&id));
        let problems = problems.map_or(&[][..], Vec::as_slice);
        let leader = replicas.iter().filter(|it| it.leads).max_by_key(|it| it.last.term);
        let Some(ReplicaStatus { members, followers, is_splitting, .. }) = leader else {
            let (health, active) = (Health::Red, BTreeSet::new());
            return ColumnStatus { health, leader, replicas, active, problems };
        };
        let works = |it: &&ReplicaStatus| {
            members.votes(it.id) && followers.contains(&it.id) && it.members == *members
        };
        let active: BTreeSet<_> = replicas.iter().filter(works).map(|it| it.id.node).collect();
        let stays =
            |it: &&crate::Member| matches!(it.standing, Standing::Active | Standing::Silent);
        let is_whole = active == *wanted
            && members.voters.iter().flatten().count() == active.len()
            && active.len() >= copies.min(self.meta.nodes.values().filter(stays).count());
        let is_well = is_whole && problems.is_empty() && !is_splitting;
        let health = if is_well { Health::Green } else { Health::Yellow };
        ColumnStatus { health, leader, replicas, active, problems }
    }
}
