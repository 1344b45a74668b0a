//! Analyzers that are a tokenizer and a row of filters.

use std::sync::Arc;

use super::filter::{self, Filter};
use super::synonyms::Synonyms;
use super::{Analyzer, Tokens};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Tokenizer {
    /// Lucene's, which keeps case.
    Standard,
    Whitespace,
    Keyword,
    Folding,
}

/// An analyzer of a language, or one that the settings define. Its name identifies it in an index.
#[derive(Clone, Debug)]
pub struct Chain {
    pub(super) name: String,
    pub(super) tokenizer: Tokenizer,
    /// All filters, or those before the synonyms.
    pub(super) filters: Vec<Filter>,
    /// The synonyms, and the filters after them.
    pub(super) synonyms: Option<(Synonyms, Vec<Filter>)>,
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

impl Filter {
    /// Whether it changes letters one by one, so that it also applies to a part of a term.
    pub(super) fn normalizes(&self) -> bool {
        matches!(self, Self::Lowercase | Self::TurkishLowercase | Self::AsciiFolding)
    }
}

impl Chain {
    pub(super) fn new(name: &str, tokenizer: Tokenizer, filters: Vec<Filter>) -> Self {
        Self { name: name.to_owned(), tokenizer, filters, synonyms: None }
    }

    /// Applies all filters but the synonyms, which plain tokens cannot hold.
    #[inline(never)]
    pub(super) fn analyze(&self, text: &str, is_query: bool, tokens: &mut Tokens) {
        self.analyze_up_to_synonyms(text, is_query, tokens);
        if let Some((_, filters)) = &self.synonyms {
            tokens.rewrite(|term| filter::apply(filters, term));
        }
    }

    pub(super) fn analyze_up_to_synonyms(&self, text: &str, is_query: bool, tokens: &mut Tokens) {
        let mut filters = &self.filters[..];
        match self.tokenizer {
            Tokenizer::Standard => {
                Analyzer::Standard.analyze(text, tokens);
                match filters {
                    [Filter::Lowercase, rest @ ..] => filters = rest,
                    _ => tokens.restore_case(text),
                }
            }
            Tokenizer::Whitespace => Analyzer::Whitespace.analyze(text, tokens),
            Tokenizer::Keyword => Analyzer::Keyword.analyze(text, tokens),
            Tokenizer::Folding if is_query => Analyzer::Folding.analyze_query(text, tokens),
            Tokenizer::Folding => Analyzer::Folding.analyze(text, tokens),
        }
        tokens.rewrite(|term| filter::apply(filters, term));
    }

    pub(super) fn normalize(&self, text: &str) -> String {
        let mut term = match self.tokenizer {
            Tokenizer::Folding => Analyzer::Folding.normalize(text),
            _ => text.to_owned(),
        };
        let later = self.synonyms.iter().flat_map(|(_, filters)| filters);
        for filter in self.filters.iter().chain(later).filter(|filter| filter.normalizes()) {
            filter::apply(std::slice::from_ref(filter), &mut term);
        }
        term
    }
}
