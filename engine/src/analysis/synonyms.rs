//! Synonyms: their rules, and the alternative readings that they give a query's text.

use std::collections::HashMap;
use std::ops::Range;

use super::chain::Chain;
use super::{Analyzer, Tokens, filter};

/// Terms, each after its distance from the first.
type Phrase = Vec<(u32, String)>;

/// The most words on one side of a rule's comma.
const MAX_WORDS: usize = 32;

/// A piece of a query's text, with all the ways to read it.
#[derive(Clone, Debug, PartialEq)]
pub struct Stretch {
    /// The positions that it takes in the text.
    pub positions: Range<u32>,
    /// Its bytes in the text.
    pub offsets: Range<usize>,
    /// One at least. The text's own comes last, unless a rule replaces it.
    pub readings: Vec<Reading>,
}

/// One way to read a [`Stretch`].
#[derive(Clone, Debug, PartialEq)]
pub struct Reading {
    /// One term at least, each after its position in the reading.
    pub terms: Vec<(u32, String)>,
    /// The number of its positions, stop words included.
    pub len: u32,
    /// Whether a rule brought it.
    pub is_synonym: bool,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Synonyms {
    /// What each rule gives.
    outputs: Vec<Vec<Phrase>>,
    /// The rules that a phrase sets off.
    rules: HashMap<Phrase, Vec<usize>>,
    /// For each first term, the most terms of such a phrase.
    longest: HashMap<String, usize>,
}

impl Synonyms {
    /// Adds a rule in Solr's form, or says what is wrong with it. `chain` analyzes its words.
    pub fn add(&mut self, rule: &str, expands: bool, chain: &Chain) -> Result<(), &'static str> {
        if rule.trim().is_empty() || rule.starts_with('#') {
            return Ok(());
        }
        let mut tokens = Tokens::default();
        let mut phrase = |text: &String| {
            chain.analyze_up_to_synonyms(text, true, &mut tokens);
            match tokens.len() {
                0 => Err("has a part that gives no terms"),
                1..=MAX_WORDS => Ok(relative(tokens.iter())),
                _ => Err("has a part of more than 32 terms"),
            }
        };
        let sides = split(rule);
        let sides = sides.iter().map(|side| side.iter().map(&mut phrase).collect());
        let sides: Vec<Vec<Phrase>> = sides.collect::<Result<_, _>>()?;
        let (inputs, outputs) = match &sides[..] {
            [inputs, outputs] => (inputs, &outputs[..]),
            [alike] if expands => (alike, &alike[..]),
            [alike] => (alike, &alike[..1]),
            _ => return Err("has more than one =>"),
        };
        for input in inputs {
            let longest = self.longest.entry(input[0].1.clone()).or_default();
            *longest = input.len().max(*longest);
            self.rules.entry(input.clone()).or_default().push(self.outputs.len());
        }
        self.outputs.push(outputs.to_vec());
        Ok(())
    }

    /// The longest start of `tokens` that has rules: its number of tokens, and its readings.
    fn read(&self, tokens: &[(u32, &str)]) -> Option<(usize, Vec<Reading>)> {
        let mut own = relative(tokens.iter().copied().take(*self.longest.get(tokens[0].1)?));
        while !self.rules.contains_key(&own) {
            own.pop()?;
        }
        let mut phrases: Vec<_> =
            self.rules[&own].iter().flat_map(|&rule| &self.outputs[rule]).collect();
        phrases.sort_by_key(|&phrase| (*phrase == own, phrase));
        phrases.dedup();
        let reading = |phrase: &Phrase| Reading::new(phrase.clone(), *phrase != own);
        Some((own.len(), phrases.into_iter().map(reading).collect()))
    }
}

impl Reading {
    fn new(terms: Phrase, is_synonym: bool) -> Self {
        Self { len: terms.last().map_or(0, |last| last.0 + 1), terms, is_synonym }
    }
}

impl Analyzer {
    /// Whether it has synonyms, which only [`Self::stretches`] applies.
    #[inline]
    pub fn has_synonyms(&self) -> bool {
        matches!(self, Self::Chain(chain) if chain.synonyms.is_some())
    }

    /// Analyzes the text of a query, with synonyms. It stops once it has more than `most` terms.
    pub fn stretches(&self, text: &str, most: usize) -> Vec<Stretch> {
        let mut tokens = Tokens::default();
        let (synonyms, later) = match self {
            Self::Chain(chain) => {
                chain.analyze_up_to_synonyms(text, true, &mut tokens);
                chain.synonyms.as_ref().map(|(synonyms, later)| (synonyms, &later[..])).unzip()
            }
            _ => {
                self.analyze_query(text, &mut tokens);
                (None, None)
            }
        };
        let (terms, mut locator): (Vec<_>, _) = (tokens.iter().collect(), tokens.locator());
        let (mut stretches, mut first, mut count) = (Vec::new(), 0, 0);
        while first < terms.len() && count <= most {
            let plain = || (1, vec![Reading::new(relative([terms[first]]), false)]);
            let found = synonyms.and_then(|synonyms| synonyms.read(&terms[first..]));
            let (len, mut readings) = found.unwrap_or_else(plain);
            readings.retain_mut(|reading| {
                reading.terms.retain_mut(|(_, term)| filter::apply(later.unwrap_or(&[]), term));
                count += reading.terms.len();
                !reading.terms.is_empty()
            });
            let last = first + len - 1;
            if !readings.is_empty() {
                let offsets = locator.locate(first).start..locator.locate(last).end;
                let positions = terms[first].0..terms[last].0 + 1;
                stretches.push(Stretch { positions, offsets, readings });
            }
            first += len;
        }
        stretches
    }
}

fn relative<'a>(tokens: impl IntoIterator<Item = (u32, &'a str)>) -> Phrase {
    let mut first = None;
    tokens.into_iter().map(|(at, term)| (at - *first.get_or_insert(at), term.to_owned())).collect()
}

/// The sides of a rule's `=>`, each cut at its commas. A backslash escapes the next character.
fn split(rule: &str) -> Vec<Vec<String>> {
    let (mut sides, mut side, mut part) = (Vec::new(), Vec::new(), String::new());
    let mut rest = rule.trim_end().trim_end_matches(',').chars().peekable();
    loop {
        match rest.next() {
            Some('\\') => part.extend(rest.next()),
            Some(c) if c != ',' && (c != '=' || rest.next_if_eq(&'>').is_none()) => part.push(c),
            end => {
                side.push(std::mem::take(&mut part).trim().to_owned());
                if end != Some(',') {
                    sides.push(std::mem::take(&mut side));
                }
                if end.is_none() {
                    return sides;
                }
            }
        }
    }
}
