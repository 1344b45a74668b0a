//! The handlers that create, describe, look after and delete indexes.

use std::num::NonZero;

use nostos_api::{Error, Json, Object, Reply, Result};
use nostos_cluster::Chore;
use nostos_engine::Mapping;
use serde_json::{Map, Value, json};

use super::aliases;
use super::call::{Call, acknowledged};
use crate::access::Selection;
use crate::catalog::{AliasChanges, Served};

pub(super) async fn create(call: Call) -> Result<Reply> {
    call.takes(&[])?;
    call.scope.check_name(&call.index)?;
    call.blocking(|call| {
        let (catalog, mut body) = (&call.node.catalog, call.tree()?);
        let added = aliases::of_new_index(call)?;
        body.as_object_mut().map(|body| body.remove("aliases"));
        catalog.create(&call.index, Mapping::parse(&body)?)?;
        catalog.change_aliases(&AliasChanges { added, ..Default::default() }, |_| false)?;
        Ok(Reply::of(
            &json!({ "acknowledged": true, "shards_acknowledged": true, "index": call.index }),
        ))
    })
    .await
}

pub(super) async fn put_mapping(call: Call) -> Result<Reply> {
    if call.index.is_empty() {
        return Err(Error::argument("a change of the mapping has to name its index"));
    }
    call.blocking(|call| {
        let mappings = call.tree()?;
        for name in call.indexes(&["write_index_only"])? {
            call.node.catalog.get(&name)?.put_mapping(&mappings)?;
        }
        Ok(acknowledged())
    })
    .await
}

pub(super) async fn delete(call: Call) -> Result<Reply> {
    call.takes_nothing(&Selection::PARAMS)?;
    call.blocking(|call| {
        let selection = Selection::parse(&mut call.params.object())?;
        let names = selection.apply(&call.index, |name| to_delete(call, name))?;
        names.iter().try_for_each(|name| call.node.catalog.delete(name))?;
        Ok(acknowledged())
    })
    .await
}

/// The index of exactly this name, if there is one: neither a pattern nor an alias deletes.
pub(super) fn to_delete(call: &Call, name: &str) -> Result<Vec<String>> {
    call.scope.check_name(name)?;
    if call.node.catalog.exists(name) {
        return Ok(vec![name.to_owned()]);
    }
    if name.contains('*') || call.scope.aliases.target(name).is_some() {
        return Err(Error::argument(format!(
            "[{name:.255}] is a pattern or an alias; name each index that is to be deleted"
        )));
    }
    Ok(Vec::new())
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

pub(super) async fn put_settings(call: Call) -> Result<Reply> {
    call.blocking(|call| {
        let body = call.tree()?;
        let is_wrapped = body.as_object().is_some_and(|members| members.len() == 1);
        let settings = body.get("settings").filter(|_| is_wrapped).unwrap_or(&body);
        let open = |name: &String| call.node.catalog.get(name);
        let indexes = call.indexes(&[])?.iter().map(open).collect::<Result<Vec<_>>>()?;
        indexes.iter().try_for_each(|index| index.mapping().with_settings(settings).map(drop))?;
        indexes.iter().try_for_each(|index| index.put_settings(settings))?;
        Ok(acknowledged())
    })
    .await
}

/// Answers with some members of the bodies that would create the indexes.
async fn parts(call: Call, members: &'static [&str]) -> Result<Reply> {
    Object::body(&call.body)?.finish()?;
    call.blocking(move |call| {
        let describe = |name: String| {
            let mut body = call.node.catalog.get(&name)?.mapping().to_json();
            body["aliases"] = call.scope.aliases.of(&name).map(|name| (name, json!({}))).collect();
            Ok((name, members.iter().map(|name| (*name, body[name].take())).collect::<Value>()))
        };
        Ok(Reply::of(&call.indexes(&[])?.into_iter().map(describe).collect::<Result<Map<_, _>>>()?))
    })
    .await
}

/// There are none. The clients' `reindex` helpers ask before they write.
pub(super) async fn data_streams(call: Call) -> Result<Reply> {
    call.takes_nothing(&["expand_wildcards"])?;
    Selection::default().apply(&call.id, |_| Ok(Vec::new()))?;
    Ok(Reply::of(&json!({ "data_streams": [] })))
}

pub(super) async fn refresh(call: Call) -> Result<Reply> {
    on_each(call, &[], Served::refresh).await
}

pub(super) async fn flush(call: Call) -> Result<Reply> {
    on_each(call, &["force", "wait_if_ongoing"], |index| index.maintain(Chore::Flush)).await
}

pub(super) async fn force_merge(call: Call) -> Result<Reply> {
    let read = |json: &Json| json.count().map_err(|_| json.wrong("1 or more"));
    let most = call.params.object().get("max_num_segments", read)?;
    let default = if call.flag("only_expunge_deletes")? { usize::MAX } else { 1 };
    let most = most.map_or(default, NonZero::get);
    let known = &["flush", "max_num_segments", "only_expunge_deletes", "wait_for_completion"];
    on_each(call, known, move |index| index.maintain(Chore::Compact(most))).await
}

pub(super) async fn inspect(call: Call) -> Result<Reply> {
    call.takes_nothing(&["term"])?;
    let (name, index) = call.scope.index(&call.index).await?;
    let view = index.view(name).await?;
    call.blocking(move |call| {
        let term = call.params.object().get("term", Json::text)?;
        view.inspect(term.as_deref())
    })
    .await
}

pub(super) async fn verify(call: Call) -> Result<Reply> {
    call.takes_nothing(&[])?;
    let (name, index) = call.scope.index(&call.index).await?;
    call.blocking(move |call| {
        index.maintain(Chore::Verify)?;
        let reports = call.node.catalog.overview([name]).reports;
        Ok(Reply::of(&json!({ "documents": reports.first().map(|report| report.documents) })))
    })
    .await
}

/// Does `work` to every index that the path names, and then reports the first failure.
async fn on_each(
    call: Call,
    known: &'static [&str],
    work: impl Fn(&Served) -> Result<()> + Send + 'static,
) -> Result<Reply> {
    Object::body(&call.body)?.finish()?;
    call.blocking(move |call| {
        let work = |name: &String| work(&call.node.catalog.get(name)?);
        let results: Vec<Result<()>> = call.indexes(known)?.iter().map(work).collect();
        let count = results.len();
        results.into_iter().collect::<Result<()>>()?;
        Ok(Reply::of(&json!({ "_shards": { "total": count, "successful": count, "failed": 0 } })))
    })
    .await
}
