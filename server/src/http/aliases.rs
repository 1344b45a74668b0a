//! The handlers that list and change aliases.

use std::sync::Arc;

use nostos_api::{Error, Json, Object, Reply, Result};
use nostos_engine::wildcard_matches;
use serde_json::{Map, Value, json};

use super::call::{Call, acknowledged, list as names};
use super::indexes::to_delete;
use crate::access::{Role, Selection, forbidden};
use crate::catalog::{AliasChanges, Removal};

/// The most changes in one request.
const MAX_CHANGES: usize = 10_000;

pub(super) async fn list(call: Call) -> Result<Reply> {
    Object::body(&call.body)?.finish()?;
    call.blocking(|call| {
        let of_index = |index: String| {
            let aliases = call.scope.aliases.of(&index).filter(|alias| is_chosen(&call.id, alias));
            let aliases: Map<_, _> = aliases.map(|alias| (alias.to_owned(), json!({}))).collect();
            (call.id.is_empty() || !aliases.is_empty())
                .then(|| (index, json!({ "aliases": aliases })))
        };
        let found: Map<_, _> = call.indexes(&[])?.into_iter().filter_map(of_index).collect();
        let is_found =
            |name| found.values().any(|index: &Value| index["aliases"][name].is_object());
        let mut plain = call.id.split_terminator(',').filter(|n| !n.contains('*') && *n != "_all");
        if let Some(name) = plain.find(|name| !is_found(*name)) {
            let reason = format!("alias [{name:.255}] missing");
            return Err(Error::new(404, "aliases_not_found_exception", reason));
        }
        Ok(Reply::of(&found))
    })
    .await
}

/// Whether a list of names and patterns, which may be empty, asks for `name`.
pub(super) fn is_chosen(names: &str, name: &str) -> bool {
    matches!(names, "" | "_all") || names.split(',').any(|pattern| wildcard_matches(pattern, name))
}

pub(super) async fn put(call: Call) -> Result<Reply> {
    apply(call, |call, changes| {
        check_options(Object::body(&call.body)?)?;
        add(call, &call.index, &call.id, changes)
    })
    .await
}

pub(super) async fn delete(call: Call) -> Result<Reply> {
    Object::body(&call.body)?.finish()?;
    apply(call, |call, changes| remove(call, &call.index, &call.id, None, changes)).await
}

pub(super) async fn change(call: Call) -> Result<Reply> {
    apply(call, |call, changes| {
        let mut body = Object::body(&call.body)?;
        let actions = body.require("actions")?.items()?;
        body.finish()?;
        actions.iter().try_for_each(|action| {
            read_action(call, &action.object()?.only("action")?, changes)?;
            match changes.added.len() + changes.removed.len() {
                ..=MAX_CHANGES => Ok(()),
                _ => Err(Error::validation(format!("[actions] makes over {MAX_CHANGES} changes"))),
            }
        })
    })
    .await
}

/// The aliases in the body of `PUT /{index}`, checked, each with that index.
pub(super) fn of_new_index(call: &Call) -> Result<Vec<(String, String)>> {
    let Some(aliases) = Object::body(&call.body)?.get("aliases", Json::object)? else {
        return Ok(Vec::new());
    };
    let read = |alias: &Json| {
        if call.scope.key.as_ref().is_some_and(|key| key.role < Role::Admin) {
            return Err(forbidden("[aliases] needs the role [admin]"));
        }
        call.scope.check_name(&alias.name)?;
        check_options(alias.object()?)?;
        call.node.catalog.check_alias(&alias.name, &call.index)?;
        Ok((alias.name.to_string(), call.index.clone()))
    };
    aliases.members().iter().map(read).collect()
}

async fn apply(call: Call, read: fn(&Call, &mut AliasChanges) -> Result<()>) -> Result<Reply> {
    call.takes(&[])?;
    call.blocking(move |call| {
        let mut changes = AliasChanges::default();
        read(call, &mut changes)?;
        call.node.catalog.change_aliases(&changes, |alias| call.scope.covers(alias))?;
        Ok(acknowledged())
    })
    .await
}

fn read_action(call: &Call, action: &Json, changes: &mut AliasChanges) -> Result<()> {
    let mut options = action.object()?;
    let mut either = |one, many| match options.take(many) {
        Some(json) => names(&json),
        None => names(&options.require(one)?),
    };
    let indexes = either("index", "indices")?;
    match &*action.name {
        "add" => add(call, &indexes, &either("alias", "aliases")?, changes)?,
        "remove" => {
            let aliases = either("alias", "aliases")?;
            remove(call, &indexes, &aliases, options.get("must_exist", Json::flag)?, changes)?;
        }
        "remove_index" => {
            let found = Selection::default().apply(&indexes, |name| to_delete(call, name))?;
            changes.deleted_indexes.extend(found);
        }
        other => {
            let reason = format!("[{other:.80}] is not add, remove or remove_index");
            return Err(Error::parsing(reason));
        }
    }
    check_options(options)
}

fn add(call: &Call, indexes: &str, aliases: &str, changes: &mut AliasChanges) -> Result<()> {
    if indexes.is_empty() {
        return Err(Error::validation("[index] is missing"));
    }
    let selection = Selection { may_be_empty: false, ..Selection::default() };
    // The catalog refuses a second index, so it needs to see no third.
    for index in call.scope.select(indexes, selection)?.into_iter().take(2) {
        for alias in aliases.split(',') {
            call.scope.check_name(alias)?;
            changes.added.push((alias.to_owned(), index.clone()));
        }
    }
    Ok(())
}

fn remove(
    call: &Call,
    indexes: &str,
    aliases: &str,
    must_exist: Option<bool>,
    changes: &mut AliasChanges,
) -> Result<()> {
    let indexes = Arc::new(call.scope.select(indexes, Selection::default())?);
    for alias in aliases.split(',').map(|alias| if alias == "_all" { "*" } else { alias }) {
        if !alias.contains('*') {
            call.scope.check_name(alias)?;
        }
        changes.removed.push(Removal { alias: alias.into(), indexes: indexes.clone(), must_exist });
    }
    Ok(())
}

fn check_options(mut options: Object) -> Result<()> {
    options.ignore(&["index_routing", "routing", "search_routing"]);
    options.ignore_defaults(&[("is_hidden", "false"), ("is_write_index", "true")]);
    options.finish()
}
