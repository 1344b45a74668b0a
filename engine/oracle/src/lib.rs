//! A brute-force scorer, written from `docs/scoring.md`, random inputs to try it on, and a
//! simulated disk on which to hold a written index to it.
//!
//! It shares the engine's analyzers and nothing after them: it keeps every document's tokens,
//! counts its statistics afresh for each query, and scores every match.

pub mod dense;
pub mod disk;
mod model;
pub mod random;
mod random_words;
pub mod simulation;
mod sparse;
pub mod values;
mod words;

use std::collections::HashMap;

use nostos_engine::{
    Bool, Document, FieldKind, InstructionSet, Mapping, Query, SearchOptions, Snapshot, Tokens,
    Total,
};

/// The live documents of an index, and the right answer to any query on them.
#[derive(Clone)]
pub struct Oracle {
    mapping: Mapping,
    /// Every document ever put. The id of one that is gone is `None`.
    ids: Vec<Option<String>>,
    /// What the static rank adds to each.
    gains: Vec<f32>,
    live: HashMap<String, usize>,
    fields: HashMap<String, FieldTokens>,
    values: Vec<values::Values>,
    vectors: Vec<Vec<(String, Vec<f32>)>>,
    weights: HashMap<String, sparse::Weights>,
}

#[derive(Clone, Default)]
struct FieldTokens {
    numbers: HashMap<String, u32>,
    /// By document: each token's position and term, ascending.
    tokens: Vec<Vec<(u32, u32)>>,
    /// By term: each document that ever held it, and how often.
    holders: Vec<Vec<(u32, u32)>>,
}

/// Each matching document with the scores of its leaves, summed as integers.
type Sums = Vec<Option<u64>>;

/// A term or a phrase that exists.
struct Leaf {
    weight: f32,
    scores: Vec<(u32, f32)>,
}

impl Oracle {
    /// An empty index.
    pub fn new(mapping: Mapping) -> Self {
        Self {
            mapping,
            ids: Vec::new(),
            gains: Vec::new(),
            live: HashMap::new(),
            fields: HashMap::new(),
            values: Vec::new(),
            vectors: Vec::new(),
            weights: HashMap::new(),
        }
    }

    /// Adds or replaces a document, which has to be valid.
    pub fn put(&mut self, id: &str, source: &str) {
        let document = Document::parse(source).expect("a valid document");
        self.mapping.admit(&document).expect("a document that fits the mapping");
        self.delete(id);
        let doc = self.ids.len();
        self.ids.push(Some(id.to_owned()));
        self.gains.push(self.mapping.static_rank().map_or(0.0, |rank| {
            let values =
                self.mapping.numbers(&document).into_iter().filter(|value| value.0 == rank.field);
            values
                .map(|value| value.1)
                .min()
                .map_or(0.0, |value| rank.weight * value.as_f64().max(0.0) as f32)
        }));
        self.live.insert(id.to_owned(), doc);
        self.values.push(values::of_document(&self.mapping, &document));
        let vectors = self.mapping.vectors(&document).into_iter();
        self.vectors.push(vectors.map(|(name, vector)| (name.to_owned(), vector)).collect());
        for (name, _) in &self.vectors[doc] {
            self.values[doc].insert(name.clone(), vec![nostos_engine::Value::Number(0_i64.into())]);
        }
        for (field, term, weight) in self.mapping.weights(&document) {
            self.weights.entry(field.to_owned()).or_default().add(doc, term, weight);
        }
        let (mut next_positions, mut tokens) = (HashMap::new(), Tokens::default());
        for (name, options, text) in self.mapping.values(&document) {
            let (field, base) = (
                self.fields.entry(name.to_owned()).or_default(),
                next_positions.entry(name).or_insert(0),
            );
            field.tokens.resize(doc + 1, Vec::new());
            options.analyzer.analyze(text, &mut tokens);
            if tokens.is_empty() && options.kind == FieldKind::Text {
                let mark = nostos_engine::Value::Number(0_i64.into());
                self.values[doc].entry(Mapping::side_column(name)).or_default().push(mark);
            }
            field.tokens[doc].reserve_exact(tokens.len());
            for (position, term) in tokens.iter() {
                field.add(doc, *base + position, term, options.kind == FieldKind::Keyword);
            }
            if options.kind != FieldKind::Keyword {
                *base += tokens.position_count() + 100;
            }
        }
    }

