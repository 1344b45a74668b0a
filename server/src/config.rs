//! The daemon's flags.

use std::num::NonZero;
use std::path::PathBuf;
use std::sync::Arc;

use axum::http::uri::Authority;
use clap::builder::BoolishValueParser;
use nostos_engine::disk::{BudgetedDisk, IoMode};
use nostos_engine::{Executor, IndexOptions};

/// An index under load holds several times its `flush_bytes`, so a small budget flushes sooner.
const MEMORY_PER_FLUSH: u64 = 64;
const MIN_FLUSH_BYTES: u64 = 2 << 20;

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

    /// Requires keys on loopback too, as behind a proxy; on any other address they always are
    #[arg(long, env = "NOSTOS_REQUIRE_KEYS", value_parser = BoolishValueParser::new())]
    pub require_keys: bool,

    /// Requires keys, and takes the text of this file as an admin key instead of making one
    #[arg(long, env = "NOSTOS_ADMIN_KEY_FILE", value_name = "FILE")]
    pub admin_key_file: Option<PathBuf>,

    /// Serves HTTPS, with the chain of certificates in this PEM file
    #[arg(long, env = "NOSTOS_TLS_CERT", value_name = "FILE", requires = "tls_key")]
    pub tls_cert: Option<PathBuf>,

    /// The certificate's private key, as a PEM file
    #[arg(long, env = "NOSTOS_TLS_KEY", value_name = "FILE", requires = "tls_cert")]
    pub tls_key: Option<PathBuf>,

    /// Lets the pages of these origins, such as https://example.com, call the API
    #[arg(long, env = "NOSTOS_CORS_ORIGIN", value_name = "ORIGIN", value_delimiter = ',')]
    #[arg(value_parser = origin)]
    pub cors_origin: Vec<String>,

    /// Allows snapshots, in repositories under this folder
    #[arg(long, env = "NOSTOS_SNAPSHOT_DIR", value_name = "DIR")]
    pub snapshot_dir: Option<PathBuf>,

    /// How long a client may stay silent, or leave a reply unread
    #[arg(long, env = "NOSTOS_CLIENT_TIMEOUT", value_name = "SECONDS", default_value = "30")]
    pub client_timeout: NonZero<u16>,

    /// Omits the header X-Elastic-Product, which Elasticsearch's own clients demand
    #[arg(long, env = "NOSTOS_NO_PRODUCT_HEADER", value_parser = BoolishValueParser::new())]
    pub no_product_header: bool,

    /// How the log on standard error is written
    #[arg(long, env = "NOSTOS_LOG_FORMAT", value_name = "FORMAT", default_value = "text")]
    pub log_format: LogFormat,

    /// What is logged: error, warn, info, debug, which adds each request, or trace, which adds Raft
    #[arg(long, env = "NOSTOS_LOG_LEVEL", value_name = "LEVEL", default_value = "info")]
    pub log_level: tracing::Level,

    /// How many workers search [default: one per core]
    #[arg(long, env = "NOSTOS_THREADS", value_name = "N")]
    pub threads: Option<NonZero<u16>>,

    /// The memory for all indexes, such as 512MB or 4GB [default: half of the machine's or container's]
    #[arg(long, env = "NOSTOS_MEMORY", value_name = "SIZE", value_parser = size)]
    pub memory: Option<u64>,

    /// How segments are read: auto maps them while they fit the memory, and reads the rest with
    /// io_uring, or with pread where that is forbidden
    #[arg(long, env = "NOSTOS_IO", value_name = "auto|mmap|uring|pread", default_value = "auto")]
    pub io: IoMode,

    /// Makes this a node of a cluster, which listens for the other nodes here
    #[arg(long, env = "NOSTOS_PEER_LISTEN", value_name = "ADDR")]
    pub peer_listen: Option<String>,

    /// Where the other nodes reach this one [default: where it listens for them]
    #[arg(long, env = "NOSTOS_ADVERTISE", value_name = "ADDR", requires = "peer_listen")]
    #[arg(value_parser = peer)]
    pub advertise: Option<String>,

    /// Joins the cluster of the node with this --peer-listen; without it, a new node founds one
    #[arg(long, env = "NOSTOS_JOIN", value_name = "PEER_ADDR", requires = "peer_listen")]
    #[arg(value_delimiter = ',', value_parser = peer)]
    pub join: Vec<String>,

    /// The secret that all nodes share, to authenticate and encrypt; it is needed off loopback
    #[arg(long, env = "NOSTOS_CLUSTER_KEY_FILE", value_name = "FILE", requires = "peer_listen")]
    pub cluster_key_file: Option<PathBuf>,

    /// How long a node may be away before its shards are made anew on other nodes
    #[arg(long, env = "NOSTOS_REPLACE_AFTER", value_name = "SECONDS", default_value = "30")]
    pub replace_after: NonZero<u32>,
}

fn peer(text: &str) -> Result<String, &'static str> {
    let address =
        text.parse::<Authority>().ok().filter(|it| it.port_u16().is_some_and(|port| port > 0));
    address.map(|_| text.to_owned()).ok_or("a node's address looks like 10.0.0.1:9300")
}

fn size(text: &str) -> Result<u64, String> {
    parse_size::Config::new().with_binary().parse_size(text).map_err(|cause| cause.to_string())
}

impl Config {
    /// How indexes are run under the memory budget.
    pub(crate) fn index_options(&self) -> std::io::Result<IndexOptions> {
        let memory = self.memory.unwrap_or_else(|| {
            let mut system = sysinfo::System::new();
            system.refresh_memory();
            system.cgroup_limits().map_or(system.total_memory(), |limits| limits.total_memory) / 2
        });
        let disk = BudgetedDisk::new(self.io, memory)?.for_whole_process();
        if let Some(cause) = disk.fallback_cause() {
            tracing::warn!(
                "io_uring is not available ({cause}); segments beyond the memory are read with pread"
            );
        }
        let mut options = IndexOptions::default();
        options.disk = Arc::new(disk);
        options.flush_bytes =
            (MIN_FLUSH_BYTES + memory / MEMORY_PER_FLUSH).min(options.flush_bytes);
        Ok(options)
    }

    pub(crate) fn executor(&self) -> std::io::Result<Executor> {
        let cores = || std::thread::available_parallelism().map_or(1, usize::from);
        Executor::new(self.threads.map_or_else(cores, |threads| threads.get().into()))
    }
}

/// The form of the log's lines.
#[derive(Clone, Copy, Debug, clap::ValueEnum)]
pub enum LogFormat {
    /// A message, and fields as name=value
    Text,
    /// One JSON object
    Json,
}

/// An origin as browsers send it, or `*`.
fn origin(text: &str) -> Result<String, &'static str> {
    let text = text.trim().trim_end_matches('/').to_ascii_lowercase();
    let default_port = match text.split_once("://") {
        None if text == "*" => return Ok(text),
        Some((_, host)) if host.contains(['*', '@']) || host.parse::<Authority>().is_err() => None,
        Some(("http", _)) => Some(":80"),
        Some(("https", _)) => Some(":443"),
        _ => None,
    };
    let default_port = default_port.ok_or("an origin looks like https://example.com:8080")?;
    Ok(text.strip_suffix(default_port).unwrap_or(&text).to_owned())
}
