//! Finds the best documents, skipping whatever the bounds rule out.
//!
//! The search makes one *pass* over all chunks for each optional clause that is rarer than the
//! required ones, rarest first. A pass takes the documents of its clause and looks them up in the
//! commoner clauses only: a document that also matches a rarer one was settled in that one's pass.
//! Rare clauses raise the threshold early, so the passes over common ones mostly end at a bound.
//!
//! Within a pass, a candidate starts at the sum of its cell's bounds, and each clause in turn swaps
//! its bound for its score. Pruning is strictly below the threshold, so ties all reach the collector.

use super::collector::Collector;
use super::matching::Evaluator;
use super::scoring::Step;
use super::tree::Node;
use super::{Hit, SearchOptions};
use crate::Result;
use crate::kernels::{
    Batch, Bitmap, Bound, Candidates, DocSet, Intersection, Kind, Partner, Sweep,
};

pub(super) struct Ranker<'p, 'a> {
    evaluator: Evaluator<'p, 'a>,
    collector: Collector<'a>,
    exhaustive: bool,
    /// While matches are counted, nothing is pruned until there are more than this.
    count_up_to: Option<u64>,
    count: u64,
    /// The addresses whose bits are set in `scratch.seen`.
    seen: Vec<u32>,
}

struct Pass<'p, 'a> {
    /// The optional clause that this pass requires.
    lead: Option<&'p Node<'a>>,
    /// The optional clauses after it.
    optional: &'p [Node<'a>],
    /// Whether a document may also come up in another pass.
    overlaps: bool,
}

/// The clauses of a pass that may match in one chunk.
struct Clauses<'p, 'a> {
    chunk: usize,
    nodes: Vec<&'p Node<'a>>,
    bounds: Vec<Bound<'a>>,
    /// The sum of the bounds.
    max: i32,
}

impl<'p, 'a> Ranker<'p, 'a> {
    pub fn new(
        evaluator: Evaluator<'p, 'a>,
        options: &SearchOptions,
        count_up_to: Option<u64>,
    ) -> Self {
        let collector =
            Collector::new(evaluator.plan.snapshot, evaluator.scratch.sets.kernels, options.limit);
        Self {
            evaluator,
            collector,
            exhaustive: options.exhaustive,
            count_up_to,
            count: 0,
            seen: Vec::new(),
        }
    }

    /// The hits, and the number of matches as far as they were counted.
    pub fn run(mut self) -> Result<(Vec<Hit>, u64)> {
        if !self.exhaustive
            && self.count_up_to.is_none()
            && let Some(guess) = self.evaluator.guess_threshold(self.collector.limit)
        {
            self.collector.restart(guess);
            self.passes()?;
            if self.collector.is_full() {
                return Ok((self.collector.finish()?, 0));
            }
            self.collector.restart(0.0);
        }
        self.passes()?;
        Ok((self.collector.finish()?, self.count))
    }

    /// The least whole part that a hit can have. With 0, nothing is pruned.
    #[inline]
    fn threshold(&self) -> i32 {
        if self.exhaustive || self.count_up_to.is_some_and(|most| self.count <= most) {
            return 0;
        }
        // A sum just below the floor may round up to it, and each term adds a fraction below 1.
        let plan = self.evaluator.plan;
        let below = f32::from_bits(self.collector.floor().saturating_sub(1));
        ((below * plan.scale) as i32).saturating_sub(plan.terms as i32).clamp(0, 1 << 30)
    }

    fn passes(&mut self) -> Result<()> {
        let outcome = self.run_passes();
        self.seen
            .drain(..)
            .for_each(|address| self.evaluator.scratch.seen[address as usize / 64] = 0);
        outcome
    }

    fn run_passes(&mut self) -> Result<()> {
        let (plan, root) = (self.evaluator.plan, &self.evaluator.plan.root);
        let cheapest = root.required.first().map_or(u64::MAX, Node::cost);
        let leads = root.optional.iter().take_while(|node| node.cost() < cheapest).count();
        let passes = (leads + 1).min(root.optional.len() + 1 - root.minimum);
        if passes > 1 && self.evaluator.scratch.seen.len() < plan.snapshot.chunks.len() << 10 {
            self.evaluator.scratch.seen.resize(plan.snapshot.chunks.len() << 10, 0);
        }
        let capacity = root.required.len() + root.optional.len();
        let mut clauses = Clauses {
            chunk: 0,
            nodes: Vec::with_capacity(capacity),
            bounds: Vec::with_capacity(capacity),
            max: 0,
        };
        let (mut gates, mut buffer) =
            (Vec::with_capacity(16), self.evaluator.scratch.bitmaps.take());
        let mut candidates = self.evaluator.scratch.candidates.take();
        for number in 0..passes {
            let weight: f32 =
                root.required.iter().chain(&root.optional[number..]).map(Node::weight).sum();
            if weight * plan.scale * 1.001 < self.threshold() as f32 {
                break;
            }
            let lead = root.optional[..leads].get(number);
            let pass = Pass {
                lead,
                optional: &root.optional[leads.min(number + 1)..],
                overlaps: passes > 1,
            };
            for chunk in 0..plan.snapshot.chunks.len() {
                if self.bound_clauses(&pass, chunk, &mut clauses) {
                    self.chunk(&pass, &clauses, &mut gates, &mut buffer, &mut candidates)?;
                }
            }
            self.collector.cut()?;
        }
        self.evaluator.scratch.bitmaps.give(buffer);
        self.evaluator.scratch.candidates.give(candidates);
        Ok(())
    }

