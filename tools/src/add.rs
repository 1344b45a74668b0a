//! Adds records to an open index, in the order of the input.
//!
//! One thread reads, while the caller's writes all the blocks that are ready. So a file shares a
//! sync among thousands of records, and a line of a slow pipe is written as soon as it comes.

use std::ops::Range;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::thread;

use nostos_engine::{Effect, Operation};

use crate::input::{Block, Feed};
use crate::location::Writer;
use crate::sync::Known;
use crate::{Observer, Result, Summary};

/// How many blocks may wait to be written.
const WAITING_BLOCKS: usize = 16;

/// A write takes no further block once it is this large.
const WRITE_BYTES: usize = 4 << 20;

/// A block, and its good records.
#[derive(Default)]
struct Parsed {
    block: Block,
    text: String,
    /// Each record's line number, and its id and source in `text`.
    records: Vec<(u64, [Range<usize>; 2])>,
}

/// Writes the records of `feed`, but for those that `known` has as they are.
pub(crate) fn add(
    writer: &Writer,
    feed: Feed,
    known: Option<&mut Known>,
    observer: &dyn Observer,
) -> Result<Summary> {
    let (sender, receiver) = sync_channel(WAITING_BLOCKS);
    let summary = thread::scope(|scope| {
        scope.spawn(|| read(&feed, known, sender));
        write(writer, &feed, receiver, observer).inspect_err(|_| feed.close())
    })?;
    Ok(Summary { rejected: feed.finish()?, ..summary })
}

fn read(feed: &Feed, mut known: Option<&mut Known>, sender: SyncSender<Result<Parsed>>) {
    while let Some(parsed) = next(feed, known.as_deref_mut()).transpose() {
        let is_last = parsed.is_err();
        if sender.send(parsed).is_err() || is_last {
            break;
        }
    }
}

fn next(feed: &Feed, mut known: Option<&mut Known>) -> Result<Option<Parsed>> {
    let Parsed { mut block, mut text, mut records } = Parsed::default();
    if !feed.refill(&mut block)? {
        return Ok(None);
    }
    feed.parse(&mut block, |record| {
        if known.as_mut().is_some_and(|known| known.meet(record.id, record.document.source())) {
            return Ok(());
        }
        let spans = [record.id, record.document.source()].map(|part| {
            text.push_str(part);
            text.len() - part.len()..text.len()
        });
        records.push((record.line, spans));
        Ok(())
    })?;
    block.release();
    Ok(Some(Parsed { block, text, records }))
}

fn write(
    writer: &Writer,
    feed: &Feed,
    receiver: Receiver<Result<Parsed>>,
    observer: &dyn Observer,
) -> Result<Summary> {
    let mut summary = Summary::default();
    while let Ok(first) = receiver.recv() {
        let (mut batch, mut bytes) = (Vec::new(), 0);
        for parsed in [first].into_iter().chain(receiver.try_iter()) {
            bytes += batch.push_mut(parsed?).text.len();
            if bytes >= WRITE_BYTES {
                break;
            }
        }
        let operations: Vec<_> = batch.iter().flat_map(Parsed::operations).collect();
        let effects = if bytes == 0 { Vec::new() } else { writer.write(&operations, observer)? };
        let mut effects = effects.into_iter();
        for Parsed { block, records, .. } in &mut batch {
            for ((line, _), effect) in records.iter().zip(&mut effects) {
                match effect {
                    Ok(Effect::Created) => summary.documents += 1,
                    Ok(_) => summary.repeated += 1,
                    Err(reason) => block.reject(*line, reason),
                }
            }
            feed.report(block);
        }
    }
    Ok(summary)
}

impl Parsed {
    fn operations(&self) -> impl Iterator<Item = Operation<'_>> {
        let text = |span: &Range<usize>| &self.text[span.clone()];
        self.records.iter().map(move |(_, [id, source])| Operation::put(text(id), text(source)))
    }
}
