//! How a search is run, and what it cost: `threads`, `timeout` and `profile`.

use std::num::NonZero;
use std::time::{Duration, Instant};

use nostos_engine::Profile;
use serde_json::json;

use crate::{Json, Reply, Result};

pub(super) fn threads(json: &Json) -> Result<usize> {
    NonZero::new(json.count()?).map(usize::from).ok_or_else(|| json.wrong("1 or more"))
}

/// `None` for -1, which asks for the default.
pub(super) fn timeout(json: &Json) -> Result<Option<Duration>> {
    match &*json.text()? {
        "-1" => Ok(None),
        text => nostos_engine::parse_duration(text)
            .map(Some)
            .ok_or_else(|| json.wrong("a time such as 500ms or 2s")),
    }
}

/// Adds the member `profile` to the reply of `search`.
pub(super) fn with_profile(search: impl FnOnce() -> Result<Reply>) -> Result<Reply> {
    let began = Instant::now();
    let (reply, profile) = Profile::of(search);
    let phases = profile.phases.iter().map(|phase| {
        let kind = if phase.workload.limit == 0 { "count" } else { "rank" };
        json!({"type": kind, "task_nanos": phase.task_nanos})
    });
    let profile = json!({
        "time_in_nanos": began.elapsed().as_nanos() as u64,
        "threads": profile.threads,
        "postings": profile.postings,
        "io": {"reads": profile.reads, "bytes": profile.bytes},
        "phases": phases.collect::<Vec<_>>(),
    });
    let mut reply = reply?;
    reply.body.pop();
    reply.raw(r#","profile":"#).value(&profile).raw("}");
    Ok(reply)
}
