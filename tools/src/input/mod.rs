//! Reads users' files as records: documents with their ids.
//!
//! Threads take turns to cut a [`Block`] off the input, and parse their blocks side by side.
//! Records are numbered as they are cut, so nothing depends on which thread parses them.

mod block;
mod compressed;
mod format;
mod identity;
mod json;
mod listing;
mod page;
mod reading;
mod source;
mod table;
mod trec;
mod window;

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use encoding_rs::Encoding;
use nostos_engine::{Document, Mapping};
use parking_lot::Mutex;

use crate::{Error, Options, Reject, Result};
pub(crate) use block::Block;
use block::{Cutter, Shape};
use identity::Identifier;
use listing::Entry;
pub(crate) use reading::encoding;
pub use reading::{DateOrder, Decimal, Format, Quotes, Reading};
use source::Meter;
pub(crate) use trec::find_tag;

/// What to do about bytes that are not UTF-8.
const NAME_ENCODING: &str = "name the file's encoding, as in --encoding windows-1252";

/// A document of the input.
pub(crate) struct Record<'a> {
    /// How many records come before it, in all inputs.
    pub order: u64,
    pub line: u64,
    pub id: &'a str,
    pub document: &'a Document<'a>,
}

/// The inputs of a load, shared by its threads.
pub(crate) struct Feed<'a> {
    options: &'a Options<'a>,
    entries: Vec<Entry>,
    meter: Arc<Meter<'a>>,
    cursor: Mutex<Cursor<'a>>,
    report: Mutex<Report>,
}

#[derive(Default)]
struct Cursor<'a> {
    /// The entry that is being read, or is next.
    entry: usize,
    open: Option<Box<dyn Cutter + 'a>>,
    blocks: u64,
    records: u64,
}

/// Puts rejects back into the order of the input.
#[derive(Default)]
struct Report {
    /// The rejects of blocks that were done before block `next`.
    early: BTreeMap<u64, Vec<Reject>>,
    next: u64,
    rejected: u64,
}

impl<'a> Feed<'a> {
    /// Checks that all `inputs` are there, so that a mistyped name costs no work.
    pub fn new(inputs: &'a [PathBuf], options: &'a Options) -> Result<Self> {
        let entries = listing::list(inputs, options)?;
        let total_bytes = entries.iter().map(|entry| entry.bytes).sum();
        Ok(Self {
            options,
            entries,
            meter: Arc::new(Meter {
                observer: options.observer,
                total_bytes,
                read_bytes: 0.into(),
                is_closed: false.into(),
            }),
            cursor: Mutex::default(),
            report: Mutex::default(),
        })
    }

    /// The paths of the inputs that are pages.
    pub fn pages(&self) -> impl Iterator<Item = String> {
        self.entries.iter().filter(|entry| entry.is_page()).map(Entry::name)
    }

    /// Whether every input is a page.
    pub fn has_only_pages(&self) -> bool {
        self.entries.iter().all(Entry::is_page)
    }

    /// The mapping of a new index. Ids and paths are keywords, so that they are not searched as prose.
    pub fn new_mapping(&self) -> Mapping {
        let mut mapping = self.options.mapping.clone();
        if mapping.to_json()["mappings"]["dynamic"] == "false" {
            return mapping;
        }
        let id = self.options.id_field.as_deref().unwrap_or("id");
        if id.split('.').next() != Some("_id") {
            mapping.declare_keyword(id);
        }
        if self.pages().next().is_some() {
            mapping.declare_keyword("path");
        }
        mapping
    }

    /// Reports the rejects of `block`, and fills it with the next records. False at the end.
    pub fn refill(&self, block: &mut Block) -> Result<bool> {
        self.report(block);
        let cursor = &mut *self.cursor.lock();
        while let Some(entry) = self.entries.get(cursor.entry) {
            let (cut, path) = (self.cut(entry, &mut cursor.open, block), source::name(&entry.path));
            self.check_interrupt()?;
            if self.meter.is_closed.load(Relaxed) {
                break;
            }
            if !matches!(cut, Ok(true)) {
                (cursor.entry, cursor.open) = (cursor.entry + 1, None);
            }
            match cut {
                Ok(true) => {}
                Ok(false) => continue,
                Err(cause) if entry.is_found => {
                    block.start(Shape::Json);
                    block.reject(1, format!("the file is not read to its end: {cause}"));
                }
                Err(cause) => return Err(Error::input(path)(cause)),
            }
            path.clone_into(&mut block.path);
            (block.number, block.first_order) = (Some(cursor.blocks), cursor.records);
            cursor.blocks += 1;
            cursor.records += block.records.len() as u64;
            return Ok(true);
        }
        Ok(false)
    }

