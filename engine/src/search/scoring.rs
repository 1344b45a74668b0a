//! Adds a clause's score to a batch of candidates.

use super::matching::Evaluator;
use super::phrase::Ranks;
use super::scratch::Scratch;
use super::tree::{Group, Node, Phrase, Scorer};
use crate::Result;
use crate::kernels::{
    Batch, Bound, Candidates, Container, DocSet, Effect, FRACTION_BITS, Lanes, Leaf, Weighted,
};

/// One clause's turn in a chunk.
#[derive(Clone, Copy)]
pub(super) struct Step<'s> {
    pub chunk: usize,
    /// What stood for the clause in the candidates' scores. If it is required, they all passed
    /// its gates.
    pub bound: &'s Bound<'s>,
    /// The set whose ranks the candidates are tagged with.
    pub lead: Option<&'s DocSet<'s>>,
    pub threshold: i32,
}

impl Step<'_> {
    #[inline]
    fn is_lead(&self, container: &Container) -> bool {
        self.lead.is_some_and(|lead| lead.is(&container.set))
    }
}

/// Puts each of `values` at its index in `out`, and 0 in the others of the first `len`.
#[inline]
pub(super) fn scatter(
    indexes: impl Iterator<Item = u32>,
    values: &Lanes,
    len: usize,
    out: &mut Lanes,
) {
    out.first_mut(len).fill(0);
    indexes.enumerate().for_each(|(at, index)| out[index as usize] = values[at]);
}

