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
mod vectors;
mod window;

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use encoding_rs::Encoding;
use nostos_engine::{Document, FieldKind, Mapping};
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::{Error, Options, Reject, Result};
pub(crate) use block::Block;
use block::{Cutter, Shape};
use identity::Identifier;
use listing::Entry;
pub(crate) use reading::encoding;
pub use reading::{DateOrder, Decimal, Format, Quotes, Reading};
use source::Meter;
pub(crate) use trec::find_tag;
use vectors::{Rendering, Vectors};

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
    /// The field that rows of vectors go to.
    vector_field: String,
    /// Whether those are written for people to read.
    pub is_legible: bool,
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
        let mut feed = Self {
            options,
            entries,
            vector_field: String::new(),
            is_legible: false,
            meter: Arc::new(Meter {
                observer: options.observer,
                total_bytes,
                read_bytes: 0.into(),
                is_closed: false.into(),
            }),
            cursor: Mutex::default(),
            report: Mutex::default(),
        };
        feed.fit(&options.mapping)?;
        Ok(feed)
    }

    /// Picks the field of `mapping` that rows of vectors go to.
    pub fn fit(&mut self, mapping: &Mapping) -> Result<()> {
        if !self.has_vectors() {
            return Ok(());
        }
        let dense = mapping.fields().filter(|(_, field)| field.kind == FieldKind::DenseVector);
        let dense: Vec<_> = dense.map(|(name, _)| name).collect();
        self.vector_field = match (&self.options.reading.vector_field, &dense[..]) {
            (Some(name), _) if name == "_id" || name == "id" => {
                return Err(Error::Argument(format!("{name} holds ids, and cannot hold vectors")));
            }
            (Some(name), _) => name.clone(),
            (None, []) => "vector".into(),
            (None, &[only]) => only.into(),
            (None, _) => {
                let names = dense.join(" or ");
                return Err(Error::Argument(format!("give --vector-field: {names:.400}")));
            }
        };
        self.with_vector_field(mapping).map(drop)
    }

    /// Whether some input is a file of vectors.
    pub fn has_vectors(&self) -> bool {
        self.entries.iter().any(Entry::is_vectors)
    }

    /// What declares the field of vectors, unless there are none or `mapping` has it.
    pub fn vector_mappings(&self, mapping: &Mapping) -> Option<Value> {
        let is_there = mapping.field(&self.vector_field).map(|field| field.kind);
        (self.has_vectors() && is_there != Some(FieldKind::DenseVector))
            .then(|| json!({"properties": {&self.vector_field: {"type": "dense_vector"}}}))
    }

    fn with_vector_field(&self, mapping: &Mapping) -> Result<Mapping> {
        Ok(self
            .vector_mappings(mapping)
            .map_or(Ok(mapping.clone()), |more| mapping.merged(&more))?)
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
    pub fn new_mapping(&self) -> Result<Mapping> {
        let mut mapping = self.with_vector_field(&self.options.mapping)?;
        if mapping.to_json()["mappings"]["dynamic"] == "false" {
            return Ok(mapping);
        }
        let id = self.options.id_field.as_deref().unwrap_or("id");
        if id.split('.').next() != Some("_id") {
            mapping.declare_keyword(id);
        }
        if self.pages().next().is_some() {
            mapping.declare_keyword("path");
        }
        Ok(mapping)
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
        let encoding = self.options.reading.encoding.filter(|_| !entry.is_vectors());
        let source = source::open(&entry.path, encoding, self.meter.clone())?;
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
        let key = Value::from(&*self.vector_field).to_string();
        let rendering = Rendering { key, is_legible: self.is_legible };
        let first_id = matches!(block.shape, Shape::Vector)
            .then(|| self.options.reading.first_id.unwrap_or(0));
        for (order, (line, range)) in (block.first_order..).zip(&block.records) {
            let place = (&*block.path, *line, self.options.observer);
            let parsed =
                block.shape.parse(&block.bytes[range.clone()], &mut json, &rendering, place);
            let number = first_id.map(|first| (first + order).to_string());
            let taken = parsed.and_then(|(document, natural_id)| {
                identifier.identify(
                    order,
                    &document,
                    natural_id.or(number.as_deref()),
                    |id, document| take(Record { order, line: *line, id, document }),
                )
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

/// A file of topics.
pub(crate) enum Opened<V, T> {
    Vectors(Vectors<V>),
    Text(T),
}

/// Opens a file that is no load's input, or standard input, as vectors if it has those.
pub(crate) fn open_vectors_or_text(
    path: &Path,
    encoding: Option<&'static Encoding>,
) -> io::Result<Opened<impl Read + use<>, impl Read + use<>>> {
    let (mut bytes, mut head) = (compressed::decompress(source::file(path)?)?, Vec::new());
    bytes.by_ref().take(vectors::NPY_MAGIC.len() as u64).read_to_end(&mut head)?;
    let format = (head == vectors::NPY_MAGIC).then_some(Format::Npy).or(Format::of_name(path));
    let bytes = io::Cursor::new(head).chain(bytes);
    Ok(match format.filter(|format| format.is_vectors()) {
        Some(format) => Opened::Vectors(Vectors::new(bytes, format)),
        None => Opened::Text(source::decode(bytes, encoding)),
    })
}
