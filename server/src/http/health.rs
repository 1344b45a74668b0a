//! `_cluster/health`.

use std::time::{Duration, Instant};

use nostos_api::{Json, Reply, Result};
use nostos_cluster::Health;
use serde_json::{Value, json};

use super::call::Call;
use super::status::CLUSTER_NAME;
use crate::access::Selection;
use crate::catalog::{HEALTHS, Overview, Report, health_name};

/// How long `_cluster/health` waits unless it is told, the longest, and how often it looks.
const DEFAULT_WAIT: Duration = Duration::from_secs(30);
const MAX_WAIT: Duration = Duration::from_mins(10);
const POLL: Duration = Duration::from_millis(100);

pub(super) async fn health(call: Call) -> Result<Reply> {
    let calms = ["wait_for_no_initializing_shards", "wait_for_no_relocating_shards"];
    let known =
        ["expand_wildcards", "level", "wait_for_events", "wait_for_nodes", "wait_for_status"];
    call.takes_nothing(&[&calms[..], &known].concat())?;
    let (mut params, calms) = (call.params.object(), [call.flag(calms[0])?, call.flag(calms[1])?]);
    let wanted =
        params.get("wait_for_status", |json| json.choice(&HEALTHS))?.unwrap_or(Health::Red);
    let nodes = params.take("wait_for_nodes");
    let levels = [("cluster", false), ("indices", true), ("shards", true)];
    let lists_indexes = params.get("level", |json| json.choice(&levels))?.unwrap_or(false);
    let wait = params.get("timeout", Json::duration)?.unwrap_or(DEFAULT_WAIT).min(MAX_WAIT);
    let deadline = Instant::now() + wait;
    loop {
        let (node, names, scope) = (call.node.clone(), call.index.clone(), call.scope.renewed());
        let look = move || match scope.select(&names, Selection::default()) {
            // An index that is not there yet is waited for.
            Err(error) if error.status == 404 => {
                Ok((false, Overview { health: Health::Red, ..node.catalog.overview([]) }))
            }
            names => Ok((true, node.catalog.overview(names?))),
        };
        let (is_there, overview) = call.node.blocking(look).await?;
        let is_calm = calms.into_iter().zip(overview.unsettled()).all(|(calm, n)| !calm || n == 0);
        let has_nodes = nodes.as_ref().map_or(Ok(true), |it| has_nodes(it, nodes_up(&overview)))?;
        let is_met = is_there && is_calm && has_nodes && overview.health <= wanted;
        if is_met || Instant::now() >= deadline {
            let mut body = describe(&overview, lists_indexes);
            body["timed_out"] = (!is_met).into();
            let mut reply = Reply::of(&body);
            reply.status = if is_met { 200 } else { 408 };
            return Ok(reply);
        }
        tokio::time::sleep(POLL).await;
    }
}

pub(super) fn nodes_up(overview: &Overview) -> u64 {
    overview.nodes.iter().filter(|node| node.up).count() as u64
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

fn describe(overview: &Overview, lists_indexes: bool) -> Value {
    let active = || overview.copies().filter(|copy| copy.is_active());
    let (all, [initializing, relocating, unassigned]) =
        (overview.copies().count(), overview.unsettled());
    let share = if all == 0 { 1.0 } else { active().count() as f64 / all as f64 };
    let mut body = json!({
        "cluster_name": CLUSTER_NAME,
        "status": health_name(overview.health),
        "number_of_nodes": nodes_up(overview),
        "number_of_data_nodes": nodes_up(overview),
        "active_primary_shards": active().filter(|copy| copy.primary).count(),
        "active_shards": active().count(),
        "relocating_shards": relocating,
        "initializing_shards": initializing,
        "unassigned_shards": unassigned,
        "number_of_pending_tasks": 0,
        "active_shards_percent_as_number": 100.0 * share,
    });
    if lists_indexes {
        let describe = |Report { name, health, problem, shards, .. }: &Report| {
            let status = health_name(*health);
            (
                name.clone(),
                json!({ "status": status, "problem": problem, "number_of_shards": shards.len() }),
            )
        };
        body["indices"] = overview.reports.iter().map(describe).collect();
    }
    body
}
