//! Writes of documents, alone and in `_bulk`. Both read their options and report their outcome here.

mod bulk;
mod id;

use std::borrow::Cow;

use nostos_engine::{Action, Effect, Operation, Outcome};

use crate::json::without_mark;
use crate::{Error, Json, Object, Params, Refresh, Reply, Result, Store};
pub use bulk::bulk;

/// Options that change no outcome, as each write is atomic and an index is one shard.
const HARMLESS: [&str; 5] = [
    "include_source_on_error",
    "retry_on_conflict",
    "routing",
    "timeout",
    "wait_for_active_shards",
];
const HARMLESS_DEFAULTS: [(&str, &str); 5] = [
    ("_source", "false"),
    ("_type", "_doc"),
    ("require_alias", "false"),
    ("require_data_stream", "false"),
    ("version_type", "internal"),
];

/// What a write does, by the names of `_bulk`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verb {
    /// Adds or replaces a document.
    Index,
    /// Adds a document whose id is free.
    Create,
    /// Changes some fields.
    Update,
    /// Deletes a document.
    Delete,
}

/// A request to `_doc`, `_create` or `_update` that writes.
#[derive(Clone, Copy)]
pub struct WriteRequest<'a> {
    /// What it does.
    pub verb: Verb,
    /// Without one, an id is made.
    pub id: Option<&'a str>,
    /// The parameters of its URL.
    pub params: &'a Params,
    /// Its body.
    pub body: &'a [u8],
}

/// Answers each of `requests`. They share one write, and so one sync, and each fails alone.
pub fn write(store: &impl Store, index: &str, requests: &[WriteRequest]) -> Vec<Result<Reply>> {
    let index = store.behind_alias(index).unwrap_or(index);
    let parsed: Vec<_> = requests.iter().map(WriteRequest::parse).collect();
    let operations: Vec<_> = parsed.iter().flatten().map(|(id, change, _)| change.on(id)).collect();
    let refresh = parsed.iter().flatten().map(|(.., refresh)| *refresh).max();
    let mut outcomes = refresh
        .map_or(Ok(Vec::new()), |refresh| store.write(index, &operations, refresh))
        .map(Vec::into_iter);
    let answer = |parsed: Result<(Cow<str>, Change, Refresh)>| {
        let (id, _, refresh) = parsed?;
        let outcome = outcomes.as_mut().map_err(|error| error.clone())?.next();
        let outcome = outcome.expect("each operation has an outcome");
        let outcome = outcome.map_err(|error| error.in_index(index))?;
        let mut reply = Reply::new(status(outcome));
        write_outcome(outcome, refresh, reply.document(index, &id));
        reply.raw("}");
        Ok(reply)
    };
    parsed.into_iter().map(answer).collect()
}

impl<'a> WriteRequest<'a> {
    fn parse(&self) -> Result<(Cow<'a, str>, Change<'a>, Refresh)> {
        let Self { verb, id, params, body } = *self;
        let mut params = params.object();
        let refresh = read_refresh(&mut params)?;
        let verb = match verb {
            Verb::Index => {
                params.get("op_type", |json| json.choice(&Verb::NAMES[..2]))?.unwrap_or(verb)
            }
            Verb::Create => {
                params.get("op_type", |json| json.choice(&Verb::NAMES[1..2]))?.unwrap_or(verb)
            }
            Verb::Update => verb,
            Verb::Delete => Object::body(body)?.finish().map(|()| verb)?,
        };
        let mut id = id.map(Cow::from);
        let change = Change::parse(verb, &mut id, params, without_mark(body))?;
        Ok((id.unwrap_or_default(), change, refresh))
    }
}

impl Verb {
    const NAMES: [(&str, Self); 4] = [
        ("index", Self::Index),
        ("create", Self::Create),
        ("update", Self::Update),
        ("delete", Self::Delete),
    ];

    fn name(self) -> &'static str {
        Self::NAMES[self as usize].0
    }
}

/// An operation without its id.
#[derive(Clone, Copy)]
struct Change<'a> {
    action: Action<'a>,
    if_seq_no: Option<u64>,
}

