//! A discrete-event model of the executor, around its real [`Policy`].
//!
//! A task takes the time that it took on one worker, and longer for each helper by what the first
//! helper was measured to add. That covers a threshold that rises later, and shared cache lines.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};
use std::sync::Arc;

use nostos_engine::{Forecast, Policy};

use crate::{Degree, Search};

/// What waking a helper costs the leader.
const INVITE_NANOS: u64 = 3_000;

/// A search under way.
struct Run {
    phase: usize,
    next_task: usize,
    forecast: Option<Forecast>,
    /// The work done in this phase, and when it began.
    spent: u64,
    began: u64,
    /// The helpers that are wanted, invited or at work, and at work.
    seats: usize,
    seated: usize,
    helping: usize,
    /// The first degree, while all its workers were idle and it has not changed.
    undisturbed: Option<usize>,
    /// The leader, while it waits for its helpers.
    waiting_leader: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Event {
    Arrives(usize),
    LeaderIsFree(usize),
    HelperIsFree(usize),
}

struct Model<'a> {
    arrivals: &'a [(u64, Arc<Search>)],
    cores: usize,
    degree: Degree,
    wake_nanos: u64,
    policy: Policy,
    events: BinaryHeap<Reverse<(u64, Event)>>,
    runs: Vec<Run>,
    jobs: VecDeque<usize>,
    invitations: VecDeque<usize>,
    idle: usize,
    times: Vec<u64>,
}

pub fn respond(
    cores: usize,
    degree: Degree,
    wake_nanos: u64,
    arrivals: &[(u64, Arc<Search>)],
) -> Vec<u64> {
    let events = arrivals
        .iter()
        .enumerate()
        .map(|(run, arrival)| Reverse((arrival.0, Event::Arrives(run))))
        .collect();
    let (runs, jobs, invitations, times) = Default::default();
    let mut model = Model {
        arrivals,
        cores,
        degree,
        wake_nanos,
        policy: Policy::new(cores),
        events,
        runs,
        jobs,
        invitations,
        idle: cores,
        times,
    };
    while let Some(Reverse((now, event))) = model.events.pop() {
        match event {
            Event::Arrives(run) => {
                model.runs.push(Run::at_phase(0));
                model.jobs.push_back(run);
                model.wake(now);
            }
            Event::LeaderIsFree(run) => model.lead(run, now),
            Event::HelperIsFree(run) => model.help(run, now),
        }
    }
    model.times
}

impl Run {
    fn at_phase(phase: usize) -> Self {
        let (next_task, spent, began, seats, seated, helping) = Default::default();
        Self {
            phase,
            next_task,
            forecast: None,
            spent,
            began,
            seats,
            seated,
            helping,
            undisturbed: None,
            waiting_leader: false,
        }
    }
}

impl Model<'_> {
    fn at(&mut self, time: u64, event: Event) {
        self.events.push(Reverse((time, event)));
    }

    /// Gives a free worker something to do, if there is anything.
    fn assign(&mut self, now: u64) -> bool {
        if let Some(run) = self.invitations.pop_front() {
            self.runs[run].helping += 1;
            self.at(now, Event::HelperIsFree(run));
        } else if let Some(run) = self.jobs.pop_front() {
            let search = &self.arrivals[run].1;
            let tasks: u64 = search.phases.iter().flat_map(|(_, tasks)| tasks).sum();
            self.at(now + search.nanos.saturating_sub(tasks), Event::LeaderIsFree(run));
        } else {
            return false;
        }
        true
    }

    fn wake(&mut self, now: u64) {
        while self.idle > 0 && self.assign(now + self.wake_nanos) {
            self.idle -= 1;
        }
    }

    fn release(&mut self, now: u64) {
        self.idle += usize::from(!self.assign(now));
    }

    /// Takes a run's next task, if there is one, and returns its time.
    fn take_task(&mut self, run: usize) -> Option<u64> {
        let (search, run) = (&self.arrivals[run].1, &mut self.runs[run]);
        let alone = *search.phases[run.phase].1.get(run.next_task)?;
        let nanos = (alone as f64 * (1.0 + search.waste * run.helping as f64)) as u64;
        (run.next_task, run.spent) = (run.next_task + 1, run.spent + nanos);
        Some(nanos)
    }

    fn lead(&mut self, number: usize, now: u64) {
        let ((arrival, search), in_system) =
            (&self.arrivals[number], self.runs.len() - self.times.len());
        let run = &mut self.runs[number];
        let Some((workload, tasks)) = search.phases.get(run.phase) else {
            self.times.push(now - arrival);
            return self.release(now);
        };
        let (is_first, left) = (run.forecast.is_none(), tasks.len() - run.next_task);
        let forecast = *run.forecast.get_or_insert_with(|| self.policy.forecast(workload));
        let degree = match self.degree {
            Degree::Fixed(threads) => threads,
            Degree::ByLoad if is_first => self.cores / in_system,
            Degree::ByLoad => run.seats + 1,
            Degree::Adaptive => self.policy.degree(forecast, run.spent, left, self.jobs.len()),
        };
        if is_first {
            (run.began, run.undisturbed) =
                (now, Some(degree).filter(|&degree| degree <= self.idle + 1));
        }
        run.undisturbed = run.undisturbed.filter(|&first| degree <= first && self.jobs.is_empty());
        run.seats = degree.min(left).max(1) - 1;
        let invited = run.seats.saturating_sub(run.seated);
        run.seated += invited;
        self.invitations.extend(std::iter::repeat_n(number, invited));
        self.wake(now);
        match self.take_task(number) {
            Some(nanos) => {
                self.at(now + nanos + invited as u64 * INVITE_NANOS, Event::LeaderIsFree(number))
            }
            None => {
                self.invitations.retain(|&run| run != number);
                self.runs[number].waiting_leader = true;
                self.end_phase(number, now);
            }
        }
    }

    fn help(&mut self, number: usize, now: u64) {
        let is_wanted = self.runs[number].seated <= self.runs[number].seats;
        if let Some(nanos) = is_wanted.then(|| self.take_task(number)).flatten() {
            return self.at(now + nanos, Event::HelperIsFree(number));
        }
        self.runs[number].seated -= 1;
        self.runs[number].helping -= 1;
        self.end_phase(number, now);
        self.release(now);
    }

    /// Goes on to the next phase, if the leader waits and the last helper has left.
    fn end_phase(&mut self, number: usize, now: u64) {
        let run = &mut self.runs[number];
        if let (true, 0, Some(forecast)) = (run.waiting_leader, run.helping, run.forecast) {
            self.policy.learn_time(forecast, run.spent);
            run.undisturbed
                .inspect(|&degree| self.policy.learn_speed_up(degree, run.spent, now - run.began));
            *run = Run::at_phase(run.phase + 1);
            self.at(now, Event::LeaderIsFree(number));
        }
    }
}
