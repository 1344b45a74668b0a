use serde_json::json;

use super::*;
use crate::Document;

fn catalogue(dynamic: &str) -> Mapping {
    Mapping::parse(&json!({
        "settings": {
            "number_of_shards": "1",
            "index.refresh_interval": "30s",
            "index": { "similarity": { "flat": { "type": "BM25", "k1": "0.9", "b": 0 } } },
            "similarity.default": { "type": "BM25", "k1": 2 },
            "analysis": { "analyzer": { "default": { "type": "standard" } } }
        },
        "mappings": {
            "dynamic": dynamic,
            "_source": { "enabled": false },
            "_meta": { "owner": "shop" },
            "properties": {
                "title": {
                    "type": "text", "analyzer": "folding", "search_analyzer": "whitespace",
                    "similarity": "flat", "fields": { "raw": { "type": "keyword" } }
                },
                "maker": { "properties": { "name": { "type": "text" } } },
                "maker.code": { "type": "keyword", "doc_values": false },
                "extra": { "type": "object" }
            }
        }
    }))
    .unwrap()
}

/// Admits a document, and lists what is indexed of it.
fn index(mapping: &mut Mapping, source: &str) -> Result<Vec<String>> {
    let (document, before) = (Document::parse(source)?, mapping.clone());
    let admitted = mapping.admit(&document);
    assert_eq!(before.covers(&document), admitted.is_ok() && *mapping == before);
    assert!(admitted.is_ok() || *mapping == before);
    admitted?;
    Ok(mapping.values(&document).map(|(name, _, text)| format!("{name}={text}")).collect())
}

fn through_manifest(mapping: &Mapping) -> Mapping {
    serde_json::from_str(&serde_json::to_string(mapping).unwrap()).unwrap()
}

#[test]
fn fields_take_their_options_and_the_defaults_of_the_settings() {
    use Analyzer::{Folding, Keyword, Standard, Whitespace};
    let mapping = catalogue("true");
    let fields = mapping
        .fields()
        .map(|(name, f)| (name, f.analyzer.clone(), f.search_analyzer.clone(), f.k1, f.b));
    assert!(fields.eq([
        ("maker.code", Keyword, Keyword, 2.0, 0.75),
        ("maker.name", Standard, Standard, 2.0, 0.75),
        ("title", Folding, Whitespace, 0.9, 0.0),
        ("title.raw", Keyword, Keyword, 2.0, 0.75),
    ]));
    assert!(!mapping.stores_source());
    assert_eq!(Mapping::parse(&json!({})).unwrap(), Mapping::default());
}

#[test]
fn the_refresh_interval_is_kept() {
    let interval = |value| {
        let body = json!({ "settings": { "refresh_interval": value } });
        Mapping::parse(&body).unwrap().refresh_interval()
    };
    assert_eq!(interval(json!(null)), Some(Duration::from_secs(1)));
    assert_eq!(interval(json!("250ms")), Some(Duration::from_millis(250)));
    assert_eq!(interval(json!(-1)), None);
}

#[test]
fn a_mapping_survives_both_of_its_forms() {
    for mapping in [Mapping::default(), catalogue("true"), catalogue("false"), catalogue("strict")]
    {
        assert_eq!(Mapping::parse(&mapping.to_json()).unwrap(), mapping);
        assert_eq!(through_manifest(&mapping), mapping);
    }
}

