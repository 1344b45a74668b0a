//! Finds a phrase in a batch of documents that hold all of its words.

use super::matching::Evaluator;
use super::scratch::Scratch;
use super::tree::Phrase;
use crate::Result;
use crate::kernels::{Batch, Container, Padded, Spans};

/// Where a batch's ranks in the phrase's first word are, if they are known.
#[derive(Clone, Copy)]
pub(super) enum Ranks<'b> {
    Unknown,
    /// In the batch's own tags.
    Tags,
    /// In the tags of another batch of the same documents.
    In(&'b Batch),
}

impl<'a> Evaluator<'_, 'a> {
    /// Keeps the entries that hold all of the phrase's words.
    pub fn retain_words(&mut self, phrase: &Phrase<'a>, chunk: usize, batch: &mut Batch) {
        for list in phrase.distinct_words() {
            match self.plan.lists.get(list, chunk) {
                Some(container) => self.scratch.sets.filter(&container.set, true, batch),
                None => batch.len = 0,
            }
        }
    }

    /// Of entries that hold all of its words, keeps those that hold the phrase, and leaves in
    /// `scratch.counts` how often.
    pub fn retain_phrase(
        &mut self,
        phrase: &Phrase<'a>,
        chunk: usize,
        batch: &mut Batch,
        ranks: Ranks,
    ) -> Result<()> {
        let (plan, Scratch { sets, hits, spans: [first_spans, spans], matches, counts, .. }) =
            (self.plan, &mut *self.scratch);
        let (kernels, file) = (sets.kernels, &plan.snapshot.segment_of(chunk).file);
        let mut locate = |container: &Container,
                          batch: &Batch,
                          ranked: Option<&Batch>,
                          spans: &mut Spans|
         -> Result<Padded> {
            if ranked.is_none() {
                sets.probe(&container.set, batch, hits);
            }
            kernels.spans(container, ranked.unwrap_or(hits), spans);
            let positions = container.positions_of(file, spans, batch.len)?;
            for &start in spans.starts.first(batch.len) {
                positions.prefetch(start as usize * usize::from(container.width) / 8, 1);
            }
            Ok(positions)
        };
        let mut words = phrase
            .words
            .iter()
            .filter_map(|&(list, distance)| Some((plan.lists.get(list, chunk)?, distance)));
        let Some((first, _)) = words.next().filter(|_| batch.len > 0) else { return Ok(()) };
        let ranked = match ranks {
            Ranks::Unknown => None,
            Ranks::Tags => Some(&*batch),
            Ranks::In(other) => Some(other),
        };
        // The first word's positions are expanded after the second's are requested from memory.
        let mut unexpanded = Some(locate(first, batch, ranked, first_spans)?);
        for (container, distance) in words {
            let positions = locate(container, batch, None, spans)?;
            if let Some(positions) = unexpanded.take() {
                kernels.expand(positions, first.width, first_spans, batch.len, matches);
            }
            kernels.verify(positions, container.width, spans, distance, matches);
            matches.regroup(batch, counts);
            if batch.len == 0 {
                break;
            }
        }
        Ok(())
    }
}
