//! Merges segments while writes and refreshes go on.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::MutexGuard;

use super::Store;
use super::flush::Flushed;
use super::policy::{Tiers, forced, pause};
use super::view::{Part, View};
use crate::disk::remove_if_present;
use crate::segment::{PageWriter, merge};
use crate::{Error, Result};

/// A flush joins the segments in memory that are smaller than this, to write fewer files.
const SMALL_BYTES: u64 = 1 << 20;

/// The segments on disk that merges are reading.
#[derive(Default)]
pub(super) struct Claims {
    numbers: BTreeSet<u64>,
    /// How many compactions run or wait. Background merges give way to them.
    compactions: usize,
}

/// Is told the share of a merge that is done, and cancels it by returning false.
type Progress<'a> = &'a mut dyn FnMut(f64) -> bool;

impl Store {
    fn parts(&self, wanted: impl Fn(&Part) -> bool) -> Vec<Part> {
        self.view().parts.iter().filter(|part| wanted(part)).cloned().collect()
    }

    /// Keeps the segments in memory few.
    pub(super) fn tidy(&self) -> Result<()> {
        loop {
            let _flushed = self.flushed.lock();
            let is_small = |part: &Part| part.segment.file.len() < self.options.flush_bytes / 4;
            let inputs =
                Tiers::IN_MEMORY.choose(self.parts(|part| !part.on_disk && is_small(part)));
            if inputs.is_empty() {
                return Ok(());
            }
            self.merge(inputs, 1, &mut |_| true)?;
        }
    }

    pub(super) fn merge_small_parts(&self, _: &Flushed) -> Result<()> {
        let is_small = |part: &Part| part.live() == 0 || part.segment.file.len() < SMALL_BYTES;
        let inputs = self.parts(|part| !part.on_disk && is_small(part));
        if inputs.len() > 1 { self.merge(inputs, 1, &mut |_| true) } else { Ok(()) }
    }

    /// Runs the merge of files that is most due, and tells whether there was one.
    pub(super) fn merge_files(&self, claims: MutexGuard<Claims>) -> Result<bool> {
        let free = self.parts(|part| part.on_disk && !claims.numbers.contains(&part.number));
        let inputs = Tiers::ON_DISK.choose(free);
        if inputs.is_empty() || claims.compactions > 0 {
            return Ok(false);
        }
        let mut progress = |_| {
            std::thread::yield_now();
            self.claims.lock().compactions == 0 && !self.is_closed()
        };
        match self.merge_claiming(claims, inputs, 1, &mut progress) {
            Err(Error::Cancelled) => Ok(false),
            merged => merged.map(|()| true),
        }
    }

    pub(super) fn compact(self: &Arc<Self>, most: usize, progress: Progress) -> Result<()> {
        self.flush()?;
        self.claims.lock().compactions += 1;
        let merged = self.merge_down_to(most.max(1), progress);
        self.claims.lock().compactions -= 1;
        merged.and(self.flush())?;
        self.refresh()
    }

    /// Delays a write of `bytes` while merges are behind, and only as long as one of them runs.
    pub(super) fn yield_to_merges(&self, bytes: usize) {
        let pause = pause(&self.view().parts, self.options.flush_bytes, bytes);
        if !pause.is_zero() && self.options.background {
            let is_merging = |claims: &mut Claims| !claims.numbers.is_empty();
            self.unclaimed.wait_while_for(&mut self.claims.lock(), is_merging, pause);
        }
    }

    /// Waits until no merge of files runs.
    pub(super) fn await_merges(&self) -> MutexGuard<'_, Claims> {
        let mut claims = self.claims.lock();
        self.unclaimed.wait_while(&mut claims, |claims| !claims.numbers.is_empty());
        claims
    }

    fn merge_down_to(&self, most: usize, progress: Progress) -> Result<()> {
        let threads = std::thread::available_parallelism().map_or(1, usize::from);
        // The work is set at the start, so that it ends however fast writes arrive.
        let mut rounds = self.view().parts.len() + 1;
        loop {
            let claims = self.await_merges();
            let parts = self.parts(|part| part.on_disk);
            let (len, inputs) = (parts.len(), forced(parts, most));
            if inputs.is_empty() || rounds == 0 {
                return Ok(());
            }
            let is_last = inputs.len() == len;
            rounds = if is_last { 0 } else { rounds - 1 };
            let mut progress =
                |done| !self.is_closed() && progress(if is_last { done } else { 0.0 });
            self.merge_claiming(claims, inputs, threads, &mut progress)?;
        }
    }

    fn merge_claiming(
        &self,
        mut claims: MutexGuard<Claims>,
        inputs: Vec<Part>,
        threads: usize,
        progress: Progress,
    ) -> Result<()> {
        let numbers: Vec<_> = inputs.iter().map(|part| part.number).collect();
        claims.numbers.extend(&numbers);
        let merged = MutexGuard::unlocked(&mut claims, || self.merge(inputs, threads, progress));
        claims.numbers.retain(|number| !numbers.contains(number));
        self.unclaimed.notify_all();
        if merged.is_ok() {
            self.retired.lock().extend(numbers);
        }
        merged
    }

    /// Replaces `inputs`, which are all on disk or all in memory, with one segment in that place.
    fn merge(&self, mut inputs: Vec<Part>, threads: usize, progress: Progress) -> Result<()> {
        let (number, on_disk) = (self.next_file.fetch_add(1, Relaxed), inputs[0].on_disk);
        let path = self.segment_path(number);
        let static_rank = self.published.lock().snapshot.mapping().static_rank().cloned();
        let mut write = |inputs: &[Part]| {
            let file = match on_disk {
                true => PageWriter::create(self.disk(), &path)?,
                false => PageWriter::in_memory(&path),
            };
            let segments: Vec<_> =
                inputs.iter().map(|part| (&*part.segment, &*part.deletions)).collect();
            let mut checkpoint = |done| if progress(done) { Ok(()) } else { Err(Error::Cancelled) };
            let sealed = merge(&segments, static_rank.as_ref(), file, threads, &mut checkpoint)?;
            if on_disk {
                self.disk().sync(&path).map_err(Error::io(&path))?;
            }
            Part::fresh(number, sealed, self.disk(), on_disk)
        };
        let output = inputs.iter().any(|part| part.live() > 0).then(|| write(&inputs)).transpose();
        let replaced = output.and_then(|mut output| {
            // Most new deletions are carried over before the lock that refreshes need is taken.
            carry_deletions(&self.view(), &mut inputs, output.as_mut())?;
            self.rearrange(|view| {
                carry_deletions(view, &mut inputs, output.as_mut())?;
                view.parts.retain(|part| inputs.iter().all(|input| input.number != part.number));
                view.parts.extend(output);
                Ok(())
            })
        });
        if replaced.is_err() && on_disk {
            remove_if_present(self.disk(), &path)?;
        }
        replaced
    }
}

/// Deletes from `output` what `view` has deleted from `inputs`, and brings those up to date.
fn carry_deletions(view: &View, inputs: &mut [Part], output: Option<&mut Part>) -> Result<()> {
    let Some(output) = output else { return Ok(()) };
    for input in inputs {
        let place = view.place(input.number).expect("only its merge takes a part from the view");
        let (latest, mut ids) = (&view.parts[place].deletions, input.segment.ids(0)?);
        for rank in latest.since(&input.deletions, &input.segment)? {
            ids.seek(rank)?;
            let id = input.segment.text(ids.key().unwrap_or_default())?;
            output.segment.find(id)?.map(|rank| output.delete(rank)).transpose()?;
        }
        input.deletions = latest.clone();
    }
    Ok(())
}
