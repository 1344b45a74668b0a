//! An index whose log is ordered by someone else: one replica of a group.
//!
//! The caller keeps the folder's [`Log`], decides which of its entries count, and applies those.
//! What it knows besides documents is *attached* to each position, and flushed with it.

mod transfer;

use std::path::Path;
use std::sync::Arc;

use serde::Serialize;
use serde_json::Value;

pub use transfer::{Download, Listing, Offer};

use super::commit::MAX_BACKLOG_FLUSHES;
use super::view::{Applied, View};
use super::{Index, IndexOptions, IndexStats, Outcome, Store};
use crate::disk::Disk;
#[cfg(doc)]
use crate::log::Log;
use crate::log::Position;
use crate::manifest::Manifest;
use crate::{Error, Mapping, Result};

/// The folder that makes a data folder a cluster member's. It holds the replicas.
pub const MEMBER_FOLDER: &str = "_cluster";

/// A group's own state. It is turned into JSON only when it is flushed.
pub trait Attachment: Send + Sync {
    /// The state, for the manifest.
    fn to_json(&self) -> Value;
}

impl<T: Serialize + Send + Sync> Attachment for T {
    fn to_json(&self) -> Value {
        serde_json::to_value(self).expect("a group's state is JSON")
    }
}

/// What an entry does to the documents.
pub enum Change<'a> {
    /// Leaves them as they are.
    Nothing,
    /// Replaces the mapping with one that includes it.
    Mapping(Arc<Mapping>),
    /// Performs operations.
    Operations {
        /// From [`Operation::encode_all`](crate::Operation::encode_all).
        payload: &'a [u8],
        /// Whether they are known to be valid, and to need no field that the mapping lacks.
        are_covered: bool,
    },
}

/// A replica. Its calls block.
pub struct Replica(Index);

impl Replica {
    /// Makes a replica without documents at `position`, atomically and durably.
    pub fn create(
        disk: &Arc<dyn Disk>,
        folder: &Path,
        position: Position,
        mapping: Arc<Mapping>,
        group: Value,
    ) -> Result<()> {
        // A reduced index is built, so its new replicas get its projections with its segments.
        let mapping = mapping.with_matrices(&Mapping::default());
        let applied = Applied { position, next_seq_no: 0, mapping, weight: 0, group: None };
        View { applied, parts: Vec::new() }.write_to(disk, folder, Some(group), |_, _| Ok(()))
    }

    /// Makes a replica of the index in `folder`, in place. `group` is told the index's position.
    pub fn adopt(
        folder: &Path,
        options: IndexOptions,
        group: impl FnOnce(Position) -> Value,
    ) -> Result<()> {
        let disk = options.disk.clone();
        match Index::open(folder, options) {
            Err(Error::Replicated(_)) => {}
            index => index?.close()?,
        }
        let manifest = Manifest::read(&*disk, folder)?;
        Manifest { group: Some(group(manifest.applied)), ..manifest }.replace(&*disk, folder)
    }

    /// The position and the attachment of the last flush of the replica in `folder`.
    pub fn flushed(disk: &dyn Disk, folder: &Path) -> Result<(Position, Value)> {
        Manifest::read(disk, folder).map(|manifest| (manifest.applied, manifest.group.into()))
    }

    /// Locks the replica in `folder`, and opens it as of its last flush.
    pub fn open(folder: &Path, options: IndexOptions) -> Result<Self> {
        Store::open(folder, options, true).map(|store| Self(Index(store)))
    }

    /// The documents, for all but writing.
    pub fn index(&self) -> &Index {
        &self.0
    }

    /// Applies the next entry. `group` is given the results of its operations, and makes what is
    /// attached to it. An entry that `seals` ends the delta, so that [`Self::show`] can stop there.
    ///
    /// # Errors
    ///
    /// If the files fail. The replica then has to be opened again.
    pub fn apply<A: Attachment + 'static>(
        &self,
        position: Position,
        change: Change,
        seals: bool,
        group: impl FnOnce(Vec<Result<Outcome>>) -> Arc<A>,
    ) -> Result<Arc<A>> {
        let store = &self.0.0;
        let _open = store.enter()?;
        if let Change::Operations { payload, .. } = change {
            store.flush_if_backlog(MAX_BACKLOG_FLUSHES * store.options.flush_bytes)?;
            store.yield_to_merges(payload.len());
        }
        let mut state = store.state.lock();
        store.check_sound()?;
        let outcomes = match &change {
            Change::Nothing => Vec::new(),
            Change::Mapping(mapping) => {
                // The documents so far are to be inverted with the mapping that admitted them.
                state.freeze();
                state.applied.mapping = mapping.clone().with_matrices(&state.applied.mapping);
                Vec::new()
            }
            &Change::Operations { payload, are_covered } => {
                let malformed =
                    || Error::damaged(&store.folder, format!("{position} is malformed"));
                let outcomes = state.perform_all(position, payload, are_covered);
                outcomes
                    .and_then(|outcomes| outcomes.ok_or_else(malformed))
                    .inspect_err(|error| _ = store.unsound.set(error.to_string()))?
            }
        };
        let group = group(outcomes);
        (state.applied.position, state.applied.group) = (position, Some(group.clone() as _));
        if seals {
            state.freeze();
        }
        *store.applied.write() = state.applied.clone();
        store.schedule_after_write(&state);
        Ok(group)
    }

    /// The state of the store. Without background threads, this first does their work.
    pub fn stats(&self) -> Result<IndexStats> {
        if !self.0.0.options.background {
            self.0.maintain()?;
        }
        Ok(self.0.stats())
    }

    /// The index of the last entry that searches see.
    pub fn visible(&self) -> u64 {
        self.0.0.published.lock().index
    }

    /// Makes the entries up to `index`, which is applied, visible. If one of them or a later one
    /// ended the delta, the writes since then stay as they are.
    pub fn show(&self, index: u64) -> Result<()> {
        let store = &self.0.0;
        let _open = store.enter()?;
        if store.state.lock().before_delta().position.index < index {
            return store.refresh();
        }
        store.seal_frozen()?;
        store.publish_sealed()
    }

    /// Makes a replica in `folder` of the documents whose ids `keeps` likes, at `position`. It
    /// shares the segment files, and marks the other documents deleted. No write may come meanwhile.
    pub fn branch(
        &self,
        folder: &Path,
        position: Position,
        group: Value,
        keeps: impl Fn(&[u8]) -> bool,
    ) -> Result<()> {
        let store = &self.0.0;
        let _open = store.enter()?;
        store.flush()?;
        // Files are removed only under this lock.
        let _flushed = store.flushed.lock();
        let mut view = View::clone(&store.view());
        view.applied.position = position;
        for part in &mut view.parts {
            let segment = part.segment.clone();
            let mut ids = segment.ids(0)?;
            while let Some(id) = ids.key() {
                if !keeps(id) {
                    part.delete(ids.ordinal())?;
                }
                ids.advance()?;
            }
        }
        view.write_to(&store.options.disk, folder, Some(group), |file, path| {
            store.disk().link(file.path(), path).map_err(Error::io(path))
        })
    }
}
