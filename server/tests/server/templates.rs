//! Dynamic templates, whose fields do not depend on which value comes first.

use serde_json::{Value, json};

use crate::daemon::Daemon;

const VALUES: [&str; 5] = [r#""A b""#, r#""2024-02-29""#, "16777217", "9.99", "true"];

fn rule(shape: &str, mapping: Value) -> Value {
    json!({shape: {"match_mapping_type": shape, "mapping": mapping}})
}

/// Loads values of `v` into a new index. Returns its mapping and answers, unless one is refused.
fn load(daemon: &Daemon, templates: &Value, values: &[&str]) -> Option<Vec<Value>> {
    daemon.json(200, "DELETE /t?ignore_unavailable", "");
    daemon.json(200, "PUT /t", &json!({"mappings": {"dynamic_templates": templates}}).to_string());
    for value in values {
        let line = format!("PUT /t/_doc/{}?refresh", value.replace(['"', ' '], ""));
        let (status, reply) = daemon.try_send(&line, &format!(r#"{{"v": {value}}}"#)).unwrap();
        if status != 201 {
            assert!(reply.contains("declare the field"), "{reply}");
            return None;
        }
    }
    let mut bodies = vec![
        json!({"sort": "v", "aggs": {"v": {"terms": {"field": "v"}}}}),
        json!({"query": {"range": {"v": {"gt": 9.5}}}}),
        json!({"query": {"match": {"all": "b"}}}),
    ];
    for value in values.iter().map(|value| value.trim_matches('"')) {
        bodies.extend(["v", "v.raw"].map(|field| json!({"query": {"match": {field: value}}})));
    }
    bodies.sort_by_key(Value::to_string);
    let answer = |body: &Value| {
        let (_, reply) =
            daemon.try_send("POST /t/_search?filter_path=-took", &body.to_string()).unwrap();
        serde_json::from_str(&reply).unwrap()
    };
    Some(
        [daemon.json(200, "GET /t/_mapping", "")]
            .into_iter()
            .chain(bodies.iter().map(answer))
            .collect(),
    )
}

#[test]
fn the_order_of_two_values_changes_neither_the_mapping_nor_an_answer() {
    let (daemon, _data) = Daemon::with_books();
    let raw = json!({"type": "text", "copy_to": "all", "fields": {"raw": {"type": "keyword"}}});
    for (templates, refused_pairs) in [
        (
            json!([
                rule("string", json!({"type": "keyword"})),
                rule("double", json!({"type": "float"}))
            ]),
            0,
        ),
        (json!([rule("string", raw), rule("long", json!({"type": "integer"}))]), 0),
        (json!([rule("*", json!({"type": "{dynamic_type}", "doc_values": false}))]), 0),
        (json!([rule("long", json!({"type": "keyword"}))]), 4),
        (json!(["string", "long"].map(|shape| rule(shape, json!({"type": "keyword"})))), 6),
    ] {
        let pairs = VALUES
            .iter()
            .enumerate()
            .flat_map(|(at, a)| VALUES[..at].iter().map(move |b| [*a, *b]));
        let refused = pairs.filter(|&[a, b]| {
            let loaded = load(&daemon, &templates, &[a, b]);
            assert_eq!(loaded, load(&daemon, &templates, &[b, a]), "{a} and {b} under {templates}");
            loaded.is_none()
        });
        assert_eq!(refused.count(), refused_pairs, "{templates}");
    }
}

#[test]
fn a_field_has_the_type_of_the_template_for_what_it_has_held() {
    let (daemon, _data) = Daemon::with_books();
    let templates = json!([
        rule("string", json!({"type": "keyword"})),
        rule("long", json!({"type": "integer"}))
    ]);
    for (values, kind, keys) in [
        (&["10", "9"][..], "integer", json!([9, 10])),
        (&["10", "9.99"], "double", json!([9.99, 10.0])),
        (&[r#""2024-02-29""#], "date", json!([1_709_164_800_000_i64])),
        (&["10", r#""2024-02-29""#, r#""A b""#], "keyword", json!(["10", "2024-02-29", "A b"])),
    ] {
        let mapping = load(&daemon, &templates, values).unwrap().swap_remove(0);
        assert_eq!(mapping["t"]["mappings"]["properties"]["v"], json!({"type": kind}));
        for step in ["POST /t/_forcemerge", "POST /t/_verify"] {
            let body = r#"{"sort": "v", "aggs": {"v": {"terms": {"field": "v"}}}}"#;
            let reply = daemon.json(200, "POST /t/_search", body);
            let all = |list: &Value, at| -> Value {
                list.as_array().unwrap().iter().map(|item| item.pointer(at).cloned()).collect()
            };
            assert_eq!(all(&reply["aggregations"]["v"]["buckets"], "/key"), keys);
            assert_eq!(all(&reply["hits"]["hits"], "/sort/0"), keys);
            for value in values {
                let query = format!(r#"{{"query": {{"term": {{"v": {value}}}}}}}"#);
                assert_eq!(daemon.ids("POST /t/_search", &query), value.replace(['"', ' '], ""));
            }
            daemon.json(200, step, "");
        }
    }
}
