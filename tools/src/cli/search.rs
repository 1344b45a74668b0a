//! `idxtool search`. It prints from the reply of `_search`, wherever that was made.

use std::io::Write;

use nostos_api::{Json, Object};

use super::args::Search;
use super::output::{Inert, Output, counted, note};
use crate::{Location, Result};

/// How many characters of a field are shown, and how many fields.
const FIELD_CHARS: usize = 160;
const FIELDS: usize = 4;

pub(super) fn run(arguments: &Search, output: &mut Output) -> Result<()> {
    let query = serde_json::json!({ "search_box": { "query": arguments.query } });
    let body = serde_json::json!({ "query": query, "size": arguments.k });
    let reply = Location::parse(&arguments.target.index)?.search(&body.to_string())?;
    if arguments.json {
        return Ok(output.json(&reply)?);
    }
    let mut found = Object::body(&reply)?.require("hits")?.object()?;
    let hits = found.require("hits")?.items()?;
    for hit in &hits {
        print_hit(hit.object()?, output)?;
    }
    output.flush()?;
    let mut total = found.require("total")?.object()?;
    let more = if total.require("relation")?.text()? == "gte" { "over " } else { "" };
    let total = counted(total.require("value")?.count()?, "matching document");
    note(format_args!("{} of {more}{total}", hits.len()));
    Ok(())
}

fn print_hit(mut hit: Object, output: &mut Output) -> Result<()> {
    let id = hit.require("_id")?.text()?;
    writeln!(output, "{:.4}  {}", hit.require("_score")?.float()?, Inert(&id))?;
    let Some(source) = hit.get("_source", Json::object)? else { return Ok(()) };
    let fields = source.members().iter().filter(|field| field.raw != "null");
    let texts = fields.map(|field| (&field.name, field.text().unwrap_or(field.raw.into())));
    for (name, text) in texts.filter(|(_, text)| *text != id).take(FIELDS) {
        writeln!(output, "    {:.40}: {}", Inert(name), Inert(&excerpt(&text)))?;
    }
    Ok(())
}

/// The start of `text`, on one line.
fn excerpt(text: &str) -> String {
    let words = text.split_whitespace().flat_map(|word| [' '].into_iter().chain(word.chars()));
    let mut chars = words.skip(1);
    let start: String = chars.by_ref().take(FIELD_CHARS).collect();
    if chars.next().is_some() { start + "…" } else { start }
}
