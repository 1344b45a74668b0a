//! Lists all matches of a chunk, and scores given ones: what sorting and aggregations run on.

use super::matching::Evaluator;
use super::plan::Plan;
use super::scoring::Step;
use super::tree::{Group, Node};
use crate::Result;
use crate::kernels::{Batch, Bound, DocSet, FRACTION_BITS, Intersection, Sweep};

/// Uniting sets costs about this much less per document than looking a document up in them.
const UNITING_GAIN: u64 = 8;

impl Node<'_> {
    /// Whether its gates are exactly its matches.
    #[inline]
    pub fn is_exact(&self) -> bool {
        matches!(self, Self::All(_) | Self::Term(_))
            || matches!(self, Self::Set(set) if set.is_gate)
    }
}

impl Plan<'_> {
    /// The score of every match, if it is plain that all have the same.
    pub fn constant_score(&self) -> Option<f32> {
        fn sum(group: &Group, unit: f64) -> Option<f64> {
            let parts = group.required.iter().map(|node| match node {
                Node::Set(set) if set.score > 0.0 && set.docs.given().is_some() => None,
                Node::All(_) | Node::Set(_) => Some((f64::from(node.weight()) / unit).floor()),
                Node::Group(inner) => sum(inner, unit),
                other => (other.weight() == 0.0).then_some(0.0),
            });
            group.optional.iter().all(|node| node.weight() == 0.0).then(|| parts.sum())?
        }
        let unit = (f64::from(self.scale) * f64::from(1 << FRACTION_BITS)).recip();
        let sum = sum(&self.root, unit).filter(|_| !self.gains);
        sum.map(|sum| ((sum * unit) as f32).abs())
    }
}

impl Evaluator<'_, '_> {
    /// Replaces `places` by those of the chunk's live matches that are `within` a set, ascending.
    pub fn list(
        &mut self,
        chunk: usize,
        within: Option<DocSet>,
        places: &mut Vec<u16>,
    ) -> Result<()> {
        crate::checkpoint()?;
        places.clear();
        let (plan, root, mut gates) = (self.plan, &self.plan.root, Vec::new());
        if !root.required.iter().all(|node| plan.gates(node, chunk, &mut gates)) {
            return Ok(());
        }
        let (mut buffer, mut batch) = (self.scratch.bitmaps.take(), self.scratch.batches.take());
        let mut gates: Vec<DocSet> = gates.into_iter().chain(within).collect();
        let view = &plan.snapshot.chunks[chunk];
        let fewest = gates.iter().map(|gate| gate.len).min().unwrap_or(view.chunk.docs);

        // One clause that is a union may become a gate too.
        let is_open = |node: &&Node| matches!(node, Node::Group(group) if group.is_union());
        let nested = root.required.iter().find(is_open).filter(|_| root.minimum == 0);
        let union = match nested {
            Some(Node::Group(group)) => Some(group),
            _ => (root.minimum > 0).then_some(root),
        };
        let (mut sets, mut is_settled) = (Vec::new(), false);
        if let Some(group) = union
            && group.optional[..=group.optional.len() - group.minimum]
                .iter()
                .all(|node| plan.cover(node, chunk, &mut sets))
            && (gates.is_empty()
                || sets.iter().map(|set| u64::from(set.len)).sum::<u64>()
                    <= UNITING_GAIN * u64::from(fewest))
        {
            if sets.is_empty() {
                self.scratch.bitmaps.give(buffer);
                self.scratch.batches.give(batch);
                return Ok(());
            }
            is_settled = group.minimum == 1 && group.optional.iter().all(Node::is_exact);
            gates.push(self.scratch.sets.unite(&mut sets, &mut buffer));
        } else if gates.is_empty() {
            gates.push(buffer.fill(view.chunk));
        }
        gates.sort_unstable_by_key(|gate| gate.len);

        let is_pending = |node: &&Node| {
            !(node.is_exact()
                || is_settled && nested.is_some_and(|nested| std::ptr::eq(nested, *node)))
        };
        let (deleted, mut sweep) = (view.deleted(), Sweep::new(&gates[0]));
        let intersection =
            Intersection { lead: &gates[0], all: &gates[1..], none: deleted.as_slice() };
        while !sweep.done {
            self.scratch.sets.next(intersection, &mut sweep, Batch::LIMIT / 2, &mut batch);
            for node in root.required.iter().filter(is_pending) {
                self.retain(node, chunk, &mut batch)?;
            }
            self.retain_enough(
                &root.optional,
                if is_settled { 0 } else { root.minimum },
                chunk,
                &mut batch,
            )?;
            root.excluded.iter().try_for_each(|node| self.reject(node, chunk, &mut batch))?;
            places.extend(batch.entries().iter().map(|&entry| entry as u16));
        }
        self.scratch.bitmaps.give(buffer);
        self.scratch.batches.give(batch);
        Ok(())
    }

    /// Keeps those of `places`, which ascend, that are live matches.
    pub fn keep_matches(&mut self, chunk: usize, places: &mut Vec<u16>) -> Result<()> {
        let mut batch = self.scratch.batches.take();
        for piece in std::mem::take(places).chunks(Batch::LIMIT / 2) {
            fill(&mut batch, piece);
            if let Some(deleted) = self.plan.snapshot.chunks[chunk].deleted() {
                self.scratch.sets.filter(&deleted, false, &mut batch);
            }
            self.retain_group(&self.plan.root, chunk, &mut batch)?;
            places.extend(batch.entries().iter().map(|&entry| entry as u16));
        }
        self.scratch.batches.give(batch);
        Ok(())
    }

    /// Replaces `scores` by those of the matches at `places`, which ascend.
    pub fn score_matches(
        &mut self,
        chunk: usize,
        places: &[u16],
        scores: &mut Vec<f32>,
    ) -> Result<()> {
        scores.clear();
        let (plan, kernels) = (self.plan, self.scratch.sets.kernels);
        let mut candidates = self.scratch.candidates.take();
        let step = Step { chunk, bound: &Bound::NONE, lead: None, threshold: 0 };
        for piece in places.chunks(Batch::LIMIT) {
            fill(&mut candidates.batch, piece);
            kernels.begin(&mut candidates, &[]);
            for node in plan.root.scoring().filter(|node| node.weight() > 0.0) {
                self.score(node, step, &mut candidates)?;
            }
            kernels.round(&mut candidates, f64::from(plan.scale).recip());
            let whole = candidates.whole.first_mut(piece.len());
            if plan.gains {
                plan.snapshot.add_gains(chunk, candidates.batch.entries(), whole)?;
            }
            scores.extend(whole.iter().map(|&bits| f32::from_bits(bits)));
        }
        self.scratch.candidates.give(candidates);
        Ok(())
    }

    /// Drops the `places` that score below `least`, and leaves the scores of the others.
    pub fn keep_scoring(
        &mut self,
        chunk: usize,
        least: f32,
        places: &mut Vec<u16>,
        scores: &mut Vec<f32>,
    ) -> Result<()> {
        self.score_matches(chunk, places, scores)?;
        let mut each = scores.iter();
        places.retain(|_| each.next().is_some_and(|&score| score >= least));
        scores.retain(|&score| score >= least);
        Ok(())
    }
}

fn fill(batch: &mut Batch, places: &[u16]) {
    batch.len = places.len();
    let entries = batch.entries.first_mut(places.len());
    entries.iter_mut().zip(places).for_each(|(entry, &place)| *entry = place.into());
}
