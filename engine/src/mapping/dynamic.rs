//! The fields that documents add.
//!
//! A dynamic field indexes each value by that value's own shape, and its type sums up the shapes
//! that it has met. So the order of the documents changes nothing, and no value is cut to fit.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::indexing::Indexed;
use super::{FieldKind, Mapped, Mapping, Origin, refuse};
use crate::document::Kind;
use crate::{DateFormat, Document, Number, Result, Zone};

/// The longest value of a dynamic `.keyword` field.
const KEYWORD_UNITS: usize = 256;
/// No date or exact number is longer.
const MAX_DETECTED_BYTES: usize = 40;

/// What a value looks like.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Shape {
    String,
    Date,
    Long,
    Double,
    Boolean,
}

/// A set of shapes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Shapes(u8);

impl Shapes {
    #[inline]
    pub fn has(self, shape: Shape) -> bool {
        self.0 >> shape as u8 & 1 == 1
    }

    /// The type of the field's numbers. Beside other strings, one like a date is just a string.
    fn numbers(self) -> Option<FieldKind> {
        let kinds = [
            (self.has(Shape::Date) && !self.has(Shape::String), FieldKind::Date),
            (self.has(Shape::Double), FieldKind::Number),
            (self.has(Shape::Long), FieldKind::Long),
            (self.has(Shape::Boolean), FieldKind::Boolean),
        ];
        kinds.into_iter().find_map(|(applies, kind)| applies.then_some(kind))
    }
}

/// The fields that were changed, each as it was before.
type Undo = BTreeMap<String, Option<Mapped>>;

impl Mapping {
    /// Adds the fields that `document` needs.
    ///
    /// # Errors
    ///
    /// [`Error::InvalidDocument`](crate::Error::InvalidDocument) if it contradicts the mapping, or
    /// would take it past [`Self::MAX_FIELDS`]. The mapping is then unchanged.
    pub fn admit(&mut self, document: &Document) -> Result<()> {
        let mut undo = Undo::new();
        self.grow(document, &mut undo).inspect_err(|_| {
            for (name, before) in undo {
                match before {
                    Some(mapped) => self.fields.insert(name, mapped),
                    None => self.fields.remove(&name),
                };
            }
        })
    }

    /// A field from a template may refuse a value or copy it, so this goes on until nothing is new.
    fn grow(&mut self, document: &Document, undo: &mut Undo) -> Result<()> {
        loop {
            let mut wanted: BTreeMap<String, Vec<Shape>> = BTreeMap::new();
            let mut sized = Vec::new();
            self.index(document, |path, indexed| {
                if let Indexed::Dims(dims) = indexed {
                    sized.push((path.to_owned(), dims));
                }
                if let Indexed::Unmapped(shape) = indexed
                    && wanted.len() <= Self::MAX_FIELDS
                    && wanted.get(path).is_none_or(|shapes| !shapes.contains(&shape))
                {
                    wanted.entry(path.to_owned()).or_default().push(shape);
                }
            })?;
            for (path, dims) in sized {
                let Some(mapped) = self.fields.get_mut(&path) else { continue };
                undo.entry(path).or_insert_with(|| Some(mapped.clone()));
                mapped.field.dense.iter_mut().for_each(|dense| dense.dims = Some(dims));
            }
            if wanted.is_empty() {
                return Ok(());
            }
            for (path, shapes) in wanted {
                for (name, mapped) in self.fields_for(&path, &shapes)? {
                    let before = self.fields.insert(name.clone(), mapped);
                    let clashes = before
                        .as_ref()
                        .is_some_and(|before| name != path || before.origin != Origin::Dynamic);
                    let clashes = clashes || self.objects.contains(&name);
                    undo.entry(name.clone()).or_insert(before);
                    if clashes {
                        return refuse(&name, "would be both a field and a multi-field");
                    }
                }
                if self.fields.len() > Self::MAX_FIELDS {
                    let limit = Self::MAX_FIELDS;
                    return refuse(&path, &format!("would pass the limit of {limit} fields"));
                }
            }
        }
    }

    /// The new or changed fields that let `path` take values of these shapes.
    fn fields_for(&self, path: &str, shapes: &[Shape]) -> Result<BTreeMap<String, Mapped>> {
        let known = self.fields.get(path).filter(|mapped| mapped.origin == Origin::Dynamic);
        if known.is_none()
            && let Some(fields) = self.fields_from_template(path, shapes[0])?
        {
            return Ok(fields);
        }
        let new = |kind, origin| Mapped::new(self.settings.default_field(kind), origin);
        let mut mapped = known.cloned().unwrap_or_else(|| new(FieldKind::Text, Origin::Dynamic));
        shapes.iter().for_each(|&shape| mapped.shapes.0 |= 1 << shape as u8);
        let (shapes, mut fields) = (mapped.shapes, BTreeMap::new());
        mapped.field.numbers = shapes.numbers();
        mapped.field.kind =
            shapes.numbers().filter(|_| !shapes.has(Shape::String)).unwrap_or(FieldKind::Text);
        if mapped.multi_fields.is_empty() && (shapes.has(Shape::String) || shapes.has(Shape::Date))
        {
            let mut keyword = new(FieldKind::Keyword, Origin::MultiField);
            keyword.options.ignore_above = Some(KEYWORD_UNITS);
            mapped.multi_fields.push(format!("{path}.keyword"));
            fields.insert(format!("{path}.keyword"), keyword);
        }
        fields.insert(path.to_owned(), mapped);
        Ok(fields)
    }

    /// The shape of a plain value, and the number that it stands for. A string of digits is a
    /// string, and keeps its number in case other documents make its field one of numbers too.
    #[inline]
    pub(super) fn shape_of(
        &self,
        path: &str,
        kind: Kind,
        text: &str,
    ) -> Result<Option<(Shape, Option<Number>)>> {
        Ok(Some(match (kind, text.as_bytes()) {
            (Kind::String, [b'0'..=b'9' | b'-', ..]) if text.len() <= MAX_DETECTED_BYTES => {
                let may_be_date = matches!(text.as_bytes(), [_, _, _, _, b'-', _, _, b'-', ..]);
                let date = (may_be_date && !self.ignores_dates)
                    .then(|| DateFormat::standard().read(text, &Zone::default(), false));
                match date.flatten() {
                    Some(millis) => (Shape::Date, Some(millis.into())),
                    None => (Shape::String, Number::parse(text)),
                }
            }
            (Kind::String, _) => (Shape::String, None),
            (Kind::Boolean, _) => (Shape::Boolean, FieldKind::Boolean.read(text)),
            (Kind::Number, _) => match (text.parse::<i64>(), Number::parse(text)) {
                (Ok(_), number) => (Shape::Long, number),
                (_, None) => return refuse(path, &format!("holds {text:.80}, which is too large")),
                (_, number) => (Shape::Double, number),
            },
            (Kind::Null | Kind::Array | Kind::Object, _) => return Ok(None),
        }))
    }
}
