//! Reads the analyzers and filters that an index's settings define, in Elasticsearch's form.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};
use snowball_stemmers_rs::Algorithm;

use super::Analyzer;
use super::chain::{Chain, Tokenizer};
use super::filter::{Filter, Words, lowercase, words};
use super::language::{FRENCH_ARTICLES, Language};
use super::synonyms::Synonyms;
use crate::{Error, Result};

const MAX_ANALYZERS: usize = 100;
const MAX_FILTERS: usize = 32;

/// Starts the name of a normalizer among the analyzers, none of which has a dot in its own.
pub(crate) const NORMALIZER: &str = "normalizer.";

type Definition = Map<String, Value>;

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Definitions {
    filters: BTreeMap<String, Definition>,
    analyzers: BTreeMap<String, Analyzer>,
}

/// The options of a definition that have not been read yet.
struct Options {
    place: String,
    left: Definition,
}

impl Definitions {
    /// Reads those of the dotted `settings` that start with `analysis.`.
    pub fn parse(settings: &BTreeMap<String, Value>) -> Result<Self> {
        let (mut this, mut analyzers) = (Self::default(), BTreeMap::<String, Definition>::new());
        let mut normalizers = BTreeMap::new();
        for (path, value) in settings {
            let (kind, name, option) = match path.split('.').collect::<Vec<_>>()[..] {
                ["analysis", "analyzer", name, option] => (&mut analyzers, name, option),
                ["analysis", "normalizer", name, option] => (&mut normalizers, name, option),
                ["analysis", "filter", name, option] => (&mut this.filters, name, option),
                ["analysis", ..] => {
                    return refuse(format!("setting \"index.{path}\" is not supported"));
                }
                _ => continue,
            };
            kind.entry(name.to_owned()).or_default().insert(option.to_owned(), value.clone());
        }
        if analyzers.len() + normalizers.len() > MAX_ANALYZERS {
            return refuse(format!("the settings define more than {MAX_ANALYZERS} analyzers"));
        }
        for (name, definition) in analyzers {
            if Analyzer::named(&name).is_some_and(|own| !matches!(own, Analyzer::Chain(_))) {
                return refuse(format!("the analyzer {name:?} cannot be defined anew"));
            }
            let analyzer = this.build(&name, definition)?;
            this.analyzers.insert(name, analyzer);
        }
        for (name, definition) in normalizers {
            let normalizer = this.build_normalizer(&name, definition)?;
            this.analyzers.insert(normalizer.name().to_owned(), normalizer);
        }
        // A filter that no analyzer uses is checked all the same.
        for name in this.filters.keys() {
            this.add_filter(&json!(name), &mut Chain::new(name, Tokenizer::Keyword, Vec::new()))?;
        }
        Ok(this)
    }

    /// The analyzer of that name, defined or built in.
    pub fn analyzer(&self, name: &str) -> Option<Analyzer> {
        let lowercase = || Chain::new(name, Tokenizer::Keyword, vec![Filter::Lowercase]).into();
        let built_in = || match name.strip_prefix(NORMALIZER) {
            Some("lowercase") => Some(lowercase()),
            _ => Analyzer::named(name),
        };
        self.analyzers.get(name).cloned().or_else(built_in)
    }

    /// A normalizer is an analyzer that keeps a value whole, and changes only its letters.
    fn build_normalizer(&self, name: &str, mut left: Definition) -> Result<Analyzer> {
        left.entry("tokenizer").or_insert("keyword".into());
        let mut options = Options { place: format!("normalizer {name:.80?}"), left };
        options.ignore("type", "custom");
        let chain = self.custom(&format!("{NORMALIZER}{name}"), &mut options)?;
        let is_plain = chain.tokenizer == Tokenizer::Keyword && chain.synonyms.is_none();
        match is_plain && chain.filters.iter().all(Filter::normalizes) {
            true => options.finish().map(|()| chain.into()),
            false => options.unsupported("anything but \"lowercase\" and \"asciifolding\""),
        }
    }

