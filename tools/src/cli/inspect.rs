//! `idxtool inspect`. It prints tables from the reply of `_inspect`, wherever that was made.

use std::io::Write;

use indicatif::{DecimalBytes, HumanCount};
use nostos_api::{Json, Object};

use super::args::Inspect;
use super::output::{Inert, Output, counted};
use crate::{Location, Result};

pub(super) fn run(arguments: &Inspect, output: &mut Output) -> Result<()> {
    let reply = Location::parse(&arguments.target.index)?.inspect(arguments.term.as_deref())?;
    match (arguments.json, &arguments.term) {
        (true, _) => Ok(output.json(&reply)?),
        (false, Some(_)) => print_postings(Object::body(&reply)?, output),
        (false, None) => print_index(Object::body(&reply)?, output),
    }
}

fn print_index(mut index: Object, output: &mut Output) -> Result<()> {
    let mut sizes = index.require("bytes")?.object()?;
    let total = sizes.require("total")?.count()?;
    let documents = counted(index.require("documents")?.count()?, "document");
    writeln!(output, "{documents}, {}", DecimalBytes(total))?;
    let fields = index.require("fields")?;
    print_table("field", &fields, "name", &["documents", "tokens", "terms"], output)?;
    print_table(
        "segment",
        &index.require("segments")?,
        "file",
        &["documents", "deleted", "bytes"],
        output,
    )?;
    writeln!(output, "\n{:<24} {:>15} {:>15}", "part", "bytes", "share")?;
    for part in sizes.members() {
        let bytes = part.count()?;
        let percent = 100.0 * bytes as f64 / total.max(1) as f64;
        let bytes = HumanCount(bytes).to_string();
        writeln!(output, "{:<24} {bytes:>15} {percent:>14.1}%", Inert(&part.name))?;
    }
    print_commonest(&fields, output)
}

fn print_commonest(fields: &Json, output: &mut Output) -> Result<()> {
    writeln!(output, "\n{:<24} commonest terms, and their documents", "field")?;
    for field in fields.items()? {
        let (mut field, mut terms) = (field.object()?, Vec::new());
        for common in field.require("commonest")?.items()? {
            let mut common = common.object()?;
            let (term, documents) =
                (common.require("term")?.text()?, common.require("documents")?.count()?);
            terms.push(format!("{:.30} ({})", Inert(&term), HumanCount(documents)));
        }
        if !terms.is_empty() {
            writeln!(
                output,
                "{:<24} {}",
                Inert(&field.require("name")?.text()?),
                terms.join(", ")
            )?;
        }
    }
    Ok(())
}

/// Prints a line for each of `rows`: its member `name`, and its `counts`.
fn print_table(
    title: &str,
    rows: &Json,
    name: &str,
    counts: &[&str],
    output: &mut Output,
) -> Result<()> {
    write!(output, "\n{title:<24}")?;
    counts.iter().try_for_each(|count| write!(output, " {count:>15}"))?;
    for row in rows.items()? {
        let mut row = row.object()?;
        write!(output, "\n{:<24}", Inert(&row.require(name)?.text()?))?;
        for count in counts {
            write!(output, " {:>15}", HumanCount(row.require(count)?.count()?).to_string())?;
        }
    }
    Ok(writeln!(output)?)
}

fn print_postings(mut term: Object, output: &mut Output) -> Result<()> {
    let (field, text) = (term.require("field")?.text()?, term.require("term")?.text()?);
    let documents = counted(term.require("documents")?.count()?, "document");
    writeln!(output, "{}:{} is in {documents}", Inert(&field), Inert(&text))?;
    let postings = term.require("postings")?.items()?;
    let weight = postings.first().and_then(|first| first.object().ok()?.take("weight"));
    let last = if weight.is_some() { "weight" } else { "positions" };
    writeln!(output, "{:<24} {:>9}  {last}", "id", "frequency")?;
    for posting in postings {
        let mut posting = posting.object()?;
        let (id, frequency) = (posting.require("id")?.text()?, posting.require("frequency")?);
        let positions = posting.require(last)?.raw.trim_matches(['[', ']']);
        writeln!(
            output,
            "{:<24} {:>9}  {}",
            Inert(&id),
            frequency.count::<u32>()?,
            Inert(positions)
        )?;
    }
    Ok(())
}
