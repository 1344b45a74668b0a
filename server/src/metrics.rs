//! What the daemon counts, and Prometheus's text format.

use std::fmt::{Display, Write};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

/// The upper bounds of the histogram's buckets.
const BOUNDS_MICROS: [u64; 12] = [
    100, 250, 500, 1_000, 2_500, 10_000, 25_000, 100_000, 250_000, 1_000_000, 2_500_000, 10_000_000,
];

/// The groups that requests are counted in.
#[derive(Clone, Copy)]
pub(crate) enum Group {
    Search,
    Write,
    Other,
}

const GROUPS: [&str; 3] = ["search", "write", "other"];

/// Refusals for want of a key or of room are told apart from other mistakes of clients.
const OUTCOMES: [&str; 5] = ["ok", "invalid", "denied", "busy", "error"];

#[derive(Default)]
pub(crate) struct Metrics {
    groups: [Requests; GROUPS.len()],
    pub connections: AtomicU64,
}

#[derive(Default)]
struct Requests {
    outcomes: [AtomicU64; OUTCOMES.len()],
    buckets: [AtomicU64; BOUNDS_MICROS.len() + 1],
    micros: AtomicU64,
}

impl Metrics {
    pub fn count(&self, group: Group, status: u16, elapsed: Duration) {
        let (requests, micros) = (&self.groups[group as usize], elapsed.as_micros() as u64);
        let outcome = match status {
            ..400 => 0,
            401 | 403 => 2,
            429 => 3,
            400..500 => 1,
            _ => 4,
        };
        requests.outcomes[outcome].fetch_add(1, Relaxed);
        requests.buckets[BOUNDS_MICROS.partition_point(|&end| end < micros)].fetch_add(1, Relaxed);
        requests.micros.fetch_add(micros, Relaxed);
    }

    pub fn write(&self, text: &mut Exposition) {
        text.family("nostos_requests_total", "counter", "Requests that were answered.");
        for (group, requests) in GROUPS.iter().zip(&self.groups) {
            for (outcome, count) in OUTCOMES.iter().zip(&requests.outcomes) {
                text.sample("", &[("group", group), ("outcome", outcome)], count.load(Relaxed));
            }
        }
        text.family("nostos_request_seconds", "histogram", "From a request's head to its reply.");
        for (group, requests) in GROUPS.iter().zip(&self.groups) {
            let (bounds, mut count) = (BOUNDS_MICROS.map(|end| seconds(end).to_string()), 0);
            let bounds = bounds.iter().map(String::as_str).chain(["+Inf"]);
            for (bound, bucket) in bounds.zip(&requests.buckets) {
                count += bucket.load(Relaxed);
                text.sample("_bucket", &[("group", group), ("le", bound)], count);
            }
            text.sample("_sum", &[("group", group)], seconds(requests.micros.load(Relaxed)));
            text.sample("_count", &[("group", group)], count);
        }
        text.gauge("nostos_connections", "Open connections.", self.connections.load(Relaxed));
    }
}

fn seconds(micros: u64) -> f64 {
    micros as f64 / 1e6
}

/// A page of metrics.
#[derive(Default)]
pub(crate) struct Exposition {
    pub text: String,
    family: &'static str,
}

impl Exposition {
    /// Starts the samples of one name.
    pub fn family(&mut self, name: &'static str, kind: &str, help: &str) {
        self.family = name;
        let _ = writeln!(self.text, "# HELP {name} {help}\n# TYPE {name} {kind}");
    }

    pub fn sample(&mut self, suffix: &str, labels: &[(&str, &str)], value: impl Display) {
        let label = |(name, value): &(&str, &str)| {
            let value = value.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n");
            format!("{name}=\"{value}\"")
        };
        let labels = labels.iter().map(label).collect::<Vec<_>>().join(",");
        let labels = if labels.is_empty() { labels } else { format!("{{{labels}}}") };
        let _ = writeln!(self.text, "{}{suffix}{labels} {value}", self.family);
    }

    pub fn gauge(&mut self, name: &'static str, help: &str, value: impl Display) {
        self.family(name, "gauge", help);
        self.sample("", &[], value);
    }
}
