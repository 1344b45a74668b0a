//! Runs `idxtool` in a folder of its own.

use std::path::PathBuf;
use std::process::{Command, Stdio};

use serde_json::Value;

pub const BOOKS: &str = r#"{"id": "a", "text": "the white whale of the open sea"}
{"id": 2, "text": "a whale and a squid at the café"}
{"id": "home", "text": "the long way by sea"}
"#;

pub struct Shell(tempfile::TempDir);

pub struct Printed {
    pub out: String,
    pub err: String,
}

impl Shell {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// A shell with an index `books` of these lines.
    pub fn with_index(lines: impl AsRef<[u8]>) -> Self {
        let shell = Self::new();
        shell.write("in.jsonl", lines);
        shell.run(0, &["build", "books", "in.jsonl"]);
        shell
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), contents).unwrap();
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_idxtool"));
        command.args(arguments).current_dir(&self.0).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    #[track_caller]
    pub fn run(&self, status: i32, arguments: &[&str]) -> Printed {
        let output = self.command(arguments).output().unwrap();
        let [out, err] =
            [output.stdout, output.stderr].map(|text| String::from_utf8(text).unwrap());
        assert_eq!(output.status.code(), Some(status), "{arguments:?}: {out:.500}{err:.500}");
        Printed { out, err }
    }

    #[track_caller]
    pub fn hits(&self, index: &str, query: &str) -> Vec<Value> {
        let printed = self.run(0, &["search", index, query, "--json", "-k", "10000"]);
        let mut reply: Value = serde_json::from_str(&printed.out).unwrap();
        serde_json::from_value(reply["hits"]["hits"].take()).unwrap()
    }

    /// The documents that `convert` prints, and its messages.
    #[track_caller]
    pub fn convert(&self, status: i32, arguments: &[&str]) -> (Value, String) {
        let Printed { out, err } = self.run(status, &[&["convert"], arguments].concat());
        (out.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()).collect(), err)
    }

    /// The ids that a search finds, with spaces between.
    #[track_caller]
    pub fn ids(&self, index: &str, query: &str) -> String {
        let hits = self.hits(index, query);
        hits.iter().map(|hit| hit["_id"].as_str().unwrap()).collect::<Vec<_>>().join(" ")
    }
}
