use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::daemon::{Client, Daemon};

/// A daemon with `books` and `secret`, and its first key.
fn start() -> (Daemon, String, TempDir) {
    let (mut daemon, data) = Daemon::with_books_and(&["--require-keys"]);
    let key = daemon.printed_key().unwrap();
    daemon.with_key(&key).json(201, "PUT /secret/_doc/1?refresh", r#"{"text": "hidden"}"#);
    (daemon, key, data)
}

fn make(admin: &Client, body: Value) -> Client {
    let made = admin.json(200, "POST /_security/api_key", &body.to_string());
    admin.with_key(made["encoded"].as_str().unwrap())
}

#[test]
fn the_first_key_is_shown_once_and_stored_only_as_a_hash() {
    let (daemon, key, data) = start();
    for client in [&daemon.client, &daemon.with_key(""), &daemon.with_key(&key[1..])] {
        for line in ["GET /", "GET /books/_search", "GET /books/_export", "GET /metrics"] {
            client.json(401, line, "");
        }
    }
    let in_password = BASE64_STANDARD.encode(format!("anyone:{key}"));
    for (scheme, token) in [("Bearer", &key), ("basic", &key), ("Basic", &in_password)] {
        let headers = [&*format!("authorization: {scheme} {token}"), "host: search.example"];
        assert!(daemon.raw("GET /", &headers, b"").starts_with("HTTP/1.1 200"));
    }
    drop(daemon);
    let stored = std::fs::read_to_string(data.path().join(".keys")).unwrap();
    let plain = String::from_utf8(BASE64_STANDARD.decode(&key).unwrap()).unwrap();
    assert!(!stored.contains(&key) && !stored.contains(plain.split_once(':').unwrap().1));
    let mut daemon = Daemon::start_with(data.path(), &["--require-keys"]);
    daemon.with_key(&key).json(200, "GET /", "");
    daemon.terminate();
    assert_eq!(daemon.printed_key(), None);
}

#[test]
fn each_role_does_its_part_and_no_more() {
    let (daemon, key, _data) = start();
    let admin = daemon.with_key(&key);
    let limited = ["search", "write", "admin"]
        .map(|role| make(&admin, json!({"name": role, "role": role, "indexes": ["book*"]})));
    for (least, line, body) in [
        (0, "GET /books/_search", ""),
        (0, "GET /books/_doc/a", ""),
        (0, "GET /books", ""),
        (1, "PUT /books/_doc/a", "{}"),
        (1, "POST /books/_update/a", r#"{"doc": {}}"#),
        (1, "POST /books/_bulk", r#"{"delete": {"_id": "b"}}"#),
        (1, "POST /books/_refresh", ""),
        (2, "PUT /books/_alias/bookshelf", ""),
        (2, "PUT /books2", r#"{"aliases": {"bookcase": {}}}"#),
        (2, "DELETE /books", ""),
        (3, "GET /_security/api_key", ""),
        (3, "POST /_security/api_key", r#"{"name": "more"}"#),
        (3, "GET /_snapshot", ""),
    ] {
        for (rank, client) in limited.iter().chain([&admin]).enumerate() {
            let expected = if rank < least { 403 } else { 200 };
            if rank <= least {
                client.json(expected, line, body);
            }
        }
    }
}

#[test]
fn a_limited_key_learns_nothing_of_other_indexes() {
    let (daemon, key, _data) = start();
    let admin = daemon.with_key(&key);
    admin.json(200, "PUT /secret/_alias/hidden", "");
    let own = make(&admin, json!({"name": "own", "role": "admin", "indexes": "book*"}));
    for name in ["secret", "hidden", "missing"] {
        for end in
            "_search _count _doc/1 _source/1 _export _inspect _mapping _stats _verify".split(' ')
        {
            own.json(403, &format!("GET /{name}/{end}"), "");
        }
        for line in [
            "PUT /{}",
            "DELETE /{}",
            "PUT /{}/_doc/1",
            "PUT /{}/_alias/book",
            "PUT /books/_alias/{}",
        ] {
            own.json(403, &line.replace("{}", name), "{}");
        }
        let item = format!(r#"{{"_index": "{name}", "_id": "1"}}"#);
        for (line, body) in [
            ("POST /books/_mget", format!(r#"{{"docs": [{item}]}}"#)),
            ("POST /books/_bulk", format!(r#"{{"delete": {item}}}"#)),
            ("POST /books/_msearch", format!("{{\"index\": \"{name}\"}}\n{{}}\n")),
        ] {
            let reply = own.text(200, line, &body);
            assert!(reply.contains("security_exception"), "{reply}");
            assert_eq!(reply.contains("secret"), name == "secret");
        }
    }
    let lists =
        "_search * _aliases _cat/indices _cat/aliases _stats metrics _cluster/health?level=indices";
    for path in lists.split(' ') {
        let reply = own.text(200, &format!("GET /{path}"), "");
        assert!(!reply.contains("secret") && !reply.contains("hidden"), "{reply}");
    }
}

#[test]
fn a_key_follows_its_alias_until_it_is_revoked_or_expires() {
    let (daemon, key, _data) = start();
    let admin = daemon.with_key(&key);
    let shop = make(&admin, json!({"name": "shop", "indexes": "shelf", "expiration": "1d"}));
    admin.json(200, "PUT /books/_alias/shelf", "");
    assert_eq!(shop.ids("GET /shelf/_search", ""), "a b c");
    admin.json(200, "DELETE /books/_alias/shelf", "");
    shop.json(403, "GET /books/_search", "");
    assert_eq!(shop.json(200, "GET /_security/_authenticate", "")["roles"], json!(["search"]));
    admin.json(200, "DELETE /_security/api_key", r#"{"name": "shop"}"#);
    shop.json(401, "GET /", "");
    make(&admin, json!({"name": "brief", "expiration": "0s"})).json(401, "GET /", "");
}
