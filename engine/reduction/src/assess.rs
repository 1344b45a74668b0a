//! Measures in one pass what a projection keeps of the rows, and of their neighbourhoods.

use crate::table::{Table, add_scaled, dot};
use crate::{Matrix, Metric, Result, Watch};

/// How many of a row's nearest others the recall is about.
pub const NEIGHBOURS: usize = 10;
const PROBES: usize = 200;
/// A row whose score is this near to the last neighbour's, relatively, ties with it.
const TIE: f32 = 1e-6;

pub(crate) struct Kept {
    /// The sums of the projected rows' squared lengths, and squared distances from their mean.
    pub energy: f64,
    pub variance: f64,
    pub recall: f64,
    pub probes: usize,
}

/// The nearest rows so far, best first: the score that they are ranked by, and their true one.
#[derive(Clone, Default)]
struct Nearest(Vec<(f32, f32)>);

impl Nearest {
    #[inline]
    fn offer(&mut self, score: f32, true_score: f32) {
        if self.0.get(NEIGHBOURS - 1).is_none_or(|last| score > last.0) {
            self.0.insert(self.0.partition_point(|other| other.0 >= score), (score, true_score));
            self.0.truncate(NEIGHBOURS);
        }
    }
}

impl Metric {
    /// The factor and the term that make a row's inner products with the probes rank as this does.
    fn line(self, energy: f64) -> (f32, f32) {
        match self {
            Self::Cosine if energy > 0.0 => (energy.sqrt().recip() as f32, 0.0),
            Self::Cosine | Self::InnerProduct => (1.0, 0.0),
            Self::Distance => (1.0, -0.5 * energy as f32),
        }
    }
}

pub(crate) fn assess(matrix: &Matrix, basis: &Table, metric: Metric, watch: Watch) -> Result<Kept> {
    let (probes, numbers) = matrix.choose(PROBES, watch)?;
    let reduced_probes = probes.times(basis);
    let probes = probes.as_columns(&Vec::from_iter(0..probes.len()), matrix.width());
    let mean = Table { values: matrix.mean(), width: matrix.width() };
    let mean = Table::product(mean.view(), basis.view());
    let mut nearest = vec![[Nearest::default(), Nearest::default()]; numbers.len()];
    let (mut energy, mut variance, mut number) = (0.0, 0.0, 0);
    matrix.scan("measuring", watch, &mut |block| {
        let (mut reduced, products) = (block.times(basis), block.times(&probes));
        let reduced_products = Table::product(reduced.view(), reduced_probes.view().transpose());
        for (index, row) in reduced.rows_mut().enumerate() {
            let kept = dot(row, row);
            let [before, after] = [block.energies[index], kept].map(|own| metric.line(own));
            let pairs = products.row(index).iter().zip(reduced_products.row(index));
            for (((product, reduced), [truth, found]), probe) in
                pairs.zip(&mut nearest).zip(&numbers)
            {
                if *probe != number {
                    let score = product * before.0 + before.1;
                    truth.offer(score, score);
                    found.offer(reduced * after.0 + after.1, score);
                }
            }
            add_scaled(row, -1.0, &mean.values);
            (energy, variance, number) = (energy + kept, variance + dot(row, row), number + 1);
        }
    })?;
    let recall = |[truth, found]: &[Nearest; 2]| {
        let Some(&(last, _)) = truth.0.last() else { return 1.0 };
        let right = found.0.iter().filter(|(_, score)| *score >= last - TIE * last.abs());
        right.count() as f64 / truth.0.len() as f64
    };
    let recall = nearest.iter().map(recall).sum::<f64>() / numbers.len() as f64;
    Ok(Kept { energy, variance, recall, probes: numbers.len() })
}
