//! Finds the vectors whose codes let them reach a floor. `format-spec/vectors.md` has the layouts.

use super::{integer_sum, splat_codes};
use crate::kernels::vector::Vector;
use crate::kernels::{ones, prefetch};

/// The blocks of heads that are stored together, stage after stage.
pub(crate) const TILE_BLOCKS: usize = 64;
/// The bytes of a record after its codes.
pub(crate) const RECORD_TAIL: usize = 12;
/// How many cache lines ahead a scan asks for.
const AHEAD: usize = 48;

/// A row, and the most that it may gain. Candidates order by that.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Candidate(u64);

impl Candidate {
    #[inline(always)]
    pub fn new(gain: f32, row: u32) -> Self {
        let bits = gain.to_bits();
        Self(u64::from(bits ^ ((bits as i32 >> 31) as u32 | 1 << 31)) << 32 | u64::from(row))
    }

    #[inline(always)]
    pub fn row(self) -> u32 {
        self.0 as u32
    }

    #[inline(always)]
    pub fn gain(self) -> f32 {
        let key = (self.0 >> 32) as u32;
        f32::from_bits(key ^ ((!key as i32 >> 31) as u32 | 1 << 31))
    }

    #[inline(always)]
    pub fn reaches(self, floor: f32) -> bool {
        self >= Self::new(floor, 0)
    }
}

#[inline(always)]
fn reaching<V: Vector>(gains: V, floor: f32) -> u16 {
    gains.fsub(V::float(floor)).at_least(V::splat(0))
}

#[inline(always)]
fn nominate<V: Vector>(gains: V, mask: u16, rows: &[u8; 64], out: &mut Vec<Candidate>) {
    let (gains, rows) = (gains.to_array(), rows.as_chunks().0);
    for lane in ones(mask.into()) {
        let (gain, row) = (f32::from_bits(gains[lane % 16]), u32::from_le_bytes(rows[lane % 16]));
        out.push(Candidate::new(gain, row));
    }
}

/// A query as the sketches of one list meet it.
pub(crate) struct SketchQuery<'a> {
    /// For each word of signs and each bit of a byte, the codes of those four dimensions.
    pub codes: &'a [[[u8; 4]; 8]],
    /// A sketch gains `base + bias + scale * (lift + step * sum of the codes of its set bits)`.
    pub base: f32,
    pub lift: f32,
    pub step: f32,
}

/// Adds the candidates among blocks of sketches, and meanwhile starts loading from `next` on.
#[inline(always)]
pub(in crate::kernels) fn sift_sketches<V: Vector>(
    query: &SketchQuery,
    blocks: &[u8],
    next: &[u8],
    floor: f32,
    out: &mut Vec<Candidate>,
) {
    let (lines, words, mut ahead) = (blocks.as_chunks::<64>().0, query.codes.len(), AHEAD);
    for block in lines.chunks_exact(words + 3) {
        for line in ahead..ahead + block.len() {
            prefetch(match line.checked_sub(lines.len().max(AHEAD)) {
                None => blocks.as_ptr().wrapping_add(64 * line),
                Some(line) => next.as_ptr().wrapping_add(64 * line),
            });
        }
        ahead += block.len();
        // Bit `j` of each byte is multiplied where it stands, so sum `j` is `2^j` times too large.
        let mut sums = [V::splat(0); 8];
        for (signs, codes) in block[3..].iter().zip(query.codes) {
            let signs = V::from_u32s(signs);
            for bit in 0..8 {
                let set = signs & V::splat(0x0101_0101 << bit);
                sums[bit] = sums[bit].add_small_products(set, splat_codes(codes[bit]));
            }
        }
        // Doubling at each step leaves all of them 128 times too large.
        let mut sum = V::splat(0);
        for part in sums {
            sum = sum + sum + part;
        }
        let estimate = sum.to_float().fmul(V::float(query.step / 128.0)).fadd(V::float(query.lift));
        let gains = estimate.fmul(V::from_u32s(&block[0])).fadd(V::from_u32s(&block[1]));
        let gains = gains.fadd(V::float(query.base));
        match reaching(gains, floor) {
            0 => {}
            mask => nominate(gains, mask, &block[2], out),
        }
    }
}

/// A query as records meet it.
pub(crate) struct RecordQuery {
    pub codes: Vec<u8>,
    pub step: f32,
    pub sum: i32,
    /// What a record's slack is multiplied by.
    pub reach: f32,
}

