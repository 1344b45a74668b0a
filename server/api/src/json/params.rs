//! The parameters of a URL.

use std::collections::BTreeMap;

use super::{Json, Object};

/// Parameters that every request takes. The server acts on those of a [`crate::Shape`].
const GENERAL: [&str; 4] = ["error_trace", "filter_path", "human", "pretty"];

/// Decoded parameters, each as a JSON string. Of two with one name, the last counts.
#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
pub struct Params(BTreeMap<String, String>);

impl Params {
    /// Decodes what follows the `?` of a URL.
    pub fn parse(query: &str) -> Self {
        let pairs = form_urlencoded::parse(query.as_bytes());
        let quote = |value| serde_json::Value::from(value).to_string();
        Self(pairs.map(|(name, value)| (name.into_owned(), quote(value))).collect())
    }

    /// Drops a parameter that the caller has acted on.
    pub fn remove(&mut self, name: &str) {
        self.0.remove(name);
    }

    /// Whether the reply is to be indented.
    pub(crate) fn is_pretty(&self) -> bool {
        self.0.get("pretty").is_some_and(|value| value != r#""false""#)
    }

    pub(crate) fn filter_path(&self) -> Option<Json<'_>> {
        self.0.get_key_value("filter_path").map(|(name, raw)| Json { name: name.into(), raw })
    }

    /// The parameters, less those that every request takes.
    pub fn object(&self) -> Object<'_> {
        let own = self.0.iter().filter(|(name, _)| !GENERAL.contains(&name.as_str()));
        Object::params(own.map(|(name, raw)| Json { name: name.into(), raw }))
    }
}
