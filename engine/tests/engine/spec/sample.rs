//! The sample index in `format-spec/` stays readable.

use std::path::Path;

use nostos_engine::{FORMAT_VERSION, Index, IndexOptions, Mapping, Operation, Query, Snapshot};
use nostos_oracle::Oracle;
use serde_json::json;

fn mapping() -> Mapping {
    let properties = json!({"factors": {"type": "text"}, "kind": {"type": "keyword"}});
    Mapping::parse(&json!({"mappings": {"properties": properties}})).unwrap()
}

fn source(number: u32) -> String {
    let (mut factors, mut rest) = (Vec::new(), number);
    while let Some(factor) = (2..=rest).find(|&factor| rest.is_multiple_of(factor)) {
        factors.push(factor.to_string());
        rest /= factor;
    }
    let kind = if factors.len() == 1 { "prime" } else { "composite" };
    let mut source = json!({"factors": factors.join(" "), "kind": kind, "value": number});
    source["inverse"] = json!(1.0 / f64::from(number));
    if [6, 28].contains(&number) {
        source["note"] = json!("A perfect number");
    }
    source.to_string()
}

/// Three batches of ids and sources, of which the last stays in the log. No source is a delete.
fn batches() -> [Vec<(String, Option<String>)>; 3] {
    let put = |number: u32| (number.to_string(), Some(source(number)));
    [(2..120).map(put).collect(), vec![("13".into(), None), put(6), put(120)], vec![put(121)]]
}

fn write(folder: &Path) {
    let mut options = IndexOptions::default();
    options.background = false;
    let index = Index::create(folder, mapping(), options).unwrap();
    for batch in batches() {
        index.flush().unwrap();
        let operations = batch.iter().map(|(id, source)| match source {
            Some(source) => Operation::put(id, source),
            None => Operation::delete(id),
        });
        assert!(index.write(&operations.collect::<Vec<_>>()).unwrap().iter().all(Result::is_ok));
    }
}

#[test]
fn the_sample_index_gives_the_right_answers() {
    let folder = format!("{}/../format-spec/v{FORMAT_VERSION}", env!("CARGO_MANIFEST_DIR"));
    if std::env::var_os("NOSTOS_WRITE_SAMPLE").is_some() {
        _ = std::fs::remove_dir_all(&folder);
        write(folder.as_ref());
    }
    let (snapshot, mut oracle) = (Snapshot::open(&folder).unwrap(), Oracle::new(mapping()));
    snapshot.verify().unwrap();
    for (id, source) in batches().into_iter().flatten() {
        match source {
            Some(source) => oracle.put(&id, &source),
            None => assert!(oracle.delete(&id)),
        }
    }
    oracle.check(&snapshot, &Query::All, &[200]);
    for text in ["2", "5 13", "+3 -2", "\"11 11\"", "\"2 2 3\" prime", "perfect"] {
        oracle.check(&snapshot, &Query::search_box(snapshot.mapping(), text), &[3, 200]);
    }
    for number in (2..=121).filter(|&number| number != 13) {
        let doc = snapshot.find(&number.to_string()).unwrap().unwrap();
        assert_eq!(snapshot.source(doc).unwrap(), Some(source(number)));
    }
}
