//! Any request to `_search`. It is refused as the client's fault, or it gets the oracle's answer.

use nostos_api::{Params, Search};
use serde::de::IgnoredAny;

use crate::search_box::INDEX;

/// Takes the first line of `input` as the URL's parameters and the rest as the body, and tells
/// whether the request is answered.
pub fn run(input: &[u8]) -> bool {
    let (snapshot, oracle) = &*INDEX;
    let line_len = input.iter().position(|&byte| byte == b'\n').unwrap_or(0);
    let (params, body) = (String::from_utf8_lossy(&input[..line_len]), &input[line_len..]);
    let outcome =
        Search::parse(snapshot.mapping(), &Params::parse(&params), body).and_then(|search| {
            let query = search.query.clone();
            let reply = search.run("index", snapshot)?;
            oracle.check(snapshot, &query, &[3]);
            Ok(reply)
        });
    let reply = outcome.unwrap_or_else(|error| error.reply());
    let text = str::from_utf8(&reply.body).unwrap();
    assert!([200, 400].contains(&reply.status), "{text}");
    assert!(serde_json::from_str::<IgnoredAny>(text).is_ok(), "{text}");
    reply.status == 200
}

#[test]
fn requests_with_changed_words_are_refused_or_answered_rightly() {
    let seeds = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../seeds/search_request"));
    let mut seeds: Vec<_> =
        seeds.unwrap().map(|file| std::fs::read_to_string(file.unwrap().path()).unwrap()).collect();
    seeds.sort();
    let odd =
        ["", "-1", "0", "1e39", "3e38", "1e-45", "99999999999999999999", "null", "[]", "\\ud800"];
    let mut rng = fastrand::Rng::with_seed(1);
    for seed in seeds {
        assert!(run(seed.as_bytes()), "{seed}");
        let is_word = |byte: &u8| byte.is_ascii_alphanumeric() || b"_.-".contains(byte);
        let words: Vec<_> = seed.as_bytes().chunk_by(|a, b| is_word(a) && is_word(b)).collect();
        for _ in 0..2000 {
            let mut changed = words.clone();
            changed[rng.usize(..words.len())] = match rng.bool() {
                true => words[rng.usize(..words.len())],
                false => odd[rng.usize(..odd.len())].as_bytes(),
            };
            run(&changed.concat());
        }
    }
}
