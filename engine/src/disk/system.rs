//! The operating system's files.
#![allow(unsafe_code)]

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use memmap2::{Mmap, UncheckedAdvice};

use super::{Appender, Contents, Disk, Lock};

/// The real file system.
#[derive(Clone, Copy, Debug, Default)]
pub struct SystemDisk;

impl Disk for SystemDisk {
    fn create(&self, path: &Path) -> io::Result<Box<dyn Appender>> {
        Ok(Box::new(File::create_new(path)?))
    }

    fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        fs::read(path)
    }

    fn map(&self, path: &Path) -> io::Result<Contents> {
        // SAFETY: A map is unsound if its file changes. Only sealed files are mapped, which the
        // engine unlinks and never writes or truncates.
        unsafe { Mmap::map(&File::open(path)?) }.map(|map| Contents::Mapped(map, None))
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        fs::rename(from, to)
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        fs::remove_file(path)
    }

    fn create_folder(&self, path: &Path) -> io::Result<()> {
        fs::create_dir_all(path)
    }

    fn remove_folder(&self, path: &Path) -> io::Result<()> {
        fs::remove_dir_all(path)
    }

    fn list(&self, folder: &Path) -> io::Result<Vec<String>> {
        fs::read_dir(folder)?.map(|entry| Ok(entry?.file_name().to_string_lossy().into())).collect()
    }

    fn sync(&self, path: &Path) -> io::Result<()> {
        File::open(path)?.sync_all()
    }

    fn lock(&self, folder: &Path) -> io::Result<Lock> {
        let handle = File::open(folder)?;
        handle.try_lock()?;
        Ok(Box::new(handle))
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
