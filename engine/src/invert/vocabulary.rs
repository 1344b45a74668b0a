//! Numbers the terms of one field in the order of their first appearance.

use foldhash::HashMap;

use crate::analysis::Token;
use crate::strings::Strings;

/// Terms of up to this many bytes are their own keys, with their length in the last byte.
const INLINE_BYTES: usize = 15;

#[derive(Default)]
pub(super) struct Vocabulary {
    pub terms: Strings,
    short: HashMap<[u64; 2], u32>,
    long: HashMap<Box<[u8]>, u32>,
    long_bytes: usize,
}

impl Vocabulary {
    pub fn memory(&self) -> usize {
        // A table is at most 7/8 full, and its old half is held while it grows.
        self.terms.memory() + 40 * (self.short.capacity() + self.long.capacity()) + self.long_bytes
    }

    pub fn into_terms(self) -> Strings {
        self.terms
    }

    /// The number of a token of `bytes`, which goes on for sixteen bytes after it.
    #[inline(always)]
    pub fn number(&mut self, bytes: &[u8], token: &Token) -> u32 {
        let (bytes, len) = (&bytes[token.start as usize..], token.len as usize);
        if len > INLINE_BYTES {
            return self.long_number(&bytes[..len]);
        }
        let window = u128::from_le_bytes(*bytes.first_chunk().expect("tokens are padded"));
        let key = window & ((1 << (8 * len)) - 1) | (len as u128) << 120;
        let key = [key as u64, (key >> 64) as u64];
        match self.short.get(&key) {
            Some(&number) => number,
            None => self.add_short(key, &bytes[..len]),
        }
    }

    #[inline(never)]
    fn add_short(&mut self, key: [u64; 2], term: &[u8]) -> u32 {
        let number = self.terms.len() as u32;
        self.terms.push(term);
        self.short.insert(key, number);
        number
    }

    #[inline(never)]
    fn long_number(&mut self, term: &[u8]) -> u32 {
        self.long.get(term).copied().unwrap_or_else(|| {
            let number = self.terms.len() as u32;
            self.terms.push(term);
            self.long.insert(term.into(), number);
            self.long_bytes += term.len();
            number
        })
    }
}
