//! A segment: some documents, indexed, in one immutable file. `format-spec/segment.md` has the bytes.

mod check;
mod deletions;
mod dense;
mod dictionary;
mod layout;
mod lengths;
mod merge;
mod packed;
mod pages;
mod postings;
mod sources;
mod trail;
mod values;
mod walk;
mod writer;

use std::path::Path;

pub(crate) use deletions::{DeletedDocs, Deletions};
pub use dense::Notation;
pub(crate) use dense::{
    Budget, Codes, DenseColumn, FREE_ROWS, Probe, Route, Rows, Stop, effort, floats, with_gaps,
    write_vector,
};
pub(crate) use dictionary::{Cursor, Dictionary, Renewal, union};
pub(crate) use layout::{CELL_DOCS, CHUNK_CELLS, CHUNK_DOCS, Chunk, MAX_CHUNKS, OrderKey};
pub(crate) use lengths::{ChunkLengths, Length, scored_byte};
pub(crate) use merge::merge;
pub(crate) use pages::{Extent, PageWriter, PagedFile, Sealed};
pub(crate) use postings::{Containers, Occurrence, Shelf, TermEncoder, TermEntry};
pub(crate) use values::{ChunkValues, NumberCodes, Numbered, Numbers, ValueColumn, Values};
pub(crate) use writer::SegmentWriter;

use crate::Result;
use crate::bm25::Saturation;
use crate::disk::Disk;
use crate::encoding::{Put, Reader};
use layout::Layout;
use packed::Column;
use sources::Sources;

/// A number that every document has. Each is stored in a column, by rank.
#[derive(Clone, Copy)]
pub(crate) enum Attribute {
    /// The number of the write that made the document. Of two with one id, the later wins.
    Sequence,
    /// How many times its id has been written.
    Version,
    /// Where its source is.
    Slot,
}

impl Attribute {
    const ALL: [Self; 3] = [Self::Sequence, Self::Version, Self::Slot];
}

/// How a field is scored.
#[derive(Clone, Copy)]
pub(crate) struct Scoring {
    pub k1: f32,
    pub b: f32,
    /// Whether a document's length counts.
    pub norms: bool,
    /// Whether a posting's position is its weight, which takes the place of BM25.
    pub is_weighted: bool,
}

impl Scoring {
    fn decode(reader: &mut Reader) -> Option<Self> {
        let (k1, b, flags) = (reader.f32()?, reader.f32()?, reader.u8()?);
        Some(Self { k1, b, norms: flags & 1 != 0, is_weighted: flags & 2 != 0 })
    }
}

/// One field's part of a segment.
pub(crate) struct FieldIndex {
    pub name: String,
    /// The documents that have a token in the field, and their tokens. Deleted ones count.
    pub docs: u32,
    pub tokens: u64,
    pub scoring: Scoring,
    pub terms: Dictionary<TermEntry>,
    /// For the chunks where some document has the field, ascending.
    pub lengths: Vec<ChunkLengths>,
}

impl FieldIndex {
    /// What the bounds were computed with.
    pub fn saturation(&self) -> Saturation {
        Saturation::new(self.scoring.k1, self.scoring.b, self.tokens, self.docs.into())
    }

    fn encode(&self, out: &mut Vec<u8>) {
        out.put_string(self.name.as_bytes());
        out.put_varint(self.docs.into());
        out.put_varint(self.tokens);
        out.extend([self.scoring.k1, self.scoring.b].map(f32::to_le_bytes).as_flattened());
        out.push(u8::from(self.scoring.norms) | u8::from(self.scoring.is_weighted) << 1);
        self.terms.encode(out);
        out.put_varint(self.lengths.len() as u64);
        self.lengths.iter().for_each(|lengths| lengths.encode(out));
    }

    fn decode(reader: &mut Reader, layout: &Layout) -> Option<Self> {
        let field = Self {
            name: str::from_utf8(reader.string()?).ok()?.to_owned(),
            docs: reader.number()?,
            tokens: reader.varint()?,
            scoring: Scoring::decode(reader)?,
            terms: Dictionary::decode(reader)?,
            lengths: reader.list(|reader| ChunkLengths::decode(reader, &layout.chunks))?,
        };
        let plausible = field.docs <= layout.len() && field.tokens >> 32 <= field.docs.into();
        (plausible && field.lengths.is_sorted_by(|a, b| a.chunk < b.chunk)).then_some(field)
    }
}

