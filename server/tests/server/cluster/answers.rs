//! Any node gives the answer that a lone one gives.

use serde_json::{Value, json};

use super::{Cluster, create_shop, eventually, load};
use crate::daemon::{Client, Daemon};

const SEARCHES: [&str; 9] = [
    r#"{"query": {"match": {"text": "red oak"}}, "highlight": {"fields": {"text": {}}}}"#,
    r#"{"query": {"match_phrase": {"text": "wine glass"}}, "from": 30, "explain": true}"#,
    r#"{"query": {"fuzzy": {"text": "table"}}, "track_total_hits": 50}"#,
    r#"{"query": {"range": {"price": {"gt": 100}}}, "sort": ["tag.keyword", {"price": "desc"}]}"#,
    r#"{"size": 0, "aggs": {"tags": {"terms": {"field": "tag.keyword", "size": 3},
        "aggs": {"price": {"stats": {"field": "price"}}}}}}"#,
    r#"{"knn": {"field": "vector", "query_vector": [1, 0.2, 0], "k": 7}}"#,
    r#"{"query": {"match": {"text": "lamp"}}, "knn": {"field": "vector", "query_vector": [1, 1, 0],
        "k": 5, "filter": {"term": {"tag": "oak"}}}}"#,
    r#"{"retriever": {"rrf": {"retrievers": [{"standard": {"query": {"match": {"text": "set"}}}},
        {"knn": {"field": "vector", "query_vector": [1, 0, 0], "k": 20}}]}}}"#,
    r#"{"query": {"ids": {"values": ["3", "4", "5"]}}, "version": true}"#,
];

fn answers(node: &Client, index: &str) -> Vec<Value> {
    let search = |body| {
        let mut reply = node.json(200, &format!("POST /{index}/_search"), body);
        reply["took"].take();
        reply
    };
    let export = node.text(200, &format!("GET /{index}/_export"), "");
    let mut lines: Vec<_> = export.lines().collect();
    lines.sort_unstable();
    let batch = SEARCHES.map(|body| format!("{{}}\n{}\n", body.replace('\n', ""))).concat();
    let line = format!("POST /{index}/_msearch?filter_path=responses.hits");
    let others = [
        (format!("GET /{index}/_mapping"), ""),
        (format!("GET /{index}/_count?q=tall"), ""),
        (format!("GET /{index}/_source/7"), ""),
        (format!("GET /{index}/_inspect?term=text:Oak"), ""),
        (line, &batch),
    ];
    let others = others.map(|(line, body)| node.json(200, &line, body));
    SEARCHES.map(search).into_iter().chain(others).chain([json!(lines)]).collect()
}

#[track_caller]
fn expect_same(cluster: &Cluster, lone: &Client, index: &str) {
    let expected = answers(lone, index);
    for node in cluster.running() {
        answers(node, index).iter().zip(&expected).for_each(|(found, it)| assert_eq!(found, it));
    }
}

#[test]
fn answers_stay_the_same_while_shards_split_and_spread() {
    let (mut cluster, data) = (Cluster::of(3, &[]), tempfile::tempdir().unwrap());
    let lone = Daemon::start(data.path());
    for node in [&lone, &cluster[0]] {
        create_shop(node, json!({ "number_of_shards": 2, "split_size": "12kb" }));
    }
    for round in 0..8 {
        for node in [&lone, &cluster[round % 3]] {
            load(node, 80 * round as u64..80 * round as u64 + 100);
            let purge = json!({ "query": { "range": { "price": { "gte": 245 - round } } } });
            node.json(200, "POST /shop/_delete_by_query?refresh", &purge.to_string());
        }
    }
    expect_same(&cluster, &lone, "shop");
    eventually("a shard has split", || cluster.shards().len() > 2 * 3);
    cluster.add();
    cluster.await_green();
    assert!(cluster.shards().iter().any(|copy| copy["node"] == cluster.peers[3]));
    expect_same(&cluster, &lone, "shop");
}

