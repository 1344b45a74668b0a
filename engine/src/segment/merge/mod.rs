//! Merges segments into one, leaving out what is deleted or replaced.
//!
//! A merge streams the postings and sources. What it holds is a few numbers per document, and the
//! encoded postings of the terms that its threads are working on.

mod terms;

use std::collections::BTreeMap;

use super::dense::merge_dense;
use super::dictionary::union;
use super::values::merge_columns;
use super::{
    Attribute, Deletions, FieldIndex, Length, OrderKey, PageWriter, Sealed, Segment, SegmentWriter,
};
use crate::{Result, StaticRank};

/// The new number of a document that is left out.
pub(super) const GONE: u32 = u32::MAX;

struct Input<'a> {
    segment: &'a Segment,
    /// By old ordinal: first the new rank, and once documents are placed, the new address.
    renumbered: Vec<u32>,
}

/// A document of the new segment.
#[derive(Clone, Copy)]
struct Origin {
    input: u32,
    rank: u32,
}

/// Writes the live documents of `segments` to `file`. Of several with one id, the last written stays.
///
/// `checkpoint` is called between pieces of work with the share that is done. It may pause the
/// merge, or end it with an error.
pub(crate) fn merge(
    segments: &[(&Segment, &Deletions)],
    static_rank: Option<&StaticRank>,
    file: PageWriter,
    threads: usize,
    checkpoint: &mut dyn FnMut(f64) -> Result<()>,
) -> Result<Sealed> {
    let mut writer = SegmentWriter::new(file);
    let new_input = |&(segment, _): &(&'_ Segment, _)| vec![GONE; segment.len() as usize];
    let mut inputs: Vec<_> = segments
        .iter()
        .map(|pair| Input { segment: pair.0, renumbered: new_input(pair) })
        .collect();
    let release = || segments.iter().for_each(|(segment, _)| segment.file.release());
    let origins = merge_ids(segments, &mut inputs, &mut writer)?;
    release();
    let slots = merge_sources(&inputs, &origins, &mut writer, &mut || checkpoint(0.0))?;
    let ordinals = place_documents(&mut inputs, origins.len(), static_rank, &mut writer)?;

    release();

    let mut fields: BTreeMap<&str, Vec<(&Input, &FieldIndex)>> = BTreeMap::new();
    for input in &inputs {
        for field in &input.segment.directory.fields {
            fields.entry(&field.name).or_default().push((input, field));
        }
    }
    let tokens = |parts: &[(&Input, &FieldIndex)]| {
        parts.iter().map(|(_, field)| field.tokens as f64).sum::<f64>()
    };
    let (total, mut done) = (fields.values().map(|parts| tokens(parts)).sum::<f64>(), 0.0);
    for (name, parts) in &fields {
        let mut checkpoint = |share: f64| checkpoint((done + share * tokens(parts)) / total);
        writer.write_field(
            name,
            parts[0].1.scoring,
            merge_lengths(parts)?,
            |layout, bounds, out| {
                terms::merge_terms(parts, layout, bounds, threads, out, &mut checkpoint)
            },
        )?;
        done += tokens(parts);
        if tokens(parts) > 1e5 {
            release();
        }
    }
    let renumbered = inputs.iter().map(|input| (input.segment, &input.renumbered[..]));
    merge_columns(renumbered.clone(), &mut writer)?;
    merge_dense(renumbered, &mut writer, &mut || checkpoint(done / total.max(1.0)))?;
    release();
    writer.finish(&ordinals, |attribute, rank| match (attribute, origins[rank]) {
        (Attribute::Slot, _) => Ok(slots.get(rank).copied().unwrap_or(0)),
        (_, origin) => inputs[origin.input as usize].segment.attribute(attribute, origin.rank),
    })
}

/// Writes the ids that stay, and returns where each comes from.
fn merge_ids(
    segments: &[(&Segment, &Deletions)],
    inputs: &mut [Input],
    writer: &mut SegmentWriter,
) -> Result<Vec<Origin>> {
    let live =
        segments.iter().map(|(segment, deletions)| (segment.len() - deletions.len()) as usize);
    let mut origins = Vec::with_capacity(live.sum());
    let mut cursors =
        segments.iter().map(|(segment, _)| segment.ids(0)).collect::<Result<Vec<_>>>()?;
    union(&mut cursors, None, |id, holders, cursors| {
        let mut latest = None;
        for &input in holders {
            let ((segment, deletions), rank) = (segments[input], cursors[input].ordinal());
            if !deletions.has_rank(segment, rank)? {
                latest =
                    latest.max(Some((segment.attribute(Attribute::Sequence, rank)?, input, rank)));
            }
        }
        let Some((_, input, rank)) = latest else { return Ok(()) };
        let Input { segment, renumbered } = &mut inputs[input];
        if std::mem::replace(&mut renumbered[segment.ordinal(rank)? as usize], origins.len() as u32)
            != GONE
        {
            return Err(segment.file.damaged("two of its ids name one document"));
        }
        origins.push(Origin { input: input as u32, rank });
        writer.push_id(id)
    })?;
    Ok(origins)
}

/// Copies the sources, and returns their slots by new rank.
fn merge_sources(
    inputs: &[Input],
    origins: &[Origin],
    writer: &mut SegmentWriter,
    checkpoint: &mut dyn FnMut() -> Result<()>,
) -> Result<Vec<u64>> {
    let (mut by_rank, mut slots) = (Vec::new(), Vec::new());
    for Input { segment, renumbered } in
        inputs.iter().filter(|input| !input.segment.directory.sources.is_empty())
    {
        by_rank.resize(origins.len(), 0);
        let ranks = renumbered.iter().filter(|&&rank| rank != GONE);
        let old_slot = |&rank: &u32| {
            Ok((segment.attribute(Attribute::Slot, origins[rank as usize].rank)?, rank))
        };
        let mut live = ranks.map(old_slot).collect::<Result<Vec<_>>>()?;
        live.sort_unstable();
        let mut reader = segment.directory.sources.reader(&segment.file);
        for (count, block) in live.chunk_by(|a, b| a.0 >> 8 == b.0 >> 8).enumerate() {
            slots.clear();
            slots.extend(block.iter().map(|&(slot, _)| slot));
            writer.copy_sources(&mut reader, &mut slots)?;
            block.iter().zip(&slots).for_each(|(&(_, rank), &slot)| by_rank[rank as usize] = slot);
            if count % 1024 == 1023 {
                segment.file.release();
                checkpoint()?;
            }
        }
        segment.file.release();
    }
    Ok(by_rank)
}

/// Interleaves the inputs by their keys, each in its own order, and returns the ordinals by new rank.
fn place_documents(
    inputs: &mut [Input],
    len: usize,
    static_rank: Option<&StaticRank>,
    writer: &mut SegmentWriter,
) -> Result<Vec<u32>> {
    let mut unplaced = Vec::new();
    for Input { segment, renumbered } in inputs {
        let (layout, mut keys) =
            (&segment.directory.layout, vec![OrderKey::default(); renumbered.len()]);
        for lengths in segment.directory.fields.iter().flat_map(|field| &field.lengths) {
            lengths.for_each(
                &segment.file,
                layout.chunks[lengths.chunk as usize],
                |length, byte| {
                    let key = &mut keys[layout.ordinal(length.address) as usize];
                    key.length_byte = byte.max(key.length_byte);
                },
            )?;
        }
        static_rank.map_or(Ok(()), |rank| {
            rank.for_each_tier(segment, |address, tier| {
                keys.get_mut(layout.ordinal(address) as usize)
                    .into_iter()
                    .for_each(|key| key.tier = tier.max(key.tier));
            })
        })?;
        unplaced
            .push(keys.into_iter().zip(renumbered).filter(|(_, rank)| **rank != GONE).peekable());
    }
    let (mut ordinals, mut next, mut place) = (vec![0; len], 0, writer.layout.placer());
    while let Some(key) = unplaced
        .iter_mut()
        .filter_map(|documents| Some(documents.peek()?.0))
        .min_by_key(|key| key.place())
    {
        for documents in &mut unplaced {
            while let Some((_, number)) = documents.next_if(|&(own, _)| own.place() <= key.place())
            {
                ordinals[*number as usize] = next;
                (*number, next) = (place(key), next + 1);
            }
        }
    }
    Ok(ordinals)
}

fn merge_lengths(parts: &[(&Input, &FieldIndex)]) -> Result<Vec<Length>> {
    let mut merged = Vec::with_capacity(parts.iter().map(|(_, field)| field.docs as usize).sum());
    for (Input { segment, renumbered }, field) in parts {
        let layout = &segment.directory.layout;
        for lengths in &field.lengths {
            lengths.for_each(
                &segment.file,
                layout.chunks[lengths.chunk as usize],
                |length, _| {
                    let address = renumbered[layout.ordinal(length.address) as usize];
                    merged.extend((address != GONE).then_some(Length { address, ..length }));
                },
            )?;
        }
    }
    merged.sort_by_key(|length| length.address);
    Ok(merged)
}
