//! Accepts connections, with TLS or without, and bounds what each may hold and for how long.

use std::convert::Infallible;
use std::io;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::ServerConfig;
use tokio_rustls::rustls::crypto::ring;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};

use crate::http::Front;

/// Further connections are closed at once.
const MAX_CONNECTIONS: u64 = 10_000;

/// How long a stop waits for the requests that are under way.
const GRACE: Duration = Duration::from_secs(10);

/// How long the rest of a refused request is read. Closing with unread bytes would reset the
/// connection, and the client would never see why it was refused.
const LINGER: Duration = Duration::from_secs(5);

/// The pause after a failure to accept, such as for want of file descriptors.
const BACK_OFF: Duration = Duration::from_millis(100);

pub(crate) fn tls(chain: &Path, key: &Path) -> io::Result<TlsAcceptor> {
    let bad = |path: &Path, cause: &dyn std::fmt::Display| {
        io::Error::other(format!("cannot use {} for TLS: {cause}", path.display()))
    };
    let certificates = CertificateDer::pem_file_iter(chain).and_then(Iterator::collect);
    let certificates = certificates.map_err(|cause| bad(chain, &cause))?;
    let private = PrivateKeyDer::from_pem_file(key).map_err(|cause| bad(key, &cause))?;
    #[expect(deprecated, reason = "ring lacks post-quantum key exchange, but is quick to build")]
    let config = ServerConfig::builder_with_provider(ring::default_provider().into());
    let config = config.with_safe_default_protocol_versions().map_err(io::Error::other)?;
    let config = config.with_no_client_auth();
    let config = config.with_single_cert(certificates, private).map_err(|e| bad(chain, &e))?;
    Ok(Arc::new(config).into())
}

/// Serves until `stop` is ready, and then lets the running requests end.
pub(crate) async fn serve(
    listener: TcpListener,
    tls: Option<TlsAcceptor>,
    front: Arc<Front>,
    stop: impl Future<Output = ()>,
) {
    let (stopping, _) = watch::channel(());
    let accept = async {
        loop {
            match listener.accept().await {
                Ok(_) if front.node.metrics.connections.load(Relaxed) >= MAX_CONNECTIONS => {
                    tracing::debug!("refused a connection, as {MAX_CONNECTIONS} are open");
                }
                Ok((stream, _)) => {
                    let connection = Connection::new(front.clone(), stopping.subscribe());
                    tokio::spawn(connection.run(stream, tls.clone()));
                }
                Err(cause) => {
                    tracing::warn!("cannot accept a connection: {cause}");
                    sleep(BACK_OFF).await;
                }
            }
        }
    };
    tokio::select! {
        () = stop => tracing::info!("stopping"),
        () = accept => {}
    }
    drop(listener);
    stopping.send_replace(());
    if timeout(GRACE, stopping.closed()).await.is_err() {
        tracing::warn!("gave up on the requests that were still under way");
    }
}

struct Connection {
    front: Arc<Front>,
    stopping: watch::Receiver<()>,
}

impl Connection {
    fn new(front: Arc<Front>, stopping: watch::Receiver<()>) -> Self {
        front.node.metrics.connections.fetch_add(1, Relaxed);
        Self { front, stopping }
    }

    async fn run(mut self, stream: TcpStream, tls: Option<TlsAcceptor>) {
        let patience = self.front.node.patience;
        // A connection on which these fail still works.
        let _ = stream.set_nodelay(true);
        // The kernel then ends a connection whose client has stopped reading.
        let _ = rustix::net::sockopt::set_tcp_user_timeout(&stream, patience.as_millis() as u32);
        let Some(tls) = tls else { return self.answer(stream).await };
        match timeout(patience, tls.accept(stream)).await.unwrap_or_else(|late| Err(late.into())) {
            Ok(stream) => self.answer(stream).await,
            Err(cause) => tracing::debug!("a TLS handshake failed: {cause}"),
        }
    }

    async fn answer(&mut self, mut stream: impl AsyncRead + AsyncWrite + Unpin) {
        let front = &*self.front;
        let service =
            service_fn(|request| async { Ok::<_, Infallible>(front.answer(request).await) });
        let mut builder = http1::Builder::new();
        builder.timer(TokioTimer::new()).header_read_timeout(front.node.patience);
        let mut requests = builder.serve_connection(TokioIo::new(&mut stream), service);
        let ended = tokio::select! {
            biased;
            ended = &mut requests => ended,
            _ = self.stopping.changed() => {
                std::pin::Pin::new(&mut requests).graceful_shutdown();
                return drop(requests.await);
            }
        };
        drop(requests);
        if ended.is_ok() {
            let mut nowhere = tokio::io::sink();
            tokio::select! {
                _ = timeout(LINGER, tokio::io::copy(&mut stream, &mut nowhere)) => {}
                _ = self.stopping.changed() => {}
            }
        }
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.front.node.metrics.connections.fetch_sub(1, Relaxed);
    }
}
