//! Guesses the score of the last hit from the bounds of one of the query's terms.
//!
//! A cell's bound is nearly the score of its best document, so if k cells reach a byte, k documents
//! very likely reach the byte below. Deletions and drift can make the guess too high. The ranker
//! then finds too few hits, and starts again without it.

use super::matching::Evaluator;
use crate::kernels::{Container, Kind};

impl Evaluator<'_, '_> {
    pub fn guess_threshold(&self, limit: usize) -> Option<f32> {
        let (plan, kernels) = (self.plan, self.scratch.sets.kernels);
        let term = plan.sufficient_term(limit as u64)?;
        let drifts = &term.scorer.field.drifts;
        let containers = (0..drifts.len())
            .filter_map(|chunk| Some((plan.lists.get(term.list, chunk)?, drifts[chunk])));
        let stored: u64 =
            containers.clone().map(|(container, _)| u64::from(container.set.len)).sum();
        let (deleted, drifted) =
            (stored.saturating_sub(term.list.docs), drifts.iter().any(|&drift| drift != 1.0));
        let nth = limit
            + if deleted > 0 {
                3 + (2 * limit as u64 * deleted / term.list.docs) as usize
            } else {
                0
            };

        let today = |byte: u8, drift: f32| match drift {
            1.0 => byte,
            _ => {
                (255.0 * drift * f32::from(byte) / (255.0 + (drift - 1.0) * f32::from(byte))) as u8
            }
        };
        let nth_largest = |bytes: &mut Vec<u8>, low, high| {
            bytes.resize(bytes.len().next_multiple_of(64), 0);
            kernels.nth_largest_byte(bytes.as_chunks().0, nth, low, high)
        };
        let mut bytes = Vec::with_capacity(4096);
        bytes
            .extend(containers.clone().map(|(container, drift)| today(container.max_bound, drift)));
        let high = bytes.iter().copied().max()?;
        let low = if bytes.len() >= nth { nth_largest(&mut bytes, 0, high) } else { 0 };

        let higher =
            containers.filter(|&(container, drift)| today(container.max_bound, drift) > low);
        higher.clone().for_each(|(container, _)| {
            container.set.body.prefetch(0, cell_bounds(container, plan.lists.is_loaded()).len())
        });
        bytes.clear();
        for (container, drift) in higher {
            let (start, max) = (bytes.len(), container.max_bound);
            bytes.extend_from_slice(cell_bounds(container, plan.lists.is_loaded()));
            // Near the top, where the guess is made, drift moves all bytes by about the same.
            let moved = today(max, drift);
            if moved != max {
                let (up, down) = (moved.saturating_sub(max), max.saturating_sub(moved));
                bytes[start..].iter_mut().for_each(|byte| {
                    *byte = byte.saturating_sub(down).saturating_add(up.min(*byte))
                });
            }
        }
        let byte = nth_largest(&mut bytes, low, high).checked_sub(if drifted { 2 } else { 1 })?;
        // Just above the byte, so that the cells whose bound it is are skipped.
        let weight = term.scorer.weight * term.scorer.times as f32;
        (byte > 0).then(|| weight * (f32::from(byte) + 0.002) / 255.0)
    }
}

/// The bounds of a container's cells, or its one bound if it has none or they are not read yet.
fn cell_bounds<'c>(container: &'c Container, is_read: bool) -> &'c [u8] {
    match container.set.kind {
        Kind::Cells | Kind::Bitmap if is_read => {
            &container.set.body.bytes()[..container.set.cells.into()]
        }
        _ => std::slice::from_ref(&container.max_bound),
    }
}
