//! The manifest: the one file that says what an index consists of.
//!
//! ```text
//! magic | u32 format version | JSON | u32 checksum of all before it
//! ```

use std::collections::BTreeSet;
use std::io::ErrorKind;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::disk::{Disk, remove_if_present, write_synced};
use crate::encoding::Reader;
use crate::log::{NEXT_LOG, Position};
use crate::segment::{Deletions, Segment};
use crate::{Analyzer, Error, FORMAT_VERSION, Mapping, Projection, Result};

pub(crate) const MANIFEST: &str = "manifest";
/// A manifest's name until it is complete and synced.
const NEXT_MANIFEST: &str = "manifest.next";
/// No counter gets this far, and from here none can reach the 2^56 that a segment stores.
const MAX_START: u64 = 3 << 54;
const MAGIC: [u8; 8] = *b"NOSTOMAN";

#[derive(PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Manifest {
    pub analyzer_version: u32,
    /// The last log entry whose effect the other fields hold.
    pub applied: Position,
    pub next_seq_no: u64,
    /// Above the number of every file of segments or deletions that a manifest has named.
    pub next_file: u64,
    pub mapping: Mapping,
    pub segments: Vec<SegmentEntry>,
    /// In a replica, what its group has agreed on besides documents, as of `applied`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub group: Option<serde_json::Value>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct SegmentEntry {
    /// What names its file.
    pub number: u64,
    pub fingerprint: u32,
    pub deletions: Option<DeletionsEntry>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct DeletionsEntry {
    /// What names its file.
    pub number: u64,
    pub documents: u32,
    pub checksum: u32,
}

pub(crate) fn segment_name(number: u64) -> String {
    format!("{number:06}.seg")
}

pub(crate) fn deletions_name(number: u64) -> String {
    format!("{number:06}.del")
}

impl SegmentEntry {
    pub fn open(&self, disk: &dyn Disk, folder: &Path) -> Result<(Segment, Deletions)> {
        let path = folder.join(segment_name(self.number));
        let segment = Segment::open(disk, &path).map_err(|error| match error {
            Error::Io { cause, .. } => Error::needed(&path)(cause),
            error => error,
        })?;
        if segment.file.fingerprint() != self.fingerprint {
            return Err(Error::damaged(&path, "it is not the file that the manifest names"));
        }
        let Some(entry) = self.deletions else { return Ok((segment, Deletions::default())) };
        let path = folder.join(deletions_name(entry.number));
        let bytes = disk.read(&path).map_err(Error::needed(&path))?;
        if crc32fast::hash(&bytes) != entry.checksum {
            return Err(Error::damaged(&path, "it fails its checksum"));
        }
        let deletions = Deletions::decode(&segment, &bytes)
            .filter(|deletions| deletions.len() == entry.documents)
            .ok_or_else(|| Error::damaged(&path, "it does not fit its segment"))?;
        Ok((segment, deletions))
    }
}

impl Manifest {
    pub fn read(disk: &dyn Disk, folder: &Path) -> Result<Self> {
        let path = folder.join(MANIFEST);
        let bytes = disk.read(&path).map_err(|cause| match cause.kind() {
            ErrorKind::NotFound | ErrorKind::NotADirectory => Error::NoIndex(folder.to_owned()),
            _ => Error::io(&path)(cause),
        })?;
        let mut manifest = Self::decode(&path, &bytes)?;
        for projection in manifest.mapping.projections_mut() {
            projection.load(disk, &folder.join(projection.file_name()))?;
        }
        Ok(manifest)
    }

    pub fn decode(path: &Path, bytes: &[u8]) -> Result<Self> {
        let checked = bytes.split_last_chunk().and_then(|(body, checksum)| {
            let mut reader = Reader(body);
            let sound =
                crc32fast::hash(body).to_le_bytes() == *checksum && reader.array()? == MAGIC;
            sound.then_some((reader.u32()?, reader.0))
        });
        let (version, json) =
            checked.ok_or_else(|| Error::damaged(path, "it fails its checksum"))?;
        let require = |what, found, supported| match found == supported {
            true => Ok(()),
            false => Err(Error::Unsupported { path: path.to_owned(), what, found, supported }),
        };
        require("format", version, FORMAT_VERSION)?;
        let manifest: Self = serde_json::from_slice(json)
            .map_err(|cause| Error::damaged(path, cause.to_string()))?;
        require("analyzer", manifest.analyzer_version, Analyzer::VERSION)?;
        if !manifest.is_consistent() {
            return Err(Error::damaged(path, "its numbers contradict one another"));
        }
        Ok(manifest)
    }

    fn is_consistent(&self) -> bool {
        let deletions = self.segments.iter().filter_map(|entry| Some(entry.deletions?.number));
        let mut numbers = self.segments.iter().map(|entry| entry.number).chain(deletions);
        let mut seen = BTreeSet::new();
        self.next_seq_no <= MAX_START
            && self.mapping.fits_projections()
            && self.next_file <= MAX_START
            && numbers.all(|number| number < self.next_file && seen.insert(number))
    }

    /// The names of the files of segments, deletions and projections.
    pub fn files(&self) -> impl Iterator<Item = String> {
        let segments = self.segments.iter().flat_map(|entry| {
            let deletions = entry.deletions.map(|entry| deletions_name(entry.number));
            deletions.into_iter().chain([segment_name(entry.number)])
        });
        segments.chain(self.mapping.projections().map(Projection::file_name))
    }

    pub fn encode(&self) -> Vec<u8> {
        let mut bytes = [&MAGIC[..], &FORMAT_VERSION.to_le_bytes()].concat();
        serde_json::to_writer(&mut bytes, self).expect("a manifest is always JSON");
        bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
        bytes
    }

    /// Makes this the folder's manifest, atomically and durably. Its files are synced.
    pub fn replace(&self, disk: &dyn Disk, folder: &Path) -> Result<()> {
        let (next, path) = (folder.join(NEXT_MANIFEST), folder.join(MANIFEST));
        self.mapping.projections().try_for_each(|projection| projection.save(disk, folder))?;
        write_synced(disk, &next, &self.encode())?;
        // Without this sync, the rename could outlive the names of the files.
        disk.sync(folder).map_err(Error::io(folder))?;
        disk.rename(&next, &path).map_err(Error::io(&path))?;
        disk.sync(folder).map_err(Error::io(folder))
    }

    /// Removes the files that a crash left behind. Those that the engine never makes stay.
    pub fn remove_strays(&self, disk: &dyn Disk, folder: &Path) -> Result<()> {
        let needed: BTreeSet<_> = self.files().collect();
        for name in disk.list(folder).map_err(Error::io(folder))? {
            let number = name.split('.').next().and_then(|stem| stem.parse().ok());
            let is_data =
                number.is_some_and(|n| name == segment_name(n) || name == deletions_name(n));
            // A replica's log stays open while its documents are replaced.
            let is_unfinished = name == NEXT_MANIFEST || name == NEXT_LOG && self.group.is_none();
            if is_data && !needed.contains(&name) || is_unfinished {
                remove_if_present(disk, &folder.join(name))?;
            }
        }
        Ok(())
    }
}
