//! Finds the best documents, skipping whatever the bounds rule out.
//!
//! The search makes one *pass* over all chunks for each optional clause that is rarer than the
//! required ones, rarest first. A pass takes the documents of its clause and looks them up in the
//! commoner clauses only: a document that also matches a rarer one was settled in that one's pass.
//! Rare clauses raise the threshold early, so the passes over common ones mostly end at a bound.
//!
//! A task is one pass over one chunk. Each worker collects its own best documents. Where there are
//! several, each folds those into a common list between two tasks, so all prune with the threshold
//! that one alone would have.

mod chunk;
mod seen;
mod wide;

use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering::Relaxed};

use parking_lot::Mutex;

use super::collector::Collector;
use super::matching::Evaluator;
use super::plan::Plan;
use super::scratch::Scratch;
use super::tree::Node;
use super::{Hit, SearchOptions};
use crate::Result;
use crate::executor::{Progress, Tasks, Turns};
use chunk::Buffers;
pub(super) use seen::Seen;

/// What the workers of one ranking have in common.
struct Goal<'o, 'a> {
    options: &'o SearchOptions,
    /// While matches are counted, nothing is pruned until there are more than this.
    count_up_to: Option<u64>,
    /// How many optional clauses lead a pass.
    leads: usize,
    /// Whether a worker may meet a document twice: in two passes, or in a task that begins again.
    overlaps: bool,
    /// The most that the static rank adds in each chunk, and in any.
    gains: &'o [f32],
    largest_gain: f32,
    seen: &'o Seen,
    /// Whether a helper has come.
    is_shared: AtomicBool,
    /// The bits of the least score that a hit can have.
    floor: AtomicU32,
    folded: Folded<'a>,
}

/// What the workers have handed in. It changes often, so it has cache lines of its own.
#[derive(Default)]
#[repr(align(128))]
struct Folded<'a> {
    best: Mutex<Option<Collector<'a>>>,
    count: AtomicU64,
}

/// One worker's part in a ranking.
struct Ranker<'p, 'a> {
    evaluator: Evaluator<'p, 'a>,
    goal: &'p Goal<'p, 'a>,
    collector: Collector<'a>,
    /// The matches that it has not handed in, and those that it knows were.
    count: u64,
    folded_count: u64,
    /// The addresses that it has added to the goal's `seen`.
    seen: Vec<u32>,
    /// Scores and addresses of documents that a later pass had collected first, and scored too low.
    repeats: Vec<(u32, u32)>,
}

struct Pass<'p, 'a> {
    /// The optional clause that this pass requires.
    lead: Option<&'p Node<'a>>,
    /// The optional clauses after it.
    optional: &'p [Node<'a>],
    /// The number of its first task, and of the next pass's.
    tasks: std::ops::Range<usize>,
}

impl Plan<'_> {
    /// How many optional clauses lead a pass, and how many passes there are.
    pub(super) fn passes(&self) -> (usize, usize) {
        if self.is_wide() {
            return (1, 1);
        }
        let cheapest = self.root.required.first().map_or(u64::MAX, Node::cost);
        let leads = self.root.optional.iter().take_while(|node| node.cost() < cheapest).count();
        (leads, (leads + 1).min(self.root.optional.len() + 1 - self.root.minimum))
    }
}

impl Evaluator<'_, '_> {
    /// The hits, and the number of matches as far as they were counted. Only a plan of one pass can
    /// count.
    pub(super) fn rank(
        &mut self,
        options: &SearchOptions,
        count_up_to: Option<u64>,
    ) -> Result<(Vec<Hit>, u64)> {
        let prunes = !options.exhaustive && count_up_to.is_none();
        if let Some(guess) = prunes.then(|| self.guess_threshold(options.limit)).flatten() {
            let found = self.rank_above(guess, options, None)?;
            if found.0.get(options.limit - 1).is_some_and(|last| last.score >= guess) {
                return Ok(found);
            }
        }
        self.rank_above(0.0, options, count_up_to)
    }

    pub(super) fn rank_above(
        &mut self,
        floor: f32,
        options: &SearchOptions,
        count_up_to: Option<u64>,
    ) -> Result<(Vec<Hit>, u64)> {
        let (plan, (leads, passes), may_wait) =
            (self.plan, self.plan.passes(), self.plan.snapshot.is_cached());
        let gains = if plan.gains { plan.snapshot.largest_gains()? } else { &[] };
        // After an error it is dropped, in whatever state it is.
        let (mut seen, overlaps) = (std::mem::take(&mut self.scratch.seen), passes > 1 || may_wait);
        if overlaps {
            seen.make_room(plan.snapshot.chunks.len());
        }
        let goal = Goal {
            gains,
            largest_gain: gains.iter().copied().fold(0.0, f32::max),
            options,
            count_up_to,
            leads,
            overlaps,
            seen: &seen,
            is_shared: false.into(),
            floor: floor.to_bits().into(),
            folded: Folded::default(),
        };
        let workload =
            || plan.workload(options.limit, !options.exhaustive && count_up_to.is_none());
        let tasks = Tasks {
            rounds: passes,
            per_round: plan.snapshot.chunks.len(),
            may_wait,
            threads: options.threads,
            workload,
        };
        let help = |turns: &mut Turns| {
            Scratch::with(options.instruction_set, |scratch| {
                goal.is_shared.store(true, Relaxed);
                let mut ranker = Ranker::new(plan, scratch, &goal);
                ranker.work(|work| turns.take(work))?;
                ranker.fold(&mut goal.folded.best.lock(), false)?;
                Ok((ranker.seen, ranker.repeats))
            })
        };
        let mut ranker = Ranker::new(plan, self.scratch, &goal);
        let helpers = ranker.work(|work| tasks.run(work, help))?;
        let Ranker { mut collector, count, seen: mut addresses, mut repeats, .. } = ranker;
        let Folded { best, count: folded_count } = goal.folded;
        best.into_inner().map_or(Ok(()), |mut best| collector.absorb(&mut best))?;
        for (seen, overtaken) in helpers {
            addresses.extend(seen);
            repeats.extend(overtaken);
        }
        seen.forget(&addresses);
        self.scratch.seen = seen;
        Ok((collector.finish(repeats)?, count + folded_count.into_inner()))
    }
}

