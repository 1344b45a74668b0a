//! `nostosd`, the Nostos search daemon.

use std::process::ExitCode;

use clap::Parser;
use nostos_server::LogFormat;

#[global_allocator]
static ALLOCATOR: nostos_allocator::Allocator = nostos_allocator::frugal();

fn main() -> ExitCode {
    let config = nostos_server::Config::parse();
    let log = tracing_subscriber::fmt().with_target(false).with_writer(std::io::stderr);
    // A log that no one reads any more must not stop the daemon.
    let log = log.log_internal_errors(false).with_max_level(config.log_level);
    match config.log_format {
        LogFormat::Text => log.init(),
        LogFormat::Json => log.json().flatten_event(true).init(),
    }
    match nostos_server::run(config) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            tracing::error!("{error}");
            ExitCode::FAILURE
        }
    }
}
