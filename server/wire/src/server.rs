//! Accepts the connections of other nodes.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::future::BoxFuture;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use crate::connection::{self, PATIENCE};
use crate::error::Fault;
use crate::handshake;
use crate::key::ClusterKey;
use crate::network::{Listener, Stream};
use crate::peers::Lane;
use crate::session::{Budget, Session};

/// Three lanes for each of 1,000 nodes, with room to spare. Further ones wait to be accepted.
const MAX_CONNECTIONS: usize = 4096;
/// A failure to accept is mostly a lack of descriptors, which trying at once does not mend.
const ACCEPT_PAUSE: Duration = Duration::from_millis(50);

/// What answers requests.
pub trait Handler: Send + Sync + 'static {
    /// Runs in a task of its own. The future is dropped when the request's time passes, its caller
    /// goes away or its connection ends, so work that must finish needs another task.
    fn handle(self: Arc<Self>, group: u64, payload: Bytes) -> BoxFuture<'static, Bytes>;
}

struct Server {
    key: Option<ClusterKey>,
    handler: Arc<dyn Handler>,
    budgets: [Arc<Budget>; Lane::ALL.len()],
}

/// Answers calls until the future is dropped, which ends all its connections and handlers.
/// With a key, it answers only nodes that have the same.
pub async fn serve(listener: impl Listener, key: Option<ClusterKey>, handler: Arc<dyn Handler>) {
    let server = Arc::new(Server { key, handler, budgets: Default::default() });
    let mut connections = JoinSet::new();
    loop {
        tokio::select! {
            biased;
            Some(_) = connections.join_next() => {}
            accepted = listener.accept(), if connections.len() < MAX_CONNECTIONS => match accepted {
                Ok((stream, from)) => drop(connections.spawn(server.clone().attend(stream, from))),
                Err(error) => {
                    tracing::warn!("cannot accept a peer's connection: {error}");
                    sleep(ACCEPT_PAUSE).await;
                }
            },
        }
    }
}

impl Server {
    async fn attend(self: Arc<Self>, stream: impl Stream, from: SocketAddr) {
        let greeted = timeout(PATIENCE, handshake::accept(stream, self.key.as_ref())).await;
        let fault = match greeted.unwrap_or(Err(Fault::Silent)) {
            Ok((stream, lane)) => {
                let budget = self.budgets[lane as usize].clone();
                connection::drive(stream, Session::new(self.handler.clone(), budget)).await
            }
            Err(fault) => fault,
        };
        match fault {
            Fault::Closed | Fault::Silent | Fault::Io(_) => {
                tracing::debug!("the peer connection from {from} ended: {fault}");
            }
            _ => tracing::warn!("refused the peer connection from {from}: {fault}"),
        }
    }
}
