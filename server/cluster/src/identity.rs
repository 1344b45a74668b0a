//! What a node remembers of itself, outside every group.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::upkeep::Place;
use crate::{GroupId, NodeId};

/// The file's name in the member's folder.
pub(crate) const IDENTITY: &str = "node";

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Identity {
    pub version: u32,
    pub cluster: u64,
    pub node: NodeId,
    /// Counts the starts, so that a later address, ticket or replica outranks an earlier one.
    pub incarnation: u64,
    /// Whether the cluster began with this node.
    pub is_founder: bool,
    /// The groups of which it has had a replica. It must not found one again, its votes forgotten.
    pub founded: BTreeMap<GroupId, Place>,
    /// The addresses that it knows, which it needs before any group can tell it.
    pub book: Book,
}

pub(crate) type Book = BTreeMap<NodeId, Contact>;

/// Where a node listens for the others.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Contact {
    /// The start at which it did.
    pub incarnation: u64,
    /// The host and port.
    pub address: String,
}

impl Identity {
    /// Notes an address, unless a later one is known.
    pub fn learn(&mut self, node: NodeId, contact: &Contact) {
        if self.book.get(&node).is_none_or(|known| known.incarnation < contact.incarnation) {
            self.book.insert(node, contact.clone());
        }
    }
}
