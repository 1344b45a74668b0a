//! What the static rank adds to the scores of a snapshot's documents.

use super::{DocRef, Snapshot};
use crate::segment::{ChunkValues, Numbers};
use crate::{Result, StaticRank};

impl Snapshot {
    fn ranks(&self, chunk: usize) -> Option<(&StaticRank, Numbers<'_>, &ChunkValues)> {
        let (rank, part) = (self.mapping.static_rank()?, &self.parts[self.chunks[chunk].part]);
        let column = part.segment.column(&rank.field)?;
        Some((rank, column.numbers(&part.segment.file)?, column.chunk(chunk - part.first_chunk)?))
    }

    /// The largest gain in each chunk. Without a static rank there are none.
    #[inline]
    pub(crate) fn largest_gains(&self) -> Result<&[f32]> {
        if let Some(gains) = self.largest_gains.get() {
            return Ok(gains);
        }
        let largest = |chunk| {
            self.ranks(chunk).map_or(Ok(0.0), |(rank, numbers, values)| {
                Ok(rank.gain(numbers.get(values.range[1])?))
            })
        };
        let chunks = if self.mapping.static_rank().is_some() { self.chunks.len() } else { 0 };
        let gains = (0..chunks).map(largest).collect::<Result<_>>()?;
        Ok(self.largest_gains.get_or_init(|| gains))
    }

    /// Adds its gain to each score, which is given as bits, beside a batch entry of the chunk.
    pub(crate) fn add_gains(
        &self,
        chunk: usize,
        entries: &[u32],
        scores: &mut [u32],
    ) -> Result<()> {
        let Some((rank, numbers, values)) = self.ranks(chunk) else { return Ok(()) };
        let codes = values.codes(&self.segment_of(chunk).file)?;
        for (&entry, score) in
            entries.iter().zip(scores).filter(|&(&entry, _)| entry & 0xffff < values.docs)
        {
            if let Some(code) = codes.of(entry as u16).next() {
                *score = (f32::from_bits(*score) + rank.gain(numbers.get(code)?)).to_bits();
            }
        }
        Ok(())
    }

    /// What the static rank adds to a document's scores.
    pub fn gain(&self, doc: DocRef) -> Result<f32> {
        let (part, rank) = self.locate(doc);
        let (address, mut gain) =
            (part.segment.directory.layout.address(part.segment.ordinal(rank)?), [0]);
        self.add_gains(part.first_chunk + (address as usize >> 16), &[address], &mut gain)?;
        Ok(f32::from_bits(gain[0]))
    }
}
