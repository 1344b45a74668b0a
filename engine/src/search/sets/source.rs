//! What a set of documents is made of in each segment, and how a chunk's bitmap comes from that.

use std::ops::{Bound, Range};

use super::GivenScores;
use crate::kernels::{Batch, Bitmap, Kernels, Kind, LengthBytes, Packed, Sweep};
use crate::segment::{Segment, TermEntry, ValueColumn};
use crate::{Bounds, Filter, Result, Snapshot, cache};

/// The most chunks whose values a filter has read from a disk together.
const MAX_AHEAD_CHUNKS: usize = 8;

/// Each list is by segment.
pub(in crate::search) enum Source {
    /// The documents with a value in one of these ranges of codes, which ascend and lie apart.
    Codes { field: String, ranges: Vec<Vec<Range<u32>>> },
    /// The documents of these terms.
    Postings(Vec<Vec<TermEntry>>),
    /// The documents at these addresses, which ascend.
    Addresses(Vec<Vec<u32>>),
    /// The documents that have one of these fields.
    Fields(Vec<String>),
    /// Documents with scores of their own.
    Given(GivenScores),
}

impl Source {
    pub fn new(snapshot: &Snapshot, filter: &Filter) -> Result<Self> {
        let segments = snapshot.parts.iter().map(|part| &*part.segment);
        Ok(match filter {
            Filter::Numbers { field, ranges } => {
                let field = snapshot.mapping().column_name(field);
                let codes = |segment: &Segment| {
                    let numbers =
                        segment.column(field).and_then(|column| column.numbers(&segment.file));
                    let Some(numbers) = numbers else { return Ok(Vec::new()) };
                    let codes = ranges.iter().map(|&range| numbers.codes_in(range));
                    codes.collect::<Result<_>>().map(joined)
                };
                Self::Codes {
                    field: field.to_owned(),
                    ranges: segments.map(codes).collect::<Result<_>>()?,
                }
            }
            Filter::TermRange { field, range } => {
                cache::scope(|| cache::scanning(|| Self::term_range(snapshot, field, range)))?
            }
            Filter::Terms { field, terms: wanted } => {
                let entries = |segment: &Segment| {
                    let terms = segment.terms(field);
                    let wanted: Vec<_> = wanted.iter().collect();
                    let look_up = |at: usize| terms.get(&segment.file, wanted[at].as_bytes());
                    let found = cache::scope(|| cache::batched(wanted.len(), look_up))?;
                    Ok(found.into_iter().flatten().map(|(_, entry)| entry).collect())
                };
                Self::Postings(segments.map(entries).collect::<Result<_>>()?)
            }
            Filter::Exists(fields) => Self::Fields(fields.clone()),
            Filter::Ids(ids) => {
                let addresses = |segment: &Segment| {
                    let ids: Vec<_> = ids.iter().collect();
                    let address =
                        |rank| Ok(segment.directory.layout.address(segment.ordinal(rank)?));
                    let look_up = |at: usize| segment.find(ids[at])?.map(address).transpose();
                    let found = cache::scope(|| cache::batched(ids.len(), look_up))?;
                    let mut addresses: Vec<u32> = found.into_iter().flatten().collect();
                    addresses.sort_unstable();
                    Ok(addresses)
                };
                Self::Addresses(segments.map(addresses).collect::<Result<_>>()?)
            }
        })
    }

    /// Keywords are found by their codes, and words by their postings.
    fn term_range(snapshot: &Snapshot, field: &str, range: &Bounds<String>) -> Result<Self> {
        let (mut ranges, mut entries, mut has_codes) = (Vec::new(), Vec::new(), false);
        for part in snapshot.parts.iter() {
            let (segment, file) = (&part.segment, &part.segment.file);
            let terms = segment.terms(field);
            let place = |bound: &Bound<String>, is_upper: bool| match bound {
                Bound::Unbounded => Ok(if is_upper { terms.len() } else { 0 }),
                Bound::Included(key) | Bound::Excluded(key) => {
                    terms.from(file, key.as_bytes()).map(|cursor| {
                        let passes = matches!(bound, Bound::Included(_)) == is_upper;
                        cursor.ordinal() + u32::from(passes && cursor.key() == Some(key.as_bytes()))
                    })
                }
            };
            let (codes, mut found) = (place(&range.0, false)?..place(&range.1, true)?, Vec::new());
            if segment.column(field).is_some_and(ValueColumn::holds_keywords) {
                has_codes = true;
            } else {
                let mut cursor = terms.at(file, codes.start)?;
                for _ in codes.clone() {
                    found.push(cursor.value());
                    cursor.advance()?;
                }
            }
            ranges.push(joined(vec![codes]));
            entries.push(found);
        }
        Ok(if has_codes {
            Self::Codes { field: field.to_owned(), ranges }
        } else {
            Self::Postings(entries)
        })
    }

    /// About how many documents there are. Codes are taken to be spread evenly.
    pub(super) fn cost(&self, snapshot: &Snapshot) -> u64 {
        match self {
            Self::Codes { field, ranges } => {
                let columns =
                    snapshot.parts.iter().map(|part| part.segment.column(field)).zip(ranges);
                let docs = columns.filter_map(|(column, ranges)| {
                    let holders: u64 =
                        column?.chunks.iter().map(|chunk| u64::from(chunk.holders)).sum();
                    let codes: u64 = ranges.iter().map(|range| range.len() as u64).sum();
                    Some((holders * codes).div_ceil(column?.codes.into()))
                });
                docs.sum()
            }
            Self::Postings(entries) => {
                entries.iter().flatten().map(|entry| u64::from(entry.docs)).sum()
            }
            Self::Addresses(addresses) => addresses.iter().map(|list| list.len() as u64).sum(),
            Self::Fields(_) => snapshot.len(),
            Self::Given(given) => given.len(),
        }
    }

