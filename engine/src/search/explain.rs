//! Says how documents came by their scores.
//!
//! Each clause is run by itself on just those documents, so the figures are the search's own.

use serde::Serialize;

use super::gather::Gatherer;
use super::matching::Evaluator;
use super::plan::Plan;
use super::scoring::Step;
use super::scratch::Scratch;
use super::sets::Sets;
use super::tree::{Node, Scorer};
use crate::bm25::{byte_length, idf};
use crate::kernels::{Bound, Candidates};
use crate::{DocRef, InstructionSet, Query, Result, Snapshot};

/// A figure, what it is, and the figures that it was made from.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Explanation {
    /// The figure.
    pub value: f32,
    /// What it is.
    pub description: String,
    /// What it was made from.
    pub details: Vec<Explanation>,
}

impl Explanation {
    fn new(value: f32, description: impl Into<String>, details: impl Into<Vec<Self>>) -> Self {
        Self { value, description: description.into(), details: details.into() }
    }
}

impl Snapshot {
    /// Explains the score of each of `docs`, or gives `None` for one that does not match.
    pub fn explain(&self, query: &Query, docs: &[DocRef]) -> Result<Vec<Option<Explanation>>> {
        let address = |&doc: &DocRef| {
            let (part, rank) = self.locate(doc);
            let address = part.segment.directory.layout.address(part.segment.ordinal(rank)?);
            Ok(((part.first_chunk as u32) << 16) + address)
        };
        let addresses = docs.iter().map(address).collect::<Result<Vec<_>>>()?;
        let mut all = Scratch::with(InstructionSet::selected(), |scratch| {
            let query = self.expand(query, &mut scratch.sets)?;
            self.explain_clause(&query, 1.0, &addresses, scratch)
        })?;
        for (&doc, explanation) in docs.iter().zip(&mut all).filter(|_| query.gains_static_rank()) {
            let gain = self.gain(doc)?;
            if let Some(own) = explanation.take_if(|_| gain > 0.0) {
                let (sum, gain) = (own.value + gain, Explanation::new(gain, "static rank", []));
                *explanation = Some(Explanation::new(sum, "sum of:", [own, gain]));
            }
        }
        Ok(all)
    }

    fn explain_clause(
        &self,
        query: &Query,
        boost: f32,
        addresses: &[u32],
        scratch: &mut Scratch,
    ) -> Result<Vec<Option<Explanation>>> {
        let (clauses, description): (Vec<_>, _) = match query {
            Query::Boost { query, boost: factor } => {
                return self.explain_clause(query, boost * factor, addresses, scratch);
            }
            Query::Bool(all) => (all.must.iter().chain(&all.should).collect(), "sum of:".into()),
            Query::DisMax { queries, tie_breaker: 0.0 } => {
                (queries.iter().collect(), "max of:".into())
            }
            Query::DisMax { queries, tie_breaker } => {
                (queries.iter().collect(), format!("max plus {tie_breaker} times others of:"))
            }
            leaf => (Vec::new(), describe(leaf)),
        };
        let (boosted, sets) = (query.clone().boosted(boost), Sets::default());
        let Some(mut plan) = Plan::new(self, &boosted, &mut scratch.sets, &sets)? else {
            return Ok(vec![None; addresses.len()]);
        };
        plan.lists.load()?;
        let idf = self.explain_idfs(query, scratch)?;
        let (mut evaluator, mut all) = (Evaluator { plan: &plan, scratch }, Vec::new());
        let mut one = evaluator.scratch.candidates.take();
        for &address in addresses {
            let score = evaluator.score_one(address, &mut one)?;
            let factors = match (score, &plan.root.required[..], &idf) {
                (Some(score), [Node::Term(term)], Some(_)) if term.scorer.field.is_weighted => {
                    let own = Explanation::new(score / boost, "weight in document", []);
                    Some(Vec::from_iter((boost > 0.0).then_some(own)))
                }
                (Some(_), [leaf], Some(idf)) => {
                    let are_synonyms = matches!(query, Query::Synonyms { .. });
                    let tf = evaluator.explain_frequency(leaf, are_synonyms, address, &mut one)?;
                    tf.map(|tf| vec![idf.clone(), tf])
                }
                _ => None,
            };
            let boost = factors.is_some().then(|| Explanation::new(boost, "boost", []));
            let details = Vec::from_iter(boost.into_iter().chain(factors.into_iter().flatten()));
            all.push(score.map(|score| Explanation::new(score, &*description, details)));
        }
        scratch.candidates.give(one);
        drop(plan);
        sets.finish()?;
        let matching = addresses.iter().zip(&all).filter(|(_, own)| own.is_some());
        let matching: Vec<u32> = matching.map(|(&address, _)| address).collect();
        for clause in clauses.into_iter().filter(|_| !matching.is_empty()) {
            let details = self.explain_clause(clause, boost, &matching, scratch)?;
            all.iter_mut()
                .flatten()
                .zip(details)
                .for_each(|(own, detail)| own.details.extend(detail));
        }
        Ok(all)
    }

