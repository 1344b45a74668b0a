//! Decides which pages stay in memory.
//!
//! A page that is read starts on *probation*. When its turn comes it *cools*: it stays in memory,
//! but is no longer ready, so the next use of it takes the slow path and makes it *protected*.
//! A page that cools to the end of the queue is freed. So a hit costs no bookkeeping at all, and a
//! scan, whose pages are used once, passes through without displacing the protected ones.
//!
//! A page that a thread holds is not freed until that lets go, so the pool exceeds its budget by no
//! more than the pages that are in use at the moment.

use std::collections::VecDeque;
use std::collections::hash_map::Entry;
use std::sync::atomic::Ordering::Release;
use std::sync::{Arc, OnceLock};

use foldhash::HashMap;
use parking_lot::{Condvar, Mutex};

use super::process::ProcessMemory;
use super::region::{CachedFile, Region};
use super::{PAGE_BYTES, Pages};
use crate::kernels::ones;

/// The most of the budget that mapped segments take, so that some is always left to cache in.
const MAPPED_PERCENT: u64 = 90;
/// Once all segments are this much of the budget, the cache does the most good, and less is mapped.
/// It is over twice the above, since a segment counts twice while it is opened again.
const CROWDED_PERCENT: u64 = 200;
const CROWDED_MAPPED_PERCENT: u64 = 25;
/// What the rest of the process may use before the cache gives way to it, down to a share of itself.
const HEADROOM_BYTES: u64 = 56 << 20;
const MIN_CACHE_PERCENT: u64 = 25;
/// The process's memory is looked at after this many pages are read.
const PAGES_PER_LOOK: usize = 128;
/// A scan reads ahead at most this many pages, and one in `PAGES_PER_AHEAD` of a small cache.
const MAX_AHEAD_PAGES: usize = 32;
const PAGES_PER_AHEAD: usize = 256;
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
    /// The size of the files that are read through the cache.
    cached_bytes: u64,
    /// What the rest of the process uses beyond its headroom, and the pages read since that was seen.
    excess_bytes: u64,
    unseen_pages: usize,
    regions: HashMap<u32, Arc<Region>>,
    next_id: u32,
    pages: HashMap<Key, Page>,
    probation: VecDeque<Key>,
    protected: VecDeque<Key>,
    /// It also has stale entries, for pages that were used again.
    cooling: VecDeque<(Key, u64)>,
    epoch: u64,
}

pub(crate) struct Pool {
    budget_bytes: u64,
    state: Mutex<State>,
    loaded: Condvar,
    process: OnceLock<ProcessMemory>,
}

/// Memory that is set aside for a mapped segment.
pub(crate) struct Reservation(Arc<Pool>, u64);

impl Drop for Reservation {
    fn drop(&mut self) {
        self.0.state.lock().mapped_bytes -= self.1;
    }
}

impl Reservation {
    /// Whether more is mapped than would be now.
    pub(super) fn is_overdrawn(&self) -> bool {
        let state = self.0.state.lock();
        !state.may_map(0, self.0.budget_bytes)
    }
}

impl Pool {
    pub(super) fn new(budget_bytes: u64) -> Self {
        Self {
            budget_bytes,
            state: Mutex::default(),
            loaded: Condvar::new(),
            process: OnceLock::new(),
        }
    }

    pub(super) fn give_way_to(&self, process: ProcessMemory) {
        self.process.get_or_init(|| process);
    }

    /// Whether all segments could be mapped.
    pub(super) fn has_room_for_all(&self) -> bool {
        let state = self.state.lock();
        state.mapped_bytes + state.cached_bytes <= self.budget_bytes / 100 * MAPPED_PERCENT
    }

    pub(super) fn max_ahead_pages(&self) -> usize {
        MAX_AHEAD_PAGES.min(self.state.lock().capacity(self.budget_bytes) / PAGES_PER_AHEAD)
    }

    pub(super) fn used_bytes(&self) -> u64 {
        let state = self.state.lock();
        state.mapped_bytes + (state.pages.len() * PAGE_BYTES) as u64
    }

    pub(super) fn reserve(self: &Arc<Self>, bytes: u64) -> Option<Reservation> {
        let mut state = self.state.lock();
        state.may_map(bytes, self.budget_bytes).then(|| {
            state.mapped_bytes += bytes;
            state.trim(self.budget_bytes);
            Reservation(self.clone(), bytes)
        })
    }

    pub(super) fn register(&self, region: Arc<Region>, bytes: u64) -> u32 {
        let mut state = self.state.lock();
        state.cached_bytes += bytes;
        let id = state.next_id;
        state.next_id = id.wrapping_add(1);
        state.regions.insert(id, region);
        id
    }

    pub(super) fn unregister(&self, id: u32, bytes: u64) {
        let state = &mut *self.state.lock();
        state.cached_bytes -= bytes;
        state.regions.remove(&id);
        state.pages.retain(|key, _| key.0 != id);
        [&mut state.probation, &mut state.protected]
            .into_iter()
            .for_each(|queue| queue.retain(|key| key.0 != id));
    }

    /// Takes up pages that would have been freed, had they not been held.
    pub(super) fn free_overdue(&self, file: &CachedFile, (word, mask): Pages) {
        let mut state = self.state.lock();
        for key in ones(mask).map(|bit| (file.id, (64 * word + bit) as u32)) {
            if let Some(&Page::Cooling(epoch)) = state.pages.get(&key) {
                state.cooling.push_front((key, epoch));
            }
        }
        state.trim(self.budget_bytes);
    }

    /// Whether all `pages` are in memory. Those that were cooling become protected.
    pub(super) fn has(&self, file: &CachedFile, pages: &[usize]) -> bool {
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
        state.unseen_pages += pages.len();
        if state.unseen_pages >= PAGES_PER_LOOK
            && let Some(bytes) = self.process.get().and_then(ProcessMemory::anonymous_bytes)
        {
            let allowed = (state.pages.len() * PAGE_BYTES) as u64 + HEADROOM_BYTES;
            (state.excess_bytes, state.unseen_pages) = (bytes.saturating_sub(allowed), 0);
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
    /// Whether a further file of this size may be mapped.
    fn may_map(&self, bytes: u64, budget_bytes: u64) -> bool {
        let (mapped, percent) = (self.mapped_bytes + bytes, budget_bytes / 100);
        let is_crowded = mapped + self.cached_bytes > percent.saturating_mul(CROWDED_PERCENT);
        mapped <= percent * if is_crowded { CROWDED_MAPPED_PERCENT } else { MAPPED_PERCENT }
    }

    /// The pages that the cache may have.
    fn capacity(&self, budget_bytes: u64) -> usize {
        let bytes = budget_bytes - self.mapped_bytes;
        let least = bytes / 100 * MIN_CACHE_PERCENT;
        bytes.saturating_sub(self.excess_bytes).max(least) as usize / PAGE_BYTES
    }

    fn revive(&mut self, key: Key) -> bool {
        match self.pages.get_mut(&key) {
            Some(page @ Page::Cooling(_)) => {
                *page = Page::Warm;
                self.protected.push_back(key);
                self.regions[&key.0].reprieve(key.1 as usize);
                true
            }
            page => page.is_some_and(|page| *page == Page::Warm),
        }
    }

    fn trim(&mut self, budget_bytes: u64) {
        let capacity = self.capacity(budget_bytes);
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
        let mut freed = Vec::new();
        while self.pages.len() > pages
            && let Some((key, epoch)) = self.cooling.pop_front()
        {
            if self.pages.get(&key) == Some(&Page::Cooling(epoch))
                && self.regions[&key.0].may_free(key.1 as usize)
            {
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
