//! A snapshot's documents as they were written.

use super::{DocRef, Part, Snapshot};
use crate::Result;
use crate::invert::Stamp;
use crate::segment::Attribute;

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
        Stamp::read(&part.segment, rank)
    }

    /// Shows `visit` each live document with its id and source, until it returns an error.
    ///
    /// They come in the order in which the sources are stored, so each block is read once.
    pub fn for_each_document<E: From<crate::Error>>(
        &self,
        mut visit: impl FnMut(DocRef, &str, Option<&str>) -> Result<(), E>,
    ) -> Result<(), E> {
        for part in self.parts.iter() {
            let (segment, mut ids) = (&part.segment, part.segment.ids(0)?);
            let mut sources = segment.sources();
            let release_every = if segment.directory.dense.is_empty() { 1 << 16 } else { 1 << 12 };
            for (count, (slot, rank)) in live_slots(part)?.into_iter().enumerate() {
                ids.seek(rank)?;
                let stored = sources.as_mut().map(|sources| sources.get(slot)).transpose()?;
                let source = stored.map(|stored| segment.whole_source(rank, stored)).transpose()?;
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
    for rank in 0..segment.len() {
        if !deletions.has_rank(segment, rank)? {
            slots.push((segment.attribute(Attribute::Slot, rank)?, rank));
        }
    }
    slots.sort_unstable();
    Ok(slots)
}
