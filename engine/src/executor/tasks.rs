//! Runs the tasks of one search in order, on as many workers as they deserve from moment to moment.
//!
//! The worker that has the search *leads*. It begins alone, with a plain counter, and looks at the
//! clock and the policy only after some amount of work. Once it wants help the counter is shared,
//! and every worker takes the next task when it comes free. A helper leaves between two tasks if
//! the degree has fallen, so a job that arrives waits for one task, not for a whole search.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Instant;

use parking_lot::Mutex;

use super::crew::with_crew;
use super::profile::{is_profiling, record};
use super::{Forecast, Phase, Profile, RUNNING, Running, Workload};
use crate::Result;
use crate::cache::Deferred;

/// The postings between two looks at the clock, which are some microseconds of work.
const POSTINGS_PER_LOOK: u64 = 8192;

/// A worker takes up to this many short tasks at once, so that it reads on where it has just read.
/// Together they have about `POSTINGS_PER_TURN`, and a small share of the tasks that are left.
const MAX_TURN_TASKS: usize = 4;
const POSTINGS_PER_TURN: u32 = 32_768;
const MIN_TURNS_LEFT: usize = 4;

/// What came of a task.
pub(crate) enum Progress {
    /// It went through about this many postings.
    Went(u32),
    /// No later task is needed.
    Finished,
}

/// The tasks of a count, a ranking, a sort or an aggregation. None may keep a slice that it has read.
pub(crate) struct Tasks<W> {
    /// They come in `rounds` of `per_round`. A worker ends its tasks of one round before it starts
    /// on the next, and within a round it may put off those that wait for the disk.
    pub rounds: usize,
    pub per_round: usize,
    pub may_wait: bool,
    /// A fixed degree, in place of the policy's.
    pub threads: Option<usize>,
    /// Asked only if someone wants to know.
    pub workload: W,
}

/// What the workers of one search share.
#[repr(align(128))]
struct Board {
    next: AtomicUsize,
    /// How many helpers are wanted, and how many are invited or at work.
    seats: AtomicUsize,
    seated: AtomicUsize,
}

/// One worker's way through the tasks.
pub(crate) struct Turns<'b> {
    board: Option<&'b Board>,
    next: usize,
    end: usize,
    per_round: usize,
    deferred: Option<Deferred>,
}

impl Turns<'_> {
    /// Runs a helper's tasks.
    pub fn take(&mut self, work: impl FnMut(usize) -> Result<Progress>) -> Result<()> {
        let Some(Board { seats, seated, .. }) = self.board else { return Ok(()) };
        let leave = |seated: usize| (seated > seats.load(Relaxed)).then(|| seated - 1);
        self.run(work, |_, _| Ok(seated.fetch_update(Relaxed, Relaxed, leave).is_err()))
    }

    /// Runs tasks until none is left, or `go_on` says no. That is told the postings of the last
    /// turn, and how many tasks are left.
    #[inline(always)]
    fn run(
        &mut self,
        mut work: impl FnMut(usize) -> Result<Progress>,
        mut go_on: impl FnMut(u32, usize) -> Result<bool>,
    ) -> Result<()> {
        let (mut round_end, progress) = (0, std::cell::Cell::new(Progress::Went(0)));
        let mut work = |task| work(task).map(|made| progress.set(made));
        let (mut turn_end, mut turn_tasks, mut turn_postings) = (self.next, 1, 0_u32);
        let mut run = || loop {
            if self.next == turn_end {
                self.next =
                    self.board.map_or(self.next, |it| it.next.fetch_add(turn_tasks, Relaxed));
                (turn_end, turn_postings) = (self.end.min(self.next + turn_tasks), 0);
            }
            let task = self.next;
            self.next += 1;
            match &mut self.deferred {
                _ if task >= self.end => return Ok(true),
                None => work(task)?,
                Some(deferred) => {
                    if task >= round_end {
                        deferred.finish(&mut work)?;
                        round_end = (task + 1).next_multiple_of(self.per_round);
                    }
                    deferred.run(task, &mut work)?;
                    // What was put off may have run meanwhile.
                    super::checkpoint()?;
                }
            }
            let Progress::Went(postings) = progress.replace(Progress::Went(0)) else {
                return Ok(true);
            };
            turn_postings = turn_postings.saturating_add(postings);
            if self.next == turn_end {
                if !go_on(turn_postings, self.end - self.next)? {
                    return Ok(false);
                }
                if let Some(board) = self.board {
                    let short = turn_tasks * (POSTINGS_PER_TURN / turn_postings.max(1)) as usize;
                    let turns = MIN_TURNS_LEFT * (1 + board.seats.load(Relaxed));
                    let few = (self.end - self.next) / turns;
                    turn_tasks = short.min(few).clamp(1, MAX_TURN_TASKS.min(2 * turn_tasks));
                }
            }
        };
        let outcome: Result<bool> = run();
        if !matches!(outcome, Ok(false)) {
            self.next = self.end;
            self.board.inspect(|board| board.next.store(self.end, Relaxed));
        }
        outcome?;
        self.deferred.as_mut().map_or(Ok(()), |deferred| deferred.finish(&mut work))
    }
}

