//! Builds a new, fully merged index from any number of documents, in bounded memory.
//!
//! Each thread inverts documents until its share of the memory is full, and writes them as a
//! temporary segment. At the end those are merged into one.

mod staging;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use parking_lot::Mutex;

use crate::disk::{Disk, SystemDisk};
use crate::invert::{Inverter, Stamp};
use crate::log::{Log, Position};
use crate::manifest::{Manifest, SegmentEntry, segment_name};
use crate::segment::{Deletions, PageWriter, Segment, merge};
use crate::{Analyzer, Document, Error, Mapping, Result, check_id};
pub(crate) use staging::Staging;

/// The most segments that one merge reads.
const MERGE_WIDTH: usize = 64;
const SEGMENT_NUMBER: u64 = 1;
/// Where a new index's log starts. As it is purged, a replica asks for the files in its place.
const BUILT: Position = Position { term: 1, index: 1 };

/// How an index is built.
#[derive(Clone)]
#[non_exhaustive]
pub struct BuildOptions {
    /// How many writers share the memory, and how many threads merge. By default, one per core.
    pub threads: usize,
    /// The memory for documents that are not yet written. The default is 250 MB.
    pub memory_bytes: usize,
    /// The file system.
    pub disk: Arc<dyn Disk>,
}

impl Default for BuildOptions {
    fn default() -> Self {
        let threads = std::thread::available_parallelism().map_or(1, usize::from);
        Self { threads, memory_bytes: 250_000_000, disk: Arc::new(SystemDisk::default()) }
    }
}

/// What a build made.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct BuildSummary {
    /// The documents in the index.
    pub documents: u64,
    /// The documents that a later one with the same id replaced.
    pub replaced: u64,
    /// The size of the index.
    pub bytes: u64,
}

/// Builds a new index. Nothing appears in its folder until [`finish`](Self::finish) succeeds.
pub struct IndexBuilder {
    options: BuildOptions,
    mapping: Mutex<Mapping>,
    /// The temporary segments.
    parts: Mutex<Vec<PathBuf>>,
    next_file: AtomicU64,
    added: AtomicU64,
    next_seq_no: AtomicU64,
    staging: Staging,
}

impl IndexBuilder {
    /// Starts an index in `folder`, which has to be missing or empty.
    pub fn create(
        folder: impl AsRef<Path>,
        mapping: Mapping,
        options: BuildOptions,
    ) -> Result<Self> {
        let staging = Staging::create(options.disk.clone(), folder.as_ref())?;
        let (parts, next_file, added, next_seq_no) = Default::default();
        Ok(Self {
            options,
            mapping: Mutex::new(mapping),
            parts,
            next_file,
            added,
            next_seq_no,
            staging,
        })
    }

