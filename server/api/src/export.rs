//! An index as JSON Lines: each source with its id as a first member `_id`.

use std::ops::Range;

use nostos_engine::Snapshot;
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::json::unquote;
use crate::{Error, Reply};

/// About how much is handed over at a time.
const CHUNK_BYTES: usize = 64 << 10;

/// Hands every document to `take`, in chunks of whole lines.
pub fn export<E>(snapshot: &Snapshot, mut take: impl FnMut(&[u8]) -> Result<(), E>) -> Result<(), E>
where
    E: From<Error> + From<nostos_engine::Error>,
{
    check(snapshot)?;
    let mut lines = Reply::new(200);
    snapshot.for_each_document(|_, id, source| {
        write_line(id, source, &mut lines);
        if lines.body.len() >= CHUNK_BYTES {
            take(&lines.body)?;
            lines.body.clear();
        }
        Ok::<_, E>(())
    })?;
    take(&lines.body)
}

pub(crate) fn check(snapshot: &Snapshot) -> Result<(), Error> {
    match snapshot.mapping().stores_source() {
        true => Ok(()),
        false => Err(Error::argument("the index keeps no sources, so it cannot be exported")),
    }
}

pub(crate) fn write_line(id: &str, source: Option<&str>, lines: &mut Reply) {
    let source = source.unwrap_or("{}").trim_ascii();
    // A source can have an `_id` of its own only if it is null, which counts as missing.
    let own = source.contains("\"_id\"").then(|| id_member(source)).flatten().unwrap_or(1..1);
    let (before, after) =
        (source.get(1..own.start).unwrap_or(""), source.get(own.end..).unwrap_or(""));
    let is_empty = before.trim_ascii().is_empty() && after.trim_ascii() == "}";
    lines.raw(r#"{"_id":"#).value(id).raw(if is_empty { "" } else { "," });
    // Valid JSON has line breaks only between values.
    for part in [before, after] {
        let mut start = 0;
        for end in memchr::memchr2_iter(b'\n', b'\r', part.as_bytes()).chain([part.len()]) {
            lines.raw(&part[start..end]);
            start = end + 1;
        }
    }
    lines.raw("\n");
}

/// Where a JSON object has its member `_id`, with the comma that goes with it.
pub fn id_member(object: &str) -> Option<Range<usize>> {
    let offset = |rest: &str| object.len() - rest.len();
    let mut rest = object.trim_start().strip_prefix('{')?.trim_start();
    let mut previous_end = offset(rest);
    loop {
        let (key, after_key) = split_value(rest)?;
        let (_, after) = split_value(after_key.trim_start().strip_prefix(':')?.trim_start())?;
        let next = after.trim_start().strip_prefix(',').map(str::trim_start);
        if unquote(key).ok()? == "_id" {
            return Some(match next {
                Some(next) => offset(rest)..offset(next),
                None => previous_end..offset(after),
            });
        }
        (previous_end, rest) = (offset(after), next?);
    }
}

/// The JSON value that `text` starts with, and what follows it.
fn split_value(text: &str) -> Option<(&str, &str)> {
    let value = <&RawValue>::deserialize(&mut serde_json::Deserializer::from_str(text)).ok()?;
    Some(text.split_at(value.get().len()))
}

#[cfg(test)]
mod tests {
    use super::id_member;

    #[test]
    fn only_the_top_level_id_is_cut_out() {
        for (object, rest) in [
            (r#"{"_id":1}"#, "{}"),
            (r#"{"_id": "a,\"}", "b": 2}"#, r#"{"b": 2}"#),
            (r#"{ "a": {"_id": 1} , "_id" : [1, 2] }"#, r#"{ "a": {"_id": 1} }"#),
            (r#"{"a":"_id","\u005fid":7,"b":1.50}"#, r#"{"a":"_id","b":1.50}"#),
        ] {
            let mut cut = object.to_owned();
            cut.replace_range(id_member(object).unwrap(), "");
            assert_eq!(cut, rest);
        }
        assert_eq!(id_member(r#"{"a": {"_id": 1}}"#), None);
        assert_eq!(id_member("{}"), None);
    }
}
