//! Which documents of a segment are deleted, and what that takes from its statistics.

mod stored;

use std::sync::Arc;

use foldhash::HashMap;
use parking_lot::Mutex;

use super::{Containers, Segment, TermEntry};
use crate::Result;
use crate::kernels::{Batch, Bitmap, DocSet, SetAlgebra};

/// How many of the latest deletions are kept in order, to advance counts with.
const RECENT: usize = Batch::LIMIT;
/// Terms in fewer documents are counted afresh, which is as quick as looking them up.
const MIN_REMEMBERED_DOCS: u32 = 32;
/// Sorting and probing one deletion takes about as long as counting this many documents afresh. In a
/// bitmap, 32 documents count as one.
const DOCS_PER_PROBE: usize = 32;
const MAX_REMEMBERED_TERMS: usize = 50_000;

/// The deleted documents of one chunk.
#[derive(Clone, Default)]
pub(crate) struct DeletedDocs {
    bitmap: Bitmap,
    len: u32,
}

impl DeletedDocs {
    #[inline]
    pub fn as_set(&self, cells: u16) -> DocSet<'_> {
        self.bitmap.as_set(cells, self.len)
    }
}

/// The deletions of one segment at one time. They only grow, and a clone shares unchanged chunks.
#[derive(Clone, Default)]
pub(crate) struct Deletions {
    chunks: Vec<Option<Arc<DeletedDocs>>>,
    len: u32,
    /// For each field of the segment, the deleted documents that have it, and their tokens.
    fields: Vec<(u32, u64)>,
    /// The addresses of the latest deletions, oldest first.
    recent: Vec<u32>,
}

/// For terms that were searched, how many of their documents were deleted when the segment had a
/// given number of deletions. The key is where the term's postings start.
#[derive(Default)]
pub(super) struct DeletedCounts(Mutex<HashMap<u64, Counted>>);

#[derive(Clone, Copy)]
struct Counted {
    deletions: u32,
    deleted: u32,
}

impl Deletions {
    pub fn len(&self) -> u32 {
        self.len
    }

    #[inline]
    pub fn chunk(&self, number: usize) -> Option<&Arc<DeletedDocs>> {
        self.chunks.get(number)?.as_ref()
    }

    #[inline]
    pub fn contains(&self, address: u32) -> bool {
        self.chunk(address as usize >> 16).is_some_and(|docs| docs.bitmap.contains(address as u16))
    }

    /// Whether the document of this rank is deleted.
    pub fn has_rank(&self, segment: &Segment, rank: u32) -> Result<bool> {
        Ok(self.len > 0 && self.contains(segment.directory.layout.address(segment.ordinal(rank)?)))
    }

    /// The deleted documents that have the field of this number, and their tokens.
    pub fn field(&self, number: usize) -> (u32, u64) {
        self.fields.get(number).copied().unwrap_or_default()
    }

    /// Deletes the document of this rank, and tells whether it was live.
    pub fn insert(&mut self, segment: &Segment, rank: u32) -> Result<bool> {
        let address = segment.directory.layout.address(segment.ordinal(rank)?);
        if self.contains(address) {
            return Ok(false);
        }
        self.fields.resize(segment.directory.fields.len(), (0, 0));
        for (field, (docs, tokens)) in segment.directory.fields.iter().zip(&mut self.fields) {
            if let Ok(index) =
                field.lengths.binary_search_by_key(&(address >> 16), |lengths| lengths.chunk)
            {
                let length = field.lengths[index].tokens(&segment.file, address as u16)?;
                *docs += u32::from(length > 0);
                *tokens += u64::from(length);
            }
        }
        self.chunks.resize(segment.chunks().len(), None);
        let docs = Arc::make_mut(self.chunks[address as usize >> 16].get_or_insert_default());
        docs.bitmap.insert(address as u16);
        docs.len += 1;
        self.len += 1;
        if self.recent.len() == RECENT {
            self.recent.drain(..RECENT / 4);
        }
        self.recent.push(address);
        Ok(true)
    }

    /// How many of a term's documents are deleted. A count is remembered, and later advanced by
    /// probing only the newer deletions.
    pub fn count_term(
        &self,
        segment: &Segment,
        entry: &TermEntry,
        sets: &mut SetAlgebra,
    ) -> Result<u32> {
        let remembered = (entry.docs >= MIN_REMEMBERED_DOCS).then_some(&segment.deleted_counts.0);
        let known = remembered.and_then(|counts| counts.lock().get(&entry.postings.start).copied());
        let newer = known.and_then(|known| {
            let newer = self.len.checked_sub(known.deletions)? as usize;
            (newer * DOCS_PER_PROBE <= entry.docs.min(segment.len() / 32) as usize).then_some(())?;
            Some((known.deleted, &self.recent[self.recent.len().checked_sub(newer)?..]))
        });
        if let Some((deleted, [])) = newer {
            return Ok(deleted);
        }
        let (mut deleted, mut newer) =
            newer.map_or((0, None), |(deleted, newer)| (deleted, Some(newer.to_vec())));
        newer.iter_mut().for_each(|newer| newer.sort_unstable());
        // Only the bodies of chunks with deletions are read.
        let mut containers = Containers::without_bodies(&segment.file, segment.chunks(), entry)?;
        if segment.file.is_cached() {
            let mut ahead = Containers::without_bodies(&segment.file, segment.chunks(), entry)?;
            while let Some((chunk, container)) = ahead.next()? {
                self.chunk(chunk)
                    .inspect(|_| segment.file.want(segment.file.extent_of(container.set.body)));
            }
        }
        while let Some((chunk, container)) = containers.next()? {
            let Some(docs) = self.chunk(chunk) else { continue };
            segment.file.read(segment.file.extent_of(container.set.body))?;
            deleted = deleted.saturating_add(match &newer {
                None => sets.count_common(container.set, docs.as_set(container.set.cells)),
                Some(newer) => {
                    let [start, end] = [chunk, chunk + 1]
                        .map(|chunk| newer.partition_point(|&at| (at as usize) < chunk << 16));
                    sets.count_members(&container.set, &newer[start..end])
                }
            });
        }
        if let Some(counts) =
            remembered.filter(|_| known.is_none_or(|known| known.deletions < self.len))
        {
            let mut counts = counts.lock();
            if counts.len() >= MAX_REMEMBERED_TERMS {
                counts.clear();
            }
            counts.insert(entry.postings.start, Counted { deletions: self.len, deleted });
        }
        Ok(deleted)
    }
}
