//! Sparse vectors, and retrievers.

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::daemon::Daemon;

fn notes() -> (Daemon, TempDir) {
    let data = tempfile::tempdir().unwrap();
    let daemon = Daemon::start(data.path());
    let properties = json!({"tokens": {"type": "sparse_vector"}, "tag": {"type": "keyword"}});
    daemon.json(200, "PUT /notes", &json!({"mappings": {"properties": properties}}).to_string());
    for (id, source) in [
        ("a", json!({"text": "sea sea sea", "tokens": {"sea": 0.5, "u.s.": 1}, "tag": "x"})),
        ("b", json!({"text": "sea sea war", "tokens": {"sea": 2.5}, "tag": "y"})),
        ("c", json!({"text": "sea war war", "tokens": {"ship": 4, "sea": 1}, "tag": "x"})),
        ("d", json!({"text": "war war war", "tokens": {"ship": 3}, "tag": "y"})),
    ] {
        daemon.json(201, &format!("PUT /notes/_doc/{id}?refresh"), &source.to_string());
    }
    (daemon, data)
}

fn sparse(vector: Value) -> Value {
    json!({"sparse_vector": {"field": "tokens", "query_vector": vector}})
}

fn scores(reply: &Value) -> Vec<(&str, f64)> {
    let hits = reply["hits"]["hits"].as_array().unwrap().iter();
    hits.map(|hit| (hit["_id"].as_str().unwrap(), hit["_score"].as_f64().unwrap())).collect()
}

fn refusal(daemon: &Daemon, line: &str, body: &Value) -> String {
    daemon.json(400, line, &body.to_string())["error"]["reason"].to_string()
}

#[test]
fn sparse_vectors_score_by_their_dot_product() {
    let (daemon, _data) = notes();
    let body = json!({"query": sparse(json!({"sea": 2, "u.s.": 0.5, "emu": 9})), "explain": true});
    let reply = daemon.json(200, "POST /notes/_search", &body.to_string());
    assert_eq!(scores(&reply), [("b", 5.0), ("c", 2.0), ("a", 1.5)]);
    let best = &reply["hits"]["hits"][0];
    assert_eq!(best["_source"]["tokens"], json!({"sea": 2.5}));
    assert_eq!(best["_explanation"]["details"][0]["details"][1]["value"], 2.5);
    let postings = daemon.json(200, "GET /notes/_inspect?term=tokens:ship", "");
    assert_eq!(postings["postings"][1], json!({"id": "d", "frequency": 1, "weight": 3.0}));
    assert_eq!(
        daemon.ids("POST /notes/_search", r#"{"query":{"multi_match":{"query":"ship"}}}"#),
        ""
    );
}

#[test]
fn sparse_vectors_refuse_what_they_cannot_do() {
    let (daemon, _data) = notes();
    let with = |options: Value| json!({"query": {"sparse_vector": options}});
    for (body, cause) in [
        (json!({"query": sparse(json!({"sea": -1}))}), "[sea] has to be a weight from 0 up"),
        (json!({"query": sparse(json!([1]))}), "[query_vector] has to be an object"),
        (with(json!({"field": "tokens", "inference_id": "m", "query": "sea"})), "[inference_id]"),
        (with(json!({"field": "text", "query_vector": {}})), "[text] is text"),
        (json!({"sort": "tokens"}), "cannot be sorted"),
        (json!({"aggs": {"all": {"terms": {"field": "tokens"}}}}), "cannot be sorted"),
    ] {
        let reason = refusal(&daemon, "POST /notes/_search", &body);
        assert!(reason.contains(cause), "{reason}");
    }
    assert!(refusal(&daemon, "PUT /notes/_doc/e", &json!({"tokens": {"a": -1}})).contains("-1"));
}
