//! Nearest neighbours by brute force, written from `docs/vectors.md`, and vectors to try them on.

use std::collections::HashSet;

use fastrand::Rng;
use nostos_engine::{Knn, Similarity};

use crate::{Leaf, Oracle};

fn sum(terms: impl Iterator<Item = f64>) -> f64 {
    let mut sums = vec![0.0; 16];
    terms.enumerate().for_each(|(index, term)| sums[index % 16] += term);
    while sums.len() > 1 {
        let upper = sums.split_off(sums.len() / 2);
        sums.iter_mut().zip(upper).for_each(|(sum, other)| *sum += other);
    }
    sums[0]
}

/// The score of a cosine, a product or a squared distance.
fn score_of(similarity: Similarity, value: f64) -> f32 {
    (match similarity {
        Similarity::Cosine | Similarity::DotProduct => ((1.0 + value) / 2.0).max(0.0),
        Similarity::MaxInnerProduct if value < 0.0 => 1.0 / (1.0 - value),
        Similarity::MaxInnerProduct => 1.0 + value,
        Similarity::L2Norm => 1.0 / (1.0 + value),
    }) as f32
}

/// The score of `x` for the query `q`.
pub fn score(similarity: Similarity, q: &[f32], x: &[f32]) -> f32 {
    let over = |a: &[f32], b: &[f32], term: fn(f64, f64) -> f64| {
        sum(a.iter().zip(b).map(|(&a, &b)| term(a.into(), b.into())))
    };
    let product = |a, b| over(a, b, |a, b| a * b);
    let value = match similarity {
        Similarity::Cosine => product(q, x) / (product(q, q) * product(x, x)).sqrt(),
        Similarity::DotProduct | Similarity::MaxInnerProduct => product(q, x),
        Similarity::L2Norm => over(q, x, |a, b| (a - b) * (a - b)),
    };
    score_of(similarity, value)
}

impl Oracle {
    /// The exact answer to `knn`, whatever recall it names.
    pub fn nearest(&self, knn: &Knn) -> Vec<(String, f32)> {
        let dense = self.mapping.field(&knn.field).and_then(|field| field.dense.as_ref());
        let Some(similarity) = dense.map(|dense| dense.similarity) else { return Vec::new() };
        let matches = |filter| self.search(filter).into_iter().map(|(id, _)| id).collect();
        let allowed: Option<HashSet<&str>> = knn.filter.as_ref().map(matches);
        let floor = knn.similarity.map(f64::from).map_or(0.0, |limit| {
            score_of(
                similarity,
                if similarity == Similarity::L2Norm { limit * limit } else { limit },
            )
        });
        let mut hits = Vec::new();
        for (id, &doc) in &self.live {
            if let Some((_, vector)) = self.vectors[doc].iter().find(|(name, _)| *name == knn.field)
                && allowed.as_ref().is_none_or(|allowed| allowed.contains(id.as_str()))
            {
                hits.push((id, score(similarity, &knn.vector, vector)));
            }
        }
        hits.retain(|&(_, score)| score >= floor);
        hits.sort_unstable_by(|a, b| b.1.total_cmp(&a.1).then_with(|| a.0.cmp(b.0)));
        hits.into_iter().take(knn.k).map(|(id, score)| (id.clone(), score)).collect()
    }

    pub(crate) fn given(&self, given: &[(String, f32)], boost: f32) -> Leaf {
        let scored =
            |(id, score): &(String, f32)| Some((*self.live.get(id)? as u32, boost * score));
        let highest = given.iter().map(|&(_, score)| score).fold(0.0, f32::max);
        Leaf { weight: boost * highest, scores: given.iter().filter_map(scored).collect() }
    }
}

/// Vectors around some centres, which vary more in some dimensions than in others.
pub struct Cloud {
    centres: Vec<Vec<f32>>,
}

impl Cloud {
    /// A cloud with this many dimensions and centres.
    pub fn new(rng: &mut Rng, dims: usize, centres: usize) -> Self {
        Self { centres: (0..centres).map(|_| noise(rng, dims)).collect() }
    }

    /// One of its vectors.
    pub fn vector(&self, rng: &mut Rng) -> Vec<f32> {
        let centre = &self.centres[rng.usize(..self.centres.len())];
        centre.iter().zip(noise(rng, centre.len())).map(|(own, noise)| 0.1 + own + noise).collect()
    }
}

fn noise(rng: &mut Rng, dims: usize) -> Vec<f32> {
    let width = |dim: usize| 1.0 / (1.0 + (dim * 7 % dims) as f32 / 12.0);
    (0..dims).map(|dim| (rng.f32() + rng.f32() - 1.0) * width(dim)).collect()
}
