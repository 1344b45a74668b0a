//! One AVX-512 register.
//!
//! Every `unsafe` block here is sound for the same two reasons. This type is only used by the
//! kernels that `table` hands out after checking the processor's features. And each load or store
//! goes through a reference to an array of its size, or a [`Padded`] with its offset clamped.
#![allow(unsafe_code, clippy::undocumented_unsafe_blocks)]

use std::arch::x86_64::*;

use super::{Avx2, Vector, operators};
use crate::kernels::Padded;

#[derive(Clone, Copy)]
pub(in crate::kernels) struct Avx512(__m512i);

const BYTE_INDEXES: [u8; 64] = {
    let (mut indexes, mut index) = ([0; 64], 0);
    while index < 64 {
        indexes[index] = index as u8;
        index += 1;
    }
    indexes
};

operators! { Avx512, a, b:
    Add<Self>::add => Self(unsafe { _mm512_add_epi32(a.0, b.0) });
    Sub<Self>::sub => Self(unsafe { _mm512_sub_epi32(a.0, b.0) });
    Mul<Self>::mul => Self(unsafe { _mm512_mullo_epi32(a.0, b.0) });
    BitAnd<Self>::bitand => Self(unsafe { _mm512_and_si512(a.0, b.0) });
    BitOr<Self>::bitor => Self(unsafe { _mm512_or_si512(a.0, b.0) });
    BitXor<Self>::bitxor => Self(unsafe { _mm512_xor_si512(a.0, b.0) });
    Shl<u32>::shl => Self(unsafe { _mm512_sllv_epi32(a.0, Self::splat(b).0) });
    Shr<u32>::shr => Self(unsafe { _mm512_srlv_epi32(a.0, Self::splat(b).0) });
}

macro_rules! float_methods {
    ($($method:ident => $intrinsic:ident),*) => {$(
        #[inline(always)]
        fn $method(self, other: Self) -> Self {
            Self(unsafe { _mm512_castps_si512($intrinsic(self.floats(), other.floats())) })
        }
    )*};
}

impl Avx512 {
    #[inline(always)]
    fn floats(self) -> __m512 {
        unsafe { _mm512_castsi512_ps(self.0) }
    }

    /// The four vectors at the start of `bytes`.
    #[inline(always)]
    fn table(bytes: Padded) -> [__m512i; 4] {
        unsafe { std::mem::transmute(*bytes.load::<256>(0)) }
    }

    #[inline(always)]
    fn pick_among(self, [a, b, c, d]: [__m512i; 4]) -> Self {
        let [low, high] = unsafe {
            [_mm512_permutex2var_epi32(a, self.0, b), _mm512_permutex2var_epi32(c, self.0, d)]
        };
        self.if_less(Self::splat(32), Self(low), Self(high))
    }

    /// The indexes of the set bits of `word`, sixteen to a vector.
    #[inline(always)]
    fn ones(word: u64) -> [Self; 4] {
        unsafe {
            let bytes = _mm512_maskz_compress_epi8(word, Self::from_u32s(&BYTE_INDEXES).0);
            [
                Self(_mm512_cvtepu8_epi32(_mm512_castsi512_si128(bytes))),
                Self(_mm512_cvtepu8_epi32(_mm512_extracti32x4_epi32::<1>(bytes))),
                Self(_mm512_cvtepu8_epi32(_mm512_extracti32x4_epi32::<2>(bytes))),
                Self(_mm512_cvtepu8_epi32(_mm512_extracti32x4_epi32::<3>(bytes))),
            ]
        }
    }
}

impl Vector for Avx512 {
    float_methods!(fadd => _mm512_add_ps, fsub => _mm512_sub_ps, fmul => _mm512_mul_ps, fdiv => _mm512_div_ps);

    #[inline(always)]
    fn splat(value: u32) -> Self {
        Self(unsafe { _mm512_set1_epi32(value as i32) })
    }

    #[inline(always)]
    fn load(values: &[u32; 16]) -> Self {
        Self(unsafe { _mm512_loadu_si512(values.as_ptr().cast()) })
    }

    #[inline(always)]
    fn store(self, out: &mut [u32; 16]) {
        unsafe { _mm512_storeu_si512(out.as_mut_ptr().cast(), self.0) }
    }

    #[inline(always)]
    fn compress(self, mask: u16, out: &mut [u32; 16]) {
        // Compressing straight to memory is microcoded on Zen 4.
        Self(unsafe { _mm512_maskz_compress_epi32(mask, self.0) }).store(out);
    }

    #[inline(always)]
    fn from_u8s(bytes: &[u8; 16]) -> Self {
        Self(unsafe { _mm512_cvtepu8_epi32(_mm_loadu_si128(bytes.as_ptr().cast())) })
    }

    #[inline(always)]
    fn from_u16s(bytes: &[u8; 32]) -> Self {
        Self(unsafe { _mm512_cvtepu16_epi32(_mm256_loadu_si256(bytes.as_ptr().cast())) })
    }

    #[inline(always)]
    fn from_u32s(bytes: &[u8; 64]) -> Self {
        Self(unsafe { _mm512_loadu_si512(bytes.as_ptr().cast()) })
    }

    #[inline(always)]
    fn gather(bytes: Padded, offsets: Self) -> Self {
        let limit = Self::splat(bytes.len().min(i32::MAX as usize) as u32);
        Self(unsafe {
            _mm512_i32gather_epi32::<1>(_mm512_min_epu32(offsets.0, limit.0), bytes.as_ptr().cast())
        })
    }

