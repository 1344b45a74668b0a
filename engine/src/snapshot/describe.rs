//! What is in an index, for people who inspect it.

use serde::Serialize;

use super::{DocRef, FieldView, Snapshot};
use crate::Result;
use crate::kernels::{Kind, SetAlgebra};
use crate::segment::{FieldIndex, Segment, union};

const COMMONEST_TERMS: usize = 10;

/// The contents of an index.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Description {
    /// The live documents.
    pub documents: u64,
    /// The bytes of all segments, by part.
    pub bytes: Sizes,
    /// The indexed fields, in the order of their names.
    pub fields: Vec<FieldDescription>,
    /// The segments.
    pub segments: Vec<SegmentDescription>,
}

/// Bytes by part.
#[derive(Clone, Copy, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Sizes {
    /// The sum of the others.
    pub total: u64,
    /// The term dictionaries.
    pub dictionary: u64,
    /// The headers of the posting lists.
    pub headers: u64,
    /// The documents of the posting lists.
    pub postings: u64,
    /// The score bounds.
    pub bounds: u64,
    /// The term frequencies.
    pub frequencies: u64,
    /// The positions.
    pub positions: u64,
    /// The fields' lengths.
    pub lengths: u64,
    /// The columns of keywords, numbers, dates and booleans.
    pub values: u64,
    /// The dense vectors.
    pub vectors: u64,
    /// Their codes.
    pub vector_codes: u64,
    /// The ids.
    pub ids: u64,
    /// The documents' ranks, versions and places among the sources.
    pub columns: u64,
    /// The compressed sources.
    pub sources: u64,
    /// The page checksums and the directories.
    pub checksums: u64,
}

/// One field of an index.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct FieldDescription {
    /// Its name.
    pub name: String,
    /// The live documents that have a token in it, or a dense vector.
    pub documents: u64,
    /// The tokens of those.
    pub tokens: u64,
    /// Its distinct terms, counted once per segment.
    pub terms: u64,
    /// The ten terms that the most live documents hold. Ties go to the smaller term.
    pub commonest: Vec<CommonTerm>,
}

/// One of a field's commonest terms.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct CommonTerm {
    /// The term.
    pub term: String,
    /// The live documents that hold it.
    pub documents: u64,
}

/// One segment of an index.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct SegmentDescription {
    /// The name of its file.
    pub file: String,
    /// Its documents, deleted ones included.
    pub documents: u32,
    /// Its deleted documents.
    pub deleted: u32,
    /// The size of its file.
    pub bytes: u64,
}

/// One live document that holds a term.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Posting {
    /// The document.
    pub doc: DocRef,
    /// Where it holds the term. In a sparse vector, the bits of the term's weight.
    pub positions: Vec<u32>,
}

impl Snapshot {
    /// Sums up the index. This reads every dictionary and posting list.
    pub fn describe(&self) -> Result<Description> {
        let (mut bytes, mut segments) = (Sizes::default(), Vec::new());
        for part in self.parts.iter() {
            let segment = &part.segment;
            bytes.add_segment(segment)?;
            let file = segment.file.path().file_name().unwrap_or_default().display().to_string();
            segments.push(SegmentDescription {
                file,
                documents: segment.len(),
                deleted: part.deletions.len(),
                bytes: segment.file.len(),
            });
        }
        let fields = self.mapping.fields().filter_map(|(name, _)| {
            let view = self.field(name)?;
            let terms = view.terms.iter().map(|(_, terms)| u64::from(terms.len())).sum();
            Some(self.commonest(view, COMMONEST_TERMS).and_then(|commonest| {
                let documents = view.docs.max(self.count_vectors(name)?);
                let (name, tokens) = (name.to_owned(), view.tokens);
                Ok(FieldDescription { name, documents, tokens, terms, commonest })
            }))
        });
        Ok(Description {
            documents: self.len(),
            bytes,
            fields: fields.collect::<Result<_>>()?,
            segments,
        })
    }

    /// The `limit` terms of a field that the most live documents hold. Ties go to the smaller term.
    pub fn commonest_terms(&self, field: &str, limit: usize) -> Result<Vec<CommonTerm>> {
        self.field(field).map_or(Ok(Vec::new()), |view| self.commonest(view, limit))
    }

