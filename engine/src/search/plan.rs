//! Compiles a query against a snapshot: looks its terms up, weighs them, and picks the fixed point.

use std::sync::LazyLock;

use super::lists::{List, Lists, Word};
use super::near::Near;
use super::sets::{GivenScores, LazySet, Set, Sets, Source};
use super::tree::{Group, Node, Phrase, Scorer, Term};
use crate::kernels::SetAlgebra;
use crate::{Bool, Error, Query, Result, Snapshot, Workload};

/// The weights of a query, once scaled, sum to less than 2 to this power.
const WHOLE_BITS: i32 = 30;
/// The sum of a query's weights is taken to be at least the first, and may not reach the second.
const WEIGHT_RANGE: [f64; 2] = [1e-18, 1e30];
/// Up to this cost, scoring every match is cheaper than a count and a pruned ranking.
const SCORE_ALL_COST: u64 = 1000;

pub(super) struct Plan<'a> {
    pub snapshot: &'a Snapshot,
    pub lists: Lists<'a>,
    pub root: Group<'a>,
    /// The power of two that turns scores into fixed point.
    pub scale: f32,
    /// The number of terms, which bounds what the fractions of a score can add up to.
    pub terms: u32,
    /// Whether a static rank is added to the scores.
    pub gains: bool,
}

impl<'a> Plan<'a> {
    /// `None` if nothing can match.
    pub fn new(
        snapshot: &'a Snapshot,
        query: &'a Query,
        sets: &mut SetAlgebra,
        owner: &'a Sets,
    ) -> Result<Option<Self>> {
        let census = Census::of(snapshot, query)?;
        if census.expands {
            return Self::new(snapshot, owner.keep(snapshot.expand(query, sets)?), sets, owner);
        }
        let Census { mut words, sources, terms, .. } = census;
        let filters =
            if sources.is_empty() { &[] } else { owner.fill(snapshot, sources, sets.kernels)? };
        let lists = Lists::look_up(snapshot, &mut words, sets)?;
        let mut compiler = Compiler { words: &words, sets: filters, total_weight: 0.0 };
        let (root, total_weight) = (compiler.node(query, 1.0), compiler.total_weight);
        if total_weight.is_nan() || total_weight >= WEIGHT_RANGE[1] {
            return Err(Error::InvalidQuery(format!(
                "the boosts make scores of {:e} or more",
                WEIGHT_RANGE[1]
            )));
        }
        let exponent = (total_weight.max(WEIGHT_RANGE[0]).to_bits() >> 52) as i32 - 1022;
        let scale = f32::from_bits(((127 + WHOLE_BITS - exponent) as u32) << 23);
        let mut root = root.map(Node::into_group);
        if let Some(root) = root.as_mut().filter(|_| !filters.is_empty()) {
            root.probe_ranges(snapshot.len());
        }
        let gains = snapshot.mapping().static_rank().is_some() && query.gains_static_rank();
        Ok(root.map(|root| Self { snapshot, lists, root, scale, terms: terms as u32, gains }))
    }

    /// A term whose documents all match the query, and from which many of its best `limit` come:
    /// the rarest that has enough documents, if the rarer clauses have too few to set a threshold.
    pub fn sufficient_term(&self, limit: u64) -> Option<&Term<'a>> {
        let candidates = match (&self.root.required[..], self.root.minimum, &self.root.excluded[..])
        {
            ([_], 0, []) => &self.root.required,
            ([], 1, []) => &self.root.optional,
            _ => return None,
        };
        let mut rarer = 0;
        let node = candidates.iter().find(|node| {
            rarer += node.cost();
            rarer >= limit
        });
        node?.as_term().filter(|term| term.list.docs / 4 > limit && !term.scorer.field.is_weighted)
    }

    /// The number of matches, if the statistics tell it.
    pub fn known_count(&self) -> Option<u64> {
        match (&self.root.required[..], self.root.minimum, &self.root.excluded[..]) {
            ([Node::Term(term)] | [Node::Term(term), Node::All(_)], 0, []) => Some(term.list.docs),
            ([Node::All(_)], 0, []) => Some(self.snapshot.len()),
            _ => None,
        }
    }

    /// Whether one unpruned ranking is cheaper than a count and a pruned ranking.
    pub fn counts_while_ranking(&self) -> bool {
        let is_phrase = |node: &Node| {
            matches!(node, Node::Phrase(_))
                || matches!(node, Node::Near(near) if near.slots.len() > 1)
        };
        (self.root.required.iter().any(is_phrase) && self.passes().1 == 1)
            || (self.root.optional.is_empty() && self.root.cost() <= SCORE_ALL_COST)
    }

    /// What the executor predicts the time of a count or a ranking from.
    pub fn workload(&self, limit: usize, prunes: bool) -> Workload {
        let has_phrase =
            self.root.scoring().any(|node| matches!(node, Node::Phrase(_) | Node::Near(_)));
        let (matches, rarest) =
            (self.root.cost(), self.root.scoring().next().map_or(0, Node::cost));
        let [matches, rarest] = [matches, rarest].map(|cost| cost.min(self.snapshot.len()));
        Workload {
            limit: limit as u64,
            has_phrase,
            prunes,
            terms: self.terms.into(),
            matches,
            rarest,
            values: 0,
        }
    }
}

