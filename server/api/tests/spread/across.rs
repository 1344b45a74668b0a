//! One search of several indexes.

use fastrand::Rng;
use nostos_api::{Params, Reply, Result, Search, Spread};
use nostos_engine::{Index, Mapping, Operation};
use serde_json::{Value, json};

use crate::grid::{create, without_time};
use crate::{random, random_grid, seeds};

fn parse(mapping: &Mapping, body: &Value) -> Result<Search> {
    Search::parse(mapping, &Params::default(), body.to_string().as_bytes())
}

fn search(indexes: &[Index], names: &[&str], body: &Value) -> Result<Reply> {
    let snapshots: Vec<_> = indexes.iter().map(Index::snapshot).collect();
    let mappings: Vec<_> = snapshots.iter().map(|snapshot| (snapshot.mapping(), 1)).collect();
    let columns: Vec<_> = names.iter().zip(&snapshots).map(|(&name, own)| (name, &**own)).collect();
    Spread::across(&mappings, |mapping| parse(mapping, body))?.run(&columns)
}

#[test]
fn indexes_that_are_mapped_alike_answer_as_one() {
    let mut answered = 0;
    for seed in seeds().take(8) {
        let mut rng = Rng::with_seed(seed);
        let grid = random_grid(&mut rng, 3);
        let whole = grid.whole.snapshot();
        for body in (0..200).map(|_| random::request(&mut rng)) {
            // The indexes really differ in the types of two fields, which `query_string` reads too.
            let text = body.to_string();
            if ["code", "digits", "query_string", "knn", "rrf"]
                .iter()
                .any(|word| text.contains(word))
            {
                continue;
            }
            let expected = parse(whole.mapping(), &body).and_then(|own| own.run("index", &whole));
            answered += usize::from(expected.is_ok());
            let reply = search(&grid.columns, &["index"; 3], &body);
            assert_eq!(without_time(reply), without_time(expected), "{body}");
        }
    }
    assert!(answered > 200, "{answered}");
}

#[test]
fn each_index_reads_the_query_by_its_own_mapping() {
    let index = |properties: Value, source: Value| {
        let index = create(&json!({"mappings": {"properties": properties}}));
        index.write(&[Operation::put("1", &source.to_string())]).unwrap().remove(0).unwrap();
        index.refresh().unwrap();
        index
    };
    let english = json!({"type": "text", "analyzer": "english"});
    let indexes = [
        index(
            json!({"t": english, "n": {"type": "integer"}}),
            json!({"t": "ran runs", "n": 2, "k": 1}),
        ),
        index(
            json!({"k": {"type": "keyword"}}),
            json!({"t": "running", "n": 1.5, "k": "a", "d": "2024-01-01"}),
        ),
    ];
    let ask = |body: Value| -> Value {
        serde_json::from_str(&without_time(search(&indexes, &["a", "b"], &body))).unwrap()
    };
    let found = |body: Value| {
        let hits = ask(body)["hits"]["hits"].as_array().unwrap().clone();
        Value::from_iter(hits.iter().map(|hit| json!([hit["_index"], hit["sort"][0]])))
    };
    assert_eq!(found(json!({"query": {"match": {"t": "run"}}})), json!([["a", null]]));
    let both = json!({"query": {"match": {"t": "running"}}, "sort": "n"});
    assert_eq!(found(both), json!([["b", 1.5], ["a", 2.0]]));
    assert_eq!(found(json!({"sort": "n", "search_after": [1.5]})), json!([["a", 2.0]]));
    assert_eq!(found(json!({"sort": "_doc"})), json!([["a", "1"], ["b", "1"]]));
    let latest = &ask(json!({"aggs": {"d": {"max": {"field": "d"}}}}))["aggregations"]["d"];
    assert_eq!(latest["value_as_string"], "2024-01-01T00:00:00.000Z");

    let reason = |body: Value| ask(body)["error"]["reason"].as_str().unwrap().to_owned();
    assert!(
        reason(json!({"sort": "k"})).contains("[k] is long in one index and keyword in another")
    );
    let knn = json!({"knn": {"field": "v", "query_vector": [1]}});
    assert!(reason(knn).contains("are not supported over several indexes"));
}
