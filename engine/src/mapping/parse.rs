//! Reads the body of `PUT /{index}`.

use serde::Deserialize;
use serde_json::{Map, Value};

use super::analyzers::for_documents;
use super::options::Rounding;
use super::settings::Settings;
use super::{DenseVector, Dynamic, FieldKind, Mapped, Mapping, Origin, ancestors, sparse};
use crate::{Document, Error, Result};

/// Options of a field that change no answer while they have these values.
const HARMLESS_OPTIONS: [(&str, &[&str]); 6] = [
    ("doc_values", &["true", "false"]),
    ("eager_global_ordinals", &["true", "false"]),
    ("index_phrases", &["true", "false"]),
    ("position_increment_gap", &["100"]),
    ("store", &["true", "false"]),
    ("term_vector", &["no", "yes", "with_positions", "with_offsets", "with_positions_offsets"]),
];

const KINDS: &str = "text, keyword, long, integer, short, byte, double, float, half_float, \
     scaled_float, boolean, date, dense_vector, sparse_vector or object";

impl Mapping {
    /// Reads the body of Elasticsearch's `PUT /{index}`.
    ///
    /// # Errors
    ///
    /// [`Error::InvalidMapping`], naming the first thing that is wrong or not supported.
    pub fn parse(body: &Value) -> Result<Self> {
        let body = object(body, "the mapping")?;
        let mut mapping = Self::default();
        if let Some(settings) = body.get("settings") {
            mapping.settings = Settings::parse(settings)?;
        }
        for (key, value) in body {
            match key.as_str() {
                "settings" => {}
                "mappings" => mapping.read_mappings(value)?,
                "aliases" if object(value, key)?.is_empty() => {}
                "properties" => return invalid("\"properties\" belongs inside \"mappings\""),
                _ => return unsupported(key),
            }
        }
        if let Some(rank) = mapping.static_rank()
            && mapping.field(&rank.field).is_some_and(|field| field.numbers.is_none())
        {
            return invalid(format!("the static rank's field {:?} holds no numbers", rank.field));
        }
        match mapping.objects.iter().find(|path| mapping.fields.contains_key(*path)) {
            Some(path) => invalid(format!("{path:?} is mapped both as a field and as an object")),
            None => Ok(mapping),
        }
    }

    pub(super) fn read_mappings(&mut self, mappings: &Value) -> Result<()> {
        for (key, value) in object(mappings, "mappings")? {
            let place = format!("mappings.{key}");
            match (key.as_str(), plain_text(value).as_str()) {
                ("properties", _) => self.read_properties(None, value)?,
                ("dynamic", _) => self.dynamic = dynamic(value, &place)?,
                ("_source", _) => self.read_source(value)?,
                ("_meta", _) => self.meta = Some(object(value, &place)?.clone().into()),
                ("date_detection", _) => self.ignores_dates = !flag(value, &place)?,
                ("dynamic_templates", _) => self.read_templates(value)?,
                ("numeric_detection", "false") => {}
                _ => return unsupported(&place),
            }
        }
        Ok(())
    }

    fn read_source(&mut self, source: &Value) -> Result<()> {
        for (key, value) in object(source, "mappings._source")? {
            let place = format!("mappings._source.{key}");
            match (key.as_str(), plain_text(value).as_str()) {
                ("enabled", "true") => self.drops_source = false,
                ("enabled", "false") => self.drops_source = true,
                ("enabled", _) => return wrong(&place, "true or false", value),
                _ => return unsupported(&place),
            }
        }
        Ok(())
    }

    fn read_properties(&mut self, parent: Option<&str>, properties: &Value) -> Result<()> {
        let place = parent.map_or("mappings.properties".into(), |path| option(path, "properties"));
        for (name, definition) in object(properties, &place)? {
            let path = parent.map_or(name.clone(), |parent| format!("{parent}.{name}"));
            if path.len() > Document::MAX_PATH_BYTES
                || path.split('.').count() > Document::MAX_DEPTH
            {
                return invalid(format!("the name of field {path:.60?} is too long or too deep"));
            }
            self.objects.extend(ancestors(&path).map(str::to_owned));
            let definition = object(definition, &format!("field {path:?}"))?;
            if definition.get("type").is_none_or(|kind| kind == "object") {
                self.read_object(path, definition)?;
            } else {
                self.read_field(path, definition, Origin::Declared)?;
            }
            if self.fields.len().max(self.objects.len()) > Self::MAX_FIELDS {
                return invalid(format!("the mapping has more than {} fields", Self::MAX_FIELDS));
            }
        }
        Ok(())
    }

    fn read_object(&mut self, path: String, definition: &Map<String, Value>) -> Result<()> {
        for (key, value) in definition {
            match key.as_str() {
                "type" => {}
                "enabled" if flag(value, &option(&path, key))? => {}
                "enabled" => _ = self.object_rules.insert(path.clone(), Dynamic::Disabled),
                // Nothing inside an object that is not enabled counts.
                _ if definition.get("enabled").is_some_and(|on| plain_text(on) == "false") => {}
                "dynamic" => {
                    self.object_rules.insert(path.clone(), dynamic(value, &option(&path, key))?);
                }
                "properties" => self.read_properties(Some(&path), value)?,
                _ => return unsupported(&format!("option {key:?} of the object {path:?}")),
            }
        }
        self.objects.insert(path);
        Ok(())
    }

