//! Seals deltas as segments in memory, and shows the result to searches.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use super::Store;
use super::background::Task;
use super::state::Frozen;
use super::view::{Part, View};
use crate::segment::PageWriter;
use crate::{Result, Snapshot};

/// Inverting takes up to this many times `flush_bytes`. A larger delta becomes several segments.
const MEMORY_PER_FLUSH_BYTE: u64 = 6;
const MIN_MEMORY_BYTES: u64 = 16 << 20;

/// What searches see.
pub(super) struct Published {
    pub snapshot: Arc<Snapshot>,
    /// The last log entry in it.
    pub index: u64,
}

impl Store {
    /// Brings every write so far into the view.
    pub(super) fn seal(&self) -> Result<()> {
        {
            let mut state = self.state.lock();
            self.check_sound()?;
            state.freeze();
        }
        self.seal_frozen()
    }

    /// Brings the deltas that are frozen now into the view.
    pub(super) fn seal_frozen(&self) -> Result<()> {
        let Some(newest) = self.state.lock().frozen.back().cloned() else { return Ok(()) };
        // Threads invert their own deltas side by side, and then add them in order.
        self.invert(&newest)?;
        let goal = newest.applied.position.index;
        loop {
            let oldest = self.state.lock().frozen.front().cloned();
            let Some(frozen) = oldest.filter(|frozen| frozen.applied.position.index <= goal) else {
                return Ok(());
            };
            let (parts, _editing) = (self.invert(&frozen)?, self.editing.lock());
            let mut view = View::clone(&self.view());
            if view.applied.position.index < frozen.applied.position.index {
                view.advance(&frozen.delta, parts, frozen.applied.clone())?;
                let mut state = self.state.lock();
                state.view = Arc::new(view);
                state.frozen.pop_front();
            }
        }
    }

    fn invert(&self, frozen: &Frozen) -> Result<Vec<Part>> {
        let mut inverted = frozen.inverted.lock();
        if let Some(parts) = &*inverted {
            return Ok(parts.clone());
        }
        let memory = self.options.flush_bytes.saturating_mul(MEMORY_PER_FLUSH_BYTE);
        let memory = memory.max(MIN_MEMORY_BYTES) as usize;
        let segments = frozen.delta.invert(&frozen.applied.mapping, memory, || {
            let number = self.next_file.fetch_add(1, Relaxed);
            (number, PageWriter::in_memory(&self.segment_path(number)))
        })?;
        let part = |(number, sealed)| Part::fresh(number, sealed, self.disk(), false);
        Ok(inverted.insert(segments.into_iter().map(part).collect::<Result<_>>()?).clone())
    }

    pub(super) fn refresh(self: &Arc<Self>) -> Result<()> {
        self.seal()?;
        self.publish_sealed()
    }

    pub(super) fn publish_sealed(self: &Arc<Self>) -> Result<()> {
        let _editing = self.editing.lock();
        let view = self.view();
        if view.applied.position.index > self.published.lock().index {
            self.publish(&view)?;
            self.schedule(Task::Tidy, Duration::ZERO);
        }
        Ok(())
    }

    /// Replaces the view with one that has the same documents in other segments.
    pub(super) fn rearrange(&self, edit: impl FnOnce(&mut View) -> Result<()>) -> Result<()> {
        let _editing = self.editing.lock();
        let mut view = View::clone(&self.view());
        edit(&mut view)?;
        if view.applied.position.index == self.published.lock().index {
            self.publish(&view)?;
        }
        let _old = std::mem::replace(&mut self.state.lock().view, Arc::new(view));
        Ok(())
    }

    fn publish(&self, view: &View) -> Result<()> {
        let (snapshot, old) = (view.snapshot()?, self.published.lock().snapshot.clone());
        snapshot.warm_like(&old);
        *self.published.lock() =
            Published { snapshot: Arc::new(snapshot), index: view.applied.position.index };
        self.refreshed.notify_all();
        Ok(())
    }

    pub(super) fn wait_for_refresh(self: &Arc<Self>) -> Result<()> {
        let applied = self.applied.read().clone();
        let interval = applied.mapping.refresh_interval().filter(|_| self.options.background);
        let is_behind = |published: &mut Published| published.index < applied.position.index;
        let mut published = self.published.lock();
        self.refreshed.wait_while_for(
            &mut published,
            |published| is_behind(published) && !self.is_closed(),
            interval.unwrap_or_default(),
        );
        if !is_behind(&mut published) {
            return Ok(());
        }
        drop(published);
        self.refresh()
    }
}
