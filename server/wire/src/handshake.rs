//! How a connection starts: a greeting each way in the clear, so that a mismatch can be named, and
//! then TLS if there is a key. An end with a key never goes on without TLS.

use std::time::Duration;

use tokio::io::{self, AsyncReadExt, AsyncWriteExt};
use tokio::time::timeout;

use crate::error::Fault;
use crate::frame::VERSION;
use crate::key::ClusterKey;
use crate::network::Stream;
use crate::peers::Lane;

/// Its first byte makes an HTTP server answer at once.
const MAGIC: &[u8; 7] = b"\0NOSTOS";
const GREETING_BYTES: usize = 10;
const LINGER: Duration = Duration::from_secs(1);
const HTTP_REFUSAL: &[u8] = b"HTTP/1.1 400 Bad Request\r\n\
    Content-Type: text/plain\r\nConnection: close\r\n\r\n\
    This is the peer port of a Nostos node. Send HTTP to its HTTP port.\n";

pub(crate) async fn connect(
    mut stream: impl Stream,
    lane: Lane,
    key: Option<&ClusterKey>,
) -> Result<Box<dyn Stream>, Fault> {
    stream.write_all(&greeting(lane, key)).await?;
    hear(&mut stream, key).await?;
    match key {
        Some(key) => key.connect(stream).await,
        None => Ok(Box::new(stream)),
    }
}

pub(crate) async fn accept(
    mut stream: impl Stream,
    key: Option<&ClusterKey>,
) -> Result<(Box<dyn Stream>, Lane), Fault> {
    let heard = hear(&mut stream, key).await;
    let answer = greeting(*heard.as_ref().unwrap_or(&Lane::Control), key);
    let lane = match heard {
        Ok(lane) => lane,
        Err(fault) => {
            let answer = if fault == Fault::Http { HTTP_REFUSAL } else { &answer };
            // The refusal is the news, whether or not the other end stays to hear it.
            let _ = timeout(LINGER, refuse(stream, answer)).await;
            return Err(fault);
        }
    };
    stream.write_all(&answer).await?;
    match key {
        Some(key) => Ok((key.accept(stream).await?, lane)),
        None => Ok((Box::new(stream), lane)),
    }
}

/// Reads on after answering, since to close with bytes unread would reset the connection.
async fn refuse(mut stream: impl Stream, answer: &[u8]) -> io::Result<u64> {
    stream.write_all(answer).await?;
    stream.shutdown().await?;
    io::copy(&mut stream, &mut io::sink()).await
}

fn greeting(lane: Lane, key: Option<&ClusterKey>) -> Vec<u8> {
    [&MAGIC[..], &[VERSION, lane as u8, key.is_some().into()]].concat()
}

async fn hear(stream: &mut impl Stream, key: Option<&ClusterKey>) -> Result<Lane, Fault> {
    let mut heard = [0; GREETING_BYTES];
    stream.read_exact(&mut heard).await?;
    let [magic @ .., version, lane, has_key] = heard;
    if magic[..3].iter().all(u8::is_ascii_uppercase) {
        return Err(Fault::Http);
    }
    if magic != *MAGIC {
        return Err(Fault::Foreign);
    }
    if version != VERSION {
        return Err(Fault::Version(version));
    }
    match (key, has_key) {
        (None, 1) => Err(Fault::NoKeyHere),
        (Some(_), 0) => Err(Fault::NoKeyThere),
        (_, 2..) => Err(Fault::Foreign),
        _ => Lane::ALL.get(usize::from(lane)).copied().ok_or(Fault::Foreign),
    }
}
