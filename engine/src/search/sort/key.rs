//! One key of an order in one segment, as integers: the smaller comes first.
//!
//! Something that the segment holds has a *position*: its code, its rank or its bits. Its key is
//! `4 * position + 7`. Other values fall in the gaps, on either side of the one for missing values.

use std::ops::Range;

use super::{Missing, Sort, SortBy, SortMode, Value};
use crate::kernels::Kernels;
use crate::segment::{ChunkValues, Dictionary, Numbers, Segment, TermEntry, ValueColumn, Values};
use crate::{FieldKind, Number, Result, Snapshot};

pub(super) type Key = u128;

enum Positions<'a> {
    Score,
    Rank,
    Keywords(Dictionary<TermEntry>),
    Numbers(Numbers<'a>),
    /// What is computed from several numbers, and whether it is rounded to an integer.
    Computed(Option<Numbers<'a>>, bool),
}

pub(super) struct Keys<'a> {
    pub sort: &'a Sort,
    segment: &'a Segment,
    column: Option<&'a ValueColumn>,
    positions: Positions<'a>,
    /// All ones if the order descends.
    flip: Key,
    missing: Key,
}

impl<'a> Keys<'a> {
    pub fn new(snapshot: &Snapshot, segment: &'a Segment, sort: &'a Sort) -> Result<Self> {
        let (column, kind) = match &sort.by {
            SortBy::Field(name) => {
                (segment.column(snapshot.column_name(name)), snapshot.column_kind(name)?)
            }
            SortBy::Score | SortBy::Id => (None, None),
        };
        let is_whole =
            !matches!(kind, Some(FieldKind::Double | FieldKind::Float | FieldKind::Number));
        let numbers = column.and_then(|column| column.numbers(&segment.file));
        let positions = match (&sort.by, numbers, sort.mode) {
            (SortBy::Score, ..) => Positions::Score,
            (SortBy::Id, ..) => Positions::Rank,
            _ if kind == Some(FieldKind::Keyword) => Positions::Keywords(
                column.map(|column| segment.terms(&column.name)).unwrap_or_default(),
            ),
            (_, Some(numbers), None | Some(SortMode::Min | SortMode::Max)) => {
                Positions::Numbers(numbers)
            }
            _ => Positions::Computed(numbers, is_whole),
        };
        let flip = if sort.descending { Key::MAX } else { 0 };
        let mut keys = Self { sort, segment, column, positions, flip, missing: 0 };
        keys.missing = match &sort.missing {
            Missing::First => 0,
            Missing::Last => Key::MAX,
            Missing::As(value) => keys.of_value(Some(value))?,
        };
        Ok(keys)
    }

    #[inline(always)]
    pub fn at(&self, position: impl Into<Key>) -> Key {
        (4 * position.into() + 7) ^ self.flip
    }

    /// The position that a key is at or just before, in ascending order.
    pub fn position(&self, key: Key) -> Key {
        ((key ^ self.flip) / 4).saturating_sub(1)
    }

    /// The key of any value.
    pub fn of_value(&self, value: Option<&Value>) -> Result<Key> {
        let (file, Some(value)) = (&self.segment.file, value) else { return Ok(self.missing) };
        let (position, is_held): (Key, bool) = match (&self.positions, value) {
            (Positions::Score, Value::Number(score)) => {
                ((score.as_f64().max(0.0) as f32).to_bits().into(), score.as_f64() >= 0.0)
            }
            (Positions::Rank, Value::Text(id)) => {
                let cursor = self.segment.directory.ids.from(file, id.as_bytes())?;
                (cursor.ordinal().into(), cursor.key() == Some(id.as_bytes()))
            }
            (Positions::Keywords(terms), Value::Text(term)) => {
                let cursor = terms.from(file, term.as_bytes())?;
                (cursor.ordinal().into(), cursor.key() == Some(term.as_bytes()))
            }
            (Positions::Numbers(numbers), &Value::Number(number)) => {
                let equal = numbers.codes_of(number)?;
                (equal.start.into(), !equal.is_empty())
            }
            (Positions::Computed(..), Value::Number(number)) => (number.bits(), true),
            // Numbers come before all text.
            (_, Value::Number(_)) => (0, false),
            (_, Value::Text(_)) => (1 << 100, false),
        };
        let gap = match &self.sort.missing {
            _ if is_held => 3,
            Missing::As(missing) => 1 + value.cmp(missing) as i8,
            Missing::First | Missing::Last => 1,
        };
        Ok((4 * position + 4 + gap as Key) ^ self.flip)
    }

