//! The token filters that change or drop one term at a time.

use hashbrown::HashSet;
use snowball_stemmers_rs::Algorithm;

use super::fold::fold;
use super::lucene::LOWERCASE;
use super::stem::stem;

const APOSTROPHES: [char; 3] = ['\'', '’', '＇'];

pub(super) type Words = HashSet<Box<str>, foldhash::fast::RandomState>;

pub(super) fn words<'a>(list: impl IntoIterator<Item = &'a str>) -> Words {
    list.into_iter().map(Box::from).collect()
}

#[derive(Clone, Debug)]
pub(super) enum Filter {
    Lowercase,
    /// Lower-cases `I` to `ı`.
    TurkishLowercase,
    /// Writes Latin letters without their accents.
    AsciiFolding,
    /// Drops these words. Their positions stay empty.
    Stop(Words),
    /// Drops what is one of these words once it is in lower case.
    StopAnyCase(Words),
    /// Drops an English `'s`.
    Possessive,
    /// Drops one of these articles and its apostrophe, as in `l'avion`.
    Elision(Words),
    /// Drops an apostrophe and all after it.
    Apostrophe,
    /// Keeps these words from the stemmers after it.
    Protect(Words),
    Stem(Algorithm),
}

/// Runs `term` through `filters`, and tells whether it is kept.
pub(super) fn apply(filters: &[Filter], term: &mut String) -> bool {
    // Only a whole value is ever empty from the start, and it stays one.
    let (mut protected, was_empty) = (false, term.is_empty());
    for filter in filters {
        match filter {
            Filter::Lowercase if term.is_ascii() => term.make_ascii_lowercase(),
            Filter::Lowercase => *term = lowercase(term),
            Filter::TurkishLowercase => {
                *term = lowercase(&term.replace("I\u{307}", "i").replace('I', "ı"));
            }
            Filter::AsciiFolding if term.is_ascii() => {}
            Filter::AsciiFolding => *term = without_accents(term),
            Filter::Stop(words) if words.contains(term.as_str()) => return false,
            Filter::StopAnyCase(words) if words.contains(lowercase(term).as_str()) => return false,
            Filter::Stop(_) | Filter::StopAnyCase(_) => {}
            Filter::Possessive => {
                let owner = term.strip_suffix(['s', 'S']).and_then(|t| t.strip_suffix(APOSTROPHES));
                term.truncate(owner.map_or(term.len(), str::len));
            }
            Filter::Elision(articles) => {
                if let Some((article, rest)) = term.split_once(APOSTROPHES)
                    && articles.contains(lowercase(article).as_str())
                {
                    term.drain(..term.len() - rest.len());
                }
            }
            Filter::Apostrophe => term.truncate(term.find(APOSTROPHES).unwrap_or(term.len())),
            Filter::Protect(words) => protected |= words.contains(term.as_str()),
            Filter::Stem(_) if protected => {}
            Filter::Stem(algorithm) => stem(*algorithm, term),
        }
    }
    was_empty || !term.is_empty()
}

pub(super) fn lowercase(text: &str) -> String {
    text.chars().map(|c| LOWERCASE.get(c)).collect()
}

fn without_accents(term: &str) -> String {
    let (mut plain, mut folded) = (String::with_capacity(term.len()), String::new());
    for c in term.chars() {
        folded.clear();
        fold(c.encode_utf8(&mut [0; 4]), &mut folded);
        if c.is_uppercase() {
            folded.make_ascii_uppercase();
        }
        if folded.is_ascii() && !folded.is_empty() { plain += &folded } else { plain.push(c) }
    }
    plain
}
