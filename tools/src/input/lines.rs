//! JSON Lines: one object on each line that is not blank.

use std::io::{self, Read};
use std::ops::Range;

use nostos_engine::{Document, Error, Result};

use super::Block;

/// The size of one read: small enough to be parsed while it is still in the processor's cache.
const READ_BYTES: usize = 256 << 10;

/// Cuts a text into blocks of whole lines.
pub(super) struct Lines<R> {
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

    /// Fills `block` with the next lines. False at the end.
    pub fn cut(&mut self, block: &mut Block) -> io::Result<bool> {
        let Some(end) = self.read_line_end()? else { return Ok(false) };
        std::mem::swap(&mut self.buffer, &mut block.bytes);
        let rest = &block.bytes[end..self.filled];
        self.filled = rest.len();
        grow(&mut self.buffer, rest.len())[..rest.len()].copy_from_slice(rest);

        block.records.clear();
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

/// Parses one line.
pub(super) fn document(line: &[u8]) -> Result<Document<'_>> {
    let text = simdutf8::compat::from_utf8(line).map_err(|error| {
        let (byte, column) = (line[error.valid_up_to()], error.valid_up_to() + 1);
        Error::InvalidDocument(format!("byte {byte:#04x} at column {column} is not UTF-8"))
    });
    text.and_then(Document::parse).map_err(|error| match advice(line) {
        Some(advice) => Error::InvalidDocument(format!("{error}; {advice}")),
        None => error,
    })
}

/// What to do about a bad line, where its cause is a common one.
#[cold]
fn advice(line: &[u8]) -> Option<&'static str> {
    let has = |text: &str| memchr::memmem::find(line, text.as_bytes()).is_some();
    Some(match line {
        [0x1f, 0x8b, ..] | [0x28, 0xb5, 0x2f, 0xfd, ..] => "decompress the file first",
        [0, ..] | [_, 0, ..] => "UTF-16 needs a byte-order mark",
        _ if str::from_utf8(line).is_err() => "save the file as UTF-8",
        [b'[', ..] => "for a JSON array, pipe it through jq -c '.[]'",
        b"{" => "each document has to be on one line, as jq -c prints it",
        _ if has("}\r{") => "lines have to end in LF or CRLF, not in CR alone",
        _ if has(": NaN") || has("Infinity") => "JSON has no NaN or Infinity, so write null",
        _ => return None,
    })
}
