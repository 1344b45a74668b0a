//! What it costs to search an index in columns, apart from the network.
//!
//! `cargo bench -p nostos-api --bench columns -- PASSAGES QUERIES [DOCS]`, with the race's files.

use std::error::Error;
use std::fs::File;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io::{BufRead, BufReader};
use std::time::{Duration, Instant};

use nostos_api::{Params, Search, Spread, Step, answer};
use nostos_engine::{BuildOptions, Document, IndexBuilder, Mapping, Snapshot};
use serde_json::{Value, json};

#[global_allocator]
static ALLOCATOR: nostos_allocator::Allocator = nostos_allocator::reusing();

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const REPEATS: usize = 3;

#[derive(Clone, Copy, Default)]
struct Cost {
    /// The coordinator and, in each round, the slowest column.
    path: Duration,
    all: Duration,
    rounds: usize,
    bytes: usize,
}

fn build(lines: &[String], count: u64) -> Result<Vec<Snapshot>> {
    let properties = json!({"text": {"type": "text"}, "source": {"type": "keyword"},
        "title": {"type": "keyword"}, "rank": {"type": "double"}});
    let mapping =
        Mapping::parse(&json!({"mappings": {"dynamic": false, "properties": properties}}))?;
    let column = |number| {
        let folder = tempfile::tempdir()?;
        let builder = IndexBuilder::create(&folder, mapping.clone(), BuildOptions::default())?;
        let mut writer = builder.writer();
        for (line, order) in lines.iter().zip(0..) {
            let document = Document::parse(line)?;
            let id = document.scalar("id")?.ok_or("a line has no id")?;
            if BuildHasherDefault::<DefaultHasher>::new().hash_one(id) % count == number {
                writer.add(order, id, &document)?;
            }
        }
        writer.finish()?;
        builder.finish(|_| true)?;
        Ok(Snapshot::open(&folder)?)
    };
    (0..count).map(column).collect()
}

fn measure(columns: &[Snapshot], body: &str) -> Result<Cost> {
    let (began, mut cost, mut hidden) = (Instant::now(), Cost::default(), Duration::ZERO);
    let search = Search::parse(columns[0].mapping(), &Params::default(), body.as_bytes())?;
    if let [only] = columns {
        search.run("index", only)?;
        return Ok(Cost { path: began.elapsed(), all: began.elapsed(), ..cost });
    }
    let (mut spread, mut answers) = (Spread::new(search, columns.len()), Vec::new());
    while let Step::Ask(questions) = spread.step("index", std::mem::take(&mut answers))? {
        let (round, mut slowest) = (Instant::now(), Duration::ZERO);
        for (column, question) in columns.iter().zip(&questions) {
            let began = Instant::now();
            answers.push(question.as_ref().map(|own| answer("index", column, own)).transpose()?);
            slowest = slowest.max(began.elapsed());
        }
        hidden += round.elapsed() - slowest;
        cost.rounds += 1;
        cost.bytes += questions.iter().chain(&answers).flatten().map(Vec::len).sum::<usize>();
    }
    let all = began.elapsed();
    Ok(Cost { path: all - hidden, all, ..cost })
}

fn main() -> Result<()> {
    let arguments: Vec<_> = std::env::args().skip(1).filter(|own| own != "--bench").collect();
    let [corpus, queries, docs @ ..] = &arguments[..] else {
        return Err("it needs PASSAGES QUERIES [DOCS]".into());
    };
    let read = |path, most| -> Result<Vec<String>> {
        Ok(BufReader::new(File::open(path)?).lines().take(most).collect::<std::io::Result<_>>()?)
    };
    let lines = read(corpus, docs.first().map_or(Ok(usize::MAX), |docs| docs.parse())?)?;
    let queries = read(queries, usize::MAX)?.into_iter().map(|line| serde_json::from_str(&line));
    let queries = queries.collect::<serde_json::Result<Vec<Value>>>()?;
    let facets = json!({"a": {"terms": {"field": "source"}}, "b": {"stats": {"field": "rank"}}});
    let kinds = [
        ("Top 10", json!({})),
        ("Count", json!({"size": 0, "track_total_hits": true})),
        ("Top 10 by a number", json!({"sort": {"rank": "desc"}})),
        ("Top 10 and two facets", json!({"aggs": facets})),
        ("Commonest titles", json!({"size": 0, "aggs": {"a": {"terms": {"field": "title"}}}})),
    ];
    println!("| Request | Columns | Longest path, µs | All work, µs | Rounds | Bytes |");
    for count in [1, 3, 8] {
        let columns = build(&lines, count)?;
        for (name, mut body) in kinds.clone() {
            let mut bodies = Vec::new();
            for query in &queries {
                body["query"] = json!({"search_box": {"query": query["query"]}});
                bodies.push(body.to_string());
            }
            // Each query counts with its quickest of some passes over all.
            let mut costs = vec![Cost { all: Duration::MAX, ..Cost::default() }; bodies.len()];
            for _ in 0..REPEATS {
                for (least, body) in costs.iter_mut().zip(&bodies) {
                    *least =
                        std::cmp::min_by_key(*least, measure(&columns, body)?, |cost| cost.all);
                }
            }
            let mean =
                |of: fn(&Cost) -> f64| costs.iter().map(of).sum::<f64>() / costs.len() as f64;
            println!(
                "| {name} | {count} | {:.0} | {:.0} | {:.2} | {:.0} |",
                mean(|cost| cost.path.as_secs_f64() * 1e6),
                mean(|cost| cost.all.as_secs_f64() * 1e6),
                mean(|cost| cost.rounds as f64),
                mean(|cost| cost.bytes as f64),
            );
        }
    }
    Ok(())
}
