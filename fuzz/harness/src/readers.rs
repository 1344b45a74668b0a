//! Any file, for each of `idxtool`'s readers. It is read or refused, and what is read is sound.

use std::path::Path;

use idxtool::experiment::{TopicField, evaluate, read_topics};
use idxtool::{Format, Observer, Options, Reading, Reject};
use serde_json::Value;

const FORMATS: [Format; 10] = [
    Format::Jsonl,
    Format::Json,
    Format::Csv,
    Format::Tsv,
    Format::Html,
    Format::Markdown,
    Format::Text,
    Format::Trec,
    Format::Npy,
    Format::Fvecs,
];

struct Silent;

impl Observer for Silent {
    fn reject(&self, reject: &Reject) {
        assert!(reject.line > 0 && !reject.reason.is_empty());
    }
}

/// Reads `input` in every way, and returns how many documents that gave.
pub fn run(input: &[u8]) -> usize {
    let folder = tempfile::tempdir().unwrap();
    let (path, qrels) = (folder.path().join("input"), folder.path().join("qrels"));
    std::fs::write(&path, input).unwrap();
    std::fs::write(&qrels, "1 0 a 1\n").unwrap();
    drop(read_topics(&path, &[TopicField::Title], None));
    for qrels in [&qrels, &path] {
        let evaluation = evaluate(&path, qrels, &["nDCG", "MAP"].map(|name| name.parse().unwrap()));
        assert!(evaluation.iter().flat_map(|e| &e.means).all(|mean| (0.0..=1.0).contains(mean)));
    }
    let formats = FORMATS.map(Some).into_iter().chain([None]);
    let count =
        formats.map(|format| sources(&path, Reading { format, ..Reading::default() }).len()).sum();
    if let Ok(text) = str::from_utf8(input) {
        check_cell(text, &path);
    }
    count
}

fn sources(path: &Path, reading: Reading) -> Vec<String> {
    let (options, mut sources) =
        (Options { reading, observer: &Silent, ..Options::default() }, Vec::new());
    drop(idxtool::convert(&[path.to_owned()], &options, |_, source| {
        // A line end would break the bulk request that carries it.
        assert!(!source.contains('\n'), "{source}");
        assert!(serde_json::from_str::<serde::de::IgnoredAny>(source).is_ok(), "{source}");
        sources.push(source.to_owned());
        Ok(())
    }));
    sources
}

/// Any text, written as a quoted cell, comes back.
fn check_cell(text: &str, path: &Path) {
    std::fs::write(path, format!("id,v\na,\"<{}>\"\nb,c", text.replace('"', "\"\""))).unwrap();
    let (format, delimiter) = (Some(Format::Csv), Some(b','));
    let sources = sources(path, Reading { format, delimiter, ..Reading::default() });
    let cells: Vec<_> =
        sources.iter().map(|row| serde_json::from_str::<Value>(row).unwrap()["v"].take()).collect();
    assert_eq!(cells, [&format!("<{}>", text.replace("\r\n", "\n").replace('\r', "\n")), "c"]);
}

#[test]
fn spliced_files_are_read_or_refused() {
    let seeds = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../seeds/readers"));
    let mut seeds: Vec<_> =
        seeds.unwrap().map(|file| std::fs::read(file.unwrap().path()).unwrap()).collect();
    seeds.sort();
    let row = [&[2, 0, 0, 0][..], &[1; 8]].concat();
    let header = b"\x93NUMPY\x01\x00\x35\x00{'descr':'<f2','fortran_order':True,'shape':(3, 2),}\n";
    seeds.extend([row.repeat(3), [&header[..], &[9; 12]].concat()]);
    let (all, mut rng) = (seeds.concat(), fastrand::Rng::with_seed(1));
    for seed in seeds {
        assert!(run(&seed) >= 3);
        for _ in 0..150 {
            let mut changed = seed.clone();
            for _ in 0..rng.usize(1..4) {
                let (at, from) = (rng.usize(..=changed.len()), rng.usize(..all.len() - 8));
                let end = changed.len().min(at + rng.usize(..4));
                changed.splice(at..end, all[from..][..rng.usize(..8)].iter().copied());
            }
            run(&changed);
        }
    }
}
