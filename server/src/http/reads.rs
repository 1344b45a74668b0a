//! The handlers that search.

use nostos_api::{Reply, Result, Search};
use serde_json::json;

use super::call::Call;

/// The release of Elasticsearch whose API this is a subset of. Clients choose their dialect by it.
const API_VERSION: &str = "8.19.0";

pub(super) async fn about(call: Call) -> Result<Reply> {
    call.takes_nothing(&[])?;
    Ok(Reply::of(&json!({
        "name": "nostosd",
        "cluster_name": "nostos",
        "version": {
            "number": API_VERSION,
            "build_flavor": "default",
            "nostos": env!("CARGO_PKG_VERSION"),
        },
        "tagline": "One exact answer",
    })))
}

pub(super) async fn search(call: Call) -> Result<Reply> {
    let snapshot = call.node.index(&call.index).await?.snapshot();
    let search = Search::parse(snapshot.mapping(), &call.params, &call.body)?;
    call.node.search(call.index, snapshot, search).await
}

pub(super) async fn count(call: Call) -> Result<Reply> {
    let snapshot = call.node.index(&call.index).await?.snapshot();
    let search = Search::parse_count(snapshot.mapping(), &call.params, &call.body)?;
    call.node.search(call.index, snapshot, search).await
}
