//! One index of a search, and the questions for its columns.

use std::borrow::Cow;

use nostos_engine::{Aggregation, AggregationKind, FieldKind, Query, Selection, Statistics};

use super::message::{
    Leaf, Question, Ranked, Resolved, Scoring, Showing, Summary, Task, encode, malformed,
};
use super::page;
use crate::search::Search;
use crate::{Error, Result};

#[derive(Debug)]
pub(super) struct Member {
    /// The request, as this index's mapping reads it.
    pub search: Search,
    pub columns: usize,
    resolved: Resolved,
    pub summary: Option<Summary>,
    /// Until they are fused, the resolved leaves of a fusion. Afterwards, the query to highlight.
    leaves: Vec<Leaf>,
    marked: Option<Query>,
}

impl Member {
    pub fn new(search: Search, columns: usize) -> Self {
        let resolved = Resolved { statistics: Statistics::default(), query: Query::Nothing };
        Self { search, columns, resolved, summary: None, leaves: Vec::new(), marked: None }
    }

    /// Passes each of its queries, and whether its scores count, through `resolve`.
    pub fn resolve(
        &mut self,
        resolve: &mut dyn FnMut(&Query, bool) -> Result<Query>,
    ) -> Result<()> {
        let search = &self.search;
        self.leaves.clear();
        for leaf in search.fusion.iter().flat_map(|fusion| &fusion.leaves) {
            let is_scored = |own: &Selection| own.is_scored() || own.min_score.is_some();
            let query = resolve(&leaf.query, leaf.selection.as_ref().is_none_or(is_scored))?;
            let (options, selection) = (leaf.options(search.options), leaf.selection.clone());
            self.leaves.push(Leaf { query, options, selection });
        }
        if search.fusion.is_none() {
            self.resolved.query = resolve(&search.query, search.needs_scores())?;
        }
        if let Some(all) = &search.aggregations {
            let own = Some(&all.query).filter(|&query| *query != search.query);
            let query =
                own.map(|query| resolve(query, search.min_score().is_some())).transpose()?;
            let mut requests = all.requests().to_vec();
            resolve_filters(&mut requests, resolve)?;
            self.summary = Some(Summary { query, requests, may_guess: true });
        }
        Ok(())
    }

    pub fn set_statistics(&mut self, statistics: Statistics) {
        self.resolved.statistics = statistics;
        self.resolved.statistics.kinds.extend(self.search.kinds.iter().cloned());
    }

    pub fn question(&self, task: Task) -> Vec<u8> {
        encode(&Question { is_profiled: self.search.is_profiled, task }, &[])
    }

    /// The task to rank the leaves of a fusion.
    pub fn ranking(&self) -> Task<'_> {
        let statistics = Cow::Borrowed(&self.resolved.statistics);
        Task::Rank { statistics, leaves: Cow::Borrowed(&self.leaves) }
    }

    /// Takes each column's hits for each leaf, and makes their fusion the search's query.
    pub fn fuse(&mut self, columns: Vec<Vec<Vec<Ranked>>>) -> Result<()> {
        let mut leaves = vec![Vec::new(); self.leaves.len()];
        for column in columns {
            if column.len() != leaves.len() {
                return Err(malformed("its rankings are not one for each retriever"));
            }
            leaves.iter_mut().zip(column).for_each(|(all, more)| all.extend(more));
        }
        let ranking = |(mut hits, leaf): (Vec<Ranked>, &Leaf)| {
            page::sort(&mut hits, leaf.selection.as_ref(), |hit| hit)?;
            Ok(hits.into_iter().take(leaf.options.limit).map(|hit| hit.id).collect())
        };
        let rankings = leaves.into_iter().zip(&self.leaves).map(ranking).collect::<Result<_>>()?;
        if let Some(query) = self.search.fusion.take().map(|fusion| fusion.query(rankings)) {
            self.search.aggregations.iter_mut().for_each(|all| all.query = query.clone());
            self.marked = Some(std::mem::replace(&mut self.search.query, query));
        }
        Ok(())
    }

    /// The task to score, and to write the `eager` first hits.
    pub fn scoring(&self, eager: Option<usize>) -> Scoring<'_> {
        let search = &self.search;
        Scoring {
            resolved: Cow::Borrowed(&self.resolved),
            options: search.options,
            selection: search.selection.as_ref().map(Cow::Borrowed),
            wants_best: search.seeks_best(),
            summary: self.summary.as_ref().map(Cow::Borrowed),
            eager: eager.and_then(|count| Some((count, self.showing(true)?))),
        }
    }

    /// The task to aggregate again, and to withhold nothing on a guess.
    pub fn recounting(&self) -> Scoring<'_> {
        let mut scoring = Scoring { wants_best: false, ..self.scoring(None) };
        (scoring.options.limit, scoring.options.count_up_to) = (0, None);
        scoring.summary.iter_mut().for_each(|summary| summary.to_mut().may_guess = false);
        scoring
    }

    /// The task to write some hits of one column, if there are any.
    pub fn fetching<'a>(&'a self, hits: Vec<&'a Ranked>) -> Option<Task<'a>> {
        let is_explained = self.search.is_explained();
        let showing = self.showing(is_explained).filter(|_| !hits.is_empty())?;
        let hits = hits.into_iter().map(|hit| (Cow::from(&hit.id), hit.score)).collect();
        let context = is_explained.then_some(Cow::Borrowed(&self.resolved));
        Some(Task::Fetch { context, showing, hits })
    }

    /// How hits are written, by a column that `has_query` as it was resolved.
    fn showing(&self, has_query: bool) -> Option<Showing<'_>> {
        let (page, asked) =
            (self.search.page()?, self.marked.as_ref().unwrap_or(&self.search.query));
        let is_needed =
            page.shown.highlights.is_some() && !(has_query && *asked == self.resolved.query);
        let marked = is_needed.then_some(Cow::Borrowed(asked));
        Some(Showing { shown: Cow::Borrowed(&page.shown), marked })
    }

    /// Refuses what another index sorts or aggregates by values that do not compare with these.
    pub fn check_beside(&self, other: &Self) -> Result<()> {
        let family = |kind: FieldKind| match kind {
            FieldKind::Number => FieldKind::Double,
            _ if kind.is_integer() => FieldKind::Long,
            _ => kind,
        };
        let mut pairs = self.search.kinds.iter().zip(&other.search.kinds);
        match pairs.find(|((_, a), (_, b))| family(*a) != family(*b)) {
            None => Ok(()),
            Some(((name, a), (_, b))) => Err(Error::argument(format!(
                "field [{name}] is {} in one index and {} in another, so it cannot be sorted or \
                 aggregated across them",
                a.name(),
                b.name()
            ))),
        }
    }
}

fn resolve_filters(
    requests: &mut [Aggregation],
    resolve: &mut dyn FnMut(&Query, bool) -> Result<Query>,
) -> Result<()> {
    for Aggregation { kind, children } in requests {
        resolve_filters(children, resolve)?;
        if let AggregationKind::Filters(queries) = kind {
            *queries = queries.iter().map(|query| resolve(query, false)).collect::<Result<_>>()?;
        }
    }
    Ok(())
}
