//! The elements of arrays, or objects one after another, in any layout.
//!
//! This only finds where a value ends, by its brackets. So the parser can refuse one value, and the
//! rest still load.

use std::io;

use crate::input::window::{READ_BYTES, Window};
use crate::input::{Block, Cutter, Shape};

pub(crate) struct Values<'a> {
    window: Window<'a>,
    /// The line of the bracket whose array is being read.
    array_line: Option<u64>,
}

impl<'a> Values<'a> {
    pub(in crate::input) fn new(window: Window<'a>) -> Self {
        Self { window, array_line: None }
    }

    fn cut_value(&mut self, block: &mut Block) -> io::Result<()> {
        let (start, line) = (block.bytes.len(), self.window.line);
        loop {
            if let Some(len) = copy_value(self.window.rest(), &mut block.bytes) {
                block.records.push((line, start..block.bytes.len()));
                self.window.advance(len);
                return Ok(());
            }
            block.bytes.truncate(start);
            if !self.window.grow()? {
                block.reject(line, "this value is never closed, so the file ends here".into());
                self.window.advance(self.window.rest().len());
                self.array_line = None;
                return Ok(());
            }
        }
    }
}

impl Cutter for Values<'_> {
    fn cut(&mut self, block: &mut Block) -> io::Result<bool> {
        block.start(Shape::Json);
        while block.bytes.len() < READ_BYTES {
            match self.window.skip(|byte| byte == b',' || byte.is_ascii_whitespace())? {
                None => {
                    if let Some(line) = self.array_line.take() {
                        block.reject(
                            line,
                            "the array is never closed: the file is cut short".into(),
                        );
                    }
                    break;
                }
                Some(b'[') if self.array_line.is_none() => self.array_line = Some(self.window.line),
                Some(b']') if self.array_line.is_some() => self.array_line = None,
                Some(_) => {
                    self.cut_value(block)?;
                    continue;
                }
            }
            self.window.advance(1);
        }
        Ok(!block.is_empty())
    }
}

/// Copies the value that `text` starts with onto one line, and returns its length if it ends.
fn copy_value(text: &[u8], out: &mut Vec<u8>) -> Option<usize> {
    let (mut at, mut copied, mut depth) = (0, 0, 0_usize);
    loop {
        let byte = *text.get(at)?;
        if depth == 0 && at > 0 && matches!(byte, b',' | b']' | b'{' | b'\r' | b'\n') {
            break;
        }
        at += 1;
        match byte {
            b'"' => at += string_len(&text[at..])?,
            b'{' | b'[' => depth += 1,
            b'}' | b']' if depth <= 1 => break,
            b'}' | b']' => depth -= 1,
            b'\r' | b'\n' => {
                out.extend_from_slice(&text[copied..at - 1]);
                out.push(b' ');
                at = text.len() - text[at..].trim_ascii_start().len();
                copied = at;
            }
            _ => {}
        }
    }
    out.extend_from_slice(&text[copied..at]);
    Some(at)
}

/// The length of a string after its opening quote. One that lacks the other ends with its line.
fn string_len(text: &[u8]) -> Option<usize> {
    let mut at = 0;
    loop {
        at += memchr::memchr3(b'"', b'\\', b'\n', text.get(at..)?)? + 1;
        if text[at - 1] != b'\\' {
            return Some(at);
        }
        at += 1;
    }
}
