//! Flattens JSON in one pass of `serde_json`.
//!
//! The reader follows the parser's place in the source. So it knows each value's type before asking
//! for it, and takes a number as raw text.

use std::fmt;

use serde::Deserialize;
use serde::de::{self, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;
use smallvec::SmallVec;

use super::{Document, Entry, Kind, Span};

/// Bounds the memory of a document whose long paths have very many children.
const MAX_OWNED_BYTES: usize = 4 * Document::MAX_BYTES;

/// Up to this many keys, comparing all pairs is faster than sorting.
const FEW_KEYS: usize = 8;

pub(super) fn flatten(source: &str) -> Result<Document<'_>, String> {
    let document = Document { source, owned: String::new(), entries: Vec::with_capacity(8) };
    let mut state = State { document, read: 0 };
    if state.next_value_start() != Some(b'{') {
        let hint = if source.starts_with('\u{feff}') { ", without a byte-order mark" } else { "" };
        return Err(format!("a document has to be a JSON object{hint}"));
    }
    let mut parser = serde_json::Deserializer::from_str(source);
    let root = Node { state: &mut state, path: None, depth: 0 };
    match root.deserialize(&mut parser).and_then(|()| parser.end()) {
        Ok(()) => Ok(state.document),
        Err(error) if error.line() > 1 => Err(error.to_string()),
        Err(error) => Err(format!("{} at column {}", cause(&error), error.column())),
    }
}

/// An error's message without its place.
fn cause(error: &serde_json::Error) -> String {
    let mut message = error.to_string();
    message.truncate(message.rfind(" at line ").unwrap_or(message.len()));
    message
}

struct State<'a> {
    document: Document<'a>,
    /// The end of the last key, scalar or opening bracket.
    read: usize,
}

impl State<'_> {
    /// The first byte of the next value. The parser checks the punctuation before it.
    #[inline]
    fn next_value_start(&mut self) -> Option<u8> {
        loop {
            match *self.document.source.as_bytes().get(self.read)? {
                b' ' | b'\t' | b'\r' | b'\n' | b':' | b',' | b']' | b'}' => self.read += 1,
                byte => return Some(byte),
            }
        }
    }

    /// Where `text` lies, which is a part of the source that the parser has just passed.
    #[inline]
    fn borrow(&mut self, text: &str) -> Span {
        let start = text.as_ptr().addr() - self.document.source.as_ptr().addr();
        self.read = start + text.len();
        Span { start: start as u32, end: self.read as u32 }
    }

    /// Passes the next string, which the parser has found to be valid.
    fn skip_string(&mut self) {
        self.next_value_start();
        self.read += 1;
        let source = self.document.source.as_bytes();
        while let Some(offset) = memchr::memchr2(b'"', b'\\', &source[self.read..]) {
            self.read += offset + 1;
            if source[self.read - 1] == b'"' {
                break;
            }
            self.read += 1;
        }
    }

    fn own(&mut self, text: &str) -> Span {
        let start = self.document.source.len() + self.document.owned.len();
        self.document.owned.push_str(text);
        Span { start: start as u32, end: (start + text.len()) as u32 }
    }

    #[inline]
    fn path<E: de::Error>(&mut self, parent: Option<Span>, key: Span) -> Result<Span, E> {
        let path = match parent {
            Some(parent) => {
                self.own(&[self.document.text(parent), self.document.text(key)].join("."))
            }
            None => key,
        };
        if (path.end - path.start) as usize > Document::MAX_PATH_BYTES {
            let limit = Document::MAX_PATH_BYTES;
            return Err(E::custom(format_args!("a field's name is longer than {limit} bytes")));
        }
        if self.document.owned.len() > MAX_OWNED_BYTES {
            return Err(E::custom(format_args!("flattening takes over {MAX_OWNED_BYTES} bytes")));
        }
        Ok(path)
    }

    fn duplicate(&self, paths: &mut [Span]) -> Option<&str> {
        let text = |span| self.document.text(span);
        let same = |a: Span, b: Span| a.end - a.start == b.end - b.start && text(a) == text(b);
        let index = if paths.len() <= FEW_KEYS {
            (1..paths.len()).find(|&i| paths[..i].iter().any(|&other| same(other, paths[i])))
        } else {
            paths.sort_unstable_by_key(|&path| (path.end - path.start, text(path)));
            paths.windows(2).position(|pair| same(pair[0], pair[1]))
        };
        index.map(|index| text(paths[index]))
    }
}

