//! Reads users' files as records: documents with their ids.
//!
//! Threads take turns to cut a [`Block`] off the input, and parse their blocks side by side.
//! Records are numbered as they are cut, so nothing depends on which thread parses them.

mod identity;
mod lines;
mod source;

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use nostos_engine::Document;
use parking_lot::Mutex;

use crate::{Error, Options, Reject, Result};
use identity::Identifier;
use lines::Lines;
use source::{Meter, Source};

/// A document of the input.
pub(crate) struct Record<'a> {
    /// How many records come before it, in all inputs.
    pub order: u64,
    pub line: u64,
    pub id: &'a str,
    pub document: &'a Document<'a>,
}

/// Consecutive records of one input. A thread keeps one block, and refills it.
#[derive(Default)]
pub(crate) struct Block {
    bytes: Vec<u8>,
    /// Each record's line number, and its JSON in `bytes`.
    records: Vec<(u64, Range<usize>)>,
    /// Each bad record's line number, and what is wrong with it.
    rejects: Vec<(u64, String)>,
    first_order: u64,
    path: PathBuf,
    /// Its place among all blocks, until its rejects are reported.
    number: Option<u64>,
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
}

/// The inputs of a load, shared by its threads.
pub(crate) struct Feed<'a> {
    id_field: Option<&'a str>,
    meter: Arc<Meter<'a>>,
    cursor: Mutex<Cursor<'a>>,
    report: Mutex<Report>,
}

struct Cursor<'a> {
    waiting: std::slice::Iter<'a, PathBuf>,
    open: Option<(&'a Path, Lines<Source<'a>>)>,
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
        let sizes = inputs.iter().map(|path| source::size(path).map_err(Error::input(path)));
        let total_bytes = sizes.collect::<Result<Vec<_>>>()?.into_iter().sum();
        let cursor = Cursor { waiting: inputs.iter(), open: None, blocks: 0, records: 0 };
        Ok(Self {
            id_field: options.id_field.as_deref(),
            meter: Arc::new(Meter {
                observer: options.observer,
                total_bytes,
                read_bytes: 0.into(),
                is_closed: false.into(),
            }),
            cursor: Mutex::new(cursor),
            report: Mutex::default(),
        })
    }

    /// Reports the rejects of `block`, and fills it with the next records. False at the end.
    pub fn refill(&self, block: &mut Block) -> Result<bool> {
        self.report(block);
        let cursor = &mut *self.cursor.lock();
        while !self.meter.is_closed.load(Relaxed) {
            let Some((path, lines)) = &mut cursor.open else {
                let Some(path) = cursor.waiting.next() else { break };
                let source = source::open(path, self.meter.clone()).map_err(Error::input(path))?;
                cursor.open = Some((source::name(path), Lines::new(source)));
                continue;
            };
            let cut = lines.cut(block);
            self.check_interrupt()?;
            if self.meter.is_closed.load(Relaxed) {
                break;
            }
            if !cut.map_err(Error::input(path))? {
                cursor.open = None;
                continue;
            }
            path.clone_into(&mut block.path);
            (block.number, block.first_order) = (Some(cursor.blocks), cursor.records);
            cursor.blocks += 1;
            cursor.records += block.records.len() as u64;
            return Ok(true);
        }
        Ok(false)
    }

    /// Hands the good records of `block` to `take`, which rejects one by returning
    /// [`nostos_engine::Error::InvalidDocument`].
    pub fn parse(
        &self,
        block: &mut Block,
        mut take: impl FnMut(Record) -> nostos_engine::Result<()>,
    ) -> Result<()> {
        let mut identifier = Identifier::new(self.id_field);
        for (order, (line, range)) in (block.first_order..).zip(&block.records) {
            let taken = lines::document(&block.bytes[range.clone()]).and_then(|document| {
                identifier.identify(order, &document, |id, document| {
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
