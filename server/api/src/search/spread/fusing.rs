//! Ranks the leaves of a fusion over the columns, each by a search of its own.

use super::{Messages, Spread, Step};
use crate::Result;
use crate::search::hits::{Page, Shown};
use crate::search::retriever::{Fusion, Leaf, Ranking};
use crate::search::{Form, Search};
use crate::source::SourceFilter;

#[derive(Debug)]
pub(super) struct Fusing {
    fusion: Fusion,
    /// The rankings of the first leaves, and the search for the next one's.
    rankings: Vec<Ranking>,
    current: Option<Spread>,
}

impl Fusing {
    pub fn new(fusion: Fusion) -> Box<Self> {
        Box::new(Self { fusion, rankings: Vec::new(), current: None })
    }
}

impl Spread {
    /// The next questions of a leaf. Once there are none, the search has its query.
    pub(super) fn fuse(&mut self, index: &str, answers: &mut Messages) -> Result<Option<Messages>> {
        let Some(Fusing { fusion, rankings, current }) = self.fusing.as_deref_mut() else {
            return Ok(None);
        };
        while let Some(leaf) = fusion.leaves.get(rankings.len()) {
            let inner =
                current.get_or_insert_with(|| Self::new(self.search.of_leaf(leaf), self.columns));
            if let Step::Ask(questions) = inner.step(index, std::mem::take(answers))? {
                self.network.rounds += 1;
                return Ok(Some(questions));
            }
            rankings.push(inner.hits().map(|hit| hit.id.clone()).collect());
            self.cost.add(std::mem::take(&mut inner.cost));
            *current = None;
        }
        let query = fusion.query(std::mem::take(rankings));
        self.search.aggregations.iter_mut().for_each(|all| all.query = query.clone());
        (self.marked, self.fusing) = (Some(std::mem::replace(&mut self.search.query, query)), None);
        Ok(None)
    }
}

impl Search {
    /// The search for the ids of a leaf.
    fn of_leaf(&self, leaf: &Leaf) -> Self {
        let mut source = SourceFilter::default();
        source.is_off = true;
        let (is_explained, has_version, has_seq_no) = Default::default();
        let shown = Shown { source, highlights: None, is_explained, has_version, has_seq_no };
        Self {
            query: leaf.query.clone(),
            options: leaf.options(self.options),
            selection: leaf.selection.clone(),
            aggregations: None,
            fusion: None,
            kinds: self.kinds.clone(),
            form: Form::Hits(Page {
                from: 0,
                order: Default::default(),
                shown,
                is_total_plain: false,
            }),
            ..*self
        }
    }
}