    /// The idf of a leaf that BM25 scores, from those of its terms that exist.
    fn explain_idfs(&self, leaf: &Query, scratch: &mut Scratch) -> Result<Option<Explanation>> {
        let (name, terms): (_, Vec<_>) = match leaf {
            Query::Term { field, term } => (field, vec![term]),
            Query::Synonyms { field, terms } => (field, terms.iter().collect()),
            Query::Phrase { field, terms } => (field, terms.iter().map(|term| &term.1).collect()),
            Query::Near(near) => {
                (&near.field, near.slots.iter().flat_map(|slot| &slot.1).collect())
            }
            _ => return Ok(None),
        };
        let Some(field) = self.field(name) else { return Ok(None) };
        let mut gatherer = Gatherer { snapshot: self, sets: &mut scratch.sets };
        let holders = terms.into_iter().map(|term| gatherer.holders(field, term));
        let mut holders = holders.collect::<Result<Vec<_>>>()?;
        holders.retain(|&holders| holders > 0);
        if matches!(leaf, Query::Synonyms { .. }) {
            holders = Vec::from_iter(holders.into_iter().max());
        }
        let mut idfs: Vec<_> = holders.into_iter().map(|n| explain_idf(n, field.docs)).collect();
        Ok(Some(match idfs.len() {
            1 => idfs.remove(0),
            _ => Explanation::new(idfs.iter().map(|idf| idf.value).sum(), "idf, sum of:", idfs),
        }))
    }
}

fn describe(leaf: &Query) -> String {
    match leaf {
        Query::Term { field, term } => format!("weight({field}:{term}), product of:"),
        Query::Synonyms { field, terms } => {
            format!("weight({field}:({})), product of:", terms.join("|"))
        }
        Query::Phrase { field, terms } => {
            let words: Vec<_> = terms.iter().map(|(_, term)| term.as_str()).collect();
            format!("weight({field}:\"{}\"), product of:", words.join(" "))
        }
        Query::Near(crate::Near { field, slots, slop, .. }) => {
            let words: Vec<_> = slots.iter().map(|(_, terms)| terms.join("|")).collect();
            format!("weight({field}:\"{}\"~{slop}), product of:", words.join(" "))
        }
        Query::Given(_) => "score of a nearest neighbour".into(),
        _ => "constant score".into(),
    }
}

fn hold_only(address: u32, one: &mut Candidates) -> usize {
    (one.batch.entries[0], one.batch.len) = (address & 0xffff, 1);
    address as usize >> 16
}

impl<'a> Evaluator<'_, 'a> {
    fn score_one(&mut self, address: u32, one: &mut Candidates) -> Result<Option<f32>> {
        let (chunk, plan, kernels) =
            (hold_only(address, one), self.plan, self.scratch.sets.kernels);
        self.retain_group(&plan.root, chunk, &mut one.batch)?;
        if one.batch.len == 0 {
            return Ok(None);
        }
        kernels.begin(one, &[]);
        for node in plan.root.scoring() {
            self.score(node, Step { chunk, bound: &Bound::NONE, lead: None, threshold: 0 }, one)?;
        }
        kernels.round(one, f64::from(plan.scale).recip());
        Ok(Some(f32::from_bits(one.whole[0])))
    }

    /// The tf of a leaf that BM25 scores, for a document that matches it.
    fn explain_frequency(
        &mut self,
        leaf: &Node<'a>,
        are_synonyms: bool,
        address: u32,
        one: &mut Candidates,
    ) -> Result<Option<Explanation>> {
        let chunk = hold_only(address, one);
        let (scorer, frequency) = match leaf {
            Node::Term(term) => {
                self.sum_tfs(&[term.list], chunk, &one.batch);
                (term.scorer, self.scratch.tfs[0] as f32)
            }
            Node::Phrase(phrase) => {
                self.retain(leaf, chunk, &mut one.batch)?;
                (phrase.scorer, self.scratch.counts[0] as f32)
            }
            Node::Near(near) if are_synonyms => {
                self.sum_tfs(&near.slots[0].1, chunk, &one.batch);
                (near.scorer, self.scratch.tfs[0] as f32)
            }
            Node::Near(near) => {
                self.near_frequencies(near, chunk, &mut one.batch)?;
                (near.scorer, self.scratch.near.frequencies.iter().sum())
            }
            _ => return Ok(None),
        };
        let length = self.leaf(&scorer, chunk)?.lengths.byte(address as u16);
        Ok(Some(explain_tf(&scorer, frequency, length)))
    }
}

fn explain_idf(holders: u64, docs: u64) -> Explanation {
    let details = [
        Explanation::new(holders as f32, "n, number of documents containing term", []),
        Explanation::new(docs as f32, "N, total number of documents with field", []),
    ];
    let formula = "idf, computed as log(1 + (N - n + 0.5) / (n + 0.5)) from:";
    Explanation::new(idf(holders, docs), formula, details)
}

fn explain_tf(scorer: &Scorer, frequency: f32, length: u8) -> Explanation {
    let saturation = scorer.field.saturation;
    let details = [
        (frequency, "freq, occurrences within document"),
        (saturation.k1, "k1, term saturation parameter"),
        (saturation.b, "b, length normalization parameter"),
        (byte_length(length) as f32, "dl, length of field"),
        (saturation.average_length, "avgdl, average length of field"),
    ];
    Explanation::new(
        frequency / (frequency + saturation.at(length)),
        "tf, computed as freq / (freq + k1 * (1 - b + b * dl / avgdl)) from:",
        details.map(|(value, description)| Explanation::new(value, description, [])),
    )
}
