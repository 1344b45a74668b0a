//! All that an open index holds, shared by its callers and the background threads.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use parking_lot::{Condvar, Mutex, RwLock, RwLockReadGuard};

use super::IndexOptions;
use super::background::{Agenda, Task};
use super::commit::{Batch, Outcomes};
use super::flush::Flushed;
use super::merging::Claims;
use super::policy::Tiers;
use super::queue::Queue;
use super::refresh::Published;
use super::state::State;
use super::view::{Applied, View};
use crate::disk::{Disk, Lock, sync_with_parents};
use crate::log::Log;
use crate::manifest::{Manifest, segment_name};
use crate::{Error, Result};

/// A thread that holds several of the locks takes them in the order of the fields.
pub(super) struct Store {
    pub folder: PathBuf,
    pub options: IndexOptions,
    /// The folder's lock. Work holds this for reading, so that closing waits for it.
    lock: RwLock<Option<Lock>>,
    closed: AtomicBool,
    pub queue: Queue<Batch, Outcomes>,
    pub flushed: Mutex<Flushed>,
    pub claims: Mutex<Claims>,
    pub unclaimed: Condvar,
    /// Held from appending entries until they are applied. A replica's log is its caller's.
    pub log: Mutex<Option<Log>>,
    /// Held while the next view is made.
    pub editing: Mutex<()>,
    pub state: Mutex<State>,
    /// A copy of the state's, so that a write is checked while another is applied.
    pub applied: RwLock<Applied>,
    pub published: Mutex<Published>,
    pub refreshed: Condvar,
    pub agenda: Mutex<Agenda>,
    /// The segment files that merges have replaced since the last flush.
    pub retired: Mutex<Vec<u64>>,
    pub next_file: AtomicU64,
    /// The weight that the manifest covers.
    pub flushed_weight: AtomicU64,
    /// Why an entry could not be applied. The delta is then unfit to be read or sealed.
    pub unsound: OnceLock<String>,
}

impl Store {
    pub fn open(folder: &Path, mut options: IndexOptions, is_replica: bool) -> Result<Arc<Self>> {
        let refusal = |cause: std::io::Error| match cause.kind() {
            ErrorKind::WouldBlock => Error::Locked(folder.to_owned()),
            ErrorKind::NotFound | ErrorKind::NotADirectory => Error::NoIndex(folder.to_owned()),
            _ => Error::io(folder)(cause),
        };
        // The lock is on the folder, not on its name, so all file access has to be too.
        options.disk = options.disk.pin(folder).map_err(refusal)?;
        let disk = &*options.disk;
        let lock = disk.lock(folder).map_err(refusal)?;
        let manifest = Manifest::read(disk, folder)?;
        match (&manifest.group, is_replica) {
            (Some(_), false) => return Err(Error::Replicated(folder.to_owned())),
            (None, true) => return Err(Error::damaged(folder, "it is not a replica")),
            _ => {}
        }
        let view = View::open(disk, folder, &manifest)?;
        // A killed process may have left renames unsynced, and all that follows relies on them.
        sync_with_parents(disk, folder)?;
        manifest.remove_strays(disk, folder)?;
        let open_log = || Log::open(options.disk.clone(), folder, manifest.applied);
        let (log, entries) = (!is_replica).then(open_log).transpose()?.unzip();
        let entries = entries.unwrap_or_default();
        let published =
            Published { snapshot: view.snapshot()?.into(), index: manifest.applied.index };
        let (is_clean, state) = (entries.is_empty(), State::recover(view, entries, folder)?);
        let store = Arc::new(Self {
            folder: folder.to_owned(),
            options,
            lock: RwLock::new(Some(lock)),
            closed: AtomicBool::new(false),
            queue: Queue::new(),
            next_file: manifest.next_file.into(),
            flushed: Mutex::new(Flushed::new(manifest)),
            claims: Mutex::default(),
            unclaimed: Condvar::new(),
            log: Mutex::new(log),
            editing: Mutex::default(),
            applied: RwLock::new(state.applied.clone()),
            state: Mutex::new(state),
            published: Mutex::new(published),
            refreshed: Condvar::new(),
            agenda: Mutex::default(),
            retired: Mutex::default(),
            flushed_weight: AtomicU64::new(0),
            unsound: OnceLock::new(),
        });
        if !is_clean {
            store.refresh()?;
            store.schedule(Task::Flush, Duration::ZERO);
        } else if !Tiers::ON_DISK.choose(store.view().parts.clone()).is_empty() {
            store.schedule(Task::Merge, Duration::ZERO);
        }
        Ok(store)
    }

    pub fn disk(&self) -> &dyn Disk {
        &*self.options.disk
    }

    pub fn view(&self) -> Arc<View> {
        self.state.lock().view.clone()
    }

    pub fn segment_path(&self, number: u64) -> PathBuf {
        self.folder.join(segment_name(number))
    }

    pub fn is_closed(&self) -> bool {
        self.closed.load(Relaxed)
    }

    pub fn check_sound(&self) -> Result<()> {
        self.unsound.get().map_or(Ok(()), |cause| Err(Error::Stopped(cause.clone())))
    }

    /// Keeps the index open until the result is dropped.
    pub fn enter(&self) -> Result<RwLockReadGuard<'_, Option<Lock>>> {
        let open = self.lock.try_read().filter(|_| !self.is_closed());
        open.ok_or(Error::Closed)
    }

    /// Refuses new work, waits for the rest, runs `last` if the index was open, and unlocks it.
    pub fn close(&self, last: impl FnOnce() -> Result<()>) -> Result<()> {
        self.closed.store(true, Relaxed);
        // Taking the lock first wakes even a waiter that has just found the index open.
        drop(self.published.lock());
        self.refreshed.notify_all();
        let mut lock = self.lock.write();
        lock.take().map_or(Ok(()), |_held| last())
    }
}
