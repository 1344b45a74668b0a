//! The two programs, run as the benchmarks run them.

use std::fs::{self, File};
use std::process::Command;

#[test]
fn the_driver_speaks_the_protocol_and_the_check_can_fail() {
    let scratch = tempfile::tempdir().unwrap();
    let write = |name, text: &str| fs::write(scratch.path().join(name), text).unwrap();
    let corpus = r#"{"id": "a", "text": "red wine"}
{"id": "b", "text": "wine red red"}
"#;
    write("corpus.jsonl", corpus);
    write("other", &corpus.replace("red red", "red"));
    write("queries", r#"{"query": "red wine", "tags": ["union"]}"#);
    write("input", "COUNT\tred\nTOP_10\tred\nTOP_10_COUNT\t\"red wine\"\nIDS_10\tred\nNONE\tx\n");
    let run = |program, arguments: &[&str]| {
        let input = File::open(scratch.path().join("input")).unwrap();
        Command::new(program).args(arguments).current_dir(&scratch).stdin(input).output().unwrap()
    };
    let (driver, check) = (env!("CARGO_BIN_EXE_race-driver"), env!("CARGO_BIN_EXE_check-answers"));

    assert!(run(driver, &["index", "corpus.jsonl", "index"]).status.success());
    let replies = String::from_utf8(run(driver, &["serve", "index"]).stdout).unwrap();
    let replies: Vec<_> = replies.lines().collect();
    assert_eq!(replies[..3], ["2", "1", "1"]);
    assert!(replies[3].starts_with("b:0.1078") && replies[3].contains(" a:0.0902"), "{replies:?}");
    assert_eq!(replies[4..], ["UNSUPPORTED"]);

    assert!(run(check, &["corpus.jsonl", "index", "queries"]).status.success());
    assert!(!run(check, &["other", "index", "queries"]).status.success());
}
