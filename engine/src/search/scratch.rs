//! The buffers that a thread reuses from one search to the next.

use std::cell::Cell;

use super::near::NearBuffers;
use super::rank::Seen;
use crate::executor::count_postings;
use crate::kernels::{Batch, Bitmap, Candidates, CellSums, Lanes, Matches, SetAlgebra, Spans};
use crate::{InstructionSet, cache};

#[derive(Default)]
pub(super) struct Scratch {
    pub sets: SetAlgebra,
    /// What one step needs, and does not keep while another runs.
    pub hits: Batch,
    pub spans: [Spans; 2],
    pub tfs: Lanes,
    pub matches: Matches,
    pub counts: Lanes,
    pub near: NearBuffers,
    pub cell_sums: CellSums,
    /// What a step keeps while nested clauses run.
    pub batches: Pool<Batch>,
    pub candidates: Pool<Candidates>,
    pub bitmaps: Pool<Bitmap>,
    pub seen: Seen,
    /// The postings whose frequencies were read, for a profile.
    pub postings: u64,
}

impl Scratch {
    pub fn with<T: 'static>(
        instruction_set: InstructionSet,
        work: impl FnOnce(&mut Self) -> T,
    ) -> T {
        thread_local!(static SCRATCH: Cell<Option<Box<Scratch>>> = const { Cell::new(None) });
        let mut scratch = SCRATCH.take().unwrap_or_else(Self::allocate);
        scratch.sets.kernels = instruction_set.kernels();
        let result = cache::scope(|| work(&mut scratch));
        count_postings(std::mem::take(&mut scratch.postings));
        SCRATCH.set(Some(scratch));
        result
    }

    /// Kept apart, so that a search's own stack frame does not have to hold one.
    #[cold]
    #[inline(never)]
    fn allocate() -> Box<Self> {
        Box::default()
    }
}

/// Buffers that hold anything when taken. One that is not given back is simply freed.
#[derive(Default)]
pub(super) struct Pool<T>(Vec<Box<T>>);

impl<T: Default> Pool<T> {
    #[inline]
    pub fn take(&mut self) -> Box<T> {
        self.0.pop().unwrap_or_else(Self::allocate)
    }

    #[cold]
    #[inline(never)]
    fn allocate() -> Box<T> {
        Box::default()
    }

    #[inline]
    pub fn give(&mut self, buffer: Box<T>) {
        self.0.push(buffer);
    }
}
