//! Numbers the terms of one field in the order of their first appearance.
//!
//! Looking a token up is the inner loop of indexing, and mostly a wait for memory. So the table is
//! our own: a short term is its own key, and the slots of many tokens are requested at once.

use std::hash::BuildHasher;

use foldhash::fast::RandomState;

use crate::analysis::Token;
use crate::kernels::prefetch;
use crate::strings::Strings;

/// Terms of up to this many bytes are their own keys. The key of a longer one is its hash.
const INLINE_BYTES: usize = 11;
const LONG: u32 = u32::MAX;
/// How many tokens are looked up together.
pub(super) const GROUP: usize = 32;

#[derive(Clone, Copy, Default)]
struct Slot {
    head: u64,
    /// Three more bytes and the length plus one, or `LONG`. It is 0 in an empty slot.
    tail: u32,
    number: u32,
}

#[derive(Default)]
pub(super) struct Vocabulary {
    pub terms: Strings,
    /// A power of two of them, at most half full, probed linearly.
    slots: Vec<Slot>,
    hasher: RandomState,
}

impl Vocabulary {
    pub fn memory(&self) -> usize {
        self.terms.memory() + size_of::<Slot>() * self.slots.len()
    }

    pub fn into_terms(self) -> Strings {
        self.terms
    }

    /// Writes the numbers of up to `GROUP` tokens of `bytes`, which goes on for sixteen bytes after
    /// each of them.
    #[inline]
    pub fn number(&mut self, bytes: &[u8], tokens: &[Token], numbers: &mut [u32; GROUP]) {
        if 2 * (self.terms.len() + tokens.len()) > self.slots.len() {
            self.grow(tokens.len());
        }
        let (mut wanted, mask) = ([Slot::default(); GROUP], self.slots.len() - 1);
        for (wanted, token) in wanted.iter_mut().zip(tokens) {
            *wanted = self.key(&bytes[token.start as usize..], token.len as usize);
            prefetch(&self.slots[wanted.number as usize & mask]);
        }
        for ((wanted, token), number) in wanted.iter().zip(tokens).zip(numbers) {
            let term = || &bytes[token.start as usize..][..token.len as usize];
            let mut index = wanted.number as usize;
            *number = loop {
                let slot = &mut self.slots[index & mask];
                let same_key = (slot.head ^ wanted.head) | u64::from(slot.tail ^ wanted.tail) == 0;
                if same_key && (slot.tail != LONG || self.terms.get(slot.number as usize) == term())
                {
                    break slot.number;
                }
                if slot.tail == 0 {
                    *slot = Slot { number: self.terms.len() as u32, ..*wanted };
                    self.terms.push(term());
                    break slot.number;
                }
                index += 1;
            };
        }
    }

    /// The key of the first `len` of `bytes`, with its hash in place of a number.
    #[inline(always)]
    fn key(&self, bytes: &[u8], len: usize) -> Slot {
        const MASKS: [u128; INLINE_BYTES + 1] = {
            let (mut masks, mut len) = ([0; _], 0);
            while len <= INLINE_BYTES {
                masks[len] = (1 << (8 * len)) - 1;
                len += 1;
            }
            masks
        };
        let (head, tail) = match (MASKS.get(len), bytes.first_chunk()) {
            (Some(mask), Some(window)) => {
                let term = u128::from_le_bytes(*window) & mask;
                (term as u64, (term >> 64) as u32 | (len as u32 + 1) << 24)
            }
            _ => (self.hasher.hash_one(&bytes[..len]), LONG),
        };
        Slot { head, tail, number: self.hash(head, tail) }
    }

    #[inline(always)]
    fn hash(&self, head: u64, tail: u32) -> u32 {
        self.hasher.hash_one(u128::from(head) | u128::from(tail) << 64) as u32
    }

    /// Early terms are the common ones, so they are moved first and get their own slots.
    #[cold]
    fn grow(&mut self, more: usize) {
        let mut filled = vec![Slot::default(); self.terms.len()];
        for slot in std::mem::take(&mut self.slots).into_iter().filter(|slot| slot.tail != 0) {
            filled[slot.number as usize] = slot;
        }
        self.slots = vec![Slot::default(); (2 * (filled.len() + more)).next_power_of_two()];
        let mask = self.slots.len() - 1;
        for slot in filled {
            let mut index = self.hash(slot.head, slot.tail) as usize & mask;
            while self.slots[index].tail != 0 {
                index = (index + 1) & mask;
            }
            self.slots[index] = slot;
        }
    }
}
