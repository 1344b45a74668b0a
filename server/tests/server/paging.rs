use serde_json::{Value, json};
use tempfile::TempDir;

use crate::daemon::Daemon;

/// The index `items`: 60 documents, with many ties and some missing values.
fn start() -> (Daemon, TempDir) {
    let ((daemon, data), mut random) = (Daemon::with_books(), fastrand::Rng::with_seed(5));
    let line = |number: usize| {
        let price = (!number.is_multiple_of(7)).then(|| random.u8(..4));
        let source = json!({"text": "x ".repeat(random.usize(1..4)), "price": price, "n": number});
        format!("{}\n{source}\n", json!({"index": {"_id": format!("{:02}", number * 37 % 60)}}))
    };
    daemon.json(200, "POST /items/_bulk?refresh", &(0..60).map(line).collect::<String>());
    (daemon, data)
}

fn ids(page: &Value) -> Vec<String> {
    let hits = page["hits"]["hits"].as_array().unwrap();
    hits.iter().map(|hit| hit["_id"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn a_scroll_gives_the_hits_of_one_search_whatever_is_written_meanwhile() {
    let (daemon, _data) = start();
    for (round, (params, body)) in [
        ("", json!({})),
        ("", json!({"sort": "_doc"})),
        ("", json!({"query": {"match": {"text": "x"}}})),
        ("", json!({"sort": [{"price": "desc"}]})),
        ("&sort=price:asc&rest_total_hits_as_int", json!({})),
    ]
    .into_iter()
    .enumerate()
    {
        let search = |more| {
            daemon.json(200, &format!("GET /items/_search?{more}{params}"), &body.to_string())
        };
        let (whole, mut page, mut found) = (search("size=99"), search("size=7&scroll=1m"), vec![]);
        daemon.json(200, &format!("DELETE /items/_doc/5{round}"), "");
        daemon.json(200, "POST /items/_forcemerge", "");
        let next = json!({"scroll_id": page["_scroll_id"]}).to_string();
        while !ids(&page).is_empty() {
            found.extend(ids(&page));
            page = daemon.json(200, "POST /_search/scroll", &next);
            assert_eq!(page["hits"]["total"], whole["hits"]["total"]);
        }
        assert_eq!((found.len(), found), (60 - round, ids(&whole)));
        daemon.json(200, "DELETE /_search/scroll", &next);
        daemon.json(404, "POST /_search/scroll", &next);
    }
}

#[test]
fn a_point_in_time_pages_through_ties() {
    let (daemon, _data) = start();
    let whole = ids(&daemon.json(200, "GET /items/_search?sort=price&size=99", ""));
    let pit = json!({"id": daemon.json(200, "POST /items/_pit?keep_alive=1m", "")["id"]});
    daemon.json(200, "POST /items/_delete_by_query?refresh&q=*", "");
    let mut body = json!({"pit": pit, "sort": ["price"], "size": 6});
    for expected in whole.chunks(6) {
        let page = daemon.json(200, "POST /_search", &body.to_string());
        assert_eq!(ids(&page), expected);
        body["search_after"] = page["hits"]["hits"][5]["sort"].clone();
    }
    daemon.json(200, "DELETE /_pit", &pit.to_string());
    daemon.json(404, "POST /_search", &body.to_string());
}

#[test]
fn pins_are_limited_and_expire() {
    let (daemon, _data) = Daemon::with_books();
    daemon.json(400, "GET /books/_search?scroll=2d", "");
    let brief = daemon.json(200, "GET /books/_search?scroll=1nanos", "")["_scroll_id"].take();
    daemon.json(404, "POST /_search/scroll", &json!({"scroll_id": brief}).to_string());
    assert!((0..300).any(|_| {
        std::thread::sleep(std::time::Duration::from_millis(50));
        daemon.text(200, "GET /metrics", "").contains("nostos_pinned_snapshots 0\n")
    }));
    (0..500).for_each(|_| drop(daemon.json(200, "GET /books/_search?scroll=5m", "")));
    daemon.json(429, "POST /books/_pit?keep_alive=1m", "");
    assert_eq!(daemon.json(200, "DELETE /_search/scroll/_all", "")["num_freed"], 500);
}

#[test]
fn delete_by_query_spares_what_has_changed_since_the_last_refresh() {
    let (daemon, _data) = start();
    daemon.json(200, "PUT /items/_settings", r#"{"index": {"refresh_interval": -1}}"#);
    daemon.json(200, "PUT /items/_doc/00", r#"{"n": 99}"#);
    let body = r#"{"query": {"range": {"n": {"lt": 40}}}}"#;
    daemon.json(400, "POST /items/_delete_by_query", "");
    let stopped = daemon.json(409, "POST /items/_delete_by_query?scroll_size=1", body);
    assert_eq!((&stopped["deleted"], &stopped["failures"][0]["id"]), (&json!(0), &json!("00")));
    let line = "POST /items/_delete_by_query?conflicts=proceed&scroll_size=7&refresh";
    assert_eq!(daemon.json(200, &format!("{line}&max_docs=10"), body)["deleted"], 10);
    assert_eq!(daemon.json(200, line, body)["deleted"], 29);
    assert_eq!(daemon.json(200, "GET /items/_count", "")["count"], 21);
}

/// Values of each type that lie at its ends, or where a missing one is shown.
const EXTREMES: [(&str, &str); 5] = [
    (
        "long",
        "9223372036854775807 -9223372036854775808 [9223372036854775807,9223372036854775806] 0",
    ),
    ("double", "1.7976931348623157e308 -1.7976931348623157e308 [1e15,0.5] 9223372036854775807"),
    ("float", "3.4028235e38 -3.4028235e38 [0.1,0.7] 1e-45"),
    ("date", r#""9999-12-30" "0000-01-01" [1,2] 1"#),
    ("boolean", "true false [true,true] [true,false]"),
];

#[test]
fn pages_of_one_neither_skip_nor_repeat_at_the_ends_of_a_type() {
    let (daemon, _data) = Daemon::with_books();
    for (kind, values) in EXTREMES {
        let mappings = json!({"mappings": {"properties": {"v": {"type": kind}}}});
        daemon.json(200, &format!("PUT /{kind}"), &mappings.to_string());
        let values = values.split(' ').chain(["null"]).cycle().zip('a'..='j');
        let line = |(value, id)| format!("{}\n{{\"v\":{value}}}\n", json!({"index": {"_id": id}}));
        let lines: String = values.map(line).collect();
        assert_eq!(
            daemon.json(200, &format!("POST /{kind}/_bulk?refresh"), &lines)["errors"],
            false
        );
        let search = |more: &str, body: &Value| {
            daemon.json(200, &format!("POST /{kind}/_search?{more}"), &body.to_string())
        };
        let options = [
            json!({}),
            json!({"missing": "_first"}),
            json!({"missing": 0}),
            json!({"mode": "sum"}),
        ];
        for (mut key, order) in
            options.into_iter().flat_map(|key| [(key.clone(), "asc"), (key, "desc")])
        {
            key["order"] = order.into();
            let (body, mut after) = (json!({"sort": [{"v": key}, "_id"]}), "null".to_owned());
            let (whole, first) =
                (ids(&search("size=99", &body)), search("size=1&scroll=1m", &body));
            let (next, mut scrolled) = (json!({"scroll_id": first["_scroll_id"]}), first);
            for expected in whole.iter().map(std::slice::from_ref).chain([&[][..]]) {
                // The values go back as text, since this client would round some.
                let asked = format!(r#"{{"sort": {}, "search_after": {after}}}"#, body["sort"]);
                let text = daemon.text(200, &format!("POST /{kind}/_search?size=1"), &asked);
                let page = serde_json::from_str(&text).unwrap();
                assert_eq!([ids(&page), ids(&scrolled)], [expected; 2], "{asked} on {kind}");
                let values = text.split(r#""sort":"#).nth(1).unwrap_or_default();
                after = values.split_inclusive(']').next().unwrap_or_default().to_owned();
                scrolled = daemon.json(200, "POST /_search/scroll", &next.to_string());
            }
        }
    }
    let rounded = r#"{"sort": ["v", "_id"], "search_after": [9223372036854776000, "e"]}"#;
    assert_eq!(daemon.ids("POST /long/_search", rounded), "j");
    for (format, status) in [("strict_date_optional_time_nanos", 200), ("yyyy-MM-dd", 400)] {
        let body = json!({"sort": {"v": {"format": format}}});
        daemon.json(status, "POST /date/_search?scroll=1m", &body.to_string());
    }
}
