//! Lets the `knn` searches of one `_msearch` share a pass over their index's vectors, on a
//! lone node.

use std::collections::BTreeMap;
use std::sync::Arc;

use nostos_api::Search;
use nostos_engine::Snapshot;

use super::call::Call;
use crate::access::Selection;
use crate::catalog::Served;
use crate::node::execute;

/// A search whose neighbours are found, with the name of its index and the snapshot to run it on.
pub(super) type Prepared = (String, Arc<Snapshot>, Search);

/// Prepares those of `searches` that can share a pass, by their numbers. Whatever fails here is
/// left to run by itself, and to report its own error.
pub(super) async fn share_passes(
    call: &Call,
    searches: &[(String, Selection, &[u8])],
) -> BTreeMap<usize, Prepared> {
    let mut batches: BTreeMap<String, (Arc<Snapshot>, Vec<_>)> = BTreeMap::new();
    for (number, (names, selection, body)) in searches.iter().enumerate() {
        if !names.is_empty()
            && str::from_utf8(body).is_ok_and(|body| body.contains("\"knn\""))
            && let Ok(Some((name, Served::Alone(index)))) =
                call.scope.single(names, || Ok(*selection)).await
        {
            let (snapshot, batch) =
                batches.entry(name).or_insert_with(|| (index.snapshot(), Vec::new()));
            let search = Search::parse(snapshot.mapping(), &call.params, body);
            batch.extend(search.ok().filter(Search::may_share_pass).map(|search| (number, search)));
        }
        tokio::task::consume_budget().await;
    }
    let mut prepared = BTreeMap::new();
    for (name, (snapshot, mut batch)) in batches {
        let own = snapshot.clone();
        let patience = batch.iter().map(|(_, search)| search.patience()).max().unwrap_or_default();
        let share = move || {
            Search::share_pass(batch.iter_mut().map(|(_, search)| search), &own).map(|()| batch)
        };
        for (number, search) in
            execute(&call.node.executor, patience, share).await.unwrap_or_default()
        {
            prepared.insert(number, (name.clone(), snapshot.clone(), search));
        }
    }
    prepared
}
