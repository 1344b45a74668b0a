use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::Duration;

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

#[test]
fn only_the_listed_origins_get_cors_headers() {
    let flags = ["--cors-origin", "https://Shop.example:443/,http://localhost:3000"];
    let (daemon, _data) = Daemon::with_books_and(&flags);
    let asks = ["origin: https://shop.example", "access-control-request-headers: authorization"];
    let reply = daemon.raw("OPTIONS /books/_search", &asks, b"");
    assert_eq!(status(&reply), 204);
    assert!(reply.contains("access-control-allow-headers: authorization\r\n"), "{reply}");
    for (origin, expected) in [
        ("https://shop.example", 200),
        ("http://localhost:3000", 200),
        ("http://shop.example", 403),
        ("https://shop.example.other.example", 403),
    ] {
        let headers = [&*format!("origin: {origin}"), "sec-fetch-site: cross-site"];
        let reply = daemon.raw("GET /books/_search", &headers, b"");
        assert_eq!(status(&reply), expected);
        assert_eq!(reply.contains(&format!("allow-origin: {origin}\r\n")), expected == 200);
        assert!(reply.contains("vary: origin\r\n"));
    }
}

#[test]
fn a_client_that_sends_all_of_a_large_body_still_reads_the_refusal() {
    let (daemon, _data) = Daemon::with_books();
    assert_eq!(status(&daemon.raw("POST /books/_search", &[JSON], &vec![b' '; 20 << 20])), 413);
}

#[test]
fn slow_clients_are_dropped() {
    let (daemon, _data) = Daemon::with_books_and(&["--client-timeout", "1"]);
    daemon.json(201, "PUT /books/_doc/big", &format!("{{\"n\": 1{}}}", " ".repeat(30 << 20)));
    let post = format!("POST /books/_search HTTP/1.1\r\n{JSON}\r\ncontent-length: 999\r\n\r\n{{");
    let starts =
        ["", "GET / HTTP/1.1\r\nhos", &post, &post, "GET /books/_doc/big HTTP/1.1\r\n\r\n"];
    let mut streams = starts.map(|start| {
        let mut stream = TcpStream::connect(&daemon.address).unwrap();
        stream.set_read_timeout(Some(Duration::from_secs(30))).unwrap();
        stream.write_all(start.as_bytes()).map(|()| stream).unwrap()
    });
    // One of them never falls silent, and one never reads.
    let is_alone = || daemon.text(200, "GET /metrics", "").contains("nostos_connections 1\n");
    assert!((0..300).any(|_| {
        let _ = streams[3].write_all(b" ");
        std::thread::sleep(Duration::from_millis(100));
        is_alone()
    }));
    let mut reply = String::new();
    streams[2].read_to_string(&mut reply).unwrap();
    assert_eq!(status(&reply), 408);
}
