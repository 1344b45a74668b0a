//! What can go wrong, told apart by whose fault it is: the caller's, the disk's or a file's.

use std::io;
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
    /// The folder holds no index.
    #[error("{}: no index here", .0.display())]
    NoIndex(PathBuf),
    /// A new index was asked for in a folder that is not empty.
    #[error("{}: the folder exists and is not empty", .0.display())]
    Occupied(PathBuf),
    /// Another process is writing to the folder.
    #[error("{}: in use by another process", .0.display())]
    Locked(PathBuf),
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
    /// Returns a function that attaches `path` to an I/O error.
    pub(crate) fn io(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::Io { path: path.to_owned(), cause }
    }

    pub(crate) fn damaged(path: &Path, detail: impl Into<String>) -> Self {
        Self::Damaged { path: path.to_owned(), detail: detail.into() }
    }
}
