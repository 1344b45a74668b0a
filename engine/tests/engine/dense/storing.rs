//! Which vectors a field takes, and what comes back.

use std::fs;

use fastrand::Rng;
use nostos_engine::{
    DenseVector, Document, Error, Knn, Mapping, Operation, SearchOptions, Similarity, Snapshot,
};
use nostos_oracle::dense::Cloud;
use serde_json::{Value, json};

use super::exact::below;
use super::{Written, mapping, named, source};
use crate::built::Built;

fn with_field(definition: Value) -> nostos_engine::Result<Mapping> {
    Mapping::parse(&json!({"mappings": {"properties": {"v": definition}}}))
}

#[test]
fn a_bad_vector_fails_its_item_alone() {
    let written = Written::new(mapping(Similarity::Cosine));
    let not_a_number = format!("\"{}\"", DenseVector::encode(&[1.0, f32::NAN]));
    let cases = [
        ("[0, 0]", "a zero vector has no cosine"),
        ("[]", "it has 0 dimensions"),
        ("[1, 0]", ""),
        ("[1e39, 0]", "element 0 is not a finite"),
        ("[1e30, 0]", "squared length is too large"),
        (&not_a_number, "element 1 is not a finite"),
        ("[1, 2, 3]", "it has 3 dimensions, and the field has 2"),
        ("[1, \"2\"]", "neither an array of numbers"),
        ("[1, null]", "neither an array of numbers"),
        ("[[1, 2]]", "neither an array of numbers"),
        ("\"NaN\"", "neither an array of numbers"),
        ("7", "neither an array of numbers"),
        ("{\"x\": 1}", "holds an object"),
        ("[1e-40, 1e-40]", ""),
    ];
    let sources = cases.map(|(vector, _)| format!(r#"{{"v": {vector}}}"#));
    let operations = cases.iter().zip(&sources).map(|((id, _), source)| Operation::put(id, source));
    let outcomes = written.index.write(&Vec::from_iter(operations)).unwrap();
    for ((vector, cause), outcome) in cases.into_iter().zip(outcomes) {
        match outcome {
            Err(Error::InvalidDocument(why)) => {
                assert!(why.contains(cause) && !cause.is_empty(), "{why}")
            }
            other => assert!(other.is_ok() && cause.is_empty(), "{vector}"),
        }
    }
    written.index.refresh().unwrap();
    let snapshot = written.index.snapshot();
    let nearest = |vector| snapshot.nearest(&Knn::new("v", vector, 9), &SearchOptions::top(0));
    let expected = [("[1, 0]".to_owned(), 1.0), ("[1e-40, 1e-40]".to_owned(), 0.853_553_4)];
    assert_eq!(named(&snapshot, &nearest(vec![2.0, 0.0]).unwrap()), expected);
    for vector in [vec![0.0, 0.0], vec![1.0], vec![f32::INFINITY, 0.0]] {
        assert!(matches!(nearest(vector), Err(Error::InvalidQuery(_))));
    }
}

#[test]
fn a_vector_is_stored_once_and_comes_back_the_same_from_everywhere() {
    let properties = json!({"a.0:é": {"type": "dense_vector"}, "v": {"type": "dense_vector"}});
    let mapping = Mapping::parse(&json!({"mappings": {"properties": properties}})).unwrap();
    let mut written = Written::new(mapping);
    let given =
        r#"{"v": [ 0.10000000149, -2e0 ], "t": "\u0000]", "a": {"0:é": "P4AAAEAAAAA\u003d"}}"#;
    let back = r#"{"v": [0.1,-2.0], "t": "\u0000]", "a": {"0:é": [1.0,2.0]}}"#;
    written.index.write(&[Operation::put("x", given)]).unwrap()[0].as_ref().unwrap();
    for step in 0..2 {
        assert_eq!(written.index.get("x").unwrap().unwrap().source.as_deref(), Some(back));
        written.write(&[(step.to_string(), Some(r#"{"v": null}"#.into()))]);
    }
    written.index.compact(1, |_| true).unwrap();
    let (snapshot, mut sources, mut vectors) = (written.index.snapshot(), Vec::new(), Vec::new());
    let doc = snapshot.find("x").unwrap().unwrap();
    assert_eq!(snapshot.source(doc).unwrap().as_deref(), Some(back));
    assert_eq!(snapshot.vector("a.0:é", doc).unwrap(), Some(vec![1.0, 2.0]));
    let note = |_, _: &str, source: Option<&str>| {
        sources.extend(source.map(str::to_owned));
        Ok::<_, Error>(())
    };
    snapshot.for_each_document(note).unwrap();
    assert!(sources.contains(&back.to_owned()));
    let note = |doc, vector: &[f32]| {
        vectors.push((doc, vector.to_vec()));
        Ok::<_, Error>(())
    };
    snapshot.for_each_vector("v", note).unwrap();
    assert_eq!(vectors, [(doc, vec![0.1, -2.0])]);

    let fields = snapshot.describe().unwrap().fields;
    assert!(fields.iter().any(|field| field.name == "v" && field.documents == 1));

    let twice = Document::parse(r#"{"a": [{"0:é": [1, 2]}, {"0:é": [3, 4]}]}"#).unwrap();
    assert!(snapshot.mapping().clone().admit(&twice).unwrap_err().to_string().contains("another"));
}

#[test]
fn the_options_of_a_field_are_checked_and_kept() {
    let definition =
        json!({"type": "dense_vector", "dims": 3, "similarity": "l2_norm", "recall": 0.95});
    let mapping = with_field(definition.clone()).unwrap();
    assert_eq!(mapping.to_json()["mappings"]["properties"]["v"], definition);
    for (key, value, is_valid, is_changeable) in [
        ("dims", json!(4097), false, false),
        ("dims", json!(4), true, false),
        ("similarity", json!("cosine"), true, false),
        ("similarity", json!("hamming"), false, false),
        ("element_type", json!("byte"), false, false),
        ("recall", json!(0), false, false),
        ("recall", json!(0.5), true, true),
        ("index_options", json!({"type": "int8_hnsw", "m": 16}), true, true),
    ] {
        let mut changed = definition.clone();
        changed[key] = value;
        assert_eq!(with_field(changed.clone()).is_ok(), is_valid, "{changed}");
        assert_eq!(mapping.merged(&json!({"properties": {"v": changed}})).is_ok(), is_changeable);
    }
    let mut unit = super::mapping(Similarity::DotProduct);
    let long = unit.admit(&Document::parse(r#"{"v": [3, 4]}"#).unwrap()).unwrap_err();
    assert!(long.to_string().contains("a length of 1, not 5"), "{long}");
    assert!(mapping.column_kind("v").is_err());
}

/// Changes one byte of a segment's data, and makes its page's checksum fit or not.
fn with_byte_changed(file: &[u8], at: usize, change: u8, is_forged: bool) -> Vec<u8> {
    let (mut file, trailer) = (file.to_vec(), file.len() - 44);
    let data = u64::from_le_bytes(file[trailer + 16..][..8].try_into().unwrap()) as usize;
    file[at] ^= change;
    if is_forged {
        let checksum = crc32fast::hash(&file[at / 4096 * 4096..data.min(at / 4096 * 4096 + 4096)]);
        file[data + at / 4096 * 4..][..4].copy_from_slice(&checksum.to_le_bytes());
    }
    file
}

#[test]
fn damaged_codes_are_reported_and_forged_ones_cause_no_panic() {
    let rng = &mut Rng::with_seed(1);
    let cloud = Cloud::new(rng, 64, 10);
    let document = |id: usize| {
        let vector = cloud.vector(rng);
        (id.to_string(), source(rng, &vector))
    };
    let built = Built::new(
        mapping(Similarity::L2Norm),
        &Vec::from_iter((0..2100).map(document)),
        usize::MAX,
    );
    let knn = |recall, filter| {
        let mut knn = Knn::new("v", cloud.vector(&mut Rng::with_seed(2)), 20);
        (knn.recall, knn.filter) = (recall, filter);
        knn
    };
    let batch = [
        knn(None, None),
        knn(Some(0.9), None),
        knn(Some(0.9), Some(below(900))),
        knn(None, Some(below(20))),
    ];
    let answers =
        |snapshot: &Snapshot| snapshot.nearest_batch(&batch.each_ref(), &SearchOptions::top(0));
    let (expected, sizes) =
        (answers(&built.snapshot).unwrap(), built.snapshot.describe().unwrap().bytes);
    let (copy, clean) =
        (tempfile::tempdir().unwrap(), fs::read(built.folder.join("000001.seg")).unwrap());
    for name in ["manifest", "000001.log"] {
        fs::copy(built.folder.join(name), copy.path().join(name)).unwrap();
    }
    // The codes and the directory end the data, and their small sections are last.
    let end = clean.len() - 44 - clean.len() / 1024 - 256;
    for round in 0..600 {
        let (back, is_forged) =
            ([sizes.vector_codes as usize, 24_000, 300][round % 3], round % 4 > 0);
        let bytes = with_byte_changed(&clean, end - rng.usize(..back), rng.u8(1..), is_forged);
        fs::write(copy.path().join("000001.seg"), bytes).unwrap();
        match Snapshot::open(copy.path()).and_then(|snapshot| answers(&snapshot)) {
            Ok(found) => assert!(is_forged || found == expected),
            Err(error) => assert!(matches!(error, Error::Damaged { .. }), "{error}"),
        }
    }
}
