//! The commands that look after a cluster, through any of its nodes.

use std::io::Write;
use std::process::ExitCode;

use clap::{Args, Subcommand};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;

use super::output::{Inert, Output, counted, note};
use crate::Result;
use crate::location::Remote;

pub(super) const EXAMPLES: &str = "\
Examples:
  idxtool cluster status http://127.0.0.1:9200
  idxtool cluster remove http://127.0.0.1:9200 127.0.0.1:9302
  idxtool cluster recover http://127.0.0.1:9200 --accept-data-loss";

#[derive(Subcommand)]
pub(super) enum Cluster {
    /// Show the nodes and the indexes; exit with 1 if the cluster is red
    Status {
        #[command(flatten)]
        node: Node,
        /// Print JSON, with every copy of every shard
        #[arg(long)]
        json: bool,
    },
    /// Move a node's shards to the others, and then remove it
    #[command(allow_missing_positional = true)]
    Remove {
        #[command(flatten)]
        node: Node,
        /// The node to remove: its id, or its address for peers or for clients
        #[arg(value_name = "NODE")]
        name: String,
    },
    /// Go on without a majority that is lost for good
    Recover {
        #[command(flatten)]
        node: Node,
        /// Give up the nodes that do not answer, and the writes that only they have
        #[arg(long, required = true)]
        accept_data_loss: bool,
    },
}

#[derive(Args)]
pub(super) struct Node {
    /// Any node of the cluster
    #[arg(value_name = "URL", default_value = "http://127.0.0.1:9200")]
    url: String,
}

pub(super) fn run(command: &Cluster, output: &mut Output) -> Result<ExitCode> {
    let mut is_well = true;
    match command {
        Cluster::Status { node, json } => {
            let status = Remote::of_node(&node.url)?.json("GET", "/_cluster/status")?;
            is_well = status["status"] != "red";
            match json {
                true => output.json(status.to_string().as_bytes())?,
                false => show(&status, output)?,
            }
        }
        Cluster::Remove { node, name } => remove(&Remote::of_node(&node.url)?, name, output)?,
        Cluster::Recover { node, .. } => {
            let path = "/_cluster/recover?accept_data_loss=true";
            let done = Remote::of_node(&node.url)?.json("POST", path)?;
            let groups = counted(done["recovered_groups"].as_u64().unwrap_or(0), "group");
            let nodes = counted(items(&done["removed_nodes"]).len() as u64, "node");
            writeln!(
                output,
                "recovered {groups}, and removed {nodes}, which must not start again"
            )?;
            for index in items(&done["lost_indices"]) {
                is_well = false;
                note(format_args!("idxtool: {index} has lost a shard; delete it, and restore it"));
            }
        }
    }
    output.flush()?;
    Ok(if is_well { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn remove(remote: &Remote, name: &str, output: &mut Output) -> Result<()> {
    let mut name = name.to_owned();
    loop {
        let node = utf8_percent_encode(&name, NON_ALPHANUMERIC);
        let reply = remote.json("POST", &format!("/_cluster/remove/{node}?timeout=10s"))?;
        name = text(&reply["node"]);
        if reply["removed"] == true {
            return Ok(writeln!(output, "removed node {name}")?);
        }
        let status = remote.json("GET", "/_cluster/status")?;
        if let Some(node) = items(&status["nodes"]).iter().find(|node| node["id"] == *name) {
            let shards = counted(node["shards"].as_u64().unwrap_or(0), "shard");
            let state =
                if node["up"] == true { format!("has {shards} left") } else { "is down".into() };
            note(format_args!("draining: the node {state}; this goes on if you interrupt it"));
        }
    }
}

fn show(status: &Value, output: &mut Output) -> Result<()> {
    let (nodes, indexes) = (items(&status["nodes"]), items(&status["indices"]));
    let (up, all) = (nodes.iter().filter(|node| node["up"] == true).count(), nodes.len() as u64);
    writeln!(output, "{}: {up} of {} up", text(&status["status"]), counted(all, "node"))?;
    let node = |node: &Value| {
        let state = format!(
            "{}, {}{}",
            if node["up"] == true { "up" } else { "down" },
            text(&node["standing"]),
            if node["master"] == true { ", master" } else { "" }
        );
        [text(&node["name"]), text(&node["id"]), text(&node["http"]), text(&node["shards"]), state]
    };
    table(["node", "id", "http", "shards", "state"], nodes.iter().map(node), output)?;
    let index = |index: &Value| {
        let shards = items(&index["shards"]);
        let copies = || shards.iter().flat_map(items);
        let started = copies().filter(|copy| copy["state"] == "STARTED").count();
        let [name, health, documents, problem] =
            ["name", "health", "documents", "problem"].map(|member| text(&index[member]));
        let copies = format!("{started} of {}", copies().count());
        [name, health, documents, shards.len().to_string(), copies, problem]
    };
    let header = ["index", "health", "documents", "shards", "copies", ""];
    if indexes.is_empty() { Ok(()) } else { table(header, indexes.iter().map(index), output) }
}

fn table<const N: usize>(
    header: [&str; N],
    rows: impl Iterator<Item = [String; N]>,
    output: &mut Output,
) -> Result<()> {
    let rows: Vec<_> = [header.map(str::to_owned)].into_iter().chain(rows).collect();
    let widths: [_; N] =
        std::array::from_fn(|at| rows.iter().map(|row| row[at].chars().count()).max());
    writeln!(output)?;
    for row in &rows {
        let cell = |(cell, width): (_, Option<usize>)| format!("{cell:0$}  ", width.unwrap_or(0));
        writeln!(output, "{}", row.iter().zip(widths).map(cell).collect::<String>().trim_end())?;
    }
    Ok(())
}

fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn text(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => Inert(text).to_string(),
        other => other.to_string(),
    }
}
