//! Reads JSON one level at a time, without building a tree.
//!
//! A value is a slice of the request, so numbers keep their text and members their order. Whoever
//! reads an [`Object`] takes the members that it knows, and [`Object::finish`] refuses the rest by
//! name. The parameters of a URL are read in the same way.

mod object;
mod params;

use std::borrow::Cow;
use std::str::FromStr;

use serde_json::value::RawValue;

use crate::{Error, Result};
pub use object::Object;
pub use params::Params;

/// The most items or members that one array or object of a request may have.
const MAX_CHILDREN: usize = 1 << 20;

/// A valid JSON value, and the name that it was given under.
#[derive(Clone, Debug)]
pub struct Json<'a> {
    /// Its key, or its array's.
    pub name: Cow<'a, str>,
    /// Its text, without space around it.
    pub raw: &'a str,
}

impl<'a> Json<'a> {
    /// Checks that `bytes` are JSON. Messages will call the value `name`.
    pub fn parse(name: &'a str, bytes: &'a [u8]) -> Result<Self> {
        let raw: &RawValue = serde_json::from_slice(without_mark(bytes))
            .map_err(|cause| Error::parsing(format!("[{name}] is not valid JSON: {cause}")))?;
        Ok(Self { name: name.into(), raw: raw.get() })
    }

    /// The body of a request. A missing one is an empty object.
    pub fn body(bytes: &'a [u8]) -> Result<Self> {
        Self::parse("body", if bytes.trim_ascii().is_empty() { b"{}" } else { bytes })
    }

    /// Whether it is an object.
    pub fn is_object(&self) -> bool {
        self.raw.starts_with('{')
    }

    /// Whether it is an array.
    pub fn is_array(&self) -> bool {
        self.raw.starts_with('[')
    }

    /// The members of an object.
    pub fn object(&self) -> Result<Object<'a>> {
        if self.is_object() { Object::read(self) } else { Err(self.wrong("an object")) }
    }

    /// The items of an array. Any other value counts as an array of itself.
    pub fn items(&self) -> Result<Vec<Self>> {
        if !self.is_array() {
            return Ok(vec![self.clone()]);
        }
        let items: Vec<&RawValue> = serde_json::from_str(self.raw).map_err(|e| self.invalid(&e))?;
        if items.len() > MAX_CHILDREN {
            return Err(self.wrong(&format!("an array of at most {MAX_CHILDREN} items")));
        }
        Ok(items
            .into_iter()
            .map(|item| Self { name: self.name.clone(), raw: item.get() })
            .collect())
    }

    /// A string, or a number or boolean as it was written.
    pub fn text(&self) -> Result<Cow<'a, str>> {
        match self.raw.as_bytes() {
            [b'{' | b'[' | b'n', ..] => Err(self.wrong("a string, number or boolean")),
            _ => unquote(self.raw).map_err(|cause| self.invalid(&cause)),
        }
    }

    /// A whole number that is not negative. Like all below, it may be given as a string.
    pub fn count<T: FromStr>(&self) -> Result<T> {
        self.parsed().ok_or_else(|| self.wrong("a whole number from 0 up"))
    }

    /// A finite number.
    pub fn float(&self) -> Result<f32> {
        self.parsed().filter(|n: &f32| n.is_finite()).ok_or_else(|| self.wrong("a finite number"))
    }

    /// A time with its unit.
    pub fn duration(&self) -> Result<std::time::Duration> {
        let time = nostos_engine::parse_duration(&self.text()?);
        time.ok_or_else(|| self.wrong("a time such as 500ms, 30s, 5m or 7d"))
    }

    /// A boolean. A parameter without a value is true.
    pub fn flag(&self) -> Result<bool> {
        self.choice(&[("true", true), ("false", false), ("", true)])
    }

    /// The meaning of one of several words, in any case.
    pub fn choice<T: Copy>(&self, choices: &[(&str, T)]) -> Result<T> {
        let text = self.text().ok();
        let is_given = |word| text.as_ref().is_some_and(|text| text.eq_ignore_ascii_case(word));
        choices.iter().find(|(word, _)| is_given(word)).map(|(_, value)| *value).ok_or_else(|| {
            let words = choices.iter().map(|(word, _)| *word).filter(|word| !word.is_empty());
            self.wrong(&words.collect::<Vec<_>>().join(" or "))
        })
    }

    /// The error for a value that is not what is `wanted`.
    pub fn wrong(&self, wanted: &str) -> Error {
        Error::argument(format!("[{:.80}] has to be {wanted}, not {:.80}", self.name, self.raw))
    }

    fn parsed<T: FromStr>(&self) -> Option<T> {
        self.text().ok()?.parse().ok()
    }

    fn invalid(&self, cause: &serde_json::Error) -> Error {
        Error::parsing(format!("[{:.80}] is not valid: {cause}", self.name))
    }
}

/// A body without the byte-order mark that some editors save.
pub(crate) fn without_mark(body: &[u8]) -> &[u8] {
    body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body)
}

/// The text of a valid scalar.
#[inline]
pub(crate) fn unquote(raw: &str) -> serde_json::Result<Cow<'_, str>> {
    match raw.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
        Some(inside) if inside.contains('\\') => serde_json::from_str(raw).map(Cow::Owned),
        inside => Ok(inside.unwrap_or(raw).into()),
    }
}
