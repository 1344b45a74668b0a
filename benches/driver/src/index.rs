//! Builds the index that the race searches.

use std::fs::File;
use std::io::{BufRead, BufReader};

use nostos_engine::{BuildOptions, Document, IndexBuilder, Mapping};
use serde_json::json;

use crate::Result;

/// What the peers keep too: one text field with positions, the ids, and no sources.
fn mapping() -> Result<Mapping> {
    Ok(Mapping::parse(&json!({"mappings": {
        "dynamic": false,
        "_source": {"enabled": false},
        "properties": {"text": {"type": "text"}},
    }}))?)
}

pub fn index(corpus: &str, folder: &str) -> Result<()> {
    let builder = IndexBuilder::create(folder, mapping()?, BuildOptions::default())?;
    let mut writer = builder.writer();
    for (order, line) in (0..).zip(BufReader::new(File::open(corpus)?).lines()) {
        let line = line?;
        let document = Document::parse(&line)?;
        writer.add(order, document.scalar("id")?.ok_or("a document has no id")?, &document)?;
    }
    writer.finish()?;
    builder.finish(|_| true)?;
    Ok(())
}
