//! A set as a clause: how it matches and scores.

use super::{LazySet, Source};
use crate::Result;
use crate::kernels::{Batch, Candidates, FRACTION_BITS};
use crate::search::matching::Evaluator;
use crate::search::scoring::Step;
use crate::search::tree::{Group, Node};

/// Reading one document's value takes about as long as comparing this many in vectors.
const PROBE_COST: u64 = 16;

/// The documents of a set, all with one score unless each was given its own.
#[derive(Clone, Copy)]
pub(in crate::search) struct Set<'a> {
    pub docs: &'a LazySet,
    /// The most that one scores, and what given scores are multiplied by.
    pub score: f32,
    pub boost: f32,
    /// Whether its bitmaps are made to pick candidates. If not, it only checks those of others.
    pub is_gate: bool,
}

impl Set<'_> {
    pub fn cost(&self) -> u64 {
        self.docs.cost
    }
}

impl Group<'_> {
    /// Where other clauses leave few of an index's `docs`, has the required ranges check those one
    /// by one. Each goes into a group of its own, which is what the ranker checks last.
    pub fn probe_ranges(&mut self, docs: u64) {
        let optional = (self.minimum > 0).then(|| self.optional.iter().map(Node::cost).sum());
        let fewest = self.required.iter().map(Node::cost).chain(optional).min().unwrap_or(docs);
        for node in self.required.iter_mut().filter(|_| fewest * PROBE_COST < docs) {
            if let Node::Set(set) = *node
                && matches!(set.docs.source, Source::Codes { .. })
                && set.cost() > fewest
            {
                let required = vec![Node::Set(Set { is_gate: false, ..set })];
                *node = Node::Group(Group { required, ..Group::default() });
            }
        }
    }
}

impl Evaluator<'_, '_> {
    /// Keeps the entries that are in `set`.
    pub fn retain_set(&mut self, set: &Set, chunk: usize, batch: &mut Batch) -> Result<()> {
        let snapshot = self.plan.snapshot;
        let is_few = !set.is_gate || batch.len < Batch::LIMIT / 8;
        let (Source::Codes { field, ranges }, None, true) =
            (&set.docs.source, set.docs.chunks[chunk].get(), is_few)
        else {
            match set.docs.get(snapshot, chunk) {
                Some(members) => self.scratch.sets.filter(&members, true, batch),
                None => batch.len = 0,
            }
            return Ok(());
        };
        let (segment, mut len) = (snapshot.segment_of(chunk), 0);
        let column = segment.column(field);
        if let Some(values) =
            column.and_then(|column| column.chunk(snapshot.number_in_segment(chunk)))
        {
            let (codes, ranges) = (
                values.codes(&segment.file)?,
                values.overlap(&ranges[snapshot.chunks[chunk].part]),
            );
            for index in 0..batch.len {
                batch.entries[len] = batch.entries[index];
                len += usize::from(codes.has_any(batch.entries[index] as u16, ranges));
            }
        }
        batch.len = len;
        Ok(())
    }

    /// Replaces the bound of `set` by its score.
    pub fn score_set(&mut self, set: &Set, step: Step, candidates: &mut Candidates) -> Result<()> {
        let (kernels, scaled) = (self.scratch.sets.kernels, set.score * self.plan.scale);
        if scaled == 0.0 {
            return Ok(());
        }
        let mut members = self.scratch.batches.take();
        kernels.number(&candidates.batch, &mut members);
        if !step.bound.required {
            self.retain_set(set, step.chunk, &mut members)?;
        }
        (0..candidates.batch.len)
            .for_each(|index| candidates.add(index, step.bound.max.wrapping_neg() as u32, 0));
        let parts =
            |scaled: f32| (scaled as u32, (scaled.fract() * (1 << FRACTION_BITS) as f32) as u32);
        let (common, given, plan) = (parts(scaled), set.docs.given(), self.plan);
        for &entry in members.entries() {
            let (whole, fraction) = given.map_or(common, |given| {
                parts(set.boost * given.score(plan.snapshot, step.chunk, entry as u16) * plan.scale)
            });
            candidates.add(entry as usize >> 16, whole, fraction);
        }
        self.scratch.batches.give(members);
        kernels.prune(candidates, step.threshold);
        Ok(())
    }
}
