//! Counts, extremes and sums of values.
//!
//! Within a segment they are gathered in codes, and turned into numbers when it ends.

use serde::{Deserialize, Serialize};

use super::input::Reader;
use super::partial::Piece;
use super::sum::ExactSum;
use super::{Aggregated, Collector, Figure, Input, Rows, Stats};
use crate::search::scratch::Scratch;
use crate::segment::NumberCodes;
use crate::{Number, Result, Snapshot};

pub(super) struct Figures<'a> {
    reader: Reader<'a>,
    has_numbers: bool,
    /// By owner: the segment that is being read, and those before it.
    tallies: Vec<Tally>,
    totals: Vec<Total>,
    sealed: Vec<Stats>,
}

#[derive(Clone, Copy)]
struct Tally {
    count: u64,
    sum: u64,
    smallest: u32,
    largest: u32,
}

impl Tally {
    const NONE: Self = Self { count: 0, sum: 0, smallest: u32::MAX, largest: 0 };

    #[inline(always)]
    fn with(self, code: u32) -> Self {
        let (count, sum) = (self.count + 1, self.sum + u64::from(code));
        Self { count, sum, smallest: self.smallest.min(code), largest: self.largest.max(code) }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Total {
    count: u64,
    range: Option<[Number; 2]>,
    sum: ExactSum,
}

impl Total {
    fn widen(&mut self, number: Number) {
        let [min, max] = self.range.unwrap_or([number; 2]);
        self.range = Some([min.min(number), max.max(number)]);
    }

    /// Adds another column's figures, unless they are beyond what any values can give.
    pub fn add(&mut self, other: Self) -> Option<()> {
        self.count = self.count.checked_add(other.count)?;
        other.range.into_iter().flatten().for_each(|number| self.widen(number));
        self.sum.add_sum(&other.sum)
    }

    pub fn stats(&self) -> Stats {
        Stats { count: self.count, range: self.range, sum: self.sum.round() }
    }
}

impl<'a> Figures<'a> {
    /// Without `has_numbers`, the values are only counted.
    pub fn new(snapshot: &'a Snapshot, input: &'a Input, has_numbers: bool) -> Result<Self> {
        let (tallies, totals, sealed) = Default::default();
        Ok(Self {
            reader: Reader::new(snapshot, input, has_numbers)?,
            has_numbers,
            tallies,
            totals,
            sealed,
        })
    }

    /// Adds the tallies of the segment that was read to the totals.
    fn end_segment(&mut self) -> Result<()> {
        let tallies = self.tallies.iter_mut().map(|tally| std::mem::replace(tally, Tally::NONE));
        for (tally, total) in tallies.zip(&mut self.totals).filter(|(tally, _)| tally.count > 0) {
            total.count += tally.count;
            if !self.has_numbers {
                continue;
            }
            total.widen(self.reader.number(tally.smallest)?);
            total.widen(self.reader.number(tally.largest)?);
            if let Some(NumberCodes::Steps { base, step }) =
                self.reader.numbers.map(|numbers| numbers.coding)
            {
                total.sum.add_integer(i128::from(base) * i128::from(tally.count));
                total.sum.add_integer(i128::from(step) * i128::from(tally.sum));
            }
        }
        Ok(())
    }

    /// Takes out the values that stand in for missing ones, as their code does not sort.
    fn add_missing(&mut self, rows: Rows) -> Result<()> {
        let missing = self.reader.missing_code();
        let (number, values, mut len) = (self.reader.number(missing)?, &mut self.reader.values, 0);
        for index in 0..values.codes.len() {
            let (row, code) = (values.rows[index], values.codes[index]);
            (values.rows[len], values.codes[len]) = (row, code);
            len += usize::from(code != missing);
            if code == missing {
                let total = &mut self.totals[rows.owner(row) as usize];
                total.count += 1;
                total.widen(number);
                total.sum.add(number);
            }
        }
        values.rows.truncate(len);
        values.codes.truncate(len);
        Ok(())
    }
}

impl Collector for Figures<'_> {
    fn collect(&mut self, rows: Rows, scratch: &mut Scratch) -> Result<()> {
        if self.reader.leaves(rows.chunk) {
            self.end_segment()?;
            self.reader.enter(rows.chunk);
        }
        let owners = rows
            .owners
            .and_then(|owners| owners.iter().max())
            .map_or(1, |&owner| owner as usize + 1);
        self.tallies.resize(self.tallies.len().max(owners), Tally::NONE);
        self.totals.resize(self.tallies.len(), Total::default());
        self.reader.read(rows, scratch.sets.kernels)?;
        if self.has_numbers && self.reader.input.missing.is_some() {
            self.add_missing(rows)?;
        }
        let (picked, codes) = (&self.reader.values.rows, &self.reader.values.codes);
        match rows.owners {
            None => {
                self.tallies[0] =
                    codes.iter().fold(self.tallies[0], |tally, &code| tally.with(code))
            }
            Some(owners) => {
                for (&row, &code) in picked.iter().zip(codes) {
                    let tally = &mut self.tallies[owners[row as usize] as usize];
                    *tally = tally.with(code);
                }
            }
        }
        let table = self
            .reader
            .numbers
            .filter(|numbers| matches!(numbers.coding, NumberCodes::Table { .. }));
        let Some(numbers) = table.filter(|_| self.has_numbers) else { return Ok(()) };
        let Some(doubles) = numbers.doubles()? else {
            for (&row, &code) in picked.iter().zip(codes) {
                self.totals[rows.owner(row) as usize].sum.add(numbers.get(code)?);
            }
            return Ok(());
        };
        let doubles = codes.iter().map(|&code| f64::from_le_bytes(doubles[code as usize]));
        match rows.owners {
            None => self.totals[0].sum.add_doubles(doubles),
            Some(owners) => picked.iter().zip(doubles).for_each(|(&row, double)| {
                self.totals[owners[row as usize] as usize].sum.add_doubles([double]);
            }),
        }
        Ok(())
    }

    fn seal(&mut self, _: &mut Scratch) -> Result<()> {
        self.end_segment()?;
        self.sealed = self.totals.iter().map(Total::stats).collect();
        Ok(())
    }

    fn figure(&self, owner: u32, figure: Figure) -> Option<f64> {
        let stats = self.sealed.get(owner as usize).copied().unwrap_or_default();
        stats.get(if self.has_numbers { figure } else { Figure::Count })
    }

    fn result(&self, owner: u32, _: &mut usize) -> Result<Aggregated> {
        let stats = self.sealed.get(owner as usize).copied().unwrap_or_default();
        Ok(if self.has_numbers { Aggregated::Stats(stats) } else { Aggregated::Count(stats.count) })
    }

    fn pieces(&self, owners: &[u32], _: bool, out: &mut Vec<Piece>) -> Result<()> {
        let total = |&owner: &u32| self.totals.get(owner as usize).cloned().unwrap_or_default();
        out.push(Piece::Figures(owners.iter().map(total).collect()));
        Ok(())
    }
}
