//! Merges a partial update into a source, as Elasticsearch does.
//!
//! Values are kept as text, so what an update does not touch keeps its order and its digits.

use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::{Error, Result};

type Object<'a> = IndexMap<String, &'a RawValue>;

/// The merged source, or `None` if `patch` changes nothing. Both are valid documents.
pub(super) fn patched(source: &str, patch: &str) -> Result<Option<String>> {
    let mut merged = Vec::with_capacity(source.len() + patch.len());
    let changed = merge(source, patch, &mut merged)
        .map_err(|cause| Error::InvalidDocument(cause.to_string()))?;
    Ok(changed.then(|| String::from_utf8(merged).expect("JSON is UTF-8")))
}

fn parse<'a, T: Deserialize<'a>>(json: &'a str) -> serde_json::Result<T> {
    serde_json::from_str(json)
}

/// Appends the merge of two objects, and tells whether it differs from the first.
fn merge(source: &str, patch: &str, out: &mut Vec<u8>) -> serde_json::Result<bool> {
    let (source, patch): (Object, Object) = (parse(source)?, parse(patch)?);
    let added = patch.iter().filter(|(key, _)| !source.contains_key(*key));
    let mut changed = added.clone().next().is_some();
    out.push(b'{');
    for (place, (key, value)) in source.iter().chain(added).enumerate() {
        out.extend((place > 0).then_some(b','));
        serde_json::to_writer(&mut *out, key)?;
        out.push(b':');
        let old = value.get();
        match patch.get(key).filter(|_| place < source.len()).map(|new| new.get()) {
            Some(new) if old.starts_with('{') && new.starts_with('{') => {
                changed |= merge(old, new, out)?;
            }
            Some(new) if !same(old, new)? => {
                changed = true;
                out.extend_from_slice(new.as_bytes());
            }
            _ => out.extend_from_slice(old.as_bytes()),
        }
    }
    out.push(b'}');
    Ok(changed)
}

/// Whether two values differ only in spaces, escapes and the order of keys.
fn same(a: &str, b: &str) -> serde_json::Result<bool> {
    let pairs: Vec<(&RawValue, Option<&RawValue>)> = match (a.as_bytes()[0], b.as_bytes()[0]) {
        _ if a == b => return Ok(true),
        (b'"', b'"') => return Ok(parse::<String>(a)? == parse::<String>(b)?),
        (b'[', b'[') => {
            let (a, b): (Vec<&RawValue>, Vec<&RawValue>) = (parse(a)?, parse(b)?);
            if a.len() != b.len() {
                return Ok(false);
            }
            a.into_iter().zip(b.into_iter().map(Some)).collect()
        }
        (b'{', b'{') => {
            let (a, b): (Object, Object) = (parse(a)?, parse(b)?);
            if a.len() != b.len() {
                return Ok(false);
            }
            a.iter().map(|(key, &value)| (value, b.get(key).copied())).collect()
        }
        _ => return Ok(false),
    };
    pairs.into_iter().try_fold(true, |alike, (a, b)| match b {
        Some(b) if alike => same(a.get(), b.get()),
        _ => Ok(false),
    })
}
