//! Exports a column that another node holds.

use super::message::{Head, Question, Task, decode, encode, malformed};
use crate::Result;

/// Reads one column as JSON Lines, a few megabytes at a time.
#[derive(Debug, Default)]
pub struct Export {
    /// The id of the last document so far.
    after: Option<String>,
    is_done: bool,
}

impl Export {
    /// What the column has to [`answer`](crate::answer) next, unless all its lines were taken.
    pub fn question(&self) -> Option<Vec<u8>> {
        let task = Task::Export { after: self.after.as_deref().map(Into::into) };
        (!self.is_done).then(|| encode(&Question { is_profiled: false, task }, &[]))
    }

    /// The whole lines in the answer to the last question.
    pub fn take<'a>(&mut self, answer: &'a [u8]) -> Result<&'a [u8]> {
        let (Head::<Option<String>> { content: last, .. }, lines) = decode(answer)?;
        if last.is_some() && last <= self.after {
            return Err(malformed("the export does not advance"));
        }
        (self.is_done, self.after) = (last.is_none(), last);
        Ok(lines)
    }
}
