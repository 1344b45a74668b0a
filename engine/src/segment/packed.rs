//! Integers of one width, packed without gaps, least significant bit first.

use super::pages::{Extent, PageWriter, PagedFile};
use crate::Result;
use crate::encoding::{Put, Reader};

/// The widest value that one eight-byte load holds at any bit offset.
const MAX_WIDTH: u8 = 56;

/// Appends `values` in `width` bits each, padded with zeros to a whole byte.
#[inline]
pub(crate) fn pack(out: &mut Vec<u8>, width: u8, values: impl ExactSizeIterator<Item = u64>) {
    let mut at = out.len();
    let end = at + (values.len() * usize::from(width)).div_ceil(8);
    out.resize(end + 8, 0);
    let (mut pending, mut bits) = (0_u64, 0);
    for value in values {
        pending |= value << bits;
        bits += u32::from(width);
        out[at..at + 8].copy_from_slice(&pending.to_le_bytes());
        at += bits as usize / 8;
        pending >>= bits & !7;
        bits &= 7;
    }
    out.truncate(end);
}

/// The bits that `value` needs.
pub(crate) fn width_of(value: u64) -> u8 {
    (u64::BITS - value.leading_zeros()) as u8
}

/// Where a column of integers is. Each is stored as its excess over the smallest.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Column {
    start: u64,
    len: u32,
    base: u64,
    width: u8,
}

impl Column {
    /// Writes `value(0)` to `value(len - 1)`, asking for each twice.
    pub fn write(
        file: &mut PageWriter,
        len: usize,
        value: impl Fn(usize) -> Result<u64>,
    ) -> Result<Self> {
        /// A multiple of eight, so that each piece ends on a byte.
        const PIECE: usize = 4096;
        let (mut smallest, mut largest) = (u64::MAX, 0);
        for index in 0..len {
            let value = value(index)?;
            (smallest, largest) = (smallest.min(value), largest.max(value));
        }
        let base = smallest.min(largest);
        let width = width_of(largest - base);
        assert!(width <= MAX_WIDTH, "a column's values span {width} bits");
        let start = file.position();
        let (mut values, mut bytes) = (Vec::new(), Vec::new());
        for first in (0..if width == 0 { 0 } else { len }).step_by(PIECE) {
            for index in first..len.min(first + PIECE) {
                values.push(value(index)? - base);
            }
            pack(&mut bytes, width, values.drain(..));
            file.append(&bytes)?;
            bytes.clear();
        }
        Ok(Self { start, len: len as u32, base, width })
    }

    pub fn encode(&self, out: &mut Vec<u8>) {
        out.put_varint(self.start);
        out.put_varint(self.base);
        out.push(self.width);
    }

    pub fn decode(reader: &mut Reader, len: u32) -> Option<Self> {
        let (start, base, width) = (reader.varint()?, reader.varint()?, reader.u8()?);
        (width <= MAX_WIDTH && base >> MAX_WIDTH == 0).then_some(Self { start, len, base, width })
    }

    /// Whether all values are 0.
    #[inline]
    pub fn is_zero(&self) -> bool {
        self.width == 0 && self.base == 0
    }

    pub fn bytes(&self) -> u64 {
        (u64::from(self.len) * u64::from(self.width)).div_ceil(8)
    }

    #[inline]
    pub fn prefetch(&self, file: &PagedFile, index: u32) {
        file.prefetch(self.start + u64::from(index) * u64::from(self.width) / 8);
    }

    #[inline(always)]
    pub fn get(&self, file: &PagedFile, index: u32) -> Result<u64> {
        if index >= self.len {
            return Err(file.malformed("a reference into the column", self.start));
        }
        let (bit, width) = (u64::from(index) * u64::from(self.width), u64::from(self.width));
        let bytes =
            file.padded(Extent::new(self.start + bit / 8, (bit % 8 + width).div_ceil(8)))?;
        Ok(self.base + (bytes.u64(0) >> (bit % 8) & ((1 << width) - 1)))
    }

    /// The values at `first` plus each of `places`, which ascend.
    #[inline]
    pub fn gather(&self, file: &PagedFile, first: u32, places: &[u16]) -> Result<Vec<u64>> {
        let end = u64::from(first) + places.last().map_or(0, |&last| u64::from(last) + 1);
        if end > self.len.into() {
            return Err(file.malformed("a reference into the column", self.start));
        }
        let width = u64::from(self.width);
        let (skipped, shift) = (u64::from(first) * width / 8, u64::from(first) * width % 8);
        let bits = places.iter().map(|&place| shift + u64::from(place) * width);
        let extent = Extent::new(self.start + skipped, (end * width).div_ceil(8) - skipped);
        let bytes = file.padded_parts(extent, bits.clone().map(|bit| Extent::new(bit / 8, 8)))?;
        let value =
            |bit| self.base + (bytes.u64(bit as usize / 8) >> (bit % 8) & ((1 << width) - 1));
        Ok(bits.map(value).collect())
    }

    /// The value at `index`, which has to be below `limit`.
    #[inline(always)]
    pub fn get_below(&self, file: &PagedFile, index: u32, limit: u32) -> Result<u32> {
        match self.get(file, index)? {
            value if value < limit.into() => Ok(value as u32),
            _ => Err(file.malformed("a value of the column", self.start)),
        }
    }
}
