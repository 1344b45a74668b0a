//! Writers, readers and the background threads at once, on real files.

use std::sync::Barrier;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use nostos_engine::{
    Error, Index, IndexOptions, Mapping, Operation, Query, SearchOptions, Snapshot, Total,
};
use serde_json::json;

fn create(folder: &std::path::Path, edit: impl FnOnce(&mut IndexOptions)) -> Index {
    let mapping = Mapping::parse(&json!({"settings": {"refresh_interval": "5ms"}})).unwrap();
    let mut options = IndexOptions::default();
    edit(&mut options);
    Index::create(folder, mapping, options).unwrap()
}

/// Adds one to a counter with `if_seq_no`, and rewrites another document in the same batch.
fn increment(index: &Index, other: &str) {
    loop {
        let old = index.get("counter").unwrap().unwrap();
        let source = json!({ "text": "all", "count": old.version }).to_string();
        let counter =
            Operation { if_seq_no: Some(old.seq_no), ..Operation::put("counter", &source) };
        match index.write(&[counter, Operation::put(other, &source)]).unwrap().remove(0) {
            Ok(outcome) => return assert_eq!(outcome.version, old.version + 1),
            Err(error) => assert!(matches!(error, Error::Conflict(_))),
        }
    }
}

#[test]
fn no_update_is_lost_and_no_reader_sees_a_document_twice_or_not_at_all() {
    let (scratch, done) = (tempfile::tempdir().unwrap(), AtomicBool::new(false));
    let index = &create(scratch.path(), |options| options.flush_bytes = 2000);
    let ids: &Vec<_> = &(0..40).map(|id| id.to_string()).chain(["counter".to_owned()]).collect();
    let operations: Vec<_> =
        ids.iter().map(|id| Operation::put(id, r#"{"text": "all"}"#)).collect();
    index.write(&operations).and_then(|_| index.wait_for_refresh()).unwrap();
    thread::scope(|scope| {
        scope.spawn(|| {
            while !done.load(Relaxed) {
                let acknowledged = index.get("counter").unwrap().unwrap().version;
                let read = Snapshot::open(scratch.path()).unwrap();
                assert!(
                    read.version(read.find("counter").unwrap().unwrap()).unwrap() >= acknowledged
                );
                for snapshot in [&read, &index.snapshot()] {
                    let answer = snapshot
                        .search(&Query::term("text", "all"), &SearchOptions::top(1).counted());
                    assert_eq!(answer.unwrap().total, Some(Total::Exactly(41)));
                }
            }
        });
        let write = move || (0..40).for_each(|_| increment(index, &ids[fastrand::usize(..40)]));
        let mut writers: Vec<_> = (0..3).map(|_| scope.spawn(write)).collect();
        writers.push(scope.spawn(|| (0..5).for_each(|_| index.compact(1, |_| true).unwrap())));
        let results: Vec<_> = writers.into_iter().map(|writer| writer.join()).collect();
        done.store(true, Relaxed);
        assert!(results.iter().all(Result::is_ok));
    });
    assert_eq!(index.get("counter").unwrap().unwrap().version, 121);
    assert_eq!(index.stats().background_error, None);
    index.close().and_then(|()| index.verify()).unwrap();
}

#[test]
fn a_write_becomes_visible_by_itself() {
    let scratch = tempfile::tempdir().unwrap();
    let (index, start) = (create(scratch.path(), |_| ()), Instant::now());
    index.write(&[Operation::put("a", "{}")]).unwrap();
    while index.snapshot().is_empty() {
        assert!(start.elapsed() < Duration::from_mins(1));
        thread::sleep(Duration::from_millis(1));
    }
}

#[test]
fn a_full_queue_refuses_writes_which_then_never_appear() {
    let (scratch, barrier) = (tempfile::tempdir().unwrap(), Barrier::new(8));
    let index = create(scratch.path(), |options| options.queue_bytes = 1);
    let write = |id: String| {
        barrier.wait();
        let written = index.write(&[Operation::put(&id, "{}")]);
        assert!(matches!(written, Ok(_) | Err(Error::Busy(_))));
        assert_eq!(index.get(&id).unwrap().is_some(), written.is_ok());
        written.is_err()
    };
    let is_any_refused = |round| {
        thread::scope(|scope| {
            let spawn = |writer| scope.spawn(move || write(format!("{round}-{writer}")));
            (0..8).map(spawn).collect::<Vec<_>>().into_iter().any(|writer| writer.join().unwrap())
        })
    };
    assert!((0..10_000).any(is_any_refused));
}
