//! What each kind of write does, and what opening, closing and a full disk do to an index.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::sync::Arc;

use nostos_engine::disk::Disk;
use nostos_engine::{
    Action, Document, Effect, Error, Index, IndexOptions, Mapping, Operation, Outcome, Query,
    Result, SearchOptions, Snapshot,
};
use nostos_oracle::disk::{Fault, SimulatedDisk};
use serde_json::json;

use crate::built::Built;

fn options(disk: &SimulatedDisk) -> IndexOptions {
    let mut options = IndexOptions::default();
    (options.disk, options.background) = (Arc::new(disk.clone()), false);
    options
}

fn create(body: serde_json::Value) -> (SimulatedDisk, Index) {
    let (disk, mapping) = (SimulatedDisk::new(0), Mapping::parse(&body).unwrap());
    (disk.clone(), Index::create("/index", mapping, options(&disk)).unwrap())
}

fn one(index: &Index, id: &str, action: Action) -> Result<Outcome> {
    index.write(&[Operation::new(id, action)])?.remove(0)
}

fn put(index: &Index, id: &str, text: &str) -> Result<Outcome> {
    one(index, id, Action::Put(&json!({ "text": text }).to_string()))
}

fn hits(index: &Index, term: &str, limit: usize) -> Vec<(String, f32)> {
    index.refresh().unwrap();
    let snapshot = index.snapshot();
    let answer = snapshot.search(&Query::term("text", term), &SearchOptions::top(limit)).unwrap();
    answer.hits.iter().map(|hit| (snapshot.id(hit.doc).unwrap(), hit.score)).collect()
}

#[test]
fn bounds_stay_safe_when_the_average_length_drifts() {
    let (_, index) = create(json!({}));
    let mut texts = vec!["a a".to_owned()];
    texts.extend(vec!["a z".to_owned(); 127]);
    texts.extend(["a".to_owned(), "a ".repeat(5) + &"z ".repeat(45)]);
    texts.extend(vec!["a z".to_owned(); 126]);
    texts.iter().enumerate().for_each(|(id, text)| _ = put(&index, &id.to_string(), text).unwrap());
    assert_eq!(hits(&index, "a", 1)[0].0, "0");
    (300..350).for_each(|id| _ = put(&index, &id.to_string(), &"z ".repeat(1200)).unwrap());
    assert_eq!(hits(&index, "a", 1)[0].0, "129");
}

#[test]
fn deleted_documents_count_for_nothing_before_and_after_a_merge_or_restart() {
    let (disk, index) = create(json!({}));
    ["c", "a", "b"].into_iter().for_each(|id| _ = put(&index, id, "cat").unwrap());
    index.flush().unwrap();
    index.write(&[Operation::delete("a"), Operation::delete("b")]).unwrap();
    let expected = hits(&index, "cat", 10);
    assert!(expected.len() == 1 && (expected[0].1 - (4.0_f32 / 3.0).ln() / 2.2).abs() < 1e-6);
    index.close().unwrap();
    let index = Index::open("/index", options(&disk)).unwrap();
    assert_eq!((hits(&index, "cat", 10), index.stats().deleted), (expected.clone(), 2));
    index.compact(1, |_| true).unwrap();
    assert_eq!((hits(&index, "cat", 10), index.stats().deleted), (expected, 0));
}

#[test]
fn a_batch_runs_in_order_and_a_bad_item_fails_alone() {
    let (_, index) = create(json!({}));
    let long = json!({ "text": format!("hello {} world", "x".repeat(70_000)) }).to_string();
    let operations = [
        Operation::put("7", "{}"),
        Operation::delete("7"),
        Operation::put("", "{}"),
        Operation::put("7", &long),
        Operation::put("8", "[]"),
        Operation::put("007", "{}"),
        Operation::delete("8"),
    ];
    let outcomes = index.write(&operations).unwrap().into_iter();
    let found: Vec<_> =
        outcomes.map(|item| item.ok().map(|o| (o.effect, o.seq_no, o.version))).collect();
    let created = |seq_no| Some((Effect::Created, seq_no, 1));
    let (deleted, not_found) = (Some((Effect::Deleted, 1, 2)), Some((Effect::NotFound, 4, 1)));
    assert_eq!(found, [created(0), deleted, None, created(2), None, created(3), not_found]);
    assert!(index.snapshot().is_empty() && index.mapping().field("text").is_some());
    assert_eq!((hits(&index, "world", 9).len(), index.snapshot().len()), (1, 2));
}

