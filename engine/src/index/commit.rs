//! The way of a write: checked on its own thread, then logged and applied with all that wait.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use foldhash::HashMap;
use parking_lot::{Condvar, Mutex, MutexGuard};

use super::operation::OPERATIONS;
use super::{Operation, Outcome, Store};
use crate::log::{Entry, Position};
use crate::{Error, Result};

/// Once this many flushes are overdue, writers do the flushing. That bounds memory and replay.
const MAX_BACKLOG_FLUSHES: u64 = 3;

type Outcomes = Result<Vec<Result<Outcome>>>;

struct Batch {
    payload: Vec<u8>,
    /// Whether the mapping has all of its fields. A mapping only grows, so that stays true.
    covered: bool,
}

/// The writes that wait for the log. One writer at a time leads, and commits for all.
#[derive(Default)]
pub(super) struct Queue {
    waiting: Mutex<Waiting>,
    committed: Condvar,
    bytes: AtomicUsize,
}

#[derive(Default)]
struct Waiting {
    /// In the order of their tickets, of which the last is `tickets - 1`.
    batches: Vec<Batch>,
    tickets: u64,
    has_leader: bool,
    outcomes: HashMap<u64, Outcomes>,
}

/// A write's share of the queue.
struct Admission<'a>(&'a AtomicUsize, usize);

impl Drop for Admission<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(self.1, Relaxed);
    }
}

impl Queue {
    /// A write of any size is admitted when it is alone.
    fn admit(&self, bytes: usize, limit: usize) -> Result<Admission<'_>> {
        let (before, admission) =
            (self.bytes.fetch_add(bytes, Relaxed), Admission(&self.bytes, bytes));
        if before > 0 && before + bytes > limit {
            return Err(Error::Busy(format!(
                "{before} bytes of writes wait; the limit is {limit}"
            )));
        }
        Ok(admission)
    }

    fn submit(&self, batch: Batch, commit: impl FnOnce(Vec<Batch>) -> Vec<Outcomes>) -> Outcomes {
        let mut waiting = self.waiting.lock();
        let ticket = waiting.tickets;
        waiting.tickets += 1;
        waiting.batches.push(batch);
        while waiting.has_leader && !waiting.outcomes.contains_key(&ticket) {
            self.committed.wait(&mut waiting);
        }
        if !waiting.outcomes.contains_key(&ticket) {
            waiting.has_leader = true;
            let batches = std::mem::take(&mut waiting.batches);
            let first = waiting.tickets - batches.len() as u64;
            let outcomes = MutexGuard::unlocked(&mut waiting, || commit(batches));
            waiting.outcomes.extend((first..).zip(outcomes));
            waiting.has_leader = false;
            self.committed.notify_all();
        }
        waiting.outcomes.remove(&ticket).expect("a leader answers each batch that it takes")
    }
}

impl Store {
    pub(super) fn write(self: &Arc<Self>, operations: &[Operation]) -> Outcomes {
        let bytes = operations.iter().map(Operation::bytes).sum();
        let _admission = self.queue.admit(bytes, self.options.queue_bytes)?;
        let mapping = self.state.lock().applied.mapping.clone();
        let mut batch = Batch { payload: Vec::with_capacity(1 + bytes), covered: true };
        batch.payload.push(OPERATIONS);
        let check = |operation: &Operation| {
            operation.check(|document| batch.covered &= mapping.covers(document))?;
            operation.encode(&mut batch.payload);
            Ok(())
        };
        let checked: Vec<Result<()>> = operations.iter().map(check).collect();
        drop(mapping);

        let mut outcomes = Vec::new().into_iter();
        if checked.iter().any(Result::is_ok) {
            self.flush_if_backlog(MAX_BACKLOG_FLUSHES * self.options.flush_bytes)?;
            outcomes = self.queue.submit(batch, |batches| self.commit(batches))?.into_iter();
        }
        let mut next = |()| outcomes.next().expect("each logged operation has an outcome");
        Ok(checked.into_iter().map(|checked| checked.and_then(&mut next)).collect())
    }

    /// Makes each batch an entry, syncs them together, and only then applies them.
    fn commit(self: &Arc<Self>, batches: Vec<Batch>) -> Vec<Outcomes> {
        let mut log = self.log.lock();
        let (Position { term, index }, covered) =
            (log.last(), batches.iter().map(|batch| batch.covered).collect::<Vec<_>>());
        let entry =
            |(Batch { payload, .. }, index)| Entry { position: Position { term, index }, payload };
        let entries: Vec<_> = batches.into_iter().zip(index + 1..).map(entry).collect();
        if let Err(error) = self.check_sound().and_then(|()| log.append(&entries)) {
            return entries.iter().map(|_| Err(error.for_another_writer())).collect();
        }
        let mut state = self.state.lock();
        let apply = |(entry, covered)| {
            let applied =
                self.check_sound().and_then(|()| state.apply(entry, covered, &self.folder));
            // The entry is durable, so it takes effect if the index ever opens without the fault.
            applied.map_err(|error| {
                Error::OutcomeUnknown(self.unsound.get_or_init(|| error.to_string()).clone())
            })
        };
        let outcomes = entries.iter().zip(covered).map(apply).collect();
        self.schedule_after_write(&state);
        outcomes
    }
}
