//! The kernels that make codes give the same bits on every instruction set.

use super::Quantized;
use crate::InstructionSet;

#[test]
fn codes_are_the_same_on_every_instruction_set() {
    let mut rng = fastrand::Rng::with_seed(1);
    for width in [64, 192, 448, 4096] {
        let mut random = |len: usize| Vec::from_iter((0..len).map(|_| rng.f32() - 0.5));
        let (rows, centroid, matrix) = (random(7 * width), random(width), random(64 * width));
        let matrix: Vec<u8> = matrix.iter().flat_map(|value| value.to_le_bytes()).collect();
        // Codes of 0 and 255 beside -127 and 127 would saturate a sum of 16 bits.
        let mut points: Vec<u8> =
            (0..64 * width).map(|_| [0, 255, 255, rng.u8(..)][rng.usize(..4)]).collect();
        points.extend([0.5_f32.to_le_bytes(); 128].as_flattened());
        let results = InstructionSet::available().map(|set| {
            let (kernels, mut rows, mut codes) = (set.kernels(), rows.clone(), vec![0; 7 * width]);
            let before = kernels.squared_length(&rows);
            rows.chunks_mut(width).for_each(|row| kernels.rotate(row));
            assert!((kernels.squared_length(&rows) / before - 1.0).abs() < 1e-5);
            let steps = [None, Some(1e-3)].into_iter().cycle();
            let each = rows.chunks(width).zip(codes.chunks_mut(width)).zip(steps);
            let quantized: Vec<_> =
                each.map(|((row, codes), step)| kernels.quantize(row, step, codes)).collect();
            let (mut floats, mut words) = (vec![0.0; 14 * 64], vec![0; width / 32]);
            kernels.project(&rows, width, &matrix, &mut floats[..7 * 64]);
            kernels.nearness(&codes, &quantized, &points, &mut floats[7 * 64..]);
            let largest = floats[kernels.largest(&floats)];
            assert!(floats.iter().all(|&value| value <= largest));
            let sums = kernels.signs(&rows[..width], &centroid, &mut words);
            floats.extend([sums.rr, sums.rs, sums.cr, sums.cs]);
            for Quantized { step, square, coded_square, error_square, sum } in quantized {
                floats.extend([step, square, coded_square, error_square, sum as f32]);
            }
            (rows, codes, floats, words)
        });
        assert!(Vec::from_iter(results).windows(2).all(|pair| pair[0] == pair[1]), "{width}");
    }
}
