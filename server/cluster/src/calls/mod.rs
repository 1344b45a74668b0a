//! What nodes ask of one another. Each call is a type, beside the code that answers it.
//!
//! A request is a [`Header`] and the call, and a reply an [`Answer`], both in postcard. A call to
//! the node itself is answered without being encoded.

mod routes;

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use bytes::Bytes;
use nostos_wire::{BoxFuture, Handler, Lane, Peers, Request, WireError};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub(crate) use routes::{PATIENCE, Retry, Routes};

use crate::failure::{Answer, Failure};
use crate::group::{self, Group};
use crate::{Cluster, GroupId, NodeId, ReplicaId};
use crate::{cluster, indexes, joining, lease, recovery, status, upkeep};

/// The patience of a call whose work has no bound. It still ends soon if the node falls silent.
pub(crate) const LONG: Duration = Duration::from_hours(24);

pub(crate) trait Call:
    Numbered + Serialize + DeserializeOwned + Send + Sync + 'static
{
    type Reply: Serialize + DeserializeOwned + Send;

    fn lane(&self) -> Lane {
        Lane::Control
    }

    fn patience(&self) -> Duration {
        PATIENCE
    }

    /// It is dropped if the caller leaves.
    fn answer(self, context: Context) -> impl Future<Output = Answer<Self::Reply>> + Send;
}

pub(crate) trait Numbered {
    const NUMBER: u8;
}

macro_rules! calls {
    ($($number:literal => $call:ty,)*) => {
        $(impl Numbered for $call {
            const NUMBER: u8 = $number;
        })*

        fn dispatch(number: u8, body: Bytes, context: Context) -> BoxFuture<'static, Vec<u8>> {
            match number {
                $($number => Box::pin(respond::<$call>(body, context)),)*
                _ => refuse(Failure::Foreign(format!("the other node knows no call {number}"))),
            }
        }
    };
}

calls! {
    0 => joining::Hello,
    1 => routes::Ping,
    2 => lease::Renew,
    3 => lease::Amend,
    4 => lease::Notice,
    5 => status::Survey,
    6 => recovery::Force,
    7 => cluster::Relayed,
    16 => group::Append,
    17 => group::Vote,
    18 => group::HandOver,
    19 => group::Install,
    20 => group::Fetch,
    21 => group::Piece,
    22 => group::Doubt,
    23 => group::Barrier,
    24 => upkeep::Enlist,
    25 => upkeep::Inquire,
    32 => indexes::Write,
    33 => indexes::Get,
    34 => indexes::Refresh,
    35 => indexes::Maintain,
    36 => indexes::Open,
    37 => indexes::Again,
}

/// A node that has no cluster yet gives 0, and so does one that calls an address and not a node.
#[derive(Serialize, Deserialize)]
struct Header {
    call: u8,
    #[serde(with = "postcard::fixint::le")]
    cluster: u64,
    #[serde(with = "postcard::fixint::le")]
    from: u64,
    #[serde(with = "postcard::fixint::le")]
    to: u64,
}

/// Who asks, and about which group.
pub(crate) struct Context {
    pub cluster: Arc<Cluster>,
    pub from: NodeId,
    pub group: GroupId,
}

impl Context {
    pub fn group(&self) -> Answer<Arc<Group>> {
        self.cluster.group(self.group).ok_or_else(no_replica)
    }

    /// The group, if the replica here is the one that is meant.
    pub fn replica(&self, replica: ReplicaId) -> Answer<Arc<Group>> {
        self.group().ok().filter(|group| group.replica == replica).ok_or_else(no_replica)
    }
}

fn no_replica() -> Failure {
    Failure::unavailable("a node that should have the shard has not")
}

pub(crate) fn encode(value: &impl Serialize) -> Vec<u8> {
    postcard::to_allocvec(value).expect("every message has a known length")
}

fn malformed(cause: postcard::Error) -> Failure {
    Failure::Foreign(format!("a message between nodes is malformed: {cause}"))
}

fn refuse(failure: Failure) -> BoxFuture<'static, Vec<u8>> {
    Box::pin(std::future::ready(encode(&Err::<(), _>(failure))))
}

