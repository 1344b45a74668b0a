//! Merges segments into one, leaving out what is deleted or replaced.
//!
//! A merge streams the postings and sources. What it holds is a few numbers per document, each
//! for no longer than its stage, and the encoded postings of the terms that its threads are at.

mod terms;
mod trail;

use std::collections::BTreeMap;

use super::dense::merge_dense;
use super::dictionary::union;
use super::values::merge_columns;
use super::{
    Attribute, Deletions, FieldIndex, Length, OrderKey, PageWriter, Sealed, Segment, SegmentWriter,
};
use crate::{Result, StaticRank, cache};
pub(super) use trail::Trail;

/// The new number of a document that is left out.
pub(super) const GONE: u32 = u32::MAX;

struct Input<'a> {
    segment: &'a Segment,
    /// By old ordinal: first the new rank, and once documents are placed, the new address.
    renumbered: Vec<u32>,
}

/// Where each new rank comes from.
struct Origins {
    /// The old rank, counted on from those of the inputs before.
    numbers: Vec<u32>,
    /// For each input, the number of its first rank.
    firsts: Vec<u32>,
}

impl Origins {
    /// The input, and the rank there.
    #[inline]
    fn of(&self, rank: usize) -> (usize, u32) {
        let input = self.firsts.partition_point(|&first| first <= self.numbers[rank]) - 1;
        (input, self.numbers[rank] - self.firsts[input])
    }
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
    let writer = SegmentWriter::new(file);
    streaming(|| merge_into(segments, static_rank, writer, threads, checkpoint))
}

/// Runs work that reads its inputs from front to back.
fn streaming<T: 'static>(work: impl FnOnce() -> T) -> T {
    cache::upkeep(|| cache::scanning(work))
}

fn merge_into(
    segments: &[(&Segment, &Deletions)],
    static_rank: Option<&StaticRank>,
    mut writer: SegmentWriter,
    threads: usize,
    checkpoint: &mut dyn FnMut(f64) -> Result<()>,
) -> Result<Sealed> {
    let new_input = |&(segment, _): &(&'_ Segment, _)| vec![GONE; segment.len() as usize];
    let mut inputs: Vec<_> = segments
        .iter()
        .map(|pair| Input { segment: pair.0, renumbered: new_input(pair) })
        .collect();
    let trail = Trail::new(segments.iter().map(|pair| pair.0));
    let origins = merge_ids(segments, &mut inputs, &mut writer, &trail)?;
    let len = origins.numbers.len();
    let slots = merge_sources(&inputs, &origins, &mut writer, &trail, &mut || checkpoint(0.0))?;
    writer.write_attributes(len, |attribute, rank| match attribute {
        Attribute::Slot => Ok(slots.get(rank).copied().unwrap_or(0)),
        _ => {
            trail.pass(1);
            let (input, rank) = origins.of(rank);
            inputs[input].segment.attribute(attribute, rank)
        }
    })?;
    drop((origins, slots));
    let ordinals = place_documents(&mut inputs, len, static_rank, &mut writer, &trail)?;
    writer.write_order(&ordinals)?;
    drop(ordinals);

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
            merge_lengths(parts, &trail)?,
            |layout, bounds, out| {
                terms::merge_terms(parts, layout, bounds, threads, out, &mut checkpoint)
            },
        )?;
        done += tokens(parts);
    }
    let addresses = inputs.iter().map(|input| (input.segment, &input.renumbered[..]));
    merge_columns(addresses.clone(), &mut writer, &trail)?;
    merge_dense(addresses, &mut writer, &mut || {
        trail.pass(0);
        checkpoint(done / total.max(1.0))
    })?;
    writer.finish()
}

/// Writes the ids that stay, and returns where each comes from.
fn merge_ids(
    segments: &[(&Segment, &Deletions)],
    inputs: &mut [Input],
    writer: &mut SegmentWriter,
    trail: &Trail,
) -> Result<Origins> {
    let live =
        segments.iter().map(|(segment, deletions)| (segment.len() - deletions.len()) as usize);
    let mut origins = Vec::with_capacity(live.sum());
    let starts =
        |next: &mut u32, input: &Input| Some(std::mem::replace(next, *next + input.segment.len()));
    let firsts: Vec<u32> = inputs.iter().scan(0, starts).collect();
    let mut cursors =
        segments.iter().map(|(segment, _)| segment.ids(0)).collect::<Result<Vec<_>>>()?;
    union(&mut cursors, None, |id, holders, cursors| {
        trail.count(1);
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
        origins.push(firsts[input] + rank);
        writer.push_id(id)
    })?;
    Ok(Origins { numbers: origins, firsts })
}

/// A new rank, and the old slot of its source.
#[derive(Clone, Copy)]
#[repr(C, packed(4))]
struct Stored {
    slot: u64,
    rank: u32,
}

/// Copies the sources, and returns their slots by new rank.
fn merge_sources(
    inputs: &[Input],
    origins: &Origins,
    writer: &mut SegmentWriter,
    trail: &Trail,
    checkpoint: &mut dyn FnMut() -> Result<()>,
) -> Result<Vec<u64>> {
    let (mut by_rank, mut slots) = (Vec::new(), Vec::new());
    for Input { segment, renumbered } in
        inputs.iter().filter(|input| !input.segment.directory.sources.is_empty())
    {
        by_rank.resize(origins.numbers.len(), 0);
        // In the order of the ranks, the old slots are read from front to back.
        let ranks = renumbered.iter().filter(|&&rank| rank != GONE);
        let mut live: Vec<_> = ranks.map(|&rank| Stored { slot: 0, rank }).collect();
        live.sort_unstable_by_key(|stored| stored.rank);
        for stored in &mut live {
            trail.pass(1);
            stored.slot = segment.attribute(Attribute::Slot, origins.of(stored.rank as usize).1)?;
        }
        live.sort_unstable_by_key(|stored| stored.slot);
        let mut reader = segment.directory.sources.reader(&segment.file);
        for (count, block) in live.chunk_by(|a, b| a.slot >> 8 == b.slot >> 8).enumerate() {
            slots.clear();
            slots.extend(block.iter().map(|stored| stored.slot));
            writer.copy_sources(&mut reader, &mut slots)?;
            block.iter().zip(&slots).for_each(|(one, &slot)| by_rank[one.rank as usize] = slot);
            trail.pass(Trail::PAGE);
            if count % 1024 == 1023 {
                checkpoint()?;
            }
        }
    }
    Ok(by_rank)
}

/// Interleaves the inputs by their keys, each in its own order, and returns the ordinals by new rank.
fn place_documents(
    inputs: &mut [Input],
    len: usize,
    static_rank: Option<&StaticRank>,
    writer: &mut SegmentWriter,
    trail: &Trail,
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
            trail.pass(Trail::CHUNK);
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

fn merge_lengths(parts: &[(&Input, &FieldIndex)], trail: &Trail) -> Result<Vec<Length>> {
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
            trail.pass(Trail::CHUNK);
        }
    }
    merged.sort_unstable_by_key(|length| length.address);
    Ok(merged)
}
