//! The order of hits: `sort`, `search_after`, `min_score` and `track_scores`.

use nostos_engine::{FieldKind, Missing, Number, Query, Selection, Sort, SortBy, SortMode, Value};
use serde::Deserialize;

use super::values::Column;
use crate::query::Compiler;
use crate::{Error, Json, Object, Reply, Result};

const LARGEST: &str = "9223372036854775807";
const SMALLEST: &str = "-9223372036854775808";
const ORDERS: [(&str, bool); 2] = [("asc", false), ("desc", true)];
const MODES: [(&str, SortMode); 5] = [
    ("min", SortMode::Min),
    ("max", SortMode::Max),
    ("sum", SortMode::Sum),
    ("avg", SortMode::Avg),
    ("median", SortMode::Median),
];

/// The keys that a request sorts by, and how their values are written.
#[derive(Debug, Default)]
pub(super) struct Order(Vec<Key>);

#[derive(Debug)]
struct Key {
    sort: Sort,
    /// `None` for scores and ids.
    column: Option<Column>,
}

impl Order {
    /// The order, and the selection unless the request is for the best scores and nothing else.
    pub fn of_request(
        compiler: &Compiler,
        query: &Query,
        params: &mut Object,
        body: &mut Object,
    ) -> Result<(Self, Option<Selection>)> {
        let mut keys = Vec::new();
        match (params.take("sort"), body.take("sort")) {
            (Some(list), _) => {
                for item in list.text()?.split(',') {
                    let (name, order) = item.rsplit_once(':').unwrap_or((item, ""));
                    let order = serde_json::Value::from(order).to_string();
                    let order = Json { name: name.into(), raw: &order };
                    keys.push(Key::parse(
                        compiler,
                        name,
                        Some(&order).filter(|order| order.raw.len() > 2),
                    )?);
                }
            }
            (None, list) => {
                for item in list.map_or(Ok(Vec::new()), |list| list.items())? {
                    if !item.is_object() {
                        keys.push(Key::parse(compiler, &item.text()?, None)?);
                        continue;
                    }
                    for member in item.object()?.members() {
                        keys.push(Key::parse(compiler, &member.name, Some(member))?);
                    }
                }
            }
        }
        let mut order = Self(keys);
        let after = body.get("search_after", |after| order.read_values(after))?;
        let mut option = |name| params.take(name).or(body.take(name));
        let min_score = option("min_score").as_ref().map(Json::float).transpose()?;
        let track_scores = option("track_scores").map_or(Ok(false), |json| json.flag())?;
        let by_score = Sort::new(SortBy::Score);
        if after.is_none() && matches!(&order.0[..], [only] if only.sort == by_score) {
            order.0.clear();
        }
        let is_constant = || query.is_constant() && compiler.mapping.static_rank().is_none();
        let sort = match &order.0[..] {
            [] if min_score.is_none() && !is_constant() => return Ok((order, None)),
            [] => vec![by_score],
            keys => keys.iter().map(|key| key.sort.clone()).collect(),
        };
        let mut selection = Selection::sorted(sort);
        (selection.after, selection.min_score, selection.track_scores) =
            (after, min_score, track_scores);
        Ok((order, Some(selection)))
    }