    /// Deletes a document, and tells whether there was one.
    pub fn delete(&mut self, id: &str) -> bool {
        self.live.remove(id).map(|doc| self.ids[doc] = None).is_some()
    }

    /// Every match with its score, best first.
    pub fn search(&self, query: &Query) -> Vec<(&str, f32)> {
        self.best(query, usize::MAX).0
    }

    /// The best `limit` matches, and the number of all.
    pub fn best(&self, query: &Query, limit: usize) -> (Vec<(&str, f32)>, u64) {
        let mut leaves = Vec::new();
        self.score_leaves(query, 1.0, &mut leaves);
        let total: f64 = leaves.iter().map(|leaf| f64::from(leaf.weight)).sum();
        let unit = 2_f64.powi(total.max(1e-18).log2().floor() as i32 + 1 - 48);
        let sums = self.sum(query, unit, &mut leaves.into_iter());
        let has_gains = query.gains_static_rank();
        let matches = self.ids.iter().zip(sums).zip(&self.gains).filter_map(|((id, sum), gain)| {
            Some((
                id.as_deref()?,
                (sum? as f64 * unit) as f32 + if has_gains { *gain } else { 0.0 },
            ))
        });
        let (mut hits, order) =
            (matches.collect::<Vec<_>>(), |a: &(&str, f32), b: &(&str, f32)| {
                b.1.total_cmp(&a.1).then_with(|| a.0.cmp(b.0))
            });
        let count = hits.len() as u64;
        if limit < hits.len() {
            hits.select_nth_unstable_by(limit, order);
            hits.truncate(limit);
        }
        hits.sort_by(order);
        (hits, count)
    }

    /// Asserts that `snapshot` answers `query` as this does, bit for bit, with every set of kernels,
    /// for each of `limits`, and with and without a count.
    pub fn check(&self, snapshot: &Snapshot, query: &Query, limits: &[usize]) {
        let (expected, count) = self.best(query, limits.iter().copied().max().unwrap_or(0));
        for instruction_set in InstructionSet::available() {
            for (&limit, count_up_to) in limits
                .iter()
                .flat_map(|limit| [None, Some(u64::MAX), Some(count / 2)].map(|most| (limit, most)))
            {
                let mut options = SearchOptions::top(limit);
                (options.instruction_set, options.count_up_to) = (instruction_set, count_up_to);
                options.exhaustive = count_up_to == Some(count / 2) && limit % 2 == 1;
                let answer = snapshot.search(query, &options).expect("the search succeeds");
                let total = count_up_to.map(|most| {
                    if count > most { Total::MoreThan(most) } else { Total::Exactly(count) }
                });
                assert_eq!(answer.total, total, "the count of {query:?} with {options:?}");
                assert_eq!(
                    answer.hits.len(),
                    expected.len().min(limit),
                    "the number of hits of {query:?} with {options:?}"
                );
                for (place, (hit, &expected)) in answer.hits.iter().zip(&expected).enumerate() {
                    let id = snapshot.id(hit.doc).expect("a hit has an id");
                    assert_eq!(
                        (id.as_str(), hit.score),
                        expected,
                        "hit {place} of {query:?} with {options:?}"
                    );
                }
            }
        }
    }

