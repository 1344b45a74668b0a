//! Sparse vectors score as the oracle says, however they are laid out and read.

use fastrand::Rng;
use nostos_engine::disk::{BudgetedDisk, IoMode};
use nostos_engine::{
    Bool, Document, Index, IndexOptions, Mapping, Operation, Profile, Query, SearchOptions,
    Snapshot,
};
use nostos_oracle::Oracle;
use serde_json::{Map, Value, json};

use crate::built::Built;

fn mapping() -> Mapping {
    Mapping::parse(&json!({"mappings": {"properties": {"v": {"type": "sparse_vector"}}}})).unwrap()
}

/// A few terms are very common.
fn term(rng: &mut Rng) -> String {
    format!("t.{}", (400.0_f32.powf(rng.f32())) as u32)
}

/// Some terms tie often, and some are far smaller than the codes of bounds reach.
fn document(rng: &mut Rng, scale: f32) -> String {
    let weighted = |_| {
        let term = term(rng);
        let weight = match term.bytes().last() {
            Some(b'2') => rng.u8(..3).into(),
            Some(b'3') => 1e-9 * rng.f32(),
            _ => 3.0 * rng.f32().powi(4),
        };
        (term, json!(scale * weight))
    };
    let terms: Map<String, Value> = (0..6).map(weighted).collect();
    json!({"v": (rng.u8(..9) > 0).then_some(terms), "text": format!("w{}", rng.u8(..9))})
        .to_string()
}

fn query(rng: &mut Rng) -> Query {
    let len = [1, 2, 5, 30, 120][rng.usize(..5)];
    let own = Query::sparse_vector("v", (0..len).map(|_| (term(rng), 2.0 * rng.f32())));
    let word = Query::term("text", format!("w{}", rng.u8(..9)));
    match rng.u8(..8) {
        0 => Bool { must: vec![own], filter: vec![word], ..Bool::default() }.into(),
        1 => Bool { should: vec![own, word], ..Bool::default() }.into(),
        2 => Bool { must: vec![word], must_not: vec![own], ..Bool::default() }.into(),
        3 => Query::best_of(vec![own, word, Query::exists(&mapping(), "v")], 0.0),
        _ => own,
    }
}

fn check(oracle: &Oracle, snapshot: &Snapshot, rng: &mut Rng, queries: usize) {
    snapshot.verify().unwrap();
    (0..queries).for_each(|_| oracle.check(snapshot, &query(rng), &[1, 10, 300]));
}

fn built(rng: &mut Rng, count: usize, scale: f32) -> Built {
    let documents = (0..count).map(|id| (format!("doc-{id}"), document(rng, scale)));
    Built::new(mapping(), &Vec::from_iter(documents), 8 << 20)
}

#[test]
fn a_score_is_the_dot_product() {
    let documents = [
        ("a", json!({"v": {"x": 0.5, "y.z": 2, "gone": 0}})),
        ("b", json!({"v": [{"x": 1}, {"x": "3", "": 7}]})),
        ("c", json!({"v.y.z": 0.1})),
    ];
    let documents = documents.map(|(id, source)| (id.to_owned(), source.to_string()));
    let query = Query::sparse_vector("v", [("x", 2.0), ("y.z", 0.25), ("gone", 1.0)]);
    let hits = Built::new(mapping(), &documents, usize::MAX).hits(&query, 5);
    assert_eq!(hits, [("b".into(), 6.0), ("a".into(), 1.5), ("c".into(), 0.025)]);
}

#[test]
fn what_is_no_weight_is_refused() {
    for value in ["7", "[1]", r#"{"a": -1}"#, r#"{"a": 1e39}"#, r#"{"a": "NaN"}"#, r#"{"a": [1]}"#]
    {
        let source = format!(r#"{{"v": {value}}}"#);
        let refusal = mapping().admit(&Document::parse(&source).unwrap()).unwrap_err();
        assert!(refusal.to_string().contains("weight"), "{refusal}");
    }
}

#[test]
fn at_any_scale() {
    for (seed, (count, scale)) in (0..).zip([(1, 1.0), (40, 1e-30), (900, 1e15), (3000, 1.0)]) {
        let mut rng = Rng::with_seed(seed);
        let built = built(&mut rng, count, scale);
        check(&built.oracle, &built.snapshot, &mut rng, 30);
    }
}

#[test]
fn on_merged_chunks_pruning_spares_most_postings() {
    let mut rng = Rng::with_seed(5);
    let built = built(&mut rng, 70_000, 1.0);
    let disk = BudgetedDisk::new(IoMode::Pread, 1 << 20).unwrap();
    for snapshot in [&built.snapshot, &Snapshot::open_on(&disk, &built.folder).unwrap()] {
        check(&built.oracle, snapshot, &mut rng, 5);
    }
    let query = Query::sparse_vector("v", [("t.1", 0.2), ("t.4", 0.5), ("t.90", 2.0)]);
    let [pruned, all] = [false, true].map(|exhaustive| {
        let mut options = SearchOptions::top(10);
        options.exhaustive = exhaustive;
        Profile::of(|| built.snapshot.search(&query, &options)).1.postings
    });
    assert!(5 * pruned < all, "{pruned} of {all} postings");
}

#[test]
fn deleted_weights_leave_no_trace() {
    let (folder, mut options) = (tempfile::tempdir().unwrap(), IndexOptions::default());
    options.background = false;
    let index = Index::create(&folder, mapping(), options).unwrap();
    let (mut oracle, mut rng) = (Oracle::new(mapping()), Rng::with_seed(8));
    for count in [2500, 3, 600] {
        let mut put = |scale, id| (format!("doc-{id}"), document(&mut rng, scale));
        let mut puts = Vec::from_iter((0..count).map(|id| put(1.0, 2 * id)));
        puts.extend([1, 3, 5].map(|id| put(1e12, id)));
        puts.iter().for_each(|(id, source)| oracle.put(id, source));
        index
            .write(&Vec::from_iter(puts.iter().map(|put| Operation::put(&put.0, &put.1))))
            .unwrap();
        index.refresh().unwrap();
    }
    check(&oracle, &index.snapshot(), &mut rng, 20);
    for id in ["doc-1", "doc-3", "doc-5"] {
        assert!(oracle.delete(id) && index.write(&[Operation::delete(id)]).is_ok());
    }
    index.refresh().unwrap();
    check(&oracle, &index.snapshot(), &mut rng, 60);
    index.compact(1, |_| true).unwrap();
    check(&oracle, &index.snapshot(), &mut rng, 20);
}
