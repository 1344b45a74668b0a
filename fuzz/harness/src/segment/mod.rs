//! Hostile bytes under valid checksums, through everything that reads a segment.
//!
//! Any answer or error will do. A panic, a hang or a huge allocation will not.

mod forgery;

use std::hint::black_box;
use std::path::Path;
use std::sync::LazyLock;

use fastrand::Rng;
use nostos_engine::{
    Bool, Index, IndexOptions, InstructionSet, Operation, Query, Result, SearchOptions, Snapshot,
};
use nostos_oracle::random;
use serde_json::json;

use crate::fixture;
use forgery::{Edit, Forgery};

/// So few that the queries reach most postings, and so skewed that every kind of container occurs.
const WORDS: u32 = 24;
/// Writing waits for the disk, so only inputs that start with a byte this large do it.
const WRITE_FROM: u8 = 224;

/// One chunk of a few hundred documents, and a larger index whose long documents start a second.
static ORIGINALS: LazyLock<[Forgery; 2]> = LazyLock::new(|| {
    [(300, 16), (2060, 4)].map(|(count, length)| {
        let mut rng = Rng::with_seed(1);
        let length = |number| if number < 10 { 300 } else { length };
        let sources: Vec<_> = (0..count).map(|number| document(&mut rng, length(number))).collect();
        Forgery::read(fixture::build(random::mapping(), &sources).path())
    })
});

fn word(rng: &mut Rng) -> String {
    format!("w{}", (1.0 / rng.f64()) as u32 % WORDS)
}

fn document(rng: &mut Rng, length: usize) -> String {
    let fields = [("text", 1, length), ("title", 3, 2), ("tag", 4, 1), ("rare", 40, 5)];
    let values = fields.into_iter().filter_map(|(name, one_in, length)| {
        let words: Vec<_> = (0..rng.usize(length / 2..=length)).map(|_| word(rng)).collect();
        (rng.u32(..one_in) == 0).then(|| (name, json!(words.join(" "))))
    });
    serde_json::Value::from_iter(values).to_string()
}

/// The first byte picks an index and whether to write to it, the second seeds the queries, and each
/// six more are one edit. Returns whether the index, if it still opens, passes as sound.
pub fn run(input: &[u8]) -> Result<bool> {
    let (&[choice, seed], edits) = input.split_first_chunk().unwrap_or((&[1, 0], &[]));
    let mut forgery = ORIGINALS[usize::from(choice % 8 == 0)].clone();
    edits.as_chunks().0.iter().for_each(|&edit: &Edit| forgery.edit(edit));
    let (folder, mut rng) = (tempfile::tempdir().unwrap(), Rng::with_seed(seed.into()));
    forgery.write(folder.path());
    let snapshot = Snapshot::open(&folder)?;
    read(&snapshot, &mut rng);
    let sound = snapshot.verify().is_ok();
    if choice >= WRITE_FROM {
        let merged = write_and_merge(folder.path(), &mut rng);
        assert!(merged.is_ok() || !sound, "a segment that passes as sound fails: {merged:?}");
    }
    Ok(sound)
}

/// Deletes from the segment, searches it beside another, and merges the two.
fn write_and_merge(folder: &Path, rng: &mut Rng) -> Result<()> {
    let mut options = IndexOptions::default();
    options.background = false;
    let (index, source) = (Index::open(folder, options)?, document(rng, 40));
    let ids: Vec<_> = (0..30).map(|_| rng.u32(..300).to_string()).collect();
    let mut operations: Vec<_> = ids.iter().map(|id| Operation::delete(id)).collect();
    operations.push(Operation::put("7", &source));
    index.write(&operations)?;
    index.refresh()?;
    read(&index.snapshot(), rng);
    index.compact(1, |_| true)?;
    index.verify()
}

fn read(snapshot: &Snapshot, rng: &mut Rng) {
    for query in queries(rng) {
        for instruction_set in InstructionSet::available() {
            let mut options = SearchOptions::top([0, 1, 10, 300][rng.usize(..4)]);
            options.count_up_to = [None, Some(20), Some(u64::MAX)][rng.usize(..3)];
            (options.instruction_set, options.exhaustive) = (instruction_set, rng.u8(..8) == 0);
            let hits = snapshot.search(&query, &options).map_or(Vec::new(), |answer| answer.hits);
            for hit in hits.iter().take(2) {
                _ = black_box((snapshot.id(hit.doc), snapshot.source(hit.doc)));
            }
        }
    }
    _ = black_box(snapshot.find(&rng.u32(..400).to_string()));
    _ = black_box(snapshot.postings("text", &word(rng)));
    _ = black_box(snapshot.describe());
}

/// Each word with others, in each of the ways that has kernels of its own, and some random trees.
fn queries(rng: &mut Rng) -> Vec<Query> {
    let mut queries: Vec<_> = (0..4).map(|_| random::query(rng, 2)).collect();
    for own in (0..WORDS).map(|number| format!("w{number}")) {
        let field = ["text", "text", "text", "text", "title", "tag", "rare"][rng.usize(..7)];
        let mut words: Vec<_> = (0..rng.usize(1..3)).map(|_| word(rng)).chain([own]).collect();
        rng.shuffle(&mut words);
        let mut terms: Vec<_> = words.iter().map(|word| Query::term(field, word)).collect();
        queries.push(match rng.u32(..6) {
            0 => terms.remove(0),
            1 => Query::Bool(Bool { must: terms, ..Bool::default() }),
            2 => Query::Bool(Bool { should: terms, ..Bool::default() }),
            3 => Query::Bool(Bool { must_not: terms.split_off(1), must: terms, ..Bool::default() }),
            _ => Query::Phrase { field: field.into(), terms: (0..).zip(words).collect() },
        });
    }
    queries
}

#[test]
fn forged_segments_never_cause_a_panic() {
    assert!(run(&[0, 0]).unwrap() && run(&[255, 0]).unwrap(), "the repair spoils a sound index");
    let (mut rng, mut opened_unsound) = (Rng::with_seed(1), 0);
    for _ in 0..1000 {
        let input: Vec<_> = (0..2 + 6 * rng.usize(1..6)).map(|_| rng.u8(..)).collect();
        opened_unsound += usize::from(matches!(run(&input), Ok(false)));
    }
    assert!(opened_unsound > 400, "only {opened_unsound} forgeries reached the decoders");
}

#[test]
fn a_column_of_sequences_or_versions_outside_the_file_is_unsound() {
    assert!(!run(&[239, 17, 34, 16, 63, 156, 246, 30]).unwrap());
}

#[test]
fn ranks_that_descend_within_a_batch_do_not_overflow() {
    let input =
        [143, 51, 131, 250, 17, 217, 163, 97, 190, 116, 33, 8, 169, 141, 117, 114, 80, 64, 121, 75];
    assert!(!run(&input).unwrap());
}
