//! Matches a phrase: lists the positions of its rarest word, and tests them against each other word.

use super::vector::Vector;
use super::{Batch, Lanes, Padded, Spans, filled, sixteen_at};

/// The places where a phrase may still be: for each, a document of a batch and the position of the
/// phrase's first-tested word in it.
#[derive(Default)]
pub(crate) struct Matches {
    /// Indexes in the batch, ascending. Both lists have room for one more vector.
    owners: Vec<u32>,
    positions: Vec<u32>,
    len: usize,
}

impl Matches {
    /// Keeps the documents of `batch` that have a match left, and counts their matches.
    pub fn regroup(&mut self, batch: &mut Batch, counts: &mut Lanes) {
        let (mut len, mut previous, mut count) = (0_usize, u32::MAX, 0);
        for owner in &mut self.owners[..self.len] {
            let is_new = *owner != previous;
            (len, previous) = (len + usize::from(is_new), *owner);
            count = if is_new { 1 } else { count + 1 };
            counts[len - 1] = count;
            batch.entries[len - 1] = batch.entries[previous as usize];
            *owner = len as u32 - 1;
        }
        batch.len = len;
    }
}

/// The positions of one container.
#[derive(Clone, Copy)]
struct Positions<'a, V> {
    bytes: Padded<'a>,
    width: usize,
    offsets: V,
    mask: u32,
}

impl<'a, V: Vector> Positions<'a, V> {
    #[inline(always)]
    fn new(bytes: Padded<'a>, width: u8) -> Self {
        Self {
            bytes,
            width: width.into(),
            offsets: V::iota() * V::splat(width.into()),
            mask: (1 << width) - 1,
        }
    }

    #[inline(always)]
    fn sixteen(self, index: usize) -> V {
        let bit = index * self.width;
        (self.offsets + V::splat(bit as u32 % 8)).bits_at(self.bytes.from(bit / 8), self.width)
            & V::splat(self.mask)
    }

    #[inline(always)]
    fn one(self, index: usize) -> i32 {
        let bit = index * self.width;
        ((self.bytes.u64(bit / 8) >> (bit % 8)) as u32 & self.mask) as i32
    }

    /// The most positions that one document can have here, which bounds the work on damaged spans.
    #[inline(always)]
    fn capacity(self) -> usize {
        (8 * self.bytes.len()).checked_div(self.width).unwrap_or(1)
    }
}

/// Starts `matches` with every position of the first `len` spans.
#[inline(always)]
pub(super) fn expand<V: Vector>(
    positions: Padded,
    width: u8,
    spans: &Spans,
    len: usize,
    matches: &mut Matches,
) {
    let positions = Positions::<V>::new(positions, width);
    let total: usize = spans.tfs.first(len).iter().map(|&tf| tf as usize).sum();
    matches.len = 0;
    if total > positions.capacity().max(len) {
        return;
    }
    if matches.owners.len() < total + 16 {
        matches.owners.resize(total + 16, 0);
        matches.positions.resize(total + 16, 0);
    }
    let (owners, listed, mut at) = (&mut matches.owners[..], &mut matches.positions[..], 0);
    for owner in 0..len {
        let (mut start, end) = (spans.starts[owner] as usize, at + spans.tfs[owner] as usize);
        loop {
            positions.sixteen(start).store(sixteen_at(listed, at));
            V::splat(owner as u32).store(sixteen_at(owners, at));
            (start, at) = (start + 16, at + 16);
            if at >= end {
                break;
            }
        }
        at = end;
    }
    matches.len = total;
}

/// Keeps the matches that have this container's word `distance` after their position.
#[inline(always)]
pub(super) fn verify<V: Vector>(
    positions: Padded,
    width: u8,
    spans: &Spans,
    distance: i32,
    matches: &mut Matches,
) {
    const MISSED: u32 = 1 << 31;
    let positions = Positions::<V>::new(positions, width);
    for (&owner, position) in matches.owners[..matches.len].iter().zip(&mut matches.positions) {
        let wanted = (*position as i32).wrapping_add(distance);
        let (mut start, mut left) =
            (spans.starts[owner as usize] as usize, spans.tfs[owner as usize] as usize);
        while left > 16 {
            let half = left / 2;
            start +=
                std::hint::select_unpredictable(positions.one(start + half) <= wanted, half, 0);
            left -= half;
        }
        let found = positions.sixteen(start).equals(V::splat(wanted as u32)) & filled(left);
        *position |= u32::from(found).wrapping_sub(1) & MISSED;
    }
    let mut len = 0;
    for index in (0..matches.len).step_by(16) {
        let kept = V::load(sixteen_at(&mut matches.positions, index)).at_least(V::splat(0))
            & filled(matches.len - index);
        for list in [&mut matches.owners, &mut matches.positions] {
            V::load(sixteen_at(list, index)).compress(kept, sixteen_at(list, len));
        }
        len += kept.count_ones() as usize;
    }
    matches.len = len;
}
