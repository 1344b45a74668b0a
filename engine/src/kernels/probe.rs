//! Looks a batch of documents up in a set.
//!
//! In the sparse kinds a scalar loop only compares each document with a *window* of 32 of the set's,
//! so that no look-up waits for another. Vectors then turn the comparisons into ranks.

use super::vector::Vector;
use super::{Batch, DocSet, Kind, Lanes, filled};

/// The most documents of an array for which one vector picks the window.
const MAX_WINDOWED_ARRAY: usize = 17 * 32;

/// For each entry of a batch, the outcome of its comparison.
#[derive(Default)]
pub(crate) struct Windows {
    /// The rank after the last that may be its own, `<< 16 |` the rank of its window's first.
    ranges: Lanes,
    /// Which of the window's documents equal it.
    equal: Lanes,
}

/// Keeps the entries that are in `set`, or with `members` false those that are not.
#[inline(always)]
pub(super) fn filter<V: Vector>(
    set: &DocSet,
    members: bool,
    batch: &mut Batch,
    windows: &mut Windows,
) {
    let (set, flip, mut len) = (*set, u16::from(!members).wrapping_neg(), 0);
    compare::<V>(set, batch, windows);
    for index in (0..batch.len).step_by(16) {
        let found = match set.kind {
            Kind::Bitmap => in_bitmap::<V>(&set, batch, index),
            _ => in_windows::<V>(&set, batch, index, windows).0,
        };
        let kept = (found ^ flip) & filled(batch.len - index);
        V::load(batch.entries.at(index)).compress(kept, batch.entries.at_mut(len));
        len += kept.count_ones() as usize;
    }
    batch.len = len;
}

