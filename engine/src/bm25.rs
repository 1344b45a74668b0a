//! BM25 as Lucene computes it, one-byte lengths included.

/// Lengths below this are stored exactly, and it is added to the larger ones.
pub(crate) const EXACT_LENGTHS: u32 = 24;

/// Cuts a length to one byte: above 24, the excess keeps its four leading bits.
pub(crate) fn length_byte(tokens: u32) -> u8 {
    let Some(excess @ 8..) = tokens.min(i32::MAX as u32).checked_sub(EXACT_LENGTHS) else {
        return tokens as u8;
    };
    let shift = excess.ilog2() - 3;
    (EXACT_LENGTHS + ((shift + 1) << 3 | excess >> shift & 7)) as u8
}

/// The length that a byte stands for.
pub(crate) fn byte_length(byte: u8) -> u32 {
    match u32::from(byte).checked_sub(EXACT_LENGTHS) {
        Some(code @ 8..) => EXACT_LENGTHS + ((8 | code & 7) << ((code >> 3) - 1)),
        _ => byte.into(),
    }
}

/// The weight of a term that `df` of a field's `documents` hold.
pub(crate) fn idf(df: u64, documents: u64) -> f32 {
    (1.0 + (documents.saturating_sub(df) as f64 + 0.5) / (df as f64 + 0.5)).ln() as f32
}

/// What turns a field's length into the constant `K` of `tf / (tf + K)`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Saturation {
    pub k1: f32,
    pub b: f32,
    pub average_length: f32,
}

impl Saturation {
    pub fn new(k1: f32, b: f32, tokens: u64, documents: u64) -> Self {
        Self { k1, b, average_length: (tokens.max(1) as f64 / documents.max(1) as f64) as f32 }
    }

    pub fn at(&self, length_byte: u8) -> f32 {
        self.k1 * ((1.0 - self.b) + self.b * byte_length(length_byte) as f32 / self.average_length)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_byte_stands_for_the_smallest_length_that_gives_it() {
        for byte in 1..=u8::MAX {
            assert_eq!(length_byte(byte_length(byte)), byte);
            assert_eq!(length_byte(byte_length(byte) - 1), byte - 1);
        }
        let cut = |tokens| byte_length(length_byte(tokens));
        assert_eq!([23, 39, 41, 100, 1000].map(cut), [23, 39, 40, 96, 984]);
    }
}
