//! Reads the aggregations `histogram` and `date_histogram`.

use nostos_engine::{
    AggregationKind, BucketOrder, CalendarUnit, FieldKind, Histogram, Input, Interval, Number,
    Scale,
};

use super::{Column, Form, buckets, input};
use crate::query::Compiler;
use crate::{Error, Json, Object, Result};

const UNITS: [(&str, &str, CalendarUnit); 8] = [
    ("second", "1s", CalendarUnit::Second),
    ("minute", "1m", CalendarUnit::Minute),
    ("hour", "1h", CalendarUnit::Hour),
    ("day", "1d", CalendarUnit::Day),
    ("week", "1w", CalendarUnit::Week),
    ("month", "1M", CalendarUnit::Month),
    ("quarter", "1q", CalendarUnit::Quarter),
    ("year", "1y", CalendarUnit::Year),
];
const MILLIS: [(&str, i64); 5] =
    [("ms", 1), ("s", 1000), ("m", 60_000), ("h", 3_600_000), ("d", 86_400_000)];

pub(super) fn of_numbers(
    compiler: &Compiler,
    options: &mut Object,
) -> Result<(AggregationKind, Form)> {
    let double = |json: &Json| {
        Number::parse(&json.text()?).map(Number::as_f64).ok_or_else(|| json.wrong("a number"))
    };
    let given = options.require("interval")?;
    let interval = Some(double(&given)?)
        .filter(|&interval| interval > 0.0)
        .ok_or_else(|| given.wrong("above 0"))?;
    let scale = Scale::Numbers { interval, offset: options.get("offset", double)?.unwrap_or(0.0) };
    histogram(input(compiler, options)?, scale, options)
}

pub(super) fn of_dates(
    compiler: &Compiler,
    options: &mut Object,
) -> Result<(AggregationKind, Form)> {
    let interval = match (options.take("calendar_interval"), options.take("fixed_interval")) {
        (Some(json), None) => {
            let text = json.text()?;
            let unit = UNITS.iter().find(|(long, short, _)| *long == text || *short == text);
            Interval::Calendar(
                unit.ok_or_else(|| json.wrong("one unit, such as \"day\" or \"1M\""))?.2,
            )
        }
        (None, Some(json)) => Interval::Fixed(
            Some(millis(&json)?)
                .filter(|&millis| millis > 0)
                .ok_or_else(|| json.wrong("above 0"))?,
        ),
        _ => {
            return Err(Error::argument(
                "[date_histogram] needs one of [calendar_interval] and [fixed_interval]",
            ));
        }
    };
    let (input, mut column) = input(compiler, options)?;
    column.kind = Some(FieldKind::Date);
    let (zone, offset) = (column.dates.zone.clone(), options.get("offset", millis)?.unwrap_or(0));
    histogram((input, column), Scale::Dates { interval, zone, offset }, options)
}

/// Reads a time such as `90m` or `-6h`.
fn millis(json: &Json) -> Result<i64> {
    let text = json.text()?;
    let mut units = MILLIS.iter().chain(&[("", 1)]);
    let millis = units.find_map(|(unit, millis)| {
        Some(i64::from(text.strip_suffix(unit)?.parse::<i32>().ok()?) * millis)
    });
    millis.ok_or_else(|| json.wrong("a time such as \"90m\", in ms, s, m, h or d"))
}

fn histogram(
    (input, column): (Input, Column),
    scale: Scale,
    options: &mut Object,
) -> Result<(AggregationKind, Form)> {
    let bounds = |json: &Json| {
        let (mut bounds, read) = (json.object()?, |json: &Json| column.read_number(json));
        let read = [bounds.get("min", read)?, bounds.get("max", read)?];
        bounds.finish().map(|()| read)
    };
    let histogram = Histogram {
        scale,
        min_docs: options.get("min_doc_count", Json::count)?.unwrap_or(0),
        extended_bounds: options.get("extended_bounds", bounds)?.unwrap_or_default(),
    };
    let order = options
        .get("order", |json| buckets::order(json, &[]))?
        .and_then(|order| order.first().copied());
    let is_keyed = options.get("keyed", Json::flag)?.unwrap_or(false);
    let form =
        Form::Histogram { column, is_keyed, order: order.unwrap_or((BucketOrder::Key, false)) };
    Ok((AggregationKind::Histogram(input, histogram), form))
}
