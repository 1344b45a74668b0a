//! Numbers the buckets of an aggregation, each of which is a key under an owner, and counts them.

use foldhash::HashMap;

use super::{MAX_GATHERED, NOBODY, Rows};
use crate::{Error, Result};

/// Keys and owners below this find their buckets in a table, and others by hashing.
const TABLE_SIDE: usize = 1024;

#[derive(Default)]
pub(super) struct Slots {
    /// The buckets by key at the top, and by owner and key below it.
    table: Vec<u32>,
    hashed: HashMap<u64, u32>,
    /// By bucket: its owner and key, and its documents.
    pub names: Vec<(u32, u32)>,
    pub docs: Vec<u32>,
    /// The documents by key, where no bucket needs a number before the end.
    tallies: Vec<u32>,
    /// Once sealed, the buckets in the order of their owners.
    by_owner: Vec<u32>,
}

impl Slots {
    /// Replaces `keys`, which are below `limit` and belong to the `picked` rows, by their buckets.
    pub fn count(
        &mut self,
        rows: Rows,
        picked: &[u32],
        keys: &mut [u32],
        limit: usize,
    ) -> Result<()> {
        let Some(owners) = rows.owners else {
            self.table.resize(self.table.len().max(limit), NOBODY);
            for key in keys {
                *key = self.in_table(*key as usize, 0, *key);
                self.docs[*key as usize] += 1;
            }
            return Ok(());
        };
        let tabled = owners.iter().max().map_or(0, |&owner| TABLE_SIDE.min(owner as usize + 1));
        self.table.resize(self.table.len().max(tabled * TABLE_SIDE), NOBODY);
        for (key, &row) in keys.iter_mut().zip(picked) {
            let owner = owners[row as usize];
            *key = if ((owner | *key) as usize) < TABLE_SIDE {
                self.in_table(owner as usize * TABLE_SIDE + *key as usize, owner, *key)
            } else {
                self.by_hash(owner, *key)
            };
            self.docs[*key as usize] += 1;
        }
        if self.names.len() > MAX_GATHERED {
            Err(Error::TooManyBuckets(MAX_GATHERED))
        } else {
            Ok(())
        }
    }

    /// Counts `keys`, which are below `limit`, for the one owner at the top.
    pub fn tally(&mut self, keys: &[u32], limit: usize) {
        self.tallies.resize(self.tallies.len().max(limit), 0);
        let tallies = &mut self.tallies[..];
        keys.iter().for_each(|&key| tallies[key as usize] += 1);
    }

    #[inline(always)]
    fn in_table(&mut self, index: usize, owner: u32, key: u32) -> u32 {
        if self.table[index] == NOBODY {
            self.table[index] = self.add(owner, key);
        }
        self.table[index]
    }

    fn by_hash(&mut self, owner: u32, key: u32) -> u32 {
        let next = self.names.len() as u32;
        let bucket = *self.hashed.entry(u64::from(owner) << 32 | u64::from(key)).or_insert(next);
        if bucket == next { self.add(owner, key) } else { bucket }
    }

    #[inline(never)]
    fn add(&mut self, owner: u32, key: u32) -> u32 {
        self.names.push((owner, key));
        self.docs.push(0);
        self.names.len() as u32 - 1
    }

    pub fn seal(&mut self) {
        for (docs, key) in std::mem::take(&mut self.tallies).into_iter().zip(0..) {
            if docs > 0 {
                self.names.push((0, key));
                self.docs.push(docs);
            }
        }
        (self.table, self.hashed) = Default::default();
        self.by_owner = (0..self.names.len() as u32).collect();
        self.by_owner.sort_unstable_by_key(|&bucket| self.names[bucket as usize].0);
    }

    pub fn of_owner(&self, owner: u32) -> &[u32] {
        let owner_of = |&bucket: &u32| self.names[bucket as usize].0;
        let rest =
            &self.by_owner[self.by_owner.partition_point(|bucket| owner_of(bucket) < owner)..];
        &rest[..rest.partition_point(|bucket| owner_of(bucket) == owner)]
    }
}
