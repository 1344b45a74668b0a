//! An index built from given documents, beside the oracle for it.

use std::path::PathBuf;

use nostos_engine::{
    BuildOptions, BuildSummary, Document, IndexBuilder, Mapping, Query, SearchOptions, Snapshot,
};
use nostos_oracle::{Oracle, random};
use tempfile::TempDir;

pub struct Built {
    pub snapshot: Snapshot,
    pub oracle: Oracle,
    pub summary: BuildSummary,
    pub folder: PathBuf,
    _scratch: TempDir,
}

impl Built {
    /// Builds with two writers that take documents in turn, and share `memory_bytes`.
    pub fn new(mapping: Mapping, documents: &[(String, String)], memory_bytes: usize) -> Self {
        let scratch = tempfile::tempdir().unwrap();
        let (folder, mut options) = (scratch.path().join("index"), BuildOptions::default());
        (options.threads, options.memory_bytes) = (2, memory_bytes);
        let builder = IndexBuilder::create(&folder, mapping.clone(), options).unwrap();
        let (mut oracle, mut writers) =
            (Oracle::new(mapping), [builder.writer(), builder.writer()]);
        let writer_count = if memory_bytes == usize::MAX { 1 } else { 2 };
        for (order, (id, source)) in documents.iter().enumerate() {
            writers[order % writer_count]
                .add(order as u64, id, &Document::parse(source).unwrap())
                .unwrap();
            oracle.put(id, source);
        }
        writers.into_iter().for_each(|writer| writer.finish().unwrap());
        let summary = builder.finish(|_| true).unwrap();
        Self {
            snapshot: Snapshot::open(&folder).unwrap(),
            oracle,
            summary,
            folder,
            _scratch: scratch,
        }
    }

    /// Each document is an id and the JSON value of its field `text`.
    pub fn of_texts(texts: &[(&str, serde_json::Value)]) -> Self {
        let source = |text| serde_json::json!({ "text": text }).to_string();
        let documents: Vec<_> =
            texts.iter().map(|(id, text)| (id.to_string(), source(text))).collect();
        Self::new(Mapping::default(), &documents, usize::MAX)
    }

    pub fn hits(&self, query: &Query, limit: usize) -> Vec<(String, f32)> {
        let hits = self.snapshot.search(query, &SearchOptions::top(limit)).unwrap().hits;
        hits.iter().map(|hit| (self.snapshot.id(hit.doc).unwrap(), hit.score)).collect()
    }

    /// The ids that a search box finds.
    pub fn ids(&self, text: &str) -> Vec<String> {
        let hits = self.hits(&Query::search_box(self.snapshot.mapping(), text), 100);
        hits.into_iter().map(|(id, _)| id).collect()
    }
}

/// Random documents, of which about one in twenty replaces another.
pub fn documents(seed: u64, count: usize, length: usize) -> Vec<(String, String)> {
    let mut rng = fastrand::Rng::with_seed(seed);
    (0..count)
        .map(|_| (format!("doc-{}", rng.usize(..10 * count)), random::document(&mut rng, length)))
        .collect()
}
