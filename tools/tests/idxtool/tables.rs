use serde_json::{Value, json};

use crate::shell::Shell;

const CLEAN: &str = r#"id,name,zip,price,sold,new
007,"Café ""Nord""",00123,10,2024-01-31,true
8,"two
lines, or; so",12345,9.99,2024-02-01,false
9,plain,54321,-1234.5,,
"#;

fn clean() -> Value {
    json!([
        {"_id": "007", "id": "007", "name": "Café \"Nord\"", "zip": "00123", "price": 10, "sold": "2024-01-31", "new": true},
        {"_id": "8", "id": "8", "name": "two\nlines, or; so", "zip": "12345", "price": 9.99, "sold": "2024-02-01", "new": false},
        {"_id": "9", "id": "9", "name": "plain", "zip": "54321", "price": -1234.5},
    ])
}

#[track_caller]
fn convert(status: i32, table: impl AsRef<[u8]>, flags: &[&str]) -> (Value, String) {
    let shell = Shell::new();
    shell.write("IN.CSV", table);
    shell.convert(status, &[&["IN.CSV"], flags].concat())
}

#[track_caller]
fn column(table: &str, flags: &[&str]) -> Value {
    let (documents, _) = convert(0, table, flags);
    documents.as_array().unwrap().iter().map(|document| document["v"].clone()).collect()
}

fn parted_by(delimiter: &str) -> String {
    CLEAN.replace(',', delimiter).replace(&format!("lines{delimiter}"), "lines,")
}

#[test]
fn tables_as_people_save_them_give_the_clean_result() {
    let dates = |one, other| CLEAN.replace("2024-01-31", one).replace("2024-02-01", other);
    let german = parted_by(";").replace("9.99", "9,99").replace("1234.5", "1.234,5");
    let (header, last) = CLEAN.split_once('\n').map(|(header, _)| (header, "\n9,")).unwrap();
    let texts = [
        CLEAN.to_owned(),
        CLEAN.trim_end().into(),
        format!("\u{feff}{}", CLEAN.replace('\n', "\r\n")),
        CLEAN.replace('\n', "\r"),
        parted_by("\t"),
        parted_by("|"),
        parted_by(", "),
        format!("sep=;\n{german}"),
        german,
        CLEAN.replace("-1234.5", "\"−1,234.5\""),
        CLEAN.replace("true", "TRUE").replace(",,\n", ",#N/A,\n"),
        CLEAN.replace(last, &format!("\n\n  \n,,,,,\n\u{feff}{header}{last}")),
        CLEAN.replace("new\n", "new ,\n").replace("true\n", "true,\n"),
        dates("31/01/2024", "01/02/2024"),
        dates("1/31/2024", "2/1/2024"),
        dates("31.01.2024", "1.2.2024"),
        dates("31 Jan 2024", "\"February 1, 2024\""),
    ];
    let utf16 = format!("\u{feff}{CLEAN}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for table in texts.map(String::into_bytes).into_iter().chain([utf16]) {
        assert_eq!(convert(0, &table, &[]), (clean(), String::new()), "{}", table.escape_ascii());
    }
}

#[test]
fn lines_above_the_header_are_left_out_with_a_note() {
    for above in ["Sales,,,,,\n,,,,,\n", "Sales\n\n", "# Exported: Monday, 9:00\n# by Ann\n"] {
        let (documents, note) = convert(0, format!("{above}{CLEAN}"), &[]);
        assert_eq!(documents, clean());
        assert!(note.starts_with("IN.CSV:3: this is taken as the header"), "{note}");
    }
}

#[test]
fn a_header_that_may_be_a_title_gets_a_note() {
    for table in ["Sales, March\n\nw,v\nBob,Paris\n", "Sales\n\nv\nParis\n"] {
        assert!(convert(0, table, &[]).1.contains("if it is a title, give --header-line 3"));
        assert_eq!(column(table, &["--header-line", "3"]), json!(["Paris"]));
    }
}

#[test]
fn what_is_ambiguous_names_the_flag_that_settles_it() {
    for (table, flags, value) in [
        (&b"id,v\na,01/02/2024\n"[..], ["--dates", "dmy"], json!("2024-02-01")),
        (b"id,v\na,01/02/2024\n", ["--dates", "mdy"], json!("2024-01-02")),
        (b"id,v\na,01/02/2024\n", ["--text", "v"], json!("01/02/2024")),
        (b"id;v\na;1.234\n", ["--decimal", "comma"], json!(1234)),
        (b"id;v\na;1,234\n", ["--decimal", "comma"], json!(1.234)),
        (b"id,v\na,\"1,234\"\n", ["--decimal", "point"], json!(1234)),
        (b"id,v\na,caf\xe9\n", ["--encoding", "windows-1252"], json!("café")),
        (b"id\tv\na\t\"x\nb\t12\"\n", ["--quotes", "text"], json!("\"x")),
        (b"id\tv\na\t\"x\nb\t12\"\n", ["--quotes", "enclose"], json!("x\nb\t12")),
        (b"0\tsea\n1\tsky\n", ["--columns", "id,v"], json!("sea")),
        (b"x,,y\nid,v,w\na,b,c\n", ["--header-line", "2"], json!("b")),
    ] {
        let (documents, message) = convert(1, table, &[]);
        assert!(documents == json!([]) && message.contains(flags[0]), "{message}");
        assert_eq!(convert(0, table, &flags).0[0]["v"], value);
    }
    assert!(convert(1, "id,a,a\n1,2,3\n", &[]).1.contains("two columns are named \"a\""));
}

