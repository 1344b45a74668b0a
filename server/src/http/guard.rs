//! Keeps web pages of other origins from reading or writing through their visitors' browsers.

use std::net::IpAddr;

use axum::http::header::{
    ACCESS_CONTROL_ALLOW_HEADERS, ACCESS_CONTROL_ALLOW_METHODS, ACCESS_CONTROL_MAX_AGE,
    ACCESS_CONTROL_REQUEST_HEADERS, HOST, ORIGIN,
};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use nostos_api::Result;

use crate::access::forbidden;

/// How long a browser may remember the answer to a preflight request, in seconds.
const PREFLIGHT_SECONDS: &str = "7200";

/// The request's origin, if the list allows it.
pub(super) fn allowed_origin(headers: &HeaderMap, allowed: &[String]) -> Option<HeaderValue> {
    let origin = headers.get(ORIGIN)?;
    allowed.iter().any(|allowed| allowed == "*" || origin == allowed).then(|| origin.clone())
}

/// The answer to a browser that asks what an allowed origin may send.
pub(super) fn preflight(headers: &HeaderMap) -> Response {
    let rules = [
        (ACCESS_CONTROL_ALLOW_METHODS, "GET, HEAD, POST, PUT, DELETE"),
        (ACCESS_CONTROL_MAX_AGE, PREFLIGHT_SECONDS),
    ];
    let wanted = headers.get(ACCESS_CONTROL_REQUEST_HEADERS);
    let granted = wanted.map(|names| [(ACCESS_CONTROL_ALLOW_HEADERS, names.clone())]);
    (StatusCode::NO_CONTENT, rules, granted, ()).into_response()
}

/// Refuses a request that a browser makes for a foreign page.
pub(super) fn check(headers: &HeaderMap, is_keyless: bool) -> Result<()> {
    let host = headers.get(HOST).map(|host| host.as_bytes());
    // A page can point its own domain at loopback, and so become of the same origin.
    if let Some(host) = host.filter(|host| is_keyless && !is_local(host)) {
        let host = String::from_utf8_lossy(host);
        return Err(forbidden(format!(
            "Host [{host:.80}] is not this machine; use localhost or an address, or --require-keys"
        )));
    }
    let is_own = |origin: &[u8]| {
        let rest = origin.strip_prefix(b"http://").or(origin.strip_prefix(b"https://"));
        rest.zip(host).is_some_and(|(rest, host)| rest.eq_ignore_ascii_case(host))
    };
    let is_foreign = headers.get(ORIGIN).is_some_and(|origin| !is_own(origin.as_bytes()));
    // Images, scripts and frames are fetched without an Origin. A link may be followed.
    let is_embedded = headers.get("sec-fetch-site").is_some_and(|site| {
        site != "same-origin"
            && site != "none"
            && headers.get("sec-fetch-dest").is_none_or(|dest| dest != "document")
    });
    if is_foreign || is_embedded {
        return Err(forbidden(
            "pages of another origin are refused, unless --cors-origin names it",
        ));
    }
    Ok(())
}

/// Whether `host` is one that no domain's owner can redirect.
fn is_local(host: &[u8]) -> bool {
    Authority::try_from(host).is_ok_and(|authority| {
        let name = authority.host();
        name.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
            || name.rsplit('.').next().is_some_and(|last| last.eq_ignore_ascii_case("localhost"))
    })
}
