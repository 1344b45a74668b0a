//! The calling end of one connection: the open calls, shared by their callers and its task.

use std::collections::btree_map::{BTreeMap, Entry};
use std::sync::Arc;
use std::task::{Context, Waker};
use std::time::Duration;

use bytes::Bytes;
use parking_lot::Mutex;
use tokio::sync::{Semaphore, SemaphorePermit, oneshot};
use tokio::time::{Instant, timeout_at};

use crate::connection::{End, MAX_CALLS, TICK};
use crate::error::{Fault, WireError};
use crate::frame::{self, Header, Kind};
use crate::outbox::Outbox;
use crate::peers::Request;
use crate::traffic::Meters;

/// The bytes of the large requests that are open at once. A still larger one goes alone.
const WINDOW_BYTES: usize = 64 << 20;
/// Requests up to this size never wait for the window: their number bounds them as much.
const SMALL_BYTES: usize = WINDOW_BYTES / MAX_CALLS;
/// A connection without calls is closed after this, which ends its beats.
const UNUSED: Duration = Duration::from_secs(300);

type Outcome = Result<Bytes, WireError>;

pub(crate) struct Link {
    address: String,
    meters: Arc<Meters>,
    slots: Semaphore,
    window: Semaphore,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    calls: BTreeMap<u64, Call>,
    last_id: u64,
    outbox: Outbox,
    task: Option<Waker>,
    unused: Duration,
    closed_at: Option<Instant>,
}

struct Call {
    caller: oneshot::Sender<Outcome>,
    deadline: Instant,
    sent: Sent,
    reply: Vec<u8>,
}

/// How much of a request has left the outbox.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Sent {
    Nothing,
    Part,
    All,
}

/// Withdraws a call whose caller goes away.
struct Ticket<'a> {
    link: &'a Link,
    id: u64,
}

impl Drop for Ticket<'_> {
    fn drop(&mut self) {
        self.link.withdraw(self.id);
    }
}

impl Link {
    pub fn new(address: &str, meters: Arc<Meters>) -> Self {
        let (slots, window) = (Semaphore::new(MAX_CALLS), Semaphore::new(WINDOW_BYTES));
        Self { address: address.into(), meters, slots, window, state: Mutex::default() }
    }

    pub fn address(&self) -> &str {
        &self.address
    }

    pub fn closed_at(&self) -> Option<Instant> {
        self.state.lock().closed_at
    }

    /// Makes a call, unless the link closes before it is queued.
    pub async fn call(&self, request: &Request, deadline: Instant) -> Option<Outcome> {
        let late = || Some(Err(WireError::unsent(self.address.clone(), Fault::Late)));
        let Ok(room) = timeout_at(deadline, self.room(request.payload.len())).await else {
            return late();
        };
        let _room = room?;
        let (caller, mut outcome) = oneshot::channel();
        let ticket = self.queue(request, deadline, caller)?;
        if let Ok(outcome) = timeout_at(deadline, &mut outcome).await {
            return Some(outcome.expect("a call is answered before it is removed"));
        }
        match self.withdraw(ticket.id) {
            Some(Sent::All) => Some(Err(WireError::TimedOut { address: self.address.clone() })),
            Some(Sent::Nothing | Sent::Part) => late(),
            None => Some(outcome.await.expect("a call is answered before it is removed")),
        }
    }

    async fn room(&self, bytes: usize) -> Option<[SemaphorePermit<'_>; 2]> {
        let bytes = if bytes <= SMALL_BYTES { 0 } else { bytes.min(WINDOW_BYTES) };
        Some([self.window.acquire_many(bytes as u32).await.ok()?, self.slots.acquire().await.ok()?])
    }

