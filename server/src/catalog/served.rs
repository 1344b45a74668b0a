//! An index, on a lone node or in a cluster.

use std::path::Path;
use std::sync::Arc;

use nostos_api::{Error, Refresh, Reply, Result, Search};
use nostos_cluster::{Chore, IndexMeta};
use nostos_engine::{Index, Mapping, Operation, Outcome, StoredDocument};
use serde_json::Value;

use super::View;
use crate::member::Member;
use crate::node::Node;

/// Its calls that are not async block.
#[derive(Clone)]
pub(crate) enum Served {
    Alone(Arc<Index>),
    Spread(Member, Arc<IndexMeta>),
}

impl Served {
    /// Searches the index as it is now. `parse` may be called again.
    pub async fn search(
        self,
        node: &Node,
        name: String,
        parse: impl Fn(&Mapping) -> Result<Search>,
    ) -> Result<Reply> {
        match self {
            Self::Alone(index) => {
                let snapshot = index.snapshot();
                let search = parse(snapshot.mapping())?;
                node.search(name, snapshot, search).await
            }
            Self::Spread(member, index) => member.cluster.search(index, parse).await,
        }
    }

    /// The index as searches see it now.
    pub async fn view(self, name: String) -> Result<View> {
        Ok(match self {
            Self::Alone(index) => {
                View::Alone { name, snapshot: index.snapshot(), index: Arc::downgrade(&index) }
            }
            Self::Spread(member, index) => {
                let moment = member.cluster.pin(index).await?;
                View::Spread(member, moment)
            }
        })
    }

    /// With the fields of every acknowledged write. This does not block.
    pub fn mapping(&self) -> Arc<Mapping> {
        match self {
            Self::Alone(index) => index.mapping(),
            Self::Spread(_, index) => index.mapping.clone(),
        }
    }

    pub fn write(
        &self,
        operations: &[Operation],
        refresh: Refresh,
    ) -> Result<Vec<Result<Outcome>>> {
        let index = match self {
            Self::Alone(index) => index,
            Self::Spread(member, index) => {
                return member.wait(member.cluster.write(
                    index,
                    operations,
                    refresh > Refresh::Later,
                ));
            }
        };
        let outcomes = index.write(operations)?.into_iter().map(|outcome| Ok(outcome?)).collect();
        let refreshed = match refresh {
            Refresh::Later => Ok(()),
            Refresh::Now => index.refresh(),
            Refresh::Wait => index.wait_for_refresh(),
        };
        // Whatever the cause, the status must not tell the client that nothing was written.
        refreshed.map(|()| outcomes).map_err(|cause| {
            let reason = format!("the write is durable, but the refresh failed: {cause}");
            Error::new(500, "refresh_failed_engine_exception", reason)
        })
    }

    pub fn get(&self, id: &str) -> Result<Option<StoredDocument>> {
        match self {
            Self::Alone(index) => Ok(index.get(id)?),
            Self::Spread(member, index) => member.wait(member.cluster.get(index, id)),
        }
    }

    pub fn put_mapping(&self, mappings: &Value) -> Result<()> {
        self.remap(mappings, Index::put_mapping, Mapping::merged)
    }

    pub fn put_settings(&self, settings: &Value) -> Result<()> {
        self.remap(settings, Index::put_settings, Mapping::with_settings)
    }

    fn remap(
        &self,
        json: &Value,
        put: fn(&Index, &Value) -> nostos_engine::Result<()>,
        change: fn(&Mapping, &Value) -> nostos_engine::Result<Mapping>,
    ) -> Result<()> {
        let (member, index) = match self {
            Self::Alone(index) => return Ok(put(index, json)?),
            Self::Spread(member, index) => (member, index),
        };
        let changed = |old: &Mapping| Ok(Some(change(old, json)?).filter(|new| new != old));
        member.wait(member.cluster.remap(index, changed))?;
        self.refresh()
    }

    pub fn refresh(&self) -> Result<()> {
        match self {
            Self::Alone(index) => Ok(index.refresh()?),
            Self::Spread(member, index) => member.wait(member.cluster.refresh(index)),
        }
    }

    pub fn maintain(&self, chore: Chore) -> Result<()> {
        match self {
            Self::Alone(index) => Ok(chore.run(index)?),
            Self::Spread(member, index) => member.wait(member.cluster.maintain(index, chore)),
        }
    }

    /// Copies every acknowledged write to an ordinary index in `folder`.
    pub fn back_up(&self, folder: &Path) -> Result<()> {
        match self {
            Self::Alone(index) => Ok(index.back_up(folder)?),
            Self::Spread(member, index) => member.wait(member.cluster.back_up(index, folder)),
        }
    }
}
