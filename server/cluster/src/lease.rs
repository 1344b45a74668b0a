//! Lets every node answer from its own copy of the meta state, as if it had asked the leader.
//!
//! A node serves only under a lease, which it renews from the meta group's leader several times a
//! second. A change that clients can see is answered once each node has applied it or has lost its
//! lease. The renewals also tell the leader which nodes are there.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use nostos_api::{Error, Result};
use serde::{Deserialize, Serialize};
use tokio::time::{Instant, sleep_until, timeout, timeout_at};

use crate::calls::{Call, Context, PATIENCE};
use crate::failure::{Answer, Failure};
use crate::group::{Command, Group};
use crate::meta::Amendment;
use crate::tickets::Ticket;
use crate::{Cluster, GroupId, Member, Meta, NodeId, Span, Standing};

const LEASE: Duration = Duration::from_secs(1);
/// What the leader adds to a lease before it counts as over, for clocks of different speeds.
const MARGIN: Duration = Duration::from_millis(50);
const RENEWAL: Duration = Duration::from_millis(250);
/// A node that has not renewed for so long is given no new replicas.
const SILENCE: Duration = Duration::from_secs(3);

/// When the leader of one term has heard from each node.
#[derive(Default)]
pub(crate) struct Sightings {
    /// The term, and a time after which no earlier leader has given a lease.
    since: Option<(u64, Instant)>,
    nodes: BTreeMap<NodeId, Instant>,
}

