//! Merges the columns' hits into one page, and keeps the text of those that are written.

use std::ops::Range;

use nostos_engine::{Selection, Value};

use super::message::{Ranked, malformed};
use crate::reply::check_size;
use crate::{Reply, Result};

/// An answer, after the length of the text at its end.
type Text = (usize, Vec<u8>);

#[derive(Debug, Default)]
pub(super) struct Hits {
    entries: Vec<Entry>,
    /// The answers that hold written hits.
    answers: Vec<Vec<u8>>,
}

#[derive(Debug)]
struct Entry {
    hit: Ranked,
    column: usize,
    place: Option<Place>,
}

/// Where a hit is written: the number of an answer, and bytes of that.
type Place = (usize, Range<usize>);

/// How many of its first hits each column is to write unasked, if that is worth it.
///
/// Documents are dealt by a hash, so a column's share of the hits varies by its root. With three
/// times that to spare, few searches need a round to fetch.
pub(super) fn eager_hits(from: usize, limit: usize, columns: usize) -> Option<usize> {
    let share = limit as f64 / columns.max(1) as f64;
    let count = limit.min((share + 3.0 * share.sqrt()).ceil() as usize);
    (count > 0 && count * columns <= 2 * limit.saturating_sub(from) + 40).then_some(count)
}

/// Puts the hits of all columns in order: that of `selection`, or else by score. Ties go to the
/// smaller id, and then to the earlier column.
pub(super) fn sort<T>(
    all: &mut [T],
    selection: Option<&Selection>,
    hit: impl Fn(&T) -> &Ranked,
) -> Result<()> {
    if selection.is_some_and(|by| all.iter().any(|one| hit(one).values.len() != by.sort.len())) {
        return Err(malformed("a hit has not one value for each sort key"));
    }
    // This sort merges runs, and each column's hits are one.
    all.sort_by(|a, b| {
        let (a, b) = (hit(a), hit(b));
        let order = match selection {
            Some(selection) => selection.compare(&a.values, &b.values),
            None => b.score.total_cmp(&a.score),
        };
        order.then_with(|| a.id.cmp(&b.id))
    });
    Ok(())
}

impl Hits {
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &Ranked> + DoubleEndedIterator {
        self.entries.iter().map(|entry| &entry.hit)
    }

    /// Adds a column's hits, of which the first have these `lengths` in `text`.
    pub fn add(
        &mut self,
        column: usize,
        hits: Vec<Ranked>,
        lengths: &[usize],
        text: Text,
    ) -> Result<()> {
        let mut places = self.keep(lengths, text)?;
        self.entries.extend(hits.into_iter().map(|hit| Entry {
            hit,
            column,
            place: places.next(),
        }));
        Ok(())
    }

    fn keep(
        &mut self,
        lengths: &[usize],
        (len, answer): Text,
    ) -> Result<std::vec::IntoIter<Place>> {
        if lengths.iter().try_fold(0_usize, |sum, &len| sum.checked_add(len)) != Some(len) {
            return Err(malformed("its hits do not fill its text"));
        }
        let (number, mut end) = (self.answers.len(), answer.len() - len);
        self.answers.extend((len > 0).then_some(answer));
        let place = |&len: &usize| {
            end += len;
            (len > 0).then_some((number, end - len..end)).ok_or_else(|| malformed("a hit is empty"))
        };
        Ok(lengths.iter().map(place).collect::<Result<Vec<_>>>()?.into_iter())
    }

    /// Keeps the hits of the page, and gives the score of the first of all.
    pub fn choose(
        &mut self,
        selection: Option<&Selection>,
        page: Range<usize>,
    ) -> Result<Option<f32>> {
        sort(&mut self.entries, selection, |entry| &entry.hit)?;
        self.entries.truncate(page.end);
        let first = self.entries.first().map(|entry| entry.hit.score);
        self.entries.drain(..page.start.min(self.entries.len()));
        Ok(first)
    }

    /// By column, the hits that are not written yet, if there are any.
    pub fn unwritten(&self, columns: usize) -> Result<Option<Vec<Vec<&Ranked>>>> {
        let places = self.entries.iter().filter_map(|entry| entry.place.as_ref());
        check_size(places.map(|(_, bytes)| bytes.len()).sum())?;
        let mut unwritten = None;
        for Entry { hit, column, .. } in self.entries.iter().filter(|entry| entry.place.is_none()) {
            unwritten.get_or_insert_with(|| vec![Vec::new(); columns])[*column].push(hit);
        }
        Ok(unwritten)
    }

    /// Takes, by column, the lengths and the text of its first hits that were not written.
    pub fn add_fetched(&mut self, fetched: Vec<Option<(Vec<usize>, Text)>>) -> Result<()> {
        let keep = |own: Option<(Vec<usize>, Text)>| match own {
            Some((lengths, text)) => self.keep(&lengths, text).map(|places| (places, false)),
            None => Ok(Default::default()),
        };
        let mut columns = fetched.into_iter().map(keep).collect::<Result<Vec<_>>>()?;
        for entry in self.entries.iter_mut().filter(|entry| entry.place.is_none()) {
            let (places, has_advanced) = &mut columns[entry.column];
            entry.place = places.next();
            *has_advanced |= entry.place.is_some();
            if !*has_advanced {
                return Err(malformed("a column has sent none of its hits"));
            }
        }
        Ok(())
    }

    /// Writes a hit of the page up to its sort values, and gives those.
    pub fn write(&self, number: usize, reply: &mut Reply) -> &[Option<Value>] {
        let Entry { hit, place, .. } = &self.entries[number];
        if let Some((answer, bytes)) = place {
            reply.body.extend_from_slice(&self.answers[*answer][bytes.clone()]);
        }
        &hit.values
    }
}
