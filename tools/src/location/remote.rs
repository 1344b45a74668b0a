//! An index on a running daemon.

use std::fmt::Display;
use std::io::{BufRead, BufReader};
use std::time::Duration;

use nostos_api::{Json, Object};
use nostos_engine::{Action, Effect, Mapping, Operation};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use ureq::http::{Request, Uri};
use ureq::tls::{Certificate, TlsConfig};
use ureq::{Agent, Body};

use super::Effects;
use crate::{Error, Observer, Result};

const KEY_VARIABLE: &str = "NOSTOS_KEY";

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// A write that the daemon has no room for is sent again after this pause, for about a minute.
const PAUSE: Duration = Duration::from_millis(250);
const MAX_PAUSES: u32 = 240;

const EFFECTS: [(&str, Effect); 4] = [
    ("created", Effect::Created),
    ("updated", Effect::Updated),
    ("deleted", Effect::Deleted),
    ("not_found", Effect::NotFound),
];

pub(crate) struct Remote {
    /// The index's URL, without a slash at the end.
    url: String,
    /// The header `Authorization`.
    key: Option<String>,
    agent: Agent,
}

impl Remote {
    pub fn parse(url: &str) -> Result<Self> {
        Self::new(url, true)
    }

    /// The daemon itself, at a URL without a path.
    pub fn of_node(url: &str) -> Result<Self> {
        Self::new(url, false)
    }

    fn new(url: &str, is_index: bool) -> Result<Self> {
        let url = url.trim_end_matches('/').to_owned();
        if url.split('/').nth(2).is_some_and(|host| host.contains('@')) {
            let cause = format!("a key goes in the variable {KEY_VARIABLE}, where no one sees it");
            return Err(Error::Connection { url: "the URL".into(), cause });
        }
        let is_fit = url.parse::<Uri>().is_ok_and(|uri| {
            matches!(uri.scheme_str(), Some("http" | "https"))
                && (uri.path().len() > 1) == is_index
                && uri.query().is_none()
        });
        if !is_fit || url.contains('#') {
            let cause = match is_index {
                true => "an index's URL looks like http://127.0.0.1:9200/NAME",
                false => "a node's URL looks like http://127.0.0.1:9200",
            };
            return Err(Error::Connection { url, cause: cause.into() });
        }
        let config = Agent::config_builder().http_status_as_error(false).max_redirects(0);
        // Documents go to the daemon that was named, never to a proxy of the environment's.
        let config = config.proxy(None).timeout_connect(Some(CONNECT_TIMEOUT));
        let config = if url.starts_with("https") { config.tls_config(tls()) } else { config };
        let key = std::env::var(KEY_VARIABLE).ok().map(|key| format!("ApiKey {}", key.trim()));
        Ok(Self { url, key, agent: config.build().into() })
    }

    /// Sends a request about the index, and returns the body of its success.
    pub fn send(&self, method: &str, path: &str, body: &[u8]) -> Result<Vec<u8>> {
        let mut reply = self.call(method, path, body)?;
        reply.with_config().read_to_vec().map_err(|cause| self.failed(cause))
    }

    pub fn json(&self, method: &str, path: &str) -> Result<serde_json::Value> {
        serde_json::from_slice(&self.send(method, path, b"")?).map_err(|cause| self.failed(cause))
    }

    pub fn create(&self, mapping: &Mapping) -> Result<()> {
        self.send("PUT", "", mapping.to_json().to_string().as_bytes()).map(drop)
    }

    pub fn mapping(&self) -> Result<Mapping> {
        let reply = self.send("GET", "", b"")?;
        let body = serde_json::from_str(Object::body(&reply)?.only("index")?.raw);
        let mut body: serde_json::Map<_, _> = body.map_err(|cause| self.failed(cause))?;
        body.remove("aliases");
        Ok(Mapping::parse(&body.into())?)
    }