#[test]
fn a_column_has_one_kind_and_loses_no_digit() {
    for (cells, values) in [
        ("1.234\n2.500", json!([1.234, 2.5])),
        ("9007199254740993\n1e3\n.5", json!([9_007_199_254_740_993_u64, 1e3, 0.5])),
        ("1\n12345678901234567890", json!(["1", "12345678901234567890"])),
        ("+4930123\n+4930124", json!(["+4930123", "+4930124"])),
        ("12\n12a\nn/a", json!(["12", "12a", "n/a"])),
        ("1\nNaN\n2", json!([1, null, 2])),
        ("1.2.3\n10.0.0.1", json!(["1.2.3", "10.0.0.1"])),
        ("2023-02-29", json!(["2023-02-29"])),
        (
            "1/31/2024 12:05 AM\n2/1/2024 1:05:09 PM",
            json!(["2024-01-31T00:05:00", "2024-02-01T13:05:09"]),
        ),
        ("2024-01-31 10:00:00.25+0530", json!(["2024-01-31T10:00:00.25+05:30"])),
    ] {
        let rows: String = cells.lines().map(|cell| format!("x,{cell}\n")).collect();
        assert_eq!(column(&format!("w,v\n{rows}"), &[]), values);
    }
    assert_eq!(column("v;w\n1.234;0,5\n", &[]), json!([1234]));
    assert_eq!(column("v\nsea; sky\nland\n", &[]), json!(["sea; sky", "land"]));
    assert_eq!(column("id\tv\na\t\"Sea\" is\nb\t\"open\n", &[]), json!(["\"Sea\" is", "\"open"]));
    assert_eq!(
        convert(0, "ID,v\n1.10,x\n", &[]).0,
        json!([{"_id": "1.10", "ID": "1.10", "v": "x"}])
    );
    assert_eq!(convert(0, "SKU\n12\n", &["--id", "sku"]).0, json!([{"_id": "12", "sku": "12"}]));
}

#[test]
fn what_may_surprise_is_kept_as_it_is_with_a_note() {
    for (table, last, note) in [
        ("id,v\na,$10\nb,5 €\n", json!("5 €"), ":2: column \"v\" is read as text, because its"),
        ("id,v\na,1\nb,2\nc,(3)\n", json!("(3)"), ":4: column \"v\" is read as text, because of"),
        ("id,v\na,\"1,5\"\n", json!(1.5), "decimal commas"),
        ("v,date\n1,45322\n", json!(1), "a spreadsheet's dates"),
        ("id,w,v\na,x,2\nTotal,,2\n", json!(2), ":3: this looks like a row of totals"),
    ] {
        let (documents, notes) = convert(0, table, &[]);
        assert_eq!(documents.as_array().unwrap().last().unwrap()["v"], last);
        assert!(notes.contains(note), "{notes}");
    }
}

#[test]
fn the_lines_of_a_long_cell_are_not_taken_for_rows() {
    let cell = "one, two\n".repeat(150_000);
    assert_eq!(column(&format!("id;v\na;\"{cell}\"\nb;c\n"), &[]), json!([cell.trim(), "c"]));
}

#[test]
fn a_bad_row_is_reported_by_its_line_and_takes_no_other_with_it() {
    let table = "id,v\r\na,\"x\r\ny\"\r\nb,1,2\r\nc,\"open\r\nd,\"z\"\r\ne\r\nf,ok\r\ng,\"cut";
    let (documents, messages) = convert(1, table, &[]);
    let ids: Vec<_> =
        documents.as_array().unwrap().iter().map(|d| d["_id"].as_str().unwrap()).collect();
    assert_eq!(ids, ["a", "d", "f"]);
    let lines: Vec<_> = messages.lines().map(|line| line.split(':').nth(1).unwrap()).collect();
    assert_eq!(lines, ["4", "5", "7", "9"], "{messages}");
}

#[test]
fn cells_past_the_first_megabyte_are_not_misread() {
    let rows: String = (0..9000).map(|n| format!("{n};5;\"{}\n{n}\"\n", "x".repeat(150))).collect();
    let (documents, messages) =
        convert(1, format!("id;v;w\n{rows}a;9,99;\nb;007;\nc;1,234;\n"), &[]);
    let documents = documents.as_array().unwrap();
    for (n, document) in documents[..9000].iter().enumerate() {
        assert_eq!(document["w"], format!("{}\n{n}", "x".repeat(150)));
    }
    assert_eq!(
        documents[9000..].iter().map(|d| d["v"].clone()).collect::<Value>(),
        json!([9.99, "007"])
    );
    assert!(messages.contains(":18003: column \"v\": \"007\" is unlike"), "{messages}");
    assert!(messages.contains(":18004: column \"v\": \"1,234\" is ambiguous"), "{messages}");
}

#[test]
fn an_export_builds_the_same_index() {
    let shell = Shell::new();
    shell.write("in.csv", CLEAN);
    shell.run(0, &["build", "one/books", "in.csv"]);
    shell.write("out", shell.run(0, &["export", "one/books"]).out);
    shell.run(0, &["build", "two/books", "out"]);
    let hits = shell.hits("one/books", "cafe lines plain");
    assert_eq!((hits.len(), hits), (3, shell.hits("two/books", "cafe lines plain")));
}
