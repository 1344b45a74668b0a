//! Runs an automaton along the keys of a dictionary, through a table of the steps that it has taken.

use foldhash::fast::RandomState;
use indexmap::IndexSet;

use super::dictionary::shared_len;
use crate::query::Automaton;

/// In the table: a step that leads nowhere, and one that has to be computed.
const DEAD: u32 = u32::MAX;
const UNKNOWN: u32 = u32::MAX - 1;
/// The most characters that are foreseen for the first seek. Later ones gain only from one.
const MAX_DESCENT: usize = 64;

/// A text that the automaton can go on from. It may end within a character.
pub(super) struct Trail<'a, A: Automaton> {
    automaton: &'a A,
    states: IndexSet<A::State, RandomState>,
    /// A row of `1 << shift` steps for each state, each of which is the start of another row.
    table: Vec<u32>,
    shift: u32,
    /// Each byte's place in a row. All beyond ASCII have the first, which stays unknown.
    columns: [u8; 256],
    /// The text is the first `len` bytes. For each length there is the row of its whole characters.
    bytes: Vec<u8>,
    rows: Vec<u32>,
    len: usize,
}

impl<'a, A: Automaton> Trail<'a, A> {
    /// It starts as a text that is no greater than the first match.
    pub fn new(automaton: &'a A) -> Self {
        let (mut columns, mut count) = (std::array::from_fn(|byte| u8::from(byte < 0x80)), 2_u8);
        for c in automaton.alphabet().filter(char::is_ascii) {
            if columns[c as usize] == 1 {
                (columns[c as usize], count) = (count, count + 1);
            }
        }
        let shift = u32::from(count).next_power_of_two().ilog2();
        let (states, table, bytes) = Default::default();
        let mut trail =
            Self { automaton, states, table, shift, columns, bytes, rows: vec![0], len: 0 };
        trail.row_of(automaton.start());
        trail.descend(MAX_DESCENT);
        trail
    }

    #[inline(always)]
    pub fn text(&self) -> &[u8] {
        &self.bytes[..self.len]
    }

    /// The edits of the text, if it matches.
    #[inline(always)]
    pub fn accept(&self) -> Option<usize> {
        self.automaton.accept(self.state(self.len), self.text())
    }

    /// Whether a match may have the first `len` bytes of the text, some bytes that were
    /// `refused`, and `byte`. It is one comparison, as the processor cannot foresee its outcome.
    #[inline(always)]
    pub fn may_take(&self, len: usize, refused: usize, byte: u8) -> bool {
        u64::from(self.table[self.cell(self.rows[len], byte)]) + ((refused as u64) << 32)
            < DEAD.into()
    }

    /// Keeps `shared` bytes and adds as many of `added` as it can. Tells whether that is all.
    #[inline(always)]
    pub fn follow(&mut self, shared: usize, added: &[u8]) -> bool {
        if shared + added.len() > self.bytes.len() {
            self.bytes.resize(shared + added.len(), 0);
            self.rows.resize(shared + added.len() + 1, 0);
        }
        let (mut len, mut row) = (shared, self.rows[shared]);
        for &byte in added {
            self.bytes[len] = byte;
            row = match self.table[self.cell(row, byte)] {
                UNKNOWN => self.step(len),
                next => next,
            };
            if row == DEAD {
                break;
            }
            len += 1;
            self.rows[len] = row;
        }
        self.len = len;
        row != DEAD
    }

    /// Becomes as much of `key` as it can, and tells whether that is all.
    #[inline(always)]
    pub fn take(&mut self, key: &[u8]) -> bool {
        let shared = shared_len(self.text(), key);
        self.follow(shared, &key[shared..])
    }

    /// After it could not take `key`, becomes a greater text that is no greater than the next
    /// match. False if there is none.
    #[inline]
    pub fn pass(&mut self, key: &[u8]) -> bool {
        for len in (0..=self.len).rev().filter(|&len| is_start(key[len])) {
            let least = first_character(&key[len..]).and_then(|own| (own..=char::MAX).nth(1));
            if let Some(c) = least.and_then(|c| self.automaton.next_character(self.state(len), c)) {
                self.follow(len, c.encode_utf8(&mut [0; 4]).as_bytes());
                self.descend(1);
                return true;
            }
        }
        false
    }

    /// Adds the least characters that have to follow, so that a seek goes as far as it can.
    #[inline]
    fn descend(&mut self, most: usize) {
        for _ in 0..most {
            match (self.accept(), self.automaton.next_character(self.state(self.len), '\0')) {
                (None, Some(c @ '\u{1}'..)) => {
                    self.follow(self.len, c.encode_utf8(&mut [0; 4]).as_bytes())
                }
                _ => return,
            };
        }
    }

    #[inline(always)]
    fn cell(&self, row: u32, byte: u8) -> usize {
        row as usize + usize::from(self.columns[usize::from(byte)])
    }

    #[inline(always)]
    fn state(&self, len: usize) -> &A::State {
        &self.states[(self.rows[len] >> self.shift) as usize]
    }

    fn row_of(&mut self, state: A::State) -> u32 {
        let number = self.states.insert_full(state).0;
        self.table.resize(self.states.len() << self.shift, UNKNOWN);
        (number << self.shift) as u32
    }

    /// The row after the byte at `at`. A longer character takes its step with its last byte.
    #[inline(never)]
    fn step(&mut self, at: usize) -> u32 {
        let (row, byte) = (self.rows[at], self.bytes[at]);
        let start = (at.saturating_sub(3)..=at).rfind(|&at| is_start(self.bytes[at])).unwrap_or(at);
        let Some(c) = first_character(&self.bytes[start..=at]) else { return row };
        let next = self.automaton.step(self.state(at), c).map_or(DEAD, |next| self.row_of(next));
        if byte.is_ascii() {
            let cell = self.cell(row, byte);
            self.table[cell] = next;
        }
        next
    }
}

#[inline(always)]
fn is_start(byte: u8) -> bool {
    byte & 0xc0 != 0x80
}

#[inline]
fn first_character(text: &[u8]) -> Option<char> {
    match *text.first()? {
        ascii @ ..0x80 => Some(ascii.into()),
        _ => text[..text.len().min(4)].utf8_chunks().next()?.valid().chars().next(),
    }
}
