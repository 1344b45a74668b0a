//! Exact neighbours are the oracle's, bit for bit.

use std::ops::Bound::{Excluded, Unbounded};

use std::sync::Arc;

use fastrand::Rng;
use nostos_engine::{
    Bool, Executor, Filter, InstructionSet, Knn, Query, SearchOptions, Similarity, Snapshot,
};
use nostos_oracle::Oracle;
use nostos_oracle::dense::Cloud;

use super::{SIMILARITIES, Written, fitted, mapping, named, source};
use crate::built::Built;
use crate::execution::{disks, on};

/// About this many documents in a thousand.
pub fn below(limit: i64) -> Query {
    Filter::Numbers { field: "n".into(), ranges: vec![(Unbounded, Excluded(limit.into()))] }.into()
}

fn random_knn(rng: &mut Rng, vector: Vec<f32>) -> Knn {
    let mut knn = Knn::new("v", vector, [1, 3, 10, 10, 100, 700][rng.usize(..6)]);
    let filters = [below(1), below(30), below(600), Query::term("text", "home"), Query::Nothing];
    knn.filter = filters.into_iter().nth(rng.usize(..10));
    knn.similarity = (rng.u8(..6) == 0).then(|| rng.f32() * 2.0 - 0.2);
    knn
}

fn check(oracle: &Oracle, snapshot: &Snapshot, batch: &[Knn]) {
    let expected: Vec<_> = batch.iter().map(|knn| oracle.nearest(knn)).collect();
    let mut options = SearchOptions::top(0);
    for instruction_set in InstructionSet::available() {
        options.instruction_set = instruction_set;
        let together = snapshot.nearest_batch(&Vec::from_iter(batch), &options).unwrap();
        for ((knn, expected), together) in batch.iter().zip(&expected).zip(together) {
            let alone = snapshot.nearest(knn, &options).unwrap();
            assert!(named(snapshot, &alone) == *expected, "{knn:?} with {instruction_set:?}");
            assert_eq!(together, alone);
        }
    }
    options.exhaustive = true;
    assert_eq!(named(snapshot, &snapshot.nearest(&batch[0], &options).unwrap()), expected[0]);
}

