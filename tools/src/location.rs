//! Where an index is.

use std::path::{Path, PathBuf};

use nostos_api::{Params, Search};
use nostos_engine::Snapshot;

use crate::Result;

/// An index's folder.
pub struct Location(PathBuf);

impl Location {
    /// Reads a command's DIR.
    pub fn parse(place: &Path) -> Result<Self> {
        Ok(Self(place.to_owned()))
    }

    /// The reply of `_search` to `body`.
    pub fn search(&self, body: &str) -> Result<Vec<u8>> {
        let snapshot = Snapshot::open(&self.0)?;
        let search = Search::parse(snapshot.mapping(), &Params::default(), body.as_bytes())?;
        let name = self.0.file_name().unwrap_or_default().to_string_lossy();
        Ok(search.run(&name, &snapshot)?.body)
    }

    /// The reply of `_inspect`.
    pub fn inspect(&self, term: Option<&str>) -> Result<Vec<u8>> {
        Ok(nostos_api::inspect(&Snapshot::open(&self.0)?, term)?.body)
    }

    /// Checks every byte, and returns the number of documents.
    pub fn verify(&self) -> Result<u64> {
        let snapshot = Snapshot::open(&self.0)?;
        snapshot.verify()?;
        Ok(snapshot.len())
    }
}
