//! Tells an input's format from its name and its first bytes.

use std::io;
use std::path::Path;

use serde::de::IgnoredAny;

use super::Format;
use super::window::{READ_BYTES, Window};

/// Files that people may take for data, and what to do with them.
const FOREIGN: [(&[u8], &str); 7] = [
    (super::vectors::NPY_MAGIC, "this is a NumPy array; give --format npy"),
    (
        b"PK\x03\x04",
        "this is a zip archive or an Office file; unpack it, or save it as CSV or HTML",
    ),
    (b"\xd0\xcf\x11\xe0", "this is an Office file; save it as CSV or HTML"),
    (b"%PDF-", "this is a PDF file; convert it to text"),
    (b"PAR1\x15", "this is a Parquet file; convert it to JSON Lines"),
    (b"\xfd7zXZ", "this is xz data; pipe it in through xzcat"),
    (b"BZh91AY", "this is bzip2 data; pipe it in through bzcat"),
];

/// A file's name in lower case, without the extension of its compression.
pub(super) fn plain_name(path: &Path) -> String {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let plain = [".gz", ".zst", ".zstd"].iter().find_map(|end| name.strip_suffix(end));
    plain.unwrap_or(&name).to_owned()
}

impl Format {
    pub(super) fn of_name(path: &Path) -> Option<Self> {
        Some(match plain_name(path).rsplit_once('.')?.1 {
            "jsonl" | "ndjson" => Self::Jsonl,
            "json" => Self::Json,
            "csv" => Self::Csv,
            "tsv" | "tab" => Self::Tsv,
            "html" | "htm" | "xhtml" => Self::Html,
            "md" | "markdown" | "mdx" => Self::Markdown,
            "txt" | "text" | "rst" | "adoc" => Self::Text,
            "trec" | "trectext" | "trecweb" => Self::Trec,
            "npy" | "npz" => Self::Npy,
            "fvecs" => Self::Fvecs,
            _ => return None,
        })
    }

    /// Whether a file of this format is one document.
    pub(super) fn is_page(self) -> bool {
        matches!(self, Self::Html | Self::Markdown | Self::Text)
    }

    /// Whether a file of this format is vectors, and no text.
    pub(super) fn is_vectors(self) -> bool {
        matches!(self, Self::Npy | Self::Fvecs)
    }

    /// The format of an input whose name suggests `named`. It waits for no more of a pipe of JSON
    /// Lines than the first line.
    pub(super) fn of_content(named: Option<Self>, window: &mut Window) -> io::Result<Self> {
        if let Some(format) = named.filter(|format| format.is_vectors()) {
            return Ok(format);
        }
        let is_enough = |head: &[u8]| head.len() >= READ_BYTES || first_line(head).is_some();
        while !is_enough(window.rest()) && window.grow()? {}
        let head = window.rest().trim_ascii_start();
        refuse_binary(head)?;
        let has = |byte| head.contains(&byte);
        Ok(match named {
            None | Some(Self::Text) if starts_with(head, "<doc>") => Self::Trec,
            None if starts_with(head, "<!doctype html") || starts_with(head, "<html") => Self::Html,
            None | Some(Self::Json | Self::Jsonl) if matches!(head, [b'[' | b'{', ..]) => {
                json_layout(window)?
            }
            Some(Self::Json) => Self::Jsonl,
            Some(named) => named,
            None if head.is_empty() || memchr::memmem::find(head, b"\n{").is_some() => Self::Jsonl,
            None if !head.starts_with(b"<") && b",;\t|".map(has).contains(&true) => Self::Csv,
            None => return Err(io::Error::other("the format is not known; name it with --format")),
        })
    }
}

pub(super) fn starts_with(text: &[u8], start: &str) -> bool {
    text.get(..start.len()).is_some_and(|head| head.eq_ignore_ascii_case(start.as_bytes()))
}

fn refuse_binary(head: &[u8]) -> io::Result<()> {
    let advice = match FOREIGN.iter().find(|(magic, _)| head.starts_with(magic)) {
        Some((_, advice)) => advice,
        None if head.get(257..262) == Some(b"ustar") => "this is a tar archive; unpack it",
        None if head.iter().take(64).filter(|&&byte| byte == 0).count() > 2 => {
            "this is not UTF-8 text; for UTF-16 without a byte-order mark, give --encoding utf-16le"
        }
        None => return Ok(()),
    };
    Err(io::Error::other(advice))
}

/// The first line that is not blank, and what follows it.
fn first_line(head: &[u8]) -> Option<(&[u8], &[u8])> {
    let head = head.trim_ascii_start();
    memchr::memchr(b'\n', head).map(|end| head.split_at(end))
}

/// Whether JSON is laid out in lines, even if the first of them is bad.
fn json_layout(window: &mut Window) -> io::Result<Format> {
    let is_array = window.rest().trim_ascii_start().starts_with(b"[");
    let is_whole = |line: &[u8]| serde_json::from_slice::<IgnoredAny>(line).is_ok();
    if !is_array && first_line(window.rest()).is_some_and(|(line, _)| is_whole(line)) {
        return Ok(Format::Jsonl);
    }
    let is_lines = match first_line(window.fill(READ_BYTES)?) {
        Some((line, rest)) => {
            rest.trim_ascii_start().starts_with(b"{") && (!is_array || is_whole(line))
        }
        None => !is_array && window.rest().len() >= READ_BYTES && !window.rest().contains(&b'\r'),
    };
    Ok(if is_lines { Format::Jsonl } else { Format::Json })
}
