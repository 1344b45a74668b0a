//! `idxtool reduce`, and what becomes of its index afterwards.

use serde_json::{Value, json};

use crate::shell::Shell;
use crate::vectors::{npy, pairs, singles};

/// Mixtures of four parts, in twelve dimensions.
fn mixtures(seed: u64, count: usize) -> Vec<u8> {
    let mut rng = fastrand::Rng::with_seed(seed);
    let rows = (0..count).flat_map(|_| {
        let shares = [(); 4].map(|()| rng.f32().powi(3));
        (0..12).map(move |at| shares[at % 4] * (1 + at) as f32)
    });
    npy("<f4", false, &format!("({count}, 12)"), &singles(&Vec::from_iter(rows)))
}

fn reduce(shell: &Shell, new: &str, field: &str, method: &str, dims: &str) -> Value {
    let flags = ["--field", field, "--method", method, "--dims", dims, "--json"];
    serde_json::from_str(&shell.run(0, &[&["reduce", "index", new], &flags[..]].concat()).out)
        .unwrap()
}

#[test]
fn a_reduced_index_answers_as_the_original_where_nothing_is_lost() {
    for (method, similarity) in [
        ("qr", "cosine"),
        ("svd", "l2_norm"),
        ("cov", "max_inner_product"),
        ("nmf", "cosine"),
        ("cluster", "l2_norm"),
    ] {
        let (shell, field) =
            (Shell::new(), json!({"type": "dense_vector", "similarity": similarity}));
        shell.write("mapping.json", json!({"mappings": {"properties": {"v": field}}}).to_string());
        for (name, seed, count) in
            [("base.npy", 1, 300), ("later.npy", 2, 200), ("topics.npy", 3, 9)]
        {
            shell.write(name, mixtures(seed, count));
        }
        shell.run(0, &["build", "index", "base.npy", "--mapping", "mapping.json"]);
        let report = reduce(&shell, "small", "v", method, "4");
        assert_eq!((&report["documents"], &report["from_dims"]), (&json!(300), &json!(12)));
        assert!(report["recall"].as_f64() > Some(0.99), "{report}");
        assert!(report["variance_kept"].as_f64() > Some(0.999), "{report}");
        let [original, small] = ["index", "small"].map(|index| {
            shell.run(0, &["add", index, "later.npy", "--first-id", "300"]);
            shell.run(0, &["compact", index]);
            shell.run(0, &["verify", index]);
            pairs(&shell.run(0, &["run", index, "topics.npy", "-k", "3"]).out)
        });
        assert_eq!(small, original, "{method}");

        // The sources have the short vectors, which load as they are.
        let export = shell.run(0, &["export", "small"]).out;
        let first: Value = serde_json::from_str(export.lines().next().unwrap()).unwrap();
        assert_eq!(first["v"].as_array().unwrap().len(), 4);
        shell.write("export.jsonl", &export);
        shell.run(0, &["add", "small", "export.jsonl"]);
        assert_eq!(pairs(&shell.run(0, &["run", "small", "topics.npy", "-k", "3"]).out), original);
    }
}

const NOTES: &str = r#"{"id": "car", "text": "car engine wheel"}
{"id": "auto", "text": ["automobile engine", "wheel wheel"]}
{"id": "rose", "text": "rose petal garden"}
{"id": "tulip", "text": "tulip petal garden"}
{"id": "blank", "title": "no text"}
"#;

#[test]
fn reduced_text_finds_documents_without_the_word() {
    let shell = Shell::new();
    shell.write("notes.jsonl", NOTES);
    shell.write("later.jsonl", r#"{"id": "bed", "text": "a Garden of tulip"}"#);
    shell.write("topics.tsv", "1\tAutomobile\n2\trose\n3\tunheard of\n");
    shell.run(0, &["build", "index", "notes.jsonl"]);
    let printed =
        shell.run(0, &["reduce", "index", "topics", "--field", "text", "--dims", "2"]).out;
    assert!(
        printed.contains("from 8 terms to 2 by svd") && printed.contains("5 documents"),
        "{printed}"
    );
    assert_eq!(shell.run(0, &["export", "topics"]).out, shell.run(0, &["export", "index"]).out);
    shell.run(0, &["add", "topics", "later.jsonl"]);
    let run = |rank, k| {
        pairs(&shell.run(0, &["run", "topics", "topics.tsv", "--rank", rank, "-k", k]).out)
    };
    assert_eq!(run("bm25", "3"), ["1:auto", "2:rose", "3:bed"]);
    assert_eq!(run("knn", "2")[..2], ["1:auto", "1:car"]);
    assert_eq!(run("knn", "3")[3..], ["2:bed", "2:rose", "2:tulip"]);
    assert_eq!(run("rrf", "2"), ["1:auto", "1:car", "2:rose", "2:bed", "3:bed"]);
    let err = shell.run(1, &["run", "index", "topics.tsv", "--rank", "knn", "--field", "text"]).err;
    assert!(err.contains("idxtool reduce"), "{err}");
}

#[test]
fn what_cannot_be_reduced_is_refused_and_a_damaged_projection_is_named() {
    let shell = Shell::new();
    shell
        .write("base.npy", npy("<f4", false, "(2, 3)", &singles(&[1.0, 2.0, 3.0, -1.0, 0.0, 1.0])));
    shell.run(0, &["build", "index", "base.npy"]);
    reduce(&shell, "small", "vector", "svd", "1");
    for (arguments, cause) in [
        ("index new --field v --dims 1", "it has [vector]"),
        ("index new --field vector --dims 3", "3 dimensions cannot be reduced to 3"),
        ("index new --field vector --dims 1 --method nmf", "not negative"),
        ("index small --field vector --dims 1", "small"),
        ("small new --field vector --dims 1", "reduced already"),
        ("index http://127.0.0.1:9/new --field vector --dims 1", "has to be a folder"),
    ] {
        let err =
            shell.run(1, &Vec::from_iter(["reduce"].into_iter().chain(arguments.split(' ')))).err;
        assert!(err.contains(cause), "{err}");
    }
    assert_eq!(shell.path("").read_dir().unwrap().count(), 3);

    let mut files = shell.path("small").read_dir().unwrap().map(|file| file.unwrap().path());
    let file = files.find(|path| path.extension().is_some_and(|end| end == "prj")).unwrap();
    let mut bytes = std::fs::read(&file).unwrap();
    bytes[5] ^= 1;
    std::fs::write(&file, bytes).unwrap();
    assert!(shell.run(1, &["verify", "small"]).err.contains(".prj"));
    std::fs::remove_file(&file).unwrap();
    assert!(shell.run(1, &["run", "small", "base.npy"]).err.contains(".prj"));
}
