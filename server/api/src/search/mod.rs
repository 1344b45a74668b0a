//! `_search` and `_count`.

mod aggregations;
mod highlight;
mod hits;
mod neighbours;
mod order;
mod profile;
mod retriever;
pub(crate) mod spread;
mod values;

use std::time::{Duration, Instant};

use nostos_engine::{
    Aggregated, Aggregation, Answer, Bool, FieldKind, Mapping, Query, SearchOptions, Selection,
    Snapshot, SortBy, Total, Value,
};

use crate::query::Compiler;
use crate::reply::READ_SHARDS;
use crate::source::SourceFilter;
use crate::{Error, Json, Object, Params, Reply, Result, query};
use aggregations::Aggregations;
use hits::{Page, Shown};
use order::Order;
use profile::Cost;
use retriever::Fusion;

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
    /// What has to be ranked first. `query` then only has the words to highlight.
    fusion: Option<Fusion>,
    /// The type of each field that is sorted or aggregated, which a column may not know.
    kinds: Vec<(String, FieldKind)>,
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
    /// The query that a fusion came to.
    fused: Option<Query>,
}

#[derive(Debug)]
enum Form {
    Hits(Page),
    Count,
}

impl Search {
    /// Reads a request to `_search`. A parameter overrides the body's member of its name.
    pub fn parse(mapping: &Mapping, params: &Params, body: &[u8]) -> Result<Self> {
        let (started, mut params, mut body) =
            (Instant::now(), params.object(), Object::body(body)?);
        let mut compiler = Compiler::new(mapping);
        let (mut query, fusion) = retriever::of_request(&mut compiler, &mut params, &mut body)?;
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
        let window = fusion.as_ref().map_or(MAX_WINDOW, Fusion::window);
        let mut options = SearchOptions::top(if size == 0 { 0 } else { window.min(from + size) });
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
        let shown = Shown { source, highlights, is_explained, has_version, has_seq_no };
        let form = Form::Hits(Page { from, order, shown, is_total_plain });
        let selections = selection.iter().chain(fusion.iter().flat_map(Fusion::selections));
        let kinds = column_kinds(mapping, selections, aggregations.as_ref());
        Ok(Self {
            query,
            options,
            timeout,
            is_profiled,
            selection,
            aggregations,
            fusion,
            kinds,
            form,
            started,
        })
    }

    /// How long it may take: its timeout, or else a minute.
    pub fn patience(&self) -> Duration {
        self.timeout.unwrap_or(Duration::from_mins(1))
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
        let timeout = params.take("timeout").or(body.take("timeout"));
        let timeout = timeout.map(|json| profile::timeout(&json)).transpose()?.flatten();
        finish(params, body)?;
        Ok(Self {
            query,
            options: SearchOptions::top(0).counted(),
            timeout,
            is_profiled: false,
            selection,
            aggregations: None,
            fusion: None,
            kinds: Vec::new(),
            form: Form::Count,
            started,
        })
    }

    /// Whether a search after a hit's sort values goes on exactly from that hit.
    pub fn has_exact_sort_values(&self) -> bool {
        !matches!(&self.form, Form::Hits(page) if !page.order.is_exact())
    }

    /// Searches the index named `index` on this thread, and writes the reply.
    pub fn run(mut self, index: &str, snapshot: &Snapshot) -> Result<Reply> {
        let began = self.is_profiled.then(Instant::now);
        let (reply, cost) = Cost::of(self.is_profiled, || {
            if self.has_knn() {
                let options = self.options;
                snapshot.resolve_knn(self.queries_mut(), &options)?;
            }
            self.reply(index, snapshot, &self.find(snapshot)?)
        });
        let mut reply = reply?;
        if let Some((cost, began)) = cost.zip(began) {
            cost.write(began, None, &mut reply);
        }
        Ok(reply)
    }

    /// Does the engine's part of the request.
    pub fn find(&self, snapshot: &Snapshot) -> Result<Found> {
        let fused = self.fusion.as_ref().map(|all| all.run(snapshot, self.options)).transpose()?;
        let (query, options) = (fused.as_ref().unwrap_or(&self.query), &self.options);
        let (answer, values) = first_hits(snapshot, query, self.selection.as_ref(), options)?;
        let aggregated = self
            .aggregations
            .as_ref()
            .map(|all| all.run(snapshot, fused.as_ref(), self.min_score(), options));
        let aggregated = aggregated.transpose()?.unwrap_or_default();
        let first = answer.hits.first().map(|hit| hit.score);
        let max_score = self.max_score(first, || best_score(snapshot, query, *options))?;
        Ok(Found { answer, values, max_score, aggregated, fused })
    }

