//! Turns a term's occurrences into containers.

use std::hint::select_unpredictable;

use super::{HAS_REPEATS, Occurrence, Shape, TermEntry};
use crate::bm25::Saturation;
use crate::encoding::Put;
use crate::kernels::Kind;
use crate::segment::layout::Layout;
use crate::segment::packed::{pack, width_of};
use crate::segment::pages::Extent;
use crate::strings::Strings;
use crate::weight;

/// A container is an array below this many documents, or below one in `ARRAY_BELOW`; it is cells
/// below one in `CELLS_BELOW`. Halving or doubling either moves the race by a fifth at most.
const MIN_CELLS_DOCS: u32 = 16;
const ARRAY_BELOW: u32 = 128;
const CELLS_BELOW: u32 = 16;
/// Samples are about this many start bits apart, so that one word nearly always holds the answer.
const SAMPLE_BITS: u64 = 40;

/// What the bound of a posting is computed from.
pub(crate) struct Bounds<'a> {
    /// The field's length byte, by address.
    length_bytes: &'a [u8],
    saturation: Saturation,
    /// The bounds of the smallest frequencies, by length byte.
    table: [[u8; 16]; 256],
    /// Whether it is computed from the posting's weight instead.
    is_weighted: bool,
}

impl<'a> Bounds<'a> {
    pub fn new(length_bytes: &'a [u8], saturation: Saturation, is_weighted: bool) -> Self {
        let row = |k| std::array::from_fn(|tf| bound(tf as u32, k));
        Self {
            length_bytes,
            saturation,
            is_weighted,
            table: std::array::from_fn(|byte| row(saturation.at(byte as u8))),
        }
    }

    #[inline]
    fn of(&self, address: u32, tf: u32) -> u8 {
        let byte = self.length_bytes[address as usize];
        let listed = self.table[usize::from(byte)].get(tf as usize).copied();
        listed.unwrap_or_else(|| bound(tf, self.saturation.at(byte)))
    }
}

/// The next 255th above `tf / (tf + k)`.
fn bound(tf: u32, k: f32) -> u8 {
    ((255.0 * tf as f32 / (tf as f32 + k)) as u8).saturating_add(1)
}

/// The encoded postings of consecutive terms. Its entries count from the start of its buffers.
#[derive(Default)]
pub(crate) struct Stripe {
    pub terms: Strings,
    pub entries: Vec<TermEntry>,
    pub postings: Vec<u8>,
    pub positions: Vec<u8>,
}

impl Stripe {
    pub fn bytes(&self) -> usize {
        self.postings.len() + self.positions.len()
    }

    pub fn clear(&mut self) {
        self.terms.clear();
        self.entries.clear();
        self.postings.clear();
        self.positions.clear();
    }
}

/// What a container's header says.
#[derive(Clone, Copy)]
struct Header {
    shape: Shape,
    max_bound: u8,
}

/// The containers of several terms in one chunk, set aside until each term's turn comes.
#[derive(Clone, Default)]
pub(crate) struct Shelf {
    chunk: u32,
    /// Each after the caller's number for its term.
    headers: Vec<(u32, Header)>,
    bodies: Vec<u8>,
    positions: Vec<u8>,
    /// How much of each of those was taken.
    taken: [usize; 3],
}

impl Shelf {
    pub fn reset(&mut self, chunk: u32) {
        self.chunk = chunk;
        self.headers.clear();
        self.bodies.clear();
        self.positions.clear();
    }

    /// The number of the next term, or `u32::MAX` at the end.
    pub fn next_term(&self) -> u32 {
        self.headers.get(self.taken[0]).map_or(u32::MAX, |&(term, _)| term)
    }
}

struct ContainerEncoder<'a> {
    layout: &'a Layout,
    bounds: &'a Bounds<'a>,
    /// For each document of the current container, the index of its first occurrence.
    starts: Vec<u32>,
}

impl ContainerEncoder<'_> {
    /// Encodes the ascending occurrences of one term in one chunk.
    fn encode(
        &mut self,
        occurrences: &[Occurrence],
        body: &mut Vec<u8>,
        positions: &mut Vec<u8>,
    ) -> Header {
        let (starts, position_bits) = document_starts(occurrences, &mut self.starts);
        let (docs, total) = (starts.len() as u32 - 1, occurrences.len() as u32);
        let cells = self.layout.chunks[(occurrences[0] >> 48) as usize].cells();
        let kind = match u32::from(cells) * 256 {
            room if docs < MIN_CELLS_DOCS || docs * ARRAY_BELOW < room => Kind::Array,
            room if docs * CELLS_BELOW < room => Kind::Cells,
            _ => Kind::Bitmap,
        };
        let fits = |shift: &u8| u64::from(total) << shift <= SAMPLE_BITS * u64::from(docs);
        let shift = (1..=5).rev().find(fits).unwrap_or(0);
        let width = width_of(position_bits.into());
        let shape = Shape { kind, cells, docs, occurrences: total, width, shift };
        pack_positions(positions, width, occurrences);
        Header { shape, max_bound: write_body(body, shape, occurrences, starts, self.bounds) }
    }
}

