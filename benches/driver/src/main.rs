//! Nostos in the race, through the engine's public API with its default settings.
//!
//! `index CORPUS DIR` builds an index, and `serve DIR` answers one `COMMAND<TAB>query` per line.

mod index;
mod serve;

use std::process::ExitCode;

use nostos_engine::disk::SystemDisk;

#[global_allocator]
static ALLOCATOR: nostos_allocator::Allocator = nostos_allocator::reusing();

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let result = match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["index", corpus, folder] => index::index(corpus, folder),
        ["index", corpus, folder, "--fragments", docs] => index::fragments(corpus, folder, docs),
        ["serve", folder] => serve::serve(&SystemDisk::default(), folder),
["serve", folder, io, memory] => serve::budgeted(io, memory).and_then(|disk| serve::serve(&disk, folder)),
        _ => {
            Err("usage: race-driver index CORPUS DIR [--fragments SEGMENT_DOCS] | serve DIR [IO MEMORY]".into())
        }
    };
    result
        .inspect_err(|error| eprintln!("{error}"))
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}
