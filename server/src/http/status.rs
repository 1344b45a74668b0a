//! The handlers that tell how the daemon and its indexes are doing.

use std::time::{Duration, Instant};

use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use nostos_api::{Json, Object, Reply, Result};
use serde_json::{Map, Value, json};

use super::call::Call;
use crate::access::{Scope, Selection};
use crate::metrics::Exposition;
use crate::node::Node;

/// The release of Elasticsearch whose API this is a subset of. Clients choose their dialect by it.
const API_VERSION: &str = "8.19.0";

const CLUSTER_NAME: &str = "nostos";
pub(super) const NODE_NAME: &str = "nostosd";

/// How long `_cluster/health` waits unless it is told, the longest, and how often it looks.
const DEFAULT_WAIT: Duration = Duration::from_secs(30);
const MAX_WAIT: Duration = Duration::from_mins(10);
const POLL: Duration = Duration::from_millis(100);

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Health {
    #[default]
    Green,
    /// Work in the background fails.
    Yellow,
    /// The index cannot be opened.
    Red,
}

impl Health {
    pub const NAMES: [(&str, Self); 3] =
        [("green", Self::Green), ("yellow", Self::Yellow), ("red", Self::Red)];

    pub fn name(self) -> &'static str {
        Self::NAMES[self as usize].0
    }
}

/// The state of one index.
#[derive(Default)]
pub(super) struct Report {
    pub name: String,
    pub health: Health,
    problem: Option<String>,
    pub documents: u64,
    pub deleted: u64,
    pub segments: u64,
    pub bytes: u64,
    unflushed_bytes: u64,
    writes: u64,
}

impl Report {
    /// This blocks.
    pub fn new(node: &Node, name: String) -> Self {
        let index = match node.catalog.get(&name) {
            Ok(index) => index,
            Err(error) => {
                let problem = Some(error.reason);
                return Self { name, health: Health::Red, problem, ..Self::default() };
            }
        };
        let stats = index.stats();
        Self {
            name,
            health: if stats.background_error.is_some() { Health::Yellow } else { Health::Green },
            problem: stats.background_error,
            documents: index.snapshot().len(),
            deleted: stats.deleted,
            segments: stats.segments as u64,
            bytes: stats.segment_bytes,
            unflushed_bytes: stats.unflushed_bytes,
            writes: stats.next_seq_no,
        }
    }

    fn of(node: &Node, scope: &Scope, names: &str) -> Result<Vec<Self>> {
        let names = scope.select(names, Selection::default())?;
        Ok(names.into_iter().map(|name| Self::new(node, name)).collect())
    }
}

pub(super) async fn about(call: Call) -> Result<Reply> {
    call.takes_nothing(&[])?;
    Ok(Reply::of(&json!({
        "name": NODE_NAME,
        "cluster_name": CLUSTER_NAME,
        "version": {
            "number": API_VERSION,
            "build_flavor": "default",
            "nostos": env!("CARGO_PKG_VERSION"),
        },
        "tagline": "One exact answer",
    })))
}

pub(super) async fn health(call: Call) -> Result<Reply> {
    let waits =
        ["wait_for_events", "wait_for_no_initializing_shards", "wait_for_no_relocating_shards"];
    let known = ["expand_wildcards", "level", "wait_for_nodes", "wait_for_status"];
    call.takes_nothing(&[&waits[..], &known].concat())?;
    let mut params = call.params.object();
    let wanted = params.get("wait_for_status", |json| json.choice(&Health::NAMES))?;
    let has_nodes = params.get("wait_for_nodes", |json| has_nodes(json, 1))?.unwrap_or(true);
    let levels = [("cluster", false), ("indices", true), ("shards", true)];
    let lists_indexes = params.get("level", |json| json.choice(&levels))?.unwrap_or(false);
    let wait = params.get("timeout", Json::duration)?.unwrap_or(DEFAULT_WAIT).min(MAX_WAIT);
    let deadline = Instant::now() + wait;
    loop {
        let (node, names) = (call.node.clone(), call.index.clone());
        let scope = call.scope.renewed();
        // An index that is not there yet is waited for.
        let reports = match call.node.blocking(move || Report::of(&node, &scope, &names)).await {
            Err(error) if error.status == 404 => None,
            reports => Some(reports?),
        };
        let status = reports.as_deref().map_or(Health::Red, worst);
        let is_met = has_nodes && reports.is_some() && wanted.is_none_or(|wanted| status <= wanted);
        if is_met || Instant::now() >= deadline {
            let mut body = describe_health(status, &reports.unwrap_or_default(), lists_indexes);
            body["timed_out"] = (!is_met).into();
            let mut reply = Reply::of(&body);
            reply.status = if is_met { 200 } else { 408 };
            return Ok(reply);
        }
        tokio::time::sleep(POLL).await;
    }
}

