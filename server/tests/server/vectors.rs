//! Dense vectors and `knn`.

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::daemon::Daemon;

/// Four points on a line, at 0, 1, 2 and 3.
fn points() -> (Daemon, TempDir) {
    let data = tempfile::tempdir().unwrap();
    let daemon = Daemon::start(data.path());
    let v = json!({"type": "dense_vector", "index": true, "similarity": "l2_norm"});
    daemon.json(200, "PUT /points", &json!({"mappings": {"properties": {"v": v}}}).to_string());
    let mut lines = String::new();
    for (id, v) in [("a", "[0,0]"), ("b", "[1,0]"), ("x", "[1]"), ("c", "[2,0]"), ("d", "[3,0]")] {
        let tag = if id < "c" { "near" } else { "far" };
        lines += &format!("{{\"index\":{{\"_id\":\"{id}\"}}}}\n{{\"v\":{v},\"tag\":\"{tag}\"}}\n");
    }
    let reply = daemon.json(200, "POST /points/_bulk?refresh", &lines);
    let statuses = reply["items"].as_array().unwrap().iter().map(|item| &item["index"]["status"]);
    assert_eq!(Vec::from_iter(statuses), [201, 201, 400, 201, 201]);
    (daemon, data)
}

fn near(x: f32, options: Value) -> Value {
    let mut clause = options;
    (clause["field"], clause["query_vector"]) = (json!("v"), json!([x, 0]));
    clause
}

fn scores(reply: &Value) -> String {
    let hits = reply["hits"]["hits"].as_array().unwrap().iter();
    Vec::from_iter(hits.map(|hit| format!("{}:{}", hit["_id"].as_str().unwrap(), hit["_score"])))
        .join(" ")
}

#[test]
fn knn_alone_beside_others_and_in_a_batch() {
    let (daemon, _data) = points();
    let far = json!({"term": {"tag.keyword": "far"}});
    let cases = [
        (
            json!({"knn": near(0.0, json!({"k": 3, "num_candidates": 5, "filter": []}))}),
            "a:1.0 b:0.5 c:0.2",
        ),
        (json!({"knn": near(1.5, json!({})), "size": 1, "from": 1}), "c:0.8"),
        (json!({"knn": near(0.0, json!({"k": 1, "filter": far, "recall": 0.9}))}), "c:0.2"),
        (json!({"knn": near(0.0, json!({"similarity": 1})), "exhaustive": true}), "a:1.0 b:0.5"),
        (
            json!({"knn": [near(0.0, json!({"k": 2})), near(1.0, json!({"k": 1, "boost": 2}))]}),
            "b:2.5 a:1.0",
        ),
        (json!({"knn": near(0.0, json!({"k": 3})), "query": far}), "c:1.2 a:1.0 d:1.0 b:0.5"),
        (
            json!({"query": {"bool": {"must": {"knn": near(0.0, json!({"k": 3}))}, "filter": far}}}),
            "c:0.2",
        ),
    ];
    let mut lines = format!("{{}}\n{}\n", json!({"knn": {"field": "v", "query_vector": [1]}}));
    for (body, expected) in &cases {
        let mut body = body.clone();
        if body["query"] == far {
            body["query"] = json!({"constant_score": {"filter": far}});
        }
        assert_eq!(scores(&daemon.json(200, "POST /points/_search", &body.to_string())), *expected);
        lines += &format!("{{}}\n{body}\n");
    }
    let reply = daemon.json(200, "POST /points/_msearch", &lines);
    let [refused, answers @ ..] = &reply["responses"].as_array().unwrap()[..] else { panic!() };
    assert!(
        refused["error"]["reason"].to_string().contains("it has 1 dimensions, and the field has 2")
    );
    assert_eq!(Vec::from_iter(answers.iter().map(scores)), cases.map(|(_, expected)| expected));

    let tags = json!({"tags": {"terms": {"field": "tag.keyword"}}});
    let body = json!({"knn": near(0.0, json!({"k": 3})), "aggs": tags, "post_filter": far});
    let reply = daemon.json(200, "POST /points/_search", &body.to_string());
    assert_eq!(reply["aggregations"]["tags"]["buckets"][0], json!({"key": "near", "doc_count": 2}));
    assert_eq!(reply["hits"]["hits"][0]["_source"], json!({"v": [2.0, 0.0], "tag": "far"}));
}

#[test]
fn an_update_keeps_the_vector_and_bad_clauses_are_named() {
    let (daemon, _data) = points();
    daemon.json(200, "POST /points/_update/d?refresh", r#"{"doc": {"tag": "moved"}}"#);
    daemon.json(200, "DELETE /points/_doc/c?refresh", "");
    let body = json!({"knn": near(3.0, json!({"k": 2}))}).to_string();
    assert_eq!(scores(&daemon.json(200, "POST /points/_search", &body)), "d:1.0 b:0.2");
    let mapping = daemon.json(200, "GET /points/_mapping", "");
    assert_eq!(mapping["points"]["mappings"]["properties"]["v"]["dims"], 2);
    for (body, cause) in [
        (json!({"knn": near(0.0, json!({"k": 0}))}), "[k] has to be from 1"),
        (json!({"knn": near(0.0, json!({"recall": 95}))}), "[recall]"),
        (json!({"knn": {"field": "tag", "query_vector": [1, 0]}}), "[tag] is text"),
        (json!({"knn": {"field": "v", "query_vector": [1e39, 0]}}), "not a finite"),
        (json!({"knn": {"field": "v", "query_vector_builder": {}}}), "query_vector_builder"),
        (json!({"sort": "v"}), "holds vectors"),
    ] {
        let reason =
            daemon.json(400, "POST /points/_search", &body.to_string())["error"].to_string();
        assert!(reason.contains(cause), "{reason}");
    }
}
