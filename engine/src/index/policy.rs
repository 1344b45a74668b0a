//! Chooses which segments to merge.

use std::time::Duration;

use super::view::Part;

/// The most segments that one merge reads.
const MAX_WIDTH: usize = 32;
/// Background merges make no larger segment, which bounds their memory and their spare disk.
const MAX_MERGED_BYTES: u64 = 5 << 30;
/// Segments are rewritten to keep deleted documents within this share of the bytes.
const MAX_DEAD_SHARE: f64 = 0.2;
/// Merges are behind at this many deleted bytes for each live one, or at this many files.
const BEHIND_WASTE: f64 = 0.3;
const BEHIND_FILES: f64 = 32.0;
/// What each byte of a write waits for each whole step that merges are behind.
const PAUSE_PER_BYTE: Duration = Duration::from_nanos(400);
/// A shorter pause would cost more than it gives, and is what a single small write would get.
const MIN_PAUSE: Duration = Duration::from_micros(100);
const MAX_PAUSE: Duration = Duration::from_secs(2);

/// Sorts segments into tiers, each `width` times the size of the one below. A tier is merged when
/// it has `width` segments, so a document is rewritten once per tier.
#[derive(Clone, Copy)]
pub(super) struct Tiers {
    width: usize,
    /// Where the lowest tier ends.
    floor_bytes: u64,
}

impl Tiers {
    pub const IN_MEMORY: Self = Self { width: 4, floor_bytes: 64 << 10 };
    pub const ON_DISK: Self = Self { width: 8, floor_bytes: 4 << 20 };

    /// The next merge among `parts`, or none.
    pub fn choose(self, parts: Vec<Part>) -> Vec<Part> {
        let mut parts = by_size(parts);
        if parts.first().is_some_and(|part| part.live() == 0) {
            parts.retain(|part| part.live() == 0);
            return parts;
        }
        let tier =
            |part: &Part| (live_bytes(part) / self.floor_bytes).checked_ilog(self.width as u64);
        let tiers =
            parts.chunk_by(|a, b| tier(a) == tier(b)).filter(|tier| tier.len() >= self.width);
        match tiers.map(within_limits).find(|chosen| chosen.len() > 1) {
            Some(chosen) => chosen.to_vec(),
            None => most_deleted(parts),
        }
    }
}

fn live_bytes(part: &Part) -> u64 {
    (part.segment.file.len() as f64 * (1.0 - dead_share(part))) as u64
}

fn dead_share(part: &Part) -> f64 {
    if part.live() == 0 {
        1.0
    } else {
        f64::from(part.deletions.len()) / f64::from(part.segment.len())
    }
}

fn by_size(mut parts: Vec<Part>) -> Vec<Part> {
    parts.sort_by_key(live_bytes);
    parts
}

/// The first of `parts`, and as many more as fit one merge.
fn within_limits(parts: &[Part]) -> &[Part] {
    let mut bytes = 0;
    let fitting = parts.iter().take(MAX_WIDTH).take_while(|part| {
        bytes += live_bytes(part);
        bytes <= MAX_MERGED_BYTES
    });
    &parts[..fitting.count().max(1).min(parts.len())]
}

fn most_deleted(mut parts: Vec<Part>) -> Vec<Part> {
    let bytes: u64 = parts.iter().map(|part| part.segment.file.len()).sum();
    let live: u64 = parts.iter().map(live_bytes).sum();
    if (bytes - live) as f64 <= MAX_DEAD_SHARE * bytes as f64 {
        return Vec::new();
    }
    parts.retain(|part| dead_share(part) > MAX_DEAD_SHARE);
    parts.sort_by(|a, b| dead_share(b).total_cmp(&dead_share(a)));
    within_limits(&parts).to_vec()
}

/// How long a write of `bytes` gives way to merges. It grows with what they owe, so writes slow down
/// to the rate that merges can keep up with. Deleted bytes up to `slack` count for nothing.
pub(super) fn pause(parts: &[Part], slack: u64, bytes: usize) -> Duration {
    let files = || parts.iter().filter(|part| part.on_disk && part.live() > 0);
    let live: u64 = files().map(live_bytes).sum();
    let dead = files().map(|part| part.segment.file.len()).sum::<u64>() - live;
    let mergeable = files().filter(|part| live_bytes(part) < MAX_MERGED_BYTES / 2).count();
    let behind = (dead.saturating_sub(slack) as f64 / live.max(1) as f64 - BEHIND_WASTE)
        .max(mergeable as f64 / BEHIND_FILES - 1.0);
    let pause = PAUSE_PER_BYTE.mul_f64(behind.clamp(0.0, 100.0) * bytes as f64).min(MAX_PAUSE);
    if pause < MIN_PAUSE { Duration::ZERO } else { pause }
}

/// The next merge on the way to at most `most` segments without deletions, or none.
pub(super) fn forced(parts: Vec<Part>, most: usize) -> Vec<Part> {
    let mut parts = by_size(parts);
    if parts.len() > most {
        parts.truncate(MAX_WIDTH.min(parts.len() + 1 - most));
    } else {
        parts.retain(|part| part.live() == 0 || part.deletions.len() > 0);
        parts.truncate(1);
    }
    parts
}
