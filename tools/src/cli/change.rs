//! The commands that change an index.

use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Instant;

use nostos_engine::Mapping;

use super::args::{Add, Delete, Inputs, Load, Target};
use super::console::{Console, Notes};
use super::output::{Output, counted, note};
use crate::{Error, Location, Observer, Options, Result, Summary};

/// The largest mapping file.
const MAX_MAPPING_BYTES: u64 = 8 << 20;

pub(super) fn build(arguments: &Load, output: &mut Output) -> Result<ExitCode> {
    let (Summary { documents, repeated, rejected, .. }, seconds) =
        load(arguments, Location::build)?;
    let (documents, repeated) = (counted(documents, "document"), counted(repeated, "repeated id"));
    let bad = counted(rejected, "bad line");
    conclude(
        &format!("indexed {documents} in {seconds:.1} s; {repeated}, {bad}"),
        rejected == 0,
        output,
    )
}

pub(super) fn add(Add { sync, load: arguments }: &Add, output: &mut Output) -> Result<ExitCode> {
    let (summary, seconds) = load(arguments, if *sync { Location::sync } else { Location::add })?;
    if !summary.is_new && arguments.input.mapping.is_some() {
        note("idxtool: the index exists and keeps its own mapping, so --mapping was not used");
    }
    let [added, replaced, removed, unchanged] =
        [summary.documents, summary.repeated, summary.removed, summary.unchanged]
            .map(|count| counted(count, "document"));
    let done = match sync {
        true => format!(
            "added {added}, replaced {replaced} and removed {removed} in {seconds:.1} s; {unchanged} unchanged,"
        ),
        false => format!("added {added} and replaced {replaced} in {seconds:.1} s;"),
    };
    conclude(
        &format!("{done} {}", counted(summary.rejected, "bad line")),
        summary.rejected == 0,
        output,
    )
}

/// Shows what a load would do, and changes nothing.
pub(super) fn convert(arguments: &Inputs, output: &mut Output) -> Result<ExitCode> {
    let mut line = Vec::new();
    let rejected =
        crate::convert(&arguments.inputs, &options(arguments, &Notes)?, |id, source| {
            line.clear();
            let members = source.trim_ascii_start()[1..].trim_ascii_start();
            let comma = if members.starts_with('}') { "" } else { "," };
            write!(line, r#"{{"_id":{}{comma}{members}"#, serde_json::Value::from(id))?;
            Ok(output.json(&line)?)
        })?;
    output.flush()?;
    Ok(if rejected == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

pub(super) fn delete(arguments: &Delete, output: &mut Output) -> Result<ExitCode> {
    let location = Location::parse(&arguments.target.index)?;
    let console = Console::new(&location);
    let found = console.finish(location.delete(&arguments.ids, &console))?;
    for (id, _) in arguments.ids.iter().zip(&found).filter(|(_, is_found)| !**is_found) {
        note(format_args!("idxtool: no document has the id {id:?}"));
    }
    let deleted = found.iter().filter(|is_found| **is_found).count();
    conclude(
        &format!("deleted {}", counted(deleted as u64, "document")),
        deleted == found.len(),
        output,
    )
}

pub(super) fn compact(target: &Target, output: &mut Output) -> Result<ExitCode> {
    let (location, started) = (Location::parse(&target.index)?, Instant::now());
    let console = Console::new(&location);
    console.finish(location.compact(&console))?;
    conclude(&format!("compacted in {:.1} s", started.elapsed().as_secs_f64()), true, output)
}

/// Runs a load, and says how many seconds it took.
fn load(
    arguments: &Load,
    run: fn(&Location, &[PathBuf], Options) -> Result<Summary>,
) -> Result<(Summary, f64)> {
    let (location, started) = (Location::parse(&arguments.target.index)?, Instant::now());
    let console = Console::new(&location);
    let options = options(&arguments.input, &console)?;
    let summary = console.finish(run(&location, &arguments.input.inputs, options))?;
    Ok((summary, started.elapsed().as_secs_f64()))
}

fn options<'a>(arguments: &Inputs, observer: &'a dyn Observer) -> Result<Options<'a>> {
    Ok(Options {
        mapping: arguments.mapping.as_deref().map(read_mapping).transpose()?.unwrap_or_default(),
        id_field: arguments.id.clone(),
        reading: arguments.reading.clone(),
        observer,
        ..Options::default()
    })
}

/// Prints a command's last line. A closed pipe must not turn a failure into a quiet end.
fn conclude(line: &str, is_success: bool, output: &mut Output) -> Result<ExitCode> {
    let printed = writeln!(output, "{line}").and_then(|()| output.flush());
    if is_success { Ok(printed.map(|()| ExitCode::SUCCESS)?) } else { Ok(ExitCode::FAILURE) }
}

fn read_mapping(path: &Path) -> Result<Mapping> {
    let read = || {
        let text = crate::input::open_text(path, None)?;
        let body = serde_json::from_reader(io::BufReader::new(text.take(MAX_MAPPING_BYTES)))?;
        Mapping::parse(&body).map_err(io::Error::other)
    };
    read().map_err(Error::input(path))
}
