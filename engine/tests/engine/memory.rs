//! Writes, merges and slow readers keep to a memory budget, and change no answer.

use std::sync::Arc;

use nostos_engine::disk::{BudgetedDisk, IoMode};
use nostos_engine::{
    Error, Index, IndexOptions, Operation, Profile, Query, SearchOptions, Snapshot,
};
use nostos_oracle::values::random as values;
use nostos_oracle::{Oracle, random};

use crate::built::{Built, documents};

fn options(disk: &Arc<BudgetedDisk>) -> IndexOptions {
    let mut options = IndexOptions::default();
    (options.disk, options.background) = (disk.clone(), false);
    options
}

fn put(index: &Index, documents: &[(String, String)]) {
    let puts: Vec<_> = documents.iter().map(|(id, source)| Operation::put(id, source)).collect();
    assert!(index.write(&puts).unwrap().iter().all(Result::is_ok));
}

#[test]
fn writes_and_merges_go_through_a_cache_that_keeps_nothing() {
    let (folder, mut rng) = (tempfile::tempdir().unwrap(), fastrand::Rng::with_seed(40));
    let disk = Arc::new(BudgetedDisk::new(IoMode::Auto, 0).unwrap());
    let index = Index::create(&folder, values::mapping(), options(&disk)).unwrap();
    let mut oracle = Oracle::new(values::mapping());
    for _ in 0..3 {
        let document = |_| (format!("{:0>200}", rng.usize(..9000)), values::document(&mut rng));
        let documents: Vec<_> = (0..3000).map(document).collect();
        documents.iter().for_each(|(id, source)| oracle.put(id, source));
        put(&index, &documents);
        index.flush().unwrap();
        let (id, source) = &documents[2999];
        assert_eq!(index.get(id).unwrap().unwrap().source.as_ref(), Some(source));
    }
    let (compacted, profile) = Profile::of(|| index.compact(1, |_| true));
    assert!(compacted.is_ok() && profile.bytes > 1 << 20, "{profile:?}");
    index.verify().unwrap();
    (0..20).for_each(|_| oracle.check(&index.snapshot(), &values::query(&mut rng), &[0, 10]));
    assert_eq!(disk.used_bytes(), 0);
}

#[test]
fn a_reader_that_stalls_keeps_only_its_own_pages() {
    const MEMORY_BYTES: u64 = 512 << 10;
    let built = Built::new(random::mapping(), &documents(41, 6000, 300), usize::MAX);
    let disk = BudgetedDisk::new(IoMode::Pread, MEMORY_BYTES).unwrap();
    let snapshot = Snapshot::open_on(&disk, &built.folder).unwrap();
    let hits = snapshot.search(&Query::All, &SearchOptions::top(6000)).unwrap().hits;
    let read_all = || hits.iter().for_each(|hit| drop(snapshot.source(hit.doc).unwrap()));
    let mut visited = 0;
    let visit = |doc, id: &str, source: Option<&str>| {
        if visited == 100 {
            let other = std::thread::scope(|scope| scope.spawn(|| Profile::of(read_all)).join());
            assert!(other.unwrap().1.bytes > 8 * MEMORY_BYTES);
        }
        visited += 1;
        assert!(disk.used_bytes() <= 2 * MEMORY_BYTES, "{} bytes are in use", disk.used_bytes());
        assert_eq!(
            (id, source),
            (&*built.snapshot.id(doc)?, built.snapshot.source(doc)?.as_deref())
        );
        Ok::<_, Error>(())
    };
    snapshot.for_each_document(visit).unwrap();
    assert_eq!(visited, hits.len());
}

#[test]
fn segments_move_to_the_cache_as_the_index_grows_and_back_as_it_shrinks() {
    const MEMORY_BYTES: u64 = 1 << 20;
    let disk = Arc::new(BudgetedDisk::new(IoMode::Auto, MEMORY_BYTES).unwrap());
    let (folder, documents) = (tempfile::tempdir().unwrap(), documents(42, 4000, 300));
    let index = Index::create(&folder, random::mapping(), options(&disk)).unwrap();
    let is_first_cached = || {
        let snapshot = index.snapshot();
        let source = || snapshot.source(snapshot.find(&documents[0].0)?.unwrap());
        Profile::of(source).1.reads > 0
    };
    let grow = |documents| {
        put(&index, documents);
        (0..2).try_for_each(|_| index.refresh().and_then(|()| index.flush())).unwrap();
    };
    grow(&documents[..300]);
    assert!(!is_first_cached() && index.stats().segment_bytes > MEMORY_BYTES / 4);
    let others = Vec::from_iter(
        documents[300..].iter().map(|(id, one)| (format!("other-{id}"), one.clone())),
    );
    grow(&others);
    assert!(is_first_cached() && index.stats().segment_bytes > 2 * MEMORY_BYTES);
    index.write(&Vec::from_iter(others.iter().map(|(id, _)| Operation::delete(id)))).unwrap();
    index.maintain().unwrap();
    assert!(!is_first_cached() && disk.used_bytes() == index.stats().segment_bytes);
}

#[test]
fn a_large_write_is_inverted_in_pieces() {
    let (folder, mut options) = (tempfile::tempdir().unwrap(), IndexOptions::default());
    (options.background, options.flush_bytes) = (false, 1);
    let index = Index::create(&folder, random::mapping(), options).unwrap();
    let (documents, mut oracle) = (documents(43, 12_000, 500), Oracle::new(random::mapping()));
    documents.iter().for_each(|(id, source)| oracle.put(id, source));
    put(&index, &documents);
    index.refresh().unwrap();
    assert!(index.stats().segments > 1);
    oracle.check(&index.snapshot(), &Query::term("text", "w2"), &[0, 10]);
}
