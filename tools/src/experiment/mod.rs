//! Retrieval experiments: topics in, a TREC run out, and its scores against judgments.

mod judgments;
mod measure;
mod run;
mod topics;

pub use judgments::{Evaluation, evaluate};
pub use measure::Measure;
pub use run::{RunOptions, run};
pub use topics::{Topic, TopicField, read_topics};

/// The error for a line of a file.
fn bad_line(line: usize, problem: impl std::fmt::Display) -> std::io::Error {
    std::io::Error::other(format!("line {line}: {problem}"))
}
