//! The state machine that log entries are applied to.
//!
//! What an entry does depends only on the entries before it, never on when deltas were sealed or
//! segments merged. So recovery, and any replica, comes to the same documents and outcomes.

use std::collections::VecDeque;
use std::path::Path;
use std::sync::Arc;

use parking_lot::Mutex;

use super::delta::{Delta, Replaced};
use super::filter::HashedId;
use super::operation::{MAPPINGS, SETTINGS};
use super::patch::patched;
use super::view::{Applied, Part, View};
use super::{Action, Effect, Operation, Outcome, StoredDocument};
use crate::invert::Stamp;
use crate::log::{Entry, Position};
use crate::{Document, Error, Mapping, Result, cache};

/// What an operation weighs besides its text: its record in the delta, and a look-up at replay.
const OPERATION_WEIGHT: u64 = 100;

/// A delta that takes no more writes, and waits to become a segment.
pub(super) struct Frozen {
    pub delta: Delta,
    pub applied: Applied,
    /// Its segments, once some thread has inverted it.
    pub inverted: Mutex<Option<Vec<Part>>>,
}

/// An id's document is the first found in `delta`, in `frozen` from the back, and in `view`.
pub(super) struct State {
    pub applied: Applied,
    pub delta: Delta,
    pub frozen: VecDeque<Arc<Frozen>>,
    pub view: Arc<View>,
    /// The index of the last entry that changed the mapping on request.
    pub remapped_at: u64,
}

/// Where a live document is.
enum Found<'a> {
    Unsealed(Stamp, &'a str),
    Sealed(&'a Part, u32),
}

impl Found<'_> {
    fn stamp(&self) -> Result<Stamp> {
        match *self {
            Self::Unsealed(stamp, _) => Ok(stamp),
            Self::Sealed(part, rank) => Stamp::read(&part.segment, rank),
        }
    }

    fn source(&self, mapping: &Mapping) -> Result<Option<String>> {
        match *self {
            Self::Unsealed(_, source) => {
                Ok(mapping.stores_source().then(|| mapping.source_as_stored(source)))
            }
            Self::Sealed(part, rank) => part.segment.source(rank),
        }
    }

    fn as_replaced(&self) -> Replaced {
        match *self {
            Self::Unsealed(..) => Replaced::Unsealed,
            Self::Sealed(part, rank) => Replaced::Sealed { segment: part.number, rank },
        }
    }
}

impl State {
    /// The state after `view` and the `entries` of the log in `folder`.
    pub fn recover(view: View, entries: Vec<Entry>, folder: &Path) -> Result<Self> {
        let (applied, view) = (view.applied.clone(), Arc::new(view));
        let mut state = Self {
            applied,
            delta: Delta::default(),
            frozen: VecDeque::new(),
            view,
            remapped_at: 0,
        };
        entries.into_iter().try_for_each(|entry| state.apply(&entry, false, folder).map(drop))?;
        Ok(state)
    }

