//! The write-ahead log, in the shape that Raft needs: entries with a term, an index and a payload.
//!
//! The log is a run of numbered files that are only ever appended to. A new file appears
//! atomically, and replaces the earlier ones from its first entry on. That one step serves to
//! truncate a suffix, to leave a torn or failed write behind, and to let a prefix be purged.

mod file;
mod recovery;

use std::collections::VecDeque;
use std::fmt;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::disk::{Appender, Disk, remove_if_present};
use crate::{Error, Result};
use file::Salt;
pub(crate) use recovery::Recovered;

/// A file's name until it is complete and synced.
pub(crate) const NEXT_LOG: &str = "log.next";

/// Names an entry.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Position {
    /// The term of the leader that made the entry.
    pub term: u64,
    /// The entry's place in the log.
    pub index: u64,
}

impl Position {
    fn is_storable(self) -> bool {
        (self.term | self.index) >> 62 == 0
    }
}

impl fmt::Display for Position {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "entry {} of term {}", self.index, self.term)
    }
}

/// One record of the log.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    /// Its term and index.
    pub position: Position,
    /// What to apply. The log does not look at it.
    pub payload: Vec<u8>,
}

pub(crate) fn log_name(number: u64) -> String {
    format!("{number:06}.log")
}

fn log_number(name: &str) -> Option<u64> {
    let number = name.strip_suffix(".log")?.parse().ok()?;
    (number < u64::MAX / 2 && log_name(number) == name).then_some(number)
}

#[derive(Clone, Copy)]
struct LogFile {
    number: u64,
    /// The entry before its first.
    previous: Position,
}

/// The newest file, while all that was written to it succeeded.
struct Tail {
    file: Box<dyn Appender>,
    salt: Salt,
    len: u64,
    durable: u64,
}

/// A folder's log, open for writing. The caller holds the folder's lock.
pub struct Log {
    disk: Arc<dyn Disk>,
    folder: PathBuf,
    files: VecDeque<LogFile>,
    last: Position,
    tail: Option<Tail>,
    /// Recovered entries that the next file repeats, and the position before them. After a failed
    /// sync they may be in the page cache alone, where no later sync would find them.
    carried: Option<(Position, Vec<Entry>)>,
    /// Whether the newest file may hold entries past `last`.
    unsettled: bool,
}

impl Log {
    /// Starts a log in a folder that has none. It counts as purged up to `purged`.
    pub fn create(disk: Arc<dyn Disk>, folder: &Path, purged: Position) -> Result<Self> {
        let mut log = Self::new(disk, folder, Vec::new(), purged);
        log.start_file(purged, &[])?;
        Ok(log)
    }

    /// Opens a log, purges it up to `applied`, and returns the entries after that.
    ///
    /// # Errors
    ///
    /// [`Error::Damaged`] if an entry that was synced is bad or missing. A torn tail is no error.
    pub fn open(
        disk: Arc<dyn Disk>,
        folder: &Path,
        applied: Position,
    ) -> Result<(Self, Vec<Entry>)> {
        let recovered = Recovered::read(&*disk, folder, applied)?;
        Self::resume(disk, folder, recovered)
    }

    /// Opens a replica's log. A replica may be ahead of its own log, as it applies what the others
    /// have synced and takes whole copies from them. The log then starts anew at `applied`.
    pub fn open_behind(
        disk: Arc<dyn Disk>,
        folder: &Path,
        applied: Position,
    ) -> Result<(Self, Vec<Entry>)> {
        let (recovered, reached) = Recovered::find(&*disk, folder, applied)?;
        let (mut log, entries) = Self::resume(disk, folder, recovered)?;
        if reached.is_err() {
            return log.restart(applied).map(|()| (log, Vec::new()));
        }
        Ok((log, entries))
    }

    fn resume(
        disk: Arc<dyn Disk>,
        folder: &Path,
        Recovered { files, strays, entries, last, unvouched }: Recovered,
    ) -> Result<(Self, Vec<Entry>)> {
        let mut log = Self::new(disk, folder, files, last);
        strays.into_iter().try_for_each(|number| log.remove(number))?;
        log.carried = unvouched;
        if log.carried.is_some() {
            // An index on a full disk still opens, and its first write tries again.
            match log.start_next_file() {
                Err(error) if !error.is_disk_full() => return Err(error),
                _ => {}
            }
        }
        Ok((log, entries))
    }

    fn new(disk: Arc<dyn Disk>, folder: &Path, files: Vec<LogFile>, last: Position) -> Self {
        let (folder, files) = (folder.to_owned(), files.into());
        Self { disk, folder, files, last, tail: None, carried: None, unsettled: false }
    }

    /// The last entry, or the last purged one if there is no other.
    pub fn last(&self) -> Position {
        self.last
    }

    /// The last entry that can no longer be read.
    pub fn purged(&self) -> Position {
        self.files.front().map_or(self.last, |file| file.previous)
    }

