//! The indexes of the data folder, by name.

use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use nostos_api::{Error, Result};
use nostos_engine::Snapshot;
use parking_lot::RwLock;

/// Opens each index when it is first asked for, so one that fails affects no other.
pub(crate) struct Catalog {
    folder: PathBuf,
    open: RwLock<HashMap<String, Arc<Snapshot>>>,
}

impl Catalog {
    pub fn open(folder: &Path) -> io::Result<Self> {
        std::fs::create_dir_all(folder)?;
        Ok(Self { folder: folder.to_owned(), open: RwLock::default() })
    }

    pub fn get(&self, name: &str) -> Result<Arc<Snapshot>> {
        if let Some(index) = self.open.read().get(name) {
            return Ok(index.clone());
        }
        if name.is_empty()
            || name.len() > 255
            || name.starts_with('.')
            || name.contains(['/', '\0'])
        {
            return Err(Error::no_index(name));
        }
        let index = Snapshot::open(self.folder.join(name)).map_err(|error| match error {
            nostos_engine::Error::NoIndex(_) => Error::no_index(name),
            error => Error::from(error).in_index(name),
        })?;
        Ok(self.open.write().entry(name.to_owned()).or_insert(index.into()).clone())
    }
}