/// Adds the candidates among `records`, which are of the rows from `first` on.
#[inline(always)]
pub(in crate::kernels) fn sift_records<V: Vector>(
    query: &RecordQuery,
    records: &[u8],
    first: u32,
    floor: f32,
    out: &mut Vec<Candidate>,
) {
    let (codes, bytes) = (query.codes.as_chunks::<64>().0, query.codes.len() + RECORD_TAIL);
    let is_long = records.len() > bytes;
    for (record, row) in records.chunks_exact(bytes).zip(first..) {
        let ((stored, tail), mut sums) = (record.as_chunks::<64>(), [V::splat(0); 2]);
        for (stored, codes) in stored.iter().zip(codes) {
            prefetch(stored.as_ptr().wrapping_add(usize::from(is_long) * 64 * AHEAD));
            sums = [sums[1], sums[0].add_products(V::from_u32s(stored), V::from_u32s(codes))];
        }
        let product = integer_sum(sums[0] + sums[1]).wrapping_sub(128 * query.sum) as f32;
        let factor = |at: usize| f32::from_le_bytes(tail.as_chunks().0[at]);
        let (step, bias, slack) = (factor(0), factor(1), factor(2));
        let gain = product * step * query.step + bias + slack * query.reach;
        if gain >= floor {
            out.push(Candidate::new(gain, row));
        }
    }
}

/// A query's next 32 leading dimensions.
#[derive(Clone, Copy)]
pub(crate) struct Stage {
    pub codes: [[u8; 4]; 8],
    /// What the stored codes' 128 adds to a product, and what a product of 1 stands for.
    pub excess: i32,
    pub step: f32,
    /// The length of all that comes after them.
    pub rest: f32,
}

/// A query as heads meet it.
pub(crate) struct HeadQuery {
    pub stages: Vec<Stage>,
    /// What a head's slack is multiplied by.
    pub reach: f32,
}

/// Adds the candidates in a `tile` of heads. A block is dropped at the first stage that rules out
/// all of it. If the tile `is_cold`, those that stay have their next stage loaded at once.
#[inline(always)]
pub(in crate::kernels) fn sift_heads<V: Vector>(
    query: &HeadQuery,
    tile: &[u8],
    is_cold: bool,
    floor: f32,
    out: &mut Vec<Candidate>,
) {
    let lines = tile.as_chunks::<64>().0;
    let count = (lines.len() / (3 + 9 * query.stages.len())).clamp(1, TILE_BLOCKS);
    let ((starts, lines), mut sums) = (lines.split_at(2 * count), [V::splat(0); TILE_BLOCKS]);
    for (sum, [bias, slack]) in sums.iter_mut().zip(starts.as_chunks().0) {
        prefetch(bias.as_ptr().wrapping_add(64 * AHEAD));
        prefetch(slack.as_ptr().wrapping_add(64 * AHEAD));
        *sum = V::from_u32s(slack).fmul(V::float(query.reach)).fadd(V::from_u32s(bias));
    }
    let (stages, rows) = lines.split_at(9 * count * query.stages.len());
    let mut live = u64::MAX >> (64 - count);
    for (number, (stage, blocks)) in query.stages.iter().zip(stages.chunks(9 * count)).enumerate() {
        let (blocks, is_last) = (blocks.as_chunks::<9>().0, number + 1 == query.stages.len());
        let (mut codes, Stage { excess, step, rest, .. }) = ([V::splat(0); 8], *stage);
        for (codes, &own) in codes.iter_mut().zip(&stage.codes) {
            *codes = splat_codes(own);
        }
        for index in ones(std::mem::take(&mut live)) {
            let (block, mut products) = (&blocks[index], [V::splat(0); 2]);
            for word in 0..8 {
                let stored = V::from_u32s(&block[word]);
                products[word % 2] = products[word % 2].add_products(stored, codes[word]);
            }
            let product = (products[0] + products[1] - V::splat(excess as u32)).to_float();
            let sum = &mut sums[index % TILE_BLOCKS];
            *sum = sum.fadd(product.fmul(V::float(step)));
            let gains = sum.fadd(V::from_u32s(&block[8]).fmul(V::float(rest)));
            let mask = reaching(gains, floor);
            live |= u64::from(mask != 0) << index;
            if is_last && mask != 0 {
                nominate(gains, mask, &rows[index], out);
            } else if is_cold {
                let next = block.as_ptr().wrapping_add(usize::from(mask != 0) * 9 * count);
                (0..9).for_each(|line| prefetch(next.wrapping_add(line)));
                if number == 0 {
                    (0..9).for_each(|line| prefetch(block.as_ptr().wrapping_add(AHEAD + line)));
                }
            }
        }
    }
}
