//! A reader of segments, written from `format-spec/segment.md`. It uses nothing of the engine, nor
//! any library, decodes every byte, and panics on one that breaks a rule.

mod dense;
mod values;

use std::collections::{BTreeMap, BTreeSet};

use super::bytes::{Bytes, crc32, decompress_lz4};

#[derive(Debug, Default, PartialEq)]
pub struct Document {
    pub sequence: usize,
    pub version: usize,
    pub source: Option<String>,
    /// By field and term, the positions.
    pub fields: BTreeMap<String, BTreeMap<String, Vec<usize>>>,
    /// By field, the values of its column, as text.
    pub values: BTreeMap<String, Vec<String>>,
}

pub struct Segment {
    /// By id.
    pub documents: BTreeMap<String, Document>,
    /// The format's alternatives that the file uses.
    pub features: BTreeSet<&'static str>,
}

pub fn read(file: &[u8]) -> Segment {
    let (rest, trailer) = file.split_at(file.len() - 44);
    let mut fields = Bytes(trailer);
    let (start, len, data_len) = (fields.int(8), fields.int(8), fields.int(8));
    let (data, checksums) = rest.split_at(data_len);
    assert_eq!(fields.int(4), crc32(checksums));
    assert_eq!((fields.int(4), fields.take(8)), (1, &b"NOSTOSEG"[..]));
    assert_eq!(fields.int(4), crc32(&trailer[..40]));
    let pages: Vec<_> = data.chunks(4096).map(crc32).collect();
    assert_eq!(Bytes(checksums).ints(checksums.len() / 4, 4), pages);
    let (heap, padding) = data.split_at(data_len - 256);
    assert_eq!(padding, [0; 256]);

    let mut reader = Reader { heap, used: vec![false; heap.len()], ..Reader::default() };
    let mut directory = reader.extent(start, len);
    let documents = reader.directory(&mut directory);
    reader.padding.iter().for_each(|padding| reader.used[padding.clone()].fill(true));
    assert!(directory.0.is_empty() && !reader.used.contains(&false), "bytes are left unexplained");
    Segment { documents, features: reader.features }
}

#[derive(Default)]
struct Reader<'a> {
    heap: &'a [u8],
    used: Vec<bool>,
    /// Zeros that may only be there to align what follows.
    padding: Vec<std::ops::Range<usize>>,
    /// Each chunk's first ordinal, documents and cells.
    chunks: Vec<[usize; 3]>,
    features: BTreeSet<&'static str>,
}

/// A term's count of documents, and the extents of its postings and its positions.
#[derive(Clone, Copy, Default)]
struct Term {
    documents: usize,
    starts: [usize; 2],
    lens: [usize; 2],
}

/// What a container's header says.
struct Header {
    kind: usize,
    count: usize,
    repeats: usize,
    shift: usize,
}

fn length_of(byte: usize) -> usize {
    if byte < 40 { byte } else { 24 + ((8 + byte % 8) << (byte / 8 - 4)) }
}

