//! One field's tokens, from their arrival to their postings.

use super::REPLACED;
use super::sorter::{ChunkSorter, JUMP, Run};
use super::vocabulary::{GROUP, Vocabulary};
use crate::analysis::Token;
use crate::segment::{Length, Occurrence, Scoring, SegmentWriter, Shelf, TermEncoder};
use crate::{Field, FieldKind, Result, Tokens};

/// The positions left empty between two values of a field, so that no phrase spans them.
const VALUE_GAP: u32 = 100;
/// Notes are kept in blocks of up to this many, which never move.
const BLOCK_NOTES: usize = 1 << 20;
/// About what a token takes once it is encoded, with its share of the sorting.
const SHELF_BYTES_PER_TOKEN: usize = 4;
/// That share covers the sorting of a chunk with this many tokens.
const USUAL_CHUNK_TOKENS: usize = 4 << 20;
/// Postings are written in stripes of about this size, so that they lie apart from the positions.
const STRIPE_BYTES: usize = 4 << 20;

pub(super) struct FieldTokens {
    scoring: Scoring,
    vocabulary: Vocabulary,
    blocks: Vec<Vec<u32>>,
    block_bytes: usize,
    runs: Vec<Run>,
    /// The documents that have tokens. Until they are placed, an address is their number of arrival.
    lengths: Vec<Length>,
    tokens: usize,
    /// The last document that had a value, and the position for its next value.
    next_value: (u32, u32),
    /// A keyword counts once in a document. This has each term's last document, plus one.
    last_docs: Vec<u32>,
}

impl FieldTokens {
    pub fn new(field: &Field) -> Self {
        let (norms, is_weighted) =
            (field.kind != FieldKind::Keyword, field.kind == FieldKind::SparseVector);
        let scoring = Scoring { k1: field.k1, b: field.b, norms, is_weighted };
        let (vocabulary, blocks, runs, lengths, last_docs) = Default::default();
        Self {
            scoring,
            vocabulary,
            blocks,
            block_bytes: 0,
            runs,
            lengths,
            tokens: 0,
            next_value: (0, 0),
            last_docs,
        }
    }

    pub fn memory(&self) -> usize {
        let lists = size_of::<Run>() * self.runs.capacity()
            + 8 * self.lengths.capacity()
            + 4 * self.last_docs.capacity();
        self.vocabulary.memory() + self.block_bytes + lists
    }

    /// What [`write`](Self::write) will take beyond that.
    pub fn finish_memory(&self) -> usize {
        // A chunk is sorted whole, and with long documents it holds all the tokens.
        let chunk_tokens = self.tokens / (self.lengths.len() >> 16).max(1);
        let sorting = size_of::<Occurrence>() * chunk_tokens.saturating_sub(USUAL_CHUNK_TOKENS);
        SHELF_BYTES_PER_TOKEN * self.tokens + sorting + 44 * self.vocabulary.terms.len()
    }

    /// Each document that has tokens, with the length that it is scored with.
    pub fn scored_lengths(&self) -> impl Iterator<Item = (usize, u32)> {
        let scored = |tokens| if self.scoring.norms { tokens } else { 1 };
        self.lengths.iter().map(move |length| (length.address as usize, scored(length.tokens)))
    }

