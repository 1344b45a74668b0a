//! The routes. A handler takes a [`call::Call`] and returns a reply or an error of `nostos-api`.

mod body;
mod call;
mod documents;
mod export;
mod guard;
mod indexes;
mod reads;

use std::sync::Arc;

use axum::Router;
use axum::extract::Request;
use axum::http::HeaderValue;
use axum::http::header::X_CONTENT_TYPE_OPTIONS;
use axum::middleware::{Next, from_fn};
use axum::response::Response;
use axum::routing::{MethodFilter, get, on, post};
use nostos_api::Error;

use crate::node::Node;
use call::{handler, respond, writer};

const GET_OR_POST: MethodFilter = MethodFilter::GET.or(MethodFilter::POST);
const PUT_OR_POST: MethodFilter = MethodFilter::PUT.or(MethodFilter::POST);

pub(crate) fn router(node: Arc<Node>, is_loopback: bool) -> Router {
    let index = get(handler(indexes::describe))
        .put(handler(indexes::create))
        .delete(handler(indexes::delete));
    let document = get(handler(documents::get)).delete(handler(documents::delete));
    let (bulk, get_many) =
        (on(PUT_OR_POST, writer(documents::bulk)), on(GET_OR_POST, handler(documents::get_many)));
    Router::new()
        .route("/", get(handler(reads::about)))
        .route("/_bulk", bulk.clone())
        .route("/_mget", get_many.clone())
        .route("/_refresh", on(GET_OR_POST, handler(indexes::refresh)))
        .route("/{index}", index.clone())
        .route("/{index}/", index)
        .route("/{index}/_bulk", bulk)
        .route("/{index}/_count", on(GET_OR_POST, handler(reads::count)))
        .route("/{index}/_create/{id}", on(PUT_OR_POST, writer(documents::create)))
        .route("/{index}/_doc", post(writer(documents::put)))
        .route("/{index}/_doc/", post(writer(documents::put)))
        .route("/{index}/_doc/{id}", document.on(PUT_OR_POST, writer(documents::put)))
        .route("/{index}/_export", get(export::export))
        .route("/{index}/_flush", on(GET_OR_POST, handler(indexes::flush)))
        .route("/{index}/_forcemerge", post(handler(indexes::force_merge)))
        .route("/{index}/_inspect", get(handler(indexes::inspect)))
        .route("/{index}/_mapping", get(handler(indexes::mapping)))
        .route("/{index}/_mget", get_many)
        .route("/{index}/_refresh", on(GET_OR_POST, handler(indexes::refresh)))
        .route("/{index}/_search", on(GET_OR_POST, handler(reads::search)))
        .route("/{index}/_settings", get(handler(indexes::settings)))
        .route("/{index}/_source/{id}", get(handler(documents::get_source)))
        .route("/{index}/_update/{id}", post(writer(documents::update)))
        .route("/{index}/_verify", on(GET_OR_POST, handler(indexes::verify)))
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
