//! Finds where a query matches in a text, and the fragments that show it best.
//!
//! The text is analyzed again, so nothing is stored for it, and no index is needed.

mod fragments;
mod marks;
#[cfg(test)]
mod tests;

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::{Analyzer, Mapping, Query, Tokens};
use marks::Wanted;

/// Highlights one query's matches in the texts of one field.
///
/// ```
/// use nostos_engine::{FragmentOptions, Highlighter, Mapping, Query};
///
/// let body = serde_json::json!({"mappings": {"properties": {"text": {"type": "text"}}}});
/// let mapping = Mapping::parse(&body)?;
/// let query = Query::search_box(&mapping, "\"long way\"");
/// let text = "A long war. The long way home.";
/// let options = FragmentOptions { size: 20, count: 1 };
/// let best = &Highlighter::new(&mapping, &query, "text").fragments(text, options)[0];
/// assert_eq!(&text[best.range.clone()], "The long way home.");
/// assert_eq!(best.matches, [16..20, 21..24]);
/// # Ok::<(), nostos_engine::Error>(())
/// ```
pub struct Highlighter<'a> {
    analyzer: Option<&'a Analyzer>,
    wanted: Wanted<'a>,
    tokens: Tokens,
}

/// How a text is cut into fragments.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FragmentOptions {
    /// About how many characters a fragment has. Words are not cut. With 0, it is a sentence.
    pub size: usize,
    /// The most fragments to return. With 0, the whole text is one.
    pub count: usize,
}

/// A part of a text, with the matches in it. All ranges are bytes of the whole text.
#[derive(Clone, Debug, PartialEq)]
pub struct Fragment {
    /// The part.
    pub range: Range<usize>,
    /// The matches: ascending, apart from one another, and within `range`.
    pub matches: Vec<Range<usize>>,
    /// Higher for a fragment with more of the query's words, and for an earlier one.
    pub score: f32,
}

impl<'a> Highlighter<'a> {
    /// Highlights what `query` looks for in `field`.
    pub fn new(mapping: &'a Mapping, query: &'a Query, field: &str) -> Self {
        Self::with(mapping, field, Wanted::new(query, Some(field)))
    }

    /// Highlights in `field` what `query` looks for in any field.
    pub fn of_any_field(mapping: &'a Mapping, query: &'a Query, field: &str) -> Self {
        Self::with(mapping, field, Wanted::new(query, None))
    }

    fn with(mapping: &'a Mapping, field: &str, wanted: Wanted<'a>) -> Self {
        let analyzer = mapping.field(field).map(|field| &field.analyzer);
        Self {
            analyzer: analyzer.filter(|_| !wanted.is_empty()),
            wanted,
            tokens: Tokens::default(),
        }
    }

    /// Whether the query looks for nothing here, so that no text has a fragment.
    pub fn is_idle(&self) -> bool {
        self.analyzer.is_none()
    }

    /// The best fragments of `text`, in the order of the text. None if nothing matches.
    pub fn fragments(&mut self, text: &str, options: FragmentOptions) -> Vec<Fragment> {
        let Some(analyzer) = self.analyzer else { return Vec::new() };
        analyzer
            .analyze(&text[..text.floor_char_boundary(Analyzer::MAX_TEXT_BYTES)], &mut self.tokens);
        fragments::best(text, &self.wanted.marks(&self.tokens), options)
    }
}

impl Fragment {
    /// The start of `text`, up to the first end of a word after `size` characters. It stands in
    /// where nothing matches.
    pub fn opening(text: &str, size: usize) -> Self {
        let start = text.len() - text.trim_start().len();
        let end = fragments::word_end(text, fragments::after(text, start, size));
        Self {
            range: start..start + text[start..end].trim_end().len(),
            matches: Vec::new(),
            score: 0.0,
        }
    }

    /// The fragment's text in pieces, each with whether it is a match.
    pub fn pieces<'t>(&self, text: &'t str) -> impl Iterator<Item = (&'t str, bool)> {
        let ends = self.matches.iter().flat_map(|found| [(found.start, false), (found.end, true)]);
        let mut start = self.range.start;
        ends.chain([(self.range.end, false)])
            .map(move |(end, is_match)| (&text[std::mem::replace(&mut start, end)..end], is_match))
            .filter(|(piece, _)| !piece.is_empty())
    }
}