/// The root of a segment's file, which locates all else.
#[derive(Default)]
pub(crate) struct Directory {
    pub layout: Layout,
    /// The ids. An id's ordinal there is its document's rank.
    pub ids: Dictionary<()>,
    /// Rank by ordinal, and ordinal by rank.
    ranks: Column,
    ordinals: Column,
    attributes: [Column; 3],
    sources: Sources,
    /// In the order of their names.
    pub fields: Vec<FieldIndex>,
    pub dense: Vec<DenseColumn>,
    pub columns: Vec<ValueColumn>,
}

impl Directory {
    fn encode(&self) -> Vec<u8> {
        let mut out = Vec::new();
        self.layout.encode(&mut out);
        self.ids.encode(&mut out);
        for column in [&self.ranks, &self.ordinals].into_iter().chain(&self.attributes) {
            column.encode(&mut out);
        }
        self.sources.table.encode(&mut out);
        out.put_varint(self.fields.len() as u64);
        self.fields.iter().for_each(|field| field.encode(&mut out));
        out.put_varint(self.dense.len() as u64);
        self.dense.iter().for_each(|column| column.encode(&mut out));
        self.columns.iter().for_each(|column| column.encode(&mut out));
        out
    }

    fn decode(reader: &mut Reader) -> Option<Self> {
        let (layout, ids) = (Layout::decode(reader)?, Dictionary::decode(reader)?);
        let mut column = || Column::decode(reader, layout.len());
        let (ranks, ordinals, attributes) =
            (column()?, column()?, [column()?, column()?, column()?]);
        let sources = Sources { table: Extent::decode(reader)? };
        let fields = reader.list(|reader| FieldIndex::decode(reader, &layout))?;
        let dense = reader.list(|reader| DenseColumn::decode(reader, &layout))?;
        let mut columns = Vec::new();
        while !reader.is_empty() {
            columns.push(ValueColumn::decode(reader, &layout)?);
        }
        let sound = columns.is_sorted_by(|a, b| a.name < b.name)
            && dense.is_sorted_by(|a, b| a.name < b.name)
            && ids.len() == layout.len()
            && fields.is_sorted_by(|a, b| a.name < b.name);
        sound.then_some(Self {
            layout,
            ids,
            ranks,
            ordinals,
            attributes,
            sources,
            fields,
            dense,
            columns,
        })
    }
}

pub(crate) struct Segment {
    pub file: PagedFile,
    pub directory: Directory,
    deleted_counts: deletions::DeletedCounts,
}

impl Segment {
    pub fn open(disk: &dyn Disk, path: &Path) -> Result<Self> {
        Self::new(PagedFile::open(disk, path)?)
    }

    pub fn new(file: PagedFile) -> Result<Self> {
        // Each id takes a byte at least, so what is sized by the documents is bounded by the file.
        let directory = Directory::decode(&mut Reader(file.read(file.root())?))
            .filter(|directory| u64::from(directory.layout.len()) <= file.len())
            .ok_or_else(|| file.malformed("the directory", file.root().start))?;
        file.release_if_cached();
        Ok(Self { file, directory, deleted_counts: Default::default() })
    }

    /// The number of documents, deleted ones included.
    pub fn len(&self) -> u32 {
        self.directory.layout.len()
    }

    pub fn chunks(&self) -> &[Chunk] {
        &self.directory.layout.chunks
    }

    /// The index of a field in the directory.
    pub fn field_number(&self, name: &str) -> Option<usize> {
        self.directory.fields.binary_search_by(|field| field.name.as_str().cmp(name)).ok()
    }

