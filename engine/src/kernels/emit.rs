//! Lists a set's documents in batches, skipping cells and meeting a second set on the way.

use super::vector::Vector;
use super::{Batch, DocSet, Kind, filled};
use crate::segment::{CELL_DOCS, CHUNK_CELLS};

/// One bit for each cell of a chunk.
pub(crate) type CellMask = [u64; CHUNK_CELLS / 64];

/// What is left of a walk over one set.
pub(crate) struct Sweep {
    /// The cells still to visit. Arrays have no cells, and ignore this.
    pub(super) cells: CellMask,
    /// In an array, the rank to go on from.
    next_rank: usize,
    pub done: bool,
}

impl Sweep {
    #[inline]
    pub fn new(set: &DocSet) -> Self {
        let left = |word: usize| usize::from(set.cells).saturating_sub(64 * word).min(64);
        Self {
            cells: std::array::from_fn(|word| ((1_u128 << left(word)) - 1) as u64),
            next_rank: 0,
            done: false,
        }
    }

    /// Skips the cells that are not in `cells`.
    #[inline]
    pub fn restrict(&mut self, cells: CellMask) {
        self.cells = std::array::from_fn(|word| self.cells[word] & cells[word]);
    }
}

/// A second set that the lead [`meets`](DocSet::meets).
#[derive(Clone, Copy)]
pub(crate) struct Partner<'a> {
    pub set: &'a DocSet<'a>,
    /// Whether its members are kept, or the others.
    pub members: bool,
    /// The cells where it has no say.
    pub waived: CellMask,
}

/// Fills `out` with about `limit` more documents of `lead`, each tagged with its rank there.
#[inline(always)]
pub(super) fn emit<V: Vector>(
    lead: &DocSet,
    partner: Option<Partner>,
    sweep: &mut Sweep,
    limit: usize,
    out: &mut Batch,
) {
    let limit = limit.min(Batch::LIMIT);
    let alone = Partner { set: lead, members: true, waived: [!0; _] };
    match (lead.kind, partner) {
        (Kind::Array, _) => emit_array::<V>(lead, sweep, limit, out),
        (Kind::Bitmap, _) => {
            emit_cells::<V, true, NO_PARTNER>(*lead, partner.unwrap_or(alone), sweep, limit, out)
        }
        (Kind::Cells, None) => emit_cells::<V, false, NO_PARTNER>(*lead, alone, sweep, limit, out),
        (Kind::Cells, Some(partner)) => match partner.set.kind {
            Kind::Bitmap => emit_cells::<V, false, IN_BITMAP>(*lead, partner, sweep, limit, out),
            _ => emit_cells::<V, false, IN_CELLS>(*lead, partner, sweep, limit, out),
        },
    }
}

#[inline(always)]
fn emit_array<V: Vector>(lead: &DocSet, sweep: &mut Sweep, limit: usize, out: &mut Batch) {
    let (docs, first) = (lead.docs(), sweep.next_rank);
    out.len = limit.min(lead.len as usize - first);
    for index in (0..out.len).step_by(16) {
        let ranks = V::iota() + V::splat((first + index) as u32);
        (ranks << 16 | V::from_u16s(docs.load(2 * (first + index))))
            .store(out.entries.at_mut(index));
    }
    sweep.next_rank += out.len;
    sweep.done = sweep.next_rank == lead.len as usize;
}

/// How the low bytes of a cell are tested.
pub(super) const NO_PARTNER: u8 = 0;
pub(super) const IN_CELLS: u8 = 1;
pub(super) const IN_BITMAP: u8 = 2;

/// Which of sixteen low bytes are in `cell` of `set`.
#[inline(always)]
pub(super) fn members<V: Vector, const TEST: u8>(
    set: &DocSet,
    cell: usize,
    lows: &[u8; 16],
) -> u16 {
    match TEST {
        NO_PARTNER => !0,
        IN_BITMAP => V::among_bits(lows, set.docs().load(32 * cell)) as u16,
        _ => {
            let (mut rank, mut left) = set.cell_ranks(cell);
            let mut found = V::among_bytes(lows, set.docs().load(rank), left);
            while left > 16 {
                (rank, left) = (rank + 16, left.min(CELL_DOCS as usize) - 16);
                found |= V::among_bytes(lows, set.docs().load(rank), left);
            }
            found as u16
        }
    }
}

#[inline(always)]
fn emit_cells<V: Vector, const BITMAP: bool, const TEST: u8>(
    lead: DocSet,
    partner: Partner,
    sweep: &mut Sweep,
    limit: usize,
    out: &mut Batch,
) {
    let (other, flip) = (*partner.set, u64::from(!partner.members).wrapping_neg());
    let mut len = 0;
    for (group, cells) in sweep.cells.iter_mut().enumerate() {
        let (mut left, waived) = (*cells, partner.waived[group]);
        while left != 0 && len < limit {
            let bit = left.trailing_zeros() as usize;
            left &= left - 1;
            let (cell, waived) = (64 * group + bit, (waived >> bit & 1).wrapping_neg());
            if BITMAP {
                let mut rank = u32::from(lead.ranks().u16(4 * cell));
                let words = lead.docs().load::<32>(32 * cell).as_chunks().0;
                let others = other.docs().load::<32>(32 * cell).as_chunks().0;
                for index in 0..4 {
                    let word = u64::from_le_bytes(words[index]);
                    let wanted = word & (u64::from_le_bytes(others[index]) ^ flip | waived);
                    let base = rank << 16 | (256 * cell + 64 * index) as u32;
                    V::store_ranked_ones(word, wanted, base, out.entries.at_mut(len));
                    len += wanted.count_ones() as usize;
                    rank += word.count_ones();
                }
                continue;
            }
            let (mut rank, mut docs) = lead.cell_ranks(cell);
            loop {
                let lows = lead.docs().load(rank);
                let wanted = (members::<V, TEST>(&other, cell, lows) ^ flip as u16 | waived as u16)
                    & filled(docs);
                let base = V::splat((rank << 16 | cell << 8) as u32) + (V::iota() << 16);
                let entries = V::from_u8s(lows) + base;
                match TEST {
                    NO_PARTNER => entries.store(out.entries.at_mut(len)),
                    _ => entries.compress(wanted, out.entries.at_mut(len)),
                }
                len += if TEST == NO_PARTNER { docs.min(16) } else { wanted.count_ones() as usize };
                if docs <= 16 {
                    break;
                }
                (rank, docs) = (rank + 16, docs.min(CELL_DOCS as usize) - 16);
            }
        }
        *cells = left;
    }
    out.len = len;
    sweep.done = sweep.cells == [0; _];
}
