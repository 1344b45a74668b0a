//! The analyzers that are named after a language.

use std::sync::OnceLock;

use snowball_stemmers_rs::Algorithm;

use super::Analyzer;
use super::chain::{Chain, Tokenizer};
use super::filter::{Filter, Words, words};

/// The stop words of Lucene's `EnglishAnalyzer`.
const ENGLISH_STOP_WORDS: &str = "a an and are as at be but by for if in into is it no not of on \
    or such that the their then there these they this to was will with";

pub(super) const FRENCH_ARTICLES: &str = "l m t qu n s j d c jusqu quoiqu lorsqu puisqu";

/// Each language's name, ISO 639-1 code and stemmer.
const LANGUAGES: [(&str, &str, Algorithm); 35] = [
    ("arabic", "ar", Algorithm::Arabic),
    ("armenian", "hy", Algorithm::Armenian),
    ("basque", "eu", Algorithm::Basque),
    ("catalan", "ca", Algorithm::Catalan),
    ("czech", "cs", Algorithm::Czech),
    ("danish", "da", Algorithm::Danish),
    ("dutch", "nl", Algorithm::DutchPorter),
    ("english", "en", Algorithm::Porter),
    ("esperanto", "eo", Algorithm::Esperanto),
    ("estonian", "et", Algorithm::Estonian),
    ("finnish", "fi", Algorithm::Finnish),
    ("french", "fr", Algorithm::French),
    ("german", "de", Algorithm::German),
    ("greek", "el", Algorithm::Greek),
    ("hindi", "hi", Algorithm::Hindi),
    ("hungarian", "hu", Algorithm::Hungarian),
    ("indonesian", "id", Algorithm::Indonesian),
    ("irish", "ga", Algorithm::Irish),
    ("italian", "it", Algorithm::Italian),
    ("lithuanian", "lt", Algorithm::Lithuanian),
    ("nepali", "ne", Algorithm::Nepali),
    ("norwegian", "no", Algorithm::Norwegian),
    ("persian", "fa", Algorithm::Persian),
    ("polish", "pl", Algorithm::Polish),
    ("portuguese", "pt", Algorithm::Portuguese),
    ("romanian", "ro", Algorithm::Romanian),
    ("russian", "ru", Algorithm::Russian),
    ("serbian", "sr", Algorithm::Serbian),
    ("sesotho", "st", Algorithm::Sesotho),
    ("spanish", "es", Algorithm::Spanish),
    ("swedish", "sv", Algorithm::Swedish),
    ("tamil", "ta", Algorithm::Tamil),
    ("turkish", "tr", Algorithm::Turkish),
    ("ukrainian", "uk", Algorithm::Ukrainian),
    ("yiddish", "yi", Algorithm::Yiddish),
];

/// An index into [`LANGUAGES`].
#[derive(Clone, Copy)]
pub(super) struct Language(usize);

impl Language {
    pub const ENGLISH: Self = Self(7);

    pub fn named(name: &str) -> Option<Self> {
        LANGUAGES.iter().position(|language| language.0 == name).map(Self)
    }

    pub fn stemmer(self) -> Algorithm {
        LANGUAGES[self.0].2
    }

    pub fn stop_words(self) -> Words {
        match LANGUAGES[self.0].1 {
            "en" => words(ENGLISH_STOP_WORDS.split(' ')),
            code => words(stop_words::lookup(code).unwrap_or_default().iter().copied()),
        }
    }

    pub fn analyzer(self) -> Analyzer {
        static BUILT: [OnceLock<Analyzer>; LANGUAGES.len()] = [const { OnceLock::new() }; _];
        let build = || {
            let filters = self.filters(self.stop_words(), Words::default());
            Chain::new(LANGUAGES[self.0].0, Tokenizer::Standard, filters).into()
        };
        BUILT[self.0].get_or_init(build).clone()
    }

    pub fn filters(self, stop_words: Words, unstemmed: Words) -> Vec<Filter> {
        let elision = |list: &str| vec![Filter::Lowercase, Filter::Elision(words(list.split(' ')))];
        let mut filters = match LANGUAGES[self.0].1 {
            "ca" => elision("d l m n s t"),
            "en" => vec![Filter::Lowercase, Filter::Possessive],
            "fr" => elision(FRENCH_ARTICLES),
            "ga" => elision("d m b"),
            "it" => elision(
                "c l all dall dell nell sull coll pell gl agl dagl degl negl sugl un m t s v d",
            ),
            "tr" => vec![Filter::Apostrophe, Filter::TurkishLowercase],
            _ => vec![Filter::Lowercase],
        };
        filters.push(Filter::Stop(stop_words));
        filters.extend((!unstemmed.is_empty()).then_some(Filter::Protect(unstemmed)));
        filters.push(Filter::Stem(self.stemmer()));
        filters
    }
}
