//! The search page at `/_ui`. Its files are in this folder, and it calls only the public API.

use axum::Router;
use axum::http::header::{CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE, REFERRER_POLICY};
use axum::routing::get;

/// Nothing inline and nothing from elsewhere, no string as markup, and no frame around the page.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'";

const HTML: &str = "text/html; charset=utf-8";
const SCRIPT: &str = "text/javascript; charset=utf-8";

/// Each file's path, type and text.
const FILES: [(&str, &str, &str); 13] = [
    ("/_ui", HTML, include_str!("index.html")),
    ("/_ui/", HTML, include_str!("index.html")),
    ("/_ui/icon.svg", "image/svg+xml", include_str!("icon.svg")),
    ("/_ui/page.css", "text/css; charset=utf-8", include_str!("page.css")),
    ("/_ui/api.js", SCRIPT, include_str!("api.js")),
    ("/_ui/dom.js", SCRIPT, include_str!("dom.js")),
    ("/_ui/facets.js", SCRIPT, include_str!("facets.js")),
    ("/_ui/hits.js", SCRIPT, include_str!("hits.js")),
    ("/_ui/page.js", SCRIPT, include_str!("page.js")),
    ("/_ui/schema.js", SCRIPT, include_str!("schema.js")),
    ("/_ui/search.js", SCRIPT, include_str!("search.js")),
    ("/_ui/state.js", SCRIPT, include_str!("state.js")),
    ("/_ui/status.js", SCRIPT, include_str!("status.js")),
];

/// The page's files. They hold no data, so they need no key.
pub(crate) fn routes<S: Clone + Send + Sync + 'static>() -> Router<S> {
    FILES.into_iter().fold(Router::new(), |router, (path, kind, text)| {
        let headers = [
            (CONTENT_TYPE, kind),
            (CONTENT_SECURITY_POLICY, POLICY),
            // The address holds what was searched for, and a hit may link to another site.
            (REFERRER_POLICY, "same-origin"),
            (CACHE_CONTROL, "no-cache"),
        ];
        router.route(path, get((headers, text)))
    })
}
