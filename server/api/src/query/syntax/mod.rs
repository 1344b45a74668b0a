//! Queries that are written in a syntax: `query_string`, `simple_query_string` and `q`.

mod lexer;
mod lucene;
mod simple;

use nostos_engine::{Analyzer, Bounds, DateReading, Fuzziness, MatchKind, Pattern, Query};

use super::Compiler;
use super::field_list::FieldList;
use super::minimum::Minimum;
use super::patterns::{CONSTANT_REWRITES, fuzziness, fuzzy_options};
use super::text::{Blend, Wording, expansions};
use crate::{Error, Json, Object, Result};

/// The longest text in either syntax.
const MAX_BYTES: usize = 1 << 20;

type Fields<'f> = &'f [(&'f str, f32)];

/// Makes the queries for the words, phrases and patterns of a syntax.
struct Leaves<'a> {
    compiler: &'a Compiler<'a>,
    wording: Wording,
    blend: Blend,
    fuzziness: Fuzziness,
    quote_analyzer: Option<Analyzer>,
    analyzes_prefixes: bool,
    phrase_tie_breaker: f32,
    dates: DateReading,
    /// The terms so far, so that a huge query is refused before it is built.
    size: usize,
}

impl<'a> Compiler<'a> {
    pub(super) fn query_string(&self, options: &mut Object) -> Result<Query> {
        let text = options.require("query")?;
        let fields = match (options.take("fields"), options.take("default_field")) {
            (Some(_), Some(_)) => {
                return Err(Error::parsing("[query_string] has both [fields] and [default_field]"));
            }
            (listed, default) => self.fields(listed.or(default))?,
        };
        options.ignore(&["max_determinized_states"]);
        options.ignore_defaults(&CONSTANT_REWRITES);
        options.ignore_defaults(&[("enable_position_increments", "true"), ("escape", "false")]);
        let (mut leaves, minimum) = self.leaves(Blend::parse(options)?, &fields, options)?;
        let how = leaves.fuzziness;
        leaves.fuzziness = options.get("fuzziness", |json| fuzziness(json, how))?.unwrap_or(how);
        leaves.wording.slop = options.get("phrase_slop", Json::count)?.unwrap_or(0);
        leaves.quote_analyzer =
            options.get("quote_analyzer", |json| crate::analyze::named(self.mapping, json))?;
        let leading = options.get("allow_leading_wildcard", Json::flag)?.unwrap_or(true);
        let query = lucene::parse(&short_text(&text)?, &mut leaves, &fields.boosted, leading)?;
        Ok(with_minimum(query, &minimum))
    }

    pub(super) fn simple_query_string(&self, options: &mut Object) -> Result<Query> {
        let (text, fields) = (options.require("query")?, self.fields(options.take("fields"))?);
        let flags = options.get("flags", simple::Flags::parse)?.unwrap_or(simple::Flags::ALL);
        let (mut leaves, minimum) = self.leaves(Blend::MOST, &fields, options)?;
        leaves.phrase_tie_breaker = 0.0;
        let query = simple::parse(&short_text(&text)?, flags, &mut leaves, &fields.boosted)?;
        Ok(with_minimum(query, &minimum))
    }

    /// The parameter `q`, which is a `query_string` whose options are parameters too.
    pub(super) fn parameter(&self, text: &Json, params: &mut Object) -> Result<Query> {
        let fields = self.fields(params.take("df"))?;
        let (mut leaves, minimum) = self.leaves(Blend::BEST, &fields, params)?;
        let query = lucene::parse(&short_text(text)?, &mut leaves, &fields.boosted, true)?;
        Ok(with_minimum(query, &minimum))
    }

    fn leaves(
        &'a self,
        blend: Blend,
        fields: &FieldList,
        options: &mut Object,
    ) -> Result<(Leaves<'a>, Minimum)> {
        let mut wording = self.wording(options, "default_operator")?;
        wording.lenient |= fields.are_all;
        let max_expansions = options.get("fuzzy_max_expansions", expansions)?.unwrap_or(50);
        let how = Fuzziness { max_expansions, ..Fuzziness::AUTO };
        let fuzziness =
            fuzzy_options(how, options, ["fuzzy_prefix_length", "fuzzy_transpositions"])?;
        let analyzes_prefixes = options.get("analyze_wildcard", Json::flag)?.unwrap_or(false);
        let minimum = std::mem::take(&mut wording.minimum);
        let leaves = Leaves {
            compiler: self,
            wording,
            blend,
            fuzziness,
            quote_analyzer: None,
            analyzes_prefixes,
            phrase_tie_breaker: blend.tie_breaker,
            dates: self.dates(options)?,
            size: 0,
        };
        Ok((leaves, minimum))
    }
}

fn short_text<'j>(json: &Json<'j>) -> Result<std::borrow::Cow<'j, str>> {
    let text = Some(json.text()?).filter(|text| text.len() <= MAX_BYTES);
    text.ok_or_else(|| json.wrong(&format!("a text of at most {MAX_BYTES} bytes")))
}

