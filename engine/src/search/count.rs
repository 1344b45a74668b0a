//! Counts a query's matches.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::SearchOptions;
use super::matching::Evaluator;
use super::phrase::Ranks;
use super::scratch::Scratch;
use super::tree::{Group, Node};
use crate::Result;
use crate::executor::{Progress, Tasks, Turns};
use crate::kernels::{Batch, Bitmap, DocSet, Intersection, Sweep};

/// The sets of one chunk that a match is in, and those that it is not in.
struct Sets<'a> {
    all: Vec<DocSet<'a>>,
    none: Vec<DocSet<'a>>,
}

impl Sets<'_> {
    fn new() -> Self {
        Self { all: Vec::with_capacity(16), none: Vec::new() }
    }
}

fn all_terms(nodes: &[Node]) -> bool {
    nodes.iter().all(|node| node.as_term().is_some())
}

impl<'a> Evaluator<'_, 'a> {
    /// The number of matches, or some number above `most` if there are more than that.
    pub fn count(&mut self, most: u64, options: &SearchOptions) -> Result<u64> {
        let root = &self.plan.root;
        let is_union = root.required.is_empty()
            && root.minimum == 1
            && all_terms(&root.optional)
            && all_terms(&root.excluded);
        let commonest = root.optional.last().filter(|_| is_union && root.excluded.is_empty());
        if let Some(enough) = commonest.map(Node::cost).filter(|&docs| docs > most) {
            return Ok(enough);
        }
        if let (Some(_), [a, b]) = (commonest, &root.optional[..]) {
            let both = self.count_chunks(u64::MAX, options, |this, chunk, sets, buffer| {
                this.count_intersection(&root.optional, None, chunk, sets, buffer)
            })?;
            return Ok((a.cost() + b.cost()).saturating_sub(both));
        }
        self.count_chunks(most, options, |this, chunk, sets, buffer| {
            if !is_union {
                return this.count_intersection(&root.required, Some(root), chunk, sets, buffer);
            }
            this.plan.cover_group(root, chunk, &mut sets.all);
            if sets.all.is_empty() {
                return Ok(0);
            }

            this.plan.lists.fetch(chunk)?;
            this.add_vetoes(&root.excluded, chunk, &mut sets.none);
            Ok(this.scratch.sets.count_union(&mut sets.all, &sets.none, buffer))
        })
    }

    fn count_chunks(
        &mut self,
        most: u64,
        options: &SearchOptions,
        count_chunk: impl Fn(&mut Evaluator<'_, 'a>, usize, &mut Sets<'a>, &mut Bitmap) -> Result<u32>
        + Sync,
    ) -> Result<u64> {
        let (plan, total) = (self.plan, AtomicU64::new(0));
        let task = |scratch: &mut Scratch, sets: &mut Sets<'a>, chunk| {
            sets.all.clear();
            sets.none.clear();
            let mut buffer = scratch.bitmaps.take();
            let count = count_chunk(&mut Evaluator { plan, scratch }, chunk, sets, &mut buffer);
            scratch.bitmaps.give(buffer);
            let count = u64::from(count?);
            if count > 0 && total.fetch_add(count, Relaxed) + count > most {
                return Ok(Progress::Finished);
            }
            // Without a gate, a group may have gone through the whole chunk.
            let is_ungated = plan.root.required.iter().all(|node| node.as_term().is_none());
            let unknown = if is_ungated { plan.snapshot.chunks[chunk].chunk.docs / 16 } else { 0 };
            Ok(Progress::Went(sets.all.first().map_or(unknown, |set| set.len + 100) * plan.terms))
        };
        let help = |turns: &mut Turns| {
            let mut sets = Sets::new();
            Scratch::with(options.instruction_set, |scratch| {
                turns.take(|chunk| task(scratch, &mut sets, chunk))
            })
        };
        let (per_round, may_wait, mut sets) =
            (plan.snapshot.chunks.len(), plan.snapshot.is_cached(), Sets::new());
        let tasks = Tasks {
            rounds: 1,
            per_round,
            may_wait,
            threads: options.threads,
            workload: || plan.workload(0, false),
        };
        tasks.run(|chunk| task(self.scratch, &mut sets, chunk), help)?;
        Ok(total.into_inner())
    }

    /// Adds the sets of the excluded terms, and the deleted documents.
    #[inline]
    fn add_vetoes(&self, excluded: &[Node<'a>], chunk: usize, none: &mut Vec<DocSet<'a>>) {
        none.extend(self.plan.snapshot.chunks[chunk].deleted());
        let containers =
            excluded.iter().filter_map(|node| self.plan.lists.get(node.as_term()?.list, chunk));
        none.extend(containers.map(|container| container.set));
    }

    /// Counts the documents that match all of `required`, and the rest of the `group` that has them.
    #[inline]
    fn count_intersection(
        &mut self,
        required: &[Node<'a>],
        group: Option<&Group<'a>>,
        chunk: usize,
        sets: &mut Sets<'a>,
        buffer: &mut Bitmap,
    ) -> Result<u32> {
        let plan = self.plan;
        if !required.iter().all(|node| plan.gates(node, chunk, &mut sets.all)) {
            return Ok(0);
        }

        plan.lists.fetch(chunk)?;
        self.add_vetoes(group.map_or(&[], |group| &group.excluded), chunk, &mut sets.none);
        // Sets alone settle a group of terms. Any other is checked batch by batch.
        let unsettled = group.filter(|group| {
            group.minimum > 0 || !required.iter().all(Node::is_exact) || !all_terms(&group.excluded)
        });
        let may_cover =
            |group: &&Group| group.minimum > 0 || required.first().is_some_and(Node::has_cover);
        let cover = unsettled
            .filter(may_cover)
            .map(|group| |sets: &mut _| plan.cover_group(group, chunk, sets));
        let Some((lead, all)) = self.lead(chunk, &mut sets.all, cover, buffer) else {
            return Ok(0);
        };
        let intersection = Intersection { lead: &lead, all, none: &sets.none };
        let Some(group) = unsettled else { return Ok(self.scratch.sets.count(intersection)) };

        let (mut batch, mut sweep, mut count) = (self.scratch.batches.take(), Sweep::new(&lead), 0);
        while !sweep.done {
            self.scratch.sets.next(intersection, &mut sweep, Batch::LIMIT / 2, &mut batch);
            for node in required {
                match node {
                    Node::Term(_) => {}
                    Node::Phrase(phrase) => {
                        let first = plan.lists.get(phrase.words[0].0, chunk);
                        let leads = first.is_some_and(|first| first.set.is(&lead));
                        self.retain_phrase(
                            phrase,
                            chunk,
                            &mut batch,
                            if leads { Ranks::Tags } else { Ranks::Unknown },
                        )?;
                    }
                    other => self.retain(other, chunk, &mut batch)?,
                }
            }
            self.retain_enough(&group.optional, group.minimum, chunk, &mut batch)?;
            for node in group.excluded.iter().filter(|node| node.as_term().is_none()) {
                self.reject(node, chunk, &mut batch)?;
            }
            count += batch.len as u32;
        }
        self.scratch.batches.give(batch);
        Ok(count)
    }
}
