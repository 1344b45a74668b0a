//! Raft's state machine: a replica of the engine, with the group's own state attached.
//!
//! What Raft calls a snapshot is the replica's last flush.

use std::collections::VecDeque;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use futures_util::{Stream, TryStreamExt};
use nostos_engine::log::Position;
use nostos_engine::replica::{Change, Download, Offer, Replica};
use nostos_engine::{Error, Operation, Outcome, Result};
use openraft::RaftSnapshotBuilder;
use openraft::alias::{SnapshotMetaOf, SnapshotOf, StoredMembershipOf};
use openraft::storage::{EntryResponder, RaftStateMachine};
use parking_lot::{Mutex, RwLock};
use tokio::sync::watch;
use tokio::time::Instant;

use super::log::LogStore;
use super::state::{Command, State};
use super::types::{LogId, Stored, Types, log_id, store};
use crate::failure::{Answer, Failure};
use crate::meta::Amendment;
use crate::tickets::{Outcomes, Ticket};
use crate::{Host, Span};

/// How much of the applied log stays in memory while writes come, for a follower that lags.
const CACHE_BYTES: usize = 8 << 20;

#[derive(Clone)]
pub(crate) struct Machine(Arc<Shared>);

struct Shared {
    host: Host,
    folder: PathBuf,
    log: LogStore,
    replica: RwLock<Arc<Replica>>,
    /// Whether it has closed. It is held while the replica is replaced.
    is_closed: Mutex<bool>,
    applied: watch::Sender<Applied>,
    echo: Option<watch::Sender<Applied>>,
    ripening: Mutex<Ripening>,
}

#[derive(Clone, Default)]
pub(crate) struct Applied {
    pub position: Position,
    pub state: Arc<State>,
}

/// When the recent writes become due for searches to see.
#[derive(Default)]
struct Ripening {
    ripe: u64,
    recent: VecDeque<(Instant, u64)>,
}

/// A Raft snapshot, on its way out or in.
pub(crate) enum Parcel {
    Offer(Arc<Offer>),
    Download(Box<Download>),
}

pub(crate) fn read_state(folder: &Path, json: serde_json::Value) -> Result<State> {
    serde_json::from_value(json).map_err(|cause| damaged(folder, cause))
}

fn damaged(folder: &Path, cause: impl ToString) -> Error {
    Error::Damaged { path: folder.to_owned(), detail: cause.to_string() }
}

pub(crate) fn snapshot_meta(position: Position, state: &State) -> SnapshotMetaOf<Types> {
    let last_membership = state.members.stored_at(state.members_at);
    SnapshotMetaOf::<Types> { last_log_id: log_id(position), last_membership }
}

impl Applied {
    /// The last flush of the replica in `folder`.
    pub fn read(host: &Host, folder: &Path) -> Result<Self> {
        let (position, json) = Replica::flushed(&*host.options.disk, folder)?;
        Ok(Self { position, state: Arc::new(read_state(folder, json)?) })
    }
}

impl Machine {
    /// Opens the replica in `folder` and its log. This blocks. `echo` is told of each entry that is
    /// new to it, and not of those that are applied again after the opening.
    pub fn open(host: &Host, folder: &Path, echo: Option<watch::Sender<Applied>>) -> Result<Self> {
        let replica = RwLock::new(Arc::new(Replica::open(folder, host.options.clone())?));
        let flushed = Applied::read(host, folder)?;
        let log = LogStore::open(host, folder, flushed.position)?;
        let (host, folder) = (host.clone(), folder.to_owned());
        let (is_closed, applied, ripening) = Default::default();
        let shared = Shared { host, folder, log, replica, is_closed, applied, echo, ripening };
        shared.publish(flushed);
        Ok(Self(Arc::new(shared)))
    }

    pub fn log(&self) -> &LogStore {
        &self.0.log
    }

    pub fn replica(&self) -> Arc<Replica> {
        self.0.replica.read().clone()
    }

    pub fn applied(&self) -> Applied {
        self.0.applied.borrow().clone()
    }

    pub fn watch(&self) -> watch::Receiver<Applied> {
        self.0.applied.subscribe()
    }

    /// The last entry that a search has to see now.
    pub fn due(&self) -> u64 {
        let (refreshed, now) = (self.0.applied.borrow().state.refreshed, Instant::now());
        self.0.ripening.lock().ripen(now).max(refreshed)
    }

