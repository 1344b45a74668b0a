//! Nostos in the race of `vectors.py`, through its public interface and with its defaults.
//!
//! ```text
//! vector-driver index  DIR BASE.npy
//! vector-driver search DIR QUERIES.npy RECALL [WORKERS [MEMORY_BYTES]]
//! ```
//!
//! A search prints one JSON object: the time of a query alone and in a batch, and each one's ids.

use std::error::Error;
use std::fs::File;
use std::io::{BufReader, Read};
use std::time::{Duration, Instant};

use nostos_engine::disk::{BudgetedDisk, IoMode};
use nostos_engine::{
    BuildOptions, DenseVector, Document, Executor, IndexBuilder, Knn, Mapping, SearchOptions,
    Snapshot,
};
use serde_json::json;

type Result<T> = std::result::Result<T, Box<dyn Error + Send + Sync>>;

#[global_allocator]
static ALLOCATOR: nostos_allocator::Allocator = nostos_allocator::reusing();

const K: usize = 10;

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    match Vec::from_iter(arguments.iter().map(String::as_str))[..] {
        ["index", folder, base] => index(folder, base),
        ["search", folder, queries, recall, ref limits @ ..] => {
            let snapshot = match limits.get(1) {
                Some(bytes) => Snapshot::open_on(
                    &BudgetedDisk::new(IoMode::Auto, bytes.parse()?)?,
                    folder.as_ref(),
                )?,
                None => Snapshot::open(folder)?,
            };
            let executor = Executor::new(limits.first().map_or(Ok(1), |workers| workers.parse())?)?;
            let (queries, recall, (sender, receiver)) =
                (queries.to_owned(), recall.parse()?, std::sync::mpsc::channel());
            let _job = executor
                .submit(None, move || _ = sender.send(search(&snapshot, &queries, recall)))?;
            receiver.recv()?
        }
        _ => Err("usage: vector-driver index DIR BASE | search DIR QUERIES RECALL".into()),
    }
}

fn for_each_row(path: &str, mut visit: impl FnMut(u64, &[f32]) -> Result<()>) -> Result<()> {
    let (mut file, mut start) = (BufReader::with_capacity(1 << 18, File::open(path)?), [0; 10]);
    file.read_exact(&mut start)?;
    let mut header = vec![0; u16::from_le_bytes([start[8], start[9]]).into()];
    file.read_exact(&mut header)?;
    let shape = str::from_utf8(&header)?.split(['(', ')']).nth(1).and_then(|s| s.split_once(", "));
    let (rows, dims) = shape.ok_or("the file holds no matrix")?;
    let mut bytes = vec![[0; 4]; dims.parse()?];
    for row in 0..rows.parse()? {
        file.read_exact(bytes.as_flattened_mut())?;
        visit(row, &Vec::from_iter(bytes.iter().copied().map(f32::from_le_bytes)))?;
    }
    Ok(())
}

fn index(folder: &str, base: &str) -> Result<()> {
    let mapping =
        Mapping::parse(&json!({"mappings": {"properties": {"v": {"type": "dense_vector"}}}}))?;
    let builder = IndexBuilder::create(folder, mapping, BuildOptions::default())?;
    let mut writer = builder.writer();
    for_each_row(base, |row, vector| {
        let source = format!(r#"{{"v":"{}"}}"#, DenseVector::encode(vector));
        Ok(writer.add(row, &format!("{row:08}"), &Document::parse(&source)?)?)
    })?;
    writer.finish()?;
    Ok(builder.finish(|_| true).map(drop)?)
}

fn search(snapshot: &Snapshot, queries: &str, recall: f32) -> Result<()> {
    let (options, mut batch) = (SearchOptions::top(K), Vec::new());
    for_each_row(queries, |_, vector| {
        let mut knn = Knn::new("v", vector.to_vec(), K);
        knn.recall = Some(recall);
        batch.push(knn);
        Ok(())
    })?;
    // This also verifies the pages that the timed searches read.
    let (all, mut ids) = (Vec::from_iter(&batch), Vec::new());
    for hits in snapshot.nearest_batch(&all, &options)? {
        let rows = hits.iter().map(|hit| Ok(snapshot.id(hit.doc)?.parse()?));
        ids.push(rows.collect::<Result<Vec<u64>>>()?);
    }
    let start = Instant::now();
    snapshot.nearest_batch(&all, &options)?;
    let (batch_us, mut single_us) =
        (start.elapsed().as_secs_f64() * 1e6 / all.len() as f64, f64::MAX);
    for _ in 0..3 {
        let (start, mut done) = (Instant::now(), 0.0);
        for knn in batch.iter().take_while(|_| start.elapsed() < Duration::from_secs(1)) {
            snapshot.nearest(knn, &options)?;
            done += 1.0;
        }
        single_us = single_us.min(start.elapsed().as_secs_f64() * 1e6 / done);
    }
    println!("{}", json!({"single_us": single_us, "batch_us": batch_us, "ids": ids}));
    Ok(())
}
