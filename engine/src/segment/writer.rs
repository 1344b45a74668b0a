//! Assembles a segment's file from its parts, for the inverter and for merges alike.

use super::dictionary::DictionaryWriter;
use super::layout::Layout;
use super::packed::Column;
use super::postings::{Bounds, Stripe};
use super::sources::{SourceReader, SourceWriter};
use super::values::{Coded, NumberCodes, Numbered, ValueColumn};
use super::{
    Attribute, ChunkLengths, DenseColumn, Directory, FieldIndex, Length, PageWriter, Rows, Scoring,
    Sealed, TermEntry, scored_byte,
};
use crate::Result;
use crate::bm25::Saturation;

/// A field is rare if fewer than one address in this many has it.
const RARE_BELOW: usize = 64;

/// Takes sources and ids at any time, the layout before any field, and fields in name order.
pub(crate) struct SegmentWriter {
    file: PageWriter,
    pub layout: Layout,
    ids: DictionaryWriter<()>,
    sources: SourceWriter,
    /// What is written so far. It gets its layout at the end.
    directory: Directory,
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
        let (layout, ids, sources, directory, length_bytes) = Default::default();
        Self { file, layout, ids, sources, directory, length_bytes }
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
        let chunks: Vec<_> = chunks.collect::<Result<_>>()?;
        self.length_bytes.resize(self.layout.address_limit(), 0);
        for length in &lengths {
            self.length_bytes[length.address as usize] = scored_byte(length.tokens, scoring.norms);
        }
        let (docs, tokens) =
            (lengths.len() as u32, lengths.iter().map(|length| u64::from(length.tokens)).sum());
        let saturation = Saturation::new(scoring.k1, scoring.b, tokens, docs.into());
        // Clearing a byte at a time would have to keep the lengths, which only a rare field can afford.
        let few = (lengths.len() * RARE_BELOW < self.length_bytes.len()).then_some(lengths);

        let mut writer = TermWriter { file: &mut self.file, terms: DictionaryWriter::default() };
        let bounds = Bounds::new(&self.length_bytes, saturation, scoring.is_weighted);
        postings(&self.layout, &bounds, &mut writer)?;
        let terms = writer.terms.finish(writer.file)?;
        match few {
            Some(few) => few.iter().for_each(|one| self.length_bytes[one.address as usize] = 0),
            None => self.length_bytes.fill(0),
        }
        self.directory.fields.push(FieldIndex {
            name: name.to_owned(),
            docs,
            tokens,
            scoring,
            terms,
            lengths: chunks,
        });
        Ok(())
    }

    /// Writes a field's numbers, which may come in any order.
    pub fn write_numbers(&mut self, name: &str, values: Vec<Numbered>) -> Result<()> {
        if values.is_empty() {
            return Ok(());
        }
        let (coding, values) = NumberCodes::write(&mut self.file, values)?;
        self.write_column(name, Some(coding), values)
    }

    /// Writes a field's keywords, in any order. Their codes sort as they do, and may leave gaps.
    pub fn write_keywords(&mut self, name: &str, mut values: Vec<Coded>) -> Result<()> {
        let Some(largest) = values.iter().map(|&value| value as u32).max() else { return Ok(()) };
        let (mut codes, mut next) = (vec![0_u32; largest as usize + 1], 0);
        values.iter().for_each(|&value| codes[value as u32 as usize] = 1);
        codes.iter_mut().for_each(|code| next += std::mem::replace(code, next));
        for value in &mut values {
            *value = *value >> 32 << 32 | u64::from(codes[*value as u32 as usize]);
        }
        self.write_column(name, None, values)
    }

    /// Writes a field's dense vectors. Such fields come in the order of their names.
    pub fn write_dense(&mut self, name: &str, rows: Rows) -> Result<()> {
        if !rows.addresses.is_empty() {
            let column = DenseColumn::write(&mut self.file, &self.layout, name, rows)?;
            self.directory.dense.push(column);
        }
        Ok(())
    }

    fn write_column(
        &mut self,
        name: &str,
        coding: Option<NumberCodes>,
        values: Vec<Coded>,
    ) -> Result<()> {
        let column = ValueColumn::write(&mut self.file, &self.layout, name, coding, values)?;
        self.directory.columns.push(column);
        Ok(())
    }

    /// Ends the ids, given each rank's ordinal.
    pub fn write_order(&mut self, ordinals: &[u32]) -> Result<()> {
        let Self { file, directory, .. } = self;
        let mut ranks = vec![0_u32; ordinals.len()];
        ordinals.iter().zip(0..).for_each(|(&ordinal, rank)| ranks[ordinal as usize] = rank);
        directory.ids = std::mem::take(&mut self.ids).finish(file)?;
        directory.ranks = Column::write(file, ranks.len(), |ordinal| Ok(ranks[ordinal].into()))?;
        directory.ordinals = Column::write(file, ranks.len(), |rank| Ok(ordinals[rank].into()))?;
        Ok(())
    }

    /// Ends the sources, given the attributes of `len` ranks.
    pub fn write_attributes(
        &mut self,
        len: usize,
        attribute: impl Fn(Attribute, usize) -> Result<u64>,
    ) -> Result<()> {
        let Self { file, directory, .. } = self;
        directory.sources = std::mem::take(&mut self.sources).finish(file)?;
        for (column, name) in directory.attributes.iter_mut().zip(Attribute::ALL) {
            *column = Column::write(file, len, |rank| attribute(name, rank))?;
        }
        Ok(())
    }

    /// Ends the file, which has to have its order and its attributes.
    pub fn finish(self) -> Result<Sealed> {
        let Self { file, layout, mut directory, .. } = self;
        directory.columns.sort_unstable_by(|a, b| a.name.cmp(&b.name));
        file.finish(&Directory { layout, ..directory }.encode())
    }
}
