//! The names of nodes, groups and replicas, and the hash that gives a document its column.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

/// A data folder. It is random, so a wiped disk is a new node.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct NodeId(pub u64);

/// A column of an index, or the meta state.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct GroupId(pub u64);

/// A member of a group, as Raft knows it.
///
/// A node that makes a replica anew gives it a higher generation, which has to be enlisted before
/// it counts. So no member ever forgets a vote or an entry. The founders of a group have 0.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct ReplicaId {
    /// Where it is.
    pub node: NodeId,
    /// Which of that node's replicas of the group it is.
    pub generation: u64,
}

/// The hashes from `first` to `last`, both included.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Span {
    /// The least.
    pub first: u32,
    /// The greatest.
    pub last: u32,
}

impl GroupId {
    /// The group of the meta state.
    pub const META: Self = Self(0);

    /// No span of an index is ever used twice, so it names the group.
    pub(crate) fn of(index: u64, span: Span) -> Self {
        Self(mix(index, u64::from(span.first) << 32 | u64::from(span.last)).max(1))
    }
}

pub(crate) fn mix(a: u64, b: u64) -> u64 {
    xxh3_64([a.to_le_bytes(), b.to_le_bytes()].as_flattened())
}

impl Span {
    pub(crate) const ALL: Self = Self { first: 0, last: u32::MAX };

    /// The upper half of the id's XXH3.
    pub(crate) fn hash(id: &[u8]) -> u32 {
        (xxh3_64(id) >> 32) as u32
    }

    pub(crate) fn contains(self, hash: u32) -> bool {
        (self.first..=self.last).contains(&hash)
    }

    pub(crate) fn overlaps(self, other: Self) -> bool {
        self.first <= other.last && other.first <= self.last
    }

    /// This span in `count` even parts, which is at most its width.
    pub(crate) fn parts(self, count: u32) -> impl Iterator<Item = Self> {
        let width = u64::from(self.last - self.first) + 1;
        let start = move |part| u64::from(self.first) + width * u64::from(part) / u64::from(count);
        (0..count).map(move |n| Self { first: start(n) as u32, last: (start(n + 1) - 1) as u32 })
    }
}

impl Default for Span {
    fn default() -> Self {
        Self::ALL
    }
}

/// The founding replica on the node of that number.
impl From<u64> for ReplicaId {
    fn from(node: u64) -> Self {
        Self { node: NodeId(node), generation: 0 }
    }
}

impl fmt::Display for NodeId {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{:016x}", self.0)
    }
}

impl FromStr for NodeId {
    type Err = std::num::ParseIntError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        u64::from_str_radix(text, 16).map(Self)
    }
}

impl fmt::Display for GroupId {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{:016x}", self.0)
    }
}

impl fmt::Display for ReplicaId {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}/{:x}", self.node, self.generation)
    }
}
