//! Snapshots: copies of indexes, in repositories under the folder of `--snapshot-dir`.
//!
//! `REPOSITORY/SNAPSHOT/INDEX` is an ordinary index. A snapshot is written under a hidden name and
//! renamed when it is durable, so whatever has a snapshot's name and its [`SUMMARY`] is whole.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io;
use std::path::{Component, Path, PathBuf};

use nostos_api::{Error, Result};
use serde::{Deserialize, Serialize};

use crate::access::random_hex;
use crate::catalog::{Catalog, check_name};
use crate::clock::now_millis;
use crate::record::{self, Keeping, REPOSITORIES, Record, failed, sync_parent};

/// The file that makes a folder a snapshot.
const SUMMARY: &str = ".snapshot";

/// The folder of a snapshot that is being written or removed.
const PARTIAL: &str = ".partial";

const MAX_REPOSITORIES: usize = 1000;

const INVALID_NAME: &str = "invalid_snapshot_name_exception";

pub(crate) struct Repositories {
    /// Without symbolic links.
    root: Option<PathBuf>,
    /// The location of each, as it was given.
    pub locations: Record<BTreeMap<String, String>>,
}

pub(crate) struct Repository {
    path: PathBuf,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Summary {
    pub uuid: String,
    pub start_millis: u64,
    pub end_millis: u64,
    /// Each index with its aliases.
    pub indexes: BTreeMap<String, Vec<String>>,
}

impl Repositories {
    pub fn open(keeping: &Keeping, root: Option<&Path>) -> io::Result<Self> {
        let prepare = |root: &Path| {
            let prepared = fs::create_dir_all(root).and_then(|()| root.canonicalize());
            prepared.map_err(crate::about(root.display()))
        };
        let locations = Record::open(keeping, REPOSITORIES)?;
        Ok(Self { root: root.map(prepare).transpose()?, locations })
    }

    pub fn register(&self, name: &str, location: &str) -> Result<()> {
        check_name(name, "repository_exception")?;
        let path = self.locate(location)?;
        fs::create_dir_all(&path).map_err(failed(&path))?;
        let root = self.root.as_deref().unwrap_or(&path);
        path.ancestors().take_while(|folder| *folder != root).try_for_each(sync_parent)?;
        self.locations.update(|locations| {
            locations.insert(name.to_owned(), location.to_owned());
            match locations.len() {
                ..=MAX_REPOSITORIES => Ok(()),
                _ => Err(refusal(format!("{MAX_REPOSITORIES} repositories are the limit"))),
            }
        })
    }

    pub fn get(&self, name: &str) -> Result<Repository> {
        let locations = self.locations.get();
        let location = locations.get(name).ok_or_else(|| no_repository(name))?;
        Ok(Repository { path: self.locate(location)? })
    }

    /// The folder of a location, if that is under the root, also once links are followed.
    fn locate(&self, location: &str) -> Result<PathBuf> {
        let Some(root) = &self.root else {
            return Err(refusal("snapshots need a folder: start nostosd with --snapshot-dir"));
        };
        let outside = || refusal(format!("[{location:.255}] is not a folder under --snapshot-dir"));
        let path = root.join(location);
        let existing = path.ancestors().find(|path| path.symlink_metadata().is_ok());
        let existing = existing.ok_or_else(outside)?;
        let new = path.strip_prefix(existing).map_err(|_| outside())?;
        let path = existing.canonicalize().map_err(|_| outside())?.join(new);
        let is_visible = |part: Component| matches!(part, Component::Normal(name) if !name.as_encoded_bytes().starts_with(b"."));
        if !path.strip_prefix(root).is_ok_and(|inside| inside.components().all(is_visible))
            || location.contains('\0')
        {
            return Err(outside());
        }
        // It would be deleted with that snapshot.
        if path.ancestors().any(|folder| folder.join(SUMMARY).exists()) {
            return Err(refusal(format!("[{location:.255}] is inside a snapshot")));
        }
        Ok(path)
    }
}

impl Repository {
    /// The names of the snapshots.
    pub fn list(&self) -> Result<Vec<String>> {
        let entries = fs::read_dir(&self.path).and_then(Iterator::collect::<io::Result<Vec<_>>>);
        let names = entries.map_err(failed(&self.path))?.into_iter();
        let names = names.filter_map(|entry| entry.file_name().into_string().ok());
        Ok(names.filter(|name| self.folder(name).is_ok()).collect())
    }

