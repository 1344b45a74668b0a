//! The Nostos daemon: it serves the indexes of a folder over HTTP.
//!
//! `http` routes and guards requests, `catalog` knows the indexes, and `node` decides where work
//! runs. What requests and replies hold is the business of `nostos-api`.

mod catalog;
mod config;
mod http;
mod node;

use std::io;
use std::sync::Arc;
use std::time::Duration;

use axum::serve::ListenerExt;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::Notify;

use catalog::Catalog;
pub use config::Config;
use node::Node;

/// How long a stop waits for the requests that are under way.
const GRACE: Duration = Duration::from_secs(10);

/// Serves until SIGTERM or SIGINT.
pub fn run(config: Config) -> io::Result<()> {
    // Connections and indexes each hold files open. Where this is refused, the old limit serves.
    let limit = getrlimit(Resource::Nofile);
    let _ = setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit });

    let mut options = nostos_engine::IndexOptions::default();
    options.disk = Arc::new(config.disk()?);
    let catalog = Catalog::open(&config.data, options).map_err(about(config.data.display()))?;
    let node = Arc::new(Node::new(catalog, config.executor()?));
    let mut runtime = tokio::runtime::Builder::new_multi_thread();
    if let Some(threads) = config.threads {
        runtime.worker_threads(threads.get().into());
    }
    let runtime = runtime.enable_all().build()?;
    runtime.block_on(serve(&config, node.clone()))?;
    let closed = node.catalog.close();
    runtime.shutdown_background();
    tracing::info!("stopped");
    closed.map_err(io::Error::other)
}

async fn serve(config: &Config, node: Arc<Node>) -> io::Result<()> {
    let (mut terminate, mut interrupt) =
        (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let listener = TcpListener::bind(&config.listen)
        .await
        .map_err(about(format!("cannot listen on {}", config.listen)))?;
    let address = listener.local_addr()?;
    let is_loopback = address.ip().to_canonical().is_loopback();
    if !is_loopback {
        tracing::warn!("whoever can reach {address} can read and write every index");
    }
    tracing::info!("listening on http://{address}");

    // A connection on which this fails is only slower.
    let listener = listener.tap_io(|stream| drop(stream.set_nodelay(true)));
    let stop = Arc::new(Notify::new());
    let server = axum::serve(listener, http::router(node, is_loopback).into_make_service())
        .with_graceful_shutdown(stop.clone().notified_owned());
    let server = tokio::spawn(server.into_future());
    tokio::select! {
        _ = terminate.recv() => {}
        _ = interrupt.recv() => {}
    }
    tracing::info!("stopping");
    stop.notify_one();
    if tokio::time::timeout(GRACE, server).await.is_err() {
        tracing::warn!("gave up on the requests that were still under way");
    }
    Ok(())
}

/// Returns a function that says what an error is about.
fn about(subject: impl std::fmt::Display) -> impl FnOnce(io::Error) -> io::Error {
    move |cause| io::Error::new(cause.kind(), format!("{subject}: {cause}"))
}
