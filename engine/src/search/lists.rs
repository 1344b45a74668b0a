//! The posting lists of a query's terms, across all segments.

use crate::kernels::{Container, SetAlgebra};
use crate::segment::TermEntry;
use crate::snapshot::FieldView;
use crate::{Result, Snapshot};

/// One term's postings.
#[derive(Clone, Copy)]
pub(super) struct List {
    /// Where its slots start.
    slots_at: usize,
    /// Its live documents.
    pub docs: u64,
}

/// Terms are all looked up before any is loaded, so that their postings come from memory together,
/// and not at all if the dictionaries settle the query.
pub(super) struct Lists<'a> {
    /// Each entry after its list's first slot and its part's number.
    entries: Vec<(usize, usize, TermEntry)>,
    /// For each list and chunk, an index into `containers`, or one past any.
    slots: Vec<u32>,
    slots_needed: usize,
    containers: Vec<Container<'a>>,
}

impl<'a> Lists<'a> {
    pub fn new() -> Self {
        Self {
            entries: Vec::with_capacity(16),
            slots: Vec::new(),
            slots_needed: 0,
            containers: Vec::new(),
        }
    }

    /// The list of a term that some live document holds.
    pub fn look_up(
        &mut self,
        snapshot: &Snapshot,
        field: &FieldView,
        term: &str,
        sets: &mut SetAlgebra,
    ) -> Result<Option<List>> {
        let mut list = List { slots_at: self.slots_needed, docs: 0 };
        for (number, terms) in &field.terms {
            let (part, file) = (&snapshot.parts[*number], &snapshot.parts[*number].segment.file);
            let Some((_, entry)) = terms.get(file, term.as_bytes())? else { continue };
            (0..entry.postings.len.div_ceil(64).min(4))
                .for_each(|line| file.prefetch(entry.postings.start.wrapping_add(64 * line)));
            let deleted = match part.deletions.len() {
                0 => 0,
                _ => part.deletions.count_term(&part.segment, &entry, sets)?,
            };
            if entry.docs > deleted {
                list.docs += u64::from(entry.docs - deleted);
                self.entries.push((list.slots_at, *number, entry));
            }
        }
        self.slots_needed += if list.docs > 0 { snapshot.chunks.len() } else { 0 };
        Ok((list.docs > 0).then_some(list))
    }

    /// Reads the headers of all lists.
    pub fn load(&mut self, snapshot: &'a Snapshot) -> Result<()> {
        self.slots = vec![u32::MAX; self.slots_needed];
        let most = |&(_, part, entry): &(_, usize, TermEntry)| {
            snapshot.parts[part].segment.chunks().len().min(entry.docs as usize)
        };
        self.containers = Vec::with_capacity(self.entries.iter().map(most).sum());
        for (slots_at, part, entry) in &self.entries {
            let part = &snapshot.parts[*part];
            let mut containers = part.segment.containers(entry)?;
            while let Some((chunk, container)) = containers.next()? {
                self.slots[slots_at + part.first_chunk + chunk] = self.containers.len() as u32;
                self.containers.push(container);
            }
        }
        Ok(())
    }

    #[inline(always)]
    pub fn get(&self, list: List, chunk: usize) -> Option<&Container<'a>> {
        self.containers.get(self.slots[list.slots_at + chunk] as usize)
    }
}
