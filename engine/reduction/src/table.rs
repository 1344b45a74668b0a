//! A dense matrix in memory, by rows, so that a sparse row meets it in whole cache lines.

use faer::linalg::matmul::matmul;
use faer::{Accum, Mat, MatMut, MatRef, Par, Side};

use crate::{Error, Result};

#[derive(Clone)]
pub(crate) struct Table {
    pub values: Vec<f32>,
    pub width: usize,
}

impl Table {
    pub fn zeros(len: usize, width: usize) -> Self {
        Self { values: vec![0.0; len * width], width }
    }

    pub fn from_fn(len: usize, width: usize, mut value: impl FnMut(usize, usize) -> f32) -> Self {
        Self { values: (0..len * width).map(|at| value(at / width, at % width)).collect(), width }
    }

    pub fn product(left: MatRef<f32>, right: MatRef<f32>) -> Self {
        let mut product = Self::zeros(left.nrows(), right.ncols());
        product.add_product(left, right);
        product
    }

    pub fn add_product(&mut self, left: MatRef<f32>, right: MatRef<f32>) {
        matmul(self.view_mut(), Accum::Add, left, right, 1.0, Par::Seq);
    }

    pub fn len(&self) -> usize {
        self.values.len() / self.width
    }

    pub fn row(&self, index: usize) -> &[f32] {
        &self.values[index * self.width..][..self.width]
    }

    pub fn row_mut(&mut self, index: usize) -> &mut [f32] {
        &mut self.values[index * self.width..][..self.width]
    }

    pub fn rows(&self) -> std::slice::ChunksExact<'_, f32> {
        self.values.chunks_exact(self.width)
    }

    pub fn rows_mut(&mut self) -> std::slice::ChunksExactMut<'_, f32> {
        self.values.chunks_exact_mut(self.width)
    }

    pub fn view(&self) -> MatRef<'_, f32> {
        MatRef::from_row_major_slice(&self.values, self.len(), self.width)
    }

    pub fn view_mut(&mut self) -> MatMut<'_, f32> {
        let len = self.len();
        MatMut::from_row_major_slice_mut(&mut self.values, len, self.width)
    }

    /// The inner products of its columns with one another.
    pub fn gram(&self) -> Self {
        Self::product(self.view().transpose(), self.view())
    }

    /// The squared length of each column.
    pub fn column_energies(&self) -> Vec<f64> {
        let mut sums = vec![0.0; self.width];
        for row in self.rows() {
            sums.iter_mut().zip(row).for_each(|(sum, &value)| *sum += f64::from(value).powi(2));
        }
        sums
    }

    /// Orthonormal columns, of which the first few always span the first few of these. Where these
    /// depend on one another, other directions fill in.
    pub fn orthonormal(mut self) -> Self {
        let columns = self.view().qr().compute_thin_Q();
        self.view_mut().copy_from(columns);
        self
    }
}

/// The eigenvectors of the `count` largest eigenvalues of a symmetric matrix, the largest first.
pub(crate) fn eigenvectors(lower_half: &Mat<f64>, count: usize) -> Result<Table> {
    let found = lower_half
        .self_adjoint_eigen(Side::Lower)
        .map_err(|_| Error::Unfit("the eigenvalues do not converge".into()))?;
    let (vectors, len) = (found.U(), lower_half.nrows());
    Ok(Table::from_fn(len, count, |row, column| vectors[(row, len - 1 - column)] as f32))
}

pub(crate) fn dot(a: &[f32], b: &[f32]) -> f64 {
    // Several sums side by side, which the compiler turns into vectors.
    let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<8>(), b.as_chunks::<8>());
    let (mut sums, product) = ([0.0; 8], |a: f32, b: f32| f64::from(a) * f64::from(b));
    for (a, b) in a.iter().zip(b) {
        (0..8).for_each(|lane| sums[lane] += product(a[lane], b[lane]));
    }
    sums.into_iter().chain(a_rest.iter().zip(b_rest).map(|(&a, &b)| product(a, b))).sum()
}

pub(crate) fn add_scaled(sums: &mut [f32], factor: f32, values: &[f32]) {
    sums.iter_mut().zip(values).for_each(|(sum, value)| *sum += factor * value);
}
