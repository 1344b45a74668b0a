//! The hidden folder in which an index is built, so that no one ever sees half of it.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::SEGMENT_NUMBER;
use crate::disk::{Disk, Lock, sync_with_parents};
use crate::log::log_name;
use crate::manifest::{MANIFEST, segment_name};
use crate::{Error, Result, projection};

const SUFFIX: &str = ".building";

/// A folder that is removed when this is dropped. What a killed process left is removed by the
/// next build of the same index.
pub(crate) struct Staging {
    disk: Arc<dyn Disk>,
    pub path: PathBuf,
    target: PathBuf,
    _locks: Vec<Lock>,
}

impl Staging {
    /// Stages beside `target`. If that is an empty folder, which may be a mount point, stages in it.
    pub fn create(disk: Arc<dyn Disk>, target: &Path) -> Result<Self> {
        let absolute = std::path::absolute(target).map_err(Error::io(target))?;
        let path = match disk.list(target) {
            Ok(names) if is_vacant(&names) => absolute.join(SUFFIX),
            Ok(_) => return Err(Error::Occupied(target.to_owned())),
            Err(cause) if cause.kind() == ErrorKind::NotFound => absolute.with_file_name(format!(
                ".{}{SUFFIX}",
                absolute.file_name().unwrap_or_default().display()
            )),
            Err(cause) => return Err(Error::io(target)(cause)),
        };
        let claim = || {
            // An index that is still open in an emptied folder would write over the new one.
            let is_inside = path.parent() == Some(&absolute);
            let mut locks = Vec::from_iter(is_inside.then(|| disk.lock(&absolute)).transpose()?);
            disk.create_folder(&path)?;
            locks.push(disk.lock(&path)?);
            disk.list(&path)?.iter().try_for_each(|name| disk.remove(&path.join(name)))?;
            io::Result::Ok(locks)
        };
        let _locks = claim().map_err(|cause| match cause.kind() {
            ErrorKind::WouldBlock => Error::Locked(target.to_owned()),
            _ => Error::io(target)(cause),
        })?;
        Ok(Self { disk, path, target: absolute, _locks })
    }

    /// Makes the synced files of the folder the index, durably.
    pub fn publish(self) -> Result<()> {
        let (disk, parent) = (&self.disk, self.path.parent().unwrap_or(&self.path));
        let publish = || {
            if parent == self.target {
                // This folder is the sign that what is moved out of it may be replaced.
                disk.sync(parent)?;
                let mut names = disk.list(&self.path)?;
                names.sort_by_key(|name| name == MANIFEST);
                return names.iter().try_for_each(|name| {
                    disk.rename(&self.path.join(name), &parent.join(name))?;
                    disk.sync(parent)
                });
            }
            disk.sync(&self.path)?;
            disk.rename(&self.path, &self.target)
        };
        publish().map_err(Error::io(&self.target))?;
        sync_with_parents(&**disk, &self.target)
    }
}

/// Whether a build moves a file of this name into place before the manifest.
fn is_built(name: &str) -> bool {
    name == segment_name(SEGMENT_NUMBER)
        || name == log_name(1)
        || name.ends_with(projection::SUFFIX)
}

/// Whether a folder holds nothing, or only what a killed build had moved there so far.
fn is_vacant(names: &[String]) -> bool {
    let was_building = names.iter().any(|name| name == SUFFIX);
    names
        .iter()
        .all(|name| name == SUFFIX || name == "lost+found" || was_building && is_built(name))
}

impl Drop for Staging {
    fn drop(&mut self) {
        let remove = || {
            if self.path.parent() == Some(&self.target) {
                let names = self.disk.list(&self.target)?;
                for name in names.iter().filter(|name| is_built(name) && is_vacant(&names)) {
                    self.disk.remove(&self.target.join(name))?;
                    self.disk.sync(&self.target)?;
                }
            }
            self.disk.remove_folder(&self.path)
        };
        // The folder is gone if it was published, and the next build removes it otherwise.
        let _ = remove();
    }
}
