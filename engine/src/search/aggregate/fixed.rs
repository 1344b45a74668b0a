//! The aggregations whose buckets are named in the request: ranges and filters.

use std::ops::{Bound, Range};

use super::input::Reader;
use super::partial::Piece;
use super::{Aggregated, Children, Collector, Figure, Input, MAX_GATHERED, NOBODY, Rows, Setup};
use crate::kernels::{Bitmap, Kernels};
use crate::search::matching::Evaluator;
use crate::search::plan::Plan;
use crate::search::scratch::Scratch;
use crate::{Error, Number, Query, Result, Snapshot, Value};

/// Bucket `index` of an owner has the number `owner * width + index`.
pub(super) struct Fixed<'a> {
    tests: Tests<'a>,
    width: usize,
    docs: Vec<u32>,
    children: Children<'a>,
    picked: Vec<u32>,
}

enum Tests<'a> {
    Ranges(Box<Ranges<'a>>),
    Filters(Vec<Filter<'a>>),
}

struct Ranges<'a> {
    reader: Reader<'a>,
    bounds: &'a [[Option<Number>; 2]],
    /// In the segment that is being read: each range's codes, and the code for missing values if
    /// the range holds those.
    codes: Vec<(Range<u32>, u32)>,
}

struct Filter<'a> {
    plan: Option<Plan<'a>>,
    /// The matches of the chunk that was last asked about.
    chunk: Option<usize>,
    matches: Box<Bitmap>,
}

impl<'a> Fixed<'a> {
    pub fn ranges(
        snapshot: &'a Snapshot,
        input: &'a Input,
        bounds: &'a [[Option<Number>; 2]],
        children: Children<'a>,
    ) -> Result<Self> {
        let ranges =
            Ranges { reader: Reader::new(snapshot, input, true)?, bounds, codes: Vec::new() };
        Ok(Self::new(Tests::Ranges(Box::new(ranges)), bounds.len(), children))
    }

    pub fn filters(
        setup: &mut Setup<'a, '_>,
        queries: &'a [Query],
        children: Children<'a>,
    ) -> Result<Self> {
        let filter =
            |query| Ok(Filter { plan: setup.plan(query)?, chunk: None, matches: Box::default() });
        Ok(Self::new(
            Tests::Filters(queries.iter().map(filter).collect::<Result<_>>()?),
            queries.len(),
            children,
        ))
    }

    fn new(tests: Tests<'a>, width: usize, children: Children<'a>) -> Self {
        Self { tests, width, docs: Vec::new(), children, picked: Vec::new() }
    }

    /// The number of an owner's bucket, and its documents.
    fn bucket(&self, owner: u32, index: usize) -> (u32, u32) {
        let bucket = owner as usize * self.width + index;
        self.docs.get(bucket).map_or((NOBODY, 0), |&docs| (bucket as u32, docs))
    }
}

impl Ranges<'_> {
    fn read(&mut self, rows: Rows, kernels: &Kernels) -> Result<()> {
        if self.reader.leaves(rows.chunk) {
            self.reader.enter(rows.chunk);
            self.codes.clear();
            for &[from, to] in self.bounds {
                let bounds = (
                    from.map_or(Bound::Unbounded, Bound::Included),
                    to.map_or(Bound::Unbounded, Bound::Excluded),
                );
                let codes =
                    self.reader.numbers.map_or(Ok(0..0), |numbers| numbers.codes_in(bounds))?;
                let has_missing = matches!(&self.reader.input.missing,
                    Some(Value::Number(missing)) if std::ops::RangeBounds::contains(&bounds, missing));
                self.codes
                    .push((codes, if has_missing { self.reader.missing_code() } else { u32::MAX }));
            }
        }
        self.reader.read(rows, kernels)
    }

    fn pick(&self, index: usize, picked: &mut Vec<u32>) {
        let ((range, missing), values) = (&self.codes[index], &self.reader.values);
        let (start, span) = (range.start, range.len() as u32);
        let is_in =
            values.codes.iter().map(|&code| (code.wrapping_sub(start) < span) | (code == *missing));
        compact(values.rows.iter().copied().zip(is_in), picked);
        picked.dedup();
    }
}

