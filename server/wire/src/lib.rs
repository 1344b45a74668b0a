//! The transport between the nodes of a cluster: multiplexed calls with deadlines, on payloads that
//! it does not look into. `format-spec/wire.md` has the bytes.
//!
//! [`Peers`] makes calls, and [`serve`] answers them. Both use only tokio's tasks and clock, ordered
//! maps and a [`Network`], so that a simulation repeats exactly.

mod connection;
mod error;
mod frame;
mod handshake;
mod key;
mod link;
mod network;
mod outbox;
mod peers;
mod server;
mod session;
#[cfg(feature = "turmoil")]
mod simulated;
mod traffic;

pub use bytes::Bytes;
pub use error::{Fault, ShortSecret, WireError};
pub use frame::{MAX_MESSAGE_BYTES, VERSION, wire_len};
pub use futures_util::future::BoxFuture;
pub use key::ClusterKey;
pub use network::{Listener, Network, Stream, Tcp};
pub use peers::{Lane, Peers, Request};
pub use server::{Handler, serve};
#[cfg(feature = "turmoil")]
pub use simulated::Simulated;
pub use traffic::Traffic;
