//! How many rounds a search takes, and how large its answers are.

use fastrand::Rng;
use serde_json::json;

use crate::grid::Grid;
use crate::random;

#[test]
fn a_search_takes_no_round_that_it_does_not_need() {
    let mappings = json!({"properties": {"place": {"type": "dense_vector", "dims": 3}}});
    let (mut rng, grid) = (Rng::with_seed(1), Grid::new(&json!({"mappings": mappings}), 3));
    for id in 0..300 {
        grid.write(id % 3, &id.to_string(), Some(&random::document(&mut rng, 0)));
    }
    grid.refresh();
    let (words, fuzzy) = (json!({"match": {"body": "a b"}}), json!({"fuzzy": {"body": "aab"}}));
    let knn = json!({"field": "place", "query_vector": [1, 2, 3]});
    let leaves =
        json!([{"standard": {"query": words}}, {"standard": {"query": fuzzy}}, {"knn": knn}]);
    for (body, rounds) in [
        (json!({}), 1),
        (json!({"query": words, "size": 0, "aggs": {"n": {"terms": {"field": "count"}}}}), 1),
        (json!({"query": words, "sort": "price"}), 1),
        (json!({"query": {"bool": {"filter": words}}}), 1),
        (json!({"query": words}), 2),
        (json!({"query": words, "size": 100, "highlight": {"fields": {"body": {}}}}), 2),
        (json!({"query": fuzzy}), 2),
        (json!({"query": fuzzy, "size": 0}), 2),
        (json!({"query": words, "from": 100}), 3),
        (json!({"knn": knn, "query": words}), 2),
        (json!({"retriever": {"rrf": {"retrievers": leaves}}}), 3),
    ] {
        let checked = grid.check(&body);
        assert_eq!((checked.is_answered, checked.rounds), (true, rounds), "{body}");
    }
    assert_eq!(grid.check_count(&json!({"query": words})).rounds, 1);
    let profile = &grid.run(&json!({"query": words, "profile": true}))["profile"];
    assert!(profile["network"]["rounds"] == 2 && profile["postings"].as_u64() > Some(0));
}

#[test]
fn one_column_takes_one_round_and_none_takes_none() {
    let body = json!({"query": {"fuzzy": {"body": "aab"}}, "aggs": {"n": {"max": {"field": "n"}}}});
    assert_eq!([0, 1].map(|columns| Grid::new(&json!({}), columns).check(&body).rounds), [0, 1]);
}

#[test]
fn large_hits_come_a_few_at_a_time() {
    let grid = Grid::new(&json!({"mappings": {"dynamic": false}}), 2);
    let source = json!({"text": "x".repeat(1 << 20)});
    (0..10).for_each(|id| grid.write(usize::from(id == 3), &id.to_string(), Some(&source)));
    grid.refresh();
    let checked = grid.check(&json!({}));
    assert!(checked.rounds == 3 && checked.largest < 5 << 20);
    assert_eq!(grid.check_export(), 10);
}

#[test]
fn rare_terms_are_withheld_unless_they_may_be_returned() {
    let grid = Grid::new(&json!({"mappings": {"properties": {"tag": {"type": "keyword"}}}}), 2);
    let mut ids = 0..;
    let mut add = |column, tag: &str, count| {
        let source = json!({"tag": tag, "n": count});
        ids.by_ref().take(count).for_each(|id| grid.write(column, &id.to_string(), Some(&source)));
        grid.refresh();
    };
    for column in 0..2 {
        (0..200).for_each(|number| add(column, &format!("rare {number}"), 1));
        add(column, "common", 30);
    }
    let terms =
        json!({"terms": {"field": "tag", "size": 1}, "aggs": {"n": {"sum": {"field": "n"}}}});
    let nested =
        json!({"aggs": {"all": {"filter": {"match_all": {}}, "aggs": {"tags": terms}}}, "size": 0});
    let check = |rounds| {
        for body in [&json!({"aggs": {"tags": terms}, "size": 0}), &nested] {
            let checked = grid.check(body);
            assert_eq!((checked.rounds, checked.largest < 200), (rounds, rounds == 1));
        }
    };
    check(1);
    add(0, "lopsided", 57);
    add(1, "lopsided", 2);
    // It may have up to 59 documents, so the 60 of the commonest are safe.
    check(1);
    add(1, "lopsided", 2);
    check(2);
}

#[test]
fn terms_that_are_dealt_unevenly_are_counted_exactly() {
    for seed in crate::seeds().take(6) {
        let (mut rng, grid) = (Rng::with_seed(seed), Grid::new(&json!({}), 3));
        for id in 0..1500 {
            let (column, spread) = (id % 3, [3, 9, 400][rng.usize(..3)]);
            let tag = rng.usize(..spread) + column * rng.usize(..=seed as usize);
            grid.write(column, &id.to_string(), Some(&json!({"tag": tag, "kind": id % 2})));
        }
        grid.refresh();
        for (size, least) in (1..9).flat_map(|size| [0, 1, 70].map(|least| (size, least))) {
            let tags = json!({"terms": {"field": "tag", "size": size, "min_doc_count": least}});
            let kinds = json!({"terms": {"field": "kind"}, "aggs": {"tags": tags}});
            assert!(grid.check(&json!({"aggs": {"tags": tags}, "size": 0})).is_answered);
            assert!(grid.check(&json!({"aggs": {"kinds": kinds}, "size": 0})).is_answered);
        }
    }
}