    /// Adds one leaf for each term, phrase and match-all, in the order that `sum` takes them.
    fn score_leaves(&self, query: &Query, boost: f32, leaves: &mut Vec<Leaf>) {
        let everything = |weight| Leaf {
            weight,
            scores: (0..self.ids.len() as u32).map(|doc| (doc, weight)).collect(),
        };
        let nothing = || Leaf { weight: 0.0, scores: Vec::new() };
        if let Some(query) = self.expanded(query) {
            return self.score_leaves(&query, boost, leaves);
        }
        match query {
            Query::All => leaves.push(everything(boost)),
            Query::Nothing => leaves.push(nothing()),
            Query::Filter(filter) => {
                let scores = self.members(filter).into_iter().map(|doc| (doc, boost)).collect();
                leaves.push(Leaf { weight: boost, scores })
            }
            Query::Constant(query) => {
                self.score_leaves(query, 0.0, leaves);
                leaves.push(everything(boost))
            }
            Query::Term { field, term }
                if self.mapping.field(field).is_some_and(|f| f.kind == FieldKind::SparseVector) =>
            {
                leaves.push(self.weighted(field, term, boost).unwrap_or_else(nothing))
            }
            Query::Term { field, term } => {
                leaves.push(self.phrase(field, &[(0, term.clone())], boost).unwrap_or_else(nothing))
            }
            Query::Phrase { field, terms } => {
                leaves.push(self.phrase(field, terms, boost).unwrap_or_else(nothing))
            }
            Query::Synonyms { field, terms } => {
                leaves.push(self.synonyms(field, terms, boost).unwrap_or_else(nothing))
            }
            Query::Near(near) => leaves.push(self.near(near, boost).unwrap_or_else(nothing)),
            Query::Knn(knn) => leaves.push(self.given(&self.nearest(knn), boost)),
            Query::Given(given) => leaves.push(self.given(given, boost)),
            Query::Pattern { field, pattern } => leaves.push(self.pattern(field, pattern, boost)),
            Query::DisMax { queries, .. } => {
                queries.iter().for_each(|query| self.score_leaves(query, boost, leaves))
            }
            Query::Boost { query, boost: factor } => {
                self.score_leaves(query, boost * factor, leaves)
            }
            Query::Bool(Bool { must, filter, should, must_not, .. }) => {
                for (queries, boost) in
                    [(should, boost), (must, boost), (filter, 0.0), (must_not, 0.0)]
                {
                    queries.iter().for_each(|query| self.score_leaves(query, boost, leaves));
                }
                let is_empty =
                    [must, filter, should, must_not].iter().all(|queries| queries.is_empty());
                leaves.push(everything(if is_empty { boost } else { 0.0 }));
            }
            other => panic!("the oracle does not know {other:?}"),
        }
    }

    fn sum(&self, query: &Query, unit: f64, leaves: &mut impl Iterator<Item = Leaf>) -> Sums {
        if let Some(query) = self.expanded(query) {
            return self.sum(&query, unit, leaves);
        } else if let Query::DisMax { queries, .. } = query {
            let best = |a: Sums, b: Sums| a.into_iter().zip(b).map(|(a, b)| a.max(b)).collect();
            return queries
                .iter()
                .map(|query| self.sum(query, unit, leaves))
                .fold(vec![None; self.ids.len()], best);
        }
        let mut clauses = Vec::new();
        if let Query::Boost { query, .. } = query {
            return self.sum(query, unit, leaves);
        } else if let Query::Constant(query) = query {
            let (inner, own) = (self.sum(query, unit, leaves), self.sum(&Query::All, unit, leaves));
            return inner.into_iter().zip(own).map(|(inner, own)| inner.and(own)).collect();
        } else if let Query::Bool(Bool { must, filter, should, must_not, .. }) = query {
            clauses.extend(
                [should, must, filter, must_not]
                    .into_iter()
                    .flatten()
                    .map(|query| self.sum(query, unit, leaves)),
            );
        }
        let mut sums = vec![None; self.ids.len()];
        for (doc, score) in leaves.next().expect("a leaf for each query").scores {
            sums[doc as usize] = Some((f64::from(score) / unit) as u64);
        }
        let Query::Bool(query) = query else { return sums };
        let (should, rest) = clauses.split_at(query.should.len());
        let (required, excluded) = rest.split_at(query.must.len() + query.filter.len());
        let minimum = (query.minimum_should_match as usize)
            .max((required.is_empty() && !should.is_empty()).into());
        for (doc, sum) in sums.iter_mut().enumerate() {
            let matching =
                |clauses: &[Sums]| clauses.iter().filter(|sums| sums[doc].is_some()).count();
            let matches = matching(required) == required.len()
                && matching(should) >= minimum
                && matching(excluded) == 0;
            *sum = sum.filter(|_| matches).map(|own| {
                own + should.iter().chain(required).filter_map(|sums| sums[doc]).sum::<u64>()
            });
        }
        sums
    }

