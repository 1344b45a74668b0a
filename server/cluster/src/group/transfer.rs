//! Moves a replica's files between nodes. The receiver pulls, so it sets the pace and can resume.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use bytes::Bytes;
use nostos_engine::Error as EngineError;
use nostos_engine::replica::{Download, Listing, Offer};
use nostos_wire::Lane;
use openraft::alias::SnapshotOf;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::sync::{OwnedMutexGuard, watch};
use tokio::time::Instant;

use super::machine::{Parcel, read_state, snapshot_meta};
use super::types::{Ballot, Types};
use crate::calls::{Call, Context, LONG};
use crate::failure::{Answer, Failure};
use crate::{Cluster, GroupId, NodeId, ReplicaId};

const PIECE_BYTES: usize = 1 << 20;
/// How long files stay on offer after the last piece. The receiver verifies each between two.
const OFFER_TIME: Duration = Duration::from_mins(1);

/// A download that a failed attempt has left, and the right to go on with it.
pub(crate) type Resumable = Arc<tokio::sync::Mutex<Option<Download>>>;

/// A leader that wants a transfer resumed says so well within this time.
const RESUMED_WITHIN: Duration = Duration::from_secs(5);

/// The transfers from a replica's leaders, which share one folder.
pub(crate) struct Arrivals {
    resumable: Resumable,
    /// When the folder may last have been of use, unless it is known to be gone.
    used: Mutex<Option<Instant>>,
    is_closed: watch::Sender<bool>,
}

impl Arrivals {
    pub fn new() -> Self {
        let (resumable, is_closed) = Default::default();
        Self { resumable, used: Mutex::new(Some(Instant::now())), is_closed }
    }

    /// Ends the transfers, and waits until none touches the folder.
    pub async fn close(&self) {
        self.is_closed.send_replace(true);
        self.resumable.lock().await.take();
    }

    /// Removes what a transfer has left, once the replica `is_led` for a while and gets no other.
    pub async fn sweep(&self, cluster: &Cluster, group: GroupId, is_led: bool) -> Answer<()> {
        let (turn, now) = (self.resumable.try_lock(), Instant::now());
        let Some(mut turn) = turn.ok().filter(|_| is_led) else {
            self.used.lock().iter_mut().for_each(|used| *used = now);
            return Ok(());
        };
        if self.used.lock().take_if(|used| now > *used + RESUMED_WITHIN).is_none() {
            return Ok(());
        }
        *turn = None;
        let removed = cluster.remove_folder(cluster.incoming(group)).await;
        Ok(removed.inspect_err(|_| *self.used.lock() = Some(now))?)
    }
}

/// Files that a node holds for another to read.
#[derive(Serialize, Deserialize)]
pub(crate) struct Offered {
    number: u64,
    listing: Listing,
}

/// Asks any replica for its files, with all that it has applied.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Fetch {
    /// If given, they have to hold every acknowledged write, and that version of the mapping.
    pub current: Option<u64>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Piece {
    offer: u64,
    file: usize,
    offset: u64,
}

/// A leader tells a replica that is too far behind to take its files.
#[derive(Serialize, Deserialize)]
pub(crate) struct Install {
    target: ReplicaId,
    vote: Ballot,
    offered: Offered,
}

/// Files from this node have failed their checksums, so it should verify its own.
#[derive(Serialize, Deserialize)]
pub(crate) struct Doubt;

impl Call for Fetch {
    type Reply = (NodeId, Offered);

    fn patience(&self) -> Duration {
        LONG
    }

    async fn answer(self, context: Context) -> Answer<Self::Reply> {
        let (cluster, group) = (&context.cluster, context.group()?);
        if let Some(mapping_version) = self.current {
            group.serve(cluster, mapping_version).await?;
        }
        let offer = group.with(|replica| replica.index().flush().and_then(|()| replica.offer()));
        Ok((cluster.node(), cluster.shelve(&Arc::new(offer.await?))))
    }
}

impl Call for Piece {
    type Reply = Bytes;

    fn lane(&self) -> Lane {
        Lane::Bulk
    }

