//! Which documents of a chunk match a clause, scores aside.

use super::phrase::Ranks;
use super::plan::Plan;
use super::scratch::Scratch;
use super::tree::{Group, Node};
use crate::Result;
use crate::kernels::{Batch, Bitmap, DocSet};

/// Runs parts of a plan on batches.
pub(super) struct Evaluator<'p, 'a> {
    pub plan: &'p Plan<'a>,
    pub scratch: &'p mut Scratch,
}

impl<'a> Plan<'a> {
    /// Adds the *gates* of `node`: sets that each hold all of its matches. False if it has no match.
    #[inline]
    pub fn gates(&self, node: &Node<'a>, chunk: usize, gates: &mut Vec<DocSet<'a>>) -> bool {
        let mut add =
            |list| self.lists.get(list, chunk).map(|container| gates.push(container.set)).is_some();
        match node {
            Node::All(_) => true,
            Node::Set(set) => {
                !set.is_gate
                    || set.docs.get(self.snapshot, chunk).map(|set| gates.push(set)).is_some()
            }
            Node::Term(term) => add(term.list),
            Node::Phrase(phrase) => phrase.distinct_words().all(add),
            Node::Near(near) => near.needed().all(add),
            Node::Group(group) | Node::Best(group) => {
                group.required.iter().all(|node| self.gates(node, chunk, gates))
            }
        }
    }

    /// Adds a *cover* of `node`: sets that between them hold all of its matches. False if that
    /// takes the whole chunk.
    pub fn cover(&self, node: &Node<'a>, chunk: usize, sets: &mut Vec<DocSet<'a>>) -> bool {
        let list = match node {
            Node::All(_) => return false,
            Node::Set(set) => {
                sets.extend(set.docs.get(self.snapshot, chunk));
                return true;
            }
            Node::Term(term) => term.list,
            Node::Phrase(phrase) => phrase.words[0].0,
            Node::Near(near) => return self.cover_near(near, chunk, sets),
            Node::Group(group) | Node::Best(group) => return self.cover_group(group, chunk, sets),
        };
        sets.extend(self.lists.get(list, chunk).map(|container| container.set));
        true
    }

    pub fn cover_group(&self, group: &Group<'a>, chunk: usize, sets: &mut Vec<DocSet<'a>>) -> bool {
        let enough =
            &group.optional[..(group.optional.len() + 1).saturating_sub(group.minimum.max(1))];
        match group.required.first() {
            Some(cheapest)
                if group.minimum == 0 || cheapest.cost() <= enough.iter().map(Node::cost).sum() =>
            {
                self.cover(cheapest, chunk, sets)
            }
            _ => enough.iter().all(|node| self.cover(node, chunk, sets)),
        }
    }
}

impl<'a> Evaluator<'_, 'a> {
    /// Orders `gates`, and picks the set to walk: the smallest gate, or the union of a cover if
    /// that is much smaller. Returns it with the gates that remain to be tested, or `None` if the
    /// cover is empty. `cover` is given only where it may help.
    #[inline]
    pub fn lead<'b>(
        &mut self,
        chunk: usize,
        gates: &'b mut [DocSet<'a>],
        cover: Option<impl FnOnce(&mut Vec<DocSet<'a>>) -> bool>,
        buffer: &'b mut Bitmap,
    ) -> Option<(DocSet<'b>, &'b [DocSet<'b>])> {
        if !gates.is_sorted_by_key(|set| set.len) {
            gates.sort_unstable_by_key(|set| set.len);
        }
        let mut sets = Vec::new();
        if cover.is_some_and(|cover| cover(&mut sets)) {
            let size: u64 = sets.iter().map(|set| u64::from(set.len)).sum();
            if gates.first().is_none_or(|gate| 2 * size < gate.len.into()) {
                return (size > 0).then(|| (self.scratch.sets.unite(&mut sets, buffer), &*gates));
            }
        }
        match gates {
            [lead, others @ ..] => Some((*lead, others)),
            [] => Some((buffer.fill(self.plan.snapshot.chunks[chunk].chunk), &[])),
        }
    }

    /// Keeps the entries that match `node`.
    pub fn retain(&mut self, node: &Node<'a>, chunk: usize, batch: &mut Batch) -> Result<()> {
        match node {
            _ if batch.len == 0 => {}
            Node::All(_) => {}
            Node::Set(set) => self.retain_set(set, chunk, batch)?,
            Node::Term(term) => match self.plan.lists.get(term.list, chunk) {
                Some(container) => self.scratch.sets.filter(&container.set, true, batch),
                None => batch.len = 0,
            },
            Node::Phrase(phrase) => {
                self.retain_words(phrase, chunk, batch);
                self.retain_phrase(phrase, chunk, batch, Ranks::Unknown)?;
            }
            Node::Near(near) => self.retain_near(near, chunk, batch)?,
            Node::Group(group) | Node::Best(group) => self.retain_group(group, chunk, batch)?,
        }
        Ok(())
    }

    pub fn retain_group(
        &mut self,
        group: &Group<'a>,
        chunk: usize,
        batch: &mut Batch,
    ) -> Result<()> {
        group.required.iter().try_for_each(|node| self.retain(node, chunk, batch))?;
        self.retain_enough(&group.optional, group.minimum, chunk, batch)?;
        group.excluded.iter().try_for_each(|node| self.reject(node, chunk, batch))
    }

    /// Drops the entries that match `node`.
    pub fn reject(&mut self, node: &Node<'a>, chunk: usize, batch: &mut Batch) -> Result<()> {
        let Node::Term(term) = node else {
            return self
                .retain_by_tally(std::slice::from_ref(node), chunk, batch, |matches| matches == 0);
        };
        if let Some(container) = self.plan.lists.get(term.list, chunk) {
            self.scratch.sets.filter(&container.set, false, batch);
        }
        Ok(())
    }

    /// Keeps the entries that match `minimum` of `nodes`.
    pub fn retain_enough(
        &mut self,
        nodes: &[Node<'a>],
        minimum: usize,
        chunk: usize,
        batch: &mut Batch,
    ) -> Result<()> {
        if minimum == 0 {
            return Ok(());
        }
        self.retain_by_tally(nodes, chunk, batch, |matches| matches as usize >= minimum)
    }

    /// Keeps the entries for which `wanted` likes the number of `nodes` that they match.
    fn retain_by_tally(
        &mut self,
        nodes: &[Node<'a>],
        chunk: usize,
        batch: &mut Batch,
        wanted: impl Fn(u32) -> bool,
    ) -> Result<()> {
        if batch.len == 0 {
            return Ok(());
        }
        let (mut tally, mut matching) = (self.scratch.batches.take(), self.scratch.batches.take());
        tally.entries.first_mut(batch.len).fill(0);
        for node in nodes {
            self.scratch.sets.kernels.number(batch, &mut matching);
            self.retain(node, chunk, &mut matching)?;
            matching.entries().iter().for_each(|&entry| tally.entries[entry as usize >> 16] += 1);
        }
        let mut len = 0;
        for index in 0..batch.len {
            batch.entries[len] = batch.entries[index];
            len += usize::from(wanted(tally.entries[index]));
        }
        batch.len = len;
        self.scratch.batches.give(tally);
        self.scratch.batches.give(matching);
        Ok(())
    }
}
