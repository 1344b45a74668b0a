//! Queries that stand for many terms: `prefix`, `wildcard` and `fuzzy`.

use nostos_engine::{Fuzziness, Pattern, Query};

use super::Compiler;
use super::text::expansions;
use crate::{Error, Json, Object, Result};

/// The ways of rewriting that all give each match the same score.
pub(super) const CONSTANT_REWRITES: [(&str, &str); 3] = [
    ("rewrite", "constant_score"),
    ("rewrite", "constant_score_blended"),
    ("rewrite", "constant_score_boolean"),
];

impl Compiler<'_> {
    pub(super) fn prefix(&self, field: &str, start: &str, options: &mut Object) -> Result<Query> {
        self.pattern(field, Pattern::prefix(&self.mapping.normalized(field, start)), options)
    }

    pub(super) fn wildcard(
        &self,
        field: &str,
        pattern: &str,
        options: &mut Object,
    ) -> Result<Query> {
        self.pattern(field, Pattern::wildcard(&self.mapping.normalized(field, pattern))?, options)
    }

    pub(super) fn fuzzy(&self, field: &str, word: &str, options: &mut Object) -> Result<Query> {
        self.require_terms(field)?;
        let max_expansions = options.get("max_expansions", expansions)?.unwrap_or(50);
        let how = Fuzziness { max_expansions, ..Fuzziness::AUTO };
        let how = fuzzy_options(how, options, ["prefix_length", "transpositions"])?;
        let how = options.get("fuzziness", |json| fuzziness(json, how))?.unwrap_or(how);
        Ok(Query::fuzzy(field, &self.mapping.normalized(field, word), how))
    }

    fn pattern(&self, field: &str, pattern: Pattern, options: &mut Object) -> Result<Query> {
        self.require_terms(field)?;
        options.ignore_defaults(&CONSTANT_REWRITES);
        let ignores_case = options.get("case_insensitive", Json::flag)?.unwrap_or(false);
        Ok(Query::pattern(field, pattern.ignoring_case(ignores_case)))
    }

    /// A wildcard pattern in the case, and with the accents, of the field's terms.
    pub(super) fn normalized_pattern(&self, field: &str, pattern: &str) -> String {
        match self.mapping.field(field) {
            Some(field) => field.search_analyzer.normalize(pattern),
            None => pattern.to_owned(),
        }
    }

    pub(super) fn require_terms(&self, field: &str) -> Result<()> {
        match self.mapping.field(field).filter(|mapped| !mapped.kind.has_terms()) {
            Some(mapped) => Err(Error::argument(format!(
                "field [{field:.80}] is a {}; only text and keywords have prefixes, wildcards and fuzziness",
                mapped.kind.name()
            ))),
            None => Ok(()),
        }
    }
}

/// Reads the length of the fixed prefix and whether swaps count, which go by these `names`.
pub(super) fn fuzzy_options(
    how: Fuzziness,
    options: &mut Object,
    names: [&str; 2],
) -> Result<Fuzziness> {
    let prefix_length = options.get(names[0], Json::count)?.unwrap_or(0);
    let transpositions = options.get(names[1], Json::flag)?.unwrap_or(true);
    Ok(Fuzziness { prefix_length, transpositions, ..how })
}

/// `how`, with the edits that `json` allows.
pub(super) fn fuzziness(json: &Json, how: Fuzziness) -> Result<Fuzziness> {
    edits(&json.text()?, how).ok_or_else(|| json.wrong("0, 1, 2, AUTO or AUTO:low,high"))
}

pub(super) fn edits(text: &str, how: Fuzziness) -> Option<Fuzziness> {
    match text.to_ascii_uppercase().strip_prefix("AUTO") {
        Some("") => Some(Fuzziness { edits_from: Fuzziness::AUTO.edits_from, ..how }),
        Some(lengths) => {
            let (low, high) = lengths.strip_prefix(':')?.split_once(',')?;
            let edits_from = [low.trim().parse().ok()?, high.trim().parse().ok()?];
            edits_from.is_sorted().then_some(Fuzziness { edits_from, ..how })
        }
        None => {
            let count = text.parse().ok().filter(|count| [0.0, 1.0, 2.0].contains(count))?;
            Some(how.with_edits(f32::round(count) as u32))
        }
    }
}
