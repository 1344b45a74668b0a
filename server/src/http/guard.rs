//! Keeps web pages of other origins from reading or writing through their visitors' browsers.

use std::net::IpAddr;

use axum::http::HeaderMap;
use axum::http::header::{HOST, ORIGIN};
use axum::http::uri::Authority;
use nostos_api::{Error, Result};

/// Refuses a request that a browser makes for a foreign page.
pub(super) fn check(headers: &HeaderMap, is_loopback: bool) -> Result<()> {
    let host = headers.get(HOST).map(|host| host.as_bytes());
    // A page can point its own domain at loopback, and so become of the same origin.
    if let Some(host) = host.filter(|host| is_loopback && !is_local(host)) {
        let host = String::from_utf8_lossy(host);
        return refuse(format!(
            "Host [{host:.80}] is not this machine; use localhost or an address"
        ));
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
        return refuse("requests from web pages of another origin are refused".into());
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

fn refuse(reason: String) -> Result<()> {
    Err(Error::new(403, "security_exception", reason))
}
