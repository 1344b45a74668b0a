//! A cluster of equal peers. `docs/cluster.md` tells how it works, and
//! `format-spec/cluster.md` has its files and messages.
//!
//! An index is cut into *columns* by the hash of the id. Each is a `group` of openraft over a
//! replica of the engine, and so is the `meta` state, which holds nodes, mappings and placement.
//! `indexes` answers requests from any node, `calls` carries them, and `upkeep` makes what is on
//! the nodes follow what the meta state wants.
//!
//! The disk, the threads, the network and all randomness come from a [`Host`], and the time from
//! tokio, so that a simulation runs this same code and repeats exactly.

mod calls;
pub mod checked;
mod cluster;
mod failure;
mod group;
mod host;
mod identity;
mod ids;
mod indexes;
mod joining;
mod lease;
mod meta;
mod recovery;
mod shelf;
mod status;
mod tickets;
mod upkeep;

pub use cluster::{Cluster, Relay};
pub use host::{Host, Settings, Work, Workers};
pub use identity::Contact;
pub use ids::{GroupId, NodeId, ReplicaId, Span};
pub use indexes::{Chore, Moment};
pub use meta::placement;
pub use meta::{Column, IndexMeta, Member, Meta, Record, Standing};
pub use recovery::Recovery;
pub use status::{ColumnStatus, Health, ReplicaStatus, Status};
