//! Queries for the words of a text: `match`, its kin and `multi_match`.

use nostos_engine::{Analyzer, Fuzziness, MatchKind, Matcher, Operator, Query, SearchBoxOptions};

use super::Compiler;
use super::minimum::Minimum;
use super::patterns::{fuzziness, fuzzy_options};
use crate::{Error, Json, Object, Result};

const OPERATORS: [(&str, Operator); 2] = [("or", Operator::Or), ("and", Operator::And)];

/// The `type` of a query on several fields.
#[derive(Clone, Copy)]
pub(super) struct Blend {
    pub kind: MatchKind,
    /// Whether each word, and not the whole text, is looked for in all fields.
    pub crosses: bool,
    pub tie_breaker: f32,
}

/// The options that say how a text becomes a query.
pub(super) struct Wording {
    pub operator: Operator,
    pub minimum: Minimum,
    pub analyzer: Option<Analyzer>,
    pub fuzziness: Option<Fuzziness>,
    pub slop: u32,
    pub completions: u32,
    pub synonym_phrases: bool,
    /// Whether a value that a field cannot hold matches nothing, where it would be an error.
    pub lenient: bool,
}

impl Default for Wording {
    fn default() -> Self {
        let (operator, minimum, analyzer, fuzziness, slop, lenient) = Default::default();
        Self {
            operator,
            minimum,
            analyzer,
            fuzziness,
            slop,
            completions: 50,
            synonym_phrases: true,
            lenient,
        }
    }
}

impl Blend {
    pub const BEST: Self = Self { kind: MatchKind::Words, crosses: false, tie_breaker: 0.0 };
    pub const MOST: Self = Self { tie_breaker: 1.0, ..Self::BEST };

    /// Reads `type` and `tie_breaker`.
    pub fn parse(options: &mut Object) -> Result<Self> {
        let types = [
            ("best_fields", Self::BEST),
            ("most_fields", Self::MOST),
            ("cross_fields", Self { crosses: true, ..Self::BEST }),
            ("phrase", Self { kind: MatchKind::Phrase, ..Self::BEST }),
            ("phrase_prefix", Self { kind: MatchKind::PhrasePrefix, ..Self::BEST }),
            ("bool_prefix", Self { kind: MatchKind::WordsPrefix, ..Self::MOST }),
        ];
        let blend = options.get("type", |json| json.choice(&types))?.unwrap_or(Self::BEST);
        let tie_breaker = options.get("tie_breaker", tie_breaker)?.unwrap_or(blend.tie_breaker);
        Ok(Self { tie_breaker, ..blend })
    }
}

pub(super) fn tie_breaker(json: &Json) -> Result<f32> {
    let share = json.float().ok().filter(|share| (0.0..=1.0).contains(share));
    share.ok_or_else(|| json.wrong("a number from 0 to 1"))
}

