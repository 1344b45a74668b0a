//! What all requests share, and where their work runs.

use std::net::SocketAddr;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;
use std::{fs, io};

use nostos_api::{Error, Reply, Result, Search};
use nostos_engine::{Executor, Snapshot};
use tokio::sync::Semaphore;

use crate::access::Keys;
use crate::catalog::{Catalog, Folder};
use crate::http::Groups;
use crate::member::Member;
use crate::metrics::Metrics;
use crate::paging::Pins;
use crate::record::Keeping;
use crate::repository::Repositories;
use crate::{Config, about};

/// The most bytes of request bodies that are held at once.
const BODY_BUDGET_BYTES: usize = 256 << 20;

/// The most pieces of blocking work that run or wait.
const MAX_BLOCKING: usize = 4096;

pub(crate) struct Node {
    pub catalog: Catalog,
    pub executor: Arc<Executor>,
    pub keys: Keys,
    pub repositories: Repositories,
    pub pins: Pins,
    pub metrics: Metrics,
    /// How long a client may keep the daemon waiting.
    pub patience: Duration,
    /// One permit for each byte of a body.
    pub body_budget: Arc<Semaphore>,
    pub groups: Groups,
    blocking: Arc<Semaphore>,
}

impl Node {
    /// Clients reach the node at `address`.
    pub async fn open(config: &Config, address: SocketAddr) -> io::Result<Self> {
        let options = config.index_options()?;
        let folder = Folder::open(&config.data, options).map_err(about(config.data.display()))?;
        let read = |path| fs::read_to_string(path).map_err(about(Path::display(path)));
        let admin_token = config.admin_key_file.as_deref().map(read).transpose()?;
        let is_loopback = address.ip().to_canonical().is_loopback();
        let needs_keys = !is_loopback || config.require_keys || admin_token.is_some();
        let [body_budget, blocking] =
            [BODY_BUDGET_BYTES, MAX_BLOCKING].map(Semaphore::new).map(Arc::new);
        let executor = Arc::new(config.executor()?);
        let member = Member::start(config, &folder, executor.clone(), address).await?;
        let keeping =
            &member.clone().map_or(Keeping::Folder(config.data.clone()), Keeping::Cluster);
        Ok(Self {
            catalog: Catalog::new(folder, member, keeping)?,
            executor,
            keys: Keys::open(keeping, admin_token.as_deref().map(str::trim), needs_keys)?,
            repositories: Repositories::open(keeping, config.snapshot_dir.as_deref())?,
            pins: Pins::default(),
            metrics: Metrics::default(),
            patience: Duration::from_secs(config.client_timeout.get().into()),
            body_budget,
            groups: Groups::default(),
            blocking,
        })
    }

    /// Waits until this node has every change of indexes, aliases and keys that was answered.
    pub async fn catch_up(&self) -> Result<()> {
        let Some(member) = &self.catalog.member else { return Ok(()) };
        member.cluster.fresh_meta().await.map(drop)
    }

    /// Ends when the node is removed from its cluster.
    pub async fn removed(&self) {
        match &self.catalog.member {
            Some(member) => member.cluster.removed().await,
            None => std::future::pending().await,
        }
    }

    /// Makes the first key if it is needed. A node that waits for its cluster does so later.
    pub async fn ensure_admin(self: &Arc<Self>) -> io::Result<()> {
        let (node, member) = (self.clone(), self.catalog.member.as_ref());
        let made = tokio::spawn(async move {
            while node.catch_up().await.is_err() {}
            tokio::task::spawn_blocking(move || node.keys.ensure_admin()).await?
        });
        if member.is_some_and(|it| it.cluster.leased_meta().is_none()) {
            Ok(())
        } else {
            made.await?
        }
    }

    /// Starts work that waits for the disk, or takes long, away from the connections' threads.
    ///
    /// Each piece has a thread, so that writers wait side by side and share the log's syncs. It
    /// runs to its end even if the result is dropped.
    pub fn blocking<T, W>(&self, work: W) -> impl Future<Output = Result<T>> + use<T, W>
    where
        T: Send + 'static,
        W: FnOnce() -> Result<T> + Send + 'static,
    {
        let task = self.blocking.clone().try_acquire_owned().map(|permit| {
            tokio::task::spawn_blocking(move || {
                let _permit = permit;
                work()
            })
        });
        async {
            let task = task.map_err(|_| Error::busy("too many requests wait; try again"))?;
            task.await.map_err(|cause| Error::new(500, "exception", cause.to_string()))?
        }
    }

    /// Runs a search and writes its reply.
    pub async fn search(
        &self,
        index: String,
        snapshot: Arc<Snapshot>,
        search: Search,
    ) -> Result<Reply> {
        execute(&self.executor, search.patience(), move || search.run(&index, &snapshot)).await
    }
}

/// Runs work that searches on the executor. It is cancelled if the result is dropped, as it is when
/// the client leaves.
pub(crate) async fn execute<T: Send + 'static>(
    executor: &Executor,
    timeout: Duration,
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    let (sender, receiver) = tokio::sync::oneshot::channel();
    let _job = executor.submit(Some(timeout), move || drop(sender.send(work())))?;
    // The job notices its time only once it runs.
    let outcome = tokio::time::timeout(timeout, receiver).await;
    outcome
        .map_err(|_| nostos_engine::Error::TimedOut)?
        .map_err(|_| Error::new(500, "exception", "the search failed unexpectedly"))?
}

#[cfg(test)]
mod tests {
    use clap::Parser;

    use super::*;

    #[tokio::test]
    async fn only_loopback_goes_without_keys() {
        let data = tempfile::tempdir().unwrap();
        let config = Config::parse_from(["nostosd", "--data", data.path().to_str().unwrap()]);
        for (address, is_loopback) in [("127.0.0.1:9200", true), ("0.0.0.0:9200", false)] {
            let node = Node::open(&config, address.parse().unwrap()).await.unwrap();
            assert_eq!(node.keys.authenticate(None).is_ok(), is_loopback);
        }
    }
}