impl<'p, 'a> Ranker<'p, 'a> {
    fn new(plan: &'p Plan<'a>, scratch: &'p mut Scratch, goal: &'p Goal<'p, 'a>) -> Self {
        let collector = Collector::new(plan.snapshot, scratch.sets.kernels, goal.options.limit);
        let (evaluator, (seen, repeats)) = (Evaluator { plan, scratch }, Default::default());
        Self { evaluator, goal, collector, count: 0, folded_count: 0, seen, repeats }
    }

    /// Hands in its candidates and its count, and learns the floor. With `tightens`, that is as
    /// high as it can be.
    fn fold(&mut self, best: &mut Option<Collector<'a>>, tightens: bool) -> Result<()> {
        let (Evaluator { plan, scratch }, limit) = (&self.evaluator, self.collector.limit);
        let best =
            best.get_or_insert_with(|| Collector::new(plan.snapshot, scratch.sets.kernels, limit));
        let count = std::mem::take(&mut self.count);
        self.folded_count = self.goal.folded.count.fetch_add(count, Relaxed) + count;
        best.absorb(&mut self.collector)?;
        if tightens {
            best.cut()?;
        }
        self.collector.raise_floor(best.floor());
        Ok(())
    }

    /// Folds if there are other workers. While one of them does, its candidates wait for a task.
    #[inline]
    fn share(&mut self, tightens: bool) -> Result<()> {
        if self.goal.is_shared.load(Relaxed)
            && (tightens || !self.collector.is_empty())
            && let Some(mut best) = self.goal.folded.best.try_lock()
        {
            self.fold(&mut best, tightens)?;
        }
        Ok(())
    }

    /// Gives `drive` the function that performs a task.
    #[inline]
    fn work<T>(
        &mut self,
        drive: impl FnOnce(&mut dyn FnMut(usize) -> Result<Progress>) -> Result<T>,
    ) -> Result<T> {
        let root = &self.evaluator.plan.root;
        let mut buffers =
            Buffers::take(self.evaluator.scratch, root.required.len() + root.optional.len());
        let is_wide = self.evaluator.plan.is_wide();
        let mut pass = Pass { lead: None, optional: &[], tasks: 0..0 };
        let outcome = drive(&mut |task| {
            self.collector.raise_floor(self.goal.floor.load(Relaxed));
            if task >= pass.tasks.end {
                self.share(true)?;
                self.collector.cut()?;
                let Some(next) = self.pass(task) else { return Ok(Progress::Finished) };
                pass = next;
            }
            let postings = match task - pass.tasks.start {
                chunk if is_wide => self.visit_wide(&pass, chunk, &mut buffers)?,
                chunk => self.visit(&pass, chunk, &mut buffers)?,
            };
            self.share(false)?;
            if self.collector.floor() > self.goal.floor.load(Relaxed) {
                self.goal.floor.fetch_max(self.collector.floor(), Relaxed);
            }
            Ok(Progress::Went(postings))
        });
        buffers.give(self.evaluator.scratch);
        outcome
    }

    /// The pass that has this task, unless neither it nor any later one can find a hit.
    fn pass(&self, task: usize) -> Option<Pass<'p, 'a>> {
        let (plan, leads) = (self.evaluator.plan, self.goal.leads);
        let (root, chunks) = (&plan.root, plan.snapshot.chunks.len());
        let number = task / chunks;
        let weight: f32 =
            root.required.iter().chain(&root.optional[number..]).map(Node::weight).sum();
        (weight * plan.scale * 1.001 >= self.threshold_beside(self.goal.largest_gain) as f32).then(
            || Pass {
                lead: root.optional[..leads].get(number),
                optional: &root.optional[leads.min(number + 1)..],
                tasks: number * chunks..(number + 1) * chunks,
            },
        )
    }

    /// The least whole part that a hit in `chunk` can have. With 0, nothing is pruned.
    #[inline]
    fn threshold(&self, chunk: usize) -> i32 {
        self.threshold_beside(self.goal.gains.get(chunk).copied().unwrap_or(0.0))
    }

    #[inline]
    fn threshold_beside(&self, gain: f32) -> i32 {
        if self.goal.options.exhaustive
            || self.goal.count_up_to.is_some_and(|most| self.count + self.folded_count <= most)
        {
            return 0;
        }
        // The sum is rounded, and rounded again with the gain, and each term adds a fraction below 1.
        let (plan, floor) = (self.evaluator.plan, f32::from_bits(self.collector.floor()));
        let below = floor * (1.0 - 4.0 * f32::EPSILON) - gain;
        ((below * plan.scale) as i32).saturating_sub(plan.terms as i32).clamp(0, 1 << 30)
    }
}
