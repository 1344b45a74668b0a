//! The way of a write: checked on its own thread, then logged and applied with all that wait.

use std::sync::Arc;
use std::time::Duration;

use super::background::Task;
use super::operation::OPERATIONS;
use super::state::changed;
use super::view::Applied;
use super::{Operation, Outcome, Store};
use crate::log::{Entry, Position};
use crate::{Error, Result};

/// Once this many flushes are overdue, writers do the flushing. That bounds memory and replay.
pub(super) const MAX_BACKLOG_FLUSHES: u64 = 2;

pub(super) type Outcomes = Result<Vec<Result<Outcome>>>;

pub(super) struct Batch {
    payload: Vec<u8>,
    /// The log index at which the mapping had all of its fields, if it did. That stays true until
    /// the mapping is changed on request.
    covered_at: Option<u64>,
}

impl Store {
    pub(super) fn write(self: &Arc<Self>, operations: &[Operation]) -> Outcomes {
        let bytes = operations.iter().map(Operation::bytes).sum();
        let _admission = self.queue.admit(bytes, self.options.queue_bytes)?;
        let Applied { mapping, position, .. } = self.applied.read().clone();
        let mut batch =
            Batch { payload: Vec::with_capacity(1 + bytes), covered_at: Some(position.index) };
        batch.payload.push(OPERATIONS);
        let check = |operation: &Operation| {
            operation.check(|document| {
                batch.covered_at = batch.covered_at.filter(|_| mapping.covers(document))
            })?;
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

    pub(super) fn remap(self: &Arc<Self>, kind: u8, change: &serde_json::Value) -> Result<()> {
        let mapping = self.applied.read().mapping.clone();
        if changed(&mapping, kind, change)? != *mapping {
            let payload = [&[kind], change.to_string().as_bytes()].concat();
            let refusals = self
                .queue
                .submit(Batch { payload, covered_at: None }, |batches| self.commit(batches))?;
            refusals.into_iter().try_for_each(|refusal| refusal.map(drop))?;
        }
        self.refresh()
    }

    /// Makes each batch an entry, syncs them together, and only then applies them.
    fn commit(self: &Arc<Self>, batches: Vec<Batch>) -> Vec<Outcomes> {
        self.yield_to_merges(batches.iter().map(|batch| batch.payload.len()).sum());
        let mut log = self.log.lock();
        let Some(log) = log.as_mut() else {
            return batches.iter().map(|_| Err(Error::Replicated(self.folder.clone()))).collect();
        };
        let (Position { term, index }, covered) =
            (log.last(), batches.iter().map(|batch| batch.covered_at).collect::<Vec<_>>());
        let entry =
            |(Batch { payload, .. }, index)| Entry { position: Position { term, index }, payload };
        let entries: Vec<_> = batches.into_iter().zip(index + 1..).map(entry).collect();
        if let Err(error) = self.check_sound().and_then(|()| log.append(&entries)) {
            // The flush settles the group's outcome, and ends all reliance on the file that failed.
            self.schedule(Task::Flush, Duration::ZERO);
            return entries.iter().map(|_| Err(error.for_another_writer())).collect();
        }
        let mut state = self.state.lock();
        let apply = |(entry, covered_at)| {
            let covered = covered_at >= Some(state.remapped_at);
            let applied =
                self.check_sound().and_then(|()| state.apply(entry, covered, &self.folder));
            // The entry is durable, so it takes effect if the index ever opens without the fault.
            applied.map_err(|error| {
                Error::OutcomeUnknown(self.unsound.get_or_init(|| error.to_string()).clone())
            })
        };
        let outcomes = entries.iter().zip(covered).map(apply).collect();
        *self.applied.write() = state.applied.clone();
        self.schedule_after_write(&state);
        outcomes
    }
}
