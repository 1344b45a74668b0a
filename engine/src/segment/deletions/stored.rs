//! Deletions as bytes, and the difference between two states of them.
//!
//! ```text
//! (varint documents | varint tokens) per field | (u8 present | bitmap if present) per chunk
//! ```

use std::sync::Arc;

use super::{DeletedDocs, Deletions};
use crate::Result;
use crate::cache::Mark;
use crate::encoding::{Put, Reader};
use crate::kernels::ones;
use crate::segment::{Chunk, Segment};

fn bitmap_bytes(chunk: &Chunk) -> usize {
    chunk.docs.div_ceil(8) as usize
}

impl Deletions {
    pub fn encode(&self, segment: &Segment) -> Vec<u8> {
        let mut out = Vec::new();
        for (docs, tokens) in (0..segment.directory.fields.len()).map(|number| self.field(number)) {
            out.put_varint(docs.into());
            out.put_varint(tokens);
        }
        for (number, chunk) in segment.chunks().iter().enumerate() {
            out.push(self.chunk(number).is_some().into());
            if let Some(docs) = self.chunk(number) {
                out.extend_from_slice(&docs.bitmap.0[..bitmap_bytes(chunk)]);
            }
        }
        out
    }

    /// `None` unless the bytes fit `segment`.
    pub fn decode(segment: &Segment, bytes: &[u8]) -> Option<Self> {
        let (mut reader, mut deletions) = (Reader(bytes), Self::default());
        for field in &segment.directory.fields {
            let (docs, tokens) = (reader.number()?, reader.varint()?);
            (docs <= field.docs && tokens <= field.tokens).then_some(())?;
            deletions.fields.push((docs, tokens));
        }
        for chunk in segment.chunks() {
            if reader.u8()? == 0 {
                deletions.chunks.push(None);
                continue;
            }
            let (bits, mut docs) = (reader.bytes(bitmap_bytes(chunk))?, DeletedDocs::default());
            (u32::from(*bits.last()?) >> ((chunk.docs - 1) % 8 + 1) == 0).then_some(())?;
            docs.bitmap.0[..bits.len()].copy_from_slice(bits);
            docs.len = bits.iter().map(|byte| byte.count_ones()).sum();
            deletions.len += docs.len;
            deletions.chunks.push(Some(Arc::new(docs)));
        }
        reader.is_empty().then_some(deletions)
    }

    /// The ranks of the documents that are deleted here and not in `earlier`, ascending.
    pub fn since(&self, earlier: &Self, segment: &Segment) -> Result<Vec<u32>> {
        let (mut ranks, none) = (Vec::new(), DeletedDocs::default());
        let mark = Mark::default();
        for (number, chunk) in segment.chunks().iter().enumerate() {
            mark.shed();
            let old = earlier.chunk(number).map_or(&none, |docs| docs);
            let Some(new) = self.chunk(number).filter(|new| new.len > old.len) else { continue };
            for (at, (new, old)) in new.bitmap.0.iter().zip(&old.bitmap.0).enumerate() {
                for bit in ones((new & !old).into()) {
                    ranks.push(segment.rank(chunk.first + (8 * at + bit) as u32)?);
                }
            }
        }
        ranks.sort_unstable();
        Ok(ranks)
    }
}
