//! Visits the terms of a dictionary that an automaton accepts.
//!
//! The index tells which blocks may hold a match. In those, one test of its first added byte turns
//! most keys down before they are put together.

use std::ops::ControlFlow;

use super::dictionary::{BLOCK, read_key};
use super::trail::Trail;
use super::{Dictionary, PagedFile, TermEntry};
use crate::encoding::Reader;
use crate::query::Automaton;
use crate::{Result, cache};

/// The blocks that are found, and start to be loaded, before the first of them is read.
const BATCH_BLOCKS: usize = 16;

impl Dictionary<TermEntry> {
    /// Visits each accepted term in order, with its number of edits and its entry.
    pub fn walk<A: Automaton>(
        &self,
        file: &PagedFile,
        automaton: &A,
        visit: impl FnMut(&str, usize, TermEntry) -> Result<ControlFlow<()>>,
    ) -> Result<()> {
        cache::scanning(|| self.walk_on(file, automaton, visit))
    }

    fn walk_on<A: Automaton>(
        &self,
        file: &PagedFile,
        automaton: &A,
        mut visit: impl FnMut(&str, usize, TermEntry) -> Result<ControlFlow<()>>,
    ) -> Result<()> {
        let (mut trail, mut batch) = (Trail::new(automaton), Vec::with_capacity(BATCH_BLOCKS));
        let first = (self.blocks() > 0).then(|| self.block_from(file, 0, trail.text()));
        let mut next = first.transpose()?;
        let mark = cache::Mark::default();
        while next.is_some() {
            mark.shed();
            while let Some(number) = next.filter(|_| batch.len() < BATCH_BLOCKS) {
                batch.push(number);
                next = self.next_block(file, number + 1, &mut trail)?;
            }
            for number in batch.drain(..) {
                if self.scan(file, number, &mut trail, &mut visit)?.is_break() {
                    return Ok(());
                }
            }
        }
        Ok(())
    }

    /// The first block from `number` on that may hold a match.
    #[inline(always)]
    fn next_block<A: Automaton>(
        &self,
        file: &PagedFile,
        number: u32,
        trail: &mut Trail<A>,
    ) -> Result<Option<u32>> {
        if number == self.blocks() {
            return Ok(None);
        }
        let start = self.start_of(file, number)?;
        let bytes = start.to_be_bytes();
        let mut key = &bytes[..8 - start.trailing_zeros() as usize / 8];
        if trail.take(key) {
            key = self.first_key(file, number)?;
            if trail.take(key) {
                return Ok(Some(number));
            }
        }
        trail.pass(key).then(|| self.block_from(file, number, trail.text())).transpose()
    }

    /// Visits the accepted terms of one block.
    #[inline(never)]
    fn scan<A: Automaton>(
        &self,
        file: &PagedFile,
        number: u32,
        trail: &mut Trail<A>,
        visit: &mut impl FnMut(&str, usize, TermEntry) -> Result<ControlFlow<()>>,
    ) -> Result<ControlFlow<()>> {
        let (extent, len) = (self.extent(file, number)?, self.keys_in(number));
        let (mut keys, mut value_of) = (Reader(file.read(extent)?), self.values_of(file, number));
        let malformed = || file.malformed(BLOCK, extent.start);
        let (_, first) = read_key(&mut keys).ok_or_else(malformed)?;
        let (mut is_taken, mut index) = (trail.take(first), 0);
        loop {
            if is_taken && let Some(edits) = trail.accept() {
                let term = str::from_utf8(trail.text());
                let term = term.map_err(|_| file.damaged("a term is not UTF-8"))?;
                if visit(term, edits, value_of(index)?)?.is_break() {
                    return Ok(ControlFlow::Break(()));
                }
            }
            // How much of the trail the last key has too.
            let mut held = trail.text().len();
            is_taken = loop {
                index += 1;
                if index == len {
                    return Ok(ControlFlow::Continue(()));
                }
                let (shared, added) = read_key(&mut keys).ok_or_else(malformed)?;
                held = held.min(shared);
                if trail.may_take(held, shared - held, added.first().copied().unwrap_or(0)) {
                    break trail.follow(shared, added);
                }
            };
        }
    }
}
