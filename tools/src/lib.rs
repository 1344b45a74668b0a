//! What `idxtool` does, as a library: it reads users' files into Nostos indexes, and works on
//! an index in a folder or behind a URL through [`Location`].
//!
//! ```
//! # let scratch = tempfile::tempdir().unwrap();
//! # let (folder, input) = (scratch.path().join("index"), scratch.path().join("books.jsonl"));
//! std::fs::write(&input, r#"{"id": "odyssey", "text": "the long way home"}"#).unwrap();
//! let summary = idxtool::build(&folder, &[input], idxtool::Options::default())?;
//! assert_eq!((summary.documents, summary.rejected), (1, 0));
//! # Ok::<(), idxtool::Error>(())
//! ```

mod add;
mod build;
pub mod cli;
mod convert;
mod error;
pub mod experiment;
mod input;
mod load;
mod location;
mod reduce;
mod sync;

pub use build::build;
pub use convert::convert;
pub use error::{Error, Result};
pub use input::{DateOrder, Decimal, Format, Quotes, Reading};
pub use load::{Observer, Options, Progress, Reject, Summary};
pub use location::Location;
pub use reduce::{METHODS, ReduceOptions, Reduced, reduce};