#[test]
fn only_a_document_that_is_stored_changes_the_mapping() {
    let (cluster, data) = (Cluster::of(2, &[]), tempfile::tempdir().unwrap());
    let lone = Daemon::start(data.path());
    let [alone, spread] = [&lone, &cluster[1]].map(|node| {
        node.json(200, "PUT /e", r#"{"mappings": {"properties": {"n": {"type": "long"}}}}"#);
        node.json(201, "PUT /e/_doc/1", r#"{"day": "2024-03-01"}"#);
        node.json(409, "PUT /e/_create/1", r#"{"day": "n/a"}"#);
        node.json(409, "PUT /e/_doc/1?if_seq_no=9&if_primary_term=1", r#"{"late": 1}"#);
        node.json(404, "POST /e/_update/2", r#"{"doc": {"missed": 1}}"#);
        node.json(200, "POST /e/_update/1", r#"{"doc": {"used": 2}, "upsert": {"n": "x"}}"#);
        node.json(201, "POST /e/_update/3", r#"{"doc": {"unused": 2}, "upsert": {"new": 1}}"#);
        node.json(200, "GET /e/_mapping", "")
    });
    assert_eq!(spread, alone);
}

#[test]
fn several_indexes_are_searched_as_one() {
    let (cluster, data) = (Cluster::of(2, &[]), tempfile::tempdir().unwrap());
    let lone = Daemon::start(data.path());
    for node in [&lone, &cluster[0]] {
        node.json(200, "PUT /odd", r#"{"settings": {"number_of_shards": 3}}"#);
        for (id, text) in ["red wine", "red red oak", "oak", "a tall red lamp"].iter().enumerate() {
            for index in ["whole", ["even", "odd"][id % 2]] {
                let line = format!("PUT /{index}/_doc/{id}?refresh");
                node.json(201, &line, &json!({ "text": text }).to_string());
            }
        }
        let shown = "q=red+oak&filter_path=hits.total,hits.hits._id,hits.hits._score";
        let search = |names| node.json(200, &format!("GET /{names}/_search?{shown}"), "");
        assert_eq!(search("even,odd"), search("whole"));
        assert_eq!(node.json(200, "GET /_count", "")["count"], 8);
    }
}

#[test]
fn a_scroll_and_a_point_in_time_go_on_at_any_node() {
    let cluster = Cluster::of(3, &[]);
    create_shop(&cluster[0], json!({ "number_of_shards": 3, "number_of_replicas": 0 }));
    load(&cluster[1], 0..25);
    let mut page = cluster[0].json(200, "POST /shop/_search?scroll=1m", r#"{"size": 10}"#);
    let scroll = json!({ "scroll_id": page["_scroll_id"] }).to_string();
    let point = cluster[2].json(200, "POST /shop/_pit?keep_alive=1m", "")["id"].take();
    load(&cluster[1], 25..40);
    let mut ids = Vec::new();
    for node in cluster.running() {
        ids.extend(
            page["hits"]["hits"].as_array().unwrap().iter().map(|hit| hit["_id"].to_string()),
        );
        page = node.json(200, "POST /_search/scroll", &scroll);
        let reply = node.json(200, "POST /_search", &json!({ "pit": { "id": point } }).to_string());
        assert_eq!(reply["hits"]["total"]["value"], 25);
    }
    let mut expected: Vec<_> = (0..25).map(|id| format!("\"{id}\"")).collect();
    expected.sort();
    assert_eq!(ids, expected);
    assert_eq!(cluster[1].json(200, "DELETE /_search/scroll/_all", "")["num_freed"], 1);
    cluster[2].json(404, "POST /_search/scroll", &scroll);
    cluster[0].json(200, "DELETE /_pit", &json!({ "id": point }).to_string());
}

#[test]
fn a_lone_node_grows_into_a_cluster_with_its_aliases_keys_and_snapshots() {
    let backups = tempfile::tempdir().unwrap();
    let flags = ["--snapshot-dir", backups.path().to_str().unwrap()];
    let mut cluster = Cluster::new(&flags);
    let lone = Daemon::start_with(&cluster.data(0), &flags);
    create_shop(&lone, json!({ "split_size": "20kb" }));
    load(&lone, 0..400);
    lone.json(200, "PUT /shop/_alias/store", "");
    lone.json(200, "PUT /_snapshot/b", r#"{"type": "fs", "settings": {"location": "b"}}"#);
    let key = lone.json(200, "POST /_security/api_key", r#"{"name": "reader"}"#);
    let expected = answers(&lone, "store");
    drop(lone);
    (0..3).for_each(|_| cluster.add());
    eventually("the shard has split", || cluster.shards().len() > 3);
    cluster.await_green();
    cluster[1].json(200, "PUT /_snapshot/b/first", "");
    cluster[0].json(200, "DELETE /shop", "");
    cluster[2].json(404, "GET /store/_search", "");
    cluster[2].json(200, "POST /_snapshot/b/first/_restore", "");
    for node in cluster.running() {
        assert!(answers(node, "store") == expected, "on {}", node.address);
        assert_eq!(node.json(200, "GET /_security/api_key", "")["api_keys"][0]["id"], key["id"]);
    }
    let copy = idxtool::Location::parse(&backups.path().join("b/first/shop")).unwrap();
    assert_eq!(copy.verify().unwrap(), 400);
}

#[test]
fn a_key_works_and_stops_working_on_every_node_at_once() {
    let secret = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&secret, "an-admin-key-and-a-cluster-key\n").unwrap();
    let path = secret.path().to_str().unwrap();
    let mut cluster = Cluster::new(&["--admin-key-file", path, "--cluster-key-file", path]);
    (0..3).for_each(|_| cluster.add());
    let admin = |node: usize| cluster[node].with_key("an-admin-key-and-a-cluster-key");
    for round in 0..6 {
        let key = admin(round % 3).json(200, "POST /_security/api_key", r#"{"name": "brief"}"#);
        let status = |status| {
            let nodes =
                cluster.running().map(|node| node.with_key(key["encoded"].as_str().unwrap()));
            nodes.for_each(|node| drop(node.json(status, "GET /_search", "")));
        };
        status(200);
        admin(round / 2).json(200, "DELETE /_security/api_key", r#"{"name": "brief"}"#);
        status(401);
    }
}