#[test]
fn what_is_not_supported_is_named() {
    let fields = |properties| json!({ "mappings": { "properties": properties } });
    for (body, expected) in [
        (json!([]), "has to be an object"),
        (json!({ "properties": {} }), "inside \"mappings\""),
        (json!({ "settings": { "sort.field": "a" } }), "index.sort.field"),
        (json!({ "settings": { "refresh_interval": "5" } }), "refresh_interval"),
        (json!({ "settings": { "similarity.s.b": 1.5 } }), "from 0 to 1"),
        (json!({ "settings": { "similarity.s.k1": "NaN" } }), "similarity.s.k1"),
        (json!({ "settings": { "similarity.s.type": "DFR" } }), "DFR"),
        (json!({ "mappings": { "dynamic": "runtime" } }), "runtime"),
        (json!({ "mappings": { "_source": { "excludes": [] } } }), "excludes"),
        (fields(json!({ "a": { "type": "geo_shape" } })), "geo_shape"),
        (fields(json!({ "a": { "type": "text", "analyzer": "klingon" } })), "klingon"),
        (fields(json!({ "a": { "type": "text", "similarity": "none" } })), "none"),
        (fields(json!({ "a": { "type": "long", "null_value": "x" } })), "null_value"),
        (fields(json!({ "a": { "type": "date", "format": "yyyy-ww" } })), "yyyy-ww"),
        (fields(json!({ "a": { "type": "keyword", "analyzer": "standard" } })), "\"analyzer\""),
        (fields(json!({ "a": { "type": "text" }, "a.b": { "type": "text" } })), "\"a\""),
    ] {
        let Err(Error::InvalidMapping(message)) = Mapping::parse(&body) else { panic!("{body}") };
        assert!(message.contains(expected), "{body}: {message}");
    }
}

#[test]
fn declared_fields_index_every_scalar() {
    let source = r#"{"title": ["A", 1.50, null], "n": 5, "maker": [{"code": true}], "new": "x"}"#;
    let declared = ["title=A", "title.raw=A", "title=1.50", "title.raw=1.50", "maker.code=true"];
    assert_eq!(index(&mut catalogue("false"), source).unwrap(), declared);
    assert_eq!(
        index(&mut catalogue("true"), source).unwrap(),
        [&declared[..], &["new=x", "new.keyword=x"]].concat()
    );
}

#[test]
fn a_document_that_contradicts_the_mapping_is_refused() {
    for (dynamic, source, expected) in [
        ("strict", r#"{"title": "x", "n": 5}"#, "\"n\" is not in the mapping"),
        ("true", r#"{"new": "x", "title": [{}]}"#, "\"title\" is mapped as text"),
        ("true", r#"{"title.raw": "x"}"#, "inside \"title\""),
        ("false", r#"{"maker": "x"}"#, "\"maker\" is mapped as an object"),
    ] {
        let message = index(&mut catalogue(dynamic), source).unwrap_err().to_string();
        assert!(message.contains(expected), "{source}: {message}");
    }
}

#[test]
fn load_order_changes_nothing() {
    let sources = [r#"{"a": 5}"#, r#"{"a": "x"}"#, r#"{"a": {"b": "y"}}"#, r#"{"a": [true, "z"]}"#];
    let expected: [&[&str]; 4] =
        [&[], &["a=x", "a.keyword=x"], &["a.b=y", "a.b.keyword=y"], &["a=z", "a.keyword=z"]];
    let mut random = fastrand::Rng::with_seed(5);
    for _ in 0..30 {
        let (mut order, mut mapping) = ([0, 1, 2, 3], Mapping::default());
        random.shuffle(&mut order);
        for which in order {
            assert_eq!(index(&mut mapping, sources[which]).unwrap(), expected[which]);
            mapping = through_manifest(&mapping);
        }
        let keyword = json!({ "type": "keyword", "ignore_above": 256 });
        let text = json!({ "type": "text", "fields": { "keyword": keyword } });
        let properties = json!({ "a": text, "a.b": text });
        assert_eq!(mapping.to_json()["mappings"]["properties"], properties);
    }
}

#[test]
fn the_number_of_fields_is_limited() {
    let source = |count| Value::from_iter((0..count).map(|key| (format!("f{key}"), 1))).to_string();
    let mut mapping = Mapping::default();
    assert!(
        index(&mut mapping, &source(10_001)).unwrap_err().to_string().contains("limit of 10000")
    );
    index(&mut mapping, &source(10_000)).unwrap();
    assert_eq!(mapping.fields().count(), 10_000);
}

#[test]
fn declaring_a_keyword_leaves_mapped_fields_alone() {
    let mut mapping = catalogue("strict");
    mapping.declare_keyword("title");
    assert_eq!(mapping, catalogue("strict"));
    mapping.declare_keyword("key.id");
    assert_eq!(index(&mut mapping, r#"{"key": {"id": 7}}"#).unwrap(), ["key.id=7"]);
}
