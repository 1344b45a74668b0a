//! Holds a field's dense vectors until their documents are placed.

use super::REPLACED;
use crate::mapping::FoundVector;
use crate::segment::{Rows, SegmentWriter};
use crate::{Result, Similarity};

#[derive(Default)]
pub(super) struct FieldVectors {
    similarity: Similarity,
    /// Each after its document's number of arrival.
    vectors: Vec<(u32, Vec<[u8; 4]>)>,
}

impl FieldVectors {
    /// Returns about how many bytes this takes.
    pub fn add(&mut self, doc: u32, FoundVector { similarity, values, .. }: FoundVector) -> usize {
        let bytes = 4 * values.capacity() + 64;
        self.similarity = similarity;
        self.vectors.push((doc, values.into_iter().map(f32::to_le_bytes).collect()));
        bytes
    }

    /// `addresses` are by number of arrival.
    pub fn write(self, name: &str, addresses: &[u32], writer: &mut SegmentWriter) -> Result<()> {
        let Self { similarity, mut vectors } = self;
        let dims = vectors.first().map_or(0, |(_, vector)| vector.len());
        vectors.iter_mut().for_each(|(doc, _)| *doc = addresses[*doc as usize]);
        vectors.retain(|&(address, _)| address != REPLACED);
        vectors.sort_unstable_by_key(|&(address, _)| address);
        let addresses = &Vec::from_iter(vectors.iter().map(|&(address, _)| address));
        let read = &|row: usize| Ok(vectors[row].1.as_flattened());
        writer.write_dense(name, Rows { dims, similarity, addresses, read, pause: &mut || Ok(()) })
    }
}
