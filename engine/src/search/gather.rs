//! Reads from a snapshot what the expansion and the weighing of a query depend on.
//!
//! The findings of several columns add up to that of one snapshot with all their documents. That
//! holds for the best few candidates too: a term among the best of the whole index is among the
//! best of each column that has it, so its documents are all counted.

use std::ops::Bound::Included;
use std::ops::ControlFlow;

use serde::{Deserialize, Serialize};

use super::sets::Source;
use crate::kernels::SetAlgebra;
use crate::query::Levenshtein;
use crate::segment::TermEntry;
use crate::snapshot::{FieldView, Part};
use crate::{
    Error, Filter, Fuzziness, Number, Pattern, Query, Result, SearchOptions, Snapshot, Total,
};

/// What is to be found out about a field.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) enum Want {
    /// The documents of a term.
    Term(String),
    /// The terms that are nearest to a word.
    Nearest(String, Fuzziness),
    /// The first so many terms with a prefix.
    Completions(String, u32),
    /// The documents with a boolean.
    Flag(bool),
}

/// The answer to a [`Want`]. Only live documents count.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Finding {
    /// The documents that have the field, and their tokens.
    pub docs: u64,
    pub tokens: u64,
    /// The documents of the term or the boolean.
    pub holders: u64,
    /// The best first.
    pub candidates: Vec<Candidate>,
    /// For a boolean that is mapped, its field's `k1` and `b`.
    pub bm25: Option<[f32; 2]>,
    /// For sparse vectors, if there are any, the first power of two that no weight exceeds.
    pub ceiling: Option<f32>,
}

/// A term that a word may stand for.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Candidate<Holders = u64> {
    pub term: String,
    /// 1 for the word itself and for a completion, and less with each edit.
    pub likeness: f32,
    pub holders: Holders,
}

impl Want {
    /// The most candidates. One more than a query may hold is enough to have it refused.
    fn most(&self) -> usize {
        let most = match self {
            Self::Nearest(_, Fuzziness { max_expansions: most, .. }) => *most,
            Self::Completions(_, most) => *most,
            Self::Term(_) | Self::Flag(_) => 0,
        };
        (most as usize).min(Query::MAX_TERMS + 1)
    }
}

impl Finding {
    /// Adds what another column has found.
    pub fn add(&mut self, want: &Want, mut other: Self) -> Result<()> {
        self.docs = self.docs.saturating_add(other.docs);
        self.tokens = self.tokens.saturating_add(other.tokens);
        self.holders = self.holders.saturating_add(other.holders);
        self.bm25 = self.bm25.or(other.bm25);
        self.ceiling = self.ceiling.into_iter().chain(other.ceiling).reduce(f32::max);
        other.candidates.append(&mut self.candidates);
        self.candidates = best(other.candidates, want.most(), |&holders| Ok(holders))?;
        Ok(())
    }
}

/// The `most` likest of some terms that have live documents, each once. Ties go to the smaller.
fn best<H>(
    mut found: Vec<Candidate<H>>,
    most: usize,
    mut count: impl FnMut(&H) -> Result<u64>,
) -> Result<Vec<Candidate>> {
    found.sort_by(|a, b| b.likeness.total_cmp(&a.likeness).then_with(|| a.term.cmp(&b.term)));
    let mut best = Vec::new();
    for same in found.chunk_by_mut(|a, b| a.term == b.term) {
        if best.len() == most {
            break;
        }
        let add = |sum: u64, one: &Candidate<H>| count(&one.holders).map(|n| sum.saturating_add(n));
        if let holders @ 1.. = same.iter().try_fold(0, add)? {
            let (term, likeness) = (std::mem::take(&mut same[0].term), same[0].likeness);
            best.push(Candidate { term, likeness, holders });
        }
    }
    Ok(best)
}

pub(super) struct Gatherer<'a> {
    pub snapshot: &'a Snapshot,
    pub sets: &'a mut SetAlgebra,
}

