//! The worked examples of the log's and the manifest's specifications are the engine's bytes.

use std::fs;
use std::path::Path;

use nostos_engine::{Index, IndexOptions, Mapping, Operation};
use serde_json::Value;

/// The first block in `language` on a page.
fn example(page: &str, language: &str) -> String {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../format-spec").join(page);
    let text = fs::read_to_string(path).unwrap();
    text.split("```").find_map(|block| block.strip_prefix(language)).unwrap().to_owned()
}

/// The bytes of lines that have an offset, hexadecimal bytes and a comment.
fn bytes(page: &str) -> Vec<u8> {
    let text = example(page, "text");
    let digits = text
        .lines()
        .flat_map(|line| line.split_whitespace().skip(1).take_while(|&word| word != "#"));
    digits.map(|digits| u8::from_str_radix(digits, 16).unwrap()).collect()
}

fn options() -> IndexOptions {
    let mut options = IndexOptions::default();
    options.background = false;
    options
}

#[test]
fn the_logs_example_is_replayed() {
    let folder = tempfile::tempdir().unwrap();
    drop(Index::create(&folder, Mapping::default(), options()).unwrap());
    fs::write(folder.path().join("000001.log"), bytes("log.md")).unwrap();
    let index = Index::open(&folder, options()).unwrap();
    assert_eq!(index.get("a").unwrap().unwrap().source.unwrap(), r#"{"t":"x"}"#);
    assert_eq!(index.stats().next_seq_no, 2);
}

#[test]
fn the_manifests_example_is_written() {
    let folder = tempfile::tempdir().unwrap();
    let mapping = serde_json::json!({"mappings": {"properties": {"t": {"type": "text"}}}});
    let index = Index::create(&folder, Mapping::parse(&mapping).unwrap(), options()).unwrap();
    let documents = [("a", r#"{"t":"x"}"#), ("b", r#"{"t":"x y"}"#), ("c", r#"{"t":"x y z"}"#)];
    for batch in
        [&documents.map(|(id, source)| Operation::put(id, source))[..], &[Operation::delete("b")]]
    {
        index.write(batch).and_then(|_| index.flush()).unwrap();
    }
    let manifest = fs::read(folder.path().join("manifest")).unwrap();
    let mut body: Value = serde_json::from_slice(&manifest[12..manifest.len() - 4]).unwrap();
    body.as_object_mut().unwrap().remove("mapping");
    body["segments"][0].as_object_mut().unwrap().remove("fingerprint");
    assert_eq!(body, example("manifest.md", "json").parse::<Value>().unwrap());
    assert_eq!(fs::read(folder.path().join("000003.del")).unwrap(), bytes("manifest.md"));
}
