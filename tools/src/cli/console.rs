//! The progress bar, the report of bad lines, and the handling of interrupts.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed};

use indicatif::{ProgressBar, ProgressStyle};
use parking_lot::Mutex;
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;

use super::output::note;
use crate::{Error, Location, Observer, Progress, Reject, Result};

/// A terminal shows this many rejects. A file or pipe gets them all.
const SHOWN_REJECTS: u64 = 20;

const FILE_BAR: &str = "reading {wide_bar} {decimal_bytes}/{decimal_total_bytes}, {eta} left";
const STREAM_BAR: &str = "reading {spinner} {decimal_bytes}, {decimal_bytes_per_sec}";
const MERGE_BAR: &str = "merging {wide_bar} {percent}%";
const STAGE_BAR: &str = "{msg:11} {wide_bar} {percent}%";

/// Shows a load on standard error, and notices signals.
pub(super) struct Console {
    /// It is hidden unless standard error is a terminal.
    bar: ProgressBar,
    template: Mutex<&'static str>,
    rejects: AtomicU64,
    /// The number of the signal that has come, or 0.
    signal: Arc<AtomicUsize>,
}

impl Console {
    /// Catches interrupts, so that work on `location` can clean up. A daemon may be slow to answer,
    /// so there a second interrupt ends the process at once.
    pub fn new(location: &Location) -> Self {
        let (signal, is_second) = (Arc::<AtomicUsize>::default(), Arc::<AtomicBool>::default());
        let catch = |number| {
            if location.is_remote() {
                flag::register_conditional_default(number, is_second.clone())?;
                flag::register(number, is_second.clone())?;
            }
            flag::register_usize(number, signal.clone(), number as usize).map(drop)
        };
        [SIGINT, SIGTERM].into_iter().try_for_each(catch).expect("these signals can be caught");
        Self { bar: ProgressBar::no_length(), template: "".into(), rejects: 0.into(), signal }
    }

    /// Clears the bar. After an interrupt, dies of its signal, which tells a shell to stop too.
    pub fn finish<T>(&self, result: Result<T>) -> Result<T> {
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

    fn note(&self, text: &str) {
        self.bar.suspend(|| note(text));
    }

    fn progress(&self, progress: Progress) {
        let (template, position, length) = match progress {
            Progress::Reading { bytes, total_bytes: Some(total) } => (FILE_BAR, bytes, total),
            Progress::Reading { bytes, total_bytes: None } => (STREAM_BAR, bytes, u64::MAX),
            Progress::Merging(done) => (MERGE_BAR, (done * 1000.0) as u64, 1000),
            Progress::Reducing { stage, done } => {
                if self.bar.message() != stage {
                    self.bar.set_message(stage);
                }
                (STAGE_BAR, (done * 1000.0) as u64, 1000)
            }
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

/// Reports on standard error, with no bar.
pub(super) struct Notes;

impl Observer for Notes {
    fn reject(&self, reject: &Reject) {
        note(reject);
    }

    fn note(&self, text: &str) {
        note(text);
    }
}