    /// Does `work` with the replica, on a thread that may block.
    pub async fn with<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Replica) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let replica = self.replica();
        self.0.host.blocking(move || work(&replica)).await
    }

    /// Flushes, and releases the folder.
    pub async fn close(&self) -> Result<()> {
        self.0.log.close().await;
        let shared = self.0.clone();
        let close = move || {
            *shared.is_closed.lock() = true;
            shared.replica.read().index().close()
        };
        self.0.host.blocking(close).await
    }

    fn note_write(&self, index: u64) {
        let Some(interval) = self.replica().index().mapping().refresh_interval() else { return };
        let (mut ripening, now) = (self.0.ripening.lock(), Instant::now());
        let due = now + interval.min(Duration::from_hours(24));
        ripening.ripen(now);
        // A write may share the time of one a little earlier, which keeps the list short.
        match ripening.recent.back_mut() {
            Some((at, last)) if *at <= due && due - *at < interval / 16 => *last = index,
            _ => ripening.recent.push_back((due, index)),
        }
    }

    async fn snapshot(&self) -> io::Result<SnapshotOf<Types, Parcel>> {
        let folder = self.0.folder.clone();
        let read = move |replica: &Replica| {
            let mut offer = replica.offer()?;
            let meta = snapshot_meta(offer.position, &read_state(&folder, offer.group.take())?);
            Ok(SnapshotOf::<Types, _> { meta, snapshot: Parcel::Offer(Arc::new(offer)) })
        };
        self.with(read).await.map_err(io::Error::other)
    }
}

impl Ripening {
    fn ripen(&mut self, now: Instant) -> u64 {
        while let Some((_, index)) = self.recent.pop_front_if(|(due, _)| *due <= now) {
            self.ripe = index;
        }
        self.ripe
    }
}

impl Shared {
    fn publish(&self, applied: Applied) {
        let rank = |applied: &Applied| (applied.position.term, applied.position.index);
        if let Some(echo) = self.echo.as_ref().filter(|it| rank(&it.borrow()) < rank(&applied)) {
            echo.send_replace(applied.clone());
        }
        self.applied.send_replace(applied);
    }

    fn apply(&self, (position, payload): &Stored) -> Result<Answer<Outcomes>> {
        let mut state = State::clone(&self.applied.borrow().state);
        let read = || postcard::from_bytes(payload).map_err(|cause| damaged(&self.folder, cause));
        // A new leader does not know when the earlier writes were answered, so they are all due.
        let command = if payload.is_empty() { Command::Refresh } else { read()? };
        let (mut answer, mut written, mut seals) = (Ok(Vec::new()), None, false);
        let mut change = Change::Nothing;
        match command {
            Command::Members(members) => (state.members, state.members_at) = (members, *position),
            Command::Amend(ticket, amendment) => answer = Ok(state.amend(ticket, amendment)),
            _ if state.split.is_some() => answer = Err(Failure::Moved),
            Command::Write { ticket, mapping_version, refreshes, operations } => {
                seals = refreshes;
                match state.receipts.repeat(ticket, state.span) {
                    Some(outcomes) => answer = Ok(outcomes),
                    None => {
                        let are_covered = mapping_version == state.mapping_version;
                        change = Change::Operations { payload: operations, are_covered };
                        written = Some((ticket, operations));
                    }
                }
            }
            Command::Refresh => seals = true,
            Command::Remap { version, mapping } if version > state.mapping_version => {
                let mapping = serde_json::from_str(mapping);
                change = Change::Mapping(mapping.map_err(|cause| damaged(&self.folder, cause))?);
                (state.mapping_version, seals) = (version, true);
            }
            Command::Remap { .. } => {}
            Command::Split => state.split = Some((*position, state.members.clone())),
        }
        if seals {
            state.refreshed = position.index;
        }
        let attach = |outcomes: Vec<Result<Outcome>>| {
            if let Some((ticket, operations)) = written {
                let outcomes = outcomes.into_iter().map(|outcome| Ok(outcome?)).collect();
                let operations = Operation::decode_all(operations).unwrap_or_default();
                let hashes = operations.iter().map(|it| Span::hash(it.id.as_bytes()));
                state.receipts.add(ticket, hashes, &outcomes);
                answer = Ok(outcomes);
            }
            Arc::new(state)
        };
        let replica = self.replica.read().clone();
        let state = replica.apply(*position, change, seals, attach)?;
        self.publish(Applied { position: *position, state });
        Ok(answer)
    }