    /// Adds a value of `doc`, which is the latest document.
    pub fn add(&mut self, doc: u32, tokens: &Tokens) {
        let base =
            if self.next_value.0 == doc && self.scoring.norms { self.next_value.1 } else { 0 };
        self.next_value = (doc, base + tokens.position_count() + VALUE_GAP);
        let (bytes, tokens) = tokens.raw();
        if tokens.is_empty() || (!self.scoring.norms && self.repeats(doc, bytes, &tokens[0])) {
            return;
        }
        if self.blocks.last().is_none_or(|block| block.capacity() - block.len() < 2 * tokens.len())
        {
            let capacity = self.tokens.clamp(16, BLOCK_NOTES).max(2 * tokens.len());
            self.blocks.push(Vec::with_capacity(capacity));
            self.block_bytes += 4 * capacity;
        }
        let block = self.blocks.len() - 1;
        let (notes, mut next) = (&mut self.blocks[block], 0);
        let start = notes.len() as u32;
        let mut numbers = [0; GROUP];
        for tokens in tokens.chunks(GROUP) {
            self.vocabulary.number(bytes, tokens, &mut numbers);
            if tokens.iter().zip(next..).all(|(token, next)| base + token.position == next) {
                notes.extend_from_slice(&numbers[..tokens.len()]);
                next += tokens.len() as u32;
                continue;
            }
            for (token, &number) in tokens.iter().zip(&numbers) {
                if base + token.position != next {
                    notes.push(JUMP | (base + token.position));
                }
                next = base + token.position + 1;
                notes.push(number);
            }
        }
        self.runs.push(Run { doc, block: block as u32, start, end: notes.len() as u32 });
        self.tokens += tokens.len();
        match self.lengths.last_mut() {
            Some(last) if last.address == doc => last.tokens += tokens.len() as u32,
            _ => self.lengths.push(Length { address: doc, tokens: tokens.len() as u32 }),
        }
    }

    /// Whether `doc` already has this keyword.
    fn repeats(&mut self, doc: u32, bytes: &[u8], keyword: &Token) -> bool {
        self.last_docs.resize(self.vocabulary.terms.len() + 1, 0);
        let mut numbers = [0; GROUP];
        self.vocabulary.number(bytes, std::slice::from_ref(keyword), &mut numbers);
        let term = numbers[0] as usize;
        std::mem::replace(&mut self.last_docs[term], doc + 1) == doc + 1
    }

    /// Writes the field, given each document's address.
    pub fn write(
        mut self,
        name: &str,
        addresses: &[u32],
        writer: &mut SegmentWriter,
    ) -> Result<()> {
        self.lengths.retain_mut(|length| {
            length.address = addresses[length.address as usize];
            length.address != REPLACED
        });
        self.runs.retain_mut(|run| {
            run.doc = addresses[run.doc as usize];
            run.doc != REPLACED
        });
        self.lengths.sort_unstable_by_key(|length| length.address);
        self.runs.sort_unstable_by_key(|run| (run.doc, run.block, run.start));
        let terms = self.vocabulary.into_terms();
        let sorted = terms.sorted();
        let mut sorter = ChunkSorter::new(self.blocks, &sorted);

        let mut keywords = Vec::new();
        writer.write_field(name, self.scoring, self.lengths, |layout, bounds, out| {
            let (mut encoder, mut shelf, mut shelves) =
                (TermEncoder::new(layout, bounds), Shelf::default(), Vec::new());
            for runs in self.runs.chunk_by(|a, b| a.doc >> 16 == b.doc >> 16) {
                shelf.reset(runs[0].doc >> 16);
                sorter.sort(runs, |term, occurrences| {
                    if !self.scoring.norms {
                        keywords.extend(occurrences.iter().map(|at| at | u64::from(term)));
                    }
                    encoder.shelve(term, occurrences, &mut shelf);
                });
                shelves.push(shelf.clone());
            }
            drop((sorter, shelf));
            let mut next_terms: Vec<u32> = shelves.iter().map(Shelf::next_term).collect();
            for (&number, term) in sorted.iter().zip(0..) {
                for (next, shelf) in
                    next_terms.iter_mut().zip(&mut shelves).filter(|(next, _)| **next == term)
                {
                    encoder.push_shelved(shelf);
                    *next = shelf.next_term();
                }
                encoder.end_term(terms.get(number as usize));
                if encoder.stripe.bytes() >= STRIPE_BYTES {
                    out.write(&encoder.stripe)?;
                    encoder.stripe.clear();
                }
            }
            out.write(&encoder.stripe)
        })?;
        writer.write_keywords(name, keywords)
    }
}