    /// Fills `clauses`, and tells whether the chunk can hold a hit.
    #[inline]
    fn bound_clauses(
        &self,
        pass: &Pass<'p, 'a>,
        chunk: usize,
        clauses: &mut Clauses<'p, 'a>,
    ) -> bool {
        let plan = self.evaluator.plan;
        clauses.nodes.clear();
        clauses.bounds.clear();
        (clauses.chunk, clauses.max) = (chunk, 0);
        let mut add = |node, required: bool| {
            let Some(bound) = plan.bound(node, chunk) else { return !required };
            clauses.nodes.push(node);
            clauses.bounds.push(Bound { required, ..bound });
            clauses.max += bound.max;
            true
        };
        if !pass.lead.into_iter().chain(&plan.root.required).all(|node| add(node, true)) {
            return false;
        }
        pass.optional.iter().for_each(|node| _ = add(node, false));
        // A clause is as good as required if the threshold is out of reach without it.
        let spare = clauses.max - self.threshold();
        clauses.bounds.iter_mut().for_each(|bound| bound.required |= bound.max > spare);
        spare >= 0
    }

    fn chunk(
        &mut self,
        pass: &Pass<'p, 'a>,
        clauses: &Clauses<'p, 'a>,
        gates: &mut Vec<DocSet<'a>>,
        buffer: &mut Bitmap,
        candidates: &mut Candidates,
    ) -> Result<()> {
        let (plan, kernels, chunk) =
            (self.evaluator.plan, self.evaluator.scratch.sets.kernels, clauses.chunk);
        gates.clear();
        for (node, _) in
            clauses.nodes.iter().zip(&clauses.bounds).filter(|(_, bound)| bound.required)
        {
            plan.gates(node, chunk, gates);
        }
        let first = clauses.nodes[0];
        let cover = matches!(first, Node::Group(_))
            .then_some(|sets: &mut _| plan.cover(first, chunk, sets));
        let Some((lead, all)) = self.evaluator.lead(chunk, gates, cover, buffer) else {
            return Ok(());
        };
        // With no second gate, the next clause is one in the cells where the threshold needs it.
        let helper = clauses
            .nodes
            .iter()
            .zip(&clauses.bounds)
            .find(|(_, bound)| !bound.required)
            .filter(|_| all.is_empty());
        let helper = helper.and_then(|(node, bound)| {
            Some((&plan.lists.get(node.as_term()?.list, chunk)?.set, bound))
        });
        let helper = helper.filter(|(set, _)| lead.meets(set));

        let (mut sweep, mut summed) = (Sweep::new(&lead), false);
        while !sweep.done {
            let threshold = self.threshold();
            if clauses.max < threshold {
                break;
            }
            let (scratch, mut partner) = (&mut *self.evaluator.scratch, None);
            if lead.kind != Kind::Array && threshold > 0 {
                if !std::mem::replace(&mut summed, true) {
                    kernels.sum_cells(&clauses.bounds, lead.cells, &mut scratch.cell_sums);
                }
                let reaching =
                    |without| kernels.cells_reaching(&scratch.cell_sums, without, threshold);
                sweep.restrict(reaching(&Bound::NONE));
                partner = helper.map(|(set, bound)| Partner {
                    set,
                    members: true,
                    waived: reaching(bound),
                });
            }
            // The first batch is small if that gives a threshold sooner.
            let limit = if threshold == 0 && self.count_up_to.is_none() {
                self.collector.limit.clamp(128, Batch::LIMIT)
            } else {
                Batch::LIMIT
            };
            match partner {
                _ if lead.kind == Kind::Bitmap
                    && self.emit_frequent(
                        clauses,
                        threshold,
                        &mut sweep,
                        &mut candidates.batch,
                    )? => {}
                Some(_) => kernels.emit(&lead, partner, &mut sweep, limit, &mut candidates.batch),
                None => self.evaluator.scratch.sets.next(
                    Intersection { lead: &lead, all, none: &[] },
                    &mut sweep,
                    limit,
                    &mut candidates.batch,
                ),
            }
            self.score(clauses, &lead, threshold, candidates)?;
            if candidates.batch.len > 0 {
                self.collect(pass, clauses, candidates)?;
            }
        }
        Ok(())
    }

