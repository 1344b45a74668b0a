//! Raft's log and vote, on the engine's log.
//!
//! Appended entries are readable at once, from memory, and all that wait share the next sync.

use std::collections::VecDeque;
use std::fmt::Debug;
use std::io;
use std::ops::{Bound, RangeBounds};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use nostos_engine::log::{Entry as Record, Log, Position};
use nostos_engine::{Error, Result};
use openraft::alias::VoteOf;
use openraft::storage::{IOFlushed, RaftLogStorage};
use openraft::{LogState, RaftLogReader};
use parking_lot::Mutex;

use super::types::{Ballot, Entry, LogId, Stored, Types, load, log_id, position, store};
use crate::{Host, checked};

/// The file of the vote, in the replica's folder.
const VOTE: &str = "vote";
/// A file ends at this size. Reading an entry that has left the memory reads its whole file.
const FILE_BYTES: u64 = 8 << 20;
/// The most bytes of entries, beyond the first, that go to a follower at a time.
const BATCH_BYTES: usize = 8 << 20;

#[derive(Clone)]
pub(crate) struct LogStore(Arc<Shared>);

struct Shared {
    host: Host,
    folder: PathBuf,
    /// Its lock is fair, which keeps the disk's work in order. `None` once it has closed or failed.
    disk: Arc<tokio::sync::Mutex<Option<Log>>>,
    tail: Mutex<Tail>,
}

#[derive(Default)]
struct Tail {
    vote: Option<Ballot>,
    purged: Position,
    last: Position,
    /// The newest entries. Only one that is both synced and applied ever leaves.
    entries: VecDeque<Stored>,
    cached_bytes: usize,
    synced: u64,
    waiting: Vec<IOFlushed<Types>>,
    /// The bytes of all payloads since the opening.
    appended_bytes: u64,
}

impl Tail {
    /// The index of the first entry in memory.
    fn first(&self) -> u64 {
        self.last.index + 1 - self.entries.len() as u64
    }

    fn after(&self, index: u64) -> impl Iterator<Item = &Stored> {
        let skipped = (index + 1).saturating_sub(self.first()).min(self.entries.len() as u64);
        self.entries.range(skipped as usize..)
    }

    fn push(&mut self, entry: Stored) {
        self.cached_bytes += weight(&entry);
        self.appended_bytes += weight(&entry) as u64;
        self.last = entry.0;
        self.entries.push_back(entry);
    }

    fn evict(&mut self, through: u64, room: usize) {
        while self.cached_bytes > room
            && let Some(entry) = self.entries.pop_front_if(|entry| entry.0.index <= through)
        {
            self.cached_bytes -= weight(&entry);
        }
    }
}

fn weight(entry: &Stored) -> usize {
    size_of::<Stored>() + entry.1.len()
}

impl LogStore {
    /// Opens the log of a replica that has applied `applied`. This blocks.
    pub fn open(host: &Host, folder: &Path, applied: Position) -> Result<Self> {
        let vote: Option<Ballot> = checked::read(&*host.options.disk, &folder.join(VOTE))?;
        let (log, entries) = Log::open_behind(host.options.disk.clone(), folder, applied)?;
        // A replica that was founded or copied has entries of a term in which it has not voted.
        let (term, synced) = (log.last().term, log.last().index);
        let abstention = (term > 0).then_some(Ballot { term, ..Ballot::default() });
        let vote = vote.filter(|vote| vote.term >= term).or(abstention);
        let mut tail = Tail { vote, purged: applied, last: applied, synced, ..Tail::default() };
        entries.into_iter().for_each(|entry| tail.push((entry.position, entry.payload.into())));
        let (disk, tail) = (Arc::new(Some(log).into()), Mutex::new(tail));
        Ok(Self(Arc::new(Shared { host: host.clone(), folder: folder.to_owned(), disk, tail })))
    }

