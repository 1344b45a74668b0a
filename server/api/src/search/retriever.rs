//! `retriever`: `standard`, `knn`, and `rrf`, which fuses others by their reciprocal ranks.
//!
//! The leaves of an `rrf` are ordinary searches, which run first. Fusing needs only the ids and the
//! order of their hits, so it is the same wherever those came from. The request then runs as any
//! other, with a query that gives the fused documents their scores.

use std::collections::HashMap;

use nostos_engine::{Bool, Hit, Query, SearchOptions, Selection, Snapshot};

use super::order::Order;
use super::{MAX_WINDOW, first_hits};
use crate::query::Compiler;
use crate::{Error, Json, Object, Result};

const DEFAULT_RANK_CONSTANT: u32 = 60;
/// The most retrievers in one request.
const MAX_RETRIEVERS: usize = 64;

/// The ids of some hits, best first.
pub(super) type Ranking = Vec<String>;

/// An `rrf`, with all that is below it.
#[derive(Debug)]
pub(super) struct Fusion {
    root: Rrf,
    pub leaves: Vec<Leaf>,
}

/// A search whose first hits are fused.
#[derive(Debug)]
pub(super) struct Leaf {
    pub query: Query,
    pub selection: Option<Selection>,
    limit: usize,
    /// Whether those hits count as all its matches.
    is_whole: bool,
}

#[derive(Debug)]
struct Rrf {
    /// Each with its weight.
    parts: Vec<(Part, f32)>,
    window: usize,
    rank_constant: u32,
}

#[derive(Debug)]
enum Part {
    Leaf(usize),
    Fused(Rrf),
}

/// A request's query and, if its `retriever` is an `rrf`, the fusion. The options of any other
/// retriever become the request's.
pub(super) fn of_request<'a>(
    compiler: &mut Compiler,
    params: &mut Object,
    body: &mut Object<'a>,
) -> Result<(Query, Option<Fusion>)> {
    let Some(retriever) = body.take("retriever") else {
        return Ok((compiler.request(params, body)?, None));
    };
    let retriever = retriever.object()?.only("retriever")?;
    let is_fused = retriever.name == "rrf";
    for Json { name, .. } in params.members().iter().chain(body.members()) {
        let is_order = matches!(&**name, "sort" | "search_after" | "min_score" | "post_filter");
        if matches!(&**name, "q" | "query" | "knn") || (is_fused && is_order) {
            let kind = &retriever.name;
            return Err(Error::argument(format!(
                "[{name}] cannot stand beside the retriever [{kind:.80}]"
            )));
        }
    }
    compiler.note_size(params, body);
    let mut reader = Reader { compiler, leaves: Vec::new(), count: 0 };
    if !is_fused {
        let (query, mut rest) = reader.plain(&retriever, &[])?;
        for name in ["sort", "search_after", "min_score"] {
            rest.take(name).into_iter().for_each(|option| body.set(option));
        }
        rest.finish()?;
        return Ok((query, None));
    }
    let (root, leaves) = (reader.rrf(&retriever, &[])?, reader.leaves);
    let all = Query::any_of(leaves.iter().map(|leaf| leaf.query.clone()).collect());
    Ok((all, Some(Fusion { root, leaves })))
}

struct Reader<'c, 'm> {
    compiler: &'c mut Compiler<'m>,
    leaves: Vec<Leaf>,
    count: usize,
}

