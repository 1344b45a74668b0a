//! Turns text into terms.
//!
//! Each analyzer is defined by a *step* function, which reads one word or skips one character and
//! keeps no state. [`ascii`] reads runs of ASCII a window at a time, and leaves the rest to it.

mod ascii;
mod class;
mod fold;
mod folding;
mod lucene;
mod lucene_class;
mod table;
#[cfg(test)]
mod tests;
mod tokens;
mod words;

use serde::{Deserialize, Serialize};

pub(crate) use tokens::Token;
pub use tokens::{MAX_TERM_BYTES, Tokens};

/// A way of turning text into terms.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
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
}

impl Analyzer {
    /// Rises whenever some text comes to give other tokens.
    pub const VERSION: u32 = 1;

    /// The longest text that is analyzed. Folded, it still fits the tokens' 32-bit offsets.
    pub const MAX_TEXT_BYTES: usize = 256 << 20;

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
    pub fn analyze(self, text: &str, tokens: &mut Tokens) {
        assert!(text.len() <= Self::MAX_TEXT_BYTES, "the text is too long to analyze");
        tokens.reset(text, matches!(self, Self::Folding | Self::Standard));
        match self {
            Self::Folding => ascii::scan(text, tokens, ascii::words, folding::step),
            Self::Standard => ascii::scan(text, tokens, ascii::words, lucene::standard_step),
            Self::Whitespace => {
                ascii::scan(text, tokens, ascii::non_spaces, lucene::whitespace_step)
            }
            Self::Keyword => tokens.push_word(0..text.len()),
        }
        tokens.pad();
    }

    /// Like [`Self::analyze`], for the text of a query: a character that is part of a pair is not
    /// searched for alone, since it would match documents that have nothing to do with the word.
    pub fn analyze_query(self, text: &str, tokens: &mut Tokens) {
        self.analyze(text, tokens);
        tokens.drop_paired_characters();
    }
}
