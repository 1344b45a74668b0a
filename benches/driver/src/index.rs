//! Builds the index that the race searches.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::num::NonZero;

use nostos_engine::{Document, Index, IndexOptions, Mapping, Operation};
use serde_json::json;

use crate::Result;

const BATCH_DOCS: usize = 10_000;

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

/// Leaves segments of `segment_docs` documents, and deletes every tenth document, as the peers do.
/// That state is a passing one, so the flushes and merges that would end it are turned off.
pub fn fragments(corpus: &str, folder: &str, segment_docs: &str) -> Result<()> {
    let segment_docs = segment_docs.parse::<NonZero<usize>>()?.get();
    let mut options = IndexOptions::default();
    (options.background, options.flush_bytes) = (false, 1 << 40);
    let index = Index::create(folder, mapping()?, options)?;
    let write = |operations: &[Operation]| -> Result<()> {
        for batch in operations.chunks(BATCH_DOCS) {
            index.write(batch)?.into_iter().try_for_each(|outcome| outcome.map(drop))?;
        }
        Ok(index.flush()?)
    };
    let (mut lines, mut ids) = (BufReader::new(File::open(corpus)?).lines().peekable(), Vec::new());
    while lines.peek().is_some() {
        let sources = lines.by_ref().take(segment_docs).collect::<std::io::Result<Vec<_>>>()?;
        let first = ids.len();
        for source in &sources {
            ids.push(Document::parse(source)?.scalar("id")?.ok_or("a line has no id")?.to_owned());
        }
        let puts = ids[first..].iter().zip(&sources).map(|(id, source)| Operation::put(id, source));
        write(&puts.collect::<Vec<_>>())?;
    }
    write(&ids.iter().skip(9).step_by(10).map(|id| Operation::delete(id)).collect::<Vec<_>>())?;
    let (found, wanted) = (index.stats().segments, ids.len().div_ceil(segment_docs));
    if found != wanted {
        return Err(format!("the index has {found} segments, not {wanted}").into());
    }
    Ok(index.close()?)
}
