//! Files and folders that remember which of their changes a power cut may undo.

use std::collections::BTreeMap;
use std::ops::Range;

use fastrand::Rng;

/// Far smaller than a real one, so that short writes are torn and reordered too.
const SECTOR_BYTES: usize = 24;

#[derive(Default)]
pub(super) struct File {
    pub bytes: Vec<u8>,
    synced: usize,
    /// What failed syncs dropped. It reads well until the power fails, and no later sync saves it.
    lost: Vec<Range<usize>>,
}

impl File {
    pub fn sync(&mut self) {
        self.synced = self.bytes.len();
    }

    pub fn fail_sync(&mut self) {
        self.lost.push(self.synced..self.bytes.len());
        self.sync();
    }

    pub fn lose_power(&mut self, rng: &mut Rng) {
        let len = self.bytes.len();
        self.bytes.truncate([self.synced, rng.usize(self.synced..=len), len, len][rng.usize(..4)]);
        let missing_percent = [0, 0, 5, 50][rng.usize(..4)];
        for sector in self.bytes[self.synced..].chunks_mut(SECTOR_BYTES) {
            if rng.u32(..100) < missing_percent {
                if rng.bool() { sector.fill(0) } else { rng.fill(sector) }
            }
        }
        self.lost.drain(..).for_each(|range| self.bytes[range].fill(0));
        self.sync();
    }
}

/// What a name stands for: a number among the disk's files or folders.
#[derive(Clone, Copy)]
pub(super) enum Node {
    File(usize),
    Folder(usize),
}

/// Names that change atomically.
type Change = Vec<(String, Option<Node>)>;

#[derive(Default)]
pub(super) struct Folder {
    pub names: BTreeMap<String, Node>,
    synced: BTreeMap<String, Node>,
    unsynced: Vec<Change>,
    pub is_locked: bool,
}

impl Folder {
    pub fn change(&mut self, change: Change) {
        apply(&mut self.names, &change);
        self.unsynced.push(change);
    }

    pub fn sync(&mut self) {
        self.synced = self.names.clone();
        self.unsynced.clear();
    }

    /// Keeps none, any or all of the unsynced changes.
    pub fn lose_power(&mut self, rng: &mut Rng) {
        let kept_percent = [0, 50, 50, 100][rng.usize(..4)];
        self.names = self.synced.clone();
        for change in self.unsynced.iter().filter(|_| rng.u32(..100) < kept_percent) {
            apply(&mut self.names, change);
        }
        self.sync();
    }
}

fn apply(names: &mut BTreeMap<String, Node>, change: &Change) {
    for (name, node) in change {
        match node {
            Some(node) => names.insert(name.clone(), *node),
            None => names.remove(name),
        };
    }
}