async fn respond<C: Call>(body: Bytes, context: Context) -> Vec<u8> {
    let call = postcard::from_bytes::<C>(&body).map_err(malformed);
    drop(body);
    encode(&match call {
        Ok(call) => call.answer(context).await,
        Err(failure) => Err(failure),
    })
}

impl Handler for Cluster {
    fn handle(self: Arc<Self>, group: u64, payload: Bytes) -> BoxFuture<'static, Bytes> {
        let read = postcard::take_from_bytes(&payload).map_err(malformed);
        let reply = match read.and_then(|(header, body)| Ok((self.admit(&header)?, header, body))) {
            Ok((from, Header { call, .. }, body)) => {
                let context = Context { cluster: self, from, group: GroupId(group) };
                dispatch(call, payload.slice_ref(body), context)
            }
            Err(failure) => refuse(failure),
        };
        Box::pin(async { reply.await.into() })
    }
}

impl Cluster {
    fn admit(&self, header: &Header) -> Answer<NodeId> {
        let (own, from) = (self.id(), NodeId(header.from));
        let is_greeting = header.call == joining::Hello::NUMBER;
        if header.to != self.node().0 && !is_greeting {
            return Err(Failure::Absent);
        }
        let is_probe = header.call == routes::Ping::NUMBER && own == 0;
        if header.cluster != own && !is_probe && !(is_greeting && (header.cluster == 0 || own == 0))
        {
            if own != 0 && !self.has_met_stranger.swap(true, Relaxed) {
                tracing::error!(
                    "another cluster takes this address for a member's; if this node's disk was \
                     wiped, it has founded a second cluster: empty it again, and give it --join"
                );
            }
            return Err(Failure::Foreign("the other node belongs to another cluster".into()));
        }
        if self.meta().removed.contains(&from) {
            return Err(Failure::Removed);
        }
        Ok(from)
    }

    pub(crate) async fn call<C: Call>(
        self: &Arc<Self>,
        node: NodeId,
        group: GroupId,
        call: C,
    ) -> Answer<C::Reply> {
        self.exchange(node, group, call).await.map(|(reply, _)| reply)
    }

    /// Like [`Self::call`], with the bytes that crossed the network.
    pub(crate) fn exchange<C: Call>(
        self: &Arc<Self>,
        node: NodeId,
        group: GroupId,
        call: C,
    ) -> BoxFuture<'_, Answer<(C::Reply, usize)>> {
        if node == self.node() {
            let context = Context { cluster: self.clone(), from: node, group };
            return Box::pin(async { Ok((call.answer(context).await?, 0)) });
        }
        Box::pin(async move {
            let address = self.address_of(node)?;
            let is_long = call.patience() > routes::WATCHED_FROM;
            tokio::select! {
                biased;
                answer = self.send(&address, node, group, call) => answer,
                failure = self.watch_over(&address, node), if is_long => Err(failure),
            }
        })
    }

    /// Calls whoever listens at `address`, which has to be `node` unless that is 0.
    pub(crate) async fn send<C: Call>(
        &self,
        address: &str,
        node: NodeId,
        group: GroupId,
        call: C,
    ) -> Answer<(C::Reply, usize)> {
        let header =
            Header { call: C::NUMBER, cluster: self.id(), from: self.node().0, to: node.0 };
        let (lane, patience, payload) = (call.lane(), call.patience(), encode(&(header, call)));
        let (sent, payload) = (Peers::wire_len(payload.len()), payload.into());
        let reply = self.peers.call(address, Request { lane, group: group.0, payload }, patience);
        let reply = reply.await;
        let reply = reply.inspect_err(|_| self.routes.note_reach(node, false));
        let reply = reply.map_err(|error| match error {
            WireError::Refused { .. } => Failure::Foreign(error.to_string()),
            error => Failure::unavailable(error),
        })?;
        let answer: Answer<_> = postcard::from_bytes(&reply).map_err(malformed)?;
        self.routes.note_reach(node, !matches!(answer, Err(Failure::Absent)));
        if let Err(Failure::Removed) = answer {
            self.is_removed.send_replace(true);
        }
        match answer {
            // These are about this call alone. A node that waits on this one must not get them.
            Err(failure @ (Failure::Removed | Failure::Absent)) => {
                Err(Failure::unavailable(failure))
            }
            answer => Ok((answer?, sent + Peers::wire_len(reply.len()))),
        }
    }
}
