//! Reads a chunk's codes in bulk: by range into a bitmap, and by document into lists.

use std::ops::Range;

use super::{ChunkCodes, ChunkValues};
use crate::Result;
use crate::kernels::{Bitmap, Kernels};
use crate::segment::PagedFile;

/// Up to this many ranges, a pass in vectors for each beats looking every value up among them.
const MAX_PASSES: usize = 24;

/// A pass over this many listed values, or places, takes as long as seeking one document's.
const SEEK_COST: usize = 12;
/// No code, and no row.
const NONE: u32 = u32::MAX;

/// The values of some documents: for each, the index of its document, and its code.
#[derive(Default)]
pub(crate) struct Values {
    pub rows: Vec<u32>,
    pub codes: Vec<u32>,
    /// Room for [`Self::add_listed`].
    spare: [Vec<u32>; 3],
}

impl ChunkValues {
    /// Those of `ranges`, which ascend and lie apart, that reach into the chunk's codes.
    pub fn overlap<'r>(&self, ranges: &'r [Range<u32>]) -> &'r [Range<u32>] {
        let ranges = &ranges[ranges.partition_point(|range| range.end <= self.range[0])..];
        &ranges[..ranges.partition_point(|range| range.start <= self.range[1])]
    }

    /// Whether every document has a code in `ranges`, as far as the smallest and the largest tell.
    fn lies_within(&self, ranges: &[Range<u32>]) -> bool {
        matches!(ranges, [only] if only.start <= self.range[0] && self.range[1] < only.end)
            && self.holders == self.docs
    }

    /// Says that [`mark`](Self::mark) will be called soon.
    pub fn want_for(&self, file: &PagedFile, ranges: &[Range<u32>]) {
        let ranges = self.overlap(ranges);
        if !ranges.is_empty() && !self.lies_within(ranges) {
            self.want(file);
        }
    }

    /// Adds the documents that have a code in `ranges`, which ascend, lie apart and are not empty.
    pub fn mark(
        &self,
        file: &PagedFile,
        ranges: &[Range<u32>],
        kernels: &Kernels,
        out: &mut Bitmap,
    ) -> Result<()> {
        let (ranges, [smallest, largest]) = (self.overlap(ranges), self.range);
        if self.lies_within(ranges) {
            out.fill(crate::segment::Chunk { first: 0, docs: self.docs });
            return Ok(());
        }
        let codes = self.codes(file)?;
        let insert = |out: &mut Bitmap, place: u16| {
            if u32::from(place) < self.docs {
                out.insert(place);
            }
        };
        if ranges.len() > MAX_PASSES {
            codes
                .iter()
                .filter(|&(_, code)| holds(ranges, code))
                .for_each(|(place, _)| insert(out, place));
            return Ok(());
        }
        let mut listed = vec![0; 8 * codes.listed.len.div_ceil(64)];
        for range in ranges {
            let [low, high] = [range.start.max(smallest), largest.min(range.end - 1)]
                .map(|code| code - smallest + 1);
            kernels.mark_range(&codes.dense, low, high, &mut out.0);
            kernels.mark_range(&codes.listed, low, high, &mut listed);
        }
        for (word, &bytes) in listed.as_chunks().0.iter().enumerate() {
            crate::kernels::ones(u64::from_le_bytes(bytes))
                .for_each(|bit| insert(out, codes.place(64 * word + bit)));
        }
        Ok(())
    }
}

#[inline]
fn holds(ranges: &[Range<u32>], code: u32) -> bool {
    let next = ranges.get(ranges.partition_point(|range| range.end <= code));
    next.is_some_and(|range| range.start <= code)
}

impl ChunkCodes<'_> {
    /// Whether `places` differ, and lie so close that all listed values between them are worth reading.
    fn suits_a_pass(&self, places: &[u16]) -> bool {
        let (&[first, .., last], 1..) = (places, self.dense.len) else { return false };
        let span = usize::from(last - first);
        span + span * self.listed.len / self.dense.len < SEEK_COST * places.len()
            && !places.array_windows().fold(false, |found, [a, b]| found | (a == b))
    }

    /// Whether the document at `place` has a code in `ranges`, which ascend and lie apart.
    #[inline]
    pub fn has_any(&self, place: u16, ranges: &[Range<u32>]) -> bool {
        if let ([range], 0) = (ranges, self.listed.len) {
            let stored = self.dense.get(place.into());
            return (stored != 0)
                & (self.code(stored).wrapping_sub(range.start) < range.end - range.start);
        }
        self.of(place).any(|code| holds(ranges, code))
    }
}