    /// Appends entries with one write and one sync. They survive a crash together or not at all.
    ///
    /// # Errors
    ///
    /// After [`Error::OutcomeUnknown`] the entries may be there once the log is reopened. After
    /// any other error they never are. A file is never written or synced again after a failure:
    /// the next append or [`roll`](Self::roll) starts a new one, which drops those entries.
    ///
    /// # Panics
    ///
    /// If the indexes do not continue the log's, or a term or index is 2^62 or more.
    pub fn append(&mut self, entries: &[Entry]) -> Result<()> {
        for (entry, index) in entries.iter().zip(self.last.index + 1..) {
            assert!(entry.position.index == index && entry.position.is_storable());
        }
        let Some(Entry { position: last, .. }) = entries.last() else { return Ok(()) };
        if self.tail.is_none() {
            self.start_next_file()?;
        }
        let (mut tail, path) = (self.tail.take().expect("a file was started"), self.newest_path());
        let frame = tail.salt.frame(tail.durable, entries);
        tail.file.append(&frame).map_err(Error::io(&path))?;
        if let Err(cause) = tail.file.sync() {
            self.unsettled = true;
            return Err(Error::OutcomeUnknown(Error::io(&path)(cause).to_string()));
        }
        self.last = *last;
        tail.durable = tail.len + frame.len() as u64;
        // The mark needs no sync of its own. It only helps to tell later damage from a torn write.
        let mark = tail.salt.frame(tail.durable, &[]);
        tail.len = tail.durable + mark.len() as u64;
        self.tail = tail.file.append(&mark).is_ok().then_some(tail);
        Ok(())
    }

    /// Reads the entries whose indexes are in `range`, as far as the log has them.
    pub fn read(&self, range: Range<u64>) -> Result<Vec<Entry>> {
        let (mut entries, mut next) = (Vec::new(), range.start.max(self.purged().index + 1));
        let ends = self.files.iter().skip(1).map(|file| file.previous).chain([self.last]);
        for (file, last) in self.files.iter().zip(ends) {
            let wanted = next..range.end.min(last.index + 1);
            if !wanted.is_empty() {
                let found = recovery::read_entries(&*self.disk, &self.folder, file.number)?;
                entries.extend(found.into_iter().filter(|e| wanted.contains(&e.position.index)));
                if entries.last().is_none_or(|entry| entry.position.index + 1 != wanted.end) {
                    let path = self.folder.join(log_name(file.number));
                    return Err(Error::damaged(&path, format!("it ends before {last}")));
                }
                next = wanted.end;
            }
        }
        Ok(entries)
    }

    /// Like [`Self::read`], but stops at the end of the first file.
    pub fn read_some(&self, range: Range<u64>) -> Result<Vec<Entry>> {
        let start = range.start.max(self.purged().index + 1);
        let next = self.files.iter().map(|file| file.previous.index + 1).find(|&at| at > start);
        self.read(start..next.map_or(range.end, |next| next.min(range.end)))
    }

    /// Durably drops the entries after `index`. Purged entries cannot be dropped.
    pub fn truncate(&mut self, index: u64) -> Result<()> {
        if index >= self.last.index {
            return Ok(());
        }
        self.start_next_file()?;
        let kept = self.read(index..index + 1)?.pop();
        self.start_file(kept.map_or(self.purged(), |entry| entry.position), &[])
    }

    /// Durably drops every entry, and counts as purged up to `purged`.
    pub fn restart(&mut self, purged: Position) -> Result<()> {
        self.start_file(purged, &[])?;
        self.carried = None;
        self.purge(purged.index)
    }

    /// The size of the file that is being appended to.
    pub fn newest_bytes(&self) -> u64 {
        self.tail.as_ref().map_or(0, |tail| tail.len)
    }

    /// Ends the current file, so that all entries so far can be purged.
    pub fn roll(&mut self) -> Result<()> {
        let is_empty = self.files.back().is_some_and(|file| file.previous == self.last);
        if self.carried.is_some() {
            self.start_next_file()?;
        }
        if is_empty && !self.unsettled { Ok(()) } else { self.start_next_file() }
    }

    /// Removes the files that hold no entry after `index`.
    pub fn purge(&mut self, index: u64) -> Result<()> {
        while self.files.get(1).is_some_and(|next| next.previous.index <= index) {
            self.remove(self.files[0].number)?;
            self.files.pop_front();
        }
        Ok(())
    }

    fn remove(&self, number: u64) -> Result<()> {
        remove_if_present(&*self.disk, &self.folder.join(log_name(number)))
    }

    fn newest_number(&self) -> u64 {
        self.files.back().map_or(0, |file| file.number)
    }

    fn newest_path(&self) -> PathBuf {
        self.folder.join(log_name(self.newest_number()))
    }

    fn start_next_file(&mut self) -> Result<()> {
        let Some((previous, entries)) = self.carried.take() else {
            return self.start_file(self.last, &[]);
        };
        self.start_file(previous, &entries)
            .inspect_err(|_| self.carried = Some((previous, entries)))
    }

    /// Makes a new file, with `entries` after `previous`, the end of the log.
    fn start_file(&mut self, previous: Position, entries: &[Entry]) -> Result<()> {
        let (salt, number) = (Salt::new(), self.newest_number() + 1);
        let mut bytes = salt.header(previous);
        if !entries.is_empty() {
            bytes.extend(salt.frame(bytes.len() as u64, entries));
            bytes.extend(salt.frame(bytes.len() as u64, &[]));
        }
        let (next, path) = (self.folder.join(NEXT_LOG), self.folder.join(log_name(number)));
        remove_if_present(&*self.disk, &next)?;
        let mut file = self.disk.create(&next).map_err(Error::io(&next))?;
        file.append(&bytes).map_err(Error::io(&next))?;
        file.sync().map_err(Error::io(&next))?;
        // From here the new file may exist, and it would hide whatever the old one gained.
        (self.tail, self.unsettled) = (None, true);
        self.disk.rename(&next, &path).map_err(Error::io(&path))?;
        self.disk.sync(&self.folder).map_err(Error::io(&path))?;

        for file in self.files.iter_mut().filter(|file| file.previous.index > previous.index) {
            file.previous = previous;
        }
        self.files.push_back(LogFile { number, previous });
        self.last = entries.last().map_or(previous, |entry| entry.position);
        let len = bytes.len() as u64;
        (self.tail, self.unsettled) = (Some(Tail { file, salt, len, durable: len }), false);
        Ok(())
    }
}
