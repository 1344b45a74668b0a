//! Random indexes, documents and requests.

use fastrand::Rng;
use serde_json::{Value, json};

const TEXTS: [&str; 4] = ["title", "body", "body", "rare"];
const NUMBERS: [&str; 6] = ["count", "price", "mixed", "digits", "when", "flag"];
const KEYWORDS: [&str; 3] = ["tag", "rare.keyword", "code"];

fn pick<'a>(rng: &mut Rng, all: &[&'a str]) -> &'a str {
    all[rng.usize(..all.len())]
}

fn some<T>(rng: &mut Rng, most: usize, mut one: impl FnMut(&mut Rng) -> T) -> Vec<T> {
    (0..rng.usize(1..=most)).map(|_| one(rng)).collect()
}

/// Adds each member of `optional` to `object`, one time in `odds`.
fn with(rng: &mut Rng, mut object: Value, odds: u8, optional: Value) -> Value {
    for (name, value) in optional.as_object().unwrap() {
        if rng.u8(..odds) == 0 {
            object[name] = value.clone();
        }
    }
    object
}

/// Short words are common. Long ones are rare, and have many neighbours.
fn word(rng: &mut Rng) -> String {
    some(rng, 5, |rng| pick(rng, &["a", "a", "b", "c"])).concat()
}

fn words(rng: &mut Rng, most: usize) -> String {
    some(rng, most, word).join(" ")
}

fn date(rng: &mut Rng) -> String {
    format!("2024-{:02}-{:02}T{:02}:30:00Z", rng.u8(1..=12), rng.u8(1..=28), rng.u8(..24))
}

/// There are few, so that many are equally near.
fn vector(rng: &mut Rng) -> Value {
    json!([rng.i8(-2..3), rng.i8(-2..3), 0.7])
}

fn weights(rng: &mut Rng, most: f32) -> Value {
    Value::from_iter(some(rng, 4, |rng| (word(rng), most * (0.01 + rng.f32()))))
}

fn knn(rng: &mut Rng, depth: u8) -> Value {
    let knn = json!({"field": "place", "query_vector": vector(rng)});
    let options = json!({"k": rng.u8(1..30), "filter": query(rng, depth), "boost": 0.4});
    let knn = with(rng, knn, 2, options);
    with(rng, knn, 5, json!({"similarity": 0.9}))
}

pub fn fusion(rng: &mut Rng, depth: u8) -> Value {
    let retrievers = some(rng, 3, |rng| match rng.u8(..4) {
        0 if depth > 0 => fusion(rng, depth - 1),
        1 => json!({"knn": knn(rng, 0)}),
        _ => {
            let standard = json!({"query": query(rng, 1)});
            json!({"standard": with(rng, standard, 5, json!({"min_score": 0.3, "sort": "mixed"}))})
        }
    });
    let options = json!({"rank_window_size": rng.u8(1..40), "filter": query(rng, 0)});
    json!({"rrf": with(rng, json!({"retrievers": retrievers}), 3, options)})
}

pub fn index(rng: &mut Rng) -> Value {
    let analysis = json!({
        "filter": {"same": {"type": "synonym", "synonyms": ["a, bcb, ccc", "b, c", "ab, c a"]}},
        "analyzer": {"wide": {"tokenizer": "standard", "filter": ["same"]}},
    });
    let rank = json!({"static_rank": {"field": "count", "weight": 0.05}});
    let similarity = pick(rng, &["cosine", "l2_norm", "max_inner_product"]);
    let properties = json!({
        "title": {"type": "text", "analyzer": "standard", "search_analyzer": "wide"},
        "body": {"type": "text"},
        "tag": {"type": "keyword"},
        "count": {"type": "long"},
        "price": {"type": "double"},
        "when": {"type": "date"},
        "sparse": {"type": "sparse_vector"},
        "place": {"type": "dense_vector", "dims": 3, "similarity": similarity},
    });
    let settings = with(rng, json!({"analysis": analysis}), 4, rank);
    let strings =
        json!({"match": "code", "match_mapping_type": "string", "mapping": {"type": "keyword"}});
    let mappings = json!({"properties": properties, "dynamic_templates": [{"codes": strings}]});
    json!({"settings": settings, "mappings": mappings})
}

