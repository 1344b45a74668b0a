//! The member `hits` of a search's reply.

use nostos_engine::{Hit, Query, Snapshot, Total};

use super::Found;
use super::highlight::{Highlights, Marker};
use super::order::Order;
use crate::source::SourceFilter;
use crate::{Reply, Result};

/// Room for a typical hit, so that the reply seldom has to move.
const HIT_BYTES: usize = 768;

/// Which hits are shown, and what of each.
#[derive(Debug)]
pub(super) struct Page {
    pub from: usize,
    pub order: Order,
    pub source: SourceFilter,
    pub highlights: Option<Highlights>,
    pub is_explained: bool,
    pub has_version: bool,
    pub has_seq_no: bool,
    /// Whether the total is a bare number, as clients for Elasticsearch 6 expect.
    pub is_total_plain: bool,
}

impl Page {
    pub fn write(
        &self,
        index: &str,
        snapshot: &Snapshot,
        query: &Query,
        Found { answer, values, max_score, .. }: &Found,
        reply: &mut Reply,
    ) -> Result<()> {
        let hits = answer.hits.get(self.from..).unwrap_or_default();
        let docs = hits.iter().map(|hit| hit.doc);
        let mut marker = self.highlights.as_ref().map(|all| all.marker(snapshot.mapping(), query));
        snapshot.prefetch(docs.clone(), !self.source.is_off || marker.is_some())?;
        let explanations = match self.is_explained {
            true => snapshot.explain(query, &docs.collect::<Vec<_>>())?,
            false => Vec::new(),
        };
        reply.body.reserve(hits.len() * HIT_BYTES);
        self.write_total(answer.total, reply.raw("{"));
        reply.comma().raw(r#""max_score":"#).value(max_score);
        reply.raw(r#","hits":["#);
        for (hit, place) in hits.iter().zip(self.from..) {
            self.write_hit(index, snapshot, hit, marker.as_mut(), reply.comma())?;
            if let Some(explanation) = explanations.get(place - self.from) {
                reply.raw(r#","_explanation":"#).value(explanation);
            }
            self.order.write(values.get(place).map_or(&[], Vec::as_slice), reply);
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

    /// Writes a hit up to its sort values. A score that was not computed is NaN, and shows as null.
    fn write_hit(
        &self,
        index: &str,
        snapshot: &Snapshot,
        hit: &Hit,
        marker: Option<&mut Marker>,
        reply: &mut Reply,
    ) -> Result<()> {
        reply.document(index, &snapshot.id(hit.doc)?);
        if self.has_version {
            reply.raw(r#","_version":"#).value(&snapshot.version(hit.doc)?);
        }
        if self.has_seq_no {
            reply.sequence(snapshot.seq_no(hit.doc)?);
        }
        reply.raw(r#","_score":"#).value(&hit.score);
        if (!self.source.is_off || marker.is_some())
            && let Some(source) = snapshot.source(hit.doc)?
        {
            if !self.source.is_off {
                self.source.write(&source, reply.raw(r#","_source":"#))?;
            }
            marker.map_or(Ok(()), |marker| marker.write(&source, reply))?;
        }
        Ok(())
    }
}
