//! Finds the true neighbours of some sample queries, while the rows pass by to be encoded.
//!
//! Distances are between what codes stand for, which is within 1% of a vector's length of it.

use std::cmp::Reverse;

use super::super::codes::Lists;
use super::super::efforts::{self, MAX_DEPTH, Neighbour};
use super::super::probe::Route;
use super::points::Points;
use crate::Similarity;
use crate::kernels::Kernels;
use crate::kernels::dense::Candidate;

/// A row is a *copy* of a query if its squared distance is below this share of the nearest
/// centroid's. A stored vector finds itself and its copies with no effort, which a real query
/// cannot count on, so they are left out.
const COPY_SHARE: f32 = 0.1;
/// Shares of a query's squared length: what rounding adds to a distance, and the distance below
/// which codes do not tell the nearer of two rows.
const ROUNDING: f32 = 1e-6;
const BLUR: f32 = 1e-3;

pub(super) struct Trial {
    kernels: &'static Kernels,
    similarity: Similarity,
    queries: Points,
    blocks: Vec<u8>,
    /// The mean, rotated, if queries are not to be centred on it.
    mean: Option<Vec<f32>>,
    /// By query: the distance of the nearest centroid, what a row has to gain to be noted, and the
    /// best so far, each with its list in place of its row.
    nearest: Vec<f32>,
    floors: Vec<f32>,
    best: Vec<Vec<Candidate>>,
    nearness: Vec<f32>,
}

impl Trial {
    pub fn new(
        kernels: &'static Kernels,
        similarity: Similarity,
        queries: Points,
        mean: &[f32],
        centroids: &[u8],
    ) -> Self {
        let (len, mut nearness) = (queries.len(), vec![0.0; centroids.len() / (queries.width + 8)]);
        let nearest = |index: usize| {
            let query = queries.quantized[index];
            kernels.nearness(queries.codes(index..index + 1), &[query], centroids, &mut nearness);
            (query.coded_square / 2.0 - nearness[kernels.largest(&nearness)]).max(0.0)
        };
        let nearest = (0..len).map(nearest).collect();
        let mean = (similarity == Similarity::MaxInnerProduct).then(|| {
            let mut mean = mean.to_vec();
            mean.resize(queries.width, 0.0);
            kernels.rotate(&mut mean);
            mean
        });
        let (blocks, floors, best) = (queries.blocks(), vec![f32::MIN; len], vec![Vec::new(); len]);
        Self { kernels, similarity, queries, blocks, mean, nearest, floors, best, nearness }
    }

    /// Takes some rows: as they are `placed`, as codes, and their lists.
    pub fn meet(&mut self, placed: &[f32], rows: &Points, lists: &[u32]) {
        let (len, count, mut reaching) = (lists.len(), self.queries.len(), Vec::new());
        self.nearness.resize(len * count, 0.0);
        self.kernels.nearness(
            rows.codes(0..len),
            &rows.quantized[..len],
            &self.blocks,
            &mut self.nearness,
        );
        for (row, nearness) in self.nearness.chunks(count).enumerate() {
            let half_square = rows.quantized[row].coded_square / 2.0;
            let product = |mean: &Vec<f32>| {
                mean.iter().zip(&placed[row * rows.width..]).map(|(a, b)| a * b).sum()
            };
            let bias = self.mean.as_ref().map_or(-half_square, product);
            self.kernels.exceeding(nearness, bias, &self.floors, &mut reaching);
            for query in reaching.drain(..) {
                let copies = COPY_SHARE * self.nearest[query] + ROUNDING * half_square;
                let best = &mut self.best[query];
                if half_square - nearness[query] > copies {
                    best.push(Candidate::new(nearness[query] + bias, lists[row]));
                }
                if best.len() == 2 * MAX_DEPTH {
                    self.floors[query] = best.select_nth_unstable(MAX_DEPTH).1.gain();
                    best.drain(..MAX_DEPTH);
                }
            }
        }
    }

    /// The table of efforts.
    pub fn finish(mut self, centroids: &[u8], lists: Lists) -> Vec<f32> {
        let (mut places, mut all) = (vec![None; lists.0.len()], Vec::new());
        for (index, mut best) in std::mem::take(&mut self.best).into_iter().enumerate() {
            best.sort_unstable_by_key(|&one| Reverse(one));
            best.truncate(MAX_DEPTH);
            let blur = BLUR * self.queries.quantized[index].square / 2.0;
            let is_blurred = self.nearest[index] < blur
                && best.first().is_some_and(|first| self.mean.is_some() || -first.gain() < blur);
            if let Some(mut whole) = self.mean.clone() {
                self.queries.add_to(index, &mut whole);
                self.queries.set(self.kernels, index, &whole);
            }
            let query = (self.queries.codes(index..index + 1), self.queries.quantized[index]);
            let mut route = Route::new(self.kernels, self.similarity, query, centroids, lists);
            let (mut stops, mut seen) = ((0..).map_while(|place| route.stop(place)), 0.0);
            places.fill(None);
            let neighbour = |one: &Candidate| {
                while places[one.row() as usize].is_none() {
                    let stop = stops.next()?;
                    places[stop.number] = Some((stop.distance, seen));
                    seen += stop.list.len as f32;
                }
                // Where the true neighbours cannot be told, no effort is known to find them.
                let (list_distance, seen) = places[one.row() as usize]?;
                let seen = if is_blurred { f32::INFINITY } else { seen };
                Some(Neighbour { distance: -one.gain(), list_distance, seen })
            };
            all.push(best.iter().filter_map(neighbour).collect());
        }
        efforts::learn(self.similarity, &all)
    }
}
