//! The commands and their flags.

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand};
use encoding_rs::Encoding;

use super::reduce;
use crate::Reading;
use crate::experiment::{Measure, Ranking, TopicField};

const EXAMPLES: &str = "\
Examples:
  idxtool build books books.csv
  idxtool search books 'whale +\"open sea\" -squid'
  idxtool add http://127.0.0.1:9200/books more.jsonl

Exit status: 0 for success, 1 for a failure or a bad record, 2 for wrong usage.";

const BUILD_EXAMPLES: &str = "\
Examples:
  idxtool build books books.jsonl
  idxtool build books part1.jsonl part2.jsonl --id isbn --mapping mapping.json
  idxtool build shop export.csv.gz --encoding windows-1252 --dates dmy
  idxtool build manual site/ --exclude 'genindex*'";

const ADD_EXAMPLES: &str = "\
Examples:
  idxtool add books more.jsonl
  idxtool add http://127.0.0.1:9200/manual site/ --sync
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

const RUN_EXAMPLES: &str = "\
Examples:
  idxtool run scifact queries.jsonl --field text > run.txt
  idxtool run robust topics.301-450 --k1 0.9 --b 0.4 > run.txt
  idxtool run images queries.npy -k 10 > run.txt";

const EVAL_EXAMPLES: &str = "\
Examples:
  idxtool eval run.txt qrels/test.tsv
  idxtool eval run.txt qrels.txt -m nDCG@20,P@5 --per-query";

const COMPLETIONS_EXAMPLE: &str = "\
Example:
  idxtool completions bash > ~/.local/share/bash-completion/completions/idxtool";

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
    Add(Add),
    /// Delete documents by id
    #[command(after_help = "Example:\n  idxtool delete books moby-dick 42")]
    Delete(Delete),
    /// Print the best documents for a query
    #[command(after_help = SEARCH_EXAMPLES)]
    Search(Search),
    /// Show an index's fields, segments, sizes and commonest terms, or a term's postings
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
    /// Print the documents that build would make of the inputs, as JSON Lines
    #[command(after_help = "Example:\n  idxtool convert export.csv | head -3")]
    Convert(Inputs),
    /// Make a copy of an index in which a field has fewer dimensions
    #[command(after_help = reduce::EXAMPLES)]
    Reduce(reduce::Reduce),
    /// Search for each topic of a test collection, and print a TREC run
    #[command(after_help = RUN_EXAMPLES)]
    Run(Run),
    /// Score a TREC run against relevance judgments
    #[command(after_help = EVAL_EXAMPLES)]
    Eval(Eval),
    /// Look after a cluster
    #[command(subcommand, after_help = super::cluster::EXAMPLES)]
    Cluster(super::cluster::Cluster),
    /// Print a shell's completion script
    #[command(after_help = COMPLETIONS_EXAMPLE)]
    Completions { shell: clap_complete::Shell },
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
    #[command(flatten)]
    pub input: Inputs,
}

#[derive(Args)]
pub(super) struct Add {
    /// Write only what has changed, and remove what the inputs no longer have
    #[arg(long)]
    pub sync: bool,
    #[command(flatten)]
    pub load: Load,
}

#[derive(Args)]
pub(super) struct Inputs {
    /// Files (JSON, CSV, TSV, HTML, Markdown, text, TREC, .npy, .fvecs), folders, or - for standard input
    #[arg(value_name = "INPUT", required = true)]
    pub inputs: Vec<PathBuf>,
    /// The field that holds each document's id [default: _id, id, a page's path, or generated]
    #[arg(long, value_name = "FIELD")]
    pub id: Option<String>,
    /// A new index's fields and settings: the body of PUT /{index}
    #[arg(long, value_name = "FILE")]
    pub mapping: Option<PathBuf>,
    #[command(flatten)]
    pub reading: Reading,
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
    /// When to colour titles and matches
    #[arg(long, value_name = "WHEN", default_value = "auto")]
    pub color: clap::ColorChoice,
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

#[derive(Args)]
pub(super) struct Run {
    #[command(flatten)]
    pub target: Target,
    /// BEIR's queries.jsonl or its folder, lines of ID<TAB>TEXT, TREC topics, .npy, .fvecs, or -
    pub topics: PathBuf,
    /// The fields to search, whose scores add up [default: all text fields]
    #[arg(long, value_name = "F", value_delimiter = ',')]
    pub field: Vec<String>,
    /// How documents are ranked [default: knn for topics that are only vectors, else bm25]
    #[arg(long, value_name = "BY")]
    pub rank: Option<Ranking>,
    /// The recall of an approximate knn [default: the mapping's, or exact]
    #[arg(long, value_name = "SHARE")]
    pub recall: Option<f32>,
    /// How many documents to list for each topic
    #[arg(short, value_name = "N", default_value_t = 1000)]
    pub k: u32,
    /// BM25's saturation of term frequency [default: the mapping's]
    #[arg(long)]
    pub k1: Option<f32>,
    /// BM25's weight of length [default: the mapping's]
    #[arg(long)]
    pub b: Option<f32>,
    /// The parts of a TREC topic to search for
    #[arg(long, value_name = "PART", value_delimiter = ',', default_value = "title")]
    pub topic_field: Vec<TopicField>,
    /// The run's name, in its last column
    #[arg(long, value_name = "NAME", default_value = "nostos")]
    pub tag: String,
    /// The encoding of the topics, if they have no byte-order mark [default: utf-8]
    #[arg(long, value_name = "NAME", value_parser = crate::input::encoding)]
    pub encoding: Option<&'static Encoding>,
}

#[derive(Args)]
pub(super) struct Eval {
    /// A TREC run, or - for standard input
    pub run: PathBuf,
    /// Judgments, in TREC's four columns or BEIR's three
    pub qrels: PathBuf,
    /// Any of nDCG, MAP, MRR, P and R, each with an optional @cutoff
    #[arg(short, long, value_name = "A,B", value_delimiter = ',')]
    #[arg(default_value = "nDCG@10,MAP,MRR,P@10,R@100")]
    pub measures: Vec<Measure>,
    /// Also print each query's values
    #[arg(short = 'q', long)]
    pub per_query: bool,
    /// Print JSON
    #[arg(long)]
    pub json: bool,
}
