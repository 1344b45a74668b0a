//! The segments of an index and their deletions, as they are at one position of the log.

use std::path::Path;
use std::sync::{Arc, OnceLock};

use super::delta::{Delta, Replaced};
use super::filter::{HashedId, IdFilter};
use super::replica::Attachment;
use crate::disk::{Contents, Disk};
use crate::log::Position;
use crate::manifest::Manifest;
use crate::segment::{Deletions, Sealed, Segment};
use crate::{Mapping, Result, Snapshot, cache};

/// How far the log is applied, and what that made besides documents.
#[derive(Clone)]
pub(super) struct Applied {
    pub position: Position,
    pub next_seq_no: u64,
    pub mapping: Arc<Mapping>,
    /// A measure, in bytes, of the memory and the work of all that was applied since the opening.
    pub weight: u64,
    pub group: Option<Arc<dyn Attachment>>,
}

/// A segment with its deletions.
#[derive(Clone)]
pub(super) struct Part {
    /// Names its file, now or once it is flushed.
    pub number: u64,
    pub segment: Arc<Segment>,
    pub deletions: Arc<Deletions>,
    pub on_disk: bool,
    filter: Arc<OnceLock<IdFilter>>,
}

impl Part {
    fn new(number: u64, segment: Segment, deletions: Deletions, on_disk: bool) -> Self {
        let (segment, deletions) = (Arc::new(segment), Arc::new(deletions));
        Self { number, segment, deletions, on_disk, filter: Arc::default() }
    }

    /// A segment that was just written.
    pub fn fresh(number: u64, sealed: Sealed, disk: &dyn Disk, on_disk: bool) -> Result<Self> {
        let part =
            Self::new(number, Segment::new(sealed.open(disk)?)?, Deletions::default(), on_disk);
        if let Contents::Owned(_) = part.segment.file.contents() {
            // The first queries would otherwise pay for the checksums.
            part.segment.file.verify()?;
        }
        part.build_filter()?;
        Ok(part)
    }

    pub fn lacks_filter(&self) -> bool {
        self.filter.get().is_none() && self.segment.len() <= IdFilter::MAX_IDS
    }

    pub fn build_filter(&self) -> Result<()> {
        if self.lacks_filter() {
            let filter = cache::upkeep(|| cache::scanning(|| IdFilter::new(&self.segment)))?;
            self.filter.get_or_init(|| filter);
        }
        Ok(())
    }

    pub fn live(&self) -> u32 {
        self.segment.len() - self.deletions.len()
    }

    /// The rank of the live document with this id.
    #[inline]
    fn find(&self, id: HashedId) -> Result<Option<u32>> {
        if self.filter.get().is_some_and(|filter| !filter.may_hold(id)) {
            return Ok(None);
        }
        match self.segment.find(id.id)? {
            Some(rank) if !self.deletions.has_rank(&self.segment, rank)? => Ok(Some(rank)),
            _ => Ok(None),
        }
    }

    pub fn delete(&mut self, rank: u32) -> Result<()> {
        Arc::make_mut(&mut self.deletions).insert(&self.segment, rank).map(drop)
    }
}

/// No id is live in two parts.
#[derive(Clone)]
pub(super) struct View {
    pub applied: Applied,
    pub parts: Vec<Part>,
}

impl View {
    pub fn open(disk: &dyn Disk, folder: &Path, manifest: &Manifest) -> Result<Self> {
        let parts = manifest.segments.iter().map(|entry| {
            let (segment, deletions) = entry.open(disk, folder)?;
            Ok(Part::new(entry.number, segment, deletions, true))
        });
        let applied = Applied {
            position: manifest.applied,
            next_seq_no: manifest.next_seq_no,
            mapping: Arc::new(manifest.mapping.clone()),
            weight: 0,
            group: manifest.group.clone().map(|group| Arc::new(group) as _),
        };
        Ok(Self { applied, parts: parts.collect::<Result<_>>()? })
    }

    /// The place of the part with this number.
    pub fn place(&self, number: u64) -> Option<usize> {
        self.parts.iter().position(|part| part.number == number)
    }

    /// The live document with this id: its part's place, and its rank there.
    pub fn find(&self, id: HashedId) -> Result<Option<(usize, u32)>> {
        for (place, part) in self.parts.iter().enumerate().rev() {
            if let Some(rank) = part.find(id)? {
                return Ok(Some((place, rank)));
            }
        }
        Ok(None)
    }

    /// Moves on to `applied`, given the `delta` that leads there and the `parts` of its documents.
    pub fn advance(&mut self, delta: &Delta, parts: Vec<Part>, applied: Applied) -> Result<()> {
        for (id, replaced) in delta.replaced() {
            let unmoved = match replaced {
                Replaced::Nothing => continue,
                Replaced::Unsealed => None,
                Replaced::Sealed { segment, rank } => self.place(segment).map(|at| (at, rank)),
            };
            cache::upkeep(|| match unmoved.map_or_else(|| self.find(id), |at| Ok(Some(at)))? {
                Some((place, rank)) => self.parts[place].delete(rank),
                None => Ok(()),
            })?;
        }
        self.parts.extend(parts);
        self.applied = applied;
        Ok(())
    }

    pub fn snapshot(&self) -> Result<Snapshot> {
        let parts = self.parts.iter().filter(|part| part.live() > 0);
        let parts = parts.map(|part| (part.segment.clone(), part.deletions.clone()));
        Snapshot::new(self.applied.mapping.clone(), parts)
    }
}
