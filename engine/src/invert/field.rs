//! One field's tokens, from their arrival to their postings.

use super::REPLACED;
use super::vocabulary::Vocabulary;
use crate::analysis::Token;
use crate::kernels::prefetch;
use crate::segment::{Length, Occurrence, Scoring, SegmentWriter, TermEncoder};
use crate::{Field, FieldKind, Result, Tokens};

/// The positions left empty between two values of a field, so that no phrase spans them.
const VALUE_GAP: u32 = 100;
/// Marks a note that is no term number: its other bits are the position of the next token, which
/// otherwise follows the one before it.
const JUMP: u32 = 1 << 31;
/// Notes are kept in blocks of up to this many, which never move.
const BLOCK_NOTES: usize = 1 << 20;
/// Postings are written in stripes of about this size, so that they lie apart from the positions.
const STRIPE_BYTES: usize = 4 << 20;

/// The notes of one value.
#[derive(Clone, Copy)]
struct Run {
    doc: u32,
    block: u32,
    start: u32,
    end: u32,
}

pub(super) struct FieldTokens {
    scoring: Scoring,
    vocabulary: Vocabulary,
    blocks: Vec<Vec<u32>>,
    block_bytes: usize,
    runs: Vec<Run>,
    /// The documents that have tokens, each with their number.
    lengths: Vec<(u32, u32)>,
    tokens: usize,
    /// The last document that had a value, and the position for its next value.
    next_value: (u32, u32),
    /// A keyword counts once in a document. This has each term's last document, plus one.
    last_docs: Vec<u32>,
}

impl FieldTokens {
    pub fn new(field: &Field) -> Self {
        let scoring = Scoring { k1: field.k1, b: field.b, norms: field.kind == FieldKind::Text };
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
        size_of::<Occurrence>() * self.tokens + 24 * (self.vocabulary.terms.len() + self.runs.len())
    }

    /// Each document that has tokens, with the length that it is scored with.
    pub fn scored_lengths(&self) -> impl Iterator<Item = (usize, u32)> {
        self.lengths
            .iter()
            .map(|&(doc, tokens)| (doc as usize, if self.scoring.norms { tokens } else { 1 }))
    }

    /// Adds a value of `doc`, which is the latest document.
    pub fn add(&mut self, doc: u32, tokens: &Tokens) {
        let base = if self.next_value.0 == doc { self.next_value.1 } else { 0 };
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
        for token in tokens {
            if base + token.position != next {
                notes.push(JUMP | (base + token.position));
            }
            next = base + token.position + 1;
            notes.push(self.vocabulary.number(bytes, token));
        }
        self.runs.push(Run { doc, block: block as u32, start, end: notes.len() as u32 });
        self.tokens += tokens.len();
        match self.lengths.last_mut() {
            Some((last, length)) if *last == doc => *length += tokens.len() as u32,
            _ => self.lengths.push((doc, tokens.len() as u32)),
        }
    }

    /// Whether `doc` already has this keyword.
    fn repeats(&mut self, doc: u32, bytes: &[u8], keyword: &Token) -> bool {
        self.last_docs.resize(self.vocabulary.terms.len() + 1, 0);
        let term = self.vocabulary.number(bytes, keyword) as usize;
        std::mem::replace(&mut self.last_docs[term], doc + 1) == doc + 1
    }

    fn notes(&self, run: &Run) -> &[u32] {
        &self.blocks[run.block as usize][run.start as usize..run.end as usize]
    }

    /// Writes the field, given each document's address.
    pub fn write(
        mut self,
        name: &str,
        addresses: &[u32],
        writer: &mut SegmentWriter,
    ) -> Result<()> {
        let lengths = self
            .lengths
            .iter()
            .map(|&(doc, tokens)| Length { address: addresses[doc as usize], tokens });
        let mut lengths: Vec<_> = lengths.filter(|length| length.address != REPLACED).collect();
        lengths.sort_unstable_by_key(|length| length.address);
        self.runs.iter_mut().for_each(|run| run.doc = addresses[run.doc as usize]);
        self.runs.retain(|run| run.doc != REPLACED);

        let terms = self.vocabulary.terms.sorted();
        let (occurrences, ends) = self.invert(&terms);
        self.blocks = Vec::new();
        writer.write_field(name, self.scoring, lengths, |layout, bounds, out| {
            let (mut encoder, mut start) = (TermEncoder::new(layout, bounds), 0);
            for term in terms.into_iter().map(|term| term as usize) {
                encoder.push(&occurrences[start..ends[term]]);
                encoder.end_term(self.vocabulary.terms.get(term));
                start = ends[term];
                if encoder.stripe.bytes() >= STRIPE_BYTES {
                    out.write(&encoder.stripe)?;
                    encoder.stripe.clear();
                }
            }
            out.write(&encoder.stripe)
        })
    }

    /// All occurrences, in the order of `terms`, and where each term's end.
    fn invert(&mut self, terms: &[u32]) -> (Vec<Occurrence>, Vec<usize>) {
        let mut next = vec![0; terms.len()];
        for run in &self.runs {
            self.notes(run)
                .iter()
                .filter(|&&note| note < JUMP)
                .for_each(|&term| next[term as usize] += 1);
        }
        let mut total = 0;
        for &term in terms {
            total += std::mem::replace(&mut next[term as usize], total);
        }
        self.runs.sort_by_key(|run| run.doc);
        let mut occurrences = vec![0; total];
        for (index, run) in self.runs.iter().enumerate() {
            if let Some(ahead) = self.runs.get(index + 8) {
                self.notes(ahead).chunks(16).take(4).for_each(|line| prefetch(line.as_ptr()));
            }
            let mut occurrence = u64::from(run.doc) << 32;
            for &note in self.notes(run) {
                if note >= JUMP {
                    occurrence = u64::from(run.doc) << 32 | u64::from(note - JUMP);
                    continue;
                }
                let next = &mut next[note as usize];
                occurrences[*next] = occurrence;
                *next += 1;
                occurrence += 1;
            }
        }
        (occurrences, next)
    }
}
