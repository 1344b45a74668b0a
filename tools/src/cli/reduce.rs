//! `idxtool reduce`.

use std::io::Write;
use std::path::PathBuf;
use std::time::Instant;

use clap::Args;
use clap::builder::PossibleValuesParser;
use indicatif::{DecimalBytes, HumanCount};
use nostos_reduction::{NEIGHBOURS, Reduction};
use serde_json::json;

use super::args::Target;
use super::console::Console;
use super::output::{Inert, Output, counted};
use crate::{Error, Location, METHODS, Options, ReduceOptions, Reduced, Result};

pub(super) const EXAMPLES: &str = "\
Examples:
  idxtool reduce images small --field vector --method svd --dims 64
  idxtool reduce papers topics --field text --method svd --dims 200";

#[derive(Args)]
pub(super) struct Reduce {
    #[command(flatten)]
    target: Target,
    /// The folder of the new index
    new_dir: PathBuf,
    /// A dense_vector field, or a text field for latent semantic indexing
    #[arg(long, value_name = "F")]
    field: String,
    /// Pivoted QR, truncated SVD, principal components, non-negative parts, or k-means
    #[arg(long, default_value = "svd")]
    #[arg(value_parser = PossibleValuesParser::new(METHODS.map(|(name, _)| name)))]
    method: String,
    /// How many dimensions to keep
    #[arg(long, value_name = "K", value_parser = clap::value_parser!(u32).range(1..))]
    dims: u32,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub(super) fn run(arguments: &Reduce, output: &mut Output) -> Result<()> {
    let Reduce { target, new_dir, field, method, dims, json } = arguments;
    let (source, started) = (Location::parse(&target.index)?, Instant::now());
    if Location::parse(new_dir)?.is_remote() {
        return Err(Error::Argument(
            "NEW_DIR has to be a folder; a daemon serves one that is made in its data folder"
                .into(),
        ));
    }
    let (console, threads) = (Console::new(&source), Options::default().threads);
    let options =
        ReduceOptions { field, method, dims: *dims as usize, threads, observer: &console };
    let Reduced { documents, bytes, from_dims, is_text, reduction } =
        console.finish(crate::reduce(&source, new_dir, &options))?;
    let Reduction { variance_kept, error, recall, probes, .. } = reduction;
    let seconds = started.elapsed().as_secs_f64();
    if *json {
        let report = json!({
            "documents": documents, "bytes": bytes, "seconds": seconds, "field": field,
            "method": method, "from_dims": from_dims, "dims": dims, "variance_kept": variance_kept,
            "reconstruction_error": error, "recall": recall, "probes": probes,
        });
        return Ok(output.json(report.to_string().as_bytes())?);
    }
    let from = counted(from_dims as u64, if is_text { "term" } else { "dimension" });
    let (field, documents) = (Inert(field), counted(documents, "document"));
    writeln!(output, "reduced {field} from {from} to {dims} by {method} in {seconds:.1} s")?;
    writeln!(output, "new index             {documents}, {}", DecimalBytes(bytes))?;
    writeln!(output, "variance kept         {:.1}%", 100.0 * variance_kept)?;
    writeln!(output, "reconstruction error  {error:.4}")?;
    let (name, probes) = (format!("recall@{NEIGHBOURS}"), HumanCount(probes as u64));
    Ok(writeln!(output, "{name:21} {recall:.3}, with {probes} of the documents as queries")?)
}
