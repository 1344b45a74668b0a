//! A request as handlers see it, and the way back from their replies to HTTP.

use std::pin::Pin;
use std::sync::Arc;
use std::time::Instant;

use axum::body::Body;
use axum::extract::{FromRequestParts, RawPathParams, Request};
use axum::handler::Handler;
use axum::http::header::{AUTHORIZATION, CONTENT_TYPE, WWW_AUTHENTICATE};
use axum::http::{HeaderValue, StatusCode};
use axum::response::Response;
use nostos_api::{Error, Json, Object, Params, Reply, Result, Shape};
use serde_json::{Value, json};

use super::body::{self, Payload};
use crate::access::{Key, Role, Scope, Selection, forbidden};
use crate::metrics::Group;
use crate::node::Node;

/// Parameters of the requests that look after things. They change nothing here.
pub(super) const HARMLESS: &[&str] =
    &["cluster_manager_timeout", "local", "master_timeout", "timeout", "wait_for_active_shards"];

/// What a route does, which decides the key that it needs and the body that it may have.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Need {
    Search,
    Read,
    Write,
    /// A write whose body holds documents.
    Load,
    Admin,
    /// It concerns the whole daemon, so the key has to be an admin's for every index.
    Unlimited,
    /// Like `Read` and `Unlimited`, for what has to work while a cluster has no majority.
    Status,
    Rescue,
}

impl Need {
    fn role(self) -> Role {
        match self {
            Self::Search | Self::Read | Self::Status => Role::Search,
            Self::Write | Self::Load => Role::Write,
            Self::Admin | Self::Unlimited | Self::Rescue => Role::Admin,
        }
    }

    fn group(self) -> Group {
        match self {
            Self::Search => Group::Search,
            Self::Write | Self::Load => Group::Write,
            _ => Group::Other,
        }
    }

    fn check(self, key: &Key) -> Result<()> {
        if key.role < self.role() {
            let (needed, own) = (self.role().name(), key.role.name());
            return Err(forbidden(format!("this needs the role [{needed}]; the key has [{own}]")));
        }
        if matches!(self, Self::Unlimited | Self::Rescue) && !key.is_unlimited() {
            return Err(forbidden("this needs an admin key for all indexes"));
        }
        Ok(())
    }
}

/// A request whose key has the role that it needs, and whose body has arrived.
pub(super) struct Call {
    pub node: Arc<Node>,
    /// The way to indexes. Any other would pass by the key's limits.
    pub scope: Scope,
    /// The path's `{index}`, decoded, or empty.
    pub index: String,
    /// The path's `{id}`, decoded, or empty.
    pub id: String,
    pub params: Params,
    pub body: Payload,
}

impl Call {
    async fn read(node: Arc<Node>, request: Request, need: Need) -> Result<Self> {
        let (mut head, body) = request.into_parts();
        if !matches!(need, Need::Status | Need::Rescue) {
            node.catch_up().await?;
        }
        let key = node.keys.authenticate(head.headers.get(AUTHORIZATION).map(|v| v.as_bytes()))?;
        key.iter().try_for_each(|key| need.check(key))?;
        let path = RawPathParams::from_request_parts(&mut head, &())
            .await
            .map_err(|cause| Error::argument(cause.body_text()))?;
        let part =
            |name| path.iter().find(|(key, _)| *key == name).map(|(_, text)| text.to_owned());
        let [index, id] = ["index", "id"].map(|name| part(name).unwrap_or_default());
        let params = Params::parse(head.uri.query().unwrap_or_default());
        let most = if need == Need::Load { body::MAX_WRITE_BYTES } else { body::MAX_QUERY_BYTES };
        let body = body::read(&head.headers, body, most, &node).await?;
        Ok(Self {
            scope: Scope::new(node.clone(), key, need.role()),
            node,
            index,
            id,
            params,
            body,
        })
    }

