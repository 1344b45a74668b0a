//! Looks a batch of documents up in a set.

use super::vector::Vector;
use super::{Batch, DocSet, Kind, Lanes, filled, low_bits};
use crate::segment::CELL_DOCS;

/// Keeps the entries that are in `set`, or with `members` false those that are not.
#[inline(always)]
pub(super) fn filter<V: Vector>(
    set: &DocSet,
    members: bool,
    batch: &mut Batch,
    scratch: &mut Lanes,
) {
    if set.kind != Kind::Bitmap {
        seek::<V>(*set, batch, scratch);
    }
    let (flip, mut len) = (u16::from(!members).wrapping_neg(), 0);
    for index in (0..batch.len).step_by(16) {
        let found = match set.kind {
            Kind::Bitmap => in_bitmap::<V>(set, batch, index),
            _ => is_odd(V::load(scratch.at(index))),
        };
        let kept = (found ^ flip) & filled(batch.len - index);
        V::load(batch.entries.at(index)).compress(kept, batch.entries.at_mut(len));
        len += kept.count_ones() as usize;
    }
    batch.len = len;
}

/// Writes `rank in set << 16 | index in batch` for each entry that is in `set`.
#[inline(always)]
pub(super) fn probe<V: Vector>(set: &DocSet, batch: &Batch, hits: &mut Batch) {
    // Where most entries miss a bitmap, ranks are only counted for those that hit.
    let sparse_bitmap = set.kind == Kind::Bitmap && set.len < 96 * u32::from(set.cells);
    if !sparse_bitmap {
        seek::<V>(*set, batch, &mut hits.entries);
    }
    let mut len = 0;
    for index in (0..batch.len).step_by(16) {
        let (tags, found) = if sparse_bitmap {
            (V::load(batch.entries.at(index)) << 16, in_bitmap::<V>(set, batch, index))
        } else {
            let results = V::load(hits.entries.at(index));
            (results >> 16 << 16, is_odd(results))
        };
        let found = found & filled(batch.len - index);
        (tags + V::iota() + V::splat(index as u32)).compress(found, hits.entries.at_mut(len));
        len += found.count_ones() as usize;
    }
    hits.len = len;
    if sparse_bitmap {
        let set = *set;
        for hit in hits.entries.first_mut(len) {
            *hit = bitmap_rank(&set, *hit as usize >> 16) & !1 | *hit & 0xffff;
        }
    }
}

/// Copies a batch, tagging each entry with its index.
#[inline(always)]
pub(super) fn number<V: Vector>(batch: &Batch, out: &mut Batch) {
    for index in (0..batch.len).step_by(16) {
        let tags = (V::iota() + V::splat(index as u32)) << 16;
        (V::load(batch.entries.at(index)).places() | tags).store(out.entries.at_mut(index));
    }
    out.len = batch.len;
}

#[inline(always)]
fn is_odd<V: Vector>(values: V) -> u16 {
    !(values << 31).at_least(V::splat(0))
}

/// Which of the sixteen entries from `index` are in a bitmap.
#[inline(always)]
fn in_bitmap<V: Vector>(set: &DocSet, batch: &Batch, index: usize) -> u16 {
    let places = V::load(batch.entries.at(index)).places();
    let [first, last] =
        [index, batch.len.min(index + 16) - 1].map(|index| batch.entries[index] as u16 >> 5);
    is_odd((places >> 5).look_up_words(set.docs(), first.into(), last.into()).shift_each(places))
}

/// `rank << 16 | found`.
#[inline(always)]
fn bitmap_rank(set: &DocSet, place: usize) -> u32 {
    let words = set.docs().load::<16>(place / 128 * 16).as_chunks().0;
    let (half, bit) = (place / 64 % 2, place % 64);
    let word = u64::from_le_bytes(words[half]);
    let before = (u64::from_le_bytes(words[0]) & (half as u64).wrapping_neg()).count_ones();
    let rank = u32::from(set.ranks().u16(place / 128 * 2))
        + before
        + (word & ((1 << bit) - 1)).count_ones();
    rank << 16 | (word >> bit & 1) as u32
}

/// `rank << 16 | found`, given which of the documents from `first_rank` on are the wanted one.
#[inline(always)]
fn result(first_rank: usize, found: u32) -> u32 {
    (first_rank as u32 + found.trailing_zeros()) << 16 | u32::from(found != 0)
}

/// Writes `rank << 16 | found` for every entry. No entry's work waits for the one before it.
#[inline(always)]
fn seek<V: Vector>(set: DocSet, batch: &Batch, out: &mut Lanes) {
    let (docs, len) = (set.docs(), set.len as usize);
    let slots = out.first_mut(batch.len).iter_mut().zip(batch.entries());
    match set.kind {
        Kind::Bitmap => {
            for (slot, &entry) in slots {
                *slot = bitmap_rank(&set, entry as usize & 0xffff);
            }
        }
        Kind::Cells => {
            for (slot, &entry) in slots {
                let (mut rank, mut left) = set.cell_ranks(entry as usize >> 8 & 0xff);
                let mut found = V::find_u8(docs.load(rank), entry as u8) & low_bits(left);
                while left > 32 && found == 0 {
                    (rank, left) = (rank + 32, left.min(CELL_DOCS as usize) - 32);
                    found = V::find_u8(docs.load(rank), entry as u8) & low_bits(left);
                }
                *slot = result(rank, found);
            }
        }
        Kind::Array if len <= 32 => {
            for (slot, &entry) in slots {
                *slot = result(0, V::find_u16(docs.load(0), entry as u16) & low_bits(len));
            }
        }
        Kind::Array if len <= 17 * 32 => {
            // The last documents of the blocks of 32 fit one vector, which picks the block.
            let ends = (V::iota() << 5) + V::splat(31);
            let lasts = ends.if_less(
                V::splat(len as u32),
                V::gather(docs, ends << 1).places(),
                V::splat(0xffff),
            );
            for (slot, &entry) in slots {
                let block = lasts.at_least(V::splat(entry & 0xffff)).trailing_zeros() as usize;
                let rank = (32 * block).min(len - 32);
                *slot = result(rank, V::find_u16(docs.load(2 * rank), entry as u16));
            }
        }
        Kind::Array => {
            let places = &docs.bytes().as_chunks().0[..len];
            for (slot, &entry) in slots {
                let rank = places
                    .binary_search_by_key(&(entry as u16), |&place| u16::from_le_bytes(place));
                *slot = rank.map_or(0, |rank| result(rank, 1));
            }
        }
    }
}
