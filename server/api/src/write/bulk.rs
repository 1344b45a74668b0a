//! `_bulk`. Documents stay slices of the body, and each index gets its items as one write.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::time::Instant;

use nostos_engine::Outcome;

use super::{Change, Verb, finish, read_refresh, status, write_outcome};
use crate::json::without_mark;
use crate::{Error, Json, Object, Params, Refresh, Reply, Result, Store};

/// The most items in one request.
const MAX_ITEMS: usize = 1_000_000;

/// Room for a typical item of the reply.
const ITEM_BYTES: usize = 192;

struct Item<'a> {
    verb: Verb,
    index: Cow<'a, str>,
    id: Option<Cow<'a, str>>,
    state: State<'a>,
}

enum State<'a> {
    Waiting(Change<'a>),
    Done(Outcome),
    Failed(Box<Error>),
}

/// Answers a request to `_bulk`, whose items are about `index` unless they name another.
///
/// A bad item fails alone. Only a line that should name an action and does not fails the request,
/// before anything is written: the lines after it could not be told apart.
pub fn bulk(store: &impl Store, index: &str, params: &Params, body: &[u8]) -> Result<Reply> {
    let (started, mut params) = (Instant::now(), params.object());
    let refresh = read_refresh(&mut params)?;
    finish(params)?;
    let mut items = parse(index, without_mark(body))?;
    for item in &mut items {
        if let Some(index) = store.behind_alias(&item.index) {
            item.index = index.into();
        }
    }
    perform(store, &mut items, refresh);

    let mut reply = Reply::new(200);
    reply.body.reserve(items.len() * ITEM_BYTES);
    let has_errors = items.iter().any(|item| matches!(item.state, State::Failed(_)));
    reply.raw(r#"{"errors":"#).value(&has_errors);
    reply.raw(r#","took":"#).value(&(started.elapsed().as_millis() as u64)).raw(r#","items":["#);
    items.iter().for_each(|item| item.write(refresh, reply.comma()));
    reply.raw("]}");
    Ok(reply)
}

fn parse<'a>(index: &'a str, body: &'a [u8]) -> Result<Vec<Item<'a>>> {
    let mut start = 0;
    let ends = memchr::memchr_iter(b'\n', body).chain([body.len()]);
    let mut lines =
        (1u64..).zip(ends.map(|end| &body[std::mem::replace(&mut start, end + 1)..end]));
    let mut items = Vec::new();
    while let Some((number, line)) = lines.find(|(_, line)| !line.trim_ascii().is_empty()) {
        let (verb, options) = read_action(line)
            .map_err(|error| Error::argument(format!("line {number} is not an action: {error}")))?;
        let source = if verb == Verb::Delete { None } else { lines.next() };
        if items.len() == MAX_ITEMS {
            return Err(Error::validation(format!("the request has over {MAX_ITEMS} items")));
        }
        items.push(Item::parse(verb, index, options, source.unwrap_or_default().1));
    }
    if items.is_empty() {
        return Err(Error::validation("the request has no items"));
    }
    Ok(items)
}

fn read_action(line: &[u8]) -> Result<(Verb, Object<'_>)> {
    let action = Object::line("action", line)?.only("action")?;
    match Verb::NAMES.iter().find(|(name, _)| *name == action.name) {
        Some((_, verb)) => Ok((*verb, action.object()?)),
        None => Err(Error::argument(format!(
            "[{:.80}] is not index, create, update or delete",
            action.name
        ))),
    }
}

fn perform(store: &impl Store, items: &mut [Item], refresh: Refresh) {
    let mut by_index = BTreeMap::<&str, (Vec<_>, Vec<_>)>::new();
    for Item { index, id, state, .. } in items {
        if let (Some(id), State::Waiting(change)) = (&*id, &*state) {
            let (operations, states) = by_index.entry(index).or_default();
            operations.push(change.on(id));
            states.push(state);
        }
    }
    for (index, (operations, states)) in by_index {
        match store.write(index, &operations, refresh) {
            Ok(outcomes) => states.into_iter().zip(outcomes).for_each(|(state, outcome)| {
                *state = match outcome {
                    Ok(outcome) => State::Done(outcome),
                    Err(error) => State::Failed(error.in_index(index).into()),
                }
            }),
            Err(error) => {
                states.into_iter().for_each(|state| *state = State::Failed(error.clone().into()))
            }
        }
    }
}

impl<'a> Item<'a> {
    fn parse(verb: Verb, index: &'a str, mut options: Object<'a>, source: &'a [u8]) -> Self {
        let (mut index, mut id) = (Cow::from(index), None);
        let change = (|| {
            id = options.get("_id", Json::text)?;
            if let Some(own) = options.get("_index", Json::text)? {
                index = own;
            }
            if index.is_empty() {
                return Err(Error::validation("[_index] is missing"));
            }
            Change::parse(verb, &mut id, options, source)
        })();
        let state = change.map_or_else(|error| State::Failed(error.into()), State::Waiting);
        Self { verb, index, id, state }
    }

    fn write(&self, refresh: Refresh, reply: &mut Reply) {
        reply.raw("{\"").raw(self.verb.name()).raw("\":").document(&self.index, &self.id);
        match &self.state {
            State::Done(outcome) => {
                write_outcome(*outcome, refresh, reply);
                reply.raw(r#","status":"#).value(&status(*outcome));
            }
            State::Failed(error) => error.write(reply.raw(r#","status":"#).value(&error.status)),
            State::Waiting(_) => unreachable!("a store returns a result for each operation"),
        }
        reply.raw("}}");
    }
}