impl Sightings {
    fn of_term(&mut self, term: u64) -> (Instant, &mut BTreeMap<NodeId, Instant>) {
        if self.since.is_none_or(|(known, _)| known < term) {
            self.since = None;
            self.nodes.clear();
        }
        (self.since.get_or_insert_with(|| (term, Instant::now())).1, &mut self.nodes)
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Renew(Member);

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Amend(Ticket, Amendment);

/// Is answered once the node has applied this entry of the meta group.
#[derive(Serialize, Deserialize)]
pub(crate) struct Notice(u64);

impl Call for Renew {
    /// The entry that the node has to apply before it serves.
    type Reply = u64;

    async fn answer(self, context: Context) -> Answer<u64> {
        let (cluster, group, Renew(member)) = (&context.cluster, context.group()?, self);
        cluster.identity.write().learn(context.from, &member.contact);
        cluster.sight(&group, context.from).await?;
        let amendment = match cluster.meta().nodes.get(&context.from) {
            Some(known) if known.contact.incarnation >= member.contact.incarnation => {
                let is_missed = matches!(known.standing, Standing::Silent | Standing::Away);
                is_missed.then_some(Amendment::Stand(context.from, Standing::Active))
            }
            _ => Some(Amendment::Join(context.from, member.clone())),
        };
        if let Some(amendment) = amendment {
            tracing::info!(node = %context.from, address = member.contact.address, "a node is here");
            cluster.amend(amendment).await?;
            cluster.sight(&group, context.from).await?;
        }
        // A change that is applied after this finds the sighting.
        Ok(group.machine.applied().position.index)
    }
}

impl Call for Amend {
    /// An entry at or after the change, and its outcome.
    type Reply = (u64, Result<()>);

    async fn answer(self, context: Context) -> Answer<Self::Reply> {
        let (cluster, group, is_visible) =
            (&context.cluster, context.group()?, self.1.is_visible());
        group.confirm().await?;
        let outcomes = group.propose(Command::Amend(self.0, self.1)).await?;
        let (applied, meta) = (group.confirm().await?.position, cluster.meta());
        let outcome = outcomes.into_iter().try_for_each(|outcome| outcome.map(drop));
        let notify = |&node: &NodeId| {
            let mut sightings = cluster.sightings.lock();
            let (since, seen) = sightings.of_term(applied.term);
            let end = *seen.get(&node).unwrap_or(&since) + LEASE + MARGIN;
            timeout_at(end, async move {
                if cluster.call(node, GroupId::META, Notice(applied.index)).await.is_err() {
                    std::future::pending::<()>().await;
                }
            })
        };
        if is_visible && outcome.is_ok() {
            join_all(meta.nodes.keys().map(notify)).await;
        }
        Ok((applied.index, outcome))
    }
}

impl Call for Notice {
    type Reply = ();

    async fn answer(self, context: Context) -> Answer<()> {
        context.cluster.await_meta(self.0).await
    }
}

impl Cluster {
    /// The meta state with every change that has been answered, on any node.
    ///
    /// # Errors
    ///
    /// 503 if this node stays out of touch with the majority for ten seconds.
    pub async fn fresh_meta(&self) -> Result<Arc<Meta>> {
        if let Some(meta) = self.leased_meta() {
            return Ok(meta);
        }
        let mut lease = self.lease.subscribe();
        let renewed = async {
            loop {
                if let Some(meta) = self.leased_meta() {
                    return meta;
                }
                let _ = lease.changed().await;
            }
        };
        timeout(PATIENCE, renewed).await.map_err(|_| {
            let reason = "this node cannot reach a majority of the cluster";
            Error::new(503, "master_not_discovered_exception", reason)
        })
    }

    /// Like [`Self::fresh_meta`], without waiting.
    pub fn leased_meta(&self) -> Option<Arc<Meta>> {
        let holds = self.lease.borrow().is_some_and(|end| Instant::now() < end);
        self.meta.borrow().state.meta.clone().filter(|_| holds)
    }

    /// Notes that a node is there, if this one leads the meta group.
    async fn sight(&self, group: &Group, node: NodeId) -> Answer<()> {
        let term = group.confirm().await?.position.term;
        self.sightings.lock().of_term(term).1.insert(node, Instant::now());
        Ok(())
    }

    async fn await_meta(&self, index: u64) -> Answer<()> {
        let mut meta = self.meta.subscribe();
        match timeout(PATIENCE, meta.wait_for(|applied| applied.position.index >= index)).await {
            Ok(Ok(_)) => Ok(()),
            _ => Err(Failure::unavailable("this node lags behind the cluster")),
        }
    }

    pub(crate) async fn renew_lease(self: Arc<Self>) {
        let http = self.settings.http.clone();
        let renew = Renew(Member { contact: self.contact(), http, standing: Standing::Active });
        loop {
            let asked = Instant::now();
            let Ok(index) = self.try_leader(GroupId::META, &renew).await else {
                sleep_until(asked + RENEWAL / 8).await;
                continue;
            };
            if let Ok(Ok(())) = timeout(LEASE, self.await_meta(index)).await {
                self.lease.send_replace(Some(asked + LEASE));
            }
            sleep_until(asked + RENEWAL).await;
        }
    }

    /// Changes the meta state, once. On return this node has applied the change, or what made it
    /// fail.
    pub(crate) async fn amend(self: &Arc<Self>, amendment: Amendment) -> Answer<()> {
        let held = self.tickets.take(self.node(), || self.next_number(), (0, Span::ALL));
        let call = Amend(held.ticket(Span::ALL), amendment);
        let (index, outcome) = self.lead(GroupId::META, call).await?;
        self.await_meta(index).await?;
        Ok(outcome?)
    }

    /// The meta leader's duty: to note who is missing, and to remove a node that has left.
    pub(crate) async fn review_nodes(self: &Arc<Self>, group: &Group) -> Answer<()> {
        let (term, meta) = (group.confirm().await?.position.term, self.meta());
        for (&node, member) in &meta.nodes {
            let silence = {
                let mut sightings = self.sightings.lock();
                let (since, seen) = sightings.of_term(term);
                seen.get(&node).unwrap_or(&since).elapsed()
            };
            let standing = match member.standing {
                Standing::Leaving => {
                    if !meta.has_data_on(node) && !group.members().voter_nodes().contains(&node) {
                        self.amend(Amendment::Remove { node, is_forced: false }).await?;
                        tracing::info!(%node, "a node has left");
                    }
                    continue;
                }
                _ if silence >= self.settings.replace_after => Standing::Away,
                Standing::Active if silence >= SILENCE => Standing::Silent,
                standing => standing,
            };
            if standing != member.standing {
                tracing::info!(%node, address = member.contact.address, "a node is {standing}");
                self.amend(Amendment::Stand(node, standing)).await?;
            }
        }
        Ok(())
    }

    /// Replaces a record, unless its version is no longer `version`. Tells whether it did.
    pub async fn set_record(
        self: &Arc<Self>,
        name: &str,
        version: u64,
        json: String,
    ) -> Result<bool> {
        let amendment = Amendment::Record { name: name.to_owned(), version, json };
        match self.amend(amendment).await.map_err(Error::from) {
            Err(error) if crate::meta::is_stale(&error) => Ok(false),
            amended => amended.map(|()| true),
        }
    }
}