    fn commonest(&self, view: &FieldView, limit: usize) -> Result<Vec<CommonTerm>> {
        let cursors =
            view.terms.iter().map(|(part, terms)| terms.at(&self.parts[*part].segment.file, 0));
        let mut cursors = cursors.collect::<Result<Vec<_>>>()?;
        let (mut best, mut sets) = (Vec::<CommonTerm>::new(), SetAlgebra::default());
        let (mut least, cut) = (0, |best: &mut Vec<CommonTerm>| {
            best.sort_by_key(|term| !term.documents);
            best.truncate(limit);
            best.last().map_or(u64::MAX, |last| last.documents)
        });
        union(&mut cursors, None, |term, holders, cursors| {
            let mut documents: u64 =
                holders.iter().map(|&at| u64::from(cursors[at].value().docs)).sum();
            for &at in holders {
                let part = &self.parts[view.terms[at].0];
                if documents > least && part.deletions.len() > 0 {
                    let deleted = part.deletions.count_term(
                        &part.segment,
                        &cursors[at].value(),
                        &mut sets,
                    )?;
                    documents = documents.saturating_sub(deleted.into());
                }
            }
            if documents > least {
                best.push(CommonTerm { term: String::from_utf8_lossy(term).into(), documents });
                if best.len() / 2 >= limit {
                    least = cut(&mut best);
                }
            }
            Ok(())
        })?;
        cut(&mut best);
        Ok(best)
    }

    /// The live documents that hold `term`, which is given as the analyzer produces it. Those of
    /// one segment come in the order of their ids.
    pub fn postings(&self, field: &str, term: &str) -> Result<Vec<Posting>> {
        let mut postings = Vec::new();
        for (part, terms) in self.field(field).iter().flat_map(|view| &view.terms) {
            let (part, segment) = (&self.parts[*part], &self.parts[*part].segment);
            let Some((_, entry)) = terms.get(&segment.file, term.as_bytes())? else { continue };
            segment.occurrences(&entry, |occurrences| {
                for document in occurrences.chunk_by(|a, b| a >> 32 == b >> 32) {
                    let address = (document[0] >> 32) as u32;
                    if !part.deletions.contains(address) {
                        let doc = DocRef(
                            part.first_doc
                                + segment.rank(segment.directory.layout.ordinal(address))?,
                        );
                        postings.push(Posting {
                            doc,
                            positions: document.iter().map(|&at| at as u32).collect(),
                        });
                    }
                }
                Ok(())
            })?;
        }
        postings.sort_unstable_by_key(|posting| posting.doc.0);
        Ok(postings)
    }
}

impl Sizes {
    fn add_segment(&mut self, segment: &Segment) -> Result<()> {
        let [ids, columns, sources] = segment.document_bytes()?;
        self.total += segment.file.len();
        self.ids += ids;
        self.values += segment.directory.columns.iter().map(|column| column.bytes()).sum::<u64>();
        self.vectors += segment.directory.dense.iter().map(|column| column.bytes()).sum::<u64>();
        let codes = segment.directory.dense.iter().flat_map(|column| &column.codes);
        self.vector_codes += codes.map(|codes| codes.bytes()).sum::<u64>();
        self.columns += columns;
        self.sources += sources;
        segment.directory.fields.iter().try_for_each(|field| self.add_field(segment, field))?;
        let terms = self.dictionary
            + self.headers
            + self.postings
            + self.bounds
            + self.frequencies
            + self.positions;
        self.checksums = self.total.saturating_sub(
            terms
                + self.values
                + self.vectors
                + self.vector_codes
                + self.lengths
                + self.ids
                + self.columns
                + self.sources,
        );
        Ok(())
    }

    fn add_field(&mut self, segment: &Segment, field: &FieldIndex) -> Result<()> {
        self.dictionary += field.terms.bytes(&segment.file)?;
        self.lengths += field.lengths.iter().map(|lengths| lengths.bytes()).sum::<u64>();
        let mut cursor = field.terms.at(&segment.file, 0)?;
        while cursor.key().is_some() {
            let mut containers = segment.containers(&cursor.value())?;
            self.headers += cursor.value().postings.len;
            while let Some((_, container)) = containers.next()? {
                let (body, documents) =
                    (container.set.body.len() as u64, u64::from(container.samples_at));
                let bounds =
                    if container.set.kind == Kind::Array { 0 } else { container.set.cells.into() };
                self.headers -= body;
                self.bounds += bounds;
                self.postings += documents - bounds;
                self.frequencies += body - documents;
                self.positions += container.shape().position_bytes();
            }
            cursor.advance()?;
        }
        Ok(())
    }
}
