//! Adds to a mapping, as the body of `PUT /{index}/_mapping` asks.

use serde_json::Value;

use super::parse::{invalid, plain_text};
use super::settings::{Settings, by_dotted_name};
use super::{Dynamic, Mapped, Mapping, Origin};
use crate::Result;

/// The settings, by the first part of their names, that no stored document depends on.
const CHANGEABLE: &str = "auto_expand_replicas mapping max_result_window merge number_of_replicas \
                          priority queries refresh_interval requests routing split_size translog";

impl Mapping {
    /// This mapping with some other settings, as `PUT /{index}/_settings` gives them. A null brings
    /// back the default. A setting that is fixed when the index is made can only be repeated.
    pub fn with_settings(&self, settings: &Value) -> Result<Self> {
        let mut given = self.settings.given.clone();
        for (name, value) in by_dotted_name(settings)? {
            let is_same = given.get(&name).is_some_and(|old| plain_text(old) == plain_text(&value));
            if CHANGEABLE.split(' ').any(|first| name.split('.').next() == Some(first)) {
                given.insert(name, value);
            } else if !is_same {
                return invalid(format!("setting \"index.{name:.80}\" cannot be changed"));
            }
        }
        Ok(Self { settings: Settings::parse(&given.into_iter().collect())?, ..self.clone() })
    }

    /// This mapping with the fields and options of `mappings`. What it names again has to agree.
    ///
    /// # Errors
    ///
    /// [`Error::InvalidMapping`](crate::Error::InvalidMapping) for a change that the documents
    /// that are already indexed could not follow.
    pub fn merged(&self, mappings: &Value) -> Result<Self> {
        let (fields, objects, object_rules) = Default::default();
        let mut merged = Self { fields, objects, object_rules, ..self.clone() };
        merged.read_mappings(mappings)?;
        if merged.drops_source != self.drops_source {
            return invalid("\"_source\" cannot be changed");
        }
        for (path, rule) in &merged.object_rules {
            let is_known = self.objects.contains(path) || self.fields_inside(path).next().is_some();
            let was_disabled = self.object_rules.get(path) == Some(&Dynamic::Disabled);
            if is_known && was_disabled != (*rule == Dynamic::Disabled) {
                return invalid(format!("\"enabled\" of the object {path:?} cannot be changed"));
            }
        }
        let is_field =
            |path: &&String| merged.fields.contains_key(*path) || self.fields.contains_key(*path);
        let is_object = |path: &&String| {
            !self.fields.contains_key(*path)
                && (self.objects.contains(*path) || self.fields_inside(path).next().is_some())
        };
        if let Some(path) =
            merged.objects.iter().find(is_field).or(merged.fields.keys().find(is_object))
        {
            return invalid(format!("{path:?} is mapped both as a field and as an object"));
        }
        for (path, old) in &self.fields {
            let field = merged
                .fields
                .get(path)
                .map_or_else(|| Ok(old.clone()), |new| old.updated(path, new))?;
            merged.fields.insert(path.clone(), field);
        }
        merged.objects.extend(self.objects.iter().cloned());
        for (path, &rule) in &self.object_rules {
            merged.object_rules.entry(path.clone()).or_insert(rule);
        }
        if merged.fields.len().max(merged.objects.len()) > Self::MAX_FIELDS {
            return invalid(format!("the mapping has more than {} fields", Self::MAX_FIELDS));
        }
        Ok(merged)
    }
}

impl Mapped {
    /// This field, after it is defined again. A dynamic field stays dynamic.
    fn updated(&self, path: &str, new: &Self) -> Result<Self> {
        let (was, is) = (self.field.kind.name(), new.field.kind.name());
        if was != is {
            return invalid(format!("field {path:?} cannot be changed from {was} to {is}"));
        }
        let mut updated = self.clone();
        if let (Some(dense), Some(new)) = (&mut updated.field.dense, &new.field.dense) {
            let Some(changed) = dense.updated(new) else {
                return invalid(format!("dims and similarity of field {path:?} cannot be changed"));
            };
            **dense = changed;
        }
        updated.multi_fields.extend(new.multi_fields.iter().cloned());
        updated.multi_fields.sort();
        updated.multi_fields.dedup();
        if self.field.kind.has_terms() {
            updated.field.search_analyzer = new.field.search_analyzer.clone();
        }
        if self.origin != Origin::Dynamic {
            updated.options.ignore_above = new.options.ignore_above;
            updated.options.ignore_malformed = new.options.ignore_malformed;
            updated.options.is_exact = new.options.is_exact;
            updated.options.copy_to.clone_from(&new.options.copy_to);
        }
        let scoring =
            |mapped: &Self| (mapped.field.analyzer.clone(), mapped.field.k1, mapped.field.b);
        let is_same = updated.options == new.options
            && (self.origin == Origin::MultiField) == (new.origin == Origin::MultiField)
            && (!self.field.kind.has_terms() || scoring(self) == scoring(new))
            && (self.origin != Origin::Dynamic
                || self.field.kind.has_terms()
                || new.multi_fields.is_empty());
        if is_same {
            Ok(updated)
        } else {
            invalid(format!("these options of field {path:?} cannot be changed"))
        }
    }
}
