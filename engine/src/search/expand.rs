//! Replaces the leaves of a query that depend on the whole index by plain ones.
//!
//! It chooses from [`Finding`]s, whether they come from one snapshot or from many columns. Only
//! terms of live documents count, so every layout of them gives the same query.

use std::collections::BTreeMap;

use super::gather::{Finding, Gatherer, Want, flagged};
use crate::bm25::{Saturation, idf};
use crate::kernels::SetAlgebra;
use crate::{Blended, Bool, Error, Fuzzy, Knn, Near, Query, Result, SearchOptions, Snapshot};

/// Where an expansion learns about the index.
pub(super) trait Informant {
    fn find(&mut self, field: &str, want: Want) -> Result<Finding>;

    /// The query that matches the neighbours, each with its score.
    fn neighbours(&mut self, knn: &Knn) -> Result<Query>;

    /// Hears of a term whose documents, in the whole index, a score or a match will depend on. The
    /// finding that it came from is given, if there is one.
    fn weigh(&mut self, _field: &str, _term: &str, _known: Option<(&Finding, u64)>) -> Result<()> {
        Ok(())
    }
}

impl Informant for Gatherer<'_> {
    fn find(&mut self, field: &str, want: Want) -> Result<Finding> {
        self.gather(field, &want)
    }

    fn neighbours(&mut self, knn: &Knn) -> Result<Query> {
        self.snapshot.given(&self.snapshot.nearest(knn, &SearchOptions::top(0))?)
    }
}

impl Snapshot {
    /// `query` without flags, `knn`, fuzzy or blended terms, and phrases that end in a prefix.
    #[inline(never)]
    pub(super) fn expand(&self, query: &Query, sets: &mut SetAlgebra) -> Result<Query> {
        expand(query, true, &mut Gatherer { snapshot: self, sets })
    }
}

/// Without `is_scored`, the result only has the same matches.
pub(super) fn expand(
    query: &Query,
    is_scored: bool,
    informant: &mut impl Informant,
) -> Result<Query> {
    let mut query = query.clone();
    Expander { informant, patterns: 0, terms: 0 }.visit(&mut query, is_scored)?;
    Ok(query)
}

struct Expander<'a, I> {
    informant: &'a mut I,
    patterns: usize,
    terms: usize,
}

