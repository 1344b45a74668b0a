//! Reads inputs without indexing them.

use std::path::PathBuf;

use crate::input::{Block, Feed};
use crate::{Options, Result};

/// Hands `take` the id and the source of each good record, in order, as a load would see them.
/// Returns the number of bad ones.
pub fn convert(
    inputs: &[PathBuf],
    options: &Options,
    mut take: impl FnMut(&str, &str) -> Result<()>,
) -> Result<u64> {
    let (mut feed, mut block) = (Feed::new(inputs, options)?, Block::default());
    feed.is_legible = true;
    while feed.refill(&mut block)? {
        let mut taken = Ok(());
        feed.parse(&mut block, |record| {
            nostos_engine::check_id(record.id)?;
            if taken.is_ok() {
                taken = take(record.id, record.document.source());
            }
            Ok(())
        })?;
        taken?;
    }
    feed.finish()
}
