//! Replaces the leaves of a query that depend on the dictionaries by plain ones.
//!
//! Only terms of live documents count, so every layout of them gives the same query.

use std::collections::BTreeSet;
use std::ops::Bound::Included;
use std::ops::ControlFlow;

use super::sets::Source;
use crate::bm25::{Saturation, idf};
use crate::kernels::SetAlgebra;
use crate::query::Levenshtein;
use crate::segment::TermEntry;
use crate::snapshot::{FieldView, Part};
use crate::{
    Blended, Bool, Error, Filter, Fuzzy, Near, Number, Pattern, Query, Result, SearchOptions,
    Snapshot, Total,
};

impl Snapshot {
    /// `query` without flags, fuzzy or blended terms, and phrases that end in a prefix.
    #[inline(never)]
    pub(super) fn expand(&self, query: &Query, sets: &mut SetAlgebra) -> Result<Query> {
        let mut query = query.clone();
        Expander { snapshot: self, sets, patterns: 0, terms: 0 }.visit(&mut query, true)?;
        Ok(query)
    }

    /// The documents of all terms that fit `pattern`. None is scored, so they may be many.
    pub(super) fn fitting(&self, field: &str, pattern: &Pattern) -> Result<Source> {
        let entries = self.parts.iter().map(|Part { segment, .. }| {
            let mut entries = Vec::new();
            segment.terms(field).walk(&segment.file, pattern, |_, _, entry| {
                entries.push(entry);
                if entries.len() % 4096 == 1 {
                    crate::checkpoint()?;
                }
                Ok(ControlFlow::Continue(()))
            })?;
            Ok(entries)
        });
        entries.collect::<Result<_>>().map(Source::Postings)
    }
}

/// Refuses patterns whose terms would take more than about 400 MB to list.
pub(super) fn check_fitted(sources: &[Source]) -> Result<()> {
    const MAX_FITTED: usize = 10_000_000;
    let fitted = |source: &Source| {
        if let Source::Postings(parts) = source { parts.iter().map(Vec::len).sum() } else { 0 }
    };
    match sources.iter().map(fitted).sum::<usize>() {
        ..=MAX_FITTED => Ok(()),
        _ => Err(Error::InvalidQuery(format!(
            "the query's patterns fit more than {MAX_FITTED} terms, over all segments"
        ))),
    }
}

struct Expander<'a> {
    snapshot: &'a Snapshot,
    sets: &'a mut SetAlgebra,
    patterns: usize,
    terms: usize,
}

