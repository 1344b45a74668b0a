//! Some rows of a matrix, dense or sparse, and the two products that every method is made of.

use std::io::{self, Read, Write};

use bytemuck::{cast_slice, cast_slice_mut};
use faer::MatRef;

use crate::table::{Table, add_scaled, dot};

/// A document. The rows of one matrix are all dense or all sparse.
#[derive(Clone, Copy, Debug)]
pub struct Row<'a> {
    pub(crate) values: &'a [f32],
    pub(crate) columns: Option<&'a [u32]>,
}

impl<'a> Row<'a> {
    /// A value for each column.
    pub fn dense(values: &'a [f32]) -> Self {
        Self { values, columns: None }
    }

    /// Values for some columns, of which there is at least one and none is repeated.
    pub fn sparse(columns: &'a [u32], values: &'a [f32]) -> Self {
        assert!(!columns.is_empty() && columns.len() == values.len());
        Self { values, columns: Some(columns) }
    }

    /// Each value, after its column.
    pub(crate) fn entries(self) -> impl Iterator<Item = (usize, f32)> {
        let column = move |at: usize| self.columns.map_or(at, |columns| columns[at] as usize);
        self.values.iter().enumerate().map(move |(at, &value)| (column(at), value))
    }
}

#[derive(Clone, Default)]
pub(crate) struct Block {
    values: Vec<f32>,
    /// Empty if the rows are dense.
    columns: Vec<u32>,
    /// Where each row ends in `values`.
    ends: Vec<u32>,
    /// Each row's squared length.
    pub energies: Vec<f64>,
}

impl Block {
    pub fn push(&mut self, row: Row) {
        self.values.extend_from_slice(row.values);
        self.columns.extend_from_slice(row.columns.unwrap_or_default());
        self.ends.push(self.values.len() as u32);
        self.energies.push(dot(row.values, row.values));
    }

    pub fn len(&self) -> usize {
        self.ends.len()
    }

    pub fn bytes(&self) -> usize {
        4 * (self.values.len() + self.columns.len()) + 12 * self.len()
    }

    pub fn row(&self, index: usize) -> Row<'_> {
        let start = index.checked_sub(1).map_or(0, |before| self.ends[before]);
        let range = start as usize..self.ends[index] as usize;
        Row { values: &self.values[range.clone()], columns: self.columns.get(range) }
    }

    pub fn rows(&self) -> impl Iterator<Item = Row<'_>> {
        (0..self.len()).map(|index| self.row(index))
    }

    fn dense(&self) -> Option<MatRef<'_, f32>> {
        let width = *self.ends.first().filter(|_| self.columns.is_empty())? as usize;
        Some(MatRef::from_row_major_slice(&self.values, self.len(), width))
    }

    /// Each row's inner products with the columns of `right`.
    pub fn times(&self, right: &Table) -> Table {
        if let Some(dense) = self.dense() {
            return Table::product(dense, right.view());
        }
        let mut product = Table::zeros(self.len(), right.width);
        for (row, sums) in self.rows().zip(product.rows_mut()) {
            row.entries().for_each(|(column, value)| add_scaled(sums, value, right.row(column)));
        }
        product
    }

    /// Adds to each column of `sums` the rows, weighted by that column of `weights`.
    pub fn add_weighted(&self, weights: &Table, sums: &mut Table) {
        if let Some(dense) = self.dense() {
            return sums.add_product(dense.transpose(), weights.view());
        }
        for (row, weights) in self.rows().zip(weights.rows()) {
            row.entries()
                .for_each(|(column, value)| add_scaled(sums.row_mut(column), value, weights));
        }
    }

    /// The rows at `indexes`, as the columns of a table of `len` rows.
    pub fn as_columns(&self, indexes: &[usize], len: usize) -> Table {
        let mut table = Table::zeros(len, indexes.len());
        for (place, &index) in indexes.iter().enumerate() {
            self.row(index).entries().for_each(|(at, value)| table.row_mut(at)[place] = value);
        }
        table
    }

    /// Writes it for this process to read back.
    pub fn write(&self, mut out: impl Write) -> io::Result<()> {
        let lens = [self.values.len(), self.columns.len(), self.len()];
        let (values, columns) = (cast_slice(&self.values), cast_slice(&self.columns));
        [cast_slice(&lens), values, columns, cast_slice(&self.ends), cast_slice(&self.energies)]
            .into_iter()
            .try_for_each(|bytes| out.write_all(bytes))
    }

    pub fn read(&mut self, mut source: impl Read) -> io::Result<()> {
        let mut lens = [0_usize; 3];
        source.read_exact(cast_slice_mut(&mut lens))?;
        let Self { values, columns, ends, energies } = self;
        values.resize(lens[0], 0.0);
        columns.resize(lens[1], 0);
        ends.resize(lens[2], 0);
        energies.resize(lens[2], 0.0);
        [cast_slice_mut(values), cast_slice_mut(columns), cast_slice_mut(ends)]
            .into_iter()
            .chain([cast_slice_mut(energies)])
            .try_for_each(|bytes| source.read_exact(bytes))
    }
}
