//! An index that is written while it is searched. `docs/storage.md` tells how it works.
//!
//! ```text
//! write -> log -> delta -> segment in memory -> segment on disk -> merged segment
//!          commit  state    refresh              flush              merging
//! ```

mod background;
mod commit;
mod copy;
mod delta;
mod filter;
mod flush;
mod merging;
mod operation;
mod patch;
mod policy;
mod pool;
mod queue;
mod reader;
mod refresh;
pub mod replica;
mod state;
mod store;
mod view;

use std::path::Path;
use std::sync::Arc;

pub use operation::{Action, Effect, Operation, Outcome, StoredDocument};
pub(crate) use reader::read_snapshot;

use crate::disk::{Disk, SystemDisk};
use crate::{BuildOptions, IndexBuilder, Mapping, Result, Snapshot};
use store::Store;

/// How an index is run.
#[derive(Clone)]
#[non_exhaustive]
pub struct IndexOptions {
    /// The file system.
    pub disk: Arc<dyn Disk>,
    /// Whether threads refresh, flush and merge, as they do by default. Without them that work
    /// waits for [`Index::maintain`], and the same calls always make the same file operations.
    pub background: bool,
    /// Writes are flushed once they hold about this much memory. At twice as much, writers
    /// wait for the flush. The default is 24 MiB.
    pub flush_bytes: u64,
    /// While writes of this size wait, further ones are refused. The default is 128 MiB.
    pub queue_bytes: usize,
}

impl Default for IndexOptions {
    fn default() -> Self {
        Self {
            disk: Arc::new(SystemDisk::default()),
            background: true,
            flush_bytes: 24 << 20,
            queue_bytes: 128 << 20,
        }
    }
}

/// The state of an index's store.
#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
#[non_exhaustive]
pub struct IndexStats {
    /// The sequence number of the next write.
    pub next_seq_no: u64,
    /// The segments, in memory and on disk.
    pub segments: usize,
    /// Their size.
    pub segment_bytes: u64,
    /// The live documents that they hold.
    pub documents: u64,
    /// The deleted documents that they still hold.
    pub deleted: u64,
    /// About the size of the writes that are durable in the log alone.
    pub unflushed_bytes: u64,
    /// Why a refresh, flush or merge in the background failed, until a later try succeeds.
    pub background_error: Option<String>,
}

/// An index that takes writes. Any number of threads may use it at once, and its calls block.
///
/// ```
/// use nostos_engine::{Index, IndexOptions, Mapping, Operation};
///
/// # let scratch = tempfile::tempdir().unwrap();
/// # let folder = scratch.path().join("index");
/// let index = Index::create(&folder, Mapping::default(), IndexOptions::default())?;
/// let outcomes = index.write(&[Operation::put("odyssey", r#"{"text": "the long way home"}"#)])?;
/// assert!(outcomes[0].is_ok() && index.get("odyssey")?.is_some());
/// index.refresh()?;
/// assert_eq!(index.snapshot().len(), 1);
/// index.close()?;
/// # Ok::<(), nostos_engine::Error>(())
/// ```
pub struct Index(Arc<Store>);

impl Index {
    /// Makes an empty index in `folder`, which has to be missing or empty, and opens it.
    pub fn create(
        folder: impl AsRef<Path>,
        mapping: Mapping,
        options: IndexOptions,
    ) -> Result<Self> {
        let build = BuildOptions { disk: options.disk.clone(), ..BuildOptions::default() };
        IndexBuilder::create(&folder, mapping, build)?.finish(|_| true)?;
        Self::open(folder, options)
    }

    /// Locks the index in `folder`, and recovers it. Every acknowledged write is then visible.
    pub fn open(folder: impl AsRef<Path>, options: IndexOptions) -> Result<Self> {
        Store::open(folder.as_ref(), options, false).map(Self)
    }

    /// Performs `operations` in order, durably, and returns a result for each. One that is invalid,
    /// in conflict or about a missing document fails alone.
    ///
    /// # Errors
    ///
    /// After [`OutcomeUnknown`](crate::Error::OutcomeUnknown) the whole batch may take effect when
    /// the index is next opened. After any other error, such as [`Busy`](crate::Error::Busy) or a
    /// full disk, none of it ever does.
    pub fn write(&self, operations: &[Operation]) -> Result<Vec<Result<Outcome>>> {
        let _open = self.0.enter()?;
        self.0.write(operations)
    }

    /// The document with this id, after every acknowledged write, refreshed or not.
    pub fn get(&self, id: &str) -> Result<Option<StoredDocument>> {
        let (_open, state) = (self.0.enter()?, self.0.state.lock());
        self.0.check_sound()?;
        state.get(id)
    }

