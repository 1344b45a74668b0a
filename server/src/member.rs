//! Makes the daemon a node of a cluster.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, RandomState};
use std::io;
use std::net::SocketAddr;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use nostos_api::Result;
use nostos_cluster::{Cluster, Host, Settings, Work, Workers, checked};
use nostos_engine::Executor;
use nostos_engine::disk::SystemDisk;
use nostos_engine::replica::MEMBER_FOLDER;
use nostos_wire::{BoxFuture, ClusterKey, Tcp};
use tokio::net::TcpListener;
use tokio::runtime::{Builder, Handle, Runtime};

use crate::catalog::Folder;
use crate::record::NAMES as RECORDS;
use crate::{Config, about};

/// Enough to keep a disk's queue full. Each keeps some memory, and work comes from all groups at once.
const THREADS: usize = 64;

/// The cluster, for threads that may block too.
#[derive(Clone)]
pub(crate) struct Member {
    pub cluster: Arc<Cluster>,
    runtime: Handle,
}

/// The cluster has blocking threads of its own, as those of the requests may all wait for it.
struct Threads {
    pool: Option<Runtime>,
    executor: Arc<Executor>,
}

impl Workers for Threads {
    fn block(&self, work: Work<()>) {
        self.pool.iter().zip([work]).for_each(|(pool, work)| drop(pool.spawn_blocking(work)));
    }

    fn search(
        &self,
        timeout: Duration,
        work: Work<Result<Vec<u8>>>,
    ) -> BoxFuture<'static, Result<Vec<u8>>> {
        let executor = self.executor.clone();
        Box::pin(async move { crate::node::execute(&executor, timeout, work).await })
    }
}

impl Drop for Threads {
    fn drop(&mut self) {
        self.pool.take().into_iter().for_each(Runtime::shutdown_background);
    }
}

impl Member {
    /// Joins or founds a cluster, if the flags ask for one. Clients reach this node at `http`.
    pub async fn start(
        config: &Config,
        folder: &Folder,
        executor: Arc<Executor>,
        http: SocketAddr,
    ) -> io::Result<Option<Self>> {
        let Some(address) = &config.peer_listen else {
            return match config.data.join(MEMBER_FOLDER).exists() {
                true => Err(io::Error::other(format!(
                    "{} belongs to a node of a cluster; give --peer-listen",
                    config.data.display()
                ))),
                false => Ok(None),
            };
        };
        let bound = TcpListener::bind(address).await;
        let listener = bound.map_err(about(format!("cannot listen on {address}")))?;
        let settings = settings(config, folder, listener.local_addr()?, http)?;
        tracing::info!("peers reach this node at {}", settings.advertise);
        let mut pool = Builder::new_current_thread();
        let pool = Some(pool.thread_name("nostos-cluster").max_blocking_threads(THREADS).build()?);
        let (workers, seed) =
            (Arc::new(Threads { pool, executor }), RandomState::new().hash_one(()));
        let host = Host { options: folder.options.clone(), workers, seed };
        let cluster = Cluster::start(host, settings, Tcp, listener).await?;
        if cluster.leased_meta().is_some() {
            // The cluster has them now. One that stays is never read again.
            RECORDS.iter().for_each(|name| _ = std::fs::remove_file(config.data.join(name)));
        }
        Ok(Some(Self { cluster, runtime: Handle::current() }))
    }

    /// Blocks this thread, which is not the runtime's, until `work` is done.
    pub fn wait<T>(&self, work: impl Future<Output = T>) -> T {
        self.runtime.block_on(work)
    }
}

fn settings(
    config: &Config,
    folder: &Folder,
    bound: SocketAddr,
    mut http: SocketAddr,
) -> io::Result<Settings> {
    let read_key = |path: &Path| {
        let key = std::fs::read(path)
            .and_then(|it| ClusterKey::from_secret(&it).map_err(io::Error::other));
        key.map_err(about(path.display()))
    };
    let key = config.cluster_key_file.as_deref().map(read_key).transpose()?;
    if key.is_none() && !bound.ip().to_canonical().is_loopback() {
        return Err(io::Error::other(
            "off loopback, --peer-listen needs --cluster-key-file, with one secret for all nodes; \
             `openssl rand -hex 32` makes one",
        ));
    }
    if config.advertise.is_none() && bound.ip().is_unspecified() {
        return Err(io::Error::other(format!(
            "the other nodes cannot reach this one at {bound}; give --advertise HOST:PORT"
        )));
    }
    let advertise = config.advertise.clone().unwrap_or_else(|| bound.to_string());
    if let (true, Ok(own)) = (http.ip().is_unspecified(), advertise.parse::<SocketAddr>()) {
        http.set_ip(own.ip());
    }
    let mut records = BTreeMap::new();
    for name in RECORDS {
        let value: Option<serde_json::Value> =
            checked::read(&SystemDisk::default(), &config.data.join(name))
                .map_err(io::Error::other)?;
        records.extend(value.map(|value| (name.to_owned(), value.to_string())));
    }
    Ok(Settings {
        data: config.data.clone(),
        advertise,
        http: http.to_string(),
        join: config.join.clone(),
        key,
        replace_after: Duration::from_secs(config.replace_after.get().into()),
        indexes: folder.indexes().map_err(io::Error::other)?,
        records,
    })
}
