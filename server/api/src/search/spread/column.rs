//! A column's side of a search. It keeps nothing from one question to the next.

use std::borrow::Cow;

use nostos_engine::{Hit, Query, SearchOptions, Selection, Snapshot, Sort, SortBy, Value};
use serde::Serialize;

use super::message::{
    Head, Leaf, Question, Ranked, Resolved, Scored, Scoring, Showing, TEXT_BYTES, Task, decode,
    encode, malformed,
};
use crate::search::profile::Cost;
use crate::search::{MAX_WINDOW, best_score, first_hits};
use crate::{Reply, Result, export};

/// The documents that one question of an export is about.
const EXPORTED_DOCS: usize = 4096;

/// Answers a question of a [`Spread`](crate::Spread) or an [`Export`](crate::Export), for one column
/// of the index named `index`. All questions of one search need the same documents and mapping.
pub fn answer(index: &str, snapshot: &Snapshot, question: &[u8]) -> Result<Vec<u8>> {
    let (Question { is_profiled, task }, []) = decode(question)? else {
        return Err(malformed("it goes on after its end"));
    };
    match task {
        Task::Open(inquiry) => respond(is_profiled, |_| Ok(snapshot.report(inquiry)?)),
        Task::Score(scoring) => respond(is_profiled, |text| score(index, snapshot, scoring, text)),
        Task::Fetch { context, showing, hits } => respond(is_profiled, |text| {
            let find = |(id, score): &(Cow<str>, f32)| match snapshot.find(id)? {
                Some(doc) => Ok(Hit::new(doc, *score)),
                None => Err(malformed("it asks for a document that the column lacks")),
            };
            let hits = hits.iter().take(MAX_WINDOW).map(find).collect::<Result<Vec<_>>>()?;
            match context.map(Cow::into_owned) {
                Some(Resolved { statistics, query }) => {
                    show(index, &snapshot.as_column(statistics), &query, &showing, &hits, text)
                }
                None => show(index, snapshot, &Query::Nothing, &showing, &hits, text),
            }
        }),
        Task::Export { after } => respond(is_profiled, |text| export_after(snapshot, after, text)),
        Task::Rank { statistics, leaves } => respond(is_profiled, |_| {
            let snapshot = &snapshot.as_column(statistics.into_owned());
            let rank = |Leaf { query, options, selection }: &Leaf| {
                check(options)?;
                let (answer, values) = first_hits(snapshot, query, selection.as_ref(), options)?;
                named(snapshot, &answer.hits, values)
            };
            leaves.iter().map(rank).collect::<Result<Vec<_>>>()
        }),
    }
}

/// The answer that holds what `work` gives, and the text that it writes.
fn respond<T: Serialize>(
    is_profiled: bool,
    work: impl FnOnce(&mut Reply) -> Result<T>,
) -> Result<Vec<u8>> {
    let mut text = Reply::new(200);
    let (content, cost) = Cost::of(is_profiled, || work(&mut text));
    Ok(encode(&Head { cost, content: content? }, &text.body))
}

fn score(index: &str, snapshot: &Snapshot, scoring: Scoring, text: &mut Reply) -> Result<Scored> {
    let Scoring { resolved, options, selection, wants_best, summary, eager } = scoring;
    check(&options)?;
    let Resolved { statistics, query } = resolved.into_owned();
    let (snapshot, selection) = (&snapshot.as_column(statistics), selection.as_deref());
    let (answer, values) = first_hits(snapshot, &query, selection, &options)?;
    let partial = summary.map(|summary| {
        let (query, min_score) =
            (summary.query.as_ref().unwrap_or(&query), selection.and_then(|own| own.min_score));
        snapshot.aggregate_column(query, min_score, &summary.requests, summary.may_guess)
    });
    let partial = partial.transpose()?;
    let best = if wants_best { best_score(snapshot, &query, options)? } else { None };
    let lengths = eager.map_or(Ok(Vec::new()), |(count, showing)| {
        show(index, snapshot, &query, &showing, &answer.hits[..count.min(answer.hits.len())], text)
    })?;
    let hits = named(snapshot, &answer.hits, values)?;
    Ok(Scored { hits, total: answer.total, best, partial, lengths })
}

fn check(options: &SearchOptions) -> Result<()> {
    match options.limit > MAX_WINDOW || options.threads == Some(0) {
        true => Err(malformed("its options are out of range")),
        false => Ok(()),
    }
}

fn named(
    snapshot: &Snapshot,
    hits: &[Hit],
    values: Vec<Vec<Option<Value>>>,
) -> Result<Vec<Ranked>> {
    snapshot.prefetch(hits.iter().map(|hit| hit.doc), false)?;
    let mut values = values.into_iter();
    let ranked = |hit: &Hit| {
        let (id, values) = (snapshot.id(hit.doc)?, values.next().unwrap_or_default());
        Ok(Ranked { id, score: hit.score, values })
    };
    hits.iter().map(ranked).collect()
}

/// Writes the first of `hits`, as many as there is room for, and gives their lengths.
fn show(
    index: &str,
    snapshot: &Snapshot,
    query: &Query,
    Showing { shown, marked }: &Showing,
    hits: &[Hit],
    text: &mut Reply,
) -> Result<Vec<usize>> {
    let queries = [query, marked.as_deref().unwrap_or(query)];
    let (mut writer, mut lengths) = (shown.writer(index, snapshot, queries, hits)?, Vec::new());
    while lengths.len() < hits.len() && text.body.len() < TEXT_BYTES {
        let start = text.body.len();
        writer.write(lengths.len(), text)?;
        lengths.push(text.body.len() - start);
    }
    Ok(lengths)
}

/// Writes the next documents in the order of their ids, which is the same on every replica.
fn export_after(
    snapshot: &Snapshot,
    after: Option<Cow<str>>,
    lines: &mut Reply,
) -> Result<Option<String>> {
    export::check(snapshot)?;
    let mut selection = Selection::sorted(vec![Sort::new(SortBy::Id)]);
    selection.after = after.map(|id| vec![Some(Value::Text(id.into_owned()))]);
    let options = SearchOptions::top(EXPORTED_DOCS);
    let hits = snapshot.select(&Query::All, &selection, &options)?.answer.hits;
    snapshot.prefetch(hits.iter().map(|hit| hit.doc), true)?;
    for (hit, count) in hits.iter().zip(1..) {
        let id = snapshot.id(hit.doc)?;
        export::write_line(&id, snapshot.source(hit.doc)?.as_deref(), lines);
        if count == EXPORTED_DOCS || lines.body.len() >= TEXT_BYTES {
            return Ok(Some(id));
        }
    }
    Ok(None)
}
