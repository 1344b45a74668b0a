//! Any text, through every analyzer and the search box. The query has to get the oracle's answer.

use std::sync::LazyLock;

use nostos_engine::{MAX_TERM_BYTES, Mapping, Query, Snapshot, Tokens};
use nostos_oracle::Oracle;
use serde_json::json;

use crate::fixture;

const ANALYZERS: [&str; 4] = ["folding", "standard", "whitespace", "keyword"];
const TEXTS: [&str; 6] = [
    "a",
    "a b a",
    "b c's 3.14 a-b",
    "Café ＵＳＢ İ ß",
    "東京都立図書館 ｶﾒﾗ 한국어",
    "ภาษาไทย 😀 a",
];

/// An index with one field per analyzer, and its oracle.
pub(crate) static INDEX: LazyLock<(Snapshot, Oracle)> = LazyLock::new(|| {
    let fields = ANALYZERS.map(|name| (name, json!({"type": "text", "analyzer": name})));
    let properties = serde_json::Value::from_iter(fields);
    let mapping = Mapping::parse(&json!({"mappings": {"properties": properties}})).unwrap();
    let sources = TEXTS
        .map(|text| serde_json::Value::from_iter(ANALYZERS.map(|name| (name, text))).to_string());
    let mut oracle = Oracle::new(mapping.clone());
    sources.iter().enumerate().for_each(|(id, source)| oracle.put(&id.to_string(), source));
    (Snapshot::open(fixture::build(mapping, &sources)).unwrap(), oracle)
});

/// Takes `input` as what someone typed.
pub fn run(input: &[u8]) {
    let (text, (snapshot, oracle)) = (String::from_utf8_lossy(input), &*INDEX);
    let mut tokens = Tokens::default();
    for (name, field) in snapshot.mapping().fields() {
        field.analyzer.analyze(&text, &mut tokens);
        assert!(tokens.iter().map(|(position, _)| position).is_sorted(), "{name} on {text:?}");
        for (position, term) in tokens.iter() {
            assert!(position < tokens.position_count(), "{name} on {text:?}");
            assert!(term.len() <= MAX_TERM_BYTES && str::from_utf8(term.as_bytes()).is_ok());
        }
    }
    oracle.check(snapshot, &Query::search_box(snapshot.mapping(), &text), &[3]);
}

#[test]
fn any_text_is_a_query_with_the_right_answer() {
    let mut pieces = vec![" ", " ", "\"", "\"", "+", "-", "\u{301}", "\u{200d}", "\0", "館", "“"];
    pieces.extend(TEXTS.iter().flat_map(|text| text.split_inclusive(' ')));
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..1000 {
        let text: String =
            (0..rng.usize(..10)).map(|_| pieces[rng.usize(..pieces.len())]).collect();
        run(text.as_bytes());
    }
}
