//! Sets of documents that are not one posting list: ranges, many terms, ids.
//!
//! A [`Source`] says what a set is made of in each segment. A chunk's bitmap is made when it is
//! first asked for, and then runs on the same kernels as a term's.

mod given;
mod members;
mod node;
mod source;

use std::sync::OnceLock;

pub(super) use given::GivenScores;
pub(super) use node::Set;
pub(super) use source::Source;

use crate::cache::patiently;
use crate::kernels::{Bitmap, DocSet, Kernels};
use crate::{Error, Query, Result, Snapshot};
use members::{Allowance, Members};

/// The most sets in one query. Each may take a bit for every document.
const MAX_SETS: usize = 1024;

/// Owns the sets of one search, so that its plan can lend their bitmaps as it does postings.
#[derive(Default)]
pub(super) struct Sets(OnceLock<Vec<LazySet>>, OnceLock<Box<Query>>, Option<Allowance>);

impl Sets {
    /// The sets of several queries of one request, which share its limit on memory.
    pub fn several(count: usize) -> Vec<Self> {
        let allowance = Allowance::default();
        (0..count)
            .map(|_| Self(OnceLock::new(), OnceLock::new(), Some(allowance.clone())))
            .collect()
    }

    /// Keeps the search's expanded query, which lends its terms. It is called at most once.
    pub fn keep(&self, query: Query) -> &Query {
        self.1.get_or_init(|| Box::new(query))
    }

    /// Makes a set of each source. It is called once.
    pub fn fill(
        &self,
        snapshot: &Snapshot,
        sources: Vec<Source>,
        kernels: &'static Kernels,
    ) -> Result<&[LazySet]> {
        if sources.len() > MAX_SETS {
            return Err(Error::InvalidQuery(format!("the query has more than {MAX_SETS} filters")));
        }
        let allowance = self.2.clone().unwrap_or_default();
        let set = |source: Source| LazySet {
            allowance: allowance.clone(),
            cost: source.cost(snapshot),
            source,
            kernels,
            chunks: snapshot.chunks.iter().map(|_| OnceLock::new()).collect(),
            parts: snapshot.parts.iter().map(|_| OnceLock::new()).collect(),
            failure: OnceLock::new(),
        };
        Ok(self.0.get_or_init(|| sources.into_iter().map(set).collect()))
    }

    /// A chunk that could not be read has passed for empty, so no answer stands before this does.
    #[inline]
    pub fn finish(self) -> Result<()> {
        let mut sets = self.0.into_inner().into_iter().flatten();
        sets.find_map(|set| set.failure.into_inner()).map_or(Ok(()), Err)
    }
}

pub(super) struct LazySet {
    source: Source,
    /// About how many documents it has.
    cost: u64,
    kernels: &'static Kernels,
    /// By chunk of the snapshot: its members, if there are any.
    chunks: Vec<OnceLock<Option<Members>>>,
    /// Posting lists are read from their start, so they fill all chunks of a segment at once.
    parts: Vec<OnceLock<()>>,
    allowance: Allowance,
    failure: OnceLock<Error>,
}

impl LazySet {
    /// The members in a chunk, deleted ones included. They are made only once, so this waits for
    /// the disk where other reads would put their task off.
    pub fn get(&self, snapshot: &Snapshot, chunk: usize) -> Option<DocSet<'_>> {
        let counted = |bitmap: Option<Box<Bitmap>>, chunk: usize| {
            let members =
                Members::new(&*bitmap?, snapshot.chunks[chunk].chunk.cells(), self.kernels)?;
            self.or_note(self.allowance.take(&members, snapshot).map(|()| Some(members)))
        };
        if self.failure.get().is_some() {
            return None;
        }
        let view = &snapshot.chunks[chunk];
        if let Source::Postings(entries) = &self.source {
            let part = &snapshot.parts[view.part];
            self.parts[view.part].get_or_init(|| {
                let bitmaps =
                    patiently(|| source::unite(&part.segment, &entries[view.part], self.kernels));
                for (bitmap, chunk) in self.or_note(bitmaps).into_iter().zip(part.first_chunk..) {
                    self.chunks[chunk].get_or_init(|| counted(bitmap, chunk));
                }
            });
        }
        let members = self.chunks[chunk].get_or_init(|| {
            let members = patiently(|| self.source.members(snapshot, chunk, self.kernels));
            counted(self.or_note(members), chunk)
        });
        members.as_ref().map(Members::as_set)
    }

    /// Its documents' own scores, if they have any.
    pub fn given(&self) -> Option<&GivenScores> {
        if let Source::Given(given) = &self.source { Some(given) } else { None }
    }

    fn or_note<T: Default>(&self, result: Result<T>) -> T {
        result.map_err(|error| self.failure.set(error)).unwrap_or_default()
    }
}
