//! The query tree that the search box and the HTTP API both compile to.

mod automaton;
mod filter;
mod knn;
mod lenient;
mod matcher;
mod proximity;
mod search_box;
#[cfg(test)]
mod tests;
mod text;
mod words;

use serde::{Deserialize, Serialize};

pub use automaton::Pattern;
pub(crate) use automaton::{Automaton, Levenshtein};
pub use filter::{Bounds, DateReading, Filter};
pub use knn::Knn;
pub use lenient::SearchBoxOptions;
pub use matcher::{MatchKind, Matcher};
pub(crate) use proximity::Proximity;
pub use text::Operator;
pub use words::{Blended, Fuzziness, Fuzzy, Near};

/// What to search for. Terms are given as the field's analyzer produces them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(remote = "Self")]
#[non_exhaustive]
pub enum Query {
    /// Every document, with the score 1.
    All,
    /// No document.
    Nothing,
    /// The documents that hold a term, scored by BM25 or, in a sparse vector, by its weight.
    Term {
        /// The field's name.
        field: String,
        /// The term.
        term: String,
    },
    /// The documents that hold terms at given distances from one another.
    Phrase {
        /// The field's name.
        field: String,
        /// Each term, after its position in the phrase.
        terms: Vec<(u32, String)>,
    },
    /// A set of documents, each with the score 1.
    Filter(Box<Filter>),
    /// The documents that hold a boolean, scored by BM25 as if it were a keyword.
    Flag {
        /// The field's name.
        field: String,
        /// The boolean.
        value: bool,
    },
    /// The matches of a query, each with the score 1.
    Constant(Box<Query>),
    /// Terms that are scored as one: as common as the commonest, and as frequent as all together.
    Synonyms {
        /// The field's name.
        field: String,
        /// The terms.
        terms: Vec<String>,
    },
    /// A phrase with slop, alternatives or an unfinished last word.
    Near(Near),
    /// The documents that hold a term which fits a pattern, with the score 1.
    Pattern {
        /// The field's name.
        field: String,
        /// The pattern.
        pattern: Pattern,
    },
    /// The documents that hold a term near a word.
    Fuzzy(Fuzzy),
    /// The documents that hold a word in one of several fields.
    Blended(Blended),
    /// The documents that match any of several queries, with the best one's score.
    DisMax {
        /// The queries.
        queries: Vec<Query>,
        /// The share of their scores that the others add, from 0 to 1.
        tie_breaker: f32,
    },
    /// The nearest neighbours of a vector, scored by their similarity. A search first finds them
    /// with [`Snapshot::nearest`](crate::Snapshot::nearest), and puts [`Self::Given`] in its place.
    Knn(Box<Knn>),
    /// The documents with these ids, each with its score, which is finite and not negative.
    Given(Vec<(String, f32)>),
    /// A combination of queries.
    Bool(Bool),
    /// A query whose scores are multiplied.
    Boost {
        /// The query.
        query: Box<Query>,
        /// The factor: finite and not negative.
        boost: f32,
    },
}

/// A combination of queries. The score is the sum over the matching `must` and `should` clauses.
///
/// With only `must_not` clauses it matches all other documents, with the score 0.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Bool {
    /// Clauses that have to match.
    pub must: Vec<Query>,
    /// Clauses that have to match, and add nothing to the score.
    pub filter: Vec<Query>,
    /// Clauses that may match.
    pub should: Vec<Query>,
    /// Clauses that must not match.
    pub must_not: Vec<Query>,
    /// How many `should` clauses have to match. Where there are some, and no `must` or `filter`
    /// clause, at least one has to.
    pub minimum_should_match: u32,
}

impl Query {
    /// The most terms that one query may hold.
    pub const MAX_TERMS: usize = 8192;
    /// The deepest that queries may nest.
    pub const MAX_DEPTH: usize = 64;

    /// The documents that hold `term` in `field`.
    pub fn term(field: impl Into<String>, term: impl Into<String>) -> Self {
        Self::Term { field: field.into(), term: term.into() }
    }

    /// The documents whose sparse vector in `field` has one of these terms, scored by the dot product.
    pub fn sparse_vector<T: Into<String>>(
        field: &str,
        weights: impl IntoIterator<Item = (T, f32)>,
    ) -> Self {
        let terms = weights.into_iter().filter(|&(_, weight)| weight != 0.0);
        Self::any_of(terms.map(|(term, weight)| Self::term(field, term).boosted(weight)).collect())
    }

    /// Whether a static rank is added to its scores. It is not to those that vectors or a caller give.
    pub fn gains_static_rank(&self) -> bool {
        match self {
            Self::Knn(_) | Self::Given(_) => false,
            Self::Boost { query, .. } => query.gains_static_rank(),
            Self::Bool(Bool { must, should, .. }) if must.len() + should.len() > 0 => {
                must.iter().chain(should).any(Self::gains_static_rank)
            }
            _ => true,
        }
    }

    /// This query with its scores multiplied by `boost`.
    #[must_use]
    pub fn boosted(self, boost: f32) -> Self {
        if boost == 1.0 { self } else { Self::Boost { query: Box::new(self), boost } }
    }
}

impl From<Bool> for Query {
    fn from(clauses: Bool) -> Self {
        Self::Bool(clauses)
    }
}
