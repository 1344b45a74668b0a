//! What a mapping makes of a document.

use smallvec::SmallVec;

use super::dense::{FoundVector, Seen};
use super::dynamic::Shape;
use super::{Dynamic, Field, FieldKind, Mapped, Mapping, Origin, ancestors, refuse, sparse};
use crate::document::Kind;
use crate::{Document, Number, Result};

/// Something to do for one value, under a field's name.
pub(crate) enum Indexed<'a> {
    /// Analyze this text.
    Words(&'a Field, &'a str),
    /// Store this number.
    Number(Number),
    /// Give this term this weight.
    Weight(&'a str, f32),
    /// Add the field, or widen it to values of this shape.
    Unmapped(Shape),
    /// Store this dense vector.
    Vector(FoundVector),
    /// Give the field's vectors this many dimensions.
    Dims(usize),
}

impl Mapping {
    /// Whether `document` breaks no rule and needs no new field, so that [`Self::admit`] would
    /// succeed and change nothing.
    pub fn covers(&self, document: &Document) -> bool {
        let mut covered = true;
        let note =
            |_, indexed| covered &= !matches!(indexed, Indexed::Unmapped(_) | Indexed::Dims(_));
        self.index(document, note).is_ok() && covered
    }

    /// The text to index of a document that the mapping covers: each field's name, the field and a
    /// value, in the order of the source. A value's multi-fields and copies follow it.
    pub fn values<'a>(
        &'a self,
        document: &'a Document,
    ) -> impl Iterator<Item = (&'a str, &'a Field, &'a str)> {
        let mut values = SmallVec::<[_; 8]>::new();
        _ = self.index(document, |name, indexed| {
            if let Indexed::Words(field, text) = indexed {
                values.push((name, field, text));
            }
        });
        values.into_iter()
    }

    /// The numbers, dates and booleans of a document that the mapping covers, by field.
    pub fn numbers<'a>(&'a self, document: &'a Document) -> Vec<(&'a str, Number)> {
        let mut numbers = Vec::new();
        _ = self.index(document, |name, indexed| {
            if let Indexed::Number(number) = indexed {
                numbers.push((name, number));
            }
        });
        numbers
    }

    /// Shows `visit` all that a document asks for, and returns the first refusal of a value.
    pub(crate) fn index<'a>(
        &'a self,
        document: &'a Document,
        mut visit: impl FnMut(&'a str, Indexed<'a>),
    ) -> Result<()> {
        let (mut outcome, mut seen, mut done) = (Ok(()), Seen::new(), 0);
        for (entry, (path, kind, text)) in document.entries().enumerate() {
            if entry < done {
                continue;
            }
            match self.index_value(path, kind, text, &mut visit) {
                Ok(Some(Mapped {
                    field: Field { dense: Some(dense), kind: FieldKind::DenseVector, .. },
                    ..
                })) => {
                    let inner = dense.index(document, entry, &mut seen, &mut visit);
                    outcome = outcome.and(inner.map(|inner| done = entry + 1 + inner));
                }
                Ok(taker) => {
                    for target in taker.iter().flat_map(|mapped| &mapped.options.copy_to) {
                        outcome = outcome.and(self.index_copy(target, kind, text, &mut visit));
                    }
                }
                Err(refusal) => outcome = outcome.and(Err(refusal)),
            }
        }
        outcome
    }

    fn index_copy<'a>(
        &'a self,
        target: &'a str,
        kind: Kind,
        text: &'a str,
        visit: &mut impl FnMut(&'a str, Indexed<'a>),
    ) -> Result<()> {
        match self.index_value(target, kind, text, visit)? {
            Some(taker) if taker.field.kind == FieldKind::DenseVector => {
                refuse(target, "cannot be copied to")
            }
            _ => Ok(()),
        }
    }

    /// Returns the declaration by which the value was taken.
    fn index_value<'a>(
        &'a self,
        path: &'a str,
        kind: Kind,
        text: &'a str,
        visit: &mut impl FnMut(&'a str, Indexed<'a>),
    ) -> Result<Option<&'a Mapped>> {
        match self.fields.get(path) {
            Some(mapped) if mapped.origin == Origin::Declared => {
                if mapped.ruling.is_some()
                    && let Some((shape, _)) = self.shape_of(path, kind, text)?
                {
                    mapped.check_shape(path, shape)?;
                }
                mapped.index(path, kind, text, visit)?;
                self.index_multi_fields(mapped, kind, text, visit)?;
                return Ok(Some(mapped).filter(|_| kind != Kind::Object));
            }
            Some(mapped) if mapped.origin == Origin::Dynamic => {
                let Some((shape, number)) = self.shape_of(path, kind, text)? else {
                    return Ok(None);
                };
                mapped.check_shape(path, shape)?;
                if !mapped.shapes.has(shape) {
                    visit(path, Indexed::Unmapped(shape));
                    return Ok(None);
                }
                let side = mapped.ruling.as_ref().and_then(|rule| rule.numbers_column.as_deref());
                if let Some(number) = number.filter(|_| mapped.field.kind != FieldKind::Keyword) {
                    visit(side.unwrap_or(path), Indexed::Number(number));
                }
                if kind == Kind::String || side.is_some() {
                    match mapped.strings() {
                        Some(strings) => strings.index(path, kind, text, visit)?,
                        None => visit(path, Indexed::Words(&mapped.field, text)),
                    }
                    self.index_multi_fields(mapped, kind, text, visit)?;
                    return Ok(mapped.strings());
                }
            }
            None if let Some(name) = self.sparse_vector_around(path) => {
                sparse::index_weight((name, path), kind, text, visit)?;
            }
            _ if self.may_add(path, kind)? => {
                let shape = self.shape_of(path, kind, text)?;
                shape.into_iter().for_each(|(shape, _)| visit(path, Indexed::Unmapped(shape)));
            }
            _ => {}
        }
        Ok(None)
    }

    #[inline]
    fn index_multi_fields<'a>(
        &'a self,
        parent: &'a Mapped,
        kind: Kind,
        text: &'a str,
        visit: &mut impl FnMut(&'a str, Indexed<'a>),
    ) -> Result<()> {
        parent.multi_fields.iter().try_for_each(|name| {
            self.fields.get(name).map_or(Ok(()), |multi| multi.index(name, kind, text, visit))
        })
    }

    /// Whether a value that has no field is to get one, or why it is refused.
    fn may_add(&self, path: &str, kind: Kind) -> Result<bool> {
        let rule = |path| self.object_rules.get(path).copied();
        if ancestors(path).chain([path]).any(|object| rule(object) == Some(Dynamic::Disabled)) {
            return Ok(false);
        }
        if self.objects.contains(path) {
            return match kind {
                Kind::Object | Kind::Array | Kind::Null => Ok(false),
                _ => refuse(path, "is mapped as an object, but holds a plain value"),
            };
        }
        let declared =
            |name| self.fields.get(name).filter(|mapped| mapped.origin == Origin::Declared);
        if let Some((name, parent)) = ancestors(path).find_map(|name| Some((name, declared(name)?)))
        {
            return match parent.options.ignore_malformed {
                true => Ok(false),
                false => refuse(path, &format!("lies inside {name:?}, which is not an object")),
            };
        }
        match ancestors(path).filter_map(rule).last().unwrap_or(self.dynamic) {
            Dynamic::Add => Ok(true),
            Dynamic::Ignore | Dynamic::Disabled => Ok(false),
            Dynamic::Refuse => refuse(path, "is not in the mapping, which is strict"),
        }
    }
}

