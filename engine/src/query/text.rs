//! Queries made from text, by the analyzer of their field.

use std::cell::RefCell;

use super::{Bool, MatchKind, Matcher, Query};
use crate::{Analyzer, Mapping, Tokens};

/// After a longer text, the thread gives its buffers back.
const KEPT_TEXT_BYTES: usize = 1 << 16;

/// How many of a text's terms have to match.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Operator {
    /// Any of them.
    #[default]
    Or,
    /// All of them.
    And,
}

impl Query {
    /// Elasticsearch's `match`: the documents that hold the terms of `text` in `field`. See
    /// [`Matcher`] for the options.
    pub fn matching(
        mapping: &Mapping,
        field: &str,
        text: &str,
        operator: Operator,
        minimum_should_match: impl Fn(u32) -> u32,
    ) -> Self {
        let minimum_should_match = &minimum_should_match;
        let matcher = Matcher { operator, minimum_should_match, ..Matcher::new(mapping) };
        matcher.words(field, text).unwrap_or(Self::Nothing)
    }

    /// Elasticsearch's `match_phrase`: the documents that hold the terms of `text` in a row. If
    /// synonyms give it too many readings, it is searched for without them.
    pub fn phrase(mapping: &Mapping, field: &str, text: &str) -> Self {
        let plain =
            |_| with_tokens(&mapping.field(field)?.search_analyzer, text, |all| phrase(field, all));
        let matcher = Matcher { kind: MatchKind::Phrase, ..Matcher::new(mapping) };
        matcher.query(field, text).unwrap_or_else(plain).unwrap_or(Self::Nothing)
    }

    /// The simplest query that sums `clauses`.
    pub fn any_of(mut clauses: Vec<Self>) -> Self {
        if clauses.len() > 1 {
            return Bool { should: clauses, ..Bool::default() }.into();
        }
        clauses.pop().unwrap_or(Self::Nothing)
    }
}

/// Lends `read` the tokens of a query's text.
#[inline]
pub(super) fn with_tokens<T>(
    analyzer: &Analyzer,
    text: &str,
    read: impl FnOnce(&Tokens) -> T,
) -> T {
    thread_local!(static TOKENS: RefCell<Tokens> = RefCell::default());
    TOKENS.with_borrow_mut(|tokens| {
        analyzer.analyze_query(text, tokens);
        let result = read(tokens);
        if text.len() > KEPT_TEXT_BYTES {
            *tokens = Tokens::default();
        }
        result
    })
}

/// One more term than a search takes is enough to have it refused.
pub(super) const MOST_TERMS: usize = Query::MAX_TERMS + 1;

pub(super) fn terms(field: &str, tokens: &Tokens) -> impl Iterator<Item = Query> {
    tokens.iter().take(MOST_TERMS).map(move |(_, term)| Query::term(field, term))
}

/// The phrase of `tokens`, or their only term.
pub(super) fn phrase(field: &str, tokens: &Tokens) -> Option<Query> {
    let (first, term) = tokens.iter().next()?;
    if tokens.len() == 1 {
        return Some(Query::term(field, term));
    }
    let terms = tokens.iter().take(MOST_TERMS).map(|(at, term)| (at - first, term.to_owned()));
    Some(Query::Phrase { field: field.to_owned(), terms: terms.collect() })
}
