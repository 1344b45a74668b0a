//! One field across a snapshot: its live statistics, and how far they are from its stored bounds.

use super::Snapshot;
use crate::Field;
use crate::bm25::Saturation;
use crate::segment::{ChunkLengths, Dictionary, TermEntry};

pub(crate) struct FieldView {
    /// The live documents that have the field, and their tokens.
    pub docs: u64,
    pub tokens: u64,
    pub saturation: Saturation,
    /// The dictionary of each part that has the field, after the part's number.
    pub terms: Vec<(usize, Dictionary<TermEntry>)>,
    /// By chunk of the snapshot.
    pub lengths: Vec<Option<ChunkLengths>>,
    /// By chunk: the most that any of its documents' `K` was, when the bounds were made, relative
    /// to what it is now. A bound `x` holds today as `drift * x / (1 + (drift - 1) * x)`.
    pub drifts: Vec<f32>,
}

impl FieldView {
    pub(super) fn new(snapshot: &Snapshot, name: &str, field: &Field) -> Self {
        let (mut docs, mut tokens, mut indexes) = (0, 0, Vec::new());
        for (number, part) in snapshot.parts.iter().enumerate() {
            let Some(field_number) = part.segment.field_number(name) else { continue };
            let (index, deleted) =
                (&part.segment.directory.fields[field_number], part.deletions.field(field_number));
            docs += u64::from(index.docs.saturating_sub(deleted.0));
            tokens += index.tokens.saturating_sub(deleted.1);
            indexes.push((number, index));
        }
        let saturation = Saturation::new(field.k1, field.b, tokens, docs);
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
        Self { docs, tokens, saturation, terms, lengths, drifts }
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
