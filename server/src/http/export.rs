//! `_export`, the one reply that is streamed.

use std::sync::Arc;

use axum::body::{Body, Bytes};
use axum::extract::{Request, State};
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use futures_util::{StreamExt, stream};
use nostos_api::{Error, Result};
use tokio::sync::mpsc;

use super::body::MAX_QUERY_BYTES;
use super::call::{Call, failure, respond};
use crate::node::Node;

/// How many chunks may wait for the client.
const WAITING_CHUNKS: usize = 4;

pub(super) async fn export(State(node): State<Arc<Node>>, request: Request) -> Response {
    start(node, request).await.unwrap_or_else(|error| respond(failure(&error)))
}

/// An error after the first chunk breaks the connection, so that no one takes a part for the whole.
async fn start(node: Arc<Node>, request: Request) -> Result<Response> {
    let call = Call::read(node, request, MAX_QUERY_BYTES).await?;
    call.takes_nothing(&[])?;
    let index = call.node.index(&call.index).await?;
    let (sender, mut receiver) = mpsc::channel(WAITING_CHUNKS);
    let work = call.node.blocking(move || {
        index.refresh()?;
        nostos_api::export(&index.snapshot(), |lines| {
            let sent = sender.blocking_send(Bytes::copy_from_slice(lines));
            sent.map_err(|_| Error::argument("the client has left"))
        })
    });
    let end = stream::once(work).map(|result| result.map(|()| Bytes::new()));
    let chunks = stream::poll_fn(move |context| receiver.poll_recv(context)).map(Ok);
    let mut chunks = Box::pin(chunks.chain(end));
    let first = chunks.next().await.transpose()?;
    let rest = chunks.map(|chunk| chunk.inspect_err(|error| tracing::error!("export: {error}")));
    let body = Body::from_stream(stream::iter(first.map(Ok)).chain(rest));
    Ok(([(CONTENT_TYPE, "application/x-ndjson")], body).into_response())
}
