//! Two AVX2 registers.
//!
//! Every `unsafe` block here is sound for the same two reasons. This type is only used by the
//! kernels that `table` hands out after checking the processor's features. And each load or store
//! goes through a reference to an array of its size, or a [`Padded`] with its offset clamped.
#![allow(unsafe_code, clippy::undocumented_unsafe_blocks)]

use std::arch::x86_64::*;
use std::mem::transmute;

use super::{Vector, operators};
use crate::kernels::Padded;

#[derive(Clone, Copy)]
pub(in crate::kernels) struct Avx2([__m256i; 2]);

/// For each byte, the indexes of its set bits.
static ONES: [[u8; 8]; 256] = {
    let (mut table, mut byte) = ([[0; 8]; 256], 0);
    while byte < 256 {
        let (mut rest, mut len) = (byte as u8, 0);
        while rest != 0 {
            table[byte][len] = rest.trailing_zeros() as u8;
            (rest, len) = (rest & (rest - 1), len + 1);
        }
        byte += 1;
    }
    table
};

/// Evaluates an expression for both halves of the named vectors. A closure would not inherit the
/// kernel's target features.
macro_rules! halves {
    ($($name:ident = $vector:expr),* => $body:expr) => {{
        $(let $name = $vector.0;)*
        unsafe { Avx2([{ $(let $name = $name[0];)* $body }, { $(let $name = $name[1];)* $body }]) }
    }};
}

macro_rules! float_methods {
    ($($method:ident => $intrinsic:ident),*) => {$(
        #[inline(always)]
        fn $method(self, other: Self) -> Self {
            halves!(a = self, b = other =>
                _mm256_castps_si256($intrinsic(_mm256_castsi256_ps(a), _mm256_castsi256_ps(b))))
        }
    )*};
}

operators! { Avx2, a, b:
    Add<Self>::add => halves!(a = a, b = b => _mm256_add_epi32(a, b));
    Sub<Self>::sub => halves!(a = a, b = b => _mm256_sub_epi32(a, b));
    Mul<Self>::mul => halves!(a = a, b = b => _mm256_mullo_epi32(a, b));
    BitAnd<Self>::bitand => halves!(a = a, b = b => _mm256_and_si256(a, b));
    BitOr<Self>::bitor => halves!(a = a, b = b => _mm256_or_si256(a, b));
    BitXor<Self>::bitxor => halves!(a = a, b = b => _mm256_xor_si256(a, b));
    Shl<u32>::shl => halves!(a = a, b = Self::splat(b) => _mm256_sllv_epi32(a, b));
    Shr<u32>::shr => halves!(a = a, b = Self::splat(b) => _mm256_srlv_epi32(a, b));
}

impl Avx2 {
    /// The sign bits.
    #[inline(always)]
    fn mask(self) -> u16 {
        let [low, high] = self.0;
        unsafe {
            (_mm256_movemask_ps(_mm256_castsi256_ps(low))
                | _mm256_movemask_ps(_mm256_castsi256_ps(high)) << 8) as u16
        }
    }

    #[inline(always)]
    fn ones(byte: u8) -> __m256i {
        unsafe { _mm256_cvtepu8_epi32(_mm_loadl_epi64(ONES[usize::from(byte)].as_ptr().cast())) }
    }

    /// Stores eight lanes at `at`, or as far back as fits.
    #[inline(always)]
    fn store_half<const N: usize>(half: __m256i, out: &mut [u32; N], at: u32) {
        unsafe { _mm256_storeu_si256(out[(at as usize).min(N - 8)..].as_mut_ptr().cast(), half) }
    }

    /// `1 << (index & 7)` for sixteen bytes.
    #[inline(always)]
    pub(super) fn bit_in_byte(indexes: __m128i) -> __m128i {
        unsafe {
            let bits = _mm_set1_epi64x(i64::from_le_bytes([1, 2, 4, 8, 16, 32, 64, 128]));
            _mm_shuffle_epi8(bits, _mm_and_si128(indexes, _mm_set1_epi8(7)))
        }
    }
}

impl Vector for Avx2 {
    float_methods!(fadd => _mm256_add_ps, fsub => _mm256_sub_ps, fmul => _mm256_mul_ps, fdiv => _mm256_div_ps);

    #[inline(always)]
    fn splat(value: u32) -> Self {
        Self([unsafe { _mm256_set1_epi32(value as i32) }; 2])
    }

    #[inline(always)]
    fn load(values: &[u32; 16]) -> Self {
        Self(unsafe { transmute::<[u32; 16], [__m256i; 2]>(*values) })
    }

    #[inline(always)]
    fn store(self, out: &mut [u32; 16]) {
        Self::store_half(self.0[0], out, 0);
        Self::store_half(self.0[1], out, 8);
    }

