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
    batches: u64,
    reads: u64,
    bytes: u64,
    /// With the times of their tasks.
    phases: Vec<(Kind, Vec<u32>)>,
}

/// What a phase does.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Kind {
    Count,
    Rank,
    Sort,
    Aggregate,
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
        let (result, Profile { threads, postings, batches, reads, bytes, phases, .. }) =
            Profile::of(work);
        let phases = phases.into_iter().map(|phase| {
            let kind = match (phase.workload.limit, phase.workload.values) {
                (0, 0) => Kind::Count,
                (0, _) => Kind::Aggregate,
                (_, 0) => Kind::Rank,
                _ => Kind::Sort,
            };
            (kind, phase.task_nanos)
        });
        (result, Some(Self { threads, postings, batches, reads, bytes, phases: phases.collect() }))
    }

    pub fn add(&mut self, other: Self) {
        self.threads = self.threads.max(other.threads);
        self.postings = self.postings.saturating_add(other.postings);
        self.batches = self.batches.saturating_add(other.batches);
        self.reads = self.reads.saturating_add(other.reads);
        self.bytes = self.bytes.saturating_add(other.bytes);
        self.phases.extend(other.phases);
    }

    /// Adds the member `profile` to the reply of a search.
    pub fn write(&self, began: Instant, network: Option<&Network>, reply: &mut Reply) {
        let phases = self
            .phases
            .iter()
            .map(|(kind, task_nanos)| json!({"type": kind, "task_nanos": task_nanos}));
        let mut profile = json!({
            "time_in_nanos": began.elapsed().as_nanos() as u64,
            "threads": self.threads,
            "postings": self.postings,
            "io": {"batches": self.batches, "reads": self.reads, "bytes": self.bytes},
            "phases": phases.collect::<Vec<_>>(),
        });
        if let Some(Network { rounds, bytes }) = network {
            profile["network"] = json!({"protocol": "columns", "rounds": rounds, "bytes": bytes});
        }
        reply.body.pop();
        reply.raw(r#","profile":"#).value(&profile).raw("}");
    }
}
