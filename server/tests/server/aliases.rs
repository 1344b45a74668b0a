use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use serde_json::{Value, json};

use crate::daemon::Daemon;

fn actions(actions: Value) -> String {
    json!({ "actions": actions }).to_string()
}

#[test]
fn an_alias_reads_and_writes_its_index_and_outlives_a_kill() {
    let (daemon, data) = Daemon::with_books();
    daemon.json(200, "PUT /books/_alias/shelf", "");
    drop(daemon);
    let daemon = Daemon::start(data.path());
    assert_eq!(daemon.json(200, "GET /shelf/_search", "")["hits"]["hits"][0]["_index"], "books");
    assert_eq!(daemon.json(201, "PUT /shelf/_doc/d", "{}")["_index"], "books");
    let lines =
        "{\"delete\":{\"_index\":\"shelf\",\"_id\":\"d\"}}\n{\"create\":{\"_id\":\"d\"}}\n{}\n";
    assert_eq!(daemon.json(200, "POST /books/_bulk", lines)["errors"], false);
    assert_eq!(
        daemon.json(200, "GET /_alias/sh*", ""),
        json!({"books": {"aliases": {"shelf": {}}}})
    );
    assert_eq!(daemon.text(200, "GET /_cat/aliases", ""), "shelf books\n");
    daemon.json(400, "PUT /shelf", "");
    daemon.json(400, "DELETE /shelf", "");
    daemon.json(200, "DELETE /books", "");
    daemon.text(404, "HEAD /_alias/shelf", "");
}

#[test]
fn a_refused_change_changes_nothing() {
    let (daemon, _data) = Daemon::with_books();
    daemon.json(200, "PUT /new", r#"{"aliases": {"shelf": {}}}"#);
    for (status, action) in [
        (400, json!({"add": {"index": "books", "alias": "shelf"}})),
        (400, json!({"add": {"index": "*", "alias": "both"}})),
        (400, json!({"add": {"index": "books", "alias": "new"}})),
        (400, json!({"add": {"index": "books", "alias": "../up"}})),
        (400, json!({"add": {"index": "books", "alias": "some", "filter": {"match_all": {}}}})),
        (400, json!({"remove_index": {"index": "b*"}})),
        (404, json!({"add": {"index": "missing", "alias": "x"}})),
        (404, json!({"remove": {"index": "books", "alias": "shelf", "must_exist": true}})),
    ] {
        let body = actions(json!([{"add": {"index": "books", "alias": "first"}}, action]));
        daemon.json(status, "POST /_aliases", &body);
    }
    daemon.json(400, "PUT /third", r#"{"aliases": {"shelf": {}}}"#);
    let expected = json!({"books": {"aliases": {}}, "new": {"aliases": {"shelf": {}}}});
    assert_eq!(daemon.json(200, "GET /_aliases", ""), expected);
}

#[test]
fn no_search_misses_while_an_alias_moves_and_its_old_index_is_deleted() {
    let ((daemon, _data), is_done) = (Daemon::with_books(), AtomicBool::new(false));
    std::thread::scope(|threads| {
        let mover = threads.spawn(|| {
            let mut old = "books".to_owned();
            for new in (0..8).map(|number| format!("books-{number}")) {
                daemon.json(201, &format!("PUT /{new}/_doc/a?refresh"), r#"{"text": "whale"}"#);
                let swap = json!([
                    {"add": {"index": new, "alias": "books"}},
                    {"remove_index": {"index": old}},
                ]);
                daemon.json(200, "POST /_aliases", &actions(swap));
                old = new;
            }
        });
        threads.spawn(|| {
            while !is_done.load(Relaxed) {
                assert!(daemon.ids("GET /books/_search?q=whale", "").starts_with('a'));
            }
        });
        let moved = mover.join();
        is_done.store(true, Relaxed);
        moved.unwrap();
    });
    assert_eq!(daemon.text(200, "GET /_cat/indices?h=index", ""), "books-7\n");
}

#[test]
fn a_pattern_is_searched_only_if_it_stands_for_one_index() {
    let (daemon, _data) = Daemon::with_books();
    assert_eq!(daemon.ids("GET /_search", ""), "a b c");
    daemon.json(200, "PUT /other", "");
    for names in ["b*", "*,-other", "books,none*"] {
        assert_eq!(daemon.ids(&format!("GET /{names}/_search"), ""), "a b c");
    }
    assert_eq!(daemon.ids("GET /none*/_search", ""), "");
    assert_eq!(daemon.ids("GET /none/_search?ignore_unavailable=true", ""), "");
    daemon.json(404, "GET /none*/_search?allow_no_indices=false", "");
    daemon.json(404, "GET /books,none/_search", "");
    assert!(daemon.text(400, "GET /_search?scroll=1m", "").contains("books, other"));
    assert_eq!(daemon.json(200, "POST /_all/_refresh", "")["_shards"]["total"], 2);
}

#[test]
fn each_search_of_many_succeeds_or_fails_alone() {
    let (daemon, _data) = Daemon::with_books();
    let body =
        "\n{\"size\":1}\n{\"index\":\"none\"}\n{}\n{\"index\":[\"books\"]}\n{\"colour\":1}\n";
    let replies = daemon.json(200, "POST /books/_msearch", body)["responses"].take();
    assert_eq!([0, 1, 2].map(|at| &replies[at]["status"]), [200, 404, 400]);
    assert_eq!(replies[0]["hits"], daemon.json(200, "GET /books/_search?size=1", "")["hits"]);
    for body in ["", "{}\n", "{\"colour\":1}\n{}\n", &"{}\n".repeat(2002)] {
        daemon.json(400, "POST /books/_msearch", body);
    }
}
