//! The daemon's flags.

use std::num::NonZero;
use std::path::PathBuf;

use nostos_engine::Executor;
use nostos_engine::disk::{BudgetedDisk, IoMode};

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

    /// How many workers search [default: one per core]
    #[arg(long, env = "NOSTOS_THREADS", value_name = "N")]
    pub threads: Option<NonZero<u16>>,

    /// The memory for segments, such as 512MB or 4GB [default: half of the machine's or container's]
    #[arg(long, env = "NOSTOS_MEMORY", value_name = "SIZE", value_parser = size)]
    pub memory: Option<u64>,

    /// How segments are read: auto maps them while they fit the memory, and reads the rest with
    /// io_uring, or with pread where that is forbidden
    #[arg(long, env = "NOSTOS_IO", value_name = "auto|mmap|uring|pread", default_value = "auto")]
    pub io: IoMode,
}

fn size(text: &str) -> Result<u64, String> {
    parse_size::Config::new().with_binary().parse_size(text).map_err(|cause| cause.to_string())
}

impl Config {
    /// The file system under the memory budget.
    pub(crate) fn disk(&self) -> std::io::Result<BudgetedDisk> {
        let memory = self.memory.unwrap_or_else(|| {
            let mut system = sysinfo::System::new();
            system.refresh_memory();
            system.cgroup_limits().map_or(system.total_memory(), |limits| limits.total_memory) / 2
        });
        let disk = BudgetedDisk::new(self.io, memory)?;
        if let Some(cause) = disk.fallback_cause() {
            tracing::warn!(
                "io_uring is not available ({cause}); segments beyond the memory are read with pread"
            );
        }
        Ok(disk)
    }

    pub(crate) fn executor(&self) -> std::io::Result<Executor> {
        let cores = || std::thread::available_parallelism().map_or(1, usize::from);
        Executor::new(self.threads.map_or_else(cores, |threads| threads.get().into()))
    }
}
