//! The handlers of `_snapshot`. In their paths, `{index}` is a repository and `{id}` a snapshot.
//!
//! Each answers when its work is done, so no failure goes unseen.

use std::collections::BTreeMap;

use nostos_api::{Error, Json, Object, Reply, Result};
use nostos_engine::wildcard_matches;
use regex_lite::Regex;
use serde_json::{Map, Value, json};

use super::call::{Call, acknowledged, list as names};
use crate::access::Selection;
use crate::catalog::AliasChanges;
use crate::repository::{Summary, no_repository};

/// The longest `rename_pattern` or `rename_replacement`.
const MAX_RENAME_BYTES: usize = 1024;

pub(super) async fn register(call: Call) -> Result<Reply> {
    call.takes(&["verify"])?;
    call.blocking(|call| {
        let mut body = Object::body(&call.body)?;
        body.require("type")?.choice(&[("fs", ())])?;
        let mut settings = body.require("settings")?.object()?;
        let location = settings.require("location")?.text()?;
        settings.ignore(&["chunk_size", "compress"]);
        settings.ignore_defaults(&[("readonly", "false")]);
        settings.finish().and(body.finish())?;
        call.node.repositories.register(&call.index, &location).map(|()| acknowledged())
    })
    .await
}

pub(super) async fn repositories(call: Call) -> Result<Reply> {
    call.takes_nothing(&[])?;
    let locations = call.node.repositories.locations.get();
    let chosen = Selection::default()
        .apply(&call.index, |name| Ok(matching(name, locations.keys())))
        .map_err(|_| no_repository(&call.index))?;
    let describe = |name: String| {
        let repository = json!({ "type": "fs", "settings": { "location": locations[&name] } });
        (name, repository)
    };
    Ok(Reply::of(&chosen.into_iter().map(describe).collect::<Map<_, _>>()))
}

pub(super) async fn unregister(call: Call) -> Result<Reply> {
    call.takes_nothing(&[])?;
    call.blocking(|call| {
        let removed = call.node.repositories.locations.update(|all| Ok(all.remove(&call.index)))?;
        removed.map(|_| acknowledged()).ok_or_else(|| no_repository(&call.index))
    })
    .await
}

pub(super) async fn create(call: Call) -> Result<Reply> {
    call.takes(&["wait_for_completion"])?;
    call.blocking(|call| {
        let mut body = Object::body(&call.body)?;
        let (indexes, selection) = read_indexes(&mut body)?;
        finish(body)?;
        let repository = call.node.repositories.get(&call.index)?;
        let indexes = call.scope.select(&indexes, selection)?;
        let summary = repository.create(&call.id, &call.node.catalog, indexes)?;
        tracing::info!(repository = call.index, snapshot = call.id, "took a snapshot");
        Ok(Reply::of(&json!({ "accepted": true, "snapshot": describe(call, &call.id, &summary) })))
    })
    .await
}

pub(super) async fn list(call: Call) -> Result<Reply> {
    call.takes_nothing(&["ignore_unavailable", "verbose"])?;
    call.blocking(|call| {
        let repository = call.node.repositories.get(&call.index)?;
        let (all, selection) = (repository.list()?, Selection::parse(&mut call.params.object())?);
        let chosen = selection.apply(&call.id, |name| match matching(name, &all) {
            none if none.is_empty() && !name.contains('*') && !selection.skips_missing => {
                repository.summary(name).map(|_| none)
            }
            found => Ok(found),
        })?;
        let read = |name: &String| Ok(describe(call, name, &repository.summary(name)?));
        let mut snapshots = chosen.iter().map(read).collect::<Result<Vec<_>>>()?;
        snapshots.sort_by_key(|snapshot| snapshot["start_time_in_millis"].as_u64());
        Ok(Reply::of(&json!({ "total": snapshots.len(), "remaining": 0, "snapshots": snapshots })))
    })
    .await
}

pub(super) async fn delete(call: Call) -> Result<Reply> {
    call.takes_nothing(&["wait_for_completion"])?;
    call.blocking(|call| {
        call.node.repositories.get(&call.index)?.delete(&call.id)?;
        tracing::info!(repository = call.index, snapshot = call.id, "deleted a snapshot");
        Ok(acknowledged())
    })
    .await
}

