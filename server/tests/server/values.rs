//! Typed fields from the request to the reply: filters, orders, aggregations and mappings.

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::daemon::Daemon;

/// A daemon whose index `shop` has these documents, with the ids a, b, c and so on.
fn shop(mappings: Value, documents: &[&str]) -> (Daemon, TempDir) {
    let data = tempfile::tempdir().unwrap();
    let daemon = Daemon::start(data.path());
    daemon.json(200, "PUT /shop", &json!({ "mappings": mappings }).to_string());
    for (source, id) in documents.iter().zip('a'..) {
        daemon.json(201, &format!("PUT /shop/_doc/{id}?refresh"), source);
    }
    (daemon, data)
}

fn search(daemon: &Daemon, body: Value) -> Value {
    daemon.json(200, "POST /shop/_search", &body.to_string())
}

fn ids(daemon: &Daemon, query: Value) -> String {
    daemon.ids("POST /shop/_search", &json!({ "query": query }).to_string())
}

const LAMPS: [&str; 3] = [
    r#"{"name": "red lamp", "tags": ["a", "a"], "price": 10, "sold": "2024-01-31T23:30:00Z", "new": true}"#,
    r#"{"name": "lamp", "tags": ["a"], "price": 9.99, "sold": "2024-03-01", "n": 9007199254740992}"#,
    r#"{"name": "desk", "tags": ["", "b"], "new": false, "n": 9007199254740993, "size": {"cm": 80}}"#,
];

#[test]
fn filters_find_dynamic_values_exactly() {
    let (daemon, _data) = shop(json!({}), &LAMPS);
    for (query, expected) in [
        (json!({"range": {"price": {"gt": 9.5}}}), "a b"),
        (json!({"range": {"price": {"from": 9.99, "include_lower": false, "to": null}}}), "a"),
        (json!({"term": {"n": 9_007_199_254_740_993_i64}}), "c"),
        (json!({"range": {"n": {"lt": 9_007_199_254_740_993_i64}}}), "b"),
        (json!({"terms": {"price": [10, "9.99", 3], "boost": 2}}), "a b"),
        (json!({"terms": {"tags.keyword": [""]}}), "c"),
        (json!({"term": {"new": false}}), "c"),
        (json!({"term": {"sold": "2024-01-31"}}), "a"),
        (json!({"range": {"sold": {"lte": "2024-02-10||/M"}}}), "a"),
        (
            json!({"range": {"sold": {"gte": "02/2024", "lt": "now", "format": "MM/yyyy", "time_zone": "+01:00"}}}),
            "a b",
        ),
        (json!({"range": {"name.keyword": {"gte": "e", "lt": "m"}}}), "b"),
        (json!({"exists": {"field": "size"}}), "c"),
        (json!({"ids": {"values": ["c", "a", "x"]}}), "a c"),
        (json!({"term": {"_id": "b"}}), "b"),
        (json!({"constant_score": {"filter": {"match": {"name": "lamp"}}}}), "a b"),
        (json!({"range": {"absent": {"gt": 1}}}), ""),
    ] {
        assert_eq!(ids(&daemon, query.clone()), expected, "{query}");
    }
}

