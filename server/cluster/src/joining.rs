//! How a node finds its cluster, and the cluster finds it again.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use futures_util::future::join_all;
use serde::{Deserialize, Serialize};
use tokio::time::{Instant, sleep, timeout};

use crate::calls::{Call, Context};
use crate::failure::{Answer, Failure};
use crate::identity::{Book, Contact};
use crate::{Cluster, GroupId, NodeId};

/// How long the nodes of `--join` may take to start.
const JOIN_PATIENCE: Duration = Duration::from_mins(1);
const GREETING_INTERVAL: Duration = Duration::from_millis(250);
/// How long an empty node waits to be called on, before it founds a cluster. A cluster greets a
/// silent member's address several times in that time.
const FOUNDING_DELAY: Duration = Duration::from_millis(1200);
const MAX_GREETINGS: usize = 16;

/// Tells whoever listens at an address where this node is, and asks where the others are.
#[derive(Serialize, Deserialize)]
pub(crate) struct Hello {
    is_member: bool,
    contact: Contact,
}

impl Call for Hello {
    /// The cluster's id, and the addresses that the other node knows.
    type Reply = (u64, Book);

    fn patience(&self) -> Duration {
        Duration::from_secs(1)
    }

    async fn answer(self, Context { cluster, from, .. }: Context) -> Answer<Self::Reply> {
        if cluster.id() == 0 {
            if self.is_member {
                cluster.invitation.send_replace(Some(self.contact.address));
            }
            return Err(Failure::unavailable("the node there has no cluster yet"));
        }
        if self.is_member {
            cluster.identity.write().learn(from, &self.contact);
        } else if let Err(cause) = cluster.probe(&self.contact.address, from).await {
            return Err(Failure::unavailable(format!(
                "it cannot call back; check --advertise: {cause}"
            )));
        }
        Ok((cluster.id(), cluster.book()))
    }
}

impl Cluster {
    /// Gives a new node its cluster. Once it was told of one, it never founds another.
    pub(crate) async fn enter(&self) -> Result<(), String> {
        let (mut seeds, indexes) = (self.settings.join.clone(), &self.settings.indexes);
        if let (false, Some(index)) = (seeds.is_empty(), indexes.first()) {
            return Err(format!(
                "cannot join with a data folder that has indexes of its own, such as [{index}]; \
                 use an empty folder, or let the other nodes join this one"
            ));
        }
        if seeds.is_empty() && indexes.is_empty() {
            // The first node of a cluster has no --join. With a wiped disk, it must not start another.
            let mut invitation = self.invitation.subscribe();
            let _ = timeout(FOUNDING_DELAY, invitation.wait_for(Option::is_some)).await;
            seeds.extend(invitation.borrow().clone());
        }
        let id = match seeds.is_empty() {
            true => self.random(),
            false => self.find(&seeds).await?,
        };
        {
            let mut identity = self.identity.write();
            (identity.cluster, identity.is_founder) = (id, seeds.is_empty());
        }
        self.save_identity().await.map_err(|error| error.to_string())?;
        self.id.store(id, Relaxed);
        let verb = if seeds.is_empty() { "founded" } else { "joining" };
        tracing::info!(node = %self.node(), "{verb} the cluster {id:016x}");
        Ok(())
    }

    async fn find(&self, seeds: &[String]) -> Result<u64, String> {
        let deadline = Instant::now() + JOIN_PATIENCE;
        for (attempt, seed) in seeds.iter().cycle().enumerate() {
            match self.hello(seed).await {
                Ok(id) => return Ok(id),
                Err(failure @ Failure::Unavailable(_)) if Instant::now() < deadline => {
                    if attempt < seeds.len() {
                        tracing::warn!(
                            "cannot join {seed} yet, and will try for a minute: {failure}"
                        );
                    }
                    sleep(GREETING_INTERVAL).await;
                }
                Err(failure) => return Err(format!("cannot join {seed}: {failure}")),
            }
        }
        Err("there is no node to join".into())
    }

    async fn hello(&self, address: &str) -> Answer<u64> {
        let hello = Hello { is_member: self.id() != 0, contact: self.contact() };
        let ((id, book), _) = self.send(address, NodeId(0), GroupId::META, hello).await?;
        let mut identity = self.identity.write();
        book.iter().for_each(|(&node, contact)| identity.learn(node, contact));
        Ok(id)
    }

    /// Greets the nodes that may have lost track of this one: all, while it is out of touch, and
    /// else those whose last call has failed.
    pub(crate) async fn greet(self: Arc<Self>) {
        let (mut greetings, mut has_warned) = (tokio::task::JoinSet::new(), false);
        for round in 0usize.. {
            let is_adrift = self.leased_meta().is_none();
            let is_missed =
                |node| node != self.node() && (is_adrift || self.routes.has_failed(node));
            let known = self.book().into_iter().filter(|(node, _)| is_missed(*node));
            let seeds = self.settings.join.iter().filter(|_| is_adrift).cloned();
            let mut addresses: Vec<_> = known.map(|(_, it)| it.address).chain(seeds).collect();
            let first = round * MAX_GREETINGS % addresses.len().max(1);
            addresses.rotate_left(first);
            addresses.truncate(MAX_GREETINGS);
            let cluster = self.clone();
            greetings.spawn(async move {
                let answers = join_all(addresses.iter().map(|to| cluster.hello(to))).await;
                answers.into_iter().zip(addresses).find_map(|answered| match answered {
                    (Err(Failure::Foreign(cause)), address) => Some((address, cause)),
                    _ => None,
                })
            });
            sleep(GREETING_INTERVAL).await;
            while let Some(done) = greetings.try_join_next() {
                if let (Ok(Some((address, cause))), false) = (done, has_warned) {
                    tracing::warn!(address, "{cause}");
                    has_warned = true;
                }
            }
        }
    }
}
