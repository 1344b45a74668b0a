//! A Bloom filter of a segment's ids, so that a new id skips the segment with one load.

use std::hash::BuildHasher;
use std::sync::LazyLock;

use crate::Result;
use crate::segment::{Renewal, Segment};

/// Sixteen bits an id, of which four are set, pass about one absent id in two hundred.
const IDS_PER_WORD: u32 = 4;

/// An id with its hash. Hashes are seeded by process, and never stored.
#[derive(Clone, Copy)]
pub(super) struct HashedId<'a> {
    pub id: &'a str,
    pub hash: u64,
}

impl<'a> HashedId<'a> {
    pub fn new(id: &'a str) -> Self {
        Self { id, hash: hash(id.as_bytes()) }
    }
}

fn hash(id: &[u8]) -> u64 {
    static HASHER: LazyLock<foldhash::quality::RandomState> = LazyLock::new(Default::default);
    HASHER.hash_one(id)
}

pub(super) struct IdFilter(Box<[u64]>);

impl IdFilter {
    /// Larger segments get none. They are few, and memory must not grow with the index.
    pub const MAX_IDS: u32 = 2 << 20;

    pub fn new(segment: &Segment) -> Result<Self> {
        let mut filter = Self(vec![0; (segment.len() / IDS_PER_WORD + 1) as usize].into());
        let (mut ids, mut renewal) = (segment.ids(0)?, Renewal::default());
        while let Some(id) = ids.key() {
            let (word, bits) = filter.place(hash(id));
            filter.0[word] |= bits;
            ids.advance()?;
            renewal.shed(std::slice::from_ref(&ids))?;
        }
        Ok(filter)
    }

    #[inline]
    fn place(&self, hash: u64) -> (usize, u64) {
        let bits = [0, 6, 12, 18].iter().fold(0, |bits, shift| bits | 1 << (hash >> shift & 63));
        ((((hash >> 32) * self.0.len() as u64) >> 32) as usize, bits)
    }

    #[inline]
    pub fn may_hold(&self, id: HashedId) -> bool {
        let (word, bits) = self.place(id.hash);
        self.0[word] & bits == bits
    }
}
