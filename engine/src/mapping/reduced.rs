//! Fields that have a projection.
//!
//! A reduced `dense_vector` takes vectors of the old length, and stores them projected. It takes
//! those of the new length as they are, since that is how its sources give them back. A reduced
//! text field stays a text field, and also gives each document a vector of its words.

use std::borrow::Cow;
use std::sync::Arc;

use serde_json::{Value, json};

use super::parse::invalid;
use super::{DenseVector, FieldKind, FoundVector, Mapping};
use crate::{Knn, Projection, Query, Result, Similarity, Tokens};

impl Mapping {
    /// This mapping, with `projection` applied to the field `name`.
    ///
    /// # Errors
    ///
    /// [`Error::InvalidMapping`](crate::Error::InvalidMapping) unless it fits that field's vectors,
    /// or takes words and the field is text.
    pub fn with_projection(&self, name: &str, projection: Projection) -> Result<Self> {
        let mut mapping = self.clone();
        let Some(field) = mapping.fields.get_mut(name).map(|mapped| &mut mapped.field) else {
            return invalid(format!("there is no field {name:?}"));
        };
        let dense = field.dense.get_or_insert_default();
        let (rows, dims) = (projection.rows(), projection.dims());
        let fits = match projection.takes_words() {
            true => field.kind == FieldKind::Text,
            false => dense.dims == Some(rows) && dims < rows,
        };
        if !fits || dims > DenseVector::MAX_DIMS || dense.projection.is_some() {
            return invalid(format!("field {name:?} cannot have the projection {projection:?}"));
        }
        // Projected vectors are shorter than 1. The two give the same scores for those that are not.
        if dense.similarity == Similarity::DotProduct {
            dense.similarity = Similarity::Cosine;
        }
        (dense.dims, dense.projection) = (Some(dims), Some(projection));
        Ok(mapping)
    }

    pub(crate) fn projections(&self) -> impl Iterator<Item = &Projection> {
        self.fields.values().filter_map(|mapped| mapped.field.projection())
    }

    pub(crate) fn projections_mut(&mut self) -> impl Iterator<Item = &mut Projection> {
        self.dense_mut().filter_map(|dense| dense.projection.as_mut())
    }

    fn dense_mut(&mut self) -> impl Iterator<Item = &mut DenseVector> {
        self.fields.values_mut().filter_map(|mapped| mapped.field.dense.as_deref_mut())
    }

    /// Whether each projection makes vectors of its field's length.
    pub(crate) fn fits_projections(&self) -> bool {
        let mut all = self.fields().filter_map(|(_, field)| field.dense.as_ref());
        all.all(|dense| dense.projection.as_ref().is_none_or(|own| Some(own.dims()) == dense.dims))
    }

    /// A mapping is sent without its matrices. This takes them from an `earlier` one of the same
    /// index, and drops the projections that are still without.
    pub(crate) fn with_matrices(mut self: Arc<Self>, earlier: &Self) -> Arc<Self> {
        if !self.projections().all(Projection::is_loaded) {
            for DenseVector { projection, .. } in Arc::make_mut(&mut self).dense_mut() {
                if let Some(sent) = projection.take_if(|own| !own.is_loaded()) {
                    *projection = earlier.projections().find(|own| **own == sent).cloned();
                }
            }
        }
        self
    }

    /// A document's vector as it is stored. One that is projected to zero has no cosine, so it
    /// stays in the source and is never found.
    pub(crate) fn reduced(&self, name: &str, found: FoundVector) -> Option<FoundVector> {
        let dense = self.field(name)?.dense.as_ref()?;
        match dense.projection_for(&found.values) {
            Some(projection) => Some(FoundVector {
                values: dense.sound(projection.of_vector(&found.values))?,
                ..found
            }),
            None => Some(found),
        }
    }

    /// The vector of a text whose known terms have these `rows`, unless that is zero.
    pub(crate) fn vector_of_words(&self, name: &str, rows: &mut [u32]) -> Option<FoundVector> {
        let dense = self.field(name)?.dense.as_ref()?;
        let values = dense.sound(dense.projection.as_ref()?.of_rows(rows))?;
        Some(FoundVector { similarity: dense.similarity, values, span: 0..0 })
    }
}

impl super::Field {
    /// What makes or shortens the field's vectors, if it is reduced.
    #[inline]
    pub fn projection(&self) -> Option<&Projection> {
        self.dense.as_ref()?.projection.as_ref()
    }
}

impl DenseVector {
    /// The projection, if `vector` has yet to pass through it.
    pub(super) fn projection_for(&self, vector: &[f32]) -> Option<&Projection> {
        let takes = |own: &&Projection| own.rows() == vector.len() && own.dims() < vector.len();
        self.projection.as_ref().filter(takes).filter(|own| !own.takes_words())
    }

    /// A projected vector, if it can be compared.
    fn sound(&self, vector: Vec<f32>) -> Option<Vec<f32>> {
        self.similarity.objection(&vector).is_none().then_some(vector)
    }
}

/// Shows a projection as a field's `meta`, so that the mapping makes an index without one.
pub(super) fn write(projection: &Projection, definition: &mut Value) {
    definition["meta"] = json!({
        "reduced_by": projection.method(),
        "reduced_from": projection.rows().to_string(),
        "reduced_to": projection.dims().to_string(),
    });
}

impl Knn {
    /// This with the vector that a reduced field's are compared with. Where the projection leaves
    /// nothing to compare, it finds nothing.
    pub fn projected(&self, mapping: &Mapping) -> Result<Cow<'_, Self>> {
        let field = mapping.field(&self.field);
        let Some((field, projection)) = field.and_then(|field| Some((field, field.projection()?)))
        else {
            return Ok(Cow::Borrowed(self));
        };
        let dense = self.check(mapping)?.expect("the field is mapped");
        let vector = if let Some(text) = &self.text {
            let (mut tokens, mut rows) = (Tokens::default(), Vec::new());
            field.search_analyzer.analyze(text, &mut tokens);
            projection.look_up(&tokens, &mut rows);
            projection.of_rows(&mut rows)
        } else if dense.projection_for(&self.vector).is_some() {
            projection.of_vector(&self.vector)
        } else {
            return Ok(Cow::Borrowed(self));
        };
        let (vector, filter) = match dense.sound(vector) {
            Some(vector) => (vector, self.filter.clone()),
            None => (vec![1.0; projection.dims()], Some(Query::Nothing)),
        };
        Ok(Cow::Owned(Self { field: self.field.clone(), vector, filter, text: None, ..*self }))
    }
}
