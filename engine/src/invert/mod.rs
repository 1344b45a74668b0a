//! Turns documents into a segment, in memory.
//!
//! While documents arrive, each field only notes its tokens' term numbers. At the end the documents
//! are ordered, and a counting sort per field and chunk turns those notes into postings.

mod dense;
mod field;
mod sorter;
mod vocabulary;

use std::collections::BTreeMap;

use foldhash::HashMap;

use crate::bm25::length_byte;
use crate::mapping::Indexed;
use crate::segment::{
    Attribute, Numbered, OrderKey, PageWriter, Sealed, Segment, SegmentWriter, with_gaps,
};
use crate::strings::Strings;
use crate::{Document, Field, FieldKind, Mapping, Result, StaticRank, Tokens, weight};
use dense::FieldVectors;
use field::FieldTokens;

/// The address of a document that a later one replaced.
const REPLACED: u32 = u32::MAX;
/// What ordering and writing a document takes at the end, beside what is held for it before.
const FINISH_BYTES_PER_DOC: usize = 40;

/// Which write made a document.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Stamp {
    /// Below 2^56. Of two documents with one id, the one with the larger number stays.
    pub sequence: u64,
    pub version: u64,
}

impl Stamp {
    pub fn read(segment: &Segment, rank: u32) -> Result<Self> {
        let sequence = segment.attribute(Attribute::Sequence, rank)?;
        Ok(Self { sequence, version: segment.attribute(Attribute::Version, rank)? })
    }
}

pub(crate) struct Inverter {
    writer: SegmentWriter,
    /// By order of arrival.
    ids: Strings,
    attributes: Vec<[u64; 3]>,
    fields: Vec<FieldTokens>,
    field_numbers: HashMap<String, usize>,
    /// Until the documents are placed, an address is their number of arrival.
    numbers: HashMap<String, Vec<Numbered>>,
    vectors: BTreeMap<String, FieldVectors>,
    static_rank: Option<StaticRank>,
    tokens: Tokens,
    /// What the fields hold, and the most that inverting one of them will take.
    field_bytes: usize,
    finish_bytes: usize,
}

impl Inverter {
    pub fn new(file: PageWriter) -> Self {
        let (ids, attributes, fields, field_numbers, numbers, tokens) = Default::default();
        let writer = SegmentWriter::new(file);
        Self {
            writer,
            ids,
            attributes,
            fields,
            field_numbers,
            numbers,
            tokens,
            vectors: BTreeMap::new(),
            static_rank: None,
            field_bytes: 0,
            finish_bytes: 0,
        }
    }

    /// The number of documents added.
    pub fn len(&self) -> usize {
        self.attributes.len()
    }

    /// About the most bytes that this will hold, if it is finished now.
    pub fn memory(&self) -> usize {
        let documents = self.ids.memory() + size_of::<[u64; 3]>() * self.attributes.capacity();
        documents
            + FINISH_BYTES_PER_DOC * self.len()
            + self.field_bytes
            + self.finish_bytes
            + self.writer.memory()
    }

    /// Adds a document that `mapping` covers.
    pub fn add(
        &mut self,
        mapping: &Mapping,
        id: &str,
        stamp: Stamp,
        document: &Document,
    ) -> Result<()> {
        let (doc, mut gaps) = (self.len() as u32, Vec::new());
        if doc == 0 {
            self.static_rank = mapping.static_rank().cloned();
        }
        self.ids.push(id.as_bytes());
        let (mut weights, mut known) = (Vec::new(), BTreeMap::new());
        // A template may since have declared a field where this has an object without values.
        _ = mapping.index(document, |name, indexed| match indexed {
            Indexed::Words(field, text) => {
                field.analyzer.analyze(text, &mut self.tokens);
                self.add_tokens(doc, name, field);
                if let Some(projection) = field.projection() {
                    projection.look_up(&self.tokens, known.entry(name).or_default());
                }
                if self.tokens.is_empty() && field.kind == FieldKind::Text {
                    self.add_number(&Mapping::side_column(name), Numbered::new(0_i64.into(), doc));
                }
            }
            Indexed::Number(number) => self.add_number(name, Numbered::new(number, doc)),
            Indexed::Weight(term, weight) => weights.push((name, term, weight)),
            Indexed::Vector(found) => {
                let Some(found) = mapping.reduced(name, found) else { return };
                gaps.push((name, found.span.clone()));
                self.field_bytes += self.vectors.entry(name.into()).or_default().add(doc, found);
                // The column of numbers is what `exists` reads.
                self.add_number(name, Numbered::new(0_i64.into(), doc));
            }
            Indexed::Unmapped(_) | Indexed::Dims(_) => {}
        });
        for (name, mut rows) in known {
            if let Some(found) = mapping.vector_of_words(name, &mut rows) {
                self.field_bytes += self.vectors.entry(name.into()).or_default().add(doc, found);
            }
        }
        if !weights.is_empty() {
            self.add_weights(mapping, doc, weights);
        }
        let slot = match mapping.stores_source() {
            true => self.writer.push_source(with_gaps(document.source(), &gaps).as_bytes())?,
            false => 0,
        };
        self.attributes.push([stamp.sequence, stamp.version, slot]);
        Ok(())
    }

