//! An approximate search delivers the recall that it is asked for, on queries that it has not met.

use fastrand::Rng;
use nostos_engine::{DenseVector, Knn, Query, SearchOptions, Similarity, Snapshot};
use nostos_oracle::dense::Cloud;
use serde_json::json;

use super::exact::below;
use super::{SIMILARITIES, Written, fitted, mapping, named, source};

const QUERIES: usize = 150;

/// The mean recall. A hit that ties with the true last one is right.
fn recall(
    snapshot: &Snapshot,
    queries: &[Vec<f32>],
    k: usize,
    filter: Option<Query>,
    target: f32,
) -> f32 {
    let (options, mut right) = (SearchOptions::top(0), 0);
    for vector in queries {
        let mut knn = Knn::new("v", vector.clone(), k);
        knn.filter = filter.clone();
        let exact = snapshot.nearest(&knn, &options).unwrap();
        knn.recall = Some(target);
        let found = snapshot.nearest(&knn, &options).unwrap();
        assert_eq!((exact.len(), found.len()), (k, k));
        right += found.iter().filter(|hit| hit.score >= exact[k - 1].score).count();
    }
    right as f32 / (k * queries.len()) as f32
}

/// Allows for the chance in so few queries.
fn assert_delivers(
    snapshot: &Snapshot,
    queries: &[Vec<f32>],
    k: usize,
    filter: Option<Query>,
    case: &str,
) {
    for target in [0.8, 0.95] {
        let found = recall(snapshot, queries, k, filter.clone(), target);
        let chance = 2.0 * (target * (1.0 - target) / (k.min(4) * queries.len()) as f32).sqrt();
        assert!(
            found >= target - chance,
            "{case}: {found} for {target} with k = {k} and {filter:?}"
        );
    }
}

fn fill(
    written: &mut Written,
    rng: &mut Rng,
    ids: std::ops::Range<usize>,
    mut vector: impl FnMut(&mut Rng, usize) -> Vec<f32>,
) {
    let put = |id: usize| {
        let vector = vector(rng, id);
        (id.to_string(), Some(source(rng, &vector)))
    };
    written.write(&Vec::from_iter(ids.map(put)));
}

#[test]
fn for_each_similarity_any_k_filters_and_updates() {
    for similarity in SIMILARITIES {
        let (rng, mut written) = (&mut Rng::with_seed(1), Written::new(mapping(similarity)));
        let cloud = Cloud::new(rng, 48, 500);
        let vector = |rng: &mut Rng, _| fitted(similarity, cloud.vector(rng));
        let (queries, case) =
            (Vec::from_iter((0..QUERIES).map(|id| vector(rng, id))), format!("{similarity:?}"));
        fill(&mut written, rng, 0..9000, vector);
        let snapshot = written.index.snapshot();
        assert!(recall(&snapshot, &queries, 10, None, 0.6) < 0.97, "{case} is not approximate");
        for (k, filter) in
            [(1, None), (10, None), (250, None), (10, Some(below(300))), (5, Some(below(20)))]
        {
            assert_delivers(&snapshot, &queries, k, filter, &case);
        }
        for ids in [0..3000, 2000..5000, 8900..9100] {
            fill(&mut written, rng, ids, vector);
        }
        assert_delivers(&written.index.snapshot(), &queries, 10, None, &format!("{case}, updated"));
    }
}

#[test]
fn among_copies_and_in_tight_clusters() {
    let rng = &mut Rng::with_seed(2);
    let cloud = Cloud::new(rng, 48, 300);
    let originals: Vec<_> = (0..700).map(|_| cloud.vector(rng)).collect();
    let queries: Vec<_> = (0..QUERIES).map(|_| cloud.vector(rng)).collect();
    for noise in [0.0, 0.02] {
        let mut written = Written::new(mapping(Similarity::L2Norm));
        fill(&mut written, rng, 0..8400, |rng, id| {
            originals[id % 700].iter().map(|value| value + noise * rng.f32()).collect()
        });
        for k in [10, 40] {
            assert_delivers(
                &written.index.snapshot(),
                &queries,
                k,
                None,
                &format!("copies within {noise}"),
            );
        }
    }
    for apart in [10.0, 100.0, 3000.0] {
        let mut written = Written::new(mapping(Similarity::L2Norm));
        let vector = |rng: &mut Rng, id: usize| -> Vec<f32> {
            cloud
                .vector(rng)
                .iter()
                .zip(&originals[id % 3])
                .map(|(own, far)| own + apart * far)
                .collect()
        };
        fill(&mut written, rng, 0..7000, vector);
        let queries: Vec<_> = (0..QUERIES).map(|id| vector(rng, id)).collect();
        assert_delivers(
            &written.index.snapshot(),
            &queries,
            10,
            None,
            &format!("clusters {apart} apart"),
        );
    }
}

#[test]
fn where_the_filter_bars_all_that_is_near() {
    let (rng, mut written) = (&mut Rng::with_seed(3), Written::new(mapping(Similarity::Cosine)));
    let clouds = [(); 2].map(|()| Cloud::new(rng, 48, 20));
    let put = |id: usize| {
        let vector = DenseVector::encode(&clouds[id % 2].vector(rng));
        (id.to_string(), Some(json!({"n": id % 2, "v": vector}).to_string()))
    };
    written.write(&Vec::from_iter((0..9000).map(put)));
    let queries: Vec<_> = (0..QUERIES).map(|_| clouds[1].vector(rng)).collect();
    assert_delivers(&written.index.snapshot(), &queries, 10, Some(below(1)), "filtered");
    written.write(&Vec::from_iter((1..9000).step_by(2).map(|id| (id.to_string(), None))));
    assert_delivers(&written.index.snapshot(), &queries, 10, None, "deleted");
}

#[test]
fn the_three_farthest_are_found_when_only_they_match() {
    let (rng, mut written) = (&mut Rng::with_seed(4), Written::new(mapping(Similarity::Cosine)));
    let put = |id: usize| {
        let (sign, noise) = if id < 3 { (-1.0, 0.0) } else { (1.0, (id % 2) as f32) };
        let vector: Vec<f32> = (0..16).map(|_| sign + noise * rng.f32()).collect();
        (id.to_string(), Some(json!({"n": id, "v": DenseVector::encode(&vector)}).to_string()))
    };
    written.write(&Vec::from_iter((0..10_000).map(put)));
    let (snapshot, mut knn) = (written.index.snapshot(), Knn::new("v", vec![1.0; 16], 10));
    knn.filter = Some(below(3));
    for recall in [None, Some(0.5), Some(0.99)] {
        knn.recall = recall;
        let found = named(&snapshot, &snapshot.nearest(&knn, &SearchOptions::top(0)).unwrap());
        assert_eq!(found, ["0", "1", "2"].map(|id| (id.to_owned(), 0.0)));
    }
}