#[test]
fn an_update_merges_objects_and_keeps_the_order_and_digits_of_the_rest() {
    let (_, index) = create(json!({}));
    let source = r#"{"z": 1.10, "n": 9007199254740993, "o": {"b": [{"x": 1, "y": 2}], "a": "é"}}"#;
    one(&index, "1", Action::Put(source)).unwrap();
    let update = |doc| one(&index, "1", Action::Update { doc, upsert: None, detect_noop: true });
    for doc in ["{}", r#"{"o": {}}"#, r#"{"o": {"a": "\u00e9", "b": [ {"y": 2, "x": 1} ]}}"#] {
        assert_eq!(update(doc).unwrap(), Outcome { effect: Effect::Noop, seq_no: 0, version: 1 });
    }
    assert_eq!(update(r#"{"n": 9007199254740992}"#).unwrap().effect, Effect::Updated);
    assert_eq!(update(r#"{"new": null, "o": {"b": [3], "c": {}}}"#).unwrap().version, 3);
    assert_eq!(
        index.get("1").unwrap().unwrap().source.unwrap(),
        r#"{"z":1.10,"n":9007199254740992,"o":{"b":[3],"a":"é","c":{}},"new":null}"#
    );
}

#[test]
fn without_sources_an_update_is_refused_wherever_the_document_is() {
    let (_, index) = create(json!({"mappings": {"_source": {"enabled": false}}}));
    put(&index, "1", "cat").unwrap();
    for _ in 0..2 {
        let update = Action::Update { doc: "{}", upsert: None, detect_noop: true };
        assert!(matches!(one(&index, "1", update), Err(Error::InvalidDocument(_))));
        assert_eq!(index.get("1").unwrap().unwrap().source, None);
        index.flush().unwrap();
    }
}

#[test]
fn a_document_of_too_many_values_is_refused() {
    let source = format!(r#"{{"a":[{}0]}}"#, "0,".repeat(Document::MAX_VALUES - 1));
    let message = Document::parse(&source).unwrap_err().to_string();
    assert!(message.contains("over 10000000 values"), "{message}");
}

#[test]
fn a_built_index_takes_writes_under_a_lock_that_readers_do_not_need() {
    let built = Built::of_texts(&[("a", json!("cat")), ("b", json!("dog"))]);
    let open = || Index::open(&built.folder, IndexOptions::default());
    for name in ["000777.seg", "manifest.next", "notes.txt"] {
        fs::write(built.folder.join(name), "x").unwrap();
    }
    let index = open().unwrap();
    assert_eq!(fs::read_dir(&built.folder).unwrap().count(), 4, "strays go, and the notes stay");
    assert!(matches!(open(), Err(Error::Locked(_))));
    let expected = Outcome { effect: Effect::Updated, seq_no: 2, version: 2 };
    assert_eq!(put(&index, "a", "emu").unwrap(), expected);
    let read = Snapshot::open(&built.folder).unwrap();
    assert_eq!((read.len(), read.version(read.find("a").unwrap().unwrap()).unwrap()), (2, 2));

    let old = index.snapshot();
    index.compact(1, |_| true).unwrap();
    index.close().unwrap();
    assert!(!built.folder.join("000001.seg").exists());
    old.verify().unwrap();
    assert!(matches!(put(&index, "a", "emu"), Err(Error::Closed)));
    assert_eq!(hits(&open().unwrap(), "emu", 9).len(), 1);
    assert!(matches!(
        Index::open(built.folder.join("x"), IndexOptions::default()),
        Err(Error::NoIndex(_))
    ));
}

#[test]
fn when_the_disk_fills_during_a_merge_reads_go_on_and_writes_resume() {
    let (disk, index) = create(json!({}));
    for id in ["a", "b"] {
        put(&index, id, "cat").and_then(|_| index.flush()).unwrap();
    }
    let names = disk.list(Path::new("/index")).unwrap();
    let fill = |_| {
        disk.fail_after(0, Fault::Full);
        true
    };
    assert!(index.compact(1, fill).unwrap_err().is_disk_full());
    assert_eq!(disk.list(Path::new("/index")).unwrap(), names, "half a segment is not kept");
    assert!(put(&index, "refused", "cat").unwrap_err().is_disk_full());
    assert_eq!(hits(&index, "cat", 9).len(), 2);
    disk.clear_fault();
    put(&index, "c", "cat").unwrap();
    drop(index);
    assert_eq!(hits(&Index::open("/index", options(&disk)).unwrap(), "cat", 9).len(), 3);
}

#[test]
fn damage_to_any_file_is_found_by_its_name() {
    let (disk, index) = create(json!({}));
    ["a", "b"].into_iter().for_each(|id| _ = put(&index, id, "cat").unwrap());
    index.flush().and_then(|()| one(&index, "a", Action::Delete)).unwrap();
    index.flush().and_then(|()| put(&index, "c", &"cat ".repeat(50))).unwrap();
    let names = disk.list(Path::new("/index")).unwrap();
    assert_eq!(names.len(), 4);
    for path in names.iter().map(|name| Path::new("/index").join(name)) {
        let middle = disk.read(&path).unwrap().len() / 2;
        disk.damage(&path, |bytes| bytes[middle] ^= 1);
        assert!(matches!(index.verify(), Err(Error::Damaged { path: named, .. }) if named == path));
        disk.damage(&path, |bytes| bytes[middle] ^= 1);
    }
    index.verify().unwrap();
}

#[test]
fn segments_and_deleted_documents_stay_few_however_often_documents_are_rewritten() {
    let ((disk, index), mut rng) = (create(json!({})), fastrand::Rng::with_seed(1));
    for round in 0..300 {
        let ids: Vec<_> = (0..20).map(|_| rng.u32(..20 + round).to_string()).collect();
        let operations: Vec<_> = ids.iter().map(|id| Operation::put(id, r#"{"a": "b"}"#)).collect();
        index.write(&operations).and_then(|_| index.maintain()).unwrap();
        let stats = index.stats();
        assert!(stats.segments < 8 && 2 * stats.deleted <= index.snapshot().len(), "{stats:?}");
        assert!(disk.list(Path::new("/index")).unwrap().len() <= 2 + 2 * stats.segments);
    }
}

#[test]
fn an_open_index_never_touches_the_one_that_takes_its_place() {
    let scratch = tempfile::tempdir().unwrap();
    let [folder, moved] = ["index", "moved"].map(|name| scratch.path().join(name));
    let create = || Index::create(&folder, Mapping::default(), IndexOptions::default());
    let contents = || {
        let paths = fs::read_dir(&folder).unwrap().map(|entry| entry.unwrap().path());
        paths.map(|path| (fs::read(&path).unwrap(), path)).collect::<BTreeSet<_>>()
    };
    for is_moved in [false, true] {
        let old = create().unwrap();
        put(&old, "a", "old")
            .and_then(|_| old.flush())
            .and_then(|()| put(&old, "b", "old"))
            .unwrap();
        if is_moved { fs::rename(&folder, &moved) } else { fs::remove_dir_all(&folder) }.unwrap();
        let new = create().unwrap();
        put(&new, "c", "new").and_then(|_| new.close()).unwrap();
        let before = contents();
        assert_eq!(old.compact(1, |_| true).and(old.close()).is_ok(), is_moved);
        assert_eq!(contents(), before);
        fs::remove_dir_all(&folder).unwrap();
    }
    assert_eq!(Snapshot::open(&moved).unwrap().len(), 2);

    let _open = create().unwrap();
    contents().iter().for_each(|(_, path)| fs::remove_file(path).unwrap());
    assert!(matches!(create(), Err(Error::Locked(_))), "an emptied folder is still the old one's");
}

#[test]
fn a_flush_that_keeps_failing_does_not_keep_adding_files() {
    for steps in 0..16 {
        let (disk, index) = create(json!({}));
        ["a", "b"].into_iter().for_each(|id| _ = put(&index, id, "cat").unwrap());
        index.flush().and_then(|()| one(&index, "a", Action::Delete)).unwrap();
        for _ in 0..5 {
            disk.fail_after(steps, Fault::Eio);
            let _ = index.flush();
        }
        let names = disk.list(Path::new("/index")).unwrap();
        assert!(names.iter().filter(|name| name.ends_with(".del")).count() <= 1, "{names:?}");
    }
}
