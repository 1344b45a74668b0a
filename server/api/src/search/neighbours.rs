//! Finds the neighbours of a request's `knn` clauses once, or those of many requests together.

use nostos_engine::{Query, SearchOptions, Snapshot};

use super::Search;
use crate::Result;

fn has_knn(query: &Query) -> bool {
    matches!(query, Query::Knn(_)) || query.children().any(has_knn)
}

impl Search {
    pub(super) fn has_knn(&self) -> bool {
        let mut leaves = self.fusion.iter().flat_map(|fusion| &fusion.leaves);
        has_knn(&self.query) || leaves.any(|leaf| has_knn(&leaf.query))
    }

    pub(super) fn queries_mut(&mut self) -> impl Iterator<Item = &mut Query> {
        let leaves = self.fusion.iter_mut().flat_map(|fusion| &mut fusion.leaves);
        let aggregated = self.aggregations.iter_mut().map(|all| &mut all.query);
        leaves.map(|leaf| &mut leaf.query).chain(aggregated).chain([&mut self.query])
    }

    /// Whether it looks for neighbours, and says nothing of how that others would have to follow.
    pub fn may_share_pass(&self) -> bool {
        let SearchOptions { exhaustive, threads, .. } = self.options;
        self.has_knn()
            && !self.is_profiled
            && !exhaustive
            && threads.is_none()
            && self.timeout.is_none()
    }

    /// Finds the neighbours for all `searches`, which then have to run on this `snapshot`.
    pub fn share_pass<'s>(
        searches: impl IntoIterator<Item = &'s mut Self>,
        snapshot: &Snapshot,
    ) -> Result<()> {
        let queries = searches.into_iter().flat_map(Self::queries_mut);
        Ok(snapshot.resolve_knn(queries, &SearchOptions::top(0))?)
    }
}
