//! The settings of an index: its default analyzers, its similarities and its refresh interval.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::analyzers::for_documents;
use super::parse::{invalid, object, plain_text, unsupported, wrong};
use super::{Field, FieldKind};
use crate::analysis::Definitions;
use crate::{Analyzer, Error, Result, StaticRank};

/// The largest `k1`. Term frequency hardly saturates long before it.
const MAX_K1: f32 = 1000.0;
const MAX_COLUMNS: u32 = 1024;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Settings {
    /// Every setting as it was given, by its dotted name without `index.`.
    pub given: BTreeMap<String, Value>,
    pub refresh_interval: Option<Duration>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub static_rank: Option<StaticRank>,
    #[serde(skip)]
    pub definitions: Definitions,
    pub analyzer: Analyzer,
    pub search_analyzer: Option<Analyzer>,
    similarities: BTreeMap<String, Bm25>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Bm25 {
    pub k1: f32,
    pub b: f32,
}

impl Default for Bm25 {
    fn default() -> Self {
        Self { k1: 1.2, b: 0.75 }
    }
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            given: BTreeMap::new(),
            static_rank: None,
            refresh_interval: Some(Duration::from_secs(1)),
            definitions: Definitions::default(),
            analyzer: Analyzer::default(),
            search_analyzer: None,
            similarities: BTreeMap::new(),
        }
    }
}

impl Settings {
    pub fn parse(body: &Value) -> Result<Self> {
        let mut given = by_dotted_name(body)?;
        // A null asks for the default.
        given.retain(|_, value| !value.is_null());
        let mut settings = Self::default();
        for (name, value) in &given {
            settings.apply(name, value)?;
        }
        if settings.static_rank.as_ref().is_some_and(|rank| rank.field.is_empty()) {
            return Err(Error::InvalidMapping(
                "setting \"index.static_rank\" needs a \"field\"".to_owned(),
            ));
        }
        let definitions = Definitions::parse(&given)?;
        let analyzer = for_documents(definitions.analyzer("default").unwrap_or_default())?;
        let search_analyzer = definitions.analyzer("default_search");
        Ok(Self { given, definitions, analyzer, search_analyzer, ..settings })
    }

    /// A field that gives no options of its own.
    pub fn default_field(&self, kind: FieldKind) -> Field {
        let Bm25 { k1, b } = self.similarities.get("default").copied().unwrap_or_default();
        let (analyzer, search_analyzer) = match kind {
            FieldKind::Text => (
                self.analyzer.clone(),
                self.search_analyzer.as_ref().unwrap_or(&self.analyzer).clone(),
            ),
            _ => (Analyzer::Keyword, Analyzer::Keyword),
        };
        Field {
            kind,
            numbers: Some(kind).filter(|kind| !kind.has_terms() && !kind.is_vector()),
            dense: None,
            analyzer,
            search_analyzer,
            k1,
            b,
        }
    }

    pub fn similarity(&self, name: &str) -> Option<Bm25> {
        let built_in = matches!(name, "BM25" | "default").then(Bm25::default);
        self.similarities.get(name).copied().or(built_in)
    }

    fn rank(&mut self) -> &mut StaticRank {
        self.static_rank.get_or_insert(StaticRank { field: String::new(), weight: 1.0 })
    }

    fn apply(&mut self, name: &str, value: &Value) -> Result<()> {
        let place = &format!("setting \"index.{name}\"");
        let text = plain_text(value);
        let number = |most: f32| match text.parse() {
            Ok(number) if (0.0..=most).contains(&number) => Ok(number),
            _ => wrong(place, &format!("a number from 0 to {most}"), value),
        };
        let count = |least: u32| match text.parse::<u32>() {
            Ok(count) if count >= least => Ok(()),
            _ => wrong(place, &format!("a whole number from {least} up"), value),
        };
        match name.split('.').collect::<Vec<_>>()[..] {
            ["analysis", ..] => {}
            ["similarity", name, parameter] => {
                let bm25 = self.similarities.entry(name.to_owned()).or_default();
                match parameter {
                    "type" if text == "BM25" => {}
                    "type" => return wrong(place, "\"BM25\"", value),
                    "k1" => bm25.k1 = number(MAX_K1)?,
                    "b" => bm25.b = number(1.0)?,
                    "discount_overlaps" if text == "true" => {}
                    _ => return unsupported(place),
                }
            }
            ["static_rank", "field"] if value.is_string() => self.rank().field = text.to_string(),
            ["static_rank", "field"] => return wrong(place, "a field's name", value),
            ["static_rank", "weight"] => self.rank().weight = number(1e9)?,
            ["refresh_interval"] if text == "-1" => self.refresh_interval = None,
            ["refresh_interval"] => match parse_duration(&text) {
                Some(interval) => self.refresh_interval = Some(interval),
                None => return wrong(place, "a time such as \"500ms\" or \"30s\", or -1", value),
            },
            ["number_of_shards"] if text.parse().is_ok_and(|count: u32| count > MAX_COLUMNS) => {
                return wrong(place, &format!("at most {MAX_COLUMNS}"), value);
            }
            ["number_of_shards" | "number_of_routing_shards"] => count(1)?,
            ["split_size"] if parse_size(&text).is_some() => {}
            ["split_size"] => return wrong(place, "a size such as \"500mb\" or \"4gb\"", value),
            ["number_of_replicas" | "priority"] => count(0)?,
            // What another server notes of its own indexes comes along in a dump.
            ["creation_date" | "provided_name" | "uuid"] | ["version" | "replication", _] => {}
            ["max_result_window"] | ["mapping", "total_fields" | "depth", "limit"] => count(1)?,
            ["auto_expand_replicas" | "codec"]
            | ["queries" | "requests", "cache", "enabled" | "enable"]
            | ["routing", "allocation", _, ..]
            | ["translog" | "merge", _, ..] => {}
            _ => return unsupported(place),
        }
        Ok(())
    }
}

