//! The posting lists of a query's terms, across all segments.
//!
//! Each stage runs for all terms before the next starts, so that their reads overlap. Postings are
//! not touched at all if the dictionaries settle the query.

use std::ops::Range;

use crate::bm25::idf;
use crate::kernels::{Container, SetAlgebra};
use crate::segment::{Containers, Dictionary, PagedFile, TermEntry};
use crate::snapshot::{FieldView, Part};
use crate::{Result, Snapshot};

/// A list up to this size is read whole from a disk, which takes no longer than its headers alone.
const MAX_EAGER_BYTES: u64 = 64 << 10;

/// One term's postings.
/// The rarer of two is the smaller.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct List {
    /// Its live documents.
    pub docs: u64,
    /// Where its slots start.
    slots_at: usize,
}

/// A term of the query.
pub(super) struct Word<'a> {
    pub field: Option<&'a FieldView>,
    pub text: &'a str,
    pub list: List,
}

impl<'a> Word<'a> {
    pub fn new(field: Option<&'a FieldView>, text: &'a str) -> Self {
        Self { field, text, list: List { slots_at: 0, docs: 0 } }
    }

    /// Its live documents in the whole index, of which the snapshot may be one column.
    #[inline]
    pub fn holders(&self) -> u64 {
        self.field.map_or(0, |field| field.holders(self.text, self.list.docs))
    }

    /// `None` if it does not exist in the whole index.
    #[inline]
    pub fn idf(&self) -> Option<f32> {
        let holders = Some(self.holders()).filter(|&holders| holders > 0)?;
        Some(idf(holders, self.field?.docs))
    }
}

/// One word in one segment.
struct Lookup<'a> {
    word: usize,
    part: &'a Part,
    terms: &'a Dictionary<TermEntry>,
    /// First the group of blocks, and then the block.
    block: u32,
    /// It has no documents until it is found, or if all are deleted.
    entry: TermEntry,
}

pub(super) struct Lists<'a> {
    lookups: Vec<Lookup<'a>>,
    chunks: usize,
    /// For each word and chunk, an index into `containers`, or one past any.
    slots: Vec<u32>,
    containers: Vec<Container<'a>>,
    /// The lists whose bodies are read chunk by chunk: where their slots start, and their segment's
    /// file and chunks.
    unread: Vec<(usize, &'a PagedFile, Range<usize>)>,
}

impl<'a> Lists<'a> {
    /// Gives each word its list.
    #[inline(never)]
    pub fn look_up(
        snapshot: &'a Snapshot,
        words: &mut [Word<'a>],
        sets: &mut SetAlgebra,
    ) -> Result<Self> {
        let (mut lookups, chunks) =
            (Vec::with_capacity(words.len() * snapshot.parts.len()), snapshot.chunks.len());
        for (word, Word { field, text, .. }) in words.iter().enumerate() {
            for (part, terms) in field.map_or(&[][..], |field| &field.terms) {
                let part = &snapshot.parts[*part];
                if let Some(block) = terms.group_of(&part.segment.file, text.as_bytes())? {
                    lookups.push(Lookup { word, part, terms, block, entry: TermEntry::default() });
                }
            }
        }
        for Lookup { word, part, terms, block, .. } in &mut lookups {
            *block = terms.block_of(&part.segment.file, *block, words[*word].text.as_bytes())?;
        }
        for Lookup { word, part, terms, block, entry } in &mut lookups {
            let (word, slots_at, file) = (&mut words[*word], *word * chunks, &part.segment.file);
            let Some((_, found)) = terms.get_in(file, *block, word.text.as_bytes())? else {
                continue;
            };
            (0..16).for_each(|line| {
                file.prefetch(found.postings.start.wrapping_add(found.postings.len.min(64 * line)))
            });
            let deleted = match part.deletions.len() {
                0 => 0,
                _ => part.deletions.count_term(&part.segment, &found, sets)?,
            };
            if found.docs > deleted {
                word.list =
                    List { slots_at, docs: word.list.docs + u64::from(found.docs - deleted) };
                *entry = found;
            }
        }
        lookups.retain(|lookup| lookup.entry.docs > 0);
        Ok(Self { lookups, chunks, slots: Vec::new(), containers: Vec::new(), unread: Vec::new() })
    }

    /// Reads all lists.
    pub fn load(&mut self) -> Result<()> {
        self.load_up_to(u64::MAX)
    }

    /// Reads the headers of all lists. A chunk then has to be [`fetch`](Self::fetch)ed before any
    /// more of it is used than its containers' sizes and largest bounds.
    pub fn load_lazily(&mut self) -> Result<()> {
        self.load_up_to(MAX_EAGER_BYTES)
    }

    #[inline(never)]
    fn load_up_to(&mut self, max_eager_bytes: u64) -> Result<()> {
        let most =
            |lookup: &Lookup| lookup.part.segment.chunks().len().min(lookup.entry.docs as usize);
        self.containers = Vec::with_capacity(self.lookups.iter().map(most).sum());
        self.slots =
            vec![u32::MAX; self.lookups.last().map_or(0, |last| (last.word + 1) * self.chunks)];
        let is_lazy = |Lookup { part, entry, .. }: &Lookup| {
            entry.postings.len > max_eager_bytes && part.segment.file.is_cached()
        };
        self.lookups
            .iter()
            .filter(|lookup| !is_lazy(lookup))
            .for_each(|lookup| lookup.part.segment.file.want(lookup.entry.postings));
        for lookup @ Lookup { word, part, entry, .. } in &self.lookups {
            let (slots_at, segment) = (word * self.chunks, &*part.segment);
            let mut containers = if is_lazy(lookup) {
                self.unread.push((
                    slots_at,
                    &segment.file,
                    part.first_chunk..part.first_chunk + segment.chunks().len(),
                ));
                Containers::without_bodies(&segment.file, segment.chunks(), entry)?
            } else {
                segment.containers(entry)?
            };
            let slots = &mut self.slots[slots_at + part.first_chunk..];
            while let Some((chunk, container)) = containers.next()? {
                slots[chunk] = self.containers.len() as u32;
                self.containers.push(container);
            }
        }
        Ok(())
    }

    /// Whether every body may be used without a [`fetch`](Self::fetch).
    #[inline]
    pub fn is_loaded(&self) -> bool {
        self.unread.is_empty()
    }

    /// Reads the bodies of one chunk's containers.
    #[inline]
    pub fn fetch(&self, chunk: usize) -> Result<()> {
        if self.is_loaded() { Ok(()) } else { self.fetch_unread(chunk) }
    }

    #[inline(never)]
    fn fetch_unread(&self, chunk: usize) -> Result<()> {
        let mut bodies =
            self.unread.iter().filter(|(_, _, chunks)| chunks.contains(&chunk)).filter_map(
                |&(slots_at, file, _)| {
                    Some((
                        file,
                        file.extent_of(
                            self.containers.get(self.slots[slots_at + chunk] as usize)?.set.body,
                        ),
                    ))
                },
            );
        bodies.clone().for_each(|(file, extent)| file.want(extent));
        bodies.try_for_each(|(file, extent)| file.read(extent).map(drop))
    }

    #[inline(always)]
    pub fn get(&self, list: List, chunk: usize) -> Option<&Container<'a>> {
        self.containers.get(self.slots[list.slots_at + chunk] as usize)
    }
}
