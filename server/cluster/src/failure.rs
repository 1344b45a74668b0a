//! Why a node did not do what another asked, told apart by what the asker should do next.

use nostos_api::Error;
use nostos_engine::Error as EngineError;
use serde::{Deserialize, Serialize};

use crate::NodeId;

pub(crate) type Answer<T> = Result<T, Failure>;

#[derive(Clone, Debug, thiserror::Error, Serialize, Deserialize)]
pub(crate) enum Failure {
    /// The request itself fails, anywhere.
    #[error("{0}")]
    Refused(Error),
    /// One replica's files have failed a search.
    #[error("{0}")]
    Damaged(Error),
    /// Another node may do it: this one, if it is known.
    #[error("no leader has a majority")]
    NotLeader(Option<NodeId>),
    /// Another node may do it, or this one later.
    #[error("{0}")]
    Unavailable(String),
    /// The column has split, or its index is gone.
    #[error("the column is being split")]
    Moved,
    /// The snapshot or the files that were held for the asker are held no more.
    #[error("{0}")]
    Lost(String),
    /// The two nodes differ in cluster, key or version, which no retry mends.
    #[error("{0}")]
    Foreign(String),
    /// The asker is no member any more.
    #[error("this node was removed from the cluster")]
    Removed,
    /// The node that was meant does not listen there any more.
    #[error("another node has taken the address")]
    Absent,
}

impl Failure {
    pub fn unavailable(cause: impl ToString) -> Self {
        Self::Unavailable(cause.to_string())
    }

    /// Whether to try another node, or the same one again.
    pub fn is_passing(&self) -> bool {
        matches!(self, Self::NotLeader(_) | Self::Unavailable(_) | Self::Foreign(_))
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Refused(error)
    }
}

/// A fault of one node's files is no fault of the request.
impl From<EngineError> for Failure {
    fn from(error: EngineError) -> Self {
        match error {
            EngineError::Closed
            | EngineError::Cancelled
            | EngineError::Stopped(_)
            | EngineError::Damaged { .. }
            | EngineError::Io { .. } => Self::unavailable(error),
            error => Self::Refused(error.into()),
        }
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::Refused(error) | Failure::Damaged(error) => error,
            failure => Self::new(503, "unavailable_shards_exception", failure.to_string()),
        }
    }
}
