//! Any text, as `query_string` and as `simple_query_string`, highlighted and explained.

use serde_json::json;

use crate::search_request;

/// Takes `input` as the text of both queries, and tells whether each is answered.
pub fn run(input: &[u8]) -> [bool; 2] {
    let text = String::from_utf8_lossy(input);
    let operator = if input.len().is_multiple_of(2) { "or" } else { "and" };
    ["query_string", "simple_query_string"].map(|kind| {
        let body = json!({
            "query": {kind: {"query": text, "default_operator": operator}},
            "highlight": {"fields": {"*": {}}, "fragment_size": input.len() % 8},
            "explain": true,
        });
        search_request::run(format!("\n{body}").as_bytes())
    })
}

#[test]
fn any_text_is_refused_or_answered_rightly() {
    let pieces = r#"a b café 館 ｶﾒ standard: *: _exists_: AND OR NOT TO + - | ! ( ) " " \ * ? ~ ~1 ^2 [ } >="#;
    let pieces: Vec<_> = pieces.split(' ').chain([" "; 10]).chain(["a", "b"]).collect();
    let (mut rng, mut answered) = (fastrand::Rng::with_seed(1), 0);
    for _ in 0..3000 {
        let text: String = (0..rng.usize(..9)).map(|_| pieces[rng.usize(..pieces.len())]).collect();
        let [strict, simple] = run(text.as_bytes());
        assert!(simple, "{text}");
        answered += usize::from(strict);
    }
    assert!(answered > 500, "{answered}");
    for piece in ["(", "(a ", "a | b + ", "a* ", "a~ "] {
        let text = piece.repeat(20_000) + &")".repeat(20_000);
        assert_eq!(run(text.as_bytes()), [false; 2], "{piece}");
    }
}
