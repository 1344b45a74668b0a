//! Sparse vectors: a term scores the boost times its weight.

use std::collections::{BTreeMap, HashMap};

use crate::{Leaf, Oracle};

/// The vectors of one field.
#[derive(Clone, Default)]
pub(crate) struct Weights {
    /// By document: its largest weight, or 0.
    pub largest: Vec<f32>,
    holders: HashMap<String, BTreeMap<u32, f32>>,
}

impl Weights {
    pub fn add(&mut self, doc: usize, term: &str, weight: f32) {
        self.largest.resize(doc + 1, 0.0);
        let own = self.holders.entry(term.to_owned()).or_default().entry(doc as u32).or_default();
        (*own, self.largest[doc]) = (weight.max(*own), weight.max(self.largest[doc]));
    }
}

impl Oracle {
    /// `None` unless some live document's vector in `field` has the term.
    pub(crate) fn weighted(&self, field: &str, term: &str, boost: f32) -> Option<Leaf> {
        let (weights, mut ceiling) = (self.weights.get(field)?, 0.5_f32.powi(60));
        for (&largest, id) in weights.largest.iter().zip(&self.ids) {
            while largest > ceiling && id.is_some() {
                ceiling *= 2.0;
            }
        }
        let live = weights.holders.get(term)?.iter().filter(|h| self.ids[*h.0 as usize].is_some());
        let scores: Vec<_> = live.map(|(&doc, weight)| (doc, boost * weight)).collect();
        (!scores.is_empty()).then_some(Leaf { weight: boost * ceiling, scores })
    }
}
