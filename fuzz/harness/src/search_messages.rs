//! Edits to one message of a search over two columns. Both sides refuse it or go on.

use std::sync::LazyLock;

use nostos_api::{Export, Params, Result, Search, Spread, Step, answer};
use nostos_engine::{Mapping, Snapshot};
use serde_json::json;

use crate::{fixture, store};

/// No honest search of these columns takes as many.
const MAX_ROUNDS: usize = 20;

const REQUESTS: [&str; 9] = [
    r#"{"query": {"match": {"text": {"query": "cat dig", "fuzziness": 1}}}, "from": 1}"#,
    r#"{"query": {"match_phrase_prefix": {"text": {"query": "cat d", "slop": 1}}},
        "explain": true, "highlight": {"fields": {"text": {}}}, "_source": ["t*"]}"#,
    r#"{"query": {"bool": {"should": [{"term": {"flag": true}}, {"wildcard": {"text": "c*t"}},
        {"multi_match": {"query": "cat", "fields": ["text", "tag"], "type": "cross_fields"}}]}},
        "min_score": 0.1, "post_filter": {"range": {"n": {"gt": 0.5}}}, "profile": true}"#,
    r#"{"sort": [{"n": {"mode": "avg"}}, {"tag": {"missing": "b"}}, "_doc"], "track_scores": true,
        "search_after": [0, "a", "0"], "version": true}"#,
    r#"{"size": 0, "aggs": {"a": {"terms": {"field": "tag", "min_doc_count": 0, "order": {"s.sum": "desc"}},
        "aggs": {"s": {"stats": {"field": "n"}}, "c": {"cardinality": {"field": "n"}}}}}}"#,
    r#"{"size": 0, "aggs": {"a": {"date_histogram": {"field": "day", "fixed_interval": "1d",
        "time_zone": "Europe/Athens"}, "aggs": {"r": {"range": {"field": "n", "ranges": [{"to": 2}]}},
        "f": {"filter": {"match_phrase": {"text": "cat dog"}}}, "h": {"histogram": {"field": "n", "interval": 2}}}}}}"#,
    r#"{"knn": {"field": "place", "query_vector": [1, 2], "k": 3, "filter": {"fuzzy": {"text": "cot"}}},
        "query": {"sparse_vector": {"field": "sparse", "query_vector": {"a": 2}}}}"#,
    r#"{"query": {"match_phrase": {"text": "cat dog"}}, "from": 45, "size": 2, "explain": true}"#,
    r#"{"retriever": {"rrf": {"retrievers": [{"standard": {"query": {"match": {"text": "dog"}}}},
        {"standard": {"sort": "n"}}, {"knn": {"field": "place", "query_vector": [1, 2]}}]}}}"#,
];

static COLUMNS: LazyLock<[Snapshot; 2]> = LazyLock::new(|| {
    let properties = json!({
        "tag": {"type": "keyword"},
        "place": {"type": "dense_vector", "dims": 2},
        "sparse": {"type": "sparse_vector"},
    });
    let mapping = Mapping::parse(&json!({"mappings": {"properties": properties}})).unwrap();
    let source = |n: usize| {
        let (text, tag) =
            (["cat dog", "dog", "cat cat dog dig"][n % 3], ["a", "b", "cat"][n / 2 % 3]);
        json!({
            "text": text, "tag": tag, "flag": n < 3, "n": [n % 4, 0.25],
            "day": format!("2024-03-{}", 28 + n % 4), "place": [n + 1, 2], "sparse": {"a": n + 1},
        })
    };
    [5, 80].map(|count| {
        let sources: Vec<_> = (0..count).map(|n| source(n).to_string()).collect();
        Snapshot::open(fixture::build(mapping.clone(), &sources)).unwrap()
    })
});

/// The first byte picks the request and the second the message. The rest are edits to that, and are
/// also taken as a message by themselves. Tells whether the search has a reply.
pub fn run(input: &[u8]) -> bool {
    let [request, target, edits @ ..] = input else { return false };
    _ = answer("index", &COLUMNS[0], edits);
    _ = Export::default().take(edits);
    let mut numbers = 0..;
    let pass = |mut message: Vec<u8>| {
        if numbers.next() == Some(usize::from(*target)) {
            store::edit(&mut message, edits);
        }
        message
    };
    search(REQUESTS[usize::from(*request) % REQUESTS.len()], pass).is_ok()
}

fn search(body: &str, mut pass: impl FnMut(Vec<u8>) -> Vec<u8>) -> Result<()> {
    let search = Search::parse(COLUMNS[0].mapping(), &Params::default(), body.as_bytes()).unwrap();
    let (mut spread, mut answers) = (Spread::new(search, COLUMNS.len()), Vec::new());
    for _ in 0..MAX_ROUNDS {
        let Step::Ask(questions) = spread.step("index", answers)? else { return Ok(()) };
        let ask = |(column, question): (_, Option<Vec<u8>>)| {
            let ask = |question| answer("index", column, &pass(question)).map(&mut pass);
            question.map(ask).transpose()
        };
        answers = COLUMNS.iter().zip(questions).map(ask).collect::<Result<_>>()?;
    }
    panic!("the search does not end");
}

#[test]
fn edited_messages_are_refused_or_answered() {
    let mut rng = fastrand::Rng::with_seed(1);
    for request in 0..REQUESTS.len() as u8 {
        assert!(run(&[request, 0]), "{request}");
        let mut refused = 0;
        for _ in 0..1000 {
            let mut input = vec![request, rng.u8(..12)];
            for _ in 0..rng.usize(1..3) {
                let byte = [rng.u8(..), rng.u8(..20), 0, 0x7f, 0xff][rng.usize(..5)];
                input.extend([rng.u8(..5).max(rng.u8(..5)), rng.u8(..), rng.u8(..2), byte]);
            }
            refused += usize::from(!run(&input));
        }
        assert!(refused > 0, "{request}");
    }
}

#[test]
fn a_question_that_nests_without_end_is_refused() {
    // A task to score, without statistics, whose query is a constant score of a constant score...
    let question = [&[0, 1, 0, 0][..], &[6; 100_000]].concat();
    assert_eq!(answer("index", &COLUMNS[0], &question).unwrap_err().status, 500);
}
