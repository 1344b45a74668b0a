//! `_delete_by_query`. It deletes the matches of one snapshot, each only if it has not changed.

use std::time::Instant;

use nostos_api::{Error, Json, MAX_WINDOW, Object, Params, Refresh, Reply, Result, Store};
use nostos_engine::Operation;
use serde::Deserialize;
use serde_json::{Value, json};

use super::call::Call;
use crate::access::{Scope, Selection};
use crate::paging::Cursor;

/// The parameters that are not the search's.
const OWN_PARAMS: [&str; 9] = [
    "conflicts",
    "max_docs",
    "refresh",
    "requests_per_second",
    "scroll_size",
    "slices",
    "timeout",
    "wait_for_active_shards",
    "wait_for_completion",
];

struct Purge {
    params: Params,
    /// The body of the search for the matches.
    search: String,
    most: usize,
    proceeds: bool,
    refreshes: bool,
}

#[derive(Deserialize)]
struct Match {
    #[serde(rename = "_id")]
    id: String,
    #[serde(rename = "_seq_no")]
    seq_no: u64,
}

#[derive(Default)]
struct Tally {
    total: usize,
    deleted: usize,
    batches: usize,
    conflicts: usize,
    failures: Vec<Value>,
}

/// The work goes on if the client leaves.
pub(super) async fn delete_by_query(call: Call) -> Result<Reply> {
    let work = tokio::spawn(async move {
        let (started, purge, mut tally) = (Instant::now(), Purge::parse(&call)?, Tally::default());
        // Whatever the cause, the status must not tell the client that nothing was written.
        purge.run(&call, &mut tally).await.map_err(|error| match tally.deleted {
            0 => error,
            count => {
                Error::new(500, error.kind.clone(), format!("after {count} deletions: {error}"))
            }
        })?;
        let mut reply = Reply::of(&json!({
            "took": started.elapsed().as_millis() as u64,
            "timed_out": false,
            "total": tally.total,
            "deleted": tally.deleted,
            "batches": tally.batches,
            "version_conflicts": tally.conflicts,
            "noops": 0,
            "failures": tally.failures,
        }));
        reply.status = if tally.failures.is_empty() { 200 } else { 409 };
        Ok(reply)
    });
    work.await.map_err(|cause| Error::new(500, "exception", cause.to_string()))?
}

impl Purge {
    fn parse(call: &Call) -> Result<Self> {
        let (mut url, mut body) = (call.params.object(), Object::body(&call.body)?);
        if url.get("wait_for_completion", Json::flag)? == Some(false) {
            return Err(Error::argument(
                "[wait_for_completion] has to be true: there are no tasks",
            ));
        }
        let mut option = |name| url.take(name).or(body.take(name));
        let most = option("max_docs").map_or(Ok(usize::MAX), |json| json.count())?;
        let choices = [("abort", false), ("proceed", true)];
        let proceeds = option("conflicts").map_or(Ok(false), |json| json.choice(&choices))?;
        let query = body.take("query");
        if query.is_none() && url.take("q").is_none() {
            return Err(Error::validation("[query] is missing"));
        }
        let size = url.get("scroll_size", Json::count)?.unwrap_or(MAX_WINDOW).min(most).to_string();
        let mut members = vec![("size", &*size), ("sort", r#""_doc""#), ("_source", "false")];
        members.push(("seq_no_primary_term", "true"));
        members.extend(query.map(|query| ("query", query.raw)));
        body.clone().finish()?;
        // A limit on the search that was not acted on would delete too much.
        if let Some(size) = url.take("size") {
            return Err(size.wrong("given as [max_docs]"));
        }
        let (mut params, search) = (call.params.clone(), body.to_json(&members));
        OWN_PARAMS.iter().for_each(|name| params.remove(name));
        Ok(Self { params, search, most, proceeds, refreshes: call.flag("refresh")? })
    }

    async fn run(&self, call: &Call, tally: &mut Tally) -> Result<()> {
        let selection = || Selection::parse(&mut call.params.object());
        let Some((name, index)) = call.scope.single(&call.index, selection).await? else {
            return Ok(());
        };
        let view = index.clone().view(name.clone()).await?;
        let mut cursor = Cursor::new(view, &self.params, self.search.as_bytes())?;
        while tally.deleted < self.most && tally.failures.is_empty() {
            let page = cursor.next(&call.node).await?;
            let hits = Object::body(&page.body)?.require("hits")?.object()?.require("hits")?;
            let mut matches: Vec<Match> = serde_json::from_str(hits.raw)
                .map_err(|cause| Error::argument(cause.to_string()))?;
            matches.truncate(self.most - tally.deleted);
            if matches.is_empty() {
                break;
            }
            let (scope, target) = (call.scope.clone(), name.clone());
            let outcomes = call.node.blocking(move || delete(&scope, &target, matches)).await?;
            tally.add(&name, outcomes, self.proceeds)?;
        }
        if self.refreshes {
            call.node.blocking(move || index.refresh()).await?;
        }
        Ok(())
    }
}

/// Each id, with the reason why it was not deleted.
type Outcomes = Vec<(String, Option<Error>)>;

fn delete(scope: &Scope, index: &str, matches: Vec<Match>) -> Result<Outcomes> {
    let operations: Vec<_> = (matches.iter())
        .map(|found| Operation { if_seq_no: Some(found.seq_no), ..Operation::delete(&found.id) })
        .collect();
    let outcomes = scope.write(index, &operations, Refresh::Later)?;
    Ok(matches
        .into_iter()
        .zip(outcomes)
        .map(|(found, outcome)| (found.id, outcome.err()))
        .collect())
}

impl Tally {
    fn add(&mut self, index: &str, outcomes: Outcomes, proceeds: bool) -> Result<()> {
        (self.total, self.batches) = (self.total + outcomes.len(), self.batches + 1);
        for (id, error) in outcomes {
            match error {
                None => self.deleted += 1,
                Some(error) if error.status == 409 => {
                    self.conflicts += 1;
                    let cause = json!({ "type": error.kind, "reason": error.reason });
                    let failure =
                        json!({ "index": index, "id": id, "status": 409, "cause": cause });
                    self.failures.extend((!proceeds).then_some(failure));
                }
                Some(error) => return Err(error),
            }
        }
        Ok(())
    }
}