    #[inline(always)]
    fn compress(self, mask: u16, out: &mut [u32; 16]) {
        let [low, high] = mask.to_le_bytes();
        let order = Self([Self::ones(low), Self::ones(high)]);
        let Self([first, second]) =
            halves!(a = self, order = order => _mm256_permutevar8x32_epi32(a, order));
        Self::store_half(first, out, 0);
        Self::store_half(second, out, low.count_ones());
    }

    #[inline(always)]
    fn from_u8s(bytes: &[u8; 16]) -> Self {
        let starts = ([bytes.as_ptr(), bytes[8..].as_ptr()],);
        halves!(start = starts => _mm256_cvtepu8_epi32(_mm_loadl_epi64(start.cast())))
    }

    #[inline(always)]
    fn from_u16s(bytes: &[u8; 32]) -> Self {
        let starts = ([bytes.as_ptr(), bytes[16..].as_ptr()],);
        halves!(start = starts => _mm256_cvtepu16_epi32(_mm_loadu_si128(start.cast())))
    }

    #[inline(always)]
    fn from_u32s(bytes: &[u8; 64]) -> Self {
        Self(unsafe { transmute::<[u8; 64], [__m256i; 2]>(*bytes) })
    }

    #[inline(always)]
    fn gather(bytes: Padded, offsets: Self) -> Self {
        let limit = Self::splat(bytes.len().min(i32::MAX as usize) as u32);
        halves!(offsets = offsets, limit = limit =>
            _mm256_i32gather_epi32::<1>(bytes.as_ptr().cast(), _mm256_min_epu32(offsets, limit)))
    }

    #[inline(always)]
    fn at_least(self, other: Self) -> u16 {
        !halves!(a = self, b = other => _mm256_cmpgt_epi32(b, a)).mask()
    }

    #[inline(always)]
    fn equals(self, other: Self) -> u16 {
        halves!(a = self, b = other => _mm256_cmpeq_epi32(a, b)).mask()
    }

    #[inline(always)]
    fn if_less(self, other: Self, then: Self, otherwise: Self) -> Self {
        halves!(a = self, b = other, then = then, otherwise = otherwise =>
            _mm256_blendv_epi8(otherwise, then, _mm256_cmpgt_epi32(b, a)))
    }

    #[inline(always)]
    fn shift_each(self, counts: Self) -> Self {
        halves!(a = self, counts = (counts & Self::splat(31)) => _mm256_srlv_epi32(a, counts))
    }

    #[inline(always)]
    fn count_ones(self) -> Self {
        let table = Self::load(
            &const { unsafe { transmute([[0_u8, 1, 1, 2, 1, 2, 2, 3, 1, 2, 2, 3, 2, 3, 3, 4]; 4]) } },
        );
        let (low, high) = (self & Self::splat(0x0f0f_0f0f), self >> 4 & Self::splat(0x0f0f_0f0f));
        halves!(table = table, low = low, high = high => {
            let bytes = _mm256_add_epi8(_mm256_shuffle_epi8(table, low), _mm256_shuffle_epi8(table, high));
            _mm256_madd_epi16(_mm256_maddubs_epi16(bytes, _mm256_set1_epi8(1)), _mm256_set1_epi16(1))
        })
    }

    #[inline(always)]
    fn to_float(self) -> Self {
        halves!(a = self => _mm256_castps_si256(_mm256_cvtepi32_ps(a)))
    }

    #[inline(always)]
    fn to_int(self) -> Self {
        halves!(a = self => _mm256_cvttps_epi32(_mm256_castsi256_ps(a)))
    }

    #[inline(always)]
    fn swap_lanes(self, bit: u32) -> Self {
        if bit == 8 {
            return Self([self.0[1], self.0[0]]);
        }
        halves!(a = self, order = (Self::iota() ^ Self::splat(bit)) => _mm256_permutevar8x32_epi32(a, order))
    }

    #[inline(always)]
    fn add_products(self, unsigned: Self, signed: Self) -> Self {
        // Two products of whole bytes would saturate their 16-bit sum.
        let high = unsigned & Self::splat(0x8080_8080);
        self.add_small_products(high, signed).add_small_products(unsigned ^ high, signed)
    }

    #[inline(always)]
    fn add_small_products(self, unsigned: Self, signed: Self) -> Self {
        self + halves!(a = unsigned, b = signed =>
            _mm256_madd_epi16(_mm256_maddubs_epi16(a, b), _mm256_set1_epi16(1)))
    }

    #[inline(always)]
    fn look_up(self, table: Padded) -> Self {
        // A batch ascends, so its lanes are often within sixteen bytes, where a shuffle beats a gather.
        let first = unsafe { _mm256_cvtsi256_si32(self.0[0]) } as u32;
        let index = self - Self::splat(first);
        let bytes = if (index >> 4).equals(Self::splat(0)) == u16::MAX {
            let near = table.load::<16>(first as usize).as_ptr();
            halves!(index = index => _mm256_shuffle_epi8(_mm256_broadcastsi128_si256(_mm_loadu_si128(near.cast())), index))
        } else {
            Self::gather(table, self)
        };
        bytes & Self::splat(0xff)
    }

