//! `_export`, the one reply that is streamed.

use axum::body::{Body, Bytes};
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use futures_util::{StreamExt, stream};
use nostos_api::{Error, Result};
use tokio::sync::mpsc;

use super::call::Call;

/// How many chunks may wait for the client.
const WAITING_CHUNKS: usize = 4;

/// An error after the first chunk breaks the connection, so that no one takes a part for the whole.
pub(super) async fn export(call: Call) -> Result<Response> {
    call.takes_nothing(&[])?;
    let (name, index) = call.scope.index(&call.index).await?;
    let view =
        call.node.blocking(move || index.refresh().map(|()| index)).await?.view(name).await?;
    let (sender, mut receiver) = mpsc::channel(WAITING_CHUNKS);
    let work = call.node.blocking(move || {
        view.export(|lines| {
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