    /// The bitmap of a chunk, or `None` if it would plainly be empty. Postings have [`unite`].
    pub(super) fn members(
        &self,
        snapshot: &Snapshot,
        chunk: usize,
        kernels: &Kernels,
    ) -> Result<Option<Box<Bitmap>>> {
        let (view, mut bitmap) = (&snapshot.chunks[chunk], None::<Box<Bitmap>>);
        let (segment, number) = (snapshot.segment_of(chunk), snapshot.number_in_segment(chunk));
        let values = |field| segment.column(field).and_then(|column| column.chunk(number));
        match self {
            Self::Codes { field, ranges } => {
                let ranges = &ranges[view.part];
                if let Some(column) = segment.column(field).filter(|_| segment.file.is_cached()) {
                    // A search that has come far is likely to go on.
                    let ahead = (number..=2 * number).take(MAX_AHEAD_CHUNKS);
                    let ahead = ahead.filter_map(|number| column.chunk(number));
                    ahead.for_each(|values| values.want_for(&segment.file, ranges));
                }
                if let Some(values) =
                    values(field).filter(|values| !values.overlap(ranges).is_empty())
                {
                    values.mark(&segment.file, ranges, kernels, bitmap.insert(Box::default()))?;
                }
            }
            Self::Postings(_) => {}
            Self::Given(given) => {
                for &(address, _) in given.in_chunk(snapshot, chunk) {
                    bitmap.get_or_insert_default().insert(address as u16);
                }
            }
            Self::Addresses(addresses) => {
                let start =
                    addresses[view.part].partition_point(|&at| (at as usize >> 16) < number);
                for &address in addresses[view.part][start..]
                    .iter()
                    .take_while(|&&at| at as usize >> 16 == number)
                {
                    bitmap.get_or_insert_default().insert(address as u16);
                }
            }
            Self::Fields(fields) => {
                for field in fields {
                    if let Some(values) = values(field) {
                        let all = 0..u32::MAX;
                        values.mark(
                            &segment.file,
                            &[all],
                            kernels,
                            bitmap.get_or_insert_default(),
                        )?;
                    }
                    let words =
                        snapshot.field(field).and_then(|field| field.lengths[chunk].as_ref());
                    let has_keywords =
                        segment.column(field).is_some_and(ValueColumn::holds_keywords);
                    if let Some(lengths) = words.filter(|_| !has_keywords) {
                        let (bitmap, bytes) =
                            (bitmap.get_or_insert_default(), lengths.length_bytes(&segment.file)?);
                        mark_lengths(bytes, view.chunk.docs, kernels, bitmap);
                    }
                }
            }
        }
        Ok(bitmap)
    }
}

/// Adds those of a chunk's `docs` that have a length.
fn mark_lengths(lengths: LengthBytes, docs: u32, kernels: &Kernels, out: &mut Bitmap) {
    let head = lengths.head as usize;
    if lengths.sparse {
        let places = (0..head).step_by(2).map(|at| lengths.body.u16(at));
        places.filter(|&place| u32::from(place) < docs).for_each(|place| out.insert(place));
    } else {
        let bytes = Packed { bytes: lengths.body.from(head), len: docs as usize, width: 8 };
        kernels.mark_range(&bytes, 1, u8::MAX.into(), &mut out.0);
    }
}

/// The same codes, as ranges that ascend, lie apart and are not empty.
fn joined(mut ranges: Vec<Range<u32>>) -> Vec<Range<u32>> {
    ranges.retain(|range| !range.is_empty());
    ranges.sort_unstable_by_key(|range| range.start);
    ranges.dedup_by(|later, earlier| {
        let touches = later.start <= earlier.end;
        earlier.end = if touches { earlier.end.max(later.end) } else { earlier.end };
        touches
    });
    ranges
}

/// For each chunk of a segment, the documents of some terms.
pub(super) fn unite(
    segment: &Segment,
    entries: &[TermEntry],
    kernels: &Kernels,
) -> Result<Vec<Option<Box<Bitmap>>>> {
    let (mut bitmaps, mut batch) =
        (vec![None::<Box<Bitmap>>; segment.chunks().len()], Batch::default());
    let mark = cache::Mark::default();
    for (index, entry) in entries.iter().enumerate() {
        if index % 256 == 0 {
            mark.release();
            crate::checkpoint()?;
            entries[index..].iter().take(256).for_each(|entry| segment.file.want(entry.postings));
        }
        let mut containers = segment.containers(entry)?;
        while let Some((chunk, container)) = containers.next()? {
            let (bitmap, set) = (bitmaps[chunk].get_or_insert_default(), container.set);
            match set.kind {
                Kind::Array => {
                    (0..set.len as usize).for_each(|rank| bitmap.insert(set.docs().u16(2 * rank)));
                }
                Kind::Cells => {
                    let mut sweep = Sweep::new(&set);
                    while !sweep.done {
                        kernels.emit(&set, None, &mut sweep, Batch::LIMIT, &mut batch);
                        bitmap.insert_all(batch.entries());
                    }
                }
                Kind::Bitmap => {
                    let cells =
                        set.docs().bytes().as_chunks::<32>().0.iter().take(set.cells.into());
                    for (united, cell) in bitmap.0.as_chunks_mut::<32>().0.iter_mut().zip(cells) {
                        *united = std::array::from_fn(|at| united[at] | cell[at]);
                    }
                }
            }
        }
    }
    Ok(bitmaps)
}
