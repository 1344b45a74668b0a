//! The command line: it reads the arguments, calls the library and prints.

mod args;
mod change;
mod cluster;
mod console;
mod experiment;
mod inspect;
mod output;
mod reduce;
mod search;

use std::io::{ErrorKind, Write};
use std::process::ExitCode;

use clap::{CommandFactory, Parser};

use crate::{Error, Location, Result};
use args::{Arguments, Command};
use output::{Output, counted, note};

/// Runs the command that the process's arguments name.
pub fn main() -> ExitCode {
    let mut output = Output::new();
    match run(Arguments::parse().command, &mut output) {
        Ok(status) => status,
        // The reader, such as `head`, has all that it wants.
        Err(Error::Output(cause)) if cause.kind() == ErrorKind::BrokenPipe => ExitCode::SUCCESS,
        Err(error) => {
            note(format_args!("idxtool: {error}"));
            ExitCode::FAILURE
        }
    }
}

fn run(command: Command, output: &mut Output) -> Result<ExitCode> {
    match command {
        Command::Build(arguments) => return change::build(&arguments, output),
        Command::Add(arguments) => return change::add(&arguments, output),
        Command::Delete(arguments) => return change::delete(&arguments, output),
        Command::Compact(target) => return change::compact(&target, output),
        Command::Export(target) => Location::parse(&target.index)?.export(|lines| {
            let mut lines = lines.split(|&byte| byte == b'\n').filter(|line| !line.is_empty());
            Ok(lines.try_for_each(|line| output.json(line))?)
        })?,
        Command::Convert(arguments) => return change::convert(&arguments, output),
        Command::Reduce(arguments) => reduce::run(&arguments, output)?,
        Command::Run(arguments) => experiment::run(&arguments, output)?,
        Command::Eval(arguments) => experiment::eval(&arguments, output)?,
        Command::Cluster(command) => return cluster::run(&command, output),
        Command::Completions { shell } => {
            // The generator panics on a closed pipe, so it writes to memory.
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), "idxtool", &mut script);
            output.write_all(&script)?;
        }
        Command::Search(arguments) => search::run(&arguments, output)?,
        Command::Inspect(arguments) => inspect::run(&arguments, output)?,
        Command::Verify(target) => {
            let documents = Location::parse(&target.index)?.verify()?;
            writeln!(output, "ok: {}", counted(documents, "document"))?;
        }
    }
    output.flush()?;
    Ok(ExitCode::SUCCESS)
}
