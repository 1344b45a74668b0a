//! The data folder, and the ordinary indexes in it.
//!
//! An index is opened when it is first asked for, so one that fails affects no other, and one that
//! is built beside the running daemon is found.

use std::collections::HashMap;
use std::fs::{self, File, TryLockError};
use std::hash::{BuildHasher, RandomState};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use nostos_api::{Error, Result};
use nostos_engine::replica::Replica;
use nostos_engine::{Error as EngineError, Index, IndexOptions, Mapping};
use parking_lot::{Mutex, MutexGuard, RwLock};

use super::name;
use crate::record::failed;

/// With this many indexes open, no more are created.
const MAX_INDEXES: usize = 1000;

/// A deleted index gets a name that starts so, and is then removed file by file.
const TRASH: &str = ".deleted-";

pub(crate) struct Folder {
    path: PathBuf,
    /// The folder, locked against other daemons.
    folder: File,
    pub options: IndexOptions,
    open: RwLock<HashMap<String, Entry>>,
    /// Whoever opens, creates or deletes an index holds the turn that its name hashes to.
    turns: [Mutex<()>; 64],
    hasher: RandomState,
    is_closed: AtomicBool,
}

struct Entry {
    index: Arc<Index>,
    path: PathBuf,
    /// The device and inode of its folder, which the index's lock keeps from being reused.
    identity: (u64, u64),
}

