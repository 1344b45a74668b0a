//! Serves segments that are larger than memory, through a cache of our own.
//!
//! A cached file has an anonymous *region* of its own size, and each page is read straight to its
//! place there. So a search sees plain slices, as it does in a mapped file, and runs the same code.
//! [`pool`] decides which pages stay, [`holds`] keeps those in use, [`reads`] gathers a thread's
//! misses into batches, and [`device`] performs them.

mod device;
mod holds;
mod pool;
mod process;
mod reads;
mod region;

use std::io;
use std::path::Path;
use std::str::FromStr;
use std::sync::Arc;

pub(crate) use holds::{Mark, Pages, in_scope, scope};
pub(crate) use reads::{Deferred, Traffic, batched, patiently, scanning, traffic, upkeep};
pub(crate) use region::CachedFile;

use crate::disk::{Appender, Contents, Disk, Lock, SystemDisk};
use pool::Pool;

pub(crate) const PAGE_BYTES: usize = 4096;

/// How segments are read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum IoMode {
    /// Maps segments while they fit the memory, and reads the rest with io_uring, or with `pread`
    /// where that is forbidden.
    #[default]
    Auto,
    /// Maps all segments, and leaves memory to the operating system.
    Mmap,
    /// Reads all segments into the cache, in batches of direct reads.
    Uring,
    /// Reads all segments into the cache, with `pread`.
    Pread,
}

impl FromStr for IoMode {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        match name {
            "auto" => Ok(Self::Auto),
            "mmap" => Ok(Self::Mmap),
            "uring" => Ok(Self::Uring),
            "pread" => Ok(Self::Pread),
            _ => Err("expected auto, mmap, uring or pread"),
        }
    }
}

/// The real file system, with one memory budget for all segments that are opened through it.
pub struct BudgetedDisk {
    files: SystemDisk,
    mode: IoMode,
    /// Why io_uring cannot be used.
    no_ring: Option<Arc<io::Error>>,
    pool: Arc<Pool>,
}

/// What a segment takes of a [`BudgetedDisk`]'s memory.
pub struct Claim(pub(crate) Share);

pub(crate) enum Share {
    Mapped(pool::Reservation),
    Cached { file: Arc<CachedFile>, would_map: bool },
}

impl Claim {
    /// Whether the segment should be opened again, because the others have since grown so that it
    /// would be cached, or shrunk so that it would be mapped.
    pub(crate) fn is_outdated(&self) -> bool {
        match &self.0 {
            Share::Mapped(reservation) => reservation.is_overdrawn(),
            Share::Cached { file, would_map } => *would_map && file.pool.has_room_for_all(),
        }
    }
}

impl BudgetedDisk {
    /// Fails if `mode` is [`IoMode::Uring`], and the system forbids that.
    pub fn new(mode: IoMode, memory_bytes: u64) -> io::Result<Self> {
        // Freeing one of our pages would wipe its neighbours in a larger one.
        let mode = match (mode, rustix::param::page_size()) {
            (_, PAGE_BYTES) => mode,
            (IoMode::Auto | IoMode::Mmap, _) => IoMode::Mmap,
            _ => return Err(io::Error::other("the cache needs a system with pages of 4 KiB")),
        };
        match (mode, device::try_ring()) {
            (IoMode::Uring, Err(cause)) => {
                Err(io::Error::new(cause.kind(), format!("io_uring is not available: {cause}")))
            }
            (_, ring) => Ok(Self {
                files: SystemDisk::default(),
                mode,
                no_ring: ring.err().map(Arc::new),
                pool: Arc::new(Pool::new(memory_bytes)),
            }),
        }
    }

    /// This disk as the budget of the whole process: the cache shrinks while writes, merges and
    /// requests use much memory. Only Linux tells that.
    #[must_use]
    pub fn for_whole_process(self) -> Self {
        process::ProcessMemory::open().into_iter().for_each(|memory| self.pool.give_way_to(memory));
        self
    }

    /// Why [`IoMode::Auto`] has to use `pread`, if it has to.
    pub fn fallback_cause(&self) -> Option<&io::Error> {
        self.no_ring.as_deref().filter(|_| self.mode == IoMode::Auto)
    }

    /// The bytes of the mapped segments and of the cached pages.
    pub fn used_bytes(&self) -> u64 {
        self.pool.used_bytes()
    }
}

impl Disk for BudgetedDisk {
    fn map(&self, path: &Path) -> io::Result<Contents> {
        let map = match self.files.map(path)? {
            Contents::Mapped(map, _) if self.mode != IoMode::Mmap && !map.is_empty() => map,
            other => return Ok(other),
        };
        let would_map = self.mode == IoMode::Auto;
        let share = match would_map.then(|| self.pool.reserve(map.len() as u64)).flatten() {
            Some(reservation) => Share::Mapped(reservation),
            None => {
                let uses_ring = self.mode != IoMode::Pread && self.no_ring.is_none();
                let open = || self.files.open(path);
                let file = CachedFile::new(path, open, map.len(), uses_ring, &self.pool)?;
                Share::Cached { file: Arc::new(file), would_map }
            }
        };
        Ok(Contents::Mapped(map, Some(Claim(share))))
    }

    fn create(&self, path: &Path) -> io::Result<Box<dyn Appender>> {
        self.files.create(path)
    }

    fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        self.files.read(path)
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        self.files.rename(from, to)
    }

    fn link(&self, from: &Path, to: &Path) -> io::Result<()> {
        self.files.link(from, to)
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        self.files.remove(path)
    }

    fn create_folder(&self, path: &Path) -> io::Result<()> {
        self.files.create_folder(path)
    }

    fn remove_folder(&self, path: &Path) -> io::Result<()> {
        self.files.remove_folder(path)
    }

    fn list(&self, folder: &Path) -> io::Result<Vec<String>> {
        self.files.list(folder)
    }

    fn sync(&self, path: &Path) -> io::Result<()> {
        self.files.sync(path)
    }

    fn lock(&self, folder: &Path) -> io::Result<Lock> {
        self.files.lock(folder)
    }

    fn pin(&self, folder: &Path) -> io::Result<Arc<dyn Disk>> {
        let (no_ring, pool) = (self.no_ring.clone(), self.pool.clone());
        Ok(Arc::new(Self { files: SystemDisk::pinned_to(folder)?, mode: self.mode, no_ring, pool }))
    }
}
