//! Fields of dense vectors: their options, and how a document's vector is read.

use std::ops::Range;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use smallvec::SmallVec;

use super::parse::{flag, invalid, object, option, plain_text, unsupported, wrong};
use super::{FieldKind, Indexed, Mapping, Origin, refuse};
use crate::document::Kind;
use crate::segment::write_vector;
use crate::{Document, Projection, Result, Similarity};

/// The options of a `dense_vector` field.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct DenseVector {
    /// The length of its vectors. Unless it was declared, the first vector sets it.
    pub dims: Option<usize>,
    /// What they are compared by.
    pub similarity: Similarity,
    /// The recall of a search that names none. Without it, such a search is exact.
    pub recall: Option<f32>,
    /// What makes or shortens its vectors, if it is reduced.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub projection: Option<Projection>,
}

/// A document's vector, and where it stands in the source.
pub(crate) struct FoundVector {
    pub similarity: Similarity,
    pub values: Vec<f32>,
    pub span: Range<usize>,
}

/// Which of a document's fields have had their vector.
pub(super) type Seen<'a> = SmallVec<[&'a str; 2]>;

impl DenseVector {
    /// The most dimensions that a vector may have.
    pub const MAX_DIMS: usize = 4096;

    /// Reads an Elasticsearch 9 vector in base64: 32-bit floats, each with its high byte first.
    pub fn decode(base64: &str) -> Option<Vec<f32>> {
        let bytes = BASE64_STANDARD.decode(base64).ok()?;
        let (floats, []) = bytes.as_chunks() else { return None };
        Some(floats.iter().map(|&float| f32::from_be_bytes(float)).collect())
    }

    /// The inverse of [`decode`](Self::decode). It is far quicker to read than an array of numbers.
    pub fn encode(vector: &[f32]) -> String {
        let floats: Vec<_> = vector.iter().map(|value| value.to_be_bytes()).collect();
        BASE64_STANDARD.encode(floats.as_flattened())
    }

    pub(super) fn parse(
        path: &str,
        definition: &Map<String, Value>,
        origin: Origin,
    ) -> Result<Self> {
        if origin == Origin::MultiField {
            return invalid(format!("the multi-field {path:?} cannot be a dense_vector"));
        }
        let mut dense = Self::default();
        for (key, value) in definition {
            let (place, text) = (option(path, key), plain_text(value));
            match key.as_str() {
                "type" | "meta" => {}
                "element_type" if text == "float" => {}
                "index" => _ = flag(value, &place)?,
                "index_options" => _ = object(value, &place)?,
                "dims" => match text.parse() {
                    Ok(dims @ 1..=Self::MAX_DIMS) => dense.dims = Some(dims),
                    _ => return wrong(&place, &format!("from 1 to {}", Self::MAX_DIMS), value),
                },
                "similarity" => {
                    let wanted = "cosine, dot_product, max_inner_product or l2_norm";
                    dense.similarity =
                        Similarity::deserialize(value).or_else(|_| wrong(&place, wanted, value))?;
                }
                "recall" => match text.parse() {
                    Ok(recall) if recall > 0.0 && recall <= 1.0 => dense.recall = Some(recall),
                    _ => return wrong(&place, "above 0 and at most 1", value),
                },
                _ => return unsupported(&format!("{place}, as {:.80},", value.to_string())),
            }
        }
        Ok(dense)
    }

    pub(super) fn write(&self, definition: &mut Value) {
        definition["similarity"] = json!(self.similarity);
        let recall = self.recall.and_then(|recall| recall.to_string().parse::<Value>().ok());
        for (key, value) in [("dims", self.dims.map(Value::from)), ("recall", recall)] {
            value.into_iter().for_each(|value| definition[key] = value);
        }
    }

    /// These options after the field is defined again, if its stored vectors can follow.
    pub(super) fn updated(&self, new: &Self) -> Option<Self> {
        let dims = self.dims.or(new.dims);
        (self.similarity == new.similarity && new.dims.is_none_or(|new| Some(new) == dims))
            .then(|| Self { dims, projection: self.projection.clone(), ..new.clone() })
    }

    /// Why a document's or a query's vector does not fit, if it does not.
    pub(crate) fn objection(&self, vector: &[f32]) -> Option<String> {
        match (self.dims, vector.len()) {
            _ if self.projection_for(vector).is_some() => self.similarity.objection(vector),
            (Some(dims), len) if len != dims => {
                let rows = self.projection.as_ref().filter(|own| !own.takes_words());
                let dims = rows
                    .map_or(dims.to_string(), |own| format!("{}, or {dims} reduced", own.rows()));
                Some(format!("it has {len} dimensions, and the field has {dims}"))
            }
            (_, 1..=Self::MAX_DIMS) => self.similarity.objection(vector),
            (_, len) => Some(format!("it has {len} dimensions, not 1 to {}", Self::MAX_DIMS)),
        }
    }

    /// Indexes the value that begins at `entry`, and returns how many further entries it has.
    pub(super) fn index<'a>(
        &self,
        document: &'a Document,
        entry: usize,
        seen: &mut Seen<'a>,
        visit: &mut impl FnMut(&'a str, Indexed<'a>),
    ) -> Result<usize> {
        let (path, kind, text) = document.entry(entry);
        let unfit = |why: &str| refuse(path, &format!("cannot hold this vector: {why}"));
        let (values, span, inner) = match kind {
            Kind::Null => return Ok(0),
            Kind::String => (Self::decode(text), document.plain_span(entry), 0),
            Kind::Array => {
                let span = document.plain_span(entry);
                let values = document.floats(entry, span.end);
                let inner = values.as_ref().map_or(0, Vec::len);
                (values, span, inner)
            }
            _ => (None, 0..0, 0),
        };
        let Some(values) = values else {
            return unfit("it is neither an array of numbers nor 32-bit floats in base64");
        };
        if let Some(why) = self.objection(&values) {
            return unfit(&why);
        }
        if seen.contains(&path) {
            return unfit("the document has another in the same field");
        }
        seen.push(path);
        visit(
            path,
            match self.dims {
                Some(_) => {
                    Indexed::Vector(FoundVector { similarity: self.similarity, values, span })
                }
                None => Indexed::Dims(values.len()),
            },
        );
        Ok(inner)
    }
}

impl Mapping {
    /// The dense vectors of a document that the mapping covers, by field.
    pub fn vectors<'a>(&'a self, document: &'a Document) -> Vec<(&'a str, Vec<f32>)> {
        self.found_vectors(document).into_iter().map(|(name, found)| (name, found.values)).collect()
    }

    fn found_vectors<'a>(&'a self, document: &'a Document) -> Vec<(&'a str, FoundVector)> {
        let mut vectors = Vec::new();
        _ = self.index(document, |name, indexed| {
            if let Indexed::Vector(found) = indexed {
                vectors.extend(self.reduced(name, found).map(|found| (name, found)));
            }
        });
        vectors
    }

    /// A valid source as a segment gives it back: with its vectors as arrays of 32-bit floats.
    pub fn source_as_stored(&self, source: &str) -> String {
        let has_vectors = self.fields().any(|(_, field)| field.kind == FieldKind::DenseVector);
        let Some(Ok(document)) = has_vectors.then(|| Document::parse(source)) else {
            return source.to_owned();
        };
        let (mut stored, mut copied) = (String::new(), 0);
        for (_, FoundVector { values, span, .. }) in self.found_vectors(&document) {
            stored.push_str(&source[copied..span.start]);
            write_vector(values, &mut stored);
            copied = span.end;
        }
        stored + &source[copied..]
    }
}
