//! Writes a mapping in the shape that it is read from.

use serde_json::{Value, json};

use super::{Dynamic, Mapped, Mapping, Origin, Template};
use crate::Document;
use crate::analysis::NORMALIZER;

impl Dynamic {
    fn write(self, object: &mut Value) {
        match self {
            Self::Add => object["dynamic"] = "true".into(),
            Self::Ignore => object["dynamic"] = "false".into(),
            Self::Refuse => object["dynamic"] = "strict".into(),
            Self::Disabled => *object = json!({ "type": "object", "enabled": false }),
        }
    }
}

impl Mapping {
    /// The mapping as the body of `PUT /{index}`.
    pub fn to_json(&self) -> Value {
        let mut mappings = json!({ "properties": {} });
        for path in &self.objects {
            *self.place(&mut mappings, path) = json!({ "properties": {} });
        }
        for (path, mapped) in &self.fields {
            if mapped.origin != Origin::MultiField {
                *self.place(&mut mappings, path) = self.definition(mapped);
            }
        }
        if self.dynamic != Dynamic::Add {
            self.dynamic.write(&mut mappings);
        }
        for (path, rule) in &self.object_rules {
            rule.write(self.place(&mut mappings, path));
        }
        if self.has_templates() {
            let templates = self.templates.iter().map(|Template(name, body)| json!({ name: body }));
            mappings["dynamic_templates"] = templates.collect();
        }
        if self.ignores_dates {
            mappings["date_detection"] = false.into();
        }
        if self.drops_source {
            mappings["_source"] = json!({ "enabled": false });
        }
        if let Some(meta) = &self.meta {
            mappings["_meta"] = meta.clone();
        }
        json!({ "settings": { "index": self.nested_settings() }, "mappings": mappings })
    }

    /// Where the definition of `path` goes. Below another field, its name stays dotted.
    fn place<'a>(&self, mappings: &'a mut Value, path: &str) -> &'a mut Value {
        let (mut parent, mut start) = (mappings, 0);
        for (dot, _) in path.match_indices('.').take(Document::MAX_DEPTH) {
            if self.fields.contains_key(&path[..dot]) {
                break;
            }
            parent = &mut parent["properties"][&path[start..dot]];
            start = dot + 1;
        }
        &mut parent["properties"][&path[start..]]
    }

    pub(super) fn definition(&self, mapped: &Mapped) -> Value {
        let field = &mapped.field;
        let default = self.settings.default_field(field.kind);
        let mut definition = json!({ "type": field.kind.name() });
        if mapped.origin == Origin::Dynamic && !field.kind.has_terms() {
            return definition;
        }
        mapped.options.write(&mut definition);
        field
            .dense
            .iter()
            .filter(|_| field.kind.is_vector())
            .for_each(|dense| dense.write(&mut definition));
        field.projection().into_iter().for_each(|own| super::reduced::write(own, &mut definition));
        if let Some(normalizer) = field.analyzer.name().strip_prefix(NORMALIZER) {
            definition["normalizer"] = normalizer.into();
        } else if field.analyzer != default.analyzer
            || field.search_analyzer != default.search_analyzer
        {
            definition["analyzer"] = json!(field.analyzer);
            if field.search_analyzer != field.analyzer {
                definition["search_analyzer"] = json!(field.search_analyzer);
            }
        }
        if let Some(name) = &mapped.similarity {
            definition["similarity"] = json!(name);
        }
        for name in &mapped.multi_fields {
            if let (Some((_, last)), Some(multi)) = (name.rsplit_once('.'), self.fields.get(name)) {
                definition["fields"][last] = self.definition(multi);
            }
        }
        definition
    }

    fn nested_settings(&self) -> Value {
        let mut index = json!({});
        for (name, value) in &self.settings.given {
            // Only these have a fixed depth, so that no name is the start of another.
            if name.starts_with("analysis.") || name.starts_with("similarity.") {
                *name.split('.').fold(&mut index, |parent, key| &mut parent[key]) = value.clone();
            } else {
                index[name] = value.clone();
            }
        }
        index
    }
}
