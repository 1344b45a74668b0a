//! A JSON document, flattened into values at dotted paths.

mod flatten;
#[cfg(test)]
mod tests;

use std::ops::Range;

use crate::{Error, Result};

/// The longest id.
const MAX_ID_BYTES: usize = 512;

/// A parsed document. It borrows from its source wherever the JSON has no escapes.
#[derive(Clone, Debug)]
pub struct Document<'a> {
    source: &'a str,
    /// Nested paths and unescaped strings.
    owned: String,
    entries: Vec<Entry>,
}

/// The JSON type of a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    String,
    Number,
    Boolean,
    Null,
    Array,
    Object,
}

/// A value. The contents of an array or object are the entries after it.
#[derive(Clone, Copy, Debug)]
struct Entry {
    path: Span,
    kind: Kind,
    text: Span,
    /// Where the value starts in the source.
    start: u32,
}

/// A range of the source, or of the owned text, whose offsets continue the source's.
#[derive(Clone, Copy, Debug, Default)]
struct Span {
    start: u32,
    end: u32,
}

impl<'a> Document<'a> {
    /// The longest source.
    pub const MAX_BYTES: usize = 100 << 20;
    /// The most values, arrays and objects included. With the gap between values, this keeps
    /// positions below 2^31.
    pub const MAX_VALUES: usize = 10_000_000;
    /// The deepest that objects and arrays may nest.
    pub const MAX_DEPTH: usize = 100;
    /// The longest dotted path.
    pub const MAX_PATH_BYTES: usize = 4096;

    /// Parses a JSON object.
    ///
    /// # Errors
    ///
    /// [`Error::InvalidDocument`] for anything else, for a key that an object has twice, and for a
    /// document past one of the limits.
    pub fn parse(source: &'a str) -> Result<Self> {
        if source.len() > Self::MAX_BYTES {
            return Err(Error::InvalidDocument(format!(
                "the document has {} bytes; the limit is {}",
                source.len(),
                Self::MAX_BYTES
            )));
        }
        flatten::flatten(source).map_err(Error::InvalidDocument)
    }

    /// The JSON text, unchanged.
    pub fn source(&self) -> &'a str {
        self.source
    }

    /// The string or number at `path`, a number as it was written. A null counts as missing.
    ///
    /// # Errors
    ///
    /// [`Error::InvalidDocument`] if the path holds anything else, or several values.
    pub fn scalar(&self, path: &str) -> Result<Option<&str>> {
        let mut found = None;
        for entry in self.entries.iter().filter(|entry| self.text(entry.path) == path) {
            let problem = match entry.kind {
                Kind::Null => continue,
                Kind::String | Kind::Number if found.is_none() => {
                    found = Some(self.text(entry.text));
                    continue;
                }
                Kind::String | Kind::Number => "several values",
                Kind::Boolean => "a boolean",
                Kind::Array => "an array",
                Kind::Object => "an object",
            };
            return Err(Error::InvalidDocument(format!(
                "field {path:?} holds {problem}, where one string or number is needed"
            )));
        }
        Ok(found)
    }

    /// Each value's path, type and text, in the order of the source. Arrays and objects come before
    /// their contents, and have no text.
    pub(crate) fn entries(&self) -> impl Iterator<Item = (&str, Kind, &str)> {
        (0..self.entries.len()).map(|number| self.entry(number))
    }

    /// One of the [`entries`](Self::entries).
    #[inline]
    pub(crate) fn entry(&self, number: usize) -> (&str, Kind, &str) {
        let entry = self.entries[number];
        (self.text(entry.path), entry.kind, self.text(entry.text))
    }

    /// Where an entry is in the source, if it is a string without quotes or an array of numbers.
    pub(crate) fn plain_span(&self, number: usize) -> Range<usize> {
        let Entry { start, kind, .. } = self.entries[number];
        let (start, closer) = (start as usize, if kind == Kind::Array { b']' } else { b'"' });
        let inside = memchr::memchr(closer, &self.source.as_bytes()[start + 1..]);
        start..start + inside.map_or(1, |inside| inside + 2)
    }

    /// The items of an array that ends at `end`, if all are numbers.
    pub(crate) fn floats(&self, array: usize, end: usize) -> Option<Vec<f32>> {
        let after = &self.entries[array + 1..];
        let items = &after[..after.partition_point(|item| (item.start as usize) < end)];
        let mut values = Vec::with_capacity(items.len());
        for item in items {
            values.push(self.text(item.text).parse().ok().filter(|_| item.kind == Kind::Number)?);
        }
        Some(values)
    }

    #[inline]
    fn text(&self, span: Span) -> &str {
        let (start, end, split) = (span.start as usize, span.end as usize, self.source.len());
        if start < split {
            &self.source[start..end]
        } else {
            &self.owned[start - split..end - split]
        }
    }
}

/// Checks that `id` can be a document's id.
///
/// # Errors
///
/// [`Error::InvalidDocument`] if it is empty, or longer than 512 bytes.
pub fn check_id(id: &str) -> Result<()> {
    match id.len() {
        0 => Err(Error::InvalidDocument("the id is empty".into())),
        1..=MAX_ID_BYTES => Ok(()),
        bytes => Err(Error::InvalidDocument(format!(
            "the id has {bytes} bytes; the limit is {MAX_ID_BYTES}"
        ))),
    }
}
