//! `_search` and `_count`.

mod hits;
mod profile;

use std::time::{Duration, Instant};

use nostos_engine::{Answer, Mapping, Query, SearchOptions, Snapshot, Total};

use crate::reply::READ_SHARDS;
use crate::source::SourceFilter;
use crate::{Error, Json, Object, Params, Reply, Result, query};

/// The most that `from + size` may be.
pub const MAX_WINDOW: usize = 10_000;

/// How far matches are counted unless the request says otherwise.
const DEFAULT_COUNT: u64 = 10_000;

/// Parameters that change no answer, as every answer is complete and uses index-wide statistics.
const HARMLESS_PARAMS: [&str; 12] = [
    "allow_no_indices",
    "allow_partial_search_results",
    "batched_reduce_size",
    "ccs_minimize_roundtrips",
    "expand_wildcards",
    "ignore_unavailable",
    "max_concurrent_shard_requests",
    "pre_filter_shard_size",
    "preference",
    "request_cache",
    "search_type",
    "typed_keys",
];
const HARMLESS_MEMBERS: [&str; 2] = ["stats", "track_scores"];
const HARMLESS_DEFAULTS: [(&str, &str); 1] = [("explain", "false")];

/// A request to search: what the engine is to find, and how the reply is to show it.
#[derive(Debug)]
pub struct Search {
    /// What to search for.
    pub query: Query,
    /// What to find out.
    pub options: SearchOptions,
    /// How long it may take, waiting included.
    pub timeout: Option<Duration>,
    is_profiled: bool,
    form: Form,
    started: Instant,
}

#[derive(Debug)]
enum Form {
    Hits(hits::Page),
    Count,
}

impl Search {
    /// Reads a request to `_search`. A parameter overrides the body's member of its name.
    pub fn parse(mapping: &Mapping, params: &Params, body: &[u8]) -> Result<Self> {
        let (started, mut params, mut body) =
            (Instant::now(), params.object(), Object::body(body)?);
        let query = query::of_request(mapping, &mut params, &mut body)?;
        let source = SourceFilter::of_request(&mut params, &mut body)?.unwrap_or_default();
        let is_total_plain = params.get("rest_total_hits_as_int", Json::flag)?.unwrap_or(false);
        let mut option = |name| params.take(name).or(body.take(name));
        let from: usize = option("from").map_or(Ok(0), |json| json.count())?;
        let size = option("size").map_or(Ok(10), |json| json.count())?;
        if from.saturating_add(size) > MAX_WINDOW {
            return Err(Error::argument(format!(
                "[from] + [size] is {from} + {size}; the limit is {MAX_WINDOW}"
            )));
        }
        let mut options = SearchOptions::top(if size == 0 { 0 } else { from + size });
        let mut flag = |name| option(name).map_or(Ok(false), |json| json.flag());
        options.exhaustive = flag("exhaustive")?;
        let is_profiled = flag("profile")?;
        let (has_version, has_seq_no) = (flag("version")?, flag("seq_no_primary_term")?);
        options.count_up_to = match option("track_total_hits") {
            Some(json) => count_limit(&json)?,
            None => Some(DEFAULT_COUNT),
        };
        options.threads = option("threads").map(|json| profile::threads(&json)).transpose()?;
        let timeout = option("timeout").map(|json| profile::timeout(&json)).transpose()?.flatten();
        // A bare number could not say that it is only a lower bound.
        if is_total_plain {
            options.count_up_to = options.count_up_to.and(Some(u64::MAX));
        }
        finish(params, body)?;
        let form = Form::Hits(hits::Page { from, source, has_version, has_seq_no, is_total_plain });
        Ok(Self { query, options, timeout, is_profiled, form, started })
    }

    /// Reads a request to `_count`.
    pub fn parse_count(mapping: &Mapping, params: &Params, body: &[u8]) -> Result<Self> {
        let (started, mut params, mut body) =
            (Instant::now(), params.object(), Object::body(body)?);
        let query = query::of_request(mapping, &mut params, &mut body)?;
        finish(params, body)?;
        Ok(Self {
            query,
            options: SearchOptions::top(0).counted(),
            timeout: None,
            is_profiled: false,
            form: Form::Count,
            started,
        })
    }

    /// Searches the index named `index` on this thread, and writes the reply.
    pub fn run(&self, index: &str, snapshot: &Snapshot) -> Result<Reply> {
        let run = || self.reply(index, snapshot, &snapshot.search(&self.query, &self.options)?);
        if self.is_profiled { profile::with_profile(run) } else { run() }
    }

    /// Writes the reply, given the engine's answer.
    pub fn reply(&self, index: &str, snapshot: &Snapshot, answer: &Answer) -> Result<Reply> {
        let mut reply = Reply::new(200);
        match &self.form {
            Form::Hits(page) => {
                reply.raw(r#"{"took":"#).value(&(self.started.elapsed().as_millis() as u64));
                reply.raw(r#","timed_out":false,"#).raw(READ_SHARDS).raw(r#","hits":"#);
                page.write(index, snapshot, answer, &mut reply)?;
            }
            Form::Count => {
                let count = answer.total.map(|(Total::Exactly(n) | Total::MoreThan(n))| n);
                reply.raw(r#"{"count":"#).value(&count).raw(",").raw(READ_SHARDS);
            }
        }
        reply.raw("}");
        Ok(reply)
    }
}

fn count_limit(json: &Json) -> Result<Option<u64>> {
    match json.flag() {
        Ok(counts) => Ok(counts.then_some(u64::MAX)),
        Err(_) if json.text()? == "-1" => Ok(None),
        Err(_) => json.count().map(Some).map_err(|_| json.wrong("true, false or a count")),
    }
}

fn finish(mut params: Object, body: Object) -> Result<()> {
    params.ignore(&HARMLESS_PARAMS);
    [params, body].into_iter().try_for_each(|mut options| {
        options.ignore(&HARMLESS_MEMBERS);
        options.ignore_defaults(&HARMLESS_DEFAULTS);
        options.finish()
    })
}