    /// Adds a document's sparse vectors. A term that is given twice keeps its larger weight.
    fn add_weights(&mut self, mapping: &Mapping, doc: u32, mut all: Vec<(&str, &str, f32)>) {
        all.sort_unstable_by_key(|&(name, term, weight)| (name, term, !weight.to_bits()));
        all.dedup_by_key(|&mut (name, term, _)| (name, term));
        for weights in all.chunk_by(|a, b| a.0 == b.0) {
            let (name, largest) = (weights[0].0, weights.iter().fold(0.0, |most, w| w.2.max(most)));
            self.tokens.set(weights.iter().map(|&(_, term, weight)| (weight.to_bits(), term)));
            self.add_tokens(doc, name, mapping.field(name).expect("a weight has a field"));
            self.add_number(name, Numbered::new(weight::exponent_above(largest).into(), doc));
        }
    }

    fn add_tokens(&mut self, doc: u32, name: &str, field: &Field) {
        let number = self.field_numbers.get(name).copied().unwrap_or_else(|| {
            self.field_numbers.insert(name.to_owned(), self.fields.len());
            self.fields.push(FieldTokens::new(field));
            self.fields.len() - 1
        });
        let field = &mut self.fields[number];
        self.field_bytes -= field.memory();
        field.add(doc, &self.tokens);
        self.field_bytes += field.memory();
        self.finish_bytes = self.finish_bytes.max(field.finish_memory());
    }

    fn add_number(&mut self, name: &str, value: Numbered) {
        match self.numbers.get_mut(name) {
            Some(values) => values.push(value),
            None => _ = self.numbers.insert(name.to_owned(), vec![value]),
        }
        self.field_bytes += 2 * size_of::<Numbered>();
    }

    pub fn finish(self) -> Result<Sealed> {
        let Self {
            mut writer,
            ids,
            attributes,
            fields,
            field_numbers,
            numbers,
            vectors,
            static_rank,
            ..
        } = self;
        let sorted = ids.sorted();
        let same_id = sorted.chunk_by(|&a, &b| ids.get(a as usize) == ids.get(b as usize));
        let sequence = |&&doc: &&u32| attributes[doc as usize][Attribute::Sequence as usize];
        let by_rank: Vec<u32> =
            same_id.filter_map(|docs| docs.iter().max_by_key(sequence)).copied().collect();
        let mut addresses = vec![REPLACED; attributes.len()];
        for &doc in &by_rank {
            writer.push_id(ids.get(doc as usize))?;
            addresses[doc as usize] = 0;
        }
        drop((ids, sorted));

        let mut keys = vec![OrderKey::default(); attributes.len()];
        for (doc, tokens) in fields.iter().flat_map(FieldTokens::scored_lengths) {
            keys[doc].length_byte = length_byte(tokens).max(keys[doc].length_byte);
        }
        if let Some(rank) = static_rank {
            for value in numbers.get(&rank.field).into_iter().flatten() {
                let key = &mut keys[value.address() as usize];
                key.tier = rank.tier(value.number()).max(key.tier);
            }
        }
        let mut place = writer.layout.placer();
        for doc in OrderKey::sorted(&keys).into_iter().map(|doc| doc as usize) {
            if addresses[doc] != REPLACED {
                addresses[doc] = place(keys[doc]);
            }
        }
        drop(place);

        let mut names = vec![String::new(); fields.len()];
        field_numbers.into_iter().for_each(|(name, number)| names[number] = name);
        let mut fields: Vec<_> = names.into_iter().zip(fields).collect();
        fields.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        for (name, field) in fields {
            field.write(&name, &addresses, &mut writer)?;
        }
        for (name, mut values) in BTreeMap::from_iter(numbers) {
            values.retain_mut(|value| {
                *value = Numbered::new(value.number(), addresses[value.address() as usize]);
                value.address() != REPLACED
            });
            writer.write_numbers(&name, values)?;
        }
        for (name, vectors) in vectors {
            vectors.write(&name, &addresses, &mut writer)?;
        }
        let ordinals: Vec<u32> =
            by_rank.iter().map(|&doc| writer.layout.ordinal(addresses[doc as usize])).collect();
        writer.write_order(&ordinals)?;
        writer.write_attributes(by_rank.len(), |attribute, rank| {
            Ok(attributes[by_rank[rank] as usize][attribute as usize])
        })?;
        writer.finish()
    }
}
