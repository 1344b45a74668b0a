//! What an operator does about nodes: removes one, or gives up those that are lost for good.

use std::sync::Arc;
use std::time::Duration;

use nostos_api::{Error, Result};
use serde::{Deserialize, Serialize};

use crate::calls::{Call, Context};
use crate::failure::{Answer, Failure};
use crate::group::{Command, Members};
use crate::meta::Amendment;
use crate::{Cluster, GroupId, NodeId, ReplicaId, Standing, Status};

/// Makes a replica the only voter of its group, without the consent of a majority.
#[derive(Serialize, Deserialize)]
pub(crate) struct Force(ReplicaId);

/// What a recovery did.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Recovery {
    /// The nodes that did not answer, and are removed.
    pub removed: Vec<NodeId>,
    /// The groups that had no majority left, and go on from their most advanced replica.
    pub forced: usize,
    /// The indexes that have a column of which no replica is left.
    pub lost: Vec<String>,
}

impl Call for Force {
    type Reply = ();

    async fn answer(self, context: Context) -> Answer<()> {
        let group = context.replica(self.0)?;
        group.force(Command::Members(Members::of([self.0]))).await
    }
}

impl Cluster {
    /// Has a node give up its replicas. It is removed once it has none.
    pub async fn start_removal(self: &Arc<Self>, node: NodeId) -> Result<()> {
        Ok(self.amend(Amendment::Stand(node, Standing::Leaving)).await?)
    }

    /// Waits until a node is removed.
    pub async fn await_removal(&self, node: NodeId) {
        let mut applied = self.meta.subscribe();
        let is_gone = |applied: &crate::group::Applied| {
            applied.state.meta.as_ref().is_some_and(|meta| meta.removed.contains(&node))
        };
        tokio::select! {
            biased;
            _ = async { applied.wait_for(is_gone).await.is_ok() } => {}
            () = self.removed(), if node == self.node() => {}
        }
    }

    /// Goes on without the nodes that do not answer, where they were a group's majority. Writes
    /// that only they had are lost, and they must never be started again with their data.
    ///
    /// # Errors
    ///
    /// If every group still has a majority, and so mends itself.
    pub async fn recover(self: &Arc<Self>) -> Result<Recovery> {
        let (mut recovery, mut status) = (Recovery::default(), self.status().await);
        if self.force(&status, GroupId::META).await? {
            recovery.forced += 1;
            // The lease may be from before, and the other nodes need a moment to follow.
            tokio::time::sleep(Duration::from_secs(1)).await;
            self.fresh_meta().await?;
            status = self.status().await;
        }
        for (index, column) in status.meta.columns() {
            // It may be in the middle of a split.
            let count = if column.span.first < column.span.last { 2 } else { 0 };
            let halves = column.span.parts(count).map(|span| GroupId::of(index.id, span));
            for group in halves.chain([column.group]) {
                recovery.forced += usize::from(self.force(&status, group).await?);
            }
            let is_lost = status.replicas(column.group).iter().all(|it| it.applied.index == 0);
            if is_lost && recovery.lost.last() != Some(&index.name) {
                recovery.lost.push(index.name.clone());
            }
        }
        if recovery.forced == 0 && recovery.lost.is_empty() {
            return Err(Error::argument(
                "every shard has a majority, so there is nothing to recover; \
                 to let go of a node, remove it",
            ));
        }
        for &node in status.meta.nodes.keys().filter(|node| !status.nodes.contains_key(node)) {
            self.amend(Amendment::Remove { node, is_forced: true }).await?;
            recovery.removed.push(node);
        }
        for index in status.meta.indexes.values().filter(|it| !recovery.lost.contains(&it.name)) {
            // This waits for its leaders. If it has none even then, its health tells why.
            let _ = self.refresh(index).await;
        }
        Ok(recovery)
    }

    /// Gives a group that has no majority left to its most advanced replica. Tells whether it did.
    async fn force(self: &Arc<Self>, status: &Status, group: GroupId) -> Result<bool, Failure> {
        let replicas = status.replicas(group);
        let best = replicas.iter().filter(|it| it.applied.index > 0);
        let Some(best) = best.max_by_key(|it| (it.last.term, it.last.index)) else {
            return Ok(false);
        };
        if best.members.has_majority(|id| replicas.iter().any(|it| it.id == id)) {
            return Ok(false);
        }
        tracing::warn!(%group, node = %best.id.node, "a group goes on from one replica");
        self.call(best.id.node, group, Force(best.id)).await.map(|()| true)
    }
}
