//! JSON Lines: one object on each line that is not blank.

use std::io::{self, Read};
use std::ops::Range;

use nostos_engine::Document;

use crate::input::window::READ_BYTES;
use crate::input::{Block, Cutter, Shape};

/// Cuts a text into blocks of whole lines.
pub(crate) struct Lines<R> {
    source: R,
    /// Its first `filled` bytes are the start of a line. It is swapped with the block's.
    buffer: Vec<u8>,
    filled: usize,
    /// Whether that line is past the limit, and its bytes are being dropped.
    is_too_long: bool,
    is_at_end: bool,
    /// The number of the last line that was cut.
    line: u64,
}

impl<R: Read> Lines<R> {
    pub fn new(source: R) -> Self {
        let buffer = Vec::new();
        Self { source, buffer, filled: 0, is_too_long: false, is_at_end: false, line: 0 }
    }

    /// Reads until the buffer holds a whole line, and returns the end of its last one.
    fn read_line_end(&mut self) -> io::Result<Option<usize>> {
        while !self.is_at_end {
            if self.filled > Document::MAX_BYTES + "\r".len() {
                (self.filled, self.is_too_long) = (0, true);
            }
            let start = self.filled;
            let room = &mut grow(&mut self.buffer, start + READ_BYTES)[start..][..READ_BYTES];
            let mut len = self.source.read(room)?;
            if len == 0 {
                (room[0], len, self.is_at_end) = (b'\n', 1, true);
            }
            self.filled += len;
            if let Some(last) = memchr::memrchr(b'\n', &room[..len]) {
                return Ok(Some(start + last + 1));
            }
        }
        Ok(None)
    }
}

impl<R: Read + Send> Cutter for Lines<R> {
    fn cut(&mut self, block: &mut Block) -> io::Result<bool> {
        let Some(end) = self.read_line_end()? else { return Ok(false) };
        std::mem::swap(&mut self.buffer, &mut block.bytes);
        let rest = &block.bytes[end..self.filled];
        self.filled = rest.len();
        grow(&mut self.buffer, rest.len())[..rest.len()].copy_from_slice(rest);

        block.records.clear();
        block.shape = Shape::Json;
        let mut start = 0;
        for line_end in memchr::memchr_iter(b'\n', &block.bytes[..end]) {
            self.line += 1;
            let content = trim(&block.bytes, start..line_end);
            if std::mem::take(&mut self.is_too_long) {
                let reason = format!("the line is longer than {} bytes", Document::MAX_BYTES);
                block.rejects.push((self.line, reason));
            } else if !content.is_empty() {
                block.records.push((self.line, content));
            }
            start = line_end + 1;
        }
        Ok(true)
    }
}

fn grow(buffer: &mut Vec<u8>, len: usize) -> &mut [u8] {
    buffer.resize(buffer.len().max(len), 0);
    buffer
}

/// A line without the space around it, and without the byte-order mark of a concatenated file.
fn trim(bytes: &[u8], line: Range<usize>) -> Range<usize> {
    let whole = &bytes[line.clone()];
    let rest = whole.strip_prefix("\u{feff}".as_bytes()).unwrap_or(whole).trim_ascii_start();
    let start = line.end - rest.len();
    start..start + rest.trim_ascii_end().len()
}
