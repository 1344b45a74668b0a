//! Files that are one document each: HTML, Markdown and plain text.

mod front_matter;
pub(super) mod html;
mod tags;

use std::io::{self, Read};

use nostos_engine::{Document, Error, Result};
use pulldown_cmark::{Options, Parser};

use super::json::{push_comma, push_key, push_string, push_text};
use super::source::Source;
use super::{Block, Cutter, Format, Shape};

/// A longer first line of plain text is prose, and no title.
const MAX_TITLE_CHARS: usize = 120;

/// What a reader sees of a page.
#[derive(Default)]
pub(super) struct Page {
    title: String,
    description: String,
    /// One on each line.
    headings: String,
    pub body: String,
}

impl Page {
    /// The stated title, or else the first heading.
    pub fn title(&self) -> Option<&str> {
        self.title.lines().chain(self.headings.lines()).next()
    }
}

/// Hands over a whole file as one record.
pub(super) struct Whole<'a>(pub Option<(Source<'a>, Shape)>);

impl Cutter for Whole<'_> {
    fn cut(&mut self, block: &mut Block) -> io::Result<bool> {
        let Some((source, shape)) = self.0.take() else { return Ok(false) };
        block.start(shape);
        match source.take(Document::MAX_BYTES as u64 + 1).read_to_end(&mut block.bytes)? {
            len @ ..=Document::MAX_BYTES => block.records.push((1, 0..len)),
            _ => block.reject(1, format!("the page is longer than {} bytes", Document::MAX_BYTES)),
        }
        Ok(true)
    }
}

/// Writes the members `title`, `path`, `headings` and `body`, and those of the front matter.
pub(super) fn write(format: Format, path: &str, text: &str, json: &mut Vec<u8>) -> Result<()> {
    let text = match text.contains('\r') {
        true => &text.replace("\r\n", "\n").replace('\r', "\n"),
        false => text,
    };
    let (fields, text) = match format {
        Format::Text => (Vec::new(), text),
        _ => front_matter::split(text).map_err(Error::InvalidDocument)?,
    };
    let page = match format {
        Format::Html => html::read(text),
        Format::Markdown => markdown(text),
        _ => plain(text),
    };
    let is_stated = |name: &str| fields.iter().any(|(key, _)| key == name);
    if !is_stated("title") {
        let file_name = path.rsplit('/').next().unwrap_or(path);
        push_text(json, "title", page.title().unwrap_or(file_name));
    }
    push_text(json, "path", path);
    if !is_stated("description") {
        push_text(json, "description", &page.description);
    }
    for (key, value) in &fields {
        push_key(json, key);
        json.extend(value);
    }
    if !page.headings.is_empty() {
        push_key(json, "headings");
        json.push(b'[');
        for heading in page.headings.lines() {
            push_comma(json);
            push_string(json, heading);
        }
        json.push(b']');
    }
    push_key(json, "body");
    push_string(json, &page.body);
    Ok(())
}

/// Markdown may hold any HTML, so it is read as the page that it becomes.
fn markdown(text: &str) -> Page {
    let options = Options::ENABLE_TABLES
        | Options::ENABLE_FOOTNOTES
        | Options::ENABLE_STRIKETHROUGH
        | Options::ENABLE_TASKLISTS
        | Options::ENABLE_GFM;
    let mut rendered = String::from("<main>");
    pulldown_cmark::html::push_html(&mut rendered, Parser::new_ext(text, options));
    html::read(&rendered)
}

fn plain(text: &str) -> Page {
    let first = text.lines().find(|line| line.chars().any(char::is_alphanumeric));
    let title = first.map(str::trim).filter(|line| line.chars().nth(MAX_TITLE_CHARS).is_none());
    Page { title: title.unwrap_or_default().into(), body: text.trim().into(), ..Page::default() }
}
