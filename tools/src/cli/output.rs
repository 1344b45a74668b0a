//! Printing, such that no stored text can drive the terminal.

use std::fmt::{self, Display, Write as _};
use std::io::{self, BufWriter, IsTerminal, StdoutLock, Write};

use indicatif::HumanCount;

/// Standard output, buffered.
pub(super) struct Output {
    stream: BufWriter<StdoutLock<'static>>,
    pub is_terminal: bool,
}

impl Output {
    pub fn new() -> Self {
        let stream = io::stdout().lock();
        Self {
            is_terminal: stream.is_terminal(),
            stream: BufWriter::with_capacity(64 << 10, stream),
        }
    }

    /// Prints JSON and a line end. For a terminal, control characters are spelled another way.
    pub fn json(&mut self, json: &[u8]) -> io::Result<()> {
        if !self.is_terminal {
            self.write_all(json)?;
            return self.write_all(b"\n");
        }
        // Valid JSON has the first three only between values, and the others only in strings.
        for c in String::from_utf8_lossy(json).chars() {
            match c {
                '\r' | '\n' | '\t' => write!(self, " ")?,
                c if is_command(c) => write!(self, "\\u{:04x}", u32::from(c))?,
                c => write!(self, "{c}")?,
            }
        }
        writeln!(self)
    }
}

impl Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.stream.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.stream.flush()
    }
}

/// Prints a line on standard error. If that is closed, there is no one to tell.
pub(super) fn note(message: impl Display) {
    let _ = io::stderr().write_all(format!("{}\n", Inert(&message.to_string())).as_bytes());
}

/// Text shown on one line, with its control characters as escapes.
pub(super) struct Inert<'a>(pub &'a str);

impl Display for Inert<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let mut shown = String::new();
        for c in self.0.chars() {
            if is_command(c) {
                write!(shown, "{}", c.escape_default())?;
            } else {
                shown.push(c);
            }
        }
        formatter.pad(&shown)
    }
}

/// Whether a terminal acts on `c`: a control character, or one that reorders the text after it.
fn is_command(c: char) -> bool {
    c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Such as "1 document" or "1,200 documents".
pub(super) fn counted(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", HumanCount(count), if count == 1 { "" } else { "s" })
}
