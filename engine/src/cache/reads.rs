//! Gathers a thread's misses into deep batches.
//!
//! Code *wants* the pages that it will need soon, and the first miss that has to wait reads them all.
//! Work that comes in independent tasks goes further: in a [`Deferred`], a task that misses is put
//! aside while the next ones run, and all are tried again after one batch.

use std::cell::{Cell, RefCell};
use std::io::ErrorKind;
use std::path::PathBuf;
use std::sync::Arc;

use super::pool::Pin;
use super::{CachedFile, PAGE_BYTES, device};
use crate::{Error, Result};

/// The first batch of deferred tasks is small, since it may raise a threshold that spares the rest.
const WINDOW_PAGES: [usize; 2] = [128, 2048];
/// A task that has missed this often waits for its pages instead.
const MAX_ROUNDS: usize = 5;

/// What a thread has read from its disks.
#[derive(Clone, Copy, Default)]
pub(crate) struct Traffic {
    pub reads: u64,
    pub bytes: u64,
}

#[derive(Default)]
struct Reader {
    pins: Vec<Pin>,
    wanted: Vec<(Arc<CachedFile>, Vec<usize>)>,
    traffic: Traffic,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Scope {
    Outside,
    /// Inside, and no cached file was read yet.
    Unused,
    Used,
}

thread_local! {
    static SCOPE: Cell<Scope> = const { Cell::new(Scope::Outside) };
    /// Whether a miss fails at once.
    static HURRIED: Cell<bool> = const { Cell::new(false) };
    static READER: RefCell<Reader> = RefCell::default();
}

/// Runs `work`, letting it read through the cache. No slice of a segment may outlive it.
///
/// Outside a scope a cached file is read through its map, which needs no such care.
#[inline]
pub(crate) fn scope<T: 'static>(work: impl FnOnce() -> T) -> T {
    struct Leave;

    impl Drop for Leave {
        #[inline]
        fn drop(&mut self) {
            if SCOPE.replace(Scope::Outside) == Scope::Used {
                READER.with_borrow_mut(|reader| (reader.wanted, reader.pins) = Default::default());
            }
        }
    }

    let _leave = (SCOPE.get() == Scope::Outside).then(|| {
        SCOPE.set(Scope::Unused);
        Leave
    });
    work()
}

#[inline]
pub(crate) fn in_scope() -> bool {
    SCOPE.get() != Scope::Outside
}

pub(crate) fn traffic() -> Traffic {
    READER.with_borrow(|reader| reader.traffic)
}

fn with_hurry<T>(hurried: bool, work: impl FnOnce() -> T) -> T {
    struct Restore(bool);

    impl Drop for Restore {
        fn drop(&mut self) {
            HURRIED.set(self.0);
        }
    }

    let _restore = Restore(HURRIED.replace(hurried));
    work()
}

/// Runs a part of a deferrable task that cannot be repeated, so that its misses wait.
#[inline]
pub(crate) fn patiently<T>(work: impl FnOnce() -> T) -> T {
    with_hurry(false, work)
}

impl CachedFile {
    /// Keeps the pages that this scope sees ready in memory until it ends.
    pub fn enter(&self) {
        SCOPE.set(Scope::Used);
        READER.with_borrow_mut(|reader| {
            if !reader.pins.iter().any(|pin| Arc::ptr_eq(&pin.pool, &self.pool)) {
                reader.pins.push(self.pool.pin());
            }
        });
    }

    /// Adds pages to this thread's next batch.
    pub fn want(self: &Arc<Self>, pages: impl IntoIterator<Item = usize>) {
        SCOPE.set(Scope::Used);
        READER.with_borrow_mut(|reader| {
            match reader.wanted.iter_mut().find(|(file, _)| Arc::ptr_eq(file, self)) {
                Some((_, wanted)) => wanted.extend(pages),
                None => reader.wanted.push((self.clone(), pages.into_iter().collect())),
            }
        });
    }

    /// Brings pages into memory, with all others that are wanted.
    pub fn load(self: &Arc<Self>, pages: &[usize]) -> Result<()> {
        while !self.pool.holds(self, pages) {
            self.want(pages.iter().copied());
            if HURRIED.get() {
                return Err(Error::Io {
                    path: PathBuf::new(),
                    cause: ErrorKind::WouldBlock.into(),
                });
            }
            read_wanted()?;
        }
        Ok(())
    }
}

fn read_wanted() -> Result<()> {
    let mut wanted = READER.with_borrow_mut(|reader| std::mem::take(&mut reader.wanted));
    let claim = |(file, pages): &mut (Arc<CachedFile>, Vec<usize>)| {
        pages.sort_unstable();
        pages.dedup();
        let mut claimed = pages.clone();
        file.pool.claim(file, &mut claimed);
        (file.clone(), claimed)
    };
    let claimed: Vec<_> = wanted.iter_mut().map(claim).collect();
    let outcome = device::read(&claimed);
    claimed.iter().for_each(|(file, pages)| file.pool.settle(file, pages, outcome.is_ok()));
    let (reads, pages) = (outcome?, claimed.iter().map(|(_, pages)| pages.len()).sum::<usize>());
    READER.with_borrow_mut(|Reader { traffic, .. }| {
        traffic.reads += reads as u64;
        traffic.bytes += (pages * PAGE_BYTES) as u64;
    });
    wanted.iter().for_each(|(file, pages)| file.pool.wait(file, pages));
    Ok(())
}

/// The tasks that wait for pages. A task has to give the same result if it is begun again.
#[derive(Default)]
pub(crate) struct Deferred {
    tasks: Vec<usize>,
    window_pages: usize,
}

impl Deferred {
    /// Runs `task` now, or after a later batch.
    pub fn run(&mut self, task: usize, work: &mut impl FnMut(usize) -> Result<()>) -> Result<()> {
        self.attempt(task, true, work)?;
        let wanted = || {
            READER.with_borrow(|reader| {
                reader.wanted.iter().map(|(_, pages)| pages.len()).sum::<usize>()
            })
        };
        if !self.tasks.is_empty() && wanted() >= self.window_pages.max(WINDOW_PAGES[0]) {
            self.window_pages = (4 * self.window_pages.max(WINDOW_PAGES[0])).min(WINDOW_PAGES[1]);
            self.finish(work)?;
        }
        Ok(())
    }

    /// Runs all waiting tasks to their ends.
    pub fn finish(&mut self, work: &mut impl FnMut(usize) -> Result<()>) -> Result<()> {
        for round in 1..=MAX_ROUNDS {
            if self.tasks.is_empty() {
                break;
            }
            read_wanted()?;
            std::mem::take(&mut self.tasks)
                .into_iter()
                .try_for_each(|task| self.attempt(task, round < MAX_ROUNDS, work))?;
        }
        Ok(())
    }

    fn attempt(
        &mut self,
        task: usize,
        hurried: bool,
        work: &mut impl FnMut(usize) -> Result<()>,
    ) -> Result<()> {
        match with_hurry(hurried, || work(task)) {
            Err(Error::Io { cause, .. }) if hurried && cause.kind() == ErrorKind::WouldBlock => {
                self.tasks.push(task)
            }
            outcome => outcome?,
        }
        Ok(())
    }
}
