//! Rebuilds a damaged replica from a sibling.
//!
//! If its log and vote are sound, only its documents are replaced, and it stays the member that it
//! was. So it needs no majority. Otherwise it gives way to a new replica, once a leader has shown
//! that the group does without it. A replica that has no sound sibling is never touched.

use std::time::Duration;

use tokio::time::Instant;

use super::keeper::Keeper;
use crate::NodeId;
use crate::failure::{Answer, Failure};
use crate::group::{Applied, Fetch, LogStore, Resumable};

/// Meanwhile the replica serves what it can, if it opens at all.
const RETRY: Duration = Duration::from_secs(5);

impl Keeper {
    pub async fn mend(&mut self, generation: u64) {
        self.mend_at = match self.try_mending(generation).await {
            Ok(()) => {
                tracing::info!(group = %self.id, "a damaged replica is rebuilt from a sibling");
                None
            }
            Err(failure) => {
                tracing::debug!(group = %self.id, "cannot rebuild a replica yet: {failure}");
                Some(Instant::now() + RETRY)
            }
        };
    }

    async fn try_mending(&mut self, generation: u64) -> Answer<()> {
        let mut siblings = self.cluster.holders(self.id)?;
        siblings
            .retain(|&node| node != self.cluster.node() && !self.cluster.routes.has_failed(node));
        if siblings.is_empty() {
            return Err(Failure::unavailable("no sibling is there"));
        }
        if let Some(running) = &self.running {
            running.group.resign().await;
        }
        self.close().await;
        let (host, folder) =
            (self.cluster.host.clone(), self.cluster.replica_folder(self.id, generation));
        let read = move || LogStore::open(&host, &folder, Applied::read(&host, &folder)?.position);
        match self.cluster.host.blocking(read).await.map(drop) {
            Ok(()) => {}
            Err(nostos_engine::Error::Io { cause, .. }) => return Err(Failure::unavailable(cause)),
            Err(_) => {
                self.is_member(generation).await?;
                return self.discard().await;
            }
        }
        let mut last = Err(Failure::Moved);
        for sibling in siblings {
            last = self.copy_from(sibling, generation).await;
            if last.is_ok() {
                break;
            }
        }
        last
    }

    async fn copy_from(&self, sibling: NodeId, generation: u64) -> Answer<()> {
        let (cluster, incoming) = (&self.cluster, self.cluster.incoming(self.id));
        let source = cluster.call(sibling, self.id, Fetch { current: None }).await?;
        let (download, _) =
            cluster.download(self.id, source, &incoming, &Resumable::default()).await?;
        let folder = cluster.replica_folder(self.id, generation);
        let install =
            move || download.fits_log(&folder).then(|| download.install(&folder)).transpose();
        cluster.host.blocking(install).await?.ok_or(Failure::unavailable("the sibling lags"))?;
        Ok(cluster.remove_folder(incoming).await?)
    }
}