impl<'a> Reader<'a> {
    fn extent(&mut self, start: usize, len: usize) -> Bytes<'a> {
        assert!(!self.used[start..start + len].contains(&true), "extents overlap");
        self.used[start..start + len].fill(true);
        Bytes(&self.heap[start..start + len])
    }

    /// Returns `used`, and notes the feature if it is.
    fn uses(&mut self, feature: &'static str, used: bool) -> bool {
        self.features.extend(used.then_some(feature));
        used
    }

    fn directory(&mut self, directory: &mut Bytes) -> BTreeMap<String, Document> {
        let mut count = 0;
        for _ in 0..directory.varint() {
            let documents = directory.varint();
            self.chunks.push([count, documents, 2 * documents.div_ceil(512)]);
            self.uses("full chunk", documents == 65536);
            count += documents;
        }
        let ids = self.dictionary(directory, |_, ()| ());
        let [ranks, ordinals, sequences, versions, slots] =
            [(); 5].map(|()| self.column(directory, count));
        assert!(ids.len() == count && (0..count).all(|rank| ranks[ordinals[rank]] == rank));
        let blocks = self.sources(directory);
        let document = |&rank: &usize| Document {
            sequence: sequences[rank],
            version: versions[rank],
            source: (!blocks.is_empty())
                .then(|| blocks[slots[rank] / 256][slots[rank] % 256].clone()),
            ..Document::default()
        };
        let mut documents: Vec<_> = ranks.iter().map(document).collect();
        let names: Vec<_> =
            (0..directory.varint()).map(|_| self.field(directory, &mut documents)).collect();
        assert!(names.is_sorted_by(|a, b| a < b));
        (0..directory.varint()).for_each(|_| self.dense(directory, &mut documents));
        self.value_columns(directory, &mut documents);
        ranks.iter().map(|&rank| ids[rank].0.clone()).zip(documents).collect()
    }

    fn column(&mut self, directory: &mut Bytes, count: usize) -> Vec<usize> {
        let (start, base, width) = (directory.varint(), directory.varint(), directory.int(1));
        let values = self.extent(start, (count * width).div_ceil(8)).packed(count, width);
        values.into_iter().map(|value| base + value).collect()
    }

    fn dictionary<V: Copy + Default>(
        &mut self,
        directory: &mut Bytes,
        value: impl Fn(&mut Bytes, V) -> V,
    ) -> Vec<(String, V)> {
        let (count, start) = (directory.varint(), directory.varint());
        let blocks = count.div_ceil(16);
        let mut index = self.extent(start, 16 * blocks + 8 * (blocks.saturating_sub(1) / 16));
        let (prefixes, mut entries) = (index.take(8 * blocks).chunks(8), Vec::new());
        for prefix in prefixes.clone() {
            let mut block = self.extent(index.int(5), index.int(3));
            let (mut key, mut previous, first) = (Vec::new(), V::default(), entries.len());
            for _ in first..count.min(first + 16) {
                let byte = block.int(1);
                let [shared, added] = [byte / 16, byte % 16].map(|nibble| {
                    if self.uses("long key", nibble == 15) { 15 + block.varint() } else { nibble }
                });
                key = [&key[..shared], block.take(added)].concat();
                entries.push((String::from_utf8(key.clone()).unwrap(), previous));
            }
            for (_, own) in &mut entries[first..] {
                previous = value(&mut block, previous);
                *own = previous;
            }
            assert!(block.0.is_empty());
            assert_eq!(prefix, &[entries[first].0.as_bytes(), &[0; 8]].concat()[..8]);
        }
        assert_eq!(index.0, prefixes.step_by(16).skip(1).collect::<Vec<_>>().concat());
        assert!(entries.is_sorted_by(|a, b| a.0 < b.0));
        entries
    }

    fn sources(&mut self, directory: &mut Bytes) -> Vec<Vec<String>> {
        let (mut table, mut blocks) = (self.extent(directory.varint(), directory.varint()), vec![]);
        self.uses("no sources", table.0.is_empty());
        while !table.0.is_empty() {
            let [start, count, stored_len, plain_len] = [6, 2, 4, 4].map(|len| table.int(len));
            let plain = decompress_lz4(self.extent(start, stored_len).0);
            let mut strings = Bytes(&plain);
            blocks.push((0..count).map(|_| strings.text()).collect());
            assert!(plain.len() == plain_len && strings.0.is_empty() && count <= 256);
        }
        blocks
    }

    /// Adds a field to `documents`, which are by ordinal, and returns its name.
    fn field(&mut self, directory: &mut Bytes, documents: &mut [Document]) -> String {
        let (name, holders, tokens) = (directory.text(), directory.varint(), directory.varint());
        let (k1, b, norms) = (directory.f32(), directory.f32(), directory.int(1) == 1);
        let terms = self.dictionary(directory, |entry, before: Term| {
            let head = entry.varint();
            let start = |at: usize| match head % 2 {
                1 => entry.varint(),
                _ => before.starts[at] + before.lens[at],
            };
            let starts = [0, 1].map(start);
            Term { documents: head / 2, starts, lens: [entry.varint(), entry.varint()] }
        });
        let mut lengths = vec![(0, 0); documents.len()];
        for _ in 0..directory.varint() {
            self.lengths(directory, norms, &mut lengths);
        }
        assert_eq!(lengths.iter().filter(|(exact, _)| *exact > 0).count(), holders);
        assert_eq!(lengths.iter().map(|(exact, _)| exact).sum::<usize>(), tokens);

        let average = (tokens as f64 / holders as f64) as f32;
        let bound = |ordinal: usize, tf: usize| {
            let k = k1 * ((1.0 - b) + b * length_of(lengths[ordinal].1) as f32 / average);
            255.min((255.0 * tf as f32 / (tf as f32 + k)) as usize + 1)
        };
        for (term, entry) in terms {
            for (ordinal, positions) in self.postings(entry, &bound) {
                let field = documents[ordinal].fields.entry(name.clone()).or_default();
                field.insert(term.clone(), positions);
            }
        }
        for (document, (exact, _)) in documents.iter().zip(lengths) {
            let terms = document.fields.get(&name).into_iter().flatten();
            assert_eq!(terms.map(|(_, positions)| positions.len()).sum::<usize>(), exact);
        }
        name
    }

    /// Sets the exact length and the length byte of one chunk's documents.
    fn lengths(&mut self, directory: &mut Bytes, norms: bool, by_ordinal: &mut [(usize, usize)]) {
        let [first, documents, cells] = self.chunks[directory.varint()];
        let (range, listed, start) = (directory.ints(2, 1), directory.varint(), directory.varint());
        let (places, shared, bytes) = if self.uses("sparse lengths", listed > 0) {
            let mut body = self.extent(start, 3 * listed);
            (body.ints(listed, 2), Vec::new(), body.ints(listed, 1))
        } else {
            let mut body = self.extent(start, cells + documents);
            ((0..documents).collect(), body.ints(cells, 1), body.ints(documents, 1))
        };
        let exact = self.column(directory, places.len());
        for ((place, &byte), exact) in places.iter().zip(&bytes).zip(exact) {
            let scored = if norms { exact } else { exact.min(1) };
            assert!((length_of(byte)..length_of(byte + 1)).contains(&scored));
            by_ordinal[first + place] = (exact, byte);
        }
        let range_of = |bytes: &[usize]| {
            let present = || bytes.iter().copied().filter(|&byte| byte > 0);
            [present().min(), present().max()].map(|byte| byte.unwrap_or(0))
        };
        assert!(range == range_of(&bytes) && places.is_sorted_by(|a, b| a < b));
        for (cell, shared) in shared.into_iter().enumerate() {
            let [least, most] = range_of(bytes.chunks(256).nth(cell).unwrap_or_default());
            assert_eq!(shared, if least == most { most } else { 0 });
            self.uses("shared length", shared > 0);
        }
    }

    /// The ordinals that hold a term, each with its positions.
    fn postings(
        &mut self,
        term: Term,
        bound: &dyn Fn(usize, usize) -> usize,
    ) -> Vec<(usize, Vec<usize>)> {
        let [mut bodies, mut positions] =
            [0, 1].map(|at| self.extent(term.starts[at], term.lens[at]));
        let (mut headers, mut next_chunk, mut found) = (Bytes(bodies.string()), 0, Vec::new());
        while !headers.0.is_empty() {
            let chunk = next_chunk + headers.varint();
            self.uses("skipped chunk", chunk > next_chunk);
            next_chunk = chunk + 1;
            let (count, flags, largest) = (headers.varint() + 1, headers.int(1), headers.int(1));
            let extra = if flags >= 128 { headers.varint() } else { 0 };
            let header =
                Header { kind: flags / 32 % 4, count, repeats: extra / 8, shift: extra % 8 };
            let [first, documents, cells] = self.chunks[chunk];
            let (stored_bounds, places) = self.places(&mut bodies, &header, cells);
            assert!(places.is_sorted_by(|a, b| a < b) && places[count - 1] < documents);
            let starts = self.starts(&mut bodies, &header);
            let all = positions.packed(count + header.repeats, flags % 32);
            self.uses("positions of no bits", flags % 32 == 0);

            let mut bounds = vec![0; cells];
            for (place, &[start, end]) in places.into_iter().zip(starts.array_windows()) {
                bounds[place / 256] = bound(first + place, end - start).max(bounds[place / 256]);
                found.push((first + place, all[start..end].to_vec()));
            }
            assert_eq!(bounds.iter().max(), Some(&largest));
            assert!(header.kind == 0 || bounds == stored_bounds);
        }
        assert!(bodies.0.is_empty() && positions.0.is_empty() && found.len() == term.documents);
        found
    }

    /// A container's bounds by cell, and the places of its documents.
    fn places(
        &mut self,
        body: &mut Bytes,
        header: &Header,
        cells: usize,
    ) -> (Vec<usize>, Vec<usize>) {
        self.features.insert(["array", "cells", "bitmap"][header.kind]);
        if header.kind == 0 {
            return (Vec::new(), body.ints(header.count, 2));
        }
        let bounds = body.ints(cells, 1);
        if header.kind == 1 {
            let (before, low) = (body.ints(cells + 1, 2), body.ints(header.count, 1));
            assert_eq!([before[0], before[cells]], [0, header.count]);
            let cell_of = |index| before.partition_point(|&before| before <= index) - 1;
            return (
                bounds,
                (0..low.len()).map(|index| 256 * cell_of(index) + low[index]).collect(),
            );
        }
        let (before, places) = (body.ints(2 * cells, 2), body.set_bits(32 * cells));
        assert_eq!(places.len(), header.count);
        for (half, before) in before.into_iter().enumerate() {
            assert_eq!(before, places.partition_point(|&place| place < 128 * half));
        }
        (bounds, places)
    }

    /// The index of each document's first occurrence, and then the number of occurrences.
    fn starts(&mut self, body: &mut Bytes, header: &Header) -> Vec<usize> {
        let &Header { count, repeats, shift, .. } = header;
        if repeats == 0 {
            return (0..=count).collect();
        }
        let samples = body.ints((count - 1) >> shift, if repeats > 65535 { 4 } else { 2 });
        self.uses(if repeats > 65535 { "wide samples" } else { "samples" }, !samples.is_empty());
        let starts = body.set_bits((count + repeats) / 8 + 1);
        assert_eq!((starts[0], &starts[count..]), (0, &[count + repeats][..]));
        for (sample, index) in samples.into_iter().zip((1..).map(|number| number << shift)) {
            assert_eq!(sample, starts[index] - index);
        }
        starts
    }
}
