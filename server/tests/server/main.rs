//! Tests of `nostosd` as a real process, over real sockets.

mod aliases;
mod bulk;
mod cluster;
mod crashes;
mod daemon;
mod documents;
mod guards;
mod hybrid;
mod indexes;
mod keys;
mod paging;
mod reading;
mod remote;
mod searching;
mod snapshots;
mod status;
mod templates;
mod values;
mod vectors;
mod words;