pub(super) async fn restore(call: Call) -> Result<Reply> {
    call.takes(&["wait_for_completion"])?;
    call.blocking(|call| {
        let (catalog, mut body) = (&call.node.catalog, Object::body(&call.body)?);
        let ((indexes, selection), rename) = (read_indexes(&mut body)?, read_rename(&mut body)?);
        let has_aliases = body.get("include_aliases", Json::flag)?.unwrap_or(true);
        finish(body)?;
        let repository = call.node.repositories.get(&call.index)?;
        let held = repository.summary(&call.id)?.indexes;

        let mut plan = BTreeMap::new();
        for old in selection.apply(&indexes, |name| Ok(matching(name, held.keys())))? {
            let (new, folder) = (rename(&old), repository.index(&call.id, &old)?);
            catalog.check_vacant(&new)?;
            if plan.insert(new.clone(), (folder, &held[&old])).is_some() {
                return Err(Error::argument(format!("two indexes would be named [{new}]")));
            }
        }
        plan.iter().try_for_each(|(name, (folder, _))| catalog.restore(name, folder))?;
        let mut changes = AliasChanges::default();
        for (index, (_, aliases)) in plan.iter().filter(|_| has_aliases) {
            // An alias that is in use stays where it is.
            let free = aliases.iter().filter(|alias| catalog.check_alias(alias, index).is_ok());
            changes.added.extend(free.map(|alias| (alias.clone(), index.clone())));
        }
        catalog.change_aliases(&changes, |_| false)?;
        let (restored, shards): (Vec<_>, _) = (plan.keys().collect(), shards(plan.len()));
        let snapshot = json!({ "snapshot": call.id, "indices": restored, "shards": shards });
        Ok(Reply::of(&json!({ "accepted": true, "snapshot": snapshot })))
    })
    .await
}

fn read_indexes(body: &mut Object) -> Result<(String, Selection)> {
    Ok((body.get("indices", names)?.unwrap_or_default(), Selection::parse(body)?))
}

/// The function that gives a restored index its name.
fn read_rename(body: &mut Object) -> Result<impl Fn(&str) -> String + use<>> {
    let short = |json: &Json| match json.text()? {
        text if text.len() <= MAX_RENAME_BYTES => Ok(text.into_owned()),
        _ => Err(json.wrong(&format!("at most {MAX_RENAME_BYTES} bytes"))),
    };
    let rule = match (body.get("rename_pattern", short)?, body.get("rename_replacement", short)?) {
        (None, None) => None,
        (Some(pattern), Some(replacement)) => {
            let invalid =
                |cause| Error::argument(format!("[rename_pattern] is not valid: {cause}"));
            // `$1_old` is a group and then text, where this library would see one long name.
            let group = Regex::new(r"\$(\d)").expect("the pattern is valid");
            let replacement = group.replace_all(&replacement, "$${$1}").into_owned();
            Some((Regex::new(&pattern).map_err(invalid)?, replacement))
        }
        _ => {
            return Err(Error::validation("[rename_pattern] and [rename_replacement] go together"));
        }
    };
    Ok(move |name: &str| match &rule {
        Some((pattern, replacement)) => pattern.replace_all(name, replacement).into_owned(),
        None => name.to_owned(),
    })
}

fn finish(mut body: Object) -> Result<()> {
    body.ignore(&["expand_wildcards", "include_global_state", "metadata", "partial"]);
    body.finish()
}

fn matching<'a>(pattern: &str, names: impl IntoIterator<Item = &'a String>) -> Vec<String> {
    names.into_iter().filter(|name| wildcard_matches(pattern, name)).cloned().collect()
}

fn describe(call: &Call, name: &str, summary: &Summary) -> Value {
    json!({
        "snapshot": name,
        "uuid": summary.uuid,
        "repository": call.index,
        "indices": summary.indexes.keys().collect::<Vec<_>>(),
        "state": "SUCCESS",
        "start_time_in_millis": summary.start_millis,
        "end_time_in_millis": summary.end_millis,
        "duration_in_millis": summary.end_millis.saturating_sub(summary.start_millis),
        "failures": [],
        "shards": shards(summary.indexes.len()),
    })
}

fn shards(count: usize) -> Value {
    json!({ "total": count, "successful": count, "failed": 0 })
}