/// Encodes terms, in ascending order, into a stripe.
pub(crate) struct TermEncoder<'a> {
    containers: ContainerEncoder<'a>,
    pub stripe: Stripe,
    /// The current term's headers, bodies and number of documents, and the chunk after its last.
    headers: Vec<u8>,
    bodies: Vec<u8>,
    docs: u32,
    next_chunk: u32,
}

impl<'a> TermEncoder<'a> {
    pub fn new(layout: &'a Layout, bounds: &'a Bounds<'a>) -> Self {
        let (stripe, headers, bodies, starts) = Default::default();
        let containers = ContainerEncoder { layout, bounds, starts };
        Self { containers, stripe, headers, bodies, docs: 0, next_chunk: 0 }
    }

    /// Adds to the current term its ascending occurrences in one later chunk.
    pub fn push(&mut self, occurrences: &[Occurrence]) {
        let header =
            self.containers.encode(occurrences, &mut self.bodies, &mut self.stripe.positions);
        self.push_header((occurrences[0] >> 48) as u32, header);
    }

    /// Encodes the ascending occurrences of a term in the shelf's chunk, for later.
    pub fn shelve(&mut self, term: u32, occurrences: &[Occurrence], shelf: &mut Shelf) {
        let header = self.containers.encode(occurrences, &mut shelf.bodies, &mut shelf.positions);
        shelf.headers.push((term, header));
    }

    /// Adds the shelf's next container to the current term.
    pub fn push_shelved(&mut self, shelf: &mut Shelf) {
        let [index, body, positions] = shelf.taken;
        let (_, header) = shelf.headers[index];
        let (body_len, positions_len) =
            (header.shape.starts_range().1, header.shape.position_bytes());
        shelf.taken = [index + 1, body + body_len as usize, positions + positions_len as usize];
        self.bodies.extend_from_slice(&shelf.bodies[body..shelf.taken[1]]);
        self.stripe.positions.extend_from_slice(&shelf.positions[positions..shelf.taken[2]]);
        self.push_header(shelf.chunk, header);
    }

    fn push_header(&mut self, chunk: u32, Header { shape, max_bound }: Header) {
        self.headers.put_varint((chunk - self.next_chunk).into());
        self.headers.put_varint((shape.docs - 1).into());
        let repeats = if shape.has_repeats() { HAS_REPEATS } else { 0 };
        self.headers.extend([repeats | (shape.kind as u8) << 5 | shape.width, max_bound]);
        if shape.has_repeats() {
            self.headers.put_varint(
                u64::from(shape.occurrences - shape.docs) << 3 | u64::from(shape.shift),
            );
        }
        self.docs += shape.docs;
        self.next_chunk = chunk + 1;
    }

    /// Ends the current term. One without occurrences is left out.
    pub fn end_term(&mut self, term: &[u8]) {
        if self.docs == 0 {
            return;
        }
        let Stripe { terms, entries, postings, positions } = &mut self.stripe;
        postings.put_string(&self.headers);
        postings.extend_from_slice(&self.bodies);
        let previous = entries.last().copied().unwrap_or_default();
        let since =
            |before: Extent, end: usize| Extent::new(before.end(), end as u64 - before.end());
        terms.push(term);
        entries.push(TermEntry {
            docs: self.docs,
            postings: since(previous.postings, postings.len()),
            positions: since(previous.positions, positions.len()),
        });
        self.headers.clear();
        self.bodies.clear();
        (self.docs, self.next_chunk) = (0, 0);
    }
}

/// Packs narrow positions four at a time. Eight of any width end on a byte.
fn pack_positions(out: &mut Vec<u8>, width: u8, occurrences: &[Occurrence]) {
    let position = |occurrence: &Occurrence| u64::from(*occurrence as u32);
    let (eights, rest) = match width {
        ..=14 if occurrences.len() >= 16 => occurrences.split_at(occurrences.len() / 8 * 8),
        _ => occurrences.split_at(0),
    };
    if !eights.is_empty() {
        let joined = |four: &[Occurrence; 4]| {
            four.iter().rev().fold(0, |joined, next| joined << width | position(next))
        };
        pack(out, 4 * width, eights.as_chunks().0.iter().map(joined));
    }
    pack(out, width, rest.iter().map(position));
}

/// The index of each document's first occurrence, then their number; and all positions ORed.
fn document_starts<'s>(occurrences: &[Occurrence], starts: &'s mut Vec<u32>) -> (&'s [u32], u32) {
    if starts.len() <= occurrences.len() {
        starts.resize(occurrences.len() + 1, 0);
    }
    let (mut docs, mut previous, mut position_bits) = (0, u64::MAX, 0);
    for (index, &occurrence) in occurrences.iter().enumerate() {
        starts[docs] = index as u32;
        docs += usize::from(occurrence >> 32 != previous);
        previous = occurrence >> 32;
        position_bits |= occurrence as u32;
    }
    starts[docs] = occurrences.len() as u32;
    (&starts[..=docs], position_bits)
}

