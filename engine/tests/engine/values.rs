//! Filters, orders and aggregations are the oracle's, however the documents are laid out.

use fastrand::Rng;
use nostos_engine::{
    Error, Index, IndexOptions, Mapping, Operation, Query, SearchOptions, Snapshot,
};
use nostos_oracle::Oracle;
use nostos_oracle::values::random;
use serde_json::json;

use crate::built::Built;

/// `depth` is how deeply aggregations nest.
fn check(oracle: &Oracle, snapshot: &Snapshot, rng: &mut Rng, rounds: usize, depth: u32) {
    snapshot.verify().unwrap();
    for _ in 0..rounds {
        let (query, mut selection) = (random::query(rng), random::selection(rng));
        oracle.check(snapshot, &query, &[0, 10]);
        oracle.check_selection(snapshot, &query, &selection, &[1, 7, 10, 300]);
        // The page starts after a document that need not match.
        let (others, _) = oracle.select(&random::query(rng), &selection);
        selection.after = rng.choice(others).map(|(_, _, values)| values);
        oracle.check_selection(snapshot, &query, &selection, &[1, 10, 40]);
        let aggregations = [0, rng.u32(..=depth)].map(|depth| random::aggregation(rng, depth));
        oracle.check_aggregations(snapshot, &query, selection.min_score, &aggregations);
    }
}

fn built(rng: &mut Rng, count: usize, memory_bytes: usize) -> Built {
    let document = |_| (format!("doc-{}", rng.usize(..10 * count)), random::document(rng));
    Built::new(random::mapping(), &Vec::from_iter((0..count).map(document)), memory_bytes)
}

#[test]
fn on_small_indexes() {
    for (count, seed) in [0, 1, 20, 300].into_iter().zip(0..) {
        let mut rng = Rng::with_seed(seed);
        let built = built(&mut rng, count, usize::MAX);
        check(&built.oracle, &built.snapshot, &mut rng, 200, 2);
    }
}

#[test]
fn with_a_static_rank() {
    let (mut rng, mut body) = (Rng::with_seed(6), random::mapping().to_json());
    body["settings"]["static_rank"] = json!({"field": "stock", "weight": 0.05});
    let document = |id| (format!("doc-{id}"), random::document(&mut rng));
    let built = Built::new(
        Mapping::parse(&body).unwrap(),
        &Vec::from_iter((0..500).map(document)),
        usize::MAX,
    );
    check(&built.oracle, &built.snapshot, &mut rng, 100, 0);
}

#[test]
fn on_several_chunks_that_were_merged() {
    let mut rng = Rng::with_seed(7);
    let built = built(&mut rng, 75_000, 16 << 20);
    check(&built.oracle, &built.snapshot, &mut rng, 20, 0);
}

#[test]
fn on_several_segments_with_deletes_and_after_merging_them() {
    let (folder, mut options) = (tempfile::tempdir().unwrap(), IndexOptions::default());
    options.background = false;
    let index = Index::create(&folder, random::mapping(), options).unwrap();
    let (mut oracle, mut rng) = (Oracle::new(random::mapping()), Rng::with_seed(8));
    for count in [2500, 3, 600, 40] {
        let change = |_| {
            (
                format!("doc-{}", rng.usize(..3000)),
                (rng.u8(..5) > 0).then(|| random::document(&mut rng)),
            )
        };
        let changes: Vec<_> = (0..count).map(change).collect();
        let operations = changes.iter().map(|(id, source)| match source {
            Some(source) => {
                oracle.put(id, source);
                Operation::put(id, source)
            }
            None => {
                oracle.delete(id);
                Operation::delete(id)
            }
        });
        assert!(index.write(&operations.collect::<Vec<_>>()).unwrap().iter().all(Result::is_ok));
        index.refresh().unwrap();
    }
    assert!(index.snapshot().describe().unwrap().segments.len() > 2);
    check(&oracle, &index.snapshot(), &mut rng, 300, 1);
    index.compact(1, |_| true).unwrap();
    check(&oracle, &index.snapshot(), &mut rng, 50, 1);
}

#[test]
fn an_added_field_is_durable_and_applies_to_later_documents_only() {
    let (folder, mut options) = (tempfile::tempdir().unwrap(), IndexOptions::default());
    options.background = false;
    let mapping = Mapping::parse(&json!({"mappings": {"dynamic": false}})).unwrap();
    let index = Index::create(&folder, mapping, options.clone()).unwrap();
    let put = |id, source| index.write(&[Operation::put(id, source)]).unwrap().remove(0);
    let field = |kind| json!({"properties": {"n": {"type": kind}}});
    put("early", r#"{"n": [1, "no number"]}"#).unwrap();
    index.put_mapping(&field("long")).unwrap();
    put("late", r#"{"n": 1}"#).unwrap();
    assert!(matches!(put("bad", r#"{"n": "no number"}"#), Err(Error::InvalidDocument(_))));
    index.put_mapping(&field("long")).unwrap();
    for refused in [field("text"), json!({"properties": {"n.m": {"type": "long"}}})] {
        assert!(matches!(index.put_mapping(&refused), Err(Error::InvalidMapping(_))));
    }
    drop(index);
    let read = Snapshot::open(&folder).unwrap();
    for snapshot in [&read, &Index::open(&folder, options).unwrap().snapshot()] {
        let query = Query::value(snapshot.mapping(), "n", "1").unwrap();
        let hits = snapshot.search(&query, &SearchOptions::top(5)).unwrap().hits;
        assert_eq!(Vec::from_iter(hits.iter().map(|hit| snapshot.id(hit.doc).unwrap())), ["late"]);
        assert_eq!(snapshot.len(), 2);
    }
}