impl Values {
    /// Reads the documents at `places`, which do not descend. Their values come in that order, and
    /// each one's ascend. A document that has none gets the code `missing`, if there is one.
    pub fn read(
        &mut self,
        kernels: &Kernels,
        chunk: Option<&ChunkCodes>,
        places: &[u16],
        missing: Option<u32>,
    ) {
        self.rows.clear();
        self.codes.clear();
        match chunk {
            Some(chunk) if chunk.listed.len == 0 || chunk.suits_a_pass(places) => {
                let absent = missing.unwrap_or(NONE);
                kernels.gather_codes(&chunk.dense, places, chunk.range, absent, &mut self.codes);
                match chunk.listed.len {
                    0 => self.rows.extend(0..places.len() as u32),
                    _ => self.add_listed(chunk, places),
                }
                self.drop_absent();
            }
            Some(chunk) => self.read_several(chunk, places, missing),
            None => {
                self.codes.extend(missing.iter().cycle().take(places.len()));
                self.rows.extend(0..self.codes.len() as u32);
            }
        }
    }

    /// Keeps one of each run of equal codes in a row.
    pub fn drop_repeats(&mut self) {
        let has_several = self.rows.array_windows().fold(false, |found, [a, b]| found | (a == b));
        let mut len = 1;
        for index in 1..if has_several { self.rows.len() } else { return } {
            let (row, code) = (self.rows[index], self.codes[index]);
            (self.rows[len], self.codes[len]) = (row, code);
            len += usize::from((row, code) != (self.rows[len - 1], self.codes[len - 1]));
        }
        self.rows.truncate(len);
        self.codes.truncate(len);
    }

    fn drop_absent(&mut self) {
        if self.codes.contains(&NONE) {
            let mut len = 0;
            for index in 0..self.codes.len() {
                (self.rows[len], self.codes[len]) = (self.rows[index], self.codes[index]);
                len += usize::from(self.codes[len] != NONE);
            }
            self.rows.truncate(len);
            self.codes.truncate(len);
        }
    }

    /// Given one code for each of `places`, puts the listed ones after each, without a branch.
    fn add_listed(&mut self, chunk: &ChunkCodes, places: &[u16]) {
        let (chunk, [firsts, row_at, picked]) = (*chunk, &mut self.spare);
        let (low, high) = (places[0], places[places.len() - 1]);
        std::mem::swap(firsts, &mut self.codes);
        row_at.clear();
        row_at.resize(usize::from(high - low) + 1, NONE);
        places.iter().zip(0..).for_each(|(place, row)| row_at[usize::from(place - low)] = row);
        let row_of = |index| {
            row_at.get(usize::from(chunk.place(index).wrapping_sub(low))).copied().unwrap_or(NONE)
        };
        let start = chunk.seek(0, low);
        let end = high.checked_add(1).map_or(chunk.listed.len, |next| chunk.seek(start, next));
        picked.resize(end - start, 0);
        let len = (start..end).fold(0, |len, index| {
            picked[len] = index as u32;
            len + usize::from(row_of(index) != NONE)
        });
        // A listed value comes after those before it, and after the first of each row up to its own.
        self.codes.clear();
        self.codes.resize(places.len() + len, NONE);
        self.rows.resize(places.len() + len, 0);
        for (before, &index) in picked[..len].iter().enumerate() {
            let at = before + row_of(index as usize) as usize + 1;
            self.codes[at] = chunk.code(chunk.listed.get(index as usize));
        }
        let mut begun = 0;
        for (code, row) in self.codes.iter_mut().zip(&mut self.rows) {
            begun += usize::from(*code == NONE);
            let own = begun.min(firsts.len()) - 1;
            *code = std::hint::select_unpredictable(*code == NONE, firsts[own], *code);
            *row = own as u32;
        }
    }

    fn read_several(&mut self, chunk: &ChunkCodes, places: &[u16], missing: Option<u32>) {
        let (chunk, mut next, mut previous) = (*chunk, 0, (None, 0));
        for (&place, row) in places.iter().zip(0..) {
            let before = self.codes.len();
            let first = if chunk.dense.len > 0 { chunk.dense.get(place.into()) } else { 0 };
            if first > 0 {
                self.codes.push(chunk.code(first));
                self.rows.push(row);
            }
            next = if previous.0 == Some(place) { previous.1 } else { chunk.seek(next, place) };
            previous = (Some(place), next);
            while next < chunk.listed.len && chunk.place(next) == place {
                self.codes.push(chunk.code(chunk.listed.get(next)));
                self.rows.push(row);
                next += 1;
            }
            if let Some(code) = missing.filter(|_| self.codes.len() == before) {
                self.codes.push(code);
                self.rows.push(row);
            }
        }
    }
}
