//! The documents of a set in one chunk, in as few bytes as do, and the limit on those of a request.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::kernels::{Bitmap, DocSet, Kernels, Kind, PADDING, Padded, ones};
use crate::{Error, Result, Snapshot};

/// Up to this many members are listed.
const MAX_LISTED: u32 = 256;
/// The sets of a request may take this much, and more for each document of the index: a bitmap
/// for each of 64 filters.
const BASE_BYTES: u64 = 64 << 20;
const BYTES_PER_DOC: u64 = 8;

pub(super) struct Members {
    bytes: Vec<u8>,
    len: u32,
    cells: u16,
}

impl Members {
    /// `None` if there are none.
    pub fn new(bitmap: &Bitmap, cells: u16, kernels: &Kernels) -> Option<Self> {
        let len = kernels.count_bitmaps(&bitmap.as_set(cells, 0), &[], &[]);
        let bits = &bitmap.0[..32 * usize::from(cells)];
        let size = match len {
            0 => return None,
            1..=MAX_LISTED => 2 * len as usize,
            _ => bits.len(),
        };
        let mut bytes = Vec::with_capacity(size + PADDING);
        if len > MAX_LISTED {
            bytes.extend_from_slice(bits);
        } else {
            let words = bits.as_chunks().0.iter().map(|&word| u64::from_le_bytes(word)).enumerate();
            for (at, word) in words.filter(|&(_, word)| word != 0) {
                bytes.extend(ones(word).flat_map(|bit| ((64 * at + bit) as u16).to_le_bytes()));
            }
        }
        bytes.extend([0; PADDING]);
        Some(Self { bytes, len, cells })
    }

    #[inline]
    pub fn as_set(&self) -> DocSet<'_> {
        let kind = if self.len > MAX_LISTED { Kind::Bitmap } else { Kind::Array };
        DocSet {
            body: Padded::new(&self.bytes),
            docs_at: 0,
            len: self.len,
            cells: self.cells,
            kind,
        }
    }
}

/// The bytes that the sets of one request have taken.
#[derive(Clone, Default)]
pub(super) struct Allowance(Arc<AtomicU64>);

impl Allowance {
    pub fn take(&self, members: &Members, snapshot: &Snapshot) -> Result<()> {
        let taken = self.0.fetch_add(members.bytes.len() as u64, Relaxed);
        let most = || BASE_BYTES + BYTES_PER_DOC * snapshot.len();
        if taken > BASE_BYTES && taken > most() {
            return Err(Error::InvalidQuery(format!(
                "the request's filters take more than {} MiB; join those of one field",
                most() >> 20
            )));
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::InstructionSet;

    #[test]
    fn dense_members_use_up_the_allowance_and_sparse_ones_hardly_do() {
        let fitting = |count: u16| {
            let (mut bitmap, allowance) = (Bitmap::default(), Allowance::default());
            (0..count).for_each(|member| bitmap.insert(7 * member));
            let members = Members::new(&bitmap, 256, InstructionSet::selected().kernels()).unwrap();
            let snapshot = Snapshot::default();
            (0..100_000).take_while(|_| allowance.take(&members, &snapshot).is_ok()).count()
        };
        assert_eq!(fitting(9000), BASE_BYTES as usize / (8192 + PADDING) + 1);
        assert_eq!(fitting(100), 100_000);
    }
}
