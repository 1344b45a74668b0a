//! Non-negative matrix factorisation: `X ≈ W Pᵀ`, with the parts as the columns of `P`.
//!
//! It starts from the singular vectors' larger halves (NNDSVD), and improves `W` and `P` in turn by
//! coordinate descent (HALS). That converges on a sample. A last round over all rows needs only
//! `WᵀW` and `XᵀW`, which are sums, so `W` is never held.

use faer::linalg::matmul::matmul;
use faer::{Accum, Mat, MatMut, MatRef, Par};

use crate::block::Block;
use crate::table::{Table, dot};
use crate::{Matrix, Result, Watch, report, spectral};

const MAX_ROUNDS: usize = 150;
/// The rounds end with one that takes less than this share off the loss.
const LEAST_GAIN: f64 = 1e-4;
/// The sweeps over a factor that is nearly right, and the most over one that starts at zero.
const WARM_SWEEPS: usize = 2;
const COLD_SWEEPS: usize = 60;
/// Sweeps end with one that moves the factor by less than this share of what the first did.
const LEAST_MOVE: f32 = 1e-5;
/// This many rows of a factor stay in the processor's cache through their sweeps.
const SWEPT_ROWS: usize = 256;

/// The parts, and the squared norm of `X - W Pᵀ`.
pub(crate) fn parts(matrix: &Matrix, dims: usize, watch: Watch) -> Result<(Table, f64)> {
    let sample = matrix.sample(dims, watch)?;
    let mut parts = start(&sample, matrix.width(), dims)?;
    let (mut weights, mut loss) = (Table::zeros(sample.len(), dims), f64::INFINITY);
    for number in 0..MAX_ROUNDS {
        report(watch, "factorising", number as f64 / MAX_ROUNDS as f64)?;
        let (before, mut round) = (loss, Round::new(&parts));
        round.add(&sample, &parts, &mut weights, WARM_SWEEPS);
        loss = round.improve(&mut parts);
        if before - loss <= LEAST_GAIN * loss.abs() {
            break;
        }
    }
    if sample.len() < matrix.len() {
        let mut round = Round::new(&parts);
        matrix.scan("refining", watch, &mut |block| {
            round.add(block, &parts, &mut Table::zeros(block.len(), dims), COLD_SWEEPS);
        })?;
        loss = round.improve(&mut parts);
    }
    Ok((parts, loss))
}

/// Of each singular vector, the positive or the negative half, whichever explains more.
fn start(sample: &Block, width: usize, dims: usize) -> Result<Table> {
    let mut right = spectral::estimate(sample, width, dims)?;
    let half = |table: &Table, sign: f32| {
        let values = table.values.iter().map(|value| (sign * value).max(0.0)).collect();
        Table { values, width: dims }.column_energies()
    };
    let left = sample.times(&right);
    let [positive, negative] = [1.0, -1.0].map(|sign| (half(&left, sign), half(&right, sign)));
    for row in right.rows_mut() {
        for (at, value) in row.iter_mut().enumerate() {
            let is_positive = positive.0[at] * positive.1[at] >= negative.0[at] * negative.1[at];
            *value = (if is_positive { *value } else { -*value }).max(0.0);
        }
    }
    Ok(right)
}

/// What some rows add up to, with their best weights for the parts as they are.
struct Round {
    parts_gram: Table,
    weights_gram: Table,
    /// `XᵀW`.
    weighted: Table,
    energy: f64,
}

impl Round {
    fn new(parts: &Table) -> Self {
        let [weights_gram, weighted] =
            [parts.width, parts.len()].map(|len| Table::zeros(len, parts.width));
        Self { parts_gram: parts.gram(), weights_gram, weighted, energy: 0.0 }
    }

    fn add(&mut self, block: &Block, parts: &Table, weights: &mut Table, sweeps: usize) {
        descend(weights, &block.times(parts), &self.parts_gram, sweeps);
        self.weights_gram.add_product(weights.view().transpose(), weights.view());
        block.add_weighted(weights, &mut self.weighted);
        self.energy += block.energies.iter().sum::<f64>();
    }

    /// Fits the parts to the weights, and returns the loss that is left.
    fn improve(self, parts: &mut Table) -> f64 {
        descend(parts, &self.weighted, &self.weights_gram, WARM_SWEEPS);
        self.energy - 2.0 * dot(&parts.values, &self.weighted.values)
            + dot(&parts.gram().values, &self.weights_gram.values)
    }
}

/// Brings `factor * gram` nearer to `target`, one column at a time, with no value below zero.
fn descend(factor: &mut Table, target: &Table, gram: &Table, sweeps: usize) {
    let dims = factor.width;
    let pieces = factor.values.chunks_mut(SWEPT_ROWS * dims);
    for (piece, target) in pieces.zip(target.values.chunks(SWEPT_ROWS * dims)) {
        let len = piece.len() / dims;
        let [mut own, target] =
            [&*piece, target].map(|rows| MatRef::from_row_major_slice(rows, len, dims).to_owned());
        let (mut reached, mut first_move) = (Mat::<f32>::zeros(len, 1), None);
        for _ in 0..sweeps {
            let mut moved = 0.0;
            for (column, overlaps) in gram.rows().enumerate().filter(|(at, row)| row[*at] > 0.0) {
                let (energy, overlaps) =
                    (overlaps[column], MatRef::from_column_major_slice(overlaps, dims, 1));
                matmul(&mut reached, Accum::Replace, &own, overlaps, 1.0, Par::Seq);
                let (steps, inverse) = (reached.col_as_slice_mut(0), energy.recip());
                let values = own.col_as_slice_mut(column).iter_mut();
                for ((value, step), wanted) in values.zip(steps).zip(target.col_as_slice(column)) {
                    *step = ((wanted - *step) * inverse).max(-*value);
                    *value += *step;
                }
                moved += energy * reached.squared_norm_l2();
            }
            if moved <= LEAST_MOVE * *first_move.get_or_insert(moved) {
                break;
            }
        }
        MatMut::from_row_major_slice_mut(piece, len, dims).copy_from(own);
    }
}