impl<'a> Evaluator<'_, 'a> {
    /// Replaces the bound of `node` by its score, and keeps the candidates that can still reach the
    /// threshold. Whether they match a required group is left for the caller to check.
    #[inline]
    pub fn score(
        &mut self,
        node: &Node<'a>,
        step: Step,
        candidates: &mut Candidates,
    ) -> Result<()> {
        match node {
            Node::Term(term) => match self.plan.lists.get(term.list, step.chunk) {
                Some(container) => {
                    self.score_tfs(container, &term.scorer, step, Effect::Add, candidates)
                }
                None => Ok(()),
            },
            Node::Phrase(phrase) => self.score_phrase(phrase, step, candidates),
            Node::Set(set) => self.score_set(set, step, candidates),
            Node::All(score) => {
                let scaled = score * self.plan.scale;
                let fraction = (scaled.fract() * (1 << FRACTION_BITS) as f32) as u32;
                (0..candidates.batch.len).for_each(|index| {
                    candidates.add(index, (scaled as i32 - step.bound.max) as u32, fraction)
                });
                self.scratch.sets.kernels.prune(candidates, step.threshold);
                Ok(())
            }
            Node::Group(group) => self.score_group(group, step, candidates),
            Node::Near(near) => self.score_near(near, step, candidates),
            Node::Best(any) => self.score_best(any, step, candidates),
        }
    }

    #[inline]
    pub fn leaf(&self, scorer: &Scorer<'a>, chunk: usize) -> Result<Leaf<'a>> {
        let file = &self.plan.snapshot.segment_of(chunk).file;
        let lengths = scorer.field.lengths[chunk]
            .as_ref()
            .ok_or_else(|| file.damaged("it has postings without lengths"))?;
        let (weight, saturation) = (scorer.weight * self.plan.scale, scorer.field.saturation);
        Ok(Leaf { weight, times: scorer.times, saturation, lengths: lengths.length_bytes(file)? })
    }

    /// Scores with the frequencies of one container, or with its weights.
    #[inline]
    fn score_tfs(
        &mut self,
        container: &Container,
        scorer: &Scorer<'a>,
        step: Step,
        effect: Effect,
        candidates: &mut Candidates,
    ) -> Result<()> {
        let leaf = self.leaf(scorer, step.chunk)?;

        let Scratch { sets, hits, spans: [spans, _], tfs, postings, .. } = &mut *self.scratch;
        let (kernels, batch) = (sets.kernels, &candidates.batch);
        let ranked: &Batch = if step.is_lead(container) {
            batch
        } else {
            sets.probe(&container.set, batch, hits);
            hits
        };
        if ranked.len > 0 {
            kernels.spans(container, ranked, spans);
            *postings += ranked.len as u64;
            if scorer.field.is_weighted {
                let file = &self.plan.snapshot.segment_of(step.chunk).file;
                let weights = container.positions_of(file, spans, ranked.len)?;
                kernels.read_weights(weights, container.width, spans, ranked.len);
            }
        }
        let tfs = if ranked.len == batch.len {
            &spans.tfs
        } else {
            scatter(ranked.entries().iter().map(|hit| hit & 0xffff), &spans.tfs, batch.len, tfs);
            tfs
        };
        if scorer.field.is_weighted {
            let ceiling = scorer.field.ceiling();
            let leaf = Weighted { factor: leaf.weight / ceiling, ceiling, times: leaf.times };
            kernels.score_weights(candidates, tfs, &leaf, step.bound, step.threshold);
        } else {
            kernels.score(candidates, tfs, &leaf, step.bound, effect, step.threshold);
        }
        Ok(())
    }

    fn score_phrase(
        &mut self,
        phrase: &Phrase<'a>,
        step: Step,
        candidates: &mut Candidates,
    ) -> Result<()> {
        let (plan, kernels, gated) = (self.plan, self.scratch.sets.kernels, step.bound.required);
        let words = phrase.words.iter().filter_map(|&(list, _)| plan.lists.get(list, step.chunk));
        if gated && step.threshold > 0 {
            // A word's tf is cheaper to read than its positions, and the phrase's is no higher.
            for container in words.clone().take(2) {
                self.score_tfs(container, &phrase.scorer, step, Effect::Try, candidates)?;
                if candidates.batch.len == 0 {
                    return Ok(());
                }
            }
        }
        let mut matching = self.scratch.batches.take();
        kernels.number(&candidates.batch, &mut matching);
        if !gated {
            self.retain_words(phrase, step.chunk, &mut matching);
        }
        let leads = gated && words.take(1).any(|first| step.is_lead(first));
        self.retain_phrase(
            phrase,
            step.chunk,
            &mut matching,
            if leads { Ranks::In(&candidates.batch) } else { Ranks::Unknown },
        )?;
        if matching.len == 0 && gated {
            candidates.batch.len = 0;
        } else if matching.len > 0 || step.bound.max > 0 {
            let (leaf, Scratch { counts, tfs, .. }) =
                (self.leaf(&phrase.scorer, step.chunk)?, &mut *self.scratch);
            scatter(
                matching.entries().iter().map(|entry| entry >> 16),
                counts,
                candidates.batch.len,
                tfs,
            );
            kernels.score(
                candidates,
                tfs,
                &leaf,
                step.bound,
                if gated { Effect::Require } else { Effect::Add },
                step.threshold,
            );
        }
        self.scratch.batches.give(matching);
        Ok(())
    }

    fn score_group(
        &mut self,
        group: &Group<'a>,
        step: Step,
        candidates: &mut Candidates,
    ) -> Result<()> {
        let kernels = self.scratch.sets.kernels;
        let mut inner = self.scratch.candidates.take();
        kernels.number(&candidates.batch, &mut inner.batch);
        if !group.is_union() {
            self.retain_group(group, step.chunk, &mut inner.batch)?;
        }
        kernels.begin(&mut inner, &[]);
        let unbounded = Step { bound: &Bound::NONE, lead: None, threshold: 0, ..step };
        for node in group.scoring().filter(|node| node.weight() > 0.0) {
            if inner.batch.len > 0 {
                self.score(node, unbounded, &mut inner)?;
            }
        }
        (0..candidates.batch.len)
            .for_each(|index| candidates.add(index, step.bound.max.wrapping_neg() as u32, 0));
        for (at, &entry) in inner.batch.entries().iter().enumerate() {
            candidates.add(entry as usize >> 16, inner.whole[at], inner.fraction[at]);
        }
        self.scratch.candidates.give(inner);
        kernels.prune(candidates, step.threshold);
        Ok(())
    }
}
