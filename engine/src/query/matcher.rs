//! Elasticsearch's `match` and its kin, with synonyms, fuzziness, slop and prefixes.

use super::text::{MOST_TERMS, phrase, terms, with_tokens};
use super::{Blended, Bool, Fuzziness, Near, Operator, Pattern, Query};
use crate::{Analyzer, Error, Mapping, Reading, Result, Stretch};

/// The most ways to read one phrase, which synonyms of several words multiply.
const MAX_PHRASE_READINGS: usize = 256;

/// How the words of a text have to occur.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum MatchKind {
    /// Anywhere.
    #[default]
    Words,
    /// Anywhere, and the last is only the start of a word.
    WordsPrefix,
    /// In a row.
    Phrase,
    /// In a row, and the last is only the start of a word.
    PhrasePrefix,
}

/// Turns texts into queries.
#[derive(Clone, Copy)]
pub struct Matcher<'a> {
    /// The fields.
    pub mapping: &'a Mapping,
    /// How the words have to occur.
    pub kind: MatchKind,
    /// Whether all words have to, where they may be anywhere.
    pub operator: Operator,
    /// With [`Operator::Or`] and several words: given their number, how many have to match.
    pub minimum_should_match: &'a dyn Fn(u32) -> u32,
    /// The analyzer to use in place of the field's.
    pub analyzer: Option<&'a Analyzer>,
    /// How far a term may be from a word that is in no phrase.
    pub fuzziness: Option<Fuzziness>,
    /// See [`Near::slop`].
    pub slop: u32,
    /// See [`Near::completions`].
    pub completions: u32,
    /// Whether a synonym of several words is a phrase, or needs only all of its words.
    pub synonym_phrases: bool,
}

type Slots = Vec<(u32, Vec<String>)>;

impl<'a> Matcher<'a> {
    /// Matches any of the words, as `match` does by default.
    pub fn new(mapping: &'a Mapping) -> Self {
        Self {
            mapping,
            kind: MatchKind::Words,
            operator: Operator::Or,
            minimum_should_match: &|_| 0,
            analyzer: None,
            fuzziness: None,
            slop: 0,
            completions: 50,
            synonym_phrases: true,
        }
    }

    /// The query for `text` in `field`, or `None` if the text has no terms.
    ///
    /// # Errors
    ///
    /// [`Error::InvalidQuery`] if synonyms give a phrase too many readings.
    #[inline]
    pub fn query(&self, field: &str, text: &str) -> Result<Option<Query>> {
        if matches!(self.kind, MatchKind::Words | MatchKind::WordsPrefix) {
            return Ok(self.words(field, text));
        }
        let Some(analyzer) = self.analyzer_of(field) else { return Ok(Some(Query::Nothing)) };
        if self.kind == MatchKind::Phrase && self.slop == 0 && !analyzer.has_synonyms() {
            return Ok(with_tokens(analyzer, text, |tokens| phrase(field, tokens)));
        }
        self.phrases(field, &analyzer.stretches(text, MOST_TERMS))
    }

    /// The query of a kind that is no phrase.
    #[inline]
    pub(super) fn words(&self, field: &str, text: &str) -> Option<Query> {
        let Some(analyzer) = self.analyzer_of(field) else { return Some(Query::Nothing) };
        if self.kind == MatchKind::Words && self.fuzziness.is_none() && !analyzer.has_synonyms() {
            return self.join(with_tokens(analyzer, text, |tokens| terms(field, tokens).collect()));
        }
        let stretches = analyzer.stretches(text, MOST_TERMS);
        let clauses = stretches.iter().map(|stretch| {
            // A word that something follows, be it a space or a stop word, is finished.
            let is_prefix =
                self.kind == MatchKind::WordsPrefix && stretch.offsets.end == text.len();
            self.stretch(field, stretch, is_prefix)
        });
        self.join(clauses.collect())
    }

    /// Elasticsearch's `cross_fields`: each word may be in any of the boosted `fields` that share
    /// an analyzer. Gives one query for each analyzer that finds terms in `text`.
    pub fn across(&self, fields: &[(&str, f32)], text: &str, tie_breaker: f32) -> Vec<Query> {
        let mut groups: Vec<(&Analyzer, Vec<(&str, f32)>)> = Vec::new();
        for &(field, boost) in fields {
            let Some(analyzer) = self.analyzer_of(field) else { continue };
            match groups.iter_mut().find(|group| group.0 == analyzer) {
                Some(group) => group.1.push((field, boost)),
                None => groups.push((analyzer, vec![(field, boost)])),
            }
        }
        let queries = groups.iter().filter_map(|(analyzer, fields)| {
            let blend = |stretch: &Stretch| match single_words(stretch) {
                Some(words) if fields.len() > 1 => {
                    let terms = words.iter().flat_map(|word| {
                        fields.iter().map(|&(field, boost)| (field.to_owned(), word.clone(), boost))
                    });
                    Query::Blended(Blended { terms: terms.collect(), tie_breaker })
                }
                _ => {
                    let each = |&(field, boost)| self.stretch(field, stretch, false).boosted(boost);
                    Query::best_of(fields.iter().map(each).collect(), tie_breaker)
                }
            };
            let stretches = analyzer.stretches(text, MOST_TERMS / fields.len() + 1);
            self.join(stretches.iter().map(blend).collect())
        });
        queries.collect()
    }

