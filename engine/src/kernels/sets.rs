//! Intersections, differences and unions of one chunk's sets, each by its cheapest kernels.

use super::{
    Batch, Bitmap, DocSet, InstructionSet, Kernels, Kind, Padded, Partner, Sweep, Windows,
};

/// A union of up to this many documents is sorted into an array, which is quicker to walk than a
/// bitmap that is nearly empty.
const MAX_SORTED_UNION: u32 = 256;

pub(crate) struct SetAlgebra {
    pub kernels: &'static Kernels,
    batch: Batch,
    windows: Windows,
}

impl Default for SetAlgebra {
    fn default() -> Self {
        Self {
            kernels: InstructionSet::selected().kernels(),
            batch: Batch::default(),
            windows: Windows::default(),
        }
    }
}

/// The documents of `lead` that are in `all` of some sets and in `none` of some others.
#[derive(Clone, Copy)]
pub(crate) struct Intersection<'a> {
    pub lead: &'a DocSet<'a>,
    pub all: &'a [DocSet<'a>],
    pub none: &'a [DocSet<'a>],
}

impl Intersection<'_> {
    #[inline]
    fn next(
        &self,
        kernels: &Kernels,
        sweep: &mut Sweep,
        limit: usize,
        out: &mut Batch,
        windows: &mut Windows,
    ) {
        let tests =
            self.all.iter().map(|set| (set, true)).chain(self.none.iter().map(|set| (set, false)));
        let mut tests = tests.peekable();
        let partner = tests.next_if(|(set, _)| self.lead.meets(set));
        let partner = partner.map(|(set, members)| Partner { set, members, waived: [0; _] });
        kernels.emit(self.lead, partner, sweep, limit, out);
        for (set, members) in tests {
            if out.len == 0 {
                return;
            }
            kernels.filter(set, members, out, windows);
        }
    }
}

impl SetAlgebra {
    /// Keeps the entries that are in `set`, or with `members` false those that are not.
    #[inline]
    pub fn filter(&mut self, set: &DocSet, members: bool, batch: &mut Batch) {
        if batch.len > 0 {
            self.kernels.filter(set, members, batch, &mut self.windows);
        }
    }

    /// Writes `rank in set << 16 | index in batch` for each entry that is in `set`.
    #[inline]
    pub fn probe(&mut self, set: &DocSet, batch: &Batch, hits: &mut Batch) {
        self.kernels.probe(set, batch, hits, &mut self.windows);
    }

    /// Fills `out` from about `limit` more documents of the lead, each tagged with its rank there.
    #[inline]
    pub fn next(&mut self, sets: Intersection, sweep: &mut Sweep, limit: usize, out: &mut Batch) {
        sets.next(self.kernels, sweep, limit, out, &mut self.windows);
    }

    #[inline]
    pub fn count(&mut self, sets: Intersection) -> u32 {
        let Intersection { lead, all, none } = sets;
        let is_bitmap = |set: &DocSet| set.kind == Kind::Bitmap;
        match (lead.kind, all, none) {
            (_, [], []) => return lead.len,
            (Kind::Bitmap, ..) if all.iter().chain(none).all(is_bitmap) => {
                return self.kernels.count_bitmaps(lead, all, none);
            }
            (Kind::Cells, [other], []) if lead.meets(other) => {
                return self.kernels.count_common(lead, other);
            }
            (_, [], [other]) => return lead.len.saturating_sub(self.count_common(*lead, *other)),
            // It is cheaper to count what a few small sets take away than what is left.
            (_, [], [earlier @ .., last]) if none.len() <= 4 && last.len < lead.len / 2 => {
                let left = self.count(Intersection { lead, all, none: earlier });
                return left.saturating_sub(self.count(Intersection {
                    lead: last,
                    all: &[*lead],
                    none: earlier,
                }));
            }
            _ => {}
        }
        let (mut sweep, mut count) = (Sweep::new(lead), 0);
        while !sweep.done {
            sets.next(self.kernels, &mut sweep, Batch::LIMIT, &mut self.batch, &mut self.windows);
            count += self.batch.len as u32;
        }
        count
    }

