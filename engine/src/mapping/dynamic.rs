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
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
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

    #[must_use]
    pub fn with(self, shape: Shape) -> Self {
        Self(self.0 | 1 << shape as u8)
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

impl Mapped {
    /// Gives a dynamic field the type that sums up these shapes and those that it has held.
    fn hold(&mut self, shapes: &[Shape]) {
        let had_strings = self.shapes.has(Shape::String);
        self.shapes = shapes.iter().copied().fold(self.shapes, Shapes::with);
        let (numbers, has_strings) = (self.shapes.numbers(), self.shapes.has(Shape::String));
        if let Some(Self { field, similarity, options, .. }) = self.strings().cloned()
            && has_strings
            && !had_strings
        {
            (self.field, self.similarity, self.options) = (field, similarity, options);
        }
        let only =
            self.ruling.iter().flat_map(|ruling| &ruling.kinds).find_map(|&(shape, kind)| {
                (self.shapes == Shapes::default().with(shape)).then_some(kind)
            });
        (self.field.kind, self.field.numbers) = match (has_strings, only) {
            (true, _) if self.takes_all_as_keywords() => (FieldKind::Keyword, None),
            (true, _) => (FieldKind::Text, numbers),
            (_, Some(kind @ (FieldKind::Double | FieldKind::Float))) => {
                (kind, Some(FieldKind::Number))
            }
            (_, only) => (only.or(numbers).unwrap_or(FieldKind::Text), numbers),
        };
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
        if path.ends_with(super::SIDE) {
            return refuse(path, "has a name that ends in a null character");
        }
        let new = |kind, origin| Mapped::new(self.settings.default_field(kind), origin);
        let known = self.fields.get(path).filter(|mapped| mapped.origin == Origin::Dynamic);
        let mut fields = match known {
            Some(known) => BTreeMap::from([(path.to_owned(), known.clone())]),
            None => self.fields_from_templates(path, shapes[0])?,
        };
        let mut mapped = match fields.get(path) {
            Some(declared) if declared.origin == Origin::Declared => return Ok(fields),
            Some(mapped) => mapped.clone(),
            None => new(FieldKind::Text, Origin::Dynamic),
        };
        mapped.hold(shapes);
        let (shapes, has_template) = (mapped.shapes, mapped.strings().is_some());
        let has_strings = shapes.has(Shape::String) || shapes.has(Shape::Date);
        if has_strings && !has_template && mapped.multi_fields.is_empty() {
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
