//! `_search` and `_count`.

mod aggregations;
mod highlight;
mod hits;
mod order;
mod profile;
mod values;

use std::time::{Duration, Instant};

use nostos_engine::{
    Aggregated, Answer, Bool, Mapping, Query, SearchOptions, Selection, Snapshot, Total, Value,
};

use crate::query::Compiler;
use crate::reply::READ_SHARDS;
use crate::source::SourceFilter;
use crate::{Error, Json, Object, Params, Reply, Result, query};
use aggregations::Aggregations;
use order::Order;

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
const HARMLESS_MEMBERS: [&str; 1] = ["stats"];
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
    /// The order of the hits and where they start, unless they are simply the best by score.
    pub selection: Option<Selection>,
    aggregations: Option<Aggregations>,
    form: Form,
    started: Instant,
}

/// What the engine found for a [`Search`].
#[derive(Debug)]
#[non_exhaustive]
pub struct Found {
    /// The hits, and the number of matches.
    pub answer: Answer,
    /// With a selection, each hit's sort values.
    pub values: Vec<Vec<Option<Value>>>,
    max_score: Option<f32>,
    aggregated: Vec<Aggregated>,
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
        let mut compiler = Compiler::new(mapping);
        let mut query = compiler.request(&mut params, &mut body)?;
        let aggregations = Aggregations::of_request(&mut compiler, &query, &mut params, &mut body)?;
        if let Some(filter) = body.get("post_filter", |json| compiler.clause(json))? {
            query = Bool { must: vec![query], filter: vec![filter], ..Bool::default() }.into();
        }
        let (order, selection) = Order::of_request(&compiler, &query, &mut params, &mut body)?;
        let highlights =
            body.get("highlight", |json| highlight::Highlights::parse(&mut compiler, json))?;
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
        if from > 0 && selection.as_ref().is_some_and(|selection| selection.after.is_some()) {
            return Err(Error::argument("[from] has to be 0 with [search_after]"));
        }
        let mut options = SearchOptions::top(if size == 0 { 0 } else { from + size });
        let mut flag = |name| option(name).map_or(Ok(false), |json| json.flag());
        options.exhaustive = flag("exhaustive")?;
        let (is_profiled, is_explained) = (flag("profile")?, flag("explain")?);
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
        let form = Form::Hits(hits::Page {
            from,
            order,
            source,
            has_version,
            has_seq_no,
            is_total_plain,
            highlights,
            is_explained,
        });
        Ok(Self { query, options, timeout, is_profiled, selection, aggregations, form, started })
    }

    /// Reads a request to `_count`.
    pub fn parse_count(mapping: &Mapping, params: &Params, body: &[u8]) -> Result<Self> {
        let (started, mut params, mut body) =
            (Instant::now(), params.object(), Object::body(body)?);
        let query = query::of_request(mapping, &mut params, &mut body)?;
        let min_score = params.take("min_score").or(body.take("min_score"));
        let mut selection = min_score.is_some().then(Selection::default);
        for (selection, json) in selection.iter_mut().zip(min_score) {
            selection.min_score = Some(json.float()?);
        }
        finish(params, body)?;
        Ok(Self {
            query,
            options: SearchOptions::top(0).counted(),
            timeout: None,
            is_profiled: false,
            selection,
            aggregations: None,
            form: Form::Count,
            started,
        })
    }

    /// Whether a search after a hit's sort values goes on exactly from that hit.
    pub fn has_exact_sort_values(&self) -> bool {
        !matches!(&self.form, Form::Hits(page) if !page.order.is_exact())
    }

    /// Searches the index named `index` on this thread, and writes the reply.
    pub fn run(&self, index: &str, snapshot: &Snapshot) -> Result<Reply> {
        let run = || self.reply(index, snapshot, &self.find(snapshot)?);
        if self.is_profiled { profile::with_profile(run) } else { run() }
    }

    /// Does the engine's part of the request.
    pub fn find(&self, snapshot: &Snapshot) -> Result<Found> {
        let (answer, values) = match &self.selection {
            None => (snapshot.search(&self.query, &self.options)?, Vec::new()),
            Some(selection) => {
                let selected = snapshot.select(&self.query, selection, &self.options)?;
                (selected.answer, selected.values)
            }
        };
        let min_score = self.selection.as_ref().and_then(|selection| selection.min_score);
        let aggregated =
            self.aggregations.as_ref().map(|all| all.run(snapshot, min_score, &self.options));
        let aggregated = aggregated.transpose()?.unwrap_or_default();
        Ok(Found { max_score: self.max_score(snapshot, &answer)?, answer, values, aggregated })
    }

    /// In another order than by score, the best match need not be among the hits.
    fn max_score(&self, snapshot: &Snapshot, answer: &Answer) -> Result<Option<f32>> {
        let best = |answer: &Answer| answer.hits.first().map(|hit| hit.score);
        Ok(match (&self.form, &self.selection) {
            (Form::Hits(page), _) if page.order.starts_with_best() => best(answer),
            (_, Some(selection)) if selection.track_scores && !answer.hits.is_empty() => {
                let mut options = self.options;
                (options.limit, options.count_up_to) = (1, None);
                best(&snapshot.search(&self.query, &options)?)
            }
            _ => None,
        })
    }

    /// Writes the reply, given the engine's answer.
    pub fn reply(&self, index: &str, snapshot: &Snapshot, found: &Found) -> Result<Reply> {
        let mut reply = Reply::new(200);
        match &self.form {
            Form::Hits(page) => {
                reply.raw(r#"{"took":"#).value(&(self.started.elapsed().as_millis() as u64));
                reply.raw(r#","timed_out":false,"#).raw(READ_SHARDS).raw(r#","hits":"#);
                page.write(index, snapshot, &self.query, found, &mut reply)?;
                if let Some(aggregations) = &self.aggregations {
                    aggregations.write(&found.aggregated, &mut reply)?;
                }
            }
            Form::Count => {
                let count = found.answer.total.map(|(Total::Exactly(n) | Total::MoreThan(n))| n);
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
