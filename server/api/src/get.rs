//! Documents by id: `_doc`, `_source` and `_mget`. They show every acknowledged write.

use nostos_engine::StoredDocument;

use crate::source::SourceFilter;
use crate::{Error, Json, MAX_WINDOW, Object, Params, Reply, Result, Store};

/// Parameters that change no answer.
const HARMLESS: [&str; 4] = ["preference", "realtime", "refresh", "routing"];

/// Answers `GET /{index}/_doc/{id}`.
pub fn get(store: &impl Store, index: &str, id: &str, params: &Params) -> Result<Reply> {
    let index = store.behind_alias(index).unwrap_or(index);
    let (filter, document) = (read_params(params)?, store.get(index, id)?);
    let mut reply = Reply::new(if document.is_some() { 200 } else { 404 });
    write_document(document, &filter, reply.document(index, id))?;
    Ok(reply)
}

/// Answers `GET /{index}/_source/{id}`.
pub fn get_source(store: &impl Store, index: &str, id: &str, params: &Params) -> Result<Reply> {
    let filter = read_params(params)?;
    if filter.is_off {
        return Err(Error::validation("[_source] cannot be false here"));
    }
    let source = store.get(index, id)?.and_then(|document| document.source).ok_or_else(|| {
        Error::new(404, "resource_not_found_exception", format!("no source of [{id:.512}]"))
            .in_index(index)
    })?;
    let mut reply = Reply::new(200);
    filter.write(&source, &mut reply)?;
    Ok(reply)
}

/// Answers `_mget`, whose documents are in `index` unless they name another.
pub fn get_many(store: &impl Store, index: &str, params: &Params, body: &[u8]) -> Result<Reply> {
    let (general, mut body) = (read_params(params)?, Object::body(body)?);
    let mut wanted = body.get("docs", Json::items)?.unwrap_or_default();
    wanted.extend(body.get("ids", Json::items)?.unwrap_or_default());
    body.finish()?;
    if !(1..=MAX_WINDOW).contains(&wanted.len()) {
        return Err(Error::validation(format!("[docs] and [ids] need 1 to {MAX_WINDOW} items")));
    }
    let mut reply = Reply::new(200);
    reply.raw(r#"{"docs":["#);
    for item in wanted {
        let (id, mut options) = if item.name == "docs" {
            let mut options = item.object()?;
            (options.require("_id")?.text()?, options)
        } else {
            (item.text()?, Object::empty())
        };
        let index = options.get("_index", Json::text)?.unwrap_or(index.into());
        let filter = options.get("_source", SourceFilter::parse)?;
        options.ignore(&["routing"]);
        options.finish()?;
        if index.is_empty() {
            return Err(Error::validation("[_index] is missing"));
        }
        reply.comma().document(store.behind_alias(&index).unwrap_or(&index), &id);
        match store.get(&index, &id) {
            Ok(document) => {
                write_document(document, filter.as_ref().unwrap_or(&general), &mut reply)?
            }
            Err(error) => {
                error.write_with_root_cause(&mut reply);
                reply.raw("}");
            }
        }
        reply.check_size()?;
    }
    reply.raw("]}");
    Ok(reply)
}

fn read_params(params: &Params) -> Result<SourceFilter> {
    let mut params = params.object();
    let filter = SourceFilter::of_request(&mut params, &mut Object::empty())?;
    params.ignore(&HARMLESS);
    params.finish()?;
    Ok(filter.unwrap_or_default())
}

/// Writes what follows a document's id, and closes its object.
fn write_document(
    document: Option<StoredDocument>,
    filter: &SourceFilter,
    reply: &mut Reply,
) -> Result<()> {
    let Some(StoredDocument { seq_no, version, source }) = document else {
        reply.raw(r#","found":false}"#);
        return Ok(());
    };
    reply.raw(r#","_version":"#).value(&version).sequence(seq_no).raw(r#","found":true"#);
    if let Some(source) = source.filter(|_| !filter.is_off) {
        filter.write(&source, reply.raw(r#","_source":"#))?;
    }
    reply.raw("}");
    Ok(())
}
