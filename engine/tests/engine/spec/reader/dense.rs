//! `format-spec/vectors.md`. Codes are held to what it says that they stand for.

use super::{Bytes, Document, Reader};

type Floats = Vec<f64>;

fn floats(bytes: &[u8]) -> Floats {
    bytes.as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes).into()).collect()
}

fn product(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

fn difference(a: &[f64], b: &[f64]) -> Floats {
    a.iter().zip(b).map(|(a, b)| a - b).collect()
}

fn length(a: &[f64]) -> f64 {
    product(a, a).sqrt()
}

fn decoded(codes: &[u8], step: f64) -> Floats {
    codes.iter().map(|&code| (f64::from(code) - 128.0) * step).collect()
}

fn assert_slack(slack: f64, x: &[f64], coded: &[f64]) {
    assert!(slack >= length(&difference(x, coded)) + length(coded) / 128.0);
}

fn rotate(x: &mut [f64]) {
    let len = 1 << x.len().ilog2();
    for round in 0..4 {
        let start = round % 2 * (x.len() - len);
        let signed = |(i, value): (usize, &f64)| {
            let hash = ((4096 * round + i) as u32).wrapping_mul(0x9e37_79b1);
            if (hash ^ hash >> 15).wrapping_mul(0x85eb_ca6b) >> 31 == 1 { -value } else { *value }
        };
        let before: Floats = x[start..][..len].iter().enumerate().map(signed).collect();
        for j in 0..len {
            let term =
                |i: usize| if (i & j).count_ones() % 2 == 1 { -before[i] } else { before[i] };
            x[start + j] = (0..len).map(term).sum::<f64>() / (len as f64).sqrt();
        }
    }
}

/// The items in blocks of so many lanes and words.
fn items(blocks: &[u8], lanes: usize, words: usize) -> Vec<Vec<u8>> {
    let item = |block: &[u8], lane: usize| {
        block.chunks(4).skip(lane).step_by(lanes).flatten().copied().collect()
    };
    blocks
        .chunks(4 * lanes * words)
        .flat_map(|block| (0..lanes).map(move |lane| item(block, lane)))
        .collect()
}

fn heads(tiles: &[u8], stages: usize) -> Vec<Vec<u8>> {
    let mut heads = Vec::new();
    for tile in tiles.chunks(64 * 64 * (3 + 9 * stages)) {
        let (first, blocks, mut tile) =
            (heads.len(), tile.len() / 64 / (3 + 9 * stages), Bytes(tile));
        heads.resize(first + 16 * blocks, Vec::new());
        for words in [vec![2], vec![9; stages], vec![1]].concat() {
            let parts = items(tile.take(64 * words * blocks), 16, words);
            heads[first..].iter_mut().zip(parts).for_each(|(head, part)| head.extend(part));
        }
    }
    heads
}

fn check_head(head: &[u8], x: &[f64], basis: &[f64], steps: &[f64]) {
    let (mut components, mut coded) = (Vec::new(), Vec::new());
    for ((words, axes), &step) in head[8..].chunks(36).zip(basis.chunks(32 * x.len())).zip(steps) {
        let component =
            |axis: usize| x.iter().zip(axes.chunks(32)).map(|(x, row)| x * row[axis]).sum::<f64>();
        components.extend((0..32).map(component));
        coded.extend(decoded(&words[..32], step));
        assert!(
            floats(&words[32..])[0].powi(2) >= product(x, x) - product(&components, &components)
        );
    }
    assert_slack(floats(&head[4..8])[0], &components, &coded);
}

fn check_sketch(sketch: &[u8], x: &[f64], centroid: &[f64], bias: f64) {
    let (residual, factors) = (difference(x, centroid), floats(&sketch[..8]));
    let sign = |dim: usize| f64::from(sketch[12 + dim / 8] >> (dim % 8) & 1) * 2.0 - 1.0;
    let signs: Floats = (0..x.len()).map(sign).collect();
    assert!(residual.iter().zip(&signs).all(|(value, sign)| value * sign > -1e-5));
    let scale = product(&residual, &residual) / product(&residual, &signs);
    let known = product(centroid, &residual) - scale * product(centroid, &signs);
    assert!((factors[0] - scale).abs() < 1e-4 && (factors[1] - bias - known).abs() < 1e-4);
}

impl<'a> Reader<'a> {
    /// The bytes at `start`, after those that align them.
    fn aligned(&mut self, start: usize, len: usize) -> &'a [u8] {
        let padding =
            self.heap[..start].iter().rev().take(63).take_while(|&&byte| byte == 0).count();
        self.padding.push(start - padding..start);
        assert_eq!(start % 64, 0);
        self.extent(start, len).0
    }

    /// Puts a field's vectors back in the sources of `documents`, which are by ordinal.
    pub(super) fn dense(&mut self, directory: &mut Bytes, documents: &mut [Document]) {
        let (name, dims, similarity) = (directory.text(), directory.varint(), directory.int(1));
        let (count, start) = (directory.varint(), directory.varint());
        let rows: Vec<_> =
            self.aligned(start, 4 * count * dims).chunks(4 * dims).map(floats).collect();
        let (addresses, by_ordinal) =
            (self.column(directory, count), self.column(directory, documents.len()));
        assert_eq!(by_ordinal.iter().filter(|&&row| row > 0).count(), count);
        for (row, address) in addresses.into_iter().enumerate() {
            let ordinal = self.chunks[address >> 16][0] + address % 65536;
            assert_eq!(by_ordinal[ordinal], row + 1);
            let (gap, array) = (format!("\0{}:{name}", name.len()), format!("{:?}", rows[row]));
            let source = documents[ordinal].source.as_mut().unwrap();
            *source = source.replace(&gap, &array.replace(' ', ""));
        }
        for _ in 0..directory.varint() {
            assert_eq!(
                (directory.varint(), similarity),
                (count, 0),
                "the sample has one set, by cosine"
            );
            self.codes(directory, &rows);
        }
    }

    fn codes(&mut self, directory: &mut Bytes, rows: &[Floats]) {
        let [lists, blocks, stages, mut start] = [(); 4].map(|()| directory.varint());
        let (dims, width) = (rows[0].len(), rows[0].len().next_multiple_of(64));
        let head_words = if self.uses("heads", stages > 0) { 3 + 9 * stages } else { 0 };
        let [records, sketches, tiles, centroids, table, mean, basis, steps, efforts] = [
            rows.len() * (width + 12),
            blocks * 64 * (3 + width / 32),
            blocks * 64 * head_words,
            lists * (width + 8),
            lists * 12,
            4 * dims,
            4 * width * 32 * stages,
            4 * stages,
            4 * 5 * 40,
        ]
        .map(|len| {
            start += len.next_multiple_of(64);
            self.aligned(start - len.next_multiple_of(64), len)
        });
        assert!(floats(efforts).chunks(40).all(<[f64]>::is_sorted));
        let (sketches, heads) = (items(sketches, 16, 3 + width / 32), heads(tiles, stages));
        let (mut seen, basis) = (Vec::new(), floats(basis));
        for (centroid, entry) in items(centroids, 64, width / 4 + 2).iter().zip(table.chunks(12)) {
            assert_eq!(centroid[width + 4..], entry[8..]);
            let centroid = decoded(&centroid[..width], floats(&centroid[width..])[0]);
            let (first, len) = (Bytes(entry).int(4), Bytes(&entry[4..]).int(4));
            for lane in 16 * first..16 * first + len {
                let row = Bytes(&sketches[lane][8..]).int(4);
                seen.push(row);
                let unit: Floats =
                    rows[row].iter().map(|value| value / length(&rows[row])).collect();
                let (mut x, record) = (
                    difference(&unit, &floats(mean)),
                    &records[row * (width + 12)..][..width + 12],
                );
                x.resize(width, 0.0);
                rotate(&mut x);
                let [step, bias, slack] = floats(&record[width..])[..] else { unreachable!() };
                assert!(
                    (0.0..1e-3).contains(&(bias + product(&x, &x) / 2.0))
                        && slack < 0.03 * length(&x)
                );
                assert_slack(slack, &x, &decoded(&record[..width], step));
                check_sketch(&sketches[lane], &x, &centroid, bias);
                check_head(&heads[lane], &x, &basis, &floats(steps));
                assert!(
                    heads[lane].starts_with(&record[width + 4..][..4])
                        && heads[lane].ends_with(&sketches[lane][8..12])
                );
            }
        }
        seen.sort_unstable();
        assert!(seen.into_iter().eq(0..rows.len()));
    }
}
