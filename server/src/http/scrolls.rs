//! The handlers of scrolls and points in time.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use nostos_api::{Error, Json, Object, Reply, Result, Search};
use serde_json::json;

use super::call::{Call, list};
use crate::access::Selection;
use crate::paging::{Cursor, Pin, break_ties, keep_alive};

/// `_search?scroll`.
pub(super) async fn start(call: Call, keep_alive: Duration) -> Result<Reply> {
    let selection = || Selection::parse(&mut call.params.object());
    let Some((name, index)) = call.scope.single(&call.index, selection).await? else {
        let mut cursor = Cursor::new(String::new(), Arc::default(), &call.params, &call.body)?;
        return cursor.next(&call.node).await;
    };
    let mut cursor = Cursor::new(name, index.snapshot(), &call.params, &call.body)?;
    let (reply, bytes) = (cursor.next(&call.node).await?, cursor.bytes());
    let pin = Pin::Scroll(Arc::new(cursor.into()));
    let id = call.node.pins.add(call.scope.owner(), &index, (pin, bytes), keep_alive)?;
    Ok(reply.with("_scroll_id", &id))
}

pub(super) async fn next(call: Call) -> Result<Reply> {
    call.takes(&["rest_total_hits_as_int", "scroll", "scroll_id"])?;
    let (mut params, mut body) = (call.params.object(), Object::body(&call.body)?);
    let mut option = |name| params.take(name).or(body.take(name));
    let time = option("scroll").as_ref().map(keep_alive).transpose()?;
    let id = option("scroll_id").as_ref().map_or(Ok(call.id.as_str().into()), Json::text)?;
    body.finish()?;
    let Some(Pin::Scroll(cursor)) = call.node.pins.renew(call.scope.owner(), &id, time) else {
        return Err(missing(&id));
    };
    Ok(cursor.lock().await.next(&call.node).await?.with("_scroll_id", &id))
}

pub(super) async fn clear(call: Call) -> Result<Reply> {
    call.takes(&["scroll_id"])?;
    let mut body = Object::body(&call.body)?;
    let ids = body.get("scroll_id", list)?.or(call.params.object().get("scroll_id", list)?);
    body.finish()?;
    let ids: HashSet<_> = ids.as_ref().unwrap_or(&call.id).split(',').collect();
    let is_all = ids.contains("_all");
    let is_chosen =
        |id: &str, pin: &Pin| matches!(pin, Pin::Scroll(_)) && (is_all || ids.contains(id));
    Ok(freed(call.node.pins.remove(call.scope.owner(), is_chosen), is_all))
}

pub(super) async fn open_point(call: Call) -> Result<Reply> {
    let harmless = ["allow_partial_search_results", "expand_wildcards", "preference"];
    call.takes_nothing(&[&harmless[..], &["keep_alive"]].concat())?;
    let time = keep_alive(&call.params.object().require("keep_alive")?)?;
    let (name, index) = call.scope.index(&call.index).await?;
    let pin = Pin::PointInTime(name, index.snapshot());
    let id = call.node.pins.add(call.scope.owner(), &index, (pin, 0), time)?;
    let shards = json!({ "total": 1, "successful": 1, "skipped": 0, "failed": 0 });
    Ok(Reply::of(&json!({ "id": id, "_shards": shards })))
}

pub(super) async fn close_point(call: Call) -> Result<Reply> {
    call.takes(&[])?;
    let mut body = Object::body(&call.body)?;
    let id = body.require("id")?.text()?;
    body.finish()?;
    Ok(freed(call.node.pins.remove(call.scope.owner(), |own, _| own == id), false))
}

/// Answers a search whose `body` had the member `pit`.
pub(super) async fn search_point(
    call: &Call,
    pit: Json<'_>,
    mut body: Object<'_>,
) -> Result<Reply> {
    let mut pit = pit.object()?;
    let (id, time) = (pit.require("id")?.text()?, pit.get("keep_alive", keep_alive)?);
    pit.finish()?;
    let Some(Pin::PointInTime(name, snapshot)) =
        call.node.pins.renew(call.scope.owner(), &id, time)
    else {
        return Err(missing(&id));
    };
    // The id becomes the last key, so that `search_after` skips no ties. Values that a client has
    // made for its own keys alone are taken as they are.
    let given = body.clone().get("search_after", Json::items)?.map(|values| values.len());
    let keys = body.clone().get("sort", Json::items)?.filter(|keys| Some(keys.len()) != given);
    let sort = keys.map(|keys| break_ties(&keys.iter().map(|key| key.raw).collect::<Vec<_>>()));
    let body = match sort.transpose()? {
        Some(sort) => {
            body.take("sort");
            body.to_json(&[("sort", &sort)])
        }
        None => body.to_json(&[]),
    };
    let search = Search::parse(snapshot.mapping(), &call.params, body.as_bytes())?;
    Ok(call.node.search(name, snapshot, search).await?.with("pit_id", &id))
}

fn freed(count: usize, may_be_none: bool) -> Reply {
    let mut reply = Reply::of(&json!({ "succeeded": true, "num_freed": count }));
    reply.status = if count > 0 || may_be_none { 200 } else { 404 };
    reply
}

fn missing(id: &str) -> Error {
    let reason = format!("no search context [{id:.80}]: it may have expired, or have been closed");
    Error::new(404, "search_context_missing_exception", reason)
}
