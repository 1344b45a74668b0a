//! `knn`, as a query and as a member of a request.

use nostos_engine::{Bool, DenseVector, Knn, Query};

use super::{Compiler, with_options};
use crate::{Error, Json, Object, Result};

/// The most `knn` clauses in one request. Each may read every vector.
const MAX_KNN: usize = 64;

impl Compiler<'_> {
    /// The request's member `knn`, which is one clause or an array of them.
    pub(super) fn knn_members(&mut self, body: &mut Object) -> Result<Vec<Query>> {
        let clauses = body.get("knn", Json::items)?.unwrap_or_default();
        clauses.iter().map(|clause| self.knn(clause)).collect()
    }

    pub(super) fn knn(&mut self, clause: &Json) -> Result<Query> {
        self.filtered_knn(clause.object()?, Vec::new())
    }

    /// A `knn` whose candidates also have to match each of `filter`.
    pub fn filtered_knn(&mut self, options: Object, mut filter: Vec<Query>) -> Result<Query> {
        self.knn_clauses += 1;
        if self.knn_clauses > MAX_KNN {
            return Err(Error::argument(format!("the request has more than {MAX_KNN} [knn]")));
        }
        with_options(options, |options| {
            let field = options.require("field")?.text()?;
            let vector = options.get("query_vector", vector)?;
            let text = options.get("query_text", Json::text)?;
            let k = options.get("k", Json::count)?.unwrap_or(self.default_k);
            let similarity = options.get("similarity", Json::float)?;
            let recall = options.get("recall", Json::float)?;
            filter.extend(self.list(options, "filter")?);
            options.get("num_candidates", Json::count::<u64>)?;
            options.ignore(&["rescore_vector", "visit_percentage"]);
            // What would have made the vector is named first, as it is the cause.
            options.clone().finish()?;
            let mut knn = match (vector, text) {
                (Some(vector), None) => Knn::new(field, vector, k),
                (None, Some(text)) => Knn::of_text(field, text, k),
                _ => {
                    return Err(Error::parsing("[knn] needs [query_vector], or else [query_text]"));
                }
            };
            (knn.similarity, knn.recall) = (similarity, recall);
            knn.filter = (!filter.is_empty()).then(|| Bool { filter, ..Bool::default() }.into());
            knn.check(self.mapping)?;
            Ok(knn.into())
        })
    }
}

fn vector(json: &Json) -> Result<Vec<f32>> {
    let values = match json.raw.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
        Some(items) => items.split(',').map(|item| item.trim_ascii().parse().ok()).collect(),
        None => DenseVector::decode(&json.text()?),
    };
    values.ok_or_else(|| json.wrong("an array of numbers, or 32-bit floats in base64"))
}
