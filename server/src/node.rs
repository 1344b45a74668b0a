//! What all requests share, and where their work runs.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;
use std::{fs, io};

use nostos_api::{Error, Reply, Result, Search};
use nostos_engine::{Executor, Snapshot};
use tokio::sync::Semaphore;

use crate::access::Keys;
use crate::catalog::Catalog;
use crate::http::Groups;
use crate::metrics::Metrics;
use crate::paging::Pins;
use crate::repository::Repositories;
use crate::{Config, about};

/// The most bytes of request bodies that are held at once.
const BODY_BUDGET_BYTES: usize = 256 << 20;

/// The most pieces of blocking work that run or wait.
const MAX_BLOCKING: usize = 4096;

/// How long a search may take, unless its request says otherwise.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);

pub(crate) struct Node {
    pub catalog: Catalog,
    pub executor: Executor,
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
    pub fn open(config: &Config, is_loopback: bool) -> io::Result<Self> {
        let options = config.index_options()?;
        let catalog = Catalog::open(&config.data, options).map_err(about(config.data.display()))?;
        let read = |path| fs::read_to_string(path).map_err(about(Path::display(path)));
        let admin_token = config.admin_key_file.as_deref().map(read).transpose()?;
        let needs_keys = !is_loopback || config.require_keys || admin_token.is_some();
        let [body_budget, blocking] =
            [BODY_BUDGET_BYTES, MAX_BLOCKING].map(Semaphore::new).map(Arc::new);
        Ok(Self {
            catalog,
            executor: config.executor()?,
            keys: Keys::open(&config.data, admin_token.as_deref().map(str::trim), needs_keys)?,
            repositories: Repositories::open(&config.data, config.snapshot_dir.as_deref())?,
            pins: Pins::default(),
            metrics: Metrics::default(),
            patience: Duration::from_secs(config.client_timeout.get().into()),
            body_budget,
            groups: Groups::default(),
            blocking,
        })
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

    /// Runs a search and writes its reply. Every search comes through here.
    pub async fn search(
        &self,
        index: String,
        snapshot: Arc<Snapshot>,
        search: Search,
    ) -> Result<Reply> {
        self.execute(search.timeout, move || search.run(&index, &snapshot)).await
    }

    /// Runs work that searches on the executor. It is cancelled if the result is dropped, as it is
    /// when the client leaves.
    pub async fn execute<T: Send + 'static>(
        &self,
        timeout: Option<Duration>,
        work: impl FnOnce() -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (sender, receiver) = tokio::sync::oneshot::channel();
        let timeout = timeout.unwrap_or(DEFAULT_TIMEOUT);
        let _job = self.executor.submit(Some(timeout), move || drop(sender.send(work())))?;
        // The job notices its time only once it runs.
        let outcome = tokio::time::timeout(timeout, receiver).await;
        outcome
            .map_err(|_| nostos_engine::Error::TimedOut)?
            .map_err(|_| Error::new(500, "exception", "the search failed unexpectedly"))?
    }
}

#[cfg(test)]
mod tests {
    use clap::Parser;

    use super::*;

    #[test]
    fn only_loopback_goes_without_keys() {
        let data = tempfile::tempdir().unwrap();
        let config = Config::parse_from(["nostosd", "--data", data.path().to_str().unwrap()]);
        for is_loopback in [true, false] {
            let node = Node::open(&config, is_loopback).unwrap();
            assert_eq!(node.keys.authenticate(None).is_ok(), is_loopback);
        }
    }
}
