//! QR with column pivoting: each pivot is the document that is farthest from the span of those before.
//!
//! That would take a pass for each pivot. But a distance can only shrink, so a pass keeps the
//! farthest documents in memory, and pivots are taken from those for as long as the best of them is
//! no nearer than any other was. The pivots are the same, in a few passes.

use crate::block::Block;
use crate::table::{Table, add_scaled, dot};
use crate::{Matrix, Result, Watch, normalise, report};

/// The values of the documents that a pass keeps.
const POOL_VALUES: usize = 1 << 22;
/// A squared distance below this share of the squared length is rounding.
const NOISE: f64 = 1e-10;

/// An orthonormal basis of the first `dims` pivots, as columns. Zeros follow the last if the
/// documents span less.
pub(crate) fn pivots(matrix: &Matrix, dims: usize, watch: Watch) -> Result<Table> {
    pivots_by_pools(matrix, dims, matrix.rows_in(POOL_VALUES, 0).max(1), watch)
}

pub(crate) fn pivots_by_pools(
    matrix: &Matrix,
    dims: usize,
    pool_rows: usize,
    watch: Watch,
) -> Result<Table> {
    let width = matrix.width();
    let mut found = Table::zeros(0, width);
    'passes: while found.len() < dims {
        let done = found.len() as f64 / dims as f64;
        let mut pool = Pool::gather(matrix, &found, pool_rows, &|stage, _| watch(stage, done))?;
        while let Some(best) = pool.best().filter(|_| found.len() < dims) {
            let mut pivot = pool.rows.as_columns(&[best], width);
            // Twice, since the first time leaves rounding errors along the earlier pivots.
            for _ in 0..2 {
                let along = Table::product(found.view(), pivot.view());
                for (earlier, share) in found.rows().zip(along.values) {
                    add_scaled(&mut pivot.values, -share, earlier);
                }
            }
            let energy = dot(&pivot.values, &pivot.values);
            if energy <= NOISE * pool.rows.energies[best] {
                break 'passes;
            }
            normalise(&mut pivot.values);
            for (distance, along) in pool.distances.iter_mut().zip(pool.rows.times(&pivot).values) {
                *distance -= f64::from(along).powi(2);
            }
            found.values.extend(pivot.values);
            report(watch, "pivoting", found.len() as f64 / dims as f64)?;
        }
    }
    found.values.resize(dims * width, 0.0);
    Ok(transposed(&found))
}

fn transposed(table: &Table) -> Table {
    Table::from_fn(table.width, table.len(), |row, column| table.row(column)[row])
}

/// The documents that were farthest from the span.
struct Pool {
    rows: Block,
    /// Squared.
    distances: Vec<f64>,
    /// No other document is farther than this.
    others: f64,
}

impl Pool {
    fn gather(matrix: &Matrix, found: &Table, len: usize, watch: Watch) -> Result<Self> {
        let mut pool = Self { rows: Block::default(), distances: Vec::new(), others: f64::MIN };
        let basis = (found.len() > 0).then(|| transposed(found));
        matrix.scan("pivoting", watch, &mut |block| {
            let products = basis.as_ref().map(|basis| block.times(basis));
            for (index, energy) in block.energies.iter().enumerate() {
                let along = products.as_ref().map_or(&[][..], |products| products.row(index));
                let distance = energy - dot(along, along);
                if distance > pool.others {
                    pool.rows.push(block.row(index));
                    pool.distances.push(distance);
                }
            }
            if pool.rows.len() >= 2 * len {
                pool.shrink(len);
            }
        })?;
        Ok(pool)
    }

    fn shrink(&mut self, len: usize) {
        let mut order: Vec<_> = (0..self.rows.len()).collect();
        order.sort_by(|&a, &b| self.distances[b].total_cmp(&self.distances[a]));
        self.others = self.distances[order[len]];
        let all = std::mem::take(&mut self.rows);
        order[..len].iter().for_each(|&index| self.rows.push(all.row(index)));
        self.distances = order[..len].iter().map(|&index| self.distances[index]).collect();
    }

    /// The farthest of all documents, if it is certain to be one of these.
    fn best(&self) -> Option<usize> {
        let (best, distance) =
            self.distances.iter().enumerate().min_by(|a, b| b.1.total_cmp(a.1))?;
        (*distance >= self.others).then_some(best)
    }
}