    #[inline]
    fn analyzer_of(&self, field: &str) -> Option<&'a Analyzer> {
        self.mapping.field(field).map(|field| self.analyzer.unwrap_or(&field.search_analyzer))
    }

    #[inline]
    fn join(&self, mut clauses: Vec<Query>) -> Option<Query> {
        match self.operator {
            _ if clauses.len() < 2 => clauses.pop(),
            Operator::And => Some(Bool { must: clauses, ..Bool::default() }.into()),
            Operator::Or => {
                let minimum_should_match = (self.minimum_should_match)(clauses.len() as u32);
                Some(Bool { should: clauses, minimum_should_match, ..Bool::default() }.into())
            }
        }
    }

    /// The clause for one word, or for the words that a rule took together.
    fn stretch(&self, field: &str, stretch: &Stretch, is_prefix: bool) -> Query {
        if let Some(terms @ [_, _, ..]) = single_words(stretch).as_deref().filter(|_| !is_prefix) {
            return Query::Synonyms { field: field.to_owned(), terms: terms.to_vec() };
        }
        let reading = |Reading { terms, .. }: &Reading| {
            if terms.len() > 1 && self.synonym_phrases {
                let slots = terms.iter().map(|(at, term)| (*at, vec![term.clone()]));
                return near(field, slots.collect(), 0, is_prefix.then_some(self.completions));
            }
            let words = terms.iter().enumerate().map(|(index, (_, term))| match self.fuzziness {
                _ if is_prefix && index + 1 == terms.len() => {
                    Query::pattern(field, Pattern::prefix(term))
                }
                Some(fuzziness) => Query::fuzzy(field, term, fuzziness),
                None => Query::term(field, term),
            });
            Self { operator: Operator::And, ..*self }
                .join(words.collect())
                .unwrap_or(Query::Nothing)
        };
        Query::any_of(stretch.readings.iter().map(reading).collect())
    }

    /// One phrase for each way through the synonyms of several words.
    fn phrases(&self, field: &str, stretches: &[Stretch]) -> Result<Option<Query>> {
        let Some(first) = stretches.first() else { return Ok(None) };
        // Each phrase so far, and the position after it.
        let (mut phrases, mut end) = (vec![(Slots::new(), 0)], first.positions.start);
        for stretch in stretches {
            let gap = stretch.positions.start.saturating_sub(end);
            end = stretch.positions.end;
            let ways: Vec<(Slots, u32)> = match single_words(stretch) {
                Some(words) => vec![(vec![(0, words)], 1)],
                None => {
                    let slot = |(at, term): &(u32, String)| (*at, vec![term.clone()]);
                    let way = |way: &Reading| (way.terms.iter().map(slot).collect(), way.len);
                    stretch.readings.iter().map(way).collect()
                }
            };
            let count = phrases.len() * ways.len();
            if count > MAX_PHRASE_READINGS || (count > 1 && phrases[0].0.len() * count > MOST_TERMS)
            {
                return Err(Error::InvalidQuery(format!(
                    "synonyms give a phrase more than {MAX_PHRASE_READINGS} readings or {} terms",
                    Query::MAX_TERMS
                )));
            }
            phrases =
                phrases.into_iter().flat_map(|own| std::iter::repeat_n(own, ways.len())).collect();
            for ((slots, next), (way, len)) in phrases.iter_mut().zip(ways.iter().cycle()) {
                slots.extend(way.iter().map(|(at, terms)| (*next + gap + at, terms.clone())));
                *next += gap + len;
            }
        }
        let completions = (self.kind == MatchKind::PhrasePrefix).then_some(self.completions);
        let phrases =
            phrases.into_iter().map(|(slots, _)| near(field, slots, self.slop, completions));
        Ok(Some(Query::any_of(phrases.collect())))
    }
}

/// The distinct terms of a stretch whose readings are all one word.
fn single_words(stretch: &Stretch) -> Option<Vec<String>> {
    let words = stretch.readings.iter().map(|way| (way.len == 1).then(|| way.terms[0].1.clone()));
    let mut words: Vec<_> = words.collect::<Option<_>>()?;
    words.sort_unstable();
    words.dedup();
    Some(words)
}

/// The simplest query that does what a [`Near`] of these does.
fn near(field: &str, mut slots: Slots, slop: u32, completions: Option<u32>) -> Query {
    let (field, is_plain) = (field.to_owned(), slots.iter().all(|(_, terms)| terms.len() == 1));
    match (slots.len(), completions) {
        (1, None) if is_plain => Query::Term { field, term: slots[0].1.remove(0) },
        (1, None) => Query::Synonyms { field, terms: slots.remove(0).1 },
        (_, None) if is_plain && slop == 0 => {
            let terms = slots.into_iter().map(|(at, mut terms)| (at, terms.remove(0)));
            Query::Phrase { field, terms: terms.collect() }
        }
        _ => Query::Near(Near { field, slots, slop, completions }),
    }
}
