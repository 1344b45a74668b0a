//! Retrieval experiments: topics in, a TREC run out, and its scores against judgments.

mod judgments;
mod measure;
mod ranking;
mod run;
mod topics;

pub use judgments::{Evaluation, evaluate};
pub use measure::Measure;
pub use ranking::Ranking;
pub use run::{RunOptions, run};
pub use topics::{Topic, TopicField, read_topics};

/// The error for a line of a file.
fn bad_line(line: usize, problem: impl std::fmt::Display) -> std::io::Error {
    std::io::Error::other(format!("line {line}: {problem}"))
}

/// Spaces part a run's columns, so they are written as `%20`, and control characters likewise.
fn one_word(text: &str) -> String {
    let mut word = String::with_capacity(text.len());
    for c in text.chars() {
        if c.is_whitespace() || c.is_control() {
            word.extend(c.to_string().bytes().map(percent_encoding::percent_encode_byte));
        } else {
            word.push(c);
        }
    }
    word
}
