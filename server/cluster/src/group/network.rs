//! Raft's messages between the replicas of a group.

use std::sync::{Arc, Weak};
use std::time::Duration;

use nostos_engine::log::Position;
use nostos_wire::Lane;
use openraft::alias::{SnapshotOf, VoteOf};
use openraft::errors::{RPCError, ReplicationClosed, StreamingError, Unreachable};
use openraft::network::RPCOption;
use openraft::raft::{
    AppendEntriesRequest, AppendError, AppendResult, ConflictHint, SnapshotResponse,
    TransferLeaderRequest, TransferLeaderResponse, VoteRequest, VoteResponse,
};
use openraft::{EmptyNode, RaftNetworkFactory, RaftNetworkV2};
use serde::{Deserialize, Serialize};

use super::machine::Parcel;
use super::types::{Ballot, Stored, Types, load, log_id, position, store};
use crate::calls::{Call, Context};
use crate::failure::{Answer, Failure};
use crate::{Cluster, GroupId, ReplicaId};

/// Larger batches of entries keep out of the way of heartbeats.
const SMALL_BYTES: usize = 32 << 10;

/// The way from one replica to the others of its group, or to the one that is its `target`.
#[derive(Clone)]
pub(crate) struct Link {
    pub cluster: Weak<Cluster>,
    pub group: GroupId,
    pub target: ReplicaId,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Append {
    target: ReplicaId,
    vote: Ballot,
    previous: Position,
    committed: Position,
    entries: Vec<Stored>,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Appended {
    Through(Position),
    /// The entry that the follower lacks, and some that it has.
    Conflict(Position, Option<Vec<Position>>),
    Outvoted(Ballot),
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Vote {
    target: ReplicaId,
    /// Whether it only asks what the answer would be.
    is_trial: bool,
    vote: Ballot,
    last: Position,
    /// The leader that has handed over to the candidate.
    heir_of: Option<Ballot>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct HandOver {
    target: ReplicaId,
    leader: Ballot,
    heir: ReplicaId,
    last: Position,
}

impl Call for Append {
    type Reply = Appended;

    fn lane(&self) -> Lane {
        let bytes: usize = self.entries.iter().map(|entry| entry.1.len()).sum();
        if bytes > SMALL_BYTES { Lane::Bulk } else { Lane::Control }
    }

    fn patience(&self) -> Duration {
        Duration::from_secs(if self.entries.is_empty() { 1 } else { 60 })
    }

    async fn answer(self, context: Context) -> Answer<Appended> {
        let group = context.replica(self.target)?;
        let positions = [self.previous].into_iter().chain(self.entries.iter().map(|entry| entry.0));
        let follows = |a: &Position, b: &Position| {
            a.index.checked_add(1) == Some(b.index) && (a.term..=self.vote.term).contains(&b.term)
        };
        if self.previous.term.max(self.committed.term) > self.vote.term
            || !positions.is_sorted_by(follows)
        {
            return Err(Failure::Foreign("a message has entries that no leader sends".into()));
        }
        if !self.entries.is_empty() {
            group.await_room().await?;
        }
        let request = AppendEntriesRequest {
            vote: self.vote.checked(self.target, true)?,
            prev_log_id: log_id(self.previous),
            entries: self.entries.into_iter().filter_map(load).collect(),
            leader_commit: log_id(self.committed),
        };
        Ok(match group.raft.append_entries(request).await.map_err(Failure::unavailable)? {
            Ok(last) => Appended::Through(position(last)),
            Err(AppendError::HigherVote(vote)) => Appended::Outvoted(vote.into()),
            Err(AppendError::Conflict { log_id, hint }) => {
                let held = hint.map(|hint| hint.log_ids.into_iter().map(Some).map(position));
                Appended::Conflict(position(Some(log_id)), held.map(Iterator::collect))
            }
        })
    }
}

impl Call for Vote {
    /// The replica's vote, whether it is granted, and its last entry.
    type Reply = (Ballot, bool, Position);

    fn patience(&self) -> Duration {
        Duration::from_secs(1)
    }

    async fn answer(self, context: Context) -> Answer<Self::Reply> {
        let (group, mut request) = (
            context.replica(self.target)?,
            VoteRequest::new(self.vote.checked(self.target, false)?, log_id(self.last)),
        );
        request.leadership_transfer_from = self.heir_of.map(Into::into);
        let reply = match self.is_trial {
            true => group.raft.pre_vote(request).await,
            false => group.raft.vote(request).await,
        };
        let VoteResponse { vote, vote_granted, last_log_id } =
            reply.map_err(Failure::unavailable)?;
        Ok((vote.into(), vote_granted, position(last_log_id)))
    }
}

impl Call for HandOver {
    type Reply = ();

    async fn answer(self, context: Context) -> Answer<()> {
        let request = TransferLeaderRequest::new(self.leader.into(), self.heir, log_id(self.last));
        let reply = context.replica(self.target)?.raft.handle_transfer_leader(request).await;
        reply.map_err(Failure::unavailable)?.map_err(Failure::unavailable)
    }
}

fn unreachable(failure: Failure) -> Unreachable<Types> {
    Unreachable::new(&failure)
}

impl Link {
    fn cluster(&self) -> Result<Arc<Cluster>, Unreachable<Types>> {
        self.cluster
            .upgrade()
            .ok_or_else(|| unreachable(Failure::unavailable("the node has stopped")))
    }

    async fn call<C: Call>(&self, call: C) -> Result<C::Reply, Unreachable<Types>> {
        self.cluster()?.call(self.target.node, self.group, call).await.map_err(unreachable)
    }

    async fn ask_vote(
        &self,
        request: VoteRequest<Types>,
        is_trial: bool,
    ) -> Result<VoteResponse<Types>, RPCError<Types>> {
        let (vote, last) = (request.vote.into(), position(request.last_log_id));
        let heir_of = request.leadership_transfer_from.map(Into::into);
        let call = Vote { target: self.target, is_trial, vote, last, heir_of };
        let (vote, is_granted, last) = self.call(call).await?;
        Ok(VoteResponse::new(VoteOf::<Types>::from(vote), log_id(last), is_granted))
    }
}

impl RaftNetworkFactory<Types> for Link {
    type Network = Self;

    async fn new_client(&mut self, target: ReplicaId, _: &EmptyNode) -> Self {
        Self { target, ..self.clone() }
    }
}

impl RaftNetworkV2<Types> for Link {
    type SnapshotData = Parcel;

    async fn append_entries(
        &mut self,
        request: AppendEntriesRequest<Types>,
        _: RPCOption,
    ) -> Result<AppendResult<Types>, RPCError<Types>> {
        let call = Append {
            target: self.target,
            vote: request.vote.into(),
            previous: position(request.prev_log_id),
            committed: position(request.leader_commit),
            entries: request.entries.into_iter().map(store).collect(),
        };
        Ok(match self.call(call).await? {
            Appended::Through(last) => Ok(log_id(last)),
            Appended::Outvoted(vote) => Err(AppendError::HigherVote(vote.into())),
            Appended::Conflict(lacking, held) => Err(AppendError::Conflict {
                log_id: log_id(lacking).ok_or_else(|| unreachable(Failure::Moved))?,
                hint: held
                    .map(|ids| ConflictHint::new(ids.into_iter().filter_map(log_id).collect())),
            }),
        })
    }

    async fn vote(
        &mut self,
        request: VoteRequest<Types>,
        _: RPCOption,
    ) -> Result<VoteResponse<Types>, RPCError<Types>> {
        self.ask_vote(request, false).await
    }

    async fn pre_vote(
        &mut self,
        request: VoteRequest<Types>,
        _: RPCOption,
    ) -> Result<VoteResponse<Types>, RPCError<Types>> {
        self.ask_vote(request, true).await
    }

    async fn transfer_leader(
        &mut self,
        request: TransferLeaderRequest<Types>,
        _: RPCOption,
    ) -> Result<TransferLeaderResponse<Types>, RPCError<Types>> {
        let (leader, heir) = ((*request.from_leader()).into(), *request.to_node_id());
        let last = position(request.last_log_id().copied());
        Ok(Ok(self.call(HandOver { target: self.target, leader, heir, last }).await?))
    }

    async fn full_snapshot(
        &mut self,
        vote: VoteOf<Types>,
        snapshot: SnapshotOf<Types, Parcel>,
        cancel: impl Future<Output = ReplicationClosed> + Send + 'static,
        _: RPCOption,
    ) -> Result<SnapshotResponse<Types>, StreamingError<Types>> {
        let Parcel::Offer(offer) = snapshot.snapshot else {
            return Err(unreachable(Failure::unavailable("there are no files to send")).into());
        };
        let cluster = self.cluster()?;
        tokio::select! {
            biased;
            closed = cancel => Err(closed.into()),
            sent = cluster.send_files(self.group, self.target, vote.into(), offer) => {
                Ok(SnapshotResponse::new(sent.map_err(unreachable)?.into()))
            }
        }
    }
}
