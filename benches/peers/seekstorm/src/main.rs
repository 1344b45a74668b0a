//! SeekStorm as a benchmark peer: `index CORPUS DIR [--ngrams]` builds one
//! shard, and `serve DIR` answers one `COMMAND<TAB>query` per line.

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Write};
use std::path::Path;

use seekstorm::prelude::*;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

const SCHEMA: &str = r#"[
    {"field": "id", "field_type": "Text", "store": true, "index_lexical": false},
    {"field": "text", "field_type": "Text", "store": false, "index_lexical": true, "longest": true}
]"#;

async fn index(corpus: &str, dir: &str, ngram_indexing: u8) -> Result<()> {
    let config = IndexConfig {
        lexical_similarity: LexicalSimilarity::Bm25f,
        tokenizer: TokenizerType::Whitespace,
        frequent_words: FrequentwordType::English,
        ngram_indexing,
        parallel_search: ParallelSearch::Adaptive,
        ..Default::default()
    };
    let schema: Vec<SchemaField> = serde_json::from_str(SCHEMA)?;
    let builder = create_index(Path::new(dir), config, &schema, &[]);
    let index = builder.mute(true).force_shard_number(1).await?;
    for line in BufReader::new(File::open(corpus)?).lines() {
        index.index_document(serde_json::from_str(&line?)?, FileType::None).await;
    }
    index.close().await;
    Ok(())
}

async fn search(index: &IndexArc, query: &str, length: usize, kind: ResultType) -> SearchResult {
    let request = SearchRequest {
        query_string: query,
        length,
        result_type: kind,
        return_documents: None,
        ..Default::default()
    };
    index.search(request).await
}

async fn ids(index: &IndexArc, query: &str, k: usize) -> Result<String> {
    let mut pairs = Vec::new();
    for hit in search(index, query, k, ResultType::Topk).await.results {
        let index = index.read().await;
        let stored = index.get_document(hit.doc_id, false, &None, &HashSet::new(), &[]).await?;
        let id = stored.get("id").and_then(|value| value.as_str());
        pairs.push(format!("{}:{}", id.ok_or("document without an id")?, hit.score));
    }
    Ok(pairs.join(" "))
}

async fn answer(index: &IndexArc, command: &str, query: &str) -> Result<String> {
    let (length, kind) = match command {
        // A length of 0 makes SeekStorm panic on `+a -b`; counting ranks nothing either way.
        "COUNT" => (10, ResultType::Count),
        "TOP_10" => (10, ResultType::Topk),
        "TOP_100" => (100, ResultType::Topk),
        "TOP_1000" => (1000, ResultType::Topk),
        "TOP_10_COUNT" => (10, ResultType::TopkCount),
        "TOP_100_COUNT" => (100, ResultType::TopkCount),
        "IDS_10" => return ids(index, query, 10).await,
        _ => return Ok("UNSUPPORTED".to_owned()),
    };
    let counts = kind != ResultType::Topk;
    let found = search(index, query, length, kind).await;
    Ok(if counts { found.count_total } else { 1 }.to_string())
}

async fn serve(dir: &str) -> Result<()> {
    let index = open_index(Path::new(dir)).await?;
    for line in io::stdin().lock().lines() {
        let line = line?;
        let (command, query) = line.split_once('\t').unwrap_or((&line, ""));
        let reply = answer(&index, command, query).await? + "\n";
        io::stdout().write_all(reply.as_bytes())?;
    }
    Ok(())
}

#[tokio::main]
async fn main() -> Result<()> {
    let frequent_ngrams = NgramSet::NgramFF as u8 | NgramSet::NgramFFF as u8;
    let args: Vec<String> = std::env::args().skip(1).collect();
    match args.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["index", corpus, dir] => index(corpus, dir, NgramSet::SingleTerm as u8).await,
        ["index", corpus, dir, "--ngrams"] => index(corpus, dir, frequent_ngrams).await,
        ["serve", dir] => serve(dir).await,
        _ => Err("usage: run index CORPUS DIR [--ngrams] | run serve DIR".into()),
    }
}
