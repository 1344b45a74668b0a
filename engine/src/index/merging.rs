//! Merges segments while writes and refreshes go on.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::MutexGuard;

use super::Store;
use super::flush::Flushed;
use super::policy::{Tiers, forced, pause};
use super::view::{Part, View};
use crate::disk::remove_if_present;
use crate::segment::{PageWriter, Renewal, merge};
use crate::{Error, Result, cache};

/// A flush joins the segments in memory that are smaller than this, to write fewer files.
const SMALL_BYTES: u64 = 1 << 20;

/// The segments on disk that merges are reading.
#[derive(Default)]
pub(super) struct Claims {
    numbers: BTreeSet<u64>,
    /// How many compactions run or wait. Background merges give way to them.
    compactions: usize,
    /// The segments in which a merge met damage, and its message.
    damaged: BTreeMap<u64, String>,
}

impl Claims {
    /// Whether background merges leave a part alone, so that it does not hold up the others. Once
    /// all of its documents are deleted it can go without being read.
    fn shuns(&self, part: &Part) -> bool {
        part.live() > 0 && self.damaged.contains_key(&part.number)
    }

    /// Why some segment is not merged.
    pub fn damage(&self) -> Option<String> {
        self.damaged.values().next().cloned()
    }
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
        let free = self.parts(|part| {
            part.on_disk && !claims.numbers.contains(&part.number) && !claims.shuns(part)
        });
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
        let mut claims = self.claims.lock();
        if !claims.numbers.is_empty() && self.options.background {
            let parts = self.parts(|part| !claims.shuns(part));
            let pause = pause(&parts, self.options.flush_bytes, bytes);
            self.unclaimed.wait_while_for(&mut claims, |claims| !claims.numbers.is_empty(), pause);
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
        let files: BTreeMap<_, _> =
            inputs.iter().map(|part| (part.segment.file.path().to_owned(), part.number)).collect();
        claims.numbers.extend(files.values());
        let merged = MutexGuard::unlocked(&mut claims, || self.merge(inputs, threads, progress));
        files.values().for_each(|number| _ = claims.numbers.remove(number));
        self.unclaimed.notify_all();
        match &merged {
            Ok(()) => {
                files.values().for_each(|number| _ = claims.damaged.remove(number));
                self.retired.lock().extend(files.into_values());
            }
            Err(error @ Error::Damaged { path, .. }) => {
                claims.damaged.extend(files.get(path).map(|&number| (number, error.to_string())));
            }
            Err(_) => {}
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
            cache::upkeep(|| carry_deletions(&self.view(), &mut inputs, output.as_mut()))?;
            self.rearrange(|view| {
                cache::upkeep(|| carry_deletions(view, &mut inputs, output.as_mut()))?;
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
    let mut renewal = Renewal::default();
    for input in inputs {
        let place = view.place(input.number).expect("only its merge takes a part from the view");
        let latest = &view.parts[place].deletions;
        let (ranks, mut ids) =
            (latest.since(&input.deletions, &input.segment)?, input.segment.ids(0)?);
        for rank in ranks {
            renewal.shed(std::slice::from_ref(&ids))?;
            ids.seek(rank)?;
            let id = input.segment.text(ids.key().unwrap_or_default())?;
            output.segment.find(id)?.map(|rank| output.delete(rank)).transpose()?;
        }
        input.deletions = latest.clone();
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::time::Instant;

    use super::*;
    use crate::{Index, IndexOptions, Mapping, Operation};

    #[test]
    fn writes_pause_while_a_merge_is_behind_and_go_on_once_it_has_caught_up() {
        let (folder, mut rng) = (tempfile::tempdir().unwrap(), fastrand::Rng::with_seed(1));
        let options = IndexOptions { flush_bytes: 16 << 10, ..IndexOptions::default() };
        let index = Index::create(&folder, Mapping::default(), options).unwrap();
        let ids: Vec<_> = (0..2000).map(|id| id.to_string()).collect();
        let sources: Vec<_> =
            ids.iter().map(|_| format!(r#"{{"n": "{}"}}"#, rng.u128(..))).collect();
        let puts =
            Vec::from_iter(ids.iter().zip(&sources).map(|(id, one)| Operation::put(id, one)));
        let owed = || pause(&index.0.view().parts, 16 << 10, 50_000);
        // A compaction keeps real merges off.
        index.0.claims.lock().compactions = 1;
        index.write(&puts).and_then(|_| index.flush()).unwrap();
        assert!(owed().is_zero());
        let deletes: Vec<_> = ids[200..].iter().map(|id| Operation::delete(id)).collect();
        index.write(&deletes).and_then(|_| index.flush()).unwrap();

        index.0.claims.lock().numbers.insert(u64::MAX);
        let (least, began) = (owed(), Instant::now());
        index.write(&puts[200..]).unwrap();
        assert!(least.as_millis() > 50 && began.elapsed() >= least, "{least:?}");

        *index.0.claims.lock() = Claims::default();
        index.maintain().unwrap();
        assert!(owed().is_zero());
    }
}
