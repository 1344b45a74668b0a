//! What can go wrong, told apart by whose fault it is: the caller's, the disk's or a file's.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

/// The result of every fallible operation of the engine.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failure of the engine.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A document was refused. The index is as it was, and takes further documents.
    #[error("{0}")]
    InvalidDocument(String),
    /// A mapping was refused.
    #[error("{0}")]
    InvalidMapping(String),
    /// A query was refused.
    #[error("{0}")]
    InvalidQuery(String),
    /// Aggregations need more buckets than this limit.
    #[error("the aggregations need more than {0} buckets")]
    TooManyBuckets(usize),
    /// What a column of the index reported does not fit what it was asked.
    #[error("a column's {0} do not fit the request")]
    Mismatched(&'static str),
    /// The folder holds no index.
    #[error("{}: no index here", .0.display())]
    NoIndex(PathBuf),
    /// A new index was asked for in a folder that is not empty.
    #[error("{}: the folder exists and is not empty", .0.display())]
    Occupied(PathBuf),
    /// Another process is writing to the folder.
    #[error("{}: in use by another process", .0.display())]
    Locked(PathBuf),
    /// The folder belongs to a node of a cluster, whose writes have to reach the other nodes too.
    #[error("{}: belongs to a cluster; use the URL of the index on one of its nodes", .0.display())]
    Replicated(PathBuf),
    /// An operation's condition does not hold: the document exists, or has changed.
    #[error("{0}")]
    Conflict(String),
    /// An update found no document with this id.
    #[error("[{0}]: document missing")]
    DocumentMissing(String),
    /// The search ran out of time.
    #[error("the search ran out of time")]
    TimedOut,
    /// Too many writes or searches are waiting. This one was refused, and may be sent again later.
    #[error("the index is busy: {0}")]
    Busy(String),
    /// A write failed at a point where it may yet take effect, when the index is next opened.
    #[error("the write may or may not take effect: {0}")]
    OutcomeUnknown(String),
    /// After a write met damage, the index refuses writes until it is opened again.
    #[error("writes are stopped until the index is reopened: {0}")]
    Stopped(String),
    /// The index was closed.
    #[error("the index is closed")]
    Closed,
    /// The caller asked for the work to stop.
    #[error("cancelled")]
    Cancelled,
    /// The operating system refused an operation.
    #[error("{}: {cause}", path.display())]
    Io {
        /// The file or folder.
        path: PathBuf,
        /// What the system said.
        cause: io::Error,
    },
    /// A file fails its checksum or contradicts itself.
    #[error("{} is damaged: {detail}", path.display())]
    Damaged {
        /// The file.
        path: PathBuf,
        /// What is wrong, and where.
        detail: String,
    },
    /// A file was written by a later release.
    #[error("{} has {what} version {found}; this release reads version {supported}", path.display())]
    Unsupported {
        /// The file.
        path: PathBuf,
        /// What the version is of, such as "format".
        what: &'static str,
        /// The file's version.
        found: u32,
        /// The version that this release reads.
        supported: u32,
    },
}

impl Error {
    /// Whether the disk, or the user's share of it, is full.
    pub fn is_disk_full(&self) -> bool {
        matches!(self, Self::Io { cause, .. }
            if matches!(cause.kind(), ErrorKind::StorageFull | ErrorKind::QuotaExceeded))
    }

    /// The log's refusal of a group of writes, for one of them.
    pub(crate) fn for_another_writer(&self) -> Self {
        match self {
            Self::Io { path, cause } => {
                Self::io(path)(io::Error::new(cause.kind(), cause.to_string()))
            }
            Self::OutcomeUnknown(cause) => Self::OutcomeUnknown(cause.clone()),
            Self::Stopped(cause) => Self::Stopped(cause.clone()),
            other => Self::Stopped(other.to_string()),
        }
    }

    /// Like [`Self::io`], for a file whose absence is damage.
    pub(crate) fn needed(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |cause| match cause.kind() {
            ErrorKind::NotFound => Self::damaged(path, "the file is missing"),
            _ => Self::io(path)(cause),
        }
    }

    /// Returns a function that attaches `path` to an I/O error.
    pub fn io(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::Io { path: path.to_owned(), cause }
    }

    pub(crate) fn damaged(path: &Path, detail: impl Into<String>) -> Self {
        Self::Damaged { path: path.to_owned(), detail: detail.into() }
    }
}
