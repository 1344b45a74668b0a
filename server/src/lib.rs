//! The Nostos daemon: it serves the indexes of a folder over HTTP.
//!
//! `listener` holds the connections, `http` routes and guards requests, `access` decides who may
//! do what, `catalog` knows the indexes, `member` starts the cluster, and `node` decides where
//! work runs. What the requests and
//! replies about documents hold is the business of `nostos-api`.

mod access;
mod catalog;
mod clock;
mod config;
mod http;
mod listener;
mod member;
mod metrics;
mod node;
mod paging;
mod record;
mod repository;
mod ui;

use std::io;
use std::sync::Arc;
use std::time::Duration;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};

pub use config::{Config, LogFormat};
use http::Front;
use node::Node;

/// How soon an expired scroll lets go of its snapshot.
const SWEEP_INTERVAL: Duration = Duration::from_secs(1);

/// Serves until SIGTERM or SIGINT.
pub fn run(config: Config) -> io::Result<()> {
    // Connections and indexes each hold files open. Where this is refused, the old limit serves.
    let limit = getrlimit(Resource::Nofile);
    let _ = setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit });

    let mut runtime = tokio::runtime::Builder::new_multi_thread();
    if let Some(threads) = config.threads {
        runtime.worker_threads(threads.get().into());
    }
    let runtime = runtime.enable_all().build()?;
    let closed = runtime.block_on(serve(&config))?.catalog.close();
    runtime.shutdown_background();
    tracing::info!("stopped");
    closed.map_err(io::Error::other)
}

async fn serve(config: &Config) -> io::Result<Arc<Node>> {
    let (mut terminate, mut interrupt) =
        (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let tls = config.tls_cert.as_ref().zip(config.tls_key.as_ref());
    let tls = tls.map(|(chain, key)| listener::tls(chain, key)).transpose()?;
    let socket = TcpListener::bind(&config.listen)
        .await
        .map_err(about(format!("cannot listen on {}", config.listen)))?;
    let address = socket.local_addr()?;
    let is_loopback = address.ip().to_canonical().is_loopback();
    let node = tokio::select! {
        node = Node::open(config, address) => Arc::new(node?),
        _ = terminate.recv() => return Err(io::ErrorKind::Interrupted.into()),
        _ = interrupt.recv() => return Err(io::ErrorKind::Interrupted.into()),
    };
    node.answer_relays();
    let front = Arc::new(Front::new(node.clone(), config)?);
    node.ensure_admin().await?;
    if !is_loopback && tls.is_none() {
        tracing::warn!("without --tls-cert, keys and documents cross the network unencrypted");
    }
    tracing::info!("listening on {}://{address}", if tls.is_some() { "https" } else { "http" });

    let stop = async {
        let mut removed = std::pin::pin!(node.removed());
        loop {
            tokio::select! {
                _ = terminate.recv() => break,
                _ = interrupt.recv() => break,
                () = &mut removed => break tracing::warn!("this node was removed from its cluster"),
                () = tokio::time::sleep(SWEEP_INTERVAL) => node.pins.sweep(),
            }
        }
    };
    listener::serve(socket, tls, front, stop).await;
    Ok(node)
}

/// Returns a function that says what an error is about.
fn about(subject: impl std::fmt::Display) -> impl FnOnce(io::Error) -> io::Error {
    move |cause| io::Error::new(cause.kind(), format!("{subject}: {cause}"))
}
