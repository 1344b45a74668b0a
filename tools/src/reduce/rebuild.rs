//! Copies the documents of an index into a new one.

use std::io::{BufWriter, Write};
use std::panic::resume_unwind;
use std::path::Path;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, sync_channel};
use std::thread;

use nostos_engine::{BuildOptions, Document, IndexBuilder, Mapping, Notation, Snapshot};
use parking_lot::Mutex;

use super::{Counter, ReduceOptions};
use crate::{Error, Location, Options, Result};

/// A batch ends once its sources have this size.
const BATCH_BYTES: usize = 256 << 10;

/// Documents: each one's sequence number, id and source.
type Batch = Vec<(u64, String, String)>;

pub(super) fn builder(folder: &Path, mapping: Mapping, threads: usize) -> Result<IndexBuilder> {
    let mut options = BuildOptions::default();
    options.threads = threads;
    Ok(IndexBuilder::create(folder, mapping, options)?)
}

/// Builds the index in `folder`, and returns its number of documents.
pub(super) fn copy(
    index: &Snapshot,
    folder: &Path,
    mapping: Mapping,
    options: &ReduceOptions,
) -> Result<u64> {
    let threads = options.threads.max(1);
    let (builder, (sender, receiver)) = (builder(folder, mapping, threads)?, sync_channel(threads));
    thread::scope(|scope| {
        // Once every worker has failed, the channel closes, and that ends the reading.
        let receivers = std::iter::repeat_n(Arc::new(Mutex::new(receiver)), threads);
        let workers: Vec<_> =
            receivers.map(|receiver| scope.spawn(|| invert(&builder, receiver))).collect();
        let (mut batch, mut bytes) = (Batch::new(), 0);
        let mut counter = Counter::new("indexing", index, options.observer);
        let send = |batch| sender.send(batch).map_err(|_| Error::Interrupted);
        let read = index.for_each_document_in(Notation::Base64, |_, id, source| {
            bytes += batch.push_mut((counter.done, id.into(), source.unwrap_or("").into())).2.len();
            if bytes >= BATCH_BYTES {
                bytes = 0;
                send(std::mem::take(&mut batch))?;
            }
            counter.count()
        });
        let read = read.and_then(|()| send(batch));
        drop(sender);
        let mut results = workers.into_iter().map(|worker| worker.join());
        results.try_for_each(|result| result.unwrap_or_else(|panic| resume_unwind(panic))).and(read)
    })?;
    Ok(builder.finish(|done| options.observer.is_to_merge_on(done))?.documents)
}

fn invert(builder: &IndexBuilder, batches: Arc<Mutex<Receiver<Batch>>>) -> Result<()> {
    let mut writer = builder.writer();
    for (order, id, source) in std::iter::from_fn(|| batches.lock().recv().ok()).flatten() {
        match Document::parse(&source).and_then(|document| writer.add(order, &id, &document)) {
            // A field may have been declared after the document was written.
            Err(nostos_engine::Error::InvalidDocument(reason)) => {
                return Err(Error::Argument(format!("document {id:?} cannot be copied: {reason}")));
            }
            added => added?,
        }
    }
    Ok(writer.finish()?)
}

/// A daemon's index, as a snapshot of files in `scratch` that have no names any more.
pub(super) fn download(
    source: &Location,
    scratch: &Path,
    options: &ReduceOptions,
) -> Result<Snapshot> {
    let folder = tempfile::tempdir_in(scratch).map_err(Error::input(scratch))?;
    let (lines, index) = (folder.path().join("export.jsonl"), folder.path().join("index"));
    let mut file =
        std::fs::File::create(&lines).map(BufWriter::new).map_err(Error::input(&lines))?;
    source.export(|line| match options.observer.is_interrupted() {
        true => Err(Error::Interrupted),
        false => Ok(file.write_all(line)?),
    })?;
    file.flush()?;
    let (mapping, id_field, observer) = (source.mapping()?, Some("_id".into()), options.observer);
    let options = Options { mapping, id_field, observer, ..Options::default() };
    match crate::build(&index, &[lines], options)?.rejected {
        0 => Ok(Snapshot::open(&index)?),
        _ => {
            Err(Error::Argument("not all documents can be copied; give the index's folder".into()))
        }
    }
}