impl Reader<'_, '_> {
    /// The filters of a retriever: its own, and those of the ones that it is in.
    fn filters<'a>(options: &mut Object<'a>, outer: &[Json<'a>]) -> Result<Vec<Json<'a>>> {
        Ok([&options.get("filter", Json::items)?.unwrap_or_default(), outer].concat())
    }

    /// The query of a `standard` or a `knn`, and the options that are left.
    fn plain<'a>(&mut self, json: &Json<'a>, outer: &[Json<'a>]) -> Result<(Query, Object<'a>)> {
        let mut options = json.object()?;
        options.ignore(&["_name"]);
        let filters = Self::filters(&mut options, outer)?;
        let filter: Vec<_> =
            filters.iter().map(|clause| self.compiler.clause(clause)).collect::<Result<_>>()?;
        match &*json.name {
            "standard" => {
                let query = options.get("query", |query| self.compiler.clause(query))?;
                let query = query.unwrap_or(Query::All);
                let filtered = |query| Bool { must: vec![query], filter, ..Bool::default() }.into();
                Ok((if filters.is_empty() { query } else { filtered(query) }, options))
            }
            "knn" => {
                let mut rest = Object::empty();
                options.take("min_score").into_iter().for_each(|least| rest.set(least));
                Ok((self.compiler.filtered_knn(options, filter)?, rest))
            }
            kind => Err(Error::parsing(format!("the retriever [{kind:.80}] is not supported"))),
        }
    }

    fn rrf<'a>(&mut self, json: &Json<'a>, outer: &[Json<'a>]) -> Result<Rrf> {
        let mut options = json.object()?;
        options.ignore(&["_name"]);
        let within = |range: std::ops::RangeInclusive<usize>| {
            let wanted = format!("from {} to {}", range.start(), range.end());
            move |json: &Json| {
                json.count().ok().filter(|n| range.contains(n)).ok_or_else(|| json.wrong(&wanted))
            }
        };
        let window = options.get("rank_window_size", within(1..=MAX_WINDOW))?;
        let window = window.unwrap_or(self.compiler.default_k);
        let rank_constant = options.get("rank_constant", within(1..=i32::MAX as usize))?;
        let rank_constant = rank_constant.map_or(DEFAULT_RANK_CONSTANT, |given| given as u32);
        let (filters, list) = (Self::filters(&mut options, outer)?, options.take("retrievers"));
        options.finish()?;
        let items = list.map_or(Ok(Vec::new()), |list| list.items())?;
        if items.is_empty() {
            return Err(Error::parsing("[rrf] needs [retrievers]"));
        }
        let parts = items.iter().map(|item| self.part(item, &filters, window));
        Ok(Rrf { parts: parts.collect::<Result<_>>()?, window, rank_constant })
    }

    /// Reads `{KIND: ...}` or `{"retriever": {KIND: ...}, "weight": W}`.
    fn part<'a>(
        &mut self,
        item: &Json<'a>,
        filters: &[Json<'a>],
        window: usize,
    ) -> Result<(Part, f32)> {
        self.count += 1;
        if self.count > MAX_RETRIEVERS {
            return Err(Error::argument(format!(
                "there are more than {MAX_RETRIEVERS} retrievers"
            )));
        }
        let (mut item, mut weight) = (item.object()?, 1.0);
        if let Some(inner) = item.take("retriever") {
            let read = |json: &Json| match json.float()? {
                weight @ 1e-6..=1e6 => Ok(weight),
                _ => Err(json.wrong("from 0.000001 to 1000000")),
            };
            weight = item.get("weight", read)?.unwrap_or(weight);
            std::mem::replace(&mut item, inner.object()?).finish()?;
        }
        let json = item.only("retriever")?;
        if json.name == "rrf" {
            return Ok((Part::Fused(self.rrf(&json, filters)?), weight));
        }
        let outer_k = std::mem::replace(&mut self.compiler.default_k, window);
        let (query, mut rest) = self.plain(&json, filters)?;
        self.compiler.default_k = outer_k;
        let (_, selection) =
            Order::of_request(self.compiler, &query, &mut Object::empty(), &mut rest)?;
        rest.finish()?;
        let k = if let Query::Knn(knn) = &query { Some(knn.k) } else { None };
        let is_whole = k.is_some() || selection.as_ref().is_some_and(|own| own.min_score.is_some());
        self.leaves.push(Leaf { query, selection, limit: k.unwrap_or(window), is_whole });
        Ok((Part::Leaf(self.leaves.len() - 1), weight))
    }
}

impl Leaf {
    /// Its options, in a request that has these.
    pub fn options(&self, mut options: SearchOptions) -> SearchOptions {
        (options.limit, options.count_up_to) = (self.limit, None);
        options
    }
}

impl Fusion {
    /// The most hits that there can be.
    pub fn window(&self) -> usize {
        self.root.window
    }

    pub fn selections(&self) -> impl Iterator<Item = &Selection> {
        self.leaves.iter().flat_map(|leaf| &leaf.selection)
    }

    /// Ranks the leaves on one snapshot, and gives the request's query.
    pub fn run(&self, snapshot: &Snapshot, options: SearchOptions) -> Result<Query> {
        let rank = |leaf: &Leaf| {
            let (selection, options) = (leaf.selection.as_ref(), leaf.options(options));
            let hits = first_hits(snapshot, &leaf.query, selection, &options)?.0.hits;
            snapshot.prefetch(hits.iter().map(|hit| hit.doc), false)?;
            hits.iter().map(|hit: &Hit| Ok(snapshot.id(hit.doc)?)).collect()
        };
        Ok(self.query(self.leaves.iter().map(rank).collect::<Result<_>>()?))
    }

    /// The request's query, given the ranking of each leaf. It matches all that they match, for
    /// counts and aggregations, and only the documents of the window have a score.
    pub fn query(&self, rankings: Vec<Ranking>) -> Query {
        let should = vec![Query::Given(self.root.fuse(&rankings))];
        let matches = self.leaves.iter().zip(rankings).map(|(leaf, ranking)| {
            match leaf.is_whole || ranking.len() < leaf.limit && leaf.selection.is_none() {
                true => Query::Given(ranking.into_iter().map(|id| (id, 0.0)).collect()),
                false => leaf.query.clone(),
            }
        });
        Bool { should, filter: vec![Query::any_of(matches.collect())], ..Bool::default() }.into()
    }
}

impl Rrf {
    /// A document scores the sum of `weight / (rank_constant + rank)`. Ties go to the smaller id.
    fn fuse(&self, leaves: &[Ranking]) -> Vec<(String, f32)> {
        let mut sums: HashMap<String, f64> = HashMap::new();
        for (part, weight) in &self.parts {
            let ranking = match part {
                Part::Leaf(number) => &leaves[*number],
                Part::Fused(inner) => &inner.fuse(leaves).into_iter().map(|(id, _)| id).collect(),
            };
            for (rank, id) in (self.rank_constant + 1..).zip(ranking).take(self.window) {
                *sums.entry(id.clone()).or_default() += f64::from(*weight) / f64::from(rank);
            }
        }
        let mut fused: Vec<_> = sums.into_iter().map(|(id, sum)| (id, sum as f32)).collect();
        fused.sort_unstable_by(|a, b| b.1.total_cmp(&a.1).then_with(|| a.0.cmp(&b.0)));
        fused.truncate(self.window);
        fused
    }
}
