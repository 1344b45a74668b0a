//! A node's share of the cluster, from its start to its end.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use bytes::Bytes;
use futures_util::future::join_all;
use nostos_api::Result;
use nostos_engine::disk::sync_with_parents;
use nostos_engine::replica::{MEMBER_FOLDER, Offer};
use nostos_engine::{Error as EngineError, FORMAT_VERSION, Snapshot};
use nostos_wire::{BoxFuture, Lane, Listener, Network, Peers, Traffic};
use parking_lot::{Mutex, RwLock};
use serde::{Deserialize, Serialize};
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::Instant;

use crate::calls::{Call, Context, LONG, Routes};
use crate::failure::{Answer, Failure};
use crate::group::{Applied, Group};
use crate::identity::{Book, Contact, IDENTITY, Identity};
use crate::lease::Sightings;
use crate::shelf::Shelf;
use crate::tickets::Tickets;
use crate::upkeep::Keepers;
use crate::{GroupId, Host, Meta, NodeId, Settings, checked};

const MAX_CHORES: usize = 4;

/// Answers what [`Cluster::relay`] sends.
pub type Relay = Box<dyn Fn(Bytes) -> BoxFuture<'static, Result<Bytes>> + Send + Sync>;

/// One node of a cluster. Any node answers any request.
pub struct Cluster {
    pub(crate) host: Host,
    pub(crate) settings: Settings,
    pub(crate) peers: Peers,
    node: NodeId,
    /// The cluster's id, once the node has one.
    pub(crate) id: AtomicU64,
    pub(crate) identity: RwLock<Identity>,
    /// What the file holds.
    saved: Arc<tokio::sync::Mutex<Identity>>,
    /// The replicas that run.
    pub(crate) groups: RwLock<BTreeMap<GroupId, Arc<Group>>>,
    /// The meta group, as far as a replica here has ever applied it. It never goes back.
    pub(crate) meta: watch::Sender<Applied>,
    /// Until when the node may serve.
    pub(crate) lease: watch::Sender<Option<Instant>>,
    pub(crate) sightings: Mutex<Sightings>,
    pub(crate) keepers: Keepers,
    pub(crate) routes: Routes,
    pub(crate) tickets: Tickets,
    pub(crate) offers: Shelf<Offer>,
    pub(crate) pins: Shelf<Snapshot>,
    /// Held while this node changes a mapping, so that its own requests do not collide.
    pub(crate) remapping: tokio::sync::Mutex<()>,
    /// Chores take long, and must leave blocking threads for the logs.
    pub(crate) chores: Arc<tokio::sync::Semaphore>,
    /// The address of a member that has called on this node before it had a cluster.
    pub(crate) invitation: watch::Sender<Option<String>>,
    pub(crate) is_removed: watch::Sender<bool>,
    /// Whether a node of another cluster has called.
    pub(crate) has_met_stranger: AtomicBool,
    pub(crate) transferred_bytes: AtomicU64,
    relay: OnceLock<Relay>,
    numbers: AtomicU64,
    random: Mutex<fastrand::Rng>,
    tasks: Mutex<JoinSet<()>>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Relayed(Bytes);

impl Call for Relayed {
    type Reply = Bytes;

    fn lane(&self) -> Lane {
        Lane::Query
    }

    fn patience(&self) -> Duration {
        LONG
    }

    async fn answer(self, Context { cluster, .. }: Context) -> Answer<Bytes> {
        let relay = cluster.relay.get().ok_or(Failure::unavailable("the node is starting"))?;
        Ok(relay(self.0).await?)
    }
}

impl Cluster {
    /// Takes part in a cluster: the one that the data folder belongs to, or else one to join or a
    /// new one. A new member returns once it can serve, and an old one at once.
    pub async fn start(
        host: Host,
        settings: Settings,
        network: impl Network,
        listener: impl Listener,
    ) -> io::Result<Arc<Self>> {
        let (disk, folder) = (host.options.disk.clone(), settings.data.join(MEMBER_FOLDER));
        let read = move || read_identity(&*disk, folder);
        let saved = host.blocking(read).await.map_err(io::Error::other)?;
        let (key, is_new) = (settings.key.clone(), saved.is_none());
        let cluster = Arc::new(Self::new(host, settings, network, saved.unwrap_or_default()));
        // Dropping this, on an error, ends the tasks.
        let mut tasks = JoinSet::new();
        if !is_new {
            cluster.save_identity().await.map_err(io::Error::other)?;
        }
        tasks.spawn(nostos_wire::serve(listener, key, cluster.clone()));
        if is_new {
            cluster.enter().await.map_err(io::Error::other)?;
        }
        cluster.keep_folders().await.map_err(io::Error::other)?;
        tasks.spawn(cluster.clone().run_upkeep());
        tasks.spawn(cluster.clone().renew_lease());
        tasks.spawn(cluster.clone().greet());
        match is_new {
            true => cluster.clone().adopt_indexes().await,
            false => drop(tasks.spawn(cluster.clone().adopt_indexes())),
        }
        *cluster.tasks.lock() = tasks;
        Ok(cluster)
    }

