//! The member `hits` of a search's reply.

use nostos_engine::{Explanation, Hit, Query, Snapshot, Total, Value};
use serde::{Deserialize, Serialize};

use super::highlight::{Highlights, Marker};
use super::order::Order;
use crate::source::SourceFilter;
use crate::{Reply, Result};

/// Room for a typical hit, so that the reply seldom has to move.
const HIT_BYTES: usize = 768;

/// Which hits are shown, and how.
#[derive(Debug)]
pub(super) struct Page {
    pub from: usize,
    pub order: Order,
    pub shown: Shown,
    /// Whether the total is a bare number, as clients for Elasticsearch 6 expect.
    pub is_total_plain: bool,
}

/// What is shown of each hit's document.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Shown {
    pub source: SourceFilter,
    pub highlights: Option<Highlights>,
    pub is_explained: bool,
    pub has_version: bool,
    pub has_seq_no: bool,
}

/// Writes some hits of one snapshot.
pub(super) struct HitWriter<'a> {
    shown: &'a Shown,
    index: &'a str,
    snapshot: &'a Snapshot,
    hits: &'a [Hit],
    marker: Option<Marker<'a>>,
    explanations: Vec<Option<Explanation>>,
}

impl Page {
    /// Writes `count` hits. `write_hit` writes one up to its sort values, and gives those.
    pub fn write<'v>(
        &self,
        (total, max_score): (Option<Total>, Option<f32>),
        count: usize,
        reply: &mut Reply,
        mut write_hit: impl FnMut(usize, &mut Reply) -> Result<&'v [Option<Value>]>,
    ) -> Result<()> {
        reply.body.reserve(count * HIT_BYTES);
        self.write_total(total, reply.raw("{"));
        reply.comma().raw(r#""max_score":"#).value(&max_score);
        reply.raw(r#","hits":["#);
        for number in 0..count {
            let values = write_hit(number, reply.comma())?;
            self.order.write(values, reply);
            reply.raw("}").check_size()?;
        }
        reply.raw("]}");
        Ok(())
    }

    fn write_total(&self, total: Option<Total>, reply: &mut Reply) {
        let (count, relation) = match total {
            Some(Total::Exactly(count)) => (count, r#","relation":"eq"}"#),
            Some(Total::MoreThan(count)) => (count, r#","relation":"gte"}"#),
            None => {
                reply.raw(if self.is_total_plain { r#""total":-1"# } else { "" });
                return;
            }
        };
        match self.is_total_plain {
            true => reply.raw(r#""total":"#).value(&count),
            false => reply.raw(r#""total":{"value":"#).value(&count).raw(relation),
        };
    }
}

impl Shown {
    /// `scored` is the query that gave the scores, and `marked` the one whose words are highlighted.
    pub fn writer<'a>(
        &'a self,
        index: &'a str,
        snapshot: &'a Snapshot,
        [scored, marked]: [&'a Query; 2],
        hits: &'a [Hit],
    ) -> Result<HitWriter<'a>> {
        let docs = hits.iter().map(|hit| hit.doc);
        let marker = self.highlights.as_ref().map(|all| all.marker(snapshot.mapping(), marked));
        snapshot.prefetch(docs.clone(), !self.source.is_off || marker.is_some())?;
        let explanations = match self.is_explained {
            true => snapshot.explain(scored, &docs.collect::<Vec<_>>())?,
            false => Vec::new(),
        };
        Ok(HitWriter { shown: self, index, snapshot, hits, marker, explanations })
    }
}

impl HitWriter<'_> {
    /// Writes a hit up to its sort values. A score that was not computed is NaN, and shows as null.
    pub fn write(&mut self, number: usize, reply: &mut Reply) -> Result<()> {
        let (shown, snapshot, hit) = (self.shown, self.snapshot, self.hits[number]);
        reply.document(self.index, &snapshot.id(hit.doc)?);
        if shown.has_version {
            reply.raw(r#","_version":"#).value(&snapshot.version(hit.doc)?);
        }
        if shown.has_seq_no {
            reply.sequence(snapshot.seq_no(hit.doc)?);
        }
        reply.raw(r#","_score":"#).value(&hit.score);
        if (!shown.source.is_off || self.marker.is_some())
            && let Some(source) = snapshot.source(hit.doc)?
        {
            if !shown.source.is_off {
                shown.source.write(&source, reply.raw(r#","_source":"#))?;
            }
            self.marker.as_mut().map_or(Ok(()), |marker| marker.write(&source, reply))?;
        }
        if let Some(explanation) = self.explanations.get(number) {
            reply.raw(r#","_explanation":"#).value(explanation);
        }
        Ok(())
    }
}
