//! Assembles a segment's file from its parts, for the inverter and for merges alike.

use super::dictionary::DictionaryWriter;
use super::layout::Layout;
use super::packed::Column;
use super::postings::{Bounds, Stripe};
use super::sources::{SourceReader, SourceWriter};
use super::{
    Attribute, ChunkLengths, Directory, FieldIndex, Length, PageWriter, Scoring, Sealed, TermEntry,
    scored_byte,
};
use crate::Result;
use crate::bm25::Saturation;

/// Takes sources and ids at any time, the layout before any field, and fields in name order.
pub(crate) struct SegmentWriter {
    file: PageWriter,
    pub layout: Layout,
    ids: DictionaryWriter<()>,
    sources: SourceWriter,
    fields: Vec<FieldIndex>,
    /// The current field's length bytes, by address. Between fields they are all 0.
    length_bytes: Vec<u8>,
}

/// Takes a field's postings, in the order of their terms.
pub(crate) struct TermWriter<'a> {
    file: &'a mut PageWriter,
    terms: DictionaryWriter<TermEntry>,
}

impl TermWriter<'_> {
    pub fn write(&mut self, stripe: &Stripe) -> Result<()> {
        let postings = self.file.append(&stripe.postings)?.start;
        let positions = self.file.append(&stripe.positions)?.start;
        for (index, mut entry) in stripe.entries.iter().copied().enumerate() {
            entry.postings.start += postings;
            entry.positions.start += positions;
            self.terms.push(self.file, stripe.terms.get(index), entry)?;
        }
        Ok(())
    }
}

impl SegmentWriter {
    pub fn new(file: PageWriter) -> Self {
        let (layout, ids, sources, fields, length_bytes) = Default::default();
        Self { file, layout, ids, sources, fields, length_bytes }
    }

    /// The bytes held in memory for the file.
    pub fn memory(&self) -> usize {
        self.file.memory()
    }

    /// Adds the id of the next rank.
    pub fn push_id(&mut self, id: &[u8]) -> Result<()> {
        self.ids.push(&mut self.file, id, ())
    }

    /// Stores a source and returns its slot.
    pub fn push_source(&mut self, source: &[u8]) -> Result<u64> {
        self.sources.push(&mut self.file, source)
    }

    pub(super) fn copy_sources(
        &mut self,
        from: &mut SourceReader,
        slots: &mut [u64],
    ) -> Result<()> {
        self.sources.copy(&mut self.file, from, slots)
    }

    /// Writes a field, given the `lengths` of the documents that have it, in the order of their
    /// addresses, and a function that encodes its `postings`.
    pub fn write_field(
        &mut self,
        name: &str,
        scoring: Scoring,
        lengths: Vec<Length>,
        postings: impl FnOnce(&Layout, &Bounds, &mut TermWriter) -> Result<()>,
    ) -> Result<()> {
        if lengths.is_empty() {
            return Ok(());
        }
        let chunks = lengths.chunk_by(|a, b| a.address >> 16 == b.address >> 16).map(|lengths| {
            let chunk = self.layout.chunks[lengths[0].address as usize >> 16];
            ChunkLengths::write(&mut self.file, chunk, lengths, scoring.norms)
        });
        let chunks = chunks.collect::<Result<_>>()?;
        self.length_bytes.resize(self.layout.address_limit(), 0);
        for length in &lengths {
            self.length_bytes[length.address as usize] = scored_byte(length.tokens, scoring.norms);
        }
        let (docs, tokens) =
            (lengths.len() as u32, lengths.iter().map(|length| u64::from(length.tokens)).sum());
        let saturation = Saturation::new(scoring.k1, scoring.b, tokens, docs.into());

        let mut writer = TermWriter { file: &mut self.file, terms: DictionaryWriter::default() };
        postings(&self.layout, &Bounds::new(&self.length_bytes, saturation), &mut writer)?;
        let terms = writer.terms.finish(writer.file)?;
        lengths.iter().for_each(|length| self.length_bytes[length.address as usize] = 0);
        self.fields.push(FieldIndex {
            name: name.to_owned(),
            docs,
            tokens,
            scoring,
            terms,
            lengths: chunks,
        });
        Ok(())
    }

    /// Ends the file, given each rank's ordinal and attributes.
    pub fn finish(
        self,
        ordinals: &[u32],
        attribute: impl Fn(Attribute, usize) -> Result<u64>,
    ) -> Result<Sealed> {
        let Self { mut file, layout, ids, sources, fields, .. } = self;
        let mut ranks = vec![0_u32; ordinals.len()];
        ordinals.iter().zip(0..).for_each(|(&ordinal, rank)| ranks[ordinal as usize] = rank);
        let mut directory = Directory {
            layout,
            ids: ids.finish(&mut file)?,
            ranks: Column::write(&mut file, ranks.len(), |ordinal| Ok(ranks[ordinal].into()))?,
            ordinals: Column::write(&mut file, ranks.len(), |rank| Ok(ordinals[rank].into()))?,
            attributes: Default::default(),
            sources: sources.finish(&mut file)?,
            fields,
        };
        for (column, name) in directory.attributes.iter_mut().zip(Attribute::ALL) {
            *column = Column::write(&mut file, ranks.len(), |rank| attribute(name, rank))?;
        }
        file.finish(&directory.encode())
    }
}
