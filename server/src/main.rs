//! `nostosd`, the Nostos search daemon.

use std::process::ExitCode;

use clap::Parser;
use nostos_server::LogFormat;
use tracing::Level;
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::prelude::*;

#[global_allocator]
static ALLOCATOR: nostos_allocator::Allocator = nostos_allocator::frugal();

fn main() -> ExitCode {
    let config = nostos_server::Config::parse();
    let log = tracing_subscriber::fmt().with_target(false).with_writer(std::io::stderr);
    // A log that no one reads any more must not stop the daemon.
    let log = log.log_internal_errors(false).with_max_level(config.log_level);
    // Raft tells of each message, and of each failed call to a node that is down.
    let raft = LevelFilter::from(Some(config.log_level).filter(|&level| level == Level::TRACE));
    let targets = Targets::new().with_default(config.log_level).with_target("openraft", raft);
    match config.log_format {
        LogFormat::Text => log.finish().with(targets).init(),
        LogFormat::Json => log.json().flatten_event(true).finish().with(targets).init(),
    }
    match nostos_server::run(config) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            tracing::error!("{error}");
            ExitCode::FAILURE
        }
    }
}
