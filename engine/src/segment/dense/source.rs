//! Keeps vectors out of the stored sources, and puts them back.
//!
//! In place of a vector stands a *gap*: a zero byte, the length of the field's name in decimal, a
//! colon and the name. JSON text has no zero byte of its own.

use std::borrow::Cow;
use std::fmt::Write;
use std::ops::Range;

use crate::segment::Segment;
use crate::{DenseVector, Result};

/// How the vectors of a source are written.
#[derive(Clone, Copy, Debug)]
pub enum Notation {
    /// As arrays.
    Numbers,
    /// As [strings](DenseVector::encode), which are far quicker to write and to index again.
    Base64,
}

/// `source` with a gap for each of `vectors`, which are fields' names and spans that ascend.
pub(crate) fn with_gaps<'a>(source: &'a str, vectors: &[(&str, Range<usize>)]) -> Cow<'a, str> {
    if vectors.is_empty() {
        return source.into();
    }
    let (mut stored, mut copied) = (String::new(), 0);
    for (name, span) in vectors {
        _ = write!(stored, "{}\0{}:{name}", &source[copied..span.start], name.len());
        copied = span.end;
    }
    (stored + &source[copied..]).into()
}

/// Appends a JSON array, with the fewest digits that give each float back.
pub(crate) fn write_vector(values: impl IntoIterator<Item = f32>, out: &mut String) {
    let mut buffer = zmij::Buffer::new();
    out.push('[');
    for (index, value) in values.into_iter().enumerate() {
        out.extend((index > 0).then_some(','));
        out.push_str(buffer.format(value));
    }
    out.push(']');
}

impl Segment {
    /// The source of the document of this rank, given its `stored` bytes.
    pub fn whole_source<'a>(&self, rank: u32, stored: &'a [u8]) -> Result<Cow<'a, str>> {
        self.source_with(Notation::Numbers, rank, stored)
    }

    pub fn source_with<'a>(
        &self,
        notation: Notation,
        rank: u32,
        stored: &'a [u8],
    ) -> Result<Cow<'a, str>> {
        let mut rest = self.text(stored)?;
        if self.directory.dense.is_empty() {
            return Ok(rest.into());
        }
        let (mut whole, ordinal) = (String::new(), self.ordinal(rank)?);
        let (malformed, mut gaps) = (|| self.file.damaged("a source lacks its vector"), 0);
        while let Some((before, gap)) = rest.split_once('\0') {
            let named = gap.split_once(':').and_then(|(len, after)| {
                let (name, after) = after.split_at_checked(len.parse().ok()?)?;
                Some((self.dense(name)?, after))
            });
            gaps += 1;
            let (column, after) =
                named.filter(|_| gaps <= self.directory.dense.len()).ok_or_else(malformed)?;
            let row = column.row(&self.file, ordinal)?.ok_or_else(malformed)?;
            whole.push_str(before);
            let values = super::floats(column.vector(&self.file, row)?);
            match notation {
                Notation::Numbers => write_vector(values, &mut whole),
                Notation::Base64 => {
                    whole.extend(["\"", &DenseVector::encode(&Vec::from_iter(values)), "\""])
                }
            }
            rest = after;
        }
        Ok((whole + rest).into())
    }
}
