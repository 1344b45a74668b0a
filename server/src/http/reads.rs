//! The handlers that search.

use std::time::Instant;

use nostos_api::{Error, Object, Params, Reply, Result, Search};
use nostos_engine::Mapping;

use super::call::{Call, failure, list};
use super::{batch, scrolls};
use crate::access::Selection;
use crate::catalog::View;
use crate::paging::keep_alive;

/// The most searches in one `_msearch`, and the most bytes of their replies.
const MAX_SEARCHES: usize = 1000;
const MAX_REPLY_BYTES: usize = 512 << 20;

type Parser = fn(&Mapping, &Params, &[u8]) -> Result<Search>;

pub(super) async fn search(call: Call) -> Result<Reply> {
    if let Some(time) = call.params.object().get("scroll", keep_alive)? {
        return Box::pin(scrolls::start(call, time)).await;
    }
    let selection = || Selection::parse(&mut call.params.object());
    search_one(&call, &call.index, selection, &call.body).await
}

/// Without `names`, the body may name a point in time.
async fn search_one(
    call: &Call,
    names: &str,
    selection: impl FnOnce() -> Result<Selection>,
    body: &[u8],
) -> Result<Reply> {
    if names.is_empty() {
        let mut members = Object::body(body)?;
        if let Some(pit) = members.take("pit") {
            return Box::pin(scrolls::search_point(call, pit, members)).await;
        }
    }
    run(call, names, selection, body, Search::parse).await
}

pub(super) async fn count(call: Call) -> Result<Reply> {
    let selection = || Selection::parse(&mut call.params.object());
    run(&call, &call.index, selection, &call.body, Search::parse_count).await
}

/// Searches the indexes that `names` stands for. Where none is allowed, nothing is found.
async fn run(
    call: &Call,
    names: &str,
    selection: impl FnOnce() -> Result<Selection>,
    body: &[u8],
    parse: Parser,
) -> Result<Reply> {
    let parse = |mapping: &Mapping| parse(mapping, &call.params, body);
    let mut indexes = call.scope.open(names, selection).await?;
    if indexes.len() == 1 {
        let (name, index) = indexes.remove(0);
        return index.search(&call.node, name, parse).await;
    }
    View::search_all(&call.node, indexes, parse).await
}

/// `_msearch`. A search that fails does so alone.
pub(super) async fn search_many(mut call: Call) -> Result<Reply> {
    let started = Instant::now();
    call.params.remove("max_concurrent_searches");
    let (mut reply, searches) = (Reply::of(&()), read_searches(&call)?);
    reply.body = br#"{"responses":["#.into();
    let mut prepared = batch::share_passes(&call, &searches).await;
    for (number, (names, selection, body)) in searches.into_iter().enumerate() {
        let answer = match prepared.remove(&number) {
            Some((name, snapshot, search)) => call.node.search(name, snapshot, search).await,
            None => search_one(&call, &names, || Ok(selection), body).await,
        };
        let answer = match answer {
            Ok(answer) => answer.with("status", &200),
            Err(error) => failure(&error),
        };
        reply.body.extend((number > 0).then_some(b','));
        reply.body.extend(answer.body);
        if reply.body.len() > MAX_REPLY_BYTES {
            return Err(Error::argument(format!("the replies are over {MAX_REPLY_BYTES} bytes")));
        }
        tokio::task::consume_budget().await;
    }
    reply.body.extend(b"]}");
    Ok(reply.with("took", &(started.elapsed().as_millis() as u64)))
}

/// The indexes and the body of each search. A blank line is an empty header.
fn read_searches(call: &Call) -> Result<Vec<(String, Selection, &[u8])>> {
    let lines = call.body.trim_ascii_end().split(|&byte| byte == b'\n');
    let mut lines: Vec<_> = lines.take(2 * MAX_SEARCHES + 2).collect();
    if lines.len() % 2 == 1 && lines[0].trim_ascii().is_empty() {
        lines.remove(0);
    }
    let (pairs @ [_, ..], []) = lines.as_chunks() else {
        return Err(Error::validation("each search needs two lines: a header and a body"));
    };
    if pairs.len() > MAX_SEARCHES {
        return Err(Error::validation(format!("the request has over {MAX_SEARCHES} searches")));
    }
    let general = Selection::parse(&mut call.params.object())?;
    let read = |header| {
        let mut header = Object::body(header)?;
        let names = header.get("index", list)?.unwrap_or_else(|| call.index.clone());
        let selection = general.overridden(&mut header)?;
        header.ignore(&["ccs_minimize_roundtrips", "expand_wildcards", "preference"]);
        header.ignore(&["allow_partial_search_results", "request_cache", "search_type"]);
        header.finish().map(|()| (names, selection))
    };
    let read = |(&[header, body], number): (&[_; 2], usize)| match read(header) {
        Ok((names, selection)) => Ok((names, selection, body)),
        Err(error) => Err(Error::argument(format!("the header of search {number}: {error}"))),
    };
    pairs.iter().zip(1..).map(read).collect()
}

pub(super) async fn analyze(call: Call) -> Result<Reply> {
    let index = match call.index.as_str() {
        "" => None,
        names => call.scope.single(names, || Selection::parse(&mut call.params.object())).await?,
    };
    let mapping = index.map(|(_, index)| index.mapping()).unwrap_or_default();
    call.blocking(move |call| nostos_api::analyze(&mapping, &call.params, &call.body)).await
}
