//! Sparse vectors, retrievers, and reduced indexes.

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::daemon::{Daemon, build};

fn notes() -> (Daemon, TempDir) {
    notes_with(json!({}))
}

fn notes_with(settings: Value) -> (Daemon, TempDir) {
    let data = tempfile::tempdir().unwrap();
    let daemon = Daemon::start(data.path());
    let properties = json!({"tokens": {"type": "sparse_vector"}, "tag": {"type": "keyword"}});
    let index = json!({"mappings": {"properties": properties}, "settings": settings});
    daemon.json(200, "PUT /notes", &index.to_string());
    for (id, source) in [
        ("a", json!({"text": "sea sea sea", "tokens": {"sea": 0.5, "u.s.": 1}, "tag": "x"})),
        ("b", json!({"text": "sea sea war", "tokens": {"sea": 2.5}, "tag": "y"})),
        ("c", json!({"text": "sea war war", "tokens": {"ship": 4, "sea": 1}, "tag": "x"})),
        ("d", json!({"text": "war war war", "tokens": {"ship": 3}, "tag": "y", "rank": 9})),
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

/// By words the order is a, b, c. By the vector it is c, d, b, a.
fn fused(mut options: Value) -> Value {
    let words = json!({"standard": {"query": {"match": {"text": "sea"}}}});
    let vector = json!({"standard": {"query": sparse(json!({"sea": 1, "ship": 1}))}});
    options["retrievers"] = json!([words, vector]);
    json!({"rrf": options})
}

#[test]
fn rrf_adds_reciprocal_ranks_within_its_window() {
    let (daemon, _data) = notes();
    let search = |body: Value| daemon.json(200, "POST /notes/_search", &body.to_string());
    let all = search(json!({"retriever": fused(json!({}))}));
    let ranks = [("c", vec![3, 1]), ("a", vec![1, 4]), ("b", vec![2, 3]), ("d", vec![2])];
    assert_eq!(scores(&all).len(), 4);
    for ((id, score), (expected, ranks)) in scores(&all).into_iter().zip(ranks) {
        let sum: f64 = ranks.iter().map(|rank| 1.0 / f64::from(60 + rank)).sum();
        assert_eq!((id, score as f32), (expected, sum as f32));
    }
    let narrow = fused(json!({"rank_constant": 1, "rank_window_size": 2}));
    let page = search(json!({
        "retriever": narrow, "from": 1, "highlight": {"fields": {"text": {}}},
        "aggs": {"tags": {"terms": {"field": "tag"}}},
    }));
    assert_eq!((scores(&page), &page["hits"]["total"]["value"]), (vec![("c", 0.5)], &json!(4)));
    assert_eq!(page["hits"]["hits"][0]["highlight"]["text"][0], "<em>sea</em> war war");
    assert_eq!(page["aggregations"]["tags"]["buckets"][1], json!({"key": "y", "doc_count": 2}));

    let only = json!({"standard": {"query": {"ids": {"values": ["d"]}}}});
    let retrievers = json!([narrow, {"retriever": only, "weight": 4}]);
    let nested =
        json!({"retrievers": retrievers, "rank_constant": 1, "filter": {"term": {"tag": "y"}}});
    let nested = search(json!({"retriever": {"rrf": nested}}));
    assert_eq!(scores(&nested), [("d", 2.3333333), ("b", 0.5)]);
    let alone = json!({"standard": {"filter": {"term": {"tag": "x"}}, "sort": {"_id": "desc"}}});
    assert_eq!(daemon.ids("POST /notes/_search", &json!({"retriever": alone}).to_string()), "c a");
}

#[test]
fn a_static_rank_counts_within_each_retriever_only() {
    let (daemon, _data) = notes_with(json!({"static_rank": {"field": "rank", "weight": 1}}));
    let body = json!({"retriever": fused(json!({"rank_constant": 1, "rank_window_size": 2}))});
    let reply = daemon.json(200, "POST /notes/_search", &body.to_string());
    assert_eq!(scores(&reply), [("a", 0.5), ("d", 0.5)]);
}

#[test]
fn retrievers_refuse_what_they_cannot_do() {
    let (daemon, _data) = notes();
    let deep =
        (0..70).fold(json!({"standard": {}}), |inner, _| json!({"rrf": {"retrievers": inner}}));
    for (body, cause) in [
        (json!({"retriever": fused(json!({})), "query": {"match_all": {}}}), "[query] cannot"),
        (json!({"retriever": fused(json!({})), "sort": "tag"}), "[sort] cannot"),
        (json!({"retriever": fused(json!({"rank_constant": 0}))}), "[rank_constant]"),
        (json!({"retriever": fused(json!({"rank_window_size": 10_001}))}), "from 1 to 10000"),
        (json!({"retriever": {"rrf": {"retrievers": []}}}), "needs [retrievers]"),
        (json!({"retriever": {"linear": {}}}), "[linear] is not supported"),
        (json!({"retriever": {"standard": {"collapse": {}}}}), "[collapse]"),
        (json!({"retriever": deep}), "more than 64"),
        (json!({"knn": {"field": "text", "query_text": "sea"}}), "idxtool reduce"),
    ] {
        let reason = refusal(&daemon, "POST /notes/_search", &body);
        assert!(reason.contains(cause), "{reason}");
    }
}

#[test]
fn a_projection_survives_new_fields_snapshots_and_restores() {
    let (data, repository) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let lines = ["car engine", "auto engine", "rose garden", "tulip garden"]
        .map(|text| json!({"id": text.split(' ').next(), "text": text}).to_string());
    build(&data.path().join("plain"), &lines.join("\n"));
    let daemon =
        Daemon::start_with(data.path(), &["--snapshot-dir", repository.path().to_str().unwrap()]);
    let source = idxtool::Location::parse(format!("http://{}/plain", daemon.address).as_ref());
    let observer = idxtool::Options::default().observer;
    let options =
        idxtool::ReduceOptions { field: "text", method: "svd", dims: 2, threads: 1, observer };
    idxtool::reduce(&source.unwrap(), &data.path().join("topics"), &options).unwrap();

    let again = idxtool::Location::parse(format!("http://{}/topics", daemon.address).as_ref());
    let refusal = idxtool::reduce(&again.unwrap(), &data.path().join("again"), &options);
    assert!(refusal.unwrap_err().to_string().contains("reduced already"));

    let shown = daemon.json(200, "GET /topics/_mapping", "")["topics"]["mappings"].take();
    assert_eq!(shown["properties"]["text"]["meta"]["reduced_by"], "svd");
    daemon.json(200, "PUT /topics/_mapping", &shown.to_string());
    daemon.json(201, "PUT /topics/_doc/bus?refresh", r#"{"text": "bus engine", "seats": 40}"#);
    daemon.json(200, "PUT /_snapshot/all", r#"{"type": "fs", "settings": {"location": "all"}}"#);
    daemon.json(200, "PUT /_snapshot/all/one?wait_for_completion", r#"{"indices": "topics"}"#);
    daemon.json(200, "DELETE /topics", "");
    daemon.json(200, "POST /_snapshot/all/one/_restore?wait_for_completion", "");
    daemon.json(201, "PUT /topics/_doc/van?refresh", r#"{"text": "an engine"}"#);
    let body = r#"{"knn": {"field": "text", "query_text": "Auto", "k": 4}, "sort": "_id"}"#;
    assert_eq!(daemon.ids("POST /topics/_search", body), "auto bus car van");
}
