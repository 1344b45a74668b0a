//! Seeded documents with values of every type, and filters, orders and aggregations on them.

use std::ops::Bound;

use fastrand::Rng;
use nostos_engine::{
    Aggregation, AggregationKind, Bool, BucketOrder, CalendarUnit, Figure, Filter, Histogram,
    Input, Interval, Mapping, Missing, Number, Query, Scale, Selection, Sort, SortBy, SortMode,
    Terms, Value, Zone,
};
use serde_json::json;

/// Each field, the documents in a hundred that have it, and the most values that one has.
const FIELDS: [(&str, u32, usize); 7] = [
    ("stock", 100, 1),
    ("price", 90, 1),
    ("sizes", 70, 4),
    ("when", 95, 1),
    ("big", 3, 2),
    ("brand", 85, 1),
    ("tag", 60, 3),
];
const NUMBER_FIELDS: usize = 5;

/// The fields of [`crate::random::mapping`], and some more. `price` and `big` are dynamic.
pub fn mapping() -> Mapping {
    let mut body = crate::random::mapping().to_json();
    for (name, kind) in
        [("stock", "short"), ("sizes", "float"), ("when", "date"), ("brand", "keyword")]
    {
        body["mappings"]["properties"][name] = json!({ "type": kind });
    }
    Mapping::parse(&body).expect("a valid mapping")
}

fn pick<T: Clone>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())].clone()
}

fn number(rng: &mut Rng, field: &str) -> Number {
    let fraction = |value| Number::from_f64(value).expect("a finite number");
    match field {
        "stock" => (3 * rng.i64(-5..20)).into(),
        "price" => fraction(f64::from(rng.u32(100..20_000)) / 100.0),
        "sizes" => fraction(f64::from(rng.i32(-4..24)) / 2.0),
        "when" => (1_700_000_000_000 + rng.i64(0..20_000_000_000)).into(),
        _ => (pick(rng, &[1 << 53, -1 << 53, 0]) + rng.i64(0..4)).into(),
    }
}

fn keyword(rng: &mut Rng) -> String {
    if rng.u8(..50) == 0 {
        String::new()
    } else {
        format!("w{}", 2000_f64.powf(rng.f64().powi(2)) as u32)
    }
}

fn value(rng: &mut Rng, field: &str) -> Value {
    match field {
        "brand" | "tag" => Value::Text(keyword(rng)),
        _ => Value::Number(number(rng, field)),
    }
}

/// A document with a short text, and values.
pub fn document(rng: &mut Rng) -> String {
    let mut source: serde_json::Value = crate::random::document(rng, 5).parse().expect("JSON");
    for (field, percent, most) in FIELDS {
        let count = if rng.u32(..100) < percent { rng.usize(1..=most) } else { 0 };
        let values = (0..count).map(|_| match value(rng, field) {
            Value::Text(text) => json!(text),
            Value::Number(number) => number.to_string().parse().expect("JSON"),
        });
        source[field] = values.collect();
    }
    source.to_string()
}

fn bound<T>(rng: &mut Rng, value: impl FnOnce(&mut Rng) -> T) -> Bound<T> {
    match rng.u8(..5) {
        0 => Bound::Unbounded,
        1 | 2 => Bound::Included(value(rng)),
        _ => Bound::Excluded(value(rng)),
    }
}

fn filter(rng: &mut Rng) -> Filter {
    let (field, words) =
        (pick(rng, &FIELDS[..NUMBER_FIELDS]).0, pick(rng, &["brand", "tag", "text"]).to_owned());
    let range = |rng: &mut Rng| {
        (bound(rng, |rng| number(rng, field)), bound(rng, |rng| number(rng, field)))
    };
    let point = |number| (Bound::Included(number), Bound::Included(number));
    let count = pick(rng, &[1, 2, 5, 60]);
    match rng.u8(..10) {
        0..4 => Filter::Numbers { field: field.to_owned(), ranges: vec![range(rng)] },
        4 => Filter::Numbers {
            field: field.to_owned(),
            ranges: (0..count).map(|_| point(number(rng, field))).collect(),
        },
        5 | 6 => Filter::Terms { field: words, terms: (0..count).map(|_| keyword(rng)).collect() },
        7 => Filter::TermRange { field: words, range: (bound(rng, keyword), bound(rng, keyword)) },
        8 => Filter::Exists(vec![pick(rng, &[field, "title", "rare", "tag"]).to_owned()]),
        _ => Filter::Ids((0..count).map(|_| format!("doc-{}", rng.usize(..300))).collect()),
    }
}

/// A query in which words and filters are mixed.
pub fn query(rng: &mut Rng) -> Query {
    let depth = rng.u32(..3);
    match rng.u8(..8) {
        0 => Query::All,
        1 | 2 => {
            let must = vec![crate::random::query(rng, depth)];
            Bool { must, filter: vec![filter(rng).into()], ..Bool::default() }.into()
        }
        _ => {
            let mut query = crate::random::query(rng, depth);
            mix(rng, &mut query);
            query
        }
    }
}

