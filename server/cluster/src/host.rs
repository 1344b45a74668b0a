//! What a node is given to run on.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use nostos_api::Result;
use nostos_engine::IndexOptions;
use nostos_wire::{BoxFuture, ClusterKey};

/// Work for another thread.
pub type Work<T> = Box<dyn FnOnce() -> T + Send>;

/// The threads that may block.
pub trait Workers: Send + Sync + 'static {
    /// Runs work that waits for the disk, to its end.
    fn block(&self, work: Work<()>);

    /// Runs a column's part of a search, unless the future is dropped first.
    fn search(
        &self,
        timeout: Duration,
        work: Work<Result<Vec<u8>>>,
    ) -> BoxFuture<'static, Result<Vec<u8>>>;
}

/// The machine.
#[derive(Clone)]
pub struct Host {
    /// The disk, and how replicas are run on it.
    pub options: IndexOptions,
    /// The threads.
    pub workers: Arc<dyn Workers>,
    /// The source of all randomness. It has to differ between nodes, and between starts.
    pub seed: u64,
}

/// What the operator has chosen.
#[derive(Clone)]
pub struct Settings {
    /// The data folder, which the caller has locked.
    pub data: PathBuf,
    /// Where the other nodes reach this one.
    pub advertise: String,
    /// Where clients reach it, to show to people.
    pub http: String,
    /// Nodes of the cluster to join. Without any, a new node founds a cluster.
    pub join: Vec<String>,
    /// What all nodes share.
    pub key: Option<ClusterKey>,
    /// How long a node may be silent before its replicas are made anew elsewhere.
    pub replace_after: Duration,
    /// The ordinary indexes in the data folder, which become the cluster's.
    pub indexes: Vec<String>,
    /// The [records](crate::Record) that a new cluster starts with.
    pub records: BTreeMap<String, String>,
}

impl Host {
    /// Runs `work` on a thread that may block. It goes on if the future is dropped.
    pub(crate) fn blocking<T, W>(
        &self,
        work: W,
    ) -> impl Future<Output = nostos_engine::Result<T>> + Send + use<T, W>
    where
        T: Send + 'static,
        W: FnOnce() -> nostos_engine::Result<T> + Send + 'static,
    {
        let (sender, receiver) = tokio::sync::oneshot::channel();
        self.workers.block(Box::new(move || drop(sender.send(work()))));
        async { receiver.await.unwrap_or(Err(nostos_engine::Error::Cancelled)) }
    }
}