    fn new(host: Host, settings: Settings, network: impl Network, saved: Identity) -> Self {
        let (mut random, mut identity) = (fastrand::Rng::with_seed(host.seed), saved.clone());
        if identity.cluster == 0 {
            (identity.version, identity.node) = (FORMAT_VERSION, NodeId(random.u64(1..)));
        }
        identity.incarnation += 1;
        let (incarnation, address) = (identity.incarnation, settings.advertise.clone());
        identity.learn(identity.node, &Contact { incarnation, address });
        Self {
            peers: Peers::new(network, settings.key.clone()),
            host,
            settings,
            node: identity.node,
            id: identity.cluster.into(),
            identity: RwLock::new(identity),
            saved: Arc::new(saved.into()),
            groups: RwLock::default(),
            meta: watch::Sender::default(),
            lease: watch::Sender::default(),
            sightings: Mutex::default(),
            keepers: Keepers::default(),
            routes: Routes::default(),
            tickets: Tickets::default(),
            offers: Shelf::default(),
            pins: Shelf::default(),
            remapping: Default::default(),
            chores: Arc::new(tokio::sync::Semaphore::new(MAX_CHORES)),
            invitation: watch::Sender::default(),
            is_removed: watch::Sender::default(),
            has_met_stranger: AtomicBool::default(),
            transferred_bytes: AtomicU64::default(),
            relay: OnceLock::new(),
            numbers: AtomicU64::new(incarnation << 40),
            random: Mutex::new(random),
            tasks: Mutex::default(),
        }
    }

    /// Hands over the groups that this node leads, and flushes and closes its replicas.
    pub async fn stop(&self) -> Result<()> {
        self.keepers.stop().await;
        let groups: Vec<_> = self.groups.read().values().cloned().collect();
        join_all(groups.iter().map(|group| group.resign())).await;
        let mut tasks = std::mem::take(&mut *self.tasks.lock());
        tasks.shutdown().await;
        self.groups.write().clear();
        let stopped = join_all(groups.iter().map(|group| group.stop())).await;
        Ok(stopped.into_iter().collect::<Result<_, _>>()?)
    }

    /// Ends when the other nodes tell this one that it was removed.
    pub async fn removed(&self) {
        let _ = self.is_removed.subscribe().wait_for(|is_removed| *is_removed).await;
    }

    /// This node.
    pub fn node(&self) -> NodeId {
        self.node
    }

    /// The cluster's id.
    pub fn id(&self) -> u64 {
        self.id.load(Relaxed)
    }

    /// The meta state as this node has it, which may be old. See [`Self::fresh_meta`].
    pub fn meta(&self) -> Arc<Meta> {
        self.meta.borrow().state.meta.clone().unwrap_or_default()
    }

    /// What this node's calls to the others have sent and received.
    pub fn traffic(&self) -> Traffic {
        self.peers.traffic()
    }

    /// The bytes of segment files that this node has fetched.
    pub fn transferred_bytes(&self) -> u64 {
        self.transferred_bytes.load(Relaxed)
    }

    /// Sets what answers the other nodes' [`relay`](Self::relay). Only the first call counts.
    pub fn answer_relays(&self, relay: Relay) {
        let _ = self.relay.set(relay);
    }

    /// Has the server on another node answer a request about something that it holds.
    pub async fn relay(self: &Arc<Self>, node: NodeId, request: Bytes) -> Result<Bytes> {
        Ok(self.call(node, GroupId::META, Relayed(request)).await?)
    }

    pub(crate) fn group(&self, id: GroupId) -> Option<Arc<Group>> {
        self.groups.read().get(&id).cloned()
    }

    /// A number above all that this node has ever given.
    pub(crate) fn next_number(&self) -> u64 {
        self.numbers.fetch_add(1, Relaxed)
    }

    pub(crate) fn random(&self) -> u64 {
        self.random.lock().u64(1..)
    }

    pub(crate) fn book(&self) -> Book {
        self.identity.read().book.clone()
    }

    /// Where the other nodes reach this one.
    pub fn contact(&self) -> Contact {
        self.identity.read().book[&self.node].clone()
    }

    pub(crate) fn address_of(&self, node: NodeId) -> Answer<String> {
        let address = self.identity.read().book.get(&node).map(|it| it.address.clone());
        address.ok_or_else(|| Failure::unavailable(format!("node {node} has no known address")))
    }

    pub(crate) fn folder(&self) -> PathBuf {
        self.settings.data.join(MEMBER_FOLDER)
    }

    pub(crate) async fn remove_folder(&self, path: PathBuf) -> nostos_engine::Result<()> {
        let disk = self.host.options.disk.clone();
        self.host
            .blocking(move || match disk.remove_folder(&path) {
                Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(()),
                removed => removed.map_err(EngineError::io(&path)),
            })
            .await
    }

    /// Makes the identity durable, as it is now.
    pub(crate) async fn save_identity(&self) -> nostos_engine::Result<()> {
        let mut saved = self.saved.clone().lock_owned().await;
        if *saved == *self.identity.read() {
            return Ok(());
        }
        let identity = self.identity.read().clone();
        let (disk, folder) = (self.host.options.disk.clone(), self.folder());
        let save = move || {
            if saved.cluster == 0 {
                disk.create_folder(&folder).map_err(EngineError::io(&folder))?;
                sync_with_parents(&*disk, &folder)?;
            }
            checked::replace(&*disk, &folder.join(IDENTITY), &identity).map(|()| *saved = identity)
        };
        self.host.blocking(save).await
    }
}

fn read_identity(
    disk: &dyn nostos_engine::disk::Disk,
    folder: PathBuf,
) -> nostos_engine::Result<Option<Identity>> {
    #[derive(Deserialize)]
    struct Versioned {
        version: u32,
    }
    let path = folder.join(IDENTITY);
    match checked::read(disk, &path)? {
        Some(Versioned { version: FORMAT_VERSION }) => checked::read(disk, &path),
        Some(Versioned { version: found }) => {
            Err(EngineError::Unsupported { path, what: "format", found, supported: FORMAT_VERSION })
        }
        None if disk
            .list(&folder)
            .is_ok_and(|all| all.iter().any(|n| !n.starts_with(IDENTITY))) =>
        {
            Err(EngineError::Damaged { path, detail: "the file is missing".into() })
        }
        None => Ok(None),
    }
}