    fn patience(&self) -> Duration {
        OFFER_TIME
    }

    async fn answer(self, Context { cluster, .. }: Context) -> Answer<Bytes> {
        let lost = || Failure::Lost("the files are not on offer any more".into());
        let offer = cluster.offers.get(self.offer, OFFER_TIME).ok_or_else(lost)?;
        let read = move || Ok(offer.read(self.file, self.offset, PIECE_BYTES));
        Ok(cluster.host.blocking(read).await?.ok_or_else(lost)?.into())
    }
}

impl Call for Install {
    type Reply = Ballot;

    fn patience(&self) -> Duration {
        LONG
    }

    async fn answer(self, context: Context) -> Answer<Ballot> {
        let (cluster, group) = (&context.cluster, context.replica(self.target)?);
        let (folder, source) = (cluster.incoming(group.id), (context.from, self.offered));
        let (vote, Arrivals { resumable, used, is_closed }) =
            (self.vote.checked(self.target, true)?, &group.arrivals);
        *used.lock() = Some(Instant::now());
        let mut is_closed = is_closed.subscribe();
        let (download, turn) = tokio::select! {
            biased;
            _ = is_closed.wait_for(|is_closed| *is_closed) => Err(EngineError::Closed.into()),
            downloaded = cluster.download(group.id, source, &folder, resumable) => downloaded,
        }?;
        let (position, state) = download.origin();
        let meta = snapshot_meta(position, &read_state(&folder, state)?);
        let snapshot = SnapshotOf::<Types, _> { meta, snapshot: Parcel::Download(download.into()) };
        // No other transfer may touch the files until they are installed, even if the leader leaves.
        let cluster = cluster.clone();
        let install = tokio::spawn(async move {
            let reply = group.raft.install_full_snapshot(vote, snapshot).await;
            cluster.remove_folder(folder).await?;
            drop(turn);
            Ok(reply.map_err(Failure::unavailable)?.vote.into())
        });
        install.await.map_err(Failure::unavailable)?
    }
}

impl Call for Doubt {
    type Reply = ();

    async fn answer(self, context: Context) -> Answer<()> {
        context.group().map(|group| group.doubt())
    }
}

impl Cluster {
    fn shelve(&self, offer: &Arc<Offer>) -> Offered {
        let number = self.offers.put(offer, OFFER_TIME, || self.next_number());
        Offered { number, listing: offer.listing.clone() }
    }

    pub(super) async fn send_files(
        self: &Arc<Self>,
        group: GroupId,
        target: ReplicaId,
        vote: Ballot,
        offer: Arc<Offer>,
    ) -> Answer<Ballot> {
        let offered = self.shelve(&offer);
        let number = offered.number;
        let installed = self.call(target.node, group, Install { target, vote, offered }).await;
        self.offers.expire(number);
        installed
    }

    /// Reads what a node has offered into `folder`. The folder is the caller's until it drops the
    /// guard.
    pub(crate) async fn download(
        self: &Arc<Self>,
        group: GroupId,
        (source, Offered { number, listing }): (NodeId, Offered),
        folder: &Path,
        resumable: &Resumable,
    ) -> Answer<(Download, OwnedMutexGuard<Option<Download>>)> {
        let (disk, folder) = (self.host.options.disk.clone(), folder.to_owned());
        let mut turn = resumable.clone().lock_owned().await;
        let start = move || {
            *turn = Some(Download::new(disk, &folder, &listing, turn.take())?);
            Ok(turn)
        };
        turn = self.host.blocking(start).await?;
        while let Some((file, offset)) = turn.as_ref().and_then(Download::next) {
            let piece = self.call(source, group, Piece { offer: number, file, offset }).await?;
            self.transferred_bytes.fetch_add(piece.len() as u64, Relaxed);
            let write = move || turn.iter_mut().try_for_each(|it| it.write(&piece)).map(|()| turn);
            let written = self.host.blocking(write).await;
            if let Err(EngineError::Damaged { .. }) = written {
                self.call(source, group, Doubt).await?;
            }
            turn = written?;
        }
        Ok((turn.take().expect("the download was started"), turn))
    }
}
