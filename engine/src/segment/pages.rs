//! A file of checksummed pages.
//!
//! ```text
//! data | u32 checksum per page of data | trailer
//! ```
//!
//! The data is a heap of extents that ends in padding, and the trailer names the root extent. A
//! page is verified the first time that it is read, so opening takes the same time at any size.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::disk::{Appender, Contents, Disk};
use crate::encoding::{Put, Reader};
use crate::kernels::{PADDING, Padded};
use crate::{Error, FORMAT_VERSION, Result};

const PAGE_BYTES: usize = 4096;
const MAGIC: [u8; 8] = *b"NOSTOSEG";
const TRAILER_BYTES: usize = 44;
/// How much is gathered for one write.
const WRITE_BYTES: usize = 2 << 20;

/// A range of a file's data.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Extent {
    pub start: u64,
    pub len: u64,
}

impl Extent {
    pub fn new(start: u64, len: u64) -> Self {
        Self { start, len }
    }

    /// Saturates, so that an absurd extent is simply out of range.
    pub fn end(self) -> u64 {
        self.start.saturating_add(self.len)
    }

    /// Its first and last page.
    #[inline(always)]
    fn pages(self) -> (usize, usize) {
        let last_byte = self.start.saturating_add(self.len.saturating_sub(1));
        (self.start as usize / PAGE_BYTES, last_byte as usize / PAGE_BYTES)
    }

    pub fn encode(self, out: &mut Vec<u8>) {
        out.put_varint(self.start);
        out.put_varint(self.len);
    }

    pub fn decode(reader: &mut Reader) -> Option<Self> {
        Some(Self::new(reader.varint()?, reader.varint()?))
    }
}

/// Writes a paged file from front to back, to a disk or to memory.
pub(crate) struct PageWriter {
    path: PathBuf,
    file: Option<Box<dyn Appender>>,
    /// The data that is not yet in the file. It starts on a page boundary.
    buffer: Vec<u8>,
    written: u64,
    checksums: Vec<u8>,
}

impl PageWriter {
    pub fn create(disk: &dyn Disk, path: &Path) -> Result<Self> {
        let file = disk.create(path).map_err(Error::io(path))?;
        Ok(Self { file: Some(file), ..Self::in_memory(path) })
    }

