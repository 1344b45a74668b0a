//! Our names for openraft's types, and our own forms of them for the disk and the wire.

use std::collections::BTreeSet;
use std::fmt;

use bytes::Bytes;
use nostos_engine::log::Position;
use openraft::alias::{EntryOf, LogIdOf, MembershipOf, StoredMembershipOf, VoteOf};
use openraft::vote::leader_id_std::{CommittedLeaderId, LeaderId};
use openraft::{EmptyNode, EntryPayload, TokioRuntime};
use openraft_rt::deterministic_rng::DeterministicRng;
use serde::{Deserialize, Serialize};

use super::state::Command;
use crate::failure::{Answer, Failure};
use crate::tickets::Outcomes;
use crate::{NodeId, ReplicaId};

pub(crate) type Runtime = DeterministicRng<TokioRuntime>;

openraft::declare_raft_types!(
    pub(crate) Types:
        D = Proposal,
        R = Answer<Outcomes>,
        NodeId = ReplicaId,
        Node = EmptyNode,
        LeaderId = LeaderId<u64, ReplicaId>,
        AsyncRuntime = Runtime,
);

pub(crate) type Raft = openraft::Raft<Types, super::machine::Machine>;
pub(crate) type LogId = LogIdOf<Types>;
pub(crate) type Entry = EntryOf<Types>;

/// An encoded [`Command`], which is the payload of its entry as it is.
#[derive(Clone)]
pub(crate) struct Proposal(pub Bytes);

impl fmt::Debug for Proposal {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{} bytes", self.0.len())
    }
}

impl fmt::Display for Proposal {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        fmt::Debug::fmt(self, formatter)
    }
}

/// Raft counts entries from 0 and the engine from 1, so that its index 0 is "before any entry".
pub(crate) fn log_id(position: Position) -> Option<LogId> {
    Some(LogId::new(CommittedLeaderId::new(position.term), position.index.checked_sub(1)?))
}

pub(crate) fn position(id: Option<LogId>) -> Position {
    id.map_or_else(Position::default, |id| Position {
        term: id.leader_id.term,
        index: id.index + 1,
    })
}

/// An entry as the log and the wire hold it.
pub(crate) type Stored = (Position, Bytes);

pub(crate) fn store(entry: Entry) -> Stored {
    let payload = match entry.payload {
        EntryPayload::Blank => Bytes::new(),
        EntryPayload::Membership(members) => Command::Members(Members::from(&members)).encode(),
        EntryPayload::Normal(Proposal(bytes)) => bytes,
    };
    (position(Some(entry.log_id)), payload)
}

pub(crate) fn load((position, payload): Stored) -> Option<Entry> {
    let payload = match Command::members_of(&payload) {
        _ if payload.is_empty() => EntryPayload::Blank,
        Some(members) => EntryPayload::Membership(members.to_raft()),
        None => EntryPayload::Normal(Proposal(payload)),
    };
    Some(Entry { log_id: log_id(position)?, payload })
}

/// The replicas of a group.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Members {
    /// One set, or two while one replaces the other.
    pub voters: Vec<BTreeSet<ReplicaId>>,
    pub learners: BTreeSet<ReplicaId>,
}

impl Members {
    pub fn of(voters: impl IntoIterator<Item = ReplicaId>) -> Self {
        Self { voters: vec![voters.into_iter().collect()], learners: BTreeSet::new() }
    }

    pub fn votes(&self, replica: ReplicaId) -> bool {
        self.voters.iter().any(|set| set.contains(&replica))
    }

    pub fn voter_nodes(&self) -> BTreeSet<NodeId> {
        self.voters.iter().flatten().map(|replica| replica.node).collect()
    }

    pub fn all(&self) -> impl Iterator<Item = ReplicaId> {
        self.voters.iter().flatten().chain(&self.learners).copied()
    }

    /// Whether the replicas that `counts` likes could commit.
    pub fn has_majority(&self, counts: impl Fn(ReplicaId) -> bool) -> bool {
        let has = |set: &BTreeSet<_>| 2 * set.iter().filter(|id| counts(**id)).count() > set.len();
        !self.voters.is_empty() && self.voters.iter().all(has)
    }

    fn to_raft(&self) -> MembershipOf<Types> {
        MembershipOf::<Types>::new_with_defaults(self.voters.clone(), self.all())
    }

    pub fn stored_at(&self, position: Position) -> StoredMembershipOf<Types> {
        log_id(position).map_or_else(Default::default, |id| {
            StoredMembershipOf::<Types>::new(Some(id), self.to_raft())
        })
    }
}

impl From<&MembershipOf<Types>> for Members {
    fn from(members: &MembershipOf<Types>) -> Self {
        Self {
            voters: members.get_joint_config().clone(),
            learners: members.non_write_voter_ids().collect(),
        }
    }
}

/// A vote.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Ballot {
    pub term: u64,
    pub candidate: ReplicaId,
    /// Whether a majority is known to have granted it.
    pub is_won: bool,
}

impl Ballot {
    /// The vote of a leader, or else of a candidate, that another replica has sent to `target`.
    pub fn checked(self, target: ReplicaId, leads: bool) -> Answer<VoteOf<Types>> {
        // The log holds terms below 2^62.
        let is_possible = self.term >> 61 == 0 && self.candidate != target && self.is_won == leads;
        let impossible = || Failure::Foreign("a message has a vote that no replica sends".into());
        is_possible.then(|| self.into()).ok_or_else(impossible)
    }
}

impl From<VoteOf<Types>> for Ballot {
    fn from(vote: VoteOf<Types>) -> Self {
        let LeaderId { term, voted_for } = vote.leader_id;
        Self { term, candidate: voted_for, is_won: vote.committed }
    }
}

impl From<Ballot> for VoteOf<Types> {
    fn from(Ballot { term, candidate, is_won }: Ballot) -> Self {
        Self { leader_id: LeaderId { term, voted_for: candidate }, committed: is_won }
    }
}
