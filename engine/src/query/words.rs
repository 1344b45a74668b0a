//! The leaves of the query tree that stand for more than given terms at given places.

use serde::{Deserialize, Serialize};

use super::filter::equal_to;
use super::{Pattern, Query};
use crate::{DateReading, FieldKind, Mapping};

/// A phrase whose words may have alternatives, or be some way from their places.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Near {
    /// The field's name.
    pub field: String,
    /// Each word's position in the phrase, ascending, and the terms that may stand there.
    pub slots: Vec<(u32, Vec<String>)>,
    /// By how many moves of one position a match may differ from the phrase.
    pub slop: u32,
    /// If set, the last slot's terms are prefixes, of up to this many terms: the first in order.
    pub completions: Option<u32>,
}

/// The terms within a few edits of a word. Each is scored as if it were as common as the commonest,
/// so that a rare misspelling does not win, and less the further it is from the word.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Fuzzy {
    /// The field's name.
    pub field: String,
    /// The word.
    pub term: String,
    /// How far a term may be from it.
    pub fuzziness: Fuzziness,
}

/// How far a term may be from a word.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Fuzziness {
    /// From how many characters on a word may have one edit, and two.
    pub edits_from: [u32; 2],
    /// How many of its first characters may not be edited.
    pub prefix_length: u32,
    /// Whether swapping two neighbours is one edit.
    pub transpositions: bool,
    /// The most terms to search for: the nearest.
    pub max_expansions: u32,
}

/// One word in several fields, scored in each as if it were as common as in the commonest.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Blended {
    /// Each field's name, its term and its boost.
    pub terms: Vec<(String, String, f32)>,
    /// The share of their scores that all fields but the best add.
    pub tie_breaker: f32,
}

impl Near {
    /// Says what is wrong with it, if anything.
    pub(crate) fn check(&self) -> Result<(), String> {
        if self.slots.len() > Query::MAX_NEAR_WORDS {
            let most = Query::MAX_NEAR_WORDS;
            return Err(format!(
                "a phrase with slop, synonyms or a prefix has more than {most} words"
            ));
        }
        let ascends = self.slots.is_sorted_by(|a, b| a.0 < b.0);
        ascends.then_some(()).ok_or_else(|| "the positions of a phrase do not ascend".into())
    }
}

impl Fuzziness {
    /// No edit up to two characters, one up to five, and two beyond.
    pub const AUTO: Self =
        Self { edits_from: [3, 6], prefix_length: 0, transpositions: true, max_expansions: 50 };

    /// This, with the same number of edits for every word. More than two count as two.
    #[must_use]
    pub fn with_edits(self, edits: u32) -> Self {
        Self { edits_from: [1, 2].map(|step| if edits >= step { 0 } else { u32::MAX }), ..self }
    }

    /// The edits that `word` may have.
    pub fn edits(&self, word: &str) -> usize {
        let len = word.chars().count();
        self.edits_from.iter().filter(|&&least| len >= least as usize).count()
    }
}

impl Query {
    /// The most prefix, wildcard and fuzzy words that one query may hold.
    pub const MAX_PATTERNS: usize = 1024;
    /// The most words of a [`Near`].
    pub const MAX_NEAR_WORDS: usize = 256;

    /// The documents that hold a term within `fuzziness` of `term`.
    pub fn fuzzy(field: &str, term: &str, fuzziness: Fuzziness) -> Self {
        match fuzziness.edits(term) {
            0 => Self::term(field, term),
            _ => Self::Fuzzy(Fuzzy { field: field.to_owned(), term: term.to_owned(), fuzziness }),
        }
    }

    /// The documents that hold a term which fits `pattern`, with the score 1.
    pub fn pattern(field: &str, pattern: Pattern) -> Self {
        Self::Pattern { field: field.to_owned(), pattern }
    }

    /// `words` if the field has terms, the value that `text` stands for if it has numbers, dates or
    /// booleans, and either if it has both. One keyword scores 1.
    ///
    /// # Errors
    ///
    /// [`Error::InvalidQuery`](crate::Error::InvalidQuery) if the field can hold no such text.
    pub fn words_or_value(
        mapping: &Mapping,
        field: &str,
        words: Self,
        text: &str,
    ) -> crate::Result<Self> {
        match mapping.field(field).map(|field| (field.kind, field.numbers)) {
            Some((FieldKind::Keyword, _)) if matches!(words, Self::Term { .. }) => {
                Ok(words.constant())
            }
            Some((FieldKind::Boolean, _)) => {
                let number = mapping.number(field, text, &DateReading::default(), false)?;
                Ok(Self::Flag { field: field.to_owned(), value: number.as_f64() != 0.0 })
            }
            Some((_, Some(_))) => {
                Self::or_numbers(mapping, field, words, equal_to(mapping, field, &[text]))
            }
            _ => Ok(words),
        }
    }

    /// The simplest query that does what a [`Query::DisMax`] of these does.
    pub fn best_of(mut queries: Vec<Self>, tie_breaker: f32) -> Self {
        queries.retain(|query| !matches!(query, Self::Nothing));
        if queries.len() < 2 || tie_breaker == 1.0 {
            return Self::any_of(queries);
        }
        Self::DisMax { queries, tie_breaker }
    }

    /// The queries that this one is made of.
    #[inline]
    pub fn children(&self) -> impl Iterator<Item = &Self> {
        let lists: [&[Self]; 4] = match self {
            Self::Bool(all) => [&all.must, &all.should, &all.filter, &all.must_not],
            Self::Boost { query, .. } | Self::Constant(query) => {
                [std::slice::from_ref(query), &[], &[], &[]]
            }
            Self::DisMax { queries, .. } => [queries, &[], &[], &[]],
            _ => [&[]; 4],
        };
        lists.into_iter().flatten()
    }

    pub(crate) fn children_mut(&mut self) -> impl Iterator<Item = &mut Self> {
        let lists: [&mut [Self]; 4] = match self {
            Self::Bool(all) => [&mut all.must, &mut all.should, &mut all.filter, &mut all.must_not],
            Self::Boost { query, .. } | Self::Constant(query) => {
                [std::slice::from_mut(query), &mut [], &mut [], &mut []]
            }
            Self::DisMax { queries, .. } => [queries, &mut [], &mut [], &mut []],
            _ => Default::default(),
        };
        lists.into_iter().flatten()
    }

    /// The number of its terms and other leaves, before any are expanded.
    pub fn size(&self) -> usize {
        match self {
            Self::Phrase { terms, .. } => terms.len(),
            Self::Synonyms { terms, .. } => terms.len(),
            Self::Blended(blended) => blended.terms.len(),
            Self::Near(near) => near.slots.iter().map(|(_, terms)| terms.len()).sum(),
            _ => self.children().map(Self::size).sum::<usize>().max(1),
        }
    }
}