pub(super) fn by_dotted_name(body: &Value) -> Result<BTreeMap<String, Value>> {
    let mut flat = BTreeMap::new();
    object(body, "settings")?
        .iter()
        .try_for_each(|(name, value)| flatten(name, value, &mut flat))?;
    Ok(flat)
}

fn flatten(name: &str, value: &Value, flat: &mut BTreeMap<String, Value>) -> Result<()> {
    match value {
        Value::Object(children) => children
            .iter()
            .try_for_each(|(key, child)| flatten(&format!("{name}.{key}"), child, flat)),
        _ => {
            let name = name.strip_prefix("index.").unwrap_or(name);
            match flat.insert(name.to_owned(), value.clone()) {
                Some(_) => invalid(format!("setting \"index.{name}\" is given twice")),
                None => Ok(()),
            }
        }
    }
}

/// Reads a time in Elasticsearch's units, such as `500ms` or `2m`.
pub fn parse_duration(text: &str) -> Option<Duration> {
    let unit = text.trim_start_matches(|c: char| c.is_ascii_digit());
    let count = text.strip_suffix(unit)?.parse().ok()?;
    let unit = match unit {
        "" if count == 0 => Duration::ZERO,
        "nanos" => Duration::from_nanos(1),
        "micros" => Duration::from_micros(1),
        "ms" => Duration::from_millis(1),
        "s" => Duration::from_secs(1),
        "m" => Duration::from_mins(1),
        "h" => Duration::from_hours(1),
        "d" => Duration::from_hours(24),
        _ => return None,
    };
    unit.checked_mul(count)
}

fn parse_size(text: &str) -> Option<u64> {
    parse_size::Config::new().with_binary().parse_size(text).ok().filter(|&bytes| bytes > 0)
}

/// How a cluster lays an index out. A lone index ignores it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Grid {
    /// The columns that a new index starts with.
    pub columns: u32,
    /// The copies of each column, given enough nodes. It is odd, as a majority decides.
    pub copies: usize,
    /// A column whose live documents take more than this splits.
    pub split_bytes: u64,
}

impl Grid {
    /// The most columns of one index.
    pub const MAX_COLUMNS: u32 = MAX_COLUMNS;
}

impl super::Mapping {
    /// The settings that a cluster acts on.
    pub fn grid(&self) -> Grid {
        let given = |name| self.settings.given.get(name).map(plain_text);
        let count = |name| given(name).and_then(|text| text.parse::<u32>().ok());
        Grid {
            columns: count("number_of_shards").unwrap_or(1),
            copies: match count("number_of_replicas") {
                Some(0) => 1,
                None | Some(1 | 2) => 3,
                Some(_) => 5,
            },
            split_bytes: given("split_size").and_then(|text| parse_size(&text)).unwrap_or(4 << 30),
        }
    }

    /// Gives every text field those parameters of BM25 that are stated.
    pub(crate) fn set_bm25(&mut self, k1: Option<f32>, b: Option<f32>) -> Result<()> {
        for (name, value, most) in [("k1", k1, MAX_K1), ("b", b, 1.0)] {
            if let Some(value) = value.filter(|value| !(0.0..=most).contains(value)) {
                return wrong(name, &format!("a number from 0 to {most}"), &value.into());
            }
        }
        let fields = self.fields.values_mut().map(|mapped| &mut mapped.field);
        for field in fields.filter(|field| field.kind == FieldKind::Text) {
            (field.k1, field.b) = (k1.unwrap_or(field.k1), b.unwrap_or(field.b));
        }
        Ok(())
    }
}