impl Gatherer<'_> {
    pub fn gather(&mut self, name: &str, want: &Want) -> Result<Finding> {
        crate::checkpoint()?;
        let Some(field) = self.snapshot.field(name) else { return Ok(Finding::default()) };
        let mut finding = Finding { docs: field.docs, tokens: field.tokens, ..Finding::default() };
        if field.is_weighted && field.docs > 0 {
            field.find_ceiling(self.snapshot, name)?;
            finding.ceiling = Some(field.ceiling());
        }
        match want {
            Want::Term(term) => finding.holders = self.holders(field, term)?,
            Want::Nearest(word, fuzziness) => {
                finding.candidates = self.nearest(field, word, fuzziness, want.most())?
            }
            Want::Completions(prefix, _) => {
                finding.candidates = self.completions(field, prefix, want.most())?
            }
            Want::Flag(value) => return self.flag(name, *value),
        }
        Ok(finding)
    }

    /// The live documents of a term, in the whole index if that is known.
    pub fn holders(&mut self, field: &FieldView, term: &str) -> Result<u64> {
        let docs = field.terms.iter().map(|(part, terms)| {
            let part = &self.snapshot.parts[*part];
            let found = terms.get(&part.segment.file, term.as_bytes())?;
            found.map_or(Ok(0), |(_, entry)| self.live_docs(part, &entry))
        });
        Ok(field.holders(term, docs.sum::<Result<u64>>()?))
    }

    /// Values keep no statistics, so they are counted.
    fn flag(&self, name: &str, value: bool) -> Result<Finding> {
        let options = SearchOptions { threads: Some(1), ..SearchOptions::top(0).counted() };
        let count = |query: Query| -> Result<u64> {
            Ok(self.snapshot.search(&query, &options)?.total.map_or(0, Total::least))
        };
        let (holders, others) = (count(flagged(name, value))?, count(flagged(name, !value))?);
        Ok(Finding {
            docs: count(Filter::Exists(vec![name.to_owned()]).into())?,
            tokens: holders + others,
            holders,
            bm25: self.snapshot.mapping().field(name).map(|field| [field.k1, field.b]),
            ..Finding::default()
        })
    }

    fn nearest(
        &mut self,
        field: &FieldView,
        word: &str,
        fuzziness: &Fuzziness,
        most: usize,
    ) -> Result<Vec<Candidate>> {
        let (automaton, len) = (Levenshtein::new(word, fuzziness), word.chars().count());
        let mut found = Vec::new();
        for (part, terms) in &field.terms {
            let part = &self.snapshot.parts[*part];
            terms.walk(&part.segment.file, &automaton, |term, edits, entry| {
                let shorter = term.chars().count().min(len);
                let likeness = if edits == 0 { 1.0 } else { 1.0 - edits as f32 / shorter as f32 };
                found.push(Candidate { term: term.to_owned(), likeness, holders: (part, entry) });
                Ok(ControlFlow::Continue(()))
            })?;
        }
        best(found, most, |(part, entry)| self.live_docs(part, entry))
    }

    fn completions(
        &mut self,
        field: &FieldView,
        prefix: &str,
        most: usize,
    ) -> Result<Vec<Candidate>> {
        let (pattern, mut found) = (Pattern::prefix(prefix), Vec::new());
        for (part, terms) in &field.terms {
            let (part, end) = (&self.snapshot.parts[*part], found.len() + most);
            terms.walk(&part.segment.file, &pattern, |term, _, entry| {
                if let holders @ 1.. = self.live_docs(part, &entry)? {
                    found.push(Candidate { term: term.to_owned(), likeness: 1.0, holders });
                }
                Ok(if found.len() < end {
                    ControlFlow::Continue(())
                } else {
                    ControlFlow::Break(())
                })
            })?;
        }
        best(found, most, |&holders| Ok(holders))
    }

    fn live_docs(&mut self, part: &Part, entry: &TermEntry) -> Result<u64> {
        let deleted = match part.deletions.len() {
            0 => 0,
            _ => part.deletions.count_term(&part.segment, entry, self.sets)?,
        };
        Ok(entry.docs.saturating_sub(deleted).into())
    }
}

/// The documents that hold a boolean, each with the score 1.
pub(super) fn flagged(field: &str, value: bool) -> Query {
    let bound = Included(Number::from(i64::from(value)));
    Filter::Numbers { field: field.to_owned(), ranges: vec![(bound, bound)] }.into()
}

impl Snapshot {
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
