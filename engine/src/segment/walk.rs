//! Visits the terms of a dictionary that an automaton accepts.
//!
//! The index tells which blocks may hold a match. In those, one test of its first added byte turns
//! most entries down, and neither their keys nor their values are decoded.

use std::ops::ControlFlow;

use super::dictionary::{Value, read_key};
use super::trail::Trail;
use super::{Dictionary, PagedFile, TermEntry};
use crate::encoding::Reader;
use crate::kernels::Padded;
use crate::query::Automaton;
use crate::{Result, cache};

/// The blocks that are found, and start to be loaded, before the first of them is read.
const BATCH_BLOCKS: usize = 16;

/// An entry of a block: the bytes that it shares and those that it adds, and where it ends.
type Entry<'a> = (usize, &'a [u8], usize);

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
            let mut block = self.block(file, number)?;
            key = read_key(&mut block.reader).ok_or_else(|| block.malformed(file))?.1;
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
        let extent = self.extent(file, number)?;
        let bytes = file.padded(extent)?;
        let malformed = || file.malformed("a dictionary block", extent.start);
        // Values are decoded only up to a match.
        let (mut values, mut value) = (Reader(bytes.bytes()), TermEntry::default());
        let (_, first, mut end) = entry_at(bytes, 0).ok_or_else(malformed)?;
        let mut is_taken = trail.take(first);
        loop {
            if is_taken && let Some(edits) = trail.accept() {
                while bytes.len() - values.0.len() < end {
                    read_key(&mut values).ok_or_else(malformed)?;
                    value = TermEntry::decode(&value, &mut values).ok_or_else(malformed)?;
                }
                let term = str::from_utf8(trail.text());
                let term = term.map_err(|_| file.damaged("a term is not UTF-8"))?;
                if visit(term, edits, value)?.is_break() {
                    return Ok(ControlFlow::Break(()));
                }
            }
            end = skip(bytes, end, trail);
            if end >= bytes.len() {
                return Ok(ControlFlow::Continue(()));
            }
            let (shared, added, next) = entry_at(bytes, end).ok_or_else(malformed)?;
            is_taken = shared <= trail.text().len() && trail.follow(shared, added);
            end = next;
        }
    }
}

/// Passes the short entries from `at` on that cannot match, and cuts the trail to what they share.
#[inline(always)]
fn skip<A: Automaton>(bytes: Padded, mut at: usize, trail: &mut Trail<A>) -> usize {
    let mut held = trail.text().len();
    while at < bytes.len()
        && let Some((shared, added, end)) = short_entry_at(bytes, at)
    {
        held = held.min(shared);
        if trail.may_take(held, shared - held, added[0]) {
            break;
        }
        at = end;
    }
    trail.truncate(held);
    at
}

/// An entry in which no length has an excess, and the value is short.
#[inline(always)]
fn short_entry_at(bytes: Padded<'_>, at: usize) -> Option<Entry<'_>> {
    let window: &[u8; 24] = bytes.load(at);
    let (shared, added) = (usize::from(window[0] >> 4), usize::from(window[0] & 15));
    let word = u64::from_le_bytes(*window[1 + added..].first_chunk()?);
    let len = TermEntry::short_len(word).filter(|_| shared < 15 && (1..15).contains(&added))?;
    Some((shared, &window[1..=added], at + 1 + added + len))
}

#[inline(always)]
fn entry_at(bytes: Padded<'_>, at: usize) -> Option<Entry<'_>> {
    if let Some(entry) = short_entry_at(bytes, at) {
        return (entry.2 <= bytes.len()).then_some(entry);
    }
    let mut reader = Reader(bytes.from(at).bytes());
    let (shared, added) = read_key(&mut reader)?;
    TermEntry::decode(&TermEntry::default(), &mut reader)?;
    Some((shared, added, bytes.len() - reader.0.len()))
}
