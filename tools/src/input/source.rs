//! A file or standard input, decompressed and read as UTF-8.

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::AsFd;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use encoding_rs::Encoding;
use encoding_rs_io::DecodeReaderBytesBuilder;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;

use super::compressed::decompress;
use crate::{Observer, Progress};

/// How long a read waits for a silent pipe, before it looks for an interrupt.
const PATIENCE: Timespec = Timespec { tv_sec: 0, tv_nsec: 100_000_000 };

/// An open input.
pub(super) type Source<'a> = Box<dyn Read + Send + 'a>;

/// Counts the bytes of all inputs, and says when to stop reading.
pub(super) struct Meter<'a> {
    pub observer: &'a dyn Observer,
    pub total_bytes: Option<u64>,
    pub read_bytes: AtomicU64,
    /// Whether the load has failed, and wants no more.
    pub is_closed: AtomicBool,
}

pub(super) fn is_standard_input(path: &Path) -> bool {
    path.as_os_str() == "-"
}

/// What messages call an input.
pub(super) fn name(path: &Path) -> &Path {
    if is_standard_input(path) { Path::new("<stdin>") } else { path }
}

/// The size of an input, unless it is a stream.
pub(super) fn size(path: &Path) -> io::Result<Option<u64>> {
    if is_standard_input(path) {
        return Ok(None);
    }
    let metadata = path.metadata()?;
    Ok(metadata.is_file().then_some(metadata.len()))
}

pub(super) fn file(path: &Path) -> io::Result<File> {
    match is_standard_input(path) {
        true => Ok(io::stdin().as_fd().try_clone_to_owned()?.into()),
        false => File::open(path),
    }
}

/// Opens an input. Bytes that are not UTF-8 pass unchanged, for the parser to refuse.
pub(super) fn open<'a>(
    path: &Path,
    encoding: Option<&'static Encoding>,
    meter: Arc<Meter<'a>>,
) -> io::Result<Source<'a>> {
    Ok(Box::new(decode(decompress(Raw { file: file(path)?, meter })?, encoding)))
}

/// Turns text into UTF-8. A byte-order mark counts for more than `encoding`.
pub(super) fn decode(bytes: impl Read, encoding: Option<&'static Encoding>) -> impl Read {
    let encoding = encoding.filter(|&encoding| encoding != encoding_rs::UTF_8);
    DecodeReaderBytesBuilder::new()
        .encoding(encoding)
        .utf8_passthru(encoding.is_none())
        .bom_override(true)
        .strip_bom(true)
        .build(bytes)
}

/// The bytes of an input. Reads report progress, and an interrupt ends the wait for a silent pipe.
struct Raw<'a> {
    file: File,
    meter: Arc<Meter<'a>>,
}

impl Read for Raw<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Meter { observer, total_bytes, read_bytes, is_closed } = &*self.meter;
        while !observer.is_interrupted() && !is_closed.load(Relaxed) {
            match poll(&mut [PollFd::new(&self.file, PollFlags::IN)], Some(&PATIENCE)) {
                Ok(0) | Err(Errno::INTR) => continue,
                polled => polled?,
            };
            let len = self.file.read(buffer)?;
            let bytes = read_bytes.fetch_add(len as u64, Relaxed) + len as u64;
            observer.progress(Progress::Reading { bytes, total_bytes: *total_bytes });
            return Ok(len);
        }
        Err(io::Error::other("interrupted"))
    }
}
