//! Searches for every topic, on all cores, and writes a TREC run.

use std::fmt::Write as _;
use std::io::Write;
use std::sync::mpsc::sync_channel;
use std::thread;

use super::ranking::Ranker;
use super::{Ranking, Topic, one_word};
use crate::location::Reader;
use crate::{Error, Location, Result};

/// How many batches a thread may be ahead of the output.
const WAITING_BATCHES: usize = 8;
/// The vectors of a batch share a pass over the index. This is also the most that a daemon takes.
const BATCH_TOPICS: usize = 1000;
const BATCH_HITS: usize = 200_000;
/// Topics with words share nothing but a request.
const BATCH_OF_WORDS: usize = 8;

/// How a run is made.
pub struct RunOptions {
    /// The fields whose scores add up. If there is none, all text fields.
    pub fields: Vec<String>,
    /// What ranks the documents. By default `knn` if some topic has no words, and else BM25.
    pub ranking: Option<Ranking>,
    /// The recall of `knn`, in place of the mapping's.
    pub recall: Option<f32>,
    /// How many documents each topic gets.
    pub limit: usize,
    /// BM25's `k1`, in place of the mapping's.
    pub k1: Option<f32>,
    /// BM25's `b`, in place of the mapping's.
    pub b: Option<f32>,
    /// The run's name.
    pub tag: String,
    /// How many threads search.
    pub threads: usize,
}

/// Writes the lines `TOPIC Q0 ID RANK SCORE TAG`, in the order of `topics`.
pub fn run(
    location: &Location,
    topics: &[Topic],
    options: &RunOptions,
    output: &mut impl Write,
) -> Result<()> {
    let reader = match location.reader()? {
        Reader::Folder(index) => Reader::Folder(Box::new(index.with_bm25(options.k1, options.b)?)),
        Reader::Url(_) if options.k1.or(options.b).is_some() => {
            return Err(Error::Argument(
                "--k1 and --b need the index's folder, not its URL".into(),
            ));
        }
        daemon => daemon,
    };
    let ranker = Ranker::new(&location.mapping()?, topics, options)?;
    let lines = |batch: &[Topic]| {
        let found = match &reader {
            Reader::Folder(index) => ranker.search(index, batch)?,
            Reader::Url(daemon) => ranker.ask(daemon, batch)?,
        };
        let (mut lines, tag) = (String::new(), one_word(&options.tag));
        for (topic, hits) in batch.iter().zip(found) {
            for (rank, (id, score)) in (1..).zip(hits) {
                writeln!(lines, "{} Q0 {} {rank} {score} {tag}", topic.id, one_word(&id))
                    .expect("a string takes any text");
            }
        }
        Ok::<_, Error>(lines)
    };
    let threads = options.threads.clamp(1, topics.len().max(1));
    let most = match ranker.ranking {
        Ranking::Knn => BATCH_TOPICS.min(BATCH_HITS / options.limit),
        Ranking::Bm25 | Ranking::Rrf => BATCH_OF_WORDS,
    };
    let batches = topics.chunks(topics.len().div_ceil(threads).clamp(1, most));
    thread::scope(|scope| {
        let start = |first| {
            let (sender, receiver) = sync_channel(WAITING_BATCHES);
            let mut share = batches.clone().skip(first).step_by(threads).map(&lines);
            scope.spawn(move || share.try_for_each(|lines| sender.send(lines).ok()));
            receiver
        };
        let receivers: Vec<_> = (0..threads).map(start).collect();
        let mut in_order = receivers.iter().cycle().map_while(|receiver| receiver.recv().ok());
        in_order.try_for_each(|lines| Ok(output.write_all(lines?.as_bytes())?))
    })
}
