//! Keeps a replica's log for as long as a sibling that is briefly away may need it.

use std::collections::VecDeque;
use std::time::Duration;

use nostos_engine::IndexStats;
use tokio::time::Instant;

use crate::failure::{Answer, Failure};
use crate::group::{Group, position};

/// Past this size, sending the segments is about as quick as sending the log.
const KEPT_BYTES: u64 = 256 << 20;
/// How often a replica is looked at while it changes, and afterwards.
const BUSY_INTERVAL: Duration = Duration::from_secs(1);
const IDLE_INTERVAL: Duration = Duration::from_secs(10);

pub(super) struct Trimmer {
    /// When the log had which last index, and which size since its opening.
    marks: VecDeque<(Instant, u64, u64)>,
    /// The index up to which it is to be purged.
    goal: u64,
    changed: Instant,
    looked: Option<Instant>,
    last: u64,
}

impl Trimmer {
    pub fn new() -> Self {
        Self { marks: VecDeque::new(), goal: 0, changed: Instant::now(), looked: None, last: 0 }
    }

    /// Whether the log has not grown for a while.
    pub fn is_idle(&self) -> bool {
        self.changed.elapsed() >= IDLE_INTERVAL
    }

    /// Purges what is due. Now and then it returns the engine's figures, which it reads on the way.
    pub async fn trim(&mut self, group: &Group) -> Answer<Option<IndexStats>> {
        let (now, (last, bytes)) = (Instant::now(), group.machine.log().extent());
        if last.index != self.last {
            (self.last, self.changed) = (last.index, now);
        }
        let interval = if self.is_idle() { IDLE_INTERVAL } else { BUSY_INTERVAL };
        if self.looked.is_some_and(|at| now < at + interval) {
            return Ok(None);
        }
        self.looked = Some(now);
        if now >= self.changed + BUSY_INTERVAL {
            group.machine.log().evict(group.machine.applied().position.index, 0);
        }
        if self.marks.back().map_or(self.goal, |mark| mark.1) < last.index {
            self.marks.push_back((now, last.index, bytes));
        }
        let is_due =
            |&mut (at, _, then): &mut _| now >= at + group.keeps_log || bytes - then > KEPT_BYTES;
        while let Some((_, index, _)) = self.marks.pop_front_if(is_due) {
            self.goal = index;
        }
        let (purged, flushed) = group.metrics(|it| (position(it.purged), position(it.snapshot)));
        if purged.index < self.goal {
            // Raft purges only what it knows to be flushed, so this may take two rounds.
            let trigger = group.raft.trigger();
            if flushed.index < self.goal {
                trigger.snapshot().await.map_err(Failure::unavailable)?;
            }
            if let Some(through) = self.goal.min(flushed.index).checked_sub(1) {
                trigger.purge_log(through).await.map_err(Failure::unavailable)?;
            }
        }
        Ok(Some(group.with(|replica| replica.stats()).await?))
    }
}