/// Refuses a query that no snapshot would take.
pub(super) fn check(query: &Query) -> Result<()> {
    static EMPTY: LazyLock<Snapshot> = LazyLock::new(Snapshot::default);
    Census::of(&EMPTY, query).map(drop)
}

/// Checks a query against the limits, and lists its terms.
struct Census<'a> {
    snapshot: &'a Snapshot,
    words: Vec<Word<'a>>,
    sources: Vec<Source>,
    terms: usize,
    /// Whether some leaf has to be expanded first.
    expands: bool,
}

impl<'a> Census<'a> {
    #[inline]
    fn of(snapshot: &'a Snapshot, query: &'a Query) -> Result<Self> {
        let (words, sources) = (Vec::with_capacity(16), Vec::new());
        let mut census = Self { snapshot, words, sources, terms: 0, expands: false };
        census.visit(query, 0).map(|()| census)
    }

    fn visit(&mut self, query: &'a Query, depth: usize) -> Result<()> {
        let refuse = |reason| Err(Error::InvalidQuery(reason));
        if depth > Query::MAX_DEPTH {
            return refuse(format!("the query nests deeper than {} levels", Query::MAX_DEPTH));
        }
        match query {
            Query::All => self.terms += 1,
            Query::Nothing => {}
            Query::Filter(filter) => {
                self.terms += 1;
                self.sources.push(Source::new(self.snapshot, filter)?);
            }
            Query::Given(given) => {
                self.terms += 1;
                self.sources.push(Source::Given(GivenScores::new(self.snapshot, given)?));
            }
            Query::Knn(_) => (self.terms, self.expands) = (self.terms + 1, true),
            Query::Constant(query) => {
                self.terms += 1;
                self.visit(query, depth + 1)?
            }
            Query::Term { field, term } => {
                self.terms += 1;
                let view = self.snapshot.field(field);
                if let Some(view) = view.filter(|view| view.is_weighted) {
                    view.find_ceiling(self.snapshot, field)?;
                }
                self.words.push(Word::new(view, term));
            }
            Query::Phrase { field, .. }
            | Query::Synonyms { field, .. }
            | Query::Near(crate::Near { field, .. })
                if self.snapshot.field(field).is_some_and(|view| view.is_weighted) =>
            {
                return refuse(format!("field [{field}] is a sparse_vector, and has no phrases"));
            }
            Query::Phrase { terms, .. }
                if terms.iter().any(|&(position, _)| position > i32::MAX as u32) =>
            {
                return refuse("a position in a phrase is 2^31 or more".to_owned());
            }
            Query::Phrase { field, terms } => {
                let field = self.snapshot.field(field);
                self.terms += terms.len();
                self.words.extend(terms.iter().map(|(_, term)| Word::new(field, term)));
            }
            Query::Synonyms { field, terms } => self.add_words(field, terms),
            Query::Near(near) => {
                near.check().map_err(Error::InvalidQuery)?;
                self.expands |= near.completions.is_some();
                near.slots.iter().for_each(|(_, terms)| self.add_words(&near.field, terms));
            }
            Query::Fuzzy(_) | Query::Blended(_) | Query::Flag { .. } => {
                (self.terms, self.expands) = (self.terms + query.size(), true)
            }
            Query::Pattern { .. } if self.sources.len() >= Query::MAX_PATTERNS => {
                return Err(super::expand::too_many_patterns());
            }
            Query::Pattern { field, pattern } => {
                self.terms += 1;
                self.sources.push(self.snapshot.fitting(field, pattern)?);
                super::gather::check_fitted(&self.sources)?;
            }
            Query::DisMax { queries, tie_breaker: tie_breaker @ 0.0..=1.0 } => {
                let before = self.terms;
                queries.iter().try_for_each(|query| self.visit(query, depth + 1))?;
                // With a tie breaker, each clause is scored twice.
                self.terms += if *tie_breaker > 0.0 { self.terms + 1 - before } else { 0 };
            }
            Query::DisMax { tie_breaker, .. } => {
                return refuse(format!("the tie breaker {tie_breaker} is not from 0 to 1"));
            }
            Query::Bool(Bool { should, must, filter, must_not, .. }) => {
                self.terms +=
                    usize::from(should.is_empty() && must.is_empty() && filter.is_empty());
                for queries in [should, must, filter, must_not] {
                    queries.iter().try_for_each(|query| self.visit(query, depth + 1))?;
                }
            }
            Query::Boost { query, boost } if boost.is_finite() && *boost >= 0.0 => {
                self.visit(query, depth + 1)?
            }
            Query::Boost { boost, .. } => {
                return refuse(format!("the boost {boost} is negative or not finite"));
            }
        }
        if self.terms > Query::MAX_TERMS {
            return refuse(format!("the query has more than {} terms", Query::MAX_TERMS));
        }
        Ok(())
    }

