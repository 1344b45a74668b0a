//! A sorted set of keys, front-coded in blocks, each key with a value of the caller's kind.
//!
//! ```text
//! block   (u8 shared:4 added:4 | varints for what reaches 15 | added bytes) per key | value per key
//! index   u8[8] first key's start, per block | (u40 offset, u24 length) per block
//!         | u8[8] first key's start, per group of blocks but the first
//! ```
//!
//! A look-up bisects the groups, which are few enough to stay in cache, then the blocks of one
//! group, and scans one block. Every block but the last is full, so a key's ordinal names its block.

mod cursor;

use std::cmp::Ordering;
use std::marker::PhantomData;

pub(crate) use cursor::{Cursor, Renewal, union};

use super::pages::{Extent, PageWriter, PagedFile};
use crate::Result;
use crate::encoding::{Put, Reader};

pub(super) const BLOCK: &str = "a dictionary block";
const BLOCK_KEYS: u32 = 16;
const GROUP_BLOCKS: usize = 16;
/// Blocks are written together, so that those of one dictionary share pages.
const WRITE_BYTES: usize = 1 << 20;

/// What a dictionary keeps for a key. It is coded against the value before it in the block.
pub(crate) trait Value: Copy + Default {
    fn encode(&self, previous: &Self, out: &mut Vec<u8>);
    fn decode(previous: &Self, reader: &mut Reader) -> Option<Self>;
}

impl Value for () {
    fn encode(&self, (): &(), _: &mut Vec<u8>) {}

    fn decode((): &(), _: &mut Reader) -> Option<()> {
        Some(())
    }
}

/// A key's first eight bytes, padded with zeros, as a number that sorts as they do.
#[inline]
fn key_start(key: &[u8]) -> u64 {
    match key.first_chunk() {
        Some(start) => u64::from_be_bytes(*start),
        // Two halves that may overlap, or three bytes that may repeat, so that no loop mispredicts.
        None => match (key.first_chunk(), key.last_chunk()) {
            (Some(&head), Some(&tail)) => {
                u64::from(u32::from_be_bytes(head)) << 32
                    | u64::from(u32::from_be_bytes(tail)) << (64 - 8 * key.len())
            }
            _ if key.is_empty() => 0,
            _ => [0, key.len() / 2, key.len() - 1]
                .iter()
                .fold(0, |start, &at| start | u64::from(key[at]) << (56 - 8 * at)),
        },
    }
}

#[inline]
pub(super) fn shared_len(a: &[u8], b: &[u8]) -> usize {
    a.iter().zip(b).take_while(|(a, b)| a == b).count()
}

#[derive(Default)]
pub(crate) struct DictionaryWriter<V> {
    len: u32,
    key: Vec<u8>,
    value: V,
    /// The blocks that are not yet written, and where each starts.
    pending: Vec<u8>,
    pending_starts: Vec<usize>,
    /// The values of the last block, which follow its keys.
    values: Vec<u8>,
    key_starts: Vec<u8>,
    extents: Vec<u8>,
}

impl<V: Value> DictionaryWriter<V> {
    /// Adds a key greater than all before it.
    pub fn push(&mut self, file: &mut PageWriter, key: &[u8], value: V) -> Result<()> {
        debug_assert!(self.len == 0 || *self.key < *key);
        if self.len.is_multiple_of(BLOCK_KEYS) {
            self.pending.append(&mut self.values);
            if self.pending.len() >= WRITE_BYTES {
                self.write_blocks(file)?;
            }
            self.pending_starts.push(self.pending.len());
            self.key_starts.extend(key_start(key).to_be_bytes());
            self.key.clear();
            self.value = V::default();
        }
        let shared = shared_len(&self.key, key);
        let added = &key[shared..];
        self.pending.push((shared.min(15) << 4 | added.len().min(15)) as u8);
        for excess in [shared, added.len()].into_iter().filter_map(|len| len.checked_sub(15)) {
            self.pending.put_varint(excess as u64);
        }
        self.pending.extend_from_slice(added);
        value.encode(&self.value, &mut self.values);
        self.key.truncate(shared);
        self.key.extend_from_slice(added);
        self.value = value;
        self.len += 1;
        Ok(())
    }

