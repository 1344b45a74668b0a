//! A request as handlers see it, and the way back from their replies to HTTP.

use std::pin::Pin;
use std::sync::Arc;

use axum::body::Body;
use axum::extract::{FromRequestParts, RawPathParams, Request};
use axum::handler::Handler;
use axum::http::header::CONTENT_TYPE;
use axum::http::{HeaderValue, StatusCode};
use axum::response::Response;
use nostos_api::{Error, Object, Params, Reply, Result};

use super::body::{self, Payload};
use crate::node::Node;

/// A request whose body has arrived.
pub(super) struct Call {
    pub node: Arc<Node>,
    /// The path's `{index}`, decoded, or empty.
    pub index: String,
    /// The path's `{id}`, decoded, or empty.
    pub id: String,
    pub params: Params,
    pub body: Payload,
}

impl Call {
    pub async fn read(node: Arc<Node>, request: Request, max_body_bytes: usize) -> Result<Self> {
        let (mut head, body) = request.into_parts();
        let path = RawPathParams::from_request_parts(&mut head, &())
            .await
            .map_err(|cause| Error::argument(cause.body_text()))?;
        let part =
            |name| path.iter().find(|(key, _)| *key == name).map(|(_, text)| text.to_owned());
        let [index, id] = ["index", "id"].map(|name| part(name).unwrap_or_default());
        let params = Params::parse(head.uri.query().unwrap_or_default());
        let body = body::read(&head.headers, body, max_body_bytes, &node).await?;
        Ok(Self { node, index, id, params, body })
    }

    /// Answers this on a thread that may block.
    pub async fn blocking(
        self,
        answer: impl FnOnce(&Self) -> Result<Reply> + Send + 'static,
    ) -> Result<Reply> {
        self.node.clone().blocking(move || answer(&self)).await
    }

    /// Refuses a body, and any parameter but the `harmless` ones.
    pub fn takes_nothing(&self, harmless: &[&str]) -> Result<()> {
        let mut params = self.params.object();
        params.ignore(harmless);
        params.finish()?;
        Object::body(&self.body)?.finish()
    }
}

/// Makes an axum handler of a function that answers a [`Call`].
pub(super) struct Endpoint<F> {
    answer: fn(Call) -> F,
    max_body_bytes: usize,
}

/// An endpoint whose body is a query, a mapping or nothing.
pub(super) fn handler<F>(answer: fn(Call) -> F) -> Endpoint<F> {
    Endpoint { answer, max_body_bytes: body::MAX_QUERY_BYTES }
}

/// An endpoint whose body holds documents.
pub(super) fn writer<F>(answer: fn(Call) -> F) -> Endpoint<F> {
    Endpoint { answer, max_body_bytes: body::MAX_WRITE_BYTES }
}

impl<F> Clone for Endpoint<F> {
    fn clone(&self) -> Self {
        Self { ..*self }
    }
}

impl<F: Future<Output = Result<Reply>> + Send + 'static> Handler<Call, Arc<Node>> for Endpoint<F> {
    type Future = Pin<Box<dyn Future<Output = Response> + Send>>;

    fn call(self, request: Request, node: Arc<Node>) -> Self::Future {
        Box::pin(async move {
            let call = match Call::read(node, request, self.max_body_bytes).await {
                Ok(call) => call,
                Err(error) => return respond(failure(&error)),
            };
            let is_pretty = call.params.is_pretty();
            let reply = (self.answer)(call).await.unwrap_or_else(|error| failure(&error));
            respond(if is_pretty { reply.pretty() } else { reply })
        })
    }
}

/// The reply to a failed request. A failure of the server's own is logged too.
pub(super) fn failure(error: &Error) -> Reply {
    if error.status >= 500 {
        tracing::error!("{}", error.reason.escape_debug());
    }
    error.reply()
}

pub(super) fn respond(reply: Reply) -> Response {
    let mut response = Response::new(Body::from(reply.body));
    *response.status_mut() = StatusCode::from_u16(reply.status).expect("our statuses are valid");
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    response
}
