//! Dynamic templates: rules for the fields that documents bring.
//!
//! Templates may rule otherwise for each shape of value. All of that is settled when a field is
//! added, so that it does not matter which of its values comes first.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::dynamic::{Shape, Shapes};
use super::parse::{object, unsupported, wrong};
use super::{Field, FieldKind, Mapped, Mapping, Origin, refuse};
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

/// How a field treats each shape of value, where templates tell them apart.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Ruling {
    /// The shapes that would need another field than this.
    refused: Shapes,
    /// In a dynamic field: how strings are indexed, if a template says so.
    strings: Option<Mapped>,
    /// If they are keywords then all values are, as a string may yet come, and the numbers are here.
    pub numbers_column: Option<String>,
    /// The type to show while the field has held only one shape.
    pub kinds: Vec<(Shape, FieldKind)>,
}

impl Mapped {
    #[inline]
    pub(super) fn strings(&self) -> Option<&Self> {
        self.ruling.as_ref()?.strings.as_ref()
    }

    /// Its field, and the one for its strings.
    pub(super) fn fields_mut(&mut self) -> impl Iterator<Item = &mut Field> {
        let strings = self.ruling.as_mut().and_then(|ruling| ruling.strings.as_mut());
        [&mut self.field].into_iter().chain(strings.map(|strings| &mut strings.field))
    }

    pub(super) fn takes_all_as_keywords(&self) -> bool {
        self.strings().is_some_and(|strings| strings.field.kind == FieldKind::Keyword)
    }

    #[inline]
    pub(super) fn check_shape(&self, path: &str, shape: Shape) -> Result<()> {
        if self.ruling.as_ref().is_some_and(|ruling| ruling.refused.has(shape)) {
            let shape = SHAPES[shape as usize].1;
            let problem = format!(
                "holds a {shape}, which the dynamic templates map otherwise than its other values; \
                 declare the field"
            );
            return refuse(path, &problem);
        }
        Ok(())
    }

    /// Whether a dynamic field can treat the values of one shape as this declaration does.
    fn suits(&self, shape: Shape) -> bool {
        let (kind, options) = (self.field.kind, &self.options);
        let is_fractional = matches!(kind, FieldKind::Double | FieldKind::Float);
        let is_plain =
            self.multi_fields.is_empty() && options.copy_to.is_empty() && options.format.is_none();
        match shape {
            Shape::String => kind.has_terms(),
            Shape::Date => is_plain && kind == FieldKind::Date,
            Shape::Long => is_plain && (is_fractional || kind.integer_bits().is_some()),
            Shape::Double => is_plain && is_fractional,
            Shape::Boolean => is_plain && kind == FieldKind::Boolean,
        }
    }
}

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

    /// The fields that the first template which applies to a shape declares.
    fn declare_for(&self, path: &str, shape: Shape) -> Option<BTreeMap<String, Mapped>> {
        let mut templates = self.templates.iter().filter(|template| template.applies(path, shape));
        templates.find_map(|template| {
            let definition = template.definition(path, shape);
            let mut fields = self.declare(path, &definition).ok()?;
            // No one chose this type for this field, so it refuses a fraction that it would cut.
            for mapped in fields.values_mut() {
                mapped.options.is_exact |= mapped.field.kind.integer_bits().is_some()
                    && definition.get("coerce").is_none();
            }
            Some(fields)
        })
    }

    /// The fields for a new `path`, if a template is about it. They are the same for every `first`
    /// shape that they do not refuse.
    pub(super) fn fields_from_templates(
        &self,
        path: &str,
        first: Shape,
    ) -> Result<BTreeMap<String, Mapped>> {
        let shapes = SHAPES.map(|(shape, _)| shape);
        let mut all = shapes.map(|shape| self.declare_for(path, shape));
        let own = |shape: Shape| all[shape as usize].as_ref().map(|fields| &fields[path]);
        // A static rank is read from the column of the field's name.
        let is_rank = self.static_rank().is_some_and(|rank| rank.field == path);
        let suits = |&shape: &Shape| {
            let mut alike =
                shapes.into_iter().filter(|&one| all[one as usize] == all[shape as usize]);
            own(shape).is_none_or(|own| {
                alike.all(|one| own.suits(one) && !(is_rank && one == Shape::String))
            })
        };
        let is_like_first = |&shape: &Shape| all[shape as usize] == all[first as usize];
        let refusing = |takes: &dyn Fn(&Shape) -> bool| Ruling {
            refused: shapes.into_iter().filter(|s| !takes(s)).fold(Shapes::default(), Shapes::with),
            ..Ruling::default()
        };
        let is_uniform = shapes.iter().all(is_like_first);
        if is_uniform || !suits(&first) {
            let ruling = (!is_uniform).then(|| Box::new(refusing(&is_like_first)));
            let mut fields = all[first as usize].take().unwrap_or_default();
            let Some(mapped) = fields.get_mut(path) else { return Ok(fields) };
            mapped.ruling = ruling;
            return match self.fields_inside(path).next() {
                None => Ok(fields),
                _ => refuse(path, "holds an object in another document, and a plain value here"),
            };
        }
        let mut ruling = refusing(&suits);
        let numeric = shapes.into_iter().filter(|shape| *shape != Shape::String && suits(shape));
        ruling.kinds = numeric.filter_map(|shape| Some((shape, own(shape)?.field.kind))).collect();
        let takes_strings = suits(&Shape::String);
        let mut fields =
            all[Shape::String as usize].take().filter(|_| takes_strings).unwrap_or_default();
        ruling.strings = fields.remove(path);
        let mut mapped = Mapped::new(self.settings.default_field(FieldKind::Text), Origin::Dynamic);
        if let Some(strings) = &ruling.strings {
            mapped.multi_fields.clone_from(&strings.multi_fields);
            ruling.numbers_column =
                (strings.field.kind == FieldKind::Keyword).then(|| Self::side_column(path));
        }
        mapped.ruling = Some(Box::new(ruling));
        fields.insert(path.to_owned(), mapped);
        Ok(fields)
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
