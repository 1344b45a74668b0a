//! Finds the leading principal components of a sample, by orthogonal iteration.
//!
//! Bounds hold for any orthonormal basis, so it need not have converged.

use super::super::codes::MAX_STAGES;
use super::points::Points;
use crate::kernels::Kernels;
use crate::kernels::dense::{PANEL, total};

const ROUNDS: usize = 3;
const MAX_SAMPLE: usize = 2048;
/// Stages are added until they hold this share of the variance.
const ENOUGH: f32 = 0.9;
/// Heads are kept only if they hold this much more than their share of the dimensions.
const LEAST_GAIN: f32 = 0.15;

#[derive(Default)]
pub(super) struct Basis {
    /// As [`Kernels::project`] takes it.
    pub matrix: Vec<u8>,
    /// For each stage, what a stored code of 1 stands for.
    pub steps: Vec<f32>,
}

impl Basis {
    /// Whether its axes are at right angles, and each has the length 1 or 0.
    pub fn is_orthonormal(&self, kernels: &Kernels, width: usize) -> bool {
        let (count, values) = (PANEL * self.steps.len(), self.matrix.as_chunks().0);
        let value = |axis: usize, dim: usize| {
            f32::from_le_bytes(values[(axis / PANEL * width + dim) * PANEL + axis % PANEL])
        };
        let axes: Vec<f32> = (0..count * width).map(|at| value(at / width, at % width)).collect();
        let mut products = vec![0.0; count * count];
        kernels.project(&axes, width, &self.matrix, &mut products);
        let is_right = |(at, product): (usize, &f32)| {
            product.abs() < 1e-5 || (at / count == at % count && (product - 1.0).abs() < 2e-5)
        };
        products.iter().enumerate().all(is_right)
    }
}

/// `unseen` points tell how many stages are worth having.
pub(super) fn train(kernels: &Kernels, sample: &Points, unseen: &Points, dims: usize) -> Basis {
    let (width, len) = (sample.width, sample.len().min(MAX_SAMPLE));
    let count = PANEL * (dims / (2 * PANEL)).min(MAX_STAGES);
    if count == 0 {
        return Basis::default();
    }
    let rows = floats(sample, len);
    let mut columns = Vec::with_capacity(rows.len());
    (0..width).for_each(|dim| columns.extend(rows[dim..].iter().step_by(width)));
    let mut matrix = panels(width, count, |dim, component| rows[component * width + dim]);
    let (mut components, mut pulled) = (vec![0.0; len * count], vec![0.0; width * count]);
    for _ in 0..ROUNDS {
        kernels.project(&rows, width, &matrix, &mut components);
        let weights = panels(len, count, |row, component| components[row * count + component]);
        kernels.project(&columns, len, &weights, &mut pulled);
        let axes = orthonormal(&pulled, count);
        matrix = panels(width, count, |dim, component| axes[component][dim] as f32);
    }

    components.resize(unseen.len() * count, 0.0);
    kernels.project(&floats(unseen, unseen.len()), width, &matrix, &mut components);
    let all: f32 = unseen.quantized.iter().map(|point| point.square).sum();
    let (mut steps, mut held) = (Vec::new(), 0.0);
    while held < ENOUGH * all && steps.len() < count / PANEL {
        let stage = components.chunks(count).flat_map(|row| &row[steps.len() * PANEL..][..PANEL]);
        held += stage.clone().map(|value| value * value).sum::<f32>();
        steps.push((stage.fold(0.0, |most, value| value.abs().max(most)) / 127.0).max(1e-30));
    }
    if held <= all * ((steps.len() * PANEL) as f32 / dims as f32 + LEAST_GAIN) {
        return Basis::default();
    }
    matrix.truncate(4 * width * PANEL * steps.len());
    Basis { matrix, steps }
}

fn floats(points: &Points, len: usize) -> Vec<f32> {
    let mut floats = vec![0.0; len * points.width];
    floats.chunks_mut(points.width).enumerate().for_each(|(index, out)| points.add_to(index, out));
    floats
}

fn panels(rows: usize, columns: usize, value: impl Fn(usize, usize) -> f32) -> Vec<u8> {
    let mut panels = Vec::with_capacity(rows * columns);
    for first in (0..columns).step_by(PANEL) {
        for row in 0..rows {
            panels.extend((first..first + PANEL).map(|column| value(row, column).to_le_bytes()));
        }
    }
    panels.into_flattened()
}

fn product(a: &[f64], b: &[f64]) -> f64 {
    let mut lanes = [0.0; 16];
    for (a, b) in a.as_chunks::<16>().0.iter().zip(b.as_chunks::<16>().0) {
        (0..16).for_each(|lane| lanes[lane] += a[lane] * b[lane]);
    }
    total(lanes)
}

/// The `count` columns of `matrix`, by Gram and Schmidt. One that the earlier ones all but explain
/// becomes zero, which keeps the others orthogonal to well within a 32-bit float.
fn orthonormal(matrix: &[f32], count: usize) -> Vec<Vec<f64>> {
    let mut axes: Vec<Vec<f64>> = Vec::new();
    for column in 0..count {
        let mut axis: Vec<f64> =
            matrix[column..].iter().step_by(count).map(|&x| x.into()).collect();
        let before = product(&axis, &axis);
        let mut after = before;
        // Where most of it has cancelled, rounding is removed by going over it once more.
        for _ in 0..2 {
            for earlier in &axes {
                let share = product(earlier, &axis);
                axis.iter_mut().zip(earlier).for_each(|(own, earlier)| *own -= share * earlier);
            }
            after = product(&axis, &axis);
            if after > 1e-6 * before {
                break;
            }
        }
        let is_new = after > 1e-14 * before && after.is_finite();
        axis.iter_mut().for_each(|own| *own = if is_new { *own / after.sqrt() } else { 0.0 });
        axes.push(axis);
    }
    axes
}
