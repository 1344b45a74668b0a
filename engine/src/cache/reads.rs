//! Gathers a thread's misses into deep batches.
//!
//! Code *wants* the pages that it will need soon, and the first miss that has to wait reads them all.
//! Work that comes in independent tasks goes further: in a [`Deferred`], a task that misses is put
//! aside while the next ones run, and all are tried again after one batch.

use std::cell::{Cell, RefCell};
use std::io::ErrorKind;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::{CachedFile, Mark, PAGE_BYTES, Pages, device, scope};
use crate::kernels::ones;
use crate::{Error, Result};

/// The first batch of deferred tasks is small, since it may raise a threshold that spares the rest.
const WINDOW_PAGES: [usize; 2] = [128, 2048];
/// A task that has missed this often waits for its pages instead.
const MAX_ROUNDS: usize = 5;

/// What a thread has read from its disks.
#[derive(Clone, Copy, Default)]
pub(crate) struct Traffic {
    pub batches: u64,
    pub reads: u64,
    pub bytes: u64,
}

#[derive(Default)]
struct Reader {
    wanted: Vec<(Arc<CachedFile>, Vec<usize>)>,
    traffic: Traffic,
}

/// How a thread treats its misses.
#[derive(Clone, Copy)]
struct Manner {
    /// They fail at once.
    is_hurried: bool,
    /// They read ahead.
    scans: bool,
    /// They go through the page cache, which has what was just written.
    is_upkeep: bool,
}

thread_local! {
    static MANNER: Cell<Manner> =
        const { Cell::new(Manner { is_hurried: false, scans: false, is_upkeep: false }) };
    static READER: RefCell<Reader> = RefCell::default();
}

pub(super) fn forget_wanted() {
    READER.with_borrow_mut(|reader| reader.wanted.clear());
}

pub(crate) fn traffic() -> Traffic {
    READER.with_borrow(|reader| reader.traffic)
}

#[inline]
fn with_manner<T>(manner: Manner, work: impl FnOnce() -> T) -> T {
    struct Restore(Manner);

    impl Drop for Restore {
        #[inline]
        fn drop(&mut self) {
            MANNER.set(self.0);
        }
    }

    let _restore = Restore(MANNER.replace(manner));
    work()
}

/// Runs a part of a deferrable task that cannot be repeated, so that its misses wait.
#[inline]
pub(crate) fn patiently<T>(work: impl FnOnce() -> T) -> T {
    with_manner(Manner { is_hurried: false, ..MANNER.get() }, work)
}

/// Runs work that mostly reads on from where it has read before, so that its misses read ahead.
#[inline]
pub(crate) fn scanning<T>(work: impl FnOnce() -> T) -> T {
    with_manner(Manner { scans: true, ..MANNER.get() }, work)
}

/// A [`scope`] for work that is no search, such as a write's look-ups or a merge.
#[inline]
pub(crate) fn upkeep<T: 'static>(work: impl FnOnce() -> T) -> T {
    with_manner(Manner { is_upkeep: true, ..MANNER.get() }, || scope(work))
}

impl CachedFile {
    /// Holds pages, and adds them to this thread's next batch.
    pub fn want(self: &Arc<Self>, pages @ (word, mask): Pages) {
        self.hold(pages);
        self.add_to_batch(ones(mask).map(|bit| 64 * word + bit));
    }

    fn add_to_batch(self: &Arc<Self>, pages: impl IntoIterator<Item = usize>) {
        READER.with_borrow_mut(|reader| {
            match reader.wanted.iter_mut().find(|(file, _)| Arc::ptr_eq(file, self)) {
                Some((_, wanted)) => wanted.extend(pages),
                None => reader.wanted.push((self.clone(), pages.into_iter().collect())),
            }
        });
    }

    /// The pages after `last` that a scan will likely need. They are more, the more of those before
    /// it are in use.
    fn ahead_of(&self, last: usize) -> std::ops::Range<usize> {
        let most = self.pool.max_ahead_pages();
        let is_ready =
            |&page: &usize| self.ready()[page / 64].load(Relaxed) >> (page % 64) & 1 == 1;
        let used = (last.saturating_sub(most)..last).filter(is_ready).count();
        last + 1..(last + 1 + most.min(2 + 4 * used)).min(self.len.div_ceil(PAGE_BYTES))
    }

    /// Brings held pages, which ascend, into memory, with all others that are wanted.
    pub fn load(self: &Arc<Self>, pages: &[usize]) -> Result<()> {
        let manner = MANNER.get();
        while !self.pool.has(self, pages) {
            let ahead = pages.last().filter(|_| manner.scans).map(|&last| self.ahead_of(last));
            self.add_to_batch(pages.iter().copied().chain(ahead.unwrap_or_default()));
            if manner.is_hurried {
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
    let outcome = device::read(&claimed, !MANNER.get().is_upkeep);
    claimed.iter().for_each(|(file, pages)| file.pool.settle(file, pages, outcome.is_ok()));
    let (reads, pages) = (outcome?, claimed.iter().map(|(_, pages)| pages.len()).sum::<usize>());
    READER.with_borrow_mut(|Reader { traffic, .. }| {
        traffic.batches += u64::from(reads > 0);
        traffic.reads += reads as u64;
        traffic.bytes += (pages * PAGE_BYTES) as u64;
    });
    wanted.iter().for_each(|(file, pages)| file.pool.wait(file, pages));
    Ok(())
}

/// The results of `len` independent look-ups, whose misses are read together.
pub(crate) fn batched<T: 'static>(
    len: usize,
    mut look_up: impl FnMut(usize) -> Result<T>,
) -> Result<Vec<T>> {
    let (mut results, mut deferred) = (Vec::with_capacity(len), Deferred::default());
    results.resize_with(len, || None);
    let mut work = |task: usize| look_up(task).map(|result| results[task] = Some(result));
    (0..len).try_for_each(|task| deferred.run(task, &mut work))?;
    deferred.finish(&mut work)?;
    Ok(results.into_iter().flatten().collect())
}

/// The tasks that wait for pages. A task has to give the same result if it is begun again, and may
/// keep no slice that it has read.
#[derive(Default)]
pub(crate) struct Deferred {
    tasks: Vec<usize>,
    window_pages: usize,
    before: Mark,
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
        if self.tasks.is_empty() {
            self.before.release();
        } else if wanted() >= self.window_pages.max(WINDOW_PAGES[0])
            || self.before.pages() >= 2 * WINDOW_PAGES[1]
        {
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
        self.before.release();
        Ok(())
    }

    fn attempt(
        &mut self,
        task: usize,
        hurried: bool,
        work: &mut impl FnMut(usize) -> Result<()>,
    ) -> Result<()> {
        match with_manner(Manner { is_hurried: hurried, ..MANNER.get() }, || work(task)) {
            Err(Error::Io { cause, .. }) if hurried && cause.kind() == ErrorKind::WouldBlock => {
                self.tasks.push(task)
            }
            outcome => outcome?,
        }
        Ok(())
    }
}