/// The leader's watch on time, cancellation and the degree.
struct Pace {
    job: Option<Running>,
    forecast: Option<Forecast>,
    threads: Option<usize>,
    began: Instant,
    /// The workers' time so far, as of `looked`, supposing that all invited ones came.
    spent_nanos: u64,
    looked: Instant,
    postings: u64,
    degree: usize,
    /// The tasks' times, if they are profiled.
    task_nanos: Option<Vec<u32>>,
}

impl Pace {
    #[inline]
    fn after_task(&mut self, postings: u32, tasks_left: usize) -> Result<usize> {
        self.postings += u64::from(postings);
        if self.postings >= POSTINGS_PER_LOOK || self.task_nanos.is_some() {
            self.look(Instant::now(), tasks_left)?;
        }
        Ok(self.degree)
    }

    fn look(&mut self, now: Instant, tasks_left: usize) -> Result<()> {
        let nanos = (now - std::mem::replace(&mut self.looked, now)).as_nanos() as u64;
        (self.spent_nanos, self.postings) = (self.spent_nanos + nanos * self.degree as u64, 0);
        self.task_nanos
            .iter_mut()
            .filter(|_| now > self.began)
            .for_each(|times| times.push(nanos as u32));
        let (Some(Running { shared, ticket }), Some(forecast)) = (&self.job, self.forecast) else {
            return Ok(());
        };
        ticket.check(now)?;
        self.degree = match self.threads {
            Some(threads) => threads.min(shared.policy.cores()).min(tasks_left).max(1),
            None => shared.policy.degree(
                forecast,
                self.spent_nanos,
                tasks_left,
                shared.waiting.load(Relaxed),
            ),
        };
        Ok(())
    }
}

