//! What a build stores, and what it leaves when it does not finish.

use std::collections::BTreeMap;
use std::fs;

use nostos_engine::{BuildOptions, Document, Error, IndexBuilder, Mapping, Query, Snapshot};
use nostos_oracle::random;
use serde_json::json;

use crate::built::{Built, documents};

#[test]
fn the_last_source_of_each_id_comes_back_however_many_merges_it_took() {
    let documents = documents(1, 3000, 40);
    let latest: BTreeMap<_, _> = documents.iter().cloned().collect();
    for memory_bytes in [usize::MAX, 2 << 20, 50_000] {
        let Built { snapshot, summary, oracle, folder, .. } =
            &Built::new(random::mapping(), &documents, memory_bytes);
        snapshot.verify().unwrap();
        assert_eq!(
            (summary.documents, summary.replaced),
            (latest.len() as u64, (3000 - latest.len()) as u64)
        );
        for (id, source) in &latest {
            let doc = snapshot.find(id).unwrap().unwrap();
            assert_eq!(
                (&snapshot.id(doc).unwrap(), &snapshot.source(doc).unwrap().unwrap()),
                (id, source)
            );
        }
        assert_eq!(snapshot.find("doc-").unwrap(), None);
        oracle.check(snapshot, &Query::search_box(snapshot.mapping(), "w1 w7 \"w2 w1\""), &[3000]);
        assert_eq!(fs::read_dir(folder).unwrap().count(), 3);
    }
}

#[test]
fn a_description_adds_up_and_postings_have_positions() {
    let built = Built::of_texts(&[("b", json!("to be or not to be")), ("a", json!("let it be"))]);
    let description = built.snapshot.describe().unwrap();
    let field = &description.fields[0];
    assert_eq!((description.documents, field.documents, field.tokens, field.terms), (2, 2, 9, 6));
    assert_eq!(
        description.bytes.total,
        fs::metadata(built.folder.join(&description.segments[0].file)).unwrap().len()
    );
    let postings = built.snapshot.postings("text", "be").unwrap();
    let postings: Vec<_> = postings
        .into_iter()
        .map(|posting| (built.snapshot.id(posting.doc).unwrap(), posting.positions))
        .collect();
    assert_eq!(postings, [("a".to_owned(), vec![2]), ("b".to_owned(), vec![1, 5])]);
}

#[test]
fn an_unfinished_build_leaves_nothing_and_keeps_others_out() {
    let scratch = tempfile::tempdir().unwrap();
    let folder = scratch.path().join("index");
    let create = || IndexBuilder::create(&folder, Mapping::default(), BuildOptions::default());
    let builder = create().unwrap();
    for order in 0..2 {
        let mut writer = builder.writer();
        writer.add(order, "a", &Document::parse(r#"{"text": "cat"}"#).unwrap()).unwrap();
        writer.finish().unwrap();
    }
    assert!(matches!(create(), Err(Error::Locked(_))));
    assert!(matches!(Snapshot::open(&folder), Err(Error::NoIndex(_))));
    assert!(matches!(builder.finish(|_| false), Err(Error::Cancelled)));
    assert_eq!(fs::read_dir(scratch.path()).unwrap().count(), 0);
}

#[test]
fn an_empty_folder_is_filled_and_an_occupied_one_is_refused() {
    let scratch = tempfile::tempdir().unwrap();
    let create =
        || IndexBuilder::create(scratch.path(), Mapping::default(), BuildOptions::default());
    create().unwrap().finish(|_| true).unwrap();
    assert!(Snapshot::open(scratch.path()).unwrap().is_empty());
    assert!(matches!(create(), Err(Error::Occupied(_))));
}
