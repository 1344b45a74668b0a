//! The HTTP API of Nostos without HTTP: it turns Elasticsearch's requests into calls of the engine,
//! and writes the replies. `nostosd` and `idxtool` both answer through it.
//!
//! ```
//! use nostos_api::{Params, Search};
//! use nostos_engine::{Mapping, Query};
//!
//! let body = br#"{"query": {"term": {"tag": "sea"}}, "size": 3}"#;
//! let search = Search::parse(&Mapping::default(), &Params::parse("from=2"), body)?;
//! assert_eq!((search.query, search.options.limit), (Query::term("tag", "sea"), 5));
//! # Ok::<(), nostos_api::Error>(())
//! ```

mod analyze;
mod error;
mod export;
mod get;
mod inspect;
mod json;
mod query;
mod reply;
mod search;
mod shape;
mod source;
mod store;
mod write;

pub use analyze::analyze;
pub use error::{Error, Result};
pub use export::{export, id_member};
pub use get::{get, get_many, get_source};
pub use inspect::inspect;
pub use json::{Json, Object, Params};
pub use reply::Reply;
pub use search::spread::{Export, Ranked, Spread, Step, answer};
pub use search::{Found, MAX_WINDOW, Search};
pub use shape::Shape;
pub use store::{Refresh, Store};
pub use write::{Verb, WriteRequest, bulk, write};
