use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use serde_json::json;
use tempfile::TempDir;

use crate::daemon::Daemon;

fn repository(location: &str) -> String {
    json!({"type": "fs", "settings": {"location": location}}).to_string()
}

/// A daemon with `books` and the repository `r`, its data, and the folder above `--snapshot-dir`.
fn start() -> (Daemon, TempDir, TempDir) {
    let outer = tempfile::tempdir().unwrap();
    let root = outer.path().join("allowed");
    let (daemon, data) = Daemon::with_books_and(&["--snapshot-dir", root.to_str().unwrap()]);
    daemon.json(200, "PUT /_snapshot/r", &repository("r"));
    (daemon, data, outer)
}

#[test]
fn a_restore_brings_back_documents_scores_versions_and_aliases() {
    let (daemon, _data, _outer) = start();
    daemon.json(200, "PUT /books/_alias/shelf", "");
    daemon.json(200, "DELETE /books/_doc/c", "");
    daemon.json(200, "PUT /books/_doc/b", r#"{"text": "a whale, unrefreshed"}"#);
    assert_eq!(
        daemon.json(200, "PUT /_snapshot/r/one", "")["snapshot"]["indices"],
        json!(["books"])
    );
    let search = "GET /shelf/_search?q=whale&version&seq_no_primary_term";
    let before = daemon.json(200, search, "")["hits"].take();
    daemon.json(400, "PUT /_snapshot/r/one", "");
    daemon.json(400, "POST /_snapshot/r/one/_restore", "");
    daemon.json(200, "DELETE /books", "");
    daemon.json(200, "POST /_snapshot/r/one/_restore", "");
    assert_eq!(daemon.json(200, search, "")["hits"], before);
    assert_eq!(daemon.json(200, "PUT /books/_doc/b", "{}")["_version"], 3);

    let rename = r#"{"rename_pattern": "(.+)", "rename_replacement": "$1_old"}"#;
    daemon.json(200, "POST /_snapshot/r/one/_restore", rename);
    assert_eq!(daemon.ids("GET /books_old/_search", ""), "a b");
    assert_eq!(daemon.text(200, "GET /_cat/aliases", ""), "shelf books\n");
    assert_eq!(daemon.json(200, "GET /_snapshot/r/_all", "")["snapshots"][0]["snapshot"], "one");
    daemon.json(200, "DELETE /_snapshot/r/one", "");
    let missing = daemon.json(404, "GET /_snapshot/r/one", "");
    assert_eq!(missing["error"]["type"], "snapshot_missing_exception");
}

#[test]
fn a_snapshot_amid_writes_and_merges_holds_one_moment() {
    let ((daemon, _data, _outer), is_done) = (start(), AtomicBool::new(false));
    daemon.json(200, "PUT /counted", "");
    let count = |name: &str| daemon.json(200, &format!("GET /{name}/_count"), "")["count"].clone();
    let acknowledged = std::thread::scope(|threads| {
        threads.spawn(|| {
            for number in (0..2000).take_while(|_| !is_done.load(Relaxed)) {
                daemon.json(201, &format!("PUT /counted/_doc/{number:04}?refresh"), "{}");
                daemon.json(200, ["POST /_flush", "POST /_forcemerge"][number % 2], "");
            }
        });
        let counts = [0, 1, 2, 3].map(|number| {
            let before = count("counted").as_u64().unwrap();
            daemon.json(200, &format!("PUT /_snapshot/r/{number}"), r#"{"indices": "counted"}"#);
            before
        });
        is_done.store(true, Relaxed);
        counts
    });
    for (number, before) in acknowledged.into_iter().enumerate() {
        let rename = json!({"rename_pattern": ".+", "rename_replacement": format!("c{number}")});
        daemon.json(200, &format!("POST /_snapshot/r/{number}/_restore"), &rename.to_string());
        let held = daemon.json(200, &format!("POST /c{number}/_verify"), "")["documents"].as_u64();
        let ids: Vec<_> = (0..held.unwrap()).map(|id| format!("{id:04}")).collect();
        assert!(held >= Some(before));
        assert_eq!(daemon.ids(&format!("GET /c{number}/_search?size=2000"), ""), ids.join(" "));
    }
}

#[test]
fn no_name_reaches_outside_its_folder() {
    let (daemon, _data, outer) = start();
    std::os::unix::fs::symlink(outer.path(), outer.path().join("allowed/link")).unwrap();
    daemon.json(200, "PUT /_snapshot/r/one", "");
    let absolute = outer.path().join("allowed-too");
    for location in ["..", "../x", "new/../../x", "link/x", "r/one/x", absolute.to_str().unwrap()] {
        daemon.json(400, "PUT /_snapshot/other", &repository(location));
    }
    for name in ["..%2F..%2Fx", "%2E%2E", ".partial", "one%2Fbooks", "a%00"] {
        daemon.json(400, &format!("PUT /_snapshot/r/{name}"), "");
        daemon.json(404, &format!("DELETE /_snapshot/r/{name}"), "");
    }
    let rename = r#"{"rename_pattern": "books", "rename_replacement": "../x"}"#;
    daemon.json(400, "POST /_snapshot/r/one/_restore", rename);
    assert_eq!(outer.path().read_dir().unwrap().count(), 1);
    let (plain, _data) = Daemon::with_books();
    assert!(plain.text(400, "PUT /_snapshot/r", &repository("r")).contains("--snapshot-dir"));
}

#[test]
fn a_damaged_snapshot_restores_nothing() {
    let (daemon, data, outer) = start();
    daemon.json(200, "PUT /_snapshot/r/one", "");
    daemon.json(200, "DELETE /books", "");
    let path = outer.path().join("allowed/r/one/books/000001.seg");
    let mut bytes = std::fs::read(&path).unwrap();
    bytes[20] ^= 1;
    std::fs::write(path, bytes).unwrap();
    assert!(
        daemon.text(500, "POST /_snapshot/r/one/_restore", "").contains("one/books/000001.seg")
    );
    assert!(data.path().read_dir().unwrap().all(|entry| entry.unwrap().path().is_file()));
}