    /// Writes the reply, given the engine's answer.
    pub fn reply(&self, index: &str, snapshot: &Snapshot, found: &Found) -> Result<Reply> {
        let Found { answer, values, max_score, aggregated, fused } = found;
        let queries = [fused.as_ref().unwrap_or(&self.query), &self.query];
        self.write(answer.total, aggregated, |page, reply| {
            let hits = answer.hits.get(page.from..).unwrap_or_default();
            let mut writer = page.shown.writer(index, snapshot, queries, hits)?;
            page.write((answer.total, *max_score), hits.len(), reply, |number, reply| {
                writer.write(number, reply)?;
                Ok(values.get(page.from + number).map_or(&[], Vec::as_slice))
            })
        })
    }

    fn write(
        &self,
        total: Option<Total>,
        aggregated: &[Aggregated],
        write_hits: impl FnOnce(&Page, &mut Reply) -> Result<()>,
    ) -> Result<Reply> {
        let mut reply = Reply::new(200);
        match &self.form {
            Form::Hits(page) => {
                reply.raw(r#"{"took":0,"timed_out":false,"#).raw(READ_SHARDS).raw(r#","hits":"#);
                write_hits(page, &mut reply)?;
                if let Some(aggregations) = &self.aggregations {
                    aggregations.write(aggregated, &mut reply)?;
                }
                // The time includes fetching and highlighting the hits.
                if let took @ 1.. = self.started.elapsed().as_millis() {
                    let zero = r#"{"took":"#.len();
                    reply.body.splice(zero..=zero, took.to_string().into_bytes());
                }
            }
            Form::Count => {
                reply.raw(r#"{"count":"#).value(&total.map(Total::least)).raw(",").raw(READ_SHARDS);
            }
        }
        reply.raw("}");
        Ok(reply)
    }

    fn page(&self) -> Option<&Page> {
        if let Form::Hits(page) = &self.form { Some(page) } else { None }
    }

    /// How many of the first hits are not shown.
    fn skipped(&self) -> usize {
        self.page().map_or(0, |page| page.from)
    }

    fn min_score(&self) -> Option<f32> {
        self.selection.as_ref()?.min_score
    }

    fn is_explained(&self) -> bool {
        self.page().is_some_and(|page| page.shown.is_explained)
    }

    /// Whether anything in the reply depends on a score.
    fn needs_scores(&self) -> bool {
        let shows = self.is_explained() || self.selection.as_ref().is_none_or(Selection::is_scored);
        self.min_score().is_some() || (shows && self.options.limit > 0)
    }

    /// In another order than by score, the best match need not be among the hits.
    fn seeks_best(&self) -> bool {
        self.options.limit > 0
            && self.selection.as_ref().is_some_and(|selection| selection.track_scores)
            && self.page().is_some_and(|page| !page.order.starts_with_best())
    }

    /// The `max_score`, given the score of the `first` hit and a way to find the `best`.
    fn max_score(
        &self,
        first: Option<f32>,
        best: impl FnOnce() -> Result<Option<f32>>,
    ) -> Result<Option<f32>> {
        match first {
            Some(_) if self.seeks_best() => best(),
            _ => {
                Ok(first.filter(|_| self.page().is_some_and(|page| page.order.starts_with_best())))
            }
        }
    }
}

/// The hits and the total and, with a selection, each hit's sort values.
#[inline]
fn first_hits(
    snapshot: &Snapshot,
    query: &Query,
    selection: Option<&Selection>,
    options: &SearchOptions,
) -> Result<(Answer, Vec<Vec<Option<Value>>>)> {
    Ok(match selection {
        None => (snapshot.search(query, options)?, Vec::new()),
        Some(selection) => {
            let selected = snapshot.select(query, selection, options)?;
            (selected.answer, selected.values)
        }
    })
}

fn best_score(
    snapshot: &Snapshot,
    query: &Query,
    mut options: SearchOptions,
) -> Result<Option<f32>> {
    (options.limit, options.count_up_to) = (1, None);
    Ok(snapshot.search(query, &options)?.hits.first().map(|hit| hit.score))
}

fn column_kinds<'s>(
    mapping: &Mapping,
    selections: impl Iterator<Item = &'s Selection>,
    aggregations: Option<&Aggregations>,
) -> Vec<(String, FieldKind)> {
    let sorts = selections.flat_map(|selection| &selection.sort);
    let mut names: Vec<_> = sorts
        .filter_map(|sort| if let SortBy::Field(name) = &sort.by { Some(name) } else { None })
        .collect();
    let mut open: Vec<&Aggregation> = aggregations.iter().flat_map(|all| all.requests()).collect();
    while let Some(Aggregation { kind, children }) = open.pop() {
        names.extend(kind.input().map(|input| &input.field));
        open.extend(children);
    }
    let kind = |name: &String| Some((name.clone(), mapping.column_kind(name).ok()??));
    names.into_iter().filter_map(kind).collect()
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