    /// Answers this on a thread that may block.
    pub async fn blocking<T: Send + 'static>(
        self,
        answer: impl FnOnce(&Self) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.node.clone().blocking(move || answer(&self)).await
    }

    /// Refuses any parameter but the `known` and the harmless ones.
    pub fn takes(&self, known: &[&str]) -> Result<()> {
        let mut params = self.params.object();
        params.ignore(&[HARMLESS, known].concat());
        params.finish()
    }

    /// Refuses a body too.
    pub fn takes_nothing(&self, known: &[&str]) -> Result<()> {
        self.takes(known)?;
        Object::body(&self.body)?.finish()
    }

    /// Whether a parameter is true.
    pub fn flag(&self, name: &str) -> Result<bool> {
        Ok(self.params.object().get(name, Json::flag)?.unwrap_or(false))
    }

    /// The indexes that the path names. It refuses parameters as [`Self::takes`] does, and blocks.
    pub fn indexes(&self, known: &[&str]) -> Result<Vec<String>> {
        self.takes(&[&Selection::PARAMS, known].concat())?;
        let selection = Selection::parse(&mut self.params.object())?;
        Ok(self.scope.select(&self.index, selection)?.into_iter().collect())
    }

    /// The body as a tree.
    pub fn tree(&self) -> Result<Value> {
        serde_json::from_str(Json::body(&self.body)?.raw)
            .map_err(|cause| Error::parsing(format!("[body] is not valid: {cause}")))
    }
}

/// A string, or an array of strings, as one list with commas.
pub(super) fn list(json: &Json) -> Result<String> {
    let names = json.items()?.iter().map(Json::text).collect::<Result<Vec<_>>>()?;
    if names.iter().all(|name| name.is_empty()) {
        return Err(json.wrong("one or more names"));
    }
    Ok(names.join(","))
}

/// What a handler may return.
pub(super) trait Answer {
    fn into_http(self, shape: &Shape) -> Response;
}

impl Answer for Reply {
    fn into_http(self, shape: &Shape) -> Response {
        respond(shape.apply(self))
    }
}

impl Answer for Response {
    fn into_http(self, _: &Shape) -> Response {
        self
    }
}

/// Makes an axum handler of a function that answers a [`Call`].
pub(super) struct Endpoint<F> {
    need: Need,
    answer: fn(Call) -> F,
}

pub(super) fn handler<F>(need: Need, answer: fn(Call) -> F) -> Endpoint<F> {
    Endpoint { need, answer }
}

impl<F> Clone for Endpoint<F> {
    fn clone(&self) -> Self {
        Self { ..*self }
    }
}

impl<A, F> Handler<Call, Arc<Node>> for Endpoint<F>
where
    A: Answer + 'static,
    F: Future<Output = Result<A>> + Send + 'static,
{
    type Future = Pin<Box<dyn Future<Output = Response> + Send>>;

    fn call(self, request: Request, node: Arc<Node>) -> Self::Future {
        Box::pin(async move {
            let started = Instant::now();
            let read = Call::read(node.clone(), request, self.need).await;
            let response = match read.and_then(|call| Ok((Shape::parse(&call.params)?, call))) {
                Ok((shape, call)) => match (self.answer)(call).await {
                    Ok(answer) => answer.into_http(&shape),
                    Err(error) if shape.is_pretty => respond(failure(&error).pretty()),
                    Err(error) => respond(failure(&error)),
                },
                Err(error) => respond(failure(&error)),
            };
            node.metrics.count(self.need.group(), response.status().as_u16(), started.elapsed());
            response
        })
    }
}

pub(super) fn acknowledged() -> Reply {
    Reply::of(&json!({ "acknowledged": true }))
}

/// The reply to a failed request. A failure of the server's own is logged too.
pub(super) fn failure(error: &Error) -> Reply {
    if error.status >= 500 {
        tracing::error!(kind = &*error.kind, "{}", error.reason.escape_debug());
    }
    error.reply()
}

pub(super) fn respond(reply: Reply) -> Response {
    let mut response = Response::new(Body::from(reply.body));
    *response.status_mut() = StatusCode::from_u16(reply.status).expect("our statuses are valid");
    let headers = response.headers_mut();
    headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    if reply.status == 401 {
        // To offer Basic would make a browser ask for a password, and then send it by itself.
        headers.insert(WWW_AUTHENTICATE, HeaderValue::from_static("ApiKey, Bearer"));
    }
    response
}
