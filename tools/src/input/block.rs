//! A block of records, and how each format fills and converts one.

use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use nostos_engine::{Document, Result};

use super::listing::Entry;
use super::window::Window;
use super::{Format, json, page, source, table, text, trec, vectors};
use crate::{Observer, Options};

/// Consecutive records of one input. A thread keeps one block, and refills it.
#[derive(Default)]
pub(crate) struct Block {
    pub(super) shape: Shape,
    pub(super) bytes: Vec<u8>,
    /// Each record's line number, and its place in `bytes`.
    pub(super) records: Vec<(u64, Range<usize>)>,
    /// Each bad record's line number, and what is wrong with it.
    pub(super) rejects: Vec<(u64, String)>,
    pub(super) first_order: u64,
    pub(super) path: PathBuf,
    /// Its place among all blocks, until its rejects are reported.
    pub(super) number: Option<u64>,
}

impl Block {
    /// Marks the record on `line` as bad.
    pub fn reject(&mut self, line: u64, reason: String) {
        self.rejects.push((line, reason));
    }

    /// Frees the records, once they are parsed.
    pub fn release(&mut self) {
        (self.bytes, self.records) = Default::default();
    }

    pub(super) fn start(&mut self, shape: Shape) {
        self.shape = shape;
        self.bytes.clear();
        self.records.clear();
    }

    pub(super) fn is_empty(&self) -> bool {
        self.records.is_empty() && self.rejects.is_empty()
    }
}

/// What a block's records are.
#[derive(Default)]
pub(super) enum Shape {
    #[default]
    Json,
    Row(Arc<table::Columns>),
    /// A page with this path.
    Page(Format, String),
    Trec,
    Vector,
}

impl Shape {
    /// The document that `record` is, and the id that it has unless a field says otherwise.
    pub fn parse<'a>(
        &'a self,
        record: &'a [u8],
        json: &'a mut Vec<u8>,
        rendering: &vectors::Rendering,
        (path, line, observer): (&Path, u64, &dyn Observer),
    ) -> Result<(Document<'a>, Option<&'a str>)> {
        json.clear();
        json.push(b'{');
        let id = match self {
            Self::Json => return Ok((json::document(record)?, None)),
            Self::Row(columns) => columns.write(record, json, |note| {
                observer.note(&format!("{}:{line}: {note}", path.display()));
            })?,
            Self::Page(format, name) => {
                page::write(*format, name, text(record)?, json).map(|()| Some(name.as_str()))?
            }
            Self::Trec => trec::write(text(record)?, json).map(|()| None)?,
            Self::Vector => rendering.write(record, json).map(|()| None)?,
        };
        json.push(b'}');
        Ok((Document::parse(text(json)?)?, id))
    }
}

/// Cuts an input into blocks. One thread does so at a time, so it leaves what it can to
/// [`Shape::parse`].
pub(super) trait Cutter: Send {
    /// Fills `block` with the next records. False at the end.
    fn cut(&mut self, block: &mut Block) -> io::Result<bool>;
}

/// The cutter for the format of `entry`.
pub(super) fn cutter<'a>(
    entry: &Entry,
    source: source::Source<'a>,
    options: &Options,
) -> io::Result<Box<dyn Cutter + 'a>> {
    let mut window = Window::new(source);
    let format = match options.reading.format {
        Some(format) => format,
        None => Format::of_content(entry.format, &mut window)?,
    };
    Ok(match format {
        Format::Jsonl => Box::new(json::Lines::new(window.into_source())),
        Format::Json => Box::new(json::Values::new(window)),
        Format::Npy | Format::Fvecs => {
            Box::new(vectors::Vectors::new(window.into_source(), format))
        }
        Format::Trec => Box::new(trec::Documents(window)),
        Format::Csv | Format::Tsv => {
            match table::Table::open(window, format, source::name(&entry.path), options)? {
                Some(table) => Box::new(table),
                None => Box::new(page::Whole(None)),
            }
        }
        Format::Html | Format::Markdown | Format::Text => {
            Box::new(page::Whole(Some((window.into_source(), Shape::Page(format, entry.name())))))
        }
    })
}
