//! Upper bounds on a clause's score in one chunk, in the plan's fixed point.

use super::plan::Plan;
use super::tree::{Node, Scorer};
use crate::kernels::{Bound, Container, Kind};

/// What is added to a bound, relative to the weight. It covers the rounding of the score's `f32`
/// expression, of the stored byte, and of the line below.
const MARGIN: f32 = 2e-6;

impl<'a> Plan<'a> {
    /// `None` if the node matches nothing in the chunk.
    #[inline(always)]
    pub fn bound(&self, node: &Node<'a>, chunk: usize) -> Option<Bound<'a>> {
        match node {
            Node::Term(term) => {
                Some(self.container_bound(self.lists.get(term.list, chunk)?, &term.scorer, chunk))
            }
            other => self.compound_bound(other, chunk),
        }
    }

    fn compound_bound(&self, node: &Node<'a>, chunk: usize) -> Option<Bound<'a>> {
        let constant = |max| Some(Bound { max, ..Bound::NONE });
        match node {
            Node::All(score) => constant((score * self.scale) as i32),
            Node::Set(set) => constant((set.score * self.scale) as i32)
                .filter(|_| !set.is_gate || set.docs.get(self.snapshot, chunk).is_some()),
            Node::Term(_) => self.bound(node, chunk),
            // A phrase occurs no more often than any of its words.
            Node::Phrase(phrase) => {
                let mut containers =
                    phrase.words.iter().map(|&(list, _)| self.lists.get(list, chunk));
                let rarest = containers.next()??;
                let least = containers
                    .try_fold(rarest.max_bound, |least, word| Some(word?.max_bound.min(least)))?;
                let bound = self.container_bound(rarest, &phrase.scorer, chunk);
                Some(Bound { max: i32::from(least) * bound.slope + bound.base, ..bound })
            }
            Node::Near(near) => self.near_bound(near, chunk),
            Node::Best(any) => self.best_bound(any, chunk),
            Node::Group(group) => {
                let required: Option<i32> =
                    group.required.iter().map(|node| Some(self.bound(node, chunk)?.max)).sum();
                let optional = group.optional.iter().filter_map(|node| self.bound(node, chunk));
                let (present, max) = optional
                    .fold((0, required?), |(count, sum), bound| (count + 1, sum + bound.max));
                constant(max).filter(|_| present >= group.minimum)
            }
        }
    }

    #[inline(always)]
    pub fn container_bound(
        &self,
        container: &Container<'a>,
        scorer: &Scorer,
        chunk: usize,
    ) -> Bound<'a> {
        let weight = scorer.weight * self.scale * scorer.times as f32;
        if scorer.field.is_weighted {
            return weighted_bound(container, weight, scorer.field.ceiling());
        }
        let (slope, base) = match scorer.field.drifts[chunk] {
            1.0 => (1.0, 0.0),
            drift => line_above(drift, f32::from(container.max_bound.max(1)) / 255.0),
        };
        let [slope, base] =
            [slope * (1.0 / 255.0), base + MARGIN].map(|share| ceiling(weight * share));
        let cells = (container.set.kind != Kind::Array).then_some(container.set.body);
        Bound {
            max: i32::from(container.max_bound) * slope + base,
            cells,
            slope,
            base,
            required: false,
        }
    }
}

/// The bound of a term of sparse vectors, which scores `weight` where its own is `highest`.
fn weighted_bound<'a>(container: &Container<'a>, weight: f32, highest: f32) -> Bound<'a> {
    // It is above 1 for weights of deleted documents, which the kernel cuts, or beyond the codes.
    let share = crate::weight::decode(container.max_bound) / highest;
    let [slope, base] = [share.min(1.0) * (1.0 / 255.0), MARGIN].map(|part| ceiling(weight * part));
    let cells = (container.set.kind != Kind::Array && share <= 1.0).then_some(container.set.body);
    Bound { max: 255 * slope + base, cells, slope, base, required: false }
}

/// The slope and intercept of a line that is above the drifted bound from 0 to `top`, and touches
/// it there, where pruning is decided: a tangent if the curve is concave, and else a chord.
#[inline]
fn line_above(drift: f32, top: f32) -> (f32, f32) {
    let inverse = 1.0 / ((1.0 - top) + drift * top);
    let chord = drift * inverse;
    let slope = if drift > 1.0 { chord * inverse } else { chord };
    (slope, (chord - slope) * top)
}

/// An integer just above a number from 0 to 2^31, read off the bits of a sum that has no room
/// for a fraction. A cast would also have to test for what is out of range.
#[inline(always)]
fn ceiling(value: f32) -> i32 {
    (f64::from(value) + (1_u64 << 52) as f64).to_bits() as i32 + 1
}