    fn queue(
        &self,
        request: &Request,
        deadline: Instant,
        caller: oneshot::Sender<Outcome>,
    ) -> Option<Ticket<'_>> {
        let mut state = self.state.lock();
        if state.closed_at.is_some() {
            return None;
        }
        state.last_id += 1;
        state.unused = Duration::ZERO;
        let id = state.last_id;
        state.calls.insert(id, Call { caller, deadline, sent: Sent::Nothing, reply: Vec::new() });
        let header = Header { group: request.group, ..Header::new(Kind::Request, id) };
        state.outbox.push(header, request.payload.clone());
        wake(state);
        Some(Ticket { link: self, id })
    }

    /// Ends a call if it is still open, and says how far it had come.
    fn withdraw(&self, id: u64) -> Option<Sent> {
        let mut state = self.state.lock();
        let sent = state.calls.remove(&id)?.sent;
        if sent != Sent::All {
            state.outbox.remove(id);
        }
        if sent != Sent::Nothing {
            state.outbox.signal(Kind::Cancel, id);
            wake(state);
        }
        Some(sent)
    }

    /// Fails all open calls, and takes no more.
    pub fn close(&self, cause: &Fault) {
        let calls = {
            let mut state = self.state.lock();
            state.closed_at.get_or_insert_with(Instant::now);
            state.outbox = Outbox::default();
            std::mem::take(&mut state.calls)
        };
        self.slots.close();
        self.window.close();
        for call in calls.into_values() {
            let (address, cause) = (self.address.clone(), cause.clone());
            let _ = call.caller.send(Err(match call.sent {
                Sent::All => WireError::Broken { address, cause },
                Sent::Nothing | Sent::Part => WireError::unsent(address, cause),
            }));
        }
    }
}

/// Unlocks first, since the task will want the lock.
fn wake(mut state: parking_lot::MutexGuard<'_, State>) {
    let task = state.task.take();
    drop(state);
    if let Some(task) = task {
        task.wake();
    }
}

/// A link, as its connection sees it.
pub(crate) struct Caller<'a> {
    link: &'a Link,
    /// The replies since the last write. Each of their callers is likely to call again.
    answered: usize,
}

impl<'a> Caller<'a> {
    pub fn new(link: &'a Link) -> Self {
        Self { link, answered: 0 }
    }
}

impl End for Caller<'_> {
    fn receive(&mut self, header: Header, payload: &[u8]) -> Result<(), Fault> {
        let link = self.link;
        link.meters.received.count_frame(payload);
        if matches!(header.kind, Kind::Request | Kind::Cancel) {
            return Err(Fault::Damaged("only a caller sends its kind"));
        }
        let mut state = link.state.lock();
        let Entry::Occupied(mut call) = state.calls.entry(header.id) else { return Ok(()) };
        if call.get().sent != Sent::All {
            return Err(Fault::Damaged("it answers a request that was not sent"));
        }
        frame::append(&mut call.get_mut().reply, payload)?;
        if header.kind == Kind::Part {
            return Ok(());
        }
        let call = call.remove();
        drop(state);
        self.answered += 1;
        let _ = call.caller.send(match header.kind {
            Kind::Reply => Ok(call.reply.into()),
            Kind::Busy => Err(WireError::Busy { address: link.address.clone() }),
            _ => Err(WireError::Failed { address: link.address.clone() }),
        });
        Ok(())
    }

    fn collect(&mut self, context: &mut Context<'_>) {
        self.link.state.lock().task.get_or_insert_with(|| context.waker().clone());
    }

    fn next_frame(&mut self) -> Option<(Header, Bytes)> {
        let mut state = self.link.state.lock();
        let (mut header, payload) = state.outbox.next_frame()?;
        if let Some(call) = state.calls.get_mut(&header.id) {
            call.sent = Sent::Part;
            if header.kind == Kind::Request {
                call.sent = Sent::All;
                let remaining = call.deadline.saturating_duration_since(Instant::now());
                header.remaining_ms = remaining.as_micros().div_ceil(1000) as u32;
            }
        }
        self.link.meters.sent.count_frame(&payload);
        Some((header, payload))
    }

    fn expects_more(&mut self) -> bool {
        std::mem::take(&mut self.answered) > 1
    }

    fn tick(&mut self) -> Result<(), Fault> {
        let mut state = self.link.state.lock();
        if state.calls.is_empty() {
            state.unused += TICK;
        }
        if state.unused < UNUSED {
            return Ok(());
        }
        // Under the same lock, so that no call is queued only to fail.
        state.closed_at = Some(Instant::now());
        Err(Fault::Closed)
    }
}
