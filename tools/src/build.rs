//! Builds a new index from files, on all cores.

use std::panic::resume_unwind;
use std::path::{Path, PathBuf};
use std::thread;

use nostos_engine::{BuildOptions, IndexBuilder};

use crate::input::{Block, Feed};
use crate::{Options, Result, Summary};

/// Builds a fully merged index in `folder` from `inputs`, of which `-` is standard input.
///
/// Of several records with one id, the last stays. A bad record goes to the observer, and the rest
/// are loaded. After an error, `folder` is as it was.
pub fn build(folder: impl AsRef<Path>, inputs: &[PathBuf], options: Options) -> Result<Summary> {
    let feed = Feed::new(inputs, &options)?;
    let mut build_options = BuildOptions::default();
    build_options.threads = options.threads.max(1);
    let builder = IndexBuilder::create(folder, feed.new_mapping()?, build_options)?;
    let work = || invert(&feed, &builder).inspect_err(|_| feed.close());
    thread::scope(|scope| {
        let others: Vec<_> = (1..options.threads).map(|_| scope.spawn(work)).collect();
        others.into_iter().fold(work(), |result, other| {
            result.and(other.join().unwrap_or_else(|panic| resume_unwind(panic)))
        })
    })?;
    let rejected = feed.finish()?;
    let built = builder.finish(|done| options.observer.is_to_merge_on(done))?;
    Ok(Summary {
        documents: built.documents,
        repeated: built.replaced,
        rejected,
        is_new: true,
        ..Summary::default()
    })
}

fn invert(feed: &Feed, builder: &IndexBuilder) -> Result<()> {
    let (mut writer, mut block) = (builder.writer(), Block::default());
    while feed.refill(&mut block)? {
        feed.parse(&mut block, |record| writer.add(record.order, record.id, record.document))?;
    }
    Ok(writer.finish()?)
}