impl Folder {
    pub fn open(path: &Path, options: IndexOptions) -> io::Result<Self> {
        fs::create_dir_all(path)?;
        // A new folder has to outlast a power cut, or the writes in it would not. One that may not
        // be opened is not ours, and so not new.
        for parent in std::path::absolute(path)?.ancestors().skip(1) {
            let _ = File::open(parent).and_then(|parent| parent.sync_all());
        }
        let folder = File::open(path)?;
        folder.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => io::Error::other("in use by another process"),
            TryLockError::Error(cause) => cause,
        })?;
        for entry in fs::read_dir(path)? {
            let entry = entry?;
            if entry.file_name().as_encoded_bytes().starts_with(TRASH.as_bytes()) {
                fs::remove_dir_all(entry.path())?;
            }
        }
        let (open, hasher, is_closed) = Default::default();
        let turns = std::array::from_fn(|_| Mutex::new(()));
        Ok(Self { path: path.to_owned(), folder, options, open, turns, hasher, is_closed })
    }

    /// The index, if it is open and no one has replaced its folder. This does not block.
    pub fn peek(&self, name: &str) -> Option<Arc<Index>> {
        let open = self.open.read();
        let entry = open.get(name)?;
        (identity(&entry.path).ok()? == entry.identity).then(|| entry.index.clone())
    }

    pub fn get(&self, name: &str) -> Result<Arc<Index>> {
        self.peek(name).map_or_else(|| self.load(name, &self.turn(name)?), Ok)
    }

    /// The names in the data folder that may be indexes.
    pub fn names(&self) -> Result<Vec<String>> {
        let entries = fs::read_dir(&self.path).and_then(Iterator::collect::<io::Result<Vec<_>>>);
        let entries = entries.map_err(failed(&self.path))?.into_iter();
        Ok(entries.filter_map(|entry| entry.file_name().into_string().ok()).collect())
    }

    /// The names of the indexes, damaged ones too, without opening any.
    pub fn indexes(&self) -> Result<Vec<String>> {
        let is_index = |name: &String| {
            let manifest = Replica::flushed(&*self.options.disk, &self.path.join(name));
            name::check_existing(name).is_ok() && !matches!(manifest, Err(EngineError::NoIndex(_)))
        };
        Ok(self.names()?.into_iter().filter(is_index).collect())
    }

    pub fn create(&self, name: &str, mapping: Mapping) -> Result<()> {
        self.make(name, mapping, &self.turn(name)?).map(drop)
    }

    /// Refuses a name that is taken.
    pub fn check_vacant(&self, name: &str) -> Result<()> {
        self.check_room()?;
        if self.path.join(name).exists() { Err(Error::index_exists(name)) } else { Ok(()) }
    }

    /// Makes an index of the copy in `backup`. It appears when it is whole.
    pub fn restore(&self, name: &str, backup: &Path) -> Result<()> {
        Index::restore(backup, &self.path.join(name), &self.options)?;
        tracing::info!(index = name, "restored");
        Ok(())
    }

    /// Deletes an index, even a damaged one, but no folder that is something else or is in use.
    pub fn delete(&self, name: &str) -> Result<()> {
        let turn = self.turn(name)?;
        match self.load(name, &turn) {
            // Whether its last writes can be flushed no longer matters.
            Ok(index) => drop(index.close()),
            Err(error) if error.status == 500 => {}
            Err(error) => return Err(error),
        }
        self.open.write().remove(name);
        let trash = self.path.join(format!("{TRASH}{:016x}", RandomState::new().hash_one(name)));
        let remove = || {
            fs::rename(self.path.join(name), &trash)?;
            self.folder.sync_all()?;
            fs::remove_dir_all(&trash)
        };
        remove().map_err(failed(&self.path.join(name)))?;
        tracing::info!(index = name, "deleted");
        Ok(())
    }

    pub fn open_count(&self) -> usize {
        self.open.read().len()
    }

    fn open_indexes(&self) -> Vec<Arc<Index>> {
        let names: Vec<_> = self.open.read().keys().cloned().collect();
        names.iter().filter_map(|name| self.peek(name)).collect()
    }

    /// Flushes and closes every index, so that the next start has no log to replay.
    pub fn close(&self) -> Result<()> {
        self.is_closed.store(true, Relaxed);
        self.turns.iter().for_each(|turn| drop(turn.lock()));
        let closed: Vec<_> = self.open_indexes().iter().map(|index| index.close()).collect();
        Ok(closed.into_iter().collect::<Result<_, _>>()?)
    }

    fn turn(&self, name: &str) -> Result<MutexGuard<'_, ()>> {
        let turn = self.turns[self.hasher.hash_one(name) as usize % self.turns.len()].lock();
        if self.is_closed.load(Relaxed) { Err(EngineError::Closed.into()) } else { Ok(turn) }
    }

    fn load(&self, name: &str, _turn: &MutexGuard<()>) -> Result<Arc<Index>> {
        name::check_existing(name)?;
        if let Some(index) = self.peek(name) {
            return Ok(index);
        }
        self.forget(name);
        self.keep(name, Index::open(self.path.join(name), self.options.clone()))
    }

    fn make(&self, name: &str, mapping: Mapping, _turn: &MutexGuard<()>) -> Result<Arc<Index>> {
        let path = self.path.join(name);
        // A folder that `idxtool` made may have a name that a new index may not.
        if name::check_existing(name).is_err() || !path.exists() {
            name::check_new(name)?;
        }
        if self.peek(name).is_none() {
            self.forget(name);
        }
        self.check_room()?;
        let index = self.keep(name, Index::create(path, mapping, self.options.clone()))?;
        tracing::info!(index = name, "created");
        Ok(index)
    }

    fn check_room(&self) -> Result<()> {
        if self.open.read().len() >= MAX_INDEXES {
            return Err(Error::validation(format!(
                "{MAX_INDEXES} indexes are open, which is the limit"
            )));
        }
        Ok(())
    }

    /// Lets go of an index whose folder is gone, without a flush into the one that replaced it.
    fn forget(&self, name: &str) {
        let stale = self.open.write().remove(name);
        drop(stale);
    }

    fn keep(&self, name: &str, opened: nostos_engine::Result<Index>) -> Result<Arc<Index>> {
        let index = Arc::new(opened.map_err(|error| match error {
            EngineError::NoIndex(_) => Error::no_index(name),
            EngineError::Occupied(_) => Error::index_exists(name),
            error => Error::from(error).in_index(name),
        })?);
        let path = self.path.join(name);
        let identity = identity(&path).map_err(failed(&path))?;
        self.open.write().insert(name.to_owned(), Entry { index: index.clone(), path, identity });
        Ok(index)
    }
}

fn identity(folder: &Path) -> io::Result<(u64, u64)> {
    folder.metadata().map(|metadata| (metadata.dev(), metadata.ino()))
}
