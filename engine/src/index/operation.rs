//! What a write asks for, what comes of it, and its bytes in a log entry.

use serde::{Deserialize, Serialize};

use crate::encoding::{Put, Reader};
use crate::{Document, Error, Result, check_id};

/// One item of a write.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Operation<'a> {
    /// The document's id.
    pub id: &'a str,
    /// What to do with the document.
    pub action: Action<'a>,
    /// Fails with [`Error::Conflict`] unless the document exists and has this sequence number.
    pub if_seq_no: Option<u64>,
}

/// What to do with a document. Sources are JSON objects.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action<'a> {
    /// Adds the document, or replaces it.
    Put(&'a str),
    /// Adds the document, or fails with [`Error::Conflict`] if it exists.
    Create(&'a str),
    /// Changes some of the document's fields.
    Update {
        /// The new fields. Objects are merged recursively, and all other values are replaced.
        doc: &'a str,
        /// The document to add if there is none: `doc` again, for Elasticsearch's `doc_as_upsert`.
        /// Without it, the update then fails with [`Error::DocumentMissing`].
        upsert: Option<&'a str>,
        /// Whether an update that changes nothing is an [`Effect::Noop`].
        detect_noop: bool,
    },
    /// Deletes the document.
    Delete,
}

/// What an operation did.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Effect {
    /// It added a document.
    Created,
    /// It replaced a document.
    Updated,
    /// It deleted a document.
    Deleted,
    /// It found nothing to delete.
    NotFound,
    /// It left the document as it was.
    Noop,
}

/// The result of an operation that succeeded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Outcome {
    /// What it did.
    pub effect: Effect,
    /// Its place among the index's writes. A noop has the document's.
    pub seq_no: u64,
    /// The writes of this id since it last had no document, this one included.
    pub version: u64,
}

/// A document as it is stored.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct StoredDocument {
    /// The sequence number of the write that made it.
    pub seq_no: u64,
    /// Its version, from 1.
    pub version: u64,
    /// Its JSON, unless the mapping turns sources off.
    pub source: Option<String>,
}

/// The first byte of a payload of operations. An empty payload does nothing.
pub(super) const OPERATIONS: u8 = 1;
/// The first byte of a payload that adds to the mapping. JSON follows.
pub(super) const MAPPINGS: u8 = 2;
/// The first byte of a payload that changes settings. JSON follows.
pub(super) const SETTINGS: u8 = 3;

const KIND: u8 = 0b11;
const CONDITIONAL: u8 = 1 << 2;
const UPSERT: u8 = 1 << 3;
const DETECT_NOOP: u8 = 1 << 4;

impl<'a> Operation<'a> {
    /// An operation without a condition.
    pub fn new(id: &'a str, action: Action<'a>) -> Self {
        Self { id, action, if_seq_no: None }
    }

    /// Adds or replaces a document.
    pub fn put(id: &'a str, source: &'a str) -> Self {
        Self::new(id, Action::Put(source))
    }

    /// Deletes a document.
    pub fn delete(id: &'a str) -> Self {
        Self::new(id, Action::Delete)
    }

    fn sources(&self) -> impl Iterator<Item = &'a str> {
        let sources = match self.action {
            Action::Put(source) | Action::Create(source) => [Some(source), None],
            Action::Update { doc, upsert, .. } => [Some(doc), upsert],
            Action::Delete => [None, None],
        };
        sources.into_iter().flatten()
    }

    /// The most bytes that this takes in a payload.
    pub(super) fn bytes(&self) -> usize {
        20 + self.id.len() + self.sources().map(str::len).sum::<usize>()
    }

    /// Checks all that depends on no index, and shows `visit` each document.
    pub fn check(&self, mut visit: impl FnMut(&Document)) -> Result<()> {
        check_id(self.id)?;
        if self.if_seq_no.is_some() && matches!(self.action, Action::Create(_)) {
            return Err(Error::InvalidDocument("a create cannot have if_seq_no".into()));
        }
        self.sources().try_for_each(|source| Document::parse(source).map(|parsed| visit(&parsed)))
    }

    pub(super) fn encode(&self, out: &mut Vec<u8>) {
        let flag = |set: bool, bit: u8| if set { bit } else { 0 };
        let tag = match self.action {
            Action::Put(_) => 0,
            Action::Create(_) => 1,
            Action::Update { upsert, detect_noop, .. } => {
                2 | flag(upsert.is_some(), UPSERT) | flag(detect_noop, DETECT_NOOP)
            }
            Action::Delete => 3,
        };
        out.push(tag | flag(self.if_seq_no.is_some(), CONDITIONAL));
        out.put_string(self.id.as_bytes());
        out.extend(self.if_seq_no.into_iter().flat_map(u64::to_le_bytes));
        self.sources().for_each(|source| out.put_string(source.as_bytes()));
    }

    /// A payload of operations, for [`Change::Operations`](crate::replica::Change::Operations).
    pub fn encode_all(operations: impl Iterator<Item = Self> + Clone) -> Vec<u8> {
        let bytes: usize = operations.clone().map(|operation| operation.bytes()).sum();
        let mut payload = Vec::with_capacity(1 + bytes);
        payload.push(OPERATIONS);
        operations.for_each(|operation| operation.encode(&mut payload));
        payload
    }

    /// The operations of a payload, or `None` if it is malformed.
    pub fn decode_all(payload: &'a [u8]) -> Option<Vec<Self>> {
        let (mut reader, mut operations) = (Reader(payload), Vec::new());
        reader.u8().is_none_or(|kind| kind == OPERATIONS).then_some(())?;
        while !reader.is_empty() {
            operations.push(Self::decode(&mut reader)?);
        }
        Some(operations)
    }

    fn decode(reader: &mut Reader<'a>) -> Option<Self> {
        let text = |reader: &mut Reader<'a>| str::from_utf8(reader.string()?).ok();
        let (tag, id) = (reader.u8().filter(|&tag| tag < 2 * DETECT_NOOP)?, text(reader)?);
        let if_seq_no = if tag & CONDITIONAL == 0 { None } else { Some(reader.u64()?) };
        let action = match tag & KIND {
            0 => Action::Put(text(reader)?),
            1 => Action::Create(text(reader)?),
            2 => Action::Update {
                doc: text(reader)?,
                upsert: if tag & UPSERT == 0 { None } else { Some(text(reader)?) },
                detect_noop: tag & DETECT_NOOP != 0,
            },
            _ => Action::Delete,
        };
        Some(Self { id, action, if_seq_no })
    }
}
