//! What all nodes agree on: who they are, which indexes there are, and where their columns belong.

mod amend;
pub mod placement;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::Arc;

use nostos_api::{Error, Result};
use nostos_engine::Mapping;
use serde::{Deserialize, Serialize};

pub(crate) use amend::{Amendment, is_stale};

use crate::identity::Contact;
use crate::{GroupId, NodeId, Span};

/// The state of the meta group.
#[derive(Clone, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Meta {
    /// The members.
    pub nodes: BTreeMap<NodeId, Member>,
    /// Those that are to vote in the meta group. The others only follow it.
    pub voters: BTreeSet<NodeId>,
    /// Former members, to which no node listens.
    pub removed: BTreeSet<NodeId>,
    /// By name.
    pub indexes: BTreeMap<String, Arc<IndexMeta>>,
    /// By name.
    pub records: BTreeMap<String, Record>,
}

/// A node.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Member {
    /// Where the other nodes reach it.
    pub contact: Contact,
    /// Where clients reach it.
    pub http: String,
    /// What placement makes of it.
    pub standing: Standing,
}

/// Whether a node is given replicas, and keeps them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Standing {
    /// It takes its share.
    Active,
    /// It was not heard of for some seconds. It keeps what it has.
    Silent,
    /// It was not heard of for long. It is replaced wherever another node can take over.
    Away,
    /// It gives up all that it has, and is then removed.
    Leaving,
}

/// An index.
#[derive(Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct IndexMeta {
    /// Its name.
    pub name: String,
    /// Random, so that an index that is made again is another.
    pub id: u64,
    /// With the fields of every write so far.
    pub mapping: Arc<Mapping>,
    /// Counts the changes of the mapping, from 1.
    pub mapping_version: u64,
    /// The nodes that found its first columns, in the order of those.
    pub(crate) founders: Vec<(Span, BTreeSet<NodeId>)>,
    /// Whether its one founder has its documents already, in an ordinary index of its name.
    pub(crate) is_adopted: bool,
    /// In the order of their spans, which cover all hashes.
    pub columns: Vec<Column>,
}

/// The documents whose ids have their hash in a span.
#[derive(Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Column {
    /// Its group.
    pub group: GroupId,
    /// Its hashes.
    pub span: Span,
    /// The nodes that are to have it.
    pub wanted: BTreeSet<NodeId>,
    /// The nodes that vote in its group or are about to, as its leader last told.
    pub settled: BTreeSet<NodeId>,
    /// The term of that leader.
    pub(crate) settled_term: u64,
}

/// A small value of the server's, such as its aliases or its keys.
#[derive(Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Record {
    /// Counts its changes. One that was never set has 0.
    pub version: u64,
    /// The value.
    pub json: Arc<str>,
}

impl Meta {
    /// The index of this name.
    pub fn index(&self, name: &str) -> Result<&Arc<IndexMeta>> {
        self.indexes.get(name).ok_or_else(|| Error::no_index(name))
    }

    /// The index as it is now, unless it was deleted.
    pub fn latest(&self, index: &IndexMeta) -> Result<&Arc<IndexMeta>> {
        let same = self.indexes.get(&index.name).filter(|latest| latest.id == index.id);
        same.ok_or_else(|| Error::no_index(&index.name))
    }

    pub(crate) fn columns(&self) -> impl Iterator<Item = (&Arc<IndexMeta>, &Column)> {
        self.indexes.values().flat_map(|index| index.columns.iter().map(move |it| (index, it)))
    }

    pub(crate) fn column(&self, group: GroupId) -> Option<(&Arc<IndexMeta>, &Column)> {
        self.columns().find(|(_, column)| column.group == group)
    }

    pub(crate) fn has_data_on(&self, node: NodeId) -> bool {
        self.columns().any(|(_, column)| column.settled.contains(&node))
    }

    /// The copies of the meta state: as many as any index has, and at least three.
    pub(crate) fn copies(&self) -> usize {
        self.indexes.values().map(|index| index.mapping.grid().copies).fold(3, usize::max)
    }
}

impl fmt::Display for Standing {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(["active", "silent", "away", "leaving"][*self as usize])
    }
}

impl IndexMeta {
    pub(crate) fn founders_of(&self, span: Span) -> Option<&BTreeSet<NodeId>> {
        let at = self.founders.binary_search_by_key(&span.first, |(span, _)| span.first).ok()?;
        Some(&self.founders[at]).filter(|founded| founded.0 == span).map(|(_, nodes)| nodes)
    }

    /// The number of the column that a hash belongs to.
    pub(crate) fn column_of(&self, hash: u32) -> usize {
        self.columns.partition_point(|column| column.span.last < hash)
    }
}
