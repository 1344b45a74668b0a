//! The best of several clauses, as `dis_max` scores it.
//!
//! A document's score with the best clause is the highest of its scores with each clause in that
//! place. So the top of such a query is the top of a few simpler ones, which prune far better.

use super::matching::Evaluator;
use super::plan::Plan;
use super::scoring::Step;
use super::scratch::Scratch;
use super::tree::{Group, Node};
use super::{Hit, SearchOptions};
use crate::kernels::{Bound, Candidates, FRACTION_BITS};
use crate::{Result, Snapshot};

/// The most simpler queries that one is split into. Each repeats the work of the other clauses.
const MAX_ALTERNATIVES: usize = 16;

impl<'a> Group<'a> {
    #[inline]
    pub fn has_best(&self) -> bool {
        self.scoring().any(|node| matches!(node, Node::Best(_)))
    }

    /// This with the clauses of each best-of as a plain union, which matches the same documents.
    pub fn without_best(&self) -> Self {
        let unite = |node: &Node<'a>| match node {
            Node::Best(any) => {
                let mut union = Group { minimum: 1, ..Group::default() };
                any.optional.iter().for_each(|node| union.allow(node.clone()));
                union.finish()
            }
            _ => None,
        };
        self.rebuilt(|_, node| unite(node))
    }

    /// Simpler groups, of whose scores for any document the highest is this one's. The weightiest
    /// comes first.
    pub fn alternatives(&self) -> Vec<Self> {
        let (mut open, mut done) = (vec![self.clone()], Vec::new());
        while let Some(group) = open.pop() {
            let room = MAX_ALTERNATIVES - open.len() - done.len();
            let split = group.scoring().enumerate().find_map(|(index, node)| match node {
                Node::Best(any) if any.optional.len() <= room => Some((index, any)),
                _ => None,
            });
            match split {
                Some((index, any)) => open.extend(
                    any.optional
                        .iter()
                        .map(|choice| group.rebuilt(|at, _| (at == index).then(|| choice.clone()))),
                ),
                None => done.push(group),
            }
        }
        let weight = |group: &Self| group.scoring().map(Node::weight).sum::<f32>();
        done.sort_by(|a, b| weight(b).total_cmp(&weight(a)));
        done
    }

    /// This group with some scoring clauses replaced, given their index among them.
    fn rebuilt(&self, replace: impl Fn(usize, &Node<'a>) -> Option<Node<'a>>) -> Self {
        let excluded = self.excluded.clone();
        let mut group = Group { minimum: self.minimum, excluded, ..Group::default() };
        for (node, index) in self.optional.iter().zip(self.required.len()..) {
            group.allow(replace(index, node).unwrap_or_else(|| node.clone()));
        }
        for (index, node) in self.required.iter().enumerate() {
            match replace(index, node) {
                Some(other) => group.require(other),
                None => group.required.push(node.clone()),
            }
        }
        group.finish().map_or_else(|| self.clone(), Node::into_group)
    }
}

impl<'a> Plan<'a> {
    /// Counts the matches unless their number is `known`, and ranks them one alternative of the
    /// root at a time. An exhaustive search scores the root as it is.
    #[inline(never)]
    pub fn run_alternatives(
        &mut self,
        known: Option<u64>,
        options: &SearchOptions,
        scratch: &mut Scratch,
    ) -> Result<(Vec<Hit>, u64)> {
        let (root, limit) = (std::mem::take(&mut self.root), options.limit);
        let count = known.map(Ok).unwrap_or_else(|| {
            self.root = root.without_best();
            Evaluator { plan: self, scratch }.count(options.count_up_to.unwrap_or(0), options)
        })?;
        let mut hits: Vec<Hit> = Vec::new();
        if limit == 0 || count == 0 {
            return Ok((hits, count));
        }
        for alternative in if options.exhaustive { vec![root] } else { root.alternatives() } {
            self.root = alternative;
            let mut evaluator = Evaluator { plan: self, scratch };
            let (more, _) = match hits.get(limit - 1) {
                Some(last) => evaluator.rank_above(last.score, options, None)?,
                None => evaluator.rank(options, None)?,
            };
            let is_mixed = !hits.is_empty() && !more.is_empty();
            hits.extend(more);
            if !is_mixed {
                continue;
            }
            hits.sort_unstable_by_key(|hit| (hit.doc.0, !hit.score.to_bits()));
            hits.dedup_by_key(|hit| hit.doc);
            hits.sort_by_key(|hit| !hit.score.to_bits());
            order_ties(self.snapshot, &mut hits, limit)?;
            hits.truncate(limit);
        }
        Ok((hits, count))
    }

    pub fn best_bound(&self, any: &Group<'a>, chunk: usize) -> Option<Bound<'a>> {
        let max =
            any.optional.iter().filter_map(|node| Some(self.bound(node, chunk)?.max)).max()?;
        Some(Bound { max, ..Bound::NONE })
    }
}

/// Orders the ties that begin among the first `limit` hits by id. Within a segment they are already.
pub(super) fn order_ties(snapshot: &Snapshot, hits: &mut [Hit], limit: usize) -> Result<()> {
    let mut wanted = limit;
    for tie in hits.chunk_by_mut(|a, b| a.score == b.score) {
        let part = |hit: &Hit| snapshot.locate(hit.doc).0;
        if wanted > 0 && !std::ptr::eq(part(&tie[0]), part(&tie[tie.len() - 1])) {
            let named = tie.iter().map(|hit| Ok((snapshot.id(hit.doc)?, *hit)));
            let mut named = named.collect::<Result<Vec<_>>>()?;
            named.sort_unstable_by(|a, b| a.0.cmp(&b.0));
            tie.iter_mut().zip(named).for_each(|(slot, (_, hit))| *slot = hit);
        }
        wanted = wanted.saturating_sub(tie.len());
    }
    Ok(())
}

impl<'a> Evaluator<'_, 'a> {
    pub fn score_best(
        &mut self,
        any: &Group<'a>,
        step: Step,
        candidates: &mut Candidates,
    ) -> Result<()> {
        let kernels = self.scratch.sets.kernels;
        let (mut inner, mut best) = (self.scratch.candidates.take(), vec![0; candidates.batch.len]);
        let unbounded = Step { bound: &Bound::NONE, lead: None, threshold: 0, ..step };
        for node in any.optional.iter().filter(|node| node.weight() > 0.0) {
            kernels.number(&candidates.batch, &mut inner.batch);
            kernels.begin(&mut inner, &[]);
            self.score(node, unbounded, &mut inner)?;
            for (at, &entry) in inner.batch.entries().iter().enumerate() {
                let score =
                    (u64::from(inner.whole[at]) << FRACTION_BITS) + u64::from(inner.fraction[at]);
                best[entry as usize >> 16] = score.max(best[entry as usize >> 16]);
            }
        }
        for (index, score) in best.into_iter().enumerate() {
            let whole = ((score >> FRACTION_BITS) as u32).wrapping_sub(step.bound.max as u32);
            candidates.add(index, whole, score as u32 & ((1 << FRACTION_BITS) - 1));
        }
        self.scratch.candidates.give(inner);
        kernels.prune(candidates, step.threshold);
        Ok(())
    }
}
