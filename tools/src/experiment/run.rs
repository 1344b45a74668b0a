//! Searches for every topic, on all cores, and writes a TREC run.

use std::fmt::Write as _;
use std::io::Write;
use std::sync::mpsc::sync_channel;
use std::thread;

use nostos_api::Object;
use nostos_engine::{Bool, FieldKind, Mapping, Operator, Query, SearchOptions, Snapshot};
use serde_json::json;

use super::{Topic, one_word};
use crate::{Error, Location, Result};

/// How many topics a thread may be ahead of the output.
const WAITING_TOPICS: usize = 64;

/// How a run is made.
pub struct RunOptions {
    /// The fields whose scores add up. If there is none, all text fields.
    pub fields: Vec<String>,
    /// How many documents each topic gets.
    pub limit: usize,
    /// BM25's `k1`, in place of the mapping's.
    pub k1: Option<f32>,
    /// BM25's `b`, in place of the mapping's.
    pub b: Option<f32>,
    /// The run's name.
    pub tag: String,
    /// How many threads search.
    pub threads: usize,
}

/// Writes the lines `TOPIC Q0 ID RANK SCORE TAG`, in the order of `topics`.
pub fn run(
    location: &Location,
    topics: &[Topic],
    options: &RunOptions,
    output: &mut impl Write,
) -> Result<()> {
    let snapshot =
        location.snapshot()?.map(|index| index.with_bm25(options.k1, options.b)).transpose()?;
    if snapshot.is_none() && options.k1.or(options.b).is_some() {
        return Err(Error::Argument("--k1 and --b need the index's folder, not its URL".into()));
    }
    let fields = fields(&location.mapping()?, &options.fields)?;
    let lines = |topic: &Topic| {
        let hits = match &snapshot {
            Some(snapshot) => search(snapshot, &fields, &topic.text, options.limit),
            None => ask(location, &fields, &topic.text, options.limit),
        };
        let hits = hits.map_err(|error| Error::Argument(format!("topic {}: {error}", topic.id)))?;
        let (mut lines, tag) = (String::new(), one_word(&options.tag));
        for (rank, (id, score)) in (1..).zip(hits) {
            writeln!(lines, "{} Q0 {} {rank} {score} {tag}", topic.id, one_word(&id))
                .expect("a string takes any text");
        }
        Ok::<_, Error>(lines)
    };
    let threads = options.threads.clamp(1, topics.len().max(1));
    thread::scope(|scope| {
        let start = |first| {
            let (sender, receiver) = sync_channel(WAITING_TOPICS);
            let mut share = topics.iter().skip(first).step_by(threads).map(&lines);
            scope.spawn(move || share.try_for_each(|lines| sender.send(lines).ok()));
            receiver
        };
        let receivers: Vec<_> = (0..threads).map(start).collect();
        let mut in_order = receivers.iter().cycle().map_while(|receiver| receiver.recv().ok());
        in_order.try_for_each(|lines| Ok(output.write_all(lines?.as_bytes())?))
    })
}

fn fields(mapping: &Mapping, named: &[String]) -> Result<Vec<String>> {
    let texts = mapping.fields().filter(|(_, field)| field.kind == FieldKind::Text);
    let texts: Vec<_> = texts.map(|(name, _)| name.to_owned()).collect();
    match named.iter().find(|name| mapping.field(name).is_none()) {
        Some(name) => Err(Error::Argument(format!(
            "the index has no field {name:?}; its text fields are {:.400}",
            texts.join(", ")
        ))),
        None if !named.is_empty() => Ok(named.to_vec()),
        None if texts.is_empty() => Err(Error::Argument("the index has no text field".into())),
        None => Ok(texts),
    }
}

fn search(
    index: &Snapshot,
    fields: &[String],
    text: &str,
    limit: usize,
) -> Result<Vec<(String, f32)>> {
    let matching =
        |field: &String| Query::matching(index.mapping(), field, text, Operator::Or, |_| 1);
    let should = fields.iter().map(matching).collect();
    let options = SearchOptions::top(limit.min(index.len() as usize));
    let answer = index.search(&Bool { should, ..Bool::default() }.into(), &options)?;
    answer.hits.iter().map(|hit| Ok((index.id(hit.doc)?, hit.score))).collect()
}

/// The same search, by a daemon.
fn ask(
    location: &Location,
    fields: &[String],
    text: &str,
    limit: usize,
) -> Result<Vec<(String, f32)>> {
    let should = fields.iter().map(|field| json!({"match": {field: text}}));
    let query = json!({"bool": {"should": should.collect::<Vec<_>>()}});
    let body = json!({"query": query, "size": limit, "_source": false, "track_total_hits": false});
    let reply = location.search(&body.to_string())?;
    let hits = Object::body(&reply)?.require("hits")?.object()?.require("hits")?.items()?;
    let hits = hits.iter().map(|hit| {
        let mut hit = hit.object()?;
        Ok((hit.require("_id")?.text()?.into_owned(), hit.require("_score")?.float()?))
    });
    hits.collect()
}
