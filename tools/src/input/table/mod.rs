//! CSV and TSV, as people save them. The start of a table decides how all of it is read.

mod columns;
mod date;
mod kind;
mod layout;
mod number;
mod rows;

use std::io;
use std::path::Path;
use std::sync::Arc;

pub(super) use columns::Columns;
pub(super) use number::is_plain_number;

use super::window::{READ_BYTES, Window};
use super::{Block, Cutter, Format, Shape};
use crate::Options;
use rows::{CELL_END, Row, Rows};

/// How much of a table decides the kinds of its columns.
const SAMPLE_BYTES: usize = 1 << 20;

pub(super) struct Table<'a> {
    window: Window<'a>,
    rows: Rows,
    columns: Arc<Columns>,
    /// The header's line or 0, and its cells, which joined files have several times.
    header_line: u64,
    header: Vec<u8>,
}

impl<'a> Table<'a> {
    /// None if the input has no row.
    pub fn open(
        mut window: Window<'a>,
        format: Format,
        path: &Path,
        options: &Options,
    ) -> io::Result<Option<Self>> {
        let note = |line: u64, text: String| {
            options.observer.note(&format!("{}:{line}: {text}", path.display()));
        };
        let head = window.fill(SAMPLE_BYTES + 1)?;
        let (is_all, head) = (head.len() <= SAMPLE_BYTES, &head[..head.len().min(SAMPLE_BYTES)]);
        let quotes = options.reading.quotes;
        let delimiter =
            options.reading.delimiter.unwrap_or_else(|| layout::delimiter(head, format, quotes));
        let (sample, faults) = layout::sample(head, is_all, delimiter, quotes);
        if sample.is_empty() {
            let problem = format!("no header ends within the first {SAMPLE_BYTES} bytes");
            return match (faults.first(), is_all) {
                (None, true) => Ok(None),
                (None, false) => Err(io::Error::other(problem)),
                (Some(fault), _) => Err(io::Error::other(*fault)),
            };
        }
        let (names, rows_before) = layout::header(&sample, &options.reading)?;
        let (above, data) = sample.split_at(rows_before);
        let header_line = above.last().map_or(0, |header| header.line);
        let has_title = above.iter().rev().skip(1).any(|row| !row.cells[0].starts_with("sep="));
        if has_title && options.reading.header_line.is_none() {
            let text =
                "this is taken as the header, and the lines above are left out; see --header-line";
            note(header_line, text.into());
        }
        if options.reading.header_line.is_none()
            && above.last().is_some_and(|header| layout::stands_apart(header, data))
        {
            let advice = format!("if it is a title, give --header-line {}", data[0].line);
            note(header_line, format!("this is taken as the header; {advice}"));
        }
        let columns = Arc::new(Columns::new(&names, data, delimiter, options, &note)?);
        Ok(Some(Self {
            window,
            rows: Rows::new(delimiter, quotes),
            columns,
            header_line,
            header: Vec::new(),
        }))
    }
}

impl Cutter for Table<'_> {
    fn cut(&mut self, block: &mut Block) -> io::Result<bool> {
        block.start(Shape::Row(self.columns.clone()));
        while block.bytes.len() < READ_BYTES && block.rejects.len() < READ_BYTES / 64 {
            let start = block.bytes.len();
            let Some((line, outcome)) = self.rows.next(&mut self.window, &mut block.bytes)? else {
                break;
            };
            let row = &block.bytes[start..];
            if let Row::Bad(problem) = outcome {
                block.reject(line, problem.into());
            } else if line == self.header_line {
                self.header = block.bytes.split_off(start);
            } else if line < self.header_line
                || row == self.header
                || row.iter().all(|&b| b == CELL_END)
            {
                block.bytes.truncate(start);
            } else {
                block.records.push((line, start..block.bytes.len()));
            }
        }
        Ok(!block.is_empty())
    }
}
