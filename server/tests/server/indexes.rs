use serde_json::json;

use crate::daemon::{BOOKS, Daemon, build};

#[test]
fn an_index_built_while_the_daemon_runs_is_served() {
    let (mut daemon, data) = Daemon::with_books();
    assert_eq!(
        daemon.json(404, "GET /new/_search", "")["error"]["type"],
        "index_not_found_exception"
    );
    build(&data.path().join("new"), r#"{"id": 7}"#);
    assert_eq!(daemon.ids("GET /new/_search", ""), "7");
    assert!(daemon.terminate().success());
}

#[test]
fn no_name_is_hidden_or_leaves_the_folder() {
    let root = tempfile::tempdir().unwrap();
    for folder in ["outside", "data/.hidden", "data/group/inner"] {
        build(&root.path().join(folder), BOOKS);
    }
    let daemon = Daemon::start(&root.path().join("data"));
    let absolute = root.path().join("outside").to_str().unwrap().replace('/', "%2F");
    for name in
        ["..%2Foutside", ".hidden", "group%2Finner", "%2E%2E", "a%00", &absolute, &"x".repeat(300)]
    {
        daemon.json(404, &format!("GET /{name}/_search"), "");
    }
}

#[test]
fn a_damaged_index_fails_alone() {
    let data = tempfile::tempdir().unwrap();
    for (name, file) in [("one", "manifest"), ("two", "000001.seg")] {
        build(&data.path().join(name), BOOKS);
        let path = data.path().join(name).join(file);
        let mut bytes = std::fs::read(&path).unwrap();
        bytes[20] ^= 1;
        std::fs::write(path, bytes).unwrap();
    }
    build(&data.path().join("books"), BOOKS);
    let daemon = Daemon::start(data.path());
    for name in ["one", "two"] {
        let reply = daemon.json(500, &format!("GET /{name}/_search?q=whale"), "");
        assert_eq!(reply["error"]["type"], "corrupt_index_exception");
        daemon.json(200, &format!("DELETE /{name}"), "");
    }
    assert_eq!(daemon.ids("GET /books/_search?q=squid", ""), "b");
}

#[test]
fn an_index_is_created_described_and_deleted() {
    let (daemon, data) = Daemon::with_books();
    let mappings = json!({"dynamic": "strict", "properties": {"tag": {"type": "keyword"}}});
    let body = json!({ "mappings": mappings }).to_string();
    daemon.text(404, "HEAD /tags", "");
    assert_eq!(daemon.json(200, "PUT /tags", &body)["index"], "tags");
    daemon.text(200, "HEAD /tags", "");
    assert_eq!(
        daemon.json(400, "PUT /tags", "")["error"]["type"],
        "resource_already_exists_exception"
    );
    assert_eq!(daemon.json(200, "GET /tags/_mapping", ""), json!({"tags": {"mappings": mappings}}));
    assert_eq!(daemon.json(200, "GET /tags", "")["tags"]["aliases"], json!({}));
    daemon.json(400, "PUT /tags/_doc/1", r#"{"other": "x"}"#);
    daemon.json(201, "PUT /tags/_doc/1", r#"{"tag": "x"}"#);
    daemon.json(200, "DELETE /tags", "");
    daemon.json(404, "DELETE /tags", "");
    daemon.json(200, "DELETE /tags?ignore_unavailable=true", "");
    daemon.json(400, "PUT /tags", r#"{"mappings": {"colour": 1}}"#);
    for name in ["Upper", "_under", ".dot", "a%20b", "..%2Fup", "a%0Ab"] {
        assert_eq!(
            daemon.json(400, &format!("PUT /{name}"), "")["error"]["type"],
            "invalid_index_name_exception"
        );
    }
    assert_eq!(data.path().read_dir().unwrap().count(), 1);
}

#[test]
fn a_folder_that_is_no_index_is_left_alone() {
    let (daemon, data) = Daemon::with_books();
    let notes = data.path().join("notes/mine.txt");
    std::fs::create_dir(notes.parent().unwrap()).unwrap();
    std::fs::write(&notes, "keep").unwrap();
    daemon.json(404, "DELETE /notes", "");
    daemon.json(400, "PUT /notes/_doc/1", "{}");
    daemon.json(400, "DELETE /*", "");
    assert!(notes.exists());
}

#[test]
fn an_index_that_is_built_anew_replaces_the_one_that_was_served() {
    let (daemon, data) = Daemon::with_books();
    assert_eq!(daemon.ids("GET /books/_search", ""), "a b c");
    std::fs::remove_dir_all(data.path().join("books")).unwrap();
    build(&data.path().join("books"), r#"{"id": 7}"#);
    assert_eq!(daemon.ids("GET /books/_search", ""), "7");
}

#[test]
fn a_stop_flushes_and_a_start_finds_it_all() {
    let (mut daemon, data) = Daemon::with_books();
    daemon.json(201, "PUT /books/_doc/d", r#"{"text": "kraken"}"#);
    assert!(daemon.terminate().success());
    let files = data.path().join("books").read_dir().unwrap().map(|file| file.unwrap().path());
    assert_eq!(files.filter(|path| path.extension().is_some_and(|end| end == "seg")).count(), 2);
    assert_eq!(Daemon::start(data.path()).ids("GET /books/_search?q=kraken", ""), "d");
}

#[test]
fn changes_of_the_mapping_and_the_settings_outlive_a_kill() {
    let (daemon, data) = Daemon::with_books();
    daemon.json(200, "PUT /books/_mapping", r#"{"properties": {"tag": {"type": "keyword"}}}"#);
    daemon.json(400, "PUT /books/_mapping", r#"{"properties": {"tag": {"type": "long"}}}"#);
    daemon.json(
        200,
        "PUT /books/_settings",
        r#"{"refresh_interval": "1h", "number_of_replicas": 2}"#,
    );
    daemon.json(200, "PUT /books/_settings", r#"{"settings": {"index.number_of_replicas": null}}"#);
    daemon.json(400, "PUT /books/_settings", r#"{"similarity": {"default": {"b": 0.1}}}"#);
    drop(daemon);
    let books = Daemon::start(data.path()).json(200, "GET /books", "")["books"].take();
    assert_eq!(books["mappings"]["properties"]["tag"], json!({"type": "keyword"}));
    assert_eq!(books["settings"], json!({"index": {"refresh_interval": "1h"}}));
}
