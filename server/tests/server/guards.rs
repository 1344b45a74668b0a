use std::io::Write;

use flate2::{Compression, write::GzEncoder};

use crate::daemon::Daemon;

const JSON: &str = "content-type: application/json";

fn status(reply: &str) -> u16 {
    reply[9..12].parse().unwrap()
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn clients_get_what_they_look_for() {
    let (daemon, _data) = Daemon::with_books();
    assert!(daemon.json(200, "GET /", "")["version"]["number"].as_str().unwrap().starts_with("8."));
    assert!(daemon.raw("HEAD /", &[], b"").contains("x-elastic-product: Elasticsearch\r\n"));
    let headers = [
        "content-type: application/vnd.elasticsearch+json; compatible-with=9",
        "content-encoding: gzip",
    ];
    let reply =
        daemon.raw("POST /books/_count", &headers, &gzip(br#"{"query":{"term":{"id":"a"}}}"#));
    assert!(reply.contains(r#"{"count":1,"#), "{reply}");
    assert_eq!(daemon.json(405, "DELETE /books/_search", "")["status"], 405);
}

#[test]
fn pages_of_other_origins_are_refused() {
    let (daemon, _data) = Daemon::with_books();
    for (headers, expected) in [
        (&["host: localhost:1", "origin: http://localhost:1", JSON][..], 200),
        (&["host: [::1]:1", JSON], 200),
        (&["host: other.example", JSON], 403),
        (&["host: localhost.other.example", JSON], 403),
        (&["host: localhost:1", "origin: http://localhost:2", JSON], 403),
        (&["host: localhost:1", "origin: null", JSON], 403),
        (&["host: localhost", "sec-fetch-site: cross-site", "sec-fetch-dest: script", JSON], 403),
        (&["host: localhost", "content-type: text/plain"], 406),
        (&["host: localhost"], 406),
    ] {
        let reply = daemon.raw("POST /books/_search", headers, b"{}");
        assert_eq!(status(&reply), expected, "{headers:?}");
        assert!(!reply.contains("access-control"));
    }
}

#[test]
fn a_body_past_the_limit_is_refused_before_or_after_gzip() {
    let (daemon, _data) = Daemon::with_books();
    let search =
        |headers: &[&str], body: &[u8]| status(&daemon.raw("POST /books/_search", headers, body));
    assert_eq!(search(&[JSON, "content-length: 9000000"], b""), 413);
    assert_eq!(search(&[JSON, "content-encoding: gzip"], &gzip(&vec![b' '; 9_000_000])), 413);
    assert_eq!(search(&[JSON, "content-encoding: gzip"], b"{}"), 400);
}
