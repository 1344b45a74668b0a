//! The Nostos search engine as a library.

mod error;
mod query;

pub use error::{Error, Result};
pub use query::{Bool, Query};
