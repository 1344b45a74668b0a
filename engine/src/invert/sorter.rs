//! Sorts a field's tokens by term, one chunk at a time, so that the sort's memory stays in cache.

use crate::kernels::prefetch;
use crate::segment::Occurrence;

/// A *note* is a token's term number. With this bit it is instead the position of the next token,
/// which otherwise follows the one before it.
pub(super) const JUMP: u32 = 1 << 31;

/// The notes of one value.
#[derive(Clone, Copy)]
pub(super) struct Run {
    pub doc: u32,
    pub block: u32,
    pub start: u32,
    pub end: u32,
}

pub(super) struct ChunkSorter {
    blocks: Vec<Vec<u32>>,
    /// By term in byte order: its count, and then where its next occurrence goes. Else 0.
    next: Vec<u32>,
    occurrences: Vec<Occurrence>,
}

impl ChunkSorter {
    /// `sorted` has the term numbers in the order of the terms.
    pub fn new(mut blocks: Vec<Vec<u32>>, sorted: &[u32]) -> Self {
        let mut places = vec![0; sorted.len()];
        sorted.iter().zip(0..).for_each(|(&number, place)| places[number as usize] = place);
        for note in blocks.iter_mut().flatten() {
            *note = places.get(*note as usize).copied().unwrap_or(*note);
        }
        places.fill(0);
        Self { blocks, next: places, occurrences: Vec::new() }
    }

    /// Visits the terms of `runs`, which are in the order of their addresses, in byte order: each
    /// by its place in that order, with its occurrences.
    pub fn sort(&mut self, runs: &[Run], mut visit: impl FnMut(u32, &[Occurrence])) {
        let next = &mut self.next[..];
        for_each_run(&self.blocks, runs, |_, notes| {
            for &note in notes {
                next.get_mut(note as usize).into_iter().for_each(|count| *count += 1);
            }
        });
        let mut total = 0;
        next.iter_mut().for_each(|count| total += std::mem::replace(count, total));
        if self.occurrences.len() < total as usize {
            self.occurrences.resize(total as usize, 0);
        }
        let occurrences = &mut self.occurrences[..];
        for_each_run(&self.blocks, runs, |run, notes| {
            let mut occurrence = u64::from(run.doc) << 32;
            for &note in notes {
                let Some(next) = next.get_mut(note as usize) else {
                    occurrence = u64::from(run.doc) << 32 | u64::from(note - JUMP);
                    continue;
                };
                occurrences[*next as usize] = occurrence;
                *next += 1;
                occurrence += 1;
            }
        });
        let mut start = 0;
        for (end, term) in next.iter_mut().map(|end| std::mem::take(end) as usize).zip(0..) {
            if end > start {
                visit(term, &occurrences[start..end]);
            }
            start = end;
        }
    }
}

#[inline(always)]
fn for_each_run(blocks: &[Vec<u32>], runs: &[Run], mut visit: impl FnMut(&Run, &[u32])) {
    let notes = |run: &Run| &blocks[run.block as usize][run.start as usize..run.end as usize];
    for (index, run) in runs.iter().enumerate() {
        if let Some(ahead) = runs.get(index + 8) {
            (0..3).for_each(|line| prefetch(notes(ahead).as_ptr().wrapping_add(16 * line)));
        }
        visit(run, notes(run));
    }
}
