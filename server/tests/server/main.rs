//! Tests of `nostosd` as a real process, over real sockets.

mod daemon;
mod guards;
mod indexes;
mod searching;
