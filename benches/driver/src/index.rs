//! Builds the index that the race searches.

use nostos_engine::Mapping;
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

/// Builds one segment, as `idxtool build` does.
pub fn index(corpus: &str, folder: &str) -> Result<()> {
    let options = idxtool::Options { mapping: mapping()?, ..Default::default() };
    match idxtool::build(folder, &[corpus.into()], options)?.rejected {
        0 => Ok(()),
        rejected => Err(format!("{rejected} lines of {corpus} are bad").into()),
    }
}
