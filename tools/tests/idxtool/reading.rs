use serde_json::{Value, json};

use crate::shell::{BOOKS, Shell};

#[test]
fn search_takes_what_people_type() {
    let shell = Shell::with_index(BOOKS);
    for (query, ids) in
        [("-whale", "home"), ("-kraken", "2 a home"), ("+whale \"open sea", "a 2"), ("", "")]
    {
        assert_eq!(shell.ids("books", query), ids, "{query}");
    }
    let printed = shell.run(0, &["search", "books", "whale", "-k", "1"]);
    assert!(
        printed.out.ends_with("  a\n    text: the white whale of the open sea\n"),
        "{}",
        printed.out
    );
    assert_eq!(printed.err, "1 of 2 matching documents\n");
    assert!(shell.run(1, &["search", "typo", "whale"]).err.contains("typo: no index here"));
}

#[test]
fn stored_text_cannot_drive_the_terminal() {
    let noisy = "\u{1b}[2J\u{9b}\u{202e}\u{7}";
    let shell = Shell::with_index(
        json!({"id": noisy, noisy: noisy.to_owned() + " sea", "t": "sea"}).to_string(),
    );
    for arguments in [
        &["search", "books", "sea"][..],
        &["inspect", "books"],
        &["inspect", "books", "--term", "t:sea"],
    ] {
        let out = shell.run(0, arguments).out;
        assert!(
            out.contains("\\u{1b}[2J") && !out.contains(['\u{1b}', '\u{9b}', '\u{202e}', '\u{7}']),
            "{out}"
        );
    }
}

#[test]
fn a_closed_pipe_is_a_quiet_end() {
    let shell = Shell::with_index(BOOKS);
    let (_, writer) = std::io::pipe().unwrap();
    let output = shell.command(&["search", "books", "whale"]).stdout(writer).output().unwrap();
    assert!(output.status.success());
    assert!(!String::from_utf8(output.stderr).unwrap().contains("idxtool:"));
}

#[test]
fn inspect_shows_sizes_and_postings() {
    let shell = Shell::with_index(BOOKS);
    let inspect = |arguments| serde_json::from_str::<Value>(&shell.run(0, arguments).out).unwrap();
    let index = inspect(&["inspect", "books", "--json"]);
    assert_eq!(index["documents"], 3);
    assert_eq!(index["bytes"]["total"], shell.path("books/000001.seg").metadata().unwrap().len());
    let term = inspect(&["inspect", "books", "--json", "--term", "text:The"]);
    assert_eq!(term["postings"][1], json!({"id": "a", "frequency": 2, "positions": [0, 4]}));
    assert!(shell.run(1, &["inspect", "books", "--term", "txet:sea"]).err.contains("[txet]"));
}

#[test]
fn verify_names_the_damaged_file() {
    let shell = Shell::with_index(BOOKS);
    assert_eq!(shell.run(0, &["verify", "books"]).out, "ok: 3 documents\n");
    let mut bytes = std::fs::read(shell.path("books/000001.seg")).unwrap();
    bytes[30] ^= 1;
    shell.write("books/000001.seg", bytes);
    assert!(shell.run(1, &["verify", "books"]).err.contains("000001.seg is damaged"));
}

#[test]
fn search_shows_the_title_and_the_matching_passage() {
    let body = format!(
        "{}The Café is by the harbour. {}",
        "Rain fell. ".repeat(50),
        "Wind rose. ".repeat(50)
    );
    let shell = Shell::with_index(json!({"id": "a", "title": "A café", "body": body}).to_string());
    let plain = shell.run(0, &["search", "books", "cafe"]).out;
    assert!(
        plain.contains("  a  A café\n    body: …") && plain.contains("The Café is by"),
        "{plain}"
    );
    assert!(plain.len() < 300, "{plain}");
    let coloured = shell.run(0, &["search", "books", "cafe", "--color", "always"]).out;
    assert!(coloured.contains("The \u{1b}[1;33mCafé\u{1b}[0m is"), "{coloured:?}");
}

#[test]
fn the_commonest_terms_count_live_documents_of_all_segments() {
    let shell = Shell::with_index(BOOKS);
    shell.write("more.jsonl", r#"{"id": "a", "text": "squid squid way"}"#);
    shell.run(0, &["add", "books", "more.jsonl"]);
    let out = shell.run(0, &["inspect", "books"]).out;
    assert!(out.contains(" squid (2), the (2), way (2), a (1), and (1), at (1),"), "{out}");
}

#[test]
fn completions_know_the_flags() {
    for shell in ["bash", "zsh", "fish"] {
        assert!(Shell::new().run(0, &["completions", shell]).out.contains("header-line"));
    }
}
