//! Calls to other nodes, over connections that are made on demand.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};
use std::time::Duration;

use bytes::Bytes;
use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use tokio::task::AbortHandle;
use tokio::time::{Instant, sleep, sleep_until, timeout};

use crate::connection::{self, PATIENCE};
use crate::error::{Fault, WireError};
use crate::frame::{self, MAX_MESSAGE_BYTES};
use crate::handshake;
use crate::key::ClusterKey;
use crate::link::{Caller, Link};
use crate::network::{Network, Stream};
use crate::traffic::{Meters, Traffic};

/// The pause between a connection's end and the next attempt, so that retries cannot spin.
const RECONNECT_PAUSE: Duration = Duration::from_millis(20);
/// The longest time that a frame can carry, about 49 days.
const MAX_TIMEOUT: Duration = Duration::from_millis(u32::MAX as u64);

/// A class of calls. Each has its own connection to a peer, and its own limits there.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Lane {
    /// Small calls that must not wait, such as heartbeats.
    Control,
    /// Calls that a user waits for.
    Query,
    /// Large transfers.
    Bulk,
}

impl Lane {
    pub(crate) const ALL: [Self; 3] = [Self::Control, Self::Query, Self::Bulk];
}

/// What a call sends.
#[derive(Clone, Debug)]
pub struct Request {
    /// Which connection takes it.
    pub lane: Lane,
    /// Whom it is for on the other node.
    pub group: u64,
    /// At most [`MAX_MESSAGE_BYTES`].
    pub payload: Bytes,
}

/// A node's connections to all others. Clones share them, and dropping the last closes them.
#[derive(Clone)]
pub struct Peers(Arc<Pool>);

type Dial = dyn Fn(String, Lane) -> BoxFuture<'static, Dialled> + Send + Sync;
type Dialled = Result<Box<dyn Stream>, Fault>;

struct Pool {
    dial: Box<Dial>,
    lanes: [Mutex<BTreeMap<String, Slot>>; Lane::ALL.len()],
    meters: Arc<Meters>,
}

struct Slot {
    link: Arc<Link>,
    task: AbortHandle,
}

impl Drop for Slot {
    fn drop(&mut self) {
        self.task.abort();
    }
}

impl Peers {
    /// Connects to nobody yet. With a key, it talks only to nodes that have the same.
    pub fn new(network: impl Network, key: Option<ClusterKey>) -> Self {
        let shared = Arc::new((network, key));
        let dial = move |address: String, lane| -> BoxFuture<'static, Dialled> {
            let shared = shared.clone();
            Box::pin(async move {
                let (network, key) = &*shared;
                handshake::connect(network.connect(&address).await?, lane, key.as_ref()).await
            })
        };
        let (lanes, meters) = Default::default();
        Self(Arc::new(Pool { dial: Box::new(dial), lanes, meters }))
    }

    /// Sends a request at most once, and waits for its reply. The time covers connecting and
    /// queueing too. When it passes, or this future is dropped, the peer drops its handler's.
    ///
    /// Calls that are open together may be handled in any order.
    pub async fn call(
        &self,
        address: &str,
        request: Request,
        timeout: Duration,
    ) -> Result<Bytes, WireError> {
        if request.payload.len() > MAX_MESSAGE_BYTES {
            return Err(WireError::TooLarge { bytes: request.payload.len() });
        }
        let deadline = Instant::now() + timeout.min(MAX_TIMEOUT);
        loop {
            if let Some(outcome) = self.link(address, request.lane).call(&request, deadline).await {
                return outcome;
            }
            if Instant::now() >= deadline {
                return Err(WireError::unsent(address.into(), Fault::Late));
            }
        }
    }

    /// What all calls have sent and received so far.
    pub fn traffic(&self) -> Traffic {
        self.0.meters.read()
    }

    /// The bytes that a payload takes with its frames, as [`Peers::traffic`] counts them.
    pub fn wire_len(payload_len: usize) -> usize {
        frame::wire_len(payload_len)
    }

    fn link(&self, address: &str, lane: Lane) -> Arc<Link> {
        let mut slots = self.0.lanes[lane as usize].lock();
        let start = match slots.get(address).map(|slot| (&slot.link, slot.link.closed_at())) {
            Some((link, None)) => return link.clone(),
            Some((_, Some(closed_at))) => Some(closed_at + RECONNECT_PAUSE),
            None => None,
        };
        let link = Arc::new(Link::new(address, self.0.meters.clone()));
        let dial = (self.0.dial)(address.into(), lane);
        let keeper = Keeper { link: link.clone(), lane, pool: Arc::downgrade(&self.0) };
        let task = tokio::spawn(keeper.run(start, dial)).abort_handle();
        slots.insert(address.into(), Slot { link: link.clone(), task });
        link
    }
}

/// The task of one link. However it ends, no call is left waiting.
struct Keeper {
    link: Arc<Link>,
    lane: Lane,
    pool: Weak<Pool>,
}

impl Keeper {
    async fn run(self, start: Option<Instant>, dial: BoxFuture<'static, Dialled>) {
        if let Some(start) = start {
            sleep_until(start).await;
        }
        let link = &self.link;
        let fault = match timeout(PATIENCE, dial).await.unwrap_or(Err(Fault::Silent)) {
            Ok(stream) => connection::drive(stream, Caller::new(link)).await,
            Err(fault) => fault,
        };
        link.close(&fault);
        // The closed link stays for the pause, to tell its successor when to start.
        sleep(RECONNECT_PAUSE).await;
        if let Some(pool) = self.pool.upgrade() {
            let mut slots = pool.lanes[self.lane as usize].lock();
            if slots.get(link.address()).is_some_and(|slot| Arc::ptr_eq(&slot.link, link)) {
                slots.remove(link.address());
            }
        }
    }
}

impl Drop for Keeper {
    fn drop(&mut self) {
        self.link.close(&Fault::Closed);
    }
}
