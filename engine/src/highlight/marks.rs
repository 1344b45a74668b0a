//! Which tokens of a text a query matches.

use std::ops::Range;

use foldhash::fast::RandomState;
use hashbrown::HashMap;

use crate::query::{Automaton, Levenshtein, Proximity};
use crate::{Blended, Filter, Fuzzy, Near, Pattern, Query, Tokens};

/// Bytes of the text that match.
pub(super) struct Mark {
    pub range: Range<usize>,
    /// The number of the query's word.
    pub word: usize,
}

/// What a query looks for. Each distinct term, and each pattern, is a numbered *word*.
#[derive(Default)]
pub(super) struct Wanted<'a> {
    terms: HashMap<&'a [u8], usize, RandomState>,
    /// By first byte, a bit for each length of a term, which spares most tokens the hashing.
    lengths: Vec<u32>,
    patterns: Vec<(Test<'a>, usize)>,
    /// By word: whether it matches outside of phrases.
    alone: Vec<bool>,
    phrases: Vec<Phrase>,
}

enum Test<'a> {
    Prefix(&'a str),
    Pattern(&'a Pattern),
    Fuzzy(Levenshtein),
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Phrase {
    /// Each position, and the words that may stand there.
    slots: Vec<(u32, Vec<usize>)>,
    slop: u32,
}

/// A token that is a word of the query.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Found {
    word: usize,
    position: u32,
    token: usize,
}

impl<'a> Wanted<'a> {
    pub fn new(query: &'a Query, field: Option<&str>) -> Self {
        let mut wanted = Self { lengths: vec![0; 256], ..Self::default() };
        wanted.add(query, &|name| field.is_none_or(|field| field == name));
        wanted.phrases.sort_unstable();
        wanted.phrases.dedup();
        wanted
    }

    pub fn is_empty(&self) -> bool {
        self.alone.is_empty()
    }

    fn add(&mut self, query: &'a Query, counts: &impl Fn(&str) -> bool) {
        match query {
            Query::Term { field, term } if counts(field) => _ = self.term(term, true),
            Query::Synonyms { field, terms } if counts(field) => {
                terms.iter().for_each(|term| _ = self.term(term, true));
            }
            Query::Blended(Blended { terms, .. }) => {
                terms
                    .iter()
                    .filter(|own| counts(&own.0))
                    .for_each(|own| _ = self.term(&own.1, true));
            }
            Query::Pattern { field, pattern } if counts(field) => {
                self.pattern(Test::Pattern(pattern), true);
            }
            Query::Fuzzy(Fuzzy { field, term, fuzziness }) if counts(field) => {
                self.pattern(Test::Fuzzy(Levenshtein::new(term, fuzziness)), true);
            }
            Query::Phrase { field, terms } if counts(field) => {
                let slots =
                    terms.iter().map(|(at, term)| (*at, vec![self.term(term, false)])).collect();
                self.phrases.push(Phrase { slots, slop: 0 });
            }
            Query::Filter(filter) => {
                if let Filter::Terms { field, terms } = &**filter
                    && counts(field)
                {
                    terms.iter().for_each(|term| _ = self.term(term, true));
                }
            }
            Query::Near(near) if counts(&near.field) => self.add_near(near),
            Query::Bool(clauses) => {
                let positive = clauses.must.iter().chain(&clauses.should).chain(&clauses.filter);
                positive.for_each(|query| self.add(query, counts));
            }
            other => other.children().for_each(|query| self.add(query, counts)),
        }
    }

    fn add_near(&mut self, near: &'a Near) {
        let slot = |(index, (at, terms)): (usize, &'a (u32, Vec<String>))| {
            let word = |term: &'a String| match near.completions {
                Some(_) if index + 1 == near.slots.len() => self.pattern(Test::Prefix(term), false),
                _ => self.term(term, false),
            };
            (*at, terms.iter().map(word).collect())
        };
        let slots = near.slots.iter().enumerate().map(slot).collect();
        self.phrases.push(Phrase { slots, slop: near.slop });
    }

    fn term(&mut self, term: &'a str, alone: bool) -> usize {
        self.lengths[usize::from(term.bytes().next().unwrap_or(0))] |= 1 << (term.len() % 32);
        let word = *self.terms.entry(term.as_bytes()).or_insert(self.alone.len());
        self.alone.resize(self.alone.len().max(word + 1), false);
        self.alone[word] |= alone;
        word
    }

    fn pattern(&mut self, test: Test<'a>, alone: bool) -> usize {
        self.patterns.push((test, self.alone.len()));
        self.alone.push(alone);
        self.alone.len() - 1
    }

    /// The matches among `tokens`, by their start.
    pub fn marks(&self, tokens: &Tokens) -> Vec<Mark> {
        let mut found = self.find(tokens);
        let mut marked: Vec<_> = found.iter().copied().filter(|own| self.alone[own.word]).collect();
        if !self.phrases.is_empty() {
            found.sort_unstable();
            self.phrases.iter().for_each(|phrase| phrase.mark(&found, &mut marked));
        }
        marked.sort_unstable_by_key(|own| (own.token, own.word));
        marked.dedup_by_key(|own| own.token);
        let mut locator = tokens.locator();
        marked.iter().map(|own| Mark { range: locator.locate(own.token), word: own.word }).collect()
    }

    fn find(&self, tokens: &Tokens) -> Vec<Found> {
        let ((bytes, raw), mut found) = (tokens.raw(), Vec::new());
        for (token, own) in raw.iter().enumerate() {
            let (term, position) = (&bytes[own.range()], own.position);
            if self.lengths[usize::from(term[0])] >> (term.len() % 32) & 1 == 1 {
                found.extend(self.terms.get(term).map(|&word| Found { word, position, token }));
            }
        }
        for (test, word) in &self.patterns {
            let passing = tokens.iter().enumerate().filter(|(_, (_, term))| match test {
                Test::Prefix(prefix) => term.starts_with(prefix),
                Test::Pattern(pattern) => pattern.is_match(term),
                Test::Fuzzy(automaton) => automaton.matches(term).is_some(),
            });
            found.extend(passing.map(|(token, (position, _))| Found {
                word: *word,
                position,
                token,
            }));
        }
        found
    }
}

impl Phrase {
    /// Adds the tokens of its matches to `marked`. `found` is sorted.
    fn mark(&self, found: &[Found], marked: &mut Vec<Found>) {
        let (mut tokens, mut ranges) = (Vec::new(), Vec::new());
        for (_, words) in &self.slots {
            let start = tokens.len();
            for &word in words {
                let from = &found[found.partition_point(|own| own.word < word)..];
                tokens.extend(from.iter().take_while(|own| own.word == word));
            }
            if tokens.len() == start {
                return;
            }
            tokens[start..].sort_unstable_by_key(|own: &Found| own.position);
            ranges.push(start..tokens.len());
        }
        let positions: Vec<_> = tokens.iter().map(|own| own.position).collect();
        let mut unread = ranges.clone();
        Proximity::new(&self.slots, self.slop).matches(&positions, ranges.into_iter(), |starts| {
            for ((offset, _), unread) in self.slots.iter().zip(&mut unread) {
                let start = |at: usize| i64::from(positions[at]) - i64::from(*offset);
                for at in unread.clone().take_while(|&at| start(at) <= *starts.end()) {
                    marked.extend(starts.contains(&start(at)).then_some(tokens[at]));
                    unread.start += 1;
                }
            }
        });
    }
}