fn mix(rng: &mut Rng, query: &mut Query) {
    match query {
        Query::Bool(Bool { must, filter, should, must_not, .. }) => {
            [must, filter, should, must_not]
                .into_iter()
                .flatten()
                .for_each(|inner| mix(rng, inner));
        }
        Query::Boost { query, .. } => mix(rng, query),
        _ if rng.bool() => *query = filter(rng).into(),
        _ => {}
    }
    if rng.u8(..12) == 0 {
        *query = query.clone().constant();
    }
}

/// An order of up to three keys, that starts at the beginning.
pub fn selection(rng: &mut Rng) -> Selection {
    let sort = |rng: &mut Rng| {
        let (index, choice) = (rng.usize(..FIELDS.len()), rng.u8(..10));
        let field = FIELDS[index].0;
        if choice < 4 {
            let by = if choice < 2 { SortBy::Score } else { SortBy::Id };
            return Sort { descending: rng.bool(), ..Sort::new(by) };
        }
        let modes = [SortMode::Min, SortMode::Max, SortMode::Sum, SortMode::Avg, SortMode::Median];
        let mode =
            Some(pick(rng, &modes[..if index < 4 { 5 } else { 2 }])).filter(|_| rng.u8(..3) == 0);
        let missing = [Missing::Last, Missing::First, Missing::As(value(rng, field))];
        Sort {
            by: SortBy::Field(field.to_owned()),
            descending: rng.bool(),
            missing: pick(rng, &missing),
            mode,
        }
    };
    let mut selection =
        Selection::sorted((0..pick(rng, &[0, 1, 1, 1, 2, 2, 3])).map(|_| sort(rng)).collect());
    selection.track_scores = rng.bool();
    selection.min_score = (rng.u8(..6) == 0).then(|| pick(rng, &[0.5, 1.0, 2.0]));
    selection
}

/// An aggregation with up to `depth` levels below it.
pub fn aggregation(rng: &mut Rng, depth: u32) -> Aggregation {
    let choice = if depth == 0 { rng.u8(..7) } else { rng.u8(3..9) };
    let field = match choice {
        0 | 6 => pick(rng, &FIELDS[..NUMBER_FIELDS]).0,
        5 => pick(rng, &FIELDS[..4]).0,
        // Fields with few values keep the oracle's lists of buckets short.
        3 | 4 if depth > 0 => pick(rng, &["stock", "sizes", "big", "brand", "tag"]),
        _ => pick(rng, &FIELDS).0,
    };
    let input =
        Input { field: field.to_owned(), missing: (rng.u8(..4) == 0).then(|| value(rng, field)) };
    let count = if depth == 0 { 0 } else { rng.usize(..3) };
    let children: Vec<_> = (0..count).map(|_| aggregation(rng, depth - 1)).collect();
    let edge = |rng: &mut Rng| (rng.u8(..4) > 0).then(|| number(rng, field));
    let kind = match choice {
        0 => AggregationKind::Stats(input),
        1 => AggregationKind::Count(input),
        2 => AggregationKind::Cardinality(input),
        3 | 4 => AggregationKind::Terms(input, terms(rng, field, &children)),
        5 => {
            let (min_docs, extended_bounds) = (pick(rng, &[0, 0, 1, 3]), [edge(rng), edge(rng)]);
            AggregationKind::Histogram(
                input,
                Histogram { scale: scale(rng, field), min_docs, extended_bounds },
            )
        }
        6 => AggregationKind::Ranges(input, (0..3).map(|_| [edge(rng), edge(rng)]).collect()),
        _ => AggregationKind::Filters((0..rng.usize(1..3)).map(|_| query(rng)).collect()),
    };
    Aggregation { kind, children }
}

fn terms(rng: &mut Rng, field: &str, children: &[Aggregation]) -> Terms {
    let mut criteria = vec![BucketOrder::Docs, BucketOrder::Docs, BucketOrder::Key];
    for (index, child) in children.iter().enumerate() {
        if let AggregationKind::Stats(_)
        | AggregationKind::Count(_)
        | AggregationKind::Cardinality(_) = child.kind
        {
            criteria.push(BucketOrder::Child(
                index,
                pick(rng, &[Figure::Avg, Figure::Max, Figure::Sum]),
            ));
        }
    }
    let values = |rng: &mut Rng, count| (0..count).map(|_| value(rng, field)).collect();
    Terms {
        size: pick(rng, &[1, 5, 12]),
        order: (0..rng.usize(1..3)).map(|_| (pick(rng, &criteria), rng.bool())).collect(),
        min_docs: if field == "stock" || field == "big" { rng.u64(..3) } else { rng.u64(1..3) },
        include: (rng.u8(..8) == 0).then(|| values(rng, 20)),
        exclude: values(rng, 2),
    }
}

fn scale(rng: &mut Rng, field: &str) -> Scale {
    if field != "when" {
        return Scale::Numbers {
            interval: pick(rng, &[7.3, 10.0, 50.0]),
            offset: pick(rng, &[0.0, 1.5]),
        };
    }
    let calendar = [CalendarUnit::Week, CalendarUnit::Month].map(Interval::Calendar);
    Scale::Dates {
        interval: pick(rng, &[calendar[0], calendar[1], Interval::Fixed(864_000_000)]),
        zone: Zone::parse(pick(rng, &["UTC", "Europe/Berlin", "-09:30"])).expect("a zone"),
        offset: pick(rng, &[0, 21_600_000]),
    }
}