impl<'a> Change<'a> {
    /// Reads a write's `options` and `body`, and fills in `id` if it is to be generated.
    fn parse(
        verb: Verb,
        id: &mut Option<Cow<str>>,
        mut options: Object,
        body: &'a [u8],
    ) -> Result<Self> {
        let if_seq_no = options.get("if_seq_no", Json::count)?;
        match (if_seq_no, options.get("if_primary_term", Json::count::<u64>)?) {
            (_, None) | (Some(_), Some(1)) => {}
            (None, Some(_)) => {
                return Err(Error::validation("[if_primary_term] needs [if_seq_no]"));
            }
            (Some(_), Some(term)) => {
                let reason =
                    format!("version conflict, required primary term [{term}], but it is [1]");
                return Err(nostos_engine::Error::Conflict(reason).into());
            }
        }
        finish(options)?;
        let action = match (verb, &id) {
            (Verb::Update | Verb::Delete, None) => {
                return Err(Error::validation("[_id] is missing"));
            }
            (Verb::Delete, _) => Action::Delete,
            (Verb::Update, _) => read_update(body)?,
            (Verb::Index, Some(_)) => Action::Put(read_source(body)?),
            (Verb::Index | Verb::Create, _) => Action::Create(read_source(body)?),
        };
        id.get_or_insert_with(|| id::generate().into());
        Ok(Self { action, if_seq_no })
    }

    fn on(self, id: &'a str) -> Operation<'a> {
        Operation { id, action: self.action, if_seq_no: self.if_seq_no }
    }
}

fn read_refresh(params: &mut Object) -> Result<Refresh> {
    let choices = [
        ("true", Refresh::Now),
        ("", Refresh::Now),
        ("false", Refresh::Later),
        ("wait_for", Refresh::Wait),
    ];
    Ok(params.get("refresh", |json| json.choice(&choices))?.unwrap_or_default())
}

fn finish(mut options: Object) -> Result<()> {
    options.ignore(&HARMLESS);
    options.ignore_defaults(&HARMLESS_DEFAULTS);
    options.finish()
}

fn read_update(body: &[u8]) -> Result<Action<'_>> {
    let mut body = Object::body(body)?;
    let source = |json: &Json<'_>| read_source(json.raw.as_bytes()).map(drop);
    let (doc, upsert) = (body.take("doc"), body.take("upsert"));
    let is_upsert = body.get("doc_as_upsert", Json::flag)?.unwrap_or(false);
    let detect_noop = body.get("detect_noop", Json::flag)?.unwrap_or(true);
    finish(body)?;
    doc.iter().chain(&upsert).try_for_each(source)?;
    let doc = doc.ok_or_else(|| Error::validation("an update needs [doc]"))?.raw;
    let upsert = if is_upsert { Some(doc) } else { upsert.map(|json| json.raw) };
    Ok(Action::Update { doc, upsert, detect_noop })
}

/// A document's text. The engine checks that it is JSON.
fn read_source(body: &[u8]) -> Result<&str> {
    let refuse = |reason| Error::from(nostos_engine::Error::InvalidDocument(reason));
    let source = simdutf8::compat::from_utf8(body.trim_ascii())
        .map_err(|cause| refuse(format!("the document is not UTF-8: {cause}")))?;
    // Few documents have an underscore or an escape, and only those are searched for the member.
    let is_suspect = memchr::memchr2(b'_', b'\\', body).is_some()
        && (source.contains("_id\"") || source.contains("\\u00"));
    if is_suspect && crate::id_member(source).is_some() {
        return Err(refuse("field \"_id\" is the document's id, and cannot be inside it".into()));
    }
    Ok(source)
}

fn status(outcome: Outcome) -> u16 {
    match outcome.effect {
        Effect::Created => 201,
        Effect::NotFound => 404,
        Effect::Updated | Effect::Deleted | Effect::Noop => 200,
    }
}

fn write_outcome(outcome: Outcome, refresh: Refresh, reply: &mut Reply) {
    reply.raw(r#","_version":"#).value(&outcome.version).raw(match outcome.effect {
        Effect::Created => r#","result":"created""#,
        Effect::Updated => r#","result":"updated""#,
        Effect::Deleted => r#","result":"deleted""#,
        Effect::NotFound => r#","result":"not_found""#,
        Effect::Noop => r#","result":"noop""#,
    });
    if refresh == Refresh::Now {
        reply.raw(r#","forced_refresh":true"#);
    }
    reply.raw(match outcome.effect {
        Effect::Noop => r#","_shards":{"total":0,"successful":0,"failed":0}"#,
        _ => r#","_shards":{"total":1,"successful":1,"failed":0}"#,
    });
    reply.sequence(outcome.seq_no);
}
