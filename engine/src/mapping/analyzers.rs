//! The analyzers of a mapping. A stored field has only their names.

use std::borrow::Cow;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use serde_json::{Map, Value};

use super::parse::{invalid, wrong};
use super::{FieldKind, Mapped, Mapping};
use crate::analysis::{Definitions, NORMALIZER};
use crate::{Analyzer, Result};

impl Mapping {
    /// The analyzer of that name: one that the settings define, or a built-in one.
    pub fn analyzer(&self, name: &str) -> Option<Analyzer> {
        let default = || self.settings.default_field(FieldKind::Text).analyzer;
        self.settings.definitions.analyzer(name).or_else(|| (name == "default").then(default))
    }

    /// Builds an analyzer from a definition like those of the settings, whose filters it may use.
    ///
    /// # Errors
    ///
    /// [`Error::InvalidMapping`](crate::Error::InvalidMapping), naming what is not supported.
    pub fn define_analyzer(&self, definition: Map<String, Value>) -> Result<Analyzer> {
        self.settings.definitions.build("custom", definition)
    }

    /// The analyzer that an option of a field names.
    pub(super) fn read_analyzer(&self, name: &Value, place: &str) -> Result<Analyzer> {
        let wanted = "an analyzer, such as \"folding\" or \"english\"";
        name.as_str()
            .and_then(|name| self.analyzer(name))
            .map_or_else(|| wrong(place, wanted, name), Ok)
    }

    /// The normalizer that an option of a field names.
    pub(super) fn read_normalizer(&self, name: &Value, place: &str) -> Result<Analyzer> {
        let found = name.as_str().and_then(|name| self.analyzer(&format!("{NORMALIZER}{name}")));
        found
            .map_or_else(|| wrong(place, "\"lowercase\" or a normalizer of the settings", name), Ok)
    }

    /// A value or a pattern as a keyword field's normalizer leaves it.
    pub fn normalized<'t>(&self, field: &str, text: &'t str) -> Cow<'t, str> {
        match self.field(field).map(|field| (field.kind, &field.analyzer)) {
            Some((FieldKind::Keyword, normalizer @ Analyzer::Chain(_))) => {
                normalizer.normalize(text).into()
            }
            _ => text.into(),
        }
    }

    /// Replaces the analyzers that were read by name with those that the settings define.
    fn link_analyzers(&mut self) -> Result<(), String> {
        let definitions = Definitions::parse(&self.settings.given).map_err(|e| e.to_string())?;
        let fields = self.fields.values_mut().flat_map(Mapped::fields_mut);
        let of_fields = fields.flat_map(|field| [&mut field.analyzer, &mut field.search_analyzer]);
        let defaults =
            [&mut self.settings.analyzer].into_iter().chain(&mut self.settings.search_analyzer);
        for analyzer in of_fields.chain(defaults) {
            let defined = definitions.analyzer(analyzer.name());
            *analyzer = defined.ok_or_else(|| format!("no analyzer {:?}", analyzer.name()))?;
        }
        self.settings.definitions = definitions;
        Ok(())
    }
}

/// Refuses an analyzer that cannot index.
pub(super) fn for_documents(analyzer: Analyzer) -> Result<Analyzer> {
    if analyzer.has_synonyms() {
        return invalid(format!(
            "analyzer {:.80?} has synonyms, which apply only to queries: give it as a field's \
             \"search_analyzer\", or name it \"default_search\"",
            analyzer.name()
        ));
    }
    Ok(analyzer)
}

impl Serialize for Mapping {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Self::serialize(self, serializer)
    }
}

impl<'de> Deserialize<'de> for Mapping {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut mapping = Self::deserialize(deserializer)?;
        mapping.link_analyzers().map_err(de::Error::custom)?;
        Ok(mapping)
    }
}
