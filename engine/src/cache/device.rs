//! Reads a batch of pages into their regions: through io_uring, or with `pread`.
#![allow(unsafe_code)]

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use super::{CachedFile, PAGE_BYTES};
use crate::{Error, Result};
#[cfg(target_os = "linux")]
pub(super) use linux::{prepare, try_ring};

/// Neighbouring pages are read together, up to this many.
const MAX_READ_PAGES: usize = 64;

/// Consecutive pages that the calling thread has claimed, so that no one else touches them.
struct Read<'a> {
    file: &'a Arc<CachedFile>,
    /// What the ring reads, if this is the ring's.
    ring_file: Option<&'a File>,
    /// What is still to be read, in bytes. The end may be past the end of the file.
    start: usize,
    end: usize,
}

impl Read<'_> {
    fn target(&self) -> *mut u8 {
        self.file.region.page(0).wrapping_add(self.start)
    }

    fn left(&self) -> usize {
        self.end.min(self.file.len).saturating_sub(self.start)
    }
}

/// Reads the claimed pages of each file, which ascend. Returns the number of reads.
pub(super) fn read(claimed: &[(Arc<CachedFile>, Vec<usize>)], may_use_ring: bool) -> Result<usize> {
    let mut reads = Vec::new();
    for (file, pages) in claimed {
        let runs = pages.chunk_by(|a, b| a + 1 == *b).flat_map(|run| run.chunks(MAX_READ_PAGES));
        reads.extend(runs.map(|run| Read {
            file,
            ring_file: file.ring_file.as_ref().filter(|_| may_use_ring),
            start: run[0] * PAGE_BYTES,
            end: (run[0] + run.len()) * PAGE_BYTES,
        }));
    }
    #[cfg(target_os = "linux")]
    linux::start(&mut reads)?;
    for read in reads.iter().filter(|read| read.left() > 0) {
        // SAFETY: The pages are inside the region, and claimed.
        let target = unsafe { std::slice::from_raw_parts_mut(read.target(), read.left()) };
        read.file
            .file
            .read_exact_at(target, read.start as u64)
            .map_err(Error::io(&read.file.path))?;
    }
    Ok(reads.len())
}

#[cfg(not(target_os = "linux"))]
pub(super) fn try_ring() -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

#[cfg(not(target_os = "linux"))]
pub(super) fn prepare(file: File, _uses_ring: bool) -> io::Result<File> {
    Ok(file)
}

#[cfg(target_os = "linux")]
mod linux {
    use std::cell::RefCell;
    use std::num::NonZero;
    use std::os::fd::AsRawFd;

    use io_uring::{IoUring, opcode, types};
    use rustix::fs::{Advice, AtFlags, OFlags, StatxFlags, fadvise, fcntl_setfl, statx};
    use rustix::io::Errno;

    use super::*;

    const RING_DEPTH: u32 = 128;

    pub fn try_ring() -> io::Result<()> {
        IoUring::new(1).map(drop)
    }

    /// Sets a file to direct reads, if the ring reads it and its file system takes them in pages.
    pub fn prepare(file: File, uses_ring: bool) -> io::Result<File> {
        let fits = |alignment: u32| (PAGE_BYTES as u32).is_multiple_of(alignment);
        let is_aligned =
            statx(&file, "", AtFlags::EMPTY_PATH, StatxFlags::DIOALIGN).is_ok_and(|status| {
                fits(status.stx_dio_mem_align) && fits(status.stx_dio_offset_align)
            });
        if !(uses_ring && is_aligned && fcntl_setfl(&file, OFlags::DIRECT).is_ok()) {
            fadvise(&file, 0, None, Advice::Random)?;
        }
        Ok(file)
    }

    /// Performs the reads that are the ring's, and has the kernel start on the others.
    pub fn start(reads: &mut [Read]) -> Result<()> {
        thread_local!(static RING: RefCell<Option<IoUring>> = const { RefCell::new(None) });
        for read in reads.iter().filter(|read| read.ring_file.is_none() && reads.len() > 1) {
            // Only advice: `pread` reports what is wrong.
            let _ = fadvise(
                &read.file.file,
                read.start as u64,
                NonZero::new(read.left() as u64),
                Advice::WillNeed,
            );
        }
        let unsent: Vec<usize> =
            (0..reads.len()).rev().filter(|&index| reads[index].ring_file.is_some()).collect();
        // An ordinary user's rings count against a limit. A thread that gets none uses `pread`.
        let ring =
            unsent.first().and_then(|_| RING.take().or_else(|| IoUring::new(RING_DEPTH).ok()));
        let Some(mut ring) = ring else { return Ok(()) };
        let outcome = perform(&mut ring, reads, unsent);
        RING.set(Some(ring));
        outcome
    }

    /// Returns only when no read is in flight, also after an error.
    fn perform(ring: &mut IoUring, reads: &mut [Read], mut unsent: Vec<usize>) -> Result<()> {
        let (mut in_flight, mut outcome) = (0, Ok(()));
        while in_flight > 0 || !unsent.is_empty() {
            while in_flight < RING_DEPTH as usize
                && let Some(index) = unsent.pop()
            {
                let read = &reads[index];
                let entry = opcode::Read::new(
                    types::Fd(read.ring_file.unwrap_or(&read.file.file).as_raw_fd()),
                    read.target(),
                    (read.end - read.start) as u32,
                );
                // SAFETY: The file and the claimed pages are borrowed until the read completes.
                unsafe {
                    ring.submission()
                        .push(&entry.offset(read.start as u64).build().user_data(index as u64))
                }
                .expect("the queue has room for all reads in flight");
                in_flight += 1;
            }
            if let Err(cause) =
                ring.submit_and_wait(if unsent.is_empty() { in_flight } else { in_flight / 4 })
                && !matches!(
                    Errno::from_io_error(&cause),
                    Some(Errno::INTR | Errno::AGAIN | Errno::BUSY)
                )
            {
                // The kernel may still write to pages that unwinding would hand to someone else.
                eprintln!("io_uring failed with reads in flight: {cause}");
                std::process::abort();
            }
            for completion in ring.completion() {
                let (index, result) = (completion.user_data() as usize, completion.result());
                let read = &mut reads[index];
                in_flight -= 1;
                match result {
                    1.. => read.start += result as usize,
                    0 => {
                        outcome = Err(Error::damaged(
                            &read.file.path,
                            "it was cut short while it was open",
                        ))
                    }
                    _ if matches!(
                        Errno::from_raw_os_error(-result),
                        Errno::INTR | Errno::AGAIN
                    ) => {}
                    _ => {
                        outcome =
                            Err(Error::io(&read.file.path)(io::Error::from_raw_os_error(-result)))
                    }
                }
                unsent.extend((read.left() > 0).then_some(index));
            }
            unsent.retain(|_| outcome.is_ok());
        }
        outcome
    }
}
