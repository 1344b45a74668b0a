//! A small value that is kept in one file, and changes atomically and durably.
//!
//! The file holds the value as JSON, a line break, and the JSON's CRC-32 as eight hex digits.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use nostos_api::{Error, Result};
use nostos_engine::Error as EngineError;
use parking_lot::{Mutex, RwLock};
use serde::Serialize;
use serde::de::DeserializeOwned;

pub(crate) struct Record<T> {
    path: PathBuf,
    value: RwLock<Arc<T>>,
    changing: Mutex<()>,
}

impl<T: Clone + Default + PartialEq + Serialize + DeserializeOwned> Record<T> {
    /// Without a file, the value is the default.
    pub fn open(path: PathBuf) -> io::Result<Self> {
        let value = read(&path).map_err(io::Error::other)?.unwrap_or_default();
        Ok(Self { path, value: RwLock::new(Arc::new(value)), changing: Mutex::default() })
    }

    /// This never waits for the disk.
    pub fn get(&self) -> Arc<T> {
        self.value.read().clone()
    }

    /// Changes a copy of the value, which takes its place if `change` succeeds.
    pub fn update<R>(&self, change: impl FnOnce(&mut T) -> Result<R>) -> Result<R> {
        let (_turn, old) = (self.changing.lock(), self.get());
        let mut new = T::clone(&old);
        let result = change(&mut new)?;
        if new != *old {
            let next = self.path.with_added_extension("next");
            write(&next, &new)?;
            fs::rename(&next, &self.path).map_err(failed(&self.path))?;
            // Even if the sync fails, the next start may find the new value.
            *self.value.write() = Arc::new(new);
            sync_parent(&self.path)?;
        }
        Ok(result)
    }
}

pub(crate) fn read<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    let bytes = match fs::read(path) {
        Err(cause) if matches!(cause.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            return Ok(None);
        }
        bytes => bytes.map_err(failed(path))?,
    };
    let damaged = |detail| Error::from(EngineError::Damaged { path: path.to_owned(), detail });
    match bytes.split_last_chunk::<10>() {
        Some((json, end)) if end == trailer(json).as_bytes() => {
            serde_json::from_slice(json).map(Some).map_err(|cause| damaged(cause.to_string()))
        }
        _ => Err(damaged("it fails its checksum".into())),
    }
}

/// Writes and syncs a file that only its owner may read.
pub(crate) fn write(path: &Path, value: &impl Serialize) -> Result<()> {
    let write = || {
        let mut bytes = serde_json::to_vec(value)?;
        bytes.extend(trailer(&bytes).bytes());
        let mut file =
            File::options().write(true).create(true).truncate(true).mode(0o600).open(path)?;
        file.write_all(&bytes)?;
        file.sync_all()
    };
    write().map_err(failed(path))
}

/// Makes a file's name durable.
pub(crate) fn sync_parent(path: &Path) -> Result<()> {
    let parent = path.parent().unwrap_or(path);
    File::open(parent).and_then(|folder| folder.sync_all()).map_err(failed(parent))
}

/// Returns a function that makes the reply to a failed file operation.
pub(crate) fn failed(path: &Path) -> impl FnOnce(io::Error) -> Error {
    move |cause| EngineError::Io { path: path.to_owned(), cause }.into()
}

fn trailer(json: &[u8]) -> String {
    format!("\n{:08x}\n", crc32fast::hash(json))
}
