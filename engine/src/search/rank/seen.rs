//! The documents that a ranking has collected, so that a later pass does not collect them again.

use parking_lot::Mutex;

use crate::kernels::Batch;
use crate::segment::CHUNK_DOCS;

/// All workers of a ranking share one. It is empty between searches.
#[derive(Default)]
pub(in crate::search) struct Seen(Vec<Mutex<ChunkSeen>>);

struct ChunkSeen {
    /// The latest pass that has collected here.
    pass: usize,
    bits: [u64; CHUNK_DOCS as usize / 64],
}

impl Seen {
    pub fn make_room(&mut self, chunks: usize) {
        let empty = || Mutex::new(ChunkSeen { pass: 0, bits: [0; _] });
        self.0.resize_with(chunks.max(self.0.len()), empty);
    }

    /// Keeps the entries of `batch` that are new, and notes them.
    ///
    /// An earlier pass scores a document higher. So if a later one has overtaken this, the entries
    /// that it may have collected go to `overtaken`.
    #[inline]
    pub fn keep_new(
        &self,
        chunk: usize,
        pass: usize,
        batch: &mut Batch,
        overtaken: impl FnMut(u32),
    ) {
        let ChunkSeen { pass: latest, bits } = &mut *self.0[chunk].lock();
        let place = |entry: u32| (usize::from(entry as u16 >> 6), entry % 64);
        if *latest > pass {
            let is_old = |&entry: &u32| bits[place(entry).0] >> place(entry).1 & 1 == 1;
            batch.entries().iter().copied().filter(is_old).for_each(overtaken);
        }
        let mut len = 0;
        for index in 0..batch.len {
            let entry = batch.entries[index];
            let (word, bit) = place(entry);
            batch.entries[len] = entry;
            len += (!bits[word] >> bit & 1) as usize;
            bits[word] |= 1 << bit;
        }
        batch.len = len;
        *latest = if len > 0 { pass.max(*latest) } else { *latest };
    }

    /// Forgets documents. It is empty once it has forgotten all that were new.
    pub fn forget(&mut self, addresses: &[u32]) {
        for &address in addresses {
            let chunk = self.0[address as usize >> 16].get_mut();
            (chunk.pass, chunk.bits[usize::from(address as u16 >> 6)]) = (0, 0);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_document_is_new_once_and_only_an_earlier_pass_gets_it_again() {
        let (mut seen, mut batch) = (Seen::default(), Batch::default());
        seen.make_room(2);
        let mut offer = |seen: &Seen, pass, places: &[u32]| {
            batch.entries.first_mut(places.len()).copy_from_slice(places);
            batch.len = places.len();
            let mut overtaken = Vec::new();
            seen.keep_new(1, pass, &mut batch, |entry| overtaken.push(entry));
            [batch.entries().to_vec(), overtaken]
        };
        assert_eq!(offer(&seen, 1, &[3, 700]), [vec![3, 700], vec![]]);
        assert_eq!(offer(&seen, 2, &[3, 4]), [vec![4], vec![]]);
        assert_eq!(offer(&seen, 0, &[4, 5]), [vec![5], vec![4]]);
        seen.forget(&[3, 700, 4, 5].map(|place| 1 << 16 | place));
        assert_eq!(offer(&seen, 0, &[4, 700]), [vec![4, 700], vec![]]);
    }
}
