//! The writes that no segment holds yet: the latest state of each id that they touched.
//!
//! A delta only stores text. Analysis waits until it is sealed, which happens outside every lock
//! that a write takes.

use std::ops::Range;

use hashbrown::HashTable;

use super::filter::HashedId;
use crate::invert::{Inverter, Stamp};
use crate::segment::{PageWriter, Sealed};
use crate::{Document, Mapping, Result};

/// The document that an id had before a delta.
#[derive(Clone, Copy)]
pub(super) enum Replaced {
    Nothing,
    /// One in an earlier delta.
    Unsealed,
    /// One that had this rank in the segment of this number. A merge may have moved it since.
    Sealed {
        segment: u64,
        rank: u32,
    },
}

struct Record {
    hash: u64,
    id: Range<usize>,
    /// `None` if the document is deleted.
    document: Option<(Stamp, Range<usize>)>,
    replaced: Replaced,
}

#[derive(Default)]
pub(super) struct Delta {
    text: String,
    records: Vec<Record>,
    by_id: HashTable<u32>,
}

impl Delta {
    fn find(&self, id: HashedId) -> Option<usize> {
        let is_it = |&at: &u32| self.text[self.records[at as usize].id.clone()] == *id.id;
        self.by_id.find(id.hash, is_it).map(|&at| at as usize)
    }

    /// `None` if the id is untouched, and `Some(None)` if it is deleted.
    pub fn get(&self, id: HashedId) -> Option<Option<(Stamp, &str)>> {
        let document = self.records[self.find(id)?].document.clone();
        Some(document.map(|(stamp, source)| (stamp, &self.text[source])))
    }

    fn store(&mut self, text: &str) -> Range<usize> {
        self.text.push_str(text);
        self.text.len() - text.len()..self.text.len()
    }

    /// Gives an id a document, or none. Only the first call for an id says what it `replaced`.
    pub fn set(&mut self, id: HashedId, document: Option<(Stamp, &str)>, replaced: Replaced) {
        let document = document.map(|(stamp, source)| (stamp, self.store(source)));
        if let Some(at) = self.find(id) {
            self.records[at].document = document;
            return;
        }
        let record = Record { hash: id.hash, id: self.store(id.id), document, replaced };
        let (at, records) = (self.records.len() as u32, &mut self.records);
        records.push(record);
        self.by_id.insert_unique(id.hash, at, |&at| records[at as usize].hash);
    }

    /// Each id that the delta touched, with what it had before.
    pub fn replaced(&self) -> impl Iterator<Item = (HashedId<'_>, Replaced)> {
        self.records.iter().map(|record| {
            (HashedId { id: &self.text[record.id.clone()], hash: record.hash }, record.replaced)
        })
    }

    /// Writes the documents as segments, each to the next of `files`. Inverting one takes about
    /// `memory_bytes` at most.
    pub fn invert<T>(
        &self,
        mapping: &Mapping,
        memory_bytes: usize,
        mut files: impl FnMut() -> (T, PageWriter),
    ) -> Result<Vec<(T, Sealed)>> {
        let documents = self.records.iter().filter_map(|record| {
            record.document.clone().map(|(stamp, source)| (record.id.clone(), stamp, source))
        });
        let (mut documents, mut segments) = (documents.peekable(), Vec::new());
        while documents.peek().is_some() {
            let (name, file) = files();
            let mut inverter = Inverter::new(file);
            for (id, stamp, source) in documents.by_ref() {
                inverter.add(
                    mapping,
                    &self.text[id],
                    stamp,
                    &Document::parse(&self.text[source])?,
                )?;
                if inverter.memory() >= memory_bytes {
                    break;
                }
            }
            segments.push((name, inverter.finish()?));
        }
        Ok(segments)
    }
}
