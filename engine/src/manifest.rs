//! The manifest: the one file that says what an index consists of.
//!
//! ```text
//! magic | u32 format version | JSON | u32 checksum of all before it
//! ```

use std::io::ErrorKind;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::disk::Disk;
use crate::encoding::Reader;
use crate::segment::Segment;
use crate::{Analyzer, Error, FORMAT_VERSION, Mapping, Result};

pub(crate) const MANIFEST: &str = "manifest";
const MAGIC: [u8; 8] = *b"NOSTOMAN";

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Manifest {
    pub analyzer_version: u32,
    pub mapping: Mapping,
    pub segments: Vec<SegmentEntry>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct SegmentEntry {
    /// What names its file.
    pub number: u64,
    pub fingerprint: u32,
}

pub(crate) fn segment_name(number: u64) -> String {
    format!("{number:06}.seg")
}

impl SegmentEntry {
    pub fn open(&self, disk: &dyn Disk, folder: &Path) -> Result<Segment> {
        let path = folder.join(segment_name(self.number));
        match Segment::open(disk, &path) {
            Err(Error::Io { cause, .. }) if cause.kind() == ErrorKind::NotFound => {
                Err(Error::damaged(&path, "the file is missing"))
            }
            Ok(segment) if segment.file.fingerprint() != self.fingerprint => {
                Err(Error::damaged(&path, "it is not the file that the manifest names"))
            }
            opened => opened,
        }
    }
}

impl Manifest {
    pub fn read(disk: &dyn Disk, folder: &Path) -> Result<Self> {
        let path = folder.join(MANIFEST);
        let bytes = disk.read(&path).map_err(|cause| match cause.kind() {
            ErrorKind::NotFound | ErrorKind::NotADirectory => Error::NoIndex(folder.to_owned()),
            _ => Error::io(&path)(cause),
        })?;
        let checked = bytes.split_last_chunk().and_then(|(body, checksum)| {
            let mut reader = Reader(body);
            let sound =
                crc32fast::hash(body).to_le_bytes() == *checksum && reader.array()? == MAGIC;
            sound.then_some((reader.u32()?, reader.0))
        });
        let (version, json) =
            checked.ok_or_else(|| Error::damaged(&path, "it fails its checksum"))?;
        let require = |what, found, supported| match found == supported {
            true => Ok(()),
            false => Err(Error::Unsupported { path: path.clone(), what, found, supported }),
        };
        require("format", version, FORMAT_VERSION)?;
        let manifest: Self = serde_json::from_slice(json)
            .map_err(|cause| Error::damaged(&path, cause.to_string()))?;
        require("analyzer", manifest.analyzer_version, Analyzer::VERSION)?;
        Ok(manifest)
    }

    /// Writes and syncs a new file at `path`.
    pub fn write(&self, disk: &dyn Disk, path: &Path) -> Result<()> {
        let mut bytes = [&MAGIC[..], &FORMAT_VERSION.to_le_bytes()].concat();
        serde_json::to_writer(&mut bytes, self).expect("a manifest is always JSON");
        bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
        let write = || {
            let mut file = disk.create(path)?;
            file.append(&bytes)?;
            file.sync()
        };
        write().map_err(Error::io(path))
    }
}
