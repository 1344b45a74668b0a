//! Reads the aggregations `terms`, `range`, `date_range`, `filters` and `missing`.

use nostos_engine::{AggregationKind, Bool, BucketOrder, Figure, Number, Query, Terms};

use super::{Column, Form, Label, Shape, figure, input};
use crate::query::Compiler;
use crate::{Error, Json, Object, Reply, Result};

/// Options of `terms` that trade accuracy for speed elsewhere. Here every count is exact.
const HARMLESS: [&str; 5] = [
    "collect_mode",
    "execution_hint",
    "shard_min_doc_count",
    "shard_size",
    "show_term_doc_count_error",
];
const MAX_RANGES: usize = 1024;

type Parsed = Result<(AggregationKind, Form)>;

pub(super) fn terms(compiler: &Compiler, options: &mut Object, children: &[Shape]) -> Parsed {
    options.ignore(&HARMLESS);
    let (input, column) = input(compiler, options)?;
    let values = |json: &Json| match json.is_array() {
        true => json.items()?.iter().map(|value| column.read(value)).collect(),
        false => Err(json.wrong("an array of values")),
    };
    let size = |json: &Json| {
        json.count()
            .ok()
            .filter(|&size| size > 0)
            .ok_or_else(|| json.wrong("a whole number from 1 up"))
    };
    let terms = Terms {
        size: options.get("size", size)?.unwrap_or(10),
        order: options
            .get("order", |json| order(json, children))?
            .unwrap_or_else(|| vec![(BucketOrder::Docs, true)]),
        min_docs: options.get("min_doc_count", Json::count)?.unwrap_or(1),
        include: options.get("include", values)?,
        exclude: options.get("exclude", values)?.unwrap_or_default(),
    };
    Ok((AggregationKind::Terms(input, terms), Form::Terms(column)))
}

/// Reads criteria such as `{"_count": "desc"}` and `{"prices.avg": "asc"}`.
pub(super) fn order(json: &Json, children: &[Shape]) -> Result<Vec<(BucketOrder, bool)>> {
    let of_child = |path: &str| {
        children.iter().enumerate().find_map(|(index, child)| {
            let figure = match (&child.form, path.strip_prefix(&child.name)?) {
                (Form::Metric(_, Some(figure)), "" | ".value") => *figure,
                (Form::Metric(_, None), name) => figure(name.strip_prefix('.')?)?,
                (Form::Single, "" | ".doc_count") => Figure::Count,
                _ => return None,
            };
            Some(BucketOrder::Child(index, figure))
        })
    };
    let criterion = |item: &Json| {
        let member = item.object()?.only("criterion")?;
        let by = match &*member.name {
            "_count" => BucketOrder::Docs,
            "_key" => BucketOrder::Key,
            path => of_child(path).ok_or_else(|| {
                Error::argument(format!("buckets cannot be ordered by [{path:.80}]"))
            })?,
        };
        Ok((by, member.choice(&[("asc", false), ("desc", true)])?))
    };
    json.items()?.iter().map(criterion).collect()
}

pub(super) fn ranges(compiler: &Compiler, options: &mut Object) -> Parsed {
    let (input, column) = input(compiler, options)?;
    let (is_keyed, list) =
        (options.get("keyed", Json::flag)?.unwrap_or(false), options.require("ranges")?);
    let items = list.items()?;
    if items.is_empty() || items.len() > MAX_RANGES {
        return Err(list.wrong(&format!("an array of 1 to {MAX_RANGES} ranges")));
    }
    let mut ranges =
        items.iter().map(|item| range(&column, item, is_keyed)).collect::<Result<Vec<_>>>()?;
    ranges.sort_by_key(|&([from, to], _)| (from, to.is_none(), to));
    let (bounds, buckets) = ranges.into_iter().unzip();
    Ok((AggregationKind::Ranges(input, bounds), Form::Listed { buckets, is_keyed }))
}

/// A range's bounds, and how it is shown.
fn range(column: &Column, item: &Json, is_keyed: bool) -> Result<([Option<Number>; 2], Label)> {
    let (mut options, mut members) = (item.object()?, String::new());
    let (mut bounds, mut names) = ([None; 2], ["*".to_owned(), "*".to_owned()]);
    let quoted = |text: &str| String::from_utf8_lossy(&Reply::of(&text).body).into_owned();
    for (end, name) in ["from", "to"].into_iter().enumerate() {
        let Some(json) = options.take(name) else { continue };
        let number = *bounds[end].insert(column.read_number(&json)?);
        // A bound of floats is shown as it was given, not as the nearest float.
        let shown =
            json.text()?.parse().ok().filter(|_| column.has_fractions()).unwrap_or(number.as_f64());
        members += &format!(r#""{name}":{shown:?},"#);
        let text = column
            .text(shown)
            .inspect(|text| members += &format!(r#""{name}_as_string":{},"#, quoted(text)));
        names[end] = text.unwrap_or_else(|| as_in_java(shown));
    }
    let key = options.get("key", Json::text)?.map_or_else(|| names.join("-"), Into::into);
    options.finish()?;
    let members = if is_keyed { members } else { format!(r#""key":{},{members}"#, quoted(&key)) };
    Ok((bounds, (key, members)))
}

/// A number as Elasticsearch writes it in the name of a bucket.
pub(super) fn as_in_java(number: f64) -> String {
    if number == 0.0 || (1e-3..1e7).contains(&number.abs()) {
        return format!("{number:?}");
    }
    let text = format!("{number:E}");
    if text.contains('.') { text } else { text.replace('E', ".0E") }
}

pub(super) fn filters(compiler: &mut Compiler, options: &mut Object) -> Parsed {
    let list = options.require("filters")?;
    let mut members =
        if list.is_array() { list.items()? } else { list.object()?.members().to_vec() };
    let is_keyed = options.get("keyed", Json::flag)?.unwrap_or(true) && list.is_object();
    members.sort_by(|a, b| a.name.cmp(&b.name));
    let mut queries =
        members.iter().map(|member| compiler.clause(member)).collect::<Result<Vec<_>>>()?;
    let mut names: Vec<String> =
        members.into_iter().map(|member| member.name.into_owned()).collect();
    let other = options.get("other_bucket_key", Json::text)?;
    if options.get("other_bucket", Json::flag)?.unwrap_or(other.is_some()) {
        queries.push(Bool { must_not: queries.clone(), ..Bool::default() }.into());
        names.push(other.map_or("_other_".into(), Into::into));
    }
    let bucket = |name: String| {
        let key = format!(r#""key":{},"#, serde_json::Value::from(&*name));
        (name, if list.is_object() && !is_keyed { key } else { String::new() })
    };
    Ok((
        AggregationKind::Filters(queries),
        Form::Listed { buckets: names.into_iter().map(bucket).collect(), is_keyed },
    ))
}

pub(super) fn missing(compiler: &Compiler, options: &mut Object) -> Parsed {
    let must_not = vec![Query::exists(compiler.mapping, &options.require("field")?.text()?)];
    Ok((AggregationKind::Filters(vec![Bool { must_not, ..Bool::default() }.into()]), Form::Single))
}
