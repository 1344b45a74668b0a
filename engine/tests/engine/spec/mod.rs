//! `format-spec/` is true and complete: a reader written from it gets back what was put in.

mod bytes;
mod reader;
mod sample;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fs;
use std::path::Path;

use nostos_engine::{Document, FieldKind, Mapping, Tokens};
use nostos_oracle::dense::Cloud;
use nostos_oracle::random;
use serde_json::json;

use crate::built::{Built, documents};

fn segment_bytes(folder: &Path) -> Vec<u8> {
    fs::read(folder.join("000001.seg")).unwrap()
}

/// What a segment has to hold for a source.
fn expected(mapping: &Mapping, sequence: usize, source: &str) -> reader::Document {
    let kept = mapping.stores_source().then(|| source.to_owned());
    let mut document =
        reader::Document { sequence, version: 1, source: kept, ..Default::default() };
    let (mut bases, mut tokens) = (HashMap::new(), Tokens::default());
    for (name, field, text) in mapping.values(&Document::parse(source).unwrap()) {
        field.analyzer.analyze(text, &mut tokens);
        if tokens.is_empty() && field.kind == FieldKind::Text {
            document.values.entry(Mapping::side_column(name)).or_default().push("0".to_owned());
        }
        let base = bases.entry(name.to_owned()).or_insert(0);
        for (position, term) in tokens.iter() {
            let terms = document.fields.entry(name.to_owned()).or_default();
            let positions = terms.entry(term.to_owned()).or_default();
            if field.kind != FieldKind::Keyword || positions.is_empty() {
                positions.push((*base + position) as usize);
            }
        }
        if field.kind != FieldKind::Keyword {
            *base += tokens.position_count() + 100;
        } else if let Some(terms) = document.fields.get(name) {
            document.values.insert(name.to_owned(), terms.keys().cloned().collect());
        }
    }
    let parsed = Document::parse(source).unwrap();
    let mut numbers = mapping.numbers(&parsed);
    numbers.extend(mapping.vectors(&parsed).into_iter().map(|(name, _)| (name, 0_i64.into())));
    numbers.sort();
    for (name, number) in numbers {
        document.values.entry(name.to_owned()).or_default().push(number.to_string());
    }
    document
}

/// Checks that the spec's reader finds exactly `sources` in `folder`, and returns what it used.
fn check(folder: &Path, mapping: &Mapping, sources: &[(String, String)]) -> BTreeSet<&'static str> {
    let numbered = sources.iter().enumerate();
    let expected: BTreeMap<_, _> =
        numbered.map(|(order, (id, source))| (id, expected(mapping, order, source))).collect();
    let segment = reader::read(&segment_bytes(folder));
    assert_eq!(segment.documents.len(), expected.len());
    for (found, (id, document)) in segment.documents.iter().zip(&expected) {
        assert_eq!(found, (*id, document));
    }
    segment.features
}

#[test]
fn a_reader_written_from_the_spec_decodes_whole_indexes() {
    let no_sources = Mapping::parse(&json!({"mappings": {"_source": {"enabled": false}}})).unwrap();
    let repetitive = json!({"text": "again ".repeat(30_000), "word": "a".repeat(40)}).to_string();
    let mut mixed = documents(1, 4000, 30);
    mixed.extend(
        (0..3).map(|id| (format!("é{}{id}", "long".repeat(id * 3 + 5)), repetitive.clone())),
    );
    let numbers = |id: i64| {
        let large = [9_007_199_254_740_993 + id, -id];
        let source =
            json!({"even": 2 * id - 50, "price": [id as f64 / 8.0, 1.5], "large": large, "s": ""});
        (id.to_string(), source.to_string())
    };
    mixed.extend((0..700).map(numbers));
    let cases = [
        (random::mapping(), mixed, usize::MAX),
        (random::mapping(), documents(2, 3000, 200), 1 << 20),
        (no_sources, documents(3, 72_000, 2), usize::MAX),
        (random::mapping(), vec![("empty".into(), "{}".into())], usize::MAX),
    ];
    let mut features = BTreeSet::new();
    for (mapping, sources, memory_bytes) in cases {
        let built = Built::new(mapping, &sources, memory_bytes);
        features.extend(check(&built.folder, built.snapshot.mapping(), &sources));
    }
    let all = "array, bitmap, cells, full chunk, listed values, long key, no sources, \
        number steps, number table, positions of no bits, samples, shared length, skipped chunk, \
        sparse lengths, sparse values, wide samples";
    assert_eq!(Vec::from_iter(features).join(", "), all);
}

#[test]
fn it_decodes_dense_vectors_and_their_codes() {
    let properties = json!({"v": {"type": "dense_vector"}, "w": {"type": "dense_vector"}});
    let mapping = Mapping::parse(&json!({"mappings": {"properties": properties}})).unwrap();
    let rng = &mut fastrand::Rng::with_seed(1);
    let cloud = Cloud::new(rng, 130, 10);
    let document = |id: usize| {
        let vector: Vec<_> = cloud.vector(rng).iter().map(|x| (x * 32.0).round() / 32.0).collect();
        let source =
            if id.is_multiple_of(30) { json!({"w": [1.5, -2.0]}) } else { json!({"v": vector}) };
        (id.to_string(), source.to_string())
    };
    let sources: Vec<_> = (0..2200).map(document).collect();
    let built = Built::new(mapping, &sources, usize::MAX);
    assert!(check(&built.folder, built.snapshot.mapping(), &sources).contains("heads"));
}

/// Each line of the example is an offset, bytes in hexadecimal, and after a `|` their meaning.
#[test]
fn the_worked_example_is_what_the_writer_writes() {
    let spec = Path::new(env!("CARGO_MANIFEST_DIR")).join("../format-spec/segment.md");
    let spec = fs::read_to_string(spec).unwrap();
    let listing = spec.split("```hex").nth(1).unwrap().split("```").next().unwrap();
    let mut bytes = Vec::new();
    for (offset, line) in listing.lines().filter_map(|line| line.trim_start().split_once(' ')) {
        assert_eq!(offset, bytes.len().to_string());
        for word in line.split('|').next().unwrap().split_whitespace() {
            let (byte, times) = word.split_once('*').unwrap_or((word, "1"));
            bytes.extend([u8::from_str_radix(byte, 16).unwrap()].repeat(times.parse().unwrap()));
        }
    }
    let mapping = json!({"mappings": {"properties": {"text": {"type": "text"}}}});
    let sources = [("iliad", "war war sea"), ("odyssey", "sea home")]
        .map(|(id, text)| (id.to_owned(), json!({ "text": text }).to_string()));
    let built = Built::new(Mapping::parse(&mapping).unwrap(), &sources, usize::MAX);
    let written = segment_bytes(&built.folder);
    assert!(bytes == written, "the writer wrote {written:02x?}");
}
