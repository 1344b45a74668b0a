//! Small single writes to an index wait together, and one thread writes them as a batch.
//!
//! A thread for each would cost two more context switches a write, which is more than the write.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use nostos_api::{Error, Reply, Result, Verb, WriteRequest};
use parking_lot::Mutex;
use tokio::sync::oneshot;

use super::call::Call;
use crate::node::Node;

/// A larger document is parsed on a thread of its own.
const MAX_BODY_BYTES: usize = 16 << 10;
/// The most writes that wait in one line.
const MAX_WAITING: usize = 4096;
/// After a group of this size the leader waits briefly, so that more writes share the next sync.
/// That gains a tenth in the benchmark `writers`, and costs a few writers nothing.
const CROWD: usize = 8;
const GATHERING: Duration = Duration::from_micros(30);

/// What waits in each line that has a leader.
#[derive(Default)]
pub(crate) struct Groups(Mutex<HashMap<Line, Vec<Waiter>>>);

/// Writes share a batch only if their scopes are alike, as one of those does the writing for all.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Line {
    index: String,
    owner: String,
    /// The address of the aliases, which each waiter keeps from being reused.
    aliases: usize,
}

struct Waiter {
    call: Call,
    verb: Verb,
    reply: oneshot::Sender<Result<Reply>>,
}

/// Answers a request to `_doc`, `_create` or `_update` that writes.
pub(super) async fn write(call: Call, verb: Verb) -> Result<Reply> {
    // No group waits for one member's refresh.
    if call.body.len() > MAX_BODY_BYTES || call.params.object().take("refresh").is_some() {
        let alone = move |call: &Call| {
            nostos_api::write(&call.scope, &call.index, &[request(call, verb)]).remove(0)
        };
        return call.blocking(alone).await;
    }
    let (node, (reply, replied)) = (call.node.clone(), oneshot::channel());
    if let Some(line) = node.groups.join(Waiter { call, verb, reply })? {
        let lead = Lead { node: node.clone(), line, is_done: false };
        drop(node.blocking(move || lead.run()));
    }
    replied.await.map_err(|_| Error::new(500, "exception", "the write's outcome is unknown"))?
}

fn request(call: &Call, verb: Verb) -> WriteRequest<'_> {
    let id = Some(call.id.as_str()).filter(|id| !id.is_empty());
    WriteRequest { verb, id, params: &call.params, body: &call.body }
}

fn busy() -> Error {
    Error::busy("too many writes wait; try again")
}

impl Groups {
    /// Returns the line if it needs a leader.
    fn join(&self, waiter: Waiter) -> Result<Option<Line>> {
        let Call { index, scope, .. } = &waiter.call;
        let aliases = Arc::as_ptr(&scope.aliases).addr();
        let line = Line { index: index.clone(), owner: scope.owner().to_owned(), aliases };
        let mut groups = self.0.lock();
        match groups.get_mut(&line) {
            Some(waiting) if waiting.len() >= MAX_WAITING => return Err(busy()),
            Some(waiting) => waiting.push(waiter),
            None => {
                groups.insert(line.clone(), vec![waiter]);
                return Ok(Some(line));
            }
        }
        Ok(None)
    }

    /// Takes all that wait. If none does, the lead ends.
    fn take(&self, line: &Line) -> Option<Vec<Waiter>> {
        let mut groups = self.0.lock();
        let group = std::mem::take(groups.get_mut(line)?);
        if group.is_empty() {
            groups.remove(line);
            return None;
        }
        Some(group)
    }
}

/// The duty to answer all that wait in a line. If it is dropped undone, they are refused.
struct Lead {
    node: Arc<Node>,
    line: Line,
    is_done: bool,
}

impl Lead {
    fn run(mut self) -> Result<()> {
        while let Some(group) = self.node.groups.take(&self.line) {
            let requests: Vec<_> = group.iter().map(|w| request(&w.call, w.verb)).collect();
            let replies = nostos_api::write(&group[0].call.scope, &self.line.index, &requests);
            let is_crowded = group.len() >= CROWD;
            group.into_iter().zip(replies).for_each(|(waiter, reply)| _ = waiter.reply.send(reply));
            if is_crowded {
                std::thread::sleep(GATHERING);
            }
        }
        self.is_done = true;
        Ok(())
    }
}

impl Drop for Lead {
    fn drop(&mut self) {
        if !self.is_done {
            let waiting = self.node.groups.0.lock().remove(&self.line);
            waiting.into_iter().flatten().for_each(|waiter| _ = waiter.reply.send(Err(busy())));
        }
    }
}
