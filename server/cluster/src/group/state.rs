//! What a group's entries say, and what they make besides documents.

use std::sync::Arc;

use bytes::Bytes;
use nostos_engine::log::Position;
use serde::{Deserialize, Serialize};

use super::types::Members;
use crate::Span;
use crate::meta::{Amendment, Meta};
use crate::tickets::{Receipts, Ticket};
use crate::upkeep::Place;

/// The payload of an entry. That of a new leader's first entry is empty.
#[derive(Serialize, Deserialize)]
pub(crate) enum Command<'a> {
    Members(Members),
    /// The coordinator has checked the operations against that version of the mapping.
    Write {
        ticket: Ticket,
        mapping_version: u64,
        refreshes: bool,
        #[serde(serialize_with = "as_bytes")]
        operations: &'a [u8],
    },
    Refresh,
    /// The index's mapping, as JSON.
    Remap {
        version: u64,
        mapping: &'a str,
    },
    /// Ends the column's writes and reads. Its members found its two halves.
    Split,
    Amend(Ticket, Amendment),
}

fn as_bytes<S: serde::Serializer>(bytes: &&[u8], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_bytes(bytes)
}

impl Command<'_> {
    pub fn encode(&self) -> Bytes {
        crate::calls::encode(self).into()
    }

    /// The members in a payload that names some. No other payload is read past its first byte.
    pub fn members_of(payload: &[u8]) -> Option<Members> {
        postcard::from_bytes(payload.strip_prefix(&[0])?).ok()
    }
}

/// It is flushed with the documents, in the manifest.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct State {
    pub members: Members,
    pub members_at: Position,
    /// The id of the column's index.
    pub index: u64,
    pub span: Span,
    pub mapping_version: u64,
    /// The last entry that every search has to see.
    pub refreshed: u64,
    pub receipts: Receipts,
    /// Where it split, and who its members were then.
    pub split: Option<(Position, Members)>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub meta: Option<Arc<Meta>>,
}

impl State {
    pub fn place(&self) -> Place {
        Place { index: self.index, span: self.span }
    }

    /// The groups that take its place, once it has split.
    pub fn halves(&self) -> impl Iterator<Item = Place> {
        let spans = self.split.iter().flat_map(|_| self.span.parts(2));
        spans.map(|span| Place { span, ..self.place() })
    }

    /// The state that the half with `span` starts with, once this one has split.
    pub fn half(&self, span: Span) -> Option<Self> {
        let (members_at, members) = self.split.clone()?;
        let refreshed = members_at.index;
        Some(Self { members, members_at, span, refreshed, split: None, ..self.clone() })
    }
}
