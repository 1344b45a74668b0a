//! The Nostos search engine as a library: exact BM25 search over a posting store of its own.
//!
//! ```
//! use nostos_engine::{BuildOptions, Document, IndexBuilder, Mapping, Query, SearchOptions, Snapshot};
//!
//! # let scratch = tempfile::tempdir().unwrap();
//! # let folder = scratch.path().join("index");
//! let builder = IndexBuilder::create(&folder, Mapping::default(), BuildOptions::default())?;
//! let mut writer = builder.writer();
//! writer.add(0, "odyssey", &Document::parse(r#"{"text": "the long way home"}"#)?)?;
//! writer.add(1, "iliad", &Document::parse(r#"{"text": "a long war"}"#)?)?;
//! writer.finish()?;
//! builder.finish(|_| true)?;
//!
//! let index = Snapshot::open(&folder)?;
//! let query = Query::search_box(index.mapping(), "long -war");
//! let answer = index.search(&query, &SearchOptions::top(10))?;
//! assert_eq!(index.id(answer.hits[0].doc)?, "odyssey");
//! # Ok::<(), nostos_engine::Error>(())
//! ```

mod analysis;
mod bm25;
mod build;
mod cache;
mod date;
pub mod disk;
mod document;
mod encoding;
mod error;
mod executor;
mod highlight;
mod index;
mod invert;
mod kernels;
pub mod log;
mod manifest;
mod mapping;
mod nesting;
mod number;
mod projection;
mod query;
mod search;
mod segment;
mod similarity;
mod snapshot;
mod static_rank;
mod strings;
mod weight;

pub use analysis::{Analyzer, Chain, MAX_TERM_BYTES, Reading, Stretch, Tokens};
pub use build::{BuildOptions, BuildSummary, BuildWriter, IndexBuilder};
pub use date::{CalendarUnit, DateFormat, Interval, Zone};
pub use document::{Document, check_id};
pub use error::{Error, Result};
pub use executor::{Executor, Forecast, Job, Phase, Policy, Profile, Workload, checkpoint};
pub use highlight::{Fragment, FragmentOptions, Highlighter};
pub use index::{
    Action, Effect, Index, IndexOptions, IndexStats, Operation, Outcome, StoredDocument, replica,
};
pub use kernels::InstructionSet;
pub use mapping::{DenseVector, Field, FieldKind, Grid, Mapping, parse_duration, wildcard_matches};
pub use number::Number;
pub use projection::Projection;
pub use query::{
    Blended, Bool, Bounds, DateReading, Filter, Fuzziness, Fuzzy, Knn, MatchKind, Matcher, Near,
    Operator, Pattern, Query, SearchBoxOptions,
};
pub use search::aggregate::{
    Aggregated, Aggregation, AggregationKind, Bucket, BucketOrder, Figure, Histogram, Input,
    Merger, Partial, Scale, Stats, Terms,
};
pub use search::sort::{Missing, Selected, Selection, Sort, SortBy, SortMode, Value};
pub use search::{Answer, Explanation, Hit, Inquiry, Report, SearchOptions, Survey, Total};
pub use segment::Notation;
pub use similarity::Similarity;
pub use snapshot::{
    CommonTerm, Description, DocRef, FieldDescription, Posting, SegmentDescription, Sizes,
    Snapshot, Statistics,
};
pub use static_rank::StaticRank;

/// The version of the files that this release writes and reads.
pub const FORMAT_VERSION: u32 = 1;
