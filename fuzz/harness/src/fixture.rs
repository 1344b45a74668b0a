//! Small indexes for the targets to work on.

use nostos_engine::{BuildOptions, Document, IndexBuilder, Mapping};
use tempfile::TempDir;

/// Builds an index in a temporary folder. A document's id is its number.
pub fn build(mapping: Mapping, sources: &[String]) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    let builder = IndexBuilder::create(&folder, mapping, BuildOptions::default()).unwrap();
    let mut writer = builder.writer();
    for (number, source) in (0..).zip(sources) {
        writer.add(number, &number.to_string(), &Document::parse(source).unwrap()).unwrap();
    }
    writer.finish().unwrap();
    builder.finish(|_| true).unwrap();
    folder
}
