use serde_json::json;

use crate::daemon::{Client, Daemon};

#[test]
fn a_document_lives_through_every_kind_of_write() {
    let (daemon, _data) = Daemon::with_books();
    let write = |status, line, body, result: &str, version: u64| {
        let reply = daemon.json(status, line, body);
        assert_eq!((&reply["result"], &reply["_version"]), (&json!(result), &json!(version)));
        reply
    };
    let created =
        write(201, "PUT /new/_doc/a%2Fb%20%C3%A9", r#"{"n": 1.50, "o": {"a": 1}}"#, "created", 1);
    let shards = json!({"total": 1, "successful": 1, "failed": 0});
    let expected = json!({"_index": "new", "_id": "a/b é", "_version": 1, "result": "created",
        "_shards": shards, "_seq_no": 0, "_primary_term": 1});
    assert_eq!(created, expected);
    assert_eq!(
        daemon.text(200, "GET /new/_source/a%2Fb%20%C3%A9", ""),
        r#"{"n": 1.50, "o": {"a": 1}}"#
    );

    write(201, "PUT /new/_create/x", r#"{"o": {"a": 1}}"#, "created", 1);
    write(200, "POST /new/_update/x", r#"{"doc": {"o": {"b": 2}}}"#, "updated", 2);
    write(200, "POST /new/_update/x", r#"{"doc": {"o": {"b": 2}}}"#, "noop", 2);
    let expected = json!({"_index": "new", "_id": "x", "_version": 2, "_seq_no": 2,
        "_primary_term": 1, "found": true, "_source": {"o": {"a": 1, "b": 2}}});
    assert_eq!(daemon.json(200, "GET /new/_doc/x", ""), expected);
    write(200, "PUT /new/_doc/x?if_seq_no=2&if_primary_term=1", "{}", "updated", 3);
    assert_eq!(daemon.text(200, "HEAD /new/_doc/x", ""), "");
    write(200, "DELETE /new/_doc/x", "", "deleted", 4);
    write(404, "DELETE /new/_doc/x", "", "not_found", 1);
    assert_eq!(
        daemon.json(404, "GET /new/_doc/x", ""),
        json!({"_index": "new", "_id": "x", "found": false})
    );
    daemon.text(404, "HEAD /new/_source/x", "");
    write(201, "POST /new/_update/y", r#"{"doc": {"a": 1}, "upsert": {"b": 1}}"#, "created", 1);
    write(201, "POST /new/_update/z", r#"{"doc": {"a": 1}, "doc_as_upsert": true}"#, "created", 1);
    assert_eq!(daemon.json(200, "GET /new/_source/y", ""), json!({"b": 1}));
    let [one, two] = [(); 2].map(|()| write(201, "POST /new/_doc", "{}", "created", 1));
    assert_ne!(one["_id"], two["_id"]);
}

#[test]
fn a_refused_write_changes_nothing() {
    let (daemon, _data) = Daemon::with_books();
    let before = daemon.json(200, "GET /books/_search?version=true", "")["hits"].take();
    for (status, line, body, kind) in [
        (409, "PUT /books/_create/a", "{}", "version_conflict_engine"),
        (409, "PUT /books/_doc/a?op_type=create", "{}", "version_conflict_engine"),
        (409, "DELETE /books/_doc/a?if_seq_no=9&if_primary_term=1", "", "version_conflict_engine"),
        (409, "DELETE /books/_doc/a?if_seq_no=0&if_primary_term=2", "", "version_conflict_engine"),
        (404, "POST /books/_update/z", r#"{"doc": {}}"#, "document_missing"),
        (404, "DELETE /absent/_doc/a", "", "index_not_found"),
        (400, "POST /books/_update/a", r#"{"script": "x"}"#, "parsing"),
        (400, "POST /books/_update/a", r#"{"doc": {"_id": 1}}"#, "document_parsing"),
        (400, "PUT /books/_doc/a", r#"{"\u005fid": 1}"#, "document_parsing"),
        (400, "PUT /books/_doc/a", "[]", "document_parsing"),
        (400, "PUT /books/_doc/a", "", "document_parsing"),
        (400, "PUT /books/_doc/a?pipeline=p", "{}", "illegal_argument"),
        (400, "PUT /books/_doc/%FF", "{}", "illegal_argument"),
    ] {
        assert_eq!(
            daemon.json(status, line, body)["error"]["type"],
            format!("{kind}_exception"),
            "{line}"
        );
    }
    daemon.json(200, "POST /_refresh", "");
    assert_eq!(daemon.json(200, "GET /books/_search?version=true", "")["hits"], before);
}

#[test]
fn a_refresh_makes_writes_visible() {
    let (daemon, _data) = Daemon::with_books();
    daemon.json(200, "PUT /manual", r#"{"settings": {"refresh_interval": -1}}"#);
    daemon.json(201, "PUT /manual/_doc/1", "{}");
    assert_eq!(daemon.ids("GET /manual/_search", ""), "");
    daemon.json(200, "POST /manual/_refresh", "");
    assert_eq!(daemon.ids("GET /manual/_search", ""), "1");
    daemon.json(201, "PUT /manual/_doc/2?refresh", "{}");
    assert_eq!(daemon.ids("GET /manual/_search", ""), "1 2");
    daemon.json(200, "DELETE /books/_doc/b?refresh=wait_for", "");
    assert_eq!(daemon.ids("GET /books/_search", ""), "a c");
}

#[test]
fn many_documents_come_in_the_order_asked_for() {
    let (daemon, _data) = Daemon::with_books();
    let body = json!({"docs": [{"_id": "c", "_source": "title"}, {"_id": "z"}, {"_index": "absent", "_id": "a"}]});
    let docs = daemon.json(200, "POST /books/_mget", &body.to_string())["docs"].take();
    assert_eq!(docs[0]["_source"], json!({"title": "Home"}));
    assert_eq!(docs[1]["found"], false);
    assert_eq!(docs[2]["error"]["type"], "index_not_found_exception");
    let docs =
        daemon.json(200, "GET /books/_mget?_source=id", r#"{"ids": ["b", "a"]}"#)["docs"].take();
    assert_eq!([&docs[0]["_source"]["id"], &docs[1]["_source"]["id"]], ["b", "a"]);
}

#[test]
fn concurrent_first_writes_make_one_index_with_one_winner() {
    let (daemon, _data) = Daemon::with_books();
    let create = || Client::new(&daemon.address).try_send("PUT /new/_create/1", "{}").unwrap().0;
    let mut statuses = std::thread::scope(|scope| {
        [(); 8].map(|()| scope.spawn(create)).map(|t| t.join().unwrap())
    });
    statuses.sort_unstable();
    assert_eq!(statuses, [201, 409, 409, 409, 409, 409, 409, 409]);
}

#[test]
fn writes_that_share_a_sync_each_get_their_own_answer() {
    let (daemon, _data) = Daemon::with_books();
    let write = |writer: usize| {
        let client = Client::new(&daemon.address);
        let wins = (1..=20).filter(|&round| {
            let line = format!("PUT /books/_doc/w{writer}");
            let reply = client.json(if round == 1 { 201 } else { 200 }, &line, "{}");
            assert_eq!(reply["_id"], format!("w{writer}"));
            assert_eq!(reply["_version"], round);
            client.text(400, &line, "{");
            client.text(400, &format!("{line}?unknown=1"), "{}");
            client.try_send(&format!("PUT /books/_create/r{round}"), "{}").unwrap().0 == 201
        });
        wins.count()
    };
    let wins: usize = std::thread::scope(|scope| {
        let writers: Vec<_> = (0..16).map(|writer| scope.spawn(move || write(writer))).collect();
        writers.into_iter().map(|writer| writer.join().unwrap()).sum()
    });
    assert_eq!(wins, 20);
}
