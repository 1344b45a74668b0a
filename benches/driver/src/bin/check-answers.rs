//! Checks an index against the brute-force scorer: the ids, scores and counts of every query, for
//! each limit of the race and each set of kernels. A difference is a panic that names it.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use nostos_engine::{Document, InstructionSet, Query, Snapshot};
use nostos_oracle::Oracle;

#[global_allocator]
static ALLOCATOR: nostos_allocator::Allocator = nostos_allocator::reusing();

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

const LIMITS: [usize; 4] = [0, 10, 100, 1000];

fn for_each_line(path: &str, mut visit: impl FnMut(&str) -> Result<()>) -> Result<()> {
    let file = File::open(path).map_err(|error| format!("{path}: {error}"))?;
    BufReader::new(file).lines().try_for_each(|line| visit(&line?))
}

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [corpus, folder, _, ..] = &arguments[..] else {
        return Err("usage: check-answers CORPUS DIR QUERIES...".into());
    };
    let (snapshot, mut queries) = (Snapshot::open(folder)?, Vec::new());
    for path in &arguments[2..] {
        for_each_line(path, |line| {
            let record = Document::parse(line)?;
            let text = record.scalar("query")?.ok_or("a line has no query")?;
            queries.push(Query::search_box(snapshot.mapping(), text));
            Ok(())
        })?;
    }
    let mut oracle = Oracle::new(snapshot.mapping().clone());
    for_each_line(corpus, |line| {
        oracle.put(Document::parse(line)?.scalar("id")?.ok_or("a document has no id")?, line);
        Ok(())
    })?;

    let (next, threads) = (AtomicUsize::new(0), std::thread::available_parallelism()?);
    std::thread::scope(|scope| {
        for _ in 0..threads.get() {
            scope.spawn(|| {
                while let Some(query) = queries.get(next.fetch_add(1, Relaxed)) {
                    oracle.check(&snapshot, query, &LIMITS);
                }
            });
        }
    });
    let kernels: Vec<_> = InstructionSet::available().map(InstructionSet::name).collect();
    println!("{} queries match the brute-force scorer ({})", queries.len(), kernels.join(", "));
    Ok(())
}
