//! Queries for words.

use nostos_engine::{Operator, Query};

use super::Compiler;
use super::minimum::Minimum;
use crate::{Error, Object, Result};

const OPERATORS: [(&str, Operator); 2] = [("or", Operator::Or), ("and", Operator::And)];

/// Options of `match` that matter only with synonyms, fuzziness or typed fields.
const HARMLESS: [&str; 5] = [
    "auto_generate_synonyms_phrase_query",
    "fuzzy_transpositions",
    "lenient",
    "max_expansions",
    "prefix_length",
];

impl Compiler<'_> {
    pub(super) fn matching(&self, field: &str, text: &str, options: &mut Object) -> Result<Query> {
        options.ignore(&HARMLESS);
        let operator = options.get("operator", |json| json.choice(&OPERATORS))?.unwrap_or_default();
        let minimum = options.get("minimum_should_match", Minimum::parse)?.unwrap_or_default();
        let query = Query::matching(self.mapping, field, text, operator, |terms| minimum.of(terms));
        self.or_zero_terms(query, field, options)
    }

    pub(super) fn phrase(&self, field: &str, text: &str, options: &mut Object) -> Result<Query> {
        options.ignore_defaults(&[("slop", "0")]);
        self.or_zero_terms(Query::phrase(self.mapping, field, text), field, options)
    }

    pub(super) fn term(&self, field: &str, value: &str, options: &mut Object) -> Result<Query> {
        options.ignore_defaults(&[("case_insensitive", "false")]);
        self.value(field, value)
    }

    pub(super) fn search_box(&self, options: &mut Object) -> Result<Query> {
        Ok(Query::search_box(self.mapping, &options.require("query")?.text()?))
    }

    /// The parameter `q`: `*`, one `field:word` or `field:"a phrase"`, or the text of a search box.
    /// The rest of Lucene's syntax is refused, as it would be misread.
    pub(super) fn parameter(&self, text: &str) -> Result<Query> {
        let text = text.trim();
        if matches!(text, "*" | "*:*") {
            return Ok(Query::All);
        }
        let is_plain = |word: &str| !word.contains(['*', '~', '^', '(', '[', '{', '"']);
        let is_field = |name: &str| self.mapping.field(name).is_some();
        if let Some((field, value)) = text.split_once(':').filter(|(name, _)| is_field(name)) {
            match value.split('"').collect::<Vec<_>>()[..] {
                ["", phrase, ""] => return Ok(Query::phrase(self.mapping, field, phrase)),
                [word] if is_plain(word) && !word.contains(char::is_whitespace) => {
                    return Ok(Query::matching(self.mapping, field, word, Operator::Or, |_| 0));
                }
                _ => {}
            }
        }
        let is_syntax = |word: &&str| {
            let name = word.trim_start_matches(['+', '-']).split_once(':');
            matches!(*word, "AND" | "OR" | "NOT" | "&&" | "||")
                || !is_plain(word)
                || name.is_some_and(|(name, _)| is_field(name))
        };
        match text.split('"').step_by(2).flat_map(str::split_whitespace).find(is_syntax) {
            Some(word) => Err(Error::argument(format!("[{word:.80}] in [q] is not supported"))),
            None => Ok(Query::search_box(self.mapping, text)),
        }
    }

    /// Applies `zero_terms_query`, which says what a text without words matches.
    fn or_zero_terms(&self, query: Query, field: &str, options: &mut Object) -> Result<Query> {
        let all = options
            .get("zero_terms_query", |json| json.choice(&[("none", false), ("all", true)]))?;
        let is_wordless = query == Query::Nothing && self.mapping.field(field).is_some();
        Ok(if is_wordless && all == Some(true) { Query::All } else { query })
    }
}