    /// Whether the hits are in the order of their scores, and show no sort values.
    pub fn is_default(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether the first hit has the best score.
    pub fn starts_with_best(&self) -> bool {
        self.0.first().is_none_or(|key| key.sort == Sort::new(SortBy::Score))
    }

    /// Whether a hit's sort values, as they are shown, say exactly where it stands.
    pub fn is_exact(&self) -> bool {
        self.0.iter().all(Key::is_exact)
    }

    fn read_values(&self, after: &Json) -> Result<Vec<Option<Value>>> {
        let values = after.items()?;
        if values.len() != self.0.len() || values.is_empty() {
            let (given, needed) = (values.len(), self.0.len());
            return Err(Error::argument(format!(
                "[search_after] has {given} values, but [sort] has {needed} keys"
            )));
        }
        self.0.iter().zip(&values).map(|(key, value)| key.read(value)).collect()
    }

    /// Writes a hit's member `sort`, if it has one.
    pub fn write(&self, values: &[Option<Value>], reply: &mut Reply) {
        if !self.is_default() {
            reply.raw(r#","sort":["#);
            self.0
                .iter()
                .zip(values)
                .for_each(|(key, value)| key.write(value.as_ref(), reply.comma()));
            reply.raw("]");
        }
    }
}

impl Key {
    /// `options` is an order, or an object.
    fn parse(compiler: &Compiler, name: &str, options: Option<&Json>) -> Result<Self> {
        let (order, mut options) = match options {
            Some(json) if json.is_object() => {
                json.object().map(|mut options| (options.take("order"), options))?
            }
            order => (order.cloned(), Object::empty()),
        };
        let mut key = match name {
            "_score" => Self { sort: Sort::new(SortBy::Score), column: None },
            "_doc" | "_id" | "_shard_doc" => Self { sort: Sort::new(SortBy::Id), column: None },
            _ => Self::of_field(compiler, name, &mut options)?,
        };
        key.sort.descending =
            order.map_or(Ok(key.sort.descending), |order| order.choice(&ORDERS))?;
        options.finish().map(|()| key)
    }

    fn of_field(compiler: &Compiler, name: &str, options: &mut Object) -> Result<Self> {
        let mut column = Column::new(compiler.mapping, name, compiler.dates(options)?)?;
        let kind = |json: &Json| {
            let kind = FieldKind::deserialize(serde_json::Value::from(json.text()?));
            kind.map_err(|_| json.wrong("the type of a field"))
        };
        let Some(kind) = column.kind.or(options.get("unmapped_type", kind)?) else {
            let reason = format!(
                "no mapping found for [{name:.80}] to sort on; [unmapped_type] allows that"
            );
            return Err(Error::new(400, "query_shard_exception", reason));
        };
        let mut sort = Sort::new(SortBy::Field(name.to_owned()));
        sort.mode = options.get("mode", |json| json.choice(&MODES))?;
        let is_computed =
            matches!(sort.mode, Some(SortMode::Sum | SortMode::Avg | SortMode::Median));
        column.kind = Some(match kind {
            FieldKind::Text => FieldKind::Keyword,
            // What is computed from floats need not be one.
            FieldKind::Float | FieldKind::Double if is_computed => FieldKind::Number,
            other => other,
        });
        let missing = |json: &Json| match json.raw {
            r#""_last""# => Ok(Missing::Last),
            r#""_first""# => Ok(Missing::First),
            _ => column.read(json).map(Missing::As),
        };
        sort.missing = options.get("missing", missing)?.unwrap_or_default();
        Ok(Self { sort, column: Some(column) })
    }

    /// What Elasticsearch shows for a missing number: the last or the first that there can be.
    fn missing_number(&self) -> Option<&'static str> {
        let column =
            self.column.as_ref().filter(|column| column.kind != Some(FieldKind::Keyword))?;
        let is_largest = match self.sort.missing {
            Missing::As(_) => return None,
            Missing::First => self.sort.descending,
            Missing::Last => !self.sort.descending,
        };
        Some(match (column.has_fractions(), is_largest) {
            (true, true) => r#""Infinity""#,
            (true, false) => r#""-Infinity""#,
            (false, true) => LARGEST,
            (false, false) => SMALLEST,
        })
    }

    /// Whether a bare number stands for a missing one. JavaScript rounds that outwards. A value
    /// that a document really has there is shown as a string.
    fn means_missing(&self, number: Number) -> bool {
        match self.missing_number() {
            Some(LARGEST) => number >= i64::MAX.into(),
            Some(SMALLEST) => number <= i64::MIN.into(),
            _ => false,
        }
    }

    /// Whether what is shown of a value tells it from all others.
    fn is_exact(&self) -> bool {
        let is_formatted = |column: &&Column| {
            column.kind == Some(FieldKind::Date) && column.dates.format.is_some()
        };
        self.column.as_ref().filter(is_formatted).is_none_or(Column::keeps_milliseconds)
    }

    fn read(&self, json: &Json) -> Result<Option<Value>> {
        let is_missing = json.raw == "null"
            || Some(json.raw) == self.missing_number()
            || Number::parse(json.raw).is_some_and(|number| self.means_missing(number));
        let extreme = Number::parse(json.raw.trim_matches('"')).filter(|&n| self.means_missing(n));
        match &self.column {
            Some(_) if is_missing => Ok(None),
            Some(_) if extreme.is_some() => Ok(extreme.map(Value::Number)),
            Some(column) => column.read(json).map(Some),
            None if self.sort.by == SortBy::Id => Ok(Some(Value::Text(json.text()?.into_owned()))),
            None => Ok(Number::from_f64(json.float()?.into()).map(Value::Number)),
        }
    }

    fn write(&self, value: Option<&Value>, reply: &mut Reply) {
        match (value, &self.column) {
            (None, _) => reply.raw(self.missing_number().unwrap_or("null")),
            (Some(Value::Text(text)), _) => reply.value(text),
            (Some(Value::Number(score)), None) => reply.value(&(score.as_f64() as f32)),
            (Some(&Value::Number(number)), _) if self.means_missing(number) => {
                reply.value(&number.to_string())
            }
            (Some(value @ Value::Number(number)), Some(column)) => match column.kind {
                Some(FieldKind::Float) => reply.value(&(number.as_f64() as f32)),
                Some(FieldKind::Date) if column.dates.format.is_some() => {
                    reply.value(&column.text(number.as_f64()))
                }
                _ => column.write(value, reply),
            },
        };
    }
}
