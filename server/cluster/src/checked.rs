//! Small files that hold a value as JSON, a line break, and the JSON's CRC-32 as eight hex digits.

use std::io::ErrorKind;
use std::path::Path;

use nostos_engine::disk::{Disk, write_synced};
use nostos_engine::{Error, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;

/// The bytes of such a file.
pub fn encode(value: &impl Serialize) -> Vec<u8> {
    let mut bytes = serde_json::to_vec(value).expect("the value is JSON");
    bytes.extend(trailer(&bytes).bytes());
    bytes
}

/// The value in a file, unless there is no file.
pub fn read<T: DeserializeOwned>(disk: &dyn Disk, path: &Path) -> Result<Option<T>> {
    let bytes = match disk.read(path) {
        Err(cause) if matches!(cause.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            return Ok(None);
        }
        bytes => bytes.map_err(Error::io(path))?,
    };
    let damaged = |detail| Error::Damaged { path: path.to_owned(), detail };
    match bytes.split_last_chunk::<10>() {
        Some((json, end)) if end == trailer(json).as_bytes() => {
            serde_json::from_slice(json).map(Some).map_err(|cause| damaged(cause.to_string()))
        }
        _ => Err(damaged("it fails its checksum".into())),
    }
}

/// Replaces a file, atomically and durably.
pub(crate) fn replace(disk: &dyn Disk, path: &Path, value: &impl Serialize) -> Result<()> {
    let next = path.with_added_extension("next");
    write_synced(disk, &next, &encode(value))?;
    disk.rename(&next, path).map_err(Error::io(path))?;
    disk.sync(path.parent().unwrap_or(path)).map_err(Error::io(path))
}

fn trailer(json: &[u8]) -> String {
    format!("\n{:08x}\n", crc32fast::hash(json))
}
