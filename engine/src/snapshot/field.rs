//! One field across a snapshot: its live statistics, and how far they are from its stored bounds.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use super::Snapshot;
use super::statistics::FieldStatistics;
use crate::bm25::Saturation;
use crate::segment::{ChunkLengths, Dictionary, TermEntry};
use crate::{FieldKind, Result, weight};

pub(crate) struct FieldView {
    /// The live documents that have the field, and their tokens.
    pub docs: u64,
    pub tokens: u64,
    pub saturation: Saturation,
    /// In a column, the documents of the whole index that hold each term of the query.
    holders: BTreeMap<String, u64>,
    /// The dictionary of each part that has the field, after the part's number.
    pub terms: Vec<(usize, Dictionary<TermEntry>)>,
    /// By chunk of the snapshot.
    pub lengths: Vec<Option<ChunkLengths>>,
    /// By chunk: the most that any of its documents' `K` was, when the bounds were made, relative
    /// to what it is now. A bound `x` holds today as `drift * x / (1 + (drift - 1) * x)`.
    pub drifts: Vec<f32>,
    /// Whether it holds sparse vectors.
    pub is_weighted: bool,
    ceiling: OnceLock<f32>,
}

impl FieldView {
    /// With the statistics of the `whole` index, bounds are corrected for their drift from those.
    pub(super) fn new(snapshot: &Snapshot, name: &str, whole: Option<FieldStatistics>) -> Self {
        let (mut docs, mut tokens, mut indexes) = (0, 0, Vec::new());
        for (number, part) in snapshot.parts.iter().enumerate() {
            let Some(field_number) = part.segment.field_number(name) else { continue };
            let (index, deleted) =
                (&part.segment.directory.fields[field_number], part.deletions.field(field_number));
            docs += u64::from(index.docs.saturating_sub(deleted.0));
            tokens += index.tokens.saturating_sub(deleted.1);
            indexes.push((number, index));
        }
        let FieldStatistics { docs, tokens, holders, ceiling } =
            whole.unwrap_or(FieldStatistics { docs, tokens, ..FieldStatistics::default() });
        // A column that has not mapped the field has no document to score in it.
        let field = snapshot.mapping.field(name);
        let (k1, b) = field.map_or((0.0, 0.0), |field| (field.k1, field.b));
        let saturation = Saturation::new(k1, b, tokens, docs);
        let (mut lengths, mut drifts) =
            (vec![None; snapshot.chunks.len()], vec![1.0; snapshot.chunks.len()]);
        for &(part, index) in &indexes {
            for chunk_lengths in &index.lengths {
                let chunk = snapshot.parts[part].first_chunk + chunk_lengths.chunk as usize;
                drifts[chunk] = drift(index.saturation(), saturation, chunk_lengths.range);
                lengths[chunk] = Some(chunk_lengths.clone());
            }
        }
        let terms = indexes.into_iter().map(|(part, index)| (part, index.terms)).collect();
        let is_weighted =
            field.map_or(ceiling.is_some(), |field| field.kind == FieldKind::SparseVector);
        let ceiling = ceiling.filter(|&ceiling| ceiling > 0.0).map_or(OnceLock::new(), Into::into);
        Self { docs, tokens, saturation, holders, terms, lengths, drifts, is_weighted, ceiling }
    }

    /// The live documents of the whole index that hold a term, of which this snapshot has `own`.
    #[inline]
    pub fn holders(&self, term: &str, own: u64) -> u64 {
        self.holders.get(term).map_or(own, |&whole| whole.max(own))
    }

    /// The first power of two that no live weight exceeds, once it has been [found](Self::find_ceiling).
    #[inline]
    pub fn ceiling(&self) -> f32 {
        *self.ceiling.get().expect("a plan finds the ceilings of its fields")
    }

    /// The field's column has each document's own ceiling. A chunk is read only if it has deletions,
    /// and may hold a higher one than those before it.
    pub fn find_ceiling(&self, snapshot: &Snapshot, name: &str) -> Result<()> {
        let mut highest = None;
        for part in snapshot.parts.iter().filter(|_| self.ceiling.get().is_none()) {
            let (file, column) = (&part.segment.file, part.segment.column(name));
            let Some((column, numbers)) = column.and_then(|c| Some((c, c.numbers(file)?))) else {
                continue;
            };
            let mut largest = None;
            for values in &column.chunks {
                if part.deletions.chunk(values.chunk as usize).is_none() {
                    largest = largest.max(Some(values.range[1]));
                } else if largest < Some(values.range[1]) {
                    let is_live = |place: u32| !part.deletions.contains(values.chunk << 16 | place);
                    for (place, code) in values.codes(file)?.iter() {
                        if largest < Some(code) && is_live(u32::from(place)) {
                            largest = Some(code);
                        }
                    }
                }
            }
            let largest = largest.map(|code| numbers.get(code)).transpose()?;
            highest = highest.max(largest.and_then(|exponent| exponent.as_i64()));
        }
        self.ceiling.get_or_init(|| weight::ceiling(highest.unwrap_or(i64::MIN)));
        Ok(())
    }
}

fn drift(then: Saturation, now: Saturation, length_bytes: [u8; 2]) -> f32 {
    if then == now {
        return 1.0;
    }
    // Both are linear in the length, so their ratio is largest at one end of the range.
    let [shortest, longest] = length_bytes.map(|byte| then.at(byte) / now.at(byte));
    let ratio = shortest.max(longest) * (1.0 + 1e-5);
    if ratio.is_nan() { 1.0 } else { ratio.clamp(0.01, 1e9) }
}
