//! Turns a whole container back into occurrences, for merges and checks. Queries never do this.

use super::Occurrence;
use crate::Result;
use crate::kernels::{Container, DocSet, Kind, ones};
use crate::segment::layout::Chunk;
use crate::segment::pages::PagedFile;

#[derive(Default)]
pub(crate) struct Decoder {
    /// The documents and occurrences of the last container.
    pub addresses: Vec<u32>,
    pub occurrences: Vec<Occurrence>,
}

impl Decoder {
    /// Decodes `container`, under the addresses that `renumber` gives for the places in the chunk.
    ///
    /// Its documents and positions have to ascend, and to be as many as its header says.
    pub fn decode(
        &mut self,
        file: &PagedFile,
        container: &Container,
        chunk: Chunk,
        renumber: impl Fn(usize) -> u32,
    ) -> Result<()> {
        let Self { addresses, occurrences: out } = self;
        let malformed = || file.malformed("the container with positions", container.positions_at);
        addresses.clear();
        places(&container.set, addresses);
        let ascending = addresses.is_sorted_by(|a, b| a < b);
        if addresses.len() != container.set.len as usize
            || !ascending
            || addresses[addresses.len() - 1] >= chunk.docs
        {
            return Err(malformed());
        }
        addresses.iter_mut().for_each(|place| *place = renumber(*place as usize));

        let (positions, width) = (container.positions(file)?, usize::from(container.width));
        let position = |index: usize| {
            positions.u64(index * width / 8) >> (index * width % 8) & ((1 << width) - 1)
        };
        out.clear();
        if !container.shape().has_repeats() {
            let numbered = addresses.iter().enumerate();
            out.extend(
                numbered.map(|(index, &address)| u64::from(address) << 32 | position(index)),
            );
            return Ok(());
        }
        let start_bits = &container.set.body.bytes()[container.starts_at as usize..];
        out.extend((0..container.occurrences as usize).map(position));
        let (mut doc, mut least, mut disorder) = (usize::MAX, 0, 0);
        for (occurrences, &starts) in out.chunks_mut(8).zip(start_bits) {
            for (bit, occurrence) in occurrences.iter_mut().enumerate() {
                let starts = usize::from(starts >> bit & 1);
                doc = doc.wrapping_add(starts);
                disorder |= usize::from(*occurrence < least) & !starts;
                least = *occurrence + 1;
                *occurrence |= u64::from(*addresses.get(doc).ok_or_else(malformed)?) << 32;
            }
        }
        if disorder == 0 && doc + 1 == addresses.len() { Ok(()) } else { Err(malformed()) }
    }
}

fn places(set: &DocSet, out: &mut Vec<u32>) {
    let (body, len) = (set.body.bytes(), set.len as usize);
    let docs = &body[set.docs_at as usize..];
    match set.kind {
        Kind::Array => {
            let places = docs.as_chunks().0[..len].iter();
            out.extend(places.map(|&place| u32::from(u16::from_le_bytes(place))));
        }
        Kind::Cells => {
            // Each cell marks its first rank, and the marks are carried forward.
            out.resize(len + 1, 0);
            for cell in 0..set.cells {
                out[set.cell_ranks(cell.into()).0.min(len)] = u32::from(cell) << 8;
            }
            out.pop();
            let mut cell = 0;
            for (place, &low) in out.iter_mut().zip(docs) {
                cell = (*place).max(cell);
                *place = cell | u32::from(low);
            }
        }
        Kind::Bitmap => {
            let words = docs.as_chunks().0[..4 * usize::from(set.cells)].iter();
            for (word, &bits) in words.enumerate() {
                out.extend(ones(u64::from_le_bytes(bits)).map(|bit| (64 * word + bit) as u32));
            }
        }
    }
}
