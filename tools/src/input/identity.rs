//! Finds or makes a record's id.

use std::fmt::Write;
use std::ops::Range;

use nostos_engine::{Document, Error, Result};
use serde::Deserialize;
use serde_json::value::RawValue;
use xxhash_rust::xxh3::xxh3_64;

/// Gives documents their ids. Its buffers serve one document after another.
pub(super) struct Identifier<'a> {
    field: Option<&'a str>,
    generated: String,
    stripped: String,
}

impl<'a> Identifier<'a> {
    pub fn new(field: Option<&'a str>) -> Self {
        Self { field, generated: String::new(), stripped: String::new() }
    }

    /// Calls `take` with the id, and with the document less its member `_id`.
    ///
    /// A generated id holds the record's number, which tells equal records apart, and its hash, so
    /// that the records of another load do not replace it.
    pub fn identify(
        &mut self,
        order: u64,
        document: &Document,
        take: impl FnOnce(&str, &Document) -> Result<()>,
    ) -> Result<()> {
        let own = document.scalar("_id");
        let has_own = !matches!(own, Ok(None));
        let given = match self.field {
            Some(field) => Some(document.scalar(field)?.ok_or_else(|| {
                Error::InvalidDocument(format!("the id field {field:?} is missing"))
            })?),
            None if has_own => own.map_err(suggest_field)?,
            None => document.scalar("id").map_err(suggest_field)?,
        };
        let id = given.unwrap_or_else(|| {
            self.generated.clear();
            let hash = xxh3_64(document.source().as_bytes());
            write!(self.generated, "{}-{hash:016x}", order + 1).expect("a string takes any text");
            &self.generated
        });
        let source = document.source();
        let Some(member) = has_own.then(|| id_member(source)).flatten() else {
            return take(id, document);
        };
        self.stripped.clear();
        self.stripped.extend([&source[..member.start], &source[member.end..]]);
        take(id, &Document::parse(&self.stripped)?)
    }
}

fn suggest_field(error: Error) -> Error {
    Error::InvalidDocument(format!("{error}; name the id's field with --id"))
}

/// Where a valid JSON object has its member `_id`, with the comma that goes with it.
pub(crate) fn id_member(object: &str) -> Option<Range<usize>> {
    let offset = |rest: &str| object.len() - rest.len();
    let mut rest = object.trim_start().strip_prefix('{')?.trim_start();
    let mut previous_end = offset(rest);
    loop {
        let (key, after_key) = split_value(rest)?;
        let (_, after) = split_value(after_key.trim_start().strip_prefix(':')?.trim_start())?;
        let next = after.trim_start().strip_prefix(',').map(str::trim_start);
        if key == r#""_id""# || serde_json::from_str::<String>(key).ok()? == "_id" {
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
