//! Merges the dense vectors of segments, one field at a time.

use std::collections::BTreeMap;

use super::Rows;
use crate::Result;
use crate::cache::Mark;
use crate::segment::merge::GONE;
use crate::segment::{Segment, SegmentWriter};

/// `segments` come with their documents' new addresses, by old ordinal.
pub(in crate::segment) fn merge_dense<'a>(
    segments: impl Iterator<Item = (&'a Segment, &'a [u32])>,
    writer: &mut SegmentWriter,
    checkpoint: &mut dyn FnMut() -> Result<()>,
) -> Result<()> {
    let mut fields: BTreeMap<&str, Vec<_>> = BTreeMap::new();
    for (segment, addresses) in segments {
        for column in &segment.directory.dense {
            fields.entry(&column.name).or_default().push((column, segment, addresses));
        }
    }
    for (name, inputs) in fields {
        let (dims, similarity, mut kept) = (inputs[0].0.dims, inputs[0].0.similarity, Vec::new());
        for (&(column, segment, addresses), input) in inputs.iter().zip(0_u32..) {
            if (column.dims, column.similarity) != (dims, similarity) {
                return Err(segment.file.damaged("its vectors are unlike the other segments'"));
            }
            for (&address, ordinal) in addresses.iter().zip(0..).filter(|(at, _)| **at != GONE) {
                kept.extend(column.row(&segment.file, ordinal)?.map(|row| (address, input, row)));
            }
        }
        kept.sort_unstable();
        let addresses: Vec<u32> = kept.iter().map(|&(address, ..)| address).collect();
        let mark = Mark::default();
        let read = &|index: usize| {
            mark.shed();
            let (_, input, row) = kept[index];
            let (column, segment, _) = inputs[input as usize];
            column.vector(&segment.file, row)
        };
        let pause = &mut || {
            inputs.iter().for_each(|(_, segment, _)| segment.file.release());
            checkpoint()
        };
        writer.write_dense(name, Rows { dims, similarity, addresses: &addresses, read, pause })?;
    }
    Ok(())
}
