use std::io::Write;
use std::process::Stdio;
use std::time::{Duration, Instant};

use serde_json::Value;

use crate::shell::{BOOKS, Shell};

#[test]
fn add_delete_and_compact_end_where_a_build_does() {
    let shell = Shell::new();
    shell.write("in.jsonl", BOOKS);
    shell.write(
        "more.jsonl",
        "{\"id\": 2, \"text\": \"old\"}\n{\"id\": \"\"}\nbad\n{\"id\": 2, \"text\": \"sea\"}",
    );
    shell.run(0, &["add", "books", "in.jsonl"]);
    let added = shell.run(1, &["add", "books", "more.jsonl"]);
    assert!(added.out.starts_with("added 0 documents and replaced 2 documents"), "{}", added.out);
    assert!(
        added.err.starts_with("more.jsonl:2: the id is empty\nmore.jsonl:3: "),
        "{}",
        added.err
    );
    let deleted = shell.run(1, &["delete", "books", "home", "-7"]);
    assert_eq!(deleted.out, "deleted 1 document\n");
    assert!(deleted.err.contains("\"-7\""));

    let rest = [BOOKS.lines().next().unwrap(), r#"{"id": 2, "text": "sea"}"#].join("\n");
    let expected = Shell::with_index(rest).hits("books", "sea home");
    assert_eq!(shell.hits("books", "sea home"), expected);
    shell.run(0, &["compact", "books"]);
    assert_eq!(shell.hits("books", "sea home"), expected);
    let index: Value =
        serde_json::from_str(&shell.run(0, &["inspect", "books", "--json"]).out).unwrap();
    assert!(matches!(&index["segments"].as_array().unwrap()[..], [only] if only["deleted"] == 0));
}

#[test]
fn generated_ids_keep_other_files_and_repeat_for_the_same_one() {
    let shell = Shell::with_index("{\"text\": \"sea\"}\n{\"text\": \"sea\"}");
    shell.write("other.jsonl", r#"{"text": "open sea"}"#);
    shell.run(0, &["add", "books", "in.jsonl"]);
    shell.run(0, &["add", "books", "other.jsonl"]);
    assert_eq!(shell.hits("books", "sea").len(), 3);
}

#[test]
fn export_round_trips_through_build() {
    let odd =
        "{\"_id\": \"a\\n\\\"\"}\n{ }\n{\"_id\": null, \"n\": 9007199254740993,\r\"p\": 1.50}\n";
    let shell = Shell::with_index([BOOKS, odd].concat());
    let exported = shell.run(0, &["export", "books"]).out;
    assert!(exported.contains(r#""n": 9007199254740993,"p": 1.50}"#), "{exported}");
    shell.write("out.jsonl", &exported);
    shell.run(0, &["build", "again/books", "out.jsonl"]);
    assert_eq!(shell.run(0, &["export", "again/books"]).out.lines().count(), 6);
    assert_eq!(shell.ids("again/books", "-absent"), shell.ids("books", "-absent"));
    assert_eq!(shell.hits("again/books", "whale sea home"), shell.hits("books", "whale sea home"));
}

#[test]
fn a_line_of_a_slow_pipe_is_written_at_once() {
    let shell = Shell::with_index(BOOKS);
    let mut add = shell.command(&["add", "books", "-"]).stdin(Stdio::piped()).spawn().unwrap();
    writeln!(add.stdin.as_ref().unwrap(), r#"{{"id": "k", "text": "kraken"}}"#).unwrap();
    let deadline = Instant::now() + Duration::from_secs(30);
    while shell.ids("books", "kraken") != "k" {
        assert!(Instant::now() < deadline);
    }
    assert!(add.wait().unwrap().success());
}

#[test]
fn a_url_without_an_index_is_no_folder() {
    let shell = Shell::new();
    shell.write("in.jsonl", BOOKS);
    assert!(shell.run(1, &["add", "http://", "in.jsonl"]).err.contains("/NAME"));
    assert_eq!(shell.path("").read_dir().unwrap().count(), 1);
}

#[test]
fn many_small_changes_leave_few_segments_and_few_deleted_documents() {
    let shell = Shell::new();
    let segments = || {
        let index: Value =
            serde_json::from_str(&shell.run(0, &["inspect", "books", "--json"]).out).unwrap();
        index["segments"].as_array().unwrap().clone()
    };
    for id in 0..16 {
        shell.write("in.jsonl", format!(r#"{{"id": {id}, "text": "sea"}}"#));
        shell.run(0, &["add", "books", "in.jsonl"]);
        assert!(segments().len() < 8);
    }
    shell.run(0, &["delete", "books", "0", "1", "2", "3", "4", "5"]);
    assert!(segments().iter().all(|segment| segment["deleted"] == 0));
}
