//! Merges the columns of values, one field at a time.

use std::collections::BTreeMap;

use super::{Numbered, ValueColumn};
use crate::Result;
use crate::segment::dictionary::union;
use crate::segment::merge::{GONE, Trail};
use crate::segment::{Segment, SegmentWriter};

/// A column, its segment, and that one's new addresses by old ordinal.
type Input<'a> = (&'a ValueColumn, &'a Segment, &'a [u32]);

/// `segments` come with their documents' new addresses, by old ordinal.
pub(in crate::segment) fn merge_columns<'a>(
    segments: impl Iterator<Item = (&'a Segment, &'a [u32])>,
    writer: &mut SegmentWriter,
    trail: &Trail,
) -> Result<()> {
    let mut fields: BTreeMap<&str, Vec<Input>> = BTreeMap::new();
    for (segment, addresses) in segments {
        for column in &segment.directory.columns {
            fields.entry(&column.name).or_default().push((column, segment, addresses));
        }
    }
    for (name, inputs) in fields {
        if inputs[0].0.holds_keywords() {
            writer.write_keywords(name, merge_keywords(&inputs, trail)?)?;
            continue;
        }
        let mut values = Vec::new();
        for input @ &(column, segment, _) in &inputs {
            let numbers = column.numbers(&segment.file).ok_or_else(|| mixed(segment))?;
            for_each_kept(input, trail, |address, code| {
                numbers.get(code).map(|number| values.push(Numbered::new(number, address)))
            })?;
        }
        writer.write_numbers(name, values)?;
    }
    Ok(())
}

fn mixed(segment: &Segment) -> crate::Error {
    segment.file.damaged("one of its columns is of another kind than in the other segments")
}

/// Visits the new address and the old code of each value that stays.
fn for_each_kept(
    &(column, segment, addresses): &Input,
    trail: &Trail,
    mut visit: impl FnMut(u32, u32) -> Result<()>,
) -> Result<()> {
    trail.pass(Trail::CHUNK);
    column.for_each(&segment.file, |address, code| {
        trail.count(1);
        let chunk = segment.chunks()[address as usize >> 16];
        match addresses[chunk.first as usize..][..chunk.docs as usize]
            .get(address as usize & 0xffff)
        {
            Some(&GONE) => Ok(()),
            Some(&address) => visit(address, code),
            None => Err(segment.file.damaged("it has a value that belongs to no document")),
        }
    })
}

/// The values under codes that number the keywords of all inputs, those that are gone included.
fn merge_keywords(inputs: &[Input], trail: &Trail) -> Result<Vec<u64>> {
    let cursors =
        inputs.iter().map(|(column, segment, _)| segment.terms(&column.name).at(&segment.file, 0));
    let (mut cursors, mut next) = (cursors.collect::<Result<Vec<_>>>()?, 0_u32);
    let (mut new_codes, mut values) = (vec![Vec::new(); inputs.len()], Vec::new());
    union(&mut cursors, None, |_, holders, _| {
        holders.iter().for_each(|&holder| new_codes[holder].push(next));
        next += 1;
        trail.count(1);
        Ok(())
    })?;
    for (input, new_codes) in inputs.iter().zip(new_codes) {
        for_each_kept(input, trail, |address, code| {
            let code = new_codes.get(code as usize).ok_or_else(|| mixed(input.1))?;
            values.push(u64::from(address) << 32 | u64::from(*code));
            Ok(())
        })?;
    }
    Ok(values)
}
