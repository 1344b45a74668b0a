//! The unread start of an input, for readers whose records are not lines.

use std::io::{self, Read};

use nostos_engine::Document;

use super::source::Source;

/// The size of one read: small enough to be parsed while it is still in the processor's cache.
pub(super) const READ_BYTES: usize = 256 << 10;

/// The size of the first read, so that a small file needs little room.
const FIRST_READ_BYTES: usize = 16 << 10;

/// A buffer that grows until it holds a whole record, and counts the lines that it has passed.
pub(super) struct Window<'a> {
    source: Source<'a>,
    buffer: Vec<u8>,
    start: usize,
    is_after_return: bool,
    /// The line that [`Self::rest`] starts on, from 1.
    pub line: u64,
    /// Whether [`Self::rest`] is all that is left.
    pub is_at_end: bool,
}

impl<'a> Window<'a> {
    pub fn new(source: Source<'a>) -> Self {
        let buffer = Vec::new();
        Self { source, buffer, start: 0, is_after_return: false, line: 1, is_at_end: false }
    }

    pub fn rest(&self) -> &[u8] {
        &self.buffer[self.start..]
    }

    /// Passes `len` bytes. A line ends in LF, CRLF or CR.
    pub fn advance(&mut self, len: usize) {
        let passed = &self.buffer[self.start..][..len];
        for at in memchr::memchr2_iter(b'\n', b'\r', passed) {
            let before = at.checked_sub(1).map_or(self.is_after_return, |at| passed[at] == b'\r');
            self.line += u64::from(passed[at] == b'\r' || !before);
        }
        self.is_after_return = passed.last().map_or(self.is_after_return, |&last| last == b'\r');
        self.start += len;
    }

    /// Passes the bytes that `is_filler` picks, and returns the next one.
    pub fn skip(&mut self, is_filler: impl Fn(u8) -> bool) -> io::Result<Option<u8>> {
        loop {
            self.advance(self.rest().iter().take_while(|&&byte| is_filler(byte)).count());
            if !self.rest().is_empty() || !self.grow()? {
                return Ok(self.rest().first().copied());
            }
        }
    }

    /// Reads on. A long rest is doubled, so that scanning it anew each time takes linear time.
    /// False if it was at the end already.
    pub fn grow(&mut self) -> io::Result<bool> {
        if self.is_at_end {
            return Ok(false);
        }
        let room = if self.buffer.is_empty() { FIRST_READ_BYTES } else { READ_BYTES };
        self.buffer.drain(..std::mem::take(&mut self.start));
        let len = self.buffer.len();
        if len > Document::MAX_BYTES {
            let (line, limit) = (self.line, Document::MAX_BYTES);
            return Err(io::Error::other(format!(
                "the record on line {line} does not end within {limit} bytes"
            )));
        }
        if len >= FIRST_READ_BYTES {
            let wanted = len.max(room).min(Document::MAX_BYTES + 1 - len);
            let mut more = self.source.by_ref().take(wanted as u64);
            self.is_at_end = more.read_to_end(&mut self.buffer)? < wanted;
        } else {
            // One read, since a pipe may have no more to give for a long time.
            self.buffer.resize(len + room, 0);
            let read = self.source.read(&mut self.buffer[len..])?;
            self.buffer.truncate(len + read);
            self.is_at_end = read == 0;
        }
        Ok(true)
    }

    /// Reads on until the rest has `len` bytes, or is all that is left.
    pub fn fill(&mut self, len: usize) -> io::Result<&[u8]> {
        while self.rest().len() < len && self.grow()? {}
        Ok(self.rest())
    }

    /// The rest, and what follows it.
    pub fn into_source(mut self) -> Source<'a> {
        self.buffer.drain(..self.start);
        let rest = io::Cursor::new(self.buffer);
        if self.is_at_end { Box::new(rest) } else { Box::new(rest.chain(self.source)) }
    }
}
