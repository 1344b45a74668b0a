//! The command line: it reads the arguments, calls the library and prints.

mod args;
mod inspect;
mod load;
mod output;
mod search;

use std::io::{ErrorKind, Write};
use std::process::ExitCode;

use clap::Parser;

use crate::{Error, Location, Result};
use args::{Arguments, Command};
use output::{Output, counted, note};

/// Runs the command that the process's arguments name.
pub fn main() -> ExitCode {
    let mut output = Output::new();
    let result = run(Arguments::parse().command, &mut output);
    match result.and_then(|status| Ok(output.flush().map(|()| status)?)) {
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
        Command::Build(arguments) => return load::build(&arguments, output),
        Command::Search(arguments) => search::run(&arguments, output)?,
        Command::Inspect(arguments) => inspect::run(&arguments, output)?,
        Command::Verify(target) => {
            let documents = Location::parse(&target.index)?.verify()?;
            writeln!(output, "ok: {}", counted(documents, "document"))?;
        }
    }
    Ok(ExitCode::SUCCESS)
}
