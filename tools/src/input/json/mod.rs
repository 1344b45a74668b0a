//! JSON: one object on each line, or objects in any layout.

mod lines;
mod values;

use nostos_engine::{Document, Error, Result};

pub(super) use lines::Lines;
pub(super) use values::Values;

/// Parses one record.
pub(super) fn document(record: &[u8]) -> Result<Document<'_>> {
    Document::parse(super::text(record)?).map_err(|error| match advice(record) {
        Some(advice) => Error::InvalidDocument(format!("{error}; {advice}")),
        None => error,
    })
}

/// What to do about a bad record, where its cause is a common one.
#[cold]
fn advice(record: &[u8]) -> Option<&'static str> {
    let has = |text: &str| memchr::memmem::find(record, text.as_bytes()).is_some();
    Some(match record {
        [b'[', ..] => "each document has to be an object",
        b"{" => "for objects that span lines, give --format json",
        _ if has("}\r{") => "for lines that end in CR alone, give --format json",
        _ if has(": NaN") || has(":NaN") || has("Infinity") => {
            "JSON has no NaN or Infinity, so write null"
        }
        _ => return None,
    })
}

/// Appends `text` as a JSON string.
pub(super) fn push_string(json: &mut Vec<u8>, text: &str) {
    // Most text needs no escape, and this loop has no branch to keep it from being vectorized.
    let is_special = |byte: u8| (byte < b' ') | (byte == b'"') | (byte == b'\\');
    if text.bytes().fold(false, |found, byte| found | is_special(byte)) {
        serde_json::to_writer(json, text).expect("a string is always JSON");
    } else {
        json.push(b'"');
        json.extend_from_slice(text.as_bytes());
        json.push(b'"');
    }
}

/// Appends a comma, unless an object or array has just begun.
pub(super) fn push_comma(json: &mut Vec<u8>) {
    if !matches!(json.last(), None | Some(b'{' | b'[' | b':')) {
        json.push(b',');
    }
}

/// Appends the start of a member.
pub(super) fn push_key(json: &mut Vec<u8>, key: &str) {
    push_comma(json);
    push_string(json, key);
    json.push(b':');
}

/// Appends a member that holds `text`, unless that is empty.
pub(super) fn push_text(json: &mut Vec<u8>, key: &str, text: &str) {
    if !text.is_empty() {
        push_key(json, key);
        push_string(json, text);
    }
}
