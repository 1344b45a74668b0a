//! The transport, on real sockets and in simulations.

mod fixture;
mod membership;
mod protocol;
mod simulation;
mod sockets;
