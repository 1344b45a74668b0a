//! Finds out from the columns of an index what some queries need to know of the whole.

use std::ops::Range;

use foldhash::fast::RandomState;
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::expand::{Informant, expand};
use super::gather::{Finding, Gatherer, Want};
use super::plan::check;
use super::scratch::Scratch;
use crate::{Error, Hit, InstructionSet, Knn, Query, Result, SearchOptions, Snapshot, Statistics};

/// The most candidates that a column offers, for all the queries of one request.
const MAX_CANDIDATES: usize = 1 << 20;

/// Prepares queries so that each column of an index scores them as the whole would.
///
/// [`resolve`](Self::resolve) the queries. While there is an [`inquiry`](Self::inquiry), have each
/// column [`report`](Snapshot::report) on it, [`add`](Self::add) the reports, and resolve them
/// again. Then search each column, [given](Snapshot::as_column) the statistics.
#[derive(Debug, Default)]
pub struct Survey {
    /// By field and want, in the order in which they came up.
    findings: IndexMap<(String, Want), Finding, RandomState>,
    /// The searches for neighbours, with their filters resolved, and the nearest so far.
    neighbours: Vec<(Knn, Neighbours)>,
    /// Which findings and neighbours the last inquiry was about. Later ones are not known yet.
    asked: [Range<usize>; 2],
    /// How often something that is not known yet has passed for absent.
    guesses: usize,
    statistics: Statistics,
}

/// Ids and scores, the nearest first.
type Neighbours = Vec<(String, f32)>;

/// What each column is asked.
#[derive(Debug, Serialize, Deserialize)]
pub struct Inquiry {
    wants: Vec<(String, Want)>,
    searches: Vec<Knn>,
    /// What the filters of those depend on.
    statistics: Statistics,
}

/// A column's answer to an [`Inquiry`].
#[derive(Debug, Serialize, Deserialize)]
pub struct Report {
    findings: Vec<Finding>,
    neighbours: Vec<Neighbours>,
}

impl Survey {
    /// `query` as the columns are to run it, provided that no inquiry follows. Without `is_scored`
    /// it has the same matches, but not their scores.
    pub fn resolve(&mut self, query: &Query, is_scored: bool) -> Result<Query> {
        Self::check(query)?;
        expand(query, is_scored, self)
    }

    /// Refuses a query that no column would take.
    pub fn check(query: &Query) -> Result<()> {
        check(query)
    }

    /// What the queries that were resolved so far still need.
    pub fn inquiry(&mut self) -> Option<Inquiry> {
        let [wants, searches] = &mut self.asked;
        (*wants, *searches) = (wants.end..self.findings.len(), searches.end..self.neighbours.len());
        let wants: Vec<_> = self.findings[wants.clone()].keys().cloned().collect();
        let searches: Vec<_> =
            self.neighbours[searches.clone()].iter().map(|(knn, _)| knn.clone()).collect();
        let statistics = std::mem::take(&mut self.statistics);
        if wants.is_empty() && searches.is_empty() {
            self.statistics = statistics;
            return None;
        }
        Some(Inquiry { wants, searches, statistics })
    }

    /// Takes one column's answer to the last inquiry.
    pub fn add(&mut self, Report { findings, neighbours }: Report) -> Result<()> {
        let [wants, searches] = self.asked.clone();
        if (findings.len(), neighbours.len()) != (wants.len(), searches.len()) {
            return Err(Error::Mismatched("findings"));
        }
        for ((knn, nearest), more) in self.neighbours[searches].iter_mut().zip(neighbours) {
            nearest.extend(more);
            nearest.sort_by(|a, b| b.1.total_cmp(&a.1).then_with(|| a.0.cmp(&b.0)));
            nearest.truncate(knn.k);
        }
        let mut sums = self.findings[wants].iter_mut().zip(findings);
        sums.try_for_each(|(((_, want), sum), finding)| sum.add(want, finding))
    }

    /// The statistics of the queries that were resolved.
    pub fn statistics(&self) -> &Statistics {
        &self.statistics
    }
}

/// What has not been asked yet is noted, and passes for absent.
impl Informant for Survey {
    fn find(&mut self, field: &str, want: Want) -> Result<Finding> {
        let entry = self.findings.entry((field.to_owned(), want));
        self.guesses += usize::from(entry.index() >= self.asked[0].end);
        Ok(entry.or_default().clone())
    }

    /// A search waits until its filter is resolved.
    fn neighbours(&mut self, knn: &Knn) -> Result<Query> {
        let (mut knn, guesses) = (knn.clone(), self.guesses);
        knn.filter = knn.filter.map(|filter| self.resolve(&filter, false)).transpose()?;
        if self.guesses > guesses {
            return Ok(Query::Nothing);
        }
        // NaN equals nothing, so it would be asked for again and again. No field takes it anyway.
        if knn.vector.iter().any(|value| value.is_nan()) {
            return Ok(Query::Given(Vec::new()));
        }
        let number = self.neighbours.iter().position(|(known, _)| *known == knn);
        self.guesses += usize::from(number.is_none_or(|number| number >= self.asked[1].end));
        let Some(number) = number else {
            self.neighbours.push((knn, Vec::new()));
            return Ok(Query::Nothing);
        };
        Ok(Query::Given(self.neighbours[number].1.clone()))
    }

    fn weigh(&mut self, field: &str, term: &str, known: Option<(&Finding, u64)>) -> Result<()> {
        let Some((finding, holders)) = known else {
            let finding = self.find(field, Want::Term(term.to_owned()))?;
            return self.weigh(field, term, Some((&finding, finding.holders)));
        };
        if holders > 0 {
            let whole = self.statistics.fields.entry(field.to_owned()).or_default();
            (whole.docs, whole.tokens, whole.ceiling) =
                (finding.docs, finding.tokens, finding.ceiling);
            whole.holders.insert(term.to_owned(), holders);
        }
        Ok(())
    }
}

impl Snapshot {
    /// This column's part in a [`Survey`].
    pub fn report(&self, Inquiry { wants, searches, statistics }: Inquiry) -> Result<Report> {
        let (findings, mut neighbours) = (self.findings(&wants)?, Vec::new());
        if !searches.is_empty() {
            let (column, batch) = (self.as_column(statistics), Vec::from_iter(&searches));
            let found = column.nearest_batch(&batch, &SearchOptions::top(0))?;
            self.prefetch(found.iter().flatten().map(|hit| hit.doc), false)?;
            let named = |hit: &Hit| Ok((self.id(hit.doc)?, hit.score));
            neighbours =
                found.iter().map(|hits| hits.iter().map(named).collect()).collect::<Result<_>>()?;
        }
        Ok(Report { findings, neighbours })
    }

    fn findings(&self, wants: &[(String, Want)]) -> Result<Vec<Finding>> {
        Scratch::with(InstructionSet::selected(), |scratch| {
            let (mut gatherer, mut candidates) =
                (Gatherer { snapshot: self, sets: &mut scratch.sets }, 0);
            let findings = wants.iter().map(|(field, want)| {
                let finding = gatherer.gather(field, want)?;
                candidates += finding.candidates.len();
                match candidates {
                    ..=MAX_CANDIDATES => Ok(finding),
                    _ => Err(Error::InvalidQuery(format!(
                        "the request's words stand for more than {MAX_CANDIDATES} terms"
                    ))),
                }
            });
            findings.collect()
        })
    }
}
