//! Seeded documents and queries over a small vocabulary, so that queries match, repeat and tie.

use fastrand::Rng;
use nostos_engine::{Bool, Mapping, Query};
use serde_json::json;

/// The fields: `text` in most documents, `title` in half, the keywords `tag`, and `rare` in few.
pub fn mapping() -> Mapping {
    let body = json!({
        "settings": {"similarity": {"steep": {"type": "BM25", "k1": 2.5, "b": 1.0}}},
        "mappings": {"properties": {
            "text": {"type": "text"},
            "title": {"type": "text", "similarity": "steep"},
            "tag": {"type": "keyword"},
        }},
    });
    Mapping::parse(&body).expect("a valid mapping")
}

/// A word whose frequency falls with its number, so that all kinds of container occur.
pub(crate) fn word(rng: &mut Rng) -> String {
    format!("w{}", 3000_f64.powf(rng.f64().powi(2)) as u32)
}

fn words(rng: &mut Rng, count: usize) -> String {
    (0..count).map(|_| word(rng)).collect::<Vec<_>>().join(" ")
}

/// A document whose `text` has up to about `length` words, and now and then many more.
pub fn document(rng: &mut Rng, length: usize) -> String {
    let mut fields = serde_json::Map::new();
    let count = rng.usize(..=length) * if rng.u32(..200) == 0 { 60 } else { 1 };
    let texts =
        [("text", 95, count), ("title", 50, rng.usize(1..5)), ("rare", 2, rng.usize(1..30))];
    for (name, percent, count) in texts {
        if rng.u32(..100) < percent {
            let values: Vec<_> =
                (0..if rng.u32(..20) == 0 { 3 } else { 1 }).map(|_| words(rng, count)).collect();
            fields.insert(name.to_owned(), json!(values));
        }
    }
    fields.insert("tag".to_owned(), (0..rng.usize(..3)).map(|_| word(rng)).collect());
    json!(fields).to_string()
}

/// A query of any kind, nested up to `depth` levels.
pub fn query(rng: &mut Rng, depth: u32) -> Query {
    let fields = ["text", "text", "text", "text", "title", "tag", "rare"];
    let field = if rng.u8(..) == 0 { "unknown" } else { fields[rng.usize(..fields.len())] };
    let clauses = |rng: &mut Rng, counts: &[usize]| -> Vec<_> {
        let (nested, count) =
            (if rng.u32(..3) == 0 { depth - 1 } else { 0 }, counts[rng.usize(..counts.len())]);
        (0..count).map(|_| query(rng, nested)).collect()
    };
    let query = match rng.u32(..100) {
        0 => Query::All,
        1 => Query::Nothing,
        2..12 => {
            let mut position = 0;
            let len = rng.usize(2..5);
            let next = |_| {
                position += [1, 1, 1, 1, 2][rng.usize(..5)];
                (position, word(rng))
            };
            Query::Phrase { field: field.to_owned(), terms: (0..len).map(next).collect() }
        }
        12..20 => crate::random_words::wordy_query(rng, field, depth),
        20.. if depth > 0 => Query::Bool(Bool {
            must: clauses(rng, &[0, 0, 0, 1, 1, 2, 3]),
            filter: clauses(rng, &[0, 0, 0, 0, 0, 1]),
            should: clauses(rng, &[0, 0, 1, 2, 2, 3, 5, 12]),
            must_not: clauses(rng, &[0, 0, 0, 0, 1, 1, 3]),
            minimum_should_match: [0, 0, 0, 0, 0, 1, 2, 3][rng.usize(..8)],
        }),
        _ => Query::term(field, word(rng)),
    };
    query.boosted(if rng.u32(..8) == 0 {
        [0.0, 1e-7, 0.3, 2.0, 7.5, 1e6][rng.usize(..6)]
    } else {
        1.0
    })
}
