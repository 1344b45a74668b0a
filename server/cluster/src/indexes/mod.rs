//! The requests about indexes, which any node answers.

mod fields;
mod reading;
mod writing;

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::{join_all, try_join_all};
use nostos_api::{Error, Result};
use nostos_engine::replica::{Download, Replica};
use nostos_engine::{Index, Mapping, Snapshot};
use serde::{Deserialize, Serialize};

pub use reading::Moment;
pub(crate) use reading::{Again, Open};
pub(crate) use writing::{Get, Refresh, Write};

use crate::calls::{Call, Context, LONG, Retry};
use crate::failure::{Answer, Failure};
use crate::group::{Barrier, Fetch, Resumable};
use crate::meta::{Amendment, is_stale};
use crate::{Cluster, IndexMeta};

/// Work on the files of each replica of an index.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Chore {
    /// Moves the writes from the log into segment files.
    Flush,
    /// Merges into at most this many segments.
    Compact(usize),
    /// Checks every file. A replica that is damaged is then rebuilt.
    Verify,
}

impl Chore {
    /// Does it to one index. This blocks.
    pub fn run(self, index: &Index) -> nostos_engine::Result<()> {
        match self {
            Self::Flush => index.flush(),
            Self::Compact(most) => index.compact(most, |_| true),
            Self::Verify => index.verify(),
        }
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Maintain(Chore, u64);

impl Call for Maintain {
    type Reply = ();

    fn patience(&self) -> Duration {
        LONG
    }

    async fn answer(self, context: Context) -> Answer<()> {
        let (group, Self(chore, mapping_version)) = (context.group()?, self);
        group.snapshot(&context.cluster, mapping_version).await?;
        let turn = context.cluster.chores.clone().acquire_owned().await;
        let run = move |replica: &Replica| {
            let _turn = turn;
            chore.run(replica.index())
        };
        Ok(group.with(run).await.map_err(Error::from)?)
    }
}

fn to_json(mapping: &Mapping) -> String {
    serde_json::to_string(mapping).expect("a mapping is JSON")
}

impl Cluster {
    /// Makes an empty index, and waits a while for its columns to have leaders.
    pub async fn create_index(self: &Arc<Self>, name: &str, mapping: &Mapping) -> Result<()> {
        self.register(name, mapping, false).await
    }

    /// Makes the ordinary index of this name in the data folder the cluster's, without a copy.
    pub async fn adopt_index(self: &Arc<Self>, name: &str) -> Result<()> {
        let (disk, folder) = (self.host.options.disk.clone(), self.settings.data.join(name));
        let read = move || Ok(Snapshot::open_on(&*disk, &folder)?.mapping().clone());
        self.register(name, &self.host.blocking(read).await?, true).await
    }

    async fn register(self: &Arc<Self>, name: &str, mapping: &Mapping, adopts: bool) -> Result<()> {
        let (id, adopter) = (self.random(), adopts.then(|| self.node()));
        self.amend(Amendment::Create { name: name.into(), id, mapping: to_json(mapping), adopter })
            .await?;
        tracing::info!(index = name, "{}", if adopts { "adopted" } else { "created" });
        if let Some(index) = self.meta().indexes.get(name) {
            // The index is there even if this fails, and its health then tells why.
            let _ = self.on_leaders(index, |mapping_version| Barrier { mapping_version }).await;
        }
        Ok(())
    }

    /// Waits until the node can serve, and adopts the indexes that were in its data folder.
    pub(crate) async fn adopt_indexes(self: Arc<Self>) {
        let meta = loop {
            match self.fresh_meta().await {
                Ok(meta) => break meta,
                Err(error) => tracing::warn!("{error}"),
            }
        };
        for name in &self.settings.indexes {
            let is_begun = meta
                .indexes
                .get(name)
                .is_some_and(|index| index.is_adopted && self.is_to_found(index, crate::Span::ALL));
            if !is_begun && let Err(error) = self.adopt_index(name).await {
                tracing::error!(index = name, "the folder is not served: {error}");
            }
        }
    }

    /// Deletes an index.
    pub async fn delete_index(self: &Arc<Self>, index: &IndexMeta) -> Result<()> {
        self.amend(Amendment::Delete { name: index.name.clone(), id: index.id }).await?;
        tracing::info!(index = index.name, "deleted");
        Ok(())
    }

    /// Replaces an index's mapping with what `change` makes of the latest, unless that is `None`.
    /// Returns the index as it is then. Each column takes the mapping when it is next used.
    pub async fn remap(
        self: &Arc<Self>,
        index: &IndexMeta,
        mut change: impl FnMut(&Mapping) -> Result<Option<Mapping>>,
    ) -> Result<Arc<IndexMeta>> {
        let (_turn, mut retry) = (self.remapping.lock().await, Retry::new());
        loop {
            let latest = self.fresh_meta().await?.latest(index)?.clone();
            let Some(mapping) = change(&latest.mapping)? else { return Ok(latest) };
            let (name, id, version) = (latest.name.clone(), latest.id, latest.mapping_version);
            match self
                .amend(Amendment::Remap { name, id, version, mapping: to_json(&mapping) })
                .await
            {
                Ok(()) => {
                    let (mapping, mapping_version) = (Arc::new(mapping), version + 1);
                    return Ok(Arc::new(IndexMeta {
                        mapping,
                        mapping_version,
                        ..(*latest).clone()
                    }));
                }
                Err(Failure::Refused(error)) if is_stale(&error) => {
                    retry.after(error.into()).await?
                }
                Err(failure) => return Err(failure.into()),
            }
        }
    }

    /// Makes every acknowledged write visible to the searches of all nodes.
    pub async fn refresh(self: &Arc<Self>, index: &IndexMeta) -> Result<()> {
        self.on_leaders(index, |mapping_version| Refresh { mapping_version }).await.map(drop)
    }

    /// Does a chore on every replica that can be reached, and on at least one of each column.
    pub async fn maintain(self: &Arc<Self>, index: &IndexMeta, chore: Chore) -> Result<()> {
        self.refresh(index).await?;
        self.across_splits(index, async |index| {
            let on_column = async |column: &crate::Column| {
                let call =
                    |&node| self.call(node, column.group, Maintain(chore, index.mapping_version));
                let (mut any, answers) =
                    (Err(Failure::Moved), join_all(column.settled.iter().map(call)));
                for answer in answers.await {
                    match answer {
                        Err(failure) if !failure.is_passing() => return Err(failure),
                        answer => any = any.or(answer),
                    }
                }
                any
            };
            try_join_all(index.columns.iter().map(on_column)).await.map(drop)
        })
        .await
    }

    /// Copies every acknowledged write to one ordinary, verified index in `folder`, on this node.
    pub async fn back_up(self: &Arc<Self>, index: &IndexMeta, folder: &Path) -> Result<()> {
        let scratch = folder.with_file_name(format!(".{:x}.incoming", self.next_number()));
        let copied = self.across_splits(index, async |index| {
            let mut downloads = Vec::new();
            for column in &index.columns {
                let (group, fetch) = (column.group, Fetch { current: Some(index.mapping_version) });
                let (source, to) =
                    (self.lead(group, fetch).await?, scratch.join(group.to_string()));
                downloads.push(self.download(group, source, &to, &Resumable::default()).await?.0);
            }
            // It has to have the fields of the writes that came meanwhile.
            let mapping = Mapping::clone(&self.fresh_meta().await?.latest(&index)?.mapping);
            let folder = folder.to_owned();
            let combined =
                self.host.blocking(move || Download::combine(downloads, mapping, &folder));
            Ok(combined.await.map_err(Error::from)?)
        });
        let copied = copied.await;
        self.remove_folder(scratch).await?;
        copied
    }

    /// Calls the leader of each column. `call` is given the version of the mapping.
    async fn on_leaders<C: Call + Clone>(
        self: &Arc<Self>,
        index: &IndexMeta,
        call: fn(u64) -> C,
    ) -> Result<()> {
        let mut retry = Retry::new();
        loop {
            let index = self.meta().latest(index)?.clone();
            let groups: Vec<_> = index.columns.iter().map(|column| column.group).collect();
            let calls = groups.into_iter().map(|it| self.lead(it, call(index.mapping_version)));
            match try_join_all(calls).await {
                Err(failure @ Failure::Moved) => retry.after(failure).await?,
                done => return Ok(done.map(drop)?),
            }
        }
    }

    /// Does `work` with the index as it is, and again if its columns move meanwhile.
    async fn across_splits<T>(
        &self,
        index: &IndexMeta,
        mut work: impl AsyncFnMut(Arc<IndexMeta>) -> Answer<T>,
    ) -> Result<T> {
        let mut retry = Retry::new();
        loop {
            match work(self.meta().latest(index)?.clone()).await {
                Err(Failure::Refused(error)) => return Err(error),
                Err(failure) => retry.after(failure).await?,
                Ok(done) => return Ok(done),
            }
        }
    }
}