    /// A handle that adds documents. Each thread takes its own.
    pub fn writer(&self) -> BuildWriter<'_> {
        BuildWriter {
            builder: self,
            mapping: self.mapping.lock().clone(),
            open: None,
            next_seq_no: 0,
        }
    }

    fn next_path(&self) -> PathBuf {
        self.staging.path.join(format!("{}.part", self.next_file.fetch_add(1, Relaxed)))
    }

    fn create_part(&self) -> Result<(PathBuf, PageWriter)> {
        let path = self.next_path();
        PageWriter::temporary(&*self.options.disk, &path).map(|file| (path, file))
    }

    fn merge(
        &self,
        parts: Vec<PathBuf>,
        is_last: bool,
        mut progress: impl FnMut(f64) -> bool,
    ) -> Result<PathBuf> {
        let (disk, none) = (&*self.options.disk, Deletions::default());
        let segments =
            parts.iter().map(|path| Segment::open(disk, path)).collect::<Result<Vec<_>>>()?;
        let inputs: Vec<_> = segments.iter().map(|segment| (segment, &none)).collect();
        let path = self.next_path();
        let create = if is_last { PageWriter::create } else { PageWriter::temporary };
        let file = create(disk, &path)?;
        let mut checkpoint = |done| if progress(done) { Ok(()) } else { Err(Error::Cancelled) };
        let static_rank = self.mapping.lock().static_rank().cloned();
        merge(&inputs, static_rank.as_ref(), file, self.options.threads, &mut checkpoint)?;
        parts.iter().try_for_each(|path| disk.remove(path).map_err(Error::io(path)))?;
        Ok(path)
    }

    /// Merges what the writers added, and makes it the index, durably.
    ///
    /// `progress` is told the share of the merge that is done, and cancels it by returning false.
    pub fn finish(self, progress: impl FnMut(f64) -> bool) -> Result<BuildSummary> {
        let (disk, added) = (&self.options.disk, self.added.load(Relaxed));
        let segment = (added > 0).then(|| self.merge_all(progress)).transpose()?;
        let entry = |segment: &Segment| SegmentEntry {
            number: SEGMENT_NUMBER,
            fingerprint: segment.file.fingerprint(),
            deletions: None,
        };
        let manifest = Manifest {
            group: None,
            analyzer_version: Analyzer::VERSION,
            applied: BUILT,
            next_seq_no: self.next_seq_no.load(Relaxed),
            next_file: SEGMENT_NUMBER + 1,
            mapping: self.mapping.into_inner(),
            segments: segment.iter().map(entry).collect(),
        };
        Log::create(disk.clone(), &self.staging.path, BUILT)?;
        manifest.replace(&**disk, &self.staging.path)?;
        self.staging.publish()?;
        let (documents, bytes) =
            segment.map_or((0, 0), |segment| (segment.len().into(), segment.file.len()));
        Ok(BuildSummary { documents, replaced: added - documents, bytes })
    }

    /// Makes one synced segment of all parts.
    fn merge_all(&self, mut progress: impl FnMut(f64) -> bool) -> Result<Segment> {
        let (disk, added) = (&*self.options.disk, self.added.load(Relaxed));
        let mut parts = std::mem::take(&mut *self.parts.lock());
        while parts.len() > MERGE_WIDTH {
            let width = MERGE_WIDTH.min(parts.len() + 1 - MERGE_WIDTH);
            let merged = self.merge(parts.drain(..width).collect(), false, |_| progress(0.0))?;
            parts.push(merged);
        }
        // A lone segment is the index, unless it still holds the sources of replaced documents,
        // or has vectors that should have codes.
        let is_final =
            |segment: Segment| u64::from(segment.len()) == added && !segment.awaits_codes();
        let path = match &parts[..] {
            [only] if is_final(Segment::open(disk, only)?) => only.clone(),
            _ => self.merge(parts, true, progress)?,
        };
        let named = self.staging.path.join(segment_name(SEGMENT_NUMBER));
        disk.sync(&path).and_then(|()| disk.rename(&path, &named)).map_err(Error::io(&path))?;
        Segment::open(disk, &named)
    }
}

/// Adds documents to an [`IndexBuilder`] from one thread.
#[must_use = "documents are lost unless the writer is finished"]
pub struct BuildWriter<'a> {
    builder: &'a IndexBuilder,
    /// The fields that this writer has met, so that it seldom locks the builder's mapping.
    mapping: Mapping,
    open: Option<(PathBuf, Inverter)>,
    next_seq_no: u64,
}

impl BuildWriter<'_> {
    /// Adds a document. Of several with one id, the one with the largest `order` stays. That
    /// number becomes its sequence number.
    ///
    /// After [`Error::InvalidDocument`] the build can go on. After any other error it cannot.
    pub fn add(&mut self, order: u64, id: &str, document: &Document) -> Result<()> {
        check_id(id)?;
        if order >> 55 != 0 {
            return Err(Error::InvalidDocument(format!("the order {order} is 2^55 or more")));
        }
        if !self.mapping.covers(document) {
            let mut shared = self.builder.mapping.lock();
            shared.admit(document)?;
            match shared.has_templates() {
                true => self.mapping.clone_from(&shared),
                false => self.mapping.admit(document)?,
            }
        }
        let (_, inverter) = match &mut self.open {
            Some(open) => open,
            none => none.insert(
                self.builder.create_part().map(|(path, file)| (path, Inverter::new(file)))?,
            ),
        };
        inverter.add(&self.mapping, id, Stamp { sequence: order, version: 1 }, document)?;
        self.next_seq_no = self.next_seq_no.max(order + 1);
        if inverter.memory()
            >= self.builder.options.memory_bytes / self.builder.options.threads.max(1)
        {
            self.flush()?;
        }
        Ok(())
    }

    fn flush(&mut self) -> Result<()> {
        if let Some((path, inverter)) = self.open.take() {
            self.builder.added.fetch_add(inverter.len() as u64, Relaxed);
            self.builder.next_seq_no.fetch_max(self.next_seq_no, Relaxed);
            inverter.finish()?;
            self.builder.parts.lock().push(path);
        }
        Ok(())
    }

    /// Hands the documents to the builder.
    pub fn finish(mut self) -> Result<()> {
        self.flush()
    }
}
