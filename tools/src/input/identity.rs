//! Finds or makes a record's id.

use std::fmt::Write;

use nostos_api::id_member;
use nostos_engine::{Document, Error, Result};
use xxhash_rust::xxh3::xxh3_64;

/// Gives documents their ids. Its buffers serve one document after another.
pub(super) struct Identifier<'a> {
    field: Option<&'a str>,
    generated: String,
    stripped: String,
}

impl<'a> Identifier<'a> {
    pub fn new(field: Option<&'a str>) -> Self {
        Self { field, generated: String::new(), stripped: String::new() }
    }

    /// Calls `take` with the id, and with the document less its member `_id`. `natural` is
    /// the id where no field has one, such as a page's path.
    ///
    /// A generated id holds the record's number, which tells equal records apart, and its hash, so
    /// that the records of another load do not replace it.
    pub fn identify(
        &mut self,
        order: u64,
        document: &Document,
        natural: Option<&str>,
        take: impl FnOnce(&str, &Document) -> Result<()>,
    ) -> Result<()> {
        let own = document.scalar("_id");
        let has_own = !matches!(own, Ok(None));
        let given = match self.field {
            Some(field) => Some(document.scalar(field)?.ok_or_else(|| {
                Error::InvalidDocument(format!("the id field {field:?} is missing"))
            })?),
            None if has_own => own.map_err(suggest_field)?,
            None => document.scalar("id").map_err(suggest_field)?,
        };
        let id = given.or(natural).unwrap_or_else(|| {
            self.generated.clear();
            let hash = xxh3_64(document.source().as_bytes());
            write!(self.generated, "{}-{hash:016x}", order + 1).expect("a string takes any text");
            &self.generated
        });
        let source = document.source();
        let Some(member) = has_own.then(|| id_member(source)).flatten() else {
            return take(id, document);
        };
        self.stripped.clear();
        self.stripped.extend([&source[..member.start], &source[member.end..]]);
        take(id, &Document::parse(&self.stripped)?)
    }
}

fn suggest_field(error: Error) -> Error {
    Error::InvalidDocument(format!("{error}; name the id's field with --id"))
}
