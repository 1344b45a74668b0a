//! Sixteen 32-bit lanes, and the few byte and bit operations that kernels need beside them.
//!
//! Every implementation gives the same bits, floating point included: there is no fused
//! multiply-add and no approximate reciprocal. The provided methods are the portable ones.

#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "x86_64")]
mod avx512;
mod portable;

use std::array::from_fn;
use std::ops::{Add, BitAnd, BitOr, BitXor, Mul, Shl, Shr, Sub};

pub(super) use portable::Portable;
#[cfg(target_arch = "x86_64")]
pub(super) use {avx2::Avx2, avx512::Avx512};

use super::{Padded, low_bits, ones};

const IOTA: [u32; 16] = [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15];

/// The operators wrap, and treat lanes as unsigned. A mask has one bit per lane.
pub(super) trait Vector:
    Copy
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + BitAnd<Output = Self>
    + BitOr<Output = Self>
    + BitXor<Output = Self>
    + Shl<u32, Output = Self>
    + Shr<u32, Output = Self>
{
    fn splat(value: u32) -> Self;
    fn load(values: &[u32; 16]) -> Self;
    fn store(self, out: &mut [u32; 16]);
    /// Stores the lanes in `mask` at the front of `out`, and anything after them.
    fn compress(self, mask: u16, out: &mut [u32; 16]);
    fn from_u8s(bytes: &[u8; 16]) -> Self;
    fn from_u16s(bytes: &[u8; 32]) -> Self;
    fn from_u32s(bytes: &[u8; 64]) -> Self;
    /// Four bytes from each offset.
    fn gather(bytes: Padded, offsets: Self) -> Self;

    /// Compares as signed numbers.
    fn at_least(self, other: Self) -> u16;
    fn equals(self, other: Self) -> u16;
    /// `then` where this is less than `other` as a signed number, and `otherwise` elsewhere.
    fn if_less(self, other: Self, then: Self, otherwise: Self) -> Self;
    /// Shifts each lane right by its own count, modulo 32.
    fn shift_each(self, counts: Self) -> Self;
    fn count_ones(self) -> Self;

    /// Signed integers as the bits of floats.
    fn to_float(self) -> Self;
    /// Truncates floats from 0 up to 2^31. Others give anything.
    fn to_int(self) -> Self;
    fn fadd(self, other: Self) -> Self;
    fn fsub(self, other: Self) -> Self;
    fn fmul(self, other: Self) -> Self;
    fn fdiv(self, other: Self) -> Self;

    #[inline(always)]
    fn iota() -> Self {
        Self::load(&IOTA)
    }

    #[inline(always)]
    fn float(value: f32) -> Self {
        Self::splat(value.to_bits())
    }

    #[inline(always)]
    fn to_array(self) -> [u32; 16] {
        let mut values = [0; 16];
        self.store(&mut values);
        values
    }

    /// Each lane changes places with the one whose number differs in `bit`, which is 1, 2, 4 or 8.
    #[inline(always)]
    fn swap_lanes(self, bit: u32) -> Self {
        let lanes = self.to_array();
        Self::load(&from_fn(|lane| lanes[(lane ^ bit as usize) % 16]))
    }

    /// Adds to each lane the products of its four `unsigned` and its four `signed` bytes.
    #[inline(always)]
    fn add_products(self, unsigned: Self, signed: Self) -> Self {
        // Pairs of 16-bit products are what every processor has a vector instruction for.
        let [unsigned, signed] = [unsigned, signed].map(Self::to_array);
        let half = |shift: u32, lane: usize| {
            let [a, b] = [unsigned[lane] >> shift & 0x00ff_00ff, signed[lane] << (8 - shift)];
            let product = |a: u32, b: u32| i32::from(a as i16) * i32::from(b as i16 >> 8);
            product(a, b) + product(a >> 16, b >> 16)
        };
        self + Self::load(&from_fn(|lane| (half(0, lane) + half(8, lane)) as u32))
    }

    /// The same, where no `unsigned` byte is above 128, and no `signed` one is -128.
    #[inline(always)]
    fn add_small_products(self, unsigned: Self, signed: Self) -> Self {
        self.add_products(unsigned, signed)
    }

    /// The places of batch entries.
    #[inline(always)]
    fn places(self) -> Self {
        self & Self::splat(0xffff)
    }

    /// `table[lane]` for lanes below 256.
    #[inline(always)]
    fn look_up(self, table: Padded) -> Self {
        Self::gather(table, self) & Self::splat(0xff)
    }

    /// `words[lane]` for lanes that lie between `first` and `last`, and anything for the others.
    #[inline(always)]
    fn look_up_words(self, words: Padded, _first: usize, _last: usize) -> Self {
        Self::gather(words, self << 2)
    }

    /// `values[lane]` for lanes below 64, and anything for the others.
    #[inline(always)]
    fn pick(self, values: &[u32; 64]) -> Self {
        Self::load(&self.to_array().map(|index| values[index as usize % 64]))
    }

    /// The 32 bits from each lane's bit offset. Lane `i` is `i * width` bits after lane 0, which is
    /// in the first byte, and `width` is below 32.
    #[inline(always)]
    fn bits_at(self, bytes: Padded, _width: usize) -> Self {
        Self::load(&self.to_array().map(|bit| (bytes.u64(bit as usize / 8) >> (bit % 8)) as u32))
    }

    /// Which of `bytes` equal `wanted`.
    #[inline(always)]
    fn find_u8(bytes: &[u8; 32], wanted: u8) -> u32 {
        mask_of::<32>(|index| bytes[index] == wanted)
    }

    /// Which of 32 numbers equal `wanted`.
    #[inline(always)]
    fn find_u16(bytes: &[u8; 64], wanted: u16) -> u32 {
        mask_of::<32>(|index| u16::from_le_bytes(bytes.as_chunks().0[index]) == wanted)
    }

    /// Which of `needles` are among the first `len` of `bytes`.
    #[inline(always)]
    fn among_bytes(needles: &[u8; 16], bytes: &[u8; 16], len: usize) -> u32 {
        let found = bytes.iter().take(len).fold([false; 16], |found, &byte| {
            from_fn(|index| found[index] | (needles[index] == byte))
        });
        mask_of::<16>(|index| found[index])
    }

    /// Which of `needles` are the indexes of set bits.
    #[inline(always)]
    fn among_bits(needles: &[u8; 16], bits: &[u8; 32]) -> u32 {
        mask_of::<16>(|index| {
            bits[usize::from(needles[index] >> 3)] >> (needles[index] & 7) & 1 == 1
        })
    }

    /// Stores `base + bit` for each set bit of `word`.
    #[inline(always)]
    fn store_ones(word: u64, base: u32, out: &mut [u32; 64]) {
        out.iter_mut()
            .zip(ones(word))
            .for_each(|(slot, bit)| *slot = base.wrapping_add(bit as u32));
    }

    /// Stores `base + bit + (rank in word << 16)` for each set bit of `wanted`, a part of `word`.
    #[inline(always)]
    fn store_ranked_ones(word: u64, wanted: u64, base: u32, out: &mut [u32; 64]) {
        for (slot, bit) in out.iter_mut().zip(ones(wanted)) {
            let rank = (word & ((1 << bit) - 1)).count_ones();
            *slot = base.wrapping_add(rank << 16 | bit as u32);
        }
    }

    /// Keeps two set bits of `word`, after skipping `skip`, which is below 64.
    #[inline(always)]
    fn two_ones(word: u64, skip: u32) -> u64 {
        let clear_lowest = |word: u64| word & word.wrapping_sub(1);
        let rest = (0..skip).fold(word, |word, _| clear_lowest(word));
        rest ^ clear_lowest(clear_lowest(rest))
    }
}

#[inline(always)]
fn mask_of<const N: usize>(test: impl Fn(usize) -> bool) -> u32 {
    // Eight flags at a time: the multiplication gathers the low bit of each byte in the top byte.
    let flags: [u8; N] = from_fn(|index| test(index).into());
    let groups = flags.as_chunks().0.iter().enumerate().map(|(group, &flags)| {
        ((u64::from_le_bytes(flags).wrapping_mul(0x0102_0408_1020_4080) >> 56) as u32)
            << (8 * group)
    });
    groups.sum::<u32>() & low_bits(N)
}

/// Implements the operators of a vector type, given an expression in `a` and `b` for each.
macro_rules! operators {
    ($vector:ty, $a:ident, $b:ident: $($name:ident<$other:ty>::$method:ident => $body:expr;)*) => {$(
        impl std::ops::$name<$other> for $vector {
            type Output = Self;

            #[inline(always)]
            fn $method(self, $b: $other) -> Self {
                let $a = self;
                $body
            }
        }
    )*};
}
use operators;