/// The body of this shape for `occurrences`, and its largest bound.
pub(crate) fn encode_body(
    shape: Shape,
    occurrences: &[Occurrence],
    bounds: &Bounds,
) -> (Vec<u8>, u8) {
    let (mut body, mut starts) = Default::default();
    let (starts, _) = document_starts(occurrences, &mut starts);
    let max_bound = write_body(&mut body, shape, occurrences, starts, bounds);
    (body, max_bound)
}

fn write_body(
    out: &mut Vec<u8>,
    shape: Shape,
    occurrences: &[Occurrence],
    starts: &[u32],
    bounds: &Bounds,
) -> u8 {
    let (starts_at, end) = shape.starts_range();
    let base = out.len();
    out.resize(base + end as usize, 0);
    let (body, start_bits) = out[base..].split_at_mut(starts_at as usize);
    let (body, samples) = body.split_at_mut(shape.docs_range().1 as usize);
    if shape.has_repeats() {
        write_frequencies(samples, start_bits, shape, starts);
    }
    if bounds.is_weighted {
        let code = weight::code_above(occurrences.iter().map(|&at| at as u32).fold(0, u32::max));
        let (top, firsts) = (weight::decode(code), starts[..starts.len() - 1].iter());
        let firsts = firsts.map(|&start| occurrences[start as usize]);
        write_places(
            body,
            shape,
            firsts.map(|at| ((at >> 32) as u16, weight::bound(at as u32, top))),
        );
        return code;
    }
    let postings = starts.array_windows().map(|&[start, end]| {
        let address = (occurrences[start as usize] >> 32) as u32;
        (address as u16, bounds.of(address, end - start))
    });
    write_places(body, shape, postings)
}

/// Writes the documents, each of which comes with its bound, and returns the largest.
fn write_places(body: &mut [u8], shape: Shape, postings: impl Iterator<Item = (u16, u8)>) -> u8 {
    if shape.kind != Kind::Array {
        return write_cells(body, shape, postings);
    }
    let slots = body.as_chunks_mut().0.iter_mut();
    slots.zip(postings).fold(0, |max_bound, (slot, (place, bound))| {
        *slot = place.to_le_bytes();
        max_bound.max(bound)
    })
}

/// Writes either kind that has a bound and a rank per cell.
fn write_cells(body: &mut [u8], shape: Shape, postings: impl Iterator<Item = (u16, u8)>) -> u8 {
    let (head, docs) = body.split_at_mut(shape.docs_range().0 as usize);
    let (cell_bounds, ranks) = head.split_at_mut(shape.cells.into());
    let ranks: &mut [[u8; 2]] = ranks.as_chunks_mut().0;
    // Each value is kept in a register and stored every time, which costs less than a branch.
    let (mut cell, mut cell_bound, mut word, mut bits) = (0, 0, 0, 0_u64);
    for (rank, (place, bound)) in postings.enumerate() {
        let place = usize::from(place);
        cell_bound = select_unpredictable(place >> 8 == cell, cell_bound, 0).max(bound);
        cell = place >> 8;
        cell_bounds[cell] = cell_bound;
        if shape.kind == Kind::Cells {
            docs[rank] = place as u8;
            ranks[cell + 1] = (rank as u16).wrapping_add(1).to_le_bytes();
        } else {
            bits = select_unpredictable(place >> 6 == word, bits, 0) | 1 << (place & 63);
            word = place >> 6;
            docs.as_chunks_mut().0[word] = bits.to_le_bytes();
        }
    }
    let mut rank = 0;
    if shape.kind == Kind::Cells {
        for slot in ranks {
            rank = u16::from_le_bytes(*slot).max(rank);
            *slot = rank.to_le_bytes();
        }
    } else {
        for (slot, bits) in ranks.iter_mut().zip(docs.as_chunks().0) {
            *slot = rank.to_le_bytes();
            rank = rank.wrapping_add(u128::from_le_bytes(*bits).count_ones() as u16);
        }
    }
    cell_bounds.iter().copied().max().unwrap_or(0)
}

fn write_frequencies(samples: &mut [u8], start_bits: &mut [u8], shape: Shape, starts: &[u32]) {
    let samples = samples.chunks_exact_mut(shape.sample_bytes() as usize);
    for (sample, rank) in samples.zip((1..).map(|index| index << shape.shift)) {
        let repeats = (starts[rank] - rank as u32).to_le_bytes();
        match sample {
            [low, high] => [*low, *high, ..] = repeats,
            wide => wide.copy_from_slice(&repeats),
        }
    }
    let (mut byte, mut bits) = (0, 0);
    for &start in starts {
        bits = select_unpredictable(start >> 3 == byte, bits, 0_u32) | 1 << (start & 7);
        byte = start >> 3;
        start_bits[byte as usize] = bits as u8;
    }
}
