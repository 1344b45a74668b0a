//! The commands that change an index.

use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Instant;

use encoding_rs_io::DecodeReaderBytesBuilder;
use nostos_engine::Mapping;

use super::args::{Delete, Load, Target};
use super::console::Console;
use super::output::{Output, counted, note};
use crate::{Error, Location, Options, Result, Summary};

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

pub(super) fn add(arguments: &Load, output: &mut Output) -> Result<ExitCode> {
    let (Summary { documents, repeated, rejected, is_new }, seconds) =
        load(arguments, Location::add)?;
    if !is_new && arguments.mapping.is_some() {
        note("idxtool: the index exists and keeps its own mapping, so --mapping was not used");
    }
    let [added, replaced] = [documents, repeated].map(|count| counted(count, "document"));
    let bad = counted(rejected, "bad line");
    conclude(
        &format!("added {added} and replaced {replaced} in {seconds:.1} s; {bad}"),
        rejected == 0,
        output,
    )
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
    let mapping = arguments.mapping.as_deref().map(read_mapping).transpose()?.unwrap_or_default();
    let (location, started) = (Location::parse(&arguments.target.index)?, Instant::now());
    let console = Console::new(&location);
    let options = Options {
        mapping,
        id_field: arguments.id.clone(),
        observer: &console,
        ..Options::default()
    };
    let summary = console.finish(run(&location, &arguments.inputs, options))?;
    Ok((summary, started.elapsed().as_secs_f64()))
}

/// Prints a command's last line. A closed pipe must not turn a failure into a quiet end.
fn conclude(line: &str, is_success: bool, output: &mut Output) -> Result<ExitCode> {
    let printed = writeln!(output, "{line}").and_then(|()| output.flush());
    if is_success { Ok(printed.map(|()| ExitCode::SUCCESS)?) } else { Ok(ExitCode::FAILURE) }
}

fn read_mapping(path: &Path) -> Result<Mapping> {
    let read = || {
        let mut decoder = DecodeReaderBytesBuilder::new();
        let text = decoder.utf8_passthru(true).strip_bom(true).build(std::fs::File::open(path)?);
        let body = serde_json::from_reader(io::BufReader::new(text.take(MAX_MAPPING_BYTES)))?;
        Mapping::parse(&body).map_err(io::Error::other)
    };
    read().map_err(Error::input(path))
}
