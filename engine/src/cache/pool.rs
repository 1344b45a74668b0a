//! Decides which pages stay in memory.
//!
//! A page that is read starts on *probation*. When its turn comes it *cools*: it stays in memory,
//! but is no longer ready, so the next use of it takes the slow path and makes it *protected*.
//! A page that cools to the end of the queue is freed. So a hit costs no bookkeeping at all, and a
//! scan, whose pages are used once, passes through without displacing the protected ones.
//!
//! Readers *pin* the epoch at which they start. A page is only freed after every reader that began
//! before it cooled has ended, so the pool exceeds its budget by what running searches have read.

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::sync::atomic::Ordering::Release;

use foldhash::HashMap;
use parking_lot::{Condvar, Mutex};

use super::PAGE_BYTES;
use super::region::{CachedFile, Region};

/// The most of the budget that mapped segments take, so that some is always left to cache in.
const MAPPED_PERCENT: u64 = 90;
/// The shares of the cache that are cooling, and on probation, once it is full.
const COOLING_PERCENT: usize = 20;
const PROBATION_PERCENT: usize = 10;
/// Pages are freed this many at a time, since each call interrupts the other cores.
const FREE_BATCH: usize = 64;

/// A file's number, and a page of it.
type Key = (u32, u32);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Page {
    Loading,
    Warm,
    /// Since this epoch.
    Cooling(u64),
}

#[derive(Default)]
struct State {
    mapped_bytes: u64,
    regions: HashMap<u32, Arc<Region>>,
    next_id: u32,
    pages: HashMap<Key, Page>,
    probation: VecDeque<Key>,
    protected: VecDeque<Key>,
    /// It also has stale entries, for pages that were used again.
    cooling: VecDeque<(Key, u64)>,
    epoch: u64,
    /// How many readers began at each epoch.
    pins: BTreeMap<u64, usize>,
}

pub(crate) struct Pool {
    budget_bytes: u64,
    state: Mutex<State>,
    loaded: Condvar,
}

/// Memory that is set aside for a mapped segment.
pub(crate) struct Reservation(Arc<Pool>, u64);

impl Drop for Reservation {
    fn drop(&mut self) {
        self.0.state.lock().mapped_bytes -= self.1;
    }
}

/// Keeps in memory every page that is ready or loaded while it lives.
pub(super) struct Pin {
    pub pool: Arc<Pool>,
    epoch: u64,
}

impl Drop for Pin {
    fn drop(&mut self) {
        let mut state = self.pool.state.lock();
        if let std::collections::btree_map::Entry::Occupied(mut readers) =
            state.pins.entry(self.epoch)
        {
            *readers.get_mut() -= 1;
            if *readers.get() == 0 {
                readers.remove();
            }
        }
        state.trim(self.pool.budget_bytes);
    }
}

impl Pool {
    pub(super) fn new(budget_bytes: u64) -> Self {
        Self { budget_bytes, state: Mutex::default(), loaded: Condvar::new() }
    }

    pub(super) fn used_bytes(&self) -> u64 {
        let state = self.state.lock();
        state.mapped_bytes + (state.pages.len() * PAGE_BYTES) as u64
    }

    pub(super) fn reserve(self: &Arc<Self>, bytes: u64) -> Option<Reservation> {
        let mut state = self.state.lock();
        (state.mapped_bytes + bytes <= self.budget_bytes / 100 * MAPPED_PERCENT).then(|| {
            state.mapped_bytes += bytes;
            state.trim(self.budget_bytes);
            Reservation(self.clone(), bytes)
        })
    }

    pub(super) fn register(&self, region: Arc<Region>) -> u32 {
        let mut state = self.state.lock();
        let id = state.next_id;
        state.next_id = id.wrapping_add(1);
        state.regions.insert(id, region);
        id
    }

    pub(super) fn unregister(&self, id: u32) {
        let state = &mut *self.state.lock();
        state.regions.remove(&id);
        state.pages.retain(|key, _| key.0 != id);
        [&mut state.probation, &mut state.protected]
            .into_iter()
            .for_each(|queue| queue.retain(|key| key.0 != id));
    }

    pub(super) fn pin(self: &Arc<Self>) -> Pin {
        let mut state = self.state.lock();
        let epoch = state.epoch;
        *state.pins.entry(epoch).or_default() += 1;
        Pin { pool: self.clone(), epoch }
    }

