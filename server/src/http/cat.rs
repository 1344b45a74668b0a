//! `_cat`: tables for people, or with `format=json` for programs.

use axum::response::{IntoResponse, Response};
use nostos_api::{Error, Json, Reply, Result, Shape};
use serde_json::Value;

use super::aliases::is_chosen;
use super::call::{Answer, Call};
use crate::catalog::{HEALTHS, Report, health_name};

const PARAMS: [&str; 5] = ["bytes", "format", "h", "s", "v"];

const UNITS: [(&str, usize); 5] = [("b", 0), ("kb", 1), ("mb", 2), ("gb", 3), ("tb", 4)];

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Cell {
    Text(String),
    Count(u64),
    Bytes(u64),
}

pub(super) async fn indexes(call: Call) -> Result<Response> {
    call.blocking(|call| {
        let wanted = call.params.object().get("health", |json| json.choice(&HEALTHS))?;
        let names = call.indexes(&[&PARAMS[..], &["health", "pri"]].concat())?;
        let reports = call.node.catalog.overview(names).reports.into_iter();
        let row = |report: Report| {
            let texts =
                [health_name(report.health), "open", &report.name].map(|t| Cell::Text(t.into()));
            let (shards, copies) = (report.shards.len() as u64, report.copies().count() as u64);
            let (spares, bytes) =
                ((copies / shards).saturating_sub(1), report.copies().map(|it| it.bytes).sum());
            let counts = [shards, spares, report.documents, report.deleted, report.segments]
                .map(Cell::Count);
            texts.into_iter().chain(counts).chain([bytes, report.bytes].map(Cell::Bytes)).collect()
        };
        let rows = reports.filter(|report| wanted.is_none_or(|w| w == report.health)).map(row);
        let columns = "health status index pri rep docs.count docs.deleted segments.count \
                       store.size pri.store.size";
        table(call, columns, rows.collect())
    })
    .await
}

pub(super) async fn aliases(call: Call) -> Result<Response> {
    call.takes_nothing(&PARAMS)?;
    let chosen = (call.scope.aliases.iter())
        .filter(|(alias, index)| is_chosen(&call.id, alias) && call.scope.allows(index));
    let rows =
        chosen.map(|(alias, index)| vec![Cell::Text(alias.into()), Cell::Text(index.into())]);
    table(&call, "alias index", rows.collect())
}

pub(super) async fn nodes(call: Call) -> Result<Response> {
    call.takes_nothing(&PARAMS)?;
    call.blocking(|call| {
        let mut rows = Vec::new();
        for node in call.node.catalog.overview([]).nodes.into_iter().filter(|node| node.up) {
            let master = if node.master { "*" } else { "-" }.to_owned();
            let texts = [node.name, master, node.version, node.id, node.http, node.standing]
                .map(Cell::Text);
            rows.push(texts.into_iter().chain([Cell::Count(node.shards)]).collect());
        }
        table(call, "name master version id http_address standing shards", rows)
    })
    .await
}

pub(super) async fn shards(call: Call) -> Result<Response> {
    call.blocking(|call| {
        let (reports, mut rows) =
            (call.node.catalog.overview(call.indexes(&PARAMS)?).reports, Vec::new());
        for Report { name, shards, .. } in reports {
            for (copies, number) in shards.into_iter().zip(0..) {
                rows.extend(copies.into_iter().map(|copy| {
                    vec![
                        Cell::Text(name.clone()),
                        Cell::Count(number),
                        Cell::Text(if copy.primary { "p" } else { "r" }.into()),
                        Cell::Text(copy.state.into()),
                        Cell::Count(copy.documents),
                        Cell::Bytes(copy.bytes),
                        Cell::Text(copy.node),
                    ]
                }));
            }
        }
        table(call, "index shard prirep state docs store node", rows)
    })
    .await
}

/// Sorts the rows, and shows the chosen ones of `columns`, which has spaces between the names.
fn table(call: &Call, columns: &str, mut rows: Vec<Vec<Cell>>) -> Result<Response> {
    let (mut params, names) = (call.params.object(), columns.split(' ').collect::<Vec<_>>());
    let place = |name: &str| {
        let unknown = || Error::argument(format!("[{name:.80}] is none of the columns {columns}"));
        names.iter().position(|known| *known == name).ok_or_else(unknown)
    };
    let mut list = |name| {
        params.get(name, |json| match json.text()? {
            text if text.split(',').count() <= names.len() => Ok(text),
            _ => Err(json.wrong(&format!("at most {} columns", names.len()))),
        })
    };
    for key in list("s")?.unwrap_or_default().split_terminator(',').rev() {
        let column = place(key.trim_end_matches(":desc").trim_end_matches(":asc"))?;
        match key.ends_with(":desc") {
            true => rows.sort_by(|a, b| b[column].cmp(&a[column])),
            false => rows.sort_by(|a, b| a[column].cmp(&b[column])),
        }
    }
    let shown: Vec<usize> = match list("h")? {
        Some(chosen) => chosen.split(',').map(place).collect::<Result<_>>()?,
        None => (0..names.len()).collect(),
    };
    let unit = params.get("bytes", |json| json.choice(&UNITS))?;
    let header: Vec<_> = shown.iter().map(|&column| names[column].to_owned()).collect();
    let show = |row: &Vec<Cell>| shown.iter().map(|&column| row[column].show(unit)).collect();
    let rows: Vec<Vec<String>> = rows.iter().map(show).collect();
    let formats = [("json", true), ("text", false), ("txt", false)];
    if params.get("format", |json| json.choice(&formats))? == Some(true) {
        let object = |row: Vec<String>| header.iter().zip(row).collect::<Value>();
        let reply = Reply::of(&rows.into_iter().map(object).collect::<Value>());
        return Ok(reply.into_http(&Shape::parse(&call.params)?));
    }
    let header = params.get("v", Json::flag)?.unwrap_or(false).then_some(header);
    Ok(align(&header.into_iter().chain(rows).collect::<Vec<_>>()).into_response())
}

fn align(rows: &[Vec<String>]) -> String {
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max();
    let widths: Vec<_> = (0..rows.first().map_or(0, Vec::len)).filter_map(width).collect();
    let line = |row: &Vec<String>| {
        let cells = row.iter().zip(&widths).map(|(cell, width)| format!("{cell:width$} "));
        format!("{}\n", cells.collect::<String>().trim_end())
    };
    rows.iter().map(line).collect()
}

impl Cell {
    /// `unit` is a power of 1,024. Without it, a size gets the one that suits it.
    fn show(&self, unit: Option<usize>) -> String {
        match (self, unit) {
            (Self::Text(text), _) => text.clone(),
            (Self::Count(count), _) => count.to_string(),
            (Self::Bytes(bytes), Some(power)) => (bytes >> (10 * power)).to_string(),
            (Self::Bytes(bytes), None) => {
                let (name, power) = UNITS[(bytes.max(&1).ilog(1024) as usize).min(UNITS.len() - 1)];
                format!("{}{name}", ((bytes * 10) >> (10 * power)) as f64 / 10.0)
            }
        }
    }
}
