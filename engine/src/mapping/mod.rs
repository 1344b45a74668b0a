//! Which fields an index has, and how each is analyzed and scored.
//!
//! A field is *declared* by the user, or *dynamic*: added for a string that a document brought.
//! What becomes of a document depends on the declared fields alone, never on the documents before
//! it. So a dynamic field indexes only strings, and conflicts with nothing.

mod parse;
mod render;
mod settings;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::document::Kind;
use crate::{Analyzer, Document, Error, Result};
use settings::Settings;

/// The fields and settings of an index.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Mapping {
    fields: BTreeMap<String, Mapped>,
    /// The paths that are declared to hold objects.
    objects: BTreeSet<String>,
    dynamic: Dynamic,
    drops_source: bool,
    meta: Option<Value>,
    settings: Settings,
}

/// How a field is analyzed and scored.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Field {
    /// The field's type.
    pub kind: FieldKind,
    /// The analyzer of documents.
    pub analyzer: Analyzer,
    /// The analyzer of queries.
    pub search_analyzer: Analyzer,
    /// BM25's saturation of term frequency.
    pub k1: f32,
    /// BM25's weight of length.
    pub b: f32,
}

/// The type of a field.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum FieldKind {
    /// Words, with their frequencies and positions.
    Text,
    /// Whole values.
    Keyword,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Mapped {
    field: Field,
    origin: Origin,
    /// The name that `k1` and `b` came by, if the field gave one.
    similarity: Option<String>,
    /// The full names of the fields that index this one's values too.
    multi_fields: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Origin {
    Declared,
    MultiField,
    Dynamic,
}

/// What becomes of a field that is not mapped.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Dynamic {
    #[default]
    Add,
    Ignore,
    Refuse,
}

impl Mapped {
    fn new(field: Field, origin: Origin) -> Self {
        Self { field, origin, similarity: None, multi_fields: Vec::new() }
    }
}

impl Mapping {
    /// The most fields that an index may have.
    pub const MAX_FIELDS: usize = 10_000;

    /// The field of that name.
    #[inline]
    pub fn field(&self, name: &str) -> Option<&Field> {
        self.fields.get(name).map(|mapped| &mapped.field)
    }

    /// All fields, multi-fields included, in the order of their names.
    pub fn fields(&self) -> impl Iterator<Item = (&str, &Field)> {
        self.fields.iter().map(|(name, mapped)| (name.as_str(), &mapped.field))
    }

    /// Whether the documents' sources are kept.
    pub fn stores_source(&self) -> bool {
        !self.drops_source
    }

    /// How soon a write becomes visible by itself, if ever.
    pub fn refresh_interval(&self) -> Option<Duration> {
        self.settings.refresh_interval
    }

    /// Declares `name` as a keyword field, unless it is mapped.
    pub fn declare_keyword(&mut self, name: &str) {
        if !self.fields.contains_key(name) && !self.objects.contains(name) {
            let parents = ancestors(name).filter(|parent| !self.fields.contains_key(*parent));
            self.objects.extend(parents.map(str::to_owned));
            let field = self.settings.default_field(FieldKind::Keyword);
            self.fields.insert(name.to_owned(), Mapped::new(field, Origin::Declared));
        }
    }

    /// Whether `document` breaks no rule and needs no new field, so that [`Self::admit`] would
    /// succeed and change nothing.
    pub fn covers(&self, document: &Document) -> bool {
        document.entries().all(|(path, kind, _)| matches!(self.needs_field(path, kind), Ok(false)))
    }

    /// Adds the fields that `document` needs.
    ///
    /// # Errors
    ///
    /// [`Error::InvalidDocument`] if it contradicts the mapping, or would take it past
    /// [`Self::MAX_FIELDS`]. The mapping is then unchanged.
    pub fn admit(&mut self, document: &Document) -> Result<()> {
        let mut new = BTreeSet::new();
        for (path, kind, _) in document.entries() {
            if self.needs_field(path, kind)?
                && new.insert(path)
                && self.fields.len() + new.len() > Self::MAX_FIELDS
            {
                let limit = Self::MAX_FIELDS;
                return refuse(path, &format!("would pass the limit of {limit} fields"));
            }
        }
        let mapped = Mapped::new(self.settings.default_field(FieldKind::Text), Origin::Dynamic);
        self.fields.extend(new.into_iter().map(|path| (path.to_owned(), mapped.clone())));
        Ok(())
    }

    /// What to index of a document that the mapping covers: each field's name, the field and a
    /// value, in the order of the source. A value's multi-fields follow it.
    pub fn values<'a>(
        &'a self,
        document: &'a Document,
    ) -> impl Iterator<Item = (&'a str, &'a Field, &'a str)> {
        let mut entries = document.entries();
        let (mut multi_fields, mut value) = ([].iter(), "");
        std::iter::from_fn(move || {
            if let Some(name) = multi_fields.next().map(String::as_str) {
                return Some((name, self.field(name)?, value));
            }
            entries.find_map(|(path, kind, text)| {
                let (name, mapped) = self.fields.get_key_value(path)?;
                let ((Kind::String, _) | (Kind::Number | Kind::Boolean, Origin::Declared)) =
                    (kind, mapped.origin)
                else {
                    return None;
                };
                (multi_fields, value) = (mapped.multi_fields.iter(), text);
                Some((name.as_str(), &mapped.field, text))
            })
        })
    }

    /// Whether a value needs a new field, or why it is refused.
    fn needs_field(&self, path: &str, kind: Kind) -> Result<bool> {
        match self.fields.get(path).map(|mapped| mapped.origin) {
            Some(Origin::Declared) if kind == Kind::Object => {
                return refuse(path, "is mapped as text or keyword, but holds an object");
            }
            Some(Origin::Declared | Origin::Dynamic) => return Ok(false),
            Some(Origin::MultiField) | None => {}
        }
        if self.objects.contains(path) {
            return match kind {
                Kind::Object | Kind::Array | Kind::Null => Ok(false),
                _ => refuse(path, "is mapped as an object, but holds a plain value"),
            };
        }
        let is_declared =
            |name: &&str| self.fields.get(*name).is_some_and(|f| f.origin == Origin::Declared);
        if let Some(parent) = ancestors(path).find(is_declared) {
            return refuse(path, &format!("lies inside {parent:?}, which is not an object"));
        }
        match self.dynamic {
            Dynamic::Add => Ok(kind == Kind::String),
            Dynamic::Ignore => Ok(false),
            Dynamic::Refuse => refuse(path, "is not in the mapping, which is strict"),
        }
    }
}

/// The paths that `path` lies in, outermost first.
fn ancestors(path: &str) -> impl Iterator<Item = &str> {
    path.match_indices('.').map(|(dot, _)| &path[..dot])
}

#[cold]
fn refuse<T>(path: &str, problem: &str) -> Result<T> {
    Err(Error::InvalidDocument(format!("field {path:?} {problem}")))
}
