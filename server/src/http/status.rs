//! The handlers that tell how the daemon and its indexes are doing.

use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use nostos_api::{Object, Reply, Result};
use nostos_cluster::{Cluster, Health};
use serde_json::{Map, Value, json};

use super::call::Call;
use super::health::nodes_up;
use crate::catalog::{Overview, Report, health_name};
use crate::metrics::Exposition;

/// The release of Elasticsearch whose API this is a subset of. Clients choose their dialect by it.
const API_VERSION: &str = "8.19.0";

pub(super) const CLUSTER_NAME: &str = "nostos";

pub(super) async fn about(call: Call) -> Result<Reply> {
    call.takes_nothing(&[])?;
    Ok(Reply::of(&json!({
        "name": call.node.catalog.node_name(),
        "cluster_name": CLUSTER_NAME,
        "version": {
            "number": API_VERSION,
            "build_flavor": "default",
            "nostos": env!("CARGO_PKG_VERSION"),
        },
        "tagline": "One exact answer",
    })))
}

pub(super) async fn stats(call: Call) -> Result<Reply> {
    Object::body(&call.body)?.finish()?;
    call.blocking(|call| {
        let reports = call.node.catalog.overview(call.indexes(&["level"])?).reports;
        let describe = |report: &Report| {
            let mut stats = sums(std::slice::from_ref(report));
            (stats["health"], stats["status"]) = (health_name(report.health).into(), "open".into());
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
    let (mut total, copies) = (stats.clone(), || reports.iter().flat_map(Report::copies));
    total["docs"]["count"] = copies().map(|copy| copy.documents).sum::<u64>().into();
    total["store"]["size_in_bytes"] = copies().map(|copy| copy.bytes).sum::<u64>().into();
    json!({ "primaries": stats, "total": total })
}

/// A metric of each index: its name, type, meaning and value.
type IndexMetric = (&'static str, &'static str, &'static str, fn(&Report) -> u64);

const INDEX_METRICS: [IndexMetric; 8] = [
    ("nostos_index_shards", "gauge", "Its shards, without their copies.", |r| {
        r.shards.len() as u64
    }),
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
        let overview = call.node.catalog.overview(call.indexes(&[])?);
        let (reports, mut page) = (&overview.reports, Exposition::default());
        call.node.metrics.write(&mut page);
        let (pins, waiting) = (call.node.pins.count(), call.node.executor.waiting());
        page.gauge("nostos_pinned_snapshots", "Open scrolls and points in time.", pins);
        page.gauge("nostos_searches_waiting", "Searches that wait for a worker.", waiting);
        if let Some(member) = &call.node.catalog.member {
            write_cluster(&member.cluster, &overview, &mut page);
        }
        for (name, kind, help, value) in INDEX_METRICS {
            page.family(name, kind, help);
            reports.iter().for_each(|r| page.sample("", &[("index", &r.name)], value(r)));
        }
        Ok(([(CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], page.text)
            .into_response())
    })
    .await
}

fn write_cluster(cluster: &Cluster, overview: &Overview, page: &mut Exposition) {
    page.gauge("nostos_cluster_health", "0 is green, 1 yellow and 2 red.", overview.health as u64);
    page.gauge("nostos_cluster_nodes", "Members.", overview.nodes.len());
    page.gauge("nostos_cluster_nodes_up", "Members that answer.", nodes_up(overview));
    page.family(
        "nostos_cluster_unsettled_shards",
        "gauge",
        "Copies that are not where they belong.",
    );
    for (state, count) in
        ["initializing", "relocating", "unassigned"].iter().zip(overview.unsettled())
    {
        page.sample("", &[("state", state)], count);
    }
    let traffic = cluster.traffic();
    page.family(
        "nostos_peer_bytes_total",
        "counter",
        "Of this node's calls to others, and their replies.",
    );
    page.sample("", &[("direction", "sent")], traffic.bytes_sent);
    page.sample("", &[("direction", "received")], traffic.bytes_received);
    page.family("nostos_transferred_bytes_total", "counter", "Files that this node has fetched.");
    page.sample("", &[], cluster.transferred_bytes());
}