impl<I: Informant> Expander<'_, I> {
    fn visit(&mut self, query: &mut Query, is_scored: bool) -> Result<()> {
        *query = match query {
            Query::Knn(knn) => self.informant.neighbours(knn)?,
            Query::Fuzzy(fuzzy) => self.fuzzy(fuzzy, is_scored)?,
            Query::Blended(blended) if is_scored => self.blended(blended)?,
            Query::Blended(Blended { terms, tie_breaker }) => {
                let terms =
                    terms.iter().map(|(name, term, by)| Query::term(name, term).boosted(*by));
                Query::best_of(terms.collect(), *tie_breaker)
            }
            Query::Near(near) if near.completions.is_some() => self.completed(near)?,
            Query::Flag { field, value } if is_scored => self.flag(field, *value)?,
            Query::Flag { field, value } => flagged(field, *value),
            Query::Constant(query) => return self.visit(query, false),
            Query::Bool(Bool { must, should, filter, must_not, .. }) => {
                must.iter_mut().chain(should).try_for_each(|child| self.visit(child, is_scored))?;
                return filter
                    .iter_mut()
                    .chain(must_not)
                    .try_for_each(|child| self.visit(child, false));
            }
            Query::Term { field, term } if is_scored => return self.weigh(field, [&*term]),
            Query::Phrase { field, terms } if is_scored => {
                return self.weigh(field, terms.iter().map(|(_, term)| term));
            }
            Query::Synonyms { field, terms } if is_scored => return self.weigh(field, &*terms),
            // Which words of a phrase repeat one another depends on the alternatives that exist.
            Query::Near(Near { field, slots, .. })
                if is_scored || slots.iter().any(|(_, terms)| terms.len() > 1) =>
            {
                return self.weigh(field, slots.iter().flat_map(|(_, terms)| terms));
            }
            _ => return query.children_mut().try_for_each(|child| self.visit(child, is_scored)),
        };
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

    fn weigh<'t>(&mut self, name: &str, terms: impl IntoIterator<Item = &'t String>) -> Result<()> {
        terms.into_iter().try_for_each(|term| self.informant.weigh(name, term, None))
    }

    fn flag(&mut self, name: &str, value: bool) -> Result<Query> {
        let Finding { docs, tokens, holders, bm25, .. } =
            self.informant.find(name, Want::Flag(value))?;
        let Some([k1, b]) = bm25 else { return Ok(Query::Nothing) };
        let saturation = Saturation::new(k1, b, tokens, docs);
        Ok(flagged(name, value).boosted(idf(holders, docs) / (1.0 + saturation.at(1))))
    }

    fn fuzzy(
        &mut self,
        Fuzzy { field, term, fuzziness }: &Fuzzy,
        is_scored: bool,
    ) -> Result<Query> {
        self.patterns += 1;
        let found = self.informant.find(field, Want::Nearest(term.clone(), *fuzziness))?;
        let commonest = found.candidates.iter().map(|one| one.holders).max().unwrap_or(0);
        let terms = found.candidates.iter().map(|one| {
            if is_scored {
                self.informant.weigh(field, &one.term, Some((&found, one.holders)))?;
            }
            let boost = one.likeness.max(0.0) * reweighing(found.docs, one.holders, commonest);
            Ok(Query::term(field, &one.term).boosted(boost))
        });
        terms.collect::<Result<_>>().map(Query::any_of)
    }

    fn blended(&mut self, Blended { terms, tie_breaker }: &Blended) -> Result<Query> {
        let mut found = Vec::new();
        for (name, term, boost) in terms {
            let finding = self.informant.find(name, Want::Term(term.clone()))?;
            if finding.holders > 0 {
                self.informant.weigh(name, term, Some((&finding, finding.holders)))?;
                found.push((finding, Query::term(name, term), *boost));
            }
        }
        found.sort_by_key(|term| !term.0.holders);
        let fewest_tokens = found.iter().map(|term| term.0.tokens).min().unwrap_or(0);
        let mut previous = found.first().map_or(0, |term| term.0.holders);
        let mut blended = previous.min(fewest_tokens);
        let terms = found.into_iter().map(|(Finding { docs, holders, .. }, term, boost)| {
            // A field that has the word less often counts one more, so that the likelier one wins.
            let is_rarer = std::mem::replace(&mut previous, holders) > holders;
            blended = blended.saturating_add(is_rarer.into());
            term.boosted(boost * reweighing(docs, holders, blended.min(docs)))
        });
        Ok(Query::best_of(terms.collect(), *tie_breaker))
    }

    fn completed(&mut self, near: &Near) -> Result<Query> {
        let (mut near, most) = (Near { completions: None, ..near.clone() }, near.completions);
        let (Some(((_, last), others)), Some(most)) = (near.slots.split_last_mut(), most) else {
            return Ok(Query::Nothing);
        };
        self.weigh(&near.field, others.iter().flat_map(|(_, terms)| terms))?;
        let (mut finding, mut found) = (Finding::default(), BTreeMap::new());
        for prefix in last.drain(..) {
            self.patterns += 1;
            finding = self.informant.find(&near.field, Want::Completions(prefix, most))?;
            found.extend(finding.candidates.drain(..).map(|one| (one.term, one.holders)));
        }
        for (term, holders) in found.into_iter().take((most as usize).min(Query::MAX_TERMS + 1)) {
            self.informant.weigh(&near.field, &term, Some((&finding, holders)))?;
            last.push(term);
        }
        Ok(match &near.slots[..] {
            [(_, terms)] => {
                Query::any_of(terms.iter().map(|term| Query::term(&near.field, term)).collect())
            }
            _ => Query::Near(near),
        })
    }
}

/// The boost that scores a term in `holders` of a field's `docs` as if it were in `blended`.
fn reweighing(docs: u64, holders: u64, blended: u64) -> f32 {
    idf(blended, docs) / idf(holders, docs)
}

pub(super) fn too_many_patterns() -> Error {
    let most = Query::MAX_PATTERNS;
    Error::InvalidQuery(format!("the query has more than {most} prefix, wildcard and fuzzy words"))
}
