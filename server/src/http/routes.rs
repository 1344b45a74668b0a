//! Each route, with what it needs of a key and its handler.

use std::sync::Arc;

use axum::Router;
use axum::extract::Request;
use axum::response::Response;
use axum::routing::{MethodFilter, delete, get, on, post};
use nostos_api::Error;

use super::call::Need::{Admin, Load, Read, Rescue, Search, Status, Unlimited, Write};
use super::call::{handler, respond};
use super::{
    aliases, cat, cluster, documents, export, health, indexes, keys, purge, reads, scrolls,
    snapshots, status,
};
use crate::node::Node;

const GET_OR_POST: MethodFilter = MethodFilter::GET.or(MethodFilter::POST);
const PUT_OR_POST: MethodFilter = MethodFilter::PUT.or(MethodFilter::POST);

type Routes = Router<Arc<Node>>;
type Route = axum::routing::MethodRouter<Arc<Node>>;

pub(super) fn router() -> Routes {
    // `[/{index}]` and `[/{id}]` may be left out, and every path may end in a slash.
    let add = |router: Routes, (pattern, route): (&str, Route)| {
        let paths = forms(pattern).into_iter().flat_map(|path| [format!("{path}/"), path]);
        paths.fold(router, |router, path| router.route(&path, route.clone()))
    };
    let all = [searching(), documents(), indexes(), operations()].into_iter().flatten();
    all.fold(Router::new(), add)
        .route("/", get(handler(Status, status::about)))
        .route("/metrics", get(handler(Status, status::metrics)))
        .merge(crate::ui::routes())
        .fallback(async |request: Request| no_route(400, &request))
        .method_not_allowed_fallback(async |request: Request| no_route(405, &request))
}

fn searching() -> Vec<(&'static str, Route)> {
    vec![
        ("[/{index}]/_analyze", on(GET_OR_POST, handler(Search, reads::analyze))),
        ("[/{index}]/_count", on(GET_OR_POST, handler(Search, reads::count))),
        ("[/{index}]/_msearch", on(GET_OR_POST, handler(Search, reads::search_many))),
        ("[/{index}]/_search", on(GET_OR_POST, handler(Search, reads::search))),
        ("/_pit", delete(handler(Read, scrolls::close_point))),
        ("/{index}/_pit", post(handler(Read, scrolls::open_point))),
        (
            "/_search/scroll[/{id}]",
            on(GET_OR_POST, handler(Search, scrolls::next)).delete(handler(Read, scrolls::clear)),
        ),
    ]
}

fn documents() -> Vec<(&'static str, Route)> {
    let document = get(handler(Read, documents::get))
        .delete(handler(Write, documents::delete))
        .on(PUT_OR_POST, handler(Load, documents::put));
    vec![
        ("[/{index}]/_bulk", on(PUT_OR_POST, handler(Load, documents::bulk))),
        ("[/{index}]/_mget", on(GET_OR_POST, handler(Read, documents::get_many))),
        ("/{index}/_create/{id}", on(PUT_OR_POST, handler(Load, documents::create))),
        ("/{index}/_delete_by_query", post(handler(Write, purge::delete_by_query))),
        ("/{index}/_doc", post(handler(Load, documents::put))),
        ("/{index}/_doc/{id}", document),
        ("/{index}/_export", get(handler(Read, export::export))),
        ("/{index}/_source/{id}", get(handler(Read, documents::get_source))),
        ("/{index}/_update/{id}", post(handler(Load, documents::update))),
    ]
}

fn indexes() -> Vec<(&'static str, Route)> {
    let index = get(handler(Read, indexes::describe))
        .put(handler(Write, indexes::create))
        .delete(handler(Admin, indexes::delete));
    let alias = get(handler(Read, aliases::list))
        .on(PUT_OR_POST, handler(Admin, aliases::put))
        .delete(handler(Admin, aliases::delete));
    let all_aliases = get(handler(Read, aliases::list));
    vec![
        ("/{index}", index),
        ("/_data_stream[/{id}]", get(handler(Read, indexes::data_streams))),
        ("[/{index}]/_alias[/{id}]", alias.clone()),
        ("[/{index}]/_aliases", all_aliases.post(handler(Admin, aliases::change))),
        ("/{index}/_aliases/{id}", alias),
        ("[/{index}]/_flush", on(GET_OR_POST, handler(Write, indexes::flush))),
        ("[/{index}]/_forcemerge", post(handler(Write, indexes::force_merge))),
        ("/{index}/_inspect", get(handler(Read, indexes::inspect))),
        (
            "[/{index}]/_mapping",
            get(handler(Read, indexes::mapping))
                .on(PUT_OR_POST, handler(Write, indexes::put_mapping)),
        ),
        ("[/{index}]/_refresh", on(GET_OR_POST, handler(Write, indexes::refresh))),
        (
            "[/{index}]/_settings",
            get(handler(Read, indexes::settings)).put(handler(Write, indexes::put_settings)),
        ),
        ("/{index}/_verify", on(GET_OR_POST, handler(Admin, indexes::verify))),
    ]
}

fn operations() -> Vec<(&'static str, Route)> {
    let keys = get(handler(Unlimited, keys::list))
        .on(PUT_OR_POST, handler(Unlimited, keys::create))
        .delete(handler(Unlimited, keys::revoke));
    let repository = get(handler(Unlimited, snapshots::repositories))
        .on(PUT_OR_POST, handler(Unlimited, snapshots::register))
        .delete(handler(Unlimited, snapshots::unregister));
    let snapshot = get(handler(Unlimited, snapshots::list))
        .on(PUT_OR_POST, handler(Unlimited, snapshots::create))
        .delete(handler(Unlimited, snapshots::delete));
    vec![
        ("/_cat/aliases[/{id}]", get(handler(Read, cat::aliases))),
        ("/_cat/indices[/{index}]", get(handler(Status, cat::indexes))),
        ("/_cat/nodes", get(handler(Status, cat::nodes))),
        ("/_cat/shards[/{index}]", get(handler(Status, cat::shards))),
        ("/_cluster/health[/{index}]", get(handler(Status, health::health))),
        ("/_cluster/recover", post(handler(Rescue, cluster::recover))),
        ("/_cluster/remove/{id}", post(handler(Unlimited, cluster::remove))),
        ("/_cluster/status[/{index}]", get(handler(Status, cluster::status))),
        ("/_security/_authenticate", get(handler(Read, keys::describe_own))),
        ("/_security/api_key", keys),
        ("/_snapshot[/{index}]", repository),
        ("/_snapshot/{index}/{id}", snapshot),
        ("/_snapshot/{index}/{id}/_restore", post(handler(Unlimited, snapshots::restore))),
        ("[/{index}]/_stats[/{id}]", get(handler(Read, status::stats))),
    ]
}

/// The paths of a pattern, with and without each of its parts in brackets.
fn forms(pattern: &str) -> Vec<String> {
    let Some((start, rest)) = pattern.split_once('[') else { return vec![pattern.to_owned()] };
    let (optional, rest) = rest.split_once(']').expect("brackets are closed");
    let both = |end| [format!("{start}{end}"), format!("{start}{optional}{end}")];
    forms(rest).into_iter().flat_map(both).collect()
}

fn no_route(status: u16, request: &Request) -> Response {
    let reason = format!("[{} {:.200}] is not supported", request.method(), request.uri().path());
    respond(Error::new(status, "illegal_argument_exception", reason).reply())
}