#[test]
fn the_order_of_loading_changes_neither_the_mapping_nor_an_answer() {
    let sources = [r#"{"price": 10}"#, r#"{"price": 9.99}"#, r#"{"price": 9007199254740993}"#];
    for order in [[0, 1, 2], [1, 2, 0]] {
        let (daemon, _data) = shop(json!({}), &order.map(|index| sources[index]));
        let mapping = daemon.json(200, "GET /shop/_mapping", "");
        assert_eq!(mapping["shop"]["mappings"]["properties"], json!({"price": {"type": "double"}}));
        let reply =
            search(&daemon, json!({"query": {"range": {"price": {"gt": 9.5}}}, "sort": "price"}));
        let values = [0, 1, 2].map(|hit| reply["hits"]["hits"][hit]["sort"][0].clone());
        assert_eq!(values, [json!(9.99), json!(10.0), json!(9_007_199_254_740_993_i64)]);
    }
}

#[test]
fn pages_of_one_reach_every_document_with_the_missing_one_last() {
    let sources = [r#"{"v": 1}"#, "{}", r#"{"v": 2}"#];
    for kind in ["long", "float", "keyword", "date"] {
        let (daemon, _data) = shop(json!({"properties": {"v": {"type": kind}}}), &sources);
        for (sort, expected) in [
            (json!("v"), "acb"),
            (json!({"v": "desc"}), "cab"),
            (json!({"v": {"missing": "_first"}}), "bac"),
            (json!(["_score", {"_doc": "desc"}]), "cba"),
        ] {
            let (mut body, mut found) = (json!({"size": 1, "sort": sort}), String::new());
            while let Some(hit) =
                search(&daemon, body.clone())["hits"]["hits"].get(0).filter(|_| found.len() < 4)
            {
                found += hit["_id"].as_str().unwrap();
                body["search_after"] = hit["sort"].clone();
            }
            assert_eq!(found, expected, "{body} on {kind}");
        }
    }
}

#[test]
fn a_post_filter_narrows_only_the_hits_and_a_minimum_score_everything() {
    let (daemon, _data) = shop(json!({}), &LAMPS);
    let mut body = json!({"query": {"match": {"name": "lamp"}}, "aggs": {"n": {"value_count": {"field": "price"}}}});
    let best = search(&daemon, body.clone())["hits"]["max_score"].clone();
    for (option, value, id, count) in
        [("post_filter", json!({"term": {"new": true}}), "a", 2), ("min_score", best, "b", 1)]
    {
        body[option] = value;
        let reply = search(&daemon, body.clone());
        assert_eq!(
            (&reply["hits"]["total"]["value"], &reply["hits"]["hits"][0]["_id"]),
            (&json!(1), &json!(id))
        );
        assert_eq!(reply["aggregations"]["n"]["value"], count);
        body[option] = Value::Null;
    }
    let score = |line| daemon.json(200, line, "")["hits"]["hits"][0]["_score"].clone();
    assert_eq!(score("GET /shop/_search?sort=price:desc"), Value::Null);
    assert_eq!(score("GET /shop/_search?sort=price:desc&track_scores"), 1.0);
}

#[test]
fn aggregations_have_the_shapes_of_elasticsearch() {
    let (daemon, _data) = shop(json!({}), &LAMPS);
    let terms = |other, buckets| json!({"doc_count_error_upper_bound": 0, "sum_other_doc_count": other, "buckets": buckets});
    let month =
        |text, key: i64, docs| json!({"key_as_string": text, "key": key, "doc_count": docs});
    let cheap = json!({"range": {"price": {"lt": 10}}});
    for (request, expected) in [
        (
            json!({"terms": {"field": "tags.keyword", "size": 2}, "aggs": {"top": {"max": {"field": "price"}}}}),
            terms(
                1,
                json!([{"key": "a", "doc_count": 2, "top": {"value": 10.0}}, {"key": "", "doc_count": 1, "top": {"value": null}}]),
            ),
        ),
        (
            json!({"terms": {"field": "new", "missing": true, "order": {"_key": "desc"}, "size": 1}}),
            terms(1, json!([{"key": 1, "key_as_string": "true", "doc_count": 2}])),
        ),
        (
            json!({"range": {"field": "price", "ranges": [{"from": 10}, {"to": 10, "key": "cheap"}]}}),
            json!({"buckets": [{"key": "cheap", "to": 10.0, "doc_count": 1}, {"key": "10.0-*", "from": 10.0, "doc_count": 1}]}),
        ),
        (
            json!({"date_range": {"field": "sold", "format": "yyyy", "keyed": true, "ranges": [{"to": "1971"}]}}),
            json!({"buckets": {"*-1971": {"to": 31_536_000_000.0, "to_as_string": "1971", "doc_count": 0}}}),
        ),
        (
            json!({"histogram": {"field": "price", "interval": 5}}),
            json!({"buckets": [{"key": 5.0, "doc_count": 1}, {"key": 10.0, "doc_count": 1}]}),
        ),
        (
            json!({"date_histogram": {"field": "sold", "calendar_interval": "month", "format": "yyyy-MM"}}),
            json!({"buckets": [month("2024-01", 1_704_067_200_000, 1), month("2024-02", 1_706_745_600_000, 0), month("2024-03", 1_709_251_200_000, 1)]}),
        ),
        (json!({"filter": cheap, "meta": {"x": 1}}), json!({"meta": {"x": 1}, "doc_count": 1})),
        (
            json!({"filters": {"filters": {"cheap": cheap}, "other_bucket": true}}),
            json!({"buckets": {"cheap": {"doc_count": 1}, "_other_": {"doc_count": 2}}}),
        ),
        (json!({"missing": {"field": "price"}}), json!({"doc_count": 1})),
        (
            json!({"stats": {"field": "size.cm"}}),
            json!({"count": 1, "min": 80.0, "max": 80.0, "avg": 80.0, "sum": 80.0}),
        ),
        (
            json!({"max": {"field": "sold"}}),
            json!({"value": 1_709_251_200_000.0, "value_as_string": "2024-03-01T00:00:00.000Z"}),
        ),
        (json!({"cardinality": {"field": "n"}}), json!({"value": 2})),
        (json!({"sum": {"field": "absent"}}), json!({"value": 0.0})),
    ] {
        let reply = search(&daemon, json!({"size": 0, "aggs": {"it": request}}));
        assert_eq!(reply["aggregations"]["it"], expected, "{request}");
    }
}

#[test]
fn a_wrong_request_is_told_what_is_wrong() {
    let (daemon, _data) = shop(json!({}), &LAMPS);
    let aggs = |request| json!({"aggs": {"it": request}});
    for (body, expected) in [
        (json!({"query": {"term": {"price": "cheap"}}}), "[cheap] is not a double"),
        (json!({"query": {"range": {"sold": {"gt": "today"}}}}), "strict_date_optional_time"),
        (json!({"query": {"range": {"sold": {"time_zone": "Mars"}}}}), "Mars"),
        (json!({"sort": "name"}), "use [name.keyword]"),
        (json!({"sort": "absent"}), "unmapped_type"),
        (json!({"sort": "price", "search_after": [1, 2]}), "2 values"),
        (aggs(json!({"avg": {"field": "tags.keyword"}})), "holds keywords"),
        (aggs(json!({"histogram": {"field": "price", "interval": 1e-9}})), "65536 buckets"),
        (aggs(json!({"histogram": {"field": "n", "interval": 1e-300}})), "off the histogram"),
        (aggs(json!({"geo_bounds": {}})), "geo_bounds"),
    ] {
        let reply = daemon.text(400, "POST /shop/_search", &body.to_string());
        assert!(reply.contains(expected), "{body}: {reply}");
    }
}

#[test]
fn options_and_templates_decide_what_is_indexed() {
    let mappings = json!({
        "dynamic_templates": [{"labels": {"path_match": "meta.*", "match_mapping_type": "string", "mapping": {"type": "keyword"}}}],
        "properties": {
            "code": {"type": "keyword", "ignore_above": 3, "null_value": "nil", "copy_to": ["all"]},
            "note": {"type": "text", "index": false},
            "small": {"type": "byte", "fields": {"raw": {"type": "keyword"}}},
            "loose": {"type": "long", "ignore_malformed": true},
            "blob": {"type": "object", "enabled": false},
            "fixed": {"dynamic": "strict", "properties": {}},
        },
    });
    let sources = [
        r#"{"code": "long one", "note": "x", "small": "7", "blob": [1, {"k": "v"}], "meta": {"k": "A B"}}"#,
        r#"{"code": null, "loose": ["many", 3.7]}"#,
    ];
    let (daemon, _data) = shop(mappings.clone(), &sources);
    for (field, value, expected) in [
        ("code", "long one", ""),
        ("all", "long", "a"),
        ("code", "nil", "b"),
        ("note", "x", ""),
        ("small.raw", "7", "a"),
        ("loose", "3", "b"),
        ("blob.k", "v", ""),
        ("meta.k", "A B", "a"),
    ] {
        assert_eq!(ids(&daemon, json!({"term": {field: value}})), expected, "{field}");
    }
    for (source, expected) in
        [(r#"{"small": 128}"#, "mapped as byte"), (r#"{"fixed": {"x": 1}}"#, "strict")]
    {
        assert!(daemon.text(400, "PUT /shop/_doc/z", source).contains(expected), "{source}");
    }
    let added = |kind| json!({"properties": {"late": {"type": kind}}}).to_string();
    daemon.json(200, "PUT /shop/_mapping", &added("date"));
    assert!(daemon.text(400, "PUT /shop/_mapping", &added("long")).contains("from date to long"));
    let shown = daemon.json(200, "GET /shop/_mapping", "")["shop"]["mappings"].take();
    assert_eq!(shown["dynamic_templates"], mappings["dynamic_templates"]);
    for (name, definition) in mappings["properties"].as_object().unwrap() {
        assert_eq!(shown["properties"][name], *definition);
    }
}

#[test]
fn a_keyword_scores_one_and_a_boolean_by_its_rarity_among_live_documents() {
    let sources =
        [r#"{"k": "x", "b": true}"#, r#"{"b": false}"#, r#"{"b": false}"#, r#"{"b": true}"#];
    let (daemon, _data) = shop(json!({}), &sources);
    daemon.json(200, "DELETE /shop/_doc/d?refresh", "");
    let bm25 = |holders: f64| (1.0 + (3.5 - holders) / (holders + 0.5)).ln() / 2.2;
    for (query, expected) in [
        (json!({"term": {"k.keyword": "x"}}), 1.0),
        (json!({"match": {"k.keyword": {"query": "x", "boost": 2}}}), 2.0),
        (json!({"term": {"b": true}}), bm25(1.0)),
        (json!({"match": {"b": "false"}}), bm25(2.0)),
        (json!({"bool": {"filter": [{"term": {"b": true}}, {"term": {"k.keyword": "x"}}]}}), 0.0),
    ] {
        let score =
            search(&daemon, json!({ "query": query }))["hits"]["hits"][0]["_score"].as_f64();
        assert!((score.unwrap() - expected).abs() < 1e-6, "{query} scores {score:?}");
    }
}

#[test]
fn a_text_without_words_exists() {
    let long = json!({"t": "-".repeat(300)}).to_string();
    let sources = [r#"{"t": "the"}"#, r#"{"t": ""}"#, r#"{"t": null}"#, r#"{"t": 7}"#, "{}", &long];
    for text in [json!({"t": {"type": "text", "analyzer": "english"}}), json!({})] {
        let (daemon, _data) = shop(json!({ "properties": text }), &sources);
        for step in ["POST /shop/_forcemerge", "POST /shop/_verify"] {
            assert_eq!(ids(&daemon, json!({"exists": {"field": "t"}})), "a b d f");
            assert_eq!(ids(&daemon, json!({"term": {"t": 0}})), "");
            daemon.json(200, step, "");
        }
    }
}

#[test]
fn the_maximum_score_is_that_of_all_matches_or_is_not_given() {
    let (daemon, _data) = shop(json!({}), &LAMPS);
    let max = |rest: &str| {
        let line = format!("GET /shop/_search?q=name:lamp&size=1{rest}");
        daemon.json(200, &line, "")["hits"]["max_score"].as_f64()
    };
    assert!(max("").is_some());
    assert_eq!(max("&sort=price:desc&track_scores"), max(""));
    assert_eq!(max("&sort=_score,price"), max(""));
    assert_eq!(max("&sort=price:desc,_score"), None);
}

#[test]
fn a_normalizer_applies_to_values_and_to_queries_also_after_a_restart() {
    let data = tempfile::tempdir().unwrap();
    let plain = json!({"type": "keyword", "normalizer": "plain"});
    let body = json!({
        "settings": {"analysis": {"normalizer": {"plain": {"filter": ["lowercase", "asciifolding"]}}}},
        "mappings": {
            "dynamic_templates": [{"strings": {"match_mapping_type": "string", "mapping": plain}}],
            "properties": {"low": {"type": "keyword", "normalizer": "lowercase"}, "raw": {"type": "keyword"}},
        },
    });
    let mut daemon = Daemon::start(data.path());
    daemon.json(200, "PUT /shop", &body.to_string());
    daemon.json(201, "PUT /shop/_doc/a", r#"{"k": "Öko Haus", "low": ["Öko", ""], "raw": "A*b"}"#);
    daemon.terminate();
    let daemon = Daemon::start(data.path());
    daemon.json(201, "PUT /shop/_doc/b?refresh", r#"{"k": "OKO haus", "low": "oko", "raw": "ab"}"#);
    for (query, expected) in [
        (json!({"term": {"k": "ÖKO HAUS"}}), "a b"),
        (json!({"terms": {"low": ["ÖKO"]}}), "a"),
        (json!({"term": {"low": ""}}), "a"),
        (json!({"match": {"k": "Oko Haus"}}), "a b"),
        (json!({"prefix": {"k": "ÖK"}}), "a b"),
        (json!({"wildcard": {"low": "O?O"}}), "b"),
        (json!({"range": {"low": {"gte": "O", "lt": "P"}}}), "b"),
        (json!({"term": {"raw": {"value": "a*B", "case_insensitive": true}}}), "a"),
    ] {
        assert_eq!(ids(&daemon, query.clone()), expected, "{query}");
    }
    let facet = search(&daemon, json!({"aggs": {"k": {"terms": {"field": "k"}}}}));
    assert_eq!(facet["aggregations"]["k"]["buckets"], json!([{"key": "oko haus", "doc_count": 2}]));
    assert_eq!(
        daemon.json(200, "GET /shop/_mapping", "")["shop"]["mappings"]["properties"]["k"],
        plain
    );
}

#[test]
fn half_and_scaled_floats_are_rounded_as_their_types_say() {
    let fields = json!({"h": {"type": "half_float"}, "s": {"type": "scaled_float", "scaling_factor": 100.0}});
    let sources = [r#"{"h": 9.99, "s": 9.994}"#, r#"{"h": 2049, "s": 9.996}"#];
    let (daemon, _data) = shop(json!({ "properties": fields }), &sources);
    let hits = search(&daemon, json!({"sort": ["h", "s"]}))["hits"]["hits"].take();
    assert_eq!(
        [&hits[0]["sort"], &hits[1]["sort"]],
        [&json!([9.9921875, 9.99]), &json!([2048.0, 10.0])]
    );
    for (query, expected) in [
        (json!({"term": {"h": 9.99}}), "a"),
        (json!({"range": {"h": {"lte": 9.99}}}), "a"),
        (json!({"term": {"s": 9.996}}), "b"),
        (json!({"range": {"s": {"gte": 9.991}}}), "b"),
    ] {
        assert_eq!(ids(&daemon, query.clone()), expected, "{query}");
    }
    daemon.json(400, "PUT /shop/_doc/c", r#"{"h": 65520}"#);
    assert_eq!(
        daemon.json(200, "GET /shop/_mapping", "")["shop"]["mappings"]["properties"],
        fields
    );
}