/// The columns differ in which dynamic fields they have, and in the types of those.
pub fn document(rng: &mut Rng, column: usize) -> Value {
    let price = |rng: &mut Rng| (rng.f64() - 0.3) * [1e-9, 10.0, 10.0, 1e15][rng.usize(..4)];
    let mut members = json!({
        "title": words(rng, 5),
        "tag": some(rng, 2, word),
        "count": some(rng, 2, |rng| rng.i64(-5..40)),
        "price": some(rng, 2, price),
        "when": date(rng),
        "place": vector(rng),
        "sparse": weights(rng, [1e-3, 3.0, 1e6][column % 3]),
        "code": if column == 0 { json!(word(rng)) } else { json!(rng.u8(..20)) },
        "mixed": some(rng, 3, |rng| if column == 1 { json!(rng.f32() * 9.0) } else { json!(rng.u8(..9)) }),
        "digits": if column == 1 { json!(rng.u8(..20).to_string()) } else { json!(rng.u8(..20)) },
    });
    if column.is_multiple_of(2) {
        (members["rare"], members["flag"]) = (json!(words(rng, 3)), json!(rng.u8(..3) == 0));
    }
    let body = words(rng, [12, 90, 3][column % 3]);
    let document = with(rng, json!({"body": body}), 2, members.clone());
    with(rng, document, 2, members)
}

pub fn query(rng: &mut Rng, depth: u8) -> Value {
    let (field, one, text) = (pick(rng, &TEXTS), word(rng), words(rng, 3));
    let most = json!({"max_expansions": rng.u8(1..6)});
    let boost = json!({"boost": ([0.0, 1e-7, 0.3, 2.5, 1e9][rng.usize(..5)])});
    let queries = |rng: &mut Rng| some(rng, 3, |rng| query(rng, depth - 1));
    match rng.u8(..if depth == 0 { 16 } else { 25 }) {
        0 => json!({"match_all": {}}),
        1 | 2 => json!({"match": {field: with(rng, json!({"query": text}), 2, boost)}}),
        3 => json!({"match": {field: {"query": text, "operator": "and"}}}),
        4 => json!({"match_phrase": {field: {"query": text, "slop": rng.u8(..3)}}}),
        5 => {
            let options = json!({"query": text, "slop": rng.u8(..3)});
            json!({"match_phrase_prefix": {field: with(rng, options, 2, most)}})
        }
        6 => {
            let options = json!({"value": one, "fuzziness": rng.u8(1..3)});
            json!({"fuzzy": {pick(rng, &[field, "tag"]): with(rng, options, 2, most)}})
        }
        7 => {
            json!({"match": {field: with(rng, json!({"query": text, "fuzziness": "AUTO"}), 2, most)}})
        }
        8 | 9 => {
            let kinds = ["best_fields", "cross_fields", "cross_fields", "phrase", "bool_prefix"];
            let fields = ["title^2", "body", "rare"];
            let options = json!({"query": text, "fields": fields, "type": pick(rng, &kinds)});
            json!({"multi_match": with(rng, options, 2, json!({"tie_breaker": 0.3}))})
        }
        10 => json!({"term": {"flag": rng.bool()}}),
        11 => json!({"wildcard": {field: format!("{one}*b")}}),
        12 => json!({"range": {pick(rng, &NUMBERS[..4]): {"gte": rng.u8(..9), "lt": 20.5}}}),
        13 => json!({"exists": {"field": pick(rng, &["rare", "title", "flag", "digits"])}}),
        14 => match rng.u8(..3) {
            0 => json!({"ids": {"values": some(rng, 30, |rng| rng.u8(..60).to_string())}}),
            1 => json!({"terms": {pick(rng, &KEYWORDS): some(rng, 4, word)}}),
            _ => json!({"query_string": {"query": format!("\"{text}\"~1 OR {one}~1 OR -b*")}}),
        },
        17 | 18 => json!({"knn": knn(rng, depth - 1)}),
        15 => json!({"sparse_vector": {"field": "sparse", "query_vector": weights(rng, 2.0)}}),
        19 => json!({"constant_score": {"filter": query(rng, depth - 1), "boost": 1.5}}),
        16 => {
            json!({"dis_max": {"queries": queries(rng), "tie_breaker": f32::from(rng.u8(..3)) / 4.0}})
        }
        _ => {
            let others = json!({"must": query(rng, depth - 1), "filter": query(rng, depth - 1),
                "must_not": query(rng, depth - 1), "minimum_should_match": rng.u8(..3)});
            let clauses = json!({"should": queries(rng)});
            let clauses = with(rng, clauses, 4, others);
            json!({"bool": with(rng, clauses, 4, boost)})
        }
    }
}

pub fn sort_key(rng: &mut Rng) -> Value {
    let order = json!({"order": pick(rng, &["asc", "desc"])});
    match rng.u8(..6) {
        0 => json!({"_score": order}),
        1 => json!({"_doc": order}),
        2 => {
            let options = json!({"missing": pick(rng, &["_first", "ab"]), "mode": "max"});
            json!({pick(rng, &KEYWORDS): with(rng, order, 2, options)})
        }
        _ => {
            let mode = pick(rng, &["min", "sum", "avg", "median"]);
            let options = json!({"missing": pick(rng, &["_first", "1"]), "mode": mode});
            json!({pick(rng, &NUMBERS): with(rng, order, 2, options)})
        }
    }
}