    #[inline]
    pub fn containers(&self, entry: &TermEntry) -> Result<Containers<'_>> {
        Containers::new(&self.file, self.chunks(), entry)
    }

    /// Visits a term's occurrences, one container at a time.
    pub fn occurrences(
        &self,
        entry: &TermEntry,
        mut visit: impl FnMut(&[Occurrence]) -> Result<()>,
    ) -> Result<()> {
        let (mut containers, mut decoder) = (self.containers(entry)?, postings::Decoder::default());
        while let Some((chunk, container)) = containers.next()? {
            let address = |place| (chunk << 16 | place) as u32;
            decoder.decode(&self.file, &container, self.chunks()[chunk], address)?;
            visit(&decoder.occurrences)?;
        }
        Ok(())
    }

    #[inline]
    pub fn prefetch_rank(&self, ordinal: u32) {
        self.directory.ranks.prefetch(&self.file, ordinal);
    }

    #[inline]
    pub fn rank(&self, ordinal: u32) -> Result<u32> {
        self.directory.ranks.get_below(&self.file, ordinal, self.len())
    }

    /// The ranks of the documents at some ascending places of a chunk, for comparing only.
    pub fn ranks_of(&self, chunk: Chunk, places: &[u16]) -> Result<Vec<u64>> {
        self.directory.ranks.gather(&self.file, chunk.first, places)
    }

    #[inline]
    pub fn ordinal(&self, rank: u32) -> Result<u32> {
        self.directory.ordinals.get_below(&self.file, rank, self.len())
    }

    #[inline]
    pub fn attribute(&self, attribute: Attribute, rank: u32) -> Result<u64> {
        self.directory.attributes[attribute as usize].get(&self.file, rank)
    }

    /// The rank of the document with this id, deleted or not.
    pub fn find(&self, id: &str) -> Result<Option<u32>> {
        let found = self.directory.ids.get(&self.file, id.as_bytes())?;
        Ok(found.map(|(rank, ())| rank).filter(|&rank| rank < self.len()))
    }

    /// A cursor on the ids, at `rank`.
    pub fn ids(&self, rank: u32) -> Result<Cursor<'_, ()>> {
        self.directory.ids.at(&self.file, rank)
    }

    pub fn id(&self, rank: u32) -> Result<String> {
        self.text(self.ids(rank)?.key().unwrap_or_default()).map(str::to_owned)
    }

    /// A reader of the sources, if the segment has them.
    pub fn sources(&self) -> Option<sources::SourceReader<'_>> {
        (!self.directory.sources.is_empty()).then(|| self.directory.sources.reader(&self.file))
    }

    /// A document's source, if the segment has sources.
    pub fn source(&self, rank: u32) -> Result<Option<String>> {
        let Some(mut reader) = self.sources() else { return Ok(None) };
        let stored = reader.get(self.attribute(Attribute::Slot, rank)?)?;
        Ok(Some(self.whole_source(rank, stored)?.into_owned()))
    }

    /// Takes one of three steps towards having a document's id, and its source, in the processor's
    /// cache. Each reads what the one before it asked for.
    pub fn prefetch_document(&self, rank: u32, with_source: bool, step: usize) -> Result<()> {
        let Directory { ids, attributes, sources, .. } = &self.directory;
        let (file, slots) = (&self.file, &attributes[Attribute::Slot as usize]);
        match step {
            0 => ids.prefetch_extent(file, rank),
            1 => ids.prefetch_block(file, rank)?,
            _ => {}
        }
        match step {
            _ if !with_source || sources.is_empty() => {}
            0 => slots.prefetch(file, rank),
            1 => sources.prefetch_entry(file, slots.get(file, rank)?),
            _ => sources.prefetch_block(file, slots.get(file, rank)?)?,
        }
        Ok(())
    }

    /// Stored bytes that have to be text.
    pub fn text<'a>(&self, bytes: &'a [u8]) -> Result<&'a str> {
        str::from_utf8(bytes).map_err(|_| self.file.damaged("it holds text that is not UTF-8"))
    }

    /// The bytes that the ids, the columns by document, and the sources take.
    pub fn document_bytes(&self) -> Result<[u64; 3]> {
        let Directory { ids, ranks, ordinals, attributes, sources, .. } = &self.directory;
        let columns = [ranks, ordinals].into_iter().chain(attributes).map(Column::bytes).sum();
        Ok([ids.bytes(&self.file)?, columns, sources.bytes(&self.file)?])
    }
}
