//! What the commands that load documents take, and what they report.

use std::fmt;
use std::path::PathBuf;

use nostos_engine::Mapping;

use crate::Reading;

/// How documents are loaded.
pub struct Options<'a> {
    /// The fields and settings of a new index.
    pub mapping: Mapping,
    /// The field that holds each document's id. Without one, it is `_id`, `id`, a path or generated.
    pub id_field: Option<String>,
    /// How the inputs are read.
    pub reading: Reading,
    /// How many threads work, the caller's included. By default, one per core.
    pub threads: usize,
    /// Where rejects and progress go. By default, rejects go to standard error.
    pub observer: &'a dyn Observer,
}

impl Default for Options<'_> {
    fn default() -> Self {
        let threads = std::thread::available_parallelism().map_or(1, usize::from);
        Self {
            mapping: Mapping::default(),
            id_field: None,
            reading: Reading::default(),
            threads,
            observer: &StandardError,
        }
    }
}

/// Watches a load, from any of its threads.
pub trait Observer: Sync {
    /// A record was left out. Rejects come in the order of the input.
    fn reject(&self, reject: &Reject);

    /// Something was read in a way that may surprise.
    fn note(&self, _text: &str) {}

    /// The load has advanced.
    fn progress(&self, _progress: Progress) {}

    /// Whether to give up, with [`Error::Interrupted`](crate::Error::Interrupted).
    fn is_interrupted(&self) -> bool {
        false
    }
}

impl dyn Observer + '_ {
    /// Reports the share of a merge that is done, and says whether to go on.
    pub(crate) fn is_to_merge_on(&self, done: f64) -> bool {
        self.progress(Progress::Merging(done));
        !self.is_interrupted()
    }
}

struct StandardError;

impl Observer for StandardError {
    fn reject(&self, reject: &Reject) {
        eprintln!("{reject}");
    }

    fn note(&self, text: &str) {
        eprintln!("{text}");
    }
}

/// How far a load has come.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Progress {
    /// The inputs are being read.
    Reading {
        /// The bytes that have been read.
        bytes: u64,
        /// The size of all inputs, if all are files.
        total_bytes: Option<u64>,
    },
    /// This share of the final merge is done.
    Merging(f64),
    /// A reduction is under way.
    Reducing {
        /// What it is doing.
        stage: &'static str,
        /// The share of that which is done.
        done: f64,
    },
}

/// A record that was left out.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reject {
    /// Its file.
    pub path: PathBuf,
    /// Its line, counted from 1.
    pub line: u64,
    /// What is wrong with it.
    pub reason: String,
}

impl fmt::Display for Reject {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}:{}: {}", self.path.display(), self.line, self.reason)
    }
}

/// What a load did. Every record is counted once.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Summary {
    /// The records whose id was new.
    pub documents: u64,
    /// The records that replaced a document with the same id.
    pub repeated: u64,
    /// The records that were left out.
    pub rejected: u64,
    /// The records that a sync found in the index as they are.
    pub unchanged: u64,
    /// The documents that a sync removed.
    pub removed: u64,
    /// Whether the load made the index, and so used [`Options::mapping`].
    pub is_new: bool,
}
