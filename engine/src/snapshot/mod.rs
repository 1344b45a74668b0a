//! An index as it is at one moment: segments, their deletions, and statistics of the live documents.
//!
//! To a search, a snapshot is one list of chunks, whichever segments they come from.

mod describe;
mod documents;
mod field;
mod gains;
mod keywords;
mod statistics;
mod vectors;

use std::path::Path;
use std::sync::{Arc, OnceLock};

use foldhash::HashMap;
use parking_lot::Mutex;

pub use describe::{CommonTerm, Description, FieldDescription, Posting, SegmentDescription, Sizes};
pub(crate) use field::FieldView;
pub(crate) use keywords::Keywords;
use statistics::Overlay;
pub use statistics::Statistics;

use crate::cache;
use crate::disk::{Disk, SystemDisk};
use crate::kernels::DocSet;
use crate::segment::{Chunk, DeletedDocs, Deletions, MAX_CHUNKS, Segment};
use crate::{Error, Mapping, Result};

/// A document of one [`Snapshot`]. It means nothing to any other.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct DocRef(pub(crate) u32);

/// A searchable, unchanging view of an index. Any number of threads may use one at once.
#[derive(Default)]
pub struct Snapshot {
    mapping: Arc<Mapping>,
    pub(crate) parts: Arc<[Part]>,
    pub(crate) chunks: Arc<[ChunkView]>,
    fields: Arc<HashMap<String, OnceLock<FieldView>>>,
    largest_gains: Arc<OnceLock<Vec<f32>>>,
    keywords: Arc<Mutex<HashMap<String, Arc<Keywords>>>>,
    /// Set if this is a column of a larger index.
    overlay: Option<Box<Overlay>>,
}

/// A segment in a snapshot.
pub(crate) struct Part {
    pub segment: Arc<Segment>,
    pub deletions: Arc<Deletions>,
    /// The snapshot's number for the segment's first chunk, and its [`DocRef`] for the first rank.
    pub first_chunk: usize,
    pub first_doc: u32,
}

pub(crate) struct ChunkView {
    pub part: usize,
    pub chunk: Chunk,
    deleted: Option<Arc<DeletedDocs>>,
}

impl ChunkView {
    #[inline]
    pub fn deleted(&self) -> Option<DocSet<'_>> {
        self.deleted.as_ref().map(|docs| docs.as_set(self.chunk.cells()))
    }
}

impl Snapshot {
    /// Opens the index in `folder` for reading, with every write that was acknowledged so far.
    ///
    /// This takes no lock, and works while another process writes. Its time depends on the writes
    /// that are not yet flushed, and not on the size of the index.
    pub fn open(folder: impl AsRef<Path>) -> Result<Self> {
        Self::open_on(&SystemDisk::default(), folder.as_ref())
    }

    /// Opens an index on a file system of the caller's.
    pub fn open_on(disk: &dyn Disk, folder: &Path) -> Result<Self> {
        crate::index::read_snapshot(disk, folder)
    }

    /// No id may be live in two of `segments`.
    pub(crate) fn new(
        mapping: Arc<Mapping>,
        segments: impl IntoIterator<Item = (Arc<Segment>, Arc<Deletions>)>,
    ) -> Result<Self> {
        let (mut parts, mut chunks, mut first_doc) = (Vec::new(), Vec::new(), 0);
        for (segment, deletions) in segments {
            let (first_chunk, len) = (chunks.len(), segment.len());
            chunks.extend(segment.chunks().iter().enumerate().map(|(number, &chunk)| ChunkView {
                part: parts.len(),
                chunk,
                deleted: deletions.chunk(number).cloned(),
            }));
            if chunks.len() > MAX_CHUNKS {
                return Err(Error::damaged(
                    segment.file.path(),
                    "it takes the index past its largest size",
                ));
            }
            parts.push(Part { segment, deletions, first_chunk, first_doc });
            first_doc += len;
        }
        let (parts, chunks, fields) = (parts.into(), chunks.into(), unread_fields(&mapping));
        Ok(Self { mapping, parts, chunks, fields, ..Self::default() })
    }

    /// Prepares the fields that were searched in `earlier`, so that no query has to.
    pub(crate) fn warm_like(&self, earlier: &Self) {
        for (name, _) in earlier.fields.iter().filter(|(_, view)| view.get().is_some()) {
            self.field(name);
        }
    }