    /// Waits for the disk's work, and refuses any more.
    pub async fn close(&self) {
        self.0.disk.lock().await.take();
    }

    /// The last entry, and the size of all that were appended since the opening.
    pub fn extent(&self) -> (Position, u64) {
        let tail = self.0.tail.lock();
        (tail.last, tail.appended_bytes)
    }

    /// The term of the vote.
    pub fn term(&self) -> u64 {
        self.0.tail.lock().vote.map_or(0, |vote| vote.term)
    }

    /// The size of the entries after `index`, as far as they are in memory.
    pub fn bytes_after(&self, index: u64) -> usize {
        self.0.tail.lock().after(index).map(weight).sum()
    }

    /// Lets go of entries up to `applied`, until `room` bytes or fewer are left.
    pub fn evict(&self, applied: u64, room: usize) {
        let mut tail = self.0.tail.lock();
        let through = applied.min(tail.synced);
        tail.evict(through, room);
    }

    /// Ends the log with `payload`, in a term of its own, behind Raft's back.
    pub async fn force(&self, payload: bytes::Bytes) -> io::Result<()> {
        {
            let mut tail = self.0.tail.lock();
            let (term, index) = (tail.vote.map_or(0, |vote| vote.term) + 1, tail.last.index + 1);
            tail.push((Position { term, index }, payload));
        }
        self.on_disk(|_, _| Ok(())).await
    }

    /// Syncs the entries that wait, and then does `work`.
    async fn on_disk<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Shared, &mut Log) -> Result<T> + Send + 'static,
    ) -> io::Result<T> {
        let (shared, mut disk) = (self.0.clone(), self.0.disk.clone().lock_owned().await);
        let work = move || {
            shared.sync(&mut disk)?;
            work(&shared, disk.as_mut().ok_or(Error::Closed)?)
        };
        self.0.host.blocking(work).await.map_err(io::Error::other)
    }

    /// The entries from `start` up to `end`, or as many as make `most` bytes.
    async fn read(&self, start: u64, end: u64, most: usize) -> io::Result<Vec<Entry>> {
        let (mut entries, mut bytes, mut next) = (Vec::new(), 0, start);
        let mut take = |entry: &Stored, entries: &mut Vec<Stored>| {
            let fits = entry.0.index < end && bytes < most;
            bytes += weight(entry);
            entries.extend(fits.then(|| entry.clone()));
            fits
        };
        loop {
            let stored = {
                let tail = self.0.tail.lock();
                if next <= tail.purged.index {
                    entries.clear();
                    next = tail.purged.index + 1;
                }
                if next >= tail.first() || next >= end {
                    tail.after(next - 1).all(|entry| take(entry, &mut entries));
                    break;
                }
                next..tail.first().min(end)
            };
            let found = self.on_disk(move |_, log| log.read_some(stored)).await?;
            next = found.last().map_or(next, |entry| entry.position.index + 1);
            let is_stuck = found.is_empty() && next > self.0.tail.lock().purged.index;
            let mut found = found.into_iter().map(|entry| (entry.position, entry.payload.into()));
            if is_stuck || !found.all(|entry| take(&entry, &mut entries)) {
                break;
            }
        }
        Ok(entries.into_iter().filter_map(load).collect())
    }
}

impl Shared {
    fn sync(&self, disk: &mut Option<Log>) -> Result<()> {
        let (entries, waiting): (Vec<_>, _) = {
            let mut tail = self.tail.lock();
            (tail.after(tail.synced).cloned().collect(), std::mem::take(&mut tail.waiting))
        };
        let record = |(position, payload): Stored| Record { position, payload: payload.into() };
        let records: Vec<_> = entries.into_iter().map(record).collect();
        let written = disk.as_mut().ok_or(Error::Closed).and_then(|log| {
            if log.newest_bytes() >= FILE_BYTES {
                log.roll()?;
            }
            log.append(&records).map(|()| log.last().index)
        });
        match written {
            Ok(last) => self.tail.lock().synced = last,
            Err(_) => *disk = None,
        }
        for callback in waiting {
            let result = written.as_ref().map(drop);
            callback.io_completed(result.map_err(|error| io::Error::other(error.to_string())));
        }
        written.map(drop)
    }
}

