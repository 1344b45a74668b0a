//! The reusable result of analysis.
//!
//! The buffer starts with a copy of the text, its ASCII lower-cased if the analyzer does so. Most
//! tokens point into that copy. Terms that differ from it follow, and padding comes last.

use std::ops::Range;

use super::ascii::WINDOW_BYTES;
use super::offsets::Origin;

/// The longest term. A longer word is skipped, but takes a position.
pub const MAX_TERM_BYTES: usize = 32_766;

/// How many bytes can be read past the end of any term.
const PADDING_BYTES: usize = 16;

/// A term's place in the buffer, and its position in the text.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Token {
    pub start: u32,
    pub len: u32,
    pub position: u32,
}

impl Token {
    pub fn range(self) -> Range<usize> {
        self.start as usize..self.start as usize + self.len as usize
    }
}

/// The tokens of one text. Reuse it from text to text, and analysis does not allocate.
///
/// Positions never decrease, no term is empty, and none occurs twice at one position.
#[derive(Clone, Debug, Default)]
pub struct Tokens {
    buffer: String,
    /// The first `count` are tokens. The rest is room that needs no initialising again.
    slots: Vec<Token>,
    count: usize,
    position_count: u32,
    /// Where the copy of the text and its padding end.
    copy_end: usize,
    /// Where each term after the copy came from.
    origins: Vec<Origin>,
}

