//! Finds the lists' centroids by k-means, on the codes of a sample.

use fastrand::Rng;

use super::BATCH;
use super::points::Points;
use crate::Result;
use crate::kernels::Kernels;

const ROUNDS: usize = 5;

/// `sample` is in random order, and has more than `lists` points.
pub(super) fn train(
    kernels: &Kernels,
    sample: &Points,
    lists: usize,
    rng: &mut Rng,
    pause: &mut dyn FnMut() -> Result<()>,
) -> Result<Points> {
    let (width, mut nearness) = (sample.width, vec![0.0; BATCH * lists]);
    let (codes, quantized) = (sample.codes(0..lists).to_vec(), sample.quantized[..lists].to_vec());
    let (mut centroids, mut sum) = (Points { width, codes, quantized }, vec![0.0; width]);
    for round in 0..ROUNDS {
        // The first rounds only have to get near, which half of the sample does.
        let len = if round < 2 { (sample.len() / 2).max(lists) } else { sample.len() };
        let (blocks, mut members) = (centroids.blocks(), vec![Vec::new(); lists]);
        for first in (0..len).step_by(BATCH) {
            let batch = first..len.min(first + BATCH);
            let out = &mut nearness[..batch.len() * lists];
            kernels.nearness(
                sample.codes(batch.clone()),
                &sample.quantized[batch.clone()],
                &blocks,
                out,
            );
            out.chunks(lists)
                .zip(batch)
                .for_each(|(all, index)| members[kernels.largest(all)].push(index));
        }
        for (list, members) in members.iter_mut().enumerate() {
            // One that no point chose, or only the point that it began as, starts again elsewhere.
            if members.len() <= usize::from(round + 1 < ROUNDS) {
                *members = vec![rng.usize(..sample.len())];
            }
            sum.fill(0.0);
            members.iter().for_each(|&index| sample.add_to(index, &mut sum));
            sum.iter_mut().for_each(|sum| *sum /= members.len() as f32);
            centroids.set(kernels, list, &sum);
        }
        pause()?;
    }
    Ok(centroids)
}