fn input(rng: &mut Rng, fields: &[&str]) -> Value {
    let field = json!({"field": pick(rng, fields)});
    with(rng, field, 4, json!({"missing": "1"}))
}

fn terms(rng: &mut Rng, fields: &[&str]) -> Value {
    let by = pick(rng, &["_count", "_key", "figures.avg", "figures.sum", "distinct", "part"]);
    let order = json!([{by: pick(rng, &["asc", "desc"])}, {"_count": "desc"}]);
    let options = json!({"size": rng.u8(1..5), "order": order, "min_doc_count": rng.u8(..3)});
    let terms = input(rng, fields);
    let terms = with(rng, terms, 2, options);
    let lists = json!({"include": ["1", "2", "3"], "exclude": ["1"]});
    let lists = match terms["field"].as_str() {
        Some("tag") => json!({"include": some(rng, 20, word), "exclude": some(rng, 3, word)}),
        _ => lists,
    };
    with(rng, terms, 8, lists)
}

fn aggregation(rng: &mut Rng, depth: u8) -> Value {
    let any = [&KEYWORDS[..], &KEYWORDS, &NUMBERS, &["unknown"]].concat();
    let empty = json!({"min_doc_count": rng.u8(..3), "extended_bounds": {"min": -20, "max": 60}});
    let mut own = match rng.u8(..10) {
        0 => return json!({pick(rng, &["stats", "sum", "avg", "min"]): input(rng, &NUMBERS)}),
        1 => return json!({pick(rng, &["cardinality", "value_count"]): input(rng, &any)}),
        2 => {
            let options = json!({"field": pick(rng, &["count", "mixed"]), "interval": 7.5});
            json!({"histogram": with(rng, options, 2, empty)})
        }
        3 => {
            let zone = pick(rng, &["UTC", "-03:30", "Europe/Athens"]);
            let (kind, length) =
                [("calendar_interval", "month"), ("fixed_interval", "45d")][rng.usize(..2)];
            json!({"date_histogram": {"field": "when", kind: length, "time_zone": zone}})
        }
        4 => {
            let ranges = json!([{"to": 3}, {"from": 2, "to": 9}, {"from": 1e20}]);
            json!({"range": {"field": pick(rng, &NUMBERS[..4]), "ranges": ranges}})
        }
        5 => {
            json!({"filters": {"filters": some(rng, 3, |rng| query(rng, 1)), "other_bucket": true}})
        }
        6 => json!({"missing": {"field": pick(rng, &any)}}),
        _ => json!({"terms": terms(rng, &any)}),
    };
    own["aggs"] = json!({
        "figures": {"stats": input(rng, &NUMBERS)},
        "distinct": {"cardinality": input(rng, &any)},
        "part": {"filter": query(rng, 0)},
    });
    if depth > 0 && rng.bool() {
        own["aggs"]["inner"] = aggregation(rng, depth - 1);
    }
    own
}

pub fn request(rng: &mut Rng) -> Value {
    let marked =
        json!({"highlight_query": query(rng, 0), "no_match_size": 10, "fragment_size": 12});
    let fields = json!({"fields": {"body": {}, "title": {}, "rare": {}, "digits": {}}});
    let options = json!({
        "from": rng.u8(..30),
        "size": ([0, 0, 1, 3, 200][rng.usize(..5)]),
        "sort": some(rng, 3, sort_key),
        "track_scores": true,
        "track_total_hits": ([json!(true), json!(false), json!(rng.u8(..60))][rng.usize(..3)]),
        "highlight": with(rng, fields, 3, marked),
        "aggs": {"one": aggregation(rng, 2), "two": aggregation(rng, 0)},
        "_source": ([json!(false), json!(["t*"])][rng.usize(..2)]),
    });
    let rarer = json!({
        "min_score": rng.f32() * 2.0,
        "post_filter": query(rng, 1),
        "explain": true,
        "version": true,
        "exhaustive": true,
    });
    let body = match rng.u8(..12) {
        0 => json!({"knn": knn(rng, 1)}),
        1 => json!({"knn": some(rng, 2, |rng| knn(rng, 0)), "query": query(rng, 1)}),
        _ => json!({"query": query(rng, 2)}),
    };
    let body = with(rng, body, 3, options);
    with(rng, body, 6, rarer)
}
