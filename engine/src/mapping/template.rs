//! Dynamic templates: rules that declare a field when a document first brings it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::dynamic::Shape;
use super::parse::{object, unsupported, wrong};
use super::{Mapped, Mapping, Origin, refuse};
use crate::Result;

const MAX_TEMPLATES: usize = 1000;
const SHAPES: [(Shape, &str); 5] = [
    (Shape::String, "string"),
    (Shape::Date, "date"),
    (Shape::Long, "long"),
    (Shape::Double, "double"),
    (Shape::Boolean, "boolean"),
];

/// A template's name and its body, as they were given.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Template(pub String, pub Value);

impl Template {
    fn patterns(&self, key: &str) -> Option<impl Iterator<Item = &str>> {
        let value = self.1.get(key)?;
        let items = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
        Some(items.iter().filter_map(Value::as_str))
    }

    fn applies(&self, path: &str, shape: Shape) -> bool {
        let (name, shape) = (last_name(path), SHAPES[shape as usize].1);
        let test = |key, text| {
            self.patterns(key).map(|mut all| all.any(|one| wildcard_matches(one, text)))
        };
        [
            ("match_mapping_type", "unmatch_mapping_type", shape),
            ("match", "unmatch", name),
            ("path_match", "path_unmatch", path),
        ]
        .into_iter()
        .all(|(wanted, unwanted, text)| {
            test(wanted, text) != Some(false) && test(unwanted, text) != Some(true)
        })
    }

    /// The definition of the field at `path`.
    fn definition(&self, path: &str, shape: Shape) -> Value {
        let kind = if shape == Shape::String { "text" } else { SHAPES[shape as usize].1 };
        let mut definition = self.1["mapping"].clone();
        fill_in(&mut definition, last_name(path), kind);
        if let Some(members) = definition.as_object_mut() {
            members.entry("type").or_insert(kind.into());
        }
        definition
    }
}

impl Mapping {
    pub(super) fn read_templates(&mut self, list: &Value) -> Result<()> {
        let Some(list) = list.as_array().filter(|list| list.len() <= MAX_TEMPLATES) else {
            return wrong("dynamic_templates", &format!("an array of up to {MAX_TEMPLATES}"), list);
        };
        self.templates.clear();
        for entry in list {
            for (name, body) in object(entry, "a dynamic template")? {
                self.templates.push(self.read_template(name, body)?);
            }
        }
        Ok(())
    }

    fn read_template(&self, name: &str, body: &Value) -> Result<Template> {
        let template = Template(name.to_owned(), body.clone());
        for (key, value) in object(body, &format!("the dynamic template {name:?}"))? {
            let place = format!("{key:?} of the dynamic template {name:?}");
            let is_shape = |name| name == "*" || SHAPES.iter().any(|&(_, known)| known == name);
            let mut patterns = template.patterns(key).into_iter().flatten().peekable();
            match key.as_str() {
                // A null that came before the field would be indexed only if it was still in the log.
                "mapping" if !value.to_string().contains("\"null_value\":") => {}
                "match_pattern" if value == "simple" => {}
                "match" | "unmatch" | "path_match" | "path_unmatch"
                    if patterns.peek().is_some() => {}
                "match_mapping_type" | "unmatch_mapping_type" if patterns.all(is_shape) => {}
                _ => return unsupported(&format!("{place}, as {:.80},", value.to_string())),
            }
        }
        // It has to give a valid field for some shape.
        let trials = SHAPES.map(|(shape, _)| self.declare(name, &template.definition(name, shape)));
        trials.into_iter().reduce(Result::or).transpose().map(|_| template)
    }

    /// The fields that a definition declares.
    fn declare(&self, path: &str, definition: &Value) -> Result<BTreeMap<String, Mapped>> {
        let mut scratch = Self { settings: self.settings.clone(), ..Self::default() };
        let definition = object(definition, &format!("the mapping of {path:?}"))?;
        scratch.read_field(path.to_owned(), definition, Origin::Declared)?;
        Ok(scratch.fields)
    }

    /// The fields of the first template that applies.
    pub(super) fn fields_from_template(
        &self,
        path: &str,
        shape: Shape,
    ) -> Result<Option<BTreeMap<String, Mapped>>> {
        let Some(template) = self.templates.iter().find(|template| template.applies(path, shape))
        else {
            return Ok(None);
        };
        if self.fields_inside(path).next().is_some() {
            return refuse(path, "holds an object in another document, and a plain value here");
        }
        let definition = template.definition(path, shape);
        let mut fields = self.declare(path, &definition).or_else(|cause| {
            refuse(path, &format!("does not fit the dynamic template {:?}: {cause}", template.0))
        })?;
        // No one chose this type for this field, so it refuses a fraction that it would have to cut.
        for mapped in
            fields.values_mut().filter(|mapped| mapped.field.kind.integer_bits().is_some())
        {
            mapped.options.is_exact |= definition.get("coerce").is_none();
        }
        Ok(Some(fields))
    }
}

fn last_name(path: &str) -> &str {
    path.rsplit_once('.').map_or(path, |(_, name)| name)
}

fn fill_in(value: &mut Value, name: &str, kind: &str) {
    match value {
        Value::String(text) => *text = text.replace("{dynamic_type}", kind).replace("{name}", name),
        Value::Array(items) => items.iter_mut().for_each(|item| fill_in(item, name, kind)),
        Value::Object(members) => members.values_mut().for_each(|item| fill_in(item, name, kind)),
        _ => {}
    }
}

/// Whether `text` fits a pattern in which `*` stands for anything.
pub fn wildcard_matches(pattern: &str, text: &str) -> bool {
    let Some((head, tail)) = pattern.split_once('*') else { return pattern == text };
    let (middle, end) = tail.rsplit_once('*').unwrap_or(("", tail));
    let inner = text.strip_prefix(head).and_then(|rest| rest.strip_suffix(end));
    let rest = |inner| {
        middle.split('*').try_fold(inner, |rest: &str, piece| Some(rest.split_once(piece)?.1))
    };
    inner.and_then(rest).is_some()
}