    fn cut(
        &self,
        entry: &Entry,
        open: &mut Option<Box<dyn Cutter + 'a>>,
        block: &mut Block,
    ) -> io::Result<bool> {
        if let Some(cutter) = open {
            return cutter.cut(block);
        }
        let source = source::open(&entry.path, self.options.reading.encoding, self.meter.clone())?;
        open.insert(block::cutter(entry, source, self.options)?).cut(block)
    }

    /// Hands the good records of `block` to `take`, which rejects one by returning
    /// [`nostos_engine::Error::InvalidDocument`].
    pub fn parse(
        &self,
        block: &mut Block,
        mut take: impl FnMut(Record) -> nostos_engine::Result<()>,
    ) -> Result<()> {
        let (mut identifier, mut json) =
            (Identifier::new(self.options.id_field.as_deref()), Vec::new());
        for (order, (line, range)) in (block.first_order..).zip(&block.records) {
            let place = (&*block.path, *line, self.options.observer);
            let parsed = block.shape.parse(&block.bytes[range.clone()], &mut json, place);
            let taken = parsed.and_then(|(document, natural_id)| {
                identifier.identify(order, &document, natural_id, |id, document| {
                    take(Record { order, line: *line, id, document })
                })
            });
            match taken {
                Err(nostos_engine::Error::InvalidDocument(reason)) => {
                    block.rejects.push((*line, reason));
                }
                other => other?,
            }
        }
        Ok(())
    }

    /// Ends the input early for all threads, when one of them has failed.
    pub fn close(&self) {
        self.meter.is_closed.store(true, Relaxed);
    }

    /// The number of rejects. An interrupt may have cut the input short, so it is an error.
    pub fn finish(self) -> Result<u64> {
        self.check_interrupt()?;
        Ok(self.report.into_inner().rejected)
    }

    fn check_interrupt(&self) -> Result<()> {
        if self.meter.observer.is_interrupted() { Err(Error::Interrupted) } else { Ok(()) }
    }

    /// Passes on the rejects of a block that is done with.
    pub fn report(&self, block: &mut Block) {
        let Some(number) = block.number.take() else { return };
        block.rejects.sort_by_key(|(line, _)| *line);
        let reject = |(line, reason)| Reject { path: block.path.clone(), line, reason };
        let rejects = block.rejects.drain(..).map(reject).collect();
        let report = &mut *self.report.lock();
        report.early.insert(number, rejects);
        while let Some(rejects) = report.early.remove(&report.next) {
            rejects.iter().for_each(|reject| self.meter.observer.reject(reject));
            report.rejected += rejects.len() as u64;
            report.next += 1;
        }
    }
}

/// A record as text.
fn text(record: &[u8]) -> nostos_engine::Result<&str> {
    simdutf8::compat::from_utf8(record).map_err(|error| {
        let (before, byte) = (&record[..error.valid_up_to()], record[error.valid_up_to()]);
        let place = match memchr::memchr_iter(b'\n', before).count() {
            0 => format!("at column {}", before.len() + 1),
            lines => format!("{lines} lines further down"),
        };
        nostos_engine::Error::InvalidDocument(format!(
            "byte {byte:#04x} {place} is not UTF-8; {NAME_ENCODING}"
        ))
    })
}

/// Opens a file that is no load's input, or standard input, as text.
pub(crate) fn open_text(
    path: &Path,
    encoding: Option<&'static Encoding>,
) -> io::Result<impl Read + use<>> {
    Ok(source::decode(compressed::decompress(source::file(path)?)?, encoding))
}