    fn write_blocks(&mut self, file: &mut PageWriter) -> Result<()> {
        let base = file.append(&self.pending)?.start;
        self.pending_starts.push(self.pending.len());
        for &[start, end] in self.pending_starts.array_windows() {
            self.extents
                .extend(((base + start as u64) | ((end - start) as u64) << 40).to_le_bytes());
        }
        self.pending.clear();
        self.pending_starts.clear();
        Ok(())
    }

    pub fn finish(mut self, file: &mut PageWriter) -> Result<Dictionary<V>> {
        self.pending.append(&mut self.values);
        self.write_blocks(file)?;
        let index = file.append(&self.key_starts)?.start;
        file.append(&self.extents)?;
        let groups = self.key_starts.chunks(8 * GROUP_BLOCKS).skip(1).flat_map(|group| &group[..8]);
        file.append(&groups.copied().collect::<Vec<_>>())?;
        Ok(Dictionary { index, len: self.len, value: PhantomData })
    }
}

/// Where a dictionary is.
#[derive(Clone, Copy, Default)]
pub(crate) struct Dictionary<V> {
    index: u64,
    len: u32,
    value: PhantomData<V>,
}

/// Reads a key: how much of the key before it stays, and what is added to that.
#[inline(always)]
pub(super) fn read_key<'a>(reader: &mut Reader<'a>) -> Option<(usize, &'a [u8])> {
    let lens = reader.u8()?;
    let (mut shared, mut added) = (usize::from(lens >> 4), usize::from(lens & 15));
    for len in [&mut shared, &mut added] {
        if *len == 15 {
            *len += usize::from(reader.number::<u16>()?);
        }
    }
    Some((shared, reader.bytes(added)?))
}

/// The unread entries of a block.
#[derive(Default)]
struct Block<'a, V> {
    keys: Reader<'a>,
    values: Reader<'a>,
    start: u64,
    value: V,
}

impl<'a, V: Value> Block<'a, V> {
    /// Reads the next entry, and returns what [`read_key`] does.
    #[inline(always)]
    fn next(&mut self) -> Option<(usize, &'a [u8])> {
        let key = read_key(&mut self.keys)?;
        self.value = V::decode(&self.value, &mut self.values)?;
        Some(key)
    }

    /// Finds `key` without rebuilding the keys before it. The outer `None` is damage.
    #[inline]
    fn find(&mut self, key: &[u8]) -> Option<Option<u32>> {
        let (mut matched, mut index) = (0, 0);
        while !self.keys.is_empty() {
            let (shared, added) = self.next()?;
            if shared < matched {
                break;
            }
            if shared == matched {
                let more = shared_len(added, &key[matched..]);
                matched += more;
                match added.get(more).cmp(&key.get(matched)) {
                    Ordering::Less => {}
                    Ordering::Equal => return (index < BLOCK_KEYS).then_some(Some(index)),
                    Ordering::Greater => break,
                }
            }
            index += 1;
        }
        Some(None)
    }

    fn malformed(&self, file: &PagedFile) -> crate::Error {
        file.malformed(BLOCK, self.start)
    }
}

impl<V: Value> Dictionary<V> {
    pub fn encode(&self, out: &mut Vec<u8>) {
        out.put_varint(self.len.into());
        out.put_varint(self.index);
    }

    pub fn decode(reader: &mut Reader) -> Option<Self> {
        Some(Self { len: reader.number()?, index: reader.varint()?, value: PhantomData })
    }

    pub fn len(&self) -> u32 {
        self.len
    }

    pub(super) fn blocks(&self) -> u32 {
        self.len.div_ceil(BLOCK_KEYS)
    }

    fn later_groups(&self) -> u64 {
        u64::from(self.blocks().saturating_sub(1)) / GROUP_BLOCKS as u64
    }

    /// The bytes of the blocks and their index.
    pub fn bytes(&self, file: &PagedFile) -> Result<u64> {
        let blocks = (0..self.blocks()).map(|block| Ok(16 + self.extent(file, block)?.len));
        Ok(blocks.sum::<Result<u64>>()? + 8 * self.later_groups())
    }

    #[inline]
    fn extent_at(&self, block: u32) -> u64 {
        self.index + 8 * (u64::from(self.blocks()) + u64::from(block))
    }

