//! Reads the keys of dictionaries in order.

use std::cmp::Ordering;

use super::{BLOCK_KEYS, Block, Dictionary, Value};
use crate::Result;
use crate::cache::Mark;
use crate::segment::PagedFile;

impl<V: Value> Dictionary<V> {
    /// A cursor on the key with this ordinal, or at the end if there is none.
    pub fn at<'a>(&self, file: &'a PagedFile, ordinal: u32) -> Result<Cursor<'a, V>> {
        let (block, key) = (Block::default(), Vec::new());
        let mut cursor = Cursor { dictionary: *self, file, block, key, ordinal: self.len };
        cursor.seek(ordinal)?;
        Ok(cursor)
    }

    /// A cursor on the first key that is at least `key`.
    pub fn from<'a>(&self, file: &'a PagedFile, key: &[u8]) -> Result<Cursor<'a, V>> {
        let block =
            self.group_of(file, key)?.map_or(Ok(0), |group| self.block_of(file, group, key))?;
        let mut cursor = self.at(file, block * BLOCK_KEYS)?;
        while cursor.key().is_some_and(|found| found < key) {
            cursor.advance()?;
        }
        Ok(cursor)
    }
}

/// Walks a dictionary in key order.
pub(crate) struct Cursor<'a, V> {
    dictionary: Dictionary<V>,
    file: &'a PagedFile,
    block: Block<'a, V>,
    key: Vec<u8>,
    ordinal: u32,
}

impl<V: Value> Cursor<'_, V> {
    /// The current key, or `None` at the end.
    #[inline]
    pub fn key(&self) -> Option<&[u8]> {
        (self.ordinal < self.dictionary.len).then_some(&self.key)
    }

    pub fn value(&self) -> V {
        self.block.value
    }

    pub fn ordinal(&self) -> u32 {
        self.ordinal
    }

    /// Moves to the next key. Keys that do not ascend are damage, which merges rely on.
    pub fn advance(&mut self) -> Result<()> {
        self.ordinal = self.dictionary.len.min(self.ordinal.saturating_add(1));
        if self.ordinal == self.dictionary.len {
            return Ok(());
        }
        if self.ordinal.is_multiple_of(BLOCK_KEYS) {
            self.block = self.dictionary.block(self.file, self.ordinal / BLOCK_KEYS)?;
        }
        self.read()
    }

    /// Reads its block again, after this thread has let go of pages.
    fn renew(&self) -> Result<()> {
        let number = self.key().map(|_| self.ordinal / BLOCK_KEYS);
        number.map_or(Ok(()), |number| self.dictionary.block(self.file, number).map(drop))
    }

    /// Moves to the key with this ordinal.
    pub fn seek(&mut self, ordinal: u32) -> Result<()> {
        if ordinal >= self.dictionary.len {
            self.ordinal = self.dictionary.len;
            return Ok(());
        }
        if ordinal < self.ordinal || ordinal / BLOCK_KEYS != self.ordinal / BLOCK_KEYS {
            self.block = self.dictionary.block(self.file, ordinal / BLOCK_KEYS)?;
            self.ordinal = ordinal - ordinal % BLOCK_KEYS;
            self.key.clear();
            self.read()?;
        }
        (self.ordinal..ordinal).try_for_each(|_| self.advance())
    }

    #[inline]
    fn read(&mut self) -> Result<()> {
        match self.block.next() {
            Some((shared, added))
                if self.key.get(shared..).is_some_and(|old| old.iter().lt(added)) =>
            {
                self.key.truncate(shared);
                self.key.extend_from_slice(added);
                Ok(())
            }
            Some((0, [])) if self.ordinal == 0 => Ok(()),
            _ => Err(self.block.malformed(self.file)),
        }
    }
}

/// Keeps a long walk from holding more than a few pages of a cache.
#[derive(Default)]
pub(crate) struct Renewal {
    before: Mark,
    /// After the cursors' own blocks.
    renewed: Mark,
}

impl Renewal {
    /// Now and then, lets go of all that was read since the start but the blocks of `cursors`.
    #[inline]
    pub fn shed<V: Value>(&mut self, cursors: &[Cursor<V>]) -> Result<()> {
        if self.renewed.shed() {
            self.before.release();
            cursors.iter().try_for_each(Cursor::renew)?;
            self.renewed = Mark::default();
        }
        Ok(())
    }
}

/// Visits the union of several dictionaries in key order, up to the key `end`. With each key come
/// the indexes of the cursors that are on it. `visit` may keep no slice that it reads.
pub(crate) fn union<V: Value>(
    cursors: &mut [Cursor<V>],
    end: Option<&[u8]>,
    mut visit: impl FnMut(&[u8], &[usize], &[Cursor<V>]) -> Result<()>,
) -> Result<()> {
    let (mut holders, mut renewal) = (Vec::new(), Renewal::default());
    loop {
        renewal.shed(cursors)?;
        let mut least: Option<&[u8]> = None;
        for (index, cursor) in cursors.iter().enumerate() {
            let Some(key) = cursor.key() else { continue };
            match least.map_or(Ordering::Less, |least| key.cmp(least)) {
                Ordering::Less => {
                    least = Some(key);
                    holders.clear();
                    holders.push(index);
                }
                Ordering::Equal => holders.push(index),
                Ordering::Greater => {}
            }
        }
        let Some(key) = least.filter(|&key| end.is_none_or(|end| key < end)) else { return Ok(()) };
        visit(key, &holders, cursors)?;
        holders.iter().try_for_each(|&index| cursors[index].advance())?;
    }
}
