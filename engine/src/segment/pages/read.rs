//! Reads a paged file: through its map, or in a cache's scope through the cache, if it has one.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed};

use super::{Extent, MAGIC, PAGE_BYTES, TRAILER_BYTES};
use crate::cache::{self, CachedFile, Pages, Share};
use crate::disk::{Claim, Contents, Disk};
use crate::encoding::Reader;
use crate::kernels::{PADDING, Padded, ones};
use crate::{Error, FORMAT_VERSION, Result};

/// The pages of `extent`.
#[inline]
fn words_of(extent: Extent) -> impl Iterator<Item = Pages> {
    let (first, last) = extent.pages();
    (first / 64..last / 64 + 1).map(move |word| {
        let low = if word == first / 64 { !0 << (first % 64) } else { !0 };
        let high = if word == last / 64 { !0 >> (63 - last % 64) } else { !0 };
        (word, low & high)
    })
}

/// Those of `pages` whose bits are clear, if there are any.
#[inline]
fn unmarked(bits: &[AtomicU64], (word, mask): Pages) -> Option<Pages> {
    Some((word, mask & !bits[word].load(Acquire))).filter(|&(_, mask)| mask != 0)
}

fn pages_of((word, mask): Pages) -> impl Iterator<Item = usize> {
    ones(mask).map(move |bit| 64 * word + bit)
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
    cached: Option<Arc<CachedFile>>,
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
        let cached = match &contents {
            Contents::Mapped(_, Some(Claim(Share::Cached { file, .. }))) => Some(file.clone()),
            _ => None,
        };
        Ok(Self { path: path.to_owned(), contents, readable, root, fingerprint, verified, cached })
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

    /// Whether opening it again would suit the memory budget better.
    pub fn is_misplaced(&self) -> bool {
        matches!(&self.contents, Contents::Mapped(_, Some(claim)) if claim.is_outdated())
    }

    /// Gives back what opening read of a cached file through its map.
    pub fn release_if_cached(&self) {
        self.cached.iter().for_each(|_| self.release());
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

    /// The cache that this thread reads the file through now.
    #[inline(always)]
    fn cache(&self) -> Option<&Arc<CachedFile>> {
        self.cached.as_ref().filter(|_| cache::in_scope())
    }

    /// Whether reading may have to wait for a batch from the disk.
    #[inline]
    pub fn is_cached(&self) -> bool {
        self.cache().is_some()
    }

    /// Reads an extent for the kernels. What follows it may be loaded, and must not be used.
    #[inline(always)]
    pub fn padded(&self, extent: Extent) -> Result<Padded<'_>> {
        let (first, last) = extent.pages();
        // Most extents have all their pages in one word.
        let wanted = !0 << (first % 64) & !0 >> (63 - last % 64);
        let is_verified =
            |word: &AtomicU64| first / 64 == last / 64 && wanted & !word.load(Relaxed) == 0;
        if self.cached.is_some()
            || extent.end() > self.readable
            || !self.verified.get(first / 64).is_some_and(is_verified)
        {
            return self.padded_slowly(extent);
        }
        Ok(Padded::new(&self.contents[extent.start as usize..extent.end() as usize + PADDING]))
    }

    #[inline(never)]
    fn padded_slowly(&self, extent: Extent) -> Result<Padded<'_>> {
        let view = self.unread(extent)?;
        match self.cache() {
            Some(cached) => self.load(cached, [extent].into_iter())?,
            None => words_of(extent)
                .filter_map(|pages| unmarked(&self.verified, pages))
                .try_for_each(|pages| self.verify_mapped(pages))?,
        }
        Ok(view)
    }

    /// Where an extent is in memory. No part of it may be used until that part is read.
    #[inline]
    pub fn unread(&self, extent: Extent) -> Result<Padded<'_>> {
        if extent.end() > self.readable {
            return Err(self.malformed("an extent", extent.start));
        }
        let bytes = self.cache().map_or(&self.contents[..], |cached| cached.bytes());
        Ok(Padded::new(&bytes[extent.start as usize..extent.end() as usize + PADDING]))
    }

    /// The extent of a part of what [`unread`](Self::unread) gave.
    pub fn extent_of(&self, part: Padded) -> Extent {
        let bytes = self.cache().map_or(&self.contents[..], |cached| cached.bytes());
        Extent::new((part.as_ptr().addr() - bytes.as_ptr().addr()) as u64, part.len() as u64)
    }

    /// Like [`padded`](Self::padded), for a caller that uses only some `parts`, which count from
    /// the start of the extent.
    #[inline]
    pub fn padded_parts(
        &self,
        extent: Extent,
        parts: impl ExactSizeIterator<Item = Extent>,
    ) -> Result<Padded<'_>> {
        let is_sparse = |_: &_| (parts.len() * PAGE_BYTES) as u64 <= extent.len;
        let Some(cached) = self.cache().filter(is_sparse) else { return self.padded(extent) };
        let (view, start) = (self.unread(extent)?, |part: Extent| part.start.min(extent.len));
        self.load(
            cached,
            parts.map(|part| {
                Extent::new(extent.start + start(part), part.len.min(extent.len - start(part)))
            }),
        )?;
        Ok(view)
    }

    /// Brings extents that lie in the file into the cache, verified.
    fn load(&self, cached: &Arc<CachedFile>, extents: impl Iterator<Item = Extent>) -> Result<()> {
        let mut pages = Vec::new();
        for word in extents.flat_map(words_of) {
            cached.hold(word);
            if let Some(missing) = unmarked(cached.ready(), word) {
                pages.extend(pages_of(missing));
            }
        }
        if !pages.is_empty() {
            pages.dedup();
            cached.load(&pages)?;
            // One touch of the map would make up to 2 MiB of it resident.
            let checksums = cached.tail(self.data_bytes())?;
            pages.iter().try_for_each(|&page| self.verify_page(cached.bytes(), checksums, page))?;
            cached.mark_ready(&pages);
        }
        Ok(())
    }

    /// Says that an extent will be read soon, so that it joins the next batch from the disk.
    #[inline]
    pub fn want(&self, extent: Extent) {
        if let Some(cached) = self.cache().filter(|_| extent.end() <= self.readable) {
            let missing = words_of(extent).filter_map(|pages| unmarked(cached.ready(), pages));
            missing.for_each(|pages| cached.want(pages));
        }
    }

    /// Says that the byte at `offset` will be read soon: to the processor, or to the cache.
    #[inline(always)]
    pub fn prefetch(&self, offset: u64) {
        match self.cached {
            None => crate::kernels::prefetch(self.contents.as_ptr().wrapping_add(offset as usize)),
            Some(_) => self.want_byte(offset),
        }
    }

    #[inline(never)]
    fn want_byte(&self, offset: u64) {
        self.want(Extent::new(offset, 1));
    }

    #[cold]
    fn verify_mapped(&self, pages @ (word, mask): Pages) -> Result<()> {
        let checksums = &self.contents[self.data_bytes()..];
        pages_of(pages).try_for_each(|page| self.verify_page(&self.contents, checksums, page))?;
        self.verified[word].fetch_or(mask, Relaxed);
        Ok(())
    }

    /// The length of the data, with its padding.
    fn data_bytes(&self) -> usize {
        self.readable as usize + PADDING
    }

    /// Verifies one page of `bytes`, which are laid out as the file is.
    fn verify_page(&self, bytes: &[u8], checksums: &[u8], page: usize) -> Result<()> {
        let start = page * PAGE_BYTES;
        let found = crc32fast::hash(&bytes[start..self.data_bytes().min(start + PAGE_BYTES)]);
        if found.to_le_bytes() != checksums[4 * page..][..4] {
            return Err(self.damaged(format!("the page at byte {start} fails its checksum")));
        }
        Ok(())
    }

    /// Verifies every byte, whether or not it was verified before.
    pub fn verify(&self) -> Result<()> {
        let data_bytes = self.data_bytes();
        let pages = data_bytes.div_ceil(PAGE_BYTES);
        for word in 0..self.verified.len() {
            self.verify_mapped((word, !0 >> 64_usize.saturating_sub(pages - word * 64)))?;
            if word % 32 == 31 {
                self.release();
            }
        }
        if crc32fast::hash(&self.contents[data_bytes..][..4 * pages]) != self.fingerprint {
            return Err(self.damaged("its table of checksums does not match its trailer"));
        }
        Ok(())
    }
}
