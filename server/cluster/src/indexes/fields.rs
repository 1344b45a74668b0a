//! Commits the fields that a write needs before it is sent, and none for an operation that fails.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use futures_util::future::try_join_all;
use nostos_api::Result;
use nostos_engine::{Action, Document, Mapping, Operation};

use crate::{Cluster, IndexMeta};

/// How many documents are looked up at once.
const GETS: usize = 64;

/// By their places, what some operations would store as things are, or why they would fail.
type Resolved = BTreeMap<usize, Result<Option<String>>>;

/// Whether each operation may be sent.
type Checks = Vec<Result<()>>;

impl Cluster {
    /// Checks `operations`, and returns the index with the fields that the valid ones need.
    pub(super) async fn admit_fields(
        self: &Arc<Self>,
        index: &Arc<IndexMeta>,
        operations: &[Operation<'_>],
    ) -> Result<(Arc<IndexMeta>, Checks)> {
        let (mut checks, mut uncovered) = (Vec::with_capacity(operations.len()), Vec::new());
        for (place, operation) in operations.iter().enumerate() {
            let mut is_covered = true;
            let checked = operation.check(|document| is_covered &= index.mapping.covers(document));
            uncovered.extend((checked.is_ok() && !is_covered).then_some(place));
            checks.push(checked.map_err(Into::into));
        }
        if uncovered.is_empty() {
            return Ok((index.clone(), checks));
        }
        let (resolved, malformed) =
            (self.resolve(index, operations, &uncovered).await?, checks.clone());
        let grow = |latest: &Mapping| {
            let mut grown = latest.clone();
            for (place, operation) in
                operations.iter().enumerate().filter(|it| malformed[it.0].is_ok())
            {
                checks[place] = admit(&mut grown, operation, resolved.get(&place));
            }
            Ok(Some(grown).filter(|grown| grown != latest))
        };
        Ok((self.remap(index, grow).await?, checks))
    }

    /// Looks up the documents that those of the operations at `places` depend on. One that follows
    /// another of its id in the same write is left out, and is taken to succeed.
    async fn resolve(
        self: &Arc<Self>,
        index: &IndexMeta,
        operations: &[Operation<'_>],
        places: &[usize],
    ) -> Result<Resolved> {
        let (mut ids, mut doubtful) = (BTreeSet::new(), Vec::new());
        for (place, operation) in operations.iter().enumerate() {
            let is_certain =
                matches!(operation.action, Action::Put(_)) && operation.if_seq_no.is_none();
            if ids.insert(operation.id) && !is_certain && places.binary_search(&place).is_ok() {
                doubtful.push(place);
            }
        }
        let mut resolved = Resolved::new();
        for places in doubtful.chunks(GETS) {
            let gets: Vec<_> =
                places.iter().map(|&at| self.get(index, operations[at].id)).collect();
            for (&place, current) in places.iter().zip(try_join_all(gets).await?) {
                resolved.insert(place, operations[place].resolve(current).map_err(Into::into));
            }
        }
        Ok(resolved)
    }
}

fn admit(
    mapping: &mut Mapping,
    operation: &Operation,
    resolved: Option<&Result<Option<String>>>,
) -> Result<()> {
    let mut admitted = Ok(());
    let mut visit = |document: &Document| {
        if admitted.is_ok() && !mapping.covers(document) {
            admitted = mapping.admit(document);
        }
    };
    match resolved {
        None => operation.check(visit)?,
        Some(Ok(Some(source))) => visit(&Document::parse(source)?),
        Some(Ok(None)) => {}
        Some(Err(error)) => return Err(error.clone()),
    }
    Ok(admitted?)
}
