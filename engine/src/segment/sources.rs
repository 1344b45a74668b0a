//! The documents' sources, in the order of their arrival, in small LZ4 blocks.
//!
//! ```text
//! block   LZ4 of (varint length | bytes) per source
//! table   (u48 offset | u16 sources | u32 stored length | u32 plain length) per block
//! ```
//!
//! A source's *slot* is `block << 8 | index in the block`. Sources do not follow the segment's
//! order of documents, so a merge copies whole blocks without decompressing them.

use super::pages::{Extent, PageWriter, PagedFile};
use crate::encoding::{Put, Reader};
use crate::{Document, Result};

/// Fetching a source decompresses its block, so blocks are as small as compression allows.
const BLOCK_BYTES: usize = 2048;
const BLOCK_SOURCES: u16 = 256;
const ENTRY_BYTES: u64 = 16;

#[derive(Default)]
pub(crate) struct SourceWriter {
    plain: Vec<u8>,
    sources: u16,
    stored: Vec<u8>,
    table: Vec<u8>,
}

impl SourceWriter {
    fn blocks(&self) -> u64 {
        self.table.len() as u64 / ENTRY_BYTES
    }

    /// Stores a source and returns its slot.
    pub fn push(&mut self, file: &mut PageWriter, source: &[u8]) -> Result<u64> {
        // A long source starts a block, so that fetching a short one never pays for it.
        if self.plain.len() >= BLOCK_BYTES
            || source.len() >= BLOCK_BYTES
            || self.sources == BLOCK_SOURCES
        {
            self.end_block(file)?;
        }
        self.plain.put_string(source);
        self.sources += 1;
        Ok(self.blocks() << 8 | u64::from(self.sources - 1))
    }

    fn end_block(&mut self, file: &mut PageWriter) -> Result<()> {
        if self.sources > 0 {
            self.stored.resize(lz4_flex::block::get_maximum_output_size(self.plain.len()), 0);
            let len = lz4_flex::block::compress_into(&self.plain, &mut self.stored)
                .expect("the buffer holds the worst case");
            let extent = file.append(&self.stored[..len])?;
            self.list(Block { extent, sources: self.sources, plain_len: self.plain.len() as u32 });
            self.plain.clear();
            self.sources = 0;
        }
        Ok(())
    }

    fn list(&mut self, block: Block) {
        self.table.extend((block.extent.start | u64::from(block.sources) << 48).to_le_bytes());
        self.table.extend((block.extent.len as u32).to_le_bytes());
        self.table.extend(block.plain_len.to_le_bytes());
    }

    /// Stores the sources in `slots`, which ascend within one block of another segment, and puts
    /// their new slots in their place.
    pub fn copy(
        &mut self,
        file: &mut PageWriter,
        from: &mut SourceReader,
        slots: &mut [u64],
    ) -> Result<()> {
        let block = from.sources.block(from.file, slots[0] >> 8)?;
        if slots.len() == usize::from(block.sources) && block.plain_len as usize >= BLOCK_BYTES / 2
        {
            self.end_block(file)?;
            slots.iter_mut().for_each(|slot| *slot = self.blocks() << 8 | *slot & 0xff);
            let extent = file.append(from.file.read(block.extent)?)?;
            self.list(Block { extent, ..block });
            return Ok(());
        }
        for slot in slots {
            *slot = self.push(file, from.get(*slot)?)?;
        }
        Ok(())
    }

    pub fn finish(mut self, file: &mut PageWriter) -> Result<Sources> {
        self.end_block(file)?;
        Ok(Sources { table: file.append(&self.table)? })
    }
}

#[derive(Clone, Copy)]
struct Block {
    extent: Extent,
    sources: u16,
    plain_len: u32,
}

/// Where a segment's sources are. A segment without sources has no blocks.
#[derive(Clone, Copy, Default)]
pub(crate) struct Sources {
    pub table: Extent,
}

impl Sources {
    pub fn is_empty(&self) -> bool {
        self.table.len == 0
    }

    fn block(&self, file: &PagedFile, number: u64) -> Result<Block> {
        if number >= self.table.len / ENTRY_BYTES {
            return Err(file.malformed("a reference into the sources", self.table.start));
        }
        let entry =
            file.padded(Extent::new(self.table.start + number * ENTRY_BYTES, ENTRY_BYTES))?;
        let extent = Extent::new(entry.u64(0) & ((1 << 48) - 1), entry.u32(8).into());
        Ok(Block { extent, sources: entry.u16(6), plain_len: entry.u32(12) })
    }

    pub fn prefetch_entry(&self, file: &PagedFile, slot: u64) {
        file.prefetch(self.table.start + (slot >> 8) * ENTRY_BYTES);
    }

    /// Starts loading a block. Once that is being read, the processor goes on by itself.
    pub fn prefetch_block(&self, file: &PagedFile, slot: u64) -> Result<()> {
        let extent = self.block(file, slot >> 8)?.extent;
        (0..extent.len.min(1024)).step_by(64).for_each(|at| file.prefetch(extent.start + at));
        Ok(())
    }

    /// The bytes of the blocks and their table.
    pub fn bytes(&self, file: &PagedFile) -> Result<u64> {
        let blocks = 0..self.table.len / ENTRY_BYTES;
        blocks.map(|number| Ok(ENTRY_BYTES + self.block(file, number)?.extent.len)).sum()
    }

    pub fn reader(self, file: &PagedFile) -> SourceReader<'_> {
        SourceReader { sources: self, file, block: None, plain: Vec::new() }
    }
}

/// Fetches sources, and keeps the last block decompressed.
pub(crate) struct SourceReader<'a> {
    sources: Sources,
    file: &'a PagedFile,
    block: Option<u64>,
    plain: Vec<u8>,
}

impl SourceReader<'_> {
    pub fn get(&mut self, slot: u64) -> Result<&[u8]> {
        let malformed = || self.file.damaged(format!("source block {} is malformed", slot >> 8));
        if self.block != Some(slot >> 8) {
            self.block = None;
            let block = self.sources.block(self.file, slot >> 8)?;
            let (stored, len) = (self.file.read(block.extent)?, block.plain_len as usize);
            // LZ4 expands a byte to 255 at most.
            if len > (255 * stored.len()).min(Document::MAX_BYTES + 2 * BLOCK_BYTES) {
                return Err(malformed());
            }
            self.plain.resize(len, 0);
            if lz4_flex::block::decompress_into(stored, &mut self.plain).ok() != Some(len) {
                return Err(malformed());
            }
            self.block = Some(slot >> 8);
        }
        let mut reader = Reader(&self.plain);
        std::iter::from_fn(|| reader.string()).nth(slot as usize & 0xff).ok_or_else(malformed)
    }
}
