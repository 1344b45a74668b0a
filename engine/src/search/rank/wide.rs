//! One chunk of a union of very many terms.
//!
//! Passes cost the square of the number of terms. Here each term's postings are scored once, into a
//! sum per document, so the time is linear in the postings, and nothing is pruned.

use super::chunk::Buffers;
use super::{Pass, Ranker};
use crate::Result;
use crate::kernels::{Batch, Bitmap, Bound, Candidates, Sweep};
use crate::search::plan::Plan;
use crate::search::scoring::Step;
use crate::search::tree::Node;

/// The most terms of a union that is ranked in passes.
const MAX_PASSES: usize = 256;
/// The same for sparse vectors, whose rare terms do not outweigh the others as rare words do.
const MAX_WEIGHTED_PASSES: usize = 48;
/// A filter that keeps fewer than one document in this many is better walked than checked.
const NARROW_FILTER: u64 = 16;

impl Plan<'_> {
    pub(super) fn is_wide(&self) -> bool {
        let root = &self.root;
        let is_weighted =
            |node: &Node| node.as_term().is_some_and(|term| term.scorer.field.is_weighted);
        let is_broad_filter = |node: &Node| {
            node.weight() == 0.0 && node.cost() >= self.snapshot.len() / NARROW_FILTER
        };
        root.optional.len() > MAX_WEIGHTED_PASSES
            && (root.optional.len() > MAX_PASSES || root.optional.iter().any(is_weighted))
            && root.required.iter().all(is_broad_filter)
            && root.minimum == 1
            && root.optional.iter().all(|node| node.as_term().is_some())
    }
}

impl<'p, 'a> Ranker<'p, 'a> {
    /// Does for all terms at once what [`visit`](Self::visit) does for one pass.
    #[inline(never)]
    pub(super) fn visit_wide(
        &mut self,
        pass: &Pass<'p, 'a>,
        chunk: usize,
        buffers: &mut Buffers<'p, 'a>,
    ) -> Result<u32> {
        let (plan, kernels, candidates) =
            (self.evaluator.plan, self.evaluator.scratch.sets.kernels, &mut *buffers.candidates);
        plan.lists.fetch(chunk)?;
        let (mut sums, mut postings) = (vec![(0_u32, 0_u32); 1 << 16], 0);
        *buffers.bitmap = Bitmap::default();
        for node in &plan.root.optional {
            let Some(container) = node.as_term().and_then(|term| plan.lists.get(term.list, chunk))
            else {
                continue;
            };
            let mut sweep = Sweep::new(&container.set);
            while !sweep.done {
                kernels.emit(&container.set, None, &mut sweep, Batch::LIMIT, &mut candidates.batch);
                kernels.begin(candidates, &[]);
                self.evaluator.score(
                    node,
                    Step { chunk, bound: &Bound::NONE, lead: Some(&container.set), threshold: 0 },
                    candidates,
                )?;
                for (index, &entry) in candidates.batch.entries().iter().enumerate() {
                    let (whole, fraction) = &mut sums[usize::from(entry as u16)];
                    *whole = whole.wrapping_add(candidates.whole[index]);
                    *fraction = fraction.wrapping_add(candidates.fraction[index]);
                    buffers.bitmap.insert(entry as u16);
                }
            }
            postings += container.set.len;
        }
        let matches = buffers.bitmap.as_set(plan.snapshot.chunks[chunk].chunk.cells(), 0);
        let mut sweep = Sweep::new(&matches);
        while !sweep.done {
            kernels.emit(&matches, None, &mut sweep, Batch::LIMIT, &mut candidates.batch);
            for index in 0..candidates.batch.len {
                (candidates.whole[index], candidates.fraction[index]) =
                    sums[usize::from(candidates.batch.entries[index] as u16)];
            }
            kernels.prune(candidates, self.threshold(chunk));
            self.keep_filtered(chunk, candidates)?;
            self.collect(pass, chunk, candidates)?;
        }
        Ok(postings)
    }

    /// Drops the candidates that fail a required clause, since none was a gate.
    fn keep_filtered(&mut self, chunk: usize, candidates: &mut Candidates) -> Result<()> {
        let (plan, evaluator) = (self.evaluator.plan, &mut self.evaluator);
        let mut kept = evaluator.scratch.batches.take();
        evaluator.scratch.sets.kernels.number(&candidates.batch, &mut kept);
        plan.root.required.iter().try_for_each(|node| evaluator.retain(node, chunk, &mut kept))?;
        for (index, &entry) in kept.entries().iter().enumerate() {
            for lanes in
                [&mut candidates.batch.entries, &mut candidates.whole, &mut candidates.fraction]
            {
                lanes[index] = lanes[entry as usize >> 16];
            }
        }
        candidates.batch.len = kept.len;
        evaluator.scratch.batches.give(kept);
        Ok(())
    }
}
