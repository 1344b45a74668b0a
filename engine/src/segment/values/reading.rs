//! Reads a chunk's codes in bulk: by range into a bitmap, and by document into lists.

use std::ops::Range;

use super::{ChunkCodes, ChunkValues};
use crate::Result;
use crate::kernels::{Bitmap, Kernels};
use crate::segment::PagedFile;

/// Up to this many ranges, a pass in vectors for each beats looking every value up among them.
const MAX_PASSES: usize = 24;

/// The values of some documents: for each, the index of its document, and its code.
#[derive(Default)]
pub(crate) struct Values {
    pub rows: Vec<u32>,
    pub codes: Vec<u32>,
}

impl ChunkValues {
    /// Those of `ranges`, which ascend and lie apart, that reach into the chunk's codes.
    pub fn overlap<'r>(&self, ranges: &'r [Range<u32>]) -> &'r [Range<u32>] {
        let ranges = &ranges[ranges.partition_point(|range| range.end <= self.range[0])..];
        &ranges[..ranges.partition_point(|range| range.start <= self.range[1])]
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
        if matches!(ranges, [only] if only.start <= smallest && largest < only.end)
            && self.holders == self.docs
        {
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
    pub fn read(&mut self, chunk: Option<&ChunkCodes>, places: &[u16], missing: Option<u32>) {
        self.rows.clear();
        self.codes.clear();
        match chunk {
            Some(chunk) if chunk.listed.len == 0 => self.read_single(chunk, places, missing),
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

    fn read_single(&mut self, chunk: &ChunkCodes, places: &[u16], missing: Option<u32>) {
        let (chunk, absent) = (*chunk, missing.unwrap_or(u32::MAX));
        self.codes.extend(places.iter().map(|&place| {
            let stored = chunk.dense.get(place.into());
            std::hint::select_unpredictable(stored == 0, absent, chunk.code(stored))
        }));
        self.rows.extend(0..places.len() as u32);
        if self.codes.contains(&u32::MAX) {
            let mut len = 0;
            for row in 0..places.len() {
                (self.rows[len], self.codes[len]) = (row as u32, self.codes[row]);
                len += usize::from(self.codes[len] != u32::MAX);
            }
            self.rows.truncate(len);
            self.codes.truncate(len);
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
