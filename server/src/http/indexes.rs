//! The handlers that create, describe, look after and delete indexes.

use std::num::NonZero;

use nostos_api::{Error, Json, Reply, Result};
use nostos_engine::{Index, Mapping};
use serde_json::{Value, json};

use super::call::Call;

/// Parameters that change nothing for one index on one node.
const HARMLESS: &[&str] = &[
    "allow_no_indices",
    "cluster_manager_timeout",
    "expand_wildcards",
    "local",
    "master_timeout",
    "timeout",
    "wait_for_active_shards",
];

pub(super) async fn create(call: Call) -> Result<Reply> {
    let mut params = call.params.object();
    params.ignore(HARMLESS);
    params.finish()?;
    call.blocking(|call| {
        let body = serde_json::from_str(Json::body(&call.body)?.raw)
            .map_err(|cause| Error::parsing(format!("[body] is not valid: {cause}")))?;
        call.node.catalog.create(&call.index, Mapping::parse(&body)?)?;
        Ok(Reply::of(
            &json!({ "acknowledged": true, "shards_acknowledged": true, "index": call.index }),
        ))
    })
    .await
}

pub(super) async fn delete(call: Call) -> Result<Reply> {
    let may_be_missing = call.params.object().get("ignore_unavailable", Json::flag)? == Some(true);
    call.takes_nothing(&[HARMLESS, &["ignore_unavailable"]].concat())?;
    call.blocking(move |call| match call.node.catalog.delete(&call.index) {
        Err(error) if !(may_be_missing && error.status == 404) => Err(error),
        _ => Ok(Reply::of(&json!({ "acknowledged": true }))),
    })
    .await
}

pub(super) async fn describe(call: Call) -> Result<Reply> {
    parts(call, &["aliases", "mappings", "settings"]).await
}

pub(super) async fn mapping(call: Call) -> Result<Reply> {
    parts(call, &["mappings"]).await
}

pub(super) async fn settings(call: Call) -> Result<Reply> {
    parts(call, &["settings"]).await
}

/// Answers with some members of the body that would create the index.
async fn parts(call: Call, names: &'static [&str]) -> Result<Reply> {
    on_index(call, &[], move |call, index| {
        let mut body = index.mapping().to_json();
        body["aliases"] = json!({});
        let parts: Value = names.iter().map(|name| (*name, body[name].take())).collect();
        Ok(Reply::of(&json!({ &call.index: parts })))
    })
    .await
}

pub(super) async fn refresh(call: Call) -> Result<Reply> {
    if !call.index.is_empty() {
        return on_index(call, &[], |_, index| shards(1, index.refresh())).await;
    }
    call.takes_nothing(HARMLESS)?;
    call.blocking(|call| {
        let indexes = call.node.catalog.open_indexes();
        let results: Vec<_> = indexes.iter().map(|index| index.refresh()).collect();
        shards(indexes.len(), results.into_iter().collect())
    })
    .await
}

pub(super) async fn flush(call: Call) -> Result<Reply> {
    on_index(call, &["force", "wait_if_ongoing"], |_, index| shards(1, index.flush())).await
}

pub(super) async fn force_merge(call: Call) -> Result<Reply> {
    on_index(call, &["flush", "max_num_segments", "only_expunge_deletes"], |call, index| {
        let mut params = call.params.object();
        let most = params
            .get("max_num_segments", |json| json.count().map_err(|_| json.wrong("1 or more")))?;
        let keeps_all = params.get("only_expunge_deletes", Json::flag)? == Some(true);
        let most = most.map_or(if keeps_all { usize::MAX } else { 1 }, NonZero::get);
        shards(1, index.compact(most, |_| true))
    })
    .await
}

pub(super) async fn inspect(call: Call) -> Result<Reply> {
    on_index(call, &["term"], |call, index| {
        let term = call.params.object().get("term", Json::text)?;
        nostos_api::inspect(&index.snapshot(), term.as_deref())
    })
    .await
}

pub(super) async fn verify(call: Call) -> Result<Reply> {
    on_index(call, &[], |_, index| {
        index.verify()?;
        Ok(Reply::of(&json!({ "documents": index.snapshot().len() })))
    })
    .await
}

/// Answers a request that has no body, and no parameters but `known` and harmless ones.
async fn on_index(
    call: Call,
    known: &[&str],
    answer: impl FnOnce(&Call, &Index) -> Result<Reply> + Send + 'static,
) -> Result<Reply> {
    call.takes_nothing(&[HARMLESS, known].concat())?;
    call.blocking(|call| answer(call, &*call.node.catalog.get(&call.index)?)).await
}

fn shards(count: usize, result: nostos_engine::Result<()>) -> Result<Reply> {
    result?;
    Ok(Reply::of(&json!({ "_shards": { "total": count, "successful": count, "failed": 0 } })))
}