    /// The value of a document's key.
    pub fn value(&self, key: Key) -> Result<Option<Value>> {
        if key == self.missing {
            return Ok(if let Missing::As(value) = &self.sort.missing {
                Some(value.clone())
            } else {
                None
            });
        }
        let (segment, position) = (self.segment, self.position(key));
        Ok(match &self.positions {
            Positions::Score => {
                Number::from_f64(f32::from_bits(position as u32).into()).map(Value::Number)
            }
            Positions::Rank => Some(Value::Text(segment.id(position as u32)?)),
            Positions::Keywords(terms) => Some(Value::Text(segment.term(terms, position as u32)?)),
            Positions::Numbers(numbers) => Some(Value::Number(numbers.get(position as u32)?)),
            Positions::Computed(..) => Some(Value::Number(Number::from_bits(position))),
        })
    }

    /// Replaces `out` by the keys of the documents at `places` of the segment's chunk `number`.
    pub fn read(
        &self,
        kernels: &Kernels,
        number: usize,
        places: &[u16],
        scores: &[f32],
        values: &mut Values,
        out: &mut Vec<Key>,
    ) -> Result<()> {
        out.clear();
        match self.positions {
            Positions::Score => out.extend(scores.iter().map(|score| self.at(score.to_bits()))),
            Positions::Rank => {
                let first = self.segment.chunks()[number].first;
                for &place in places {
                    out.push(self.at(self.segment.rank(first + u32::from(place))?));
                }
            }
            _ => {
                let codes = self
                    .chunk(number)
                    .map(|values| values.codes(&self.segment.file))
                    .transpose()?;
                values.read(kernels, codes.as_ref(), places, None);
                out.resize(places.len(), self.missing);
                self.choose(values, out)?;
            }
        }
        Ok(())
    }

    /// Gives each row that has values the key of the one that counts.
    fn choose(&self, Values { rows, codes, .. }: &Values, out: &mut [Key]) -> Result<()> {
        if let Positions::Computed(Some(numbers), is_whole) = self.positions {
            let (mut codes, mut all) = (codes.iter(), Vec::new());
            for rows in rows.chunk_by(|a, b| a == b) {
                all.clear();
                for &code in codes.by_ref().take(rows.len()) {
                    all.push(numbers.get(code)?);
                }
                out[rows[0] as usize] = self.at(compute(&all, self.sort.mode, is_whole).bits());
            }
            return Ok(());
        }
        let set = |(&row, &code): (&u32, &u32)| out[row as usize] = self.at(code);
        match self.sort.mode.map_or(self.sort.descending, |mode| mode == SortMode::Max) {
            true => rows.iter().zip(codes).for_each(set),
            false => rows.iter().zip(codes).rev().for_each(set),
        }
        Ok(())
    }

    pub fn chunk(&self, number: usize) -> Option<&'a ChunkValues> {
        self.column?.chunk(number)
    }

    /// The first key that a chunk's values have, as far as their codes tell.
    pub fn best_in(&self, number: usize) -> Key {
        self.chunk(number)
            .map_or(self.missing, |values| self.at(values.range[usize::from(self.sort.descending)]))
    }

    /// Codes of which each document of a chunk with a key from `low` to `high` has one, if there
    /// are such codes.
    pub fn codes_between(&self, number: usize, low: Key, high: Key) -> Option<Range<u32>> {
        let is_whole = self.chunk(number).is_some_and(|values| values.holders == values.docs);
        let has_codes = matches!(self.positions, Positions::Keywords(_) | Positions::Numbers(_));
        let [first, last] = if self.sort.descending { [high, low] } else { [low, high] }
            .map(|key| self.position(key).min(Key::from(u32::MAX - 1)) as u32);
        (has_codes && (is_whole || !(low..=high).contains(&self.missing)))
            .then_some(first..last + 1)
    }
}

/// The sum, mean or median of one or more numbers, which ascend.
fn compute(numbers: &[Number], mode: Option<SortMode>, is_whole: bool) -> Number {
    let numbers = match mode {
        Some(SortMode::Median) => &numbers[(numbers.len() - 1) / 2..=numbers.len() / 2],
        _ => numbers,
    };
    let count = if mode == Some(SortMode::Sum) { 1 } else { numbers.len() };
    let integers: Option<i128> = numbers.iter().map(|number| number.as_i64().map(i128::from)).sum();
    let rounded = integers.map(|sum| (2 * sum + count as i128).div_euclid(2 * count as i128));
    match rounded.filter(|_| is_whole || count == 1).and_then(|whole| i64::try_from(whole).ok()) {
        Some(integer) => integer.into(),
        None => {
            let sum: f64 = numbers.iter().map(|number| number.as_f64()).sum();
            Number::from_parts((sum / count as f64).clamp(f64::MIN, f64::MAX), 0)
        }
    }
}