/// Writes batches of these sizes, with replacements, deletions and duplicates, and then merges them.
fn follow(similarity: Similarity, sizes: &[usize], mut vector: impl FnMut(&mut Rng) -> Vec<f32>) {
    let (rng, mut written) =
        (&mut Rng::with_seed(sizes[0] as u64), Written::new(mapping(similarity)));
    let common: Vec<_> = (0..3).map(|_| fitted(similarity, vector(rng))).collect();
    let mut vector = |rng: &mut Rng, rarity: usize| match common.get(rng.usize(..rarity)) {
        Some(common) => common.clone(),
        None => fitted(similarity, vector(rng)),
    };
    for &size in sizes {
        let changes = (0..size).map(|_| {
            let (id, vector) = (rng.usize(..8 * sizes[0]).to_string(), vector(rng, 40));
            match rng.u8(..20) {
                0 => (id, None),
                1 => (id, Some(r#"{"v": null, "n": 0}"#.to_owned())),
                _ => (id, Some(source(rng, &vector))),
            }
        });
        written.write(&Vec::from_iter(changes));
    }
    for _ in 0..2 {
        let batch = (0..12).map(|_| {
            let vector = vector(rng, 12);
            random_knn(rng, vector)
        });
        let snapshot = written.index.snapshot();
        snapshot.verify().unwrap();
        check(&written.oracle, &snapshot, &Vec::from_iter(batch));
        written.index.compact(1, |_| true).unwrap();
    }
}

#[test]
fn on_small_segments_of_any_width() {
    for (similarity, dims) in SIMILARITIES.into_iter().cycle().zip([1, 2, 3, 15, 16, 17, 100, 4096])
    {
        let cloud = Cloud::new(&mut Rng::with_seed(1), dims, 5);
        follow(similarity, &[90, 1, 40], |rng| cloud.vector(rng));
    }
}

#[test]
fn neighbours_combine_with_other_clauses() {
    let (rng, mut written) = (&mut Rng::with_seed(2), Written::new(mapping(Similarity::L2Norm)));
    let cloud = Cloud::new(rng, 5, 4);
    for _ in 0..3 {
        let put = |_| {
            let vector = cloud.vector(rng);
            (rng.u32(..900).to_string(), Some(source(rng, &vector)))
        };
        written.write(&Vec::from_iter((0..200).map(put)));
    }
    let snapshot = written.index.snapshot();
    for _ in 0..60 {
        let (mut clauses, words) = (Bool::default(), Query::term("text", "sea"));
        let nearest = [cloud.vector(rng), cloud.vector(rng)].map(|vector| random_knn(rng, vector));
        for clause in nearest.into_iter().map(Query::from).chain([words]) {
            let clause = clause.boosted([1.0, 0.3, 7.0][rng.usize(..3)]);
            match rng.u8(..7) {
                0 => clauses.must.push(clause),
                1 => clauses.filter.push(clause),
                2 => clauses.must_not.push(clause),
                _ => clauses.should.push(clause),
            }
        }
        written.oracle.check(&snapshot, &clauses.into(), &[0, 3, 50]);
    }
    written.oracle.check(&snapshot, &Query::exists(snapshot.mapping(), "v"), &[10]);
}

#[test]
fn on_segments_with_codes() {
    for (similarity, dims) in SIMILARITIES.into_iter().zip([200, 64, 130, 9]) {
        let cloud = Cloud::new(&mut Rng::with_seed(3), dims, 30);
        follow(similarity, &[3000, 2700, 50], |rng| cloud.vector(rng));
    }
}

/// Sizes that differ from vector to vector, dwarf the distances, underflow or would overflow.
#[test]
fn whatever_the_sizes_of_the_vectors() {
    type Distortion = fn(&mut Rng) -> (f32, f32);
    let cases: [(Similarity, Distortion); 7] = [
        (Similarity::L2Norm, |rng| (10_f32.powi(rng.i32(-3..4)), 0.0)),
        (Similarity::L2Norm, |rng| (0.01, [-900.0, 1000.0][rng.usize(..2)])),
        (Similarity::L2Norm, |_| (1e-4, 0.0)),
        (Similarity::MaxInnerProduct, |rng| (10_f32.powi(rng.i32(-30..6)), 0.0)),
        (Similarity::MaxInnerProduct, |rng| (if rng.u16(..900) == 0 { 1e17 } else { 1.0 }, -3.0)),
        (Similarity::Cosine, |rng| (10_f32.powi(rng.i32(-38..17)), 0.0)),
        (Similarity::Cosine, |_| (1.0, 300.0)),
    ];
    let cloud = Cloud::new(&mut Rng::with_seed(4), 70, 10);
    for (similarity, distortion) in cases {
        follow(similarity, &[2700], |rng| {
            let (scale, shift) = distortion(rng);
            cloud.vector(rng).into_iter().map(|value| value * scale + shift).collect()
        });
    }
}

#[test]
fn among_few_distinct_vectors_and_among_featureless_ones() {
    follow(Similarity::Cosine, &[2700], |rng| [1.0, rng.u8(..3).into()].repeat(40));
    follow(Similarity::L2Norm, &[2700], |_| vec![0.0; 64]);
    follow(Similarity::Cosine, &[2700], |rng| (0..128).map(|_| rng.f32() - 0.5).collect());
}

#[test]
fn degrees_and_ways_of_reading_agree_within_the_memory() {
    const MEMORY_BYTES: u64 = 1 << 20;
    let (rng, executor) = (&mut Rng::with_seed(5), Executor::new(3).unwrap());
    let cloud = Cloud::new(rng, 128, 40);
    let document = |id: usize| {
        let vector = cloud.vector(rng);
        (id.to_string(), source(rng, &vector))
    };
    let built = Built::new(
        mapping(Similarity::Cosine),
        &Vec::from_iter((0..14_000).map(document)),
        4 << 20,
    );
    let knn = |number: usize| {
        let vector = cloud.vector(rng);
        let mut knn = random_knn(rng, vector);
        knn.recall = number.is_multiple_of(3).then_some(0.9);
        knn
    };
    let batch: Arc<[Knn]> = (0..24).map(knn).collect();
    check(&built.oracle, &built.snapshot, &batch[1..3]);
    let expected =
        built.snapshot.nearest_batch(&Vec::from_iter(&*batch), &SearchOptions::top(0)).unwrap();
    for (disk, threads) in disks(MEMORY_BYTES).zip([3, 1, 2, 3]) {
        let (snapshot, batch) = (Snapshot::open_on(&disk, &built.folder).unwrap(), batch.clone());
        let (found, _snapshot) = on(&executor, None, move || {
            let mut options = SearchOptions::top(0);
            options.threads = Some(threads);
            (snapshot.nearest_batch(&Vec::from_iter(&*batch), &options).unwrap(), snapshot)
        });
        assert!(found == expected && disk.used_bytes() <= MEMORY_BYTES);
    }
}
