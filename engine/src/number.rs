//! One ordered type for every number that a field can hold.

use std::fmt;

use serde::{Deserialize, Serialize};

const SIGN: u64 = 1 << 63;
/// Whole numbers up to this size are doubles.
const EXACT_DOUBLES: u128 = 1 << 53;

/// A finite double or a 64-bit integer, exactly. Numbers compare by value, whichever they were
/// made from. A date is its milliseconds since 1970, and a boolean is 0 or 1.
// The largest double that is at most the number, as bits that sort as it does, and then 16 bits
// for what a large integer has beyond that.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "Written", into = "Written")]
pub struct Number(u128);

impl Number {
    /// `None` unless `value` is finite. The two zeros are one number.
    #[inline]
    pub fn from_f64(value: f64) -> Option<Self> {
        value.is_finite().then(|| Self::from_parts(value, 0))
    }

    /// Reads decimal text: exactly if it is an integer of 64 bits, and else as the nearest double.
    pub fn parse(text: &str) -> Option<Self> {
        let digits = text.strip_suffix(".0").unwrap_or(text);
        match digits.parse::<i128>() {
            Ok(integer) if integer.unsigned_abs() >> 64 == 0 => Some(Self::from_integer(integer)),
            _ => Self::from_f64(text.parse().ok()?),
        }
    }

    /// The nearest double.
    #[inline]
    pub fn as_f64(self) -> f64 {
        let (floor, excess) = self.parts();
        floor + f64::from(excess)
    }

    /// The number, if it is whole and fits.
    #[inline]
    pub fn as_i64(self) -> Option<i64> {
        let (floor, excess) = self.parts();
        let fits = (-(SIGN as f64)..SIGN as f64).contains(&floor) && floor as i64 as f64 == floor;
        (floor as i64).checked_add(excess.into()).filter(|_| fits)
    }

    #[inline]
    fn from_integer(integer: i128) -> Self {
        if integer.unsigned_abs() <= EXACT_DOUBLES {
            return Self::from_parts(integer as i64 as f64, 0);
        }
        let nearest = integer as f64;
        let floor = if nearest as i128 > integer { nearest.next_down() } else { nearest };
        Self::from_parts(floor, (integer - floor as i128) as u16)
    }

    #[inline]
    pub(crate) fn from_parts(floor: f64, excess: u16) -> Self {
        let bits = (floor + 0.0).to_bits();
        let ordered = if bits & SIGN == 0 { bits | SIGN } else { !bits };
        Self(u128::from(ordered) << 16 | u128::from(excess))
    }

    /// The largest double that is at most the number, and the rest.
    #[inline]
    pub(crate) fn parts(self) -> (f64, u16) {
        let ordered = (self.0 >> 16) as u64;
        (f64::from_bits(if ordered & SIGN == 0 { !ordered } else { ordered ^ SIGN }), self.0 as u16)
    }

    /// Eighty bits that sort as the numbers do.
    #[inline]
    pub(crate) fn bits(self) -> u128 {
        self.0
    }

    #[inline]
    pub(crate) fn from_bits(bits: u128) -> Self {
        Self(bits)
    }
}

/// A number as it is serialized, where a small integer takes little room.
#[derive(Serialize, Deserialize)]
enum Written {
    Integer(i64),
    Parts(f64, u16),
}

impl From<Number> for Written {
    fn from(number: Number) -> Self {
        let (floor, excess) = number.parts();
        number.as_i64().map_or(Self::Parts(floor, excess), Self::Integer)
    }
}

impl TryFrom<Written> for Number {
    type Error = &'static str;

    fn try_from(written: Written) -> Result<Self, Self::Error> {
        match written {
            Written::Integer(integer) => Ok(integer.into()),
            Written::Parts(floor, excess) if floor.is_finite() => {
                Ok(Self::from_parts(floor, excess))
            }
            Written::Parts(..) => Err("not a finite number"),
        }
    }
}

impl From<i64> for Number {
    #[inline]
    fn from(integer: i64) -> Self {
        Self::from_integer(integer.into())
    }
}

/// Valid JSON, which [`Number::parse`] reads back as the same number.
impl fmt::Display for Number {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self.parts() {
            (floor, excess) if floor.fract() == 0.0 && floor.abs() < 2.0 * SIGN as f64 => {
                write!(out, "{}", floor as i128 + i128::from(excess))
            }
            (floor, _) => write!(out, "{floor:?}"),
        }
    }
}

impl fmt::Debug for Number {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, out)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn integers_and_doubles_sort_together_and_print_as_they_were_read() {
        let ascending = "-1e300 -9223372036854775808 -9223372036854775807 -9007199254740993 -9.99 \
            -5e-324 0 0.1 10 9007199254740992 9007199254740993 9223372036854775807 \
            18446744073709551615 1e300";
        let numbers: Vec<_> = ascending.split(' ').filter_map(Number::parse).collect();
        assert!(numbers.is_sorted_by(|a, b| a < b));
        for (number, text) in numbers.iter().zip(ascending.split(' ')) {
            assert_eq!((number.to_string().as_str(), number.as_i64()), (text, text.parse().ok()));
            assert_eq!(Ok(number.as_f64()), text.parse());
        }
        assert_eq!(Number::parse("-0.0"), Some(0.into()));
        assert_eq!(["1e999", "NaN", "inf", ""].map(Number::parse), [None; 4]);
    }
}
