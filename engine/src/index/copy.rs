//! Writes a view as an index of its own.

use std::path::Path;
use std::sync::Arc;

use super::view::View;
use crate::build::Staging;
use crate::disk::{Disk, copy_synced, write_synced};
use crate::log::Log;
use crate::manifest::{DeletionsEntry, Manifest, SegmentEntry, deletions_name, segment_name};
use crate::segment::PagedFile;
use crate::{Analyzer, Result};

impl View {
    /// Makes a verified, ordinary index in `folder`. A view holds on to the bytes of its segments,
    /// so this needs no lock against flushes and merges.
    pub(super) fn copy_to(&self, disk: &Arc<dyn Disk>, folder: &Path) -> Result<()> {
        self.write_to(disk, folder, None, |file, path| {
            copy_synced(&**disk, path, file.contents())?;
            // Checking the copy finds damage to pages of the original that were verified long ago.
            PagedFile::open(&**disk, path).and_then(|copy| copy.verify()).map_err(|error| {
                match error {
                    crate::Error::Damaged { detail, .. } => file.damaged(detail),
                    error => error,
                }
            })
        })
    }

    /// Makes a whole, durable index in `folder`, or nothing. `place` puts a segment at a path.
    pub(super) fn write_to(
        &self,
        disk: &Arc<dyn Disk>,
        folder: &Path,
        group: Option<serde_json::Value>,
        place: impl Fn(&PagedFile, &Path) -> Result<()>,
    ) -> Result<()> {
        let staging = Staging::create(disk.clone(), folder)?;
        let write =
            |name: String, bytes: &[u8]| write_synced(&**disk, &staging.path.join(name), bytes);
        let mut segments = Vec::new();
        for (number, part) in (1..).step_by(2).zip(self.parts.iter().filter(|part| part.live() > 0))
        {
            let file = &part.segment.file;
            place(file, &staging.path.join(segment_name(number)))?;
            let mut entry =
                SegmentEntry { number, fingerprint: file.fingerprint(), deletions: None };
            if let documents @ 1.. = part.deletions.len() {
                let (number, bytes) = (number + 1, part.deletions.encode(&part.segment));
                write(deletions_name(number), &bytes)?;
                let checksum = crc32fast::hash(&bytes);
                entry.deletions = Some(DeletionsEntry { number, documents, checksum });
            }
            segments.push(entry);
        }
        let manifest = Manifest {
            analyzer_version: Analyzer::VERSION,
            applied: self.applied.position,
            next_seq_no: self.applied.next_seq_no,
            next_file: 2 * segments.len() as u64 + 1,
            mapping: (*self.applied.mapping).clone(),
            segments,
            group,
        };
        Log::create(disk.clone(), &staging.path, manifest.applied)?;
        manifest.replace(&**disk, &staging.path)?;
        staging.publish()
    }
}
