//! Edits to a log file, and any bytes as the payload of an entry that is then replayed.

use std::path::Path;
use std::sync::Arc;

use nostos_engine::Error;
use nostos_engine::log::{Entry, Log, Position};
use nostos_oracle::disk::SimulatedDisk;

use crate::store;

/// The first byte chooses what the others are.
pub fn run(input: &[u8]) {
    match input {
        [kind, edits @ ..] if kind % 2 == 0 => edit_file(edits),
        [_, payload @ ..] => replay(payload),
        [] => {}
    }
}

/// The log gives back a prefix of what was written, or reports damage.
fn edit_file(edits: &[u8]) {
    let (disk, root, start) =
        (Arc::new(SimulatedDisk::new(0)), Path::new("/"), Position::default());
    let entry =
        |index| Entry { position: Position { term: 1, index }, payload: vec![7; index as usize] };
    let entries: Vec<_> = (1..8).map(entry).collect();
    let mut log = Log::create(disk.clone(), root, start).unwrap();
    entries.chunks(2).for_each(|group| log.append(group).unwrap());
    disk.damage(&root.join("000001.log"), |bytes| store::edit(bytes, edits));
    match Log::open(disk, root, start) {
        Ok((_, found)) => assert!(entries.starts_with(&found)),
        Err(error) => assert!(matches!(error, Error::Damaged { .. }), "{error}"),
    }
}

fn replay(payload: &[u8]) {
    let (disk, flushed) = (store::create(), Position { term: 1, index: 3 });
    let (mut log, _) = Log::open(Arc::new(disk.clone()), store::FOLDER.as_ref(), flushed).unwrap();
    let position = Position { term: 2, index: log.last().index + 1 };
    log.append(&[Entry { position, payload: payload.to_vec() }]).unwrap();
    store::exercise(&disk);
}

#[test]
fn a_repeated_frame_is_not_replayed() {
    edit_file(&[0x57, 0x42, 0xcc, 0x4b]);
}

#[test]
fn any_edit_or_payload_is_survived() {
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..300 {
        let edits: Vec<_> = (0..4 * rng.usize(..3)).map(|_| rng.u8(..)).collect();
        edit_file(&edits);
        let mut payload = b"\x01\x12\x01a\x0d{\"o\":{\"n\":2}}\x03\x01d".to_vec();
        store::edit(&mut payload, &edits);
        replay(&payload);
    }
}