/// Whether `count` meets a condition such as `3` or `>=2`.
fn has_nodes(condition: &Json, count: u64) -> Result<bool> {
    let (text, wrong) =
        (condition.text()?, || condition.wrong("a number, or one after <, <=, > or >="));
    let (operator, number) = text.split_at(text.find(|c: char| c.is_ascii_digit()).unwrap_or(0));
    let order = count.cmp(&number.parse().map_err(|_| wrong())?);
    match operator {
        "" => Ok(order.is_eq()),
        "<" => Ok(order.is_lt()),
        "<=" => Ok(order.is_le()),
        ">" => Ok(order.is_gt()),
        ">=" => Ok(order.is_ge()),
        _ => Err(wrong()),
    }
}

fn worst(reports: &[Report]) -> Health {
    reports.iter().map(|report| report.health).max().unwrap_or_default()
}

fn describe_health(status: Health, reports: &[Report], lists_indexes: bool) -> Value {
    let active = reports.iter().filter(|report| report.health != Health::Red).count();
    let share = if reports.is_empty() { 1.0 } else { active as f64 / reports.len() as f64 };
    let mut body = json!({
        "cluster_name": CLUSTER_NAME,
        "status": status.name(),
        "number_of_nodes": 1,
        "number_of_data_nodes": 1,
        "active_primary_shards": active,
        "active_shards": active,
        "relocating_shards": 0,
        "initializing_shards": 0,
        "unassigned_shards": reports.len() - active,
        "number_of_pending_tasks": 0,
        "active_shards_percent_as_number": 100.0 * share,
    });
    if lists_indexes {
        let describe = |Report { name, health, problem, .. }: &Report| {
            (name.clone(), json!({ "status": health.name(), "problem": problem }))
        };
        body["indices"] = reports.iter().map(describe).collect();
    }
    body
}

pub(super) async fn stats(call: Call) -> Result<Reply> {
    Object::body(&call.body)?.finish()?;
    call.blocking(|call| {
        let names = call.indexes(&["level"])?.into_iter();
        let reports: Vec<_> = names.map(|name| Report::new(&call.node, name)).collect();
        let describe = |report: &Report| {
            let mut stats = sums(std::slice::from_ref(report));
            (stats["health"], stats["status"]) = (report.health.name().into(), "open".into());
            (report.name.clone(), stats)
        };
        let failed = reports.iter().filter(|report| report.health == Health::Red).count();
        let total = reports.len();
        Ok(Reply::of(&json!({
            "_shards": { "total": total, "successful": total - failed, "failed": failed },
            "_all": sums(&reports),
            "indices": reports.iter().map(describe).collect::<Map<_, _>>(),
        })))
    })
    .await
}

fn sums(reports: &[Report]) -> Value {
    let sum = |figure: fn(&Report) -> u64| reports.iter().map(figure).sum::<u64>();
    let stats = json!({
        "docs": { "count": sum(|r| r.documents), "deleted": sum(|r| r.deleted) },
        "store": { "size_in_bytes": sum(|r| r.bytes) },
        "indexing": { "index_total": sum(|r| r.writes) },
        "segments": { "count": sum(|r| r.segments) },
        "translog": { "uncommitted_size_in_bytes": sum(|r| r.unflushed_bytes) },
    });
    json!({ "primaries": stats, "total": stats })
}

/// A metric of each index: its name, type, meaning and value.
type IndexMetric = (&'static str, &'static str, &'static str, fn(&Report) -> u64);

const INDEX_METRICS: [IndexMetric; 7] = [
    ("nostos_index_health", "gauge", "0 is green, 1 yellow and 2 red.", |r| r.health as u64),
    ("nostos_index_documents", "gauge", "Documents that searches see.", |r| r.documents),
    ("nostos_index_deleted_documents", "gauge", "Those that await a merge.", |r| r.deleted),
    ("nostos_index_segments", "gauge", "Segments, in memory and on disk.", |r| r.segments),
    ("nostos_index_size_bytes", "gauge", "The size of the segments.", |r| r.bytes),
    ("nostos_index_unflushed_bytes", "gauge", "Writes in the log alone.", |r| r.unflushed_bytes),
    ("nostos_index_writes_total", "counter", "Documents written or deleted.", |r| r.writes),
];

pub(super) async fn metrics(call: Call) -> Result<Response> {
    call.takes_nothing(&[])?;
    call.blocking(|call| {
        let (reports, mut page) = (Report::of(&call.node, &call.scope, "")?, Exposition::default());
        call.node.metrics.write(&mut page);
        let (pins, waiting) = (call.node.pins.count(), call.node.executor.waiting());
        page.gauge("nostos_pinned_snapshots", "Open scrolls and points in time.", pins);
        page.gauge("nostos_searches_waiting", "Searches that wait for a worker.", waiting);
        for (name, kind, help, value) in INDEX_METRICS {
            page.family(name, kind, help);
            reports.iter().for_each(|r| page.sample("", &[("index", &r.name)], value(r)));
        }
        Ok(([(CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], page.text)
            .into_response())
    })
    .await
}
