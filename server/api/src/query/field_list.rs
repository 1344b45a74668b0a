//! Lists of fields, with patterns and boosts, such as `["title^3", "author.*"]`.

use std::collections::BTreeMap;

use nostos_engine::{Mapping, Pattern};

use super::Compiler;
use crate::{Error, Json, Result};

/// The most names and patterns in one list.
const MAX_ENTRIES: usize = 1024;

pub(super) struct FieldList<'a> {
    pub boosted: Vec<(&'a str, f32)>,
    /// Whether all fields were asked for. A value that some cannot hold is then no error.
    pub are_all: bool,
}

impl<'a> Compiler<'a> {
    /// The mapped fields of a list. A missing or empty list is all fields.
    pub(super) fn fields(&self, list: Option<Json>) -> Result<FieldList<'a>> {
        let entries = list.map_or(Ok(Vec::new()), |list| list.items())?;
        if entries.len() > MAX_ENTRIES {
            return Err(Error::argument(format!("a list has more than {MAX_ENTRIES} fields")));
        }
        let (mut boosts, mut are_all) = (BTreeMap::new(), entries.is_empty());
        if are_all {
            boosts.extend(plain_fields(self.mapping).map(|name| (name, 1.0)));
        }
        for entry in entries {
            let text = entry.text()?;
            let (pattern, boost) = text.split_once('^').unwrap_or((&text, "1"));
            let boost = boost.parse().ok().filter(|boost| (0.0..f32::INFINITY).contains(boost));
            let boost: f32 =
                boost.ok_or_else(|| entry.wrong("a name, or one with a boost as in title^2"))?;
            are_all |= pattern == "*";
            for name in matching_fields(self.mapping, pattern)? {
                *boosts.entry(name).or_insert(1.0) *= boost;
            }
        }
        Ok(FieldList { boosted: boosts.into_iter().collect(), are_all })
    }
}

/// The mapped fields that a name, or a pattern with `*`, stands for.
pub(crate) fn matching_fields<'a>(mapping: &'a Mapping, pattern: &str) -> Result<Vec<&'a str>> {
    if !pattern.contains('*') {
        return Ok(Vec::from_iter(mapping.field_name(pattern)));
    }
    let pattern = Pattern::wildcard(pattern)?;
    Ok(plain_fields(mapping).filter(|name| pattern.is_match(name)).collect())
}

/// Vectors are searched only by their own names.
fn plain_fields(mapping: &Mapping) -> impl Iterator<Item = &str> {
    mapping.fields().filter(|(_, field)| !field.kind.is_vector()).map(|(name, _)| name)
}
