//! The state of a simulated disk, and when its faults strike.

use std::io::{self, ErrorKind};
use std::path::Path;

use fastrand::Rng;

use super::node::{File, Folder, Node};

/// What can go wrong with a disk.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// Every call fails until the fault is cleared, which then loses what is not synced.
    PowerLoss,
    /// Every call fails until the fault is cleared, and nothing is lost.
    Kill,
    /// One call of any kind fails.
    Eio,
    /// One sync fails. As on Linux, a later one succeeds without saving the data.
    FailedSync,
    /// Calls that need room fail until the fault is cleared.
    Full,
}

impl Fault {
    /// Every fault.
    pub const ALL: [Self; 5] =
        [Self::PowerLoss, Self::Kill, Self::Eio, Self::FailedSync, Self::Full];
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Call {
    Read,
    Allocate,
    Name,
    Sync,
}

pub(super) struct Machine {
    rng: Rng,
    pub files: Vec<File>,
    /// The first is the root.
    pub folders: Vec<Folder>,
    pub steps: u64,
    pub planned: Option<(u64, Fault)>,
    pub struck: Option<Fault>,
    pub skipped_syncs: Option<&'static str>,
}

impl Machine {
    pub fn new(seed: u64) -> Self {
        let (files, steps, planned, struck, skipped_syncs) = Default::default();
        let (rng, folders) = (Rng::with_seed(seed), vec![Folder::default()]);
        Self { rng, files, folders, steps, planned, struck, skipped_syncs }
    }

    fn is_down(&self) -> bool {
        matches!(self.struck, Some(Fault::PowerLoss | Fault::Kill))
    }

    /// Counts a call, and fails it if a fault says so.
    pub fn call(&mut self, call: Call) -> io::Result<()> {
        if self.is_down() {
            return Err(io::Error::other("the machine is down"));
        }
        let (step, coin) = (self.steps, self.rng.bool());
        self.steps += u64::from(call != Call::Read);
        // A file system that allocates late finds out at the sync that it is full.
        let needs_room = call == Call::Allocate || call == Call::Sync && coin;
        let can_strike = |fault| match fault {
            Fault::PowerLoss | Fault::Kill => call != Call::Read,
            Fault::Eio => call != Call::Read || coin,
            Fault::FailedSync => call == Call::Sync,
            Fault::Full => needs_room,
        };
        let striking = self.planned.take_if(|&mut (at, fault)| at <= step && can_strike(fault));
        self.struck = striking.map(|(_, fault)| fault).or(self.struck);
        match striking {
            _ if self.struck == Some(Fault::Full) && needs_room => {
                Err(ErrorKind::StorageFull.into())
            }
            Some(_) => Err(io::Error::other("input/output error")),
            None => Ok(()),
        }
    }

    /// An append that fails may have written any part but all.
    pub fn append(&mut self, file: usize, bytes: &[u8]) -> io::Result<()> {
        let (was_down, result) = (self.is_down(), self.call(Call::Allocate));
        let len = match result {
            Ok(()) => bytes.len(),
            Err(_) if was_down => 0,
            Err(_) => self.rng.usize(..bytes.len().max(1)),
        };
        self.files[file].bytes.extend_from_slice(&bytes[..len]);
        result
    }

    pub fn sync(&mut self, node: Node, path: &Path) -> io::Result<()> {
        let result = self.call(Call::Sync);
        if self.skipped_syncs.is_some_and(|suffix| path.to_string_lossy().ends_with(suffix)) {
            return result;
        }
        match (node, &result) {
            (Node::File(file), Ok(())) => self.files[file].sync(),
            (Node::Folder(folder), Ok(())) => self.folders[folder].sync(),
            (Node::File(file), Err(_)) if !self.is_down() && self.rng.bool() => {
                self.files[file].fail_sync();
            }
            _ => {}
        }
        result
    }

    pub fn lose_power(&mut self) {
        self.files.iter_mut().for_each(|file| file.lose_power(&mut self.rng));
        self.folders.iter_mut().for_each(|folder| folder.lose_power(&mut self.rng));
    }

    pub fn find(&self, path: &Path) -> io::Result<Node> {
        if path.parent().is_none() {
            return Ok(Node::Folder(0));
        }
        let (folder, name) = self.place(path)?;
        self.folders[folder].names.get(&name).copied().ok_or(ErrorKind::NotFound.into())
    }

    pub fn file(&self, path: &Path) -> io::Result<usize> {
        let Node::File(file) = self.find(path)? else { return Err(ErrorKind::IsADirectory.into()) };
        Ok(file)
    }

    pub fn folder(&self, path: &Path) -> io::Result<usize> {
        let Node::Folder(folder) = self.find(path)? else {
            return Err(ErrorKind::NotADirectory.into());
        };
        Ok(folder)
    }

    fn place(&self, path: &Path) -> io::Result<(usize, String)> {
        let (parent, name) = path.parent().zip(path.file_name()).ok_or(ErrorKind::InvalidInput)?;
        Ok((self.folder(parent)?, name.to_string_lossy().into()))
    }

    pub fn link(&mut self, path: &Path, node: Option<Node>) -> io::Result<()> {
        let (folder, name) = self.place(path)?;
        self.folders[folder].change(vec![(name, node)]);
        Ok(())
    }

    /// Within one folder this is atomic, also across a power cut.
    pub fn rename(&mut self, from: &Path, to: &Path) -> io::Result<()> {
        let (node, (source, old), (target, new)) =
            (self.find(from)?, self.place(from)?, self.place(to)?);
        if source != target {
            return self.link(to, Some(node)).and(self.link(from, None));
        }
        self.folders[source].change(vec![(old, None), (new, Some(node))]);
        Ok(())
    }
}
