//! k-means: seeded by greedy k-means++ and run to its end on a sample, then refined on all rows.

use crate::block::Block;
use crate::table::Table;
use crate::{Matrix, Result, Watch, random, report};

const MAX_ROUNDS: usize = 100;
/// The rounds end with one that takes less than this share off the loss.
const LEAST_GAIN: f64 = 1e-5;
/// The rounds over all rows.
const PASSES: usize = 5;

/// The centres as columns, and the sum of the rows' squared distances from theirs.
pub(crate) fn centres(matrix: &Matrix, count: usize, watch: Watch) -> Result<(Table, f64)> {
    let sample = matrix.sample(count, watch)?;
    let (mut centres, mut loss) = (seeds(&sample, matrix.width(), count, watch)?, f64::INFINITY);
    for number in 0..MAX_ROUNDS {
        report(watch, "clustering", number as f64 / MAX_ROUNDS as f64)?;
        let (before, mut round) = (loss, Round::new(&centres));
        round.add(&sample, &centres);
        loss = round.improve(&mut centres);
        if before - loss <= LEAST_GAIN * loss.abs() {
            break;
        }
    }
    for pass in (0..PASSES).filter(|_| sample.len() < matrix.len()) {
        let mut round = Round::new(&centres);
        let watch = |stage, done| watch(stage, (pass as f64 + done) / PASSES as f64);
        matrix.scan("refining", &watch, &mut |block| round.add(block, &centres))?;
        loss = round.improve(&mut centres);
    }
    Ok((centres, loss))
}

/// Each seed is the best of a few rows, drawn by their squared distances from the seeds before.
fn seeds(sample: &Block, width: usize, count: usize, watch: Watch) -> Result<Table> {
    let (mut random, trials) = (random(), 2 + (count as f64).ln() as usize);
    let (mut seeds, mut distances) = (Vec::new(), vec![f64::INFINITY; sample.len()]);
    let mut drawn = vec![random.usize(..sample.len())];
    while seeds.len() < count {
        report(watch, "seeding", seeds.len() as f64 / count as f64)?;
        let products = sample.times(&sample.as_columns(&drawn, width));
        let with_seed = |(trial, &seed): (usize, &usize)| {
            let rows = products.rows().zip(&sample.energies).zip(&distances);
            let nearer = rows.map(|((products, energy), &distance)| {
                let own = energy + sample.energies[seed] - 2.0 * f64::from(products[trial]);
                own.clamp(0.0, distance)
            });
            let nearer: Vec<f64> = nearer.collect();
            (nearer.iter().sum::<f64>(), seed, nearer)
        };
        let best = drawn.iter().enumerate().map(with_seed).min_by(|a, b| a.0.total_cmp(&b.0));
        let (total, seed, nearer) = best.expect("some row was drawn");
        seeds.push(seed);
        distances = nearer;
        let draw = |_| {
            let mut left = total * random.f64();
            let passes = |distance: &f64| {
                left -= distance;
                left < 0.0
            };
            distances.iter().position(passes).unwrap_or(0)
        };
        drawn = (0..trials).map(draw).collect();
    }
    Ok(sample.as_columns(&seeds, width))
}

/// The sums of the rows that are nearest to each centre.
struct Round {
    /// Half of each centre's squared length.
    halves: Vec<f32>,
    /// One centre after another.
    sums: Vec<f64>,
    members: Vec<usize>,
    energy: f64,
}

impl Round {
    fn new(centres: &Table) -> Self {
        let halves = centres.column_energies().iter().map(|energy| *energy as f32 / 2.0).collect();
        let (sums, members) = (vec![0.0; centres.values.len()], vec![0; centres.width]);
        Self { halves, sums, members, energy: 0.0 }
    }

    fn add(&mut self, block: &Block, centres: &Table) {
        for (row, products) in block.rows().zip(block.times(centres).rows()) {
            let distances = self.halves.iter().zip(products).map(|(half, product)| half - product);
            let nearest = distances.enumerate().min_by(|a, b| a.1.total_cmp(&b.1));
            let (nearest, _) = nearest.expect("there is a centre");
            let sums = &mut self.sums[nearest * centres.len()..];
            row.entries().for_each(|(column, value)| sums[column] += f64::from(value));
            self.members[nearest] += 1;
        }
        self.energy += block.energies.iter().sum::<f64>();
    }

    /// Moves each centre that has members to their mean, and returns the loss that is left.
    fn improve(self, centres: &mut Table) -> f64 {
        let (mut loss, each) = (self.energy, self.sums.chunks_exact(centres.len()));
        for (centre, (sums, &members)) in each.zip(&self.members).enumerate() {
            for (row, sum) in centres.rows_mut().zip(sums).filter(|_| members > 0) {
                let mean = sum / members as f64;
                row[centre] = mean as f32;
                loss -= sum * mean;
            }
        }
        loss
    }
}
