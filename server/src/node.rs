//! What all requests share, and where their work runs.

use std::sync::Arc;

use nostos_api::{Error, Reply, Result, Search};
use nostos_engine::{Index, Snapshot};
use tokio::sync::Semaphore;

use crate::catalog::Catalog;

/// The most bytes of request bodies that are held at once.
const BODY_BUDGET_BYTES: usize = 256 << 20;

/// The most pieces of blocking work that run or wait.
const MAX_BLOCKING: usize = 4096;

pub(crate) struct Node {
    pub catalog: Catalog,
    /// One permit for each byte of a body.
    pub body_budget: Arc<Semaphore>,
    blocking: Arc<Semaphore>,
}

impl Node {
    pub fn new(catalog: Catalog) -> Self {
        let [body_budget, blocking] =
            [BODY_BUDGET_BYTES, MAX_BLOCKING].map(Semaphore::new).map(Arc::new);
        Self { catalog, body_budget, blocking }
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
    ///
    /// It runs on the connection's thread: most take less time than waking another.
    pub async fn search(
        &self,
        index: String,
        snapshot: Arc<Snapshot>,
        search: Search,
    ) -> Result<Reply> {
        search.run(&index, &snapshot)
    }
}
