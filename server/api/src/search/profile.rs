//! How a search is run, and what it cost: `threads`, `timeout` and `profile`.

use std::num::NonZero;
use std::time::{Duration, Instant};

use nostos_engine::Profile;
use serde::{Deserialize, Serialize};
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

/// What a search cost, in all its columns.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Cost {
    threads: usize,
    postings: u64,
    reads: u64,
    bytes: u64,
    /// Whether each phase counts or ranks, and the times of its tasks.
    phases: Vec<(bool, Vec<u32>)>,
}

/// What the nodes said to one another.
#[derive(Debug, Default)]
pub(super) struct Network {
    pub rounds: u32,
    pub bytes: u64,
}

impl Cost {
    /// Runs `work`, and if it `is_profiled` tells what it cost.
    #[inline]
    pub fn of<T>(is_profiled: bool, work: impl FnOnce() -> T) -> (T, Option<Self>) {
        if !is_profiled {
            return (work(), None);
        }
        let (result, Profile { threads, postings, reads, bytes, phases, .. }) = Profile::of(work);
        let phases = phases.into_iter().map(|phase| (phase.workload.limit == 0, phase.task_nanos));
        (result, Some(Self { threads, postings, reads, bytes, phases: phases.collect() }))
    }

    pub fn add(&mut self, other: Self) {
        self.threads = self.threads.max(other.threads);
        self.postings = self.postings.saturating_add(other.postings);
        self.reads = self.reads.saturating_add(other.reads);
        self.bytes = self.bytes.saturating_add(other.bytes);
        self.phases.extend(other.phases);
    }

    /// Adds the member `profile` to the reply of a search.
    pub fn write(&self, began: Instant, network: Option<&Network>, reply: &mut Reply) {
        let phases = self.phases.iter().map(|(counts, task_nanos)| {
            json!({"type": if *counts { "count" } else { "rank" }, "task_nanos": task_nanos})
        });
        let mut profile = json!({
            "time_in_nanos": began.elapsed().as_nanos() as u64,
            "threads": self.threads,
            "postings": self.postings,
            "io": {"reads": self.reads, "bytes": self.bytes},
            "phases": phases.collect::<Vec<_>>(),
        });
        if let Some(Network { rounds, bytes }) = network {
            profile["network"] = json!({"protocol": "columns", "rounds": rounds, "bytes": bytes});
        }
        reply.body.pop();
        reply.raw(r#","profile":"#).value(&profile).raw("}");
    }
}
