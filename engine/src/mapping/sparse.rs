//! Fields of sparse vectors, whose values are objects of terms and weights.

use serde_json::Value;

use super::parse::{object, unsupported};
use super::{Field, FieldKind, Indexed, Mapping, Origin, ancestors, refuse};
use crate::document::Kind;
use crate::weight::MAX_WEIGHT;
use crate::{Document, Result};

impl Mapping {
    /// The weights of a document that the mapping covers: each after its field's name and its term.
    pub fn weights<'a>(&'a self, document: &'a Document) -> Vec<(&'a str, &'a str, f32)> {
        let mut weights = Vec::new();
        _ = self.index(document, |name, indexed| {
            if let Indexed::Weight(term, weight) = indexed {
                weights.push((name, term, weight));
            }
        });
        weights
    }

    /// The name of the sparse vector that `path` lies in.
    pub(super) fn sparse_vector_around<'a>(&self, path: &'a str) -> Option<&'a str> {
        let is_sparse = |field: &Field| field.kind == FieldKind::SparseVector;
        ancestors(path).find(|name| self.field(name).is_some_and(is_sparse))
    }
}

/// Takes the value at `path`, inside the vector `name`. A weight of zero is no term.
pub(super) fn index_weight<'a>(
    (name, path): (&'a str, &'a str),
    kind: Kind,
    text: &str,
    visit: &mut impl FnMut(&'a str, Indexed<'a>),
) -> Result<()> {
    let term = &path[name.len() + 1..];
    let found = match (kind, text.parse()) {
        (Kind::Null, _) | (_, Ok(0.0)) => return Ok(()),
        (_, Ok(weight @ 0.0..=MAX_WEIGHT)) => {
            visit(name, Indexed::Weight(term, weight));
            return Ok(());
        }
        (Kind::Array, _) => "an array",
        (Kind::Object, _) => "an object",
        _ => text,
    };
    refuse(name, &format!("needs a weight from 0 to {MAX_WEIGHT:e} for {term:?}, not {found:.80}"))
}

/// Takes what the field itself holds.
pub(super) fn check_value(name: &str, kind: Kind) -> Result<()> {
    match kind {
        Kind::Object | Kind::Array | Kind::Null => Ok(()),
        _ => refuse(name, "is a sparse_vector, and needs an object of terms and their weights"),
    }
}

/// Takes an option of the field. Searches are exact, so those about pruning change nothing.
pub(super) fn check_option(key: &str, value: &Value, origin: Origin, place: &str) -> Result<()> {
    match key {
        "type" if origin == Origin::MultiField => unsupported(&format!("{place}, in \"fields\",")),
        "type" | "meta" | "store" => Ok(()),
        "index_options" => object(value, place).map(drop),
        _ => unsupported(place),
    }
}
