use serde_json::json;

use crate::daemon::Daemon;

#[test]
fn a_reply_has_the_shape_and_the_score_of_elasticsearch() {
    let (daemon, _data) = Daemon::with_books();
    let body = r#"{"query": {"match": {"title": "WHALE"}}}"#;
    let text = daemon.text(200, "GET /books/_search", body);
    assert!(text.contains(r#""price": 1.50}"#), "the source is changed in {text}");
    let reply: serde_json::Value = serde_json::from_str(&text).unwrap();
    let (hits, hit) = (&reply["hits"], &reply["hits"]["hits"][0]);
    assert_eq!(reply["_shards"], json!({"total": 1, "successful": 1, "skipped": 0, "failed": 0}));
    assert_eq!(hits["total"], json!({"value": 1, "relation": "eq"}));
    assert_eq!((&hit["_index"], &hit["_id"]), (&json!("books"), &json!("a")));
    let expected = (1.0 + 2.5 / 1.5f64).ln() / (1.0 + 1.2 * (0.25 + 0.75 * 2.0 / (5.0 / 3.0)));
    assert!((hit["_score"].as_f64().unwrap() - expected).abs() < 1e-6);
    assert_eq!(hits["max_score"], hit["_score"]);
}

#[test]
fn each_query_finds_its_documents() {
    let (daemon, _data) = Daemon::with_books();
    let (whale, sea) = (json!({"term": {"text": "whale"}}), json!({"term": {"text": "sea"}}));
    let three = |minimum| json!({"query": "whale sea home", "minimum_should_match": minimum});
    for (query, ids) in [
        (json!({"match_all": {}}), "a b c"),
        (json!({"match_none": {}}), ""),
        (json!({"match": {"text": "whale sea"}}), "a b c"),
        (json!({"match": {"text": {"query": "whale sea", "operator": "AND"}}}), "a"),
        (json!({"match": {"text": three("67%")}}), "c a"),
        (json!({"match": {"text": three("4")}}), ""),
        (json!({"match": {"text": {"query": "?", "zero_terms_query": "all"}}}), "a b c"),
        (json!({"match": {"absent": "whale"}}), ""),
        (json!({"match_phrase": {"text": {"query": "open sea", "slop": 0}}}), "a"),
        (json!({"match_phrase": {"text": "sea open"}}), ""),
        (json!({"term": {"id": {"value": "b"}}}), "b"),
        (json!({"term": {"text": "Whale"}}), ""),
        (json!({"bool": {}}), "a b c"),
        (json!({"bool": {"must_not": whale}}), "c"),
        (json!({"bool": {"filter": [whale], "should": sea}}), "a b"),
        (json!({"bool": {"should": [whale, sea], "minimum_should_match": 2}}), "a"),
        (json!({"bool": {"should": [whale, {"bool": {"must": sea, "boost": 9}}]}}), "a c b"),
        (json!({"search_box": {"query": "+whale -squid"}}), "a"),
    ] {
        for exhaustive in [false, true] {
            let body = json!({"query": query, "exhaustive": exhaustive}).to_string();
            assert_eq!(daemon.ids("POST /books/_search", &body), ids, "{query}");
        }
    }
    for (q, ids) in [("*:*", "a b c"), ("title:sea", "b"), ("%22open+sea%22", "a"), ("-whale", "c")]
    {
        assert_eq!(daemon.ids(&format!("GET /books/_search?q={q}"), ""), ids);
    }
}

#[test]
fn options_page_count_and_filter() {
    let (daemon, _data) = Daemon::with_books();
    let hits = |params: &str, body| {
        daemon.json(200, &format!("POST /books/_search?{params}"), body)["hits"].take()
    };
    assert_eq!(daemon.ids("POST /books/_search?size=1", r#"{"from": "1", "size": 3}"#), "b");
    assert_eq!(daemon.ids("POST /books/_search?from=7&preference=x&pretty", ""), "");
    assert_eq!(
        hits("", r#"{"track_total_hits": 2}"#)["total"],
        json!({"value": 2, "relation": "gte"})
    );
    assert_eq!(hits("size=0&track_total_hits=false", ""), json!({"max_score": null, "hits": []}));
    assert_eq!(hits("rest_total_hits_as_int=true", "")["total"], 3);
    assert_eq!(hits("", r#"{"_source": false}"#)["hits"][0].get("_source"), None);
    let filtered = hits("_source_includes=id,shop&_source_excludes=*.open", "");
    assert_eq!(filtered["hits"][1]["_source"], json!({"id": "b", "shop": {"city": "Oslo"}}));
    assert_eq!(daemon.json(200, "GET /books/_count?q=whale", "")["count"], 2);
}

#[test]
fn a_refusal_names_its_cause() {
    let (daemon, _data) = Daemon::with_books();
    let deep =
        format!(r#"{{"query":{}{{}}{}}}"#, r#"{"bool":{"must":"#.repeat(5000), "}}".repeat(5000));
    let long = json!({"query": {"match": {"text": "sea ".repeat(100_000)}}}).to_string();
    for (params, body, cause) in [
        ("colour=red", "", "[colour]"),
        ("q=title:sea+AND", "", "character 14"),
        ("size=-1", "", "[size]"),
        ("from=9999&size=2", "", "10000"),
        ("", r#"{"suggest": {}}"#, "[suggest]"),
        ("", r#"{"query": {"geo_shape": {}}}"#, "[geo_shape]"),
        ("", r#"{"query": {"match": {"text": {"query": "a", "colour": 1}}}}"#, "[colour]"),
        ("", r#"{"query": {"match": {"text": "a", "title": "b"}}}"#, "[text, title]"),
        ("", r#"{"query": {"match_all": {"boost": -1}}}"#, "boost"),
        ("", r#"{"query": {"bool": {"must": [], "must": []}}}"#, "[must] twice"),
        ("", r#"{"query": "#, "not valid JSON"),
        ("", &deep, "deep"),
        ("", &long, "terms"),
    ] {
        let reply = daemon.json(400, &format!("POST /books/_search?{params}"), body);
        let error = &reply["error"];
        assert!(error["reason"].as_str().unwrap().contains(cause), "{reply}");
        assert_eq!(
            (&reply["status"], &error["root_cause"][0]["type"]),
            (&json!(400), &error["type"])
        );
    }
}

#[test]
fn a_search_box_can_want_every_word_and_forgive_unfinished_and_misspelt_ones() {
    let (daemon, _data) = Daemon::with_books();
    let analysis = json!({
        "filter": {"same": {"type": "synonym_graph", "synonyms": ["moby dick, whale"]}},
        "analyzer": {"own": {"tokenizer": "standard", "filter": ["lowercase", "same"]}},
    });
    let fields = json!({
        "title": {"type": "text", "analyzer": "standard", "search_analyzer": "own"},
        "text": {"type": "text", "analyzer": "english"},
    });
    let body = json!({"settings": {"analysis": analysis}, "mappings": {"properties": fields}});
    daemon.text(200, "PUT /mixed", &body.to_string());
    daemon.text(201, "PUT /mixed/_doc/m?refresh", r#"{"title": "Whale", "text": "seas"}"#);
    for (index, text, edits, expected) in [
        ("books", "tales squ", "0", "b"),
        ("books", "tales squ ", "0", ""),
        ("books", "squ tales", "0", ""),
        ("books", "tales sqiud ", "0", ""),
        ("books", "talse sqiud", "AUTO", "b"),
        ("books", "whael -squid", "AUTO", "a"),
        ("books", "whale -squi -squed sq", "AUTO", "b"),
        ("books", "sea \"white whael\"", "AUTO", ""),
        ("books", "sea & \"white whale\"", "AUTO", "a"),
        ("books", "&", "AUTO", ""),
        ("mixed", "moby dick", "0", "m"),
        ("mixed", "the sea wha", "0", "m"),
        ("mixed", "squid wha", "0", ""),
    ] {
        let options = json!({"query": text, "operator": "and", "prefix": true, "fuzziness": edits});
        let body = json!({"query": {"search_box": options}}).to_string();
        assert_eq!(daemon.ids(&format!("POST /{index}/_search"), &body), expected, "{text}");
    }
}

#[test]
fn a_count_takes_a_timeout_and_a_static_rank_needs_numbers() {
    let (daemon, _data) = Daemon::with_books();
    assert_eq!(daemon.json(200, "GET /books/_count?timeout=30s", "")["count"], 3);
    let body = r#"{"settings": {"static_rank": {"field": "t"}},
        "mappings": {"properties": {"t": {"type": "text"}}}}"#;
    assert!(daemon.text(400, "PUT /ranked", body).contains("holds no numbers"));
}