    pub fn build(&self, name: &str, definition: Definition) -> Result<Analyzer> {
        let mut options = Options { place: format!("analyzer {name:.80?}"), left: definition };
        let kind = options.text("type").unwrap_or_else(|| "custom".into());
        let standard = |filters| Chain::new(name, Tokenizer::Standard, filters).into();
        let analyzer = if kind == "custom" {
            self.custom(name, &mut options)?.into()
        } else if let Some(language) = Language::named(&kind) {
            let stop_words = options.stop_words()?.unwrap_or_else(|| language.stop_words());
            standard(language.filters(stop_words, options.words("stem_exclusion")?))
        } else if let Some(stop_words) = options.stop_words()? {
            let tokenizer = match &*kind {
                "standard" => Tokenizer::Standard,
                "folding" => Tokenizer::Folding,
                _ => return options.unsupported(&format!("the type {kind:.80?} with stop words")),
            };
            Chain::new(name, tokenizer, vec![Filter::Lowercase, Filter::Stop(stop_words)]).into()
        } else {
            Analyzer::named(&kind)
                .map_or_else(|| options.unsupported(&format!("the type {kind:.80?}")), Ok)?
        };
        options.finish().map(|()| analyzer)
    }

    fn custom(&self, name: &str, options: &mut Options) -> Result<Chain> {
        let tokenizer = match options.text("tokenizer").as_deref() {
            Some("standard") => Tokenizer::Standard,
            Some("whitespace") => Tokenizer::Whitespace,
            Some("keyword") => Tokenizer::Keyword,
            Some("folding") => Tokenizer::Folding,
            Some(other) => return options.unsupported(&format!("the tokenizer {other:.80?}")),
            None => {
                return refuse(format!("{} needs a \"type\" or a \"tokenizer\"", options.place));
            }
        };
        options.ignore("position_increment_gap", "100");
        options.ignore("char_filter", "[]");
        let (mut chain, filters) =
            (Chain::new(name, tokenizer, Vec::new()), options.list("filter"));
        if filters.len() > MAX_FILTERS {
            return refuse(format!("{} has more than {MAX_FILTERS} filters", options.place));
        }
        filters.iter().try_for_each(|filter| self.add_filter(filter, &mut chain))?;
        Ok(chain)
    }

    /// Adds a filter that is given by its name or its definition.
    fn add_filter(&self, filter: &Value, chain: &mut Chain) -> Result<()> {
        let (name, left) = match filter {
            Value::Object(definition) => {
                (json!(definition.get("type")).to_string(), definition.clone())
            }
            _ => {
                let defined = filter.as_str().and_then(|name| self.filters.get(name)).cloned();
                let built_in = || Map::from_iter([("type".into(), filter.clone())]);
                (filter.to_string(), defined.unwrap_or_else(built_in))
            }
        };
        let mut options = Options { place: format!("filter {name:.80}"), left };
        let filter = match options.text("type").unwrap_or_default().as_str() {
            "synonym" | "synonym_graph" => return add_synonyms(options, chain),
            kind => term_filter(kind, &mut options)?,
        };
        chain.synonyms.as_mut().map_or(&mut chain.filters, |(_, later)| later).push(filter);
        options.finish()
    }
}

fn term_filter(kind: &str, options: &mut Options) -> Result<Filter> {
    options.ignore("ignore_case", "false");
    Ok(match kind {
        "lowercase" if options.ignore("language", "turkish") => Filter::TurkishLowercase,
        "lowercase" => Filter::Lowercase,
        "asciifolding" => {
            options.ignore("preserve_original", "false");
            Filter::AsciiFolding
        }
        "apostrophe" => Filter::Apostrophe,
        "stop" => {
            options.ignore("remove_trailing", "true");
            let listed = options.stop_words()?.unwrap_or_else(|| Language::ENGLISH.stop_words());
            match options.ignore("ignore_case", "true") {
                true => {
                    Filter::StopAnyCase(listed.iter().map(|word| lowercase(word).into()).collect())
                }
                false => Filter::Stop(listed),
            }
        }
        "elision" => {
            options.ignore("articles_case", "true");
            let articles = Some(options.words("articles")?).filter(|words| !words.is_empty());
            Filter::Elision(articles.unwrap_or_else(|| words(FRENCH_ARTICLES.split(' '))))
        }
        "keyword_marker" => Filter::Protect(options.words("keywords")?),
        "porter_stem" => Filter::Stem(Algorithm::Porter),
        "stemmer" | "snowball" => {
            let name = options.text("language").or_else(|| options.text("name"));
            match (kind, name.map_or("english".into(), |name| name.to_lowercase()).as_str()) {
                ("snowball", "english") | (_, "porter2") => Filter::Stem(Algorithm::English),
                (_, "porter") => Filter::Stem(Algorithm::Porter),
                (_, "possessive_english") => Filter::Possessive,
                (_, name) => match Language::named(name) {
                    Some(language) => Filter::Stem(language.stemmer()),
                    None => return options.unsupported(&format!("the language {name:.80?}")),
                },
            }
        }
        _ => return options.unsupported(&format!("the type {kind:.80?}")),
    })
}

