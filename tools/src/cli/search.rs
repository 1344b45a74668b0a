//! `idxtool search`. It prints from the reply of `_search`, wherever that was made.

use std::io::{self, Write};

use clap::ColorChoice;
use nostos_api::{Json, Object};
use nostos_engine::{Fragment, FragmentOptions, Highlighter, Mapping, Query};

use super::args::Search;
use super::output::{Inert, Output, counted, note};
use crate::{Location, Result};

/// About how many characters of a field are shown.
const FIELD_CHARS: usize = 160;

/// How many fields are shown under a title, and how many without one.
const FIELDS_WITH_TITLE: usize = 2;
const FIELDS: usize = 4;

/// The fields that may hold a title.
const TITLES: [&str; 2] = ["title", "name"];

/// Parameters of the terminal's "select graphic rendition".
const PLAIN: &str = "";
const BOLD: &str = "1";
const FAINT: &str = "2";
const MATCH: &str = "1;33";

pub(super) fn run(arguments: &Search, output: &mut Output) -> Result<()> {
    let query = serde_json::json!({ "search_box": { "query": arguments.query } });
    let body = serde_json::json!({ "query": query, "size": arguments.k });
    let location = Location::parse(&arguments.target.index)?;
    let reply = location.search(&body.to_string())?;
    if arguments.json {
        return Ok(output.json(&reply)?);
    }
    let is_set = |name, test: fn(&str) -> bool| std::env::var(name).is_ok_and(|value| test(&value));
    let is_unwanted =
        is_set("NO_COLOR", |text| !text.is_empty()) || is_set("TERM", |text| text == "dumb");
    let has_colour = match arguments.color {
        ColorChoice::Auto => output.is_terminal && !is_unwanted,
        choice => choice == ColorChoice::Always,
    };
    let mapping = location.mapping()?;
    let query = Query::search_box(&mapping, &arguments.query);
    let mut printer = Printer { mapping, query, has_colour, output };
    let mut found = Object::body(&reply)?.require("hits")?.object()?;
    let hits = found.require("hits")?.items()?;
    for hit in &hits {
        printer.hit(hit.object()?)?;
    }
    output.flush()?;
    let mut total = found.require("total")?.object()?;
    let more = if total.require("relation")?.text()? == "gte" { "over " } else { "" };
    let total = counted(total.require("value")?.count()?, "matching document");
    note(format_args!("{} of {more}{total}", hits.len()));
    Ok(())
}

struct Printer<'a> {
    mapping: Mapping,
    query: Query,
    has_colour: bool,
    output: &'a mut Output,
}

/// A field's text, and the part of it to show.
struct Snippet {
    field: String,
    text: String,
    fragment: Fragment,
}

impl Printer<'_> {
    fn hit(&mut self, mut hit: Object) -> Result<()> {
        let (id, mut values) = (hit.require("_id")?.text()?, Vec::new());
        if let Some(source) = hit.take("_source") {
            flatten(&source, "", &mut values)?;
        }
        let mut snippets: Vec<_> = values.into_iter().map(|value| self.snippet(value)).collect();
        let titled = |name: &&str| snippets.iter().position(|s| s.field.eq_ignore_ascii_case(name));
        let title = TITLES.iter().find_map(titled).map(|at| snippets.remove(at));
        self.paint(FAINT, &format!("{:.4}", hit.require("_score")?.float()?))?;
        write!(self.output, "  {}", Inert(&id))?;
        if let Some(title) = &title {
            write!(self.output, "  ")?;
            self.fragment(title, BOLD)?;
        }
        writeln!(self.output)?;

        // A page's body holds its headings, and says more than its front matter.
        let is_page = title.is_some() && snippets.iter().any(|snippet| snippet.field == "body");
        snippets.retain(|Snippet { field, text, fragment }| {
            let is_aside = field == "headings" || (field != "body" && fragment.matches.is_empty());
            *text != id && !(is_page && is_aside)
        });
        snippets.sort_by_key(|snippet| snippet.fragment.matches.is_empty());
        for snippet in
            snippets.iter().take(if title.is_some() { FIELDS_WITH_TITLE } else { FIELDS })
        {
            self.paint(FAINT, &format!("    {:.40}: ", snippet.field))?;
            self.fragment(snippet, PLAIN)?;
            writeln!(self.output)?;
        }
        Ok(())
    }

    fn snippet(&self, (field, text): (String, String)) -> Snippet {
        let is_short = text.chars().nth(FIELD_CHARS).is_none();
        let options = FragmentOptions { size: FIELD_CHARS, count: usize::from(!is_short) };
        let best =
            Highlighter::new(&self.mapping, &self.query, &field).fragments(&text, options).pop();
        let fragment = best.unwrap_or_else(|| Fragment::opening(&text, FIELD_CHARS));
        Snippet { field, text, fragment }
    }

    fn fragment(
        &mut self,
        Snippet { text, fragment, .. }: &Snippet,
        style: &str,
    ) -> io::Result<()> {
        let dots = |left_out: &str| if left_out.trim().is_empty() { "" } else { "…" };
        self.paint(style, dots(&text[..fragment.range.start]))?;
        // A fragment ends with a word, however long that is.
        let (mut room, mut end) = (3 * FIELD_CHARS, fragment.range.start);
        for (piece, is_match) in fragment.pieces(text) {
            let mut shown = String::new();
            for c in piece.chars().take(room) {
                (room, end) = (room - 1, end + c.len_utf8());
                if !(c.is_whitespace() && shown.ends_with(' ')) {
                    shown.push(if c.is_whitespace() { ' ' } else { c });
                }
            }
            self.paint(if is_match { MATCH } else { style }, &shown)?;
        }
        self.paint(style, dots(&text[end..]))
    }

    fn paint(&mut self, style: &str, text: &str) -> io::Result<()> {
        match self.has_colour && style != PLAIN && !text.is_empty() {
            true => write!(self.output, "\x1b[{style}m{}\x1b[0m", Inert(text)),
            false => write!(self.output, "{}", Inert(text)),
        }
    }
}

/// Lists each value with its dotted path. The values of an array become one text.
fn flatten(value: &Json, path: &str, values: &mut Vec<(String, String)>) -> Result<()> {
    if value.is_object() {
        let dot = if path.is_empty() { "" } else { "." };
        for member in value.object()?.members() {
            flatten(member, &format!("{path}{dot}{}", member.name), values)?;
        }
    } else if value.is_array() {
        value.items()?.iter().try_for_each(|item| flatten(item, path, values))?;
    } else if value.raw != "null" && value.raw != "\"\"" {
        let text = value.text().unwrap_or(value.raw.into());
        match values.last_mut().filter(|(last, _)| last == path) {
            Some((_, joined)) => joined.extend([", ", &text]),
            None => values.push((path.to_owned(), text.into_owned())),
        }
    }
    Ok(())
}
