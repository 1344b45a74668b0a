//! Group commit: one waiting writer at a time leads, and commits for all that wait.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc::{SyncSender, sync_channel};

use parking_lot::Mutex;

use crate::{Error, Result};

/// Holds requests of type `T`, each of which gets an answer of type `A`.
pub(super) struct Queue<T, A> {
    /// `None` while there is no leader.
    waiting: Mutex<Option<Vec<Waiter<T, A>>>>,
    bytes: AtomicUsize,
}

/// Each has its own channel, so that a commit wakes only those that it concerns, and only once.
struct Waiter<T, A> {
    request: T,
    /// Gets the answer, or before it `None`, which is the turn to lead.
    reply: SyncSender<Option<A>>,
}

/// A request's share of the queue.
pub(super) struct Admission<'a>(&'a AtomicUsize, usize);

impl Drop for Admission<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(self.1, Relaxed);
    }
}

/// Passes the lead on when it is dropped, so that not even a panic leaves writers waiting.
struct Lead<'a, T, A>(&'a Queue<T, A>);

impl<T, A> Drop for Lead<'_, T, A> {
    fn drop(&mut self) {
        let mut waiting = self.0.waiting.lock();
        waiting.take_if(|waiters| waiters.is_empty());
        let next = waiting.as_ref().map(|waiters| waiters[0].reply.clone());
        drop(waiting);
        next.into_iter().for_each(|next| _ = next.send(None));
    }
}

impl<T, A> Queue<T, A> {
    pub fn new() -> Self {
        Self { waiting: Mutex::new(None), bytes: AtomicUsize::new(0) }
    }

    /// A request of any size is admitted when it is alone.
    pub fn admit(&self, bytes: usize, limit: usize) -> Result<Admission<'_>> {
        let before = self.bytes.fetch_add(bytes, Relaxed);
        let admission = Admission(&self.bytes, bytes);
        if before > 0 && before + bytes > limit {
            return Err(Error::Busy(format!(
                "{before} bytes of writes wait; the limit is {limit}"
            )));
        }
        Ok(admission)
    }

    /// Waits for the answer to `request`. If this thread gets to lead, `commit` answers a group.
    pub fn submit(&self, request: T, commit: impl FnOnce(Vec<T>) -> Vec<A>) -> A {
        let (reply, replies) = sync_channel(1);
        let receive = || replies.recv().expect("a leader answers each request that it takes");
        let mut waiting = self.waiting.lock();
        let has_leader = waiting.is_some();
        waiting.get_or_insert_default().push(Waiter { request, reply });
        drop(waiting);
        if has_leader && let Some(answer) = receive() {
            return answer;
        }
        let (lead, group) = (Lead(self), self.waiting.lock().replace(Vec::new()));
        let (requests, senders): (Vec<_>, Vec<_>) =
            group.into_iter().flatten().map(|waiter| (waiter.request, waiter.reply)).unzip();
        senders
            .iter()
            .zip(commit(requests))
            .for_each(|(sender, answer)| _ = sender.send(Some(answer)));
        // By now some of the answered have written again, and they join the next group.
        drop(lead);
        receive().expect("a leader is in its own group")
    }
}
