//! What all requests share, and where their work runs.

use std::sync::Arc;

use nostos_api::{Error, Reply, Result, Search};
use nostos_engine::Snapshot;
use tokio::sync::Semaphore;

use crate::catalog::Catalog;

/// The most bytes of request bodies that are held at once.
const BODY_BUDGET_BYTES: usize = 256 << 20;

pub(crate) struct Node {
    pub catalog: Catalog,
    /// One permit for each byte of a body.
    pub body_budget: Arc<Semaphore>,
}

impl Node {
    pub fn new(catalog: Catalog) -> Self {
        Self { catalog, body_budget: Arc::new(Semaphore::new(BODY_BUDGET_BYTES)) }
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

/// Runs work that waits for the disk, or takes long, away from the connections' threads.
pub(crate) async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    let failed = |cause| Err(Error::new(500, "exception", format!("the request failed: {cause}")));
    tokio::task::spawn_blocking(work).await.unwrap_or_else(failed)
}