    fn add_words(&mut self, field: &str, terms: &'a [String]) {
        let field = self.snapshot.field(field);
        self.terms += terms.len();
        self.words.extend(terms.iter().map(|term| Word::new(field, term)));
    }
}

/// Walks a query in the order of the [`Census`]. Each method gives `None` if nothing can match.
struct Compiler<'a, 'w> {
    /// The words that are still to come.
    words: &'w [Word<'a>],
    sets: &'a [LazySet],
    /// The sum over all leaves whose terms exist. It depends on the live documents alone, so every
    /// layout of them, and every column, is scored in the same fixed point.
    total_weight: f64,
}

impl<'a, 'w> Compiler<'a, 'w> {
    fn node(&mut self, query: &Query, boost: f32) -> Option<Node<'a>> {
        match query {
            Query::All => Some(self.all(boost)),
            Query::Nothing => None,
            Query::Filter(_) | Query::Pattern { .. } | Query::Given(_) => self.set(boost),
            Query::Constant(query) if boost == 0.0 => self.node(query, 0.0),
            Query::Constant(query) => {
                let (inner, mut group) = (self.node(query, 0.0), Group::default());
                group.require(self.all(boost));
                group.require(inner?);
                group.finish()
            }
            Query::Term { .. } => self.leaf([0].into_iter(), boost),
            Query::Phrase { terms, .. } => {
                self.leaf(terms.iter().map(|&(position, _)| position as i32), boost)
            }
            Query::Synonyms { terms, .. } => {
                let idfs = self.idfs(terms.len());
                let near = Near::new(&mut self.words, [(0, &terms[..])].into_iter(), 0)?;
                self.weighed(near, boost * idfs.fold(f32::MAX, f32::min))
            }
            Query::Near(crate::Near { slots, slop, .. }) => {
                let idfs = self.idfs(query.size());
                let slots = slots.iter().map(|(at, terms)| (*at, &terms[..]));
                let near = Near::new(&mut self.words, slots, *slop)?;
                self.weighed(near, boost * idfs.map(f64::from).sum::<f64>() as f32)
            }
            Query::Fuzzy(_) | Query::Blended(_) | Query::Flag { .. } | Query::Knn(_) => {
                unreachable!("the query is expanded")
            }
            Query::DisMax { queries, tie_breaker } => self.best(queries, tie_breaker.abs(), boost),
            Query::Bool(clauses) => self.group(clauses, boost),
            Query::Boost { query, boost: factor } => self.node(query, boost * factor.abs()),
        }
    }

    fn all(&mut self, score: f32) -> Node<'a> {
        self.total_weight += f64::from(score);
        Node::All(score)
    }

    /// The next set. Its weight counts even if it is empty, which depends on the layout.
    fn set(&mut self, boost: f32) -> Option<Node<'a>> {
        let docs = self.sets.split_off_first()?;
        let score = docs.given().map_or(boost, |given| boost * given.highest);
        self.total_weight += f64::from(score);
        Some(Node::Set(Set { docs, score, boost, is_gate: true })).filter(|set| set.cost() > 0)
    }

    /// The idf of each of the next `count` words that exists.
    fn idfs(&self, count: usize) -> impl Iterator<Item = f32> + use<'a, 'w> {
        self.words.iter().take(count).filter_map(Word::idf)
    }

    fn weighed(&mut self, mut near: Near<'a>, weight: f32) -> Option<Node<'a>> {
        self.total_weight += f64::from(weight);
        near.scorer.weight = weight;
        near.slots.iter().all(|(_, lists)| !lists.is_empty()).then(|| Node::Near(Box::new(near)))
    }

    /// The tie breaker's share of every clause, and the rest of the best one.
    fn best(&mut self, queries: &[Query], tie_breaker: f32, boost: f32) -> Option<Node<'a>> {
        let mut union = Group { minimum: 1, ..Group::default() };
        if tie_breaker > 0.0 {
            let mut again = Self { total_weight: 0.0, ..*self };
            for query in queries {
                again
                    .node(query, boost * tie_breaker)
                    .into_iter()
                    .for_each(|node| union.allow(node));
            }
            self.total_weight += again.total_weight;
        }
        let rest = boost * (1.0 - tie_breaker);
        let mut optional: Vec<_> =
            queries.iter().filter_map(|query| self.node(query, rest)).collect();
        if optional.len() > 1 && rest > 0.0 {
            optional.sort_by_key(Node::cost);
            union.allow(Node::Best(Group { optional, minimum: 1, ..Group::default() }));
        } else {
            optional.into_iter().for_each(|node| union.allow(node));
        }
        union.finish()
    }

    /// The term or phrase of the next words.
    fn leaf(
        &mut self,
        positions: impl ExactSizeIterator<Item = i32>,
        boost: f32,
    ) -> Option<Node<'a>> {
        let words = self.words.split_off(..positions.len())?;
        let field = words.first()?.field?;
        let idf = words.iter().map(|word| word.idf().map(f64::from)).sum::<Option<f64>>()?;
        let weight = boost * if field.is_weighted { field.ceiling() } else { idf as f32 };
        self.total_weight += f64::from(weight);
        if words.iter().any(|word| word.list.docs == 0) {
            return None;
        }
        let scorer = Scorer { field, weight, times: 1 };
        if let [Word { text, list, .. }] = *words {
            return Some(Node::Term(Term { text, list, scorer }));
        }
        let first_list = |word: &Word| {
            words
                .iter()
                .take(16)
                .find(|first| first.list.docs == word.list.docs && first.text == word.text)
                .map_or(word.list, |first| first.list)
        };
        let mut words: Vec<(List, i32)> = words.iter().map(first_list).zip(positions).collect();
        words.sort_unstable();
        let origin = words[0].1;
        words.iter_mut().for_each(|(_, position)| *position -= origin);
        Some(Node::Phrase(Phrase { words, scorer }))
    }

    fn group(&mut self, clauses: &Bool, boost: f32) -> Option<Node<'a>> {
        let Bool { must, filter, should, must_not, minimum_should_match } = clauses;
        let unconstrained = must.is_empty() && filter.is_empty();
        let minimum =
            (*minimum_should_match as usize).max((unconstrained && !should.is_empty()).into());
        let (required, optional) =
            (Vec::with_capacity(must.len() + filter.len()), Vec::with_capacity(should.len()));
        let (mut group, mut possible) =
            (Group { required, optional, minimum, excluded: Vec::new() }, true);
        for query in should {
            self.node(query, boost).into_iter().for_each(|node| group.allow(node));
        }
        for (query, boost) in
            must.iter().map(|query| (query, boost)).chain(filter.iter().map(|query| (query, 0.0)))
        {
            match self.node(query, boost) {
                Some(node) => group.require(node),
                None => possible = false,
            }
        }
        for query in must_not {
            self.node(query, 0.0).into_iter().for_each(|node| group.exclude(node));
        }
        if unconstrained && should.is_empty() {
            group.require(self.all(if must_not.is_empty() { boost } else { 0.0 }));
        }
        possible.then(|| group.finish())?
    }
}
