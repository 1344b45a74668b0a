//! A file system in memory that fails on demand, and promises no more than POSIX does.

mod machine;
mod node;

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use nostos_engine::disk::{Appender, Contents, Disk, Lock};
use parking_lot::Mutex;

pub use machine::Fault;
use machine::{Call, Machine};
use node::Node;

/// A simulated disk. Clones share it, and the same seed and calls give the same failures.
#[derive(Clone)]
pub struct SimulatedDisk(Arc<Mutex<Machine>>);

impl SimulatedDisk {
    /// A disk with only the folder `/`.
    pub fn new(seed: u64) -> Self {
        Self(Arc::new(Mutex::new(Machine::new(seed))))
    }

    /// The number of calls so far that wrote, synced, renamed, created or removed.
    pub fn steps(&self) -> u64 {
        self.0.lock().steps
    }

    /// Lets `steps` more such calls pass, and has `fault` strike the first after them that it can.
    pub fn fail_after(&self, steps: u64, fault: Fault) {
        let mut machine = self.0.lock();
        machine.planned = Some((machine.steps + steps, fault));
    }

    /// The last fault that struck and was not cleared.
    pub fn fault(&self) -> Option<Fault> {
        self.0.lock().struck
    }

    /// Ends the fault that struck: restores the power, restarts the process, or makes room.
    pub fn clear_fault(&self) {
        if self.0.lock().struck.take() == Some(Fault::PowerLoss) {
            self.lose_power();
        }
    }

    /// Drops, tears and reorders what is not synced, names included.
    pub fn lose_power(&self) {
        self.0.lock().lose_power();
    }

    /// Plants a bug: from now on, a sync of a path that ends in `suffix` does nothing.
    pub fn skip_syncs(&self, suffix: &'static str) {
        self.0.lock().skipped_syncs = Some(suffix);
    }

    /// Changes a file's bytes durably, as damage does.
    pub fn damage(&self, path: &Path, edit: impl FnOnce(&mut Vec<u8>)) {
        let mut machine = self.0.lock();
        let file = machine.file(path).expect("the file exists");
        edit(&mut machine.files[file].bytes);
        machine.files[file].sync();
    }
}

impl Disk for SimulatedDisk {
    fn create(&self, path: &Path) -> io::Result<Box<dyn Appender>> {
        let mut machine = self.0.lock();
        machine.call(Call::Allocate)?;
        if machine.find(path).is_ok() {
            return Err(ErrorKind::AlreadyExists.into());
        }
        let file = machine.files.len();
        machine.files.push(Default::default());
        machine.link(path, Some(Node::File(file)))?;
        Ok(Box::new(Handle { disk: self.clone(), file, path: path.to_owned() }))
    }

    fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        let mut machine = self.0.lock();
        machine.call(Call::Read)?;
        Ok(machine.files[machine.file(path)?].bytes.clone())
    }

    fn map(&self, path: &Path) -> io::Result<Contents> {
        self.read(path).map(Contents::Owned)
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        let mut machine = self.0.lock();
        machine.call(Call::Name)?;
        machine.rename(from, to)
    }

    fn link(&self, from: &Path, to: &Path) -> io::Result<()> {
        let mut machine = self.0.lock();
        machine.call(Call::Name)?;
        let node = machine.find(from)?;
        machine.link(to, Some(node))
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        let mut machine = self.0.lock();
        machine.call(Call::Read)?;
        machine.find(path)?;
        machine.call(Call::Name)?;
        machine.link(path, None)
    }

    fn create_folder(&self, path: &Path) -> io::Result<()> {
        let mut machine = self.0.lock();
        machine.call(Call::Allocate)?;
        for path in path.ancestors().collect::<Vec<_>>().into_iter().rev() {
            if machine.find(path).is_err() {
                let folder = Node::Folder(machine.folders.len());
                machine.folders.push(Default::default());
                machine.link(path, Some(folder))?;
            }
        }
        Ok(())
    }

    fn remove_folder(&self, path: &Path) -> io::Result<()> {
        self.remove(path)
    }

    fn list(&self, folder: &Path) -> io::Result<Vec<String>> {
        let mut machine = self.0.lock();
        machine.call(Call::Read)?;
        Ok(machine.folders[machine.folder(folder)?].names.keys().cloned().collect())
    }

    fn sync(&self, path: &Path) -> io::Result<()> {
        let mut machine = self.0.lock();
        let node = machine.find(path)?;
        machine.sync(node, path)
    }

    fn lock(&self, folder: &Path) -> io::Result<Lock> {
        let mut machine = self.0.lock();
        let folder = machine.folder(folder)?;
        if std::mem::replace(&mut machine.folders[folder].is_locked, true) {
            return Err(ErrorKind::WouldBlock.into());
        }
        Ok(Box::new(Locked(self.clone(), folder)))
    }

    /// No simulation replaces a folder that is open, so its path serves.
    fn pin(&self, folder: &Path) -> io::Result<Arc<dyn Disk>> {
        self.0.lock().folder(folder)?;
        Ok(Arc::new(self.clone()))
    }
}

struct Locked(SimulatedDisk, usize);

impl Drop for Locked {
    fn drop(&mut self) {
        self.0.0.lock().folders[self.1].is_locked = false;
    }
}

struct Handle {
    disk: SimulatedDisk,
    file: usize,
    /// The name that it was created with.
    path: PathBuf,
}

impl Appender for Handle {
    fn append(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.disk.0.lock().append(self.file, bytes)
    }

    fn sync(&mut self) -> io::Result<()> {
        self.disk.0.lock().sync(Node::File(self.file), &self.path)
    }
}
