//! Reads term frequencies, and where each document's positions start.
//!
//! A container has one bit per occurrence, set where a document starts. A document's start and the
//! next one's are therefore two neighbouring set bits, found from the sample before them.

use super::vector::Vector;
use super::{Batch, Container, Lanes, Padded};

/// The occurrences of a batch's documents in one container.
#[derive(Default)]
pub(crate) struct Spans {
    /// The index of each document's first occurrence.
    pub starts: Lanes,
    pub tfs: Lanes,
    /// The starts of a whole range of ranks.
    range: Lanes<RANGE_RANKS>,
}

/// Decoding a whole range pays while it has fewer start bits and ranks than this per entry.
const RANGE_COST_PER_ENTRY: usize = 24;
const RANGE_RANKS: usize = 16384;
const _: () = assert!((Batch::LIMIT + 256) * RANGE_COST_PER_ENTRY / 2 + 128 <= RANGE_RANKS);

/// The samples of a container, and its start bits.
#[derive(Clone, Copy)]
pub(super) struct Starts<'a> {
    /// Begins one sample early, where the sample of rank 0 would be.
    samples: Padded<'a>,
    sample_bytes: usize,
    shift: u8,
    pub bits: Padded<'a>,
}

impl<'a> Starts<'a> {
    #[inline(always)]
    pub fn new(container: &Container<'a>) -> Self {
        let (body, sample_bytes) = (container.set.body, container.shape().sample_bytes() as usize);
        let samples = body.from((container.samples_at as usize).saturating_sub(sample_bytes));
        Self {
            samples,
            sample_bytes,
            shift: container.shift,
            bits: body.from(container.starts_at as usize),
        }
    }

    /// The start of the last sampled rank up to `rank`.
    #[inline(always)]
    pub fn sampled(self, rank: usize) -> usize {
        let sample = rank >> self.shift;
        let repeats =
            self.samples.u32(sample * self.sample_bytes) & (!0 >> (32 - 8 * self.sample_bytes));
        (sample << self.shift) + (repeats & u32::from(sample != 0).wrapping_neg()) as usize
    }

    /// The start and tf of the document that is `skip` after the one starting at `bit`.
    #[cold]
    fn scan(self, bit: usize, skip: u32) -> (u32, u32) {
        let (mut skip, mut start) = (skip, None);
        for at in (bit / 8..self.bits.len()).step_by(8) {
            let mut word = self.bits.u64(at) & !0 << bit.saturating_sub(8 * at);
            while word != 0 {
                let found = (8 * at) as u32 + word.trailing_zeros();
                match start {
                    Some(start) => return (start, found - start),
                    None if skip == 0 => start = Some(found),
                    None => skip -= 1,
                }
                word &= word - 1;
            }
        }
        (0, 0)
    }
}

/// Fills `out` for entries that are tagged with their ranks in `container`.
#[inline(always)]
pub(super) fn spans<V: Vector>(container: &Container, ranked: &Batch, out: &mut Spans) {
    let (docs, occurrences) = (container.set.len as usize, container.occurrences as usize);
    if docs == occurrences {
        for index in (0..ranked.len).step_by(16) {
            (V::load(ranked.entries.at(index)) >> 16).store(out.starts.at_mut(index));
            V::splat(1).store(out.tfs.at_mut(index));
        }
        return;
    }
    let starts = Starts::new(container);
    let [first, last] =
        [0, ranked.len.saturating_sub(1)].map(|index| ranked.entries[index] as usize >> 16);
    let range_cost = last.saturating_sub(first) * (occurrences + docs);
    if ranked.len >= 8 && range_cost < RANGE_COST_PER_ENTRY * ranked.len * docs {
        return from_range::<V>(starts, [first, last], ranked, out);
    }
    let bits = out.starts.first_mut(ranked.len);
    for (bit, &entry) in bits.iter_mut().zip(ranked.entries()) {
        *bit = starts.sampled(entry as usize >> 16) as u32;
    }
    let slots = bits.iter_mut().zip(out.tfs.first_mut(ranked.len)).zip(ranked.entries());
    if container.shift == 0 {
        for ((start, tf), &entry) in slots {
            let next = (entry as usize >> 16) + 1;
            let end = if next < docs { starts.sampled(next) } else { occurrences };
            *tf = (end as u32).wrapping_sub(*start);
        }
        return;
    }
    for ((start, tf), &entry) in slots {
        let (bit, skip) = (*start as usize, entry >> 16 & ((1 << container.shift) - 1));
        let pair = V::two_ones(starts.bits.u64(bit / 8) >> (bit % 8), skip);
        let (own, next) = (pair.trailing_zeros(), (pair & pair.wrapping_sub(1)).trailing_zeros());
        (*start, *tf) =
            if next < 64 { (start.wrapping_add(own), next - own) } else { starts.scan(bit, skip) };
    }
}

/// Decodes the starts of all ranks from `first` to one past `last`, and picks the batch's.
#[inline(always)]
fn from_range<V: Vector>(
    starts: Starts,
    [first, last]: [usize; 2],
    ranked: &Batch,
    out: &mut Spans,
) {
    let (bit, base) = (starts.sampled(first), first >> starts.shift << starts.shift);
    let (mut at, mut decoded) = (bit / 8, 0);
    let mut word = starts.bits.u64(at) & !0 << (bit % 8);
    while base + decoded <= last + 1 && at < starts.bits.len() {
        V::store_ones(word, 8 * at as u32, out.range.at_mut(decoded));
        decoded += word.count_ones() as usize;
        at += 8;
        word = starts.bits.u64(at);
    }
    for index in (0..ranked.len).step_by(16) {
        let [low, high] = [index, ranked.len.min(index + 16) - 1]
            .map(|index| (ranked.entries[index] as usize >> 16).wrapping_sub(base));
        let (own, next) = if high.wrapping_sub(low) < 64 {
            let offsets =
                (V::load(ranked.entries.at(index)) >> 16) - V::splat(base.wrapping_add(low) as u32);
            (offsets.pick(out.range.at(low)), offsets.pick(out.range.at(low.wrapping_add(1))))
        } else {
            let pairs = ranked
                .entries
                .at::<16>(index)
                .map(|entry| *out.range.at::<2>((entry as usize >> 16).wrapping_sub(base)));
            (V::load(&pairs.map(|pair| pair[0])), V::load(&pairs.map(|pair| pair[1])))
        };
        own.store(out.starts.at_mut(index));
        (next - own).store(out.tfs.at_mut(index));
    }
}