    /// A file that is never stored. Its `path` only names it in errors.
    pub fn in_memory(path: &Path) -> Self {
        let path = path.to_owned();
        Self { path, file: None, buffer: Vec::new(), written: 0, checksums: Vec::new() }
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
            && let Some(head) = bytes.split_off(..WRITE_BYTES - self.buffer.len())
        {
            self.buffer.extend_from_slice(head);
            self.checksums.extend(page_checksums(&self.buffer));
            file.append(&self.buffer).map_err(Error::io(&self.path))?;
            self.written += WRITE_BYTES as u64;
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

/// Hands out the data of a paged file, verified.
pub(crate) struct PagedFile {
    path: PathBuf,
    contents: Contents,
    /// The length of the data, without its padding.
    readable: u64,
    root: Extent,
    fingerprint: u32,
    /// One bit per page.
    verified: Box<[AtomicU64]>,
}

impl PagedFile {
    pub fn open(disk: &dyn Disk, path: &Path) -> Result<Self> {
        Self::new(path, disk.map(path).map_err(Error::io(path))?)
    }

    pub fn new(path: &Path, contents: Contents) -> Result<Self> {
        let trailer = contents.last_chunk::<TRAILER_BYTES>().and_then(|trailer| {
            let mut reader = Reader(trailer);
            let root = Extent::new(reader.u64()?, reader.u64()?);
            let fields = (root, reader.u64()?, reader.u32()?, reader.u32()?);
            let checksum = crc32fast::hash(&trailer[..TRAILER_BYTES - 4]);
            (reader.array()? == MAGIC && reader.u32()? == checksum).then_some(fields)
        });
        let (root, data_bytes, fingerprint, found) =
            trailer.ok_or_else(|| Error::damaged(path, "it does not end in a valid trailer"))?;
        if found != FORMAT_VERSION {
            let (path, supported) = (path.to_owned(), FORMAT_VERSION);
            return Err(Error::Unsupported { path, what: "format", found, supported });
        }
        let pages = data_bytes.div_ceil(PAGE_BYTES as u64);
        let expected = data_bytes.saturating_add(4 * pages + TRAILER_BYTES as u64);
        if expected != contents.len() as u64 || data_bytes < PADDING as u64 {
            let detail = format!("it has {} bytes, and should have {expected}", contents.len());
            return Err(Error::damaged(path, detail));
        }
        let verified = (0..pages.div_ceil(64)).map(|_| AtomicU64::new(0)).collect();
        let readable = data_bytes - PADDING as u64;
        Ok(Self { path: path.to_owned(), contents, readable, root, fingerprint, verified })
    }

    pub fn len(&self) -> u64 {
        self.contents.len() as u64
    }

    /// The whole file, unverified.
    pub fn contents(&self) -> &Contents {
        &self.contents
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn root(&self) -> Extent {
        self.root
    }

    /// A checksum of the page checksums, which tells one file from another.
    pub fn fingerprint(&self) -> u32 {
        self.fingerprint
    }

    /// Gives the mapped pages back to the system, after a long scan.
    pub fn release(&self) {
        self.contents.release();
    }

    #[cold]
    pub fn damaged(&self, detail: impl Into<String>) -> Error {
        Error::damaged(&self.path, detail)
    }

    #[cold]
    pub fn malformed(&self, what: &str, at: u64) -> Error {
        self.damaged(format!("{what} at byte {at} is malformed"))
    }

    #[inline]
    pub fn read(&self, extent: Extent) -> Result<&[u8]> {
        self.padded(extent).map(Padded::bytes)
    }

    /// Reads an extent for the kernels. What follows it may be loaded, and must not be used.
    #[inline(always)]
    pub fn padded(&self, extent: Extent) -> Result<Padded<'_>> {
        let (first, last) = extent.pages();
        // Most extents have all their pages in one word.
        let wanted = !0 << (first % 64) & !0 >> (63 - last % 64);
        let is_verified =
            |word: &AtomicU64| first / 64 == last / 64 && wanted & !word.load(Relaxed) == 0;
        if extent.end() > self.readable || !self.verified.get(first / 64).is_some_and(is_verified) {
            self.verify_extent(extent)?;
        }
        Ok(Padded::new(&self.contents[extent.start as usize..extent.end() as usize + PADDING]))
    }

    #[inline(never)]
    fn verify_extent(&self, extent: Extent) -> Result<()> {
        if extent.end() > self.readable {
            return Err(self.malformed("an extent", extent.start));
        }
        let (first, last) = extent.pages();
        for word in first / 64..last / 64 + 1 {
            let low = if word == first / 64 { !0 << (first % 64) } else { !0 };
            let high = if word == last / 64 { !0 >> (63 - last % 64) } else { !0 };
            let unverified = low & high & !self.verified[word].load(Relaxed);
            if unverified != 0 {
                self.verify_pages(word, unverified)?;
            }
        }
        Ok(())
    }

    /// Starts loading the byte at `offset` into the processor's cache.
    #[inline]
    pub fn prefetch(&self, offset: u64) {
        crate::kernels::prefetch(self.contents.as_ptr().wrapping_add(offset as usize));
    }

    /// Verifies the pages that `pages` picks from the 64 of `word`.
    #[cold]
    fn verify_pages(&self, word: usize, pages: u64) -> Result<()> {
        let (data, checksums) = self.contents.split_at(self.readable as usize + PADDING);
        for page in crate::kernels::ones(pages).map(|bit| word * 64 + bit) {
            let start = page * PAGE_BYTES;
            let found = crc32fast::hash(&data[start..data.len().min(start + PAGE_BYTES)]);
            if found.to_le_bytes() != checksums[4 * page..][..4] {
                return Err(self.damaged(format!("the page at byte {start} fails its checksum")));
            }
        }
        self.verified[word].fetch_or(pages, Relaxed);
        Ok(())
    }

    /// Verifies every byte, whether or not it was verified before.
    pub fn verify(&self) -> Result<()> {
        let data_bytes = self.readable as usize + PADDING;
        let pages = data_bytes.div_ceil(PAGE_BYTES);
        for word in 0..self.verified.len() {
            self.verify_pages(word, !0 >> 64_usize.saturating_sub(pages - word * 64))?;
            if word % 256 == 255 {
                self.release();
            }
        }
        if crc32fast::hash(&self.contents[data_bytes..][..4 * pages]) != self.fingerprint {
            return Err(self.damaged("its table of checksums does not match its trailer"));
        }
        Ok(())
    }
}
