//! The commands that load documents, with their progress bar and their handling of interrupts.

use std::io::{self, Read, Write};
use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::time::Instant;

use encoding_rs_io::DecodeReaderBytesBuilder;
use indicatif::{ProgressBar, ProgressStyle};
use nostos_engine::Mapping;
use parking_lot::Mutex;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

use super::args::Load;
use super::output::{Output, counted, note};
use crate::{Error, Observer, Options, Progress, Reject, Result, Summary};

/// The largest mapping file.
const MAX_MAPPING_BYTES: u64 = 8 << 20;

/// A terminal shows this many rejects. A file or pipe gets them all.
const SHOWN_REJECTS: u64 = 20;

const FILE_BAR: &str = "reading {wide_bar} {decimal_bytes}/{decimal_total_bytes}, {eta} left";
const STREAM_BAR: &str = "reading {spinner} {decimal_bytes}, {decimal_bytes_per_sec}";
const MERGE_BAR: &str = "merging {wide_bar} {percent}%";

pub(super) fn build(arguments: &Load, output: &mut Output) -> Result<ExitCode> {
    let mapping = arguments.mapping.as_deref().map(read_mapping).transpose()?.unwrap_or_default();
    let (started, console) = (Instant::now(), Console::new());
    let options = Options {
        mapping,
        id_field: arguments.id.clone(),
        observer: &console,
        ..Options::default()
    };
    let result = crate::build(&arguments.target.index, &arguments.inputs, options);
    let Summary { documents, repeated, rejected } = console.finish(result)?;
    let printed = writeln!(
        output,
        "indexed {} in {:.1} s; {}, {}",
        counted(documents, "document"),
        started.elapsed().as_secs_f64(),
        counted(repeated, "repeated id"),
        counted(rejected, "bad line"),
    );
    if rejected > 0 {
        // A closed pipe must not turn this failure into a quiet end.
        let _ = output.flush();
        return Ok(ExitCode::FAILURE);
    }
    Ok(printed.map(|()| ExitCode::SUCCESS)?)
}

fn read_mapping(path: &Path) -> Result<Mapping> {
    let read = || {
        let mut decoder = DecodeReaderBytesBuilder::new();
        let text = decoder.utf8_passthru(true).strip_bom(true).build(std::fs::File::open(path)?);
        let body = serde_json::from_reader(io::BufReader::new(text.take(MAX_MAPPING_BYTES)))?;
        Mapping::parse(&body).map_err(io::Error::other)
    };
    read().map_err(Error::input(path))
}

/// Shows a load on standard error, and notices signals.
struct Console {
    /// It is hidden unless standard error is a terminal.
    bar: ProgressBar,
    template: Mutex<&'static str>,
    rejects: AtomicU64,
    /// The number of the signal that has come, or 0.
    signal: Arc<AtomicUsize>,
}

impl Console {
    fn new() -> Self {
        let signal = Arc::<AtomicUsize>::default();
        for number in [SIGINT, SIGTERM, SIGHUP] {
            signal_hook::flag::register_usize(number, signal.clone(), number as usize)
                .expect("these signals can be caught");
        }
        Self { bar: ProgressBar::no_length(), template: "".into(), rejects: 0.into(), signal }
    }

    /// Clears the bar. After an interrupt, dies of its signal, which tells a shell to stop too.
    fn finish<T>(&self, result: Result<T>) -> Result<T> {
        self.bar.finish_and_clear();
        if let Err(Error::Interrupted) = result {
            note("idxtool: interrupted");
            signal_hook::low_level::emulate_default_handler(self.signal.load(Relaxed) as i32)?;
        }
        result
    }
}

impl Observer for Console {
    fn reject(&self, reject: &Reject) {
        let earlier = self.rejects.fetch_add(1, Relaxed);
        if earlier < SHOWN_REJECTS || self.bar.is_hidden() {
            self.bar.suspend(|| note(reject));
        } else if earlier == SHOWN_REJECTS {
            self.bar.suspend(|| note("more lines are bad; to list them all, add 2>FILE"));
        }
    }

    fn progress(&self, progress: Progress) {
        let (template, position, length) = match progress {
            Progress::Reading { bytes, total_bytes: Some(total) } => (FILE_BAR, bytes, total),
            Progress::Reading { bytes, total_bytes: None } => (STREAM_BAR, bytes, u64::MAX),
            Progress::Merging(done) => (MERGE_BAR, (done * 1000.0) as u64, 1000),
        };
        if std::mem::replace(&mut *self.template.lock(), template) != template {
            self.bar.set_style(ProgressStyle::with_template(template).expect("a valid template"));
            self.bar.set_length(length);
        }
        self.bar.set_position(position);
    }

    fn is_interrupted(&self) -> bool {
        self.signal.load(Relaxed) != 0
    }
}