    /// `None` unless some live document holds each term.
    fn phrase(&self, name: &str, terms: &[(u32, String)], boost: f32) -> Option<Leaf> {
        let (field, docs) = (self.fields.get(name)?, self.size(name).0);
        let holders = |term: u32| {
            field.holders[term as usize].iter().filter(|(doc, _)| self.ids[*doc as usize].is_some())
        };
        let (mut words, mut idf) = (Vec::new(), 0.0);
        for (position, term) in terms {
            let term = *field.numbers.get(term)?;
            let df = Some(holders(term).count()).filter(|&df| df > 0)?;
            idf += f64::from(words::idf(df, docs));
            words.push((df, i64::from(*position), term));
        }
        let &(_, origin, rarest) = words.iter().min()?;
        let frequencies = holders(rarest).map(|&(doc, mut tf)| {
            let tokens = &field.tokens[doc as usize];
            let holds = |position: i64, term| {
                u32::try_from(position)
                    .is_ok_and(|position| tokens.binary_search(&(position, term)).is_ok())
            };
            if words.len() > 1 {
                let starts = tokens
                    .iter()
                    .filter(|token| token.1 == rarest)
                    .map(|token| i64::from(token.0) - origin);
                tf = starts
                    .filter(|start| {
                        words.iter().all(|&(_, position, term)| holds(start + position, term))
                    })
                    .count() as u32;
            }
            (doc, tf as f32)
        });
        Some(self.bm25(name, boost * idf as f32, frequencies))
    }

    /// The live documents that have a field, and their tokens.
    fn size(&self, name: &str) -> (usize, usize) {
        let all = self.fields.get(name).into_iter().flat_map(|field| &field.tokens).zip(&self.ids);
        let live = all.filter(|(tokens, id)| id.is_some() && !tokens.is_empty());
        live.fold((0, 0), |(docs, sum), (tokens, _)| (docs + 1, sum + tokens.len()))
    }

    /// Scores the documents whose frequency is not 0.
    fn bm25(
        &self,
        name: &str,
        weight: f32,
        frequencies: impl IntoIterator<Item = (u32, f32)>,
    ) -> Leaf {
        let (field, options) = (&self.fields[name], self.mapping.field(name).expect("a field"));
        let (docs, tokens) = self.size(name);
        let average = (tokens as f64 / docs as f64) as f32;
        let scores = frequencies.into_iter().filter(|&(_, tf)| tf > 0.0).map(|(doc, tf)| {
            let tokens = field.tokens[doc as usize].len();
            let length =
                if options.kind == FieldKind::Keyword { 1 } else { one_byte_length(tokens) };
            let inverse =
                1.0 / (options.k1 * ((1.0 - options.b) + options.b * length as f32 / average));
            (doc, weight - weight / (1.0 + tf * inverse))
        });
        Leaf { weight, scores: scores.collect() }
    }
}

impl FieldTokens {
    fn add(&mut self, doc: usize, position: u32, term: &str, once: bool) {
        let number = self.numbers.get(term).copied().unwrap_or_else(|| {
            self.numbers.insert(term.to_owned(), self.holders.len() as u32);
            self.holders.push(Vec::new());
            self.holders.len() as u32 - 1
        });
        let holders = &mut self.holders[number as usize];
        match holders.last_mut().filter(|(last, _)| *last as usize == doc) {
            Some(_) if once => return,
            Some((_, tf)) => *tf += 1,
            None => holders.push((doc as u32, 1)),
        }
        let tokens = &mut self.tokens[doc];
        let after = tokens.iter().rev().take_while(|&&token| token > (position, number)).count();
        tokens.insert(tokens.len() - after, (position, number));
    }
}

/// Exact below 24, and above it 24 plus the excess cut to its four leading bits.
fn one_byte_length(tokens: usize) -> usize {
    let excess = tokens.saturating_sub(24);
    let cut = (usize::BITS - excess.leading_zeros()).saturating_sub(4);
    tokens.min(24) + (excess >> cut << cut)
}
