//! The documents that a search for neighbours may return.

use crate::kernels::Bitmap;
use crate::search::matching::Evaluator;
use crate::search::plan::Plan;
use crate::search::scratch::Scratch;
use crate::search::sets::Sets;
use crate::snapshot::Part;
use crate::{InstructionSet, Query, Result, Snapshot};

/// The live matches of a filter, by chunk of the snapshot.
pub(super) struct Allowed(Vec<Option<Box<Bitmap>>>);

impl Allowed {
    pub fn new(snapshot: &Snapshot, filter: &Query, set: InstructionSet) -> Result<Self> {
        let (sets, mut chunks) = (Sets::default(), vec![None; snapshot.chunks.len()]);
        Scratch::with(set, |scratch| -> Result<()> {
            let Some(mut plan) = Plan::new(snapshot, filter, &mut scratch.sets, &sets)? else {
                return Ok(());
            };
            plan.lists.load()?;
            let (mut evaluator, mut places) = (Evaluator { plan: &plan, scratch }, Vec::new());
            for (chunk, bitmap) in chunks.iter_mut().enumerate() {
                evaluator.list(chunk, None, &mut places)?;
                if !places.is_empty() {
                    let bitmap: &mut Box<Bitmap> = bitmap.insert(Box::default());
                    places.iter().for_each(|&place| bitmap.insert(place));
                }
            }
            Ok(())
        })?;
        sets.finish().map(|()| Self(chunks))
    }

    #[inline]
    pub fn contains(&self, part: &Part, address: u32) -> bool {
        let bitmap = &self.0[part.first_chunk + (address as usize >> 16)];
        bitmap.as_ref().is_some_and(|bitmap| bitmap.contains(address as u16))
    }
}