    pub fn summary(&self, name: &str) -> Result<Summary> {
        record::read(&self.folder(name)?.join(SUMMARY))?.ok_or_else(|| no_snapshot(name))
    }

    /// The folder of one of a snapshot's indexes.
    pub fn index(&self, name: &str, index: &str) -> Result<PathBuf> {
        let path = self.folder(name)?.join(index);
        let is_inside = path.canonicalize().is_ok_and(|real| real == path);
        if is_inside && !index.contains('/') { Ok(path) } else { Err(Error::no_index(index)) }
    }

    pub fn create(
        &self,
        name: &str,
        catalog: &Catalog,
        indexes: BTreeSet<String>,
    ) -> Result<Summary> {
        check_name(name, INVALID_NAME)?;
        let ((_lock, partial), path) = (self.lock()?, self.path.join(name));
        if path.symlink_metadata().is_ok() {
            let reason = format!("the repository already holds [{name}]");
            return Err(Error::new(400, "snapshot_name_already_in_use_exception", reason));
        }
        let write = || {
            let (start_millis, aliases) = (now_millis(), catalog.aliases.get());
            fs::create_dir(&partial).map_err(failed(&partial))?;
            let copy = |index: String| {
                catalog.get(&index)?.back_up(&partial.join(&index))?;
                Ok((index.clone(), aliases.of(&index).map(str::to_owned).collect()))
            };
            let indexes = indexes.into_iter().map(copy).collect::<Result<_>>()?;
            let summary =
                Summary { uuid: random_hex(16), start_millis, end_millis: now_millis(), indexes };
            record::write(&partial.join(SUMMARY), &summary)?;
            sync_parent(&partial.join(SUMMARY))?;
            fs::rename(&partial, &path).map_err(failed(&path))?;
            sync_parent(&path).map(|()| summary)
        };
        // What cannot be removed now is removed by the next change.
        write().inspect_err(|_| drop(fs::remove_dir_all(&partial)))
    }

    pub fn delete(&self, name: &str) -> Result<()> {
        let ((_lock, partial), path) = (self.lock()?, self.folder(name)?);
        fs::rename(&path, &partial).map_err(failed(&path))?;
        sync_parent(&path)?;
        fs::remove_dir_all(&partial).map_err(failed(&partial))
    }

    /// Waits for other changes, also of other daemons, and returns the vacant partial folder.
    fn lock(&self) -> Result<(File, PathBuf)> {
        let (lock, partial) = (File::open(&self.path), self.path.join(PARTIAL));
        let lock = lock.and_then(|file| file.lock().map(|()| file)).map_err(failed(&self.path))?;
        if partial.symlink_metadata().is_ok() {
            fs::remove_dir_all(&partial).map_err(failed(&partial))?;
        }
        Ok((lock, partial))
    }

    fn folder(&self, name: &str) -> Result<PathBuf> {
        let path = self.path.join(name);
        let exists = check_name(name, INVALID_NAME).is_ok()
            && !path.is_symlink()
            && path.join(SUMMARY).exists();
        if exists { Ok(path) } else { Err(no_snapshot(name)) }
    }
}

pub(crate) fn no_repository(name: &str) -> Error {
    Error::new(404, "repository_missing_exception", format!("no such repository [{name:.255}]"))
}

fn no_snapshot(name: &str) -> Error {
    Error::new(404, "snapshot_missing_exception", format!("no such snapshot [{name:.255}]"))
}

fn refusal(reason: impl Into<String>) -> Error {
    Error::new(400, "repository_exception", reason)
}
