//! All of the engine's file access, behind one trait so that tests can inject faults.

mod system;

use std::any::Any;
use std::io;
use std::ops::Deref;
use std::path::Path;
use std::sync::Arc;

pub use crate::cache::{BudgetedDisk, Claim, IoMode};
pub use system::SystemDisk;

use crate::{Error, Result};

/// A file system. Nothing is durable until the file, and its name in its folder, are synced.
pub trait Disk: Send + Sync {
    /// Creates a file, which must not exist.
    fn create(&self, path: &Path) -> io::Result<Box<dyn Appender>>;
    /// Reads a whole file into memory.
    fn read(&self, path: &Path) -> io::Result<Vec<u8>>;
    /// Opens a sealed file: one that is never written or truncated again.
    fn map(&self, path: &Path) -> io::Result<Contents>;
    /// Renames a file or folder atomically, replacing a file of the new name.
    fn rename(&self, from: &Path, to: &Path) -> io::Result<()>;
    /// Gives a sealed file a second name, which must not exist.
    fn link(&self, from: &Path, to: &Path) -> io::Result<()>;
    /// Removes a file.
    fn remove(&self, path: &Path) -> io::Result<()>;
    /// Creates a folder and any missing parents.
    fn create_folder(&self, path: &Path) -> io::Result<()>;
    /// Removes a folder with all that is in it.
    fn remove_folder(&self, path: &Path) -> io::Result<()>;
    /// The names in a folder.
    fn list(&self, folder: &Path) -> io::Result<Vec<String>>;
    /// Makes the bytes of a file durable, or the names in a folder.
    fn sync(&self, path: &Path) -> io::Result<()>;
    /// Locks a folder until the result is dropped, or fails with `WouldBlock`.
    fn lock(&self, folder: &Path) -> io::Result<Lock>;
    /// A disk on which the paths of the files in `folder` keep to the folder that has that name
    /// now, even once it is removed or another takes its name.
    fn pin(&self, folder: &Path) -> io::Result<Arc<dyn Disk>>;
}

/// Removes a file, if there is one.
pub(crate) fn remove_if_present(disk: &dyn Disk, path: &Path) -> Result<()> {
    match disk.remove(path) {
        Err(cause) if cause.kind() != io::ErrorKind::NotFound => Err(Error::io(path)(cause)),
        _ => Ok(()),
    }
}

/// Makes the names in a folder durable, and the names that lead to it.
pub fn sync_with_parents(disk: &dyn Disk, folder: &Path) -> Result<()> {
    use io::ErrorKind::{InvalidInput, PermissionDenied, ReadOnlyFilesystem};
    disk.sync(folder).map_err(Error::io(folder))?;
    for parent in std::path::absolute(folder).map_err(Error::io(folder))?.ancestors().skip(1) {
        match disk.sync(parent) {
            // The engine has made no name in such a folder, nor in any above it.
            Err(cause)
                if matches!(cause.kind(), InvalidInput | PermissionDenied | ReadOnlyFilesystem) =>
            {
                break;
            }
            synced => synced.map_err(Error::io(parent))?,
        }
    }
    Ok(())
}

/// Writes and syncs a file, in place of any that a failed attempt left.
pub fn write_synced(disk: &dyn Disk, path: &Path, bytes: &[u8]) -> Result<()> {
    write_with(disk, path, |file| file.append(bytes))
}

/// Does the same with a sealed file's bytes, of which only a few are resident at a time.
pub(crate) fn copy_synced(disk: &dyn Disk, path: &Path, contents: &Contents) -> Result<()> {
    write_with(disk, path, |file| {
        contents
            .chunks(8 << 20)
            .try_for_each(|piece| file.append(piece).map(|()| contents.release()))
    })
}

fn write_with(
    disk: &dyn Disk,
    path: &Path,
    fill: impl FnOnce(&mut dyn Appender) -> io::Result<()>,
) -> Result<()> {
    remove_if_present(disk, path)?;
    let write = || {
        let mut file = disk.create(path)?;
        fill(&mut *file)?;
        file.sync()
    };
    write().map_err(|cause| {
        // Half a file would only keep a full disk full. If it stays, the next opening removes it.
        let _ = disk.remove(path);
        Error::io(path)(cause)
    })
}

/// Holds a folder's lock.
pub type Lock = Box<dyn Any + Send + Sync>;

/// A file that is being written.
pub trait Appender: Send {
    /// Writes all of `bytes` at the end.
    fn append(&mut self, bytes: &[u8]) -> io::Result<()>;
    /// Makes what was appended durable.
    fn sync(&mut self) -> io::Result<()>;
}

/// The bytes of a sealed file.
pub enum Contents {
    /// Mapped from the page cache, and perhaps under a memory budget.
    Mapped(memmap2::Mmap, Option<Claim>),
    /// Held in memory.
    Owned(Vec<u8>),
}

impl Deref for Contents {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        match self {
            Self::Mapped(map, _) => map,
            Self::Owned(bytes) => bytes,
        }
    }
}
