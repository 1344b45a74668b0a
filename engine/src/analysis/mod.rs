//! Turns text into terms.
//!
//! Each analyzer is defined by a *step* function, which reads one word or skips one character and
//! keeps no state. [`ascii`] reads runs of ASCII a window at a time, and leaves the rest to it.

mod ascii;
mod chain;
mod class;
mod definitions;
mod filter;
mod fold;
mod folding;
mod language;
mod lucene;
mod lucene_class;
mod offsets;
mod stem;
mod synonyms;
mod table;
#[cfg(test)]
mod tests;
mod tokens;
mod words;

use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

pub use chain::Chain;
pub(crate) use definitions::{Definitions, NORMALIZER};
use language::Language;
pub use synonyms::{Reading, Stretch};
pub(crate) use tokens::Token;
pub use tokens::{MAX_TERM_BYTES, Tokens};

/// A way of turning text into terms.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub enum Analyzer {
    /// Unicode words with case, accents and widths folded. Scripts written without spaces give
    /// each character and each pair of neighbours.
    #[default]
    Folding,
    /// Lucene's `StandardAnalyzer`, without stop words.
    Standard,
    /// Lucene's `WhitespaceAnalyzer`.
    Whitespace,
    /// The whole value as one term.
    Keyword,
    /// A tokenizer and filters, such as `english`.
    Chain(Arc<Chain>),
}

impl Serialize for Analyzer {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}

impl<'de> Deserialize<'de> for Analyzer {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let name = String::deserialize(deserializer)?;
        // The mapping that it is read with puts the right analyzer in the place of this one.
        Ok(Chain::new(&name, chain::Tokenizer::Keyword, Vec::new()).into())
    }
}

impl Analyzer {
    /// Rises whenever some text comes to give other tokens.
    pub const VERSION: u32 = 1;

    /// The longest text that is analyzed. Folded, it still fits the tokens' 32-bit offsets.
    pub const MAX_TEXT_BYTES: usize = 256 << 20;

    /// The built-in analyzer of that name.
    pub fn named(name: &str) -> Option<Self> {
        let plain = [Self::Folding, Self::Standard, Self::Whitespace, Self::Keyword];
        let plain = plain.into_iter().find(|analyzer| analyzer.name() == name);
        plain.or_else(|| Language::named(name).map(Language::analyzer))
    }

    /// The name that a mapping knows it by.
    pub fn name(&self) -> &str {
        match self {
            Self::Folding => "folding",
            Self::Standard => "standard",
            Self::Whitespace => "whitespace",
            Self::Keyword => "keyword",
            Self::Chain(chain) => &chain.name,
        }
    }

    /// Whether its tokenizer tells words and numbers from other text.
    pub fn finds_words(&self) -> bool {
        use chain::Tokenizer::{Folding, Standard};
        match self {
            Self::Chain(chain) => matches!(chain.tokenizer, Folding | Standard),
            plain => matches!(plain, Self::Folding | Self::Standard),
        }
    }

    /// Replaces the contents of `tokens` with the tokens of `text`.
    ///
    /// ```
    /// use nostos_engine::{Analyzer, Tokens};
    ///
    /// let mut tokens = Tokens::default();
    /// Analyzer::Folding.analyze("Crème Brûlée", &mut tokens);
    /// assert!(tokens.iter().eq([(0, "creme"), (1, "brulee")]));
    /// ```
    ///
    /// # Panics
    ///
    /// If `text` is longer than [`Self::MAX_TEXT_BYTES`], which no document's value is.
    pub fn analyze(&self, text: &str, tokens: &mut Tokens) {
        assert!(text.len() <= Self::MAX_TEXT_BYTES, "the text is too long to analyze");
        tokens.reset(text, matches!(self, Self::Folding | Self::Standard));
        match self {
            Self::Folding => ascii::scan(text, tokens, ascii::words, folding::step),
            Self::Standard => ascii::scan(text, tokens, ascii::words, lucene::standard_step),
            Self::Whitespace => {
                ascii::scan(text, tokens, ascii::non_spaces, lucene::whitespace_step)
            }
            Self::Keyword => tokens.push_whole(text.len()),
            Self::Chain(chain) => return chain.analyze(text, false, tokens),
        }
        tokens.pad();
    }

    /// Like [`Self::analyze`], for the text of a query: a character that is part of a pair is not
    /// searched for alone, since it would match documents that have nothing to do with the word.
    pub fn analyze_query(&self, text: &str, tokens: &mut Tokens) {
        if let Self::Chain(chain) = self {
            return chain.analyze(text, true, tokens);
        }
        self.analyze(text, tokens);
        tokens.drop_paired_characters();
    }

    /// `text` with the case and accents of this analyzer's terms, but neither split nor stemmed.
    pub fn normalize(&self, text: &str) -> String {
        match self {
            Self::Folding => text.split(' ').map(fold::folded).collect::<Vec<_>>().join(" "),
            Self::Standard => filter::lowercase(text),
            Self::Whitespace | Self::Keyword => text.to_owned(),
            Self::Chain(chain) => chain.normalize(text),
        }
    }
}
