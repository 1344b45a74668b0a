//! What writes do to an index, in the simplest terms: a map from ids to documents.

use std::collections::BTreeMap;

use nostos_engine::{Action, Effect, Error, Operation, Outcome, Snapshot, StoredDocument};
use serde_json::Value;

use crate::{Oracle, random};

/// Why an operation fails.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Refusal {
    Invalid,
    Conflict,
    Missing,
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        match error {
            Error::InvalidDocument(_) => Self::Invalid,
            Error::Conflict(_) => Self::Conflict,
            Error::DocumentMissing(_) => Self::Missing,
            other => panic!("an operation failed with {other:?}"),
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Stored {
    seq_no: u64,
    version: u64,
    /// Compact, with sorted keys.
    source: String,
}

impl From<StoredDocument> for Stored {
    fn from(StoredDocument { seq_no, version, source }: StoredDocument) -> Self {
        let mut source = object(&source.expect("sources are kept")).expect("a source is an object");
        source.sort_all_objects();
        Self { seq_no, version, source: source.to_string() }
    }
}

/// An index with the mapping of [`random::mapping`].
#[derive(Clone, Default)]
pub(crate) struct Model {
    pub documents: BTreeMap<String, Stored>,
    pub next_seq_no: u64,
}

impl Model {
    pub fn apply(&mut self, operation: &Operation) -> Result<Outcome, Refusal> {
        let Operation { id, action, if_seq_no } = *operation;
        if let Action::Put(source) | Action::Create(source) | Action::Update { doc: source, .. } =
            action
        {
            object(source)?;
        }
        if let Action::Update { upsert: Some(source), .. } = action {
            object(source)?;
        }
        let old = self.documents.get(id);
        if if_seq_no.is_some_and(|required| old.is_none_or(|old| old.seq_no != required)) {
            return Err(Refusal::Conflict);
        }
        let source = match (action, old) {
            (Action::Create(_), Some(_)) => return Err(Refusal::Conflict),
            (Action::Put(source) | Action::Create(source), _) => Some(object(source)?),
            (Action::Update { upsert, .. }, None) => Some(object(upsert.ok_or(Refusal::Missing)?)?),
            (
                Action::Update { doc, detect_noop, .. },
                Some(&Stored { seq_no, version, ref source }),
            ) => {
                let mut merged = object(source)?;
                merge(&mut merged, object(doc)?);
                if detect_noop && merged == object(source)? {
                    return Ok(Outcome { effect: Effect::Noop, seq_no, version });
                }
                Some(merged)
            }
            (Action::Delete, _) => None,
        };
        if source.as_ref().is_some_and(|source| source["tag"].is_object()) {
            return Err(Refusal::Invalid);
        }
        let (seq_no, version) = (self.next_seq_no, old.map_or(1, |old| old.version + 1));
        self.next_seq_no += 1;
        let effect = match source {
            Some(mut source) => {
                source.sort_all_objects();
                let stored = Stored { seq_no, version, source: source.to_string() };
                self.documents
                    .insert(id.to_owned(), stored)
                    .map_or(Effect::Created, |_| Effect::Updated)
            }
            None => self.documents.remove(id).map_or(Effect::NotFound, |_| Effect::Deleted),
        };
        Ok(Outcome { effect, seq_no, version })
    }

    pub fn seq_no(&self, id: &str) -> Option<u64> {
        self.documents.get(id).map(|stored| stored.seq_no)
    }

    pub fn oracle(&self) -> Oracle {
        let mut oracle = Oracle::new(random::mapping());
        self.documents.iter().for_each(|(id, stored)| oracle.put(id, &stored.source));
        oracle
    }
}

/// The documents of a snapshot, none of which may be there twice.
pub(crate) fn documents(snapshot: &Snapshot) -> BTreeMap<String, Stored> {
    let mut documents = BTreeMap::new();
    let visited = snapshot.for_each_document(|doc, id, source| {
        let (seq_no, version) = (snapshot.seq_no(doc)?, snapshot.version(doc)?);
        let stored = StoredDocument { seq_no, version, source: source.map(str::to_owned) };
        assert!(documents.insert(id.to_owned(), stored.into()).is_none(), "{id} is there twice");
        Ok::<(), Error>(())
    });
    visited.expect("the documents can be read");
    assert_eq!(documents.len() as u64, snapshot.len());
    documents
}

fn object(source: &str) -> Result<Value, Refusal> {
    serde_json::from_str(source).ok().filter(Value::is_object).ok_or(Refusal::Invalid)
}

fn merge(old: &mut Value, new: Value) {
    match (old, new) {
        (Value::Object(old), Value::Object(new)) => {
            new.into_iter()
                .for_each(|(key, new)| merge(old.entry(key).or_insert(Value::Null), new));
        }
        (old, new) => *old = new,
    }
}