    /// This snapshot, scoring every text field with other parameters of BM25, as an index built
    /// with them would. Searches may be slower, since the stored bounds fit less tightly.
    ///
    /// # Errors
    ///
    /// If a mapping could not have these values.
    pub fn with_bm25(mut self, k1: Option<f32>, b: Option<f32>) -> Result<Self> {
        Arc::make_mut(&mut self.mapping).set_bm25(k1, b)?;
        self.fields = unread_fields(&self.mapping);
        Ok(self)
    }

    /// The index's fields and settings.
    pub fn mapping(&self) -> &Mapping {
        &self.mapping
    }

    /// The number of live documents.
    pub fn len(&self) -> u64 {
        self.parts.iter().map(|part| u64::from(part.segment.len() - part.deletions.len())).sum()
    }

    /// Whether there is no live document.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// A document's id.
    pub fn id(&self, doc: DocRef) -> Result<String> {
        let (part, rank) = self.locate(doc);
        cache::scope(|| part.segment.id(rank))
    }

    /// A document's JSON as it was given, unless the mapping turns sources off.
    pub fn source(&self, doc: DocRef) -> Result<Option<String>> {
        let (part, rank) = self.locate(doc);
        cache::scope(|| part.segment.source(rank))
    }

    /// Reads what the ids of `docs`, and with `sources` their sources, need from the disk in a few
    /// batches, so that asking for them one by one does not wait.
    pub fn prefetch(&self, docs: impl IntoIterator<Item = DocRef>, sources: bool) -> Result<()> {
        cache::scope(|| {
            let docs = Vec::from_iter(docs.into_iter().map(|doc| self.locate(doc)));
            if !self.is_cached() {
                return documents::prefetch_mapped(&docs, sources);
            }
            let read = |task: usize| match docs[task / 2] {
                (part, rank) if task.is_multiple_of(2) => part.segment.id(rank).map(drop),
                (part, rank) if sources => part.segment.source(rank).map(drop),
                _ => Ok(()),
            };
            cache::batched(2 * docs.len(), read).map(drop)
        })
    }

    /// The live document with this id.
    pub fn find(&self, id: &str) -> Result<Option<DocRef>> {
        cache::scope(|| {
            for Part { segment, deletions, first_doc, .. } in self.parts.iter().rev() {
                if let Some(rank) = segment.find(id)?
                    && !deletions.has_rank(segment, rank)?
                {
                    return Ok(Some(DocRef(first_doc + rank)));
                }
            }
            Ok(None)
        })
    }

    /// Verifies every checksum, and that the parts of each segment agree with one another. The
    /// manifest, the deletions and the log are verified whole by [`Self::open`].
    pub fn verify(&self) -> Result<()> {
        self.parts.iter().try_for_each(|part| part.segment.check())
    }

    /// A document's segment, and its rank there.
    #[inline]
    pub(crate) fn locate(&self, doc: DocRef) -> (&Part, u32) {
        let part = &self.parts[self.parts.partition_point(|part| part.first_doc <= doc.0) - 1];
        (part, doc.0 - part.first_doc)
    }

    /// Whether reading may have to wait for a batch from the disk.
    #[inline]
    pub(crate) fn is_cached(&self) -> bool {
        self.parts.iter().any(|part| part.segment.file.is_cached())
    }

    /// The number that a chunk has in its segment.
    #[inline]
    pub(crate) fn number_in_segment(&self, chunk: usize) -> usize {
        chunk - self.parts[self.chunks[chunk].part].first_chunk
    }

    /// The segment that a chunk is in.
    #[inline]
    pub(crate) fn segment_of(&self, chunk: usize) -> &Segment {
        &self.parts[self.chunks[chunk].part].segment
    }

    #[inline]
    pub(crate) fn field(&self, name: &str) -> Option<&FieldView> {
        if let Some(view) = self.overlay.as_ref().and_then(|overlay| overlay.fields.get(name)) {
            return Some(view);
        }
        Some(self.fields.get(name)?.get_or_init(|| FieldView::new(self, name, None)))
    }
}

fn unread_fields(mapping: &Mapping) -> Arc<HashMap<String, OnceLock<FieldView>>> {
    Arc::new(mapping.fields().map(|(name, _)| (name.to_owned(), OnceLock::new())).collect())
}
