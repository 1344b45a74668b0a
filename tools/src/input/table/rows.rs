//! Splits text into rows of cells.
//!
//! The CSV parser accepts anything, so one stray quote would merge rows in silence. Each quoted
//! cell is therefore checked against the bytes that it came from.

use std::io;

use csv_core::{ReadRecordResult, ReaderBuilder};

use crate::input::reading::Quotes;
use crate::input::window::Window;

/// What follows each cell of a row. No UTF-8 has this byte; a cell's own become [`STAND_IN`].
pub(super) const CELL_END: u8 = 0xff;
const STAND_IN: u8 = 0xfe;

/// After stray quotes, this many bytes may be read again, besides [`REREADS`] times the input.
const REREAD_BYTES: usize = 16 << 20;
const REREADS: usize = 8;

const STRAY_QUOTE: &str =
    "a quote is not closed where its cell ends; within quotes, write a quote as \"\"";

const ROWS_IN_QUOTES: &str = "a quoted cell runs over lines that look like rows; \
    give --quotes text if they are rows, or else --quotes enclose";

/// What came of reading a row.
pub(super) enum Row {
    /// Its cells were appended.
    Good,
    /// It was passed, for this reason.
    Bad(&'static str),
}

enum Split {
    Whole(usize),
    Partial,
    /// A quote turned out to be stray after this many bytes.
    Stray(usize),
}

pub(super) struct Rows {
    parser: csv_core::Reader,
    delimiter: u8,
    quotes: Option<Quotes>,
    cell: Vec<u8>,
    reread_budget: usize,
}

impl Rows {
    pub fn new(delimiter: u8, quotes: Option<Quotes>) -> Self {
        let quoting = quotes != Some(Quotes::Text);
        let parser = ReaderBuilder::new().delimiter(delimiter).quoting(quoting).build();
        Self { parser, delimiter, quotes, cell: Vec::new(), reread_budget: REREAD_BYTES }
    }

    /// Appends the next row to `cells`, and returns its line.
    pub fn next(
        &mut self,
        window: &mut Window,
        cells: &mut Vec<u8>,
    ) -> io::Result<Option<(u64, Row)>> {
        while window.skip(is_line_end)?.is_some() && window.fill(3)?.starts_with(b"\xef\xbb\xbf") {
            window.advance(3);
        }
        let (line, start) = (window.line, cells.len());
        while !window.rest().is_empty() {
            let text = window.rest();
            let scanned = match self.split(text, window.is_at_end, cells) {
                Split::Whole(len) => {
                    self.reread_budget = self.reread_budget.saturating_add(REREADS * len);
                    let mut row = Row::Good;
                    if self.may_be_several_rows(&text[..len], &cells[start..]) {
                        cells.truncate(start);
                        row = Row::Bad(ROWS_IN_QUOTES);
                    }
                    window.advance(len);
                    return Ok(Some((line, row)));
                }
                Split::Stray(scanned) => Some(scanned),
                Split::Partial => None,
            };
            cells.truncate(start);
            let len =
                memchr::memchr2(b'\r', b'\n', text).or(window.is_at_end.then_some(text.len()));
            let Some((scanned, len)) = scanned.zip(len) else {
                window.grow()?;
                continue;
            };
            self.reread_budget =
                (self.reread_budget + REREADS * len).checked_sub(scanned).ok_or_else(|| {
                    io::Error::other(format!("up to line {line}, too many quotes are never closed"))
                })?;
            // Many programs write tabs between cells, and give quotes no meaning.
            let row = if self.delimiter == b'\t' { Row::Good } else { Row::Bad(STRAY_QUOTE) };
            if self.delimiter == b'\t' {
                text[..len].split(|&byte| byte == b'\t').for_each(|cell| push_cell(cell, cells));
            }
            window.advance(len);
            return Ok(Some((line, row)));
        }
        Ok(None)
    }

    /// Whether `raw`, which was read as `row`, is also several whole rows if quotes are text.
    fn may_be_several_rows(&self, raw: &[u8], row: &[u8]) -> bool {
        let is_open = self.delimiter == b'\t' && self.quotes.is_none();
        if !is_open || memchr::memchr(b'\n', row).is_none() {
            return false;
        }
        let tabs = (cells(row).count() - 1).max(1);
        let mut lines = raw.split(|&byte| is_line_end(byte)).filter(|line| !line.is_empty());
        lines.all(|line| memchr::memchr_iter(b'\t', line).count() >= tabs)
    }

    fn split(&mut self, text: &[u8], is_all: bool, cells: &mut Vec<u8>) -> Split {
        if self.cell.len() <= text.len() {
            self.cell.resize(text.len() + 1, 0);
        }
        let (mut at, mut ends) = (0, [0]);
        self.parser.reset();
        loop {
            // With room for one end, the parser stops after each cell.
            if self.delimiter != b' ' {
                at += text[at..].iter().take_while(|&&byte| byte == b' ').count();
            }
            if text.get(at).map_or(is_all, |&byte| is_line_end(byte)) {
                cells.push(CELL_END);
                return Split::Whole(at);
            }
            let (result, read, written, ended) =
                self.parser.read_record(&text[at..], &mut self.cell, &mut ends);
            if !is_all && (ended == 0 || read == 0) {
                return Split::Partial;
            }
            let (raw, cell) = (&text[at..at + read - ended.min(read)], &self.cell[..written]);
            at += read;
            let is_quoted = raw.starts_with(b"\"") && self.quotes != Some(Quotes::Text);
            if is_quoted && !is_well_quoted(raw, cell) {
                return Split::Stray(at);
            }
            push_cell(cell, cells);
            if result == ReadRecordResult::Record || ended == 0 {
                return Split::Whole(at);
            }
        }
    }
}

fn is_line_end(byte: u8) -> bool {
    byte == b'\r' || byte == b'\n'
}

/// Whether `raw` is `cell` in quotes, with its own quotes doubled.
fn is_well_quoted(raw: &[u8], cell: &[u8]) -> bool {
    let quotes = memchr::memchr_iter(b'"', cell).count();
    raw.len() == cell.len() + quotes + 2 && raw.trim_ascii_end().ends_with(b"\"")
}

fn push_cell(cell: &[u8], cells: &mut Vec<u8>) {
    let cell = cell.trim_ascii();
    if memchr::memchr2(CELL_END, b'\r', cell).is_none() {
        cells.extend_from_slice(cell);
    } else {
        cells.extend(cell.iter().enumerate().filter_map(|(at, &byte)| match byte {
            b'\r' => (cell.get(at + 1) != Some(&b'\n')).then_some(b'\n'),
            CELL_END => Some(STAND_IN),
            byte => Some(byte),
        }));
    }
    cells.push(CELL_END);
}

/// The cells of a row that [`Rows::next`] has appended.
pub(super) fn cells(row: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut start = 0;
    memchr::memchr_iter(CELL_END, row)
        .map(move |end| &row[std::mem::replace(&mut start, end + 1)..end])
}