impl<W: Fn() -> Workload> Tasks<W> {
    fn turns<'b>(&self, board: Option<&'b Board>) -> Turns<'b> {
        let deferred = self.may_wait.then(Deferred::default);
        Turns {
            board,
            next: 0,
            end: self.rounds * self.per_round,
            per_round: self.per_round,
            deferred,
        }
    }

    /// Runs the tasks through `lead`, and on each other worker through `help`, whose results it
    /// returns. Off an executor there are no others.
    #[inline]
    pub fn run<T: Send>(
        &self,
        mut lead: impl FnMut(usize) -> Result<Progress>,
        help: impl Fn(&mut Turns) -> Result<T> + Sync,
    ) -> Result<Vec<T>>
    where
        W: Sync,
    {
        let job = RUNNING.with_borrow(Clone::clone);
        if job.is_none() && !is_profiling() && !self.may_wait {
            for task in 0..self.rounds * self.per_round {
                if let Progress::Finished = lead(task)? {
                    break;
                }
            }
            return Ok(Vec::new());
        }
        self.run_paced(job, &mut lead, &help)
    }

    fn run_paced<T: Send>(
        &self,
        job: Option<Running>,
        lead: &mut dyn FnMut(usize) -> Result<Progress>,
        help: &(dyn Fn(&mut Turns) -> Result<T> + Sync),
    ) -> Result<Vec<T>>
    where
        W: Sync,
    {
        let (workload, began, mut turns) = ((self.workload)(), Instant::now(), self.turns(None));
        let (forecast, task_nanos) = (
            job.as_ref().map(|job| job.shared.policy.forecast(&workload)),
            is_profiling().then(Vec::new),
        );
        let mut pace = Pace {
            job,
            forecast,
            threads: self.threads,
            began,
            spent_nanos: 0,
            looked: began,
            postings: 0,
            degree: 1,
            task_nanos,
        };
        pace.look(began, turns.end)?;
        if pace.degree == 1 {
            turns.run(&mut *lead, |postings, left| Ok(pace.after_task(postings, left)? == 1))?;
        }
        let (mut results, mut helped_nanos) = (Vec::new(), 0);
        if let Some(job) = pace.job.clone().filter(|_| turns.next < turns.end) {
            (results, helped_nanos) = self.run_shared(&job, turns.next, &mut pace, lead, help)?;
        }
        if let (Some(job), Some(forecast)) = (&pace.job, forecast) {
            job.shared
                .policy
                .learn_time(forecast, began.elapsed().as_nanos() as u64 + helped_nanos);
        }
        record(|profile| {
            profile.phases.extend(pace.task_nanos.map(|task_nanos| Phase { workload, task_nanos }))
        });
        Ok(results)
    }

    /// Returns the helpers' results, and the time that they worked.
    fn run_shared<T: Send>(
        &self,
        job: &Running,
        next: usize,
        pace: &mut Pace,
        lead: &mut dyn FnMut(usize) -> Result<Progress>,
        help: &(dyn Fn(&mut Turns) -> Result<T> + Sync),
    ) -> Result<(Vec<T>, u64)>
    where
        W: Sync,
    {
        let board = Board { next: next.into(), seats: 0.into(), seated: 0.into() };
        let (reports, is_profiled) = (Mutex::new(Vec::new()), is_profiling());
        let help = || {
            let (began, help) = (Instant::now(), || help(&mut self.turns(Some(&board))));
            let (result, profile) =
                if is_profiled { Profile::of(help) } else { (help(), Profile::default()) };
            reports.lock().push((result, profile, began.elapsed().as_nanos() as u64));
        };
        let (began, first_degree, idle) =
            (Instant::now(), pace.degree, job.shared.idle.load(Relaxed));
        let (mut most, mut is_undisturbed) = (1, idle + 1 >= first_degree);
        let led = with_crew(&job.shared, &help, |crew| {
            let mut seat = |degree: usize| {
                if board.seats.load(Relaxed) != degree - 1 {
                    board.seats.store(degree - 1, Relaxed);
                    crew.invite(
                        (degree - 1).saturating_sub(board.seated.fetch_max(degree - 1, Relaxed)),
                    );
                    most = most.max(degree);
                }
                true
            };
            seat(first_degree);
            self.turns(Some(&board)).run(lead, |postings, left| {
                is_undisturbed &= job.shared.waiting.load(Relaxed) == 0;
                Ok(seat(pace.after_task(postings, left.max(first_degree))?))
            })?;
            Ok(began.elapsed().as_nanos() as u64)
        })?;
        let reports = reports.into_inner();
        let helped: u64 = reports.iter().map(|report| report.2).sum();
        if is_undisturbed && most == first_degree {
            job.shared.policy.learn_speed_up(most, led + helped, began.elapsed().as_nanos() as u64);
        }
        record(|own| {
            own.threads = own.threads.max(most.min(1 + reports.len()));
            for (_, Profile { batches, reads, bytes, postings, .. }, _) in &reports {
                own.batches += batches;
                (own.reads, own.bytes, own.postings) =
                    (own.reads + reads, own.bytes + bytes, own.postings + postings);
            }
        });
        Ok((reports.into_iter().map(|report| report.0).collect::<Result<_>>()?, helped))
    }
}
