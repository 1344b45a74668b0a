//! Reads an index without its lock, while another process may be writing to it.

use std::path::Path;

use super::state::State;
use super::view::{Part, View};
use crate::disk::Disk;
use crate::log::Recovered;
use crate::manifest::Manifest;
use crate::segment::PageWriter;
use crate::{Result, Snapshot};

/// A snapshot with every write that was acknowledged before the call.
pub(crate) fn read_snapshot(disk: &dyn Disk, folder: &Path) -> Result<Snapshot> {
    read_view(disk, folder)?.snapshot()
}

pub(super) fn read_view(disk: &dyn Disk, folder: &Path) -> Result<View> {
    let mut manifest = Manifest::read(disk, folder)?;
    let (view, entries) = loop {
        let opened = View::open(disk, folder, &manifest).and_then(|view| match manifest.group {
            None => Ok((view, Recovered::read(disk, folder, manifest.applied)?.entries)),
            // Only the group knows which of a replica's entries count.
            Some(_) => Recovered::find(disk, folder, manifest.applied).map(|_| (view, Vec::new())),
        });
        // A writer removes a file only after replacing the manifest that needs it.
        match opened {
            Ok(opened) => break opened,
            Err(error) => match Manifest::read(disk, folder)? {
                latest if latest == manifest => return Err(error),
                latest => manifest = latest,
            },
        }
    };
    let mut state = State::recover(view, entries, folder)?;
    state.freeze();
    let mut view = View::clone(&state.view);
    let mut numbers = manifest.next_file..;
    for frozen in &state.frozen {
        let file = || (numbers.next().unwrap_or(0), PageWriter::in_memory(&folder.join("log")));
        let segments = frozen.delta.invert(&frozen.applied.mapping, usize::MAX, file)?;
        let parts = segments.into_iter().map(|(number, one)| Part::fresh(number, one, disk, false));
        view.advance(&frozen.delta, parts.collect::<Result<_>>()?, frozen.applied.clone())?;
    }
    Ok(view)
}
