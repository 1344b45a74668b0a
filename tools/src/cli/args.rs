//! The commands and their flags.

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand};

const EXAMPLES: &str = "\
Examples:
  idxtool build books books.jsonl
  idxtool search books 'whale +\"open sea\" -squid'
  idxtool add http://127.0.0.1:9200/books more.jsonl

Exit status: 0 for success, 1 for a failure or a bad record, 2 for wrong usage.";

const BUILD_EXAMPLES: &str = "\
Examples:
  idxtool build books books.jsonl
  idxtool build books part1.jsonl part2.jsonl --id isbn --mapping mapping.json
  zcat books.jsonl.gz | idxtool build books -";

const ADD_EXAMPLES: &str = "\
Examples:
  idxtool add books more.jsonl
  tail -f events.jsonl | idxtool add http://127.0.0.1:9200/events -";

const EXPORT_EXAMPLES: &str = "\
Examples:
  idxtool export books > books.jsonl
  idxtool export books | idxtool build new-books - --mapping mapping.json";

const SEARCH_EXAMPLES: &str = "\
Examples:
  idxtool search books 'white whale'               either word
  idxtool search books '+whale \"open sea\" -squid'  whale, best with the phrase, never squid
  idxtool search books whale -k 3 --json";

const INSPECT_EXAMPLES: &str = "\
Examples:
  idxtool inspect books
  idxtool inspect books --term title:whale";

/// Builds, searches and looks after Nostos indexes.
#[derive(Parser)]
#[command(name = "idxtool", version, after_help = EXAMPLES)]
pub(super) struct Arguments {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub(super) enum Command {
    /// Build a new, fully merged index
    #[command(after_help = BUILD_EXAMPLES)]
    Build(Load),
    /// Add or replace documents, and make the index if there is none
    #[command(after_help = ADD_EXAMPLES)]
    Add(Load),
    /// Delete documents by id
    #[command(after_help = "Example:\n  idxtool delete books moby-dick 42")]
    Delete(Delete),
    /// Print the best documents for a query
    #[command(after_help = SEARCH_EXAMPLES)]
    Search(Search),
    /// Show an index's fields, segments and sizes, or a term's postings
    #[command(after_help = INSPECT_EXAMPLES)]
    Inspect(Inspect),
    /// Check every byte of an index, and name a damaged file
    #[command(after_help = "Example:\n  idxtool verify books")]
    Verify(Target),
    /// Merge an index into one segment, without its deleted documents
    #[command(after_help = "Example:\n  idxtool compact books")]
    Compact(Target),
    /// Print every document as JSON Lines, with its id as _id
    #[command(after_help = EXPORT_EXAMPLES)]
    Export(Target),
}

#[derive(Args)]
pub(super) struct Target {
    /// The index's folder, or its URL on a running daemon
    #[arg(value_name = "DIR")]
    pub index: PathBuf,
}

#[derive(Args)]
pub(super) struct Load {
    #[command(flatten)]
    pub target: Target,
    /// Files of JSON Lines, or - for standard input
    #[arg(value_name = "INPUT", required = true)]
    pub inputs: Vec<PathBuf>,
    /// The field that holds each document's id [default: _id, id, or a generated one]
    #[arg(long, value_name = "FIELD")]
    pub id: Option<String>,
    /// A new index's fields and settings: the body of PUT /{index}
    #[arg(long, value_name = "FILE")]
    pub mapping: Option<PathBuf>,
}

#[derive(Args)]
pub(super) struct Delete {
    #[command(flatten)]
    pub target: Target,
    /// The documents' ids
    #[arg(value_name = "ID", required = true, allow_negative_numbers = true)]
    pub ids: Vec<String>,
}

#[derive(Args)]
pub(super) struct Search {
    #[command(flatten)]
    pub target: Target,
    /// Words (any may match), "phrases", +must and -must_not
    #[arg(allow_hyphen_values = true)]
    pub query: String,
    /// How many documents to print
    #[arg(short, value_name = "N", default_value_t = 10)]
    #[arg(value_parser = clap::value_parser!(u32).range(..=nostos_api::MAX_WINDOW as i64))]
    pub k: u32,
    /// Print what _search returns
    #[arg(long)]
    pub json: bool,
}

#[derive(Args)]
pub(super) struct Inspect {
    #[command(flatten)]
    pub target: Target,
    /// List the documents that hold this term, with its positions
    #[arg(long, value_name = "FIELD:TERM")]
    pub term: Option<String>,
    /// Print JSON
    #[arg(long)]
    pub json: bool,
}
