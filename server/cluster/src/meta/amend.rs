//! The changes of the meta state. Each depends on that state alone, so all nodes come to the same.

use std::collections::BTreeSet;
use std::sync::Arc;

use nostos_api::{Error, Result};
use nostos_engine::Mapping;
use serde::{Deserialize, Serialize};

use super::placement::{Slot, place};
use super::{Column, IndexMeta, Member, Meta, Record, Standing};
use crate::{GroupId, NodeId, Span};

const MAX_INDEXES: usize = 1000;
/// Each column takes memory and heartbeats on the nodes that have it, even when it is idle.
const MAX_COLUMNS_PER_NODE: usize = 1024;

const STALE: &str = "concurrent_modification_exception";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Amendment {
    /// A node is new, or has started again.
    Join(NodeId, Member),
    Stand(NodeId, Standing),
    /// Unless it is forced, it does nothing while the node has data.
    Remove {
        node: NodeId,
        is_forced: bool,
    },
    /// A mapping is the JSON that a manifest holds.
    Create {
        name: String,
        id: u64,
        mapping: String,
        adopter: Option<NodeId>,
    },
    Delete {
        name: String,
        id: u64,
    },
    /// Fails unless the mapping still has the `version` that the new one was made from.
    Remap {
        name: String,
        id: u64,
        version: u64,
        mapping: String,
    },
    /// Fails unless the record still has `version`.
    Record {
        name: String,
        version: u64,
        json: String,
    },
    /// Fails if it is from an earlier leader, or would give data to a node that leaves.
    Settle {
        group: GroupId,
        term: u64,
        nodes: BTreeSet<NodeId>,
    },
    /// A column's two halves are founded, and take its place.
    Split(GroupId),
}

/// Whether a change failed only because another came first.
pub(crate) fn is_stale(error: &Error) -> bool {
    error.kind == STALE
}

fn require(is_current: bool) -> Result<()> {
    let stale = || Error::new(409, STALE, "too many requests change this at once; try again");
    is_current.then_some(()).ok_or_else(stale)
}

fn read_mapping(json: &str) -> Result<Arc<Mapping>> {
    serde_json::from_str(json).map_err(|cause| Error::argument(cause.to_string()))
}

impl Amendment {
    /// Whether clients can tell, so that every node has to know before the change is answered.
    pub fn is_visible(&self) -> bool {
        use Amendment::{Create, Delete, Record, Remap};
        matches!(self, Create { .. } | Delete { .. } | Remap { .. } | Record { .. })
    }
}

impl Meta {
    /// After an error the state is as it was.
    pub(crate) fn amend(&mut self, amendment: Amendment) -> Result<()> {
        match amendment {
            Amendment::Join(node, member) => self.join(node, member),
            Amendment::Stand(node, standing) => self.stand(node, standing)?,
            Amendment::Remove { node, is_forced: false } if self.has_data_on(node) => {}
            Amendment::Remove { node, .. } => {
                self.nodes.remove(&node);
                self.removed.insert(node);
            }
            Amendment::Create { name, id, mapping, adopter } => {
                return self.create(name, id, read_mapping(&mapping)?, adopter);
            }
            Amendment::Delete { name, id } => {
                self.index_mut(&name, id)?;
                self.indexes.remove(&name);
            }
            Amendment::Remap { name, id, version, mapping } => {
                let (index, mapping) = (self.index_mut(&name, id)?, read_mapping(&mapping)?);
                require(index.mapping_version == version)?;
                let is_alike = index.mapping.grid().copies == mapping.grid().copies;
                (index.mapping, index.mapping_version) = (mapping, version + 1);
                if is_alike {
                    return Ok(());
                }
            }
            Amendment::Record { name, version, json } => {
                require(self.records.get(&name).map_or(0, |old| old.version) == version)?;
                self.records.insert(name, Record { version: version + 1, json: json.into() });
                return Ok(());
            }
            Amendment::Settle { group, term, nodes } => return self.settle(group, term, nodes),
            Amendment::Split(group) => self.edit_column(group, |index, at| {
                let (id, old) = (index.id, index.columns[at].clone());
                let half = |span| Column { group: GroupId::of(id, span), span, ..old.clone() };
                index.columns.splice(at..=at, old.span.parts(2).map(half));
            }),
        }
        self.place();
        Ok(())
    }

    fn join(&mut self, node: NodeId, mut member: Member) {
        match self.nodes.get(&node) {
            _ if self.removed.contains(&node) => return,
            Some(known) if known.contact.incarnation >= member.contact.incarnation => return,
            Some(known) if known.standing == Standing::Leaving => member.standing = known.standing,
            _ => {}
        }
        // Whoever had this address is not there, so there is no reason to wait for it.
        for other in self.nodes.values_mut() {
            if other.contact.address == member.contact.address
                && other.standing != Standing::Leaving
            {
                other.standing = Standing::Away;
            }
        }
        self.nodes.insert(node, member);
    }

