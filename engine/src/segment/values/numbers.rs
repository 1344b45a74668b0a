//! The codes of a segment's numbers: steps from the smallest, or places in a sorted table.

use std::cmp::Ordering;
use std::ops::{Bound, Range};

use super::{Coded, Numbered, ValueColumn};
use crate::encoding::{Put, Reader};
use crate::segment::packed::Column;
use crate::segment::pages::Extent;
use crate::segment::{PageWriter, PagedFile};
use crate::{Bounds, Number, Result};

/// How numbers are coded.
#[derive(Clone, Copy)]
pub(crate) enum NumberCodes {
    /// Integers: `base + step * code`.
    Steps { base: i64, step: u64 },
    /// A double for each code, and what an integer has beyond its double.
    Table { start: u64, excesses: Column },
}

impl NumberCodes {
    /// Gives each of `values` its code, and writes the table if one is needed.
    pub fn write(file: &mut PageWriter, mut values: Vec<Numbered>) -> Result<(Self, Vec<Coded>)> {
        let coded = |value: &Numbered, code: u64| u64::from(value.address()) << 32 | code;
        if let Some((base, step)) = steps(&values) {
            let code =
                |value: &Numbered| value.number().as_i64().unwrap_or(base).abs_diff(base) / step;
            let codes = values.iter().map(|value| coded(value, code(value))).collect();
            return Ok((Self::Steps { base, step }, codes));
        }
        values.sort_unstable();
        let (start, mut excesses, mut codes) = (file.position(), Vec::new(), Vec::new());
        for equal in values.chunk_by(|a, b| a.number() == b.number()) {
            let (floor, excess) = equal[0].number().parts();
            file.append(&floor.to_le_bytes())?;
            codes.extend(equal.iter().map(|value| coded(value, excesses.len() as u64)));
            excesses.push(excess);
        }
        let excesses = Column::write(file, excesses.len(), |code| Ok(excesses[code].into()))?;
        Ok((Self::Table { start, excesses }, codes))
    }

    /// `None` stands for keywords.
    pub(super) fn encode(coding: Option<&Self>, out: &mut Vec<u8>) {
        match coding {
            None => out.push(0),
            Some(Self::Steps { base, step }) => {
                out.push(1);
                out.extend([base.to_le_bytes(), step.to_le_bytes()].as_flattened());
            }
            Some(Self::Table { start, excesses }) => {
                out.push(2);
                out.put_varint(*start);
                excesses.encode(out);
            }
        }
    }

    pub(super) fn decode(reader: &mut Reader, codes: u32) -> Option<Option<Self>> {
        Some(Some(match reader.u8()? {
            0 => return Some(None),
            1 => {
                let (base, step) = (reader.u64()? as i64, reader.u64().filter(|&step| step > 0)?);
                base.checked_add_unsigned(step.checked_mul(u64::from(codes) - 1)?)?;
                Self::Steps { base, step }
            }
            2 => Self::Table { start: reader.varint()?, excesses: Column::decode(reader, codes)? },
            _ => return None,
        }))
    }

    pub(super) fn bytes(self, codes: u32) -> u64 {
        match self {
            Self::Steps { .. } => 0,
            Self::Table { excesses, .. } => 8 * u64::from(codes) + excesses.bytes(),
        }
    }
}

/// The smallest value and the largest common step, if all are integers and the steps are few enough.
fn steps(values: &[Numbered]) -> Option<(i64, u64)> {
    let first = values.first()?.number().as_i64()?;
    let (mut low, mut high, mut step) = (first, first, 0);
    for value in values {
        let integer = value.number().as_i64()?;
        (low, high) = (low.min(integer), high.max(integer));
        let mut other = integer.abs_diff(first);
        while step != 1 && other != 0 {
            (step, other) = (other, step % other);
        }
    }
    let step = step.max(1);
    (high.abs_diff(low) / step < ValueColumn::MAX_CODES.into()).then_some((low, step))
}

/// Turns a column's codes into numbers, and back.
#[derive(Clone, Copy)]
pub(crate) struct Numbers<'a> {
    pub coding: NumberCodes,
    pub codes: u32,
    pub(super) file: &'a PagedFile,
}

impl<'a> Numbers<'a> {
    /// The double of each code, if all are doubles and the table is small enough to read whole.
    pub fn doubles(&self) -> Result<Option<&'a [[u8; 8]]>> {
        const MAX_CODES: u32 = 1 << 18;
        Ok(match self.coding {
            NumberCodes::Table { start, excesses }
                if excesses.is_zero() && self.codes <= MAX_CODES =>
            {
                Some(self.file.read(Extent::new(start, 8 * u64::from(self.codes)))?.as_chunks().0)
            }
            _ => None,
        })
    }

    /// The number of a code, which is below `codes`.
    #[inline(always)]
    pub fn get(&self, code: u32) -> Result<Number> {
        match self.coding {
            NumberCodes::Steps { base, step } => {
                Ok(base.wrapping_add_unsigned(step * u64::from(code)).into())
            }
            NumberCodes::Table { start, excesses } => {
                let entry = Extent::new(start + 8 * u64::from(code), 8);
                let floor = f64::from_bits(self.file.padded(entry)?.u64(0));
                let excess = if excesses.is_zero() { 0 } else { excesses.get(self.file, code)? };
                match floor.is_finite() {
                    true => Ok(Number::from_parts(floor, excess as u16)),
                    false => Err(self.file.malformed("a table of numbers", start)),
                }
            }
        }
    }

    /// The code of a number, or an empty range where it would be.
    pub fn codes_of(&self, number: Number) -> Result<Range<u32>> {
        let (mut low, mut high) = (0, self.codes);
        while low < high {
            let middle = low.midpoint(high);
            match self.get(middle)?.cmp(&number) {
                Ordering::Less => low = middle + 1,
                Ordering::Equal => return Ok(middle..middle + 1),
                Ordering::Greater => high = middle,
            }
        }
        Ok(low..low)
    }

    /// The codes of the numbers within bounds.
    pub fn codes_in(&self, (low, high): Bounds<Number>) -> Result<Range<u32>> {
        let start = match low {
            Bound::Included(number) => self.codes_of(number)?.start,
            Bound::Excluded(number) => self.codes_of(number)?.end,
            Bound::Unbounded => 0,
        };
        Ok(start..match high {
            Bound::Included(number) => self.codes_of(number)?.end,
            Bound::Excluded(number) => self.codes_of(number)?.start,
            Bound::Unbounded => self.codes,
        })
    }

    /// Whether each number is larger than the one before it.
    pub(super) fn ascend(&self) -> Result<bool> {
        let mut before = None;
        for code in 0..if matches!(self.coding, NumberCodes::Table { .. }) { self.codes } else { 0 }
        {
            let number = Some(self.get(code)?);
            if std::mem::replace(&mut before, number) >= number {
                return Ok(false);
            }
        }
        Ok(true)
    }
}
