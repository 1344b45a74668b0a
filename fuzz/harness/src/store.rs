//! A small index with every kind of file, on a simulated disk.

use std::sync::Arc;

use nostos_engine::{Error, Index, IndexOptions, Mapping, Operation, Query, Result, SearchOptions};
use nostos_oracle::disk::SimulatedDisk;

pub const FOLDER: &str = "/index";

fn options(disk: &SimulatedDisk) -> IndexOptions {
    let mut options = IndexOptions::default();
    (options.disk, options.background) = (Arc::new(disk.clone()), false);
    options
}

/// Two segments, deletions in the first, and a write in the log.
pub fn create() -> SimulatedDisk {
    let disk = SimulatedDisk::new(0);
    let index = Index::create(FOLDER, Mapping::default(), options(&disk)).unwrap();
    for (round, ids) in [&["a", "b", "c"][..], &["a", "d"], &["b"]].into_iter().enumerate() {
        let put = |&id| Operation::put(id, r#"{"text": "x y x", "o": {"n": [1]}}"#);
        index.write(&ids.iter().map(put).collect::<Vec<_>>()).unwrap();
        if round < 2 {
            index.flush().unwrap();
        }
    }
    disk
}

/// Opens, searches, writes and compacts. Returns whether that worked, and panics unless the
/// failure is blamed on a file.
pub fn exercise(disk: &SimulatedDisk) -> bool {
    let exercise = || -> Result<()> {
        let index = Index::open(FOLDER, options(disk))?;
        for text in ["x", "\"x y\" -z"] {
            let snapshot = index.snapshot();
            let query = Query::search_box(snapshot.mapping(), text);
            snapshot.search(&query, &SearchOptions::top(2).counted())?;
        }
        index.write(&[Operation::put("a", r#"{"text": "z"}"#), Operation::delete("c")])?;
        index.compact(1, |_| true)?;
        index.verify()
    };
    let result = exercise();
    let is_fair = matches!(result, Ok(()) | Err(Error::Damaged { .. } | Error::Unsupported { .. }));
    assert!(is_fair, "{result:?}");
    result.is_ok()
}

/// Makes an edit for each four bytes of `edits`: its kind, its place, and a byte.
pub fn edit(bytes: &mut Vec<u8>, edits: &[u8]) {
    for &[kind, low, high, byte] in edits.as_chunks().0 {
        let at = usize::from(u16::from_le_bytes([low, high])) % (bytes.len() + 1);
        let end = bytes.len().min(at + usize::from(byte));
        match kind % 5 {
            0 => bytes.insert(at, byte),
            1 => drop(bytes.drain(at..end)),
            2 => drop(bytes.splice(at..at, bytes[at..end].to_vec())),
            _ => bytes.get_mut(at).into_iter().for_each(|old| *old = byte),
        }
    }
}
