//! Text queries, highlights, explanations and `_analyze`.

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::daemon::Daemon;

fn shop() -> (Daemon, TempDir) {
    let data = tempfile::tempdir().unwrap();
    let daemon = Daemon::start(data.path());
    let index = json!({
        "settings": {"analysis": {
            "filter": {"same": {"type": "synonym_graph", "synonyms": ["ny, new york"]}},
            "analyzer": {"asking": {"tokenizer": "folding", "filter": "same"}},
        }},
        "mappings": {"properties": {
            "name": {"type": "text", "search_analyzer": "asking"},
            "about": {"type": "text", "analyzer": "english"},
            "code": {"type": "keyword"},
            "price": {"type": "long"},
        }},
    });
    daemon.json(200, "PUT /shop", &index.to_string());
    for (id, source) in [
        (
            "a",
            json!({"name": "Red wine", "about": "Wines of the south. A dry red.", "code": "AB-1", "price": 9}),
        ),
        (
            "b",
            json!({"name": "New York table", "about": ["<b>R&D</b> cat", "red cats"], "price": 120}),
        ),
        ("c", json!({"name": "Wine glass", "about": "For red and white wine", "code": "ab-2"})),
    ] {
        daemon.json(201, &format!("PUT /shop/_doc/{id}?refresh"), &source.to_string());
    }
    (daemon, data)
}

fn found(daemon: &Daemon, query: &Value) -> String {
    let ids = daemon.ids("POST /shop/_search", &json!({"query": query}).to_string());
    let mut ids: Vec<_> = ids.split(' ').collect();
    ids.sort_unstable();
    ids.concat()
}

#[test]
fn each_text_query_finds_its_documents() {
    let (daemon, _data) = shop();
    for (query, ids) in [
        (json!({"match": {"name": "ny"}}), "b"),
        (json!({"match": {"name": {"query": "wien", "fuzziness": "AUTO"}}}), "ac"),
        (json!({"match": {"name": {"query": "wines", "analyzer": "english"}}}), "ac"),
        (json!({"match": {"about": {"query": "the", "zero_terms_query": "all"}}}), "abc"),
        (json!({"match": {"price": {"query": "cheap", "lenient": true}}}), ""),
        (json!({"match_phrase": {"about": {"query": "red wine", "slop": 2}}}), "c"),
        (json!({"match_phrase_prefix": {"name": "wine gl"}}), "c"),
        (json!({"match_bool_prefix": {"name": "glass ta"}}), "bc"),
        (json!({"multi_match": {"query": "120"}}), "b"),
        (json!({"multi_match": {"query": "glas", "fuzziness": 1}}), "c"),
        (
            json!({"multi_match": {"query": "red wine", "fields": ["n*^2", "about"], "type": "phrase"}}),
            "a",
        ),
        (
            json!({"multi_match": {"query": "glass white", "type": "cross_fields", "operator": "and", "analyzer": "standard"}}),
            "c",
        ),
        (
            json!({"dis_max": {"queries": [{"prefix": {"code": "AB"}}, {"fuzzy": {"name": "tabel"}}]}}),
            "ab",
        ),
        (json!({"wildcard": {"code": {"wildcard": "a?-*", "case_insensitive": true}}}), "ac"),
    ] {
        assert_eq!(found(&daemon, &query), ids, "{query}");
    }
}

#[test]
fn both_syntaxes_find_their_documents() {
    let (daemon, _data) = shop();
    for (kind, text, ids) in [
        ("query_string", "name:(red OR glass) AND NOT about:dry", "c"),
        ("query_string", "glass OR red AND south", "a"),
        ("query_string", "name:TAB* gl?ss^2", "bc"),
        ("query_string", "name:\"wine red\"~2 tabel~", "ab"),
        ("query_string", "price:[9 TO 120}", "a"),
        ("query_string", "price:>=10 code:ab\\-2", "bc"),
        ("query_string", "_exists_:code -price:*", "c"),
        ("query_string", "", ""),
        ("simple_query_string", "(glass | south) + -dry", "c"),
        ("simple_query_string", "\"ny table\" | GLA*", "bc"),
        ("simple_query_string", "tabel~1 ((\"", "b"),
    ] {
        assert_eq!(found(&daemon, &json!({kind: {"query": text}})), ids, "{text}");
    }
    assert_eq!(daemon.ids("GET /shop/_search?q=red+wine&df=name&default_operator=AND", ""), "a");
    let error = daemon.json(400, "GET /shop/_search?q=(red", "");
    assert!(error["error"]["reason"].as_str().unwrap().contains("character 5: a parenthesis"));
}

#[test]
fn hits_are_highlighted_and_explained() {
    let (daemon, _data) = shop();
    let hit = |highlight: Value| {
        let body = json!({"query": {"match": {"about": "cat"}}, "highlight": highlight, "explain": true, "_source": false});
        daemon.json(200, "POST /shop/_search", &body.to_string())["hits"]["hits"][0].take()
    };
    let plain = hit(json!({"fields": {"*": {}}}));
    assert_eq!(
        plain["highlight"],
        json!({"about": ["<b>R&D</b> <em>cat</em>", "red <em>cats</em>"]})
    );
    assert_eq!(plain["_explanation"]["value"], plain["_score"]);
    let fields = json!([{"about": {"number_of_fragments": 2}}, {"name": {"no_match_size": 5}}]);
    assert_eq!(
        hit(
            json!({"fields": fields, "encoder": "html", "pre_tags": ["<i class=\"x\">"], "post_tags": "</i>"})
        )["highlight"],
        json!({
            "about": ["&lt;b&gt;R&amp;D&lt;&#x2F;b&gt; <i class=\"x\">cat</i>", "red <i class=\"x\">cats</i>"],
            "name": ["New York"],
        })
    );
    assert_eq!(hit(json!({"fields": {"name": {}}})).get("highlight"), None);
}

#[test]
fn analyze_shows_tokens_with_their_places() {
    let (daemon, _data) = shop();
    let tokens = |path: &str, body: Value| {
        let reply = daemon.json(200, &format!("POST {path}/_analyze"), &body.to_string());
        let shown = |own: &Value| {
            format!(
                "{}@{}:{}-{}",
                own["token"].as_str().unwrap(),
                own["position"],
                own["start_offset"],
                own["end_offset"]
            )
        };
        reply["tokens"].as_array().unwrap().iter().map(shown).collect::<Vec<_>>().join(" ")
    };
    assert_eq!(tokens("", json!({"text": ["😀 Café", "b"]})), "😀@0:0-2 cafe@1:3-7 b@102:8-9");
    assert_eq!(
        tokens("", json!({"tokenizer": "standard", "filter": ["asciifolding"], "text": "Été"})),
        "Ete@0:0-3"
    );
    assert_eq!(tokens("/shop", json!({"field": "about", "text": "The cats"})), "cat@1:4-8");
    assert_eq!(
        tokens("/shop", json!({"analyzer": "asking", "text": "NY x"})),
        "new@0:0-2 ny@0:0-2 york@1:0-2 x@2:3-4"
    );
    for (analyzer, kind) in [("english", "<NUM>"), ("whitespace", "word")] {
        let body = json!({"analyzer": analyzer, "text": "7"}).to_string();
        assert_eq!(daemon.json(200, "POST /_analyze", &body)["tokens"][0]["type"], kind);
    }
    daemon.json(400, "POST /_analyze", r#"{"analyzer": "asking", "text": "x"}"#);
}