impl Expander<'_> {
    fn visit(&mut self, query: &mut Query, is_scored: bool) -> Result<()> {
        *query = match query {
            Query::Knn(knn) => {
                self.snapshot.given(&self.snapshot.nearest(knn, &SearchOptions::top(0))?)?
            }
            Query::Fuzzy(fuzzy) => self.fuzzy(fuzzy)?,
            Query::Blended(blended) => self.blended(blended)?,
            Query::Near(near) if near.completions.is_some() => self.completed(near)?,
            Query::Flag { field, value } if is_scored => self.flag(field, *value)?,
            Query::Flag { field, value } => holders(field, *value),
            Query::Constant(query) => return self.visit(query, false),
            Query::Bool(Bool { must, should, filter, must_not, .. }) => {
                must.iter_mut().chain(should).try_for_each(|child| self.visit(child, is_scored))?;
                return filter
                    .iter_mut()
                    .chain(must_not)
                    .try_for_each(|child| self.visit(child, false));
            }
            _ => return query.children_mut().try_for_each(|child| self.visit(child, is_scored)),
        };
        crate::checkpoint()?;
        self.terms += query.size();
        match (self.patterns > Query::MAX_PATTERNS, self.terms > Query::MAX_TERMS) {
            (true, _) => Err(too_many_patterns()),
            (_, true) => Err(Error::InvalidQuery(format!(
                "the query expands to more than {} terms",
                Query::MAX_TERMS
            ))),
            _ => Ok(()),
        }
    }

    /// A column keeps no statistics, so they are counted.
    fn flag(&self, name: &str, value: bool) -> Result<Query> {
        let Some(field) = self.snapshot.mapping().field(name) else { return Ok(Query::Nothing) };
        let options = SearchOptions { threads: Some(1), ..SearchOptions::top(0).counted() };
        let count = |query: Query| -> Result<u64> {
            let total = self.snapshot.search(&query, &options)?.total;
            Ok(total.map_or(0, |(Total::Exactly(count) | Total::MoreThan(count))| count))
        };
        let (same, others) = (count(holders(name, value))?, count(holders(name, !value))?);
        let docs = count(Filter::Exists(vec![name.to_owned()]).into())?;
        let saturation = Saturation::new(field.k1, field.b, same + others, docs);
        Ok(holders(name, value).boosted(idf(same, docs) / (1.0 + saturation.at(1))))
    }

    fn fuzzy(&mut self, Fuzzy { field: name, term: word, fuzziness }: &Fuzzy) -> Result<Query> {
        let Some(field) = self.snapshot.field(name) else { return Ok(Query::Nothing) };
        let most = fuzziness.max_expansions as usize;
        let (automaton, len) = (Levenshtein::new(word, fuzziness), word.chars().count());
        let mut found = Vec::new();
        self.patterns += 1;
        for (part, terms) in &field.terms {
            let part = &self.snapshot.parts[*part];
            terms.walk(&part.segment.file, &automaton, |term, edits, entry| {
                let shorter = term.chars().count().min(len);
                let likeness = if edits == 0 { 1.0 } else { 1.0 - edits as f32 / shorter as f32 };
                found.push((likeness, term.to_owned(), part, entry));
                Ok(ControlFlow::Continue(()))
            })?;
        }
        found.sort_by(|a, b| b.0.total_cmp(&a.0).then_with(|| a.1.cmp(&b.1)));
        let mut nearest = Vec::new();
        for same in found.chunk_by(|a, b| a.1 == b.1) {
            if nearest.len() == most {
                break;
            }
            let docs = same.iter().map(|(_, _, part, entry)| self.live_docs(part, entry));
            if let docs @ 1.. = docs.sum::<Result<u64>>()? {
                nearest.push((&same[0].1, same[0].0.max(0.0), docs));
            }
        }
        let commonest = nearest.iter().map(|term| term.2).max().unwrap_or(0);
        let terms = nearest.into_iter().map(|(term, likeness, docs)| {
            Query::term(name, term).boosted(likeness * reweighing(field, docs, commonest))
        });
        Ok(Query::any_of(terms.collect()))
    }

    fn blended(&mut self, Blended { terms, tie_breaker }: &Blended) -> Result<Query> {
        let mut found = Vec::new();
        for (name, term, boost) in terms {
            let Some(field) = self.snapshot.field(name) else { continue };
            if let docs @ 1.. = self.term_docs(field, term)? {
                found.push((docs, field, Query::term(name, term), *boost));
            }
        }
        found.sort_by_key(|term| !term.0);
        let fewest_tokens = found.iter().map(|term| term.1.tokens).min().unwrap_or(0);
        let mut previous = found.first().map_or(0, |term| term.0);
        let mut blended = previous.min(fewest_tokens);
        let terms = found.into_iter().map(|(docs, field, term, boost)| {
            // A field that has the word less often counts one more, so that the likelier one wins.
            blended += u64::from(std::mem::replace(&mut previous, docs) > docs);
            term.boosted(boost * reweighing(field, docs, blended.min(field.docs)))
        });
        Ok(Query::best_of(terms.collect(), *tie_breaker))
    }

    fn completed(&mut self, near: &Near) -> Result<Query> {
        let (mut near, most) = (Near { completions: None, ..near.clone() }, near.completions);
        let (Some(field), Some((_, last))) =
            (self.snapshot.field(&near.field), near.slots.last_mut())
        else {
            return Ok(Query::Nothing);
        };
        let most = (most.unwrap_or(0) as usize).min(Query::MAX_TERMS + 1);
        let mut found = BTreeSet::new();
        for prefix in last.iter() {
            self.patterns += 1;
            let pattern = Pattern::prefix(prefix);
            for (part, terms) in &field.terms {
                let (part, mut taken) = (&self.snapshot.parts[*part], 0);
                terms.walk(&part.segment.file, &pattern, |term, _, entry| {
                    if self.live_docs(part, &entry)? > 0 {
                        found.insert(term.to_owned());
                        taken += 1;
                    }
                    Ok(if taken < most {
                        ControlFlow::Continue(())
                    } else {
                        ControlFlow::Break(())
                    })
                })?;
            }
        }
        *last = found.into_iter().take(most).collect();
        Ok(match &near.slots[..] {
            [(_, terms)] => {
                Query::any_of(terms.iter().map(|term| Query::term(&near.field, term)).collect())
            }
            _ => Query::Near(near),
        })
    }

    fn term_docs(&mut self, field: &FieldView, term: &str) -> Result<u64> {
        let docs = field.terms.iter().map(|(part, terms)| {
            let part = &self.snapshot.parts[*part];
            let found = terms.get(&part.segment.file, term.as_bytes())?;
            found.map_or(Ok(0), |(_, entry)| self.live_docs(part, &entry))
        });
        docs.sum()
    }

    fn live_docs(&mut self, part: &Part, entry: &TermEntry) -> Result<u64> {
        let deleted = match part.deletions.len() {
            0 => 0,
            _ => part.deletions.count_term(&part.segment, entry, self.sets)?,
        };
        Ok(entry.docs.saturating_sub(deleted).into())
    }
}

fn holders(field: &str, value: bool) -> Query {
    let bound = Included(Number::from(i64::from(value)));
    Filter::Numbers { field: field.to_owned(), ranges: vec![(bound, bound)] }.into()
}

/// The boost that scores a term of `docs` documents as if it had `blended`.
fn reweighing(field: &FieldView, docs: u64, blended: u64) -> f32 {
    idf(blended, field.docs) / idf(docs, field.docs)
}

pub(super) fn too_many_patterns() -> Error {
    let most = Query::MAX_PATTERNS;
    Error::InvalidQuery(format!("the query has more than {most} prefix, wildcard and fuzzy words"))
}