    /// If the chunk's only clause is a term that a hit has to repeat, emits by that and says so.
    fn emit_frequent(
        &self,
        clauses: &Clauses<'p, 'a>,
        threshold: i32,
        sweep: &mut Sweep,
        out: &mut Batch,
    ) -> Result<bool> {
        let ([Node::Term(term)], 1..) = (&clauses.nodes[..], threshold) else { return Ok(false) };
        let (lengths, container) = (
            &term.scorer.field.lengths[clauses.chunk],
            self.evaluator.plan.lists.get(term.list, clauses.chunk),
        );
        let (Some(lengths), Some(container)) = (lengths, container) else { return Ok(false) };
        let (leaf, shortest) =
            (self.evaluator.leaf(&term.scorer, clauses.chunk)?, lengths.range[0]);
        // It pays if the repeats needed are well above the average.
        let repeats = container.occurrences - container.set.len;
        let pays = repeats > 0
            && leaf.repeats_needed(shortest, threshold) * container.set.len > repeats + repeats / 2;
        if pays {
            self.evaluator
                .scratch
                .sets
                .kernels
                .emit_frequent(container, &leaf, shortest, threshold, sweep, out);
        }
        Ok(pays)
    }

    /// Leaves the candidates that reach `threshold`, with their scores.
    #[inline]
    fn score(
        &mut self,
        clauses: &Clauses<'p, 'a>,
        lead: &DocSet,
        threshold: i32,
        candidates: &mut Candidates,
    ) -> Result<()> {
        if candidates.batch.len == 0 {
            return Ok(());
        }
        let kernels = self.evaluator.scratch.sets.kernels;
        // The first clause is scored at once, and needs no bound. Without a threshold, none does.
        let bounded = if threshold > 0 { 1 } else { clauses.bounds.len() };
        kernels.begin(candidates, &clauses.bounds[bounded..]);
        for (index, (node, bound)) in clauses.nodes.iter().zip(&clauses.bounds).enumerate() {
            let unbounded = Bound { required: bound.required, ..Bound::NONE };
            let bound = if index < bounded { &unbounded } else { bound };
            self.evaluator.score(
                node,
                Step { chunk: clauses.chunk, bound, lead: Some(lead), threshold },
                candidates,
            )?;
            if candidates.batch.len == 0 {
                break;
            }
        }
        Ok(())
    }

    /// Makes the checks that scoring did not, and collects the candidates that pass.
    fn collect(
        &mut self,
        pass: &Pass<'p, 'a>,
        clauses: &Clauses<'p, 'a>,
        candidates: &mut Candidates,
    ) -> Result<()> {
        let (evaluator, chunk) = (&mut self.evaluator, clauses.chunk);
        let (plan, kernels) = (evaluator.plan, evaluator.scratch.sets.kernels);
        kernels.round(candidates, f64::from(plan.scale).recip());
        let mut batch = evaluator.scratch.batches.take();
        kernels.number(&candidates.batch, &mut batch);
        if let Some(deleted) = plan.snapshot.chunks[chunk].deleted() {
            evaluator.scratch.sets.filter(&deleted, false, &mut batch);
        }
        for group in pass
            .lead
            .into_iter()
            .chain(&plan.root.required)
            .filter(|node| matches!(node, Node::Group(_)))
        {
            evaluator.retain(group, chunk, &mut batch)?;
        }
        let missing = plan.root.minimum.saturating_sub(pass.lead.is_some().into());
        evaluator.retain_enough(pass.optional, missing, chunk, &mut batch)?;
        plan.root.excluded.iter().try_for_each(|node| evaluator.reject(node, chunk, &mut batch))?;

        let address = |entry: u32| (chunk as u32) << 16 | entry & 0xffff;
        if pass.overlaps {
            let (seen, mut len) = (&mut evaluator.scratch.seen[chunk << 10..][..1 << 10], 0);
            for index in 0..batch.len {
                let entry = batch.entries[index];
                let (word, bit) = (&mut seen[usize::from(entry as u16 >> 6)], entry % 64);
                batch.entries[len] = entry;
                len += (!*word >> bit & 1) as usize;
                *word |= 1 << bit;
            }
            batch.len = len;
            self.seen.extend(batch.entries().iter().map(|&entry| address(entry)));
        }
        self.count += batch.len as u64;
        let outcome = self.collector.extend(
            batch
                .entries()
                .iter()
                .map(|&entry| (candidates.whole[entry as usize >> 16], address(entry))),
        );
        evaluator.scratch.batches.give(batch);
        outcome
    }
}
