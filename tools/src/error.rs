//! What stops a command. A bad record does not: it is a [`Reject`](crate::Reject).

use std::io;
use std::path::{Path, PathBuf};

/// The result of a command.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a command stopped.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The engine failed, or refused.
    #[error(transparent)]
    Engine(nostos_engine::Error),
    /// Another process has the folder open for writing.
    #[error("{}: in use by another process; if that is nostosd, give the index's URL", .0.display())]
    InUse(PathBuf),
    /// The daemon could not be reached, or not be understood.
    #[error("{url}: {cause}")]
    Connection {
        /// The index's URL.
        url: String,
        /// What went wrong.
        cause: String,
    },
    /// The daemon answered with an error.
    #[error("{url}: {reason}")]
    Refused {
        /// The index's URL.
        url: String,
        /// The HTTP status.
        status: u16,
        /// The error's type.
        kind: String,
        /// Its cause.
        reason: String,
    },
    /// A request was refused.
    #[error(transparent)]
    Request(#[from] nostos_api::Error),
    /// The output could not be written.
    #[error("cannot write the output: {0}")]
    Output(#[from] io::Error),
    /// An input could not be read.
    #[error("{}: {cause}", path.display())]
    Input {
        /// The file.
        path: PathBuf,
        /// What is wrong with it.
        cause: io::Error,
    },
    /// The command cannot do what its arguments ask.
    #[error("{0}")]
    Argument(String),
    /// The user asked for the work to stop.
    #[error("interrupted")]
    Interrupted,
}

impl From<nostos_engine::Error> for Error {
    fn from(error: nostos_engine::Error) -> Self {
        match error {
            nostos_engine::Error::Cancelled => Self::Interrupted,
            error => Self::Engine(error),
        }
    }
}

impl Error {
    /// Returns a function that attaches `path` to an I/O error.
    pub(crate) fn input(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::Input { path: path.to_owned(), cause }
    }
}
