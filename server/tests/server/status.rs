use serde_json::json;

use crate::daemon::{BOOKS, Daemon, build};

#[test]
fn health_turns_red_with_a_damaged_index() {
    let (daemon, data) = Daemon::with_books();
    let wait = "GET /_cluster/health?wait_for_status=yellow&wait_for_nodes=%3E%3D1&timeout=0s";
    assert_eq!(daemon.json(200, wait, "")["status"], "green");
    daemon.json(408, "GET /_cluster/health?wait_for_nodes=2&timeout=1ms", "");
    build(&data.path().join("broken"), BOOKS);
    std::fs::write(data.path().join("broken/manifest"), "x").unwrap();
    assert_eq!(daemon.json(408, wait, "")["status"], "red");
    assert_eq!(daemon.json(200, "GET /_cluster/health/books", "")["status"], "green");
    let table = daemon.text(200, "GET /_cat/indices?v&h=index,health,docs.count&s=index:desc", "");
    assert_eq!(table, "index  health docs.count\nbroken red    0\nbooks  green  3\n");
}

#[test]
fn figures_follow_requests_and_writes() {
    let (daemon, _data) = Daemon::with_books();
    daemon.json(200, "DELETE /books/_doc/a?refresh", "");
    daemon.json(200, "GET /books/_search", "");
    daemon.json(404, "GET /none/_search", "");
    let stats = daemon.json(200, "GET /_stats", "");
    assert_eq!(stats["indices"]["books"]["primaries"]["docs"], json!({"count": 2, "deleted": 1}));
    let rows = daemon.json(200, "GET /_cat/indices?format=json&bytes=b", "");
    assert_eq!(rows[0]["store.size"], stats["_all"]["total"]["store"]["size_in_bytes"].to_string());
    let page = daemon.text(200, "GET /metrics", "");
    for line in [
        r#"nostos_requests_total{group="search",outcome="ok"} 1"#,
        r#"nostos_requests_total{group="search",outcome="invalid"} 1"#,
        r#"nostos_request_seconds_bucket{group="search",le="+Inf"} 2"#,
        r#"nostos_index_documents{index="books"} 2"#,
    ] {
        assert!(page.lines().any(|found| found == line), "{line} is not in {page}");
    }
}

#[test]
fn an_index_may_be_named_metrics() {
    let (daemon, _data) = Daemon::with_books();
    daemon.text(404, "HEAD /metrics", "");
    daemon.json(200, "PUT /metrics", "");
    daemon.json(200, "GET /metrics/_search", "");
    daemon.json(200, "DELETE /metrics", "");
}
