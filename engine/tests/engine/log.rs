//! The log keeps what was synced, cuts what was torn, and reports what was damaged.

use std::path::Path;
use std::sync::Arc;

use nostos_engine::disk::Disk;
use nostos_engine::log::{Entry, Log, Position};
use nostos_engine::{Error, Result};
use nostos_oracle::disk::{Fault, SimulatedDisk};

const START: Position = Position { term: 1, index: 1 };

fn create(seed: u64) -> (SimulatedDisk, Log) {
    let disk = SimulatedDisk::new(seed);
    (disk.clone(), Log::create(Arc::new(disk), Path::new("/"), START).unwrap())
}

fn open(disk: &SimulatedDisk, applied: Position) -> Result<(Log, Vec<Entry>)> {
    Log::open(Arc::new(disk.clone()), Path::new("/"), applied)
}

fn next_entries(log: &Log, term: u64, count: usize) -> Vec<Entry> {
    let payload = |index| format!("entry {index} of term {term}").into_bytes();
    let entry = |index| Entry { position: Position { term, index }, payload: payload(index) };
    (log.last().index + 1..).take(count).map(entry).collect()
}

#[test]
fn appends_truncations_and_purges_agree_with_a_list() {
    for seed in 0..100 {
        let ((disk, mut log), mut rng) = (create(seed), fastrand::Rng::with_seed(seed));
        let (mut all, mut applied) = (Vec::<Entry>::new(), START);
        for term in 1..60 {
            let index = rng.u64(applied.index..=log.last().index);
            match rng.u8(..8) {
                0 => {
                    log.truncate(index).unwrap();
                    all.retain(|entry| entry.position.index <= index);
                }
                1 => log.roll().unwrap(),
                2 => {
                    applied =
                        all.get((index as usize).wrapping_sub(2)).map_or(START, |e| e.position);
                    log.purge(index).unwrap();
                }
                3 => {
                    disk.lose_power();
                    let entries;
                    (log, entries) = open(&disk, applied).unwrap();
                    assert_eq!(entries, all[applied.index as usize - 1..]);
                }
                _ => {
                    let entries = next_entries(&log, term, rng.usize(..4));
                    log.append(&entries).unwrap();
                    all.extend(entries);
                }
            }
            assert!(log.purged().index <= applied.index);
            assert_eq!(log.last(), all.last().map_or(START, |entry| entry.position));
            let range = applied.index + 1 + rng.u64(..3)..index + rng.u64(..5);
            let expected = all.iter().filter(|entry| range.contains(&entry.position.index));
            assert_eq!(log.read(range.clone()).unwrap(), expected.cloned().collect::<Vec<_>>());
        }
    }
}

#[test]
fn unsynced_entries_survive_together_or_not_at_all() {
    let mut survived = [0, 0];
    for seed in 0..300 {
        let (disk, mut log) = create(seed);
        let mut entries = next_entries(&log, 1, 2);
        log.append(&entries).unwrap();
        entries.extend(next_entries(&log, 1, 5));
        disk.fail_after(1, Fault::PowerLoss);
        assert!(matches!(log.append(&entries[2..]), Err(Error::OutcomeUnknown(_))));
        disk.clear_fault();
        let (_, found) = open(&disk, START).unwrap();
        assert!(found == entries || found == entries[..2]);
        survived[usize::from(found == entries)] += 1;
    }
    assert!(survived[0] > 0 && survived[1] > 0);
}

#[test]
fn a_flipped_bit_in_any_synced_entry_is_damage_and_never_a_cut() {
    const MARK_BYTES: usize = 32;
    let (disk, mut log) = create(0);
    (1..4).for_each(|count| log.append(&next_entries(&log, 1, count)).unwrap());
    let path = Path::new("/000001.log");
    let clean = disk.read(path).unwrap();
    for at in 0..clean.len() {
        disk.damage(path, |bytes| bytes[at] ^= 1 << (at % 8));
        match open(&disk, START) {
            Err(Error::Damaged { path: named, .. }) => assert_eq!(named, path),
            other => assert!(at >= clean.len() - MARK_BYTES && other.unwrap().1.len() == 6),
        }
        let _ = disk.remove(Path::new("/000002.log"));
        disk.damage(path, |bytes| bytes.clone_from(&clean));
    }
}

#[test]
fn a_cut_or_missing_earlier_file_is_damage() {
    let (disk, mut log) = create(0);
    log.append(&next_entries(&log, 1, 3)).unwrap();
    log.roll().unwrap();
    let path = Path::new("/000001.log");
    let is_named =
        || matches!(open(&disk, START), Err(Error::Damaged { path: p, .. }) if p == path);
    disk.damage(path, |bytes| bytes.truncate(60));
    assert!(is_named());
    disk.remove(path).unwrap();
    assert!(is_named());
}

#[test]
fn what_recovery_finds_after_a_failed_sync_is_then_durable() {
    for seed in 0..20 {
        let (disk, mut log) = create(seed);
        let entries = next_entries(&log, 1, 1);
        disk.fail_after(0, Fault::FailedSync);
        assert!(matches!(log.append(&entries), Err(Error::OutcomeUnknown(_))));
        assert_eq!(open(&disk, START).unwrap().1, entries);
        disk.lose_power();
        assert_eq!(open(&disk, START).unwrap().1, entries);
    }
}

#[test]
fn after_a_failed_sync_the_log_goes_on_without_its_entries() {
    for seed in 0..40 {
        let (disk, mut log) = create(seed);
        let mut kept = next_entries(&log, 1, 2);
        log.append(&kept).unwrap();
        disk.fail_after(0, Fault::FailedSync);
        assert!(matches!(log.append(&next_entries(&log, 1, 3)), Err(Error::OutcomeUnknown(_))));
        kept.extend(next_entries(&log, 2, 1));
        log.append(&kept[2..]).unwrap();
        assert_eq!(open(&disk, START).unwrap().1, kept);
        disk.lose_power();
        assert_eq!(open(&disk, START).unwrap().1, kept);
    }
}
