//! Files of vectors, as documents and as topics.

use serde_json::{Value, json};

use crate::shell::Shell;

pub fn npy(descr: &str, is_by_columns: bool, shape: &str, values: &[u8]) -> Vec<u8> {
    let order = if is_by_columns { "True" } else { "False" };
    let header =
        format!("{{'descr': '{descr}', 'fortran_order': {order}, 'shape': {shape}, }}  \n");
    [b"\x93NUMPY\x01\x00", &(header.len() as u16).to_le_bytes()[..], header.as_bytes(), values]
        .concat()
}

pub fn singles(values: &[f32]) -> Vec<u8> {
    values.iter().flat_map(|value| value.to_le_bytes()).collect()
}

fn fvecs(rows: &[&[f32]]) -> Vec<u8> {
    let row = |row: &&[f32]| [&(row.len() as u32).to_le_bytes()[..], &singles(row)].concat();
    rows.iter().flat_map(row).collect()
}

/// Each line's topic and document.
pub fn pairs(run: &str) -> Vec<String> {
    let words = run.lines().map(|line| line.split(' ').collect::<Vec<_>>());
    words.map(|words| format!("{}:{}", words[0], words[2])).collect()
}

const ROWS: [f32; 6] = [1.0, -2.0, 3.0, 4.0, 0.0, -6.0];

#[test]
fn every_way_of_saving_gives_the_same_documents() {
    let halves = [0x3c00_u16, 0xc000, 0x4200, 0x4400, 0, 0xc600].map(u16::to_le_bytes).concat();
    let by_row = |row| npy("<f4", false, "(3,)", &singles(row));
    let shell = Shell::new();
    for (name, bytes) in [
        ("a.npy", npy("<f4", false, "(2, 3)", &singles(&ROWS))),
        (
            "b.NPY",
            npy(">f8", false, "(2, 1, 3)", &ROWS.map(|x| f64::from(x).to_be_bytes()).concat()),
        ),
        ("c.npy", npy("<f2", false, "(2, 3)", &halves)),
        ("d.npy", npy("|i1", false, "(2, 3)", &ROWS.map(|x| x as i8 as u8))),
        ("e.npy", npy("<i8", false, "(2, 3)", &ROWS.map(|x| (x as i64).to_le_bytes()).concat())),
        ("f.npy", npy("<f4", true, "(2, 3)", &singles(&[0, 3, 1, 4, 2, 5].map(|at| ROWS[at])))),
        ("g.npy", [by_row(&ROWS[..3]), by_row(&ROWS[3..])].concat()),
        ("h.fvecs", fvecs(&[&ROWS[..3], &ROWS[3..]])),
    ] {
        shell.write(name, bytes);
        let expected =
            json!([{"_id": "0", "vector": ROWS[..3]}, {"_id": "1", "vector": ROWS[3..]}]);
        assert_eq!(shell.convert(0, &[name, "--encoding", "windows-1252"]).0, expected, "{name}");
    }
}

#[test]
fn a_file_that_is_not_what_it_should_be_says_why() {
    let (shell, values) = (Shell::new(), singles(&ROWS));
    for (name, bytes, cause) in [
        ("a.npy", npy("<f4", false, "(3, 3)", &values), "cut short, at vector 3"),
        ("a.npy", npy("<f4", false, "(1, 3)", &values), "goes on after its array"),
        ("a.npy", npy("<f4", true, "(9999999999999, 3)", &values), "Fortran"),
        ("a.npy", npy("<f4", false, "(2, 28, 28)", &values), "shape [2, 28, 28]"),
        ("a.npy", npy("<f4", false, "(1, 5000)", &values), "1 to 4096"),
        ("a.npy", npy("|O", false, "(2, 3)", &values), "no type of real numbers"),
        ("a.npy", b"1,2,3\n".to_vec(), "numpy.save"),
        ("a.npz", b"PK\x03\x04....".to_vec(), "unzip"),
        ("a.bin", npy("<f4", false, "(2, 3)", &values), "--format npy"),
        ("a.fvecs", fvecs(&[&ROWS[..3], &ROWS[4..]]), "vector 2 claims 2 dimensions, not 3"),
        ("a.fvecs", values.clone(), "not 1 to 4096"),
    ] {
        shell.write(name, bytes);
        let printed = shell.run(1, &["build", "index", name]);
        assert!(printed.err.contains(cause) && !shell.path("index").exists(), "{}", printed.err);
    }
}

#[test]
fn rows_are_numbered_and_a_bad_one_fails_alone() {
    let shell = Shell::new();
    shell.write("base.fvecs", fvecs(&[&[1.0, 0.0], &[0.0, 0.0], &[f32::NAN, 1.0], &[1.0, 2.0]]));
    shell.write("more.fvecs", fvecs(&[&[0.0, 1.0]]));
    shell.write("topics.npy", npy("<f4", false, "(2, 2)", &singles(&[0.0, 3.0, 5.0, 1.0])));
    let err = shell.run(1, &["build", "index", "more.fvecs", "--vector-field", "_id"]).err;
    assert!(err.contains("cannot hold vectors"), "{err}");
    let err = shell.run(1, &["build", "index", "base.fvecs", "--vector-field", "v"]).err;
    assert!(err.contains("base.fvecs:2: ") && err.contains("base.fvecs:3: "), "{err}");
    assert!(shell.run(1, &["add", "index", "more.fvecs"]).err.contains("--first-id"));
    shell.run(0, &["add", "index", "more.fvecs", "--first-id", "4"]);
    let run = shell.run(0, &["run", "index", "topics.npy", "-k", "2"]).out;
    assert_eq!(pairs(&run), ["0:4", "0:3", "1:0", "1:3"]);
    let last =
        shell.run(0, &["export", "index"]).out.lines().last().map(serde_json::from_str::<Value>);
    assert_eq!(last.unwrap().unwrap(), json!({"_id": "4", "v": [0.0, 1.0]}));

    shell.write("topics.jsonl", r#"{"_id": "q", "vector": [1, 2, 3]}"#);
    let err = shell.run(1, &["run", "index", "topics.jsonl"]).err;
    assert!(err.contains("topic q") && err.contains("3 dimensions"), "{err}");
    assert!(
        shell.run(1, &["run", "index", "topics.npy", "--rank", "bm25"]).err.contains("no words")
    );
}
