//! A sum without rounding, so that the order of its terms cannot matter.

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use crate::Number;

const LIMB_BITS: i32 = 40;
/// Limb 0 counts in units of 2 to the minus this. It puts all doubles from 2^-10 up to 2^30 in one
/// limb, so that everyday numbers meet no unpredictable branch.
const BIAS: i32 = 1102;

/// The index of that limb.
const USUAL: i32 = 26;

/// The sum of `value * 2^(LIMB_BITS * index - BIAS)` over its limbs. A term takes 93 bits of a
/// limb, which leaves room for 2^34 of them.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct ExactSum {
    usual: i128,
    /// Further limbs, after their indexes.
    others: Vec<(i32, i128)>,
}

impl ExactSum {
    #[inline(always)]
    pub fn add(&mut self, number: Number) {
        let (floor, excess) = number.parts();
        self.add_doubles([floor]);
        if excess > 0 {
            self.add_integer(excess.into());
        }
    }

    #[inline(always)]
    pub fn add_doubles(&mut self, doubles: impl IntoIterator<Item = f64>) {
        let mut usual = 0;
        for bits in doubles.into_iter().map(f64::to_bits) {
            let exponent = (bits >> 52 & 0x7ff) as i32;
            let magnitude = (bits & ((1 << 52) - 1)) as i64 | i64::from(exponent > 0) << 52;
            let mantissa = i128::from(if bits >> 63 == 1 { -magnitude } else { magnitude });
            let shift = (exponent - 1075 + BIAS - USUAL * LIMB_BITS) as u32;
            match (shift < LIMB_BITS as u32) | (mantissa == 0) {
                true => usual += mantissa * i128::from(1_i64 << (shift % 64)),
                false => self.add_scaled(mantissa, exponent.max(1) - 1075),
            }
        }
        self.usual += usual;
    }

    pub fn add_integer(&mut self, integer: i128) {
        let low = |shift: i32| integer >> shift & ((1 << 50) - 1);
        self.add_scaled(low(0), 0);
        self.add_scaled(low(50), 50);
        self.add_scaled(integer >> 100, 100);
    }

    fn add_scaled(&mut self, mantissa: i128, exponent: i32) {
        let position = (exponent + BIAS) as u32;
        let (index, term) =
            ((position / LIMB_BITS as u32) as i32, mantissa << (position % LIMB_BITS as u32));
        match self.others.iter_mut().find(|limb| limb.0 == index) {
            Some(limb) => limb.1 += term,
            None if term != 0 => self.others.push((index, term)),
            None => {}
        }
    }

    /// Adds a sum that was made elsewhere, unless no numbers can have given it.
    pub fn add_sum(&mut self, other: &Self) -> Option<()> {
        for (index, value) in other.others.iter().copied().chain([(USUAL, other.usual)]) {
            (0..=(BIAS + f64::MAX_EXP) / LIMB_BITS).contains(&index).then_some(())?;
            // The upper part goes to the next limb, so that there is room for any number of columns.
            self.add_scaled(value & ((1 << LIMB_BITS) - 1), LIMB_BITS * index - BIAS);
            self.add_scaled(value >> LIMB_BITS, LIMB_BITS * (index + 1) - BIAS);
        }
        Some(())
    }

    /// The nearest double.
    pub fn round(&self) -> f64 {
        let limbs = self.others.iter().copied().chain([(USUAL, self.usual)]);
        let indexes = limbs.clone().map(|limb| limb.0);
        let (Some(first), Some(last)) = (indexes.clone().min(), indexes.max()) else { return 0.0 };
        // The digits of the sum times `sign`, unless that is negative.
        let digits = |sign: i128| {
            let (mut digits, mut carry) = (SmallVec::<[u128; 8]>::new(), 0);
            for index in first..=last + 3 {
                carry += sign
                    * limbs.clone().filter(|limb| limb.0 == index).map(|limb| limb.1).sum::<i128>();
                digits.push((carry & ((1 << LIMB_BITS) - 1)) as u128);
                carry >>= LIMB_BITS;
            }
            (carry == 0).then_some((sign as f64, digits))
        };
        let (sign, digits) = digits(1).or_else(|| digits(-1)).unwrap_or_default();
        let Some(top) = digits.iter().rposition(|&digit| digit != 0) else { return 0.0 };
        let (rest, leading) = digits[..=top].split_at(top.saturating_sub(2));
        // Three digits are more than a double holds, so the rest only breaks a tie.
        let leading = leading.iter().rfold(0, |bits, digit| bits << LIMB_BITS | digit);
        let rounded = (leading | u128::from(rest.iter().any(|&digit| digit != 0))) as f64;
        let exponent = LIMB_BITS * (first + rest.len() as i32) - BIAS;
        sign * rounded * 2_f64.powi(exponent / 2) * 2_f64.powi(exponent - exponent / 2)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sum_is_the_nearest_double_in_any_order() {
        let mut rng = fastrand::Rng::with_seed(3);
        for (terms, expected) in [
            ("1e308 1e308 -1e308 -1e308 0.1", 0.1),
            ("1e100 1 -1e100 -3", -2.0),
            ("0.1 0.1 0.1 0.1 0.1 0.1 0.1 0.1 0.1 0.1", 1.0),
            ("9007199254740993 -9007199254740992", 1.0),
            ("9007199254740992 1 1e-300", 9_007_199_254_740_994.0),
            ("5e-324 5e-324", 1e-323),
            ("0 -2.5 2.5", 0.0),
        ] {
            let mut terms: Vec<_> = terms.split(' ').filter_map(Number::parse).collect();
            for _ in 0..20 {
                rng.shuffle(&mut terms);
                let mut sum = ExactSum::default();
                terms.iter().for_each(|&term| sum.add(term));
                assert_eq!(sum.round(), expected, "{terms:?}");
            }
        }
    }
}
