//! Selects the largest of many values by counting, which needs no heap and no branches.

use super::vector::Vector;
use super::{filled, sixteen_at};

const MAX_BISECTIONS: usize = 14;

/// How many `values` are `least` or more. They are whole vectors, and below 2^31.
#[inline(always)]
fn count_at_least<V: Vector>(values: &[u32], least: u32) -> usize {
    let mut count = 0;
    for vector in values.as_chunks().0 {
        count += V::load(vector).at_least(V::splat(least)).count_ones() as usize;
    }
    count
}

/// Keeps the best `wanted` scores of `floor` or more, with their documents, and maybe a few more.
/// Returns a floor for the last of those.
#[inline(always)]
pub(super) fn cut<V: Vector>(
    scores: &mut Vec<u32>,
    docs: &mut Vec<u32>,
    wanted: usize,
    floor: u32,
) -> u32 {
    let total = scores.len();
    let (mut low, mut high) = (u32::MAX, 0);
    for &score in scores.iter() {
        (low, high) = (low.min(score), high.max(score));
    }
    scores.resize(total.next_multiple_of(16), 0);
    docs.resize(scores.len(), 0);
    low = low.max(floor);
    for _ in 0..MAX_BISECTIONS {
        if low >= high {
            break;
        }
        let middle = high - (high - low) / 2;
        let count = count_at_least::<V>(scores, middle);
        if count >= wanted {
            low = middle
        } else {
            high = middle - 1
        }
        if (wanted..=wanted + wanted / 16).contains(&count) {
            break;
        }
    }
    let mut len = 0;
    for index in (0..total).step_by(16) {
        let kept =
            V::load(sixteen_at(scores, index)).at_least(V::splat(low)) & filled(total - index);
        for list in [&mut *scores, docs] {
            V::load(sixteen_at(list, index)).compress(kept, sixteen_at(list, len));
        }
        len += kept.count_ones() as usize;
    }
    scores.truncate(len);
    docs.truncate(len);
    let mut least = u32::MAX;
    for &score in scores.iter() {
        least = least.min(score);
    }
    if len >= wanted { least } else { floor }
}

/// The largest value from `low` to `high` that `nth` of `bytes` reach, or else `low`.
#[inline(always)]
pub(super) fn nth_largest_byte<V: Vector>(
    bytes: &[[u8; 64]],
    nth: usize,
    mut low: u8,
    mut high: u8,
) -> u8 {
    while low < high {
        let middle = high - (high - low) / 2;
        let mut count = 0;
        for blocks in bytes.chunks(u8::MAX.into()) {
            let mut counts = [0_u8; 64];
            for block in blocks {
                for index in 0..64 {
                    counts[index] += u8::from(block[index] >= middle);
                }
            }
            count += usize::from(counts.iter().map(|&count| u16::from(count)).sum::<u16>());
        }
        if count >= nth { low = middle } else { high = middle - 1 }
    }
    low
}