    pub(super) fn read_field(
        &mut self,
        path: String,
        definition: &Map<String, Value>,
        origin: Origin,
    ) -> Result<()> {
        let kind = definition.get("type").unwrap_or(&Value::Null);
        let rounding = Rounding::of(definition, &option(&path, "scaling_factor"))?;
        let plain = || FieldKind::deserialize(kind).ok().filter(|&kind| kind != FieldKind::Number);
        let Some(kind) = rounding.map(Rounding::kind).or_else(plain) else {
            return wrong(&option(&path, "type"), KINDS, kind);
        };
        let mut mapped = Mapped::new(self.settings.default_field(kind), origin);
        mapped.options.rounding = rounding;
        let mut search_analyzer = None;
        if kind == FieldKind::DenseVector {
            mapped.field.dense = Some(Box::new(DenseVector::parse(&path, definition, origin)?));
        }
        for (key, value) in definition.iter().filter(|_| kind != FieldKind::DenseVector) {
            let place = option(&path, key);
            let field = &mut mapped.field;
            match (key.as_str(), kind) {
                (_, FieldKind::SparseVector) => sparse::check_option(key, value, origin, &place)?,
                ("type" | "meta", _) => {}
                ("analyzer", FieldKind::Text) if value == "default" => {}
                ("analyzer", FieldKind::Text) => {
                    field.analyzer = for_documents(self.read_analyzer(value, &place)?)?;
                    field.search_analyzer = field.analyzer.clone();
                }
                ("search_analyzer", FieldKind::Text) => {
                    search_analyzer = Some(self.read_analyzer(value, &place)?);
                }
                ("normalizer", FieldKind::Keyword) => {
                    field.analyzer = self.read_normalizer(value, &place)?;
                    field.search_analyzer = field.analyzer.clone();
                }
                ("scaling_factor", _)
                    if mapped.options.rounding.is_some() && kind == FieldKind::Double => {}
                ("similarity", _) => {
                    let name = plain_text(value);
                    let Some(bm25) = self.settings.similarity(&name) else {
                        return wrong(&place, "\"BM25\" or a similarity of the settings", value);
                    };
                    (field.k1, field.b, mapped.similarity) = (bm25.k1, bm25.b, Some(name));
                }
                ("fields", _) if origin == Origin::Declared => {
                    mapped.multi_fields = self.read_multi_fields(&path, object(value, &place)?)?;
                }
                ("copy_to", _) if origin == Origin::MultiField => return unsupported(&place),
                _ if is_harmless(kind, key, value)
                    || mapped.options.read(kind, key, value, &place)? => {}
                _ => return unsupported(&place),
            }
        }
        mapped.field.search_analyzer = search_analyzer.unwrap_or(mapped.field.search_analyzer);
        if let Some((given, text)) = &mapped.options.null_value
            && !kind.has_terms()
            && mapped.options.number(kind, text).is_none()
        {
            return wrong(&option(&path, "null_value"), &format!("a {}", kind.name()), given);
        }
        if path.ends_with(super::SIDE) {
            return invalid(format!("the name of field {path:?} ends in a null character"));
        }
        if self.fields.contains_key(&path) {
            return invalid(format!("field {path:?} is mapped twice"));
        }
        self.fields.insert(path, mapped);
        Ok(())
    }

    fn read_multi_fields(
        &mut self,
        path: &str,
        fields: &Map<String, Value>,
    ) -> Result<Vec<String>> {
        let mut names = Vec::new();
        for (name, definition) in fields {
            let full_name = format!("{path}.{name}");
            if name.contains('.') {
                return invalid(format!(
                    "the multi-field {name:?} of {path:?} has a dot in its name"
                ));
            }
            let definition = object(definition, &format!("field {full_name:?}"))?;
            self.read_field(full_name.clone(), definition, Origin::MultiField)?;
            names.push(full_name);
        }
        names.sort();
        Ok(names)
    }
}

fn dynamic(value: &Value, place: &str) -> Result<Dynamic> {
    match plain_text(value).as_str() {
        "true" => Ok(Dynamic::Add),
        "false" => Ok(Dynamic::Ignore),
        "strict" => Ok(Dynamic::Refuse),
        _ => wrong(place, "true, false or \"strict\"", value),
    }
}

pub(super) fn flag(value: &Value, place: &str) -> Result<bool> {
    plain_text(value).parse().or_else(|_| wrong(place, "true or false", value))
}

fn is_harmless(kind: FieldKind, key: &str, value: &Value) -> bool {
    let (value, is_text) = (plain_text(value), kind == FieldKind::Text);
    match (key, &*value) {
        ("norms", "true") | ("index_options", "positions" | "offsets") | ("index_prefixes", _) => {
            is_text
        }
        ("norms", "false") | ("index_options", "docs") => kind == FieldKind::Keyword,
        (_, value) => {
            HARMLESS_OPTIONS.iter().any(|(own, values)| *own == key && values.contains(&value))
        }
    }
}

pub(super) fn option(path: &str, key: &str) -> String {
    format!("option {key:?} of field {path:?}")
}

pub(super) fn object<'a>(value: &'a Value, place: &str) -> Result<&'a Map<String, Value>> {
    value.as_object().map_or_else(|| wrong(place, "an object", value), Ok)
}

/// A value as text. Elasticsearch takes `"1"` for `1` and `"true"` for `true`.
pub(super) fn plain_text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

pub(super) fn wrong<T>(place: &str, wanted: &str, found: &Value) -> Result<T> {
    invalid(format!("{place} has to be {wanted}, not {:.80}", found.to_string()))
}

pub(super) fn unsupported<T>(place: &str) -> Result<T> {
    invalid(format!("{place} is not supported"))
}

pub(super) fn invalid<T>(message: impl Into<String>) -> Result<T> {
    Err(Error::InvalidMapping(message.into()))
}
