//! How far an approximate search has to go for a recall, and how that is learned.
//!
//! A search visits the lists from the nearest on. The *effort* of a list is the number of rows
//! before it, times the fourth power of its centroid's squared distance over the `k`th hit's. So an
//! easy query ends sooner. Rows that took no part in training serve as queries, and the table holds
//! the effort within which enough of their true neighbours lie, for several `k` and recalls.

use super::codes::{Codes, Section};
use super::floats;
use crate::segment::PagedFile;
use crate::{Result, Similarity};

/// The values of `k` that the table has.
const DEPTHS: [usize; 5] = [1, 3, 10, 30, 100];
pub(super) const MAX_DEPTH: usize = 100;
/// Level `i` may miss `2^(-1 - i/4)` of the neighbours.
const LEVELS: usize = 40;
pub(super) const EFFORT_BYTES: usize = 4 * LEVELS * DEPTHS.len();
/// A level's misses are this many standard errors below what it may miss.
const CAUTION: f64 = 1.5;
/// The share of the misses that are left to the lists. Sketches have the rest.
const LISTS_SHARE: f32 = 0.9;
/// Every search sees this many rows.
pub(crate) const FREE_ROWS: f32 = 150.0;

/// The effort of a list at `distance` that has `seen` rows before it, where the last hit is at `last`.
#[inline]
pub(crate) fn effort(similarity: Similarity, seen: f32, distance: f32, last: f32) -> f32 {
    match similarity {
        _ if seen < FREE_ROWS => 0.0,
        Similarity::MaxInnerProduct => seen,
        _ => seen * (distance / last.max(1e-30)).clamp(0.25, 2.0).powi(4),
    }
}

/// How a search goes about a recall.
#[derive(Clone, Copy)]
pub(crate) struct Budget {
    /// It visits lists up to this effort.
    pub effort: f32,
    /// What each row that it sees counts for. Beyond the table's depth, that is less than 1.
    pub row_weight: f32,
    /// How many standard deviations it adds to a sketch's estimate.
    pub deviations: f32,
}

impl Codes {
    /// The budget for `k` hits, where these rows are a `share` of all. `None` if the recall is too
    /// high for the sample to vouch for.
    pub fn budget(
        &self,
        file: &PagedFile,
        recall: f32,
        k: usize,
        share: f32,
    ) -> Result<Option<Budget>> {
        let level = (-4.0 * (2.0 * LISTS_SHARE * (1.0 - recall)).log2()).max(0.0);
        if level >= (LEVELS - 1) as f32 {
            return Ok(None);
        }
        // With other segments beside it, anything from its share of the hits to all may be here.
        let first =
            DEPTHS.partition_point(|&depth| depth as f32 <= share * k as f32).saturating_sub(1);
        let last = DEPTHS.partition_point(|&depth| depth < k).min(DEPTHS.len() - 1);
        let (table, mut effort) = (self.read(file, Section::Efforts)?, 0.0_f32);
        for levels in table.chunks(4 * LEVELS).take(last + 1).skip(first) {
            let (pair, weights) =
                (floats(&levels[4 * level as usize..]), [1.0 - level.fract(), level.fract()]);
            let between: f32 = pair.zip(weights).map(|(effort, weight)| effort * weight).sum();
            effort = if between.is_finite() { effort.max(between) } else { return Ok(None) };
        }
        // Close to the normal quantile of this chance, which a neighbour at the floor itself runs.
        let chance = 0.4 * (1.0 - recall);
        let deviations = (-2.0 * chance.ln()).sqrt() - 0.72;
        Ok(Some(Budget { effort, row_weight: (MAX_DEPTH as f32 / k as f32).min(1.0), deviations }))
    }
}

/// A true neighbour of a sample query.
pub(super) struct Neighbour {
    pub distance: f32,
    /// The distance of its list, and the rows before that.
    pub list_distance: f32,
    pub seen: f32,
}

/// The table, given each sample query's neighbours from the nearest on.
pub(super) fn learn(similarity: Similarity, queries: &[Vec<Neighbour>]) -> Vec<f32> {
    let levels = |k: usize| {
        let (mut efforts, mut count) = (Vec::new(), 0);
        for neighbours in queries.iter().filter_map(|neighbours| neighbours.get(..k)) {
            let of = |one: &Neighbour| {
                effort(similarity, one.seen, one.list_distance, neighbours[k - 1].distance)
            };
            efforts.extend(neighbours.iter().map(|one| (of(one), count)));
            count += 1;
        }
        efforts.sort_unstable_by(|a, b| b.0.total_cmp(&a.0));
        levels(&efforts, count, k)
    };
    DEPTHS.into_iter().flat_map(levels).collect()
}

/// `efforts` fall, and each has the number of its query, of which there are `count`.
fn levels(efforts: &[(f32, usize)], count: usize, k: usize) -> [f32; LEVELS] {
    let (mut table, mut misses) = ([f32::INFINITY; LEVELS], vec![0_u32; count]);
    // One query that misses all but unseen is supposed, so that a small sample promises little.
    let unseen = (k as f64).sqrt();
    let (mut sum, mut squares, mut unsorted) = (unseen, unseen * unseen, efforts.iter().peekable());
    for (level, slot) in table.iter_mut().enumerate().rev() {
        let allowed = (count * k) as f64 * (-1.0 - level as f64 / 4.0).exp2();
        let fits = |sum: f64, squares: f64| {
            sum + CAUTION * (squares - sum * sum / count as f64).max(0.0).sqrt() <= allowed
        };
        while let Some(&&(effort, query)) = unsorted.peek().filter(|_| fits(sum, squares)) {
            *slot = effort;
            let more = squares + f64::from(2 * misses[query] + 1);
            if !fits(sum + 1.0, more) {
                break;
            }
            (sum, squares, misses[query]) = (sum + 1.0, more, misses[query] + 1);
            unsorted.next();
        }
    }
    table
}
