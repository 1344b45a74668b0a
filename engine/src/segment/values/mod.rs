//! A field's values by document, for filters, sorting and aggregations.
//!
//! Each value is stored as a *code*. Codes are a segment's own and sort as the values do, so most
//! work is done on them alone. A keyword's code is its place in the field's dictionary, and
//! [`numbers`] has those of numbers.

mod chunk;
mod merge;
mod numbers;
mod reading;

pub(crate) use chunk::{ChunkCodes, ChunkValues};
pub(super) use merge::merge_columns;
pub(crate) use numbers::{NumberCodes, Numbers};
pub(crate) use reading::Values;

use super::layout::Layout;
use super::{Dictionary, PageWriter, PagedFile, Segment, TermEntry};
use crate::cache::Mark;
use crate::encoding::{Put, Reader};
use crate::{Number, Result};

/// One value of one document: `address << 32 | code`.
pub(crate) type Coded = u64;

/// One number of one document. These sort by number.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Numbered(u128);

impl Numbered {
    pub fn new(number: Number, address: u32) -> Self {
        Self(number.bits() << 32 | u128::from(address))
    }

    pub fn number(self) -> Number {
        Number::from_bits(self.0 >> 32)
    }

    pub fn address(self) -> u32 {
        self.0 as u32
    }
}

/// One field's values in a segment.
pub(crate) struct ValueColumn {
    pub name: String,
    /// One past the largest code.
    pub codes: u32,
    /// `None` for keywords.
    numbers: Option<NumberCodes>,
    /// For the chunks where some document has a value, ascending.
    pub chunks: Vec<ChunkValues>,
}

impl ValueColumn {
    /// Codes are below this, which leaves the kernels a bit to spare.
    const MAX_CODES: u32 = (1 << 31) - 1;

    /// Writes at least one value.
    pub(super) fn write(
        file: &mut PageWriter,
        layout: &Layout,
        name: &str,
        numbers: Option<NumberCodes>,
        mut values: Vec<Coded>,
    ) -> Result<Self> {
        values.sort_unstable();
        let chunks = values.chunk_by(|a, b| a >> 48 == b >> 48).map(|values| {
            ChunkValues::write(file, layout.chunks[(values[0] >> 48) as usize], values)
        });
        let chunks: Vec<_> = chunks.collect::<Result<_>>()?;
        let codes = chunks.iter().map(|chunk| chunk.range[1] + 1).max().unwrap_or(0);
        Ok(Self { name: name.to_owned(), codes, numbers, chunks })
    }

    pub(super) fn encode(&self, out: &mut Vec<u8>) {
        out.put_string(self.name.as_bytes());
        out.put_varint(self.codes.into());
        NumberCodes::encode(self.numbers.as_ref(), out);
        out.put_varint(self.chunks.len() as u64);
        self.chunks.iter().for_each(|chunk| chunk.encode(out));
    }

    pub(super) fn decode(reader: &mut Reader, layout: &Layout) -> Option<Self> {
        let name = str::from_utf8(reader.string()?).ok()?.to_owned();
        let codes = reader.number().filter(|codes| (1..=Self::MAX_CODES).contains(codes))?;
        let numbers = NumberCodes::decode(reader, codes)?;
        let chunks = reader.list(|reader| ChunkValues::decode(reader, &layout.chunks, codes))?;
        chunks.is_sorted_by(|a, b| a.chunk < b.chunk).then_some(Self {
            name,
            codes,
            numbers,
            chunks,
        })
    }

    pub fn holds_keywords(&self) -> bool {
        self.numbers.is_none()
    }

    /// What the codes stand for, unless they are keywords.
    pub fn numbers<'a>(&self, file: &'a PagedFile) -> Option<Numbers<'a>> {
        self.numbers.map(|coding| Numbers { coding, codes: self.codes, file })
    }

    /// The values in the segment's chunk of this number, if there are any.
    #[inline]
    pub fn chunk(&self, number: usize) -> Option<&ChunkValues> {
        let found = self.chunks.binary_search_by_key(&number, |values| values.chunk as usize);
        found.ok().map(|index| &self.chunks[index])
    }

    /// Visits each value as an address and a code. `visit` may keep no slice that it reads.
    pub fn for_each(
        &self,
        file: &PagedFile,
        mut visit: impl FnMut(u32, u32) -> Result<()>,
    ) -> Result<()> {
        let mark = Mark::default();
        self.chunks.iter().try_for_each(|values| {
            mark.shed();
            values
                .codes(file)?
                .iter()
                .try_for_each(|(place, code)| visit(values.chunk << 16 | u32::from(place), code))
        })
    }

    pub fn bytes(&self) -> u64 {
        let table = self.numbers.map_or(0, |numbers| numbers.bytes(self.codes));
        table + self.chunks.iter().map(ChunkValues::bytes).sum::<u64>()
    }
}

impl Segment {
    /// The values of a field, if some document has one.
    pub fn column(&self, name: &str) -> Option<&ValueColumn> {
        let columns = &self.directory.columns;
        columns
            .binary_search_by(|column| column.name.as_str().cmp(name))
            .ok()
            .map(|at| &columns[at])
    }

    /// Reads the values that `fields` have in the chunk of this number into the cache, together.
    pub fn fetch_values(&self, fields: &[&str], number: usize) -> Result<()> {
        let fields = if self.file.is_cached() { fields } else { &[] };
        let mut all = fields.iter().filter_map(|field| self.column(field)?.chunk(number));
        all.clone().for_each(|values| values.want(&self.file));
        all.try_for_each(|values| values.codes(&self.file).map(drop))
    }

    /// Whether a column agrees with itself and, if it has keywords, with their postings.
    pub(super) fn is_column_sound(&self, column: &ValueColumn) -> Result<bool> {
        let mut sound = true;
        for values in &column.chunks {
            sound &= values.is_sound(&self.file)?;
        }
        if let Some(numbers) = column.numbers(&self.file) {
            return Ok(sound && numbers.ascend()?);
        }
        let (mut stored, mut posted) = (Vec::new(), Vec::new());
        column.for_each(&self.file, |address, code| {
            stored.push((code, address));
            Ok(())
        })?;
        stored.sort_unstable();
        let mut terms = self.terms(&column.name).at(&self.file, 0)?;
        while terms.key().is_some() {
            self.occurrences(&terms.value(), |occurrences| {
                posted.extend(occurrences.iter().map(|at| (terms.ordinal(), (at >> 32) as u32)));
                Ok(())
            })?;
            terms.advance()?;
        }
        Ok(sound && stored == posted)
    }

    /// The dictionary of a field, which is empty if no document has a term in it.
    pub fn terms(&self, name: &str) -> Dictionary<TermEntry> {
        self.field_number(name)
            .map(|number| self.directory.fields[number].terms)
            .unwrap_or_default()
    }

    /// The term with this place in one of the segment's dictionaries.
    pub fn term(&self, terms: &Dictionary<TermEntry>, code: u32) -> Result<String> {
        let cursor = terms.at(&self.file, code)?;
        let term =
            cursor.key().ok_or_else(|| self.file.damaged("a keyword's code names no term"))?;
        self.text(term).map(str::to_owned)
    }
}
