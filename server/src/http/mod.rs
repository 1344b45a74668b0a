//! The routes. A handler takes a [`call::Call`] and returns a reply or an error of `nostos-api`.

mod body;
mod call;
mod guard;
mod reads;

use std::sync::Arc;

use axum::Router;
use axum::extract::Request;
use axum::http::HeaderValue;
use axum::http::header::X_CONTENT_TYPE_OPTIONS;
use axum::middleware::{Next, from_fn};
use axum::response::Response;
use axum::routing::get;
use nostos_api::Error;

use crate::node::Node;
use call::{handler, respond};

pub(crate) fn router(node: Arc<Node>, is_loopback: bool) -> Router {
    Router::new()
        .route("/", get(handler(reads::about)))
        .route("/{index}/_count", get(handler(reads::count)).post(handler(reads::count)))
        .route("/{index}/_inspect", get(handler(reads::inspect)))
        .route("/{index}/_search", get(handler(reads::search)).post(handler(reads::search)))
        .route("/{index}/_verify", get(handler(reads::verify)).post(handler(reads::verify)))
        .fallback(async |request: Request| no_route(400, &request))
        .method_not_allowed_fallback(async |request: Request| no_route(405, &request))
        .layer(from_fn(move |request, next| surround(is_loopback, request, next)))
        .with_state(node)
}

/// What is done before and after every handler.
async fn surround(is_loopback: bool, request: Request, next: Next) -> Response {
    let mut response = match guard::check(request.headers(), is_loopback) {
        Ok(()) => next.run(request).await,
        Err(error) => respond(error.reply()),
    };
    let headers = response.headers_mut();
    // Elasticsearch's clients refuse a server that does not send this.
    headers.insert("x-elastic-product", HeaderValue::from_static("Elasticsearch"));
    headers.insert(X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    response
}

fn no_route(status: u16, request: &Request) -> Response {
    let reason = format!("[{} {:.200}] is not supported", request.method(), request.uri().path());
    respond(Error::new(status, "illegal_argument_exception", reason).reply())
}
