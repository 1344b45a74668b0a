//! Lends other workers a closure that borrows from one worker's stack.
#![allow(unsafe_code)]

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::thread::Thread;
use std::time::{Duration, Instant};

use parking_lot::{Mutex, MutexGuard};

use super::{Queues, Shared};
use crate::cache;

/// A helper's last task seldom takes longer than this, and being woken takes nearly as long.
const SPIN: Duration = Duration::from_micros(200);

pub(super) struct Invitation {
    /// Not really `'static`: it lives until the [`Crew`] is dropped.
    help: &'static (dyn Fn() + Sync),
    /// The workers that are running it.
    helping: AtomicUsize,
    leader: Thread,
    panic: Mutex<Option<Box<dyn Any + Send>>>,
}

impl Invitation {
    /// Takes the lock under which the invitation left its queue, so that its leader either withdraws
    /// it or sees the helper.
    pub fn accept(&self, queues: MutexGuard<Queues>) {
        self.helping.fetch_add(1, Relaxed);
        drop(queues);
        if let Err(panic) = catch_unwind(AssertUnwindSafe(|| cache::scope(self.help))) {
            *self.panic.lock() = Some(panic);
        }
        if self.helping.fetch_sub(1, Release) == 1 {
            self.leader.unpark();
        }
    }
}

pub(super) struct Crew<'s> {
    shared: &'s Shared,
    invitation: Arc<Invitation>,
}

/// Runs `lead`, which may invite other workers to run `help`. Returns once none of them is in it.
pub(super) fn with_crew<T>(
    shared: &Shared,
    help: &(dyn Fn() + Sync),
    lead: impl FnOnce(&Crew) -> T,
) -> T {
    // SAFETY: `crew` is dropped before this returns or unwinds. That withdraws the invitations
    // that wait, and waits for the workers that took one, so `help` is not called afterwards.
    let help =
        unsafe { std::mem::transmute::<&(dyn Fn() + Sync), &'static (dyn Fn() + Sync)>(help) };
    let (helping, panic) = Default::default();
    let invitation = Arc::new(Invitation { help, helping, leader: std::thread::current(), panic });
    let crew = Crew { shared, invitation: invitation.clone() };
    let result = lead(&crew);
    drop(crew);
    invitation.panic.lock().take().map_or(result, |panic| resume_unwind(panic))
}

impl Crew<'_> {
    pub fn invite(&self, workers: usize) {
        self.shared
            .queues
            .lock()
            .invitations
            .extend(std::iter::repeat_n(self.invitation.clone(), workers));
        (0..workers).for_each(|_| _ = self.shared.work.notify_one());
    }
}

impl Drop for Crew<'_> {
    fn drop(&mut self) {
        self.shared
            .queues
            .lock()
            .invitations
            .retain(|waiting| !Arc::ptr_eq(waiting, &self.invitation));
        let began = Instant::now();
        while self.invitation.helping.load(Acquire) > 0 {
            if began.elapsed() < SPIN { std::hint::spin_loop() } else { std::thread::park() }
        }
    }
}
