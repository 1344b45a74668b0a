//! Finds a phrase among the positions of its words in one text, as Lucene's phrase matchers do.
//!
//! A word's *start* is where the phrase would begin if that word were in its place. A match is one
//! occurrence of each word, and its *distance* is how far their starts lie apart.

use std::ops::{Range, RangeInclusive};

/// Reusable for any number of texts.
#[derive(Default)]
pub(crate) struct Proximity {
    words: Vec<Word>,
    slop: i64,
    /// Whether two words have a term in common, and so could take the same occurrence.
    repeats: bool,
}

#[derive(Clone)]
struct Word {
    offset: i64,
    /// The same for words that have a term in common.
    group: usize,
    /// The indexes of its positions from the current one on.
    left: Range<usize>,
    start: i64,
}

impl Proximity {
    /// Takes each word's position in the phrase, ascending, and its terms.
    pub fn new<T: Ord>(slots: &[(u32, Vec<T>)], slop: u32) -> Self {
        let word = |(group, (offset, _)): (usize, &(u32, _))| Word {
            offset: (*offset).into(),
            group,
            left: 0..0,
            start: 0,
        };
        let mut words: Vec<Word> = slots.iter().enumerate().map(word).collect();
        let mut holders: Vec<(&T, usize)> = Vec::new();
        for (index, (_, terms)) in slots.iter().enumerate().filter(|_| slop > 0) {
            holders.extend(terms.iter().map(|term| (term, index)));
        }
        holders.sort_unstable();
        let mut repeats = false;
        for [a, b] in holders.array_windows().filter(|[a, b]| a.0 == b.0 && a.1 != b.1) {
            let (kept, merged) = (words[a.1].group, words[b.1].group);
            words.iter_mut().filter(|word| word.group == merged).for_each(|word| word.group = kept);
            repeats = true;
        }
        Self { words, slop: slop.into(), repeats }
    }

    /// Visits the range of starts of each match. `ranges` says where in `positions` each word's
    /// ascending positions are.
    #[inline]
    pub fn matches(
        &mut self,
        positions: &[u32],
        ranges: impl Iterator<Item = Range<usize>>,
        mut visit: impl FnMut(RangeInclusive<i64>),
    ) -> Option<()> {
        for (word, range) in self.words.iter_mut().zip(ranges) {
            word.start = i64::from(*positions[range.clone()].first()?) - word.offset;
            word.left = range;
        }
        if self.slop == 0 || self.words.len() == 1 {
            return self.exact_matches(positions, visit);
        }
        let mut end = self.words.iter().map(|word| word.start).max()?;
        for index in 0..self.words.len() {
            self.separate(index, positions, &mut end)?;
        }
        loop {
            // The earliest word moves on until it passes the next. The shortest window counts.
            let (earliest, next) = self.two_earliest();
            let mut best = self.words[earliest].start..=end;
            let moved = loop {
                let moved = self.advance(earliest, positions, &mut end);
                let moved = moved.and_then(|()| self.separate(earliest, positions, &mut end));
                let start = self.words[earliest].start;
                if moved.is_none() || start > next {
                    break moved;
                }
                if end - start < best.end() - best.start() {
                    best = start..=end;
                }
            };
            if best.end() - best.start() <= self.slop {
                visit(best);
            }
            moved?;
        }
    }

    fn exact_matches(
        &mut self,
        positions: &[u32],
        mut visit: impl FnMut(RangeInclusive<i64>),
    ) -> Option<()> {
        let mut end = self.words.first()?.start;
        loop {
            let wanted = end;
            for index in 0..self.words.len() {
                while self.words[index].start < end {
                    self.advance(index, positions, &mut end)?;
                }
                end = end.max(self.words[index].start);
            }
            if end == wanted {
                visit(end..=end);
                end += 1;
            }
        }
    }

    /// The word with the least start, and the least start of the others.
    #[inline]
    fn two_earliest(&self) -> (usize, i64) {
        let (mut earliest, mut next) = (0, i64::MAX);
        for (index, word) in self.words.iter().enumerate().skip(1) {
            next = next.min(word.start.max(self.words[earliest].start));
            if word.start < self.words[earliest].start {
                earliest = index;
            }
        }
        (earliest, next)
    }

    #[inline]
    fn advance(&mut self, index: usize, positions: &[u32], end: &mut i64) -> Option<()> {
        let word = &mut self.words[index];
        word.left.start += 1;
        word.start = i64::from(positions[word.left.clone().next()?]) - word.offset;
        *end = word.start.max(*end);
        Some(())
    }

    /// Where two words are on one occurrence, moves the later word of the phrase on.
    #[inline]
    fn separate(&mut self, mut index: usize, positions: &[u32], end: &mut i64) -> Option<()> {
        let place = |word: &Word| (word.group, word.start + word.offset);
        while self.repeats
            && let Some(other) = (0..self.words.len()).find(|&other| {
                other != index && place(&self.words[other]) == place(&self.words[index])
            })
        {
            index = index.max(other);
            self.advance(index, positions, end)?;
        }
        Some(())
    }
}