/// Writes `rank in set << 16 | index in batch` for each entry that is in `set`.
#[inline(always)]
pub(super) fn probe<V: Vector>(
    set: &DocSet,
    batch: &Batch,
    hits: &mut Batch,
    windows: &mut Windows,
) {
    let (set, mut len) = (*set, 0);
    compare::<V>(set, batch, windows);
    for index in (0..batch.len).step_by(16) {
        let (found, tags) = match set.kind {
            Kind::Bitmap => (in_bitmap::<V>(&set, batch, index), V::load(batch.entries.at(index))),
            _ => in_windows::<V>(&set, batch, index, windows),
        };
        let found = found & filled(batch.len - index);
        ((tags << 16) + V::iota() + V::splat(index as u32))
            .compress(found, hits.entries.at_mut(len));
        len += found.count_ones() as usize;
    }
    hits.len = len;
    if set.kind == Kind::Bitmap {
        // The tags are still places: ranks are only counted for the entries that hit.
        for hit in hits.entries.first_mut(len) {
            *hit = bitmap_rank(&set, *hit as usize >> 16) << 16 | *hit & 0xffff;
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

/// Which of the sixteen entries from `index` are in a bitmap.
#[inline(always)]
fn in_bitmap<V: Vector>(set: &DocSet, batch: &Batch, index: usize) -> u16 {
    let places = V::load(batch.entries.at(index)).places();
    let [first, last] =
        [index, batch.len.min(index + 16) - 1].map(|index| batch.entries[index] as u16 >> 5);
    // Lanes past the batch's end all read the last word, which spares their cache lines.
    let words =
        V::iota().if_less(V::splat((batch.len - index) as u32), places >> 5, V::splat(last.into()));
    let bits = words.look_up_words(set.docs(), first.into(), last.into()).shift_each(places);
    !(bits << 31).at_least(V::splat(0))
}

#[inline(always)]
fn bitmap_rank(set: &DocSet, place: usize) -> u32 {
    static BELOW: [[u64; 2]; 128] = {
        let (mut masks, mut bit) = ([[0; 2]; 128], 0);
        while bit < 128 {
            let mask = (1_u128 << bit) - 1;
            masks[bit] = [mask as u64, (mask >> 64) as u64];
            bit += 1;
        }
        masks
    };
    let (words, [low, high]) =
        (set.docs().load::<16>(place / 128 * 16).as_chunks().0, BELOW[place % 128]);
    let before = (u64::from_le_bytes(words[0]) & low).count_ones()
        + (u64::from_le_bytes(words[1]) & high).count_ones();
    u32::from(set.ranks().u16(place / 128 * 2)) + before
}

/// Fills `windows` for every entry, unless the set is a bitmap.
#[inline(always)]
fn compare<V: Vector>(set: DocSet, batch: &Batch, windows: &mut Windows) {
    let (docs, len) = (set.docs(), set.len as usize);
    let slots =
        windows.ranges.first_mut(batch.len).iter_mut().zip(windows.equal.first_mut(batch.len));
    let slots = slots.zip(batch.entries());
    match set.kind {
        Kind::Bitmap => {}
        Kind::Cells => {
            for ((range, equal), &entry) in slots {
                *range = set.ranks().u32(entry as usize >> 7 & 0x1fe);
                *equal = V::find_u8(docs.load(*range as usize & 0xffff), entry as u8);
            }
        }
        Kind::Array if len <= 32 => {
            for ((range, equal), &entry) in slots {
                (*range, *equal) = (set.len << 16, V::find_u16(docs.load(0), entry as u16));
            }
        }
        Kind::Array if len <= MAX_WINDOWED_ARRAY => {
            let ends = (V::iota() << 5) + V::splat(31);
            let within =
                |inside, outside| ends.if_less(V::splat(set.len - 1), inside, V::splat(outside));
            let lasts = within(V::gather(docs, within(ends << 1, 0)).places(), 0xffff);
            for ((range, equal), &entry) in slots {
                let first = 32 * (16 - lasts.at_least(V::splat(entry & 0xffff)).count_ones());
                (*range, *equal) = (
                    set.len << 16 | first,
                    V::find_u16(docs.load(2 * first as usize), entry as u16),
                );
            }
        }
        Kind::Array => {
            let places = &docs.bytes().as_chunks().0[..len];
            for ((range, equal), &entry) in slots {
                let rank = places
                    .binary_search_by_key(&(entry as u16), |&place| u16::from_le_bytes(place));
                (*range, *equal) =
                    rank.map_or((0, 0), |rank| ((rank as u32 + 1) << 16 | rank as u32, 1));
            }
        }
    }
}

/// Which of the sixteen entries from `index` are in a sparse set, and their ranks there.
#[inline(always)]
fn in_windows<V: Vector>(set: &DocSet, batch: &Batch, index: usize, windows: &Windows) -> (u16, V) {
    let (ranges, equal) = (V::load(windows.ranges.at(index)), V::load(windows.equal.at(index)));
    let (len, offset) = (
        ((ranges >> 16) - ranges).places(),
        ((equal - V::splat(1)) & (equal ^ V::splat(!0))).count_ones(),
    );
    let (within, in_window) = (!offset.at_least(len), !offset.at_least(V::splat(32)));
    let (found, ranks) = (within & in_window, ranges + offset);
    match within & !in_window & filled(batch.len - index) {
        beyond if beyond != 0 && set.kind == Kind::Cells => {
            let mut ranks = ranks.to_array();
            (
                found | beyond_windows(set, batch.entries.at(index), beyond, &mut ranks),
                V::load(&ranks),
            )
        }
        _ => (found, ranks),
    }
}

/// Finds the entries in `lanes` in their cells, which have more documents than a window.
#[cold]
fn beyond_windows(set: &DocSet, entries: &[u32; 16], lanes: u16, ranks: &mut [u32; 16]) -> u16 {
    let found = super::ones(lanes.into()).filter(|&lane| {
        let (first, len) = set.cell_ranks(entries[lane] as usize >> 8 & 0xff);
        let offset =
            set.docs().load::<256>(first)[..len.min(256)].binary_search(&(entries[lane] as u8));
        offset.map(|offset| ranks[lane] = (first + offset) as u32).is_ok()
    });
    found.map(|lane| 1 << lane).sum()
}
