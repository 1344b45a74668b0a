//! Tests of `nostosd` as a real process, over real sockets.

mod bulk;
mod crashes;
mod daemon;
mod documents;
mod guards;
mod indexes;
mod remote;
mod searching;
