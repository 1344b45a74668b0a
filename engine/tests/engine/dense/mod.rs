//! Dense vectors: what is stored, and which are nearest.

mod exact;
mod recall;
mod storing;

use fastrand::Rng;
use nostos_engine::{
    DenseVector, Hit, Index, IndexOptions, Mapping, Operation, Similarity, Snapshot,
};
use nostos_oracle::Oracle;
use serde_json::{Value, json};
use tempfile::TempDir;

const SIMILARITIES: [Similarity; 4] =
    [Similarity::Cosine, Similarity::DotProduct, Similarity::MaxInnerProduct, Similarity::L2Norm];

/// The field `v`, without `dims`.
fn mapping(similarity: Similarity) -> Mapping {
    let properties = json!({"v": {"type": "dense_vector", "similarity": similarity}});
    Mapping::parse(&json!({"mappings": {"properties": properties}})).unwrap()
}

/// `vector` as `similarity` takes it.
fn fitted(similarity: Similarity, mut vector: Vec<f32>) -> Vec<f32> {
    if similarity == Similarity::DotProduct {
        let length = vector.iter().map(|&x| f64::from(x).powi(2)).sum::<f64>().sqrt();
        vector.iter_mut().for_each(|x| *x = (f64::from(*x) / length * 1.0003) as f32);
    }
    vector
}

/// A document with a vector, a number below 1,000 and some words.
fn source(rng: &mut Rng, vector: &[f32]) -> String {
    let vector: Value =
        if rng.u8(..50) == 0 { json!(vector) } else { DenseVector::encode(vector).into() };
    let text = ["sea", "sea home", "war"][rng.usize(..3)];
    json!({"n": rng.u32(..1000), "text": text, "v": vector}).to_string()
}

fn named(snapshot: &Snapshot, hits: &[Hit]) -> Vec<(String, f32)> {
    hits.iter().map(|hit| (snapshot.id(hit.doc).unwrap(), hit.score)).collect()
}

/// An index that is written to, beside the oracle for it.
struct Written {
    index: Index,
    oracle: Oracle,
    _scratch: TempDir,
}

impl Written {
    fn new(mapping: Mapping) -> Self {
        let (scratch, mut options) = (tempfile::tempdir().unwrap(), IndexOptions::default());
        options.background = false;
        let index = Index::create(scratch.path().join("index"), mapping.clone(), options).unwrap();
        Self { index, oracle: Oracle::new(mapping), _scratch: scratch }
    }

    /// Puts each source, or without one deletes the id, and refreshes.
    fn write(&mut self, changes: &[(String, Option<String>)]) {
        let operations = changes.iter().map(|(id, source)| match source {
            Some(source) => Operation::put(id, source),
            None => Operation::delete(id),
        });
        let outcomes = self.index.write(&Vec::from_iter(operations)).unwrap();
        outcomes.into_iter().for_each(|outcome| _ = outcome.unwrap());
        for (id, source) in changes {
            match source {
                Some(source) => self.oracle.put(id, source),
                None => _ = self.oracle.delete(id),
            }
        }
        self.index.refresh().unwrap();
    }
}
