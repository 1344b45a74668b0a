//! Which tokens of a text a query matches.

use std::ops::Range;

use foldhash::fast::RandomState;
use hashbrown::HashMap;

use crate::{Query, Tokens};

/// Bytes of the text that match.
pub(super) struct Mark {
    pub range: Range<usize>,
    /// The number of the query's word.
    pub word: usize,
}

/// What a query looks for. Each distinct term is a numbered *word*.
#[derive(Default)]
pub(super) struct Wanted<'a> {
    words: HashMap<&'a [u8], usize, RandomState>,
    /// By first byte, a bit for each length of a word, which spares most tokens the hashing.
    lengths: Vec<u32>,
    /// By word: whether it matches outside of phrases.
    alone: Vec<bool>,
    /// Each word of each phrase, after its position.
    phrases: Vec<Vec<(u32, usize)>>,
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
            Query::Term { field, term } if counts(field) => {
                let word = self.word(term);
                self.alone[word] = true;
            }
            Query::Phrase { field, terms } if counts(field) => {
                let phrase = terms.iter().map(|(at, term)| (*at, self.word(term))).collect();
                self.phrases.push(phrase);
            }
            Query::Bool(clauses) => {
                let positive = clauses.must.iter().chain(&clauses.should).chain(&clauses.filter);
                positive.for_each(|query| self.add(query, counts));
            }
            Query::Boost { query, .. } => self.add(query, counts),
            _ => {}
        }
    }

    fn word(&mut self, term: &'a str) -> usize {
        self.lengths[usize::from(term.bytes().next().unwrap_or(0))] |= 1 << (term.len() % 32);
        *self.words.entry(term.as_bytes()).or_insert_with(|| {
            self.alone.push(false);
            self.alone.len() - 1
        })
    }

    /// The matches among `tokens`, by their start.
    pub fn marks(&self, tokens: &Tokens) -> Vec<Mark> {
        let (bytes, raw) = tokens.raw();
        // Each token that is a word of the query: its position, the word and its index.
        let mut found = Vec::new();
        for (index, token) in raw.iter().enumerate() {
            let term = &bytes[token.range()];
            if self.lengths[usize::from(term[0])] >> (term.len() % 32) & 1 == 1 {
                found.extend(self.words.get(term).map(|&word| (token.position, word, index)));
            }
        }
        found.sort_unstable();
        let mut marked: Vec<bool> = found.iter().map(|&(_, word, _)| self.alone[word]).collect();
        for phrase in &self.phrases {
            let Some(&(origin, first)) = phrase.first() else { continue };
            for &(start, ..) in found.iter().filter(|token| token.1 == first) {
                let place = |&(at, word): &(u32, usize)| {
                    let key = (start.wrapping_add(at).wrapping_sub(origin), word);
                    found.binary_search_by_key(&key, |token| (token.0, token.1)).ok()
                };
                if phrase.iter().all(|word| place(word).is_some()) {
                    phrase.iter().filter_map(place).for_each(|at| marked[at] = true);
                }
            }
        }
        let mut locator = tokens.locator();
        let marked = found.iter().zip(marked).filter(|(_, marked)| *marked);
        marked.map(|(&(_, word, index), _)| Mark { range: locator.locate(index), word }).collect()
    }
}
