//! Runs every kernel of every instruction set on the same containers, and compares with the
//! portable one. The oracle tests check that what they all give is right.

use std::path::Path;

use fastrand::Rng;

use super::*;
use crate::disk::SystemDisk;
use crate::invert::{Inverter, Stamp};
use crate::segment::{PageWriter, Segment};
use crate::{Document, Mapping};

/// Each term is in one document of this many, up to this many times.
const TERMS: [(u32, usize); 9] =
    [(1, 1), (2, 4), (3, 90), (12, 2), (20, 1), (40, 20), (150, 3), (400, 1), (1000, 2)];

fn segment() -> Segment {
    let (mut rng, mut mapping) = (Rng::with_seed(1), Mapping::default());
    let mut inverter = Inverter::new(PageWriter::in_memory(Path::new("test")));
    for number in 0..9000 {
        let mut words = Vec::new();
        for (term, &(one_in, most)) in TERMS.iter().enumerate() {
            // A stretch of alike documents makes some cells of a sparse term full.
            let (clustered, random) =
                (term == 5 && number < 100, number >= 100 && rng.u32(..one_in) == 0);
            words.extend(vec![
                format!("t{term}");
                if random { rng.usize(1..=most) } else { clustered.into() }
            ]);
        }
        rng.shuffle(&mut words);
        let source = format!(r#"{{"text": "{}"}}"#, words.join(" "));
        let document = Document::parse(&source).unwrap();
        mapping.admit(&document).unwrap();
        inverter
            .add(&mapping, &number.to_string(), Stamp { sequence: number, version: 1 }, &document)
            .unwrap();
    }
    Segment::new(inverter.finish().unwrap().open(&SystemDisk::default()).unwrap()).unwrap()
}

/// What each kernel gave, after its name.
struct Trace<'a> {
    kernels: &'static Kernels,
    segment: &'a Segment,
    outputs: Vec<(&'static str, Vec<u32>)>,
}

impl Trace<'_> {
    fn note(&mut self, kernel: &'static str, output: &[u32]) {
        self.outputs.push((kernel, output.to_vec()));
    }

    fn pair(&mut self, lead: &Container, other: &Container) {
        let (kernels, mut batch) = (self.kernels, Box::<Batch>::default());
        for members in [false, true] {
            let partner = Partner { set: &other.set, members, waived: [0x1111; _] };
            let mut sweep = Sweep::new(&lead.set);
            sweep.restrict([!0x40; _]);
            while !sweep.done {
                kernels.emit(
                    &lead.set,
                    lead.set.meets(&other.set).then_some(partner),
                    &mut sweep,
                    300,
                    &mut batch,
                );
                self.note("emit", batch.entries());
                self.score(other, &batch);
                kernels.filter(&other.set, members, &mut batch, &mut Windows::default());
                self.note("filter", batch.entries());
                if members && batch.len > 0 {
                    self.phrase(lead, other, &batch);
                }
            }
        }
        if lead.set.kind == Kind::Cells && lead.set.meets(&other.set) {
            self.note("count_common", &[kernels.count_common(&lead.set, &other.set)]);
        } else if lead.set.kind == Kind::Bitmap && other.set.kind == Kind::Bitmap {
            let mut united = Bitmap::default();
            kernels.unite(&[lead.set, other.set], lead.set.cells, &mut united);
            let united = united.as_set(lead.set.cells, 0);
            self.note(
                "count_bitmaps",
                &[kernels.count_bitmaps(&united, &[lead.set], &[other.set])],
            );
        }
    }

    fn spans(&mut self, container: &Container, batch: &Batch) -> (Box<Batch>, Box<Spans>) {
        let (mut hits, mut spans) = (Box::<Batch>::default(), Box::<Spans>::default());
        self.kernels.probe(&container.set, batch, &mut hits, &mut Windows::default());
        self.note("probe", hits.entries());
        self.kernels.spans(container, &hits, &mut spans);
        self.note("spans", &[spans.starts.first(hits.len), spans.tfs.first(hits.len)].concat());
        (hits, spans)
    }

    fn score(&mut self, container: &Container, batch: &Batch) {
        let (kernels, field, mut tfs) =
            (self.kernels, &self.segment.directory.fields[0], Lanes::default());
        let (hits, spans) = self.spans(container, batch);
        hits.entries()
            .iter()
            .zip(0..)
            .for_each(|(&hit, at)| tfs[hit as usize & 0xffff] = spans.tfs[at]);
        let lengths = field.lengths[0].length_bytes(&self.segment.file).unwrap();
        let leaf = Leaf { weight: 1.3e7, times: 2, saturation: field.saturation(), lengths };
        let cells = (container.set.kind != Kind::Array).then_some(container.set.body);
        let bound = Bound { max: 26_000_000, cells, slope: 102_000, base: 7, required: true };
        let mut candidates = Box::<Candidates>::default();
        for effect in [Effect::Try, Effect::Add, Effect::Require] {
            kernels.number(batch, &mut candidates.batch);
            kernels.begin(&mut candidates, &[bound, bound]);
            kernels.score(&mut candidates, &tfs, &leaf, &bound, effect, 25_000_000);
            kernels.prune(&mut candidates, 35_000_000);
            kernels.round(&mut candidates, 1.0 / 1024.0);
            let (mut scores, mut docs) = (
                candidates.whole.first(candidates.batch.len).to_vec(),
                candidates.batch.entries().to_vec(),
            );
            self.note("score", &[&scores[..], &docs].concat());
            let floor = kernels.cut(&mut scores, &mut docs, 10, 0);
            self.note("cut", &[&docs[..], &[floor]].concat());
        }
        let mut sums = CellSums::default();
        kernels.sum_cells(&[bound, bound], container.set.cells, &mut sums);
        self.note(
            "cells_reaching",
            &kernels.cells_reaching(&sums, &bound, 20_000_000).map(|mask| mask as u32),
        );
        if container.set.kind == Kind::Bitmap && container.shape().has_repeats() {
            kernels.emit_frequent(
                container,
                &leaf,
                1,
                21_000_000,
                &mut Sweep::new(&container.set),
                &mut candidates.batch,
            );
            self.note("emit_frequent", candidates.batch.entries());
            let bytes = container.set.body.bytes().as_chunks().0;
            self.note("nth_largest_byte", &[kernels.nth_largest_byte(bytes, 100, 0, 255).into()]);
        }
    }

    fn phrase(&mut self, first: &Container, second: &Container, batch: &Batch) {
        let (file, mut matches, mut counts) =
            (&self.segment.file, Matches::default(), Lanes::default());
        let ((mut hits, first_spans), (_, second_spans)) =
            (self.spans(first, batch), self.spans(second, batch));
        self.kernels.expand(
            first.positions(file).unwrap(),
            first.width,
            &first_spans,
            batch.len,
            &mut matches,
        );
        self.kernels.verify(
            second.positions(file).unwrap(),
            second.width,
            &second_spans,
            -1,
            &mut matches,
        );
        matches.regroup(&mut hits, &mut counts);
        self.note("verify", &[hits.entries(), counts.first(hits.len)].concat());
    }
}

