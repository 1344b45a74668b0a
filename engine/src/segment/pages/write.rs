//! Writes a paged file.

use std::path::{Path, PathBuf};

use super::{Extent, MAGIC, PAGE_BYTES, PagedFile};
use crate::disk::{Appender, Contents, Disk};
use crate::kernels::PADDING;
use crate::{Error, FORMAT_VERSION, Result};

/// How much is gathered for one write.
const WRITE_BYTES: usize = 2 << 20;
/// Linux caches a file in pieces as large as its writes, and maps a piece whole when it is touched.
/// That suits searches, but a merge reads at three places in each of dozens of files.
const TEMPORARY_WRITE_BYTES: usize = 128 << 10;

/// Writes a paged file from front to back, to a disk or to memory.
pub(crate) struct PageWriter {
    path: PathBuf,
    file: Option<Box<dyn Appender>>,
    /// The data that is not yet in the file. It starts on a page boundary.
    buffer: Vec<u8>,
    write_bytes: usize,
    written: u64,
    checksums: Vec<u8>,
}

impl PageWriter {
    pub fn create(disk: &dyn Disk, path: &Path) -> Result<Self> {
        let file = disk.create(path).map_err(Error::io(path))?;
        Ok(Self { file: Some(file), ..Self::in_memory(path) })
    }

    /// A file that only a merge is likely to read.
    pub fn temporary(disk: &dyn Disk, path: &Path) -> Result<Self> {
        Ok(Self { write_bytes: TEMPORARY_WRITE_BYTES, ..Self::create(disk, path)? })
    }

    /// A file that is never stored. Its `path` only names it in errors.
    pub fn in_memory(path: &Path) -> Self {
        let (path, (buffer, checksums)) = (path.to_owned(), Default::default());
        Self { path, file: None, buffer, write_bytes: WRITE_BYTES, written: 0, checksums }
    }

    /// Whether what only serves searches may be left out.
    pub fn is_temporary(&self) -> bool {
        self.write_bytes == TEMPORARY_WRITE_BYTES
    }

    /// The bytes held in memory.
    pub fn memory(&self) -> usize {
        self.buffer.capacity() + self.checksums.capacity()
    }

    pub fn position(&self) -> u64 {
        self.written + self.buffer.len() as u64
    }

    pub fn append(&mut self, mut bytes: &[u8]) -> Result<Extent> {
        let extent = Extent::new(self.position(), bytes.len() as u64);
        while let Some(file) = &mut self.file
            && let Some(head) = bytes.split_off(..self.write_bytes - self.buffer.len())
        {
            self.buffer.extend_from_slice(head);
            self.checksums.extend(page_checksums(&self.buffer));
            file.append(&self.buffer).map_err(Error::io(&self.path))?;
            self.written += self.write_bytes as u64;
            self.buffer.clear();
        }
        self.buffer.extend_from_slice(bytes);
        Ok(extent)
    }

    /// Ends the file with its `root` extent.
    pub fn finish(mut self, root: &[u8]) -> Result<Sealed> {
        let root = self.append(root)?;
        self.append(&[0; PADDING])?;
        let data_bytes = self.position();
        self.checksums.extend(page_checksums(&self.buffer));

        let mut trailer = [root.start, root.len, data_bytes].map(u64::to_le_bytes).concat();
        trailer.extend(crc32fast::hash(&self.checksums).to_le_bytes());
        trailer.extend(FORMAT_VERSION.to_le_bytes());
        trailer.extend(MAGIC);
        trailer.extend(crc32fast::hash(&trailer).to_le_bytes());
        self.buffer.extend(self.checksums.iter().chain(&trailer));
        if let Some(file) = &mut self.file {
            file.append(&self.buffer).map_err(Error::io(&self.path))?;
        }
        Ok(Sealed { path: self.path, in_memory: self.file.is_none().then_some(self.buffer) })
    }
}

fn page_checksums(data: &[u8]) -> impl Iterator<Item = u8> {
    data.chunks(PAGE_BYTES).flat_map(|page| crc32fast::hash(page).to_le_bytes())
}

/// A paged file that is complete. On a disk it is closed, and not yet durable.
pub(crate) struct Sealed {
    path: PathBuf,
    in_memory: Option<Vec<u8>>,
}

impl Sealed {
    pub fn open(self, disk: &dyn Disk) -> Result<PagedFile> {
        match self.in_memory {
            Some(bytes) => PagedFile::new(&self.path, Contents::Owned(bytes)),
            None => PagedFile::open(disk, &self.path),
        }
    }
}