/// A key or a string value.
struct Text<'s, 'a>(&'s mut State<'a>);

impl<'a> DeserializeSeed<'a> for Text<'_, 'a> {
    type Value = Span;

    #[inline]
    fn deserialize<D: Deserializer<'a>>(self, parser: D) -> Result<Span, D::Error> {
        parser.deserialize_str(self)
    }
}

impl<'a> Visitor<'a> for Text<'_, 'a> {
    type Value = Span;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a string")
    }

    #[inline]
    fn visit_borrowed_str<E>(self, text: &'a str) -> Result<Span, E> {
        let span = self.0.borrow(text);
        self.0.read += 1;
        Ok(span)
    }

    fn visit_str<E>(self, unescaped: &str) -> Result<Span, E> {
        self.0.skip_string();
        Ok(self.0.own(unescaped))
    }
}

/// The value at a path. The document itself has none.
struct Node<'s, 'a> {
    state: &'s mut State<'a>,
    path: Option<Span>,
    depth: usize,
}

impl Node<'_, '_> {
    #[inline]
    fn record(&mut self, kind: Kind, text: Span, start: u32) {
        if let Some(path) = self.path {
            self.state.document.entries.push(Entry { path, kind, text, start });
        }
    }
}

impl<'a> DeserializeSeed<'a> for Node<'_, 'a> {
    type Value = ();

    #[inline]
    fn deserialize<D: Deserializer<'a>>(mut self, parser: D) -> Result<(), D::Error> {
        if self.state.document.entries.len() == Document::MAX_VALUES {
            let limit = Document::MAX_VALUES;
            return Err(de::Error::custom(format_args!("the document has over {limit} values")));
        }
        let kind = match self.state.next_value_start() {
            Some(b'{') => Kind::Object,
            Some(b'[') => Kind::Array,
            Some(b'"') => Kind::String,
            Some(b't' | b'f') => Kind::Boolean,
            Some(b'n') => Kind::Null,
            _ => Kind::Number,
        };
        let start = self.state.read as u32;
        if !matches!(kind, Kind::Object | Kind::Array) {
            let text = match kind {
                Kind::String => Text(self.state).deserialize(parser)?,
                _ => self.state.borrow(<&RawValue>::deserialize(parser)?.get()),
            };
            self.record(kind, text, start);
            return Ok(());
        }
        if self.depth == Document::MAX_DEPTH {
            let limit = Document::MAX_DEPTH;
            return Err(de::Error::custom(format_args!("values nest more than {limit} deep")));
        }
        self.state.read += 1;
        self.record(kind, Span::default(), start);
        if kind == Kind::Object {
            parser.deserialize_map(self)
        } else {
            parser.deserialize_seq(self)
        }
    }
}

impl<'a> Visitor<'a> for Node<'_, 'a> {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a JSON value")
    }

    fn visit_map<A: MapAccess<'a>>(self, mut object: A) -> Result<(), A::Error> {
        let Self { state, path: parent, depth } = self;
        let mut paths = SmallVec::<[Span; FEW_KEYS]>::new();
        while let Some(key) = object.next_key_seed(Text(state))? {
            let path = state.path(parent, key)?;
            paths.push(path);
            object.next_value_seed(Node { state, path: Some(path), depth: depth + 1 })?;
        }
        match state.duplicate(&mut paths) {
            Some(path) => Err(de::Error::custom(format_args!(
                "duplicate field {path:?} in the object ending"
            ))),
            None => Ok(()),
        }
    }

    fn visit_seq<A: SeqAccess<'a>>(self, mut array: A) -> Result<(), A::Error> {
        let Self { state, path, depth } = self;
        while array.next_element_seed(Node { state, path, depth: depth + 1 })?.is_some() {}
        Ok(())
    }
}
