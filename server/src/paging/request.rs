//! What is asked of a scroll or a point in time, and the way to the node that holds it.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use nostos_api::{Error, Json, Object, Params, Reply, Result, Search};
use nostos_cluster::NodeId;
use nostos_wire::Bytes;
use serde::{Deserialize, Serialize};

use super::{Pin, break_ties};
use crate::node::Node;

/// In a cluster, an id starts with so many digits of its node's.
const NODE_DIGITS: usize = 16;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Request {
    /// A scroll's next page.
    Next { id: String, time: Option<Duration> },
    /// A search of a point in time. The body lacks the member `pit`.
    Search { id: String, time: Option<Duration>, params: Params, body: String },
    /// Ends these or, without any, all scrolls. The reply is their number.
    Free(BTreeSet<String>),
}

impl Node {
    /// What the ids of this node's pins start with.
    pub fn pin_prefix(&self) -> String {
        self.catalog.member.iter().map(|member| member.cluster.node().to_string()).collect()
    }

    /// Has other nodes' requests for this one's pins answered.
    pub fn answer_relays(self: &Arc<Self>) {
        let (Some(member), node) = (&self.catalog.member, Arc::downgrade(self)) else { return };
        member.cluster.answer_relays(Box::new(move |message| {
            let node = node.upgrade();
            Box::pin(async move {
                let (owner, request): (String, _) =
                    postcard::from_bytes(&message).map_err(|it| Error::parsing(it.to_string()))?;
                let node = node.ok_or(nostos_engine::Error::Closed)?;
                Ok(node.page_here(&owner, request).await?.body.into())
            })
        }));
    }

    /// Answers a request about the pin `id` of the key `owner`, on whichever node holds it.
    pub async fn page(&self, owner: &str, id: &str, request: Request) -> Result<Reply> {
        self.page_on(holder(id), owner, request).await.unwrap_or_else(|| Err(missing(id)))
    }

    /// Ends the pins with these ids or, without any, all scrolls of `owner`, and tells how many.
    pub async fn free(&self, owner: &str, ids: BTreeSet<String>) -> usize {
        let nodes: BTreeSet<_> = match &self.catalog.member {
            None => [None].into(),
            Some(member) if ids.is_empty() => {
                member.cluster.meta().nodes.keys().copied().map(Some).collect()
            }
            Some(_) => ids.iter().map(|id| holder(id)).collect(),
        };
        let mut count = 0;
        for node in nodes {
            // What a node that cannot be reached holds expires by itself.
            if let Some(Ok(reply)) = self.page_on(node, owner, Request::Free(ids.clone())).await {
                count += serde_json::from_slice(&reply.body).unwrap_or(0);
            }
        }
        count
    }

    /// `None` if there is no such node.
    async fn page_on(
        &self,
        node: Option<NodeId>,
        owner: &str,
        request: Request,
    ) -> Option<Result<Reply>> {
        match self.catalog.member.as_ref().map(|member| &member.cluster) {
            Some(cluster) if node != Some(cluster.node()) => {
                let node = node.filter(|node| cluster.meta().nodes.contains_key(node))?;
                let message =
                    postcard::to_allocvec(&(owner, request)).expect("its length is known");
                let reply = cluster.relay(node, Bytes::from(message)).await;
                Some(reply.map(|body| Vec::from(body).into()))
            }
            _ => Some(self.page_here(owner, request).await),
        }
    }

    async fn page_here(&self, owner: &str, request: Request) -> Result<Reply> {
        match request {
            Request::Next { id, time } => match self.pins.renew(owner, &id, time) {
                Some(Pin::Scroll(cursor)) => {
                    Ok(cursor.lock().await.next(self).await?.with("_scroll_id", &id))
                }
                _ => Err(missing(&id)),
            },
            Request::Search { id, time, params, body } => match self.pins.renew(owner, &id, time) {
                Some(Pin::PointInTime(view)) => {
                    let body = without_ties(Object::body(body.as_bytes())?)?;
                    let search = Search::parse(view.mapping(), &params, body.as_bytes())?;
                    Ok(view.search(self, search).await?.with("pit_id", &id))
                }
                _ => Err(missing(&id)),
            },
            Request::Free(ids) => {
                let is_chosen = |id: &str, pin: &Pin| {
                    ids.contains(id) || ids.is_empty() && matches!(pin, Pin::Scroll(_))
                };
                Ok(Reply::of(&self.pins.remove(owner, is_chosen)))
            }
        }
    }
}

fn holder(id: &str) -> Option<NodeId> {
    id.get(..NODE_DIGITS)?.parse().ok()
}

/// The id becomes the last key, so that `search_after` skips no ties. Values that a client has made
/// for its own keys alone are taken as they are.
fn without_ties(mut body: Object) -> Result<String> {
    let given = body.clone().get("search_after", Json::items)?.map(|values| values.len());
    let keys = body.clone().get("sort", Json::items)?.filter(|keys| Some(keys.len()) != given);
    let Some(keys) = keys else { return Ok(body.to_json(&[])) };
    let sort = break_ties(&keys.iter().map(|key| key.raw).collect::<Vec<_>>())?;
    body.take("sort");
    Ok(body.to_json(&[("sort", &sort)]))
}

fn missing(id: &str) -> Error {
    let reason = format!("no search context [{id:.80}]: it may have expired, or have been closed");
    Error::new(404, "search_context_missing_exception", reason)
}