    #[inline]
    pub fn count_common(&mut self, a: DocSet, b: DocSet) -> u32 {
        let (lead, other) = if (a.kind, a.len) <= (b.kind, b.len) { (a, b) } else { (b, a) };
        self.count(Intersection { lead: &lead, all: &[other], none: &[] })
    }

    /// How many of `entries`, which ascend and are at most a batch, are in `set`.
    pub fn count_members(&mut self, set: &DocSet, entries: &[u32]) -> u32 {
        self.batch.len = entries.len();
        self.batch.entries.first_mut(entries.len()).copy_from_slice(entries);
        self.kernels.filter(set, true, &mut self.batch, &mut self.windows);
        self.batch.len as u32
    }

    /// The documents that are in any of `sets`, of which there is one at least, and in `none` of
    /// some others. It reorders the former.
    pub fn count_union(
        &mut self,
        sets: &mut [DocSet],
        none: &[DocSet],
        buffer: &mut Bitmap,
    ) -> u32 {
        sets.sort_unstable_by_key(|set| std::cmp::Reverse((set.kind, set.len)));
        let dense = sets.partition_point(|set| set.kind == Kind::Bitmap);
        // Testing a few sparse sets against those before them is quicker than setting their bits.
        let (united, rest) =
            sets.split_at_mut(if sets.len() - dense > 3 { sets.len() } else { dense.max(1) });
        let first = self.unite(united, buffer);
        let mut count = self.count(Intersection { lead: &first, all: &[], none });
        if !rest.is_empty() {
            let mut before = Vec::with_capacity(1 + none.len() + rest.len());
            before.push(first);
            before.extend_from_slice(none);
            for lead in rest {
                count += self.count(Intersection { lead, all: &[], none: &before });
                before.push(*lead);
            }
        }
        count
    }

    /// The union of `sets`, of which there is one at least. It reorders them, and has no ranks.
    pub fn unite<'s: 'a, 'a>(
        &mut self,
        sets: &mut [DocSet<'s>],
        buffer: &'a mut Bitmap,
    ) -> DocSet<'a> {
        let cells = sets[0].cells;
        if let [only] = sets {
            return *only;
        }
        if sets.iter().all(|set| set.kind == Kind::Array)
            && sets.iter().map(|set| set.len).sum::<u32>() <= MAX_SORTED_UNION
        {
            let places = sets
                .iter()
                .flat_map(|set| (0..set.len as usize).map(|rank| set.docs().u16(2 * rank)));
            let mut places: Vec<u16> = places.collect();
            places.sort_unstable();
            places.dedup();
            buffer
                .0
                .as_chunks_mut()
                .0
                .iter_mut()
                .zip(&places)
                .for_each(|(slot, place)| *slot = place.to_le_bytes());
            return DocSet {
                body: Padded::new(&buffer.0),
                docs_at: 0,
                len: places.len() as u32,
                cells,
                kind: Kind::Array,
            };
        }
        sets.sort_unstable_by_key(|set| set.kind);
        let (sparse, dense) = sets.split_at(sets.partition_point(|set| set.kind != Kind::Bitmap));
        self.kernels.unite(dense, cells, buffer);
        for set in sparse {
            let mut sweep = Sweep::new(set);
            while !sweep.done {
                self.kernels.emit(set, None, &mut sweep, Batch::LIMIT, &mut self.batch);
                // Neighbours often share a byte, so four distant entries are taken in turn.
                let (entries, quarter) = (self.batch.entries(), self.batch.len / 4);
                for index in 0..quarter {
                    (0..4).for_each(|part| {
                        buffer.insert(self.batch.entries[index + part * quarter] as u16)
                    });
                }
                entries[4 * quarter..].iter().for_each(|&entry| buffer.insert(entry as u16));
            }
        }
        let united = buffer.as_set(cells, 0);
        DocSet { len: self.kernels.count_bitmaps(&united, &[], &[]), ..united }
    }
}