    /// Whether all `pages` are in memory. Those that were cooling become protected.
    pub(super) fn holds(&self, file: &CachedFile, pages: &[usize]) -> bool {
        let mut state = self.state.lock();
        pages.iter().filter(|&&page| state.revive((file.id, page as u32))).count() == pages.len()
    }

    /// Keeps those of `pages` that the caller now has to load, and then to [`settle`](Self::settle).
    pub(super) fn claim(&self, file: &CachedFile, pages: &mut Vec<usize>) {
        let mut state = self.state.lock();
        pages.retain(|&page| match state.pages.entry((file.id, page as u32)) {
            Entry::Occupied(_) => false,
            Entry::Vacant(absent) => {
                absent.insert(Page::Loading);
                true
            }
        });
    }

    pub(super) fn settle(&self, file: &CachedFile, pages: &[usize], were_read: bool) {
        let mut state = self.state.lock();
        for key in pages.iter().map(|&page| (file.id, page as u32)) {
            if were_read {
                state.pages.insert(key, Page::Warm);
                state.probation.push_back(key);
            } else {
                state.pages.remove(&key);
            }
        }
        state.trim(self.budget_bytes);
        self.loaded.notify_all();
    }

    /// Waits until no other thread is loading any of `pages`.
    pub(super) fn wait(&self, file: &CachedFile, pages: &[usize]) {
        let mut state = self.state.lock();
        for key in pages.iter().map(|&page| (file.id, page as u32)) {
            self.loaded
                .wait_while(&mut state, |state| state.pages.get(&key) == Some(&Page::Loading));
        }
    }

    pub(super) fn mark_ready(&self, file: &CachedFile, pages: &[usize]) {
        let state = self.state.lock();
        for &page in pages
            .iter()
            .filter(|&&page| state.pages.get(&(file.id, page as u32)) == Some(&Page::Warm))
        {
            file.region.ready[page / 64].fetch_or(1 << (page % 64), Release);
        }
    }
}

impl State {
    fn revive(&mut self, key: Key) -> bool {
        match self.pages.get_mut(&key) {
            Some(page @ Page::Cooling(_)) => {
                *page = Page::Warm;
                self.protected.push_back(key);
                true
            }
            page => page.is_some_and(|page| *page == Page::Warm),
        }
    }

    fn trim(&mut self, budget_bytes: u64) {
        let capacity = (budget_bytes - self.mapped_bytes) as usize / PAGE_BYTES;
        let warm_capacity = capacity * (100 - COOLING_PERCENT) / 100;
        for _ in warm_capacity..self.probation.len() + self.protected.len() {
            let on_probation = self.probation.len() * 100 > capacity * PROBATION_PERCENT
                || self.protected.is_empty();
            let queue = if on_probation { &mut self.probation } else { &mut self.protected };
            let Some(key @ (id, page)) = queue.pop_front() else { break };
            self.regions[&id].ready[page as usize / 64].fetch_and(!(1 << (page % 64)), Release);
            self.pages.insert(key, Page::Cooling(self.epoch));
            self.cooling.push_back((key, self.epoch));
            self.epoch += 1;
        }
        if self.cooling.len() > 2 * self.pages.len() + FREE_BATCH {
            self.cooling
                .retain(|&(key, epoch)| self.pages.get(&key) == Some(&Page::Cooling(epoch)));
        }
        if self.pages.len() > capacity {
            self.free_down_to(capacity.saturating_sub(FREE_BATCH));
        }
    }

    fn free_down_to(&mut self, pages: usize) {
        let (oldest_pin, mut freed) =
            (self.pins.keys().next().copied().unwrap_or(u64::MAX), Vec::new());
        while self.pages.len() > pages
            && let Some((key, epoch)) =
                self.cooling.pop_front_if(|&mut (_, epoch)| epoch < oldest_pin)
        {
            if self.pages.get(&key) == Some(&Page::Cooling(epoch)) {
                self.pages.remove(&key);
                freed.push(key);
            }
        }
        freed.sort_unstable();
        for run in freed.chunk_by(|a, b| a.0 == b.0 && a.1 + 1 == b.1) {
            let (id, first) = (run[0].0, run[0].1 as usize);
            self.regions[&id].free(first..first + run.len());
        }
    }
}
