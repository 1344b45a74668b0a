//! Edits to a manifest or a file of deletions, whose checksums are then repaired.

use std::path::Path;

use nostos_engine::disk::Disk;

use crate::store;

/// The first byte chooses the file. Returns whether the index still works.
pub fn run(input: &[u8]) -> bool {
    let (disk, folder) = (store::create(), Path::new(store::FOLDER));
    let (kind, edits) = input.split_first().unwrap_or((&0, &[]));
    let mut manifest = disk.read(&folder.join("manifest")).unwrap();
    manifest.truncate(manifest.len() - 4);
    if kind % 4 == 0 {
        let name = disk.list(folder).unwrap().into_iter().find(|name| name.ends_with(".del"));
        disk.damage(&folder.join(name.unwrap()), |bytes| {
            let old = crc32fast::hash(bytes).to_string();
            store::edit(bytes, edits);
            let text = str::from_utf8(&manifest).unwrap();
            manifest = text.replace(&old, &crc32fast::hash(bytes).to_string()).into();
        });
    } else {
        store::edit(&mut manifest, edits);
    }
    manifest.extend(crc32fast::hash(&manifest).to_le_bytes());
    disk.damage(&folder.join("manifest"), |bytes| *bytes = manifest);
    store::exercise(&disk)
}

#[test]
fn any_edit_is_survived() {
    assert!(run(&[0]) && run(&[1]));
    let mut rng = fastrand::Rng::with_seed(1);
    let mut input = || [rng.u8(..), rng.u8(..), rng.u8(..), rng.u8(..), rng.u8(b'0'..=b'9')];
    assert!((0..500).filter(|_| run(&input())).count() < 400, "most edits reach the files");
}