impl Compiler<'_> {
    pub(super) fn matching(&self, clause: &Json, kind: MatchKind) -> Result<Query> {
        self.on_field(clause, "query", |this, field, text, options| {
            let (wording, no_terms) = this.match_options(kind, options)?;
            Ok(this.in_field(&wording, kind, field, text)?.unwrap_or(no_terms))
        })
    }

    pub(super) fn term(&self, field: &str, value: &str, options: &mut Object) -> Result<Query> {
        let ignores_case = options.get("case_insensitive", Json::flag)?.unwrap_or(false);
        if !ignores_case || self.mapping.field(field).is_none_or(|own| !own.kind.has_terms()) {
            return self.value(field, value);
        }
        let whole = nostos_engine::Pattern::whole(&self.mapping.normalized(field, value));
        Ok(Query::pattern(field, whole.ignoring_case(true)))
    }

    pub(super) fn multi_match(&self, options: &mut Object) -> Result<Query> {
        let (text, blend) = (options.require("query")?.text()?, Blend::parse(options)?);
        let fields = self.fields(options.take("fields"))?;
        // Elasticsearch takes a slop with every type, and only its phrases use it.
        if blend.kind == MatchKind::Words {
            options.ignore(&["slop"]);
        }
        let (mut wording, no_terms) = self.match_options(blend.kind, options)?;
        wording.lenient |= fields.are_all;
        if blend.crosses && wording.fuzziness.is_some() {
            return Err(Error::argument("[fuzziness] cannot be used with [cross_fields]"));
        }
        Ok(self.in_fields(&wording, blend, &fields.boosted, &text)?.unwrap_or(no_terms))
    }

    pub(super) fn search_box(&self, options: &mut Object) -> Result<Query> {
        let how = SearchBoxOptions {
            operator: options.get("operator", |json| json.choice(&OPERATORS))?.unwrap_or_default(),
            fuzziness: options.get("fuzziness", |json| fuzziness(json, Fuzziness::AUTO))?,
            prefix: options.get("prefix", Json::flag)?.unwrap_or(false),
        };
        Ok(Query::search_box_with(self.mapping, &options.require("query")?.text()?, how))
    }

    /// The options of a `match` of some kind, and its query if the text has no terms.
    #[inline]
    fn match_options(&self, kind: MatchKind, options: &mut Object) -> Result<(Wording, Query)> {
        if options.members().is_empty() {
            return Ok((Wording::default(), Query::Nothing));
        }
        let mut wording = self.wording(options, "operator")?;
        wording.completions = options.get("max_expansions", expansions)?.unwrap_or(50);
        let how = Fuzziness { max_expansions: wording.completions, ..Fuzziness::AUTO };
        let how = fuzzy_options(how, options, ["prefix_length", "fuzzy_transpositions"])?;
        match kind {
            MatchKind::Phrase | MatchKind::PhrasePrefix => {
                wording.slop = options.get("slop", Json::count)?.unwrap_or(0);
            }
            _ => wording.fuzziness = options.get("fuzziness", |json| fuzziness(json, how))?,
        }
        let all = options
            .get("zero_terms_query", |json| json.choice(&[("none", false), ("all", true)]))?;
        Ok((wording, if all == Some(true) { Query::All } else { Query::Nothing }))
    }

    /// Reads the options that all queries on text have. They differ in the name of the operator.
    pub(super) fn wording(&self, options: &mut Object, operator: &str) -> Result<Wording> {
        let synonym_phrases = options.get("auto_generate_synonyms_phrase_query", Json::flag)?;
        Ok(Wording {
            operator: options.get(operator, |json| json.choice(&OPERATORS))?.unwrap_or_default(),
            minimum: options.get("minimum_should_match", Minimum::parse)?.unwrap_or_default(),
            analyzer: options.get("analyzer", |json| crate::analyze::named(self.mapping, json))?,
            synonym_phrases: synonym_phrases.unwrap_or(true),
            lenient: options.get("lenient", Json::flag)?.unwrap_or(false),
            ..Wording::default()
        })
    }

    /// `None` if the text has no terms.
    #[inline]
    fn in_field(
        &self,
        wording: &Wording,
        kind: MatchKind,
        field: &str,
        text: &str,
    ) -> Result<Option<Query>> {
        let minimum = |terms| wording.minimum.of(terms);
        let words = self.matcher(wording, kind, &minimum).query(field, text)?;
        if words.is_none() && self.mapping.field(field).is_none_or(|own| own.numbers.is_none()) {
            return Ok(None);
        }
        match Query::words_or_value(self.mapping, field, words.unwrap_or(Query::Nothing), text) {
            Err(_) if wording.lenient => Ok(Some(Query::Nothing)),
            query => Ok(Some(query?)),
        }
    }

    /// `None` if the text has no terms in any of the fields.
    pub(super) fn in_fields(
        &self,
        wording: &Wording,
        blend: Blend,
        fields: &[(&str, f32)],
        text: &str,
    ) -> Result<Option<Query>> {
        if fields.is_empty() {
            return Ok(Some(Query::Nothing));
        }
        let (mut queries, mut size) = (Vec::with_capacity(fields.len()), 0);
        let is_crossed = |name| {
            blend.crosses && self.mapping.field(name).is_some_and(|field| field.kind.has_terms())
        };
        if blend.crosses {
            let fields: Vec<_> = fields.iter().copied().filter(|own| is_crossed(own.0)).collect();
            let minimum = |terms| wording.minimum.of(terms);
            queries = self.matcher(wording, blend.kind, &minimum).across(
                &fields,
                text,
                blend.tie_breaker,
            );
        }
        for &(field, boost) in fields.iter().filter(|own| !is_crossed(own.0)) {
            let Some(query) = self.in_field(wording, blend.kind, field, text)? else { continue };
            size += query.size();
            super::check_size(size)?;
            if !matches!(query, Query::Nothing) {
                queries.push(query.boosted(boost));
            }
        }
        Ok((size + queries.len() > 0).then(|| Query::best_of(queries, blend.tie_breaker)))
    }

    #[inline]
    fn matcher<'m>(
        &'m self,
        wording: &'m Wording,
        kind: MatchKind,
        minimum_should_match: &'m dyn Fn(u32) -> u32,
    ) -> Matcher<'m> {
        let &Wording { operator, fuzziness, slop, completions, synonym_phrases, .. } = wording;
        let (mapping, analyzer) = (self.mapping, wording.analyzer.as_ref());
        Matcher {
            mapping,
            kind,
            operator,
            minimum_should_match,
            analyzer,
            fuzziness,
            slop,
            completions,
            synonym_phrases,
        }
    }
}

pub(super) fn expansions(json: &Json) -> Result<u32> {
    let count = json.count().ok().filter(|&count| (1..=Query::MAX_TERMS as u32).contains(&count));
    count.ok_or_else(|| json.wrong(&format!("a number from 1 to {}", Query::MAX_TERMS)))
}
