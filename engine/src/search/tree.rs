//! A query's tree as it is run: without clauses that cannot match, and as flat as it can be.

use super::lists::List;
use super::near::Near;
use super::sets::Set;
use crate::snapshot::FieldView;

#[derive(Clone)]
pub(super) enum Node<'a> {
    /// Every document, with this score.
    All(f32),
    Set(Set<'a>),
    Term(Term<'a>),
    Phrase(Phrase<'a>),
    Near(Box<Near<'a>>),
    Group(Group<'a>),
    /// A union that scores as its best clause does.
    Best(Group<'a>),
}

/// How a term or a phrase is scored.
#[derive(Clone, Copy)]
pub(super) struct Scorer<'a> {
    pub field: &'a FieldView,
    /// Boost times idf, or times the ceiling of a sparse vector's weights. It is 0 in a clause that does not score.
    pub weight: f32,
    /// How many equal clauses this stands for.
    pub times: u32,
}

#[derive(Clone)]
pub(super) struct Term<'a> {
    pub text: &'a str,
    pub list: List,
    pub scorer: Scorer<'a>,
}

#[derive(Clone)]
pub(super) struct Phrase<'a> {
    /// Two or more, the rarest first, each with its position's distance from that one's.
    pub words: Vec<(List, i32)>,
    pub scorer: Scorer<'a>,
}

/// Clauses, the cheapest first. If none is required, `minimum` is 1 or more.
#[derive(Clone, Default)]
pub(super) struct Group<'a> {
    pub required: Vec<Node<'a>>,
    pub optional: Vec<Node<'a>>,
    /// How many of the optional ones have to match.
    pub minimum: usize,
    pub excluded: Vec<Node<'a>>,
}

impl Phrase<'_> {
    /// The lists of the words, without repeats.
    #[inline]
    pub fn distinct_words(&self) -> impl Iterator<Item = List> {
        self.words.chunk_by(|a, b| a.0 == b.0).map(|same| same[0].0)
    }
}

impl<'a> Node<'a> {
    /// The most documents that it can match. For a set it is an estimate.
    pub fn cost(&self) -> u64 {
        match self {
            Self::All(_) => u32::MAX.into(),
            Self::Set(set) => set.cost(),
            Self::Term(term) => term.list.docs,
            Self::Phrase(phrase) => phrase.words[0].0.docs,
            Self::Near(near) => near.cost(),
            Self::Group(group) | Self::Best(group) => group.cost(),
        }
    }

    /// The most that it can score.
    pub fn weight(&self) -> f32 {
        match self {
            Self::All(score) | Self::Set(Set { score, .. }) => *score,
            Self::Term(Term { scorer, .. }) | Self::Phrase(Phrase { scorer, .. }) => {
                scorer.weight * scorer.times as f32
            }
            Self::Group(group) => group.scoring().map(Self::weight).sum(),
            Self::Near(near) => near.scorer.weight,
            Self::Best(any) => any.scoring().map(Self::weight).fold(0.0, f32::max),
        }
    }

    /// Whether a cover may find its matches sooner than its gates do.
    #[inline]
    pub fn has_cover(&self) -> bool {
        matches!(self, Self::Near(_) | Self::Group(_) | Self::Best(_))
    }

    pub fn as_term(&self) -> Option<&Term<'a>> {
        if let Self::Term(term) = self { Some(term) } else { None }
    }

    pub fn into_group(self) -> Group<'a> {
        match self {
            Self::Group(group) => group,
            other => Group { required: vec![other], ..Group::default() },
        }
    }
}

impl<'a> Group<'a> {
    pub fn cost(&self) -> u64 {
        self.required.first().map_or_else(|| self.optional.iter().map(Node::cost).sum(), Node::cost)
    }

    /// The clauses that add to the score.
    pub fn scoring(&self) -> impl Iterator<Item = &Node<'a>> {
        self.required.iter().chain(&self.optional)
    }

    /// Whether it matches what any of its optional clauses matches.
    pub fn is_union(&self) -> bool {
        self.required.is_empty() && self.excluded.is_empty() && self.minimum == 1
    }

    pub fn allow(&mut self, node: Node<'a>) {
        match node {
            Node::Group(inner) if inner.is_union() && self.minimum <= 1 => {
                self.optional.extend(inner.optional)
            }
            other => self.optional.push(other),
        }
    }

    pub fn exclude(&mut self, node: Node<'a>) {
        match node {
            Node::Group(inner) if inner.is_union() => self.excluded.extend(inner.optional),
            other => self.excluded.push(other),
        }
    }

    /// Call this after the last [`allow`](Self::allow).
    pub fn require(&mut self, node: Node<'a>) {
        let Node::Group(mut inner) = node else { return self.required.push(node) };
        self.excluded.append(&mut inner.excluded);
        if inner.minimum + self.minimum == 0 || (self.optional.is_empty() && self.minimum == 0) {
            self.optional.append(&mut inner.optional);
            self.minimum = inner.minimum;
        }
        if inner.optional.is_empty() {
            self.required.append(&mut inner.required);
        } else {
            self.required.push(Node::Group(inner));
        }
    }

    /// The simplest node that does the same, or `None` if nothing can match.
    pub fn finish(mut self) -> Option<Node<'a>> {
        if self.minimum > self.optional.len() {
            return None;
        }
        if self.minimum > 0 && self.minimum == self.optional.len() {
            self.minimum = 0;
            std::mem::take(&mut self.optional).into_iter().for_each(|node| self.require(node));
        }
        order(&mut self.required, true);
        order(&mut self.optional, self.minimum <= 1);
        order(&mut self.excluded, true);
        if self.required.len() == 1 && self.optional.is_empty() && self.excluded.is_empty() {
            return self.required.pop();
        }
        Some(Node::Group(self))
    }
}

/// Puts the cheapest clauses first, and with `fold` makes one of equal terms.
fn order(nodes: &mut Vec<Node>, fold: bool) {
    let text =
        |node: &'_ Node<'_>| node.as_term().map(|term| term.text.as_bytes().first().copied());
    nodes.sort_unstable_by_key(|node| (node.cost(), text(node)));
    nodes.dedup_by(|later, earlier| match (later, earlier) {
        (Node::Term(a), Node::Term(b))
            if fold
                && a.scorer.weight == b.scorer.weight
                && a.text == b.text
                && std::ptr::eq(a.scorer.field, b.scorer.field) =>
        {
            b.scorer.times += a.scorer.times;
            true
        }
        _ => false,
    });
}
