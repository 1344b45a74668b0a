//! TREC documents: `<DOC>` elements, each with a `<DOCNO>` and text in any other tags.

use std::io;

use nostos_engine::{Error, Result};

use super::format::starts_with;
use super::json::push_text;
use super::page::html;
use super::window::{READ_BYTES, Window};
use super::{Block, Cutter, Shape};

const OPEN: &str = "<DOC>";
const CLOSE: &str = "</DOC>";

pub(super) struct Documents<'a>(pub Window<'a>);

impl Cutter for Documents<'_> {
    fn cut(&mut self, block: &mut Block) -> io::Result<bool> {
        let window = &mut self.0;
        block.start(Shape::Trec);
        while block.bytes.len() < READ_BYTES && window.skip(|b| b.is_ascii_whitespace())?.is_some()
        {
            let len = loop {
                match record_len(window.rest()) {
                    Some(len) => break len,
                    None if window.grow()? => {}
                    None => break window.rest().len(),
                }
            };
            let start = block.bytes.len();
            block.bytes.extend_from_slice(&window.rest()[..len]);
            block.records.push((window.line, start..start + len));
            window.advance(len);
        }
        Ok(!block.is_empty())
    }
}

/// A record ends after its closing tag or, if that is missing, before the next one.
fn record_len(text: &[u8]) -> Option<usize> {
    memchr::memchr_iter(b'<', text).find_map(|at| match &text[at..] {
        tag if starts_with(tag, CLOSE) => Some(at + CLOSE.len()),
        tag if starts_with(tag, OPEN) && at > 0 && text[at - 1] == b'\n' => Some(at),
        _ => None,
    })
}

/// Where `tag` first is in `text`, in any case.
pub(crate) fn find_tag(text: &str, tag: &str) -> Option<usize> {
    let text = text.as_bytes();
    memchr::memchr_iter(b'<', text).find(|&at| starts_with(&text[at..], tag))
}

/// Removes the first element `name`, and returns its content.
fn take_element(text: &mut String, name: &str) -> Option<String> {
    let start = find_tag(text, &format!("<{name}>"))?;
    let end = start + find_tag(&text[start..], &format!("</{name}>"))?;
    let content = text[start + name.len() + "<>".len()..end].trim().to_owned();
    text.replace_range(start..end + name.len() + "</>".len(), " ");
    Some(content)
}

/// Writes the members `id`, `title` and `text`.
pub(super) fn write(record: &str, json: &mut Vec<u8>) -> Result<()> {
    let refuse = |problem: &str| Error::InvalidDocument(problem.to_owned());
    let mut record = record.to_owned();
    if !starts_with(record.as_bytes(), OPEN) {
        return Err(refuse("this text is outside any <DOC>"));
    }
    find_tag(&record, CLOSE).ok_or_else(|| refuse("this <DOC> is never closed"))?;
    let id = take_element(&mut record, "DOCNO").filter(|id| !id.is_empty());
    push_text(json, "id", &id.ok_or_else(|| refuse("this <DOC> has no <DOCNO>"))?);
    for bookkeeping in ["DOCHDR", "DOCID", "DOCOLDNO"] {
        take_element(&mut record, bookkeeping);
    }
    let page = html::read(&record);
    push_text(json, "title", page.title().unwrap_or_default());
    push_text(json, "text", &page.body);
    Ok(())
}
