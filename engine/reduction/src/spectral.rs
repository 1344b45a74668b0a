//! The leading eigenvectors of `XᵀX`, which are the singular vectors, or of the covariance matrix.
//!
//! Dense rows are narrow enough for that matrix to be summed in one pass, and solved exactly. For
//! sparse rows it is only ever multiplied by, in randomised subspace iteration.

use faer::linalg::matmul::triangular::{BlockStructure, matmul};
use faer::{Accum, Mat, Par};

use crate::block::Block;
use crate::table::{Table, add_scaled, eigenvectors};
use crate::{Matrix, Result, Watch, random, report};

/// With these, the error on Cranfield is within 0.1% of the exact one's.
const PASSES: usize = 7;
const SPARE_DIMENSIONS: usize = 16;

/// The first `dims` vectors, as columns.
pub(crate) fn leading(
    matrix: &Matrix,
    dims: usize,
    is_centred: bool,
    watch: Watch,
) -> Result<Table> {
    if !matrix.is_sparse() {
        let gram = gram(matrix, is_centred, watch)?;
        report(watch, "solving", 0.0)?;
        return eigenvectors(&gram, dims);
    }
    let mean = is_centred.then(|| Table { values: matrix.mean(), width: 1 });
    iterate(matrix.width(), dims, PASSES, &mut |pass, basis| {
        let mut image = Table::zeros(basis.len(), basis.width);
        let offset =
            mean.as_ref().map(|mean| Table::product(mean.view().transpose(), basis.view()));
        let watch = |stage, done| watch(stage, (pass as f64 + done) / PASSES as f64);
        matrix.scan("iterating", &watch, &mut |block| {
            // Centred products add up to zero, so the rows that they weigh need no centring.
            let mut products = block.times(basis);
            if let Some(offset) = &offset {
                products.rows_mut().for_each(|row| add_scaled(row, -1.0, &offset.values));
            }
            block.add_weighted(&products, &mut image);
        })?;
        Ok(image)
    })
}

/// A rough answer for some rows of `width` columns.
pub(crate) fn estimate(block: &Block, width: usize, dims: usize) -> Result<Table> {
    iterate(width, dims, PASSES / 2, &mut |_, basis| {
        let mut image = Table::zeros(width, basis.width);
        block.add_weighted(&block.times(basis), &mut image);
        Ok(image)
    })
}

/// The lower half of `XᵀX`. Rows are centred for the sum, so that a large mean costs no precision.
fn gram(matrix: &Matrix, is_centred: bool, watch: Watch) -> Result<Mat<f64>> {
    let (mean, width) = (matrix.mean(), matrix.width());
    let share = if is_centred { 0.0 } else { matrix.len() as f64 };
    let mut sums =
        Mat::from_fn(width, width, |a, b| share * f64::from(mean[a]) * f64::from(mean[b]));
    let mut part = Mat::<f32>::zeros(width, width);
    matrix.scan("multiplying", watch, &mut |block| {
        let mut rows = Table { values: mean.repeat(block.len()), width };
        for (row, centred) in block.rows().zip(rows.rows_mut()) {
            row.entries().for_each(|(column, value)| centred[column] -= value);
        }
        let (half, whole) = (BlockStructure::TriangularLower, BlockStructure::Rectangular);
        let (left, right) = (rows.view().transpose(), rows.view());
        matmul(&mut part, half, Accum::Replace, left, whole, right, whole, 1.0, Par::Seq);
        for column in 0..width {
            let pairs = sums.col_as_slice_mut(column).iter_mut().zip(part.col_as_slice(column));
            pairs.skip(column).for_each(|(sum, &value)| *sum += f64::from(value));
        }
    })?;
    Ok(sums)
}

/// The leading eigenvectors of the symmetric matrix that `multiply` applies, given the pass's number.
fn iterate(
    width: usize,
    dims: usize,
    passes: usize,
    multiply: &mut dyn FnMut(usize, &Table) -> Result<Table>,
) -> Result<Table> {
    let (mut random, spanned) = (random(), width.min(dims + SPARE_DIMENSIONS));
    let mut basis = Table::from_fn(width, spanned, |_, _| random.f32() - 0.5);
    for pass in 0..passes - 1 {
        basis = multiply(pass, &basis)?;
        basis = basis.orthonormal();
    }
    let small = Table::product(basis.view().transpose(), multiply(passes - 1, &basis)?.view());
    let small = Mat::from_fn(spanned, spanned, |row, column| small.row(row)[column].into());
    Ok(Table::product(basis.view(), eigenvectors(&small, dims)?.view()))
}
