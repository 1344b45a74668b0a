//! What the coordinator of a search asks a column, and what that answers.
//!
//! `format-spec/search-messages.md` describes the bytes.

use std::borrow::Cow;

use nostos_engine::{
    Aggregation, Inquiry, Partial, Query, SearchOptions, Selection, Statistics, Total, Value,
};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::search::hits::Shown;
use crate::search::profile::Cost;
use crate::{Error, Result};

/// A column adds no more documents to an answer that has this many bytes of them.
pub(super) const TEXT_BYTES: usize = 4 << 20;

#[derive(Serialize, Deserialize)]
pub(super) struct Question<'a> {
    pub is_profiled: bool,
    pub task: Task<'a>,
}

#[derive(Serialize, Deserialize)]
#[allow(clippy::large_enum_variant)]
pub(super) enum Task<'a> {
    /// It is answered by a `Report`.
    Open(Inquiry),
    /// It is answered by [`Scored`], and the first hits as text.
    Score(Scoring<'a>),
    /// It is answered by the lengths of the first of these hits, and those as text.
    Fetch {
        context: Option<Cow<'a, Resolved>>,
        showing: Showing<'a>,
        hits: Vec<(Cow<'a, str>, f32)>,
    },
    /// It is answered by the id of the last document unless none is left, and lines as text.
    Export { after: Option<Cow<'a, str>> },
    /// It is answered by the [`Ranked`] hits of each leaf of a fusion.
    Rank { statistics: Cow<'a, Statistics>, leaves: Cow<'a, [Leaf]> },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Leaf {
    pub query: Query,
    pub options: SearchOptions,
    pub selection: Option<Selection>,
}

/// A query as the columns run it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Resolved {
    pub statistics: Statistics,
    pub query: Query,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Scoring<'a> {
    pub resolved: Cow<'a, Resolved>,
    pub options: SearchOptions,
    pub selection: Option<Cow<'a, Selection>>,
    /// Whether the best score is needed, although the hits are in another order.
    pub wants_best: bool,
    pub summary: Option<Cow<'a, Summary>>,
    /// How many of the first hits are written at once, and how.
    pub eager: Option<(usize, Showing<'a>)>,
}

/// Aggregations as the columns run them.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Summary {
    /// The query without its `post_filter`, if it has one.
    pub query: Option<Query>,
    pub requests: Vec<Aggregation>,
    pub may_guess: bool,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Showing<'a> {
    pub shown: Cow<'a, Shown>,
    /// For highlights, the query as it was asked, unless the resolved one is given and the same.
    pub marked: Option<Cow<'a, Query>>,
}

/// The start of every answer. Text may follow it.
#[derive(Serialize, Deserialize)]
pub(super) struct Head<T> {
    pub cost: Option<Cost>,
    pub content: T,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Scored {
    pub hits: Vec<Ranked>,
    pub total: Option<Total>,
    pub best: Option<f32>,
    pub partial: Option<Partial>,
    /// The length of each hit that follows as text.
    pub lengths: Vec<usize>,
}

/// A hit, in terms that compare across columns.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Ranked {
    /// The document's id.
    pub id: String,
    /// Its score, or NaN if that was not computed.
    pub score: f32,
    /// With a selection, its value or none for each sort key.
    pub values: Vec<Option<Value>>,
}

pub(super) fn encode(message: &impl Serialize, text: &[u8]) -> Vec<u8> {
    let bytes = postcard::to_extend(message, Vec::with_capacity(512 + text.len()));
    let mut bytes = bytes.expect("messages have only lists of known lengths");
    bytes.extend_from_slice(text);
    bytes
}

/// A message, and the text that follows it.
pub(super) fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<(T, &[u8])> {
    postcard::take_from_bytes(bytes).map_err(|cause| malformed(&cause.to_string()))
}

pub(super) fn malformed(cause: &str) -> Error {
    let reason = format!("a search's message between nodes is malformed: {cause}");
    Error::new(500, "transport_serialization_exception", reason)
}
