//! Finds a few directions that keep most of what a collection of vectors holds.
//!
//! Documents are the rows of a [`Matrix`], which is read in passes and need not fit in memory. Each
//! [`Method`] picks a subspace. The result is an orthonormal basis of it, since no other basis of
//! that subspace keeps lengths and angles better.
//!
//! ```
//! use nostos_reduction::{Matrix, Method, Metric, Row, reduce};
//!
//! let mut matrix = Matrix::new(3, 1 << 20, &std::env::temp_dir());
//! for x in [1.0, 2.0, 4.0] {
//!     matrix.push(Row::dense(&[x, 2.0 * x, 0.0]))?;
//! }
//! let line = reduce(&matrix, Method::Svd, 1, Metric::Distance, &|_, _| true)?;
//! assert!(line.variance_kept > 0.999 && line.recall == 1.0);
//! # Ok::<(), nostos_reduction::Error>(())
//! ```

mod assess;
mod block;
mod cluster;
mod matrix;
mod nmf;
mod pivot;
mod spectral;
mod table;
#[cfg(test)]
mod tests;

pub use assess::NEIGHBOURS;
pub use block::Row;
pub use matrix::Matrix;

/// The result of a reduction.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why there is no reduction.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The matrix does not allow it.
    #[error("{0}")]
    Unfit(String),
    /// The rows that do not fit in memory could not be written or read.
    #[error("cannot use a temporary file: {0}")]
    Spill(#[from] std::io::Error),
    /// The caller said to stop.
    #[error("cancelled")]
    Cancelled,
}

/// How the subspace is chosen.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    /// That of the documents which QR with column pivoting picks first.
    Qr,
    /// That of the leading singular vectors.
    Svd,
    /// That of the leading eigenvectors of the covariance matrix.
    Cov,
    /// That of the parts of a non-negative factorisation.
    Nmf,
    /// That of the centres of k-means.
    Cluster,
}

/// What makes two rows near.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Metric {
    /// A small angle. The rows have to be of length 1.
    Cosine,
    /// A large inner product.
    InnerProduct,
    /// A small Euclidean distance.
    Distance,
}

/// Is told what is being done and the share of that which is over. It cancels by returning false.
pub type Watch<'a> = &'a dyn Fn(&'static str, f64) -> bool;

/// A subspace, and how well it serves.
#[derive(Clone, Debug)]
pub struct Reduction {
    /// For each column of the matrix, its share in each of the new dimensions.
    pub basis: Vec<f32>,
    /// The variance of the projected rows, over that of the rows.
    pub variance_kept: f64,
    /// The Frobenius norm of what the method's own model misses, over that of the matrix. The model
    /// is the projection (about the mean, for [`Method::Cov`]), the product of the two non-negative
    /// factors, or each row's centre.
    pub error: f64,
    /// The share of their [`NEIGHBOURS`] nearest rows that some rows still have when projected.
    pub recall: f64,
    /// How many rows that was measured with.
    pub probes: usize,
}

/// Reduces the rows of `matrix` to `dims` dimensions. The same rows give the same result.
pub fn reduce(
    matrix: &Matrix,
    method: Method,
    dims: usize,
    metric: Metric,
    watch: Watch,
) -> Result<Reduction> {
    check(matrix, method, dims)?;
    let (directions, own_loss) = match method {
        Method::Qr => (pivot::pivots(matrix, dims, watch)?, None),
        Method::Svd => (spectral::leading(matrix, dims, false, watch)?, None),
        Method::Cov => (spectral::leading(matrix, dims, true, watch)?, None),
        Method::Nmf => nmf::parts(matrix, dims, watch).map(|(all, loss)| (all, Some(loss)))?,
        Method::Cluster => {
            cluster::centres(matrix, dims, watch).map(|(all, loss)| (all, Some(loss)))?
        }
    };
    let basis = directions.orthonormal();
    let kept = assess::assess(matrix, &basis, metric, watch)?;
    let (energy, variance) = (matrix.energy(), matrix.variance());
    let loss = own_loss.unwrap_or(match method {
        Method::Cov => variance - kept.variance,
        _ => energy - kept.energy,
    });
    Ok(Reduction {
        basis: basis.values,
        variance_kept: if variance > 0.0 { (kept.variance / variance).min(1.0) } else { 1.0 },
        error: (loss.max(0.0) / energy).sqrt(),
        recall: kept.recall,
        probes: kept.probes,
    })
}

/// Gives `values` the length 1, as [`Metric::Cosine`] needs. They must not all be zero.
pub fn normalise(values: &mut [f32]) {
    let inverse = table::dot(values, values).sqrt().recip();
    values.iter_mut().for_each(|value| *value = (f64::from(*value) * inverse) as f32);
}

fn check(matrix: &Matrix, method: Method, dims: usize) -> Result<()> {
    /// Sums of squares are taken in `f32`.
    const ENERGIES: std::ops::Range<f64> = 1e-24..1e36;
    let (rows, width) = (matrix.len(), matrix.width());
    let problem = if rows == 0 {
        "no document has a value to reduce".to_owned()
    } else if dims == 0 || dims >= width {
        format!("{width} dimensions cannot be reduced to {dims}")
    } else if dims > rows {
        format!("{dims} dimensions need as many documents with a value, and there are {rows}")
    } else if !ENERGIES.contains(&matrix.energy()) {
        format!(
            "the squares of all values add up to {:.1e}, which is out of range",
            matrix.energy()
        )
    } else if method == Method::Nmf && matrix.least() < 0.0 {
        format!("nmf needs values that are not negative, and one is {}; use svd", matrix.least())
    } else {
        return Ok(());
    };
    Err(Error::Unfit(problem))
}

fn report(watch: Watch, stage: &'static str, done: f64) -> Result<()> {
    if watch(stage, done) { Ok(()) } else { Err(Error::Cancelled) }
}

/// Every random choice starts from this.
fn random() -> fastrand::Rng {
    fastrand::Rng::with_seed(1)
}
