//! The nearest neighbours of a vector, before and after they are found.

use serde::{Deserialize, Serialize};

use super::Query;
use crate::{DenseVector, Error, FieldKind, Mapping, Result};

/// The `k` documents whose vectors are nearest to one. Ties go to the smaller id.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Knn {
    /// The name of a `dense_vector` field, or of a reduced text field.
    pub field: String,
    /// The vector.
    pub vector: Vec<f32>,
    /// For a reduced text field, the words that stand in for the vector.
    pub text: Option<String>,
    /// How many documents to find.
    pub k: usize,
    /// Only the matches of this are candidates.
    pub filter: Option<Query>,
    /// The least cosine or product, or the largest distance, that a neighbour may have.
    pub similarity: Option<f32>,
    /// The share of the true neighbours to find on average, in place of the field's. With 1, or
    /// where neither names one, the answer is exact.
    pub recall: Option<f32>,
}

impl Knn {
    /// The most neighbours that may be asked for.
    pub const MAX_K: usize = 10_000;

    /// The `k` nearest among all documents.
    pub fn new(field: impl Into<String>, vector: Vec<f32>, k: usize) -> Self {
        Self {
            field: field.into(),
            vector,
            text: None,
            k,
            filter: None,
            similarity: None,
            recall: None,
        }
    }

    /// The `k` nearest to some words, in a reduced text field.
    pub fn of_text(field: impl Into<String>, text: impl Into<String>, k: usize) -> Self {
        Self { text: Some(text.into()), ..Self::new(field, Vec::new(), k) }
    }

    /// The options of the field, or `None` if it is not mapped, so that nothing is found.
    ///
    /// # Errors
    ///
    /// [`Error::InvalidQuery`] if this does not fit the field, or is past a limit.
    pub fn check<'m>(&self, mapping: &'m Mapping) -> Result<Option<&'m DenseVector>> {
        let (name, field) = (&self.field, mapping.field(&self.field));
        let dense = field.and_then(|field| field.dense.as_deref());
        let problem = match (field, dense.and_then(|dense| dense.objection(&self.vector))) {
            _ if !(1..=Self::MAX_K).contains(&self.k) => {
                format!("[k] has to be from 1 to {}, not {}", Self::MAX_K, self.k)
            }
            _ if self.recall.is_some_and(|recall| !(recall > 0.0 && recall <= 1.0)) => {
                "[recall] has to be above 0 and at most 1".to_owned()
            }
            _ if self.similarity.is_some_and(f32::is_nan) => "[similarity] is NaN".to_owned(),
            (Some(field), _) if self.text.is_some() => match (field.kind, dense) {
                (FieldKind::Text, Some(_)) => return Ok(dense),
                _ => format!(
                    "[query_text] needs a text field that `idxtool reduce` has reduced, and [{name}] is none"
                ),
            },
            (Some(field), _) if dense.is_none() => {
                format!("[knn] needs a dense_vector field, and [{name}] is {}", field.kind.name())
            }
            (_, Some(why)) => format!("[query_vector] does not fit field [{name}]: {why}"),
            _ => return Ok(dense),
        };
        Err(Error::InvalidQuery(problem))
    }
}

impl From<Knn> for Query {
    fn from(knn: Knn) -> Self {
        Self::Knn(Box::new(knn))
    }
}
