//! The pages that a thread is using, which the pool must leave in memory.
//!
//! A thread *holds* each page that it reads or wants, until the [`scope`] that it first did so in
//! ends, or it goes back to an earlier [`Mark`]. So slow work keeps only its own pages, and long
//! work only those of its current step.

use std::cell::{Cell, RefCell};
use std::sync::Arc;

use foldhash::HashMap;

use super::CachedFile;

/// A long loop lets go of its pages once it holds this many.
const SHED_PAGES: usize = 128;

/// Some of 64 consecutive pages: the number of the first over 64, and a bit for each.
pub(crate) type Pages = (usize, u64);

#[derive(Default)]
struct Holdings {
    /// By the address of a file and a word of it, the pages that are held.
    masks: HashMap<(usize, usize), u64>,
    /// The same, in the order of their taking.
    log: Vec<(Arc<CachedFile>, Pages)>,
}

thread_local! {
    static IN_SCOPE: Cell<bool> = const { Cell::new(false) };
    static HELD_PAGES: Cell<usize> = const { Cell::new(0) };
    static HOLDINGS: RefCell<Holdings> = RefCell::default();
}

/// Runs `work`, letting it read through the cache. No slice that it reads may outlive it.
///
/// Outside a scope a cached file is read through its map, which needs no such care.
#[inline]
pub(crate) fn scope<T: 'static>(work: impl FnOnce() -> T) -> T {
    struct Leave(Mark, bool);

    impl Drop for Leave {
        #[inline]
        fn drop(&mut self) {
            IN_SCOPE.set(self.1);
            self.0.release();
        }
    }

    let _leave = Leave(Mark::default(), IN_SCOPE.replace(true));
    work()
}

#[inline]
pub(crate) fn in_scope() -> bool {
    IN_SCOPE.get()
}

/// What this thread held when the mark was made.
#[derive(Clone, Copy)]
pub(crate) struct Mark(usize);

impl Default for Mark {
    #[inline]
    fn default() -> Self {
        Self(HELD_PAGES.get())
    }
}

impl Mark {
    /// The pages that were taken since.
    #[inline]
    pub fn pages(self) -> usize {
        HELD_PAGES.get().saturating_sub(self.0)
    }

    /// Lets go of those pages. A slice that was read since has to be read again before it is used.
    #[inline]
    pub fn release(self) {
        if self.pages() > 0 {
            self.release_some();
        }
    }

    /// Releases if that has become worth it, and tells whether it has.
    #[inline]
    pub fn shed(self) -> bool {
        (self.pages() >= SHED_PAGES).then(|| self.release_some()).is_some()
    }

    #[inline(never)]
    fn release_some(self) {
        HOLDINGS.with_borrow_mut(|Holdings { masks, log }| {
            while self.pages() > 0
                && let Some((file, pages @ (word, mask))) = log.pop()
            {
                let key = (Arc::as_ptr(&file).addr(), word);
                let left = masks.remove(&key).map(|held| held & !mask).filter(|&left| left != 0);
                masks.extend(left.map(|left| (key, left)));
                HELD_PAGES.set(HELD_PAGES.get() - mask.count_ones() as usize);
                let overdue = file.region.let_go(pages);
                if overdue != 0 {
                    file.pool.free_overdue(&file, (word, overdue));
                }
            }
        });
        if self.0 == 0 {
            super::reads::forget_wanted();
        }
    }
}

impl CachedFile {
    /// Keeps `pages` from being freed. That has to come before the look at whether they are ready.
    #[inline]
    pub fn hold(self: &Arc<Self>, (word, mask): Pages) {
        HOLDINGS.with_borrow_mut(|Holdings { masks, log }| {
            let held = masks.entry((Arc::as_ptr(self).addr(), word)).or_default();
            let new = mask & !std::mem::replace(held, *held | mask);
            if new != 0 {
                self.region.hold((word, new));
                log.push((self.clone(), (word, new)));
                HELD_PAGES.set(HELD_PAGES.get() + new.count_ones() as usize);
            }
        });
    }
}