    #[inline(always)]
    fn at_least(self, other: Self) -> u16 {
        unsafe { _mm512_cmpge_epi32_mask(self.0, other.0) }
    }

    #[inline(always)]
    fn equals(self, other: Self) -> u16 {
        unsafe { _mm512_cmpeq_epi32_mask(self.0, other.0) }
    }

    #[inline(always)]
    fn if_less(self, other: Self, then: Self, otherwise: Self) -> Self {
        Self(unsafe { _mm512_mask_blend_epi32(self.at_least(other), then.0, otherwise.0) })
    }

    #[inline(always)]
    fn shift_each(self, counts: Self) -> Self {
        Self(unsafe { _mm512_srlv_epi32(self.0, (counts & Self::splat(31)).0) })
    }

    #[inline(always)]
    fn count_ones(self) -> Self {
        Self(unsafe { _mm512_popcnt_epi32(self.0) })
    }

    #[inline(always)]
    fn to_float(self) -> Self {
        Self(unsafe { _mm512_castps_si512(_mm512_cvtepi32_ps(self.0)) })
    }

    #[inline(always)]
    fn to_int(self) -> Self {
        Self(unsafe { _mm512_cvttps_epi32(self.floats()) })
    }

    #[inline(always)]
    fn swap_lanes(self, bit: u32) -> Self {
        Self(unsafe { _mm512_permutexvar_epi32((Self::iota() ^ Self::splat(bit)).0, self.0) })
    }

    #[inline(always)]
    fn add_products(self, unsigned: Self, signed: Self) -> Self {
        Self(unsafe { _mm512_dpbusd_epi32(self.0, unsigned.0, signed.0) })
    }

    #[inline(always)]
    fn look_up(self, table: Padded) -> Self {
        let [a, b, c, d] = Self::table(table);
        let [low, high] = unsafe {
            [_mm512_permutex2var_epi8(a, self.0, b), _mm512_permutex2var_epi8(c, self.0, d)]
        };
        self.if_less(Self::splat(128), Self(low), Self(high)) & Self::splat(0xff)
    }

    #[inline(always)]
    fn look_up_words(self, words: Padded, first: usize, last: usize) -> Self {
        if last.wrapping_sub(first) >= 64 {
            return Self::gather(words, self << 2);
        }
        (self - Self::splat(first as u32)).pick_among(Self::table(words.from(4 * first)))
    }

    #[inline(always)]
    fn pick(self, values: &[u32; 64]) -> Self {
        self.pick_among(unsafe { std::mem::transmute::<[u32; 64], [__m512i; 4]>(*values) })
    }

    #[inline(always)]
    fn bits_at(self, bytes: Padded, _width: usize) -> Self {
        let (words, word) = (Self::from_u32s(bytes.load(0)).0, self >> 5);
        unsafe {
            let low = _mm512_permutexvar_epi32(word.0, words);
            let high = _mm512_permutexvar_epi32((word + Self::splat(1)).0, words);
            Self(_mm512_shrdv_epi32(low, high, self.0))
        }
    }

    #[inline(always)]
    fn find_u8(bytes: &[u8; 32], wanted: u8) -> u32 {
        Avx2::find_u8(bytes, wanted)
    }

    #[inline(always)]
    fn find_u16(bytes: &[u8; 64], wanted: u16) -> u32 {
        unsafe {
            _mm512_cmpeq_epi16_mask(Self::from_u32s(bytes).0, _mm512_set1_epi16(wanted as i16))
        }
    }

    #[inline(always)]
    fn among_bytes(needles: &[u8; 16], bytes: &[u8; 16], len: usize) -> u32 {
        Avx2::among_bytes(needles, bytes, len)
    }

    #[inline(always)]
    fn among_bits(needles: &[u8; 16], bits: &[u8; 32]) -> u32 {
        unsafe {
            let needles = _mm_loadu_si128(needles.as_ptr().cast());
            let indexes = _mm256_castsi128_si256(_mm_srli_epi16::<3>(needles));
            let bytes = _mm256_permutexvar_epi8(indexes, _mm256_loadu_si256(bits.as_ptr().cast()));
            _mm_test_epi8_mask(_mm256_castsi256_si128(bytes), Avx2::bit_in_byte(needles)).into()
        }
    }

    #[inline(always)]
    fn store_ones(word: u64, base: u32, out: &mut [u32; 64]) {
        for (bits, out) in Self::ones(word).into_iter().zip(out.as_chunks_mut().0) {
            (bits + Self::splat(base)).store(out);
        }
    }

    #[inline(always)]
    fn store_ranked_ones(word: u64, wanted: u64, base: u32, out: &mut [u32; 64]) {
        let (bits, ranks) = (Self::ones(wanted), Self::ones(unsafe { _pext_u64(wanted, word) }));
        let out = out.as_chunks_mut().0;
        ((ranks[0] << 16 | bits[0]) + Self::splat(base)).store(&mut out[0]);
        if wanted.count_ones() > 16 {
            for part in 1..4 {
                ((ranks[part] << 16 | bits[part]) + Self::splat(base)).store(&mut out[part]);
            }
        }
    }

    #[inline(always)]
    fn two_ones(word: u64, skip: u32) -> u64 {
        Avx2::two_ones(word, skip)
    }
}
