//! What all requests share, and where their work runs.

use std::sync::Arc;
use std::time::Duration;

use nostos_api::{Error, Reply, Result, Search};
use nostos_engine::{Executor, Index, Snapshot};
use tokio::sync::Semaphore;

use crate::catalog::Catalog;

/// The most bytes of request bodies that are held at once.
const BODY_BUDGET_BYTES: usize = 256 << 20;

/// The most pieces of blocking work that run or wait.
const MAX_BLOCKING: usize = 4096;

/// How long a search may take, unless its request says otherwise.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);

pub(crate) struct Node {
    pub catalog: Catalog,
    pub executor: Executor,
    /// One permit for each byte of a body.
    pub body_budget: Arc<Semaphore>,
    blocking: Arc<Semaphore>,
}

impl Node {
    pub fn new(catalog: Catalog, executor: Executor) -> Self {
        let [body_budget, blocking] =
            [BODY_BUDGET_BYTES, MAX_BLOCKING].map(Semaphore::new).map(Arc::new);
        Self { catalog, executor, body_budget, blocking }
    }

    /// The index of that name.
    pub async fn index(self: &Arc<Self>, name: &str) -> Result<Arc<Index>> {
        if let Some(index) = self.catalog.peek(name) {
            return Ok(index);
        }
        let (node, name) = (self.clone(), name.to_owned());
        self.blocking(move || node.catalog.get(&name)).await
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
        let _job = self
            .executor
            .submit(timeout.or(Some(DEFAULT_TIMEOUT)), move || drop(sender.send(work())))?;
        receiver
            .await
            .map_err(|_| Error::new(500, "exception", "the search failed unexpectedly"))?
    }
}
