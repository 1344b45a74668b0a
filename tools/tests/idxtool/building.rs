use std::io::Write;
use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;
use std::sync::Mutex;

use idxtool::{Observer, Options, Reject};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

use crate::shell::{BOOKS, Shell};

#[test]
fn files_as_people_save_them_give_the_clean_result() {
    let clean = Shell::with_index(BOOKS).hits("books", "whale sea cafe");
    assert_eq!(clean.len(), 3);
    let marked = format!("\u{feff}{BOOKS}");
    for variant in [
        marked.clone().into_bytes(),
        BOOKS.replace('\n', "\r\n \r\n").into_bytes(),
        BOOKS.replace('\n', "\n\u{feff}").into_bytes(),
        BOOKS.trim_end().into(),
        BOOKS.replace('\n', "\r").into_bytes(),
        BOOKS.replace(", ", ",\r\n  ").into_bytes(),
        format!("[\n{}]", BOOKS.replace("\n{", ",\n{")).into_bytes(),
        format!("[{}]", BOOKS.trim().replace('\n', ",")).into_bytes(),
        marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
    ] {
        assert_eq!(Shell::with_index(variant).hits("books", "whale sea cafe"), clean);
    }
}

#[test]
fn bad_lines_are_reported_and_the_rest_load() {
    let shell = Shell::new();
    shell.write("one.jsonl", BOOKS);
    let long = vec![b'x'; 101 << 20];
    let lines: [&[u8]; 7] = [
        br#"{"id": "2", "text": "kraken"}"#,
        b"",
        b"{\"text\": \"caf\xe9\"}",
        &long,
        br#"{"id": true}"#,
        br#"{"text": "#,
        br#"{"id": "z", "text": "kraken"}"#,
    ];
    shell.write("two.jsonl", lines.join(&b'\n'));
    let printed = shell.run(1, &["build", "books", "one.jsonl", "two.jsonl"]);
    let expected = ["3: byte 0xe9", "4: the line is longer", "5: field \"id\"", "6: EOF"];
    assert_eq!(printed.err.lines().count(), expected.len(), "{}", printed.err);
    for (line, start) in printed.err.lines().zip(expected) {
        assert!(line.starts_with(&format!("two.jsonl:{start}")), "{line}");
    }
    assert!(printed.out.starts_with("indexed 4 documents"), "{}", printed.out);
    assert!(printed.out.ends_with("1 repeated id, 4 bad lines\n"), "{}", printed.out);
    assert_eq!(shell.ids("books", "kraken squid"), "2 z");
}

#[test]
fn ids_come_from_their_field_and_are_not_prose() {
    assert_eq!(Shell::with_index(BOOKS).ids("books", "home"), "");
    let shell = Shell::with_index(r#"{"id": "x", "_id": 1.50, "sku": "k", "text": "sea"}"#);
    let hit = &shell.hits("books", "sea")[0];
    assert_eq!((&hit["_id"], hit["_source"].get("_id")), (&json!("1.50"), None));
    shell.write("closed.json", "\u{feff}{\"mappings\": {\"dynamic\": false}}");
    shell.run(0, &["build", "closed", "in.jsonl", "--id", "sku", "--mapping", "closed.json"]);
    assert_eq!(shell.ids("closed", "-anything"), "k");
    assert!(shell.run(0, &["inspect", "closed", "--json"]).out.contains(r#""fields":[]"#));
    let missing = shell.run(1, &["build", "none", "in.jsonl", "--id", "isbn"]);
    assert!(missing.err.contains("in.jsonl:1: the id field \"isbn\" is missing"));
}

struct Lines(Mutex<Vec<u64>>);

impl Observer for Lines {
    fn reject(&self, reject: &Reject) {
        self.0.lock().unwrap().push(reject.line);
    }
}

#[test]
fn threads_change_nothing() {
    let (shell, padding) = (Shell::new(), "x".repeat(400));
    let line = |n: u64| match n % 500 {
        0 => "bad\n".into(),
        1..250 => format!("{}\n", json!({"id": n % 7, "n": n, "text": padding})),
        _ => format!("{}\n", json!({"text": padding})),
    };
    shell.write("in.jsonl", (1..=6000).map(line).collect::<String>());
    let [one, five] = [1, 5].map(|threads| {
        let (observer, name) = (Lines(Mutex::default()), format!("{threads}/books"));
        let options = Options { threads, observer: &observer, ..Options::default() };
        let summary =
            idxtool::build(shell.path(&name), &[shell.path("in.jsonl")], options).unwrap();
        assert_eq!((summary.documents, summary.repeated, summary.rejected), (3007, 2981, 12));
        assert!(observer.0.into_inner().unwrap().into_iter().eq((500..=6000).step_by(500)));
        shell.hits(&name, "-absent")
    });
    assert_eq!(one, five);
    assert!(one.iter().filter_map(|hit| hit["_source"]["n"].as_u64()).all(|n| n > 5742));
}

#[test]
fn an_interrupt_leaves_nothing_even_while_the_input_is_silent() {
    for signal in [Signal::INT, Signal::TERM] {
        let shell = Shell::new();
        let mut build =
            shell.command(&["build", "books", "-"]).stdin(Stdio::piped()).spawn().unwrap();
        let mut input = build.stdin.take().unwrap();
        // This is more than a pipe holds, so the build has begun when it returns.
        input.write_all(BOOKS.repeat(2000).as_bytes()).unwrap();
        kill_process(Pid::from_child(&build), signal).unwrap();
        assert_eq!(build.wait().unwrap().signal(), Some(signal.as_raw()));
        assert_eq!(shell.path("").read_dir().unwrap().count(), 0);
    }
}

#[test]
fn a_missing_input_or_an_existing_index_changes_nothing() {
    let shell = Shell::with_index(BOOKS);
    assert!(shell.run(1, &["build", "new", "in.jsonl", "typo.jsonl"]).err.contains("typo.jsonl"));
    assert!(shell.run(1, &["build", "books", "in.jsonl"]).err.contains("not empty"));
    assert_eq!(shell.path("").read_dir().unwrap().count(), 2);
    assert_eq!(shell.ids("books", "squid"), "2");
}

#[test]
fn a_file_of_another_form_is_told_what_to_do() {
    for (contents, advice) in [
        (
            BOOKS.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>(),
            "--encoding utf-16le",
        ),
        (b"PK\x03\x04".into(), "save it as CSV"),
        (b"[[1, 2]]".into(), "has to be an object"),
        (br#"{"a": NaN}"#.into(), "write null"),
    ] {
        let shell = Shell::new();
        shell.write("in.jsonl", contents);
        assert!(shell.run(1, &["build", "books", "in.jsonl"]).err.contains(advice), "{advice}");
    }
}
