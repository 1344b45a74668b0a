//! Answers are the oracle's, with every set of kernels.

use nostos_engine::{Bool, Error, Mapping, Profile, Query, SearchOptions};
use nostos_oracle::random;
use serde_json::json;

use crate::built::{Built, documents};

fn check_random_queries(built: &Built, seed: u64, queries: usize) {
    built.snapshot.verify().unwrap();
    let mut rng = fastrand::Rng::with_seed(seed);
    for _ in 0..queries {
        built.oracle.check(&built.snapshot, &random::query(&mut rng, 3), &[0, 1, 10, 300]);
    }
}

#[test]
fn random_queries_on_small_indexes() {
    for (seed, count) in [0, 1, 2, 15, 40, 255, 256, 513, 3000].into_iter().enumerate() {
        let built = Built::new(random::mapping(), &documents(seed as u64, count, 30), usize::MAX);
        check_random_queries(&built, seed as u64, 250);
    }
}

#[test]
fn random_queries_on_several_chunks_of_short_documents() {
    check_random_queries(
        &Built::new(random::mapping(), &documents(20, 80_000, 6), 16 << 20),
        20,
        200,
    );
}

#[test]
fn random_queries_on_several_bands_of_long_documents() {
    check_random_queries(
        &Built::new(random::mapping(), &documents(21, 7000, 600), 16 << 20),
        21,
        150,
    );
}

#[test]
fn a_score_is_bm25() {
    let built = Built::of_texts(&[
        ("a", json!("cat cat dog")),
        ("b", json!("dog")),
        ("c", json!("bird dog")),
    ]);
    let expected = (1.0_f32 + 2.5 / 1.5).ln() * 2.0 / (2.0 + 1.2 * (0.25 + 0.75 * 3.0 / 2.0));
    assert!((built.hits(&Query::term("text", "cat"), 1)[0].1 - expected).abs() < 1e-6);
}

#[test]
fn a_small_score_stays_precise_beside_a_huge_boost() {
    let built = Built::of_texts(&[("a", json!("cat")), ("b", json!("dog"))]);
    let should = vec![Query::term("text", "cat").boosted(1e7), Query::term("text", "dog")];
    let score = built.hits(&Bool { should, ..Bool::default() }.into(), 2)[1].1;
    assert!((score - built.hits(&Query::term("text", "dog"), 1)[0].1).abs() < 1e-6);
}

#[test]
fn ties_go_to_the_smaller_id() {
    let built = Built::of_texts(&[("c", json!("x")), ("a", json!("x")), ("b", json!("x"))]);
    assert_eq!(built.ids("x"), ["a", "b", "c"]);
    assert_eq!(built.hits(&Query::term("text", "x"), 1)[0].0, "a");
}

#[test]
fn a_phrase_does_not_span_two_values_or_a_skipped_word() {
    let long = format!("hello {} world", "x".repeat(70_000));
    let built = Built::of_texts(&[("a", json!(["dark red", "wine glass"])), ("b", json!(long))]);
    assert!(built.ids("\"red wine\"").is_empty());
    assert_eq!(built.ids("\"wine glass\""), ["a"]);
    assert!(built.ids("\"hello world\"").is_empty());
    assert_eq!(built.ids("+hello +world"), ["b"]);
}

#[test]
fn only_must_not_matches_all_other_documents() {
    let built = Built::of_texts(&[("a", json!("cat")), ("b", json!("dog")), ("c", json!(null))]);
    let not_cat =
        Query::from(Bool { must_not: vec![Query::term("text", "cat")], ..Bool::default() });
    let nested =
        Bool { should: vec![not_cat.clone(), Query::term("text", "emu")], ..Bool::default() };
    for query in [not_cat, nested.into()] {
        assert_eq!(built.hits(&query, 10), [("b".to_owned(), 0.0), ("c".to_owned(), 0.0)]);
    }
}

