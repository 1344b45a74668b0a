//! The documents that a search for neighbours may return.

use crate::kernels::{Bitmap, ones};
use crate::search::matching::Evaluator;
use crate::search::plan::Plan;
use crate::search::scratch::Scratch;
use crate::search::sets::Sets;
use crate::snapshot::Part;
use crate::{InstructionSet, Query, Result, Snapshot};

/// The live matches of a filter and their number, by chunk of the snapshot.
pub(super) struct Allowed(Vec<Option<(Box<Bitmap>, usize)>>);

impl Allowed {
    pub fn new(snapshot: &Snapshot, filter: &Query, set: InstructionSet) -> Result<Self> {
        let (sets, mut chunks) = (Sets::default(), vec![None; snapshot.chunks.len()]);
        Scratch::with(set, |scratch| -> Result<()> {
            let Some(mut plan) = Plan::new(snapshot, filter, &mut scratch.sets, &sets)? else {
                return Ok(());
            };
            plan.lists.load()?;
            let (mut evaluator, mut places) = (Evaluator { plan: &plan, scratch }, Vec::new());
            for (chunk, members) in chunks.iter_mut().enumerate() {
                evaluator.list(chunk, None, &mut places)?;
                if !places.is_empty() {
                    let (bitmap, _) = members.insert((Box::<Bitmap>::default(), places.len()));
                    places.iter().for_each(|&place| bitmap.insert(place));
                }
            }
            Ok(())
        })?;
        sets.finish().map(|()| Self(chunks))
    }

    #[inline]
    pub fn contains(&self, part: &Part, address: u32) -> bool {
        let members = &self.0[part.first_chunk + (address as usize >> 16)];
        members.as_ref().is_some_and(|(bitmap, _)| bitmap.contains(address as u16))
    }

    /// How many of a segment's documents there are.
    pub fn count(&self, part: &Part) -> usize {
        let chunks = &self.0[part.first_chunk..][..part.segment.chunks().len()];
        chunks.iter().flatten().map(|(_, count)| count).sum()
    }

    /// The ordinals of a segment's documents, ascending.
    pub fn ordinals(&self, part: &Part) -> Vec<u32> {
        let mut ordinals = Vec::with_capacity(self.count(part));
        for (chunk, members) in part.segment.chunks().iter().zip(&self.0[part.first_chunk..]) {
            let words = members.iter().flat_map(|(bitmap, _)| bitmap.0.as_chunks().0);
            for (&word, first) in words.zip((chunk.first..chunk.first + chunk.docs).step_by(64)) {
                ordinals.extend(ones(u64::from_le_bytes(word)).map(|bit| first + bit as u32));
            }
        }
        ordinals
    }
}
