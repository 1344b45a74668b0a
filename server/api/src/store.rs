//! What the requests about documents need of a server.

use nostos_engine::{Operation, Outcome, StoredDocument};

use crate::Result;

/// Indexes by name. Calls may block.
pub trait Store {
    /// The index that `name` stands for, if it is an alias.
    fn behind_alias(&self, name: &str) -> Option<&str>;

    /// Performs `operations` on `index` in order, durably, and returns a result for each. Unless all
    /// are deletes, it creates the index if there is none.
    fn write(
        &self,
        index: &str,
        operations: &[Operation],
        refresh: Refresh,
    ) -> Result<Vec<Result<Outcome>>>;

    /// The document with this id, after every acknowledged write.
    fn get(&self, index: &str, id: &str) -> Result<Option<StoredDocument>>;
}

/// Whether a write is visible to searches when it returns. Each does for those before it.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    serde::Serialize,
    serde::Deserialize,
)]
pub enum Refresh {
    /// It becomes visible by itself.
    #[default]
    Later,
    /// It waits for the next refresh.
    Wait,
    /// It makes a refresh.
    Now,
}