impl RaftLogReader<Types> for LogStore {
    async fn try_get_log_entries<R>(&mut self, range: R) -> io::Result<Vec<Entry>>
    where
        R: RangeBounds<u64> + Clone + Debug + Send,
    {
        let start = match range.start_bound() {
            Bound::Included(&index) => index.saturating_add(1),
            Bound::Excluded(&index) => index.saturating_add(2),
            Bound::Unbounded => 1,
        };
        let end = match range.end_bound() {
            Bound::Included(&index) => index.saturating_add(2),
            Bound::Excluded(&index) => index.saturating_add(1),
            Bound::Unbounded => u64::MAX,
        };
        self.read(start, end, usize::MAX).await
    }

    async fn limited_get_log_entries(&mut self, start: u64, end: u64) -> io::Result<Vec<Entry>> {
        self.read(start + 1, end.saturating_add(1), BATCH_BYTES).await
    }

    async fn read_vote(&mut self) -> io::Result<Option<VoteOf<Types>>> {
        Ok(self.0.tail.lock().vote.map(Into::into))
    }
}

impl RaftLogStorage<Types> for LogStore {
    type LogReader = Self;

    async fn get_log_state(&mut self) -> io::Result<LogState<Types>> {
        let tail = self.0.tail.lock();
        Ok(LogState { last_purged_log_id: log_id(tail.purged), last_log_id: log_id(tail.last) })
    }

    async fn get_log_reader(&mut self) -> Self {
        self.clone()
    }

    async fn save_vote(&mut self, vote: &VoteOf<Types>) -> io::Result<()> {
        let vote = Ballot::from(*vote);
        self.on_disk(move |shared, _| {
            checked::replace(&*shared.host.options.disk, &shared.folder.join(VOTE), &vote)?;
            shared.tail.lock().vote = Some(vote);
            Ok(())
        })
        .await
    }

    async fn append<I>(&mut self, entries: I, callback: IOFlushed<Types>) -> io::Result<()>
    where
        I: IntoIterator<Item = Entry> + Send,
    {
        let mut tail = self.0.tail.lock();
        for entry in entries.into_iter().map(store) {
            if entry.0.index != tail.last.index + 1 {
                return Err(io::Error::other(format!("{} does not follow {}", entry.0, tail.last)));
            }
            tail.push(entry);
        }
        tail.waiting.push(callback);
        // Otherwise a sync is yet to begin, and takes these too. Its callbacks tell of any error.
        if tail.waiting.len() == 1 {
            let store = self.clone();
            tokio::spawn(async move { store.on_disk(|_, _| Ok(())).await });
        }
        Ok(())
    }

    async fn truncate_after(&mut self, last: Option<LogId>) -> io::Result<()> {
        let last = position(last).index;
        self.on_disk(move |shared, log| {
            log.truncate(last)?;
            let mut tail = shared.tail.lock();
            tail.entries.retain(|entry| entry.0.index <= last);
            tail.cached_bytes = tail.entries.iter().map(weight).sum();
            (tail.last, tail.synced) = (log.last(), log.last().index);
            Ok(())
        })
        .await
    }

    async fn purge(&mut self, through: LogId) -> io::Result<()> {
        let through = position(Some(through));
        self.on_disk(move |shared, log| {
            let is_all = through.index >= log.last().index;
            if is_all { log.restart(through) } else { log.purge(through.index) }?;
            let mut tail = shared.tail.lock();
            tail.evict(through.index, 0);
            tail.purged = through;
            if is_all {
                (tail.last, tail.synced) = (through, through.index);
            }
            Ok(())
        })
        .await
    }
}