    /// Starts loading where the block of the key with this ordinal is.
    pub fn prefetch_extent(&self, file: &PagedFile, ordinal: u32) {
        file.prefetch(self.extent_at(ordinal / BLOCK_KEYS));
    }

    /// Starts loading that block.
    pub fn prefetch_block(&self, file: &PagedFile, ordinal: u32) -> Result<()> {
        let extent = self.extent(file, ordinal / BLOCK_KEYS)?;
        [0, 64, extent.len].into_iter().for_each(|offset| file.prefetch(extent.start + offset));
        Ok(())
    }

    #[inline(always)]
    pub(super) fn extent(&self, file: &PagedFile, block: u32) -> Result<Extent> {
        let entry = file.padded(Extent::new(self.extent_at(block), 8))?.u64(0);
        Ok(Extent::new(entry & ((1 << 40) - 1), entry >> 40))
    }

    #[inline]
    fn block<'a>(&self, file: &'a PagedFile, block: u32) -> Result<Block<'a, V>> {
        let extent = self.extent(file, block)?;
        let (bytes, start) = (file.read(extent)?, extent.start);
        let mut values = Reader(if size_of::<V>() == 0 { &[] } else { bytes });
        for _ in 0..if size_of::<V>() == 0 { 0 } else { self.keys_in(block) } {
            read_key(&mut values).ok_or_else(|| file.malformed(BLOCK, start))?;
        }
        let keys = Reader(&bytes[..bytes.len() - values.0.len()]);
        Ok(Block { keys, values, start, value: V::default() })
    }

    #[inline]
    pub(super) fn keys_in(&self, block: u32) -> u32 {
        self.len.saturating_sub(block * BLOCK_KEYS).min(BLOCK_KEYS)
    }

    #[inline]
    pub(super) fn first_key<'a>(&self, file: &'a PagedFile, block: u32) -> Result<&'a [u8]> {
        let extent = self.extent(file, block)?;
        let first = read_key(&mut Reader(file.read(extent)?));
        Ok(first.ok_or_else(|| file.malformed(BLOCK, extent.start))?.1)
    }

    /// A function for the values of a block's keys, which have to be asked for in order.
    pub(super) fn values_of(&self, file: &PagedFile, number: u32) -> impl FnMut(u32) -> Result<V> {
        let (mut open, mut read) = (None, 0);
        move |index| {
            let block = match &mut open {
                Some(block) => block,
                none => none.insert(self.block(file, number)?),
            };
            for _ in std::mem::replace(&mut read, index + 1)..=index {
                block.next().ok_or_else(|| block.malformed(file))?;
            }
            Ok(block.value)
        }
    }

    #[inline(always)]
    pub(super) fn start_of(&self, file: &PagedFile, block: u32) -> Result<u64> {
        Ok(file.padded(Extent::new(self.index + 8 * u64::from(block), 8))?.u64(0).swap_bytes())
    }

    /// How many of the `len` key starts at `offset` in the index are at most `wanted`.
    #[inline]
    fn count_starts(&self, file: &PagedFile, offset: u64, len: u64, wanted: u64) -> Result<u32> {
        let starts =
            file.read(Extent::new(self.index.saturating_add(offset), 8 * len))?.as_chunks().0;
        Ok(starts.partition_point(|&start| u64::from_be_bytes(start) <= wanted) as u32)
    }

    /// The first step of a look-up: the group of `key`, or `None` if there are no keys. Each
    /// step starts loading what the next reads, so that several look-ups can wait together.
    #[inline]
    pub fn group_of(&self, file: &PagedFile, key: &[u8]) -> Result<Option<u32>> {
        let blocks = u64::from(self.blocks());
        let group = self.count_starts(file, 16 * blocks, self.later_groups(), key_start(key))?;
        let starts = self.index + 8 * GROUP_BLOCKS as u64 * u64::from(group);
        for offset in [0, 64, 127, 8 * blocks, 8 * blocks + 64, 8 * blocks + 127] {
            file.prefetch(starts + offset);
        }
        Ok((blocks > 0).then_some(group))
    }

    /// The second step: the last block whose first key is at most `key`, or else the first.
    #[inline]
    pub fn block_of(&self, file: &PagedFile, group: u32, key: &[u8]) -> Result<u32> {
        let (first, wanted) = (group * GROUP_BLOCKS as u32, key_start(key));
        let len = (self.blocks() - first).min(GROUP_BLOCKS as u32);
        let mut block = first
            + self.count_starts(file, 8 * u64::from(first), len.into(), wanted)?.saturating_sub(1);
        if self.start_of(file, block)? == wanted {
            block = self.block_by_whole_keys(file, block, key)?;
        }
        let extent = self.extent(file, block)?;
        [0, 64, extent.len].into_iter().for_each(|offset| file.prefetch(extent.start + offset));
        Ok(block)
    }

    /// The block of `key`, or block `from` if that comes later. It starts to be loaded.
    #[inline]
    pub(super) fn block_from(&self, file: &PagedFile, from: u32, key: &[u8]) -> Result<u32> {
        // Most skips are short.
        const NEAR: u32 = 64;
        let (later, wanted) = (NEAR.min(self.blocks() - from - 1), key_start(key));
        let near = self.count_starts(file, 8 * u64::from(from + 1), later.into(), wanted)?;
        if near < NEAR && (near == 0 || self.start_of(file, from + near)? < wanted) {
            self.prefetch_block(file, (from + near) * BLOCK_KEYS)?;
            return Ok(from + near);
        }
        let group = self.group_of(file, key)?.unwrap_or(0);
        Ok(from.max(self.block_of(file, group, key)?))
    }

    /// Decides among the blocks up to `last` whose first keys start as `key` does.
    fn block_by_whole_keys(&self, file: &PagedFile, last: u32, key: &[u8]) -> Result<u32> {
        // For most words that is one block, and for ids with a long common start it may be all.
        let mut span = 1;
        while span <= last && self.start_of(file, last - span)? == key_start(key) {
            span *= 4;
        }
        let (mut low, mut high) = ((last + 1).saturating_sub(span), last + 1);
        while low < high {
            let middle = low.midpoint(high);
            if self.first_key(file, middle)? <= key { low = middle + 1 } else { high = middle }
        }
        Ok(high.saturating_sub(1))
    }

    /// The ordinal and value of `key`.
    pub fn get(&self, file: &PagedFile, key: &[u8]) -> Result<Option<(u32, V)>> {
        let Some(group) = self.group_of(file, key)? else { return Ok(None) };
        self.get_in(file, self.block_of(file, group, key)?, key)
    }

    /// The last step: the ordinal and value of `key`, given its block.
    #[inline]
    pub fn get_in(&self, file: &PagedFile, number: u32, key: &[u8]) -> Result<Option<(u32, V)>> {
        let mut block = self.block(file, number)?;
        let found = block.find(key).ok_or_else(|| block.malformed(file))?;
        Ok(found.map(|index| (number * BLOCK_KEYS + index, block.value)))
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;
    use std::path::Path;

    use super::*;
    use crate::disk::SystemDisk;

    #[test]
    fn look_ups_agree_with_a_sorted_set() {
        let mut rng = fastrand::Rng::with_seed(1);
        for count in [0, 1, 16, 17, 3000] {
            let mut random_key = || -> Vec<u8> {
                let mut key = vec![b'a'; [0, 7, 20][rng.usize(..3)]];
                key.extend((0..[1, 2, 5, 18][rng.usize(..4)]).map(|_| b"\0ab\xff"[rng.usize(..4)]));
                key
            };
            let keys: BTreeSet<_> = (0..count).map(|_| random_key()).collect();
            let keys: Vec<_> = keys.into_iter().collect();
            let mut file = PageWriter::in_memory(Path::new("test"));
            let mut writer = DictionaryWriter::default();
            keys.iter().for_each(|key| writer.push(&mut file, key, ()).unwrap());
            let dictionary = writer.finish(&mut file).unwrap();
            let file = file.finish(&[]).unwrap().open(&SystemDisk::default()).unwrap();

            for key in (0..2000).map(|_| random_key()).chain(keys.clone()) {
                let place = keys.binary_search(&key);
                let found = dictionary.get(&file, &key).unwrap();
                assert_eq!(found.map(|(ordinal, ())| ordinal as usize), place.ok());
                let next = keys.get(place.unwrap_or_else(|place| place)).map(Vec::as_slice);
                assert_eq!(dictionary.from(&file, &key).unwrap().key(), next);
            }
        }
    }
}
