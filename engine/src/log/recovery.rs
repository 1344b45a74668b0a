//! Finds what a folder's log holds, without writing to it.

use std::path::Path;

use super::file::Parsed;
use super::{Entry, LogFile, Position, log_name, log_number};
use crate::disk::Disk;
use crate::{Error, Result};

/// The log from some position on.
pub(crate) struct Recovered {
    /// The files that hold it, oldest first.
    pub(super) files: Vec<LogFile>,
    /// The files that hold nothing of it.
    pub(super) strays: Vec<u64>,
    /// The entries after the position.
    pub entries: Vec<Entry>,
    pub(super) last: Position,
    /// The last entries, if nothing shows that they were synced, and the position before them.
    pub(super) unvouched: Option<(Position, Vec<Entry>)>,
}

impl Recovered {
    /// Reads the entries after `applied`, which the log has to reach.
    pub fn read(disk: &dyn Disk, folder: &Path, applied: Position) -> Result<Self> {
        let (recovered, reached) = Self::find(disk, folder, applied)?;
        reached.map(|()| recovered)
    }

    /// Reads the log back to `applied`, and tells whether it holds that entry.
    pub fn find(disk: &dyn Disk, folder: &Path, applied: Position) -> Result<(Self, Result<()>)> {
        let names = disk.list(folder).map_err(Error::io(folder))?;
        let mut strays: Vec<u64> = names.iter().filter_map(|name| log_number(name)).collect();
        strays.sort_unstable();
        // Files are numbered without gaps. Each replaces the earlier ones from its first entry on.
        let newest = strays.last().copied().unwrap_or(1);
        let mut parsed = read_file(disk, folder, newest)?;
        let unvouched = (parsed.vouched < parsed.entries.len())
            .then(|| (parsed.after(parsed.vouched), parsed.entries[parsed.vouched..].to_vec()));
        if unvouched.is_some() {
            // Nothing may be served that a power cut could still take back.
            let path = folder.join(log_name(newest));
            disk.sync(&path).map_err(Error::io(&path))?;
        }
        let last = parsed.last();
        let mut files = vec![LogFile { number: newest, previous: parsed.previous }];
        let mut number = newest;
        while parsed.previous.index > applied.index {
            number = number.saturating_sub(1);
            let mut earlier = read_file(disk, folder, number)?;
            if let Some(count) = parsed.previous.index.checked_sub(earlier.previous.index) {
                earlier.entries.truncate(count as usize);
                require(folder, number, earlier.last(), parsed.previous)?;
                earlier.entries.append(&mut parsed.entries);
                parsed = earlier;
            }
            files.push(LogFile { number, previous: parsed.previous });
        }
        let skipped = parsed.entries.len().min((applied.index - parsed.previous.index) as usize);
        let reached = require(folder, number, parsed.after(skipped), applied);
        files.reverse();
        strays.retain(|&stray| stray < number);
        let entries = parsed.entries.split_off(skipped);
        Ok((Self { files, strays, entries, last, unvouched }, reached))
    }
}

fn read_file(disk: &dyn Disk, folder: &Path, number: u64) -> Result<Parsed> {
    let path = folder.join(log_name(number));
    Parsed::new(&path, &disk.read(&path).map_err(Error::needed(&path))?)
}

fn require(folder: &Path, number: u64, found: Position, expected: Position) -> Result<()> {
    if found == expected {
        return Ok(());
    }
    let detail = format!("it reaches {found}, and should hold {expected}");
    Err(Error::damaged(&folder.join(log_name(number)), detail))
}

/// Reads one file's entries.
pub(super) fn read_entries(disk: &dyn Disk, folder: &Path, number: u64) -> Result<Vec<Entry>> {
    Ok(read_file(disk, folder, number)?.entries)
}
