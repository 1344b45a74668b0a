//! Upper bounds on a clause's score in one chunk, in the plan's fixed point.

use super::plan::Plan;
use super::tree::{Node, Scorer};
use crate::kernels::{Bound, Container, Kind};

/// Added to a bound for each unit of its byte, relative to the weight. It covers the rounding of
/// the score's `f32` expression, of the stored byte, and of the line below.
const MARGIN: f32 = 5e-7;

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
        let (slope, base) = match scorer.field.drifts[chunk] {
            1.0 => (1.0, 0),
            drift => {
                let (slope, base) =
                    line_above(drift, f32::from(container.max_bound.max(1)) / 255.0);
                (slope, (weight * base) as i32)
            }
        };
        let slope = (weight * (slope * (1.0 / 255.0) + MARGIN)) as i32 + 1;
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

/// The slope and intercept of a line that is above the drifted bound from 0 to `top`, and touches
/// it there, where pruning is decided: a tangent if the curve is concave, and else a chord.
#[inline]
fn line_above(drift: f32, top: f32) -> (f32, f32) {
    let inverse = 1.0 / ((1.0 - top) + drift * top);
    let chord = drift * inverse;
    let slope = if drift > 1.0 { chord * inverse } else { chord };
    (slope, (chord - slope) * top)
}
