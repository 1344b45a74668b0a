//! A small value that changes atomically and durably: in a [`checked`] file on a lone node, and in
//! the meta state in a cluster.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use nostos_api::{Error, Result};
use nostos_cluster::checked;
use nostos_engine::Error as EngineError;
use nostos_engine::disk::SystemDisk;
use parking_lot::{Mutex, RwLock};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::member::Member;

pub(crate) const ALIASES: &str = ".aliases";
pub(crate) const KEYS: &str = ".keys";
pub(crate) const REPOSITORIES: &str = ".repositories";
pub(crate) const NAMES: [&str; 3] = [ALIASES, KEYS, REPOSITORIES];

/// Where records are kept.
#[derive(Clone)]
pub(crate) enum Keeping {
    Folder(PathBuf),
    Cluster(Member),
}

pub(crate) struct Record<T> {
    keeping: Keeping,
    name: &'static str,
    /// With its version in the meta state.
    value: RwLock<(u64, Arc<T>)>,
    changing: Mutex<()>,
}

impl<T: Clone + Default + PartialEq + Serialize + DeserializeOwned> Record<T> {
    /// Until it is first changed, the value is the default.
    pub fn open(keeping: &Keeping, name: &'static str) -> io::Result<Self> {
        let value = match keeping {
            Keeping::Folder(folder) => read(&folder.join(name)).map_err(io::Error::other)?,
            Keeping::Cluster(_) => None,
        };
        let value = RwLock::new((0, Arc::new(value.unwrap_or_default())));
        Ok(Self { keeping: keeping.clone(), name, value, changing: Mutex::default() })
    }

    /// This never waits for the disk or the network.
    pub fn get(&self) -> Arc<T> {
        self.versioned().1
    }

    fn versioned(&self) -> (u64, Arc<T>) {
        if let Keeping::Cluster(member) = &self.keeping
            && let Some(record) = member.cluster.meta().records.get(self.name)
            && record.version > self.value.read().0
        {
            // No key is known then, which is the safe way to fail.
            let value = Arc::new(serde_json::from_str(&record.json).unwrap_or_default());
            let mut known = self.value.write();
            if record.version > known.0 {
                *known = (record.version, value);
            }
        }
        self.value.read().clone()
    }

    /// Changes a copy of the value, which takes its place if `change` succeeds. If another node
    /// comes first, `change` is called again.
    pub fn update<R>(&self, mut change: impl FnMut(&mut T) -> Result<R>) -> Result<R> {
        let _turn = self.changing.lock();
        loop {
            let (version, old) = self.versioned();
            let mut new = T::clone(&old);
            let result = change(&mut new)?;
            if new == *old || self.replace(version, new)? {
                return Ok(result);
            }
        }
    }

    fn replace(&self, version: u64, new: T) -> Result<bool> {
        let path = match &self.keeping {
            Keeping::Folder(folder) => folder.join(self.name),
            Keeping::Cluster(member) => {
                let json = serde_json::to_string(&new).expect("a record is JSON");
                return member.wait(member.cluster.set_record(self.name, version, json));
            }
        };
        let next = path.with_added_extension("next");
        write(&next, &new)?;
        fs::rename(&next, &path).map_err(failed(&path))?;
        // Even if the sync fails, the next start may find the new value.
        self.value.write().1 = Arc::new(new);
        sync_parent(&path).map(|()| true)
    }
}

pub(crate) fn read<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    Ok(checked::read(&SystemDisk::default(), path)?)
}

/// Writes and syncs a file that only its owner may read.
pub(crate) fn write(path: &Path, value: &impl Serialize) -> Result<()> {
    let write = || {
        let mut file =
            File::options().write(true).create(true).truncate(true).mode(0o600).open(path)?;
        file.write_all(&checked::encode(value))?;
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
    move |cause| EngineError::io(path)(cause).into()
}
