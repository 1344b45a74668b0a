//! One pass over one chunk.
//!
//! A candidate starts at the sum of its cell's bounds, and each clause in turn swaps its bound for
//! its score. Pruning is strictly below the threshold, so ties all reach the collector.

use super::{Pass, Ranker};
use crate::Result;
use crate::kernels::{
    Batch, Bitmap, Bound, Candidates, DocSet, Intersection, Kind, Partner, Sweep,
};
use crate::search::scoring::Step;
use crate::search::scratch::Scratch;
use crate::search::tree::Node;

/// What a chunk costs before its first posting, in postings.
const CHUNK_COST: u32 = 100;

/// The clauses of a pass that may match in one chunk.
struct Clauses<'p, 'a> {
    chunk: usize,
    nodes: Vec<&'p Node<'a>>,
    bounds: Vec<Bound<'a>>,
    /// The sum of the bounds.
    max: i32,
}

/// What a ranker reuses from chunk to chunk.
pub(super) struct Buffers<'p, 'a> {
    clauses: Clauses<'p, 'a>,
    gates: Vec<DocSet<'a>>,
    pub bitmap: Box<Bitmap>,
    pub candidates: Box<Candidates>,
}

impl Buffers<'_, '_> {
    pub fn take(scratch: &mut Scratch, clauses: usize) -> Self {
        let (nodes, bounds) = (Vec::with_capacity(clauses), Vec::with_capacity(clauses));
        let (bitmap, candidates) = (scratch.bitmaps.take(), scratch.candidates.take());
        Self {
            clauses: Clauses { chunk: 0, nodes, bounds, max: 0 },
            gates: Vec::with_capacity(16),
            bitmap,
            candidates,
        }
    }

    pub fn give(self, scratch: &mut Scratch) {
        scratch.bitmaps.give(self.bitmap);
        scratch.candidates.give(self.candidates);
    }
}

impl<'p, 'a> Ranker<'p, 'a> {
    /// Collects what a pass finds in a chunk. Returns about how many postings that took.
    #[inline]
    pub(super) fn visit(
        &mut self,
        pass: &Pass<'p, 'a>,
        chunk: usize,
        buffers: &mut Buffers<'p, 'a>,
    ) -> Result<u32> {
        let Buffers { clauses, gates, bitmap, candidates } = buffers;
        if !self.bound_clauses(pass, chunk, clauses) {
            return Ok(clauses.nodes.len() as u32);
        }
        self.evaluator.plan.lists.fetch(chunk)?;
        Ok((CHUNK_COST + self.chunk(pass, clauses, gates, bitmap, candidates)?)
            * clauses.nodes.len() as u32)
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
        let spare = clauses.max - self.threshold(chunk);
        clauses.bounds.iter_mut().for_each(|bound| bound.required |= bound.max > spare);
        spare >= 0
    }

    /// Returns the size of the set that it walked.
    fn chunk(
        &mut self,
        pass: &Pass<'p, 'a>,
        clauses: &Clauses<'p, 'a>,
        gates: &mut Vec<DocSet<'a>>,
        buffer: &mut Bitmap,
        candidates: &mut Candidates,
    ) -> Result<u32> {
        let (plan, kernels, chunk) =
            (self.evaluator.plan, self.evaluator.scratch.sets.kernels, clauses.chunk);
        gates.clear();
        for (node, _) in
            clauses.nodes.iter().zip(&clauses.bounds).filter(|(_, bound)| bound.required)
        {
            plan.gates(node, chunk, gates);
        }
        let first = clauses.nodes[0];
        let cover = first.has_cover().then_some(|sets: &mut _| plan.cover(first, chunk, sets));
        let Some((lead, all)) = self.evaluator.lead(chunk, gates, cover, buffer) else {
            return Ok(0);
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
            let threshold = self.threshold(chunk);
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
            let limit = if threshold == 0 && self.goal.count_up_to.is_none() {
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
                self.collect(pass, chunk, candidates)?;
            }
        }
        Ok(lead.len)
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
    pub(super) fn collect(
        &mut self,
        pass: &Pass<'p, 'a>,
        chunk: usize,
        candidates: &mut Candidates,
    ) -> Result<()> {
        let evaluator = &mut self.evaluator;
        let (plan, kernels) = (evaluator.plan, evaluator.scratch.sets.kernels);
        kernels.round(candidates, f64::from(plan.scale).recip());
        if !self.goal.gains.is_empty() {
            plan.snapshot.add_gains(
                chunk,
                candidates.batch.entries(),
                candidates.whole.first_mut(candidates.batch.len),
            )?;
        }
        let mut batch = evaluator.scratch.batches.take();
        kernels.number(&candidates.batch, &mut batch);
        if let Some(deleted) = plan.snapshot.chunks[chunk].deleted() {
            evaluator.scratch.sets.filter(&deleted, false, &mut batch);
        }
        for group in pass
            .lead
            .into_iter()
            .chain(&plan.root.required)
            .filter(|node| matches!(node, Node::Group(_) | Node::Best(_)))
        {
            evaluator.retain(group, chunk, &mut batch)?;
        }
        let missing = plan.root.minimum.saturating_sub(pass.lead.is_some().into());
        evaluator.retain_enough(pass.optional, missing, chunk, &mut batch)?;
        plan.root.excluded.iter().try_for_each(|node| evaluator.reject(node, chunk, &mut batch))?;

        let address = |entry: u32| (chunk as u32) << 16 | entry & 0xffff;
        let candidate = |entry: u32| (candidates.whole[entry as usize >> 16], address(entry));
        if self.goal.overlaps && batch.len > 0 {
            let overtaken = |entry| self.repeats.push(candidate(entry));
            self.goal.seen.keep_new(chunk, pass.tasks.start, &mut batch, overtaken);
            self.seen.extend(batch.entries().iter().map(|&entry| address(entry)));
        }
        self.count += batch.len as u64;
        let outcome = self.collector.extend(batch.entries().iter().map(|&entry| candidate(entry)));
        evaluator.scratch.batches.give(batch);
        outcome
    }
}
