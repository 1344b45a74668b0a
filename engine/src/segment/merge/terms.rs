//! Merges one field's postings, on several threads, each taking ranges of terms.

use std::sync::mpsc::sync_channel;

use super::{GONE, Input, streaming};
use crate::Result;
use crate::segment::dictionary::{Renewal, union};
use crate::segment::layout::Layout;
use crate::segment::postings::{Bounds, Decoder, Stripe};
use crate::segment::writer::TermWriter;
use crate::segment::{Containers, FieldIndex, Occurrence, TermEncoder};

/// A range of terms has this many tokens on average, which encode to a megabyte or two.
const RANGE_TOKENS: u64 = 500_000;
/// It also has few enough terms that long, rare ones take no more than that.
const RANGE_TERMS: u64 = 16_384;

pub(super) fn merge_terms(
    parts: &[(&Input, &FieldIndex)],
    layout: &Layout,
    bounds: &Bounds,
    threads: usize,
    out: &mut TermWriter,
    checkpoint: &mut dyn FnMut(f64) -> Result<()>,
) -> Result<()> {
    let (input, guide) =
        parts.iter().max_by_key(|(_, field)| field.terms.len()).expect("some input has the field");
    let tokens: u64 = parts.iter().map(|(_, field)| field.tokens).sum();
    let terms: u64 = parts.iter().map(|(_, field)| u64::from(field.terms.len())).sum();
    let ranges = (tokens / RANGE_TOKENS).max(terms / RANGE_TERMS);
    let ranges = ranges.min(guide.terms.len().into()).max(1);
    // One walk finds the boundaries, so they ascend even in a damaged dictionary.
    let (mut starts, mut cursor) = (vec![Vec::new()], guide.terms.at(&input.segment.file, 0)?);
    let mut renewal = Renewal::default();
    for range in 1..ranges {
        renewal.shed(std::slice::from_ref(&cursor))?;
        let ordinal = (range * u64::from(guide.terms.len()) / ranges) as u32;
        (cursor.ordinal()..ordinal).try_for_each(|_| cursor.advance())?;
        starts.extend(cursor.key().map(<[u8]>::to_vec));
    }
    let merge_range = |range: usize| {
        let encoder = TermEncoder::new(layout, bounds);
        let end = starts.get(range + 1).map(Vec::as_slice);
        streaming(|| merge_range(parts, &starts[range], end, encoder))
    };
    let mut done = 0;
    in_order(starts.len(), threads, merge_range, |stripe| {
        out.write(&stripe)?;
        done += 1;
        if done % 4 == 0 || (starts.len() > 1 && done as usize == starts.len()) {
            parts.iter().for_each(|(input, _)| input.segment.file.release());
        }
        checkpoint(f64::from(done) / starts.len() as f64)
    })
}

/// Runs `produce` for each of `tasks` on several threads, and gives the results to `consume` in
/// order. A thread runs only a few tasks ahead.
fn in_order<T: Send>(
    tasks: usize,
    threads: usize,
    produce: impl Fn(usize) -> Result<T> + Sync,
    mut consume: impl FnMut(T) -> Result<()>,
) -> Result<()> {
    let threads = threads.min(tasks);
    if threads <= 1 {
        return (0..tasks).try_for_each(|task| consume(produce(task)?));
    }
    std::thread::scope(|scope| {
        let spawn = |first: usize| {
            let ((sender, receiver), produce) = (sync_channel(2), &produce);
            scope.spawn(move || {
                (first..tasks).step_by(threads).all(|task| sender.send(produce(task)).is_ok())
            });
            receiver
        };
        let results: Vec<_> = (0..threads).map(spawn).collect();
        (0..tasks).try_for_each(|task| {
            consume(results[task % threads].recv().expect("a merge thread panicked")?)
        })
    })
}

fn merge_range(
    parts: &[(&Input, &FieldIndex)],
    start: &[u8],
    end: Option<&[u8]>,
    mut encoder: TermEncoder,
) -> Result<Stripe> {
    let cursors = parts.iter().map(|(input, field)| field.terms.from(&input.segment.file, start));
    let mut cursors = cursors.collect::<Result<Vec<_>>>()?;
    let (mut streams, mut heads, mut chunk) = (Vec::new(), Vec::new(), Vec::new());
    union(&mut cursors, end, |term, holders, cursors| {
        heads.clear();
        for (index, &holder) in holders.iter().enumerate() {
            let input = parts[holder].0;
            let containers = input.segment.containers(&cursors[holder].value())?;
            match streams.get_mut(index) {
                None => {
                    streams.push(Stream { input, containers, decoder: Decoder::default(), next: 0 })
                }
                Some(stream) => (stream.input, stream.containers) = (input, containers),
            }
            heads.push(streams[index].refill()?);
        }
        interleave(&mut streams, &mut heads, &mut chunk, &mut encoder)?;
        encoder.end_term(term);
        Ok(())
    })?;
    Ok(encoder.stripe)
}

/// The head of a stream that has ended.
const END: Occurrence = Occurrence::MAX;

/// One input's occurrences of a term, under their new addresses.
struct Stream<'a> {
    input: &'a Input<'a>,
    containers: Containers<'a>,
    decoder: Decoder,
    next: usize,
}

impl Stream<'_> {
    /// Decodes the next container that has a live document, and returns the new head.
    fn refill(&mut self) -> Result<Occurrence> {
        let Input { segment, renumbered } = self.input;
        while let Some((number, container)) = self.containers.next()? {
            let chunk = segment.chunks()[number];
            let addresses = &renumbered[chunk.first as usize..];
            self.decoder.decode(&segment.file, &container, chunk, |place| addresses[place])?;
            if self.decoder.addresses.contains(&GONE) {
                self.decoder.occurrences.retain(|occurrence| occurrence >> 32 != u64::from(GONE));
            }
            if let Some(&head) = self.decoder.occurrences.first() {
                self.next = 0;
                return Ok(head);
            }
        }
        Ok(END)
    }
}

/// Feeds the streams to `encoder` in order, gathering each new chunk's occurrences in `chunk`.
fn interleave(
    streams: &mut [Stream],
    heads: &mut [Occurrence],
    chunk: &mut Vec<Occurrence>,
    encoder: &mut TermEncoder,
) -> Result<()> {
    loop {
        let (mut first, mut least, mut second) = (0, END, END);
        for (index, &head) in heads.iter().enumerate() {
            second = second.min(head.max(least));
            first = std::hint::select_unpredictable(head < least, index, first);
            least = least.min(head);
        }
        if chunk.first().is_some_and(|gathered| gathered >> 48 != least >> 48) {
            encoder.push(chunk);
            chunk.clear();
        }
        if least == END {
            return Ok(());
        }
        let (stream, limit) = (&mut streams[first], second.min(least | END >> 16));
        let rest = &stream.decoder.occurrences[stream.next..];
        let mut run = 0;
        for &occurrence in rest.iter().take_while(|&&occurrence| occurrence <= limit) {
            chunk.push(occurrence);
            run += 1;
        }
        stream.next += run;
        heads[first] = match rest.get(run) {
            Some(&head) => head,
            None => stream.refill()?,
        };
    }
}
