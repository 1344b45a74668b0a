//! Compiles a query against a snapshot: looks its terms up, weighs them, and picks the fixed point.

use super::lists::{List, Lists};
use super::tree::{Group, Node, Phrase, Scorer, Term};
use crate::bm25::idf;
use crate::kernels::SetAlgebra;
use crate::snapshot::FieldView;
use crate::{Bool, Error, Query, Result, Snapshot};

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
}

impl<'a> Plan<'a> {
    /// `None` if nothing can match.
    pub fn new(
        snapshot: &'a Snapshot,
        query: &'a Query,
        sets: &mut SetAlgebra,
    ) -> Result<Option<Self>> {
        let mut compiler =
            Compiler { snapshot, sets, lists: Lists::new(), total_weight: 0.0, terms: 0 };
        let root = compiler.node(query, 1.0, 0)?;
        let Compiler { lists, total_weight, terms, .. } = compiler;
        if total_weight.is_nan() || total_weight >= WEIGHT_RANGE[1] {
            return Err(Error::InvalidQuery(format!(
                "the boosts make scores of {:e} or more",
                WEIGHT_RANGE[1]
            )));
        }
        let exponent = (total_weight.max(WEIGHT_RANGE[0]).to_bits() >> 52) as i32 - 1022;
        let scale = f32::from_bits(((127 + WHOLE_BITS - exponent) as u32) << 23);
        Ok(root.map(|root| Self {
            snapshot,
            lists,
            root: root.into_group(),
            scale,
            terms: terms as u32,
        }))
    }

    /// The query's one scoring clause, if that is a term.
    pub fn only_term(&self) -> Option<&Term<'a>> {
        let mut scoring = self.root.scoring();
        scoring.next().filter(|_| scoring.next().is_none())?.as_term()
    }

    /// The number of matches, if the statistics tell it.
    pub fn known_count(&self) -> Option<u64> {
        match (&self.root.required[..], self.root.minimum, &self.root.excluded[..]) {
            ([Node::Term(term)], 0, []) => Some(term.list.docs),
            ([Node::All(_)], 0, []) => Some(self.snapshot.len()),
            _ => None,
        }
    }

    /// Whether one unpruned ranking is cheaper than a count and a pruned ranking.
    pub fn counts_while_ranking(&self) -> bool {
        let is_phrase = |node: &Node| matches!(node, Node::Phrase(_));
        self.root.required.iter().any(is_phrase)
            || (self.root.optional.is_empty() && self.root.cost() <= SCORE_ALL_COST)
    }
}

struct Compiler<'a, 's> {
    snapshot: &'a Snapshot,
    sets: &'s mut SetAlgebra,
    lists: Lists<'a>,
    /// The sum over all leaves whose terms exist, in the query's order. It depends on the live
    /// documents alone, so every layout of them is scored in the same fixed point.
    total_weight: f64,
    terms: usize,
}

impl<'a> Compiler<'a, '_> {
    fn node(&mut self, query: &'a Query, boost: f32, depth: usize) -> Result<Option<Node<'a>>> {
        if depth > Query::MAX_DEPTH {
            return Err(Error::InvalidQuery(format!(
                "the query nests deeper than {} levels",
                Query::MAX_DEPTH
            )));
        }
        match query {
            Query::All => self.all(boost).map(Some),
            Query::Nothing => Ok(None),
            Query::Term { field, term } => self.term(field, term, boost),
            Query::Phrase { field, terms } => self.phrase(field, terms, boost),
            Query::Bool(clauses) => self.group(clauses, boost, depth + 1),
            Query::Boost { query, boost: factor } if factor.is_finite() && *factor >= 0.0 => {
                self.node(query, boost * factor.abs(), depth + 1)
            }
            Query::Boost { boost, .. } => {
                Err(Error::InvalidQuery(format!("the boost {boost} is negative or not finite")))
            }
        }
    }

    fn count_terms(&mut self, terms: usize) -> Result<()> {
        self.terms += terms;
        if self.terms > Query::MAX_TERMS {
            return Err(Error::InvalidQuery(format!(
                "the query has more than {} terms",
                Query::MAX_TERMS
            )));
        }
        Ok(())
    }

    fn all(&mut self, score: f32) -> Result<Node<'a>> {
        self.count_terms(1)?;
        self.total_weight += f64::from(score);
        Ok(Node::All(score))
    }

    fn scorer(
        &mut self,
        field: &'a FieldView,
        lists: impl Iterator<Item = List>,
        boost: f32,
    ) -> Scorer<'a> {
        let weight =
            boost * lists.map(|list| f64::from(idf(list.docs, field.docs))).sum::<f64>() as f32;
        self.total_weight += f64::from(weight);
        Scorer { field, weight, times: 1 }
    }

    fn term(&mut self, field: &str, text: &'a str, boost: f32) -> Result<Option<Node<'a>>> {
        self.count_terms(1)?;
        let Some(field) = self.snapshot.field(field) else { return Ok(None) };
        let list = self.lists.look_up(self.snapshot, field, text, self.sets)?;
        Ok(list.map(|list| {
            Node::Term(Term { text, list, scorer: self.scorer(field, [list].into_iter(), boost) })
        }))
    }

    fn phrase(
        &mut self,
        field: &str,
        terms: &'a [(u32, String)],
        boost: f32,
    ) -> Result<Option<Node<'a>>> {
        match terms {
            [] => return Ok(None),
            [(_, only)] => return self.term(field, only, boost),
            _ => self.count_terms(terms.len())?,
        }
        let Some(field) = self.snapshot.field(field) else { return Ok(None) };
        let mut words = Vec::with_capacity(terms.len());
        for (position, term) in terms {
            let position = i32::try_from(*position).map_err(|_| {
                Error::InvalidQuery(format!("the position {position} is 2^31 or more"))
            })?;
            let Some(list) = self.lists.look_up(self.snapshot, field, term, self.sets)? else {
                return Ok(None);
            };
            words.push((list, position));
        }
        let scorer = self.scorer(field, words.iter().map(|word| word.0), boost);
        words.sort_unstable_by_key(|(list, _)| list.docs);
        let origin = words[0].1;
        words.iter_mut().for_each(|(_, position)| *position -= origin);
        Ok(Some(Node::Phrase(Phrase { words, scorer })))
    }

    fn group(&mut self, clauses: &'a Bool, boost: f32, depth: usize) -> Result<Option<Node<'a>>> {
        let Bool { must, filter, should, must_not, minimum_should_match } = clauses;
        let unconstrained = must.is_empty() && filter.is_empty();
        let minimum =
            (*minimum_should_match as usize).max((unconstrained && !should.is_empty()).into());
        let (required, optional) =
            (Vec::with_capacity(must.len() + filter.len()), Vec::with_capacity(should.len()));
        let (mut group, mut possible) =
            (Group { required, optional, minimum, excluded: Vec::new() }, true);
        for query in should {
            self.node(query, boost, depth)?.into_iter().for_each(|node| group.allow(node));
        }
        // The rest is compiled even if nothing can match, so that errors and weights stay the same.
        for (query, boost) in
            must.iter().map(|query| (query, boost)).chain(filter.iter().map(|query| (query, 0.0)))
        {
            match self.node(query, boost, depth)? {
                Some(node) => group.require(node),
                None => possible = false,
            }
        }
        for query in must_not {
            self.node(query, 0.0, depth)?.into_iter().for_each(|node| group.exclude(node));
        }
        if unconstrained && should.is_empty() {
            group.require(self.all(if must_not.is_empty() { boost } else { 0.0 })?);
        }
        Ok(if possible { group.finish() } else { None })
    }
}