fn add_synonyms(mut options: Options, chain: &mut Chain) -> Result<()> {
    let (expands, lenient) = (options.flag("expand", true), options.flag("lenient", false));
    options.flag("updateable", false);
    options.ignore("format", "solr");
    if chain.synonyms.is_some() {
        return refuse(format!("analyzer {:.80?} has more than one synonym filter", chain.name));
    }
    // Words stay protected from the stemmers after the synonyms.
    let later = chain.filters.iter().filter(|f| matches!(f, Filter::Protect(_))).cloned().collect();
    let mut synonyms = Synonyms::default();
    for rule in options.texts("synonyms")?.iter().flat_map(|rules| rules.lines()) {
        if let (Err(problem), false) = (synonyms.add(rule, expands, chain), lenient) {
            return refuse(format!("the rule {rule:.80?} of {} {problem}", options.place));
        }
    }
    chain.synonyms = Some((synonyms, later));
    options.finish()
}

impl Options {
    fn text(&mut self, name: &str) -> Option<String> {
        self.left.remove(name).as_ref().map(text)
    }

    /// Takes an option if it has this value, and says so.
    fn ignore(&mut self, name: &str, value: &str) -> bool {
        self.left.get(name).is_some_and(|given| text(given) == value)
            && self.left.remove(name).is_some()
    }

    fn flag(&mut self, name: &str, default: bool) -> bool {
        self.ignore(name, "true") || (!self.ignore(name, "false") && default)
    }

    fn list(&mut self, name: &str) -> Vec<Value> {
        match self.left.remove(name) {
            Some(Value::Array(items)) => items,
            other => other.into_iter().collect(),
        }
    }

    fn texts(&mut self, name: &str) -> Result<Vec<String>> {
        let items = self.list(name);
        match items.iter().find(|item| !item.is_string()) {
            Some(item) => refuse(format!(
                "{name:?} of {} takes strings, not {:.80}",
                self.place,
                item.to_string()
            )),
            None => Ok(items.iter().map(text).collect()),
        }
    }

    fn words(&mut self, name: &str) -> Result<Words> {
        Ok(words(self.texts(name)?.iter().map(String::as_str)))
    }

    /// Words, and the names of lists such as `_english_`.
    fn stop_words(&mut self) -> Result<Option<Words>> {
        if !self.left.contains_key("stopwords") {
            return Ok(None);
        }
        let mut all = Words::default();
        for word in self.texts("stopwords")? {
            match word.strip_prefix('_').and_then(|rest| rest.strip_suffix('_')) {
                None => _ = all.insert(word.into()),
                Some("none") => {}
                Some(name) => match Language::named(name) {
                    Some(language) => all.extend(language.stop_words()),
                    None => return self.unsupported(&format!("the list {word:.80?}")),
                },
            }
        }
        Ok(Some(all))
    }

    fn unsupported<T>(&self, what: &str) -> Result<T> {
        refuse(format!("{what} of {} is not supported", self.place))
    }

    fn finish(self) -> Result<()> {
        self.left.iter().next().map_or(Ok(()), |(name, value)| {
            self.unsupported(&format!("option {name:.80?}: {:.80}", value.to_string()))
        })
    }
}

fn text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

fn refuse<T>(message: String) -> Result<T> {
    Err(Error::InvalidMapping(message))
}