    fn install(&self, download: Download) -> Result<()> {
        let is_closed = self.is_closed.lock();
        if *is_closed {
            return Err(Error::Closed);
        }
        // What it has not flushed is about to be replaced.
        let _ = self.replica.read().index().close();
        download.install(&self.folder)?;
        *self.replica.write() = Arc::new(Replica::open(&self.folder, self.host.options.clone())?);
        self.publish(Applied::read(&self.host, &self.folder)?);
        Ok(())
    }
}

impl State {
    /// The only outcome is a refusal, if there is one.
    fn amend(&mut self, ticket: Ticket, amendment: Amendment) -> Outcomes {
        self.receipts.repeat(ticket, self.span).unwrap_or_else(|| {
            let amended = Arc::make_mut(self.meta.get_or_insert_default()).amend(amendment);
            let outcomes = amended.err().into_iter().map(Err).collect();
            self.receipts.add(ticket, std::iter::once(0), &outcomes);
            outcomes
        })
    }
}

impl RaftStateMachine<Types> for Machine {
    type SnapshotData = Parcel;
    type SnapshotBuilder = Builder;

    async fn applied_state(&mut self) -> io::Result<(Option<LogId>, StoredMembershipOf<Types>)> {
        let Applied { position, state } = self.applied();
        Ok((log_id(position), state.members.stored_at(state.members_at)))
    }

    async fn apply<S>(&mut self, entries: S) -> io::Result<()>
    where
        S: Stream<Item = io::Result<EntryResponder<Types>>> + Unpin + Send,
    {
        let (entries, shared): (Vec<_>, _) = (entries.try_collect().await?, self.0.clone());
        // Each is answered as soon as it is applied, however long the batch is.
        let apply = move || {
            entries.into_iter().try_for_each(|(entry, responder)| {
                let answer = shared.apply(&store(entry))?;
                responder.into_iter().zip([answer]).for_each(|(to, answer)| to.send(answer));
                Ok(())
            })
        };
        let refreshed = || self.0.applied.borrow().state.refreshed;
        let before = refreshed();
        self.0.host.blocking(apply).await.map_err(io::Error::other)?;
        if refreshed() > before {
            // If this fails, the next search tries again and tells why.
            let (replica, due) = (self.replica(), refreshed());
            self.0.host.workers.block(Box::new(move || drop(replica.show(due))));
        }
        let index = self.0.applied.borrow().position.index;
        self.note_write(index);
        self.0.log.evict(index, CACHE_BYTES);
        Ok(())
    }

    async fn try_create_snapshot_builder(&mut self, force: bool) -> Option<Builder> {
        Some(Builder { machine: self.clone(), flushes: force })
    }

    async fn get_snapshot_builder(&mut self) -> Builder {
        Builder { machine: self.clone(), flushes: true }
    }

    async fn install_snapshot(
        &mut self,
        _: &SnapshotMetaOf<Types>,
        parcel: Parcel,
    ) -> io::Result<()> {
        let (Parcel::Download(download), shared) = (parcel, self.0.clone()) else {
            return Err(io::Error::other("only downloaded files can be installed"));
        };
        self.0.host.blocking(move || shared.install(*download)).await.map_err(io::Error::other)
    }

    async fn get_current_snapshot(&mut self) -> io::Result<Option<SnapshotOf<Types, Parcel>>> {
        Ok(Some(self.snapshot().await?).filter(|snapshot| snapshot.meta.last_log_id.is_some()))
    }
}

/// The engine flushes by itself within seconds, so this does only when Raft insists.
pub(crate) struct Builder {
    machine: Machine,
    flushes: bool,
}

impl RaftSnapshotBuilder<Types> for Builder {
    type SnapshotData = Parcel;

    async fn build_snapshot(&mut self) -> io::Result<SnapshotOf<Types, Parcel>> {
        if self.flushes {
            self.machine.with(|replica| replica.index().flush()).await.map_err(io::Error::other)?;
        }
        self.machine.snapshot().await
    }
}
