//! The work that no caller waits for: which is due when, and what follows it.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use super::Store;
use super::pool::{self, Lane};
use super::state::State;
use super::view::Part;
use crate::Result;

/// The longest that a write stays in the log alone. After that an idle index holds no memory.
const FLUSH_DELAY: Duration = Duration::from_secs(5);
/// A refresh starts after this share of the interval, to be done within it.
const REFRESH_SHARE: f64 = 0.7;
/// A task that fails waits this long, and twice as long after each further failure.
const FIRST_RETRY: Duration = Duration::from_secs(1);
const MAX_RETRY_DOUBLINGS: u32 = 8;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Task {
    Refresh,
    /// Flushes if enough is waiting.
    FlushBacklog,
    Flush,
    /// Merges segments in memory.
    Tidy,
    /// Merges segments on disk.
    Merge,
    /// Builds the filters of the segments that were there at the opening.
    Filter,
}

impl Task {
    const ALL: [Self; 6] =
        [Self::Refresh, Self::FlushBacklog, Self::Flush, Self::Tidy, Self::Merge, Self::Filter];

    fn lane(self) -> Lane {
        match self {
            Self::Refresh => Lane::Refresh,
            Self::FlushBacklog | Self::Flush | Self::Tidy | Self::Filter => Lane::Flush,
            Self::Merge => Lane::Merge,
        }
    }
}

/// When each task is due, and how it has fared.
#[derive(Default)]
pub(super) struct Agenda([Slot; Task::ALL.len()]);

#[derive(Default)]
struct Slot {
    due: Option<Instant>,
    /// The failures in a row, and the last one's message.
    failures: Option<(u32, String)>,
}

impl Agenda {
    pub fn error(&self) -> Option<String> {
        self.0.iter().find_map(|slot| Some(slot.failures.as_ref()?.1.clone()))
    }
}

impl Store {
    /// Has `task` run within `delay`, unless it is waiting after a failure.
    pub(super) fn schedule(self: &Arc<Self>, task: Task, delay: Duration) {
        let Some(due) = Instant::now().checked_add(delay) else { return };
        let slot = &mut self.agenda.lock().0[task as usize];
        if slot.due.is_some_and(|earlier| earlier <= due || slot.failures.is_some()) {
            return;
        }
        slot.due = Some(due);
        if self.options.background {
            let store = Arc::downgrade(self);
            pool::run_at(task.lane(), due, move || {
                let Some(store) = store.upgrade() else { return };
                let is_current = store.agenda.lock().0[task as usize].due.take_if(|at| *at == due);
                if let (Some(_), Ok(_open)) = (is_current, store.enter()) {
                    // The agenda keeps the error.
                    let _ = store.run(task);
                }
            });
        }
    }

    pub(super) fn schedule_after_write(self: &Arc<Self>, state: &State) {
        if let Some(interval) = state.applied.mapping.refresh_interval() {
            self.schedule(Task::Refresh, interval.mul_f64(REFRESH_SHARE));
        }
        self.schedule(Task::Flush, FLUSH_DELAY);
        if state.applied.weight - self.flushed_weight.load(Relaxed) >= self.options.flush_bytes {
            self.schedule(Task::FlushBacklog, Duration::ZERO);
        }
        if state.view.parts.iter().any(Part::lacks_filter) {
            self.schedule(Task::Filter, Duration::ZERO);
        }
    }

    /// Runs the scheduled tasks now, due or not, and merges until no merge is due or running.
    pub(super) fn maintain(self: &Arc<Self>) -> Result<()> {
        let take = |&task: &Task| self.agenda.lock().0[task as usize].due.take().is_some();
        loop {
            while let Some(task) = Task::ALL.into_iter().find(take) {
                self.run(task)?;
            }
            self.flush()?;
            // Under one lock, or a background merge could take the work and then be cancelled.
            if !self.merge_files(self.await_merges())? {
                return Ok(());
            }
        }
    }

    fn run(self: &Arc<Self>, task: Task) -> Result<()> {
        let result = match task {
            Task::Refresh => self.refresh(),
            Task::FlushBacklog => self.flush_if_backlog(self.options.flush_bytes),
            Task::Flush => self.flush(),
            Task::Tidy => self.tidy(),
            Task::Filter => self.view().parts.iter().try_for_each(Part::build_filter),
            // The flush records the merge, frees its inputs' files, and asks for the next merge.
            Task::Merge => self.merge_files(self.claims.lock()).map(|merged| {
                if merged {
                    self.schedule(Task::Flush, Duration::ZERO);
                }
            }),
        };
        let mut agenda = self.agenda.lock();
        let slot = &mut agenda.0[task as usize];
        let failures = slot.failures.take().map_or(0, |(count, _)| count);
        if let Err(error) = &result {
            *slot = Slot { due: None, failures: Some((failures + 1, error.to_string())) };
            drop(agenda);
            self.schedule(task, FIRST_RETRY * (1 << failures.min(MAX_RETRY_DOUBLINGS)));
        }
        result
    }
}
