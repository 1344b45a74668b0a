//! What is done around every request. `routes` names each one's handler, which takes a
//! [`call::Call`] and returns a reply or an error of `nostos-api`.

mod aliases;
mod batch;
mod body;
mod call;
mod cat;
mod cluster;
mod documents;
mod export;
mod groups;
mod guard;
mod health;
mod indexes;
mod keys;
mod purge;
mod reads;
mod routes;
mod scrolls;
mod snapshots;
mod status;

use std::io;
use std::sync::Arc;
use std::time::Instant;

use axum::Router;
use axum::http::header::{
    ACCESS_CONTROL_ALLOW_ORIGIN, ACCESS_CONTROL_EXPOSE_HEADERS, VARY, X_CONTENT_TYPE_OPTIONS,
};
use axum::http::{HeaderValue, Method, Request};
use axum::response::Response;
use hyper::body::Incoming;
use tower_service::Service;
use tracing::Level;

use crate::Config;
use crate::metrics::Group;
use crate::node::Node;
pub(crate) use groups::Groups;

const PRODUCT: &str = "x-elastic-product";

/// The whole API.
pub(crate) struct Front {
    pub node: Arc<Node>,
    router: Router,
    origins: Vec<String>,
    names_product: bool,
}

impl Front {
    pub fn new(node: Arc<Node>, config: &Config) -> io::Result<Self> {
        let origins = config.cors_origin.clone();
        if !node.keys.are_required && origins.iter().any(|origin| origin == "*") {
            return Err(io::Error::other(
                "--cors-origin '*' would let every web page read and write; add --require-keys",
            ));
        }
        let router = routes::router().with_state(node.clone());
        Ok(Self { node, router, origins, names_product: !config.no_product_header })
    }

    pub async fn answer(&self, mut request: Request<Incoming>) -> Response {
        if request.uri().path() == "/metrics" && request.method() != Method::GET {
            // Only a GET is Prometheus's. An index may have this name too.
            let query = request.uri().query().unwrap_or_default();
            *request.uri_mut() = format!("/metrics/?{query}").parse().unwrap_or_default();
        }
        let line = tracing::enabled!(Level::DEBUG)
            .then(|| (request.method().clone(), request.uri().clone(), Instant::now()));
        let origin = guard::allowed_origin(request.headers(), &self.origins);
        let checked = match origin {
            Some(_) => Ok(()),
            None => guard::check(request.headers(), !self.node.keys.are_required),
        };
        let mut response = match checked {
            Ok(()) if origin.is_some() && request.method() == Method::OPTIONS => {
                guard::preflight(request.headers())
            }
            Ok(()) => {
                self.router.clone().call(request).await.unwrap_or_else(|never| match never {})
            }
            Err(error) => {
                self.node.metrics.count(Group::Other, error.status, Default::default());
                call::respond(error.reply())
            }
        };
        self.add_headers(&mut response, origin);
        if let Some((method, uri, started)) = line {
            let (status, micros) =
                (response.status().as_u16(), started.elapsed().as_micros() as u64);
            // The parameters stay out of the log: they hold what people search for.
            tracing::debug!(%method, path = uri.path(), status, micros, "answered");
        }
        response
    }

    fn add_headers(&self, response: &mut Response, origin: Option<HeaderValue>) {
        let (headers, text) = (response.headers_mut(), HeaderValue::from_static);
        if self.names_product {
            // Elasticsearch's clients refuse a server that does not send this.
            headers.insert(PRODUCT, text("Elasticsearch"));
        }
        headers.insert(X_CONTENT_TYPE_OPTIONS, text("nosniff"));
        if !self.origins.is_empty() {
            headers.append(VARY, text("origin"));
        }
        if let Some(origin) = origin {
            headers.insert(ACCESS_CONTROL_ALLOW_ORIGIN, origin);
            headers.insert(ACCESS_CONTROL_EXPOSE_HEADERS, text(PRODUCT));
        }
    }
}