#[test]
fn every_kernel_gives_what_the_portable_one_gives() {
    let segment = segment();
    let first_container = |term| {
        let entry =
            segment.directory.fields[0].terms.get(&segment.file, format!("t{term}").as_bytes());
        segment.containers(&entry.unwrap().unwrap().1).unwrap().next().unwrap().unwrap().1
    };
    let containers: Vec<_> = (0..TERMS.len()).map(first_container).collect();
    let trace = |set: InstructionSet| {
        let mut trace = Trace { kernels: set.kernels(), segment: &segment, outputs: Vec::new() };
        containers
            .iter()
            .for_each(|lead| containers.iter().for_each(|other| trace.pair(lead, other)));
        trace.outputs
    };
    let portable = trace(InstructionSet::Portable);
    let exercised: std::collections::HashSet<_> = portable
        .iter()
        .filter(|(_, output)| output.iter().any(|&value| value != 0))
        .map(|(kernel, _)| kernel)
        .collect();
    assert_eq!(exercised.len(), 12, "only {exercised:?} gave anything");
    for set in InstructionSet::available().skip(1) {
        let outputs = trace(set);
        outputs
            .iter()
            .zip(&portable)
            .for_each(|(found, expected)| assert_eq!(found, expected, "{set:?}"));
        assert_eq!(outputs.len(), portable.len());
    }
}

#[test]
fn codes_are_gathered_at_every_width() {
    let mut rng = Rng::with_seed(2);
    let bytes: Vec<u8> = (0..4000 + PADDING).map(|_| rng.u8(..)).collect();
    for (width, set) in
        (1..32).flat_map(|width| InstructionSet::available().map(move |set| (width, set)))
    {
        let values = Packed { bytes: Padded::new(&bytes), len: 1000, width };
        let places: Vec<u16> = (0..rng.usize(..70)).map(|_| rng.u16(..1000)).collect();
        let (span, mut found) = (rng.u32(..1 << width) / 2, Vec::new());
        set.kernels().gather_codes(&values, &places, [7, 7 + span], 3, &mut found);
        let stored = places.iter().map(|&place| values.get(place.into()));
        let codes = stored.map(|stored| stored.checked_sub(1).map_or(3, |own| 7 + own.min(span)));
        assert_eq!(found, codes.collect::<Vec<_>>(), "{width} bits with {set:?}");
    }
}
