//! The handlers with which an operator looks after the nodes.

use std::time::Duration;

use nostos_api::{Error, Json, Reply, Result};
use nostos_cluster::{Meta, NodeId, Standing};
use serde_json::json;

use super::call::Call;
use crate::member::Member;

/// How long a removal is waited for, unless the request says otherwise. It goes on afterwards.
const DEFAULT_WAIT: Duration = Duration::from_secs(30);

pub(super) async fn status(call: Call) -> Result<Reply> {
    call.takes_nothing(&[])?;
    call.blocking(|call| Ok(Reply::of(&call.node.catalog.overview(call.indexes(&[])?)))).await
}

pub(super) async fn remove(call: Call) -> Result<Reply> {
    call.takes_nothing(&[])?;
    let cluster = &member(&call)?.cluster;
    let wait = call.params.object().get("timeout", Json::duration)?.unwrap_or(DEFAULT_WAIT);
    let node = find(&cluster.meta(), &call.id)?;
    tracing::info!(%node, by = call.scope.owner(), "removing a node");
    cluster.start_removal(node).await?;
    let is_removed = tokio::time::timeout(wait, cluster.await_removal(node)).await.is_ok();
    Ok(Reply::of(&json!({ "acknowledged": true, "node": node.to_string(), "removed": is_removed })))
}

pub(super) async fn recover(call: Call) -> Result<Reply> {
    call.takes_nothing(&["accept_data_loss"])?;
    let cluster = member(&call)?.cluster.clone();
    if !call.flag("accept_data_loss")? {
        return Err(Error::argument(
            "a recovery gives up the nodes that do not answer, with the writes that only they have; \
             it needs [accept_data_loss]",
        ));
    }
    // It must not stop half way if the client leaves.
    let work = tokio::spawn(async move { cluster.recover().await });
    let done = work.await.map_err(|cause| Error::new(500, "exception", cause.to_string()))??;
    let removed: Vec<_> = done.removed.iter().map(NodeId::to_string).collect();
    Ok(Reply::of(&json!({
        "removed_nodes": removed,
        "recovered_groups": done.forced,
        "lost_indices": done.lost,
    })))
}

fn member(call: &Call) -> Result<&Member> {
    let lone =
        || Error::argument("this node is in no cluster; it was started without --peer-listen");
    call.node.catalog.member.as_ref().ok_or_else(lone)
}

/// The node with this id, or this address among peers or for clients.
fn find(meta: &Meta, name: &str) -> Result<NodeId> {
    if let Some(node) = name.parse().ok().filter(|node| meta.removed.contains(node)) {
        return Ok(node);
    }
    let named = meta.nodes.iter().filter(|(node, member)| {
        node.to_string() == name || member.contact.address == name || member.http == name
    });
    match named.collect::<Vec<_>>()[..] {
        [(&node, _)] => Ok(node),
        [] => Err(Error::new(
            404,
            "resource_not_found_exception",
            format!("no such node [{name:.255}]"),
        )),
        ref several => {
            let describe = |(node, member): &(&NodeId, &nostos_cluster::Member)| {
                format!("{node} ({})", Standing::to_string(&member.standing))
            };
            let ids = several.iter().map(describe).collect::<Vec<_>>().join(", ");
            Err(Error::argument(format!("several nodes have had [{name}]; name one of {ids}")))
        }
    }
}
