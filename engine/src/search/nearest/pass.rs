//! Exact search: one pass over a shelf, for any number of queries and on any number of workers.
//!
//! A task is a stretch of the shelf. Each query in turn goes over a piece of it that fits the
//! processor's cache, so the piece comes from memory once. Workers share only each query's floor.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use super::best::Best;
use super::seeker::{Coded, Seeker};
use super::{Question, Shelf};
use crate::executor::{Progress, Tasks, Turns};
use crate::kernels::dense::{Candidate, HeadQuery};
use crate::segment::{Codes, Extent, Probe};
use crate::{Result, Workload, cache};

/// About the bytes of a piece of records or vectors. A tile of heads is about as large.
const PIECE_BYTES: usize = 192 << 10;
const PIECES_PER_TASK: usize = 4;
const TRIED_TILES: usize = 4;
/// Of its 1,024 rows. A record that is read out of order costs as much as about ten in order,
/// and far more where its page may have to come from the disk.
const MOST_LEFT_IN_TILE: usize = 100;
const MOST_LEFT_IN_CACHED_TILE: usize = 8;

/// A query that takes part in a pass.
pub(super) struct Rider<'a> {
    /// Its place in the batch.
    pub number: usize,
    pub question: &'a Question<'a>,
    /// These are there if the pass reads codes, and heads.
    pub probe: Option<Probe>,
    pub heads: Option<HeadQuery>,
}

pub(super) struct Pass<'a> {
    pub shelf: &'a Shelf<'a>,
    /// Without them, it reads the vectors themselves.
    pub codes: Option<&'a Codes>,
    pub riders: Vec<Rider<'a>>,
}

impl Seeker<'_> {
    /// The query for the heads, unless they would leave so many rows that reading all records in
    /// their order is quicker. It takes one tile of several to show that they pay.
    pub fn heads_that_pay(&self, (probe, codes): Coded) -> Result<Option<HeadQuery>> {
        let (kernels, file, tiles) = (self.question.kernels, self.shelf.file(), codes.tiles());
        if tiles == 0 {
            return Ok(None);
        }
        let (heads, mut left) = (probe.heads(kernels, file, codes)?, Vec::new());
        let most = if file.is_cached() { MOST_LEFT_IN_CACHED_TILE } else { MOST_LEFT_IN_TILE };
        for tried in 0..TRIED_TILES {
            let tile = file.read(codes.tile(tried * (tiles - 1) / TRIED_TILES))?;
            left.clear();
            kernels.sift_heads(&heads, tile, true, probe.gain_for(self.best.floor), &mut left);
            if left.len() <= most {
                return Ok(Some(heads));
            }
        }
        Ok(None)
    }
}

impl Pass<'_> {
    /// The tiles that it reads. Either all of its riders have heads, or none.
    fn tiles(&self) -> usize {
        self.codes.filter(|_| self.riders[0].heads.is_some()).map_or(0, Codes::tiles)
    }

    fn piece_rows(&self) -> u32 {
        let bytes =
            self.codes.map_or(4 * self.shelf.column.dims, |codes| codes.shape.record_bytes());
        (PIECE_BYTES / bytes).min(2048) as u32
    }

    fn pieces(&self) -> usize {
        match self.tiles() {
            0 => self.shelf.rows.len().div_ceil(self.piece_rows() as usize),
            tiles => tiles,
        }
    }

    /// Where a piece is, and unless it is a tile, its rows.
    fn piece(&self, number: usize) -> (Extent, std::ops::Range<u32>) {
        if let Some(codes) = self.codes.filter(|_| self.tiles() > 0) {
            return (codes.tile(number), 0..0);
        }
        let first = self.shelf.rows.start + number as u32 * self.piece_rows();
        let count = self.piece_rows().min(self.shelf.rows.end - first);
        let extent = self.codes.map(|codes| codes.records(first, count));
        (extent.unwrap_or(self.shelf.column.extent(first, count)), first..first + count)
    }

    /// `best` is by place in the batch.
    pub fn run(&self, best: &mut [Best], threads: Option<usize>) -> Result<()> {
        let Some(first) = self.riders.first() else { return Ok(()) };
        let floors: Vec<_> = best.iter().map(|best| AtomicU32::new(best.floor.to_bits())).collect();
        // No text query has postings without matches, so this is a class of its own.
        let workload = || Workload {
            limit: first.question.knn.k as u64,
            prunes: self.tiles() > 0,
            terms: (self.riders.len() * self.shelf.column.dims.div_ceil(128)) as u64,
            rarest: self.shelf.rows.len() as u64,
            ..Workload::default()
        };
        let per_round = self.pieces().div_ceil(PIECES_PER_TASK);
        let tasks = Tasks { rounds: 1, per_round, may_wait: false, threads, workload };
        let blank: Vec<_> = best.iter().map(Best::blank).collect();
        let help = |turns: &mut Turns| {
            let (mut best, mut buffer) =
                (Vec::from_iter(blank.iter().map(Best::blank)), Vec::new());
            turns.take(|task| cache::scope(|| self.task(task, &mut best, &floors, &mut buffer)))?;
            Ok(best)
        };
        let mut buffer = Vec::new();
        let others =
            tasks.run(|task| cache::scope(|| self.task(task, best, &floors, &mut buffer)), help)?;
        for other in others {
            best.iter_mut().zip(other).for_each(|(best, other)| best.absorb(other));
        }
        Ok(())
    }

    fn task(
        &self,
        task: usize,
        best: &mut [Best],
        floors: &[AtomicU32],
        candidates: &mut Vec<Candidate>,
    ) -> Result<Progress> {
        let (file, first) = (self.shelf.file(), task * PIECES_PER_TASK);
        let pieces =
            (first..self.pieces().min(first + PIECES_PER_TASK)).map(|number| self.piece(number));
        pieces.clone().for_each(|(extent, _)| file.want(extent));
        for (extent, rows) in pieces {
            let bytes = file.read(extent)?;
            for (place, Rider { number, question, probe, heads }) in self.riders.iter().enumerate()
            {
                let (best, shared, kernels) =
                    (&mut best[*number], &floors[*number], question.kernels);
                best.floor = best.floor.max(f32::from_bits(shared.load(Relaxed)));
                let (before, mut seeker) =
                    (best.floor, Seeker { question, shelf: self.shelf, best });
                match (probe.as_ref().zip(self.codes), heads) {
                    (Some(coded), Some(heads)) => {
                        kernels.sift_heads(
                            heads,
                            bytes,
                            place == 0,
                            coded.0.gain_for(before),
                            candidates,
                        );
                        seeker.keep_allowed(candidates)?;
                        seeker.settle(coded, candidates)?;
                    }
                    (Some((probe, _)), None) => {
                        kernels.sift_records(
                            &probe.records,
                            bytes,
                            rows.start,
                            probe.gain_for(before),
                            candidates,
                        );
                        seeker.keep_allowed(candidates)?;
                        seeker.rescore(probe, candidates)?;
                    }
                    (None, _) => seeker.score_all(rows.clone())?,
                }
                if best.floor > before {
                    shared.fetch_max(best.floor.to_bits(), Relaxed);
                }
            }
        }
        Ok(Progress::Went((PIECES_PER_TASK * 1024 * self.riders.len()) as u32))
    }
}
