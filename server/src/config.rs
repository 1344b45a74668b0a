//! The daemon's flags.

use std::num::NonZero;
use std::path::PathBuf;

const EXAMPLE: &str = "\
Example:
  idxtool build data/books books.jsonl
  nostosd --data data
  curl '127.0.0.1:9200/books/_search?q=whale&pretty'";

/// Serves the indexes of a folder over an Elasticsearch-compatible HTTP API.
#[derive(Clone, Debug, clap::Parser)]
#[command(name = "nostosd", version, after_help = EXAMPLE)]
#[non_exhaustive]
pub struct Config {
    /// The folder of indexes: DIR/NAME is served as NAME
    #[arg(long, env = "NOSTOS_DATA", value_name = "DIR", default_value = "data")]
    pub data: PathBuf,

    /// Where to listen; with port 0 the system picks one, and the log names it
    #[arg(long, env = "NOSTOS_LISTEN", value_name = "ADDR", default_value = "127.0.0.1:9200")]
    pub listen: String,

    /// How many threads answer requests [default: one per core]
    #[arg(long, env = "NOSTOS_THREADS", value_name = "N")]
    pub threads: Option<NonZero<u16>>,
}
