//! Reading and writing the integers and strings that every file is made of.
//!
//! This is the one place where a varint from a file is bounded. A read that does not fit its
//! input or its type gives `None`, which the caller reports as damage.

use varint_rs::{VarintReader, VarintWriter};

/// Nine bytes hold 63 bits, and nothing stored is larger.
const MAX_VARINT_BYTES: usize = 9;

/// Appends values to a buffer.
pub(crate) trait Put {
    fn put_varint(&mut self, value: u64);
    /// Appends a varint length, then the bytes.
    fn put_string(&mut self, bytes: &[u8]);
}

impl Put for Vec<u8> {
    #[inline]
    fn put_varint(&mut self, value: u64) {
        debug_assert!(value < 1 << (7 * MAX_VARINT_BYTES));
        match value {
            ..0x80 => self.push(value as u8),
            _ => self.write_u64_varint(value).expect("a vector takes every write"),
        }
    }

    fn put_string(&mut self, bytes: &[u8]) {
        self.put_varint(bytes.len() as u64);
        self.extend_from_slice(bytes);
    }
}

/// Takes values from the front of a slice.
#[derive(Clone, Copy, Default)]
pub(crate) struct Reader<'a>(pub &'a [u8]);

impl<'a> Reader<'a> {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    #[inline]
    pub fn bytes(&mut self, len: usize) -> Option<&'a [u8]> {
        self.0.split_off(..len)
    }

    #[inline]
    pub fn array<const N: usize>(&mut self) -> Option<[u8; N]> {
        let (head, rest) = self.0.split_first_chunk()?;
        self.0 = rest;
        Some(*head)
    }

    #[inline]
    pub fn u8(&mut self) -> Option<u8> {
        self.array().map(u8::from_le_bytes)
    }

    pub fn u32(&mut self) -> Option<u32> {
        self.array().map(u32::from_le_bytes)
    }

    pub fn u64(&mut self) -> Option<u64> {
        self.array().map(u64::from_le_bytes)
    }

    pub fn f32(&mut self) -> Option<f32> {
        self.array().map(f32::from_le_bytes)
    }

    #[inline(always)]
    pub fn varint(&mut self) -> Option<u64> {
        self.varint_if(true)
    }

    /// A varint if one is `present`, and else 0.
    #[inline(always)]
    pub fn varint_if(&mut self, present: bool) -> Option<u64> {
        // None, one and two bytes are equally common in headers, so no branch tells them apart.
        let pair = match *self.0 {
            [first, second, ..] => [first, second],
            [only] => [only, 0x80],
            [] => [0x80; 2],
        };
        let pair = usize::from(u16::from_le_bytes(pair)) & usize::from(present).wrapping_neg();
        if pair & 0x8080 != 0x8080 {
            let long = pair >> 7 & 1;
            self.0 = self.0.get(usize::from(present) + long..)?;
            return Some((pair & 0x7f | (pair >> 8 << 7) & long.wrapping_neg()) as u64);
        }
        let (value, rest) = Self::long_varint(self.0)?;
        self.0 = rest;
        Some(value)
    }

    fn long_varint(bytes: &[u8]) -> Option<(u64, &[u8])> {
        let window = bytes.len().min(MAX_VARINT_BYTES);
        let mut unread = &bytes[..window];
        let value = unread.read_u64_varint().ok()?;
        Some((value, &bytes[window - unread.len()..]))
    }

    /// A varint that has to fit `T`.
    #[inline(always)]
    pub fn number<T: TryFrom<u64>>(&mut self) -> Option<T> {
        self.varint()?.try_into().ok()
    }

    /// A varint length, then that many bytes.
    #[inline]
    pub fn string(&mut self) -> Option<&'a [u8]> {
        let len = self.number()?;
        self.bytes(len)
    }

    /// A varint count, then that many items. Memory grows with the items read, not the count.
    pub fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> Option<T>) -> Option<Vec<T>> {
        (0..self.varint()?).map(|_| item(self)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn varints_round_trip_at_every_size() {
        let values: Vec<u64> = (0..63).flat_map(|bit| [(1 << bit) - 1, 1 << bit]).collect();
        let mut bytes = Vec::new();
        values.iter().for_each(|&value| bytes.put_varint(value));
        let mut reader = Reader(&bytes);
        assert!(values.iter().all(|&value| reader.varint() == Some(value)));
        assert!(reader.is_empty());
    }

    #[test]
    fn cut_endless_and_oversized_varints_are_refused() {
        assert_eq!(Reader(&[0x80]).varint(), None);
        assert_eq!(Reader(&[0x80; 40]).varint(), None);
        assert_eq!(Reader(&[0x80, 0x80, 0x80, 0x80, 0x80, 0x01]).number::<u32>(), None);
        assert_eq!(Reader(&[0x80, 0x80, 0x80, 0x80, 0x10]).number::<u32>(), None);
    }
}