    fn find(&self, id: HashedId) -> Result<Option<Found<'_>>> {
        let frozen = self.frozen.iter().rev().map(|frozen| &frozen.delta);
        if let Some(latest) =
            [&self.delta].into_iter().chain(frozen).find_map(|delta| delta.get(id))
        {
            return Ok(latest.map(|(stamp, source)| Found::Unsealed(stamp, source)));
        }
        Ok(self.view.find(id)?.map(|(place, rank)| Found::Sealed(&self.view.parts[place], rank)))
    }

    pub fn get(&self, id: &str) -> Result<Option<StoredDocument>> {
        cache::upkeep(|| {
            let Some(found) = self.find(HashedId::new(id))? else { return Ok(None) };
            let (stamp, source) = (found.stamp()?, found.source(&self.applied.mapping)?);
            Ok(Some(StoredDocument { seq_no: stamp.sequence, version: stamp.version, source }))
        })
    }

    /// Where the delta starts.
    pub fn before_delta(&self) -> &Applied {
        self.frozen.back().map_or(&self.view.applied, |frozen| &frozen.applied)
    }

    /// Ends the delta, unless no entry went into it.
    pub fn freeze(&mut self) {
        if self.before_delta().position != self.applied.position {
            let (delta, applied) = (std::mem::take(&mut self.delta), self.applied.clone());
            self.frozen.push_back(Arc::new(Frozen { delta, applied, inverted: Mutex::default() }));
        }
    }

    /// Applies the next entry. If it is `covered`, its documents are known to be valid and to need
    /// no new field. After an error, which is the files' fault, part of the entry may be applied.
    pub fn apply(
        &mut self,
        entry: &Entry,
        covered: bool,
        folder: &Path,
    ) -> Result<Vec<Result<Outcome>>> {
        let malformed =
            || Error::damaged(folder, format!("{} of its log is malformed", entry.position));
        if let [kind @ (MAPPINGS | SETTINGS), json @ ..] = &entry.payload[..] {
            let change = serde_json::from_slice(json).map_err(|_| malformed())?;
            return Ok(self.remap(changed(&self.applied.mapping, *kind, &change), entry));
        }
        self.perform_all(entry.position, &entry.payload, covered)?.ok_or_else(malformed)
    }

    /// Applies a payload of operations, unless it is malformed.
    pub fn perform_all(
        &mut self,
        position: Position,
        payload: &[u8],
        covered: bool,
    ) -> Result<Option<Vec<Result<Outcome>>>> {
        let Some(operations) = Operation::decode_all(payload) else { return Ok(None) };
        let mut outcomes = Vec::with_capacity(operations.len());
        for operation in &operations {
            self.applied.weight += OPERATION_WEIGHT;
            outcomes.push(match cache::upkeep(|| self.perform(operation, covered)) {
                Err(error @ (Error::Damaged { .. } | Error::Io { .. })) => return Err(error),
                outcome => outcome,
            });
        }
        self.applied.weight += payload.len() as u64;
        self.applied.position = position;
        Ok(Some(outcomes))
    }

    /// Changes the mapping. The only outcome is a refusal, if there is one.
    fn remap(&mut self, merged: Result<Mapping>, entry: &Entry) -> Vec<Result<Outcome>> {
        // The documents so far are to be inverted with the mapping that admitted them.
        self.freeze();
        let refusal = merged.map(|merged| self.applied.mapping = Arc::new(merged)).err();
        self.applied.weight += entry.payload.len() as u64;
        (self.applied.position, self.remapped_at) = (entry.position, entry.position.index);
        refusal.into_iter().map(Err).collect()
    }

    fn perform(&mut self, operation: &Operation, covered: bool) -> Result<Outcome> {
        if !covered {
            operation.check(|_| ())?;
        }
        let id = HashedId::new(operation.id);
        let found = self.find(id)?;
        let old = found.as_ref().map(Found::stamp).transpose()?;
        let replaced = found.as_ref().map_or(Replaced::Nothing, Found::as_replaced);
        check_condition(operation, old)?;

        let merged;
        let (source, covered) = match (operation.action, found.zip(old)) {
            (Action::Delete, _) => (None, true),
            (Action::Put(source) | Action::Create(source), _) => (Some(source), covered),
            (Action::Update { upsert: Some(source), .. }, None) => (Some(source), false),
            (Action::Update { .. }, None) => return Err(Error::DocumentMissing(id.id.to_owned())),
            (Action::Update { doc, detect_noop, .. }, Some((found, old))) => {
                let source = found.source(&self.applied.mapping)?.ok_or_else(|| {
                    Error::InvalidDocument("an update needs the source, which is not kept".into())
                })?;
                self.applied.weight += source.len() as u64;
                merged = match patched(&source, doc)? {
                    None if detect_noop => return Ok(outcome(Effect::Noop, old)),
                    changed => changed.unwrap_or(source),
                };
                (Some(merged.as_str()), false)
            }
        };
        if let Some(source) = source.filter(|_| !covered) {
            let document = Document::parse(source)?;
            if !self.applied.mapping.covers(&document) {
                Arc::make_mut(&mut self.applied.mapping).admit(&document)?;
            }
        }

        let version = old.map_or(1, |old| old.version + 1);
        let stamp = Stamp { sequence: self.applied.next_seq_no, version };
        self.applied.next_seq_no += 1;
        let effect = match (old, source) {
            (None, None) => return Ok(outcome(Effect::NotFound, stamp)),
            (None, Some(_)) => Effect::Created,
            (Some(_), Some(_)) => Effect::Updated,
            (Some(_), None) => Effect::Deleted,
        };
        self.delta.set(id, source.map(|source| (stamp, source)), replaced);
        Ok(outcome(effect, stamp))
    }
}

impl Operation<'_> {
    /// The source that this would store if its id had the document `current`, or why it would fail.
    pub fn resolve(&self, current: Option<StoredDocument>) -> Result<Option<String>> {
        let stamp = |it: &StoredDocument| Stamp { sequence: it.seq_no, version: it.version };
        check_condition(self, current.as_ref().map(stamp))?;
        match (self.action, current) {
            (Action::Put(source) | Action::Create(source), _)
            | (Action::Update { upsert: Some(source), .. }, None) => Ok(Some(source.to_owned())),
            (Action::Update { .. }, None) => Err(Error::DocumentMissing(self.id.to_owned())),
            (Action::Update { doc, .. }, Some(old)) => {
                old.source.map_or(Ok(None), |it| patched(&it, doc))
            }
            (Action::Delete, _) => Ok(None),
        }
    }
}

/// What a payload of this `kind`, which holds JSON, makes of a mapping.
pub(super) fn changed(mapping: &Mapping, kind: u8, change: &serde_json::Value) -> Result<Mapping> {
    if kind == MAPPINGS { mapping.merged(change) } else { mapping.with_settings(change) }
}

fn outcome(effect: Effect, stamp: Stamp) -> Outcome {
    Outcome { effect, seq_no: stamp.sequence, version: stamp.version }
}

fn check_condition(operation: &Operation, old: Option<Stamp>) -> Result<()> {
    let detail = match (operation.action, operation.if_seq_no, old) {
        (Action::Create(_), _, Some(old)) => {
            format!("document already exists (current version [{}])", old.version)
        }
        (_, Some(required), None) => {
            format!("required seqNo [{required}], but no document was found")
        }
        (_, Some(required), Some(Stamp { sequence, .. })) if sequence != required => {
            format!("required seqNo [{required}], but the current document has seqNo [{sequence}]")
        }
        _ => return Ok(()),
    };
    Err(Error::Conflict(format!("[{}]: version conflict, {detail}", operation.id)))
}
