//! Gives back the memory of what a merge has read.

use std::cell::Cell;

use crate::cache::Mark;
use crate::segment::Segment;

/// Mapped pages are given back after about this many documents' worth of reading.
const RELEASE_STEPS: u32 = 1 << 18;

/// Follows one thread's way through the inputs.
pub(in crate::segment) struct Trail<'a> {
    segments: Vec<&'a Segment>,
    start: Mark,
    steps: Cell<u32>,
}

impl<'a> Trail<'a> {
    /// The steps that reading a page is worth, and reading a number for each document of a chunk.
    pub const PAGE: u32 = 256;
    pub const CHUNK: u32 = 1 << 14;

    pub(super) fn new(segments: impl Iterator<Item = &'a Segment>) -> Self {
        Self { segments: segments.collect(), start: Mark::default(), steps: Cell::new(0) }
    }

    /// Notes some reading.
    #[inline]
    pub fn count(&self, steps: u32) {
        if self.steps.replace(self.steps.get() + steps) >= RELEASE_STEPS {
            self.release_mapped();
        }
    }

    /// Notes some reading, at a point where no slice of an input is kept.
    #[inline]
    pub fn pass(&self, steps: u32) {
        self.start.shed();
        self.count(steps);
    }

    #[cold]
    fn release_mapped(&self) {
        self.steps.set(0);
        self.segments.iter().for_each(|segment| segment.file.release());
    }
}
