//! Runs searches on one pinned worker per core, and lets a heavy one use several.
//!
//! A job runs on one worker. A search inside it cuts its work into tasks, one per chunk, and asks
//! the [`Policy`] now and then how many workers they deserve. See [`tasks`].

mod crew;
mod policy;
mod profile;
mod tasks;

use std::cell::RefCell;
use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};

pub use policy::{Forecast, Policy, Workload};
pub(crate) use profile::count_postings;
pub use profile::{Phase, Profile};
pub(crate) use tasks::{Progress, Tasks, Turns};

use crate::{Error, Result, cache};

/// The most jobs that wait, for each worker.
const QUEUE_PER_WORKER: usize = 512;

/// The workers that searches run on.
///
/// ```
/// use nostos_engine::Executor;
///
/// let executor = Executor::new(2)?;
/// let (sender, receiver) = std::sync::mpsc::channel();
/// let _job = executor.submit(None, move || sender.send("a search would run here").unwrap())?;
/// assert!(receiver.recv().is_ok());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Executor {
    shared: Arc<Shared>,
    workers: Vec<JoinHandle<()>>,
}

struct Shared {
    queues: Mutex<Queues>,
    work: Condvar,
    /// The lengths of the queue of jobs, and of that of idle workers.
    waiting: AtomicUsize,
    idle: AtomicUsize,
    policy: Policy,
}

type Work = Box<dyn FnOnce() + Send>;

#[derive(Default)]
struct Queues {
    jobs: VecDeque<(Arc<Ticket>, Work)>,
    /// Running searches that want another worker. They are older than any job, and come first.
    invitations: VecDeque<Arc<crew::Invitation>>,
    closed: bool,
}

struct Ticket {
    cancelled: AtomicBool,
    deadline: Option<Instant>,
}

/// A submitted job. Dropping this cancels it: it does not start, or its searches fail soon.
#[must_use = "dropping a job cancels it"]
pub struct Job(Arc<Ticket>);

impl Drop for Job {
    fn drop(&mut self) {
        self.0.cancelled.store(true, Relaxed);
    }
}

/// The job that a worker is running.
#[derive(Clone)]
struct Running {
    shared: Arc<Shared>,
    ticket: Arc<Ticket>,
}

thread_local!(static RUNNING: RefCell<Option<Running>> = const { RefCell::new(None) });

impl Ticket {
    fn check(&self, now: Instant) -> Result<()> {
        match (self.cancelled.load(Relaxed), self.deadline) {
            (true, _) => Err(Error::Cancelled),
            (_, Some(deadline)) if now >= deadline => Err(Error::TimedOut),
            _ => Ok(()),
        }
    }
}

/// Fails if this thread's job was cancelled or is out of time. Long loops call it now and then.
pub fn checkpoint() -> Result<()> {
    RUNNING.with_borrow(|running| {
        running.as_ref().map_or(Ok(()), |job| job.ticket.check(Instant::now()))
    })
}

impl Executor {
    /// Starts `threads` workers. If there is one for each core that this thread may use, they are
    /// pinned. Fewer share the machine with something else, and are left to the scheduler.
    pub fn new(threads: usize) -> std::io::Result<Self> {
        let (queues, work, waiting, idle) = Default::default();
        let shared =
            Arc::new(Shared { queues, work, waiting, idle, policy: Policy::new(threads.max(1)) });
        let cores = core_affinity::get_core_ids().filter(|cores| cores.len() == threads);
        let mut executor = Self { shared, workers: Vec::new() };
        for number in 0..threads.max(1) {
            let (shared, core) =
                (executor.shared.clone(), cores.as_ref().map(|cores| cores[number]));
            let work = move || {
                core.map(core_affinity::set_for_current);
                serve(&shared);
            };
            executor
                .workers
                .push(std::thread::Builder::new().name(format!("search-{number}")).spawn(work)?);
        }
        Ok(executor)
    }

    /// The number of workers.
    pub fn threads(&self) -> usize {
        self.workers.len()
    }

    /// The number of jobs that wait for a worker.
    pub fn waiting(&self) -> usize {
        self.shared.waiting.load(Relaxed)
    }

    /// Queues `job`, or fails with [`Error::Busy`] if the queue is full.
    ///
    /// Its searches fail with [`Error::TimedOut`] once `timeout` has passed, waiting included.
    /// A thread that it starts would inherit the worker's core, so it should start none.
    pub fn submit(
        &self,
        timeout: Option<Duration>,
        job: impl FnOnce() + Send + 'static,
    ) -> Result<Job> {
        let deadline = timeout.and_then(|timeout| Instant::now().checked_add(timeout));
        let (ticket, job) =
            (Arc::new(Ticket { cancelled: AtomicBool::new(false), deadline }), Box::new(job));
        let mut queues = self.shared.queues.lock();
        let is_full = |queues: &Queues| queues.jobs.len() >= QUEUE_PER_WORKER * self.workers.len();
        // Clients that leave have mostly waited longest. Their jobs are dropped outside the lock.
        let _cancelled = is_full(&queues)
            .then(|| queues.jobs.pop_front_if(|(ticket, _)| ticket.cancelled.load(Relaxed)));
        if is_full(&queues) {
            return Err(Error::Busy(format!("{} searches are waiting", queues.jobs.len())));
        }
        queues.jobs.push_back((ticket.clone(), job));
        self.shared.waiting.store(queues.jobs.len(), Relaxed);
        drop(queues);
        self.shared.work.notify_one();
        Ok(Job(ticket))
    }
}

impl Drop for Executor {
    /// Runs the jobs that wait, and ends the workers.
    fn drop(&mut self) {
        self.shared.queues.lock().closed = true;
        self.shared.work.notify_all();
        let current = std::thread::current().id();
        // A job may hold the last reference to its executor.
        self.workers
            .drain(..)
            .filter(|worker| worker.thread().id() != current)
            .for_each(|worker| drop(worker.join()));
    }
}

fn serve(shared: &Arc<Shared>) {
    let mut queues = shared.queues.lock();
    loop {
        if let Some(invitation) = queues.invitations.pop_front() {
            invitation.accept(queues);
        } else if let Some((ticket, job)) = queues.jobs.pop_front() {
            shared.waiting.store(queues.jobs.len(), Relaxed);
            drop(queues);
            if !ticket.cancelled.load(Relaxed) {
                RUNNING.set(Some(Running { shared: shared.clone(), ticket }));
                // The hook has reported a panic, and whoever waits for the job sees it dropped.
                let _ = catch_unwind(AssertUnwindSafe(|| cache::scope(job)));
                RUNNING.set(None);
            }
        } else if queues.closed {
            return;
        } else {
            shared.idle.fetch_add(1, Relaxed);
            shared.work.wait(&mut queues);
            shared.idle.fetch_sub(1, Relaxed);
            continue;
        }
        queues = shared.queues.lock();
    }
}
