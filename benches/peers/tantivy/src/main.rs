//! Tantivy as a benchmark peer: `index CORPUS DIR` builds one segment, and
//! `serve DIR` answers one `COMMAND<TAB>query` per line.
//!
//! With `--fragments SEGMENT_DOCS`, `index` leaves segments of that size, and deletes every tenth
//! document.

use std::borrow::Cow;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Write};

use serde::Deserialize;
use tantivy::collector::{Count, TopDocs};
use tantivy::indexer::NoMergePolicy;
use tantivy::query::{BooleanQuery, Occur, PhraseQuery, Query, TermQuery};
use tantivy::schema::{
    Field, INDEXED, IndexRecordOption, STORED, Schema, TextFieldIndexing, TextOptions, Value,
};
use tantivy::{Index, IndexWriter, Searcher, TantivyDocument, Term, doc};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

const WRITER_BYTES: usize = 1 << 30;

#[derive(Deserialize)]
struct Record<'a> {
    #[serde(borrow)]
    id: Cow<'a, str>,
    #[serde(borrow)]
    text: Cow<'a, str>,
}

fn index(corpus: &str, dir: &str, segment_docs: Option<usize>) -> Result<()> {
    let mut schema = Schema::builder();
    let id = schema.add_text_field("id", STORED);
    let indexing = TextFieldIndexing::default()
        .set_tokenizer("whitespace")
        .set_index_option(IndexRecordOption::WithFreqsAndPositions);
    let text = schema.add_text_field("text", TextOptions::default().set_indexing_options(indexing));
    let fragments = segment_docs.map(|docs| (docs, schema.add_bool_field("doomed", INDEXED)));

    fs::create_dir_all(dir)?;
    let index = Index::create_in_dir(dir, schema.build())?;
    let mut writer: IndexWriter = index.writer_with_num_threads(1, WRITER_BYTES)?;
    writer.set_merge_policy(Box::new(NoMergePolicy));
    for (number, line) in (1_usize..).zip(BufReader::new(File::open(corpus)?).lines()) {
        let line = line?;
        let record: Record = serde_json::from_str(&line)?;
        let mut document = doc!(id => &*record.id, text => &*record.text);
        if let Some((_, doomed)) = fragments.filter(|_| number % 10 == 0) {
            document.add_bool(doomed, true);
        }
        writer.add_document(document)?;
        if segment_docs.is_some_and(|docs| number % docs == 0) {
            writer.commit()?;
        }
    }
    if let Some((_, doomed)) = fragments {
        writer.delete_term(Term::from_field_bool(doomed, true));
    }
    writer.commit()?;
    let segments = index.searchable_segment_ids()?;
    if segments.len() > 1 && fragments.is_none() {
        writer.merge(&segments).wait()?;
    }
    writer.garbage_collect_files().wait()?;
    Ok(writer.wait_merging_threads()?)
}

/// A query, and whether it only joins optional single terms.
struct Parsed {
    query: Box<dyn Query>,
    is_union: bool,
}

/// Parses words and quoted phrases, each with an optional `+` or `-`.
fn parse(field: Field, input: &str) -> Parsed {
    let mut clauses: Vec<(Occur, Box<dyn Query>)> = Vec::new();
    let mut is_union = true;
    let mut rest = input.trim_start();
    while !rest.is_empty() {
        let (occur, body) = match rest.as_bytes()[0] {
            b'+' => (Occur::Must, &rest[1..]),
            b'-' => (Occur::MustNot, &rest[1..]),
            _ => (Occur::Should, rest),
        };
        let (words, tail) = match body.strip_prefix('"') {
            Some(quoted) => quoted.split_once('"').unwrap_or((quoted, "")),
            None => body.split_once(' ').unwrap_or((body, "")),
        };
        rest = tail.trim_start();
        let mut terms: Vec<Term> =
            words.split_whitespace().map(|word| Term::from_field_text(field, word)).collect();
        is_union &= occur == Occur::Should && terms.len() == 1;
        if terms.len() > 1 {
            clauses.push((occur, Box::new(PhraseQuery::new(terms))));
        } else if let Some(term) = terms.pop() {
            clauses.push((occur, Box::new(TermQuery::new(term, IndexRecordOption::WithFreqs))));
        }
    }
    let query = match clauses.as_slice() {
        [(Occur::Must | Occur::Should, _)] => clauses.remove(0).1,
        _ => Box::new(BooleanQuery::new(clauses)),
    };
    Parsed { query, is_union }
}

struct Engine {
    searcher: Searcher,
    id: Field,
    text: Field,
}

impl Engine {
    fn answer(&self, command: &str, input: &str) -> Result<String> {
        Ok(match command {
            "COUNT" => parse(self.text, input).query.count(&self.searcher)?.to_string(),
            "TOP_10" => self.top(input, 10)?.to_string(),
            "TOP_100" => self.top(input, 100)?.to_string(),
            "TOP_1000" => self.top(input, 1000)?.to_string(),
            "TOP_10_COUNT" => self.top_and_count(input, 10)?.to_string(),
            "TOP_100_COUNT" => self.top_and_count(input, 100)?.to_string(),
            "IDS_10" => self.ids(input, 10)?,
            _ => "UNSUPPORTED".to_owned(),
        })
    }

    fn top(&self, input: &str, k: usize) -> Result<usize> {
        let top = TopDocs::with_limit(k).order_by_score();
        self.searcher.search(&parse(self.text, input).query, &top)?;
        Ok(1)
    }

    /// Unions take two passes, a pruned ranking and an unscored count, so
    /// that not every match is scored.
    fn top_and_count(&self, input: &str, k: usize) -> Result<usize> {
        let Parsed { query, is_union } = parse(self.text, input);
        let top = TopDocs::with_limit(k).order_by_score();
        if is_union {
            self.searcher.search(&query, &top)?;
            return Ok(query.count(&self.searcher)?);
        }
        Ok(self.searcher.search(&query, &(top, Count))?.1)
    }

    fn ids(&self, input: &str, k: usize) -> Result<String> {
        let top = TopDocs::with_limit(k).order_by_score();
        let mut pairs = Vec::new();
        for (score, address) in self.searcher.search(&parse(self.text, input).query, &top)? {
            let stored: TantivyDocument = self.searcher.doc(address)?;
            let id = stored.get_first(self.id).and_then(|value| value.as_str());
            pairs.push(format!("{}:{score}", id.ok_or("document without an id")?));
        }
        Ok(pairs.join(" "))
    }
}

fn serve(dir: &str) -> Result<()> {
    let index = Index::open_in_dir(dir)?;
    let reader = index.reader_builder().reload_policy(tantivy::ReloadPolicy::Manual).try_into()?;
    let engine = Engine {
        searcher: reader.searcher(),
        id: index.schema().get_field("id")?,
        text: index.schema().get_field("text")?,
    };
    let mut out = io::stdout().lock();
    for line in io::stdin().lock().lines() {
        let line = line?;
        let (command, input) = line.split_once('\t').unwrap_or((&line, ""));
        out.write_all((engine.answer(command, input)? + "\n").as_bytes())?;
    }
    Ok(())
}

fn main() -> Result<()> {
    let args: Vec<String> = std::env::args().skip(1).collect();
    match args.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["index", corpus, dir] => index(corpus, dir, None),
        ["index", corpus, dir, "--fragments", docs] => index(corpus, dir, Some(docs.parse()?)),
        ["serve", dir] => serve(dir),
        _ => Err("usage: run index CORPUS DIR [--fragments SEGMENT_DOCS] | run serve DIR".into()),
    }
}