impl Tokens {
    /// Each token's position and term.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (u32, &str)> {
        self.raw().1.iter().map(|token| (token.position, &self.buffer[token.range()]))
    }

    /// The number of tokens.
    pub fn len(&self) -> usize {
        self.count
    }

    /// Whether there is no token.
    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    /// One past the last position used, skipped words included.
    pub fn position_count(&self) -> u32 {
        self.position_count
    }

    /// The buffer and the tokens in it. At least 16 bytes, of any value, follow every term.
    pub(crate) fn raw(&self) -> (&[u8], &[Token]) {
        (self.buffer.as_bytes(), &self.slots[..self.count])
    }

    /// Becomes these terms, each at the position that it comes with.
    pub(crate) fn set<'a>(&mut self, terms: impl ExactSizeIterator<Item = (u32, &'a str)>) {
        self.reset("", false);
        self.reserve(terms.len());
        self.count = terms.len();
        for (slot, (position, term)) in self.slots.iter_mut().zip(terms) {
            *slot = Token { start: self.buffer.len() as u32, len: term.len() as u32, position };
            self.buffer.push_str(term);
        }
        self.pad();
    }

    /// Starts over with a copy of `text`, and a window of zeros after it.
    #[inline]
    pub(super) fn reset(&mut self, text: &str, lowercase: bool) {
        self.buffer.clear();
        self.origins.clear();
        self.buffer.push_str(text);
        self.buffer.push_str(zeros::<WINDOW_BYTES>());
        if lowercase {
            // Whole vectors only: a scalar tail would cost more than the padding does.
            self.buffer[..text.len().next_multiple_of(32)].make_ascii_lowercase();
        }
        (self.count, self.position_count, self.copy_end) = (0, 0, self.buffer.len());
    }

    #[inline]
    pub(super) fn pad(&mut self) {
        if self.buffer.len() > self.copy_end {
            self.buffer.push_str(zeros::<PADDING_BYTES>());
        }
    }

    /// Adds the word at `range` of the buffer, at the next position.
    #[inline]
    pub(super) fn push_word(&mut self, range: Range<usize>) {
        if !range.is_empty() {
            self.position_count += 1;
            self.push_alongside(range);
        }
    }

    /// Adds the whole text as one term, even if it is empty.
    pub(super) fn push_whole(&mut self, len: usize) {
        self.position_count += 1;
        self.push_alongside(0..len);
    }

    /// Adds the term at `range` of the buffer, at the position of the last word.
    #[inline]
    pub(super) fn push_alongside(&mut self, range: Range<usize>) {
        if range.len() <= MAX_TERM_BYTES {
            self.reserve(1);
            let (start, len) = (range.start as u32, range.len() as u32);
            self.slots[self.count] = Token { start, len, position: self.position_count - 1 };
            self.count += 1;
        }
    }

    /// Adds a word for each run of ones in `mask`, whose bits stand for the bytes from `base` on.
    /// The top bit has to be clear.
    #[inline]
    pub(super) fn push_runs(&mut self, base: usize, mask: u64) {
        // Writing a fixed number of slots, needed or not, spares a mispredicted branch: a window
        // of prose seldom has more words than this.
        const BATCH: usize = 12;
        const MOST_SLOTS: usize = (WINDOW_BYTES / 2).next_multiple_of(BATCH);
        // Keeps the masks from being zero, which would cost a test for each slot.
        const TOP: u64 = 1 << 63;
        self.reserve(MOST_SLOTS);
        let (mut starts, mut ends) = (mask & !(mask << 1), !mask & (mask << 1));
        let (run_count, mut position) = (starts.count_ones(), self.position_count);
        for batch in self.slots[self.count..][..MOST_SLOTS].as_chunks_mut::<BATCH>().0 {
            if starts == 0 {
                break;
            }
            for slot in batch {
                let (start, end) = ((starts | TOP).trailing_zeros(), (ends | TOP).trailing_zeros());
                *slot = Token { start: base as u32 + start, len: end - start, position };
                position += 1;
                starts &= starts.wrapping_sub(1);
                ends &= ends.wrapping_sub(1);
            }
        }
        self.count += run_count as usize;
        self.position_count += run_count;
    }

    /// Lets `write` add what it makes of the buffer's `source`, and returns where that lies.
    pub(super) fn append(
        &mut self,
        source: Range<usize>,
        write: impl FnOnce(&mut String),
    ) -> Range<usize> {
        let start = self.buffer.len();
        write(&mut self.buffer);
        let (made, source) =
            (start as u32..self.buffer.len() as u32, source.start as u32..source.end as u32);
        self.origins.push(Origin { made, source });
        start..self.buffer.len()
    }

    pub(super) fn origins(&self) -> &[Origin] {
        &self.origins
    }

    /// Makes each term the piece of `text` that it came from.
    pub(super) fn restore_case(&mut self, text: &str) {
        let offsets: Vec<_> = self.offsets().collect();
        for (token, range) in self.slots.iter_mut().zip(offsets) {
            (token.start, token.len) = (range.start as u32, range.len() as u32);
        }
        self.buffer.replace_range(..text.len(), text);
    }

    /// Lets `filter` change each term, and keeps those for which it returns true.
    pub(super) fn rewrite(&mut self, mut filter: impl FnMut(&mut String) -> bool) {
        let (mut kept, mut term) = (0, String::with_capacity(64));
        for index in 0..self.count {
            let mut token = self.slots[index];
            term.clear();
            term.push_str(self.text(token.range()));
            if !filter(&mut term) || term.len() > MAX_TERM_BYTES {
                continue;
            }
            if term != self.text(token.range()) {
                let made = self.append(token.range(), |buffer| buffer.push_str(&term));
                (token.start, token.len) = (made.start as u32, made.len() as u32);
            }
            self.slots[kept] = token;
            kept += 1;
        }
        self.count = kept;
        self.pad();
    }

    pub(super) fn text(&self, range: Range<usize>) -> &str {
        &self.buffer[range]
    }

    /// Removes each token whose bytes lie within those of a neighbour.
    #[inline]
    pub(super) fn drop_paired_characters(&mut self) {
        // Pairs are never in the copy of the text.
        if self.buffer.len() == self.copy_end {
            return;
        }
        let (mut kept, mut previous) = (0, Token::default());
        for index in 0..self.count {
            let token = self.slots[index];
            let within = |other: &Token| {
                other.start <= token.start && token.range().end <= other.range().end
            };
            if !within(&previous) && !self.raw().1.get(index + 1).is_some_and(within) {
                self.slots[kept] = token;
                kept += 1;
            }
            previous = token;
        }
        self.count = kept;
    }

    #[inline]
    fn reserve(&mut self, more: usize) {
        if self.slots.len() < self.count + more {
            self.slots.resize(self.count + more + 64, Token::default());
        }
    }
}

fn zeros<const N: usize>() -> &'static str {
    const {
        match str::from_utf8(&[0; N]) {
            Ok(zeros) => zeros,
            Err(_) => unreachable!(),
        }
    }
}
