//! Queries for whole values: terms, numbers, dates and ids.

use std::borrow::Cow;
use std::ops::Bound;

use nostos_engine::{DateFormat, DateReading, Filter, Query, Zone};

use super::{Compiler, with_options};
use crate::{Error, Json, Object, Result};

/// The most values of one `terms` or `ids` query.
const MAX_VALUES: usize = 65_536;

impl Compiler<'_> {
    /// The documents that hold one value, which is not analyzed.
    pub(super) fn value(&self, field: &str, value: &str) -> Result<Query> {
        match field {
            "_id" => Ok(Filter::Ids(vec![value.to_owned()]).into()),
            _ => Ok(Query::value(self.mapping, field, value)?),
        }
    }

    pub(super) fn terms(&self, clause: &Json) -> Result<Query> {
        let mut options = clause.object()?;
        let boost = options.get("boost", Json::float)?.unwrap_or(1.0);
        let field = options.only("field")?;
        if !field.is_array() {
            return Err(field.wrong("an array of values"));
        }
        let query = match &*field.name {
            "_id" => ids(&field)?,
            name => Query::values(self.mapping, searchable(name)?, &texts(&field)?)?,
        };
        Ok(query.boosted(boost))
    }

    pub(super) fn range(&self, clause: &Json) -> Result<Query> {
        let field = clause.object()?.only("field")?;
        with_options(field.object()?, |options| {
            options.ignore(&["relation"]);
            let low = bound(options, ["gt", "gte", "from", "include_lower"])?;
            let high = bound(options, ["lt", "lte", "to", "include_upper"])?;
            let range = (low.as_ref().map(|text| &**text), high.as_ref().map(|text| &**text));
            Ok(Query::range(self.mapping, searchable(&field.name)?, range, &self.dates(options)?)?)
        })
    }

    pub(super) fn exists(&self, options: &mut Object) -> Result<Query> {
        Ok(match &*options.require("field")?.text()? {
            "_id" | "_index" => Query::All,
            field => Query::exists(self.mapping, field),
        })
    }

    pub(super) fn ids(options: &mut Object) -> Result<Query> {
        options.get("values", ids).map(|query| query.unwrap_or(Query::Nothing))
    }

    pub(super) fn constant_score(&mut self, options: &mut Object) -> Result<Query> {
        self.clause(&options.require("filter")?).map(Query::constant)
    }

    /// Reads `format` and `time_zone`. All of one request's dates have the same `now`.
    pub(crate) fn dates(&self, options: &mut Object) -> Result<DateReading> {
        let zone =
            |json: &Json| Zone::parse(&json.text()?).ok_or_else(|| json.wrong("a time zone"));
        Ok(DateReading {
            format: options.get("format", date_format)?,
            zone: options.get("time_zone", zone)?.unwrap_or_default(),
            now: *self.now.get_or_init(|| DateReading::default().now),
        })
    }
}

fn date_format(json: &Json) -> Result<DateFormat> {
    DateFormat::parse(&json.text()?).ok_or_else(|| json.wrong("a date format"))
}

fn searchable(field: &str) -> Result<&str> {
    match field {
        "_id" | "_index" => {
            Err(Error::argument(format!("this query on [{field}] is not supported")))
        }
        _ => Ok(field),
    }
}

fn texts<'a>(list: &Json<'a>) -> Result<Vec<Cow<'a, str>>> {
    let items = list.items()?;
    if items.len() > MAX_VALUES {
        return Err(list.wrong(&format!("an array of at most {MAX_VALUES} values")));
    }
    items.iter().map(Json::text).collect()
}

fn ids(list: &Json) -> Result<Query> {
    Ok(Filter::Ids(texts(list)?.into_iter().map(Cow::into_owned).collect()).into())
}

/// One end of a range, under any of its three names.
fn bound<'a>(
    options: &mut Object<'a>,
    [open, closed, old, includes]: [&str; 4],
) -> Result<Bound<Cow<'a, str>>> {
    let includes = options.get(includes, Json::flag)?.unwrap_or(true);
    let mut text = |name| options.get(name, Json::text);
    Ok(match (text(open)?, text(closed)?, text(old)?) {
        (None, None, None) => Bound::Unbounded,
        (Some(text), None, None) => Bound::Excluded(text),
        (None, None, Some(text)) if !includes => Bound::Excluded(text),
        (None, Some(text), None) | (None, None, Some(text)) => Bound::Included(text),
        _ => {
            return Err(Error::parsing(format!(
                "a range takes one of [{open}], [{closed}] and [{old}]"
            )));
        }
    })
}
