//! The handlers of scrolls and points in time.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use nostos_api::{Json, Object, Reply, Result};
use serde_json::json;

use super::call::{Call, list};
use crate::access::Selection;
use crate::catalog::View;
use crate::paging::{Cursor, Pin, Request, keep_alive};

/// `_search?scroll`.
pub(super) async fn start(call: Call, keep_alive: Duration) -> Result<Reply> {
    let selection = || Selection::parse(&mut call.params.object());
    let Some((name, index)) = call.scope.single(&call.index, selection).await? else {
        let mut cursor = Cursor::new(View::empty(), &call.params, &call.body)?;
        return cursor.next(&call.node).await;
    };
    let view = index.view(name).await?;
    let mut cursor = Cursor::new(view.clone(), &call.params, &call.body)?;
    let (reply, bytes) = (cursor.next(&call.node).await?, cursor.bytes());
    let pin = Pin::Scroll(Arc::new(cursor.into()));
    let id = hold(&call, view, (pin, bytes), keep_alive)?;
    Ok(reply.with("_scroll_id", &id))
}

pub(super) async fn next(call: Call) -> Result<Reply> {
    call.takes(&["rest_total_hits_as_int", "scroll", "scroll_id"])?;
    let (mut params, mut body) = (call.params.object(), Object::body(&call.body)?);
    let mut option = |name| params.take(name).or(body.take(name));
    let time = option("scroll").as_ref().map(keep_alive).transpose()?;
    let id = option("scroll_id").as_ref().map_or(Ok(call.id.as_str().into()), Json::text)?;
    body.finish()?;
    call.node.page(call.scope.owner(), &id, Request::Next { id: id.to_string(), time }).await
}

pub(super) async fn clear(call: Call) -> Result<Reply> {
    call.takes(&["scroll_id"])?;
    let mut body = Object::body(&call.body)?;
    let ids = body.get("scroll_id", list)?.or(call.params.object().get("scroll_id", list)?);
    body.finish()?;
    let ids: BTreeSet<_> = ids.as_ref().unwrap_or(&call.id).split(',').map(str::to_owned).collect();
    let is_all = ids.contains("_all");
    let ids = if is_all { BTreeSet::new() } else { ids };
    Ok(freed(call.node.free(call.scope.owner(), ids).await, is_all))
}

pub(super) async fn open_point(call: Call) -> Result<Reply> {
    let harmless = ["allow_partial_search_results", "expand_wildcards", "preference"];
    call.takes_nothing(&[&harmless[..], &["keep_alive"]].concat())?;
    let time = keep_alive(&call.params.object().require("keep_alive")?)?;
    let (name, index) = call.scope.index(&call.index).await?;
    let view = index.view(name).await?;
    let id = hold(&call, view.clone(), (Pin::PointInTime(view), 0), time)?;
    let shards = json!({ "total": 1, "successful": 1, "skipped": 0, "failed": 0 });
    Ok(Reply::of(&json!({ "id": id, "_shards": shards })))
}

pub(super) async fn close_point(call: Call) -> Result<Reply> {
    call.takes(&[])?;
    let mut body = Object::body(&call.body)?;
    let id = body.require("id")?.text()?;
    body.finish()?;
    Ok(freed(call.node.free(call.scope.owner(), [id.into_owned()].into()).await, false))
}

/// Answers a search whose `body` had the member `pit`.
pub(super) async fn search_point(call: &Call, pit: Json<'_>, body: Object<'_>) -> Result<Reply> {
    let mut pit = pit.object()?;
    let (id, time) = (pit.require("id")?.text()?, pit.get("keep_alive", keep_alive)?);
    pit.finish()?;
    let (params, body) = (call.params.clone(), body.to_json(&[]));
    let request = Request::Search { id: id.to_string(), time, params, body };
    call.node.page(call.scope.owner(), &id, request).await
}

fn hold(call: &Call, view: View, pin: (Pin, usize), time: Duration) -> Result<String> {
    call.node.pins.add((&call.node.pin_prefix(), call.scope.owner()), view, pin, time)
}

fn freed(count: usize, may_be_none: bool) -> Reply {
    let mut reply = Reply::of(&json!({ "succeeded": true, "num_freed": count }));
    reply.status = if count > 0 || may_be_none { 200 } else { 404 };
    reply
}
