//! A snapshot's documents as they were written.

use super::{DocRef, Part, Snapshot};
use crate::Result;
use crate::cache::{self, Mark};
use crate::invert::Stamp;
use crate::segment::{Attribute, Notation, Renewal};

impl Snapshot {
    /// The sequence number of the write that made a document.
    pub fn seq_no(&self, doc: DocRef) -> Result<u64> {
        Ok(self.stamp(doc)?.sequence)
    }

    /// A document's version, from 1.
    pub fn version(&self, doc: DocRef) -> Result<u64> {
        Ok(self.stamp(doc)?.version)
    }

    fn stamp(&self, doc: DocRef) -> Result<Stamp> {
        let (part, rank) = self.locate(doc);
        cache::scope(|| Stamp::read(&part.segment, rank))
    }

    /// Shows `visit` each live document with its id and source, until it returns an error.
    ///
    /// They come in the order in which the sources are stored, so each block is read once.
    pub fn for_each_document<E: From<crate::Error>>(
        &self,
        visit: impl FnMut(DocRef, &str, Option<&str>) -> Result<(), E>,
    ) -> Result<(), E> {
        self.for_each_document_in(Notation::Numbers, visit)
    }

    /// The same, with a choice of how vectors are written.
    pub fn for_each_document_in<E: From<crate::Error>>(
        &self,
        notation: Notation,
        visit: impl FnMut(DocRef, &str, Option<&str>) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut outcome = Ok(());
        cache::upkeep(|| outcome = cache::scanning(|| self.scan_documents(notation, visit)));
        outcome
    }

    fn scan_documents<E: From<crate::Error>>(
        &self,
        notation: Notation,
        mut visit: impl FnMut(DocRef, &str, Option<&str>) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut renewal = Renewal::default();
        for part in self.parts.iter() {
            let (slots, segment) = (live_slots(part)?, &part.segment);
            let mut ids = segment.ids(0)?;
            let mut sources = segment.sources();
            let release_every = if segment.directory.dense.is_empty() { 1 << 16 } else { 1 << 12 };
            for (count, (slot, rank)) in slots.into_iter().enumerate() {
                renewal.shed(std::slice::from_ref(&ids))?;
                ids.seek(rank)?;
                let stored = sources.as_mut().map(|sources| sources.get(slot)).transpose()?;
                let source =
                    stored.map(|stored| segment.source_with(notation, rank, stored)).transpose()?;
                let id = segment.text(ids.key().unwrap_or_default())?;
                visit(DocRef(part.first_doc + rank), id, source.as_deref())?;
                if count % release_every == release_every - 1 {
                    segment.file.release();
                }
            }
        }
        Ok(())
    }
}

/// The slot and rank of each live document, ascending.
fn live_slots(Part { segment, deletions, .. }: &Part) -> Result<Vec<(u64, u32)>> {
    let mut slots = Vec::with_capacity((segment.len() - deletions.len()) as usize);
    let mark = Mark::default();
    for rank in 0..segment.len() {
        mark.shed();
        if !deletions.has_rank(segment, rank)? {
            slots.push((segment.attribute(Attribute::Slot, rank)?, rank));
        }
    }
    slots.sort_unstable();
    Ok(slots)
}

/// Starts loading the first of some documents, given by their ranks, into the processor's cache.
/// Each is some dependent loads away, so all take one step before any takes the next.
pub(super) fn prefetch_mapped(docs: &[(&Part, u32)], sources: bool) -> Result<()> {
    const MOST: usize = 32;
    for step in 0..3 {
        for (part, rank) in docs.iter().take(MOST) {
            part.segment.prefetch_document(*rank, sources, step)?;
        }
    }
    Ok(())
}
