//! Visits the terms of a dictionary that an automaton accepts.
//!
//! The walk seeks past the blocks that cannot hold a match. In the others, one test of its first
//! added byte turns most entries down, and neither their keys nor their values are decoded.

use std::ops::ControlFlow;

use super::dictionary::{read_key, shared_len};
use super::{Dictionary, PagedFile, TermEntry};
use crate::query::{Automaton, Sieve};
use crate::{Result, cache};

/// A text that the automaton can go on from. It may end within a character.
struct Trail<'a, A: Automaton> {
    automaton: &'a A,
    text: Vec<u8>,
    /// For each length of the text: the state after its whole characters, and what may follow.
    levels: Vec<(A::State, Sieve)>,
}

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
        let start = automaton.start();
        let levels = vec![(start, automaton.sieve(&start))];
        let (mut trail, mut number) = (Trail { automaton, text: Vec::new(), levels }, 0);
        trail.descend();
        let mark = cache::Mark::default();
        while number < self.blocks() {
            mark.shed();
            number = self.block_from(file, number, &trail.text)?;
            if self.scan(file, number, &mut trail, &mut visit)?.is_break() {
                break;
            }
            number += 1;
            if number < self.blocks() {
                let mut block = self.block(file, number)?;
                let (_, first) =
                    read_key(&mut block.reader).ok_or_else(|| block.malformed(file))?;
                if !trail.reach(first) {
                    break;
                }
            }
        }
        Ok(())
    }

    /// Visits the accepted terms of one block.
    #[inline]
    fn scan<A: Automaton>(
        &self,
        file: &PagedFile,
        number: u32,
        trail: &mut Trail<A>,
        visit: &mut impl FnMut(&str, usize, TermEntry) -> Result<ControlFlow<()>>,
    ) -> Result<ControlFlow<()>> {
        // The block decodes values, and catches up with the reader only for a match.
        let mut block = self.block(file, number)?;
        let mut reader = block.reader;
        let (_, first) = read_key(&mut reader).ok_or_else(|| block.malformed(file))?;
        let kept = shared_len(&trail.text, first);
        let mut next = Some((kept, &first[kept..]));
        while let Some((shared, added)) = next {
            TermEntry::skip(&mut reader).ok_or_else(|| block.malformed(file))?;
            if trail.follow(shared, added)
                && let Some(edits) = trail.automaton.accept(trail.state(), &trail.text)
            {
                while block.reader.0.len() > reader.0.len() {
                    block.next().ok_or_else(|| block.malformed(file))?;
                }
                let term = str::from_utf8(&trail.text);
                let term = term.map_err(|_| file.damaged("a term is not UTF-8"))?;
                if visit(term, edits, block.value)?.is_break() {
                    return Ok(ControlFlow::Break(()));
                }
            }
            // The length of the trail's start that the last key has too.
            let mut held = trail.text.len();
            next = None;
            while !reader.is_empty() {
                let (shared, added) = read_key(&mut reader).ok_or_else(|| block.malformed(file))?;
                held = held.min(shared);
                let byte = added.first().copied().unwrap_or(0);
                if (shared == held) & trail.levels[held].1.passes(byte) {
                    next = Some((shared, added));
                    break;
                }
                TermEntry::skip(&mut reader).ok_or_else(|| block.malformed(file))?;
            }
        }
        Ok(ControlFlow::Continue(()))
    }
}

impl<A: Automaton> Trail<'_, A> {
    #[inline(always)]
    fn state(&self) -> &A::State {
        &self.levels[self.text.len()].0
    }

    #[inline(always)]
    fn truncate(&mut self, len: usize) {
        self.text.truncate(len);
        self.levels.truncate(len + 1);
    }

    /// Keeps `shared` bytes and adds as many of `added` as it can. Tells whether that is all.
    #[inline(always)]
    fn follow(&mut self, shared: usize, added: &[u8]) -> bool {
        self.truncate(shared);
        let mut level = self.levels[self.text.len()];
        added.iter().all(|&byte| {
            let next = match byte {
                _ if !level.1.passes(byte) => None,
                ..0x80 => self.level_after(&level.0, byte.into()),
                _ => self.level_within_character(&level.0, byte),
            };
            next.map(|next| {
                level = next;
                self.levels.push(next);
                self.text.push(byte);
            })
            .is_some()
        })
    }

    #[inline(always)]
    fn level_after(&self, state: &A::State, c: char) -> Option<(A::State, Sieve)> {
        self.automaton.step(state, c).map(|next| (next, self.automaton.sieve(&next)))
    }

    /// The level after a byte of a longer character, which takes its step with its last.
    #[inline(never)]
    fn level_within_character(&self, state: &A::State, byte: u8) -> Option<(A::State, Sieve)> {
        let (mut bytes, start) = ([byte; 5], last_start(&self.text));
        let begun = if is_start(byte) { &[] } else { &self.text[start..] };
        bytes[..begun.len()].copy_from_slice(begun);
        match first_character(&bytes[..=begun.len()]) {
            Some(c) => self.level_after(state, c),
            None => Some((*state, Sieve::ALL)),
        }
    }

    #[inline]
    fn push(&mut self, c: char) -> bool {
        self.follow(self.text.len(), c.encode_utf8(&mut [0; 4]).as_bytes())
    }

    /// Becomes a text from `key` up to the next match. False if there is none.
    #[inline]
    fn reach(&mut self, key: &[u8]) -> bool {
        let shared = shared_len(&self.text, key);
        if self.follow(shared, &key[shared..]) {
            return true;
        }
        for len in (0..=self.text.len()).rev().filter(|&len| is_start(key[len])) {
            // The least character that follows these bytes in a text after the key.
            let refused = first_character(&key[len..]);
            let least = refused.and_then(|refused| (refused..=char::MAX).nth(1));
            let state = &self.levels[len].0;
            if let Some(c) = least.and_then(|least| self.automaton.next_character(state, least)) {
                self.truncate(len);
                self.push(c);
                self.descend();
                return true;
            }
        }
        false
    }

    /// Adds the least characters that have to follow, so that a seek goes as far as it can.
    #[inline]
    fn descend(&mut self) {
        while self.automaton.accept(self.state(), &self.text).is_none()
            && let Some(c @ '\u{1}'..) = self.automaton.next_character(self.state(), '\0')
            && self.push(c)
        {}
    }
}

#[inline(always)]
fn is_start(byte: u8) -> bool {
    byte & 0xc0 != 0x80
}

/// Where the last character of a text starts. It is within four bytes of the end.
fn last_start(text: &[u8]) -> usize {
    let earliest = text.len().saturating_sub(4);
    earliest + text[earliest..].iter().rposition(|&byte| is_start(byte)).unwrap_or(0)
}

#[inline]
fn first_character(text: &[u8]) -> Option<char> {
    match *text.first()? {
        ascii @ ..0x80 => Some(ascii.into()),
        _ => text[..text.len().min(4)].utf8_chunks().next()?.valid().chars().next(),
    }
}
