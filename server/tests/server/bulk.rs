use std::io::Write;
use std::net::TcpStream;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::daemon::Daemon;

fn statuses(reply: &Value) -> Vec<u64> {
    let status = |item: &Value| item.as_object()?.values().next()?["status"].as_u64();
    reply["items"].as_array().unwrap().iter().map(|item| status(item).unwrap()).collect()
}

#[test]
fn items_run_in_order_and_a_bad_one_fails_alone() {
    let (daemon, _data) = Daemon::with_books();
    let items = [
        (201, r#"{"index": {"_id": 7}}"#, r#"{"text": "first"}"#),
        (200, r#"{"delete": {"_id": "7"}}"#, ""),
        (201, r#"{"create": {"_id": "7"}}"#, r#"{"text": "second"}"#),
        (201, r#"{"index": {"_id": "007"}}"#, "{}"),
        (200, r#"{"update": {"_index": "books", "_id": "a"}}"#, r#"{"doc": {"title": "Kraken"}}"#),
        (409, r#"{"create": {"_id": "7"}}"#, "{}"),
        (400, r#"{"index": {"_id": "8"}}"#, r#"{"text": "#),
        (400, r#"{"index": {"_id": "8"}}"#, ""),
        (400, r#"{"index": {"_id": "8", "pipeline": "p"}}"#, "{}"),
        (400, r#"{"index": {"_index": "../up"}}"#, "{}"),
        (400, r#"{"delete": {}}"#, ""),
        (404, r#"{"delete": {"_id": "9"}}"#, ""),
        (201, r#"{"index": {"_index": "other"}}"#, "{}"),
    ];
    let body = items.map(|(_, action, source)| [action, source].join("\r\n")).join("\r\n");
    let reply = daemon.json(200, "PUT /new/_bulk?refresh=true", &body);
    assert_eq!(statuses(&reply), items.map(|(status, ..)| status));
    assert_eq!(reply["errors"], true);
    assert_eq!(reply["items"][5]["create"]["error"]["type"], "version_conflict_engine_exception");
    assert_eq!(daemon.ids("GET /new/_search", ""), "007 7");
    assert_eq!(daemon.json(200, "GET /new/_source/7", ""), json!({"text": "second"}));
    assert_eq!(daemon.ids("GET /books/_search?q=kraken", ""), "a");
}

#[test]
fn a_line_that_is_no_action_stops_the_request_before_any_write() {
    let (daemon, _data) = Daemon::with_books();
    for line in [r#"{"text": "a source"}"#, r#"{"index": {}} x"#, r#"{"index": 1}"#, "7"] {
        let body = format!("{}\n{line}\n{{}}\n", r#"{"delete": {"_index": "books", "_id": "a"}}"#);
        assert!(daemon.text(400, "POST /_bulk", &body).contains("line 2"));
    }
    daemon.json(400, "POST /_bulk", "");
    daemon.json(200, "GET /books/_doc/a", "");
}

#[test]
fn large_bodies_past_the_budget_get_429_while_searches_go_on() {
    let (daemon, _data) = Daemon::with_books();
    let megabyte = vec![b'\n'; 1 << 20];
    let unfinished = [(); 2].map(|()| {
        let mut stream = TcpStream::connect(&daemon.address).unwrap();
        write!(stream, "POST /_bulk HTTP/1.1\r\ncontent-length: {}\r\n\r\n", 128 << 20).unwrap();
        (0..127).for_each(|_| stream.write_all(&megabyte).unwrap());
        stream
    });
    let body = format!("{}{}", r#"{"delete": {"_id": "absent"}}"#, "\n".repeat(32 << 20));
    let refused = daemon.json(429, "POST /books/_bulk", &body);
    assert_eq!(refused["error"]["type"], "es_rejected_execution_exception");
    assert_eq!(daemon.ids("POST /books/_search", r#"{"size": 1}"#), "a");

    drop(unfinished);
    let deadline = Instant::now() + Duration::from_secs(20);
    while daemon.try_send("POST /books/_bulk", &body[..4 << 20]).unwrap().0 != 200 {
        assert!(Instant::now() < deadline, "the budget is never given back");
    }
}
