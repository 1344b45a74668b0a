//! Lets a snapshot that is one column of an index score as the whole index would.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{FieldView, Snapshot};
use crate::{FieldKind, Result};

/// What one search needs to know of the whole index. A [`Survey`](crate::Survey) finds it out.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Statistics {
    pub(crate) fields: BTreeMap<String, FieldStatistics>,
    /// The types of the fields that are sorted or aggregated. A dynamic field's type sums up its
    /// values, so a column by itself may take it for another.
    pub kinds: BTreeMap<String, FieldKind>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct FieldStatistics {
    /// The live documents that have the field, and their tokens.
    pub docs: u64,
    pub tokens: u64,
    /// The live documents of each term that is scored.
    pub holders: BTreeMap<String, u64>,
    /// For sparse vectors, the first power of two that no live weight exceeds.
    pub ceiling: Option<f32>,
}

/// What stands in for a snapshot's own statistics.
#[derive(Default)]
pub(super) struct Overlay {
    pub fields: BTreeMap<String, FieldView>,
    kinds: BTreeMap<String, FieldKind>,
}

impl Snapshot {
    /// These documents as a column of an index that has `statistics`. The two snapshots share all
    /// else, their [`DocRef`](crate::DocRef)s included.
    pub fn as_column(&self, Statistics { fields, kinds }: Statistics) -> Self {
        let view = |(name, whole): (String, _)| {
            let view = FieldView::new(self, &name, Some(whole));
            (name, view)
        };
        let overlay = Overlay { fields: fields.into_iter().map(view).collect(), kinds };
        Self {
            mapping: self.mapping.clone(),
            parts: self.parts.clone(),
            chunks: self.chunks.clone(),
            fields: self.fields.clone(),
            largest_gains: self.largest_gains.clone(),
            keywords: self.keywords.clone(),
            overlay: Some(Box::new(overlay)),
        }
    }

    /// The type of what a field is sorted and aggregated by, in the whole index.
    pub(crate) fn column_kind(&self, name: &str) -> Result<Option<FieldKind>> {
        self.given_kind(name).map_or_else(|| self.mapping.column_kind(name), |kind| Ok(Some(kind)))
    }

    /// The name of those values in a segment.
    pub(crate) fn column_name<'a>(&'a self, name: &'a str) -> &'a str {
        match self.given_kind(name) {
            Some(FieldKind::Keyword) => name,
            _ => self.mapping.column_name(name),
        }
    }

    fn given_kind(&self, name: &str) -> Option<FieldKind> {
        self.overlay.as_ref()?.kinds.get(name).copied()
    }
}
