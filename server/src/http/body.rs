//! Reads a request's body, within its limit and the node's budget.

use std::io::Read;
use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, HttpBody};
use axum::http::HeaderMap;
use axum::http::header::{CONTENT_ENCODING, CONTENT_TYPE};
use flate2::read::MultiGzDecoder;
use futures_util::StreamExt;
use nostos_api::{Error, Result};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{Instant, timeout_at};

use crate::node::Node;

/// The largest body that holds no documents.
pub(super) const MAX_QUERY_BYTES: usize = 8 << 20;

/// The largest body of documents. It has room for the largest document.
pub(super) const MAX_WRITE_BYTES: usize = 128 << 20;

/// A body holds some of the budget, so once the patience is spent it has to keep up this rate.
const MIN_BYTES_PER_SECOND: u32 = 16 << 10;

/// The first bytes of each body are outside the budget, so that large writes never stop searches.
const FREE_BYTES: usize = 16 << 10;

/// No form or other request that a web page can send without asking has one of these types.
const MEDIA_TYPES: [&str; 4] = [
    "application/json",
    "application/x-ndjson",
    "application/vnd.elasticsearch+json",
    "application/vnd.elasticsearch+x-ndjson",
];

/// A decompressed body. It counts against the budget until it is dropped.
pub(super) struct Payload {
    bytes: Vec<u8>,
    max_bytes: usize,
    budget: Arc<Semaphore>,
    permit: Option<OwnedSemaphorePermit>,
}

pub(super) async fn read(
    headers: &HeaderMap,
    body: Body,
    max_bytes: usize,
    node: &Node,
) -> Result<Payload> {
    let announced = body.size_hint().lower();
    if announced > max_bytes as u64 {
        return Err(too_large(max_bytes));
    }
    let mut payload = Payload::new(max_bytes, node.body_budget.clone());
    let mut chunks = body.into_data_stream();
    let silent = |_| Error::new(408, "timeout_exception", "the body arrives too slowly");
    let (mut refusal, mut deadline) = (None, Instant::now() + node.patience);
    while let Some(chunk) = timeout_at(deadline, chunks.next()).await.map_err(silent)? {
        let chunk =
            chunk.map_err(|cause| Error::parsing(format!("the body is cut short: {cause}")))?;
        let earned = Duration::from_secs(chunk.len() as u64) / MIN_BYTES_PER_SECOND;
        deadline = (deadline + earned).min(Instant::now() + node.patience);
        if refusal.is_none() {
            refusal = payload.append(&chunk).err();
        }
        // A client that is to try again can only read that once it has sent the rest.
        match refusal {
            Some(error) if error.status != 429 || announced == 0 => return Err(error),
            Some(_) => (payload.bytes, payload.permit) = (Vec::new(), None),
            None => {}
        }
    }
    refusal.map_or(Ok(()), Err)?;
    if payload.is_empty() {
        return Ok(payload);
    }
    check_type(headers)?;
    match headers.get(CONTENT_ENCODING).map(|name| name.as_bytes()) {
        None | Some(b"identity") => Ok(payload),
        Some(b"gzip") => node.blocking(move || payload.gunzip()).await,
        Some(_) => {
            Err(media_error(415, "of all values of Content-Encoding, only gzip is supported"))
        }
    }
}

impl Payload {
    fn new(max_bytes: usize, budget: Arc<Semaphore>) -> Self {
        Self { bytes: Vec::new(), max_bytes, budget, permit: None }
    }

    fn append(&mut self, chunk: &[u8]) -> Result<()> {
        let len = self.bytes.len() + chunk.len();
        if len > self.max_bytes {
            return Err(too_large(self.max_bytes));
        }
        if len > FREE_BYTES {
            let more = (self.budget.clone().try_acquire_many_owned(chunk.len() as u32))
                .map_err(|_| Error::busy("too many large requests are under way; try again"))?;
            match &mut self.permit {
                Some(permit) => permit.merge(more),
                none => *none = Some(more),
            }
        }
        self.bytes.extend_from_slice(chunk);
        Ok(())
    }

    fn gunzip(self) -> Result<Self> {
        let mut plain = Self::new(self.max_bytes, self.budget.clone());
        let (mut decoder, mut chunk) = (MultiGzDecoder::new(&*self), vec![0; 64 << 10]);
        loop {
            match decoder.read(&mut chunk) {
                Ok(0) => return Ok(plain),
                Ok(len) => plain.append(&chunk[..len])?,
                Err(cause) => return Err(Error::parsing(format!("the body is not gzip: {cause}"))),
            }
        }
    }
}

impl Deref for Payload {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.bytes
    }
}

fn check_type(headers: &HeaderMap) -> Result<()> {
    let given = headers.get(CONTENT_TYPE).and_then(|value| value.to_str().ok()).unwrap_or_default();
    let media_type = given.split(';').next().unwrap_or_default().trim();
    if MEDIA_TYPES.iter().any(|known| known.eq_ignore_ascii_case(media_type)) {
        return Ok(());
    }
    let reason = format!("Content-Type [{given:.80}] is not supported; send application/json");
    Err(media_error(406, reason))
}

fn media_error(status: u16, reason: impl Into<String>) -> Error {
    Error::new(status, "media_type_header_exception", reason)
}

fn too_large(max_bytes: usize) -> Error {
    Error::new(413, "content_too_long_exception", format!("the body is over {max_bytes} bytes"))
}
