//! The operating system's files.
#![allow(unsafe_code)]

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use memmap2::{Mmap, UncheckedAdvice};
use rustix::fs::{AtFlags, CWD, Dir, Mode, OFlags, linkat, openat, renameat, unlinkat};

use super::{Appender, Contents, Disk, Lock};

/// The real file system.
#[derive(Debug, Default)]
pub struct SystemDisk {
    /// A folder's path, and the handle through which its files are reached.
    pinned: Option<(PathBuf, File)>,
}

impl SystemDisk {
    pub(crate) fn pinned_to(folder: &Path) -> io::Result<Self> {
        Ok(Self { pinned: Some((folder.to_owned(), open((CWD, folder), OFlags::DIRECTORY)?)) })
    }

    /// A folder's handle, and the way from there to `path`.
    fn locate<'a>(&'a self, path: &'a Path) -> (BorrowedFd<'a>, &'a Path) {
        let Some((folder, handle)) = &self.pinned else { return (CWD, path) };
        match path.strip_prefix(folder) {
            Ok(name) if name.as_os_str().is_empty() => (handle.as_fd(), Path::new(".")),
            Ok(name) => (handle.as_fd(), name),
            Err(_) => (CWD, path),
        }
    }

    pub(crate) fn open(&self, path: &Path) -> io::Result<File> {
        open(self.locate(path), OFlags::RDONLY)
    }
}

fn open((folder, name): (BorrowedFd, &Path), flags: OFlags) -> io::Result<File> {
    Ok(openat(folder, name, flags | OFlags::CLOEXEC, Mode::from_raw_mode(0o666))?.into())
}

impl Disk for SystemDisk {
    fn create(&self, path: &Path) -> io::Result<Box<dyn Appender>> {
        Ok(Box::new(open(self.locate(path), OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL)?))
    }

    fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.open(path)?.read_to_end(&mut bytes).map(|_| bytes)
    }

    fn map(&self, path: &Path) -> io::Result<Contents> {
        // SAFETY: A map is unsound if its file changes. Only sealed files are mapped, which the
        // engine unlinks and never writes or truncates.
        unsafe { Mmap::map(&self.open(path)?) }.map(|map| Contents::Mapped(map, None))
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        let (from, to) = (self.locate(from), self.locate(to));
        Ok(renameat(from.0, from.1, to.0, to.1)?)
    }

    fn link(&self, from: &Path, to: &Path) -> io::Result<()> {
        let (from, to) = (self.locate(from), self.locate(to));
        Ok(linkat(from.0, from.1, to.0, to.1, AtFlags::empty())?)
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        let (folder, name) = self.locate(path);
        Ok(unlinkat(folder, name, AtFlags::empty())?)
    }

    fn create_folder(&self, path: &Path) -> io::Result<()> {
        fs::create_dir_all(path)
    }

    fn remove_folder(&self, path: &Path) -> io::Result<()> {
        fs::remove_dir_all(path)
    }

    fn list(&self, folder: &Path) -> io::Result<Vec<String>> {
        let entries = Dir::new(self.open(folder)?)?;
        let names = entries.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned()));
        names.filter(|name| !matches!(name.as_deref(), Ok("." | ".."))).collect()
    }

    fn sync(&self, path: &Path) -> io::Result<()> {
        self.open(path)?.sync_all()
    }

    fn lock(&self, folder: &Path) -> io::Result<Lock> {
        let handle = self.open(folder)?;
        handle.try_lock()?;
        Ok(Box::new(handle))
    }

    fn pin(&self, folder: &Path) -> io::Result<Arc<dyn Disk>> {
        Ok(Arc::new(Self::pinned_to(folder)?))
    }
}

impl Appender for File {
    fn append(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.write_all(bytes)
    }

    fn sync(&mut self) -> io::Result<()> {
        self.sync_data()
    }
}

impl Contents {
    /// Takes the pages read so far out of this process's resident set. They stay in the page cache.
    pub(crate) fn release(&self) {
        if let Self::Mapped(map, _) = self {
            // SAFETY: The map is shared, read-only and of a sealed file, so a dropped page comes
            // back with the same bytes. The call is advice, and its failure changes nothing.
            let _ = unsafe { map.unchecked_advise(UncheckedAdvice::DontNeed) };
        }
    }
}
