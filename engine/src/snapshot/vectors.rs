//! A snapshot's dense vectors as they were written.

use super::{DocRef, Part, Snapshot};
use crate::segment::floats;
use crate::{Error, Result, cache};

/// Mapped pages are given back after about this many floats.
const RELEASE_FLOATS: usize = 8 << 20;

impl Snapshot {
    /// A document's vector in a `dense_vector` field, if it has one.
    pub fn vector(&self, field: &str, doc: DocRef) -> Result<Option<Vec<f32>>> {
        let (part, rank) = self.locate(doc);
        let (segment, file) = (&part.segment, &part.segment.file);
        let Some(column) = segment.dense(field) else { return Ok(None) };
        cache::scope(|| {
            let row = column.row(file, segment.ordinal(rank)?)?;
            row.map(|row| Ok(floats(column.vector(file, row)?).collect())).transpose()
        })
    }

    /// The live documents that have a vector in `field`.
    pub(super) fn count_vectors(&self, field: &str) -> Result<u64> {
        let mut count = 0;
        for Part { segment, deletions, .. } in self.parts.iter() {
            let Some(column) = segment.dense(field) else { continue };
            for row in 0..column.len {
                count += u64::from(!deletions.contains(column.address(segment, row)?));
            }
        }
        Ok(count)
    }

    /// Shows `visit` each live document that has a vector in `field`, until it returns an error.
    ///
    /// They come in the order in which they are stored, and memory stays small.
    pub fn for_each_vector<E: From<Error>>(
        &self,
        field: &str,
        mut visit: impl FnMut(DocRef, &[f32]) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut vector = Vec::new();
        for part in self.parts.iter() {
            let segment = &part.segment;
            let Some(column) = segment.dense(field) else { continue };
            for row in 0..column.len {
                let address = column.address(segment, row)?;
                if !part.deletions.contains(address) {
                    vector.clear();
                    vector.extend(floats(column.vector(&segment.file, row)?));
                    let rank = segment.rank(segment.directory.layout.ordinal(address))?;
                    visit(DocRef(part.first_doc + rank), &vector)?;
                }
                if (row as usize + 1).is_multiple_of(RELEASE_FLOATS / column.dims) {
                    segment.file.release();
                }
            }
        }
        Ok(())
    }
}
