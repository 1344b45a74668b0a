//! What the fuzz targets do with their input. Each module has a `run` that panics on a fault, and a
//! test that gives it a quick, seeded sample.

#[cfg(any(test, feature = "paused-clock"))]
pub mod cluster;
mod fixture;
pub mod log;
pub mod manifest;
pub mod operations;
pub mod query_syntax;
pub mod readers;
pub mod search_box;
pub mod search_messages;
pub mod search_request;
pub mod segment;
mod store;
pub mod wire;
