//! A set whose documents come with their scores.

use crate::{Error, Result, Snapshot};

pub(in crate::search) struct GivenScores {
    /// By segment: addresses that ascend, each with its score.
    parts: Vec<Vec<(u32, f32)>>,
    /// The highest that was given, whether or not its document is in this snapshot.
    pub highest: f32,
}

impl GivenScores {
    pub fn new(snapshot: &Snapshot, given: &[(String, f32)]) -> Result<Self> {
        let (mut parts, mut highest) = (vec![Vec::new(); snapshot.parts.len()], 0.0_f32);
        for (id, score) in given {
            if !(score.is_finite() && *score >= 0.0) {
                let reason = format!("the score {score} of [{id}] is negative or not finite");
                return Err(Error::InvalidQuery(reason));
            }
            highest = highest.max(*score);
            if let Some(doc) = snapshot.find(id)? {
                let (part, rank) = snapshot.locate(doc);
                let address = part.segment.directory.layout.address(part.segment.ordinal(rank)?);
                parts[snapshot.chunks[part.first_chunk].part].push((address, score.abs()));
            }
        }
        for documents in &mut parts {
            documents.sort_unstable_by_key(|&(address, score)| (address, !score.to_bits()));
            documents.dedup_by_key(|&mut (address, _)| address);
        }
        Ok(Self { parts, highest })
    }

    pub fn len(&self) -> u64 {
        self.parts.iter().map(|documents| documents.len() as u64).sum()
    }

    /// The addresses and scores in a chunk.
    pub fn in_chunk(&self, snapshot: &Snapshot, chunk: usize) -> &[(u32, f32)] {
        let (all, number) =
            (&self.parts[snapshot.chunks[chunk].part], snapshot.number_in_segment(chunk));
        let place = |number| all.partition_point(|&(at, _)| (at as usize >> 16) < number);
        &all[place(number)..place(number + 1)]
    }

    pub fn score(&self, snapshot: &Snapshot, chunk: usize, place: u16) -> f32 {
        let documents = self.in_chunk(snapshot, chunk);
        let found = documents.binary_search_by_key(&place, |&(address, _)| address as u16);
        found.map_or(0.0, |at| documents[at].1)
    }
}