    #[inline(always)]
    fn pick(self, values: &[u32; 64]) -> Self {
        halves!(index = (self & Self::splat(63)) => _mm256_i32gather_epi32::<4>(values.as_ptr().cast(), index))
    }

    #[inline(always)]
    fn bits_at(self, bytes: Padded, width: usize) -> Self {
        // Eight fields take `width` whole bytes, so both halves use the offsets of the first.
        let starts = ([bytes.load::<32>(0).as_ptr(), bytes.load::<32>(width).as_ptr()],);
        let offsets = Self([self.0[0]; 2]);
        let (word, shift) = (offsets >> 5, offsets & Self::splat(31));
        let (next, rest) = (word + Self::splat(1), Self::splat(32) - shift);
        halves!(start = starts, word = word, next = next, shift = shift, rest = rest => {
            let words = _mm256_loadu_si256(start.cast());
            let low = _mm256_srlv_epi32(_mm256_permutevar8x32_epi32(words, word), shift);
            _mm256_or_si256(low, _mm256_sllv_epi32(_mm256_permutevar8x32_epi32(words, next), rest))
        })
    }

    #[inline(always)]
    fn find_u8(bytes: &[u8; 32], wanted: u8) -> u32 {
        unsafe {
            let bytes = _mm256_loadu_si256(bytes.as_ptr().cast());
            _mm256_movemask_epi8(_mm256_cmpeq_epi8(bytes, _mm256_set1_epi8(wanted as i8))) as u32
        }
    }

    #[inline(always)]
    fn find_u16(bytes: &[u8; 64], wanted: u16) -> u32 {
        let Self([low, high]) = halves!(a = Self::from_u32s(bytes) => _mm256_cmpeq_epi16(a, _mm256_set1_epi16(wanted as i16)));
        unsafe {
            _mm256_movemask_epi8(_mm256_permute4x64_epi64::<0b11_01_10_00>(_mm256_packs_epi16(
                low, high,
            ))) as u32
        }
    }

    #[inline(always)]
    fn among_bytes(needles: &[u8; 16], bytes: &[u8; 16], len: usize) -> u32 {
        unsafe {
            let (needles, bytes) =
                (_mm_loadu_si128(needles.as_ptr().cast()), _mm_loadu_si128(bytes.as_ptr().cast()));
            _mm_cvtsi128_si32(_mm_cmpestrm::<_SIDD_CMP_EQUAL_ANY>(bytes, len as i32, needles, 16))
                as u32
        }
    }

    #[inline(always)]
    fn among_bits(needles: &[u8; 16], bits: &[u8; 32]) -> u32 {
        unsafe {
            let needles = _mm_loadu_si128(needles.as_ptr().cast());
            let [low, high] = transmute::<[u8; 32], [__m128i; 2]>(*bits);
            let index = _mm_and_si128(_mm_srli_epi16::<3>(needles), _mm_set1_epi8(15));
            let bytes = _mm_blendv_epi8(
                _mm_shuffle_epi8(low, index),
                _mm_shuffle_epi8(high, index),
                needles,
            );
            let bit = Self::bit_in_byte(needles);
            _mm_movemask_epi8(_mm_cmpeq_epi8(_mm_and_si128(bytes, bit), bit)) as u32
        }
    }

    #[inline(always)]
    fn store_ones(word: u64, base: u32, out: &mut [u32; 64]) {
        let mut len = 0;
        for (index, byte) in word.to_le_bytes().into_iter().enumerate() {
            let base = Self::splat(base.wrapping_add(8 * index as u32)).0[0];
            Self::store_half(unsafe { _mm256_add_epi32(Self::ones(byte), base) }, out, len);
            len += byte.count_ones();
        }
    }

    #[inline(always)]
    fn store_ranked_ones(word: u64, wanted: u64, base: u32, out: &mut [u32; 64]) {
        // Four at a time, wanted or not, so that the loop seldom mispredicts.
        let (mut bits, mut ranks) = (wanted, unsafe { _pext_u64(wanted, word) });
        for group in out.as_chunks_mut::<4>().0 {
            for slot in group {
                *slot = base.wrapping_add(ranks.trailing_zeros() << 16 | bits.trailing_zeros());
                (bits, ranks) = (bits & bits.wrapping_sub(1), ranks & ranks.wrapping_sub(1));
            }
            if bits == 0 {
                return;
            }
        }
    }

    #[inline(always)]
    fn two_ones(word: u64, skip: u32) -> u64 {
        unsafe { _pdep_u64(3 << skip, word) }
    }
}
