//! A text field as a sparse matrix, with a row for each document and a column for each term.
//!
//! An entry is `(1 + ln tf) * idf`, and each row has the length 1.

use std::path::Path;

use foldhash::HashMap;
use nostos_engine::{Document, Notation, Projection, Snapshot, Tokens};
use nostos_reduction::{Matrix, Row};

use super::{Counter, MATRIX_BYTES, ReduceOptions};
use crate::Result;

/// Rarer terms add little, and each costs a row of the projection.
const MAX_TERMS: usize = 100_000;

/// The columns: the commonest terms, each with its idf.
pub(super) struct Vocabulary {
    terms: Vec<String>,
    idfs: Vec<f32>,
}

impl Vocabulary {
    pub fn new(index: &Snapshot, field: &str, dims: usize) -> Result<Self> {
        let limit = MAX_TERMS.min(Projection::MAX_VALUES / dims.max(1));
        let idf = |holders: u64| (1.0 + index.len() as f64 / holders as f64).ln() as f32;
        let terms = index.commonest_terms(field, limit)?.into_iter();
        let (terms, idfs) = terms.map(|common| (common.term, idf(common.documents))).unzip();
        Ok(Self { terms, idfs })
    }

    /// The documents that have one of the terms.
    pub fn matrix(
        &self,
        index: &Snapshot,
        scratch: &Path,
        options: &ReduceOptions,
    ) -> Result<Matrix> {
        let numbers: HashMap<&str, u32> = self.terms.iter().map(String::as_str).zip(0..).collect();
        let mut matrix = Matrix::new(self.terms.len(), MATRIX_BYTES, scratch);
        let mut counter = Counter::new("reading", index, options.observer);
        let (mut tokens, mut found) = (Tokens::default(), Vec::new());
        index.for_each_document_in(Notation::Base64, |_, _, source| {
            let document = Document::parse(source.unwrap_or_default())?;
            found.clear();
            for (name, field, text) in index.mapping().values(&document) {
                if name == options.field {
                    field.analyzer.analyze(text, &mut tokens);
                    found.extend(tokens.iter().filter_map(|(_, term)| numbers.get(term)));
                }
            }
            let weighted = Projection::weigh(&mut found);
            let (columns, mut values): (Vec<u32>, Vec<f32>) =
                weighted.map(|(column, tf)| (column, tf * self.idfs[column as usize])).unzip();
            if !columns.is_empty() {
                nostos_reduction::normalise(&mut values);
                matrix.push(Row::sparse(&columns, &values))?;
            }
            counter.count()
        })?;
        Ok(matrix)
    }

    /// The projection of counts of words onto `basis`. It has the idfs in it.
    pub fn projection(self, method: &str, dims: usize, basis: &[f32]) -> Result<Projection> {
        let rows = basis.chunks(dims).zip(&self.idfs);
        let matrix: Vec<f32> =
            rows.flat_map(|(row, idf)| row.iter().map(move |x| x * idf)).collect();
        Ok(Projection::new(method, dims, &matrix, &self.terms)?)
    }
}
