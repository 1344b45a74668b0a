//! The serving end of one connection. A request arrives, runs, and then has its reply written, and
//! all that time it is charged to its lane's budget.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll};
use std::time::Duration;

use bytes::Bytes;
use tokio::task::{AbortHandle, JoinError, JoinSet};
use tokio::time::{Instant, timeout_at};

use crate::connection::{End, MAX_CALLS};
use crate::error::Fault;
use crate::frame::{self, Header, Kind, MAX_MESSAGE_BYTES};
use crate::outbox::Outbox;
use crate::server::Handler;

/// What the requests and unsent replies of one lane may hold, over all its connections.
const BUDGET_BYTES: usize = 1 << 30;
/// The charge for a request beyond its bytes, so that at most 65,536 are held.
const REQUEST_BYTES: usize = 16 << 10;

/// The bytes that a lane holds.
#[derive(Default)]
pub(crate) struct Budget(AtomicUsize);

/// One request's share of a budget.
struct Charge {
    budget: Arc<Budget>,
    bytes: usize,
}

impl Charge {
    /// Charges for a message of this size in place of the last, and says whether it fits.
    fn set(&mut self, message_bytes: usize) -> bool {
        let bytes = REQUEST_BYTES + message_bytes;
        let change = bytes.wrapping_sub(std::mem::replace(&mut self.bytes, bytes));
        self.budget.0.fetch_add(change, Relaxed).wrapping_add(change) <= BUDGET_BYTES
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.budget.0.fetch_sub(self.bytes, Relaxed);
    }
}

struct Arriving {
    payload: Vec<u8>,
    charge: Charge,
}

struct Accepted {
    task: AbortHandle,
    charge: Charge,
}

/// A request's id, and its reply unless the time passed.
type Handled = (u64, Option<Bytes>);

pub(crate) struct Session {
    handler: Arc<dyn Handler>,
    budget: Arc<Budget>,
    /// Requests that lack their last frame. One that did not fit is `None`.
    arriving: BTreeMap<u64, Option<Arriving>>,
    accepted: BTreeMap<u64, Accepted>,
    tasks: JoinSet<Handled>,
    outbox: Outbox,
}

impl Session {
    pub fn new(handler: Arc<dyn Handler>, budget: Arc<Budget>) -> Self {
        let (arriving, accepted, tasks, outbox) = Default::default();
        Self { handler, budget, arriving, accepted, tasks, outbox }
    }

    /// Takes a request's earlier frames out, and adds this one, unless it is over the budget.
    fn assemble(&mut self, id: u64, payload: &[u8]) -> Result<Option<Arriving>, Fault> {
        if self.accepted.contains_key(&id) {
            return Err(Fault::Damaged("its request id is in use"));
        }
        // Twice the limit, since a refusal may still be queued for a call that was given up.
        if self.arriving.len().max(self.outbox.len()) > 2 * MAX_CALLS {
            return Err(Fault::Damaged("its sender has too many calls open"));
        }
        let earlier = self.arriving.remove(&id).unwrap_or_else(|| {
            let charge = Charge { budget: self.budget.clone(), bytes: 0 };
            Some(Arriving { payload: Vec::new(), charge })
        });
        let Some(mut request) = earlier else { return Ok(None) };
        if !request.charge.set(request.payload.len() + payload.len()) {
            return Ok(None);
        }
        frame::append(&mut request.payload, payload)?;
        Ok(Some(request))
    }

    fn start(&mut self, header: Header, Arriving { payload, charge }: Arriving) {
        let deadline = Instant::now() + Duration::from_millis(header.remaining_ms.into());
        let handler = self.handler.clone();
        let task = self.tasks.spawn(async move {
            let reply = timeout_at(deadline, handler.handle(header.group, payload.into()));
            (header.id, reply.await.ok())
        });
        self.accepted.insert(header.id, Accepted { task, charge });
    }

    fn finish(&mut self, ended: Result<Handled, JoinError>) {
        match ended {
            Ok((id, None)) => drop(self.accepted.remove(&id)),
            Ok((id, Some(reply))) if reply.len() > MAX_MESSAGE_BYTES => {
                tracing::error!("a reply of {} bytes is too large for a peer", reply.len());
                self.outbox.signal(Kind::Failed, id);
            }
            Ok((id, Some(reply))) => {
                if let Some(request) = self.accepted.get_mut(&id) {
                    // A reply is sent even if it does not fit; later requests pay for it.
                    request.charge.set(reply.len());
                    self.outbox.push(Header::new(Kind::Reply, id), reply);
                }
            }
            Err(error) if error.is_panic() => {
                tracing::error!("cannot answer a peer: {error}");
                let mut accepted = self.accepted.iter();
                if let Some((&id, _)) = accepted.find(|(_, it)| it.task.id() == error.id()) {
                    self.outbox.signal(Kind::Failed, id);
                }
            }
            Err(_) => {}
        }
    }

    fn cancel(&mut self, id: u64) {
        self.arriving.remove(&id);
        if let Some(request) = self.accepted.remove(&id) {
            request.task.abort();
            self.outbox.remove(id);
        }
    }
}

impl End for Session {
    fn receive(&mut self, header: Header, payload: &[u8]) -> Result<(), Fault> {
        match header.kind {
            Kind::Part => {
                let request = self.assemble(header.id, payload)?;
                self.arriving.insert(header.id, request);
            }
            Kind::Request => match self.assemble(header.id, payload)? {
                Some(_) if header.remaining_ms == 0 => {}
                Some(request) => self.start(header, request),
                None => self.outbox.signal(Kind::Busy, header.id),
            },
            Kind::Cancel => self.cancel(header.id),
            _ => return Err(Fault::Damaged("only a server sends its kind")),
        }
        Ok(())
    }

    fn collect(&mut self, context: &mut Context<'_>) {
        while let Poll::Ready(Some(ended)) = self.tasks.poll_join_next(context) {
            self.finish(ended);
        }
    }

    fn next_frame(&mut self) -> Option<(Header, Bytes)> {
        let (header, payload) = self.outbox.next_frame()?;
        if header.kind != Kind::Part {
            self.accepted.remove(&header.id);
        }
        Some((header, payload))
    }

    fn expects_more(&mut self) -> bool {
        !self.tasks.is_empty()
    }
}