#[test]
fn very_frequent_terms_and_far_positions_are_exact() {
    let far: Vec<_> = (0..400_000).map(|_| "far out").collect();
    let built = Built::of_texts(&[
        ("a", json!("a b ".repeat(100_000))),
        ("b", json!("b a a b")),
        ("c", json!(far)),
    ]);
    built.snapshot.verify().unwrap();
    for text in ["a", "\"a b\"", "\"b a b\"", "\"a a\"", "\"far out\"", "\"out far\""] {
        built.oracle.check(
            &built.snapshot,
            &Query::search_box(built.snapshot.mapping(), text),
            &[0, 3],
        );
    }
}

#[test]
fn extreme_bm25_parameters_are_exact() {
    for (k1, b) in [(0.0, 0.75), (1.2, 0.0), (1000.0, 1.0)] {
        let body =
            json!({"settings": {"similarity": {"default": {"type": "BM25", "k1": k1, "b": b}}}});
        check_random_queries(
            &Built::new(Mapping::parse(&body).unwrap(), &documents(5, 2000, 20), usize::MAX),
            5,
            60,
        );
    }
}

#[test]
fn queries_past_the_limits_are_refused() {
    let built = Built::of_texts(&[("a", json!("cat"))]);
    let cat = || Query::term("text", "cat");
    let wide = |terms| Query::from(Bool { should: vec![cat(); terms], ..Bool::default() });
    let deep = |levels| {
        (0..levels).fold(cat(), |query, _| Bool { must: vec![query], ..Bool::default() }.into())
    };
    for query in [wide(Query::MAX_TERMS), deep(Query::MAX_DEPTH)] {
        built.oracle.check(&built.snapshot, &query, &[1]);
    }
    let boosts = [-1.0, f32::NAN, f32::MAX].map(|boost| cat().boosted(boost));
    for query in [wide(Query::MAX_TERMS + 1), deep(Query::MAX_DEPTH + 1)].into_iter().chain(boosts)
    {
        assert!(matches!(
            built.snapshot.search(&query, &SearchOptions::top(1)),
            Err(Error::InvalidQuery(_))
        ));
    }
}

#[test]
fn a_static_rank_is_added_exactly_and_spares_postings() {
    let mut rng = fastrand::Rng::with_seed(22);
    let mut documents = documents(22, 20_000, 12);
    for (_, source) in documents.iter_mut().filter(|_| rng.u8(..) > 9).collect::<Vec<_>>() {
        let rank = [json!(rng.i32(-2..4)), json!(9.0 * rng.f64().powi(4)), json!([2, rng.u8(..3)])];
        *source = format!(r#"{{"rank": {}, {}"#, rank[rng.usize(..3)], &source[1..]);
    }
    for weight in [0.0, 0.3, 4.0] {
        let body = json!({"settings": {"static_rank": {"field": "rank", "weight": weight}}});
        let built = Built::new(Mapping::parse(&body).unwrap(), &documents, 4 << 20);
        check_random_queries(&built, 22, 60);
        let query = Query::search_box(built.snapshot.mapping(), "w1 w2");
        let [pruned, all] = [false, true].map(|exhaustive| {
            let mut options = SearchOptions::top(10);
            options.exhaustive = exhaustive;
            Profile::of(|| built.snapshot.search(&query, &options)).1.postings
        });
        // Unless documents were ordered by it, a high gain in each chunk would keep all from pruning.
        assert!(2 * pruned < all, "{pruned} of {all} postings at weight {weight}");
    }
}

#[test]
fn a_union_of_very_many_terms_is_exact() {
    let built = Built::new(random::mapping(), &documents(23, 7000, 400), 16 << 20);
    let should =
        (1..900).map(|word| Query::term(["text", "title"][word % 2], format!("w{}", word / 2)));
    let must_not = vec![Query::term("title", "w3")];
    let query = Bool { should: should.collect(), must_not, ..Bool::default() }.into();
    built.oracle.check(&built.snapshot, &query, &[0, 10, 2000]);
}
