//! Finds a table's delimiter and header in its first rows.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};
use std::io::{self, Read};

use nostos_engine::Mapping;

use super::number::is_plain_number;
use super::rows::{Row, Rows, cells};
use crate::input::reading::Quotes;
use crate::input::source::Source;
use crate::input::window::Window;
use crate::input::{Format, Reading};

/// How much of a table decides its delimiter.
const DELIMITER_SAMPLE_BYTES: usize = 64 << 10;

/// A longer cell is prose, and no name.
const MAX_NAME_BYTES: usize = 300;

/// A row that is not empty.
pub(super) struct SampleRow {
    pub line: u64,
    pub cells: Vec<String>,
    pub is_utf8: bool,
}

impl SampleRow {
    fn filled(&self) -> usize {
        self.cells.iter().filter(|cell| !cell.is_empty()).count()
    }
}

/// What follows a sample. It fails, so that a row which the sample cuts is not taken for whole.
struct Unread;

impl Read for Unread {
    fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
        Err(io::ErrorKind::UnexpectedEof.into())
    }
}

/// The good rows of `head`, which is all of a table or its start, and the faults of the others.
pub(super) fn sample(
    head: &[u8],
    is_all: bool,
    delimiter: u8,
    quotes: Option<Quotes>,
) -> (Vec<SampleRow>, Vec<&'static str>) {
    let source: Source = if is_all { Box::new(head) } else { Box::new(head.chain(Unread)) };
    let (mut window, mut rows) = (Window::new(source), Rows::new(delimiter, quotes));
    let (mut sample, mut row, mut bad) = (Vec::new(), Vec::new(), Vec::new());
    while let Ok(Some((line, outcome))) = rows.next(&mut window, &mut row) {
        if let Row::Bad(problem) = outcome {
            bad.push(problem);
        } else if cells(&row).any(|cell| !cell.is_empty()) {
            let is_utf8 = cells(&row).all(|cell| str::from_utf8(cell).is_ok());
            let cells = cells(&row).map(|cell| String::from_utf8_lossy(cell).trim().to_owned());
            sample.push(SampleRow { line, cells: cells.collect(), is_utf8 });
        }
        row.clear();
    }
    (sample, bad)
}

/// The commonest number of cells in a row, and how many rows have it.
fn usual_width(rows: &[SampleRow]) -> (usize, usize) {
    let mut counts = BTreeMap::new();
    rows.iter().for_each(|row| *counts.entry(row.cells.len()).or_insert(0) += 1);
    counts.into_iter().max_by_key(|&(_, count)| count).unwrap_or((1, 0))
}

/// The delimiter that leaves the fewest rows with an unusual number of cells.
pub(super) fn delimiter(head: &[u8], format: Format, quotes: Option<Quotes>) -> u8 {
    if let [b's', b'e', b'p', b'=', stated, b'\r' | b'\n', ..] = head {
        return *stated;
    }
    let is_all = head.len() <= DELIMITER_SAMPLE_BYTES;
    let head = &head[..head.len().min(DELIMITER_SAMPLE_BYTES)];
    let named = if format == Format::Tsv { b'\t' } else { b',' };
    let score = |&delimiter: &u8| {
        let (rows, bad) = sample(head, is_all, delimiter, quotes);
        // A row of one cell is a title, a fault, or the sign of another delimiter.
        let (single, wide): (Vec<_>, _) = rows.into_iter().partition(|row| row.cells.len() == 1);
        let (width, count) = usual_width(&wide);
        let is_table = wide.len() > single.len() || (delimiter == named && count > 0);
        let odd = bad.len() + single.len() + wide.len() - count;
        (is_table.then_some((Reverse(odd), delimiter == b'\t', width)), delimiter == named)
    };
    (*b"|;,\t").into_iter().max_by_key(score).unwrap_or(named)
}