    /// Whether some field has a projection, which [`mapping`](Self::mapping) leaves out.
    pub fn is_reduced(&self) -> Result<bool> {
        let reply = self.send("GET", "/_mapping", b"")?;
        Ok(memchr::memmem::find(&reply, br#""reduced_by":""#).is_some())
    }

    pub fn inspect(&self, term: Option<&str>) -> Result<Vec<u8>> {
        let query =
            term.map(|term| format!("?term={}", utf8_percent_encode(term, NON_ALPHANUMERIC)));
        self.send("GET", &format!("/_inspect{}", query.unwrap_or_default()), b"")
    }

    pub fn verify(&self) -> Result<u64> {
        Ok(Object::body(&self.send("POST", "/_verify", b"")?)?.require("documents")?.count()?)
    }

    pub fn export(&self, mut take: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
        let mut lines = BufReader::new(self.call("GET", "/_export", b"")?.into_reader());
        let mut line = Vec::new();
        while lines.read_until(b'\n', &mut line).map_err(|cause| self.failed(cause))? > 0 {
            take(&line)?;
            line.clear();
        }
        Ok(())
    }

    /// Sends puts and deletes as one `_bulk`. If the daemon is too busy for some, all are sent again.
    pub fn write(&self, operations: &[Operation], observer: &dyn Observer) -> Result<Effects> {
        let (body, mut pauses) = (bulk_body(operations), 0);
        loop {
            match self.send("POST", "/_bulk", &body).and_then(|reply| self.effects(&reply)) {
                Err(Error::Refused { status: 429, .. }) if pauses < MAX_PAUSES => pauses += 1,
                Ok(effects) if effects.len() != operations.len() => {
                    return Err(self.failed("the reply does not have one item for each document"));
                }
                result => return result,
            }
            if observer.is_interrupted() {
                return Err(Error::Interrupted);
            }
            std::thread::sleep(PAUSE);
        }
    }

    fn effects(&self, reply: &[u8]) -> Result<Effects> {
        let effect = |item: Json| {
            let mut item = item.object()?.only("action")?.object()?;
            let Some(error) = item.take("error") else {
                return Ok(Ok(item.require("result")?.choice(&EFFECTS)?));
            };
            match self.refusal(item.require("status")?.count()?, &error)? {
                Error::Refused { kind, reason, .. } if kind == "document_parsing_exception" => {
                    Ok(Err(reason))
                }
                error => Err(error),
            }
        };
        Object::body(reply)?.require("items")?.items()?.into_iter().map(effect).collect()
    }

    fn call(&self, method: &str, path: &str, body: &[u8]) -> Result<Body> {
        let request = Request::builder().method(method).uri(format!("{}{path}", self.url));
        let request = self.key.iter().fold(request, |head, key| head.header("authorization", key));
        let request = request.header("content-type", "application/json").body(body);
        let response = self.agent.run(request.map_err(|cause| self.failed(cause))?);
        let (head, mut body) = response.map_err(|cause| self.failed(cause))?.into_parts();
        if head.status.is_success() {
            return Ok(body);
        }
        let reply = body.read_to_vec().map_err(|cause| self.failed(cause))?;
        let error = Object::body(&reply).and_then(|mut reply| reply.require("error"));
        let refusal = error.ok().and_then(|error| self.refusal(head.status.as_u16(), &error).ok());
        Err(refusal.unwrap_or_else(|| self.failed(head.status)))
    }

    fn refusal(&self, status: u16, error: &Json) -> Result<Error> {
        let mut error = error.object()?;
        let (kind, reason) = (error.require("type")?.text()?, error.require("reason")?.text()?);
        Ok(Error::Refused {
            url: self.url.clone(),
            status,
            kind: kind.into(),
            reason: reason.into(),
        })
    }

    fn failed(&self, cause: impl Display) -> Error {
        Error::Connection { url: self.url.clone(), cause: cause.to_string() }
    }
}

/// Trusts the system's certificates, or those of `SSL_CERT_FILE`.
fn tls() -> TlsConfig {
    let roots = rustls_native_certs::load_native_certs().certs;
    let roots = roots.iter().map(|root| Certificate::from_der(root).to_owned());
    #[expect(deprecated, reason = "ring lacks post-quantum key exchange, but is quick to build")]
    let provider = rustls::crypto::ring::default_provider().into();
    TlsConfig::builder()
        .unversioned_rustls_crypto_provider(provider)
        .root_certs(roots.into())
        .build()
}

fn bulk_body(operations: &[Operation]) -> Vec<u8> {
    let mut body = Vec::new();
    for operation in operations {
        let (start, end) = match operation.action {
            Action::Put(source) => (r#"{"index":{"_id":"#, [source, "\n"]),
            Action::Delete => (r#"{"delete":{"_id":"#, ["", ""]),
            Action::Create(_) | Action::Update { .. } => unreachable!("no command makes these"),
        };
        body.extend(start.as_bytes());
        serde_json::to_writer(&mut body, operation.id).expect("a string is always JSON");
        ["}}\n"].iter().chain(&end).for_each(|text| body.extend(text.as_bytes()));
    }
    body
}
