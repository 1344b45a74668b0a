//! Plain arrays, which the compiler turns into whatever vectors the target has.

use std::array::from_fn;

use super::{Vector, mask_of, operators};
use crate::kernels::Padded;

#[derive(Clone, Copy)]
pub(in crate::kernels) struct Portable([u32; 16]);

impl Portable {
    #[inline(always)]
    fn map(self, f: impl Fn(u32) -> u32) -> Self {
        Self(from_fn(|lane| f(self.0[lane])))
    }

    #[inline(always)]
    fn zip(self, other: Self, f: impl Fn(u32, u32) -> u32) -> Self {
        Self(from_fn(|lane| f(self.0[lane], other.0[lane])))
    }

    #[inline(always)]
    fn zip_floats(self, other: Self, f: impl Fn(f32, f32) -> f32) -> Self {
        self.zip(other, |a, b| f(f32::from_bits(a), f32::from_bits(b)).to_bits())
    }
}

operators! { Portable, a, b:
    Add<Self>::add => a.zip(b, u32::wrapping_add);
    Sub<Self>::sub => a.zip(b, u32::wrapping_sub);
    Mul<Self>::mul => a.zip(b, u32::wrapping_mul);
    BitAnd<Self>::bitand => a.zip(b, u32::bitand);
    BitOr<Self>::bitor => a.zip(b, u32::bitor);
    BitXor<Self>::bitxor => a.zip(b, u32::bitxor);
    Shl<u32>::shl => a.map(|lane| lane.shl(b));
    Shr<u32>::shr => a.map(|lane| lane.shr(b));
}

impl Vector for Portable {
    #[inline(always)]
    fn splat(value: u32) -> Self {
        Self([value; 16])
    }

    #[inline(always)]
    fn load(values: &[u32; 16]) -> Self {
        Self(*values)
    }

    #[inline(always)]
    fn store(self, out: &mut [u32; 16]) {
        *out = self.0;
    }

    #[inline(always)]
    fn compress(self, mask: u16, out: &mut [u32; 16]) {
        let mut len = 0;
        for lane in 0..16 {
            out[len % 16] = self.0[lane];
            len += usize::from(mask >> lane & 1);
        }
    }

    #[inline(always)]
    fn from_u8s(bytes: &[u8; 16]) -> Self {
        Self(from_fn(|lane| bytes[lane].into()))
    }

    #[inline(always)]
    fn from_u16s(bytes: &[u8; 32]) -> Self {
        Self(from_fn(|lane| u16::from_le_bytes(bytes.as_chunks().0[lane]).into()))
    }

    #[inline(always)]
    fn from_u32s(bytes: &[u8; 64]) -> Self {
        Self(from_fn(|lane| u32::from_le_bytes(bytes.as_chunks().0[lane])))
    }

    #[inline(always)]
    fn gather(bytes: Padded, offsets: Self) -> Self {
        offsets.map(|offset| bytes.u32(offset as usize))
    }

    #[inline(always)]
    fn at_least(self, other: Self) -> u16 {
        mask_of::<16>(|lane| self.0[lane] as i32 >= other.0[lane] as i32) as u16
    }

    #[inline(always)]
    fn equals(self, other: Self) -> u16 {
        mask_of::<16>(|lane| self.0[lane] == other.0[lane]) as u16
    }

    #[inline(always)]
    fn if_less(self, other: Self, then: Self, otherwise: Self) -> Self {
        let less = self.zip(other, |a, b| u32::from((a as i32) < b as i32).wrapping_neg());
        otherwise ^ ((otherwise ^ then) & less)
    }

    #[inline(always)]
    fn shift_each(self, counts: Self) -> Self {
        self.zip(counts, u32::wrapping_shr)
    }

    #[inline(always)]
    fn count_ones(self) -> Self {
        self.map(u32::count_ones)
    }

    #[inline(always)]
    fn to_float(self) -> Self {
        self.map(|lane| (lane as i32 as f32).to_bits())
    }

    #[inline(always)]
    fn to_int(self) -> Self {
        self.map(|lane| f32::from_bits(lane) as i32 as u32)
    }

    #[inline(always)]
    fn fadd(self, other: Self) -> Self {
        self.zip_floats(other, |a, b| a + b)
    }

    #[inline(always)]
    fn fsub(self, other: Self) -> Self {
        self.zip_floats(other, |a, b| a - b)
    }

    #[inline(always)]
    fn fmul(self, other: Self) -> Self {
        self.zip_floats(other, |a, b| a * b)
    }

    #[inline(always)]
    fn fdiv(self, other: Self) -> Self {
        self.zip_floats(other, |a, b| a / b)
    }
}
