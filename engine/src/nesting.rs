//! Serializes the trees of a request. Reading one refuses a depth that would exhaust the stack.

use std::cell::Cell;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::{Aggregation, Query};

/// Room for the deepest query, with its expansions and its filters of `knn`, in any aggregation.
const MAX_DEPTH: usize = 2 * Query::MAX_DEPTH + Aggregation::MAX_DEPTH;

thread_local!(static DEPTH: Cell<usize> = const { Cell::new(0) });

fn nested<T, E: de::Error>(read: impl FnOnce() -> Result<T, E>) -> Result<T, E> {
    let depth = DEPTH.get();
    if depth == MAX_DEPTH {
        return Err(E::custom(format_args!("it nests deeper than {MAX_DEPTH} levels")));
    }
    DEPTH.set(depth + 1);
    let tree = read();
    DEPTH.set(depth);
    tree
}

/// Wraps what `#[serde(remote = "Self")]` derives.
macro_rules! bounded {
    ($($tree:ty),*) => {$(
        impl Serialize for $tree {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                Self::serialize(self, serializer)
            }
        }

        impl<'de> Deserialize<'de> for $tree {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                nested(|| Self::deserialize(deserializer))
            }
        }
    )*};
}

bounded!(Query, Aggregation);
