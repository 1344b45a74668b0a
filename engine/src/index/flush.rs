//! Writes the view to files, replaces the manifest, and removes what is then obsolete.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use super::Store;
use super::background::Task;
use super::view::{Part, View};
use crate::disk::{remove_if_present, write_synced};
use crate::log::Log;
use crate::manifest::{DeletionsEntry, Manifest, SegmentEntry, deletions_name, segment_name};
use crate::segment::Segment;
use crate::{Analyzer, Result};

/// What is on the disk. Holding it is the right to flush, and to merge segments in memory.
pub(super) struct Flushed {
    pub manifest: Manifest,
    /// Whether a later manifest may have replaced it, in an attempt that failed.
    in_doubt: bool,
    /// The files of segments and deletions that are, or were, part of the index.
    files: BTreeSet<String>,
    /// Each segment's newest file of deletions, so that a flush that keeps failing writes it once.
    deletions: BTreeMap<u64, DeletionsEntry>,
}

impl Flushed {
    pub fn new(manifest: Manifest) -> Self {
        let (files, deletions) = (manifest.files().collect(), named_deletions(&manifest));
        Self { manifest, in_doubt: false, files, deletions }
    }
}

fn named_deletions(manifest: &Manifest) -> BTreeMap<u64, DeletionsEntry> {
    manifest.segments.iter().filter_map(|entry| Some((entry.number, entry.deletions?))).collect()
}

impl Store {
    /// The weight of the entries that a recovery would replay.
    pub(super) fn backlog(&self) -> u64 {
        let flushed = self.flushed_weight.load(Relaxed);
        self.applied.read().weight.saturating_sub(flushed)
    }

    /// Flushes if the backlog is at least `weight`, also once any running flush has ended.
    pub(super) fn flush_if_backlog(self: &Arc<Self>, weight: u64) -> Result<()> {
        if self.backlog() < weight {
            return Ok(());
        }
        let mut flushed = self.flushed.lock();
        if self.backlog() < weight {
            return Ok(());
        }
        {
            let mut log = self.log.lock();
            self.check_sound()?;
            log.as_mut().map_or(Ok(()), Log::roll)?;
            self.state.lock().freeze();
        }
        self.seal_frozen()?;
        self.merge_small_parts(&flushed)?;
        self.write_view(&mut flushed)?;
        self.schedule(Task::Merge, Duration::ZERO);
        Ok(())
    }

    pub(super) fn flush(self: &Arc<Self>) -> Result<()> {
        self.flush_if_backlog(0)
    }

    fn write_view(&self, flushed: &mut Flushed) -> Result<()> {
        // A segment that left the view before this point is in no manifest from here on.
        flushed.files.extend(self.retired.lock().drain(..).map(segment_name));
        let view = self.view();
        let parts = view.parts.iter().filter(|part| part.live() > 0);
        let segments = parts.map(|part| self.write_part(part, flushed)).collect::<Result<_>>()?;
        let mut manifest = Manifest {
            analyzer_version: Analyzer::VERSION,
            applied: view.applied.position,
            next_seq_no: view.applied.next_seq_no,
            next_file: flushed.manifest.next_file,
            mapping: (*view.applied.mapping).clone(),
            segments,
            group: view.applied.group.as_ref().map(|group| group.to_json()),
        };
        if flushed.in_doubt || manifest != flushed.manifest {
            manifest.next_file = self.next_file.load(Relaxed);
            flushed.in_doubt = true;
            manifest.replace(self.disk(), &self.folder)?;
            (flushed.manifest, flushed.in_doubt) = (manifest, false);
        }
        self.flushed_weight.store(view.applied.weight, Relaxed);
        self.log.lock().as_mut().map_or(Ok(()), |log| log.purge(view.applied.position.index))?;
        self.remove_obsolete(flushed)
    }

    /// Makes a part's files durable, if they are not yet.
    fn write_part(&self, part: &Part, flushed: &mut Flushed) -> Result<SegmentEntry> {
        let Part { number, segment, deletions, .. } = part;
        let path = segment.file.path();
        if !part.on_disk {
            write_synced(self.disk(), path, segment.file.contents())?;
            flushed.files.insert(segment_name(*number));
        }
        if !part.on_disk || segment.file.is_misplaced() {
            let mapped = Arc::new(Segment::open(self.disk(), path)?);
            self.rearrange(|view: &mut View| {
                if let Some(part) = view.parts.iter_mut().find(|part| part.number == *number) {
                    (part.segment, part.on_disk) = (mapped, true);
                }
                Ok(())
            })?;
        }
        // Deletions only grow, so their number tells whether they have changed.
        if flushed.deletions.get(number).map_or(0, |entry| entry.documents) != deletions.len() {
            let (file, bytes) = (self.next_file.fetch_add(1, Relaxed), deletions.encode(segment));
            write_synced(self.disk(), &self.folder.join(deletions_name(file)), &bytes)?;
            flushed.files.insert(deletions_name(file));
            let checksum = crc32fast::hash(&bytes);
            let entry = DeletionsEntry { number: file, documents: deletions.len(), checksum };
            flushed.deletions.insert(*number, entry);
        }
        Ok(SegmentEntry {
            number: *number,
            fingerprint: segment.file.fingerprint(),
            deletions: flushed.deletions.get(number).copied(),
        })
    }

    /// Unlinks files. The system keeps their bytes for as long as a snapshot has them mapped.
    fn remove_obsolete(&self, flushed: &mut Flushed) -> Result<()> {
        flushed.deletions = named_deletions(&flushed.manifest);
        let needed: BTreeSet<_> = flushed.manifest.files().collect();
        for name in flushed.files.difference(&needed) {
            remove_if_present(self.disk(), &self.folder.join(name))?;
        }
        flushed.files = needed;
        Ok(())
    }
}
