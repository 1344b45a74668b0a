//! One query's dealings with one shelf: from candidates, through their records, to exact scores.

use std::cmp::Reverse;
use std::ops::Range;

use super::best::Best;
use super::{Question, Shelf};
use crate::Result;
use crate::cache::Mark;
use crate::kernels::dense::Candidate;
use crate::segment::{Codes, Extent, PagedFile, Probe};

/// How many records, and how many vectors, are asked for ahead of their use.
const RECORDS_AHEAD: usize = 12;
const VECTORS_AHEAD: usize = 3;
/// The most candidates that are refined between two looks at the floor.
const MAX_GROUP: usize = 256;

pub(super) struct Seeker<'a> {
    pub question: &'a Question<'a>,
    pub shelf: &'a Shelf<'a>,
    pub best: &'a mut Best,
}

/// A query, and the codes that it was made for.
pub(super) type Coded<'a> = (&'a Probe, &'a Codes);

/// Says that all of `extent` will be read soon.
#[inline(always)]
pub(super) fn expect(file: &PagedFile, extent: Extent) {
    if file.is_cached() {
        file.want(extent);
    } else if let Ok(bytes) = file.unread(extent) {
        bytes.prefetch(0, bytes.len() + extent.start as usize % 64);
    }
}

impl Seeker<'_> {
    /// Whether every row may be a hit.
    pub fn allows_all(&self) -> bool {
        self.question.allowed.is_none() && self.shelf.part.deletions.len() == 0
    }

    #[inline]
    pub fn allows(&self, row: u32) -> Result<bool> {
        let Shelf { part, column, .. } = *self.shelf;
        let address = column.address(&part.segment, row)?;
        Ok(match &self.question.allowed {
            Some(allowed) => allowed.contains(part, address),
            None => !part.deletions.contains(address),
        })
    }

    /// Scores a row that is allowed.
    #[inline]
    fn score(&mut self, row: u32, stored: &[u8]) -> Result<()> {
        let Question { kernels, target, .. } = self.question;
        let score = target.similarity.score(kernels.measure(target, stored));
        if score >= self.best.floor {
            self.shelf.column.prefetch_address(self.shelf.file(), row);
            self.best.add(self.question, score, self.shelf.number, row)?;
        }
        Ok(())
    }

    /// Scores all of `rows` that are allowed.
    pub fn score_all(&mut self, rows: Range<u32>) -> Result<()> {
        let (column, file) = (self.shelf.column, self.shelf.file());
        let stored = file.read(column.extent(rows.start, rows.len() as u32))?;
        for (row, stored) in rows.zip(stored.chunks_exact(4 * column.dims)) {
            if self.allows_all() || self.allows(row)? {
                self.score(row, stored)?;
            }
        }
        Ok(())
    }

    /// Scores `rows`, which are allowed.
    pub fn score_each(&mut self, rows: &[u32]) -> Result<()> {
        let (column, file) = (self.shelf.column, self.shelf.file());
        rows.iter().for_each(|&row| file.want(column.extent(row, 1)));
        rows.iter().try_for_each(|&row| self.score(row, column.vector(file, row)?))
    }

    /// Drops the candidates that are no allowed rows of the shelf.
    pub fn keep_allowed(&self, candidates: &mut Vec<Candidate>) -> Result<()> {
        candidates.retain(|candidate| self.shelf.rows.contains(&candidate.row()));
        if !self.allows_all() {
            let mut len = 0;
            for index in 0..candidates.len() {
                candidates[len] = candidates[index];
                len += usize::from(self.allows(candidates[index].row())?);
            }
            candidates.truncate(len);
        }
        Ok(())
    }

    /// Settles and removes `candidates`, which are allowed. The likeliest come first, so that the
    /// floor that they set spares most of the others.
    pub fn settle(&mut self, coded: Coded, candidates: &mut Vec<Candidate>) -> Result<()> {
        let (mut group, mut bounded) = (self.question.knn.k + 8, Vec::with_capacity(64));
        while !candidates.is_empty() {
            let rest = candidates.len().saturating_sub(group);
            if rest > 0 {
                candidates.select_nth_unstable(rest);
            }
            let mark = Mark::default();
            for some in candidates[rest..].chunks(MAX_GROUP) {
                self.bound(coded, some.iter().map(|candidate| candidate.row()), &mut bounded)?;
                mark.shed();
            }
            self.rescore(coded.0, &mut bounded)?;
            let floor = coded.0.gain_for(self.best.floor);
            candidates.truncate(rest);
            candidates.retain(|candidate| candidate.reaches(floor));
            group *= 4;
        }
        Ok(())
    }

    /// Adds those of `rows` whose records reach the floor.
    pub fn bound(
        &self,
        (probe, codes): Coded,
        rows: impl Iterator<Item = u32> + Clone,
        out: &mut Vec<Candidate>,
    ) -> Result<()> {
        let (file, floor, mut ahead) =
            (self.shelf.file(), probe.gain_for(self.best.floor), rows.clone());
        let depth = if file.is_cached() { usize::MAX } else { RECORDS_AHEAD };
        ahead.by_ref().take(depth).for_each(|row| expect(file, codes.records(row, 1)));
        for row in rows {
            ahead.next().into_iter().for_each(|row| expect(file, codes.records(row, 1)));
            let record = file.read(codes.records(row, 1))?;
            self.question.kernels.sift_records(&probe.records, record, row, floor, out);
        }
        Ok(())
    }

    /// Scores and removes allowed candidates that have their records' bounds, as far as they matter.
    pub fn rescore(&mut self, probe: &Probe, candidates: &mut Vec<Candidate>) -> Result<()> {
        let (column, file) = (self.shelf.column, self.shelf.file());
        candidates.sort_unstable_by_key(|&candidate| Reverse(candidate));
        let depth =
            if file.is_cached() { MAX_GROUP.min(2 * self.question.knn.k) } else { VECTORS_AHEAD };
        let (mut expected, mark) = (0, Mark::default());
        for (index, candidate) in candidates.iter().enumerate() {
            let floor = probe.gain_for(self.best.floor);
            if !candidate.reaches(floor) {
                break;
            }
            while let Some(ahead) = candidates.get(expected).filter(|_| expected <= index + depth) {
                if ahead.reaches(floor) {
                    expect(file, column.extent(ahead.row(), 1));
                }
                expected += 1;
            }
            mark.shed();
            self.score(candidate.row(), column.vector(file, candidate.row())?)?;
        }
        candidates.clear();
        Ok(())
    }
}