impl Mapped {
    /// Indexes a value in a field of a fixed type.
    #[inline]
    fn index<'a>(
        &'a self,
        name: &'a str,
        kind: Kind,
        text: &'a str,
        visit: &mut impl FnMut(&'a str, Indexed<'a>),
    ) -> Result<()> {
        let (options, own) = (&self.options, self.field.kind);
        let text = match (kind, &options.null_value) {
            _ if own == FieldKind::SparseVector => return sparse::check_value(name, kind),
            (Kind::Object, _) if !options.ignore_malformed => {
                return refuse(name, &format!("is mapped as {}, but holds an object", own.name()));
            }
            (Kind::Null, Some((_, text))) => text,
            (Kind::String, null)
                if text.is_empty() && !own.has_terms() && own != FieldKind::Boolean =>
            {
                let Some((_, text)) = null else { return Ok(()) };
                text
            }
            (Kind::Null | Kind::Array | Kind::Object, _) => return Ok(()),
            _ => text,
        };
        match own {
            FieldKind::DenseVector => {}
            FieldKind::Text if options.is_unindexed => {}
            FieldKind::Keyword if !options.keeps(text) => {}
            FieldKind::Text | FieldKind::Keyword => visit(name, Indexed::Words(&self.field, text)),
            _ => match options.number(own, text) {
                Some(number) => visit(name, Indexed::Number(number)),
                None if options.ignore_malformed => {}
                None => return self.refuse_value(name, text),
            },
        }
        Ok(())
    }

    #[cold]
    fn refuse_value(&self, name: &str, text: &str) -> Result<()> {
        let kind = match self.field.kind {
            FieldKind::Date => {
                format!("a date in the format {}", self.options.date_format().as_str())
            }
            other => other.name().to_owned(),
        };
        refuse(name, &format!("is mapped as {kind}, and cannot hold {:?}", format!("{text:.80}")))
    }
}