    /// The index as of the last refresh. This never waits for other work.
    pub fn snapshot(&self) -> Arc<Snapshot> {
        self.0.published.lock().snapshot.clone()
    }

    /// The mapping with the fields of every acknowledged write, refreshed or not.
    pub fn mapping(&self) -> Arc<Mapping> {
        self.0.applied.read().mapping.clone()
    }

    /// Adds to the mapping, durably, as [`Mapping::merged`] does, and refreshes. The change applies
    /// to the documents that are written after it.
    pub fn put_mapping(&self, mappings: &serde_json::Value) -> Result<()> {
        let _open = self.0.enter()?;
        self.0.remap(operation::MAPPINGS, mappings)
    }

    /// Changes settings, durably, as [`Mapping::with_settings`] does, and refreshes.
    pub fn put_settings(&self, settings: &serde_json::Value) -> Result<()> {
        let _open = self.0.enter()?;
        self.0.remap(operation::SETTINGS, settings)
    }

    /// Makes every acknowledged write visible to [`snapshot`](Self::snapshot).
    pub fn refresh(&self) -> Result<()> {
        let _open = self.0.enter()?;
        self.0.refresh()
    }

    /// Waits until every acknowledged write is visible. Where no refresh is due, it makes one.
    pub fn wait_for_refresh(&self) -> Result<()> {
        let _open = self.0.enter()?;
        self.0.wait_for_refresh()
    }

    /// Moves every acknowledged write from the log into segment files.
    pub fn flush(&self) -> Result<()> {
        let _open = self.0.enter()?;
        self.0.flush()
    }

    /// Merges what is written so far into at most `max_segments` segments without deleted
    /// documents, and refreshes. Writes and searches go on meanwhile.
    ///
    /// `progress` is told the share that is done, and cancels the merge by returning false.
    pub fn compact(
        &self,
        max_segments: usize,
        mut progress: impl FnMut(f64) -> bool,
    ) -> Result<()> {
        let _open = self.0.enter()?;
        self.0.compact(max_segments, &mut progress)
    }

    /// Does on this thread, and now, the refreshes, flushes and merges that the background would.
    ///
    /// A program that opens an index only briefly calls this before [`close`](Self::close), which
    /// cancels merges. Otherwise each of its runs would leave one more segment.
    pub fn maintain(&self) -> Result<()> {
        let _open = self.0.enter()?;
        self.0.maintain()
    }

    /// Reads and checks every file of the index, as [`Snapshot::verify`] does.
    pub fn verify(&self) -> Result<()> {
        Snapshot::open_on(self.0.disk(), &self.0.folder)?.verify()
    }

    /// Refreshes, and copies every acknowledged write to a new index in `folder`, which has to be
    /// missing or empty. Writes and searches go on meanwhile. The copy is verified and durable.
    pub fn back_up(&self, folder: impl AsRef<Path>) -> Result<()> {
        self.refresh()?;
        self.0.view().copy_to(&self.0.options.disk, folder.as_ref())
    }

    /// Copies the index in `backup`, which it only reads, to `folder`, as [`Self::back_up`] does.
    pub fn restore(backup: &Path, folder: &Path, options: &IndexOptions) -> Result<()> {
        reader::read_view(&*options.disk, backup)?.copy_to(&options.disk, folder)
    }

    /// The state of the store.
    pub fn stats(&self) -> IndexStats {
        let (parts, unflushed_bytes) = (&self.0.view().parts, self.0.backlog());
        let next_seq_no = self.0.applied.read().next_seq_no;
        let damage = self.0.claims.lock().damage();
        IndexStats {
            next_seq_no,
            segments: parts.len(),
            segment_bytes: parts.iter().map(|part| part.segment.file.len()).sum(),
            documents: parts.iter().map(|part| u64::from(part.live())).sum(),
            deleted: parts.iter().map(|part| u64::from(part.deletions.len())).sum(),
            unflushed_bytes,
            background_error: self.0.agenda.lock().error().or(damage),
        }
    }

    /// Cancels merges, waits for running calls, flushes, and unlocks the folder, also on an error.
    /// Later calls fail with [`Closed`](crate::Error::Closed). Snapshots stay usable.
    ///
    /// Dropping the index does the same without the flush, and loses nothing either.
    pub fn close(&self) -> Result<()> {
        self.0.close(|| self.0.flush())
    }
}

impl Drop for Index {
    fn drop(&mut self) {
        let _ = self.0.close(|| Ok(()));
    }
}