/// `minimum_should_match` is about the outermost clauses.
fn with_minimum(query: Option<Query>, minimum: &Minimum) -> Query {
    match query {
        Some(Query::Bool(mut clauses)) => {
            clauses.minimum_should_match = minimum.of(clauses.should.len() as u32);
            clauses.into()
        }
        other => other.unwrap_or(Query::Nothing),
    }
}

/// Each method gives `None` for a text without terms.
impl Leaves<'_> {
    fn words(&mut self, fields: Fields, text: &str) -> Result<Option<Query>> {
        let query = self.compiler.in_fields(&self.wording, self.blend, fields, text)?;
        self.counted(query)
    }

    fn phrase(&mut self, fields: Fields, text: &str, slop: Option<u32>) -> Result<Option<Query>> {
        let wording = Wording {
            slop: slop.unwrap_or(self.wording.slop),
            analyzer: self.quote_analyzer.clone().or_else(|| self.wording.analyzer.clone()),
            lenient: self.wording.lenient,
            ..Wording::default()
        };
        let blend =
            Blend { kind: MatchKind::Phrase, crosses: false, tie_breaker: self.phrase_tie_breaker };
        self.counted(self.compiler.in_fields(&wording, blend, fields, text)?)
    }

    fn prefix(&mut self, fields: Fields, start: &str) -> Result<Option<Query>> {
        if self.analyzes_prefixes {
            let blend = Blend { kind: MatchKind::WordsPrefix, crosses: false, ..self.blend };
            return self.counted(self.compiler.in_fields(&self.wording, blend, fields, start)?);
        }
        self.on_terms(fields, start, |field, start| {
            Ok(Query::pattern(field, Pattern::prefix(start)))
        })
    }

    fn wildcard(&mut self, fields: Fields, pattern: &str) -> Result<Option<Query>> {
        self.on_terms(fields, pattern, |field, own| {
            Ok(Query::pattern(field, Pattern::wildcard(own)?))
        })
    }

    fn fuzzy(&mut self, fields: Fields, word: &str, how: Fuzziness) -> Result<Option<Query>> {
        self.on_terms(fields, word, |field, word| Ok(Query::fuzzy(field, word, how)))
    }

    fn exists(&mut self, name: &str) -> Result<Option<Query>> {
        self.counted(Some(if name == "_id" {
            Query::All
        } else {
            Query::exists(self.compiler.mapping, name)
        }))
    }

    /// The ends of a range of words are put in the case of the field's terms.
    fn range(&mut self, fields: Fields, (low, high): Bounds<&str>) -> Result<Option<Query>> {
        let (compiler, dates) = (self.compiler, self.dates.clone());
        self.in_each(fields, |field| {
            let is_text = compiler.mapping.field(field).is_some_and(|own| own.numbers.is_none());
            let normalized = |end: &str| {
                if is_text { compiler.normalized_pattern(field, end) } else { end.into() }
            };
            let (low, high) = (low.map(normalized), high.map(normalized));
            let ends = (low.as_ref().map(String::as_str), high.as_ref().map(String::as_str));
            Ok(Query::range(compiler.mapping, field, ends, &dates).map_err(Error::from))
        })
    }

    /// Like [`Self::in_each`], for the fields that have terms. `build` gets `text` in their case.
    fn on_terms(
        &mut self,
        fields: Fields,
        text: &str,
        build: impl Fn(&str, &str) -> Result<Query>,
    ) -> Result<Option<Query>> {
        let (compiler, analyzer) = (self.compiler, self.wording.analyzer.clone());
        self.in_each(fields, |field| {
            if let Err(error) = compiler.require_terms(field) {
                return Ok(Err(error));
            }
            let given = analyzer.as_ref().map(|analyzer| analyzer.normalize(text));
            build(field, &given.unwrap_or_else(|| compiler.normalized_pattern(field, text))).map(Ok)
        })
    }

    /// Blends a query for each field. The inner error of `build` is one that leniency forgives.
    fn in_each(
        &mut self,
        fields: Fields,
        build: impl Fn(&str) -> Result<Result<Query>>,
    ) -> Result<Option<Query>> {
        let mut queries = Vec::new();
        for &(field, boost) in fields {
            match build(field)? {
                Err(_) if self.wording.lenient => {}
                query => queries.push(query?.boosted(boost)),
            }
        }
        self.counted(Some(Query::best_of(queries, self.blend.tie_breaker)))
    }

    fn counted(&mut self, query: Option<Query>) -> Result<Option<Query>> {
        self.size += query.as_ref().map_or(1, Query::size);
        super::check_size(self.size).map(|()| query)
    }
}