    fn stand(&mut self, node: NodeId, standing: Standing) -> Result<()> {
        let is_heir = |(&id, it): (_, &Member)| id != node && it.standing == Standing::Active;
        if standing == Standing::Leaving && !self.nodes.iter().any(is_heir) {
            return Err(Error::argument("no other node is there to take over its data"));
        }
        // The leader may have found it silent just before another node took its address.
        let changes =
            |old| old != Standing::Leaving && (old, standing) != (Standing::Away, Standing::Silent);
        if let Some(member) = self.nodes.get_mut(&node).filter(|it| changes(it.standing)) {
            member.standing = standing;
        }
        Ok(())
    }

    fn create(
        &mut self,
        name: String,
        id: u64,
        mapping: Arc<Mapping>,
        adopter: Option<NodeId>,
    ) -> Result<()> {
        if self.indexes.contains_key(&name) {
            return Err(Error::index_exists(&name));
        }
        let count = if adopter.is_some() { 1 } else { mapping.grid().columns };
        if self.indexes.len() >= MAX_INDEXES || !self.has_room_for(count as usize) {
            return Err(Error::validation(format!(
                "a cluster holds at most {MAX_INDEXES} indexes, and {MAX_COLUMNS_PER_NODE} shards \
                 for each of its nodes"
            )));
        }
        if self.nodes.values().all(|member| member.standing != Standing::Active) {
            return Err(Error::busy("no node takes new shards now"));
        }
        let column = |span| {
            let (wanted, settled) = (BTreeSet::from_iter(adopter), BTreeSet::from_iter(adopter));
            Column { group: GroupId::of(id, span), span, wanted, settled, settled_term: 0 }
        };
        let index = IndexMeta {
            name: name.clone(),
            id,
            mapping,
            mapping_version: 1,
            founders: Vec::new(),
            is_adopted: adopter.is_some(),
            columns: Span::ALL.parts(count).map(column).collect(),
        };
        self.indexes.insert(name.clone(), Arc::new(index));
        self.place();
        let index = self.index_mut(&name, id)?;
        for column in &mut index.columns {
            if adopter.is_none() {
                column.settled = column.wanted.clone();
            }
            index.founders.push((column.span, column.settled.clone()));
        }
        Ok(())
    }

    fn settle(&mut self, group: GroupId, term: u64, nodes: BTreeSet<NodeId>) -> Result<()> {
        let stays = |node| self.nodes.get(node).is_some_and(|it| it.standing != Standing::Leaving);
        let is_current = self.column(group).is_some_and(|(_, column)| {
            column.settled_term <= term && nodes.difference(&column.settled).all(stays)
        });
        require(is_current)?;
        self.edit_column(group, |index, at| {
            (index.columns[at].settled, index.columns[at].settled_term) = (nodes, term);
        });
        Ok(())
    }

    pub(crate) fn has_room_for(&self, columns: usize) -> bool {
        self.columns().count() + columns <= MAX_COLUMNS_PER_NODE * self.nodes.len()
    }

    fn index_mut(&mut self, name: &str, id: u64) -> Result<&mut IndexMeta> {
        let index = self.indexes.get_mut(name).filter(|index| index.id == id);
        index.map(Arc::make_mut).ok_or_else(|| Error::no_index(name))
    }

    fn edit_column(&mut self, group: GroupId, edit: impl FnOnce(&mut IndexMeta, usize)) {
        let found = self.indexes.values_mut().find_map(|index| {
            Some((index.columns.iter().position(|column| column.group == group)?, index))
        });
        if let Some((at, index)) = found {
            edit(Arc::make_mut(index), at);
        }
    }

    fn place(&mut self) {
        let nodes = self.nodes.iter().map(|(&node, member)| (node, member.standing)).collect();
        let (group, copies) = (GroupId::META, self.copies());
        place(&nodes, &mut [Slot { group, index: 0, copies, holders: &mut self.voters }]);
        let slots = self.indexes.values_mut().map(Arc::make_mut).flat_map(|index| {
            let (id, copies) = (index.id, index.mapping.grid().copies);
            let columns = index.columns.iter_mut();
            columns.map(move |it| Slot {
                group: it.group,
                index: id,
                copies,
                holders: &mut it.wanted,
            })
        });
        place(&nodes, &mut slots.collect::<Vec<_>>());
    }
}
