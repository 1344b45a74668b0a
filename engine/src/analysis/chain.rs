//! Analyzers that are a tokenizer and a row of filters.

use std::sync::Arc;

use super::filter::{self, Filter};
use super::{Analyzer, Tokens};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Tokenizer {
    /// Lucene's, which keeps case.
    Standard,
}

/// An analyzer of a language, or one that the settings define. Its name identifies it in an index.
#[derive(Clone, Debug)]
pub struct Chain {
    pub(super) name: String,
    tokenizer: Tokenizer,
    filters: Vec<Filter>,
}

impl PartialEq for Chain {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl From<Chain> for Analyzer {
    fn from(chain: Chain) -> Self {
        Self::Chain(Arc::new(chain))
    }
}

impl Chain {
    pub(super) fn new(name: &str, tokenizer: Tokenizer, filters: Vec<Filter>) -> Self {
        Self { name: name.to_owned(), tokenizer, filters }
    }

    #[inline(never)]
    pub(super) fn analyze(&self, text: &str, tokens: &mut Tokens) {
        let mut filters = &self.filters[..];
        match self.tokenizer {
            Tokenizer::Standard => Analyzer::Standard.analyze(text, tokens),
        }
        match filters {
            [Filter::Lowercase, rest @ ..] => filters = rest,
            _ => tokens.restore_case(text),
        }
        tokens.rewrite(|term| filter::apply(filters, term));
    }
}
