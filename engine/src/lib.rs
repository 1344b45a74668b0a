//! The Nostos search engine as a library.

mod analysis;
mod document;
mod error;
mod mapping;
mod query;

pub use analysis::{Analyzer, MAX_TERM_BYTES, Tokens};
pub use document::{Document, check_id};
pub use error::{Error, Result};
pub use mapping::{Field, FieldKind, Mapping};
pub use query::{Bool, Operator, Query};
