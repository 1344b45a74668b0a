//! The handlers that make, list and revoke keys.

use nostos_api::{Error, Json, Object, Reply, Result};
use serde_json::{Value, json};

use super::call::{Call, list as names};
use crate::access::{Key, Role};

const MAX_PATTERNS: usize = 100;
const MAX_NAME_BYTES: usize = 255;

pub(super) async fn create(call: Call) -> Result<Reply> {
    call.takes(&["refresh"])?;
    call.blocking(|call| {
        let mut body = Object::body(&call.body)?;
        let name = body.require("name")?.text()?;
        let role = body.get("role", |json| json.choice(&Role::NAMES))?.unwrap_or(Role::Search);
        let indexes = body.get("indexes", names)?.unwrap_or("*".into());
        let indexes: Vec<_> = indexes.split(',').map(str::to_owned).collect();
        let lifetime = body.get("expiration", Json::duration)?;
        body.finish()?;
        let is_unfit = |text: &str| !(1..=MAX_NAME_BYTES).contains(&text.len());
        if is_unfit(&name) || indexes.len() > MAX_PATTERNS || indexes.iter().any(|p| is_unfit(p)) {
            return Err(Error::validation(format!(
                "[name] and each of up to {MAX_PATTERNS} [indexes] need 1 to {MAX_NAME_BYTES} bytes"
            )));
        }
        // As a name it would match nothing, and the key would reach what was meant to be left out.
        if indexes.iter().any(|pattern| pattern.starts_with('-')) {
            return Err(Error::argument("[indexes] cannot exclude; list what the key may reach"));
        }
        let mut key = Key::new(&name, role, indexes);
        let millis = lifetime.map(|time| u64::try_from(time.as_millis()).unwrap_or(u64::MAX));
        key.expiration = millis.map(|millis| key.creation.saturating_add(millis));
        let (mut reply, made) = (json!(key), call.node.keys.add(key.clone())?);
        tracing::info!(id = key.id, role = role.name(), by = call.scope.owner(), "made a key");
        (reply["api_key"], reply["encoded"]) = (made.secret.into(), made.token.into());
        Ok(Reply::of(&reply))
    })
    .await
}

pub(super) async fn list(call: Call) -> Result<Reply> {
    call.takes_nothing(&["id", "name"])?;
    let mut params = call.params.object();
    let (id, name) = (params.get("id", Json::text)?, params.get("name", Json::text)?);
    let mut keys = call.node.keys.list();
    keys.retain(|key| id.iter().all(|id| *id == key.id) && name.iter().all(|n| *n == key.name));
    Ok(Reply::of(&json!({ "api_keys": keys })))
}

pub(super) async fn revoke(call: Call) -> Result<Reply> {
    call.takes(&["refresh"])?;
    call.blocking(|call| {
        let chosen = Object::body(&call.body)?.only("of [ids], [id] and [name]")?;
        let values = chosen.items()?.iter().map(Json::text).collect::<Result<Vec<_>>>()?;
        let is_given = |text: &str| values.iter().any(|value| value == text);
        let ids = match &*chosen.name {
            "ids" | "id" => call.node.keys.revoke(|key| is_given(&key.id)),
            "name" => call.node.keys.revoke(|key| is_given(&key.name)),
            other => Err(Error::parsing(format!("[{other:.80}] is not [ids], [id] or [name]"))),
        }?;
        if ids.is_empty() {
            return Err(Error::new(404, "resource_not_found_exception", "there is no such key"));
        }
        tracing::info!(ids = ids.join(","), by = call.scope.owner(), "revoked keys");
        Ok(Reply::of(&json!({
            "invalidated_api_keys": ids,
            "previously_invalidated_api_keys": [],
            "error_count": 0,
        })))
    })
    .await
}

pub(super) async fn describe_own(call: Call) -> Result<Reply> {
    call.takes_nothing(&[])?;
    let (name, role, kind) = match &call.scope.key {
        Some(key) => (&*key.name, key.role, "api_key"),
        None => ("anonymous", Role::Admin, "anonymous"),
    };
    let key: Value = json!(call.scope.key);
    Ok(Reply::of(
        &json!({ "username": name, "roles": [role], "authentication_type": kind, "api_key": key }),
    ))
}