impl Filter<'_> {
    fn pick(&mut self, rows: Rows, scratch: &mut Scratch, picked: &mut Vec<u32>) -> Result<()> {
        if let Some(plan) = &self.plan
            && self.chunk.replace(rows.chunk) != Some(rows.chunk)
        {
            let mut places = Vec::new();
            Evaluator { plan, scratch }.list(rows.chunk, None, &mut places)?;
            self.matches.0.fill(0);
            places.into_iter().for_each(|place| self.matches.insert(place));
        }
        let is_in = rows.places.iter().map(|&place| self.matches.contains(place));
        compact((0..rows.places.len() as u32).zip(is_in), picked);
        Ok(())
    }
}

/// Replaces `picked` by the rows that pass, without a branch for each.
#[inline(always)]
fn compact(rows: impl ExactSizeIterator<Item = (u32, bool)>, picked: &mut Vec<u32>) {
    picked.resize(rows.len(), 0);
    let len = rows.fold(0, |len, (row, passes)| {
        picked[len] = row;
        len + usize::from(passes)
    });
    picked.truncate(len);
}

impl Collector for Fixed<'_> {
    fn collect(&mut self, rows: Rows, scratch: &mut Scratch) -> Result<()> {
        let owners = rows
            .owners
            .and_then(|owners| owners.iter().max())
            .map_or(1, |&owner| owner as usize + 1);
        if owners * self.width > MAX_GATHERED {
            return Err(Error::TooManyBuckets(MAX_GATHERED));
        }
        self.docs.resize(self.docs.len().max(owners * self.width), 0);
        if let Tests::Ranges(ranges) = &mut self.tests {
            ranges.read(rows, scratch.sets.kernels)?;
        }
        for index in 0..self.width {
            match &mut self.tests {
                Tests::Ranges(ranges) => ranges.pick(index, &mut self.picked),
                Tests::Filters(filters) => filters[index].pick(rows, scratch, &mut self.picked)?,
            }
            let buckets =
                self.picked.iter().map(|&row| rows.owner(row) * self.width as u32 + index as u32);
            match rows.owners {
                None => self.docs[index] += self.picked.len() as u32,
                Some(_) => buckets.clone().for_each(|bucket| self.docs[bucket as usize] += 1),
            }
            self.children.collect(rows, &self.picked, buckets, scratch)?;
        }
        Ok(())
    }

    fn seal(&mut self, scratch: &mut Scratch) -> Result<()> {
        self.children.seal(scratch)
    }

    fn figure(&self, owner: u32, _: Figure) -> Option<f64> {
        Some(self.bucket(owner, 0).1.into())
    }

    fn result(&self, owner: u32, room: &mut usize) -> Result<Aggregated> {
        let buckets = (0..self.width).map(|index| {
            let (bucket, docs) = self.bucket(owner, index);
            self.children.bucket(None, docs.into(), bucket, room)
        });
        Ok(Aggregated::Buckets { buckets: buckets.collect::<Result<_>>()?, other_docs: 0 })
    }

    fn pieces(&self, owners: &[u32], may_guess: bool, out: &mut Vec<Piece>) -> Result<()> {
        let of_owner = |&owner| (0..self.width).map(move |index| self.bucket(owner, index));
        let all = owners.iter().flat_map(of_owner);
        out.push(Piece::Listed(all.clone().map(|(_, docs)| docs).collect()));
        let filled: Vec<_> = all.filter(|&(_, docs)| docs > 0).map(|(bucket, _)| bucket).collect();
        self.children.pieces(&filled, may_guess, out)
    }
}