/// The columns' names, and how many of `rows` come before the data.
pub(super) fn header(rows: &[SampleRow], reading: &Reading) -> io::Result<(Vec<String>, usize)> {
    let index = match reading.header_line {
        Some(line) => rows.iter().position(|row| row.line == line).ok_or_else(|| {
            io::Error::other(format!("no row starts on line {line}, which --header-line names"))
        })?,
        None if !reading.columns.is_empty() => return distinct(reading.columns.clone(), 0),
        None => find_header(rows)?,
    };
    if !reading.columns.is_empty() {
        return distinct(reading.columns.clone(), index + 1);
    }
    let (header, data) = (&rows[index], &rows[index + 1..]);
    if !header.is_utf8 {
        return Err(refuse(
            header,
            &format!("the header is not UTF-8; {}", crate::input::NAME_ENCODING),
        ));
    }
    let mut names = header.cells.clone();
    let is_used = |column: usize| {
        let is_filled = |row: &&SampleRow| row.cells.get(column).is_some_and(|c| !c.is_empty());
        2 * data.iter().filter(is_filled).count() > data.len()
    };
    // This is where pandas and R put the number of the row.
    if names[0].is_empty() && is_used(0) {
        names[0] = "column_1".into();
    }
    let is_unnamed = |column: &usize| names.get(*column).is_none_or(String::is_empty);
    if let Some(column) = (0..usual_width(data).0).filter(is_unnamed).find(|&c| is_used(c))
        && data.len() > 1
    {
        let problem = format!("column {} has no name in this header", column + 1);
        return Err(refuse(header, &format!("{problem}; give --header-line or --columns")));
    }
    distinct(names, index + 1)
}

/// The first row that is neither a title nor a comment.
fn find_header(rows: &[SampleRow]) -> io::Result<usize> {
    let width = usual_width(rows).0;
    let is_wide = 2 * rows.iter().filter(|row| row.filled() > 1).count() >= rows.len();
    let is_above = |row: &SampleRow| {
        let is_comment = row.cells[0].starts_with('#') && row.cells.len() != width;
        let is_pandas = row.cells.len() == 2 && width == 2 && row.cells[0].is_empty();
        let is_title = row.filled() == 1 && (is_wide || row.cells.len() < width) && !is_pandas;
        is_comment || is_title || row.cells[0].starts_with("sep=")
    };
    let index = rows.iter().position(|row| !is_above(row)).unwrap_or(0);
    let is_year = |cell: &str| cell.parse().is_ok_and(|year: u32| (1800..2200).contains(&year));
    let is_data =
        |cell: &&String| cell.len() > MAX_NAME_BYTES || (is_plain_number(cell) && !is_year(cell));
    match rows[index].cells.iter().find(is_data) {
        None => Ok(index),
        Some(cell) => Err(refuse(
            &rows[index],
            &format!(
                "\"{cell:.40}\" looks like data, not a column's name; give --columns if there is no header, or else --header-line"
            ),
        )),
    }
}

/// Whether an empty line sets `header` off from rows that have none between them, as after a title.
pub(super) fn stands_apart(header: &SampleRow, data: &[SampleRow]) -> bool {
    let has_gap = |row: &SampleRow, next: &SampleRow| {
        let breaks = row.cells.iter().map(|cell| cell.matches('\n').count() as u64).sum::<u64>();
        next.line > row.line + breaks + 1
    };
    matches!(data, [first, second, ..] if has_gap(header, first) && !has_gap(first, second))
}

fn distinct(names: Vec<String>, rows_before: usize) -> io::Result<(Vec<String>, usize)> {
    if names.len() > Mapping::MAX_FIELDS {
        return Err(io::Error::other(format!(
            "the table has more than {} columns",
            Mapping::MAX_FIELDS
        )));
    }
    let mut seen = HashSet::new();
    if let Some(name) = names.iter().find(|name| !name.is_empty() && !seen.insert(*name)) {
        return Err(io::Error::other(format!(
            "two columns are named {name:?}; rename one, or give --header-line with --columns"
        )));
    }
    Ok((names, rows_before))
}

pub(super) fn refuse(row: &SampleRow, problem: &str) -> io::Error {
    io::Error::other(format!("line {}: {problem}", row.line))
}
