//! Why a call, a connection or a key failed.

use std::io;

use crate::frame::{MAX_MESSAGE_BYTES, VERSION};
use crate::key::MIN_SECRET_BYTES;

/// Why a call has no reply. See [`WireError::may_be_delivered`] before repeating it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "the messages explain the fields")]
pub enum WireError {
    /// Not delivered: there was no connection, or the request never left.
    #[error("cannot reach {address}: {cause}")]
    Unreachable { address: String, cause: Fault },
    /// Not delivered: the ends differ in protocol, version or key, which no retry mends.
    #[error("cannot talk to {address}: {cause}")]
    Refused { address: String, cause: Fault },
    /// Not delivered: the peer holds as many requests or bytes as it may on this lane.
    #[error("{address} is too busy to take the request")]
    Busy { address: String },
    /// Not delivered: the payload is over the limit.
    #[error("a request of {bytes} bytes is over the limit of {} MiB", MAX_MESSAGE_BYTES >> 20)]
    TooLarge { bytes: usize },
    /// Perhaps delivered: the time passed after the request had left.
    #[error("{address} did not answer in time")]
    TimedOut { address: String },
    /// Perhaps delivered: the connection ended after the request had left.
    #[error("lost the connection to {address}: {cause}")]
    Broken { address: String, cause: Fault },
    /// Delivered, but the handler panicked or its reply was over the limit.
    #[error("{address} failed while answering; its log says why")]
    Failed { address: String },
}

impl WireError {
    /// False only if the peer's handler has not seen the request, and never will.
    pub fn may_be_delivered(&self) -> bool {
        matches!(self, Self::TimedOut { .. } | Self::Broken { .. } | Self::Failed { .. })
    }

    pub(crate) fn unsent(address: String, cause: Fault) -> Self {
        match cause {
            Fault::Io(_) | Fault::Closed | Fault::Silent | Fault::Late | Fault::Damaged(_) => {
                Self::Unreachable { address, cause }
            }
            _ => Self::Refused { address, cause },
        }
    }
}

/// What went wrong with a connection.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Fault {
    /// An error of the network, or of TLS.
    #[error("{0}")]
    Io(String),
    /// One end closed it.
    #[error("the connection was closed")]
    Closed,
    /// Nothing arrived for too long, or the handshake stalled.
    #[error("the other end is silent")]
    Silent,
    /// The call's time passed while it waited for a connection, or for its turn.
    #[error("the time ran out before the request could be sent")]
    Late,
    /// A frame failed a checksum or broke a rule.
    #[error("a damaged frame arrived: {0}")]
    Damaged(&'static str),
    /// The other end has this version of the protocol.
    #[error(
        "the other end speaks version {0} of the peer protocol, and this node version {VERSION}"
    )]
    Version(u8),
    /// A peer port and an HTTP port were confused.
    #[error("the other end speaks HTTP, not the peer protocol; a node's two ports are different")]
    Http,
    /// Some other protocol.
    #[error("the other end does not speak the Nostos peer protocol")]
    Foreign,
    /// Only the other end has a key.
    #[error("the other end needs the cluster key, and this node has none")]
    NoKeyHere,
    /// Only this end has a key.
    #[error("this node has a cluster key, and the other end has none")]
    NoKeyThere,
    /// The keys differ.
    #[error("the other end has a different cluster key")]
    WrongKey,
}

impl From<io::Error> for Fault {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::UnexpectedEof => Self::Closed,
            _ => Self::Io(error.to_string()),
        }
    }
}

/// A secret of this many bytes, which is too few for a cluster key.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("a cluster key needs at least {MIN_SECRET_BYTES} bytes, and this one has {0}")]
pub struct ShortSecret(pub usize);
